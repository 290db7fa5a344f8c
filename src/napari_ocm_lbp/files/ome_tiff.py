"""Write maps as TIFF files that carry the size of their cells, and read them back."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import reading_from
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.files.mask_pixels import signature
from napari_ocm_lbp.files.masks import MASK_TIFF_TAG, class_palette, header_text, read_mask_header
from napari_ocm_lbp.files.writing import replacing

_CELLS_TAG = 65118


@dataclass(frozen=True, eq=False)
class StoredMap:
    """An exported map. ``cell_size`` is in image pixels, and ``spacing_um`` is the image's."""

    values: Array
    """(channels, rows, columns)."""
    channels: tuple[str, ...]
    cell_size: tuple[float, float]
    spacing_um: tuple[float, float] | None
    legend: tuple[tuple[str, str], ...]
    """Of a map of labels: the name and color of each value from 1."""


def write_ome_tiff(
    path: Path,
    values: Array,
    scale: tuple[float, float],
    spacing_um: tuple[float, float] | None,
    channels: Sequence[str] = (),
    **options: Any,
) -> None:
    """Write (Y, X) values, or (C, Y, X) with the names of their ``channels``.

    ``scale`` is image pixels per value, and ``spacing_um`` is the image's; both are (y, x).
    """
    metadata: dict[str, Any] = {"axes": "CYX"[-values.ndim :]}
    if channels:
        metadata["Channel"] = {"Name": list(channels)}
    if spacing_um:
        y, x = (float(um * pixels) for um, pixels in zip(spacing_um, scale, strict=True))
        metadata |= {"PhysicalSizeY": y, "PhysicalSizeX": x}
        options |= {"resolution": (10_000 / x, 10_000 / y), "resolutionunit": "CENTIMETER"}
    # OME has no size for a cell where the image's pixels have none.
    cells = {"cell_size": scale, "spacing_um": spacing_um, "channels": [*channels] or [""]}
    tag = _CELLS_TAG, "s", 0, json.dumps(cells, default=float), True
    options["extratags"] = [*options.get("extratags", ()), tag]
    options.setdefault("photometric", "minisblack")
    with replacing(path) as file:
        handle = tifffile.FileHandle(file, "wb", name=path.name)
        tifffile.imwrite(handle, values, ome=True, compression="zlib", metadata=metadata, **options)


def write_mask_tiff(
    path: Path, mask: Mask, colors: Mapping[str, str], spacing_um: tuple[float, float] | None
) -> None:
    """Export a label map as OME-TIFF. ``spacing_um`` (y, x) is the image's, not the mask's."""
    labels, options = np.asarray(mask.labels, np.uint8), _label_options(mask, colors)
    write_ome_tiff(path, labels, mask.scale, spacing_um, photometric="palette", **options)


def write_stack(
    path: Path,
    planes: Iterable[Array],
    count: int,
    scale: tuple[float, float],
    spacing_um: tuple[float, float] | None,
    z_step_um: float | None,
    *,
    channels: Sequence[str] = (),
    colors: Mapping[str, str] | None = None,
) -> None:
    """Write ``count`` planes as they come, as a hyperstack that Fiji opens at its scale.

    A plane is (Y, X), or (C, Y, X) with the names of its ``channels``; uint8, uint16 or float32.
    ``scale`` and ``spacing_um`` are as for ``write_ome_tiff``. With ``colors``, by class name in
    the order of the values from 1, the planes are labels, and the file can annotate its stack.
    """
    planes = iter(planes)
    first = next(planes)
    size = first.shape[-2:]
    metadata: dict[str, Any] = {"axes": "ZCYX"}
    options: dict[str, Any] = {}
    if channels:
        metadata |= {"Labels": list(channels) * count, "mode": "grayscale"}
    if spacing_um:
        metadata["unit"] = "um"
        options["resolution"] = 1 / (spacing_um[1] * scale[1]), 1 / (spacing_um[0] * scale[0])
    if z_step_um:
        metadata |= {"spacing": z_step_um, "zunit": "um"}
    elif spacing_um:
        metadata["zunit"] = "pixel"  # Fiji would take an unknown step for 1 micrometer.
    if colors is not None:
        # Which classes occur is not known yet, so the header lists them all.
        every_class = Mask(np.arange(len(colors) + 1, dtype=np.uint8)[None], tuple(colors), scale)
        options |= _label_options(every_class, colors)
    pages = (page for plane in chain([first], planes) for page in plane.reshape(-1, *size))
    with replacing(path) as file:
        tifffile.imwrite(
            tifffile.FileHandle(file, "wb", name=path.name),
            pages,
            shape=(count, len(channels) or 1, *size),
            dtype=first.dtype,
            imagej=True,
            # ImageJ shows the channels' names only in an uncompressed file.
            compression=None if channels else "zlib",
            metadata=metadata,
            **options,
        )


def _label_options(mask: Mask, colors: Mapping[str, str]) -> dict[str, Any]:
    palette = np.frombuffer(class_palette(mask, colors), np.uint8).reshape(256, 3)
    return {
        "colormap": palette.T.astype(np.uint16) * 257,
        "extratags": [(MASK_TIFF_TAG, "s", 0, header_text(mask), True)],
    }


def read_map(path: Path) -> StoredMap | None:
    """What ``write_ome_tiff`` wrote; None for any other file."""
    if not path.is_file() or path.suffix.lower() not in (".tif", ".tiff"):
        return None
    with reading_from(path):
        if signature(path) != "tiff":
            return None
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            if (text := page.tags.valueof(_CELLS_TAG)) is None:
                return None
            limits.check(tiff.series[0].size, limits.PIXELS, "values")
            values, palette = tiff.asarray().reshape(-1, *page.shape), page.colormap
        cells, header, legend = json.loads(text), read_mask_header(path), []
        if header and palette is not None:
            colors = (palette.T[1:] >> 8).astype(np.uint8)
            pairs = zip(header.classes, colors, strict=False)
            legend = [(name, f"#{color.tobytes().hex()}") for name, color in pairs]
        (y, x), spacing = cells["cell_size"], cells["spacing_um"]
        spacing = spacing and (float(spacing[0]), float(spacing[1]))
        channels = tuple(map(str, cells["channels"]))
        return StoredMap(values, channels, (float(y), float(x)), spacing, tuple(legend))
