import codecs
import csv
import random
import zipfile

import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.tables import parse_number, read_cells, read_table, write_table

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
        (b"\3\4\0\0\x81\x90", "not a text file"),
        (b"PK\3\4\0\0\x81\x90", "damaged"),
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


@pytest.mark.parametrize(
    ("code_page", "name"),
    [
        ("gbk", "癌"),
        ("gbk", "正常组织"),
        ("cp932", "脂肪"),
        ("cp949", "종양"),
        ("cp1251", "жир"),
        ("cp1253", "λίπος"),
        ("cp1250", "łagodny"),
        ("cp1250", "měkká"),
        ("cp1254", "yağ"),
        ("mac_roman", "Müller"),
        ("mac_roman", "lésion"),
    ],
)
def test_another_code_page_is_never_garbled(tmp_path, code_page, name):
    (tmp_path / "t.csv").write_text(f"image,specimen\na.png,{name}\n", code_page)
    with pytest.raises(InputError, match="Save it as CSV UTF-8"):
        read_table(tmp_path / "t.csv", COLUMNS)


@pytest.mark.parametrize(
    "name", ["lésion sévère", "Größe", "Muñoz", "Søren Ångström", "lesão", "5 µm²", "20 °C", "così"]
)
def test_western_text_in_windows_1252_is_read(tmp_path, name):
    (tmp_path / "t.csv").write_text(f"image,specimen\na.png,{name}\n", "cp1252")
    assert read_table(tmp_path / "t.csv", COLUMNS).records[0].known["specimen"] == name


def workbook(path, sheets, merged=""):
    """The least that Excel opens."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w") as archive:
        listed = related = ""
        for at, rows in enumerate(sheets):
            data = "".join(
                f"<row>{''.join(map(cell, (f'{c}{number}' for c in 'ABC'), row))}</row>"
                for number, row in enumerate(rows, 1)
            )
            merge = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
            sheet = f"<worksheet><sheetData>{data}</sheetData>{merge}</worksheet>"
            archive.writestr(f"xl/worksheets/{at}.xml", sheet)
            listed += f'<sheet name="s{at}" sheetId="{at + 1}" r:id="r{at}"/>'
            related += (
                f'<Relationship Id="r{at}" Type="{kind}/worksheet" Target="worksheets/{at}.xml"/>'
            )
        book = f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{related}</Relationships>")
        root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")


def test_a_workbook_reads_as_excel_shows_it(tmp_path):
    rows = [["Scans"], list(COLUMNS), ["a.png", 7, 0.1 + 0.2], ["b.png"], ["腫瘍.png", "007"]]
    workbook(tmp_path / "t.xlsx", [[["Read me"]], rows], merged="B3:B4")
    records = read_table(tmp_path / "t.xlsx", COLUMNS).records
    assert [(r.line, *r.known.values()) for r in records] == [
        (3, "a.png", "7", "0.3"),
        (4, "b.png", "7"),
        (5, "腫瘍.png", "007"),
    ]


def test_cells_are_read_without_knowing_the_columns(tmp_path):
    workbook(tmp_path / "t.xlsx", [[], [["Scan", "Size"], ["a", "1,5"]]], merged="C1:C1")
    (tmp_path / "t.csv").write_text("Scan;Size\na;1,5\n")
    for name in ("t.xlsx", "t.csv"):
        assert read_cells(tmp_path / name) == [["Scan", "Size"], ["a", "1,5"]]


@pytest.mark.parametrize("name", ["Dvořák", "emlő", "Wiśniewski"])
def test_a_central_european_computer_takes_no_table_for_western(tmp_path, monkeypatch, name):
    monkeypatch.setattr("locale.getencoding", lambda: "cp1250")
    (tmp_path / "t.csv").write_text(f"image,specimen\na.png,{name}\n", "cp1250")
    with pytest.raises(InputError, match="Save it as CSV UTF-8"):
        read_table(tmp_path / "t.csv", COLUMNS)
    (tmp_path / "t.csv").write_text("image,specimen\na.png,Müller\n", "cp1250")
    assert read_table(tmp_path / "t.csv", COLUMNS).records[0].known["specimen"] == "Müller"
