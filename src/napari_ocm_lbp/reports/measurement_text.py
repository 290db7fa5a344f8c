"""Lengths, areas, volumes, margins and scores as people read them. Cheap to import."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.measurements import Focus
    from napari_ocm_lbp.mapping.tissue_map import TissueMap
    from napari_ocm_lbp.mapping.volume_map import VolumeMap

VERDICT_COLORS = {"malignant": "#7a1fa2", "benign": "#1b7a43", "inconclusive": "#a15c00"}
MARGIN_COLOR = "#ff2d55"
_SYMBOLS = {"mm2": "mm²", "mm3": "mm³"}


def amount_text(amount: float, unit: str) -> str:
    """``unit`` is a map's ``length_unit``, ``area_unit`` or ``volume_unit``."""
    if unit in ("px", "voxels"):
        return f"{amount / 1e6:,.1f} M {unit}" if amount >= 1e7 else f"{amount:,.0f} {unit}"
    number = f"{amount:,.0f}" if amount >= 1000 else f"{amount:.3g}"
    return f"{number} {_SYMBOLS.get(unit, unit)}"


def score_sentence(score: float | None, threshold: float) -> str:
    """With as many digits as it takes to tell the two apart."""
    score = score or 0
    digits = next((n for n in range(2, 7) if round(score, n) != round(threshold, n)), 2)
    return f"Score {score:.{digits}f}, threshold {threshold:.{digits}f}."


def margin_text(focus: Focus, unit: str) -> str:
    """Such as "0.42 mm", or "≥ 0.42 mm" where the specimen is cut off."""
    if focus.margin is None:
        return "none"
    if focus.margin_is_bound and focus.margin == 0:
        return "unknown"
    length = amount_text(round(focus.margin, 3), unit)
    return f"≥ {length}" if focus.margin_is_bound else length


def margin_sentence(found: TissueMap | VolumeMap) -> str:
    """The closest margin, and any mapped tumor that lies nearer; empty without a focus."""
    if not found.focus_table:
        return ""
    if found.patch_margin is None:
        return _focus_margin_sentence(found)
    length = amount_text(round(found.patch_margin, 3), found.length_unit)
    return (
        f"{_focus_margin_sentence(found)} Patches of tumor too small for a focus lie nearer, "
        f"from {length}: check them on the map."
    )


def _focus_margin_sentence(found: TissueMap | VolumeMap) -> str:
    if (focus := found.closest_focus) is None:
        return "There is no margin to measure: the model knows no class with the role background."
    line = focus.margin_line if focus.volume is not None else None
    place = f", in slice {round(line[0][0])}" if line else ""
    if focus.margin_is_bound and focus.margin == 0:
        return f"The closest margin is unknown: tumor reaches the end of what was imaged{place}."
    if focus.margin_is_bound:
        length = margin_text(focus, found.length_unit).removeprefix("≥ ") + place
        return f"Closest margin: at least {length}. What was imaged ends before the specimen does."
    if focus.margin == 0:
        return f"Closest margin: 0{place}. Tumor reaches the specimen's edge."
    return f"Closest margin: {margin_text(focus, found.length_unit)}{place}."
