"""The annotations of one plane, merged over all its rows."""

import os
from dataclasses import dataclass

import numpy as np
import shapely
import xxhash

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import (
    EXCLUDE,
    EXCLUDED,
    Annotation,
    Mask,
    Region,
    regions_to_mask,
)
from napari_ocm_lbp.files.outlines import outlines
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.study.rows import Row


@dataclass(frozen=True, eq=False)
class Markup:
    """What is drawn on a plane of ``shape``."""

    shape: Shape
    annotations: tuple[tuple[Row, Annotation | None], ...] = ()

    @classmethod
    def of(cls, annotation: Annotation | None, shape: Shape) -> "Markup":
        """For an image that is in no study."""
        if isinstance(annotation, str | os.PathLike):
            raise InputError(
                f"{annotation}: a study gives an annotation file its classes. Name it in the "
                "image's row, and pass study.annotation(row, image.shape)."
            )
        return cls(shape, ((Row(""), annotation),))

    @cached_property
    def digest(self) -> str:
        """A hash of all that is drawn."""
        digest = xxhash.xxh3_128()
        for row, drawn in self.annotations:
            if isinstance(drawn, Mask):
                digest.update(np.ascontiguousarray(drawn.labels).data)
                rest: object = drawn.labels.shape, drawn.classes, drawn.scale, drawn.strokes
            else:
                rest = [(each.geometry.wkb, each.label, each.name) for each in drawn or ()]
            digest.update(ascii((row.label, rest)).encode() if drawn else b"")
        return digest.hexdigest()

    @cached_property
    def excluded(self) -> Mask | None:
        """What any row paints out, as a mask with no other value; None if nothing."""
        masks = [mask for _, drawn in self.annotations if (mask := _excluded(drawn, self.shape))]
        if len(masks) < 2:
            return masks[0] if masks else None
        # The masks may differ in resolution, but their outlines are all in the image's pixels.
        areas = (area for m in masks for area in outlines(m.labels, m.scale, self.shape).values())
        return regions_to_mask([Region(area, EXCLUDE) for area in areas], self.shape)

    @property
    def strokes(self) -> tuple[Mask, ...]:
        """The masks that were painted. Dense masks and outlines only teach."""
        drawn = (annotation for row, annotation in self.annotations if not row.label)
        return tuple(mask for mask in drawn if isinstance(mask, Mask) and mask.strokes)

    @cached_property
    def regions_by_row(self) -> tuple[tuple[Region, ...], ...]:
        """The areas that each get one feature vector, where outlines are graded."""
        return tuple(_regions(row, drawn, self.shape) for row, drawn in self.annotations)

    @property
    def regions(self) -> tuple[Region, ...]:
        """Those of all the rows. A mask that marks nothing is none."""
        found = (region for regions in self.regions_by_row for region in regions)
        return tuple(region for region in found if not region.geometry.is_empty)


def _excluded(annotation: Annotation | None, shape: Shape) -> Mask | None:
    if not isinstance(annotation, Mask):
        if not (regions := [region for region in annotation or () if region.is_excluded]):
            return None
        annotation = regions_to_mask(regions, shape)
    excluded = annotation.labels == EXCLUDED
    return Mask(excluded * np.uint8(EXCLUDED), (), annotation.scale) if excluded.any() else None


def _regions(row: Row, annotation: Annotation | None, shape: Shape) -> tuple[Region, ...]:
    """A row's label joins all that it marks into one region."""
    if isinstance(annotation, Mask):
        if not row.label:
            return ()
        marked = (annotation.labels != 0) & (annotation.labels != EXCLUDED)
        return (Region(outlines(marked, annotation.scale, shape).get(1, shapely.Polygon())),)
    regions = tuple(region for region in annotation or () if not region.is_excluded)
    if row.label and len(regions) > 1:
        return (Region(shapely.union_all([region.geometry for region in regions])),)
    return regions
