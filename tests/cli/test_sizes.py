"""Oblong pixels, from study.csv to a resampled map."""

import numpy as np
from scipy import ndimage

from napari_ocm_lbp import Study
from tests.batch.reading import read_csv


def speckle(grain, seed, shape=(120, 120)):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return (128 + 30 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def test_a_model_of_oblong_pixels_maps_other_sizes_and_planes(run, tmp_path):
    (folder := tmp_path / "study").mkdir()
    lines = ["image;label;pixel_size_um"]
    for seed, (label, grain) in enumerate([("tumor", 1.5), ("stroma", 3)] * 4):
        np.save(folder / f"{seed}.npy", speckle(grain, seed))
        lines.append(f"{seed}.npy;{label};4 x 11,5")
    (folder / "study.csv").write_text("\n".join(lines))
    assert Study.open(Study.open(folder).save().folder).rows[0].pixel_size_um == (4, 11.5)
    options = ["--features", "mlbp", "--classifier", "lda", "--block", 120]
    assert run("train", folder, *options, "--out", "m.ocmlbp")[0] == 0

    # En face, its pixels are 4 x 5.75. Until that is resampled, its grain is as wide as stroma's.
    en_face = speckle((1.5, 3), 9, (120, 240))
    np.save(tmp_path / "b-scans.npy", np.stack([en_face] * 16, axis=1))
    options = ["--pixel-size", "2x5.75", "--z-step", 4, "--reslice", "top", "--plane", 3]
    assert (
        run("predict", "m.ocmlbp", "b-scans.npy", *options, "--resample", "--out", "maps")[0] == 0
    )
    (line,) = read_csv(tmp_path / "maps" / "summary.csv")
    assert line["class"] == "tumor"
    status, _, error = run(
        "predict", "m.ocmlbp", "b-scans.npy", "--pixel-size", "2x", "--out", "no"
    )
    assert status
    assert "height x width" in error
