"""How often a validation's intervals miss the truth, and its tests raise a false alarm.

The studies are synthetic: made-up feature vectors, in which each specimen has a look of its own.
"""

import sys
from pathlib import Path

import numpy as np
from tables import publish

sys.path.append(str(Path(__file__).parents[1]))

from tests.validation.simulations import confounders_found, simulate

STUDIES = 200
DESIGNS = ((12, 6, 0), (20, 10, 0), (44, 13, 0), (20, 10, 0.6), (44, 13, 1))
"""Specimens, how many of them are malignant, and how far the classes lie apart."""


def main():
    rows = []
    for specimens, malignant, signal in DESIGNS:
        found = [simulate(specimens, malignant, signal, seed) for seed in range(STUDIES)]
        labels = "A real difference" if signal else "Random"
        shares = (f"{share:.1%}" for share in np.mean(found, axis=0))
        rows.append([labels, f"{specimens} ({malignant})", *shares])
    header = ["Diagnoses", "Specimens (malignant)", "AUC's interval misses"]
    publish("intervals", [*header, "Balanced accuracy's misses", "Called better than chance"], rows)
    rows = []
    for specimens in (10, 20, 44):
        clean = [bool(confounders_found(specimens, seed)) for seed in range(STUDIES)]
        planted = (
            ["site" in confounders_found(specimens, seed, agreement) for seed in range(50)]
            for agreement in (0.8, 0.9, 1)
        )
        rows.append([str(specimens), *(f"{np.mean(each):.1%}" for each in (clean, *planted))])
    header = ["Specimens", "Clean studies with a confounder", "Named, if 80% of sites follow it"]
    publish("confounders", [*header, "90%", "All"], rows)


if __name__ == "__main__":
    main()
