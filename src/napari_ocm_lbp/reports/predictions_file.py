"""``predictions.csv``: a row for each sample in each round, which can be millions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.tables import row_bytes, write_lines
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.validation.results import Evaluation

_CHUNK_BYTES = 8_000_000
_DECIMALS = 6


def write_predictions(path: Path, evaluation: Evaluation) -> None:
    """Rounds and folds count from 1. The box is that of the sample's window or region."""
    header = ["image", "specimen", "round", "fold", "label", "predicted"]
    header += [f"probability_{name}" for name in evaluation.classes]
    write_lines(path, [*header, "plane", "top", "left", "bottom", "right"], _lines(evaluation))


def _lines(evaluation: Evaluation) -> Iterator[bytes]:
    """Each column is a matrix of bytes, padded with zeros that are dropped at the end."""
    images, trial = evaluation.images, evaluation.trial
    owners = np.repeat(np.arange(len(images)), [len(image.labels) for image in images])
    names = _padded([row_bytes([image.row.image, image.specimen]) for image in images])
    planes = _padded([b"" if e.row.plane is None else b"%d" % e.row.plane for e in images])
    classes = _padded([row_bytes([name]) for name in evaluation.classes])
    boxes = np.concatenate([image.boxes for image in images])
    step = _CHUNK_BYTES // (names.shape[1] + 2 * classes.shape[1] + 9 * len(classes) + 40)
    chunks = [(r, at) for r in range(len(trial.split.rounds)) for at in range(0, len(owners), step)]
    for number, start in track(chunks, "Writing predictions"):
        part = slice(start, start + step)
        logs = trial.log_probabilities[number, part]
        columns = [
            names[owners[part]],
            _whole(np.full(len(logs), number + 1)),
            _whole(trial.split.numbers[number, part] + 1),
            classes[evaluation.labels[part]],
            classes[logs.argmax(axis=1)],
            *map(_decimal, np.exp(logs.T)),
            planes[owners[part]],
            *map(_whole, boxes[part].T),
        ]
        comma = np.full((len(logs), 1), ord(","), np.uint8)
        end = np.broadcast_to(np.frombuffer(b"\r\n", np.uint8), (len(logs), 2))
        matrix = np.hstack([*(each for c in columns for each in (comma, c)), end][1:])
        yield matrix.tobytes().translate(None, b"\0")


def _padded(texts: Sequence[bytes]) -> Array:
    return np.array(texts, "S").view(np.uint8).reshape(len(texts), -1)


def _digits(numbers: Array, count: int) -> Array:
    digits, rest = np.empty((count, len(numbers)), np.uint8), numbers.astype(np.uint32)
    for place in reversed(range(count)):
        higher = rest // 10
        digits[place], rest = rest - higher * 10 + ord("0"), higher
    return digits.T


def _whole(numbers: Array) -> Array:
    count = len(str(numbers.max()))
    digits = _digits(numbers, count)
    digits[:, :-1] *= numbers[:, None] >= 10 ** np.arange(count - 1, 0, -1)
    return digits


def _decimal(shares: Array) -> Array:
    digits = _digits(np.rint(shares * 10**_DECIMALS), _DECIMALS + 1)
    return np.insert(digits, 1, ord("."), axis=1)
