"""Find what the labels or diagnoses follow that is not tissue, such as a scope or a codec.

Each factor is tested between specimens, by permuting them, and within specimens, by permuting the
images of each. All tests share their permutations, and the smallest p value of each permutation
corrects for how many there are (Westfall and Young).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.validation.chance import permutations
from napari_ocm_lbp.validation.cohort import Factor

FALSE_ALARMS = 0.03
"""At most this share of studies without a confounder are told of one."""
_LEAST_EXPLAINED = 0.06
"""A factor that explains less of a class's or the diagnosis's variance is not worth a warning."""
_FEW_GROUPS = 4
_MOST_IMAGES = 3000
"""So many are ample to test with, and bound the time and memory."""


@dataclass(frozen=True, eq=False)
class Association:
    """A factor that the truth follows."""

    factor: Factor
    """With the groups that part the truth best."""
    follows_diagnosis: bool
    follows_labels: bool
    p: float
    """Corrected for the number of tests."""


def find_associations(
    factors: Sequence[Factor], owners: Array, classes: Array, diagnoses: Array, seed: int
) -> list[Association]:
    """The factors that the truth follows, the surest first.

    For each image, ``owners`` has its specimen's number, ``classes`` a row that says which classes
    it has samples of, and ``diagnoses`` 1 for malignant, 0 for benign or NaN.
    """
    codings = [(factor, coding) for factor in factors for coding in factor.codings()]
    if not codings:
        return []
    shares = classes / np.where(classes.any(axis=1), classes.sum(axis=1), np.nan)[:, None]
    truth = np.column_stack([diagnoses, shares])
    drawn = np.random.default_rng(seed).permutation(len(owners))[:_MOST_IMAGES]
    explained = _explained(
        [coding[drawn] for _, coding in codings], truth[drawn], owners[drawn], seed
    )
    # (permutations, between or within, codings, diagnosis or labels)
    statistics = np.stack([explained[..., 0], explained[..., 1:].sum(axis=-1)], axis=-1)
    strengths = np.stack([explained[0, ..., 0], explained[0, ..., 1:].max(axis=-1)], axis=-1)
    p = np.where(strengths >= _LEAST_EXPLAINED, _corrected_p(statistics), 1).min(axis=0)
    found = []
    for factor in dict(codings):
        own = [index for index, (each, _) in enumerate(codings) if each is factor]
        is_found = p[own].min(axis=1) <= FALSE_ALARMS
        if not is_found.any():
            continue
        # Its own groups are easier to read than a cut through its numbers, if they are few.
        has_plain_groups = is_found[0] and 1 < len(factor.names) <= _FEW_GROUPS
        is_cut = factor.numbers is not None and is_found[-1] and not has_plain_groups
        grouped = factor.cut_to_part(_centered(truth)) if is_cut else factor
        by_diagnosis, by_labels = (p[own].min(axis=0) <= FALSE_ALARMS).tolist()
        found.append(Association(grouped, by_diagnosis, by_labels, float(p[own].min())))
    return sorted(found, key=lambda association: association.p)


def _explained(codings: Sequence[Array], truth: Array, owners: Array, seed: int) -> Array:
    """(permutations, 2, codings, truth's columns): squared correlations, between and within."""
    _, owners = np.unique(owners, return_inverse=True)
    columns = np.hstack(codings)
    starts = np.cumsum([0, *(coding.shape[1] for coding in codings[:-1])])
    column_means, truth_means = _specimen_means(columns, owners), _specimen_means(truth, owners)
    deviations = np.nan_to_num(truth - truth_means[owners])
    varies = np.isin(owners, owners[np.abs(deviations).max(axis=1) > 1e-9])
    levels = (
        (column_means, truth_means, np.zeros(len(truth_means), np.intp)),
        ((columns - column_means[owners])[varies], deviations[varies], owners[varies]),
    )
    found = []
    for predictors, targets, strata in levels:
        predictors, shuffles = _unit_columns(predictors), permutations(strata, seed)
        squares = [(target[shuffles] @ predictors) ** 2 for target in _unit_columns(targets).T]
        found.append(np.add.reduceat(np.stack(squares, axis=-1), starts, axis=1))
    return np.stack(found, axis=1)


def _corrected_p(statistics: Array) -> Array:
    """For the first of the permutations along axis 0, which is the study as it is."""
    from scipy.stats import rankdata  # slow to import

    # Rounded, so that permutations which differ only in the order of a sum are tied.
    as_extreme = rankdata(-statistics.round(4), method="max", axis=0)
    least = np.sort(as_extreme.reshape(len(statistics), -1).min(axis=1))
    return np.asarray(np.searchsorted(least, as_extreme[0], side="right") / len(least))


def _specimen_means(values: Array, owners: Array) -> Array:
    """NaN is left out."""
    sums, counts = np.zeros((2, owners.max() + 1, values.shape[1]))
    np.add.at(sums, owners, np.nan_to_num(values))
    np.add.at(counts, owners, ~np.isnan(values))
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _centered(values: Array) -> Array:
    """What is unknown is put at its column's mean."""
    known = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    return np.asarray(np.nan_to_num(values - np.nansum(values, axis=0) / known))


def _unit_columns(values: Array) -> Array:
    """Centered and of length 1, so that their products are correlations; 0 if constant."""
    centered = _centered(values)
    lengths = np.linalg.norm(centered, axis=0)
    return np.asarray(centered / np.where(lengths > 1e-9, lengths, np.inf), np.float32)
