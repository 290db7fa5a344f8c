"""One small module per image format; ``table`` lists them."""
