import json
from dataclasses import replace

import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.study.settings import Settings, read_settings, write_settings

FULL = Settings(
    kind="nbi",
    features="ish",
    classifier="svm",
    classifier_options={"C": 10.0},
    select=24,
    block=np.int64(50),
    stride=10,
    seed=3,
    sensitivity=0.9,
    min_focus=0.5,
    min_confidence=0.2,
    weight_by_confidence=True,
    mask_artifacts=False,
    preparation=Preparation(log=True, contrast=(0.5, 4.0), invert=True),
)


@pytest.mark.parametrize("settings", [Settings(), FULL])
@pytest.mark.parametrize("before", [Settings(), FULL])
def test_settings_round_trip(tmp_path, before, settings):
    assert Settings(**json.loads(json.dumps(settings.to_data()))) == settings
    write_settings(tmp_path / "s.toml", before, tmp_path / "s.toml")
    write_settings(tmp_path / "s.toml", settings, tmp_path / "s.toml")
    assert read_settings(tmp_path / "s.toml", []) == (settings, 2)


def test_comments_and_unknown_keys_survive(tmp_path):
    kept = ["# Ours", 'lab = "B2"', "Block = 50 # small", "[preparation]", "gamma = 2", "[notes]"]
    (tmp_path / "s.toml").write_text("\n".join(kept))
    write_settings(tmp_path / "s.toml", FULL, tmp_path / "s.toml")
    assert set(kept) <= set((tmp_path / "s.toml").read_text().splitlines())
    problems = []
    with pytest.warns(Notice, match="'lab'|'gamma'"):
        assert read_settings(tmp_path / "s.toml", problems) == (FULL, 2)
    assert not problems


def test_other_spellings_of_keys_and_values_mean_the_same(tmp_path):
    text = (
        'Min-Focus = 1\nblock = "60"\nkind = "NBI "\nmask_artifacts = "no"\n[Preparation]\nLog = 1'
    )
    (tmp_path / "s.toml").write_text(text)
    meant = Settings("nbi", block=60, min_focus=1.0, mask_artifacts=False)
    meant = replace(meant, preparation=Preparation(log=True))
    assert read_settings(tmp_path / "s.toml", []) == (meant, 1)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("sensitvity = 0.9", "Write sensitivity."),
        ("feature = 'ish'", "Write features."),
        ("block_size = 60", "Write block."),
        ("invert = true", "Write invert under [preparation]."),
        ("[preparation]\ninvrt = true", "Write invert."),
        ("[preparation]\nlog = true\nblock = 60", "Write block above the first [table]."),
        ("[settings]\nstride = 60", "Write stride above the first [table]."),
        ("[preperation]\nlog = true", "Write preparation."),
        ("pixel_size = 2", "column pixel_size_um"),
        ("threshold = 0.2", "Write sensitivity"),
        ("block = 60\nBlock = 90", "block is there twice"),
    ],
)
def test_a_near_miss_says_what_to_write(tmp_path, text, advice):
    (tmp_path / "s.toml").write_text(text)
    problems = []
    read_settings(tmp_path / "s.toml", problems)
    assert len(problems) == 1
    assert advice in problems[0]


@pytest.mark.parametrize(
    "data",
    [
        {"kind": "mri"},
        {"block": 0},
        {"stride": 2.5},
        {"seed": True},
        {"features": 3},
        {"sensitivity": 95},
        {"min_focus": float("nan")},
        {"mask_artifacts": "maybe"},
        {"classifier_options": {"C": "ten"}},
        {"preparation": {"log": 7}},
    ],
)
def test_a_wrong_value_is_named(data):
    with pytest.raises(InputError, match=f"{next(iter(data))}.* must be"):
        replace(Settings(), **data)


@pytest.mark.parametrize(
    ("text", "message"), [("version = 3\nkind = 7", "format version 3"), ("kind = nbi", "TOML")]
)
def test_a_file_that_we_cannot_read_is_refused(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "s.toml", [])
