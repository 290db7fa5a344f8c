"""The extraction that suits a study: its detail and, for endoscopy, its scale."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median, median_low

from napari_ocm_lbp import limits
from napari_ocm_lbp.features.extraction import Extraction, usual_cell
from napari_ocm_lbp.features.families.gabor import Gabor
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.features.families.tone import Tone
from napari_ocm_lbp.features.family import FeatureFamily, Features
from napari_ocm_lbp.features.feature_text import names_papers_presets
from napari_ocm_lbp.features.frames import fitted_shape, usual_field_width
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.features.profile import Header, most_have_size
from napari_ocm_lbp.files.annotation_reading import is_mask
from napari_ocm_lbp.study.study import Study

_OUR_OPERATORS = ("lmbp", "wlbp")
_NARROWEST_FRAME = 1.2
"""A small image with a lower aspect ratio is a patch. Screens are at least 5 by 4."""


def are_tiles(study: Study) -> bool:
    """Whether the images are labelled as wholes."""
    return any(row.label for row in study.rows) and not any(row.annotation for row in study.rows)


def has_field_of_view(study: Study, headers: Sequence[Header]) -> bool:
    """Whether the images are whole endoscopy frames, with no pixel size to give their scale."""
    modality = MODALITIES[study.settings.kind]
    if not (modality.is_endoscopy and headers) or most_have_size(headers):
        return False
    if any(math.prod(header.shape) > limits.FRAME_PIXELS for header in headers):
        return False
    is_small = median_low(min(header.shape) for header in headers) <= modality.largest_tile
    is_square = median(max(h.shape) / min(h.shape) for h in headers) < _NARROWEST_FRAME
    return not (are_tiles(study) and is_small and is_square)


def study_extraction(
    study: Study, headers: Sequence[Header], field_widths: Sequence[int], features: Features | None
) -> Extraction:
    """The study's settings, with what they leave open chosen for these images.

    The papers' features see the pixels as they are, unless the study names a field width.
    """
    settings, is_tiled = study.settings, are_tiles(study)
    extraction = settings.extraction([header.shape for header in headers], is_tiled)
    features = features or extraction.features
    is_papers = all(map(_is_in_papers, features)) and settings.field_width is None
    adapts, width = MODALITIES[settings.kind].is_endoscopy and not is_papers, None
    if field_widths:
        width = settings.field_width or usual_field_width(field_widths, adapts)
    extraction = replace(
        extraction,
        features=features,
        field_width=width,
        adapts_frames=adapts,
        learns_windows=adapts and not is_tiled and settings.detail != "blocks",
    )
    shapes = [header.shape for header in resized_headers(headers, field_widths, extraction)]
    windows = settings.extraction(shapes, is_tiled and not (adapts and width))
    return replace(extraction, block=windows.block, stride=windows.stride)


def resized_headers(
    headers: Sequence[Header], field_widths: Sequence[int], extraction: Extraction
) -> list[Header]:
    """With about the shapes that the frames are counted in."""
    if not (extraction.adapts_frames and extraction.field_width and field_widths):
        return list(headers)
    widths = median_low(field_widths), extraction.field_width
    return [replace(header, shape=fitted_shape(header.shape, *widths)) for header in headers]


def _is_in_papers(family: FeatureFamily) -> bool:
    if isinstance(family, Operator):
        return family.shrink == 1 and family.name not in _OUR_OPERATORS
    return isinstance(family, Gabor)


def with_detail(extraction: Extraction, study: Study, headers: Sequence[Header]) -> Extraction:
    """Add small cells for a fine map; and tone, if the features are open and the images alike."""
    if not _is_fine(study, extraction):
        return extraction
    features = extraction.features
    are_alike = len({(header.pixel_type, header.is_color) for header in headers}) == 1
    is_roomy = all(min(header.shape) > 4 * Tone.margin for header in headers)
    if study.settings.features in (None, "auto") and are_alike and is_roomy:
        features = tuple(dict.fromkeys([*features, Tone()]))
    cell = usual_cell([header.shape for header in headers], extraction.stride)
    return replace(extraction, features=features, cell=cell)


def _is_fine(study: Study, extraction: Extraction) -> bool:
    settings = study.settings
    if settings.detail:
        return settings.detail == "fine"
    if not _labels_cells(study):
        return False
    is_papers = names_papers_presets(settings.features or "")
    # A threshold that is fitted on whole tiles holds for blocks of their size alone.
    judges_tiles = are_tiles(study) and bool(study.diagnoses)
    return not (is_papers or judges_tiles or extraction.block == extraction.stride)


def _labels_cells(study: Study) -> bool:
    """Where outlines and frames are graded whole, only masks label cells."""
    if not MODALITIES[study.settings.kind].grades_regions:
        return True
    drawn = (row.annotation for row in study.rows if row.annotation and not row.label)
    return any(is_mask(study.path_of(name)) for name in drawn)
