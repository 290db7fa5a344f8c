"""Validate a method on a study, or a saved model on a new one."""

import os
from dataclasses import replace

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.samples import with_settings
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.finishing import finish
from napari_ocm_lbp.training.groups import batches_of, whole_specimens
from napari_ocm_lbp.training.methods import open_methods
from napari_ocm_lbp.training.training import with_record
from napari_ocm_lbp.validation.external import evaluate_model
from napari_ocm_lbp.validation.protocol import Design, Protocol, other_windows_note
from napari_ocm_lbp.validation.results import Evaluation, Mistake
from napari_ocm_lbp.validation.selection import Selection
from napari_ocm_lbp.workers import Client, computing_on

__all__ = ["Evaluation", "Mistake", "evaluate"]


def evaluate(
    study: Study,
    features: str | None = None,
    classifier: str | None = None,
    block: int | None = None,
    stride: int | None = None,
    *,
    split: str = "specimen",
    folds: int = 10,
    rounds: int = 10,
    model: Model | str | os.PathLike[str] | None = None,
    test_block: int | None = None,
    test_stride: int | None = None,
    select: int | None = None,
    sensitivity: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    client: Client | None = None,
) -> Evaluation:
    """Find out how `train` does on specimens that it has not seen.

    All that `train` fits or chooses is fitted and chosen anew inside each training fold.

    Parameters
    ----------
    study, features, classifier, block, stride, select, sensitivity, seed, threads, client
        As for `train`.
    split : {"specimen", "random"}
        Random folds are the papers' own. They are optimistic, so the other split is run too.
    folds, rounds : int
        With no more specimens than folds, each is held out once, in one round.
    model : Model or path, optional
        Test this model on the study instead, with nothing refitted.
    test_block, test_stride : int, optional
        Score with other windows than those of the training.

    Returns
    -------
    Evaluation
        Pass it to `write_report`.
    """
    design = Design(split, folds, rounds, test_block, test_stride)
    fitted = {
        "features": features,
        "classifier": classifier,
        "select": select,
        "sensitivity": sensitivity,
    }
    study = with_settings(study, **fitted, block=block, stride=stride, seed=seed)
    with computing_on(threads, client):
        if model is None:
            return _cross_validate(study, design)
        given = [name for name, value in fitted.items() if value is not None]
        if given := given + ["split"] * (split == "random"):
            raise InputError(f"A saved model is tested as it is: leave out {' and '.join(given)}.")
        saved = model if isinstance(model, Model) else Model.load(model)
        return _test_saved(study, saved, test_block or block, test_stride or stride)


def _cross_validate(study: Study, design: Design) -> Evaluation:
    protocol = Protocol.of(study, [open_methods(study.settings)], design)
    samples, (methods,) = protocol.samples, protocol.choices
    evaluation = protocol.run(methods)
    groups, _ = whole_specimens(samples)
    finished = finish(samples, groups, methods)
    operators, seed = finished.choice.method.operators, study.settings.seed
    return replace(
        evaluation,
        model=with_record(samples, groups, methods, finished),
        selection=Selection.of(finished.model, operators, batches_of(groups), seed),
    )


def _test_saved(study: Study, model: Model, block: int | None, stride: int | None) -> Evaluation:
    tested = model.at(block, stride)
    evaluation = evaluate_model(study, tested)
    if tested.fitted_windows not in (None, evaluation.windows):
        note = other_windows_note(tested.fitted_windows, evaluation.windows)
        evaluation = replace(evaluation, notes=(*evaluation.notes, note))
    return replace(evaluation, model=model)
