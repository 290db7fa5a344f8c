"""How often a verdict is withheld: on other tissue, on noise, and after little training.

    python benchmarks/unfamiliar.py STUDY [STUDY ...]

Each study's model is trained with the default settings. Pixel sizes are ignored, as is every
other check before counting, so that the figures are those of the bounds alone.
"""

import argparse
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.features.profile import Profile
from napari_ocm_lbp.mapping.verdict import MUCH_UNFAMILIAR
from napari_ocm_lbp.synthetic.studies import write_nbi_study, write_ocm_study
from napari_ocm_lbp.training.groups import whole_specimens
from napari_ocm_lbp.training.judging import judge
from napari_ocm_lbp.training.methods import collect_for, open_methods
from napari_ocm_lbp.training.tuning import fit_and_tune

SHOWN = 40
"""Images of each other study."""


def is_unfamiliar(model, tissue=None, grades=None):
    """The rule of the verdict, also for a model that has no tumor class."""
    if model.grades_frames:
        return any(grade is None or grade.unfamiliar for grade in grades)
    return tissue.unfamiliar_share > MUCH_UNFAMILIAR


def withholds(model, image):
    tissue = replace(model, profile=Profile()).predict(image)
    return is_unfamiliar(model, tissue, tissue.grades) or tissue.verdict == "inconclusive"


def is_inconclusive(model, specimen):
    """Without a tumor class there is no verdict, so then: whether any image is unfamiliar."""
    if model.has_verdict:
        return judge(model, specimen.images).verdict(model.threshold_log_odds) == "inconclusive"
    maps = model.judge_lazily([image.plane for image in specimen.images])
    return any(is_unfamiliar(model, tissue, tissue.grades) for tissue in maps)


def non_tissue(model):
    rng, side = np.random.default_rng(1), 3 * model.block
    return [
        rng.integers(0, 256, (side, side), np.uint8),
        rng.integers(0, 256, (side, side, 3), np.uint8),
        rng.normal(100, 15, (side, side)).clip(0, 255).astype(np.uint8),
        rng.normal(160, 2, (side, side, 3)).astype(np.uint8),
        rng.exponential(30, (side, side)).clip(0, 255).astype(np.uint8),
        *(np.full((side, side), level, np.uint8) for level in (0, 128, 255)),
    ]


def refused_non_tissue(model):
    images = non_tissue(model)
    return f"{sum(withholds(model, image) for image in images)} of {len(images)}"


def real_studies(studies):
    rng, across, rows = np.random.default_rng(0), [], []
    shown = {
        study.folder: [study.image(study.rows[i]) for i in rng.permutation(len(study.rows))[:SHOWN]]
        for study in studies
    }
    for study in studies:
        model = ocm.train(study)
        others = [image for key, some in shown.items() if key != study.folder for image in some]
        across.append(np.mean([withholds(model, image) for image in others] or np.nan))
        rows.append([study.folder.name, f"{across[-1]:.1%}", refused_non_tissue(model)])
    header = ["Model of", "Other studies' images", "Noise and blank"]
    publish("unfamiliar", header, [*rows, ["Mean", f"{np.mean(across):.1%}", ""]])


def small_studies(folder):
    rows = []
    for name, study in (
        ("OCM, strokes", write_ocm_study(folder / "ocm", 40, 1000, strokes=True)),
        ("NBI, regions", write_nbi_study(folder / "nbi", 40)),
    ):
        samples, (methods,) = collect_for(study, [open_methods(study.settings)])
        groups, _ = whole_specimens(samples)
        for count in (1, 2, 3, 5, 10, 20):
            found = []
            for order in (np.random.default_rng(seed).permutation(groups) for seed in range(10)):
                model = fit_and_tune(samples, order[:count], methods[:1], maps=False).model
                found += [is_inconclusive(model, group) for group in order[count:]]
            rows.append([name, count, f"{np.mean(found):.1%}", refused_non_tissue(model)])
    header = ["Synthetic study", "Specimens", "New specimens", "Noise and blank"]
    publish("unfamiliar-small", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", help="folders of unlike tissues")
    warnings.simplefilter("ignore", Notice)
    if studies := [ocm.Study.open(folder) for folder in parser.parse_args().studies]:
        real_studies(studies)
    with tempfile.TemporaryDirectory() as folder:
        small_studies(Path(folder))


if __name__ == "__main__":
    main()
