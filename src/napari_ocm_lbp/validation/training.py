"""Train a finished model."""

from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.study.samples import collect_samples, with_settings
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.validation.batches import training_batches
from napari_ocm_lbp.validation.fitting import fit_model, recipe_of
from napari_ocm_lbp.workers import Client, computing_on


def train(
    study: Study,
    features: str | None = None,
    classifier: str | None = None,
    block: int | None = None,
    stride: int | None = None,
    *,
    seed: int | None = None,
    threads: int | None = None,
    client: Client | None = None,
) -> Model:
    """Train on all of a study's samples. An argument left out takes the study's setting."""
    study = with_settings(
        study, features=features, classifier=classifier, block=block, stride=stride, seed=seed
    )
    recipe = recipe_of(study.settings)
    with computing_on(threads, client):
        samples = collect_samples(study)
        return fit_model(samples, training_batches(samples.images, recipe.seed), recipe).pruned()
