"""An endoscope's surround, glare and frame quality."""
