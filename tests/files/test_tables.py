import codecs
import csv
import random

import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.tables import parse_number, read_table, write_table

COLUMNS = ("image", "specimen", "pixel_size_um")
CLEAN = "image,specimen,pixel_size_um\na.png,007,2\nb.png,Müller,3\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
        ("Image,,\nStudy of 2024; draft,,\n\n" + CLEAN.replace("\n", ",\n,,\n")).encode(),
        CLEAN.replace(",", " , ").replace("pixel_size_um", "Pixel Size (µm)").encode(),
        CLEAN.replace(",", ", ").replace("007", '"007"').encode(),
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data)
    records = read_table(tmp_path / "t.csv", COLUMNS).records
    assert [(*r.known.values(), *r.extra) for r in records] == [
        ("a.png", "007", "2"),
        ("b.png", "Müller", "3"),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no column named 'image'"),
        (b"PK\3\4\0\0\x81\x90", "not a text file"),
        (b"image,Image\n", "there twice"),
        (b'image,specimen\na.png,"P1\nb.png,P2\n', "row 2: a quotation mark is never closed"),
        (b'image\n"a.png\nb.png\n', "row 2: a quotation mark is never closed"),
    ],
)
def test_what_is_no_table_is_refused(tmp_path, data, message):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv", COLUMNS)


def test_any_text_round_trips_and_none_is_a_formula(tmp_path):
    rng = random.Random(0)
    texts = ["".join(rng.choices("=+-@'\",;\n\t a1é", k=6)).strip() or "x" for _ in range(3000)]
    write_table(tmp_path / "t.csv", ["image"], ([text] for text in texts))
    assert [r.known["image"] for r in read_table(tmp_path / "t.csv", COLUMNS).records] == texts
    assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        risky = [cell for (cell,) in csv.reader(file) if cell[0] in "=+-@"]
    assert all(parse_number(cell) is not None for cell in risky)


@pytest.mark.parametrize("name", ["№", "✅", "腫瘍", "Łódź"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    (tmp_path / "t.csv").write_text(f"image,specimen\na.png,{name}\n", "utf-8")
    assert read_table(tmp_path / "t.csv", COLUMNS).records[0].known["specimen"] == name


def test_numbers_stay_numbers(tmp_path):
    row = [-1, np.float64(-0.5), np.float32(0.1), "-3", None, np.nan, "-3+4"]
    write_table(tmp_path / "t.csv", ["=a"], [row])
    assert (tmp_path / "t.csv").read_bytes() == b"'=a\r\n-1,-0.5,0.1,-3,,,'-3+4\r\n"


@pytest.mark.parametrize(
    ("text", "number"), [("0,495", 0.495), ("1E-1", 0.1), ("80 %", 0.8), ("nan", None)]
)
def test_parse_number(text, number):
    assert parse_number(text) == number
