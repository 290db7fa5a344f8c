"""The commands that learn from a study. Each imports what it needs, so that help is quick."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

import napari_ocm_lbp as ocm
from napari_ocm_lbp.cli import options
from napari_ocm_lbp.cli.computing import working
from napari_ocm_lbp.cli.outputs import output_file, output_folder
from napari_ocm_lbp.cli.terminal import say


def train(
    study: options.StudyPath,
    out: Annotated[Path, Option(metavar="MODEL.ocmlbp", help="The model file to write.")],
    features: options.Features = None,
    classifier: options.Classifier = None,
    block: options.Block = None,
    stride: options.Stride = None,
    detail: options.Detail = None,
    smoothing: options.Smoothing = None,
    network: options.Network = None,
    select: options.Select = None,
    sensitivity: options.Sensitivity = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a model on all of a study."""
    out = output_file(out, ".ocmlbp")
    with working(threads, scheduler):
        model = ocm.train(
            ocm.Study.open(study),
            features,
            classifier,
            block,
            stride,
            detail=detail,
            smoothing=smoothing,
            network=network,
            select=select,
            sensitivity=sensitivity,
            seed=seed,
        )
        model.save(out)
    say(model.training["summary"])
    say(f"Model: {out}")


def evaluate(
    study: options.StudyPath,
    out: options.OutFolder,
    features: options.Features = None,
    classifier: options.Classifier = None,
    block: options.Block = None,
    stride: options.Stride = None,
    detail: options.Detail = None,
    smoothing: options.Smoothing = None,
    network: options.Network = None,
    select: options.Select = None,
    sensitivity: options.Sensitivity = None,
    seed: options.Seed = None,
    split: options.Split = "specimen",
    folds: options.Folds = 10,
    rounds: options.Rounds = 10,
    hold_out: options.HoldOut = None,
    model: options.SavedModel = None,
    test_block: options.TestBlock = None,
    test_stride: options.TestStride = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Validate a method with specimens held out, or a saved model, and write a report."""
    out = output_folder(out, study)
    with working(threads, scheduler):
        evaluation = ocm.evaluate(
            ocm.Study.open(study),
            features,
            classifier,
            block,
            stride,
            detail=detail,
            smoothing=smoothing,
            split=split,
            folds=folds,
            rounds=rounds,
            hold_out=hold_out,
            model=model and model.expanduser(),
            test_block=test_block,
            test_stride=test_stride,
            network=network,
            select=select,
            sensitivity=sensitivity,
            seed=seed,
        )
        report = ocm.write_report(evaluation, out)
    say(evaluation.summary())
    say(f"Report: {report}")


def compare(
    study: options.StudyPath,
    out: options.OutFolder,
    features: options.FeatureSets = None,
    classifiers: options.Classifiers = None,
    table: options.Table = None,
    block: options.Block = None,
    stride: options.Stride = None,
    network: options.Network = None,
    select: options.Select = None,
    sensitivity: options.Sensitivity = None,
    seed: options.Seed = None,
    split: options.Split = "specimen",
    folds: options.Folds = 10,
    rounds: options.Rounds = 10,
    hold_out: options.HoldOut = None,
    test_block: options.TestBlock = None,
    test_stride: options.TestStride = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Validate several feature sets and classifiers on the same folds, and write a report."""
    out = output_folder(out, study)
    with working(threads, scheduler):
        comparison = ocm.compare(
            ocm.Study.open(study),
            _split_at_commas(features),
            _split_at_commas(classifiers),
            table=table,
            block=block,
            stride=stride,
            split=split,
            folds=folds,
            rounds=rounds,
            hold_out=hold_out,
            test_block=test_block,
            test_stride=test_stride,
            network=network,
            select=select,
            sensitivity=sensitivity,
            seed=seed,
        )
        report = ocm.write_report(comparison, out)
    say(comparison.summary())
    say(f"Report: {report}")


def _split_at_commas(texts: list[str] | None) -> list[str] | None:
    """Except at those between an operator's brackets."""
    parts = (part.strip() for text in texts or () for part in re.split(r",(?![^()]*\))", text))
    return list(parts) or None
