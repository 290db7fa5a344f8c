"""An image made ready for counting: prepared, and with all that is not tissue left out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
import xxhash

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.endoscopy.artifacts import Artifacts
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features import frames
from napari_ocm_lbp.features.cache import cached_arrays, cached_counts
from napari_ocm_lbp.features.counting import Counts, count, recount, with_field_sums
from napari_ocm_lbp.features.coverage import Enlarged, coverage
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.family import Features, field_families, tile_families
from napari_ocm_lbp.features.feature_text import spelled_out
from napari_ocm_lbp.features.fine_cells import FineCells
from napari_ocm_lbp.features.fine_counting import CellValues, count_fine, recount_fine
from napari_ocm_lbp.features.grid import Grid, Windows
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask, Region
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.properties import cached_property

FEWEST_REGION_PIXELS = 256
_WORTH_CACHING = 250_000
"""Fewer pixels are counted sooner than their counts are read from disk."""
_QUICK_SHARE = 0.05
"""So much of an image is recounted sooner than all its small cells are written to disk."""


@dataclass(frozen=True, eq=False)
class Cells:
    """The features of every cell of an image."""

    windows: Windows
    features: Array
    """(cells, columns) float32, row by row; all NaN for a cell that cannot be described."""
    valid_pixels: Array
    """(rows, cols)."""

    @cached_property
    def described(self) -> Array:
        """The flat indices of the cells that have features."""
        return np.flatnonzero(~np.isnan(self.features[:, 0]))


@dataclass(frozen=True, eq=False)
class PreparedImage:
    """One plane, as a study or a model sees it."""

    image: Image
    extraction: Extraction
    excluded: Mask | None = None
    """What is painted out, as a mask with no other value."""
    frame: Image | None = None
    """The endoscopy frame that ``image`` was resized from, if it was."""
    copy_of: "PreparedImage | None" = None
    """For a compressed copy. A network is slow and minds compression little, so it sees this."""

    @cached_property
    def artifacts(self) -> Artifacts | None:
        """An endoscope's surround and glare, if they are to be left out."""
        if not self.extraction.mask_artifacts:
            return None
        if self.copy_of:
            return self.copy_of.artifacts
        found = frames.field_of(self.frame or self.image).artifacts
        return frames.resized_artifacts(found, self.image.shape)

    def uncounted(self) -> "PreparedImage":
        """The same, but light to keep: it holds no counts, and not its frame's masks."""
        return replace(self, image=replace(self.image), frame=self.frame and replace(self.frame))

    def compressed_copies(self) -> "list[PreparedImage]":
        """Those that a model of adapted frames also learns from. They have no small cells."""
        if not self.extraction.adapts_frames:
            return []
        frame, extraction = self.frame or self.image, replace(self.extraction, cell=None)
        surround = frames.field_of(frame).artifacts.surround if self.artifacts else None
        return [
            replace(self, image=copy, extraction=extraction, copy_of=self)
            for copy in frames.compressed_copies(frame, self.image.shape, surround)
        ]

    @cached_property
    def source(self) -> Source:
        """The pixels that are counted, and their validity."""
        masks: list[Sliceable] = [] if self.image.valid is None else [self.image.valid]
        if self.artifacts:
            masks.append(self.artifacts.valid)
        if self.excluded:
            kept = self.excluded.labels != EXCLUDED
            masks.append(Enlarged(kept, self.excluded.scale, self.image.shape))
        pixels = self.extraction.preparation.apply(self.image).pixels
        return Source(pixels, tuple(masks), self.image.origin is not None, self._key)

    @cached_property
    def windows(self) -> Windows:
        try:
            return self.extraction.windows(self.image.shape)
        except InputError as error:
            raise InputError(f"{self.image.name}: {error}") from None

    @cached_property
    def counts(self) -> Counts:
        """On the grid of ``windows``."""
        return with_field_sums(
            self._tile_counts, self._field_source, self.extraction.features, self.windows.grid
        )

    def cells(self) -> Cells:
        """Describe each cell by its window. A cell with no valid pixel of its own is left out."""
        features = self.counts.window_features(self.extraction.features, self.windows, np.float32)
        valid_pixels = self.windows.cell_sums(self.counts.valid)
        features[valid_pixels == 0] = np.nan
        return Cells(self.windows, features.reshape(valid_pixels.size, -1), valid_pixels)

    def fine_cells(self, blocks: Cells) -> FineCells:
        """The small cells. Those without a described block get no label, as in a map of blocks."""
        extraction, values = self.extraction, self._fine_pass[0]
        assert extraction.cell is not None
        windows = extraction.map_cells(self.image.shape)
        is_described = ~np.isnan(blocks.features[:, 0]).reshape(blocks.windows.shape)
        allowed = is_described[blocks.windows.holding(windows)]
        cells = FineCells.of(values, self._tile_families, windows, extraction.cell, allowed)
        own_fields = dict(cells.own_fields)
        for family in field_families(extraction.features):
            own_fields |= family.fields(self.source)
        return replace(cells, own_fields=own_fields)

    def describe(self, region: Region | None = None) -> Array | None:
        """The features of a region, or of the whole image. None if that is too small."""
        grid, chosen = Grid.whole(self.image.shape), None
        if region is not None:
            box, chosen = region.rasterize(self.image.shape)
            grid = Grid.of_box(*box)
        if chosen is not None and not chosen.any():
            return None
        if region is None and "counts" in vars(self):
            counts = self.counts
        else:
            counts = self._cached(
                None if chosen is None else _hash(chosen),
                grid,
                lambda features: count(self.source, features, grid, chosen),
            )
            counts = with_field_sums(
                counts, self._field_source, self.extraction.features, grid, chosen
            )
        vector = counts.region_features(self.extraction.features).astype(np.float32)
        too_small = counts.valid.sum() < FEWEST_REGION_PIXELS or np.isnan(vector).any()
        return None if too_small else vector

    def gives_same_features(self, other: "PreparedImage") -> bool:
        """Whether both count the same pixels in the same way."""
        ours, theirs = self.frame or self.image, other.frame or other.image
        is_same = ours is theirs or (ours.origin is not None and ours.origin == theirs.origin)
        is_counted_alike = self.extraction == other.extraction
        return is_same and is_counted_alike and self._exclusion == other._exclusion

    @property
    def _field_source(self) -> Source:
        return (self.copy_of or self).source

    @property
    def _tile_families(self) -> Features:
        return tile_families(self.extraction.features)

    @property
    def _tile_counts(self) -> Counts:
        if self._counts_in_one_pass:
            return self._fine_pass[1]
        return self._cached("cells", self.windows.grid, self._count_grid)

    def _count_grid(self, features: Features) -> Counts:
        grid = self.windows.grid
        if not self._can_recount(features):
            return count(self.source, features, grid)
        # So a stroke of the Exclude brush costs only the pixels around it.
        whole = replace(self, excluded=None, extraction=replace(self.extraction, features=features))
        return recount(whole.counts, self.source, grid, self._touched_by_exclusion(grid))

    @property
    def _counts_in_one_pass(self) -> bool:
        """A small image may be a tile that is never mapped, and a second pass costs it little."""
        return self.extraction.cell is not None and math.prod(self.image.shape) >= _WORTH_CACHING

    @cached_property
    def _fine_pass(self) -> tuple[CellValues, Counts]:
        features = self._tile_families
        if self._key is None or self._is_quick_to_recount:
            return self._count_fine()

        def compute() -> dict[str, Array]:
            values, counts = self._count_fine()
            sums = {family.key: each for family, each in counts.of.items()}
            return {**vars(values), **sums, "valid in blocks": counts.valid}

        key = self._key, "fine", self.extraction.cell, spelled_out(features), self.windows.grid
        arrays = cached_arrays(key, compute)
        values = CellValues(*(arrays[each.name] for each in fields(CellValues)))
        return values, Counts(arrays["valid in blocks"], {f: arrays[f.key] for f in features})

    def _count_fine(self) -> tuple[CellValues, Counts]:
        features, cell, grid = self._tile_families, self.extraction.cell, self.windows.grid
        assert cell is not None
        step = self.extraction.map_cells(self.image.shape).stride
        if not self._can_recount(features):
            return count_fine(self.source, features, cell, step, grid)
        values, counts = replace(self, excluded=None)._fine_pass
        in_cells = self._touched_by_exclusion(grid.in_cells(step))
        recount_fine(values, self.source, features, cell, step, in_cells)
        return values, recount(counts, self.source, grid, self._touched_by_exclusion(grid))

    def _can_recount(self, features: Features) -> bool:
        """Whether an exclusion needs only the pixels around it, besides the cached counts."""
        is_local = all(family.is_local for family in features)
        return self.excluded is not None and self._key is not None and is_local

    @property
    def _is_quick_to_recount(self) -> bool:
        """If so, it is not cached. Each Exclude stroke would push another image out."""
        if not self._can_recount(self._tile_families):
            return False
        grid = self.windows.grid
        changed = self._touched_by_exclusion(grid)
        entries = sum(changed[box].size for box in grid.boxes_around(changed, 0))
        return bool(entries <= _QUICK_SHARE * changed.size)

    def _touched_by_exclusion(self, grid: Grid) -> Array:
        assert self.excluded is not None
        return np.asarray(coverage(self.excluded, [EXCLUDED], grid)[..., 0] > 0)

    def _cached(self, what: object, grid: Grid, compute: Callable[[Features], Counts]) -> Counts:
        if self._key is None:
            return compute(self._tile_families)
        return cached_counts((self._key, what, grid), self._tile_families, compute)

    @cached_property
    def _key(self) -> tuple[object, ...] | None:
        height, width = self.image.shape
        worth_it = height * width >= _WORTH_CACHING
        if not (worth_it and (fingerprint := self.image.fingerprint())):
            return None
        extraction = self.extraction
        return fingerprint, extraction.preparation, extraction.mask_artifacts, self._exclusion

    @cached_property
    def _exclusion(self) -> object:
        return self.excluded and (_hash(self.excluded.labels), self.excluded.scale)


def _hash(array: Array) -> tuple[object, ...]:
    return array.shape, xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).data)
