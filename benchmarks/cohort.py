"""Time ``ocm-lbp predict`` on large specimens, on a cohort and on many small patches.

Each run is a new process with an empty cache of counts, so start-up and exports are included.
The synthetic images take 6 GB; ``--data`` keeps them for the next time.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile
from commands import Cost, measure
from specimens import SIDE, write_cohort
from tables import publish

import napari_ocm_lbp as ocm

HUGE_SIDE, TILE = 40_000, 512
CASES = ("one", "huge", "cohort", "patches")


def measure_predict(model: Path, source: Path, out: Path) -> Cost:
    with tempfile.TemporaryDirectory() as cache:
        return measure("predict", model, source, "--out", out, cache=cache)


def write_huge(specimen: Path, path: Path) -> None:
    """Repeat a specimen's compressed tiles, so that they cost as much to decode."""
    with tifffile.TiffFile(specimen) as tiff:
        page, data = tiff.pages.first, specimen.read_bytes()
        places = zip(page.dataoffsets, page.databytecounts, strict=True)
        tiles = [data[offset : offset + size] for offset, size in places]
        across, whole, wanted = -(-SIDE // TILE), SIDE // TILE, -(-HUGE_SIDE // TILE)
        tifffile.imwrite(
            path,
            (tiles[y % whole * across + x % whole] for y, x in np.ndindex(wanted, wanted)),
            shape=(HUGE_SIDE, HUGE_SIDE),
            dtype=page.dtype,
            tile=(TILE, TILE),
            compression=page.compression,
            predictor=page.predictor,
            resolution=page.resolution,
            resolutionunit=page.resolutionunit,
            bigtiff=True,
        )


def write_patches(specimen: Path, folder: Path) -> None:
    folder.mkdir()
    pixels = ocm.read_image(specimen).pixels[2000:5750, 2000:8000]
    for y, x in np.ndindex(25, 40):
        patch = pixels[150 * y : 150 * (y + 1), 150 * x : 150 * (x + 1)]
        PIL.Image.fromarray(patch).save(folder / f"patch-{40 * y + x:04}.png")


def run(data: Path, scratch: Path, cases: list[str], features: str | None) -> None:
    write_cohort(data)
    study = ocm.Study.open(data)
    few, first = replace(study, rows=study.rows[:4]), study.path_of(study.rows[0].image)
    model, small_model = scratch / "model.ocmlbp", scratch / "small.ocmlbp"
    trained = ocm.train(few, features, "lda", 500, 100)
    trained.save(model)
    trained.at(150, 30).save(small_model)
    measure_predict(model, first, scratch / "warm-up")

    rows = []

    def report(work: str, cost: Cost) -> None:
        times = f"{cost.seconds:.1f} s", f"{cost.cpu_seconds:.1f} s"
        rows.append([work, *times, f"{cost.megabytes:.0f} MB"])

    one = measure_predict(model, first, scratch / "one")
    report("One specimen of 10,000 x 10,000", one)
    if "huge" in cases:
        write_huge(first, scratch / "huge.tif")
        huge = measure_predict(model, scratch / "huge.tif", scratch / "huge")
        ratio = f"{huge.seconds / one.seconds:.1f} times as long"
        report(f"One of 40,000 x 40,000: {ratio}", huge)
    if "cohort" in cases:
        work = f"{len(study.rows)} compressed specimens"
        report(work, measure_predict(model, data, scratch / "cohort"))
        report("The same, up to date", measure_predict(model, data, scratch / "cohort"))
    if "patches" in cases:
        write_patches(first, scratch / "patches")
        cost = measure_predict(small_model, scratch / "patches", scratch / "patch-maps")
        report("1,000 patches of 150 x 150, each with its exports", cost)
    work = f"`predict` with `{trained.features}`"
    publish("cohort", [work, "Time", "CPU time", "Peak memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the study's folder; written if it has none")
    parser.add_argument("--features", default="auto")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["OCM_LBP_CACHE"] = str(scratch / "cache")
        run(arguments.data or scratch / "study", scratch, arguments.cases, arguments.features)


if __name__ == "__main__":
    main()
