import numpy as np
import pytest
import tifffile

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.rows import plane_ranges, planes_text
from napari_ocm_lbp.study.study import Study

COUNT = 8
ALL = list(range(COUNT))


@pytest.fixture
def covered(tmp_path):
    """Each specimen's planes in a study of one stack, which saving must not change."""
    tifffile.imwrite(tmp_path / "z.tif", np.zeros((COUNT, 8, 8), "u1"), metadata={"axes": "ZYX"})

    def planes_of(study):
        return {study.specimen_of(row): study.verdict_planes(row, COUNT) for row in study.rows}

    def read(*rows, version=1):
        lines = ["image,specimen,plane,label,planes", *(f"z.tif,{row}" for row in rows)]
        (tmp_path / "study.csv").write_text("\n".join(lines))
        (tmp_path / "settings.toml").write_text(f"version = {version}")
        study = Study.open(tmp_path)
        planes = planes_of(study)
        study.save()
        assert "version = 2" in (tmp_path / "settings.toml").read_text()
        assert planes_of(Study.open(tmp_path)) == planes
        return planes

    return read


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["A"], {"A": ALL}),
        (["A,0"], {"A": ALL}),
        (["A,3"], {"A": ALL}),
        (["A,0", "A,5"], {"A": ALL}),
        (["A,5,fat"], {"A": ALL}),
        (["A,,,all"], {"A": ALL}),
        (["A,0,,2-4"], {"A": [2, 3, 4]}),
        (["A,,,1 and 6 to 7", "A,3,fat"], {"A": [1, 3, 6, 7]}),
        (["A,,,0-2", "B,,,5"], {"A": [0, 1, 2], "B": [5]}),
        (["A", "B,,,5-7"], {"A": [0, 1, 2, 3, 4], "B": [5, 6, 7]}),
        ([f"P{plane},{plane}" for plane in ALL], {f"P{plane}": [plane] for plane in ALL}),
    ],
)
def test_a_verdict_covers_every_plane_unless_some_were_chosen(covered, version, rows, expected):
    assert covered(*rows, version=version) == expected


def test_evident_choices_of_format_1_keep_their_meaning(covered):
    assert covered("A,5", "A,6") == {"A": [5, 6]}
    assert covered("A,5", "A,6", version=2) == {"A": ALL}
    assert covered("A,0,fat", "B,4,fat", "B,6") == {"A": [0], "B": [4, 6]}


@pytest.mark.parametrize(
    ("rows", "version", "message"),
    [
        (["A,0", "B,4,fat"], 1, "whose its planes 1 to 3 and 5 to 7 are"),
        (["A,0,fat", "B,4,fat"], 2, "Give all those of A in the column planes"),
        (["A,,,3-8"], 2, "the last plane of z.tif is 7"),
        (["A,,,0-4", "B,,,4-7"], 2, "of specimen B here, but of A"),
        (["A,,,0-4", "B,2,fat"], 2, "of specimen B here, but of A"),
        (["A,,,10-Mar"], 2, "must be like '5', '3 to 10'"),
        (["A,,,5-3"], 2, "must be like"),
        (["A,3-5"], 2, "a range goes in the column planes"),
    ],
)
def test_unclear_planes_are_asked_about(covered, rows, version, message):
    with pytest.raises(InputError, match=message):
        covered(*rows, version=version)


def test_any_set_of_planes_is_read_as_it_was_written():
    rng = np.random.default_rng(0)
    for _ in range(50):
        planes = np.unique(rng.integers(0, 30, rng.integers(1, 25))).tolist()
        assert [plane for span in plane_ranges(planes_text(planes)) for plane in span] == planes
