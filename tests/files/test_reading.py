import pickle
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import imagecodecs
import nibabel
import nrrd
import numcodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pydicom
import pytest
import scipy.io
import tifffile
import zarr

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats import picture
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.files.reading import list_datasets, read_image
from tests.files.slicing import assert_slices_equal, noise


def tiff(**options):
    return lambda path, values: tifffile.imwrite(path, values, **options)


def planar(**options):
    def save(path, values):
        if values.ndim == 2:
            return tifffile.imwrite(path, values, **options)
        planes = np.moveaxis(values, 2, 0)
        color = {"photometric": "rgb", "planarconfig": 2, "metadata": {"axes": "SYX"}}
        return tifffile.imwrite(path, planes, **color, **options)

    return save


def hdf5(**options):
    def save(path, values):
        with h5py.File(path, "w") as file:
            file.create_dataset("scan/pixels", data=values, **options)
            file["depths"] = np.arange(5)

    return save


def matlab_73(path, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("scan", data=values.T).attrs["MATLAB_class"] = np.bytes_("uint8")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def dicom(path, values):
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    kind = "RGB" if values.shape[-1] == 3 else "MONOCHROME2"
    data.set_pixel_data(values, kind, 8 * values.itemsize)
    data.save_as(path, enforce_file_format=True)


def nifti(path, values):
    if values.ndim == 3:
        colors = np.dtype([(name, "u1") for name in "RGB"])
        values = values.view(colors)[..., 0]
    nibabel.save(nibabel.Nifti1Image(values.T, None), path)


def nrrd_file(encoding):
    def save(path, values):
        kinds = ["RGB-color", "domain", "domain"][-values.ndim :]
        nrrd.write(str(path), values, {"encoding": encoding, "kinds": kinds}, index_order="C")

    return save


WRITERS = {
    "plain.tif": tiff(),
    "big-endian.tif": tiff(byteorder=">", bigtiff=True),
    "strips.tif": tiff(compression="zlib", rowsperstrip=7, predictor=True),
    "one-strip.tif": tiff(compression="lzw", rowsperstrip=9999, byteorder=">"),
    "tiles.tif": tiff(tile=(16, 32)),
    "zlib-tiles.tif": tiff(tile=(32, 16), compression="zlib"),
    "planar.tif": planar(),
    "planar-tiles.tif": planar(tile=(16, 16), compression="zstd"),
    "a.ome.tif": tiff(),
    "a.PNG": lambda path, values: path.write_bytes(imagecodecs.png_encode(values)),
    "png-inside.jpg": lambda path, values: path.write_bytes(imagecodecs.png_encode(values)),
    "a.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values)),
    "a.npz": lambda path, values: np.savez_compressed(path, scan=values, gain=2),
    "a.mat": lambda path, values: scipy.io.savemat(path, {"scan": values, "note": "text"}),
    "v73.mat": matlab_73,
    "a.h5": hdf5(),
    "gzip.h5": hdf5(chunks=True, compression="gzip"),
    "a.dcm": dicom,
    "a.nii": nifti,
    "a.nii.gz": nifti,
    "a.nrrd": nrrd_file("raw"),
    "gzip.nrrd": nrrd_file("gzip"),
    "a.zarr": zarr.save_array,
}
FILES = [name for name in WRITERS if name != "a.zarr"]


def saved(folder, name, values):
    WRITERS[name](folder / name, values)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((45, 70), "u1"), ((45, 70, 3), "u1"), ((45, 70), "u2"), ((45, 70, 3), "u2")],
)
def test_every_lossless_format_reads_equal(tmp_path, name, shape, dtype):
    if ".nii" in name and len(shape) == 3:
        dtype = "u1"  # NIfTI has no deeper color.
    values = noise(shape, dtype)
    path = saved(tmp_path, name, values)
    image = read_image(path)
    assert is_image_file(path)
    assert (image.axes, image.is_color, image.pixel_size_um) == ("", len(shape) == 3, None)
    assert_slices_equal(image.pixels, values, trials=8)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.9])
def test_a_cut_off_file_gets_one_line(tmp_path, name, kept):
    path = saved(tmp_path, name, noise((100, 100)))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=name) as error:
        read_image(path).pixels[...]
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_off_after_opening_is_never_black(tmp_path, name):
    path = saved(tmp_path, name, noise((100, 100)))
    image = read_image(path)
    assert len(pickle.dumps(image)) < 5000
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        image.pixels[...]


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"metadata": None}, {"ome": True}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_reads_whole_or_not_at_all(tmp_path, options, compression):
    path, values = tmp_path / "stack.tif", noise((6, 40, 50))
    tifffile.imwrite(path, values, compression=compression, **options)
    assert_slices_equal(read_image(path).pixels, values)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"stack\.tif"):
        read_image(path).pixels[...]


def test_wide_uncompressed_rows_are_read_in_part(tmp_path):
    values = noise((9, 9000), "u2")
    assert_slices_equal(read_image(saved(tmp_path, "big-endian.tif", values)).pixels, values)


def test_text_is_no_image(tmp_path):
    (tmp_path / "notes.tif").write_text("BMI and age")
    with pytest.raises(InputError, match=r"notes\.tif: not an image"):
        read_image(tmp_path / "notes.tif")
    with pytest.raises(InputError, match=r"absent\.tif: No such file"):
        read_image(tmp_path / "absent.tif")


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_a_gray_palette_gives_gray_values(tmp_path, suffix):
    values = noise((20, 30))
    indexed = PIL.Image.fromarray(255 - values)
    indexed.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    indexed.save(tmp_path / f"a.{suffix}")
    assert_slices_equal(read_image(tmp_path / f"a.{suffix}").pixels, values)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, orientation):
    values, exif = noise((20, 30, 3)), PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(values).save(tmp_path / "a.png", exif=exif)
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(
        tmp_path / "a.tif", values, extratags=tags, resolution=(1e4, 5e3), resolutionunit=3
    )
    with PIL.Image.open(tmp_path / "a.png") as stored:
        shown = np.asarray(PIL.ImageOps.exif_transpose(stored))
    for name in ("a.png", "a.tif"):
        assert_slices_equal(read_image(tmp_path / name).pixels, shown)
    assert read_image(tmp_path / "a.tif").spacing_um == ((1, 2) if orientation > 4 else (2, 1))


@pytest.mark.parametrize(("mode", "shown"), [("CMYK", "RGB"), ("RGBA", "RGB"), ("LA", "L")])
def test_tiff_color_modes(tmp_path, mode, shown):
    stored = PIL.Image.frombytes(mode, (30, 20), noise((20, 30, len(mode))).tobytes())
    stored.save(tmp_path / "a.tif")
    assert_slices_equal(read_image(tmp_path / "a.tif").pixels, np.asarray(stored.convert(shown)))


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, None),
        ({"resolution": (118.11, 118.11), "resolutionunit": "centimeter"}, None),
        ({"resolution": (25400, 12700), "resolutionunit": "inch"}, (2, 1)),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "pixel"}}, None),
        ({"resolution": (500, 500), "imagej": True, "metadata": {"unit": "mm"}}, (2, 2)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm"}}, (0.5, 0.5)),
    ],
)
def test_pixel_size(tmp_path, options, spacing):
    tifffile.imwrite(tmp_path / "a.tif", noise((8, 8)), **options)
    assert read_image(tmp_path / "a.tif").spacing_um == spacing
    assert read_image(tmp_path / "a.tif", pixel_size_um=3).spacing_um == (3, 3)


def test_the_user_chooses_among_arrays(tmp_path):
    values = noise((20, 30))
    np.savez(tmp_path / "a.npz", raw=values, log=values // 2)
    tifffile.imwrite(tmp_path / "a.tif", values)
    tifffile.imwrite(tmp_path / "a.tif", values[:7], append=True)
    assert list_datasets(tmp_path / "a.npz") == ["raw", "log"]
    with pytest.raises(InputError, match="Choose a dataset: raw, log"):
        read_image(tmp_path / "a.npz")
    raw, log = (read_image(tmp_path / "a.npz", dataset=name) for name in ("raw", "log"))
    assert raw.fingerprint() != log.fingerprint()
    assert read_image(tmp_path / "a.tif", dataset="1").shape == (7, 30)


@pytest.mark.parametrize("name", ["a.mat", "v73.mat"])
def test_matlab_stacks_have_their_slices_last(tmp_path, name):
    values = noise((20, 30, 40))
    assert_slices_equal(read_image(saved(tmp_path, name, values), plane=5).pixels, values[..., 5])


def test_ome_channels_and_levels(tmp_path):
    values = noise((3, 2, 64, 80))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        metadata = {"axes": "ZCYX", "Channel": {"Name": ["OCM", "DAPI"]}}
        file.write(values, subifds=1, tile=(32, 32), metadata=metadata)
        file.write(values[..., ::2, ::2], subfiletype=1, tile=(32, 32))
    image = read_image(tmp_path / "a.ome.tif")
    assert (image.axes, image.channels, image.plane_count) == ("ZC", ("OCM", "DAPI"), 3)
    assert_slices_equal(image.select("dapi", 2).levels[0], values[2, 1, ::2, ::2])


def test_ome_zarr_05(tmp_path):
    values, root = noise((2, 40, 50)), zarr.open_group(tmp_path / "a.zarr", mode="w")
    root.create_array("s0", data=values, chunks=(1, 16, 16))
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "unit": "nanometer"} for n in "yx")]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 500, 250]}]}
    root.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    image = read_image(tmp_path / "a.zarr", channel="1")
    assert image.spacing_um == (0.5, 0.25)
    assert_slices_equal(image.pixels, values[1], trials=5)
    before = image.fingerprint()
    root["s0"][1, 0, 0] += 1
    assert read_image(tmp_path / "a.zarr", channel="1").fingerprint() not in (before, None)


def test_pickles_and_links_are_not_followed(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((4, 4), None))
    zarr.create_array(
        tmp_path / "a.zarr", shape=(4, 4), dtype="u1", zarr_format=2, filters=[numcodecs.Pickle()]
    )
    other = saved(tmp_path, "a.h5", noise((8, 8)))
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file["link"] = h5py.ExternalLink(other, "scan/pixels")
        file.create_dataset("outside", (8, 8), "u1", external=[(other, 0, 64)])
    for name, cause in {
        "objects.npy": "real numbers",
        "a.zarr": "pickles",
        "links.h5": "link, outside",
    }.items():
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)
    for dataset in ("link", "outside"):
        with pytest.raises(InputError, match="points to another file"):
            read_image(tmp_path / "links.h5", dataset=dataset)


def test_absurd_headers_are_refused_on_opening(tmp_path):
    png = bytearray(imagecodecs.png_encode(noise((8, 8))))
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    with tifffile.TiffFile(saved(tmp_path, "strips.tif", noise((8, 8))), mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(2_000_000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("scan", (10**6, 10**6), "u1", chunks=(64, 64))
    for name in ("a.png", "strips.tif", "a.h5"):
        with pytest.raises(InputError, match=f"{name}.*over the limit"):
            read_image(tmp_path / name)


def test_threads_share_one_decoding(tmp_path, monkeypatch):
    calls, decode = [], picture._decode
    monkeypatch.setattr(picture, "_decode", lambda path: calls.append(path) or decode(path))
    values = noise((400, 400))
    image = read_image(saved(tmp_path, "a.PNG", values))
    assert not calls
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(image.pixels.__getitem__, range(400)))
    assert np.array_equal(rows, values)
    assert len(calls) == 1
    rows[0][:] = 0
    assert np.array_equal(image.pixels[0], values[0])


def test_fingerprint_follows_content_and_steps(tmp_path):
    values = noise((20, 30, 3))
    first = read_image(saved(tmp_path, "a.npy", values))
    (tmp_path / "b.npy").write_bytes((tmp_path / "a.npy").read_bytes())
    before = first.fingerprint()
    assert read_image(tmp_path / "b.npy").fingerprint() == before
    assert len({before, first.select("red").fingerprint(), first.select("1").fingerprint()}) == 3
    assert read_image(saved(tmp_path, "a.npy", values[1:])).fingerprint() != before
    assert first.fingerprint() is None


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_a_tiff_written_page_by_page_is_one_stack(tmp_path, shape, compression):
    planes = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    for plane in planes:
        tifffile.imwrite(tmp_path / "stack.tif", plane, append=True, compression=compression)
    image = read_image(tmp_path / "stack.tif")
    for pixels in image.pixels, pickle.loads(pickle.dumps(image.pixels)):
        np.testing.assert_array_equal(pixels[...], planes)


def test_named_pages_stay_datasets(tmp_path):
    for name in "ocm", "mask":
        tifffile.imwrite(tmp_path / "a.tif", np.ones((9, 9)), append=True, metadata={"name": name})
    assert list_datasets(tmp_path / "a.tif") == ["ocm", "mask"]
