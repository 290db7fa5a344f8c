import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch.feature_tables import write_features
from tests.batch.reading import read_csv


def vectors(table):
    return np.array([list(line.values())[8:] for line in table], float)


def test_each_plane_gives_its_cells_or_one_row(tmp_path, save, pixels):
    planes = np.stack(pixels)[:, :250, :310]
    image, path = ocm.read_image(save("stack.tif", planes)), tmp_path / "table.csv"
    write_features(image, path, "blbp", 150, 50)
    expected = [ocm.describe_blocks(plane, "blbp", 150, 50) for plane in planes]
    table = read_csv(path)
    np.testing.assert_allclose(vectors(table), np.reshape(expected, (-1, 18)), atol=1e-7)
    assert list(table[-1].values())[:8] == ["stack.tif", "1", "", "", "100", "160", "250", "310"]
    write_features(image, path, "blbp", whole=True)
    assert vectors(read_csv(path))[1] == pytest.approx(ocm.describe(planes[1], "blbp"), abs=1e-7)


def test_a_study_gives_its_samples(tmp_path, nbi_study):
    write_features(nbi_study, tmp_path / "table.csv", "ish")
    table = read_csv(tmp_path / "table.csv")
    assert [line["specimen"] for line in table] == [row.specimen for row in nbi_study.rows]
    assert [line["label"] for line in table] == [c.name for c in nbi_study.classes] * 2
    assert vectors(table).sum(axis=1) == pytest.approx(1, abs=1e-5)
