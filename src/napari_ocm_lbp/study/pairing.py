"""Pair images with their masks, outlines and ROIs by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from napari_ocm_lbp.files.opening import SUFFIXES

REGION_SUFFIXES = (".geojson", ".json", ".geojson.gz", ".json.gz", ".roi", ".zip", ".labeling")

_MARK = "(?:mask|label|annotation|seg|segmentation|gt|(?:ground.?)?truth|roi|roiset|stroke)s?"
_MARK_IN_NAME = re.compile(rf"[ _.-]+{_MARK}$|^{_MARK}[ _.-]+|(?<=\d){_MARK}$|^{_MARK}(?=\d)")
_MARK_FOLDER = re.compile(rf"(?:.*[ _-])?{_MARK}")
_IMAGE = r"(?:image|img|scan|frame|raw|original)s?"
_IMAGE_IN_NAME = re.compile(rf"[ _.-]+{_IMAGE}$|^{_IMAGE}[ _.-]*(?=\d)")
_ENDINGS = re.compile(f"({'|'.join(map(re.escape, (*SUFFIXES, *REGION_SUFFIXES, '.ome')))})+$")

_Key: TypeAlias = tuple[str, ...]


@dataclass
class Pairing:
    pairs: dict[Path, Path] = field(default_factory=dict)
    """Each image's annotation."""
    ambiguous: dict[Path, list[Path]] = field(default_factory=dict)
    """The annotations that fit several images, or whose image has several, with those images."""
    unpaired: list[Path] = field(default_factory=list)


def is_annotation_folder(name: str) -> bool:
    """Whether a folder's name, such as ``masks``, says that it holds annotations."""
    return bool(_MARK_FOLDER.fullmatch(name.casefold()))


def is_named_as_annotation(relative: Path) -> bool:
    """Whether a file's name, or one of its folders, says that it is an annotation."""
    return (
        relative.name.casefold().endswith(REGION_SUFFIXES)
        or bool(_MARK_IN_NAME.search(_stem(relative)))
        or any(map(is_annotation_folder, relative.parts[:-1]))
    )


def pair_annotations(images: Sequence[Path], candidates: Sequence[Path]) -> Pairing:
    """Pair ``scan.tif`` with ``scan_mask.png``, ``masks/scan.png`` or ``scan.geojson``.

    Equal names are told apart by their folders. What that leaves open is not guessed.
    """
    pairing, left = Pairing(), list(candidates)
    settled: set[Path] = set()
    names = {path: _MARK_IN_NAME.sub("", _stem(path)) for path in candidates}
    folders = {path: _folders(path) for path in (*images, *candidates)}
    deepest = max(map(len, folders.values()), default=0)
    # The second round finds 01_mask.png for 01_image.png.
    for image_name in (_stem, lambda path: _IMAGE_IN_NAME.sub("", _stem(path))):
        names |= {path: image_name(path) for path in images}
        for depth in range(deepest, -1, -1):
            keys = {path: (names[path], *folders[path][:depth]) for path in (*images, *left)}
            fitting = _grouped(images, keys)
            for key, files in _grouped(left, keys).items():
                if len(fitting[key]) == len(files) == 1 and fitting[key][0] not in settled:
                    pairing.pairs[fitting[key][0]] = files[0]
                elif fitting[key]:
                    pairing.ambiguous |= dict.fromkeys(files, fitting[key])
                settled.update(fitting[key])
            left = [path for path in left if not fitting[keys[path]]]
    pairing.unpaired = left
    return pairing


def _grouped(paths: Sequence[Path], keys: dict[Path, _Key]) -> defaultdict[_Key, list[Path]]:
    groups: defaultdict[_Key, list[Path]] = defaultdict(list)
    for path in paths:
        groups[keys[path]].append(path)
    return groups


def _stem(path: Path) -> str:
    """QuPath's ``scan.tif.geojson`` and ``scan.ome.tif`` both give ``scan``."""
    name = path.name.casefold()
    stem = _ENDINGS.sub("", name)
    return stem if stem != name or path.is_dir() else path.stem.casefold()


def _folders(path: Path) -> _Key:
    """The folders from the nearest up, without those that only tell images from annotations."""
    names = (name.casefold() for name in reversed(path.parts[:-1]))
    return tuple(n for n in names if not (is_annotation_folder(n) or re.fullmatch(_IMAGE, n)))
