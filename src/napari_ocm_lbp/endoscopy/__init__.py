"""What is not tissue in an endoscopy frame, and which frames are not worth grading."""
