"""A map or a volume in words: its verdict, its legend, and what lies in a cell or an area."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.mapping.verdict import shares_of_tissue
from napari_ocm_lbp.reports.measurement_text import amount_text, score_sentence
from napari_ocm_lbp.study.rows import planes_text
from napari_ocm_lbp.wording import counted
from napari_ocm_lbp.workbench.frame_text import grade_text, region_names

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.tissue_map import TissueMap
    from napari_ocm_lbp.mapping.volume_map import VolumeMap


def verdict_text(tissue: TissueMap, regions: tuple[Region, ...] = ()) -> tuple[str, str]:
    """A headline, and what it rests on."""
    names = region_names(tuple(r for r in regions if not r.is_excluded)) or ["Whole frame"]
    grades = "".join(
        f"\n{name}: {grade_text(grade, 4) if grade else 'too small to describe'}."
        for name, grade in zip(names[:5], tissue.grades or (), strict=False)
    )
    if tissue.verdict is None:
        need = "That needs samples of a class with the role tumor, and of another."
        return "No verdict", need + grades
    corrections = f"\n{tissue.corrections_note}" if tissue.corrections_note else ""
    if tissue.verdict == "inconclusive":
        return "Inconclusive", (tissue.reason or "") + grades + corrections
    basis = score_sentence(tissue.score, tissue.threshold)
    if tissue.grades is None:
        count = int(tissue.foci.max())
        area = (
            f", {amount_text(tissue.area_of(tissue.foci > 0), tissue.area_unit)}" if count else ""
        )
        basis += f"\n{count or 'No'} {'foci' if count > 1 else 'focus'}{area}."
        basis += _small_patches_note(tissue)
    return tissue.verdict.capitalize(), basis + grades + corrections


def _small_patches_note(tissue: TissueMap) -> str:
    """Why a map can show tumor and yet have no focus."""
    tumor = tissue.tumor_probability
    if tumor is None or tissue.foci.any() or not (tumor >= tissue.threshold).any():
        return ""
    per_pixel = tissue.area_of(tissue.valid_pixels > 0) / tissue.valid_pixels.sum()
    least = amount_text(tissue.min_focus * per_pixel, tissue.area_unit)
    return (
        f" The map shows tumor, but a patch counts only above {least}, which the block size sets."
    )


def cell_text(tissue: TissueMap, cell: tuple[int, int]) -> str:
    """A cell's class and probability."""
    if not (label := tissue.labels[cell]):
        return "Not mapped: too few valid pixels"
    text = f"{tissue.classes[label - 1]} {tissue.probabilities[cell][label - 1]:.0%}"
    if tissue.has_verdict:
        roles = np.array([each.role == "tumor" for each in tissue.tissue_classes])
        text += f" · tumor {tissue.probabilities[cell][roles].sum():.0%}"
    return text + (" · unfamiliar" if tissue.unfamiliar[cell] else "")


def legend_rows(found: TissueMap | VolumeMap) -> list[tuple[str, str, str]]:
    """Each class's color, name and amount and, if there are any, those of the unfamiliar cells."""
    from napari_ocm_lbp.mapping.volume_map import VolumeMap  # These load SciPy, which is slow.
    from napari_ocm_lbp.reports.overview_picture import UNFAMILIAR_COLOR

    if isinstance(found, VolumeMap):
        amounts, unit = found.volumes, found.volume_unit
    else:
        amounts, unit = found.areas, found.area_unit
    texts = _amounts_with_shares(amounts, found.shares, unit)
    rows = [(each.color, each.name, texts[each.name]) for each in found.tissue_classes]
    if not isinstance(found, VolumeMap) and found.unfamiliar.any():
        area = amount_text(found.area_of(found.unfamiliar), unit)
        rows.append((UNFAMILIAR_COLOR, "unlike the training", area))
    return rows


def drawn_area_text(tissue: TissueMap, corners: Array) -> str:
    """Each class's area inside an outline, and its share of the tissue there."""
    areas = tissue.areas_in(corners)
    shares = shares_of_tissue(areas, tissue.tissue_classes)
    texts = _amounts_with_shares(areas, shares, tissue.area_unit)
    lines = [f"{name}: {text}" for name, text in texts.items() if areas[name]]
    return "\n".join([f"Inside: {amount_text(sum(areas.values()), tissue.area_unit)}", *lines])


def _amounts_with_shares(
    amounts: Mapping[str, float], shares: Mapping[str, float], unit: str
) -> dict[str, str]:
    return {
        name: amount_text(amount, unit) + (f" · {shares[name]:.0%}" if name in shares else "")
        for name, amount in amounts.items()
    }


def volume_text(volume: VolumeMap, volumes: Mapping[VolumeMap, str]) -> tuple[str, str]:
    """A headline for one of a stack's ``volumes``, and what it rests on."""
    slices = f"All {counted(len(volume.planes), 'slice')}"
    if len(volumes) > 1:
        slices = _slices_text(volume)
    if volume.verdict is None:
        return "No verdict", f"{slices}: mapped."
    basis = [volume.reason or score_sentence(volume.score, volume.threshold)]
    if volume.corrections_note:
        basis.append(volume.corrections_note)
    for other, specimen in volumes.items():
        if other is not volume:
            whose = "the same specimen" if specimen == volumes[volume] else specimen
            basis.append(f"{_slices_text(other)}, of {whose}: {other.verdict}.")
    return f"{slices}: {volume.verdict}", "\n".join(basis)


def _slices_text(volume: VolumeMap) -> str:
    return f"{'Slices' if len(volume.planes) > 1 else 'Slice'} {planes_text(volume.planes)}"


def slice_text(volume: VolumeMap, plane: int) -> str:
    """One slice's verdict within its volume."""
    if plane not in volume.slice_verdicts:
        return ""
    verdict, reason = volume.slice_verdicts[plane]
    return f"Slice {plane}: {verdict}. {reason or ''}".strip()
