"""The image on show, with all that must be read before it can be drawn."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.document import file_of
from napari_ocm_lbp.workbench.painting import paintable

HAS_REGIONS = "This frame has outlined regions, which the brush does not change."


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
    """Why it cannot be painted on."""

    @property
    def plane(self) -> int:
        return self.row.plane or 0

    @property
    def title(self) -> str:
        count = self.picture.stack.plane_count
        return self.image.name + (f", slice {self.plane}" if count > 1 else "")

    def annotated(self, annotation: Annotation, study: Study, is_canvas: bool = False) -> "View":
        if is_canvas and isinstance(annotation, Mask):
            canvas = annotation
        else:
            canvas = paintable(annotation, self.image.shape, [c.name for c in study.classes])
        lock = _lock(study, self.row, annotation)
        return replace(self, annotation=annotation, canvas=canvas, lock=lock)

    def differs(self, old: "View", study: Study) -> bool:
        """Whether an edit has changed what must be read, or whether it can be painted on."""
        was, now = ((file_of(v.row), v.row.label, v.row.annotation) for v in (old, self))
        is_ours = self.picture.layer is None
        is_prepared = not is_ours or self.picture.preparation == study.settings.preparation
        return was != now or not is_prepared or self.kind != study.settings.kind


def load_view(study: Study, row: Row, index: int | None, picture: Picture | None = None) -> View:
    """Read what ``picture`` does not hold already."""
    stack = picture.stack if picture else study.image(replace(row, plane=None))
    if stack.plane_count > 1 and row.plane is None and not (row.label or row.annotation):
        row = replace(row, plane=0)
    image = stack.select(plane=row.plane)
    preparation = study.settings.preparation
    if picture is None or (picture.layer is None and picture.preparation != preparation):
        picture = Picture.of(stack, preparation)
    try:
        annotation = study.annotation(row, image.shape)
        lock = _lock(study, row, annotation)
    except InputError as error:
        annotation, lock = None, f"Its annotation cannot be read, and is left alone. {error}"
    canvas = paintable(annotation, image.shape, [tissue.name for tissue in study.classes])
    return View(picture, row, index, image, annotation, canvas, study.settings.kind, lock)


def _lock(study: Study, row: Row, annotation: Annotation | None) -> str | None:
    """Strokes must not turn a region, which is one sample, into many cells."""
    if row.label:
        return f"It is labelled {row.label} as a whole. To paint, empty its label in Study."
    if isinstance(annotation, tuple) and annotation and study.settings.kind == "nbi":
        return HAS_REGIONS
    return None
