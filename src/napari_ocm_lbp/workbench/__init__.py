"""The state of an interactive session, without Qt."""
