"""Write a map as OME-TIFF, with the size of its cells."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tifffile

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.writing import replacing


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
    options.setdefault("photometric", "minisblack")
    with replacing(path) as file:
        handle = tifffile.FileHandle(file, "wb", name=path.name)
        tifffile.imwrite(handle, values, ome=True, compression="zlib", metadata=metadata, **options)
