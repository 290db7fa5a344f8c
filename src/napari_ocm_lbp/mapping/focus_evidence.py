"""The score of a map by its foci, and the doubts that keep it from being called benign."""

import numpy as np
import shapely
from scipy import ndimage

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.mapping.cell_map import CellMap
from napari_ocm_lbp.mapping.foci import find_foci, focus_score
from napari_ocm_lbp.mapping.verdict import (
    MUCH_UNFAMILIAR,
    Evidence,
    may_be_tumor,
    role_doubt,
    share_of_tissue,
)

_TOO_LITTLE = "There is too little tissue to hold a focus."
_MUCH_SCATTERED = 0.05
"""Of the tissue. The specks in a map of benign tissue seldom add up to so much."""


def focus_evidence(cells: CellMap) -> Evidence:
    """The first doubt that applies is given. The map's model must know a tumor class."""
    scores = cells.tumor_log_odds
    assert scores is not None
    log_odds = focus_score(cells.trusted_log_odds, cells.valid_pixels, cells.min_focus)
    share = cells.unfamiliar_share
    is_empty = cells.valid_pixels[cells.is_tissue].sum() <= cells.min_focus
    # Air far from any tissue was never painted, so it may well be faint or unfamiliar.
    if is_empty and cells.may_be_air and (cells.doubt or not share):
        return Evidence(log_odds, _TOO_LITTLE, shows_no_tissue=True, is_air=True)
    if share > MUCH_UNFAMILIAR or (share and log_odds is None):
        # The guess still ranks the image, though it gives no verdict.
        guess = focus_score(scores, cells.valid_pixels, cells.min_focus)
        return Evidence(guess, f"{share:.0%} of the tissue is unlike anything in training.")
    if log_odds is None or is_empty:
        return Evidence(log_odds, _TOO_LITTLE, shows_no_tissue=True)
    if doubt := _unfamiliar_patch(cells, scores) or _gap_without_data(cells):
        return Evidence(log_odds, doubt, doubt_is_partial=True)
    if (without_role := _cells_without_role(cells, scores)).any():
        return role_doubt(log_odds, cells.log_probabilities[without_role], cells.tissue_classes)
    if log_odds < cells.threshold_log_odds and (doubt := _tumor_without_a_focus(cells)):
        return Evidence(log_odds, doubt, doubt_is_partial=True)
    return Evidence(log_odds)


def _unfamiliar_patch(cells: CellMap, tumor_log_odds: Array) -> str | None:
    """Where unfamiliar cells would make the largest focus, if they were tumor."""
    is_possible = cells.unfamiliar | (tumor_log_odds >= cells.threshold_log_odds)
    foci = find_foci(is_possible, cells.valid_pixels, cells.min_focus)
    doubted = (cells.unfamiliar | cells.is_guessed) & (foci > 0)
    if not doubted.any():
        return None
    patch = doubted & (foci == foci[doubted].min())
    y, x = np.multiply(np.add(ndimage.center_of_mass(patch), 0.5), cells.cell_size)
    return (
        f"A patch around x = {x:.0f}, y = {y:.0f} px is unlike anything in training, and "
        "could hide a focus. Image it again, paint on it, or exclude it."
    )


def _gap_without_data(cells: CellMap) -> str | None:
    """If such an area cuts into the tissue, could hide a focus, and is not excluded."""

    def could_hide_a_focus(gaps: Array) -> bool:
        return bool(find_foci(gaps, cells.windows.cell_areas(), cells.min_focus).any())

    gaps = cells.valid_pixels == 0
    if cells.masks_artifacts or not gaps.any():
        return None
    if cells.excluded:
        scale = np.divide(cells.excluded.scale, cells.cell_size)
        gaps &= Enlarged(cells.excluded.labels, (scale[0], scale[1]), gaps.shape)[:, :] == 0
    if not could_hide_a_focus(gaps):
        return None
    # Tiles that a scanner skipped as empty border on background alone.
    gaps &= ndimage.binary_propagation(cells.is_tissue, mask=cells.labels == 0)
    rim = cells.is_tissue & ~ndimage.binary_erosion(cells.is_tissue)
    hull = shapely.multipoints(np.argwhere(rim)).convex_hull
    gaps[gaps] = shapely.intersects_xy(hull, *np.nonzero(gaps))
    if not could_hide_a_focus(gaps):
        return None
    return "Part of the tissue has no data, as of a missing tile. Add it, or exclude it."


def _cells_without_role(cells: CellMap, tumor_log_odds: Array) -> Array:
    """The cells of classes without a role that would be part of a focus if they were tumor."""
    if all(tissue.role for tissue in cells.tissue_classes):
        return np.zeros(cells.windows.shape, bool)
    suspects = may_be_tumor(cells.log_probabilities, cells.tissue_classes)
    foci = find_foci(suspects | (tumor_log_odds >= 0), cells.valid_pixels, cells.min_focus)
    return np.asarray(suspects & (foci > 0))


def _tumor_without_a_focus(cells: CellMap) -> str | None:
    """Why the tumor on a fine map is no noise, though none of its patches is a focus."""
    if cells.detail != "fine" or cells.grades is not None:
        return None
    advice = "in patches that are too small for a focus. Correct the map, or use a smaller block."
    tumors = [k for k, each in enumerate(cells.tissue_classes, 1) if each.role == "tumor"]
    if any(np.isin(mask.labels, tumors).any() for mask in cells.cell_scores().strokes):
        return f"Tumor is painted here, {advice}"
    is_tumor = cells.trusted_log_odds >= max(0, cells.threshold_log_odds)
    share = share_of_tissue(is_tumor, cells.is_tissue, cells.valid_pixels)
    return f"{share:.0%} of the tissue is tumor, {advice}" if share > _MUCH_SCATTERED else None
