"""Recompute a report's figures from the tables beside it, with scikit-learn and none of our code.

Run it on the folder of a report. It lists each figure that differs, and exits with 1 if any does.
"""

import csv
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn import metrics

TOLERANCE = 5e-4
"""Probabilities are exported to seven digits, which ties a few that were not tied."""
VERDICTS = ("malignant", "benign", "inconclusive")


def table(folder, name):
    if not (path := folder / f"{name}.csv").exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def column(rows, name, kind=str):
    return np.array([kind(row[name]) for row in rows])


def share(hits):
    return np.mean(hits) if len(hits) else np.nan


def balanced_accuracy(rows):
    return np.mean(
        [share(column(own, "predicted") == name) for name, own in by(rows, "label").items()]
    )


def scores_of(rows):
    """A specimen without a score ranks at the wrong end."""
    missing = {"malignant": -1e30, "benign": 1e30}
    return np.clip(
        [float(row["log_odds"] or missing[row["diagnosis"]]) for row in rows], -1e30, 1e30
    )


def specimen_auc(rows):
    rounds = by(rows, "round").values()
    return np.mean(
        [metrics.roc_auc_score(column(r, "diagnosis") == "malignant", scores_of(r)) for r in rounds]
    )


def rates(positive, verdicts):
    return {
        "sensitivity": share(verdicts[positive] == "malignant"),
        "specificity": share(verdicts[~positive] == "benign"),
        "ppv": share(positive[verdicts == "malignant"]),
        "npv": share(~positive[verdicts == "benign"]),
        "inconclusive": share(verdicts == "inconclusive"),
    }


def calibration(printed, stated, came_true, rounds):
    for row in printed:
        low, high = float(row["from"]), float(row["to"])
        inside = (stated >= low) & ((stated < high) | (high == 1))
        yield f"calibration from {low}: cases", row["cases"], inside.sum() / rounds
        yield f"calibration from {low}: predicted", row["predicted"], stated[inside].mean()
        yield f"calibration from {low}: observed", row["observed"], came_true[inside].mean()


def sample_figures(folder, printed):
    if not (rows := table(folder, "predictions")):
        return
    labels, called, rounds = column(rows, "label"), column(rows, "predicted"), by(rows, "round")
    yield "accuracy", printed["accuracy"], share(labels == called)
    yield "balanced accuracy", printed["balanced_accuracy"], balanced_accuracy(rows)
    for row in table(folder, "per_class"):
        name = row["class"]
        own, given = labels == name, called == name
        yield f"{name}: samples", row["samples"], own.sum() / len(rounds)
        yield f"{name}: sensitivity", row["sensitivity"], share(given[own])
        yield f"{name}: specificity", row["specificity"], share(~given[~own])
        yield f"{name}: precision", row["precision"], share(own[given])
        if own.any() and not own.all():
            areas = [
                metrics.roc_auc_score(
                    column(r, "label") == name, column(r, f"probability_{name}", float)
                )
                for r in rounds.values()
            ]
            yield f"{name}: AUC", row["auc"], np.mean(areas)
    pairs = Counter(zip(labels, called, strict=True))
    for row in table(folder, "confusion"):
        for name in [*row][1:]:
            yield f"{row['label']} as {name}", row[name], pairs[row["label"], name] / len(rounds)
    stated = np.array([float(row[f"probability_{row['predicted']}"]) for row in rows])
    yield from calibration(
        table(folder, "sample_calibration"), stated, labels == called, len(rounds)
    )
    for row in table(folder, "learning_curve"):
        parts = [float(value) for key, value in row.items() if key.startswith("sensitivity_")]
        yield "learning curve", row["balanced_accuracy"], np.mean(parts)


def specimen_figures(folder, printed, prefix):
    if not (rows := table(folder, f"{prefix}verdicts")):
        return
    malignant, verdicts, scores = (
        column(rows, "diagnosis") == "malignant",
        column(rows, "verdict"),
        scores_of(rows),
    )
    rounds = by(rows, "round")
    if printed["specimen_auc"] is not None:
        yield f"{prefix}specimen AUC", printed["specimen_auc"], specimen_auc(rows)
        stated = 0.5 + np.tanh(scores / 2) / 2
        yield from calibration(
            table(folder, f"{prefix}specimen_calibration"), stated, malignant, len(rounds)
        )
        for own in rounds.values():
            lowest = scores_of([row for row in own if row["diagnosis"] == "malignant"]).min()
            yield (
                "threshold off the curve",
                max(float(own[0]["curve_threshold_log_odds"]), -1e30),
                lowest,
            )
    points = [point for point in ("", "wan_", "curve_") if all(column(rows, f"{point}verdict"))]
    for point, row in zip(points, table(folder, f"{prefix}thresholds"), strict=True):
        called = column(rows, f"{point}verdict")
        is_high = scores >= column(rows, f"{point}threshold_log_odds", float)
        wrong = (called != np.where(is_high, "malignant", "benign")) & (called != "inconclusive")
        yield f"{prefix}{point}verdicts against their thresholds", 0, wrong.sum()
        for name, value in rates(malignant, called).items():
            yield f"{prefix}{point}{name}", row[name], value
    for row in table(folder, f"{prefix}verdict_counts"):
        own = verdicts[column(rows, "diagnosis") == row["truth"]]
        for verdict in VERDICTS:
            yield (
                f"{row['truth']} as {verdict}",
                row[f"called_{verdict}"],
                (own == verdict).sum() / len(rounds),
            )


def frame_figures(folder):
    rows = table(folder, "frame_verdicts")
    for row, how in zip(table(folder, "frame_rates"), ("unaided", "outlined"), strict=False):
        for name, value in rates(column(rows, "has_tumor") == "True", column(rows, how)).items():
            yield f"frames, {how}: {name}", row[name], value


def pixel_figures(folder, printed):
    classes, ious = by(table(folder, "pixels"), "class"), []
    for row in table(folder, "iou"):
        name = row["class"]
        true, mapped, both = (column(classes[name], key, int) for key in ("true", "mapped", "both"))
        ious.append(both.sum() / (true + mapped - both).sum())
        yield f"{name}: IoU", printed["iou"][name], ious[-1]
        yield f"{name}: Dice", row["dice"], 2 * both.sum() / (true + mapped).sum()
        yield f"{name}: area error", row["area_error"], mapped.sum() / true.sum() - 1
        errors = np.abs(mapped[true > 0] / true[true > 0] - 1)
        yield f"{name}: typical area error", row["typical_area_error"], np.median(errors)
    if ious:
        yield "mean IoU", printed["mean_iou"], np.mean(ious)


def group_figures(folder):
    images = table(folder, "images")
    predictions = table(folder, "held_out_predictions") or table(folder, "predictions")
    verdicts = table(folder, "unaided_verdicts") or table(folder, "verdicts")

    def specimens_in(factor, group):
        usual = {
            name: Counter(column(own, f"group_{factor}")).most_common(1)[0][0]
            for name, own in by(images, "specimen").items()
        }
        return {name for name in usual if usual[name] == group}

    for row in table(folder, "confounders") + table(folder, "held_out_groups"):
        factor, group = row["factor"], row["group"]
        if row["balanced_accuracy"]:
            inside = {each["image_row"] for each in images if each[f"group_{factor}"] == group}
            own = [each for each in predictions if each["image_row"] in inside]
            yield f"{group}: balanced accuracy", row["balanced_accuracy"], balanced_accuracy(own)
        if row["specimen_auc"]:
            members = specimens_in(factor, group)
            own = [each for each in verdicts if each["specimen"] in members]
            yield f"{group}: specimen AUC", row["specimen_auc"], specimen_auc(own)
    for row in table(folder, "cohort"):
        if row["count"].startswith("Specimens by "):
            members = specimens_in(row["count"].removeprefix("Specimens by "), row["group"])
            yield f"{row['count']}: {row['group']}", row["all"], len(members)


def compare(folder):
    """How many figures were recomputed, and a line for each that differs."""
    printed = json.loads((folder / "metrics.json").read_text("utf-8"))
    figures = [
        *sample_figures(folder, printed),
        *specimen_figures(folder, printed, ""),
        *specimen_figures(folder, printed.get("unaided"), "unaided_"),
        *frame_figures(folder),
        *pixel_figures(folder, printed),
        *group_figures(folder),
    ]
    return len(figures), [
        f"{name}: printed {shown}, recomputed {value}"
        for name, shown, value in figures
        if not np.isclose(
            np.nan if shown in ("", None) else float(shown), value, TOLERANCE, TOLERANCE, True
        )
    ]


if __name__ == "__main__":
    count, differences = compare(Path(sys.argv[1]))
    print(*differences, f"{count - len(differences)} of {count} figures agree.", sep="\n")
    sys.exit(bool(differences))
