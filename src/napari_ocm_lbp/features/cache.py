"""Counts on disk: bounded in size, safe to delete, and never stale."""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
import xxhash

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.counting import Counts
from napari_ocm_lbp.features.family import Features
from napari_ocm_lbp.files.writing import replacing

LIMIT_BYTES = 5_000_000_000

_room: dict[Path, int] = {}
"""How much this process may still write to a folder before it looks at the folder's size."""


def cache_folder() -> Path:
    """Where counts are kept. ``OCM_LBP_CACHE`` moves it."""
    root = os.environ.get("OCM_LBP_CACHE") or platformdirs.user_cache_dir("napari-ocm-lbp", False)
    return Path(root) / "counts"


def cached_counts(key: object, features: Features, count: Callable[[Features], Counts]) -> Counts:
    """The counts under ``key``, whose ``repr`` must name the pixels, their validity and the grid.

    ``count`` is asked only for the families that the entry lacks.
    """
    path = _path(key)
    arrays = _read(path)
    missing = tuple(family for family in features if family.key not in arrays)
    if missing or not arrays:
        counted = count(missing)
        arrays["valid"] = _narrowed(counted.valid)
        arrays |= {family.key: _narrowed(counts) for family, counts in counted.of.items()}
        _write(path, arrays)
    return Counts(arrays["valid"], {family: arrays[family.key] for family in features})


def cached_arrays(key: object, compute: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """Arrays that are only ever computed together."""
    path = _path(key)
    if not (arrays := _read(path)):
        _write(path, arrays := compute())
    return arrays


def cached_by_content(key: object, compute: Callable[[], Array]) -> Array:
    """An array whose ``key`` covers all its input and its code, so that it outlives an update."""
    path = _file_named(key)
    if not (arrays := _read(path)):
        _write(path, arrays := {"values": compute()})
    return arrays["values"]


def _path(key: object) -> Path:
    return _file_named((_code_hash(), key))


def _file_named(key: object) -> Path:
    name = xxhash.xxh3_128_hexdigest(repr(key).encode())
    return cache_folder() / f"{name}.npz"


def _narrowed(counts: Array) -> Array:
    return counts if counts.dtype.kind == "f" else counts.astype(np.min_scalar_type(counts.max()))


def _read(path: Path) -> dict[str, Array]:
    """An entry's arrays; none if it is absent or fails the zip's checksums."""
    try:
        with zipfile.ZipFile(path) as entry:
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(entry.open(name))
                for name in (entry.namelist() if entry.testzip() is None else ())
            }
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
        return {}
    with suppress(OSError):
        os.utime(path)
    return arrays


def _write(path: Path, arrays: dict[str, Array]) -> None:
    # A full or read-only disk costs speed, never the result.
    with suppress(InputError, OSError):
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **arrays)
        _room[path.parent] = _room.get(path.parent, 0) - path.stat().st_size
        if _room[path.parent] < 0:
            _room[path.parent] = LIMIT_BYTES // 10
            _trim(path.parent, LIMIT_BYTES - LIMIT_BYTES // 10)


def _trim(folder: Path, size: int) -> None:
    """Keep the entries that were used last. Another process may be doing the same."""
    stats = {}
    for entry in folder.iterdir():
        with suppress(OSError):
            stats[entry] = entry.stat()
    for entry in sorted(stats, key=lambda entry: -stats[entry].st_mtime_ns):
        size -= stats[entry].st_size
        if size < 0:
            with suppress(OSError):
                entry.unlink()


@cache
def _code_hash() -> str:
    """Changes with any code between a file and its counts."""
    package, digest = Path(__file__).parents[1], xxhash.xxh3_128()
    for folder in ("texture", "files", "endoscopy", "features"):
        for source in sorted((package / folder).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()
