import json

import nibabel
import numpy as np
import pytest
import tifffile

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDED
from napari_ocm_lbp.files.annotation_reading import annotated_planes, read_annotation
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.imported_masks import LegendEntry
from napari_ocm_lbp.files.ome_tiff import write_stack
from napari_ocm_lbp.files.reading import read_image

LABELS = np.zeros((5, 20, 30), np.uint8)
LABELS[1, 2:9, 3:7], LABELS[3, 10:, 20:] = 1, 2
NAMES = np.array(["", "tumor", "fat"])
LEGEND = (LegendEntry("tumor", 1), LegendEntry("fat", 2))
STACK = Image.from_array(LABELS)


def labkit_labeling(path):
    labels = {NAMES[v]: np.argwhere(v == LABELS)[:, ::-1].tolist() for v in (2, 1)}
    interval = {"min": [0, 0, 0], "max": [29, 19, 4], "n": 3}
    path.write_text(json.dumps({"interval": interval, "labels": labels}))


def labkit_tiff(path):
    tifffile.imwrite(path, np.int32([0, 2, 1])[LABELS])
    names = {"labelSets": [[], ["fat"], ["tumor"], ["fat", "tumor"]]}
    path.with_name(f"{path.name}.labels").write_text(json.dumps(names))


WRITERS = {
    "napari.tif": lambda path: tifffile.imwrite(path, np.uint32(LABELS), compression="zlib"),
    "channels.tif": lambda path: tifffile.imwrite(path, LABELS, imagej=True),
    "inverted.tif": lambda path: tifffile.imwrite(path, LABELS, photometric="miniswhite"),
    "a.nii.gz": lambda path: nibabel.save(nibabel.Nifti1Image(LABELS.T, None), path),
    "a.labeling": labkit_labeling,
    "labkit.tif": labkit_tiff,
    "ours.tif": lambda path: write_stack(
        path, iter(LABELS), 5, (1, 1), None, None, colors={"tumor": "blue", "fat": "gray"}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_label_stack_annotates_its_stack_plane_by_plane(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert annotated_planes(path) == (1, 3)
    for stack in (STACK, STACK.reslice("top")):
        for plane in range(5):
            mask = read_annotation(path, stack.shape, LEGEND, plane=plane, stack=stack)
            names = np.array(["", *mask.classes])[mask.labels]
            assert np.array_equal(names, NAMES[stack.pixels[plane]])
    with pytest.raises(InputError, match="5 planes and its image 6"):
        read_annotation(path, plane=1, stack=Image.from_array(np.zeros((6, 20, 30))))


def test_a_value_means_the_same_in_every_plane(tmp_path):
    labels = LABELS.copy()
    labels[4, :5] = 255
    np.save(tmp_path / "a.npy", labels)
    legend = (*LEGEND, LegendEntry("stroma", 0))
    assert (read_annotation(tmp_path / "a.npy", None, legend, plane=4).labels[:5] == EXCLUDED).all()
    assert not read_annotation(tmp_path / "a.npy", None, legend, plane=0).labels.any()


def test_a_written_stack_has_imagejs_scale(tmp_path):
    values = np.random.default_rng(0).random((5, 2, 20, 30), np.float32)
    write_stack(tmp_path / "p.tif", iter(values), 5, (10, 20), (2, 4), 7, channels=["a", "µ"])
    with tifffile.TiffFile(tmp_path / "p.tif") as file:
        stated = [file.imagej_metadata[key] for key in ("slices", "channels", "unit", "spacing")]
        assert stated == [5, 2, "um", 7]
        assert file.pages.first.resolution == pytest.approx((1 / 80, 1 / 20))
    image = read_image(tmp_path / "p.tif")
    assert (image.axes, image.z_step_um) == ("ZC", 7)
    assert image.spacing_um == pytest.approx((20, 80))
    assert np.array_equal(image.pixels[...], values)


def test_four_slices_from_napari_are_not_colors(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", LABELS[:4], photometric="rgb", planarconfig="separate")
    assert annotated_planes(tmp_path / "a.tif") == (1, 3)
