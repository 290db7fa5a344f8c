"""The point pairs that align an H&E image with its specimen, as a small table."""

from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.tables import parse_number, read_table, write_table

_COLUMNS = ("image_x", "image_y", "histology_x", "histology_y")


def read_point_pairs(path: Path) -> Array:
    """(pairs, 2, 2): the (y, x) pixel of a place in the image, then in the H&E image."""
    pairs = []
    for record in read_table(path, _COLUMNS).records:
        pairs.append([parse_number(record.known.get(column, "")) for column in _COLUMNS])
        if None in pairs[-1]:
            raise InputError(f"{path}, row {record.line}: needs numbers for {', '.join(_COLUMNS)}.")
    return np.array(pairs, float).reshape(-1, 2, 2)[..., ::-1]


def write_point_pairs(path: Path, pairs: Array) -> None:
    write_table(path, _COLUMNS, np.round(pairs[..., ::-1], 2).reshape(-1, 4).tolist())
