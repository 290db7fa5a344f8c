import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array
import numpy as np
import pytest

import napari_ocm_lbp
from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.features.describing import describe, describe_blocks, pattern_map

IMAGE = np.random.default_rng(0).integers(0, 120, (600, 500), np.uint8)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("level", [0.1, 1 / 3, -7.7, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_flat_float_image_ties_everywhere(level, dtype):
    flat = np.full((300, 70), level, dtype)
    for operator in ["lbp(8,1)", "lbp(8,2.7)", "albp(8,3)", "sblbp(8,6)", "lmbp(8,2)"]:
        assert describe(flat, operator)[8] == 1
    assert np.flatnonzero(describe(flat, "clbp(8,2)")).tolist() == [8, 18, 21]


def test_32_neighbors_give_34_bins():
    assert describe(np.zeros((20, 20), np.uint8), "lbp(32,5)").tolist() == [0] * 32 + [1, 0]


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.astype(">u2"),
        lambda a: a.astype(">f4"),
        lambda a: a.astype(np.float16),
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        np.asfortranarray,
        read_only,
        lambda a: a.astype(np.int8) - 60,
        lambda a: a.astype(np.uint32) + (2**31 - 60),
        lambda a: a.astype(np.uint64) + (2**63 - 60),
        lambda a: a[None],
        lambda a: a[..., None],
        lambda a: np.dstack([a, a, a]),
        lambda a: np.dstack([a, a, a, 255 - a]),
        lambda a: dask.array.from_array(a, chunks=200),
    ],
)
def test_any_array_gives_the_counts_of_its_plain_copy(change):
    features = "integrated+ltp(8,1,5)+clbp(8,1)"
    np.testing.assert_array_equal(describe(change(IMAGE), features), describe(IMAGE, features))


def test_bool_is_zero_and_one():
    np.testing.assert_array_equal(describe(IMAGE > 60), describe((IMAGE > 60).astype(np.uint8)))


def test_several_threads_at_once():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(describe, [IMAGE] * 6))
    np.testing.assert_array_equal(results, [describe(IMAGE)] * 6)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork():
    expected = describe(IMAGE, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(describe, [IMAGE], {"threads": 2}).get(60)
    np.testing.assert_array_equal(result, expected)


def test_runs_where_nothing_can_be_written(tmp_path):
    package = tmp_path / "napari_ocm_lbp"
    source = Path(napari_ocm_lbp.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, so files stand where the cache folders would go.
    for blocked in (package / "texture/__pycache__", tmp_path / "home"):
        blocked.touch()
    home = str(tmp_path / "home")
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "HOME": home, "XDG_CACHE_HOME": home}
    env.pop("NUMBA_CACHE_DIR", None)
    code = (
        "import numpy, napari_ocm_lbp.features.describing as d;"
        "print(d.__file__, d.describe(numpy.zeros((9, 9), 'u1'), 'lbp(2,1)'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == f"{package / 'features/describing.py'} [0. 0. 1. 0.]"


def test_a_block_is_rounded_to_an_odd_multiple_and_the_user_is_told():
    with pytest.warns(Notice, match="using 150, not 140"):
        found = describe_blocks(IMAGE, "mlbp", block=140, stride=50)
    np.testing.assert_array_equal(found, describe_blocks(IMAGE, "mlbp", block=150, stride=50))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: describe(IMAGE[:30]), r"30 x 500 px image counts for sblbp\(8,18\)"),
        (lambda: describe(np.zeros((5, 50, 50))), r"got \(5, 50, 50\)"),
        (lambda: describe(np.zeros((0, 50))), "Expected one image"),
        (lambda: describe(IMAGE.astype(complex)), "complex"),
        (lambda: describe(IMAGE.astype(np.int64) << 50), "too many bits"),
        (lambda: describe(IMAGE, mask=IMAGE.T), r"\(500, 600\), but the image \(600, 500\)"),
        (lambda: describe(IMAGE, threads=0), "threads"),
        (lambda: describe_blocks(IMAGE, stride=0), "1 px or more"),
        (lambda: describe_blocks(np.zeros((2000, 2000), "u1"), "mlbp", 1, 1), "over the limit"),
        (lambda: pattern_map(IMAGE, "mlbp"), "one operator"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
