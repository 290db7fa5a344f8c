"""Folds, metrics and comparisons: how a method does on specimens that it has not seen."""
