"""Tell whether two images hold the same pixels, without decoding them."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import xxhash

CLOCK_TICK_NS = 2_000_000_000
"""On the coarsest file systems, a second write within this time leaves the same stamp."""


@dataclass(frozen=True)
class Stamp:
    """A file as it was at one moment."""

    path: Path
    modified_ns: int
    state: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        stat = path.stat()
        return cls(path, stat.st_mtime_ns, (stat.st_size, stat.st_ctime_ns, stat.st_ino))

    def is_current(self) -> bool:
        return self.path.exists() and Stamp.of(self.path) == self


@dataclass(frozen=True)
class Origin:
    """The files that an image comes from, and what was done to their pixels since."""

    files: tuple[Stamp, ...]
    steps: tuple[str, ...] = ()

    @classmethod
    def of(cls, paths: Iterable[Path], *steps: str) -> "Origin":
        return cls(tuple(map(Stamp.of, paths)), steps)

    def then(self, step: str) -> "Origin":
        return replace(self, steps=(*self.steps, step))

    def is_current(self) -> bool:
        return all(file.is_current() for file in self.files)

    def fingerprint(self) -> str | None:
        """``None`` once a file has changed, as the image may then hold old pixels or new."""
        if not self.is_current():
            return None
        settled = time.time_ns() - CLOCK_TICK_NS
        contents = [
            _remembered_hash(file) if file.modified_ns < settled else file_hash(file.path)
            for file in self.files
        ]
        return xxhash.xxh3_128_hexdigest(repr((contents, self.steps)).encode())


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@lru_cache(maxsize=65536)
def _remembered_hash(stamp: Stamp) -> str:
    return file_hash(stamp.path)
