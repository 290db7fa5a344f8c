"""``metrics.json``: the figures of a validation or a comparison, for other programs."""

import json
import math
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.reports.software import versions
from napari_ocm_lbp.validation.comparison import Comparison, Entry
from napari_ocm_lbp.validation.estimates import Estimate
from napari_ocm_lbp.validation.figures import Confounder, Subgroup
from napari_ocm_lbp.validation.metrics import ClassMetrics, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation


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
