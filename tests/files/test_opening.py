import gzip
import importlib.util
import io
import zipfile

import imagecodecs
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.opening import could_be_scan, is_image_file
from napari_ocm_lbp.files.reading import read_image
from tests.files.slicing import noise

PIXELS = noise((80, 80)).tobytes()
PNG = bytes(imagecodecs.png_encode(noise((8, 8))))


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, PIXELS)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["scan", "scan.001", "scan.dat", "scan.txt", "scan.png.bak"])
def test_an_image_is_one_under_any_name(tmp_path, name):
    (tmp_path / name).write_bytes(PNG)
    assert is_image_file(tmp_path / name)
    assert could_be_scan(tmp_path / name)
    assert read_image(tmp_path / name).shape == (8, 8)


REFUSED = {
    "scan.txt": (b"12\t" * 6400, "matrix of numbers"),
    "scan.csv": (b"1.5e-03," * 6400, "matrix of numbers"),
    "a.oct": (zipped("Header.xml", "data/Intensity.data"), "Thorlabs.*ThorImage"),
    "a.E2E": (b"CMDb" + PIXELS, "Heidelberg.*Export"),
    "a.mrxs": (b"\xff\xd8\xff" + PIXELS, "MIRAX.*QuPath"),
    "photo": (b"\0\0\0\x18ftypheic" + PIXELS, "HEIF.*PNG"),
    "a.mhd": (b"ObjectType = Image\n", "MetaImage.*Fiji"),
    "a.raw": (PIXELS, "raw pixels.*Fiji"),
    "scans.zip": (zipped("a.tif"), "archive.*Unpack"),
    "a.tif.gz": (gzip.compress(PNG), "archive.*Unpack"),
    "a.bin": (PIXELS, "not an image in a format that we read. Export it as TIFF"),
    "a.czi": (b"ZISRAWFILE" + PIXELS, r"Zeiss CZI.*napari-ocm-lbp\[microscopes\]"),
    "a.vsi": (b"II*\0" + PIXELS, "VSI.*BioIO plugin"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_scan_that_we_cannot_read_gets_its_format_and_the_way_in(tmp_path, monkeypatch, name):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "bioio" else find(n))
    content, message = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    assert could_be_scan(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_image(tmp_path / name)


OTHERS = {
    "README": b"Good scans.\n" * 999,
    "notes.log": "Größe\n".encode("utf-16") * 999,
    "notice": b"The free text of a note.\n" * 999,
    "dictation.m4a": b"\0\0\0\x18ftypM4A " + PIXELS,
    "genes.ts": b"G" * 9999,
    "patients.xlsx": zipped("xl/workbook.xml"),
    "report.pdf": b"%PDF" + PIXELS,
    "Thumbs.db": PIXELS,
    "RoiSet.zip": zipped("a.roi", "__MACOSX/._a.roi"),
    "a.geojson.gz": gzip.compress(PIXELS),
    "a.ocmlbp": zipped("model.json", "weights.npy"),
    "._scan.png": PNG,
    "small.bin": PIXELS[:99],
    "empty": b"",
}


@pytest.mark.parametrize("name", OTHERS)
def test_what_is_known_to_be_something_else_is_no_scan(tmp_path, name):
    (tmp_path / name).write_bytes(OTHERS[name])
    assert not could_be_scan(tmp_path / name)
