"""One small module per image format; ``opening.FORMATS`` lists them."""
