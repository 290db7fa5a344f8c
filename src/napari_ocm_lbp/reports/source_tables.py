"""The tables from which other programs can recompute a validation's figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.tables import row_bytes, write_lines, write_table
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.validation.metrics import RANKED_LOGS, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation

_CHUNK_BYTES = 8_000_000
_DECIMALS = 6


def write_key(folder: Path, evaluation: Evaluation) -> None:
    """Which specimen and which file each number in the page stands for."""
    study, exported = evaluation.study, evaluation.exported
    specimens, images = evaluation.specimen_numbers, evaluation.image_numbers
    pairs = dict.fromkeys((study.specimen_of(row), row.image) for row in study.rows)
    rows = ((specimens[name], exported(name), images[file], exported(file)) for name, file in pairs)
    write_table(folder / "key.csv", ["specimen_number", "specimen", "image_number", "image"], rows)


def write_source_tables(folder: Path, evaluation: Evaluation) -> None:
    """Rounds, folds and the rows of ``images.csv`` count from 1."""
    held_out = evaluation.held_out
    _write_images(folder / "images.csv", held_out)
    _write_predictions(folder / "predictions.csv", evaluation)
    if evaluation.honest:
        _write_predictions(folder / "held_out_predictions.csv", held_out)
    for name, found in (("verdicts", held_out.specimens), ("unaided_verdicts", held_out.unaided)):
        if found:
            _write_verdicts(folder / f"{name}.csv", held_out, found)
    if frames := held_out.trial.frames:
        rows = (
            (held_out.image_places[frame.image] + 1, frame.has_tumor, number, *verdicts)
            for frame in frames
            for number, verdicts in enumerate(zip(frame.unaided, frame.outlined, strict=True), 1)
        )
        header = ["image_row", "has_tumor", "round", "unaided", "outlined"]
        write_table(folder / "frame_verdicts.csv", header, rows)
    if maps := held_out.trial.maps:
        areas = (
            (held_out.image_places[each.image] + 1, name, *pixels)
            for each in maps
            for name, pixels in zip(
                held_out.classes, each.areas(len(held_out.classes)).T.tolist(), strict=True
            )
        )
        write_table(folder / "pixels.csv", ["image_row", "class", "true", "mapped", "both"], areas)


def _write_images(path: Path, evaluation: Evaluation) -> None:
    """Each scored row of the study, with the group that it has under each factor."""
    exported, factors = evaluation.exported, evaluation.cohort
    diagnoses = evaluation.study.diagnoses
    header = ["image_row", "image", "plane", "specimen", "diagnosis"]
    rows = (
        [
            *(place + 1, exported(image.row.image), image.row.plane),
            *(exported(image.specimen), diagnoses.get(image.specimen)),
            *(factor.names[factor.groups[place]] for factor in factors),
        ]
        for place, image in enumerate(evaluation.images)
    )
    write_table(path, [*header, *(f"group_{factor.name}" for factor in factors)], rows)


def _write_verdicts(path: Path, evaluation: Evaluation, found: SpecimenMetrics) -> None:
    """Each specimen in each round, with the three thresholds and its verdict at each."""
    header = ["specimen", "diagnosis", "round", "log_odds", "doubt"]
    for point in ("", "wan_", "curve_"):
        header += [f"{point}threshold_log_odds", f"{point}verdict"]
    rows = []
    for result in found.results:
        for number, each in enumerate(result.judgments):
            evidence = each.evidence
            row: list[object] = [evaluation.exported(result.name), result.diagnosis, number + 1]
            row += [evidence.log_odds, evidence.doubt]
            off_the_curve = float(found.curve_thresholds[number]) if found.curve_point else None
            for threshold in (each.threshold, each.wan_threshold, off_the_curve):
                row += [threshold, None if threshold is None else evidence.verdict(threshold)]
            rows.append(row)
    write_table(path, header, rows)


def _write_predictions(path: Path, evaluation: Evaluation) -> None:
    """A row for each sample in each round, which can be millions, with its window or region."""
    header = ["image", "specimen", "round", "fold", "label", "predicted"]
    header += [f"probability_{name}" for name in evaluation.classes]
    header += ["plane", "top", "left", "bottom", "right"]
    # Random folds score other samples than those of ``images.csv``.
    has_rows = evaluation.honest is None
    write_lines(path, [*header, "image_row"] if has_rows else header, _lines(evaluation, has_rows))


def _lines(evaluation: Evaluation, has_rows: bool) -> Iterator[bytes]:
    """Each column is a matrix of bytes, padded with zeros that are dropped at the end."""
    images, trial, exported = evaluation.images, evaluation.trial, evaluation.exported
    owners = np.repeat(np.arange(len(images)), [len(image.labels) for image in images])
    names = _padded([row_bytes([exported(e.row.image), exported(e.specimen)]) for e in images])
    planes = _padded([b"" if e.row.plane is None else b"%d" % e.row.plane for e in images])
    classes = _padded([row_bytes([name]) for name in evaluation.classes])
    boxes = np.concatenate([image.boxes for image in images])
    step = _CHUNK_BYTES // (names.shape[1] + 2 * classes.shape[1] + 13 * len(classes) + 40)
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
            *map(_scientific, logs.T),
            planes[owners[part]],
            *map(_whole, boxes[part].T),
        ]
        if has_rows:
            columns.append(_whole(owners[part] + 1))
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


def _scientific(logs: Array) -> Array:
    """Probabilities such as 1.234567e-12, so that the least probable still rank."""
    powers = np.clip(logs, *RANKED_LOGS).astype(float) / np.log(10)
    exponents = np.floor(powers)
    mantissas = np.rint(10 ** (powers - exponents + _DECIMALS))
    is_ten = mantissas == 10 ** (_DECIMALS + 1)
    mantissas[is_ten], exponents[is_ten] = 10**_DECIMALS, exponents[is_ten] + 1
    digits = np.hstack([_digits(mantissas, _DECIMALS + 1), _digits(-exponents, 2)])
    return np.insert(digits, [1, _DECIMALS + 1, _DECIMALS + 1], [*b".e-"], axis=1)
