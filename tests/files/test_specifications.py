"""Each format's own way to state sizes, axes and planes."""

import pickle

import h5py
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pydicom
import pytest
import scipy.io
import tifffile
import zarr

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.reading import list_datasets, read_image
from tests.files.slicing import assert_slices_equal, noise

VOLUME = noise((5, 20, 30))
"""Its slices are 7 µm apart, and its pixels 2 µm high and 4 µm wide."""


def item(**attributes):
    data = pydicom.Dataset()
    data.update(attributes)
    return data


def dicom(path, frames, **attributes):
    data = item(SOPClassUID=pydicom.uid.SecondaryCaptureImageStorage, **attributes)
    data.set_pixel_data(frames, "RGB" if frames.ndim == 4 else "MONOCHROME2", 8)
    data.save_as(path, enforce_file_format=True)
    return path


def dicom_shared(path):
    measures = item(PixelSpacing=[0.002, 0.004], SpacingBetweenSlices=0.007, SliceThickness=0.02)
    dicom(path, VOLUME, SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])])


def dicom_shuffled(path):
    order = [2, 0, 4, 1, 3]
    groups = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=[0.002, 0.004])],
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, round(0.007 * at, 3)])],
            PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        )
        for at in order
    ]
    dicom(path, VOLUME[order], PerFrameFunctionalGroupsSequence=groups, FrameTime=10)


def imagej(path):
    metadata = {"axes": "ZYX", "unit": "mm", "yunit": "um", "zunit": "nm", "spacing": 7000}
    tifffile.imwrite(path, VOLUME, imagej=True, resolution=(250, 0.5), metadata=metadata)


def ome(path):
    sizes = {"PhysicalSizeX": 4, "PhysicalSizeY": 2, "PhysicalSizeZ": 0.007}
    tifffile.imwrite(path, VOLUME, metadata={"axes": "ZYX", "PhysicalSizeZUnit": "mm", **sizes})


def ome_zarr_xyz(path):
    root = zarr.open_group(path, mode="w")
    root.create_array("0", data=VOLUME.T)
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "xyz"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [4, 2, 7]}]}
    root.attrs["multiscales"] = [{"axes": axes, "datasets": [level]}]


def ome_zarr_06(path):
    root = zarr.open_group(path, mode="w")
    root.create_array("0", data=VOLUME)
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    steps = [{"type": "scale", "scale": [7, 2, 4]}, {"type": "translation", "translation": [1] * 3}]
    transform = {"type": "sequence", "transformations": steps, "output": {"name": "physical"}}
    scales = {
        "coordinateSystems": [{"name": "physical", "axes": axes}],
        "datasets": [{"path": "0", "coordinateTransformations": [transform]}],
    }
    root.attrs["ome"] = {"version": "0.6", "multiscales": [scales]}


def hdf5(path):
    with h5py.File(path, "w") as file:
        node = file.create_dataset("scan", data=VOLUME.transpose(1, 2, 0))
        node.attrs["element_size_um"] = [7, 2, 4]
        for axis, label in zip(node.dims, "yxz", strict=True):
            axis.label = label


def nifti(kind):
    def save(path):
        image = kind(VOLUME.T, np.diag([0.004, 0.002, 0.007, 1]))
        image.header.set_xyzt_units("mm")
        nibabel.save(image, path)

    return save


def nrrd_directions(path):
    directions = [[0, -4, 0], [2, 0, 0], [0, 0, 7]]
    header = {"space dimension": 3, "space directions": directions, "space units": ["microns"] * 3}
    nrrd.write(str(path), VOLUME.T, header)


def nrrd_spacings(path):
    header = {"spacings": [4, 2, 0.007], "units": ["um", "um", "mm"], "encoding": "raw"}
    nrrd.write(str(path), VOLUME.T, header)


VOLUMES = {
    "shared.dcm": dicom_shared,
    "shuffled.dcm": dicom_shuffled,
    "imagej.tif": imagej,
    "a.ome.tif": ome,
    "a.zarr": ome_zarr_xyz,
    "new.zarr": ome_zarr_06,
    "a.h5": hdf5,
    "a.nii": nifti(nibabel.Nifti1Image),
    "two.nii.gz": nifti(nibabel.Nifti2Image),
    "a.nrrd": nrrd_directions,
    "detached.nhdr": nrrd_spacings,
}


@pytest.mark.parametrize("name", VOLUMES)
def test_a_volume_has_its_size_on_each_axis(tmp_path, name):
    VOLUMES[name](tmp_path / name)
    image = pickle.loads(pickle.dumps(read_image(tmp_path / name)))
    assert (image.is_volume, image.is_video) == (True, False)
    assert (image.z_step_um, image.spacing_um) == (7, (2, 4))
    assert_slices_equal(image.pixels, VOLUME, trials=5)


def test_sizes_without_a_unit_and_placeholders_are_unknown(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME.T, {"spacings": [4, 2, 7]})
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.diag([4, 2, 7, 1])), tmp_path / "a.nii")
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, metadata={"spacing": 7})
    dicom(tmp_path / "a.dcm", VOLUME, PixelSpacing=[1, 1], SliceThickness=1)
    for path in tmp_path.iterdir():
        image = read_image(path)
        assert (image.spacing_um, image.z_step_um) == (None, None), path.name


def test_time_series_are_not_volumes(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, metadata={"axes": "TYX"})
    nibabel.save(nibabel.Nifti1Image(VOLUME.T[:, :, None], None), tmp_path / "a.nii")
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME.T, {"kinds": ["domain", "domain", "time"]})
    dicom(tmp_path / "a.dcm", VOLUME, Modality="US")
    for path in tmp_path.iterdir():
        image = read_image(path)
        assert (image.is_video, image.is_volume, image.plane_count) == (True, False, 5), path.name
        assert not image.narrow(plane=0).is_video


def test_an_ultrasound_region_gives_the_pixel_size(tmp_path):
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    region = item(PhysicalDeltaX=0.004, PhysicalDeltaY=0.002, **units)
    path = dicom(tmp_path / "a.dcm", VOLUME, SequenceOfUltrasoundRegions=[region])
    assert read_image(path).spacing_um == (20, 40)


@pytest.mark.parametrize("order", [range(6), [3, 1, 5, 0, 2, 4], [0, 1, 2, 4, 5]])
def test_the_tiles_of_a_dicom_slide_are_one_plane(tmp_path, order):
    slide, corners = noise((32, 48, 3)), [(16 * (at // 3), 16 * (at % 3)) for at in order]
    layout = {"DimensionOrganizationType": "TILED_FULL"}
    if isinstance(order, list):
        places = [
            item(
                RowPositionInTotalImagePixelMatrix=y + 1,
                ColumnPositionInTotalImagePixelMatrix=x + 1,
            )
            for y, x in corners
        ]
        groups = [item(PlanePositionSlideSequence=[place]) for place in places]
        layout = {"PerFrameFunctionalGroupsSequence": groups}
    tiles = np.array([slide[y : y + 16, x : x + 16] for y, x in corners])
    path = dicom(
        tmp_path / "a.dcm", tiles, TotalPixelMatrixRows=30, TotalPixelMatrixColumns=41, **layout
    )
    if len(order) < 6:
        with pytest.raises(InputError, match="tiles do not fill"):
            read_image(path)
    else:
        assert_slices_equal(read_image(path).pixels, slide[:30, :41])


def test_an_aperio_slide_opens_without_its_previews(tmp_path):
    slide, text = noise((64, 96, 3)), "Aperio Image Library v12\r\n96x64|AppMag = 40|MPP = 0.2520"
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(slide, tile=(32, 32), description=text, metadata=None)
        file.write(slide[::8, ::8], description=text, metadata=None)
        file.write(slide[::2, ::2], tile=(32, 32), description=text, metadata=None)
        file.write(slide[:9], description="Aperio\nlabel", metadata=None)
    image = read_image(tmp_path / "a.svs")
    assert (image.spacing_um, image.levels[0].shape) == ((0.252, 0.252), (32, 48, 3))
    assert_slices_equal(image.pixels, slide, trials=3)


def test_a_lesser_array_never_opens_in_the_place_of_the_scan(tmp_path):
    scan, preview = noise((40, 50)), noise((8, 10))
    scans = np.empty(2, object)
    scans[:] = [scan[::-1], scan]
    scipy.io.savemat(tmp_path / "a.mat", {"oct": {"scans": scans, "gain": 2}, "preview": preview})
    assert list_datasets(tmp_path / "a.mat") == ["oct/scans/1", "oct/scans/2", "preview"]
    assert_slices_equal(
        read_image(tmp_path / "a.mat", dataset="oct/scans/2").pixels, scan, trials=2
    )
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["preview"] = preview
        file["field"] = np.zeros((40, 50), [("real", "f4"), ("imag", "f4")])
    assert list_datasets(tmp_path / "a.h5") == ["field", "preview"]
    with pytest.raises(InputError, match="complex"):
        read_image(tmp_path / "a.h5", dataset="field")


@pytest.mark.parametrize("suffix", ["png", "gif", "webp"])
def test_an_animation_is_not_taken_for_its_first_frame(tmp_path, suffix):
    first, *others = map(PIL.Image.fromarray, VOLUME)
    first.save(tmp_path / f"one.{suffix}", lossless=True)
    still = read_image(tmp_path / f"one.{suffix}")
    assert np.array_equal(still.narrow(channel=0).pixels[...], VOLUME[0])
    first.save(tmp_path / f"all.{suffix}", save_all=True, append_images=others)
    with pytest.raises(InputError, match="animation"):
        read_image(tmp_path / f"all.{suffix}")


def test_a_detached_nrrd_header_reads_only_beside_itself(tmp_path):
    (tmp_path / "inner").mkdir()
    nrrd_spacings(tmp_path / "a.nhdr")
    header = (tmp_path / "a.nhdr").read_text().replace("a.raw", "../a.raw")
    (tmp_path / "inner" / "a.nhdr").write_text(header)
    with pytest.raises(InputError, match="beside it"):
        read_image(tmp_path / "inner" / "a.nhdr")


def test_a_czi_volume_through_bioio(tmp_path):
    pytest.importorskip("bioio_czi")
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for z, plane in enumerate(VOLUME):
            file.write(plane[..., None], plane={"Z": z})
        file.write_metadata(scale_x=4e-6, scale_y=2e-6, scale_z=7e-6)
    image = pickle.loads(pickle.dumps(read_image(tmp_path / "a.czi")))
    assert (image.axes, image.z_step_um, image.spacing_um) == ("Z", 7, (2, 4))
    assert_slices_equal(image.pixels, VOLUME, trials=3)


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"metadata": None}])
def test_slices_that_tifffile_stored_as_colors_need_a_choice(tmp_path, count, options):
    path, slices = tmp_path / "a.tif", VOLUME[:count]
    tifffile.imwrite(path, slices, photometric="rgb", planarconfig="separate", **options)
    with pytest.raises(InputError, match=r"gray slices or the colors .* dataset: slices, color"):
        read_image(path)
    volume, picture = (read_image(path, dataset=name) for name in list_datasets(path))
    assert volume.is_volume
    assert not volume.is_color
    assert np.array_equal(volume, slices)
    assert np.array_equal(picture, slices[:3].transpose(1, 2, 0))
    assert volume.fingerprint() != picture.fingerprint()


@pytest.mark.parametrize("axes", ["ZYX", "TYX", "YXZ"])
def test_stated_axes_overrule_rgb(tmp_path, axes):
    stored = VOLUME[:4].transpose(1, 2, 0) if axes == "YXZ" else VOLUME[:4]
    layout = {"photometric": "rgb", "planarconfig": "contig" if axes == "YXZ" else "separate"}
    tifffile.imwrite(tmp_path / "a.tif", stored, metadata={"axes": axes}, **layout)
    image = read_image(tmp_path / "a.tif")
    assert (image.axes, image.is_color) == (axes.replace("YX", ""), False)
    assert np.array_equal(image, VOLUME[:4])


def test_a_nifti_offset_within_the_header_means_just_past_it(tmp_path):
    nifti(nibabel.Nifti1Image)(path := tmp_path / "a.nii")
    data = bytearray(path.read_bytes())
    data[108:112] = bytes(4)
    path.write_bytes(data)
    assert np.array_equal(read_image(path), VOLUME)


def test_four_slices_from_matlab_are_not_colors(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"scan": VOLUME[:4].transpose(1, 2, 0)})
    assert np.array_equal(read_image(tmp_path / "a.mat"), VOLUME[:4])
