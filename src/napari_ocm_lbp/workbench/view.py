"""The image on show, with all that must be read before it can be drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDED, Annotation, Mask, Region, regions_to_mask
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.wording import clock_text
from napari_ocm_lbp.workbench.row_files import reading_of

_PAINTED_PIXELS = 4_000_000
"""The most in a layer of strokes. napari's fill takes seconds on a larger one."""
_COARSEST_SIDE = 900
"""A dense mask is enlarged toward this side, where it is too coarse for a brush."""
_LARGEST_KEPT = 16_000_000
"""A mask of more pixels is thinned for painting."""


@dataclass(frozen=True, eq=False)
class Picture:
    """All the planes of an image, ready to draw."""

    stack: Image
    preparation: Preparation
    levels: list[Any]
    """Prepared pixels, finest first. Empty where a layer already shows them."""
    limits: tuple[float, float] | None = None
    layer: Any = None
    """The user's own layer, if the image came from one."""

    @property
    def is_current(self) -> bool:
        """False once the file has been replaced. A user's own layer keeps the pixels it has."""
        origin = self.stack.origin
        return self.layer is not None or origin is None or origin.is_current()

    @classmethod
    def of(cls, stack: Image, preparation: Preparation | None = None) -> "Picture":
        preparation = preparation or Preparation()
        shown = preparation.apply(stack)
        sample = shown.sample()
        is_whole = not shown.axes and sample.shape[:2] == shown.shape
        values = sample[::4, ::4][np.isfinite(sample[::4, ::4])]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        limits = (
            (0.0, 255.0) if sample.dtype == np.uint8 else (low, high if high > low else low + 1)
        )
        return cls(stack, preparation, [sample] if is_whole else shown.pyramid(), limits)


@dataclass(frozen=True, eq=False)
class View:
    """One plane of a picture, and its annotation."""

    picture: Picture
    row: Row
    """Its ``image`` is empty for pixels that no file holds."""
    index: int | None
    """Of its row in the study; None for an image that is only looked at."""
    image: Image
    annotation: Annotation | None
    canvas: Mask
    """The annotation as a mask to paint on."""
    kind: str
    lock: str | None = None
    """Why its annotation cannot be edited."""

    @property
    def plane(self) -> int:
        return self.row.plane or 0

    @property
    def is_volume(self) -> bool:
        """Whether it is one slice of a depth stack. Endoscopy frames never are."""
        return self.picture.stack.is_volume and self.kind != "nbi"

    @property
    def takes_regions(self) -> bool:
        """Whether it is outlined and graded, and not painted on."""
        return self.kind == "nbi" and not isinstance(self.annotation, Mask)

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.annotation if isinstance(self.annotation, tuple) else ()

    @property
    def is_video(self) -> bool:
        return self.picture.stack.is_video

    @property
    def title(self) -> str:
        count = self.picture.stack.plane_count
        if self.is_video:
            return f"Frame {self.plane} of {self.image.name}"
        return self.image.name + (f", slice {self.plane}" if count > 1 else "")

    def annotated(self, annotation: Annotation, study: Study, is_canvas: bool = False) -> "View":
        if is_canvas and isinstance(annotation, Mask):
            canvas = annotation
        else:
            canvas = _canvas(study, annotation, self.image)
        return replace(self, annotation=annotation, canvas=canvas)

    def differs(self, old: "View", study: Study) -> bool:
        """Whether an edit has changed what must be read, or whether it can be painted on."""
        was, now = ((reading_of(v.row), v.row.label, v.row.annotation) for v in (old, self))
        is_ours = self.picture.layer is None
        is_prepared = not is_ours or self.picture.preparation == study.settings.preparation
        is_same = was == now and is_prepared and self.kind == study.settings.kind
        pairs = zip(self.canvas.classes, study.classes, strict=False)
        is_renumbered = any(name != tissue.name for name, tissue in pairs)
        return is_renumbered or not (is_same and self.picture.is_current)


def load_view(study: Study, row: Row, index: int | None, picture: Picture | None = None) -> View:
    """Read what ``picture`` does not hold already."""
    stack = picture.stack if picture else study.image(replace(row, plane=None))
    if stack.plane_count > 1 and row.plane is None and not row.has_samples:
        row = replace(row, plane=0)
    image = stack.select(plane=row.plane)
    preparation = study.settings.preparation
    if picture is None or (picture.layer is None and picture.preparation != preparation):
        picture = Picture.of(stack, preparation)
    try:
        annotation = study.annotation(row, image.shape)
        lock = _lock(study, row, annotation, image)
    except InputError as error:
        annotation, lock = None, f"Its annotation cannot be read, and is left alone. {error}"
        if row.annotation and not row.label and not study.path_of(row.annotation).exists():
            lock = None  # There is nothing to protect, and annotating anew is the way out.
    canvas = _canvas(study, annotation, image)
    return View(picture, row, index, image, annotation, canvas, study.settings.kind, lock)


def frame_name(frame: int, frame_rate: float | None) -> str:
    if not frame_rate:
        return f"frame {frame}"
    return f"frame {frame} at {clock_text(frame / frame_rate)}"


def _canvas(study: Study, annotation: Annotation | None, image: Image) -> Mask:
    is_outlined = study.settings.kind == "nbi" and isinstance(annotation, tuple)
    classes = [tissue.name for tissue in study.classes]
    return paintable(None if is_outlined else annotation, image.shape, classes)


def _lock(study: Study, row: Row, annotation: Annotation | None, image: Image) -> str | None:
    """Strokes must not turn one sample into many cells, nor a save drop what a label hides."""
    if not row.label:
        return None
    if study.settings.kind != "nbi" or isinstance(annotation, Mask):
        return f"It is labelled {row.label} as a whole. To paint, empty its label in Study."
    if annotation:
        stored = study.annotation(replace(row, label=None), image.shape)
        if isinstance(stored, tuple) and len(stored) > len(annotation):
            return f"Its label {row.label} hides other regions. To edit, empty it in Study."
    return None


def painted_step(shape: Shape) -> int:
    """The image's pixels per pixel of a layer of strokes. By area, so a wide scan loses nothing."""
    return math.ceil(math.sqrt(math.prod(shape) / _PAINTED_PIXELS))


def paintable(annotation: Annotation | None, shape: Shape, classes: Sequence[str]) -> Mask:
    """A copy in which k means ``classes[k - 1]``, and which is sampled as the original is."""
    step = painted_step(shape)
    if not annotation:
        size = math.ceil(shape[0] / step), math.ceil(shape[1] / step)
        return Mask(np.zeros(size, np.uint8), tuple(classes), (step, step), strokes=True)
    mask = annotation if isinstance(annotation, Mask) else regions_to_mask(annotation, shape)
    labels, scale = mask.labels, np.array(mask.scale)
    finest = step if mask.strokes else max(step, max(shape) / _COARSEST_SIDE)
    if (thinning := math.ceil(math.sqrt(labels.size / _LARGEST_KEPT))) > 1:
        labels, scale = labels[::thinning, ::thinning], scale * thinning
    elif (parts := int(scale.min() // finest)) > 1:
        scale = scale / parts
        rows, columns = np.ceil(shape / scale - 1e-6).astype(int)
        labels = labels.repeat(parts, 0).repeat(parts, 1)[:rows, :columns]
    names = tuple(dict.fromkeys([*classes, *mask.classes]))
    table = mask.numbers_in(names)
    table[EXCLUDED] = EXCLUDED
    return Mask(table[labels], names, (float(scale[0]), float(scale[1])), mask.strokes)
