"""Find an endoscope's field of view in its black surround.

The field is the largest connected patch of light. Everything after that looks only at this
patch, so nothing that is printed beside it can change the result. A field is held as
*spans*: for each row, its first column and the column after its last. One side of it is
held as *insets*: for each row, the distance from that side of the frame.
"""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel

# Levels are of 255. They, and the shares of a frame's side below, were set on public frames.
_BLACK = 24  # the surround's brightest channel; video puts black at up to 16
_TINT = 8  # between the channels of black; dark tissue is redder than that
_EDGE_LEVEL = 44  # the least brightness just inside a sharp edge
_SMALLEST_FIELD = 0.08  # of the frame's area


def find_field(pixels: Array) -> Array:
    """The spans (rows, 2) of the field in uint8 (rows, cols, 1 or 3); all empty if it is unlit."""
    height, width = pixels.shape[:2]
    side = min(height, width)
    lit, areas = largest_patch(pixels)
    if areas.sum() < _SMALLEST_FIELD * height * width:
        return np.zeros_like(lit)

    # Rows with very little light hold only what is printed against the field.
    rows = np.flatnonzero(areas > areas.max() // 16)
    top, bottom = rows[0], rows[-1] + 1
    spans = np.zeros_like(lit)
    spans[top:bottom, 0] = _outline(lit[top:bottom, 0], side)
    spans[top:bottom, 1] = width - _outline(width - lit[top:bottom, 1], side)

    rim = 2 + side // 250
    if not (_is_enclosed(spans, width) or _has_sharp_edge(pixels, spans, rim)):
        spans[:, 0], spans[:, 1] = 0, width  # The dark part is a shadow, and no surround.
    return _without_rim(spans, width, rim)


def outside_of(spans: Array, width: int) -> Array:
    """The bool mask (rows, width) of all that lies outside the spans."""
    lengths = np.diff(spans, prepend=0, append=width)
    is_outside = np.tile([True, False, True], len(spans))
    return np.repeat(is_outside, lengths.ravel()).reshape(len(spans), width)


@kernel
def _mark_lit(rows: Array, channels: int, lit: Array) -> None:
    """Set ``lit``, from its second column on, where a pixel is neither black nor the inset."""
    for y in range(len(rows)):
        row, marks = rows[y], lit[y]
        if channels == 1:
            for x in range(len(row)):
                marks[x + 1] = row[x] > _BLACK
            continue
        for x in range(len(row) // 3):
            red, green, blue = row[3 * x], row[3 * x + 1], row[3 * x + 2]
            high, low = max(red, green, blue), min(red, green, blue)
            # The position inset is a purer green than any tissue, and may overlap the field.
            is_inset = (green > 64) & (red < np.uint8(green >> 2))
            marks[x + 1] = ((high > _BLACK) | (np.uint8(high - low) > _TINT)) & ~is_inset


def _lit_runs(pixels: Array) -> tuple[Array, Array, Array]:
    """The row, first column and stop column of each run of light, in reading order."""
    height, width, channels = pixels.shape
    lit = np.zeros((height, width + 2), bool)
    _mark_lit(pixels.reshape(height, width * channels), channels, lit)
    rows, ends = np.divmod(np.flatnonzero(lit[:, 1:] != lit[:, :-1]), width + 1)
    starts, stops = ends[::2], ends[1::2]
    # Shorter runs are lines, such as an inset's border, that would tie things to the field.
    is_long = stops - starts >= 2 + min(height, width) // 100
    return rows[::2][is_long], starts[is_long], stops[is_long]


def largest_patch(pixels: Array) -> tuple[Array, Array]:
    """The spans of the largest 4-connected patch of light, and its area in each row.

    Runs are joined and not pixels, as a frame has about a thousand times fewer of them.
    """
    from scipy.sparse import csgraph, csr_array  # slow to import

    spans = np.zeros((len(pixels), 2), np.int64)
    rows, starts, stops = _lit_runs(pixels)
    if len(rows) == 0:
        return spans, np.zeros(len(pixels), np.int64)
    graph = csr_array(_touching_runs(rows, starts, stops), shape=(len(rows), len(rows)))
    _, patches = csgraph.connected_components(graph, directed=False)
    kept = patches == np.bincount(patches, stops - starts).argmax()
    rows, starts, stops = rows[kept], starts[kept], stops[kept]
    lit_rows, firsts = np.unique(rows, return_index=True)
    spans[lit_rows, 0] = starts[firsts]
    spans[lit_rows, 1] = np.maximum.reduceat(stops, firsts)
    return spans, np.bincount(rows, stops - starts, len(pixels)).astype(np.int64)


def _touching_runs(rows: Array, starts: Array, stops: Array) -> tuple[Array, Array, Array]:
    """For each run, those of the next row that touch it, as a CSR matrix's three arrays."""
    # With the rows laid end to end, the runs are sorted, and those that touch one are adjacent.
    pitch = stops.max() + 1
    starts, stops = rows * pitch + starts, rows * pitch + stops
    firsts = np.searchsorted(stops, starts + pitch, side="right")
    counts = np.searchsorted(starts, stops + pitch) - firsts
    offsets = np.concatenate([[0], counts.cumsum()])
    neighbors = np.arange(offsets[-1]) + np.repeat(firsts - offsets[:-1], counts)
    return np.ones(len(neighbors)), neighbors, offsets


def _outline(insets: Array, side: int) -> Array:
    """One side of the field, from how far in the light begins in each row.

    The field is convex, so dark bays in it are lumen, unless a box has been cut out of it.
    """
    from scipy.ndimage import grey_closing  # slow to import

    # This cuts off what sticks out for only a few rows, as text across the field's edge does.
    insets = grey_closing(insets, 2 * (1 + side // 50) + 1, mode="nearest")
    outline = insets.copy()
    _fill_bays(outline, np.empty_like(insets))
    # A box shows as a straight wall: many rows of one inset, well inside the convex outline.
    start, depths = 0, insets.tolist()
    for end in range(1, len(depths) + 1):
        if end < len(depths) and abs(depths[end] - depths[start]) <= 2:
            continue
        middle = (start + end) // 2
        if end - start >= max(16, side // 16) and depths[middle] > outline[middle] + 4:
            _cut_box(insets, middle, max(depths[start:end]), side, outline)
        start = end
    return outline


def _cut_box(insets: Array, row: int, wall: int, side: int, outline: Array) -> None:
    """Move ``outline`` in to a straight wall through ``row``, if it is the wall of a box."""
    # Lumen may lie against the wall, so follow it as far as no light comes before it.
    first = last = row
    while first > 0 and insets[first - 1] >= wall - 8:
        first -= 1
    while last < len(insets) - 1 and insets[last + 1] >= wall - 8:
        last += 1
    # A box has a square corner or runs out of the field, unlike the far side of round lumen.
    beyond = min(insets[max(0, first - 4)], insets[min(last + 4, len(insets) - 1)])
    if wall - beyond > 16 + side // 25 or first == 0 or last == len(insets) - 1:
        outline[first : last + 1] = np.maximum(outline[first : last + 1], wall)


@kernel
def _fill_bays(insets: Array, corners: Array) -> None:
    """Lower ``insets`` to the greatest convex curve that nowhere exceeds them, rounded up.

    This is the lower convex hull, by Andrew's monotone chain. ``corners`` is scratch space.
    """
    count = 0
    for y in range(len(insets)):
        while count >= 2:
            a, b = corners[count - 2], corners[count - 1]
            if (insets[b] - insets[a]) * (y - a) < (insets[y] - insets[a]) * (b - a):
                break
            count -= 1
        corners[count] = y
        count += 1
    for corner in range(count - 1):
        a, b = corners[corner], corners[corner + 1]
        for y in range(a, b):
            insets[y] = insets[a] - (insets[a] - insets[b]) * (y - a) // (b - a)


def _is_enclosed(spans: Array, width: int) -> bool:
    """Whether all four corners of the frame lie outside the field."""
    for y in (0, len(spans) - 1):
        if spans[y, 0] < spans[y, 1] and (spans[y, 0] == 0 or spans[y, 1] == width):
            return False
    return True


def _has_sharp_edge(pixels: Array, spans: Array, rim: int) -> bool:
    """Whether the light sets in at once, as at an aperture, and not slowly, as in a shadow."""
    height, width = pixels.shape[:2]
    left, right = spans.T
    is_wide = right - left > 2 * rim
    at_left, at_right = is_wide & (left > 0), is_wide & (right < width)
    edges = [pixels[at_left, left[at_left] + rim], pixels[at_right, right[at_right] - 1 - rim]]
    # Bars above and below the field have no edge at its sides.
    rows = np.flatnonzero(right > left)
    if len(rows) > 2 * rim:
        top, bottom = rows[0], rows[-1]
        for is_edge, y in ((top > 0, top + rim), (bottom < height - 1, bottom - rim)):
            if is_edge:
                edges.append(pixels[y, left[y] : right[y]])
    is_sharp = np.concatenate(edges).max(axis=1) >= _EDGE_LEVEL
    return len(is_sharp) >= max(16, height // 20) and bool(is_sharp.mean() > 0.5)


def _without_rim(spans: Array, width: int, rim: int) -> Array:
    """Take off the rim, where field and surround mix. The frame's own border has none."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d  # slow to import

    left = maximum_filter1d(spans[:, 0], 2 * rim + 1, mode="nearest")
    right = minimum_filter1d(spans[:, 1], 2 * rim + 1, mode="nearest")
    left[left > 0] += rim
    right[right < width] -= rim
    return np.where((left < right)[:, None], np.stack([left, right], axis=1), 0)
