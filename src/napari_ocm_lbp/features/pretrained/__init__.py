"""A pretrained vision transformer: its weights, running it, and its tokens over an image."""
