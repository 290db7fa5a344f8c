"""Feature families, the grid, tiles and the cache: an image in, described cells out."""
