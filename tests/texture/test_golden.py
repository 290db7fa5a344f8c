import csv

import imagecodecs
import numpy as np

from napari_ocm_lbp.features.counting import count
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.features.tiles import Source


def test_every_golden_row_matches_alone_and_counted_with_the_others(shared):
    with (shared / "golden/counts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) > 100
    for name in {row["image"] for row in rows}:
        path = shared / "golden" / name
        pixels = np.load(path) if name.endswith("npy") else imagecodecs.imread(path)
        expected = {
            parse_features(row["operator"])[0]: list(map(int, row["counts"].split()))
            for row in rows
            if row["image"] == name
        }
        grid = Windows(pixels.shape[:2], 21, 7).grid
        together = count(Source(pixels), expected, grid)
        for operator, counts in expected.items():
            alone = count(Source(pixels), [operator], grid)
            assert alone.of[operator].sum((0, 1)).tolist() == counts, (name, str(operator))
            assert together.of[operator].sum((0, 1)).tolist() == counts, (name, str(operator))
