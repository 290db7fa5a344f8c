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
    spans[top:bottom, 0] = _outline(lit[top:bottom, 0].copy(), side)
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
def _mark_lit(row: Array, channels: int, lit: Array) -> None:
    """Set ``lit`` where a row, with its channels interleaved, is neither black nor the inset."""
    if channels == 1:
        for x in range(len(row)):
            lit[x] = row[x] > _BLACK
        return
    for x in range(len(row) // 3):
        red, green, blue = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        high, low = max(red, green, blue), min(red, green, blue)
        # The position inset is a purer green than any tissue, and may overlap the field.
        is_inset = (green > 64) & (red < np.uint8(green >> 2))
        lit[x] = ((high > _BLACK) | (np.uint8(high - low) > _TINT)) & ~is_inset


@kernel
def _lit_runs(pixels: Array) -> tuple[Array, Array, Array]:
    """The row, first column and stop column of each run of light, in reading order."""
    height, width, channels = pixels.shape
    rows = pixels.reshape(height, width * channels)
    ends = np.empty(height * (width + 1), np.int32)
    run_rows = np.empty(len(ends) // 2 + 1, np.int64)
    lit = np.zeros(width + 2, np.uint8)
    changes = np.zeros(width // 8 * 8 + 8, np.uint8)
    # Changes are rare, so they are sought eight at a time.
    words = changes.view(np.uint64)
    # Shorter runs are lines, such as an inset's border, that would tie things to the field.
    shortest = 2 + min(height, width) // 100
    count = 0
    for y in range(height):
        _mark_lit(rows[y], channels, lit[1:])
        for x in range(width + 1):
            changes[x] = lit[x] ^ lit[x + 1]
        for word in range(len(words)):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    if changes[x]:
                        ends[count], run_rows[count // 2] = x, y
                        count += 1
                        if count % 2 == 0 and x - ends[count - 2] < shortest:
                            count -= 2
    return run_rows[: count // 2], ends[0:count:2], ends[1:count:2]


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


@kernel
def _outline(insets: Array, side: int) -> Array:
    """One side of the field, from how far in the light begins in each row.

    The field is convex, so dark bays in it are lumen, unless a box has been cut out of it.
    """
    insets = _without_spikes(insets, 1 + side // 50)
    outline = _convex(insets)
    # A box shows as a straight wall: many rows of one inset, well inside the convex outline.
    start = 0
    for end in range(1, len(insets) + 1):
        if end < len(insets) and abs(insets[end] - insets[start]) <= 2:
            continue
        middle = (start + end) // 2
        if end - start >= max(16, side // 16) and insets[middle] > outline[middle] + 4:
            _cut_box(insets, middle, insets[start:end].max(), side, outline)
        start = end
    return outline


@kernel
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
def _without_spikes(insets: Array, reach: int) -> Array:
    """Cut off what sticks out for only a few rows, as text across the field's edge does.

    This is a morphological closing of the insets.
    """
    deepest, smooth = np.empty_like(insets), np.empty_like(insets)
    for y in range(len(insets)):
        deepest[y] = insets[max(0, y - reach) : y + reach + 1].max()
    for y in range(len(insets)):
        smooth[y] = deepest[max(0, y - reach) : y + reach + 1].min()
    return smooth


@kernel
def _convex(insets: Array) -> Array:
    """The greatest convex curve that nowhere exceeds ``insets``, rounded up.

    This is the lower convex hull, by Andrew's monotone chain.
    """
    corners = np.empty(len(insets), np.int64)
    count = 0
    for y in range(len(insets)):
        while count >= 2:
            a, b = corners[count - 2], corners[count - 1]
            if (insets[b] - insets[a]) * (y - a) < (insets[y] - insets[a]) * (b - a):
                break
            count -= 1
        corners[count] = y
        count += 1
    curve = insets.copy()
    for corner in range(count - 1):
        a, b = corners[corner], corners[corner + 1]
        for y in range(a, b):
            curve[y] = insets[a] - (insets[a] - insets[b]) * (y - a) // (b - a)
    return curve


def _is_enclosed(spans: Array, width: int) -> bool:
    """Whether all four corners of the frame lie outside the field."""
    for y in (0, len(spans) - 1):
        if spans[y, 0] < spans[y, 1] and (spans[y, 0] == 0 or spans[y, 1] == width):
            return False
    return True


@kernel
def _has_sharp_edge(pixels: Array, spans: Array, rim: int) -> bool:
    """Whether the light sets in at once, as at an aperture, and not slowly, as in a shadow."""
    height, width = pixels.shape[:2]
    sharp = total = 0
    for y in range(height):
        left, right = spans[y]
        if right - left > 2 * rim:
            for is_edge, x in ((left > 0, left + rim), (right < width, right - 1 - rim)):
                total += is_edge
                sharp += is_edge and pixels[y, x].max() >= _EDGE_LEVEL
    # Bars above and below the field have no edge at its sides.
    rows = np.flatnonzero(spans[:, 1] > spans[:, 0])
    if len(rows) > 2 * rim:
        top, bottom = rows[0], rows[-1]
        for is_edge, y in ((top > 0, top + rim), (bottom < height - 1, bottom - rim)):
            if is_edge:
                for x in range(spans[y, 0], spans[y, 1]):
                    total += 1
                    sharp += pixels[y, x].max() >= _EDGE_LEVEL
    return total >= max(16, height // 20) and 2 * sharp > total


@kernel
def _without_rim(spans: Array, width: int, rim: int) -> Array:
    """Take off the rim, where field and surround mix. The frame's own border has none."""
    shrunk = np.zeros_like(spans)
    for y in range(len(spans)):
        near = spans[max(0, y - rim) : y + rim + 1]
        left, right = near[:, 0].max(), near[:, 1].min()
        left, right = left + rim * (left > 0), right - rim * (right < width)
        if left < right:
            shrunk[y, 0], shrunk[y, 1] = left, right
    return shrunk
