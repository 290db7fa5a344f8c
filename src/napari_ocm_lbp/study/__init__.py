"""The study folder, its classes and settings; samples and their cache."""
