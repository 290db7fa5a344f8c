"""The classifiers, their options and their limits. Cheap to import."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from numbers import Real
from typing import Protocol, cast

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays
from napari_ocm_lbp.learning.pool import Pool


class Scorer(Protocol):
    """A fitted algorithm: a dataclass whose fields are all arrays."""

    @property
    def width(self) -> int:
        """How many numbers scoring holds for each point."""

    def scores(self, points: Array) -> Array:
        """(points, trained classes) logits, before temperature scaling, of standardized points."""


class Algorithm(Protocol):
    """What each module in ``algorithms`` provides."""

    def train(self, pool: Pool, options: Mapping[str, float], seed: int) -> Scorer:
        """Fit to the pool's standardized points."""

    def load(self, arrays: CheckedArrays, columns: int, classes: int) -> Scorer:
        """Rebuild a scorer from its fields."""


@dataclass(frozen=True)
class Option:
    """A setting of a classifier. It takes whole numbers if its default is an ``int``."""

    name: str
    label: str
    default: float
    minimum: float
    maximum: float

    @property
    def whole(self) -> bool:
        """Whether only whole numbers are allowed."""
        return isinstance(self.default, int)

    def allows(self, value: object) -> bool:
        """Whether ``value`` is a number of the right kind and range."""
        return (
            isinstance(value, Real)
            and self.minimum <= float(value) <= self.maximum
            and (float(value).is_integer() or not self.whole)
        )


@dataclass(frozen=True)
class ClassifierSpec:
    """One row of the table of classifiers."""

    name: str
    title: str
    description: str
    options: tuple[Option, ...] = ()
    live: bool = False
    """Quick enough to refit after every stroke."""
    has_temperature: bool = True
    """False where the scores are already logarithms of class shares."""
    margin_at_means: bool = False
    """Measure the margin that sets the temperature at the class means, not at training samples."""

    @property
    def algorithm(self) -> Algorithm:
        """The code, imported on first use."""
        return cast(Algorithm, import_module(f"napari_ocm_lbp.learning.algorithms.{self.name}"))

    def settings(self, given: Mapping[str, float]) -> dict[str, float]:
        """The ``given`` options, checked, and the defaults of the rest."""
        known = {option.name: option for option in self.options}
        for name, value in given.items():
            if (option := known.get(name)) is None:
                choices = f"Choose from: {', '.join(known)}." if known else "It has none."
                raise InputError(f"The classifier {self.name} has no option '{name}'. {choices}")
            if not option.allows(value):
                number = "whole number" if option.whole else "number"
                raise InputError(
                    f"The option {name} of {self.name} must be a {number} "
                    f"from {option.minimum:g} to {option.maximum:g}, not {value!r}."
                )
        return {name: given.get(name, option.default) for name, option in known.items()}


_SPECS = (
    ClassifierSpec(
        "lda",
        "Linear discriminant",
        "Refits at once, and holds up well on new specimens.",
        (Option("shrinkage", "Shrinkage", 0.2, 0.001, 1.0),),
        live=True,
        margin_at_means=True,
    ),
    ClassifierSpec(
        "mlp",
        "Neural network",
        "The three-layer network of Wan et al.",
        (
            Option("hidden", "Hidden units", 100, 2, 1000),
            Option("penalty", "Weight penalty", 1.0, 0.0, 100.0),
            Option("epochs", "Epochs", 60, 1, 2000),
        ),
    ),
    ClassifierSpec(
        "svm",
        "Support vector machine",
        "With a Gaussian (RBF) kernel, as in Riaz et al.",
        (
            Option("c", "Cost of errors (C)", 10.0, 0.01, 1000.0),
            Option("gamma", "Kernel gamma, times columns", 1.0, 0.01, 100.0),
        ),
    ),
    ClassifierSpec(
        "knn",
        "Nearest neighbor",
        "Gives the class of the most similar training samples.",
        (Option("neighbors", "Neighbors", 1, 1, 99),),
        margin_at_means=True,
    ),
    ClassifierSpec("bayes", "Naive Bayes", "Treats each feature as an independent Gaussian."),
    ClassifierSpec(
        "c45",
        "C4.5 decision tree",
        "One pruned tree of thresholds on single features.",
        (
            Option("confidence", "Pruning confidence", 0.25, 0.001, 0.5),
            Option("leaf", "Fewest samples in a leaf", 2, 1, 1000),
        ),
        has_temperature=False,
    ),
    ClassifierSpec(
        "logistic",
        "Logistic regression",
        "Linear, with no assumption on the shape of the classes.",
        (Option("c", "Cost of errors (C)", 0.1, 0.001, 100.0),),
    ),
    ClassifierSpec(
        "forest",
        "Random forest",
        "The vote of many randomized trees.",
        (Option("trees", "Trees", 100, 1, 1000),),
        has_temperature=False,
    ),
)

CLASSIFIERS: Mapping[str, ClassifierSpec] = {spec.name: spec for spec in _SPECS}


def classifier_named(name: str) -> ClassifierSpec:
    """Look up a classifier that a user named."""
    if name not in CLASSIFIERS:
        raise InputError(f"There is no classifier '{name}'. Choose from: {', '.join(CLASSIFIERS)}.")
    return CLASSIFIERS[name]
