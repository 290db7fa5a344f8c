"""Open a stack or a video once for all its planes."""

import threading
from pathlib import Path
from typing import Any

from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import read_image


class LastStack:
    """Keeps the stack that was read last, as opening one lists all its planes. Pickles empty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._image: Image | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return LastStack, ()

    def read(self, path: Path, dataset: str | None, plane: int | None, tiles: str | None) -> Image:
        """As ``read_image``."""
        if plane is None:
            return read_image(path, dataset=dataset, tiles=tiles)
        with self._lock:
            key, image = (path, dataset, tiles), self._image
            if not (key == self._key and image and image.origin and image.origin.is_current()):
                image = read_image(path, dataset=dataset, tiles=tiles)
                self._key, self._image = key, image
        return image.narrow(plane=plane)
