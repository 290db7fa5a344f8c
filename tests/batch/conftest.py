import numpy as np
import pytest
import tifffile

import napari_ocm_lbp as ocm
from napari_ocm_lbp.synthetic.studies import write_nbi_study, write_ocm_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two small specimens at 1 um; the first is malignant."""
    return write_ocm_study(tmp_path_factory.mktemp("ocm") / "study", 2, (730, 810))


@pytest.fixture(scope="session")
def model(study):
    return ocm.train(study, "mlbp", "lda", 120, 40)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.ocmlbp"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def nbi_study(tmp_path_factory):
    return write_nbi_study(tmp_path_factory.mktemp("nbi") / "study", 2, 4, (240, 320))


@pytest.fixture(scope="session")
def nbi_model(nbi_study):
    return ocm.train(nbi_study, "ish", "lda")


@pytest.fixture(scope="session")
def pixels(study):
    """Of the malignant specimen and of the benign one."""
    return [np.asarray(study.image(row).pixels) for row in study.rows]


@pytest.fixture
def save(tmp_path):
    """Write a TIFF under the test's folder, with pixels of (height, width) micrometers."""

    def write(name, values, spacing=(1, 1), **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        per_cm = 10_000 / spacing[1], 10_000 / spacing[0]
        options |= {"resolution": per_cm, "resolutionunit": "CENTIMETER"}
        tifffile.imwrite(path, values, photometric="minisblack", **options)
        return path

    return write
