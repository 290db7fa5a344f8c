"""An H&E image beside a specimen, and the map from its pixels to the specimen's."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.files.point_pairs import read_point_pairs, write_point_pairs
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.study.annotations import is_own_file, new_file_name
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.view import Picture


@dataclass(frozen=True, eq=False)
class Alignment:
    """An H&E image, and the point pairs that lay it over its specimen."""

    picture: Picture
    pairs: Array
    """(pairs, 2, 2): the (y, x) of a place in the specimen, then in the H&E image."""

    @classmethod
    def load(cls, study: Study, row: Row) -> "Alignment":
        picture = Picture.of(read_image(study.path_of(row.histology or "")).select())
        points = row.histology_points
        return cls(
            picture, read_point_pairs(study.path_of(points)) if points else np.zeros((0, 2, 2))
        )

    @property
    def is_aligned(self) -> bool:
        """Whether there are three pairs or more, which do not lie on one line."""
        if len(self.pairs) < 3:
            return False
        spread = np.linalg.svd((self.pairs - self.pairs.mean(0)).swapaxes(0, 1), compute_uv=False)
        return bool((spread[:, 1] > 0.02 * spread[:, 0]).all())

    def to_specimen(self, shape: Shape) -> Array:
        """The 3 x 3 affine matrix of least squares; until aligned, one that fits ``shape``."""
        if not self.is_aligned:
            zoom = min(np.divide(shape, self.picture.stack.shape))
            return np.diag([zoom, zoom, 1])
        specimen, stained = (np.insert(self.pairs[:, side], 2, 1, axis=1) for side in (0, 1))
        return np.vstack([np.linalg.lstsq(stained, specimen[:, :2])[0].T, [0, 0, 1]])

    def misfit(self, shape: Shape) -> float:
        """The largest distance that is left within a pair, in the specimen's pixels."""
        matrix = self.to_specimen(shape)
        moved = self.pairs[:, 1] @ matrix[:2, :2].T + matrix[:2, 2]
        return float(np.linalg.norm(moved - self.pairs[:, 0], axis=1).max(initial=0))


def save_histology(study: Study, index: int, path: Path) -> Study:
    """Give a row another H&E image, which is not aligned yet."""
    row = replace(study.rows[index], histology=study.relative(path), histology_points=None)
    return study.with_row(index, row).save()


def save_pairs(study: Study, index: int, pairs: Array) -> Study:
    """Save a row's point pairs under ``annotations/``. A table of the user's stays as it is."""
    row = study.rows[index]
    file = row.histology_points or ""
    if not is_own_file(file):
        file = new_file_name(row, ".csv")
    study = study.with_row(index, replace(row, histology_points=file))
    return study.save(files={file: partial(write_point_pairs, pairs=pairs)})
