"""Divide an endoscopy frame into surround, glare and the valid pixels that show tissue."""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.endoscopy.field_of_view import find_field, outside_of
from napari_ocm_lbp.endoscopy.glare import mark_glare
from napari_ocm_lbp.endoscopy.levels import to_8_bit


@dataclass(frozen=True, eq=False)
class Artifacts:
    """Three bool masks of a frame's shape. Each pixel is in exactly one."""

    surround: Array
    glare: Array
    valid: Array


def find_artifacts(pixels: Array) -> Artifacts:
    """Find the black surround, with all that is printed on it, and the glare.

    ``pixels`` is one gray (Y, X) or color (Y, X, 3) frame of any number type.
    """
    frame = to_8_bit(pixels)
    spans = find_field(frame)
    glare = np.zeros(frame.shape[:2], bool)
    if not spans.any():
        # Without light, nothing shows where a surround would begin.
        return Artifacts(surround=glare.copy(), glare=glare, valid=~glare)
    mark_glare(frame, spans, glare)
    surround = outside_of(spans, frame.shape[1])
    return Artifacts(surround, glare, valid=~(surround | glare))
