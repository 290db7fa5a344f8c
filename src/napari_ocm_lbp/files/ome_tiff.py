"""Write a map as OME-TIFF, with the size of its cells, and read it back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
    palette = np.frombuffer(class_palette(mask, colors), np.uint8).reshape(256, 3)
    write_ome_tiff(
        path,
        np.asarray(mask.labels, np.uint8),
        mask.scale,
        spacing_um,
        photometric="palette",
        colormap=palette.T.astype(np.uint16) * 257,
        extratags=[(MASK_TIFF_TAG, "s", 0, header_text(mask), True)],
    )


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
