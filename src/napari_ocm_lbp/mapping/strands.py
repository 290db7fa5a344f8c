"""Strands: tumor that is too thin for a focus in each slice, but runs deep through a volume.

A duct that is seen end-on is one. A strand counts if it would be a focus when seen from the side.
Specks of noise overlap in a few slices too, so it only rules out ``benign``.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_ocm_lbp.mapping.foci import EIGHT_NEIGHBORS, Components
from napari_ocm_lbp.mapping.measurements import Section
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import Evidence

_DOUBT = (
    "A strand of tumor runs through the slices, like a duct seen end-on, and is too thin for a "
    "focus in any one. Correct the map, or use a smaller block."
)
_ASSUMED_STEP = 0.1
"""Stands in for an unknown Z step, as a share of the side of the smallest focus."""


def find_strands(
    sections: Iterable[Section], first: TissueMap, z_step_um: float | None
) -> set[int]:
    """The indices of the sections that hold one. They follow each other, and are like ``first``."""
    min_focus = first.min_focus * math.prod(first.zoom)
    step = _ASSUMED_STEP * math.sqrt(min_focus)
    if z_step_um and first.spacing_um:
        step = z_step_um / math.sqrt(math.prod(first.spacing_um))
    strands = Components(EIGHT_NEIGHBORS)
    for section in sections:
        patches, _ = ndimage.label(section.is_likely, EIGHT_NEIGHBORS)
        widths = np.sqrt(np.bincount(patches.ravel(), section.pixels.ravel())).clip(1)
        # From the side, a patch is as high as the step, but is not taken to be higher than wide.
        side_view = section.pixels * (np.minimum(step, widths) / widths)[patches]
        strands.add(section.is_likely, section.is_likely, side_view)
    return strands.indices_of_larger(min_focus)


def doubted_for_a_strand(evidence: Evidence) -> Evidence:
    return evidence if evidence.doubt else replace(evidence, doubt=_DOUBT, doubt_is_partial=True)
