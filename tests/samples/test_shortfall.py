import numpy as np
import pytest
import shapely
from PIL import Image

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.samples.store import collect_samples


@pytest.fixture
def study_of(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(100, 100), dtype=np.uint8)
    halves = np.uint8([[0, 1]]).repeat(100, 0).repeat(50, 1)
    files = {"a": noise, "tiny": noise[:28, :28], "binary": halves * 255, "halves": halves + 1}
    for name, pixels in files.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")

    def write(rows):
        (tmp_path / "study.csv").write_text(rows)
        return ocm.Study.open(tmp_path)

    return write


@pytest.mark.filterwarnings("ignore:Too few valid pixels")
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("image,tissue\na.png,fat", "columns are not read: tissue"),
        ("image,label\na.png,fat\ntiny.png,tumor", "leave out 16 px"),
        ("image,annotation\na.png,binary.png", "value 0 in classes.csv"),
    ],
)
def test_too_few_classes_come_with_their_cause(study_of, rows, cause):
    with pytest.raises(ocm.InputError, match=cause):
        ocm.train(study_of(rows), "mlbp", "LDA", block=20)


def test_outlines_beside_the_image_are_named(study_of, tmp_path):
    write_regions(tmp_path / "far.geojson", [Region(shapely.box(500, 0, 600, 90), "fat")], {})
    with pytest.warns(Notice, match="far.geojson lie outside the image"):
        collect_samples(study_of("image,annotation\na.png,far.geojson"))
