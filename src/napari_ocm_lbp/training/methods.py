"""The methods that ``auto`` chooses among, and the one pass that serves them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from napari_ocm_lbp.features.families.network import network_in
from napari_ocm_lbp.features.family import Features, columns_of, reach_of
from napari_ocm_lbp.features.feature_text import (
    DEEP_FEATURES,
    DEFAULT_FEATURES,
    features_text,
    parse_features,
)
from napari_ocm_lbp.features.profile import Header
from napari_ocm_lbp.learning.fitting import Recipe
from napari_ocm_lbp.samples.store import SampleStore, StudySamples
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study


@dataclass(frozen=True)
class Candidate:
    """Features and a classifier that is quick enough for the inner folds."""

    features: str
    classifier: str
    options: Mapping[str, float] = field(default_factory=dict, hash=False)
    equal_specimens: bool = False


CANDIDATES = (
    Candidate(DEFAULT_FEATURES, "lda", {"shrinkage": 0.3}, equal_specimens=True),
    # Color and brightness belong to the tissue in some studies, and to the device in others.
    Candidate(f"{DEFAULT_FEATURES}+tone", "lda", {"shrinkage": 0.3}, equal_specimens=True),
    # Where the finest texture is noise, it tells patients apart and not their tissues.
    Candidate("coarse", "lda", {"shrinkage": 0.3}, equal_specimens=True),
    Candidate(DEFAULT_FEATURES, "svm"),
)
"""The first is the fixed default."""

DEEP_CANDIDATES = (
    # Twice as many columns take more shrinkage.
    Candidate(DEEP_FEATURES, "lda", {"shrinkage": 0.5}, equal_specimens=True),
    Candidate("coarse+network", "lda", {"shrinkage": 0.5}, equal_specimens=True),
    Candidate("network", "lda", {"shrinkage": 0.5}, equal_specimens=True),
    CANDIDATES[0],
)

SMALL_FEATURES = "+".join(f"{name}(8,{r})" for name in ("lbp", "albp", "lmbp") for r in (1, 2, 4))
SMALL_SIDE = 48
"""The margins of all the candidates would leave too little of smaller images."""


@dataclass(frozen=True)
class Method:
    """Features, and how a classifier is fitted to them."""

    features: str
    recipe: Recipe

    def __str__(self) -> str:
        recipe = self.recipe
        details = [f"{name} {value:g}" for name, value in recipe.options.items()]
        details += ["specimens weighted equally"] if recipe.equal_specimens else []
        details += [f"best {recipe.select} columns"] if recipe.select else []
        text = f"{self.features} with {recipe.classifier}"
        return f"{text} ({', '.join(details)})" if details else text

    @property
    def families(self) -> Features:
        return parse_features(self.features)

    def recipe_for(self, counted: Features) -> Recipe:
        """The recipe for samples that hold the columns of ``counted``."""
        if counted == self.families:
            return self.recipe
        return replace(self.recipe, columns=tuple(columns_of(self.families, counted).tolist()))


def names_classifier(settings: Settings) -> bool:
    """Whether ``settings`` leave ``auto`` no classifier to choose."""
    return settings.classifier not in (None, "auto") or bool(settings.classifier_options)


def recipe_of(settings: Settings) -> Recipe:
    """The recipe that ``settings`` name, or the fixed default."""
    default = CANDIDATES[0]
    if not names_classifier(settings):
        return recipe_from(default, settings.select, settings.seed)
    name = default.classifier if settings.classifier in (None, "auto") else settings.classifier
    return Recipe(name, settings.classifier_options, settings.select, settings.seed)


def recipe_from(candidate: Candidate, select: int | None, seed: int) -> Recipe:
    name, options = candidate.classifier, candidate.options
    return Recipe(name, options, select, seed, equal_specimens=candidate.equal_specimens)


def open_methods(settings: Settings) -> list[Method]:
    """The candidates, with what ``settings`` name in the place of their own. Default first."""
    methods, own = [], recipe_of(settings)
    is_deep = (settings.features or "").strip().lower() == DEEP_FEATURES
    is_open = is_deep or settings.features == "auto"
    for candidate in DEEP_CANDIDATES if is_deep else CANDIDATES:
        recipe = own if names_classifier(settings) else recipe_from(candidate, own.select, own.seed)
        text = candidate.features if is_open or settings.features is None else settings.features
        parse_features(text)
        methods.append(Method(text, recipe))
    return list(dict.fromkeys(methods))


def methods_within(samples: StudySamples) -> list[Method]:
    """The open methods whose families ``samples`` hold."""
    settings, counted = samples.study.settings, samples.extraction.features
    keys = {family.key for family in counted}
    held = [m for m in open_methods(settings) if all(each.key in keys for each in m.families)]
    return held or open_methods(replace(settings, features=features_text(counted)))


def suited(methods: Sequence[Method], headers: Sequence[Header]) -> list[Method]:
    """The methods that the images allow; the first one if they allow none."""
    sides = [min(header.shape) for header in headers]
    has_network = network_in(methods[0].families) is not None
    if median(sides) < SMALL_SIDE and len({each.features for each in methods}) > 1:
        small = f"{SMALL_FEATURES}+network" if has_network else SMALL_FEATURES
        return [replace(methods[0], features=small)]
    side = min(sides)
    mixed_types = len({header.pixel_type for header in headers}) > 1
    mixed_color = len({header.is_color for header in headers}) > 1
    # The default's margin is always allowed, unless it leaves nothing at all.
    usual = reach_of(methods[0].families).margin
    room = max(side // 4, usual if 2 * usual < side else 0)

    # A network that was asked for is not dropped in silence: mixed types are then an error.
    def suits(method: Method) -> bool:
        return not any(
            family.margin > room
            or (mixed_types and family.depends_on_scale and not has_network)
            or (mixed_color and family.uses_color and not has_network)
            for family in method.families
        )

    return [method for method in methods if suits(method)] or [methods[0]]


def collect_for(
    study: Study, choices: Sequence[Sequence[Method]]
) -> tuple[StudySamples, list[list[Method]]]:
    """Read the pixels once, for each list of methods. Also returns the lists' suited methods."""
    store = SampleStore(strict=True)
    survey = store.survey(study)
    kept = [suited(methods, survey.headers) for methods in choices]
    families = dict.fromkeys(each for ms in kept for method in ms for each in method.families)
    return store.collect(survey, survey.map_extraction(tuple(families))), kept
