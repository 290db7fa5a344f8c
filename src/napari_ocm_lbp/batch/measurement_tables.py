"""The tables of what was measured in a map: its foci, its areas and its slices."""

from collections.abc import Sequence
from pathlib import Path

from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.mapping.measurements import Focus
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import shares_of_tissue
from napari_ocm_lbp.mapping.volume_map import VolumeMap

_FOCUS_HEADINGS = (
    *("focus", "area", "diameter", "peak_probability", "margin", "margin_is_bound", "unit"),
    *("top", "left", "bottom", "right"),
)
_VOLUME_HEADINGS = ("volume", "volume_unit", "first_slice", "last_slice")


def write_foci(path: Path, found: TissueMap | VolumeMap) -> None:
    """A row for each focus."""

    def cells(focus: Focus) -> list[object]:
        sizes = map(rounded, (focus.area, focus.diameter, focus.peak, focus.margin))
        bound = None if focus.margin is None else int(focus.margin_is_bound)
        row = [focus.number, *sizes, bound, found.length_unit, *map(round, focus.box)]
        if isinstance(found, VolumeMap):
            row += [rounded(focus.volume), found.volume_unit, *focus.slices]
        return row

    header = [*_FOCUS_HEADINGS, *(_VOLUME_HEADINGS if isinstance(found, VolumeMap) else ())]
    write_table(path, header, map(cells, found.focus_table))


def write_areas(path: Path, tissue: TissueMap, outlines: Sequence[Region]) -> None:
    """Each class's area and its share of the tissue, inside each outline."""
    header = ["region", "label", "unit", *(f"area_{name}" for name in tissue.classes)]
    header += [f"share_{name}" for name in tissue.shares]
    rows = []
    for number, region in enumerate(outlines, 1):
        areas = tissue.areas_in(region.geometry)
        amounts = [*areas.values(), *shares_of_tissue(areas, tissue.tissue_classes).values()]
        rows.append([region.name or number, region.label, tissue.area_unit, *map(rounded, amounts)])
    write_table(path, header, rows)


def write_slices(path: Path, volume: VolumeMap) -> None:
    """A row for each slice."""
    header = ["plane", "depth_um", "verdict", "score", "reason", "unfamiliar_share", "unit"]
    rows = (
        [
            each.number,
            volume.z_step_um and rounded(each.number * volume.z_step_um),
            verdict,
            each.evidence.score if each.evidence else None,
            reason,
            round(each.unfamiliar_share, 4),
            volume.area_unit,
            *map(rounded, each.areas.values()),
        ]
        for each in volume.slices
        for verdict, reason in [volume.slice_verdicts.get(each.number, (None, None))]
    )
    write_table(path, [*header, *(f"area_{name}" for name in volume.classes)], rows)


def rounded(amount: float | None) -> float | None:
    """To six significant digits, which is finer than any map."""
    return None if amount is None else float(f"{amount:.6g}")
