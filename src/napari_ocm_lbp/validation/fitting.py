"""One fit of a model, with nothing held out: what a fold, or a brush stroke, needs."""

from collections.abc import Sequence

from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.familiarity import Familiarity
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.study.samples import StudySamples
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.validation.bounds import with_widest_bounds

DEFAULT_CLASSIFIER = "lda"


def recipe_of(settings: Settings) -> Recipe:
    """The recipe that ``settings`` name, or the fixed default."""
    name = DEFAULT_CLASSIFIER if settings.classifier in (None, "auto") else settings.classifier
    return Recipe(name, settings.classifier_options, settings.select, settings.seed)


def fit_model(
    samples: StudySamples, batches: Sequence[Batch], recipe: Recipe, *, calibrate: bool = True
) -> Model:
    """A model of ``batches`` that reads the columns of ``samples``.

    Its threshold is 0.5, and its bounds are the widest that still refuse noise.
    """
    study, extraction = samples.study, samples.extraction
    classifier = fit(recipe, batches, len(study.classes), calibrate=calibrate)
    model = Model(
        study.settings.kind,
        extraction,
        samples.profile,
        study.classes,
        classifier,
        Familiarity.fit(batches, len(study.classes), classifier.columns),
        study.settings.min_focus * extraction.block**2,
    )
    return with_widest_bounds(model, batches)
