"""A DICOM file for each slice."""

import pickle

import numpy as np
import PIL.Image
import pytest

from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.study.study import Study
from tests.files.slicing import assert_slices_equal
from tests.files.test_specifications import VOLUME, dicom
from tests.study.test_folders import MASK, held


def write_series(folder, numbers=range(5), uid="1.2.3", direction=1):
    """Coronal slices, whose names are in no order."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        dicom(
            folder / f"{uid.replace('.', '')}-{3 * number % 5}.dcm",
            VOLUME[number],
            SeriesInstanceUID=uid,
            InstanceNumber=number + 1,
            ImagePositionPatient=[3, round(direction * 0.007 * number, 3), -2],
            ImageOrientationPatient=[1, 0, 0, 0, 0, -1],
            PixelSpacing=[0.002, 0.004],
        )


@pytest.mark.parametrize("direction", [1, -1])
def test_a_series_is_a_volume(tmp_path, direction):
    write_series(tmp_path, direction=direction)
    image = read_image(tmp_path)
    assert (image.is_volume, image.spacing_um, image.z_step_um) == (True, (2, 4), 7)
    assert_slices_equal(pickle.loads(pickle.dumps(image.pixels)), VOLUME, trials=8)
    assert np.array_equal(read_image(tmp_path / "123-3.dcm"), VOLUME[1])


def test_each_series_is_one_specimen_and_other_files_stay(tmp_path):
    write_series(tmp_path / "a")
    write_series(tmp_path / "b", uid="1.2.4")
    write_series(tmp_path / "b", [0], uid="1.2.5")
    for name in "xy":
        dicom(tmp_path / f"{name}.dcm", VOLUME[0], SeriesInstanceUID="1.2.6", Modality="ES")
    assert held(tmp_path) == ["a", "b", "b/125-0.dcm", "x.dcm", "y.dcm"]
    assert held(tmp_path / "a") == ["."]


@pytest.mark.parametrize(
    ("series", "cause"),
    [({"1.2": [0, 1, 3]}, "not evenly spaced"), ({"1.2": [0, 1], "1.3": [0, 1]}, "2 DICOM series")],
)
def test_what_is_no_whole_volume_stays_apart(tmp_path, series, cause):
    for uid, numbers in series.items():
        write_series(tmp_path, numbers, uid)
    with pytest.warns(Notice, match=cause):
        assert len(held(tmp_path)) == sum(map(len, series.values()))
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path)


def test_slices_keep_their_own_masks(tmp_path):
    write_series(tmp_path, range(2))
    PIL.Image.fromarray(MASK[:20, 15:45]).save(tmp_path / "123-0_mask.png")
    with pytest.warns(Notice, match="annotations of their own"):
        rows = Study.open(tmp_path).rows
    assert [row.annotation for row in rows] == ["123-0_mask.png", None]
