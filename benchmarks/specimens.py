"""The synthetic cohort that several benchmarks share, so that one ``--data`` serves them all."""

from pathlib import Path

SPECIMENS, MALIGNANT, SIDE = 46, 19, 10_000
"""As in Wan's study."""


def write_cohort(folder: Path) -> None:
    """Write the specimens, unless the folder has a study already."""
    # Imported only here, because the dock's benchmark must start without the package loaded.
    from napari_ocm_lbp.synthetic.studies import write_ocm_study

    if not (folder / "study.csv").exists():
        write_ocm_study(folder, SPECIMENS, SIDE, malignant=MALIGNANT, compression="zlib")
