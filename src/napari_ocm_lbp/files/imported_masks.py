"""Masks from other programs, whose values or colors get their meaning from the study's classes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDE, EXCLUDED, Mask
from napari_ocm_lbp.files.mask_pixels import MaskPixels
from napari_ocm_lbp.wording import listing

_GRAY = 0x010101
"""Times a level, it gives that gray as 0xRRGGBB."""
_WHITE = 0xFFFFFF
_JPEG_NOISE = 32
"""How many levels compression may move a pixel from its class's value."""
_MOST_CODES, _MOST_LOSSY_CODES = 1000, 500_000
"""With more values or colors, an image is no mask."""
_PURE_COLORS = [r << 16 | g << 8 | b for r, g, b in product((0, 255), repeat=3)]


@dataclass(frozen=True)
class LegendEntry:
    """The value, or the color, that stands for a class in imported masks."""

    name: str
    value: int | None = None
    color: str | None = None


Legend = Sequence[LegendEntry]
_Meanings = Mapping[int, LegendEntry | None]
_IGNORED = LegendEntry(EXCLUDE)


def imported_mask(
    path: Path,
    pixels: MaskPixels,
    counts: Mapping[int, int],
    shape: Shape | None,
    legend: Legend,
    *,
    area: bool,
) -> Mask:
    """One plane of a file as the mask of an image of ``shape``.

    ``counts`` are those of all the file's planes, so that a value means the same in each. With
    ``area``, the mask outlines a region, so its values need not be those of the legend.
    """
    scale = _scale(path, pixels.values.shape[:2], shape)
    meanings = _interpret(path, pixels, counts, legend, area)
    classes = tuple(dict.fromkeys(entry.name for entry in _entries(meanings)))
    numbers = {EXCLUDE: EXCLUDED} | {name: number for number, name in enumerate(classes, 1)}
    codes = np.array(sorted(meanings))
    table = np.array([numbers[e.name] if (e := meanings[c]) else 0 for c in codes], np.uint8)
    labels = np.empty(pixels.values.shape[:2], np.uint8)
    for rows, run_codes, lengths in _runs(path, pixels.values):
        strip = np.repeat(table[np.searchsorted(codes, run_codes)], lengths)
        labels[rows] = strip.reshape(-1, pixels.values.shape[1])
    return Mask(labels, classes, scale, strokes=False)


def legend_in(
    path: Path, pixels: MaskPixels, counts: Mapping[int, int], legend: Legend
) -> tuple[LegendEntry, ...]:
    """The classes in a mask, with made-up names for those that ``legend`` lacks."""
    return _entries(_interpret(path, pixels, counts, legend, area=False))


def _entries(meanings: _Meanings) -> tuple[LegendEntry, ...]:
    entries = (meanings[code] for code in sorted(meanings))
    return tuple(dict.fromkeys(entry for entry in entries if entry and entry is not _IGNORED))


def _scale(path: Path, size: tuple[int, ...], shape: Shape | None) -> tuple[float, float]:
    (h, w), (height, width) = size, shape or size
    # One factor must give both sides, each rounded up or down.
    if height * (w - 1) >= width * (h + 1) or width * (h - 1) >= height * (w + 1):
        raise InputError(
            f"{path}: the mask is {h} x {w} px and its image {height} x {width}. "
            "They must have the same proportions."
        )
    return height / h, width / w


def _runs(path: Path, values: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Each strip's runs of equal pixels: their codes (a value or 0xRRGGBB) and lengths."""
    step = max(1, 500_000 // values.shape[1])
    for row in range(0, len(values), step):
        flat = _codes(values[row : row + step]).ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        codes = np.nan_to_num(flat[starts])
        if codes.dtype.kind == "f" and (codes != np.round(codes)).any():
            raise InputError(f"{path}: a mask holds whole numbers, but this image has fractions.")
        yield slice(row, row + step), codes.astype(np.int64), np.diff(starts, append=flat.size)


def _codes(strip: Array) -> Array:
    if strip.ndim == 2:
        return strip
    if strip.shape[2] < 3:
        return np.where(strip[..., -1] > 0, strip[..., 0], 0)
    if strip.dtype.itemsize > 1:
        strip = np.where(strip > 255, strip // 257, strip).astype(np.uint8)
    codes = _packed(strip)
    return codes if strip.shape[2] == 3 else np.where(strip[..., 3] > 0, codes, 0)


def _packed(colors: Array) -> Array:
    codes = colors[..., 0].astype(np.int32)
    for channel in (1, 2):
        codes <<= 8
        codes |= colors[..., channel]
    return codes


def _channels(codes: Sequence[int]) -> Array:
    return np.asarray(np.array(codes)[:, None] >> np.array([16, 8, 0]) & 255)


def count_codes(path: Path, planes: Iterable[MaskPixels]) -> Counter[int]:
    """The number of pixels that have each value or color."""
    counts: Counter[int] = Counter()
    for pixels in planes:
        for _, codes, lengths in _runs(path, pixels.values):
            distinct, index = np.unique(codes, return_inverse=True)
            counts.update(dict(zip(distinct.tolist(), np.bincount(index, lengths), strict=True)))
            if len(counts) > (_MOST_LOSSY_CODES if pixels.lossy else _MOST_CODES):
                raise InputError(f"{path}: has too many different values to be a mask.")
    return counts


def _interpret(
    path: Path, pixels: MaskPixels, counts: Mapping[int, int], legend: Legend, area: bool
) -> _Meanings:
    """The class of each code in the mask; None is unlabelled."""
    is_color = pixels.values.ndim == 3 and pixels.values.shape[2] >= 3
    meant = (
        _without_jpeg_noise(path, counts, is_color, legend)
        if pixels.lossy
        else {c: c for c in counts}
    )
    if is_color and all(code % _GRAY == 0 for code in meant.values()):
        values, palette = {c: m // _GRAY for c, m in meant.items()}, {}
        if not set(meant.values()) <= {0, _WHITE}:
            palette = {value: value * _GRAY for value in values.values()}
    elif is_color:
        colors = _by_color(path, set(meant.values()), legend, area)
        return {code: colors[color] for code, color in meant.items()}
    else:
        packed = [] if pixels.palette is None else _packed(pixels.palette).tolist()
        values, palette = meant, dict(enumerate(packed))
    if pixels.values.dtype == bool:
        listed = {entry.value for entry in legend}
        marked = 1 if 1 in listed and 255 not in listed else 255
        values = {code: marked * code for code in counts}
    meanings = _by_value(path, set(values.values()), palette, legend, area)
    return {code: meanings[value] for code, value in values.items()}


def _without_jpeg_noise(
    path: Path, counts: Mapping[int, int], is_color: bool, legend: Legend
) -> dict[int, int]:
    """The value or color that each code had before lossy compression scattered it."""
    unit = 1 if is_color else _GRAY
    found = _channels([code * unit for code in counts])
    weights = np.array(list(counts.values()))
    # White is a value too, unless a class's own value lies within the noise of it.
    grays = {0, *(e.value for e in legend if e.value is not None and e.value <= 255)}
    targets = [
        _GRAY * gray for gray in grays | ({255} if max(grays) <= 255 - _JPEG_NOISE else set())
    ]
    if np.ptp(found, axis=1).max() > _JPEG_NOISE:
        targets = [0, *_legend_colors(legend)] if _legend_colors(legend) else _PURE_COLORS
    distances = np.stack([np.abs(found - t).max(axis=1) for t in _channels(targets)])
    nearest, close = distances.argmin(axis=0), distances.min(axis=0) <= _JPEG_NOISE
    # Without listed values, a dim mask holds class numbers that the noise has mixed up.
    is_dim = len(grays) == 1 and 0 < found.max() < 128
    if is_dim or weights[~close].sum() > 0.1 * weights.sum():
        raise InputError(
            f"{path}: this lossy mask has values or colors that no class has. "
            "Give each class its value or color in classes.csv, or save the mask as PNG."
        )
    return {code: targets[index] // unit for code, index in zip(counts, nearest, strict=True)}


def _legend_colors(legend: Legend) -> dict[int, LegendEntry]:
    return {int(entry.color[1:], 16): entry for entry in legend if entry.color}


def _color_meanings(legend: Legend) -> dict[int, LegendEntry | None]:
    """Black is the value 0, unless it is the color of a class."""
    black = next((entry for entry in legend if entry.value == 0), None)
    return {0: black, **_legend_colors(legend)}


def _by_color(path: Path, colors: set[int], legend: Legend, area: bool) -> _Meanings:
    known = _color_meanings(legend)
    unknown = {color: f"#{color:06x}" for color in sorted(colors - known.keys())}
    if unknown and not area and any(entry.value is not None for entry in legend):
        raise _unknown(path, "color", list(unknown.values()))
    if len(unknown) > limits.UNNAMED_CLASSES:
        raise InputError(f"{path}: has too many different colors to be a mask.")
    known |= {color: LegendEntry(f"color {text}", color=text) for color, text in unknown.items()}
    return {color: known[color] for color in colors}


def _by_value(
    path: Path, values: set[int], palette: Mapping[int, int], legend: Legend, area: bool
) -> _Meanings:
    listed = {entry.value: entry for entry in legend if entry.value is not None}
    known: dict[int, LegendEntry | None] = {0: None, 255: _IGNORED, -1: _IGNORED}
    known.update(listed)
    marked = values - {0}
    if marked == {255} and 255 not in listed and palette.get(255, 0) % _GRAY == 0:
        # Black and white: 255 is the one class that is marked, and not an area to ignore.
        candidates = [e for e in listed.values() if e.value] if listed else list(legend)
        if len(candidates) == 1:
            known[255] = candidates[0]
        elif listed and not area:
            raise _unknown(path, "value", ["255"])
        else:
            known[255] = LegendEntry("foreground", 255)
    unknown = sorted(values - known.keys())
    colors = _color_meanings(legend)
    if unknown and all(palette.get(value) in colors for value in marked - {255}):
        known |= {v: colors[palette[v]] for v in values if palette.get(v) in colors}
    elif unknown and listed and not area:
        raise _unknown(path, "value", [str(value) for value in unknown])
    elif marked == {1} and not listed and len(legend) == 1:
        known[1] = legend[0]
    elif len(unknown) > limits.UNNAMED_CLASSES and not area:
        raise InputError(f"{path}: has too many different values to be a mask of unnamed classes.")
    elif len(unknown) > limits.UNNAMED_CLASSES:
        # Numbered objects, or smoothed edges: all of it is the area.
        known |= dict.fromkeys(marked, LegendEntry("foreground"))
    else:
        known |= {value: LegendEntry(f"class {value}", value) for value in unknown}
    return {value: known[value] for value in values}


def _unknown(path: Path, column: str, found: Sequence[str]) -> InputError:
    return InputError(
        f"{path}: no class has the {column} {listing(found)}. "
        f"Add it to the {column} column of classes.csv."
    )
