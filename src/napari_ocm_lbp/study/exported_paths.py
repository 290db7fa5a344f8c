"""Paths as exports show them. An absolute one tells who the user is, and how they file patients."""

import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from napari_ocm_lbp.study.study import Study


class ExportedPaths:
    """Rewrites a text so that it holds no absolute path that the user did not type."""

    def __init__(
        self, typed: Iterable[str] = (), others: Iterable[str | Path] = (), out: Path | None = None
    ) -> None:
        """``typed`` paths keep their spelling. The ``others`` lose the folders that they share.

        ``out`` is a folder of results, which errors may name. Outside theirs, it goes by its name.
        """
        by_drive: dict[str, set[Path]] = {}
        for path in map(Path, others):
            if path.is_absolute():
                by_drive.setdefault(path.anchor, set()).add(path.parent)
        self._spellings: dict[str, str] = {}
        for folders in by_drive.values():
            shared = Path(os.path.commonpath(folders))
            self._spellings[shared.as_posix().rstrip("/") + "/"] = ""
            self._spellings[str(shared).rstrip(os.sep) + os.sep] = ""
        if out and not f"{out}{os.sep}".startswith(tuple(self._spellings)):
            self._spellings[f"{out}{os.sep}"] = f"{out.name}{os.sep}"
        for text in typed:
            self._spellings[str(Path(text).expanduser().absolute())] = str(Path(text))
        longest_first = sorted(self._spellings, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w.~/\\])({'|'.join(map(re.escape, longest_first))})")

    def __call__(self, text: str) -> str:
        if not self._spellings:
            return text
        return self._pattern.sub(lambda found: self._spellings[found[0]], text)


def picked_paths(study: Study) -> list[str]:
    """The absolute paths in the rows of a study that the dock may have written.

    A table that was made by hand has no format version beside it, and its paths are the user's.
    """
    try:
        is_ours = "version" in tomllib.loads(study.path_of("settings.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):
        is_ours = False
    files = (file for row in study.rows for file in (row.image, row.annotation) if is_ours)
    return [file for file in files if file and Path(file).is_absolute()]
