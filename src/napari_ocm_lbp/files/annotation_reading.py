"""Read an annotation in any of its formats."""

from pathlib import Path

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.files.annotation import Annotation, Region, region_classes
from napari_ocm_lbp.files.geojson import read_geojson
from napari_ocm_lbp.files.imported_masks import Legend, read_imported_mask
from napari_ocm_lbp.files.masks import read_mask_header, read_own_mask


def read_annotation(
    path: Path,
    shape: Shape | None = None,
    legend: Legend = (),
    *,
    area: bool = False,
    plane: int | None = None,
) -> Annotation:
    """Read a mask, GeoJSON or ImageJ ROI file that belongs to an image of ``shape``.

    ``legend`` names the values of a mask from another program; with ``area`` it need not name
    them all. ``plane`` picks among regions that were drawn on a stack.
    """
    if (regions := _read_regions(path, plane)) is not None:
        return regions
    if header := read_mask_header(path):
        return read_own_mask(path, header, shape)
    return read_imported_mask(path, shape, legend, area=area)


def named_classes(path: Path) -> tuple[str, ...] | None:
    """The classes that a file names and uses; None for a mask without names. Decodes no pixel."""
    if (regions := _read_regions(path, None)) is not None:
        return region_classes(regions)
    header = read_mask_header(path)
    return header.used if header else None


def _read_regions(path: Path, plane: int | None) -> tuple[Region, ...] | None:
    match path.suffix.lower():
        case ".geojson" | ".json":
            return read_geojson(path, plane)
        case ".roi" | ".zip":
            from napari_ocm_lbp.files.imagej_rois import read_rois

            return read_rois(path, plane)
    return None
