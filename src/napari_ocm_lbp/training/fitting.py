"""One fit of a model, with nothing held out: what a fold, or a brush stroke, needs."""

from collections.abc import Sequence

from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.familiarity import Familiarity
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.samples import StudySamples
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.training import candidates
from napari_ocm_lbp.training.bounds import with_widest_bounds


def names_classifier(settings: Settings) -> bool:
    """Whether ``settings`` leave ``auto`` no classifier to choose."""
    return settings.classifier not in (None, "auto") or bool(settings.classifier_options)


def recipe_of(settings: Settings) -> Recipe:
    """The recipe that ``settings`` name, or the fixed default."""
    default = candidates.CANDIDATES[0]
    if not names_classifier(settings):
        return recipe_from(default, settings.select, settings.seed)
    name = default.classifier if settings.classifier in (None, "auto") else settings.classifier
    return Recipe(name, settings.classifier_options, settings.select, settings.seed)


def recipe_from(candidate: candidates.Candidate, select: int | None, seed: int) -> Recipe:
    name, options = candidate.classifier, candidate.options
    return Recipe(name, options, select, seed, equal_specimens=candidate.equal_specimens)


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
        grades_frames=samples.grades_frames,
    )
    return with_widest_bounds(model, batches)
