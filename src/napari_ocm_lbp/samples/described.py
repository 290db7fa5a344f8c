"""From a plane's pixels and markup to all the features that a model judges it by."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.endoscopy.quality import FrameProblem, frame_problem
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features import frames
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.fine_cells import FineCells
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.features.modality import Modality
from napari_ocm_lbp.features.prepared import Cells, PreparedImage
from napari_ocm_lbp.features.profile import Header, Profile, size_text
from napari_ocm_lbp.files import resampling
from napari_ocm_lbp.files.annotation import Area, Mask, Region
from napari_ocm_lbp.files.depth import Depth, depth_of
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.properties import Deferred, cached_property
from napari_ocm_lbp.samples.markup import Markup


@dataclass(frozen=True, eq=False)
class DescribedPlane:
    """What ``Model.judge`` needs of a plane."""

    cells: Cells
    image_shape: Shape
    regions: tuple[Region, ...] = ()
    """Those to be graded, on the image's own pixels."""
    region_features: tuple[Array | None, ...] = ()
    """None for a region that is too small to describe."""
    frame_features: Array | None = None
    """Of the whole plane, where regions are graded."""
    spacing_um: tuple[float, float] | None = None
    zoom: tuple[float, float] = (1.0, 1.0)
    """The image's pixels per counted pixel."""
    notes: tuple[str, ...] = ()
    fine: Callable[[], FineCells] | None = None
    """Gives the small cells, if the extraction has any."""
    excluded: Mask | None = None
    strokes: tuple[Mask, ...] = ()
    """What a fine map has to agree with."""
    doubt: str | None = None
    """Why it can get no verdict, whatever it shows."""
    copies: "tuple[DescribedPlane, ...]" = ()
    """In training: the plane with its regions and frame described after compression."""
    depth: Depth = field(default_factory=Depth, kw_only=True)
    fine_windows: Windows | None = field(default=None, kw_only=True)
    """The cells that ``fine`` gives."""

    @cached_property
    def sketch(self) -> "DescribedPlane":
        """With small cells that are pooled to about the stride, and so can stay in memory.

        Tuning maps each plane many times, and needs only its score.
        """
        if (fine := self.fine) is None or self.fine_windows is None:
            return self
        side = self.fine_windows.stride
        side *= max(1, round(self.cells.windows.stride / side))
        windows = Windows(self.fine_windows.image_shape, side, side)
        return replace(self, fine=Deferred(lambda: fine().coarsened(windows)), fine_windows=windows)


@dataclass(frozen=True, eq=False)
class PreparedPlane:
    """A plane that is ready to be counted. Each part is counted once, when it is asked for."""

    image: Image
    """At its own pixel size."""
    markup: Markup
    modality: Modality
    prepared: PreparedImage
    zoom: tuple[float, float] = (1.0, 1.0)
    notes: tuple[str, ...] = ()
    doubt: str | None = None
    _features: dict[Area | None, Array | None] = field(default_factory=dict, repr=False)

    @cached_property
    def cells(self) -> Cells:
        return self.prepared.cells()

    @cached_property
    def fine_cells(self) -> FineCells:
        return self.prepared.fine_cells(self.cells)

    def boxes(self, cells: Array) -> Array:
        """(top, left, bottom, right) of these cells' windows, in the image's own pixels."""
        return np.asarray(np.rint(self.cells.windows.boxes(cells) * np.tile(self.zoom, 2)), np.intp)

    def fine_cells_on_call(self, *, keep: bool) -> Callable[[], FineCells]:
        """Small cells are large. Unless told to ``keep`` them, each call reads them again."""
        if keep:
            return Deferred(lambda: self.fine_cells)
        return partial(_fine_cells_anew, self.prepared.uncounted())

    @cached_property
    def frame_problem(self) -> FrameProblem | None:
        """Why an endoscopy frame is not worth grading."""
        if not self.modality.is_endoscopy:
            return None
        return frame_problem(self.image.pixels[:, :], frames.field_of(self.image).artifacts.valid)

    @cached_property
    def copies(self) -> "tuple[PreparedPlane, ...]":
        """The plane as it would be after compression, if a model is to learn from that too."""
        copies = self.prepared.compressed_copies()
        return tuple(replace(self, prepared=copy, _features={}) for copy in copies)

    @property
    def depth(self) -> Depth:
        """A stack of endoscopy frames has none."""
        return Depth() if self.modality.is_endoscopy else depth_of(self.image)

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.markup.regions if self.modality.grades_regions else ()

    def features_of(self, region: Region | None) -> Array | None:
        """Of a region, or of the whole plane. None if that is too small to describe."""
        area = None if region is None else region.geometry
        if area not in self._features:
            zoom_xy = np.flip(self.zoom)
            counted = region and Region(shapely.transform(area, lambda xy: xy / zoom_xy))
            self._features[area] = self.prepared.describe(counted)
        return self._features[area]

    def describe(self, *, for_study: bool = False) -> DescribedPlane:
        """A description ``for_study`` is kept beside many others, and may be held out.

        So it holds neither small cells nor strokes.
        """
        fine = self.fine_cells_on_call(keep=not for_study)
        return DescribedPlane(
            self.cells,
            self.image.shape,
            self.regions,
            tuple(map(self.features_of, self.regions)),
            self.features_of(None) if self.modality.grades_regions else None,
            self.image.spacing_um,
            self.zoom,
            self.notes,
            fine if self.prepared.extraction.cell else None,
            self.markup.excluded,
            () if for_study else self.markup.strokes,
            self.doubt,
            depth=self.depth,
            fine_windows=self.prepared.extraction.map_cells(self.prepared.image.shape),
        )

    def reusing(self, earlier: "PreparedPlane | None") -> "PreparedPlane":
        """This plane with all that ``earlier`` has counted, if that holds for it too."""
        if earlier is None or earlier.zoom != self.zoom:
            return self
        if not self.prepared.gives_same_features(earlier.prepared):
            return self
        plane = replace(self, prepared=earlier.prepared, _features=earlier._features)
        for name in vars(earlier).keys() & {"cells", "fine_cells", "frame_problem"}:
            vars(plane)[name] = vars(earlier)[name]
        if "copies" in vars(earlier):
            pairs = zip(plane.copies, earlier.copies, strict=True)
            vars(plane)["copies"] = tuple(copy.reusing(known) for copy, known in pairs)
        return plane


def _fine_cells_anew(uncounted: PreparedImage) -> FineCells:
    prepared = uncounted.uncounted()
    return prepared.fine_cells(prepared.cells())


def prepare_plane(
    image: Image,
    markup: Markup | None,
    extraction: Extraction,
    modality: Modality,
    profile: Profile | None = None,
    *,
    resample: bool = False,
) -> PreparedPlane:
    """With a model's ``profile``, refuse an image whose features the model would misread."""
    image = counted = with_channel(image, profile)
    markup, zoom, notes = markup or Markup(image.shape), (1.0, 1.0), []
    frame = doubt = None
    if width := extraction.field_width:
        own_width, is_resized = frames.field_of(image).width, extraction.adapts_frames or resample
        doubt = frames.scale_doubt(own_width, width, is_resized)
        if is_resized:
            counted = frames.resized(image, frames.fitted_shape(image.shape, own_width, width))
            zoom = image.shape[0] / counted.shape[0], image.shape[1] / counted.shape[1]
            frame = image
    elif profile:
        ours, theirs = profile.spacing_um, image.spacing_um
        if not theirs or not ours:
            notes.append(_unknown_size(profile, image))
        elif resample and not profile.has_size(theirs):
            counted = resampling.resample(image, ours)
            zoom = ours[0] / theirs[0], ours[1] / theirs[1]
            notes.append(f"Resampled from {size_text(theirs)} to the model's {size_text(ours)}.")
    if profile:
        advice = "" if resample else "Ask for resampling, or correct the pixel size."
        profile.check(Header.of(counted), "the model's images", advice)
    excluded = markup.excluded and on_counted_pixels(markup.excluded, zoom)
    prepared = PreparedImage(counted, extraction, excluded, frame)
    return PreparedPlane(image, markup, modality, prepared, zoom, tuple(notes), doubt)


def on_counted_pixels(mask: Mask, zoom: tuple[float, float]) -> Mask:
    """A mask of an image that has ``zoom`` pixels for each one that is counted."""
    return replace(mask, scale=(mask.scale[0] / zoom[0], mask.scale[1] / zoom[1]))


def with_channel(image: Image, profile: Profile | None) -> Image:
    """The one plane and channel that a model looks at."""
    if profile is None or profile.channel is None or image.channel is not None:
        return image.select()
    if not image.channels:
        raise InputError(
            f"{image.name}: it is gray, but the model was trained on channel {profile.channel}."
        )
    return image.select(profile.channel)


def _unknown_size(profile: Profile, image: Image) -> str:
    if profile.spacing_um:
        size = size_text(profile.spacing_um)
        return f"The image's pixel size is unknown. The map holds only if it is the model's {size}."
    whose = "The training images' pixel size is" if image.spacing_um else "The pixel size is"
    return f"{whose} unknown, so it was not checked that image and model are at one scale."
