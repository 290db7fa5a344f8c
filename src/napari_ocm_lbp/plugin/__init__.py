"""All that imports napari, magicgui or Qt."""
