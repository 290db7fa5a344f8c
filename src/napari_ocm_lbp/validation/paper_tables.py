"""The comparisons that the papers print. Each lists the paper's own method first."""

import re
from dataclasses import dataclass

from napari_ocm_lbp.errors import InputError


@dataclass(frozen=True)
class PaperTable:
    title: str
    features: tuple[str, ...]
    classifiers: tuple[str, ...]


TABLES = {
    "wan1": PaperTable("Wan et al., Table 1", ("lbp(8,8)",), ("mlp", "knn", "bayes", "c45")),
    "wan4": PaperTable(
        "Wan et al., Table 4",
        (
            *("integrated", "lbp(2,8)", "lbp(4,8)", "lbp(8,2)", "lbp(8,4)", "lbp(8,8)"),
            *("lbp(8,16)", "lbp(8,8)+albp(8,8)", "mlbp+malbp", "blbp", "mblbp", "ltp(8,8,5)"),
            "clbp(8,8)",
        ),
        ("mlp",),
    ),
    "wan6": PaperTable(
        "Wan et al., Table 6", ("integrated", "mblbp", "malbp", "lbp(8,8)", "clbp(8,8)"), ("mlp",)
    ),
    "riaz2": PaperTable(
        "Riaz et al., Table II (the LBP rows)", ("ish", "ulbp(8,1)", "lbp(8,1)"), ("svm",)
    ),
}


def table_named(name: str) -> PaperTable:
    """Look up a table that a user named, such as ``wan4`` or ``Wan-4``."""
    if (table := TABLES.get(re.sub(r"[\W_]|table", "", name.lower()))) is None:
        raise InputError(f"There is no table '{name}'. Choose from: {', '.join(TABLES)}.")
    return table
