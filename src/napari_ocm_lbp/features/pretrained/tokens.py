"""A network's tokens over an image of any size, from overlapping tiles."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from threading import Semaphore
from typing import NamedTuple

import numpy as np
import PIL.Image
import xxhash

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.cache import cached_arrays, cached_by_content
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.pretrained.weights import Weights, locate, patch_side
from napari_ocm_lbp.features.tiles import Source, Tile, map_tiles
from napari_ocm_lbp.progress import track_stream

EIGHT_BIT_LEVELS = 0.0, 255.0
TILE_PATCHES = 32
"""A tile's side. Attention makes each patch of a larger tile cost more."""
_OVERLAP = 8
_WHOLE_PATCHES = 48
"""An image with no more patches along a side is not cut along it."""
_MOST_ENTRIES = 40_000
"""In a larger image neighboring tokens are averaged, so that memory stays flat."""
_LEAST_VALID = 0.01
"""A pixel of the network's that is less valid than this is filled in."""
_SAMPLED_SIDE = 256
_QUICK_TILES = 4
"""As many as a small stroke of the Exclude brush can touch."""


@dataclass(frozen=True)
class NetworkSpec:
    """A network, and how it is shown an image."""

    weights: Weights
    patch: int
    """The side, in the image's pixels, of what one token describes."""
    levels: tuple[float, float]
    """The values that it sees as black and as white."""


@dataclass(frozen=True, eq=False)
class Tokens:
    """What the network makes of an image."""

    middle: Array
    last: Array
    """(rows, cols, width) of those two layers."""
    step: tuple[float, float]
    """The pixels from one entry to the next."""
    valid: Array
    """The share of each entry's pixels that are valid."""


class NetworkWouldBeSlowError(Exception):
    """See ``only_if_quick``."""


_allowance: ContextVar[Semaphore | None] = ContextVar("tiles that may be run", default=None)


@contextmanager
def only_if_quick() -> Iterator[None]:
    """Raise ``NetworkWouldBeSlowError`` where the network would have to load, or run long."""
    is_loaded = f"{__package__}.inference" in sys.modules
    token = _allowance.set(Semaphore(_QUICK_TILES if is_loaded else 0))
    try:
        yield
    finally:
        _allowance.reset(token)


def find_tokens(source: Source, spec: NetworkSpec) -> Tokens:
    """Run the network, or read what it gave before."""
    locate(spec.weights)  # Other weights are refused, whatever is in the cache.
    shape = (
        max(1, round(source.shape[0] / spec.patch)),
        max(1, round(source.shape[1] / spec.patch)),
    )
    pooling = math.ceil(math.sqrt(shape[0] * shape[1] / _MOST_ENTRIES))
    blend = partial(_blend_tiles, source, spec, shape, pooling)
    arrays = _cached(source, spec, blend)
    step = source.shape[0] / shape[0] * pooling, source.shape[1] / shape[1] * pooling
    middle, last = (layer.astype(np.float32) for layer in np.split(arrays["tokens"], 2, axis=-1))
    return Tokens(middle, last, step, arrays["valid"])


def _blend_tiles(source: Source, spec: NetworkSpec, shape: Shape, pooling: int) -> dict[str, Array]:
    """The mean valid token, and the valid share, of each square of ``pooling`` patches."""
    rows, columns = (_spans(*axis) for axis in zip(shape, source.shape, strict=True))
    pairs, whole = list(product(rows, columns)), Grid.whole(source.shape)
    tiles = [Tile(source, whole, down.pixels, across.pixels) for down, across in pairs]
    work = partial(_tile_tokens, spec, (len(rows[0].patches), len(columns[0].patches)))
    results = track_stream(map_tiles(work, tiles, margin=0), "Running the network", len(tiles))
    sizes = np.outer(*(np.bincount(np.arange(patches) // pooling) for patches in shape))
    sums = np.zeros((*sizes.shape, 2 * spec.weights.width + 1), np.float32)
    for (tokens, valid), (down, across) in zip(results, pairs, strict=True):
        weights = (np.outer(down.weights, across.weights) * valid)[..., None]
        part = np.concatenate([tokens * weights, weights], axis=-1)
        ys, tops = np.unique(down.patches // pooling, return_index=True)
        xs, lefts = np.unique(across.patches // pooling, return_index=True)
        if pooling > 1:
            part = np.add.reduceat(np.add.reduceat(part, tops, 0), lefts, 1)
        sums[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1] += part
    tokens, weights = sums[..., :-1], sums[..., -1:]
    np.divide(tokens, weights, out=tokens, where=weights > 0)
    return {"tokens": tokens.astype(np.float16), "valid": (weights[..., 0] / sizes).astype("f4")}


def usual_levels(sources: Sequence[Source]) -> tuple[float, float]:
    """Black and white for images like these, which are all of one type."""
    if all(source.pixels.dtype == np.uint8 for source in sources):
        return EIGHT_BIT_LEVELS
    values = np.concatenate([_cached(s, "levels", partial(_sampled, s))["values"] for s in sources])
    low, high = map(float, np.percentile(values, [0.1, 99.9]) if values.size else (0, 1))
    if low < 0 or 4 * (high - low) < high:  # Decibels, or faint contrast on a high offset.
        # Rounded outward, so that an exclusion seldom moves them, which would rerun every tile.
        unit = 2.0 ** math.floor(math.log2((high - low or 1) / 8))
        return math.floor(low / unit) * unit, (math.floor(high / unit) + 1) * unit
    # The bits in use, so that 12 bits in 16, or floats up to 1, look as they would in 8 bits.
    return 0.0, 2.0 ** math.ceil(math.log2(high or 1))


def _cached(
    source: Source, what: object, compute: Callable[[], dict[str, Array]]
) -> dict[str, Array]:
    return compute() if source.key is None else cached_arrays((source.key, what), compute)


def _sampled(source: Source) -> dict[str, Array]:
    step = max(1, min(source.shape) // _SAMPLED_SIDE)
    values = np.asarray(source.pixels[::step, ::step], np.float64)
    for mask in source.valid:
        values = np.where(np.atleast_3d(mask[::step, ::step]), np.atleast_3d(values), np.nan)
    return {"values": values[np.isfinite(values)]}


class _Span(NamedTuple):
    """A tile along one axis."""

    patches: Array
    pixels: range
    weights: Array
    """For each patch. Over the tiles that share a patch, they add up to 1."""


def _spans(patches: int, pixels: int) -> list[_Span]:
    """Equally long tiles, spread evenly, that overlap by ``_OVERLAP`` patches or more."""
    length, count = patches, 1
    if patches > _WHOLE_PATCHES:
        length = TILE_PATCHES
        count = math.ceil((patches - _OVERLAP) / (length - _OVERLAP))
    members = np.linspace(0, patches - length, count).round().astype(int)[:, None] + range(length)
    # Near its edges a tile sees less, so it fades out there as its neighbor fades in.
    centers = np.arange(length) + 0.5
    fading = np.minimum(centers, centers[::-1])
    totals = np.bincount(members.ravel(), np.tile(fading, count))
    edges = (np.arange(patches + 1) * pixels / patches).round().astype(int)
    return [
        _Span(own, range(edges[own[0]], edges[own[-1] + 1]), (fading / totals[own]).astype("f4"))
        for own in members
    ]


def _tile_tokens(spec: NetworkSpec, shape: Shape, tile: Tile) -> tuple[Array, Array]:
    """A tile's tokens in half precision, and their valid shares."""
    side = patch_side(locate(spec.weights))
    picture, valid = _picture(tile, spec.levels, (shape[0] * side, shape[1] * side))
    shares = valid.reshape(shape[0], side, shape[1], side).mean(axis=(1, 3))
    if not shares.any():
        return np.zeros((*shape, 2 * spec.weights.width), np.float16), shares

    def run() -> Array:
        if (allowance := _allowance.get()) is not None and not allowance.acquire(blocking=False):
            raise NetworkWouldBeSlowError
        # On a busy machine, threads that spin while they wait waste most of the time.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        from napari_ocm_lbp.features.pretrained.inference import load

        return load(spec.weights).tokens(picture).astype(np.float16)

    # The key is what the network would see, so painting out an area reruns only its own tiles.
    seen = picture.shape, xxhash.xxh3_128_hexdigest(picture.data)
    return cached_by_content((seen, spec.weights.sha256, _inference_hash()), run), shares


def _picture(tile: Tile, levels: tuple[float, float], shape: Shape) -> tuple[Array, Array]:
    """(Y, X, 3) from 0 to 1 at the network's scale, made of valid pixels alone; and how valid."""
    raw, valid, _ = tile.read(0)
    raw, (black, white) = np.atleast_3d(raw), levels
    if raw.dtype.kind == "f":
        finite = np.asarray(np.isfinite(raw).all(axis=2))
        valid = finite if valid is None else valid & finite
    if valid is not None and valid.all():
        valid = None
    shares = np.ones(shape, np.float32) if valid is None else _resized(valid, shape)
    planes = []
    for plane in np.moveaxis(raw, 2, 0):
        plane = np.subtract(plane, black, dtype=np.result_type(plane.dtype, np.float32))
        plane = np.clip(plane, 0, white - black, out=plane)
        planes.append(_resized(plane if valid is None else np.where(valid, plane, 0), shape))
    sums, is_seen = np.stack(planes, axis=-1) / np.float32(white - black), shares >= _LEAST_VALID
    picture = sums / np.maximum(shares, _LEAST_VALID)[..., None]
    if is_seen.any() and not is_seen.all():
        picture[~is_seen] = picture[is_seen].mean(axis=0, dtype=np.float64)
    return np.broadcast_to(picture, (*shape, 3)).copy(), shares * is_seen


def _resized(plane: Array, shape: Shape) -> Array:
    """Bilinear and antialiased. It has no negative weights, so it also averages a mask."""
    image = PIL.Image.fromarray(np.ascontiguousarray(plane, np.float32))
    return np.asarray(image.resize(shape[::-1], PIL.Image.Resampling.BILINEAR, reducing_gap=2))


@cache
def _inference_hash() -> str:
    return xxhash.xxh3_128_hexdigest(Path(__file__).with_name("inference.py").read_bytes())
