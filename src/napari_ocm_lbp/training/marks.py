"""Marks of what a model was trained on, to notice when its test is not external.

A name is easily guessed from its full hash. So a specimen's hash is cut so short that one in 16 to
32 of all possible names matches some training specimen. Hospitals also number their patients
alike, so a match counts in full only if the two specimens look alike as well.
"""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.learning.scaling import squared_distances
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.training.groups import by_specimen

_IMAGE_DIGITS = 12
_MOST_IMAGES = 100_000
_MOST_SPECIMENS = 5000
_NAMES_PER_MATCH = 16
_LOOK_BITS = 64
_VECTORS_PER_IMAGE = 100
_FALSE_ALARMS = 0.005
"""For each of the two tests: on the names, and on the looks."""


@dataclass(frozen=True)
class SeenSpecimens:
    """Those whose names match the training's. About one in 20 of any names does, by luck."""

    names: tuple[str, ...]
    look_alike: bool


def training_marks(model: Model, images: Sequence[ImageSamples]) -> dict[str, Any]:
    """For ``Model.training``. The model reads the columns of ``images``."""
    hashes = sorted({_image_hash(image) for image in images if image.fingerprint})
    marks: dict[str, Any] = {"image_hashes": " ".join(hashes[:_MOST_IMAGES])}
    if looks := _looks(model, [image for image in images if len(image.labels)]):
        bits = math.ceil(math.log2(_NAMES_PER_MATCH * len(looks)))
        pairs = sorted(f"{_name_hash(name, bits):x}:{look:x}" for name, look in looks.items())
        marks |= {"specimen_hash_bits": bits, "specimen_marks": " ".join(pairs)}
    return marks


def seen_images(model: Model, images: Sequence[ImageSamples]) -> list[ImageSamples]:
    """Those that the model was trained on."""
    hashes = set(str(model.training.get("image_hashes", "")).split())
    return [image for image in images if _image_hash(image) in hashes]


def seen_specimens(model: Model, images: Sequence[ImageSamples]) -> SeenSpecimens | None:
    """None if luck explains how many names match, and how alike those specimens look."""
    from scipy import stats  # slow to import

    bits, trained_names, trained_looks = _stored_marks(model)
    if not (bits and (looks := _looks(model, images))):
        return None
    matches = np.array([_name_hash(name, bits) for name in looks])[:, None] == trained_names
    if not (names := tuple(name for name, row in zip(looks, matches, strict=True) if row.any())):
        return None
    differences = np.array([*looks.values()], np.uint64)[:, None] ^ trained_looks
    distances = np.unpackbits(differences[..., None].view(np.uint8), axis=2).sum(axis=2)
    # Unrelated looks differ in half of their bits, give or take at least what coin tosses do.
    others = distances[~matches] if not matches.all() else np.array([_LOOK_BITS / 2])
    error = max(others.std(), math.sqrt(_LOOK_BITS) / 2) / math.sqrt(matches.sum())
    look_alike = stats.norm.cdf(distances[matches].mean(), others.mean(), error) <= _FALSE_ALARMS
    by_luck = stats.binom.sf(len(names) - 1, len(looks), len(set(trained_names)) / 2**bits)
    return (
        SeenSpecimens(names, bool(look_alike)) if look_alike or by_luck <= _FALSE_ALARMS else None
    )


def _stored_marks(model: Model) -> tuple[int, Array, Array]:
    """The length of the names' hashes, those hashes, and the looks; 0 if the model has none."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        pairs = [mark.split(":") for mark in str(model.training["specimen_marks"]).split()]
        numbers = [[int(part, 16) for part in pair] for pair in pairs[:_MOST_SPECIMENS]]
        names, looks = np.array(numbers, np.uint64).T
        if 0 < (bits := int(model.training["specimen_hash_bits"])) <= 32:
            return bits, names, looks
    return 0, np.zeros(0), np.zeros(0)


def _looks(model: Model, images: Sequence[ImageSamples]) -> dict[str, int]:
    """For each named specimen, 64 bits that say in which way it differs from the classes' means.

    They are the signs of random projections, so alike specimens share most of them.
    """
    detector, looks = model.novelty, {}
    # This generator's numbers are the same in every version of NumPy.
    directions = np.random.RandomState(0).normal(size=(len(detector.columns), _LOOK_BITS))
    named = by_specimen(image for image in images if image.row.specimen)
    for name in sorted(named)[:_MOST_SPECIMENS]:
        if len(vectors := np.concatenate([_vectors(image) for image in named[name]])):
            points = detector.whitened(vectors)
            nearest = squared_distances(points, detector.means).argmin(axis=1)
            offset = (points - detector.means[nearest]).mean(axis=0)
            looks[name] = int.from_bytes(np.packbits(offset @ directions > 0).tobytes())
    return looks


def _vectors(image: ImageSamples) -> Array:
    """Some of its samples' features or, without samples, of its cells'."""
    vectors, rows = image.vectors, image.index
    if image.plane and not len(rows):
        vectors, rows = image.plane.cells.features, image.plane.cells.described
    return np.asarray(vectors[rows[:: 1 + len(rows) // _VECTORS_PER_IMAGE]])


def _image_hash(image: ImageSamples) -> str:
    return (image.fingerprint or "")[:_IMAGE_DIGITS]


def _name_hash(name: str, bits: int) -> int:
    return int.from_bytes(hashlib.sha256(name_key(name).encode()).digest()[:4]) >> (32 - bits)
