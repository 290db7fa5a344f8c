"""Find specular glare inside an endoscope's field of view.

Glare is white, so a pixel's *whiteness* is its weakest channel. A pixel is glare if that is
saturated, or if it is bright and stands out from a ring around it, as pale tissue does not.
"""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel

# Levels of whiteness, of 255.
_SATURATED = 248
_NEARLY_SATURATED = 228  # video may clip white at 235
_BRIGHT = 210
_ABOVE_NEIGHBORS = 60

_RING = ((-3, 0), (3, 0), (0, -3), (0, 3), (-2, -2), (2, 2), (-2, 2), (2, -2))
"""Eight points at a radius of about three steps."""
_MOST_ALIKE = 2
"""A streak of glare crosses the ring twice."""


@kernel
def mark_glare(pixels: Array, spans: Array, glare: Array) -> None:
    """Set ``glare`` at saturated pixels, small highlights and their halos, within ``spans``."""
    height, width, channels = pixels.shape
    rows = pixels.reshape(height, width * channels)
    # Highlights and their halos grow with the frame.
    halo = 2 + min(height, width) // 400
    step = max(2, min(height, width) // 250)
    whiteness, beside = np.empty(width, np.uint8), np.empty(width, np.uint8)
    for y in range(height):
        left, right = spans[y]
        if _whiteness(rows[y, left * channels : right * channels], channels, whiteness) < _BRIGHT:
            continue
        _darkest_beside(whiteness[: right - left], step, beside)
        start = -1
        for x in range(left, right + 1):
            level = whiteness[x - left] if x < right else 0
            is_glare = level >= _SATURATED
            # A larger highlight must be brighter, and is compared with a ring three times as wide.
            if _BRIGHT <= level < _SATURATED and level >= beside[x - left] + _ABOVE_NEIGHBORS:
                is_glare = _stands_out(pixels, spans, y, x, level, step) or (
                    level >= _NEARLY_SATURATED and _stands_out(pixels, spans, y, x, level, 3 * step)
                )
            if is_glare and start < 0:
                start = x
            elif start >= 0 and not is_glare:
                for v in range(max(0, y - halo), min(height, y + halo + 1)):
                    glare[v, max(start - halo, spans[v, 0]) : min(x + halo, spans[v, 1])] = True
                start = -1


@kernel
def _darkest_beside(whiteness: Array, step: int, darkest: Array) -> None:
    """Fill in the lowest whiteness where either ring crosses the pixel's own row.

    This is quick, and spares most pixels of a pale frame the test of the whole ring.
    """
    darkest[:] = 255
    for reach in (3 * step, 9 * step):
        count = max(0, len(whiteness) - reach)
        for source, target in ((whiteness[reach:], darkest[:]), (whiteness[:], darkest[reach:])):
            for x in range(count):
                target[x] = min(target[x], source[x])


@kernel
def _stands_out(pixels: Array, spans: Array, y: int, x: int, level: int, step: int) -> bool:
    """Whether a ring around the pixel is far darker, but for where a streak may cross it."""
    alike = 0
    for dy, dx in _RING:
        v, u = min(max(y + dy * step, 0), len(spans) - 1), x + dx * step
        if spans[v, 0] <= u < spans[v, 1]:
            low = min(pixels[v, u, 0], pixels[v, u, pixels.shape[2] // 2], pixels[v, u, -1])
            alike += low + _ABOVE_NEIGHBORS > level
        else:
            alike += 1
        if alike > _MOST_ALIKE:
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
