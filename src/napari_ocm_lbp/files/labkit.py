"""Labkit's labelings: a ``.labeling`` file, or a TIFF with its names in a ``.labels`` file."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.formats.stored import check_decoded_size
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, PlanewiseArray, slices
from napari_ocm_lbp.files.masks import MaskHeader


def is_labeling(head: bytes) -> bool:
    """Whether a file begins as Labkit writes one."""
    return bool(re.match(rb'\s*\{\s*"interval"\s*:', head))


def read_labeling(path: Path) -> tuple[Image, MaskHeader]:
    """The file lists the (x, y), and then any z and t, of each label's pixels."""
    data = _load(path)
    origin, last = (np.array(data["interval"][corner]) for corner in ("min", "max"))
    points = [
        (np.array(listed, int).reshape(-1, len(origin)) - origin)[:, ::-1]
        for listed in data["labels"].values()
    ]
    names = tuple(data["labels"])
    limits.check(len(names), limits.CLASSES, "labels")
    used = tuple(name for name, listed in zip(names, points, strict=True) if len(listed))
    pixels = _Labeling((last - origin + 1)[::-1], points)
    image = Image(pixels, name=path.name, axes="Z" * pixels.leading)
    return image, MaskHeader(names, used, (1.0, 1.0), strokes=True)


def header_beside(path: Path) -> MaskHeader | None:
    """The names of a TIFF's values. A value that stands for several labels at once has none."""
    if not (names_file := path.with_name(f"{path.name}.labels")).is_file():
        return None
    label_sets = _load(names_file)["labelSets"][1:]
    limits.check(len(label_sets), limits.CLASSES, "labels")
    names = tuple(labels[0] if len(labels) == 1 else "" for labels in label_sets)
    return MaskHeader(names, tuple(filter(None, names)), (1.0, 1.0), strokes=True)


def _load(path: Path) -> Any:
    limits.check(path.stat().st_size, limits.REGION_FILE_BYTES, "bytes")
    return json.loads(path.read_bytes())


class _Labeling(PlanewiseArray):
    """A pixel that has several labels has none."""

    def __init__(self, shape: Array, points: list[Array]) -> None:
        super().__init__(shape.tolist(), np.uint8, leading=len(shape) - 2)
        check_decoded_size(self.shape[-2:], np.uint8)
        flat = [np.unique(np.ravel_multi_index(tuple(each.T), self.shape)) for each in points]
        values = np.repeat(np.arange(1, len(flat) + 1), [len(each) for each in flat])
        places, first, counts = np.unique(
            np.concatenate([np.empty(0, int), *flat]), return_index=True, return_counts=True
        )
        self._places, self._values = places[counts == 1], values[first[counts == 1]]

    def read_plane(self, plane: int, box: Box) -> Array:
        labels = np.zeros(self.shape[-2:], np.uint8)
        start, stop = np.searchsorted(self._places, np.array([plane, plane + 1]) * labels.size)
        labels.flat[self._places[start:stop] % labels.size] = self._values[start:stop]
        return labels[slices(box)]
