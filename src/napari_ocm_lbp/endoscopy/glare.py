"""Finds specular glare inside an endoscope's field of view."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel

# All are levels of a pixel's weakest channel, of 255: glare is white.
_SATURATED = 248
_NEARLY_SATURATED = 228  # video may clip white at 235
_BRIGHT = 210
_ABOVE_NEIGHBORS = 60

_AROUND = ((-3, 0), (3, 0), (0, -3), (0, 3), (-2, -2), (2, 2), (-2, 2), (2, -2))


@kernel
def mark_glare(pixels: Array, spans: Array, glare: Array) -> None:
    """Set ``glare`` at saturated pixels, small highlights and their halos, within ``spans``."""
    height, width, channels = pixels.shape
    rows = pixels.reshape(height, width * channels)
    halo = 2 + min(height, width) // 400
    pace = max(2, min(height, width) // 250)
    whiteness, beside = np.empty(width, np.uint8), np.empty(width, np.uint8)
    for y in range(height):
        left, right = spans[y]
        if _whiteness(rows[y, left * channels : right * channels], channels, whiteness) < _BRIGHT:
            continue
        _darkest_beside(whiteness[: right - left], pace, beside)
        start = -1
        for x in range(left, right + 1):
            level = whiteness[x - left] if x < right else 0
            shines = level >= _SATURATED
            if _BRIGHT <= level < _SATURATED and level >= beside[x - left] + _ABOVE_NEIGHBORS:
                shines = _stands_out(pixels, spans, y, x, level, pace) or (
                    level >= _NEARLY_SATURATED and _stands_out(pixels, spans, y, x, level, 3 * pace)
                )
            if shines and start < 0:
                start = x
            elif start >= 0 and not shines:
                for v in range(max(0, y - halo), min(height, y + halo + 1)):
                    glare[v, max(start - halo, spans[v, 0]) : min(x + halo, spans[v, 1])] = True
                start = -1


@kernel
def _darkest_beside(whiteness: Array, pace: int, darkest: Array) -> None:
    """Where both rings cross the row: a quick test that spares most of a pale frame."""
    darkest[:] = 255
    for reach in (3 * pace, 9 * pace):
        count = max(0, len(whiteness) - reach)
        for source, target in ((whiteness[reach:], darkest[:]), (whiteness[:], darkest[reach:])):
            for x in range(count):
                target[x] = min(target[x], source[x])


@kernel
def _stands_out(pixels: Array, spans: Array, y: int, x: int, level: int, pace: int) -> bool:
    """Whether a ring around the pixel is far darker, but for where a streak may cross it."""
    alike = 0
    for dy, dx in _AROUND:
        v, u = min(max(y + dy * pace, 0), len(spans) - 1), x + dx * pace
        if spans[v, 0] <= u < spans[v, 1]:
            low = min(pixels[v, u, 0], pixels[v, u, pixels.shape[2] // 2], pixels[v, u, -1])
            alike += low + _ABOVE_NEIGHBORS > level
        else:
            alike += 1
        if alike > 2:
            return False
    return True


@kernel
def _whiteness(row: Array, channels: int, whiteness: Array) -> int:
    """Fill in each pixel's weakest channel, and return the highest of them."""
    count = len(row) // channels
    if channels == 1:
        for x in range(count):
            whiteness[x] = row[x]
    else:
        for x in range(count):
            whiteness[x] = min(row[3 * x], row[3 * x + 1], row[3 * x + 2])
    highest = np.uint8(0)
    for x in range(count):
        highest = max(highest, whiteness[x])
    return int(highest)
