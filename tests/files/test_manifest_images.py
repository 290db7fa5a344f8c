"""Files that other programs wrote read as their manifest states."""

import csv
import pickle
import re
from ast import literal_eval

import numpy as np
import pytest

from napari_ocm_lbp.files.reading import read_image

FOLDERS = "bmp dicom hdf5 imagej-tiff jpeg mat npy oct-tiff ome-tiff ome-zarr png tiff video"
DATASETS = {"test_axes.h5": "exported_data", "array_v7.mat": "a2x2x2", "array_v73.mat": "a2x2x2"}


@pytest.mark.parametrize("folder", FOLDERS.split())
def test_reads_as_stated(shared, folder):
    with (shared / "formats/MANIFEST.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows = [row for row in rows if row["file"].startswith(f"{folder}/")]
    assert rows
    for row in rows:
        path = shared / "formats" / row["file"]
        check(pickle.loads(pickle.dumps(read_image(path, dataset=DATASETS.get(path.name)))), row)


def check(image, row):
    name = row["file"]
    if name.startswith("video"):
        frames = re.search(r"(\d+)( frames)? decoded", row["special"])[1]
        assert (image.axes, image.plane_count) == ("T", int(frames)), name
        image = image.select(plane=0)
    values = np.asarray(image.pixels)
    shape, dtype, size = re.match(r"(\(.*?\)) (\w+); .*? um: (\S+)", row["expected"]).groups()
    shape, mean = literal_eval(shape), row["mean"].split()[0]
    if "without alpha" in row["mean"]:
        shape, mean = (*shape[:2], 3)[: 3 if shape[2] == 4 else 2], row["mean"].split()[-1]
    assert (values.shape, values.dtype) == (shape, dtype), name
    assert values.mean(dtype=float) == pytest.approx(float(mean), abs=0.002), name
    if size == "none" or "placeholder" in row["expected"]:
        assert image.pixel_size_um is None, name
    else:
        assert image.pixel_size_um == pytest.approx(float(size), rel=1e-5), name
    if corner := re.search(r"top-left \S+ ([\d.]+)", row["mean"]):
        top_left = values[: shape[0] // 2, : shape[1] // 2]
        assert top_left.mean() == pytest.approx(float(corner[1]), abs=0.002), name
    if pixel := re.search(r"pixel \[5,5\] (\[.*\])", row["mean"]):
        assert values[5, 5].tolist() == literal_eval(pixel[1]), name
