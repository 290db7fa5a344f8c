"""Classifiers and column selection: arrays in, arrays out."""
