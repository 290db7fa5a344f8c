"""What ``auto`` chooses among."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_ocm_lbp.features.feature_text import DEFAULT_FEATURES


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

SMALL_FEATURES = "+".join(f"{name}(8,{r})" for name in ("lbp", "albp", "lmbp") for r in (1, 2, 4))
SMALL_SIDE = 48
"""The margins of all the candidates would leave too little of smaller images."""

LEAST_GAIN = 0.005
STANDARD_ERRORS = 1.0
"""A challenger must beat the default's balanced accuracy by both of these."""
