"""A folder with a DICOM file for each slice, as one lazy volume."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.array_cache import ArrayCache
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, PlanewiseArray, slices
from napari_ocm_lbp.files.opening import DICOM, open_file, read_head

SERIES_STEP = "series"
"""In the origin of a volume that was joined from its slices."""


@dataclass(frozen=True)
class Series:
    """The files of parallel slices through one block of tissue, in order."""

    files: tuple[Path, ...]
    z_step_um: float | None
    """None if it is uneven, as where slices are missing or there twice."""


def find_series(files: Iterable[Path]) -> list[Series]:
    """Each DICOM series among ``files`` whose slices lie at several depths."""
    if not (dicoms := list(filter(_is_dicom, files))):
        return []
    from napari_ocm_lbp.files.formats.dicom import SlicePlace, even_step, slice_place

    groups: defaultdict[object, dict[Path, SlicePlace]] = defaultdict(dict)
    for file in dicoms:
        with suppress(InputError), reading_from(file):  # Opening it by itself reports the cause.
            if place := slice_place(file):
                groups[place.series][file] = place
    found = []
    for places in groups.values():
        if len({place.depth_mm for place in places.values()}) > 1:
            ordered = sorted(places, key=lambda file: places[file].depth_mm)
            # The scanner's numbers tell which end is the top.
            if places[ordered[0]].number > places[ordered[-1]].number:
                ordered.reverse()
            depths = np.array([place.depth_mm for place in places.values()])
            found.append(Series(tuple(ordered), even_step(depths)))
    return found


def _is_dicom(file: Path) -> bool:
    try:
        return file.is_file() and DICOM.matches(read_head(file))
    except OSError:
        return False


def why_not_joined(found: list[Series]) -> str | None:
    """What keeps the series of one folder from being its volume, and the way out."""
    if len(found) > 1:
        return f"it holds {len(found)} DICOM series. Give each a folder of its own"
    if found[0].z_step_um is None:
        return (
            "its DICOM slices are not evenly spaced. Add those that are missing, and remove those "
            "that are there twice"
        )
    return None


def open_series(folder: Path, found: list[Series]) -> Image:
    """The volume of the one series that was ``found`` in a folder."""
    if cause := why_not_joined(found):
        raise InputError(f"{folder}: {cause}.")
    (series,) = found
    first = open_file(series.files[0])
    return replace(
        first,
        pixels=_Slices(series.files, first),
        name=folder.name,
        path=folder,
        axes="Z",
        z_step_um=series.z_step_um,
        origin=Origin.of(series.files, SERIES_STEP),
    )


class _Slices(PlanewiseArray):
    def __init__(self, files: tuple[Path, ...], first: Image) -> None:
        super().__init__((len(files), *first.pixels.shape), first.pixels.dtype, leading=1)
        self._files, self._kept = files, ArrayCache(at_least=2)

    def read_plane(self, plane: int, box: Box) -> Array:
        return self._kept.get(plane, partial(self._decode, plane))[slices(box)]

    def _decode(self, plane: int) -> Array:
        return np.asarray(open_file(self._files[plane]))
