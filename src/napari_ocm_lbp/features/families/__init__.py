"""One module for each feature family. ``feature_text.TERMS`` lists them."""
