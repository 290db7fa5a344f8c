"""The model and its file; tissue maps, foci and verdicts."""
