"""From the rows of a study to planes and labelled samples."""
