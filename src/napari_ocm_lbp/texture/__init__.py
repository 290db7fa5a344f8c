"""The engine of local binary patterns: pixels in, counts out."""
