"""Specimen names from a pattern of file names."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.rows import Row


def specimen_names(rows: Sequence[Row], pattern: str) -> list[str]:
    """Each row's specimen by a pattern such as ``{specimen}_*``, where ``*`` is any text.

    It is matched with the file's name less its extension; ``{specimen}/*`` takes the folder's.
    """
    if pattern.count("{specimen}") != 1 or pattern.count("*") > 4:
        raise InputError("The pattern needs {specimen} once and at most four *: {specimen}_*")
    parts = {"{specimen}": "([^/]+?)", "*": "[^/]*?"}
    pieces = re.split(r"(\{specimen\}|\*)", pattern.strip().replace("\\", "/"))
    rule = re.compile("".join(parts.get(piece) or re.escape(piece) for piece in pieces), re.I)
    names = []
    for row in rows:
        path = PurePosixPath(*PurePosixPath(row.image).parts[-1 - pattern.count("/") :])
        match = rule.fullmatch(str(path.parent / path.stem)) or rule.fullmatch(str(path))
        if not match:
            raise InputError(f"{path}: does not fit the pattern {pattern}.")
        names.append(match[1])
    return names
