"""Pixels to counts to feature vectors."""
