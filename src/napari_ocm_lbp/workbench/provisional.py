"""Which planes to learn a first, provisional map from, while the others are still unread."""

import math
from contextlib import suppress

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation_reading import named_classes
from napari_ocm_lbp.samples.planes import Plane, Video
from napari_ocm_lbp.samples.store import Survey
from napari_ocm_lbp.workbench.view import View

# Work is counted in pixels. Two cores describe about fifty million in a second.
_PER_PLANE = 250_000
"""What it costs to open a plane, however small."""
_QUICK = 20_000_000
"""A study of no more work is read whole."""
_FOR_VARIETY = 8_000_000
_FOR_CLASSES = 120_000_000
"""Up to this much work, planes are added for a class that the first ones lack."""


def first_planes(survey: Survey, view: View, unread: list[Plane | Video]) -> list[Plane | Video]:
    """The plane on show, some with other classes, and a few spread over the study.

    They are all of ``unread`` unless that saves at least half of the wait.
    """
    costs = {part: math.prod(survey.files[part].header.shape) + _PER_PLANE for part in unread}
    if sum(costs.values()) <= _QUICK:
        return unread
    planes = [part for part in unread if isinstance(part, Plane)]
    chosen = [p for p in planes if (p.source.image, p.number or 0) == (view.row.image, view.plane)]
    known = {name for plane in chosen for name in _classes_of(plane)}
    work = sum(costs[plane] for plane in chosen)
    spacing = max(1, sum(costs.values()) // _FOR_VARIETY)
    for at, plane in enumerate(planes):
        if work >= _FOR_CLASSES:
            break
        lacks_classes = len(known) < len(survey.study.classes)
        new = _classes_of(plane) - known if lacks_classes else set()
        if plane not in chosen and (new or (at % spacing == 0 and work < _FOR_VARIETY)):
            chosen.append(plane)
            known, work = known | new, work + costs[plane]
    return [*chosen] if chosen and 2 * work <= sum(costs.values()) else unread


def _classes_of(plane: Plane) -> set[str]:
    """As far as labels and file headers tell. A mask of plain values may hold any class."""
    study, names = plane.study, {row.label for row in plane.rows if row.label}
    for row in plane.rows:
        if row.annotation and not row.label:
            with suppress(InputError):  # Describing the plane will report it.
                named = named_classes(study.path_of(row.annotation))
                names.update(study.colors if named is None else named)
    return names
