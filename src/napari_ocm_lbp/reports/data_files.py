"""For other programs: ``metrics.json``, and the tables that every figure is recomputed from."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.tables import row_bytes, write_lines, write_table
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.reports.software import versions
from napari_ocm_lbp.validation.comparison import Comparison, Entry
from napari_ocm_lbp.validation.estimates import Estimate
from napari_ocm_lbp.validation.figures import Confounder, Subgroup
from napari_ocm_lbp.validation.metrics import RANKED_LOGS, ClassMetrics, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation

_CHUNK_BYTES = 8_000_000
_DECIMALS = 6


def write_metrics(path: Path, result: Evaluation | Comparison) -> None:
    """``metrics.json``. What is not defined is null."""
    if isinstance(result, Comparison):
        evaluation = result.reference
        data: dict[str, Any] = {"entries": [_entry(result, each) for each in result.entries]}
    else:
        evaluation, honest = result, result.honest.metrics if result.honest else None
        data = _figures(result.metrics, result.merged, result.specimens, honest)
        data |= _conclusion(result.held_out) | _outlines(result.held_out) | _pixels(result.held_out)
        data["auto"] = {str(method): count for method, count in result.choices}
        if result.model:
            data["threshold"] = result.model.threshold if result.model.has_verdict else None
            data["model_hash"] = result.model.hash
    rounds = evaluation.trial.split.rounds
    data |= {
        "split": evaluation.split,
        "optimistic": evaluation.split == "random",
        "folds": len(rounds[0]),
        "rounds": len(rounds),
        "samples": len(evaluation.labels),
        "block": evaluation.windows[0],
        "stride": evaluation.windows[1],
        "notes": [each.numbered(evaluation.specimen_numbers) for each in result.caveats],
        "hold_out": evaluation.trial.split.column,
        "settings": replace(evaluation.study.settings, network=None).to_data(),
        "network": evaluation.network and asdict(evaluation.network),
        "versions": versions(),
    }
    write_text(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def _entry(comparison: Comparison, entry: Entry) -> dict[str, Any]:
    return {
        "features": entry.features,
        "classifier": entry.classifier,
        **_estimate("balanced_accuracy_difference", comparison.difference(entry)),
        **_figures(entry.metrics, entry.merged, entry.specimens, entry.honest),
    }


def _figures(
    metrics: ClassMetrics,
    merged: ClassMetrics | None,
    specimens: SpecimenMetrics | None,
    honest: ClassMetrics | None,
) -> dict[str, Any]:
    data = _classes(metrics)
    data |= {"merged": _classes(merged)} if merged else {}
    data |= {"held_out": _classes(honest)} if honest else {}
    if specimens:
        data |= _specimens(specimens)
        wan, curve = specimens.wan_point, specimens.curve_point
        data["at_100_percent_sensitivity"] = {
            "held_out": _estimates(wan) if wan else None,
            "specificity_off_the_curve": curve and curve.specificity.value,
            "sensitivity_off_the_curve": curve and curve.sensitivity.value,
        }
    return data


def _specimens(found: SpecimenMetrics) -> dict[str, Any]:
    return _estimate("specimen_auc", found.auc) | _estimates(found.point, "specimen_")


def _conclusion(evaluation: Evaluation) -> dict[str, Any]:
    tests = {
        "chance_p": evaluation.chance,
        "specimen_chance_p": evaluation.specimen_chance,
        "sample_chance_p": evaluation.sample_chance,
    }
    return {
        "outcome": evaluation.conclusion.outcome,
        "conclusion": evaluation.conclusion.lines,
        **{name: test and test.p for name, test in tests.items()},
        "confounders": [_confounder(each) for each in evaluation.confounders],
        "hold_out_groups": [_subgroup(each) for each in evaluation.sites],
        "learning_curve": [
            {"specimens": each.specimens, **_estimates(each)} for each in evaluation.learning_curve
        ],
    }


def _confounder(found: Confounder) -> dict[str, Any]:
    return {
        "name": found.name,
        "follows_diagnosis": found.association.follows_diagnosis,
        "follows_labels": found.association.follows_labels,
        "p": found.association.p,
        "separable": found.is_separable,
        "chance_p_within": found.within and found.within.p,
        "groups": [_subgroup(each) for each in found.subgroups],
    }


def _subgroup(found: Subgroup) -> dict[str, Any]:
    data = {"name": found.name, "specimens": found.specimens, "samples": found.samples}
    return data | _estimates(found) | (_estimate("specimen_auc", found.auc) if found.auc else {})


def _outlines(evaluation: Evaluation) -> dict[str, Any]:
    if not (evaluation.unaided or evaluation.frames):
        return {}
    data: dict[str, Any] = {"unaided": _specimens(evaluation.unaided) if evaluation.unaided else {}}
    if evaluation.frames:
        data["unaided"] |= _estimates(evaluation.frames[0], "frame_")
        data |= _estimates(evaluation.frames[1], "frame_")
    return data


def _pixels(evaluation: Evaluation) -> dict[str, Any]:
    if (found := evaluation.pixels) is None:
        return {}
    data = _estimate("mean_iou", found.mean_iou)
    for overlap in found.per_class:
        for key, value in _estimates(overlap).items():
            data.setdefault(key, {})[overlap.name] = value
    return data


def _classes(metrics: ClassMetrics) -> dict[str, Any]:
    return _estimates(metrics) | {
        "classes": [each.name for each in metrics.per_class],
        "confusion": metrics.confusion.tolist(),
        "per_class": {
            each.name: {"samples": each.samples, "specimens": each.specimens, **_estimates(each)}
            for each in metrics.per_class
        },
    }


def _estimates(figures: Any, prefix: str = "") -> dict[str, Any]:
    """The fields of a dataclass that are estimates."""
    data: dict[str, Any] = {}
    for field in fields(figures):
        if isinstance(found := getattr(figures, field.name), Estimate):
            data |= _estimate(prefix + field.name, found)
    return data


def _estimate(name: str, found: Estimate) -> dict[str, Any]:
    value = None if math.isnan(found.value) else found.value
    return {name: value, f"{name}_interval": found.interval}


def write_key(folder: Path, evaluation: Evaluation) -> None:
    """Which specimen and which file each number in the page stands for."""
    study, specimens, images = (
        evaluation.study,
        evaluation.specimen_numbers,
        evaluation.image_numbers,
    )
    pairs = dict.fromkeys((study.specimen_of(row), row.image) for row in study.rows)
    rows = (
        (
            specimens[specimen],
            evaluation.exported(specimen),
            images[image],
            evaluation.exported(image),
        )
        for specimen, image in pairs
    )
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
