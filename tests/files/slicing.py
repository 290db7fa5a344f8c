"""Compare a lazy array with the plain one that it stands for."""

import pickle

import numpy as np


def assert_slices_equal(lazy, expected, trials=25):
    """The whole, a pickled copy and seeded random slices all equal NumPy's."""
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy[...], expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy))[...], expected)
    rng = np.random.default_rng(0)
    for _ in range(trials):
        key = tuple(_index(rng, size) for size in expected.shape)
        np.testing.assert_array_equal(lazy[key], expected[key], strict=True, err_msg=str(key))


def noise(shape, dtype=np.uint8):
    """Seeded values that use all of a byte, or two."""
    high = 256 if np.dtype(dtype).itemsize == 1 else 30000
    return np.random.default_rng(1).integers(0, high, shape).astype(dtype)


def _index(rng, size):
    if rng.random() < 0.15:
        return int(rng.integers(-size, size))
    start, stop = sorted(rng.integers(0, size + 1, 2).tolist())
    step = int(rng.choice([1, 1, 1, 2, 7, -1, -3]))
    return slice(start, stop + 1, step) if step > 0 else slice(stop, start, step)
