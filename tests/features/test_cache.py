import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from napari_ocm_lbp.features import cache, prepared
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.prepared import PreparedImage
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.files.reading import read_image

EXTRACTION = Extraction(parse_features("blbp+tone"), 150, 50, Preparation(), False)


def pixels(seed=0):
    return np.random.default_rng(seed).integers(0, 256, (520, 530), np.uint8)


def features(image, excluded=None, **changes):
    image = Image.from_array(image) if isinstance(image, np.ndarray) else read_image(image)
    return PreparedImage(image, replace(EXTRACTION, **changes), excluded).cells().features


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("OCM_LBP_CACHE", str(tmp_path / "cache"))
    tifffile.imwrite(tmp_path / "scan.tif", pixels())
    return tmp_path / "scan.tif"


@pytest.fixture
def counted(monkeypatch):
    """The operators of each pass over the pixels."""
    passes, count = [], prepared.count

    def spy(source, operators, *rest):
        passes.append("+".join(map(str, operators)))
        return count(source, operators, *rest)

    monkeypatch.setattr(prepared, "count", spy)
    return passes


def test_only_missing_operators_are_counted_even_after_a_move(path, counted):
    first = features(path)
    moved = path.rename(path.with_name("moved.tif"))
    np.testing.assert_array_equal(features(moved), first)
    features(moved, features=parse_features("lbp(8,1)+blbp"))
    assert counted == ["sblbp(8,9)+rblbp(8,3,3)+tone", "lbp(8,1)"]


def test_a_changed_file_of_the_same_size_and_date_is_counted_anew(path):
    features(path)
    before = path.stat()
    tifffile.imwrite(path, pixels(1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(features(path), features(pixels(1)))


@pytest.mark.parametrize(
    "change", [{"block": 250}, {"stride": 30}, {"preparation": Preparation(invert=True)}]
)
def test_changed_settings_are_never_stale(path, change):
    features(path)
    np.testing.assert_array_equal(features(path, **change), features(pixels(), **change))


def test_an_exclusion_recounts_only_its_surroundings_and_hides_its_cells(path, counted):
    labels = np.zeros((52, 53), np.uint8)
    labels[10:15, 20:27] = EXCLUDED
    excluded = Mask(labels, (), (10, 10))
    features(path)
    found = features(path, excluded)
    assert len(counted) == 1
    np.testing.assert_array_equal(found, features(pixels(), excluded))
    assert np.flatnonzero(np.isnan(found[:, 0])).tolist() == [2 * 11 + 4]


@pytest.mark.parametrize(("rows", "entries"), [(5, 1), (40, 2)])
def test_only_a_large_exclusion_has_its_small_cells_cached(path, rows, entries):
    labels = np.zeros((52, 53), np.uint8)
    labels[10 : 10 + rows, 20:27] = EXCLUDED
    excluded = Mask(labels, (), (10, 10))
    for mask in (excluded, None, excluded):
        expected = features(pixels(), mask, cell=10)
        np.testing.assert_array_equal(features(path, mask, cell=10), expected)
    assert len(list(cache.cache_folder().iterdir())) == entries


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_entry_is_recomputed(path, seed):
    expected = features(path)
    (entry,) = cache.cache_folder().iterdir()
    rng, content = np.random.default_rng(seed), bytearray(entry.read_bytes())
    at = len(content) - 1 - rng.integers(300 if seed % 3 else len(content))
    content[at] ^= 0xFF
    entry.write_bytes(content if seed % 4 else content[:at])
    np.testing.assert_array_equal(features(path), expected)


def test_the_cache_is_bounded(path, monkeypatch):
    features(path)
    limit = 3 * next(cache.cache_folder().iterdir()).stat().st_size
    monkeypatch.setattr(cache, "LIMIT_BYTES", limit)
    monkeypatch.setattr(cache, "_room", {})
    for seed in range(1, 6):
        tifffile.imwrite(path, pixels(seed))
        features(path)
        assert 0 < sum(entry.stat().st_size for entry in cache.cache_folder().iterdir()) <= limit


def test_a_cache_that_cannot_be_written_costs_nothing_but_time(path, monkeypatch):
    monkeypatch.setenv("OCM_LBP_CACHE", str(path))
    np.testing.assert_array_equal(features(path), features(pixels()))


def test_two_processes_share_the_cache(path):
    code = (
        "import sys, shutil; from tests.features.test_cache import *\n"
        "expected = features(pixels())\n"
        "for turn in range(20):\n"
        "    assert np.array_equal(features(sys.argv[1]), expected)\n"
        "    if turn % 3 == 0: shutil.rmtree(cache.cache_folder(), ignore_errors=True)\n"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, path]) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
