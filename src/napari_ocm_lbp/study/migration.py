"""Rows of format 1, with the choices written down that format 2 no longer takes for granted."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.files.tile_layout import grid_in_names
from napari_ocm_lbp.study.rows import Row, planes_text
from napari_ocm_lbp.study.specimens import Specimens


def from_format_1(folder: Path, rows: Sequence[Row]) -> tuple[Row, ...]:
    chosen: dict[Row, str] = {}
    for by_specimen in Specimens(rows).rows_by_file.values():
        for own in by_specimen.values():
            if _are_planes_chosen(folder, own, is_shared=len(by_specimen) > 1):
                chosen[own[0]] = planes_text({row.plane or 0 for row in own})
    planed = (replace(row, planes=chosen[row]) if row in chosen else row for row in rows)
    return tuple(_with_grid(folder, row) for row in planed)


def _are_planes_chosen(folder: Path, rows: Sequence[Row], is_shared: bool) -> bool:
    """Whether the ``plane`` cells of one specimen in one file evidently limit its verdict.

    That column also said where the samples are, and the dock filled it with the plane on show: the
    first, or the middle one at which napari opens a layer.
    """
    if any(row.plane is None or row.planes for row in rows):
        return False
    planes, has_samples = {row.plane for row in rows}, any(row.has_samples for row in rows)
    if is_shared:
        return has_samples or planes != {0}
    if has_samples or 0 in planes:
        return False
    try:
        stack = read_image(folder / rows[0].image, dataset=rows[0].dataset, tiles=rows[0].tiles)
    except InputError:
        return False
    return planes != {(stack.plane_count - 1) // 2}


def _with_grid(folder: Path, row: Row) -> Row:
    """Naming a folder as one image was the user's word that it holds tiles."""
    if row.tiles or not os.path.isdir(folder / row.image):  # noqa: PTH112 (any name)
        return row
    grid = grid_in_names(folder / row.image)
    return replace(row, tiles=str(grid)) if grid else row
