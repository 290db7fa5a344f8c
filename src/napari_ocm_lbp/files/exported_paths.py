"""Paths as exports show them. An absolute one tells the user's name and how they file patients."""

import os
from collections.abc import Iterable
from pathlib import PurePath


def shortened(paths: Iterable[str]) -> dict[str, str]:
    """Each absolute path, from the last folder that all of those on its drive share."""
    by_drive: dict[str, list[str]] = {}
    for path in paths:
        if PurePath(path).is_absolute():
            by_drive.setdefault(PurePath(path).anchor, []).append(path)
    short: dict[str, str] = {}
    for same in by_drive.values():
        shared = os.path.commonpath([PurePath(path).parent for path in same])
        short |= {path: PurePath(path).relative_to(shared).as_posix() for path in same}
    return short
