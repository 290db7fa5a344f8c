"""The ocm-lbp command."""
