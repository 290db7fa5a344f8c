"""``metrics.json``: a report's figures for other programs. What is not defined is null."""

import json
import math
from dataclasses import fields
from pathlib import Path
from typing import Any

from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.reports.software import versions
from napari_ocm_lbp.validation.comparison import Comparison, Entry
from napari_ocm_lbp.validation.estimates import Estimate
from napari_ocm_lbp.validation.metrics import ClassMetrics, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation


def write_metrics(path: Path, result: Evaluation | Comparison) -> None:
    if isinstance(result, Comparison):
        evaluation = result.reference
        data: dict[str, Any] = {"entries": [_entry(result, each) for each in result.entries]}
    else:
        evaluation, honest = result, result.honest.metrics if result.honest else None
        data = _figures(result.metrics, result.merged, result.specimens, honest)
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
        "notes": result.notes,
        "settings": evaluation.study.settings.to_data(),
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
        data |= _estimates(specimens, "specimen_") | _estimates(specimens.point, "specimen_")
        wan = specimens.wan_point
        data["at_100_percent_sensitivity"] = {
            "held_out": _estimates(wan) if wan else None,
            "specificity_off_the_curve": specimens.wan_specificity,
        }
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
