"""One module per classifier, each with ``train``, ``load`` and ``seconds``."""
