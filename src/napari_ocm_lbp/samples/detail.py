"""Whether a study's maps are fine or of blocks, and what that asks of the extraction."""

from collections.abc import Sequence
from dataclasses import replace

from napari_ocm_lbp.features.extraction import Extraction, usual_cell
from napari_ocm_lbp.features.families.tone import Tone
from napari_ocm_lbp.features.feature_text import names_papers_presets
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.features.profile import Header
from napari_ocm_lbp.files.annotation_reading import is_mask
from napari_ocm_lbp.study.study import Study


def are_tiles(study: Study) -> bool:
    """Whether the images are labelled as wholes."""
    return any(row.label for row in study.rows) and not any(row.annotation for row in study.rows)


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
