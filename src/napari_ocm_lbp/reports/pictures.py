"""The images in a report: the worst mistakes, and maps beside their truth.

A report is made for sharing, so they show nothing from outside the field of view, where endoscopes
print the patient's name, and nothing that was painted out.
"""

import io
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageColor
from scipy import ndimage

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.endoscopy.artifacts import find_artifacts
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.files.annotation import EXCLUDED
from napari_ocm_lbp.files.overview import shrink
from napari_ocm_lbp.progress import tell, track
from napari_ocm_lbp.reports.parts import ReportPicture, data_uri
from napari_ocm_lbp.samples.described import with_channel
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.validation.results import Evaluation

_MISTAKES = 12
_MISTAKES_IN_A_TURN = 2
_MAPS = 4
_SIDE = 256
_WIDEST_STROKE = 1 / 150
"""Of printed text, over the width of the frame."""
_MOST_READ = 1024
"""Pixels along a side. A larger box is read at a step."""


def worst_mistakes(evaluation: Evaluation) -> list[ReportPicture]:
    seen, turns = Counter[str](), {}
    for mistake in evaluation.mistakes(20 * _MISTAKES):
        specimen = evaluation.study.specimen_of(mistake.row)
        turns[mistake] = seen[specimen] // _MISTAKES_IN_A_TURN
        seen[specimen] += 1
    pictures = []
    # One odd specimen would otherwise fill the page.
    for mistake in track(sorted(turns, key=turns.__getitem__)[:_MISTAKES], "Cutting out mistakes"):
        caption = f"{mistake.label} called {mistake.predicted} ({mistake.probability:.1%})"
        caption = f"{caption}; {_place(evaluation, mistake.row)}"
        if any(mistake.box[:2]):
            caption += f", y {mistake.box[0]}, x {mistake.box[1]}"
        pictures.append(ReportPicture(_photo(evaluation, mistake.row, mistake.box), f"{caption}."))
    return pictures


def maps_beside_truth(evaluation: Evaluation) -> list[ReportPicture]:
    """From the worst map to the best, at even steps."""
    classes = evaluation.tissue_classes
    ious = {each: each.mean_iou(len(classes)) for each in evaluation.trial.maps}
    ranked = sorted(ious, key=ious.__getitem__)
    ranks = np.unique(np.linspace(0, len(ranked) - 1, _MAPS).round().astype(int)).tolist()
    pictures = []
    for rank in track(ranks, "Drawing maps"):
        found, row = ranked[rank], ranked[rank].image.row
        uris = [*_photo(evaluation, row), _map(found.truth, classes), _map(found.labels, classes)]
        caption = (
            f"Image, truth and held-out map of {_place(evaluation, row)}. Mean IoU "
            f"{ious[found]:.1%}, number {rank + 1} of {len(ranked)} from the worst."
        )
        shown = np.setdiff1d([found.truth, found.labels], 0)
        pictures.append(ReportPicture(uris, caption, [classes[label - 1] for label in shown]))
    return pictures


def _place(evaluation: Evaluation, row: Row) -> str:
    specimen = evaluation.specimen_numbers[evaluation.study.specimen_of(row)]
    plane = "" if row.plane is None else f", plane {row.plane}"
    return f"specimen {specimen}, image {evaluation.image_numbers[row.image]}{plane}"


def _photo(evaluation: Evaluation, row: Row, box: Sequence[int] | None = None) -> list[str]:
    """As a data URI; none if the image is gone."""
    try:
        pixels, hidden = _read(evaluation, row, box)
    except InputError as error:
        tell(f"The report lacks a picture. {error}")
        return []
    if hidden.all():
        return []
    pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(pixels[~hidden], [0.2, 99.8])
    pixels[hidden] = low
    stretched = 255 * (shrink(pixels, _SIDE) - low) / ((high - low) or 1)
    content = io.BytesIO()
    PIL.Image.fromarray(stretched.clip(0, 255).astype(np.uint8)).save(content, "JPEG", quality=90)
    return [data_uri("image/jpeg", content.getvalue())]


def _read(evaluation: Evaluation, row: Row, box: Sequence[int] | None) -> tuple[Array, Array]:
    """The pixels in a box, and which of them must not be shown."""
    plane = file_of(evaluation.study, row).plane(row.plane)
    image = with_channel(plane.read_image(), evaluation.model.profile if evaluation.model else None)
    top, left, bottom, right = box or (0, 0, *image.shape)
    step = math.ceil(max(bottom - top, right - left) / _MOST_READ)
    part = np.s_[top:bottom:step, left:right:step]
    pixels = np.asarray(image.pixels[part])
    hidden = np.zeros(pixels.shape[:2], bool)
    is_endoscopy = MODALITIES[evaluation.study.settings.kind].is_endoscopy
    # Folders of frames open as OCM until the user says otherwise.
    has_border = any(e.surround for e in evaluation.images if e.row.image == row.image)
    may_be_frame = is_endoscopy or has_border or image.is_color
    if may_be_frame and math.prod(image.shape) <= limits.FRAME_PIXELS:
        surround = find_artifacts(image.pixels[:, :]).surround
        hidden |= surround[part]
        if is_endoscopy or surround.any():
            pixels = _without_print(pixels, image.shape[1] / step)
    if excluded := plane.read_markup(image.shape).excluded:
        hidden |= Enlarged(excluded.labels == EXCLUDED, excluded.scale, image.shape)[part]
    return pixels, hidden


def _without_print(pixels: Array, frame_width: float) -> Array:
    """Some endoscopes print over the mucosa. An opening erases thin bright strokes, not vessels."""
    side = 1 + math.ceil(_WIDEST_STROKE * frame_width)
    return np.asarray(
        ndimage.grey_opening(pixels.astype(np.float32), (side, side, 1)[: pixels.ndim])
    )


def _map(labels: Array, classes: Sequence[TissueClass]) -> str:
    """Label 0 is transparent."""
    picture = PIL.Image.fromarray(labels.astype(np.uint8))
    colors = ["black", *(tissue.color for tissue in classes)]
    picture.putpalette([level for color in colors for level in PIL.ImageColor.getrgb(color)[:3]])
    content = io.BytesIO()
    picture.save(content, "PNG", transparency=0)
    return data_uri("image/png", content.getvalue())
