"""One picture of a map: the image, its classes and its heat map, with legend and scale bar.

It is drawn with Pillow, in a fraction of the time that a Matplotlib figure takes.
"""

import math
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import imagecodecs
import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels, interpolated
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.volume_map import VolumeMap
from napari_ocm_lbp.reports.measurement_text import (
    MARGIN_COLOR,
    VERDICT_COLORS,
    amount_text,
    margin_sentence,
    margin_text,
)

PANEL_SIDE = 640
UNFAMILIAR_COLOR = "#ff9500"

_SMALLEST_SIDE = 120
"""Enlarging a patch further shows no more, and its picture is the slowest of its exports."""
_NARROWEST_COLUMN = 260
_GAP = 16
_LINE = 22
_INK, _FAINT, _FRAME = "#1c2128", "#59636e", "#b6bec7"
_TUMOR, _FOCUS = "#8a12c4", "#ffe600"
_HEAT_OPACITY = 0.8


def write_overview(
    path: Path,
    title: str,
    backdrop: Array,
    tissue: TissueMap,
    regions: Sequence[Region] = (),
    volume: VolumeMap | None = None,
) -> None:
    """Write a PNG. ``backdrop`` is the image at any resolution; ``regions`` have their grades.

    A slice is shown with the verdict and the margin of its ``volume``, which may be worse.
    """
    judged = volume or tissue
    size = _panel_size(tissue)
    photo = _to_screen(backdrop).resize(size, Image.Resampling.BILINEAR).convert("RGB")
    panels = {"Image": photo, "Tissue": _tissue_panel(tissue, size)}
    if tissue.tumor_probability is not None:
        panels["Tumor probability"] = _heat_panel(photo, tissue, tissue.tumor_probability)
        if volume is None:
            _draw_margin(panels["Tumor probability"], tissue)
    _draw_regions(photo, tissue, regions)
    column = max(size[0], _NARROWEST_COLUMN) + _GAP
    width = len(panels) * column + _GAP
    margin = "" if tissue.grades else margin_sentence(judged)
    remarks = [
        line
        for remark in filter(None, (judged.reason, margin, judged.corrections_note, *judged.notes))
        for line in textwrap.wrap(remark, width // 7)
    ]
    legend = _legend(tissue)
    top = _GAP + 3 * _LINE + 4
    keys_top = top + size[1] + 12
    remarks_top = keys_top + max(len(legend), 3) * _LINE + 4
    sheet = Image.new("RGB", (width, remarks_top + len(remarks) * 18 + _GAP), "white")
    _write(sheet, (_GAP, _GAP - 4), title, size=18, room=width - 2 * _GAP)
    color = VERDICT_COLORS.get(judged.verdict or "", _FAINT)
    _write(sheet, (_GAP, _GAP + _LINE), _headline(judged), color, size=15)
    draw = ImageDraw.Draw(sheet)
    for index, (caption, panel) in enumerate(panels.items()):
        left = _GAP + index * column
        _write(sheet, (left, top - 19), caption, _FAINT)
        sheet.paste(panel, (left, top))
        draw.rectangle((left - 1, top - 1, left + size[0], top + size[1]), outline=_FRAME)
    _draw_scale_bar(sheet, (_GAP, keys_top), tissue, size[0])
    for index, (swatch, name, amount) in enumerate(legend):
        x, y = _GAP + column, keys_top + index * _LINE
        draw.rectangle((x, y + 1, x + 14, y + 15), swatch, _FRAME)
        _write(sheet, (x + 22, y), name, room=min(column - _GAP, 340) - 120)
        _write(sheet, (x + min(column - _GAP, 340) - 90, y), amount, _FAINT)
    if tissue.has_verdict:
        _draw_heat_key(sheet, (_GAP + 2 * column, keys_top), tissue)
    for index, line in enumerate(remarks):
        _write(sheet, (_GAP, remarks_top + index * 18), line, _FAINT, size=12)
    with replacing(path) as file:
        file.write(
            imagecodecs.png_encode(np.asarray(sheet), level=1, filter=imagecodecs.PNG.FILTER.SUB)
        )


def _panel_size(tissue: TissueMap) -> Shape:
    """Width and height, in the specimen's true proportions even if its pixels are not square."""
    height, width = np.multiply(tissue.image_shape, tissue.spacing_um or 1)
    side = min(max(*tissue.image_shape, _SMALLEST_SIDE), PANEL_SIDE) / max(height, width)
    return max(1, round(width * side)), max(1, round(height * side))


def _to_screen(pixels: Array) -> Image.Image:
    if pixels.dtype != np.uint8:
        values = pixels.astype(np.float32)
        finite = values[np.isfinite(values)]
        low, high = np.percentile(finite, [0.5, 99.5]) if finite.size else (0, 1)
        shares = np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1)
        pixels = (shares * 255).astype(np.uint8)
    return Image.fromarray(pixels)


def _panel_points(tissue: TissueMap, size: Shape) -> tuple[Array, Array]:
    """The positions in the image of a panel's rows and columns."""
    pairs = zip(size[::-1], tissue.image_shape, strict=True)
    ys, xs = ((np.arange(side) + 0.5) * length / side for side, length in pairs)
    return ys, xs


def _tissue_panel(tissue: TissueMap, size: Shape) -> Image.Image:
    colors = ["#000000", *(each.color for each in tissue.tissue_classes), UNFAMILIAR_COLOR]
    points = _panel_points(tissue, size)
    labels = tissue.pixel_labels.at(*points)
    if tissue.unfamiliar.any():
        stripes = np.add.outer(np.arange(size[1]), np.arange(size[0])) % 8 < 3
        labels[stripes & (tissue.pixel_unfamiliar.at(*points) > 0)] = len(colors) - 1
    panel = Image.fromarray(labels)
    panel.putpalette([part for color in colors for part in ImageColor.getrgb(color)[:3]])
    return panel


def _heat_panel(photo: Image.Image, tissue: TissueMap, probability: Array) -> Image.Image:
    points = _panel_points(tissue, photo.size)
    opacity = np.nan_to_num(probability) * _HEAT_OPACITY * 255
    if tissue.is_smooth:
        opacity = interpolated(opacity, tissue.cell_size, *points)
    else:
        opacity = SmoothLabels(opacity, None, tissue.cell_size, tissue.image_shape).at(*points)
    panel = photo.convert("L").convert("RGB")
    panel.paste(_TUMOR, mask=Image.fromarray(opacity.astype(np.uint8)))
    inside = tissue.pixel_foci.at(*points) > 0
    padded = np.pad(inside, 2)
    core = padded[4:, 2:-2] & padded[:-4, 2:-2] & padded[2:-2, 4:] & padded[2:-2, :-4]
    panel.paste(_FOCUS, mask=Image.fromarray(inside & ~core))
    return panel


def _draw_margin(panel: Image.Image, tissue: TissueMap) -> None:
    focus = None if tissue.grades else tissue.closest_focus
    if focus and focus.margin_line:
        zoom = np.divide(panel.size, tissue.image_shape[::-1])
        ends = np.array(focus.margin_line)[:, :0:-1] * zoom
        draw, text = ImageDraw.Draw(panel), margin_text(focus, tissue.length_unit)
        draw.line(ends.ravel().tolist(), MARGIN_COLOR, 3)
        room = _lettering(text, 13).width + 6, 18
        x, y = np.clip(ends.mean(axis=0) + 6, 0, np.subtract(panel.size, room)).astype(int).tolist()
        draw.rectangle((x, y, x + room[0], y + room[1]), "white", MARGIN_COLOR)
        _write(panel, (x + 3, y + 1), text)


def _draw_regions(photo: Image.Image, tissue: TissueMap, regions: Sequence[Region]) -> None:
    zoom = np.divide(photo.size, tissue.image_shape[::-1])
    draw = ImageDraw.Draw(photo)
    for region in regions:
        for ring in shapely.get_rings(shapely.get_parts(region.geometry)):
            points = (shapely.get_coordinates(ring) * zoom).ravel().tolist()
            draw.line(points, tissue.colors.get(region.label or "", _FRAME), 3, "curve")
        x, y = np.multiply(region.geometry.bounds[:2], zoom).clip(0).astype(int).tolist()
        text = region.label or "too small"
        draw.rectangle((x, y, x + _lettering(text, 13).width + 6, y + 18), "white")
        _write(photo, (x + 3, y + 1), text)


def _headline(judged: TissueMap | VolumeMap) -> str:
    if judged.verdict is None:
        return "No verdict: the model knows no tumor class"
    verdict = judged.verdict.capitalize()
    if isinstance(judged, VolumeMap):
        verdict = f"The whole volume is {judged.verdict}"
    score = "" if judged.score is None else f", score {judged.score:.3f}"
    return f"{verdict}{score} (threshold {judged.threshold:.3f})"


def _legend(tissue: TissueMap) -> list[tuple[str, str, str]]:
    areas, unit = tissue.areas, tissue.area_unit
    legend = [
        (each.color, each.name, amount_text(areas[each.name], unit))
        for each in tissue.tissue_classes
    ]
    if tissue.unfamiliar.any():
        area = amount_text(tissue.area_of(tissue.unfamiliar), unit)
        legend.append((UNFAMILIAR_COLOR, "unfamiliar (striped)", area))
    if not tissue.labels.all():
        legend.append(("#000000", "left out", ""))
    return legend


def _draw_scale_bar(sheet: Image.Image, at: Shape, tissue: TissueMap, panel_width: int) -> None:
    whole = tissue.image_shape[1] * (tissue.spacing_um[1] if tissue.spacing_um else 1)
    decade = 10.0 ** math.floor(math.log10(whole / 3))
    length = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= whole / 3)
    text = f"{length:g} px"
    if tissue.spacing_um:
        text = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    x, y = at
    right = x + max(1, round(length / whole * panel_width))
    sheet.paste(_INK, (x, y + 6, right, y + 11))
    _write(sheet, (right + 8, y), text)


def _draw_heat_key(sheet: Image.Image, at: Shape, tissue: TissueMap) -> None:
    (x, y), width = at, 200
    ramp = np.tile(np.linspace(0, _HEAT_OPACITY * 255, width).astype(np.uint8), (14, 1))
    sheet.paste(_TUMOR, (x + 14, y + 1), Image.fromarray(ramp))
    draw = ImageDraw.Draw(sheet)
    draw.rectangle((x + 14, y + 1, x + 14 + width, y + 15), outline=_FRAME)
    mark = x + 14 + round(tissue.threshold * width)
    draw.line((mark, y - 2, mark, y + 18), _INK, 2)
    _write(sheet, (x, y), "0")
    _write(sheet, (x + width + 20, y), "1")
    draw.rectangle((x, y + _LINE + 3, x + 14, y + _LINE + 17), _TUMOR, _FOCUS, 3)
    count = int(tissue.foci.max())
    foci = "1 focus" if count == 1 else f"{count or 'no'} foci"
    _write(sheet, (x + 22, y + _LINE + 2), f"{foci} at the threshold")


def _write(
    sheet: Image.Image, at: Shape, text: str, color: str = _INK, size: int = 13, room: int = 2000
) -> None:
    """One line, shortened in the middle if it takes more than ``room`` pixels."""
    letters, kept = _lettering(text, size), len(text) // 2
    while letters.width > room and kept > 1:
        kept = min(kept - 1, kept * room // letters.width)
        letters = _lettering(f"{text[:kept]}…{text[len(text) - kept :]}", size)
    sheet.paste(color, at, letters)


@lru_cache(maxsize=512)
def _lettering(text: str, size: int) -> Image.Image:
    """The pictures of a batch share most of their words."""
    text, font = " ".join(text.split()), _font(size)
    letters = Image.new("L", (math.ceil(font.getlength(text)) + 1, size * 3 // 2))
    ImageDraw.Draw(letters).text((0, 0), text, 255, font)
    return letters


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which knows more alphabets than Pillow's. Importing it would be slow."""
    package = find_spec("matplotlib")
    assert package
    assert package.origin
    fonts = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(fonts / "DejaVuSans.ttf", size)
