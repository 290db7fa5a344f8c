"""Folds, metrics, thresholds and comparisons; training a finished model."""
