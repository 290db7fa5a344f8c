import json

import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.study.settings import Settings, read_settings, write_settings

FULL = Settings(
    "nbi", "ish", "svm", {"C": 10.0}, 24, np.int64(50), 10, 3, 0.9, 0.5, 0.2, True, False,
    Preparation(log=True, contrast=(0.5, 4.0), invert=True),
)  # fmt: skip


@pytest.mark.parametrize("settings", [Settings(), FULL])
@pytest.mark.parametrize("before", [Settings(), FULL])
def test_settings_round_trip(tmp_path, before, settings):
    assert Settings.from_data(json.loads(json.dumps(settings.to_data()))) == settings
    write_settings(tmp_path / "s.toml", before)
    write_settings(tmp_path / "s.toml", settings)
    assert read_settings(tmp_path / "s.toml", []) == settings


def test_comments_and_unknown_keys_survive(tmp_path):
    kept = ["# Ours", 'lab = "B2"', "Block = 50 # small", "[preparation]", "gamma = 2", "[notes]"]
    (tmp_path / "s.toml").write_text("\n".join(kept))
    write_settings(tmp_path / "s.toml", FULL)
    assert set(kept) <= set((tmp_path / "s.toml").read_text().splitlines())
    assert read_settings(tmp_path / "s.toml", []) == FULL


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
        {"mask_artifacts": "no"},
        {"classifier_options": {"C": "ten"}},
        {"preparation": {"log": 1}},
    ],
)
def test_a_wrong_value_is_named(data):
    with pytest.raises(InputError, match=f"{next(iter(data))}.* must be"):
        Settings.from_data(data)


@pytest.mark.parametrize(
    ("text", "message"), [("version = 2\nkind = 7", "format version 2"), ("kind = nbi", "TOML")]
)
def test_a_file_that_we_cannot_read_is_refused(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "s.toml", [])
