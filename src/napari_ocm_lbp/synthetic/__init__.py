"""Seeded, synthetic specimens and frames."""
