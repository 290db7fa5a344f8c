"""The dock's panels. Each turns clicks into calls of the session, and shows its state."""
