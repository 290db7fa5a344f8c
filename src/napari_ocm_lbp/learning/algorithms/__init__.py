"""One module for each classifier, with ``train`` and ``load``."""
