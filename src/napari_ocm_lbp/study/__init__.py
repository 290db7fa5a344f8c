"""The study document: rows, classes, settings and annotations, and their editing."""
