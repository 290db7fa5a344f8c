"""Small pictures of the worst mistakes."""

import io
from collections import Counter

import numpy as np
import PIL.Image

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.overview import shrink
from napari_ocm_lbp.progress import tell, track
from napari_ocm_lbp.reports.parts import data_uri
from napari_ocm_lbp.samples.described import with_channel
from napari_ocm_lbp.validation.results import Evaluation, Mistake

_SHOWN = 12
_IN_A_TURN = 2
_SIDE = 256
_MOST_READ = 2000


def worst_mistakes(evaluation: Evaluation) -> list[tuple[Mistake, str | None]]:
    """Mistakes with their pictures as data URIs; None where the image is gone."""
    seen, turns = Counter[str](), {}
    for mistake in evaluation.mistakes(20 * _SHOWN):
        specimen = evaluation.study.specimen_of(mistake.row)
        turns[mistake] = seen[specimen] // _IN_A_TURN
        seen[specimen] += 1
    # One odd specimen would otherwise fill the page.
    shown = track(sorted(turns, key=turns.__getitem__)[:_SHOWN], "Cutting out mistakes")
    return [(mistake, _picture(evaluation, mistake)) for mistake in shown]


def _picture(evaluation: Evaluation, mistake: Mistake) -> str | None:
    top, left, bottom, right = mistake.box
    step = -(-max(bottom - top, right - left) // _MOST_READ)
    try:
        image = evaluation.study.image(mistake.row)
        image = with_channel(image, evaluation.model.profile if evaluation.model else None)
        crop = np.asarray(image.pixels[top:bottom:step, left:right:step])
    except InputError as error:
        tell(f"The report lacks a thumbnail. {error}")
        return None
    pixels = np.nan_to_num(shrink(crop.astype(np.float32), _SIDE), posinf=0, neginf=0)
    low, high = np.percentile(pixels, [0.2, 99.8])
    stretched = np.clip(255 * (pixels - low) / ((high - low) or 1), 0, 255).astype(np.uint8)
    content = io.BytesIO()
    PIL.Image.fromarray(stretched).save(content, "JPEG", quality=90)
    return data_uri("image/jpeg", content.getvalue())
