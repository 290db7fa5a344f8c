"""Images, annotations, tables and exports; one small module per format."""
