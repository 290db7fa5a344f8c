"""What is held out together, as a rule one specimen, and the folds that such groups form."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import xxhash

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.family import columns_of
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.study.rows import DIAGNOSES
from napari_ocm_lbp.wording import listing

_CELLS_PER_CLASS = 30
_REGIONS_PER_CLASS = 150
"""The most samples of a class that stand for a group in the inner folds."""
_CELLS_PER_IMAGE = 200
"""The most cells that stand for an image when a novelty threshold is set."""
DENSE_SAMPLES = 500
"""The most windows of dense masks that one class of one specimen trains with."""
INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Group:
    """Samples that are never on both sides of a fold."""

    name: str
    images: tuple[ImageSamples, ...]
    seed: int
    diagnoses: Mapping[str, str] = field(default_factory=dict)
    """Of the specimens that it holds whole."""

    @cached_property
    def specimens(self) -> dict[str, list[ImageSamples]]:
        return by_specimen(self.images)

    @cached_property
    def labels(self) -> Array:
        return np.concatenate([image.labels for image in self.images])

    @cached_property
    def batch(self) -> Batch:
        return replace(specimen_batch(self.images, self.seed), specimen=self.name)

    @cached_property
    def window_batch(self) -> Batch:
        return replace(window_batch(self.images, self.seed), specimen=self.name)

    @cached_property
    def sample_counts(self) -> Array:
        """How many samples of each class it trains with, compressed copies aside."""
        originals = [replace(image, copies=()) for image in self.images]
        return np.bincount(specimen_batch(originals, self.seed).labels)

    @cached_property
    def probe(self) -> Batch:
        """A draw of the labelled samples, borders included. Each weighs as those it stands for."""
        rng, weights = np.random.default_rng(self.seed), np.zeros(len(self.labels))
        are_cells = any(image.are_cells for image in self.images)
        for label in np.unique(self.labels):
            members = np.flatnonzero(self.labels == label)
            drawn = rng.permutation(members)[
                : _CELLS_PER_CLASS if are_cells else _REGIONS_PER_CLASS
            ]
            weights[drawn] = len(members) / len(drawn)
        drawn = weights > 0
        features = np.concatenate([part.features for part in subsets(self.images, drawn)])
        return Batch(features, self.labels[drawn], self.name, weights[drawn])

    @cached_property
    def cell_probe(self) -> tuple[Array, Array]:
        """Which images have cells, and (images, cells, columns) from all over each of them."""
        maps = {
            place: image.plane.cells
            for place, image in enumerate(self.images)
            if image.plane and image.plane.cells.described.size
        }
        most = max((cells.described.size for cells in maps.values()), default=1)
        count = min(_CELLS_PER_IMAGE, most)
        shares = (np.arange(count) + np.random.default_rng(self.seed).random(count)) / count
        drawn = []
        for cells in maps.values():
            areas = np.cumsum(cells.valid_pixels.flat[cells.described])
            drawn.append(cells.features[cells.described[areas.searchsorted(shares * areas[-1])]])
        return np.array(list(maps), np.intp), np.array(drawn)


def batches_of(groups: Iterable[Group]) -> list[Batch]:
    """The batches of the groups that have samples to train on."""
    return [group.batch for group in groups if len(group.batch.labels)]


def trained_classes(groups: Iterable[Group]) -> Array:
    """The classes that the groups can teach, ascending."""
    labels = [batch.summary.labels for batch in batches_of(groups)]
    return np.unique(np.concatenate(labels)) if labels else np.zeros(0, np.intp)


def subsets(images: Sequence[ImageSamples], keep: Array) -> tuple[ImageSamples, ...]:
    """The images that are left by a mask over all their samples, laid end to end."""
    masks = np.split(keep, np.cumsum([len(image.labels) for image in images])[:-1])
    return tuple(e.subset(mask) for e, mask in zip(images, masks, strict=True) if mask.any())


def specimen_groups(samples: StudySamples, joined: Iterable[Iterable[str]] = ()) -> list[Group]:
    """A group for each specimen, and one for each set of specimens in ``joined``."""
    specimens, diagnoses = by_specimen(samples.images), samples.study.diagnoses
    together = {name: [name] for name in specimens}
    for names in joined:
        members = sorted({member for name in names for member in together[name]})
        together |= dict.fromkeys(members, members)
    return [
        Group(
            members[0],
            tuple(image for name in members for image in specimens[name]),
            samples.study.settings.seed,
            {name: diagnoses[name] for name in members if name in diagnoses},
        )
        # By name, so that the order of the rows does not change the folds.
        for members in sorted({tuple(members) for members in together.values()})
    ]


def whole_specimens(samples: StudySamples) -> tuple[list[Group], list[list[ImageSamples]]]:
    """The study's specimens, joined where they share an image, and the sets of such images."""
    duplicates = find_duplicates(samples)
    groups = specimen_groups(samples, [[image.specimen for image in same] for same in duplicates])
    return groups, duplicates


def by_specimen(images: Iterable[ImageSamples]) -> dict[str, list[ImageSamples]]:
    """The images of each specimen, in order of first appearance."""
    groups: dict[str, list[ImageSamples]] = {}
    for image in images:
        groups.setdefault(image.specimen, []).append(image)
    return groups


def with_copies(images: Sequence[ImageSamples]) -> list[ImageSamples]:
    return [*images, *(copy for image in images for copy in image.copies)]


def window_batch(images: Sequence[ImageSamples], seed: int) -> Batch:
    """One specimen's windows: those inside its regions, and those that masks label."""
    found = (image if image.are_cells else image.windows for image in with_copies(images))
    # The store renames only the images themselves when their specimen is edited.
    windows = [replace(each, specimen=images[0].specimen, copies=()) for each in found if each]
    return specimen_batch(windows or [images[0].subset(slice(0))], seed)


def specimen_batch(images: Sequence[ImageSamples], seed: int) -> Batch:
    """One specimen's trainable samples. The draw does not depend on any other specimen."""
    specimen, images = images[0].specimen, with_copies(images)
    labels = np.concatenate([image.labels for image in images])
    chosen = np.concatenate([image.trainable for image in images])
    dense = np.concatenate([image.trainable & image.is_dense for image in images])
    rng = np.random.default_rng([seed, zlib.crc32(specimen.encode())])
    for label in np.unique(labels[dense]):
        chosen[rng.permutation(np.flatnonzero(dense & (labels == label)))[DENSE_SAMPLES:]] = False
    weights = np.concatenate([image.weights for image in images])
    return Batch(
        _chosen_features(images, chosen),
        labels[chosen],
        specimen,
        weights[chosen],
        images[0].rooted,
    )


def _chosen_features(images: Sequence[ImageSamples], chosen: Array) -> Array:
    """Not a copy, if they are all that one image holds. The dock keeps both for each specimen."""
    first, *others = images
    if not others and np.array_equal(first.index[chosen], np.arange(len(first.vectors))):
        return first.vectors
    parts = np.split(chosen, np.cumsum([len(image.labels) for image in images])[:-1])
    pairs = zip(images, parts, strict=True)
    return np.concatenate([image.vectors[image.index[part]] for image, part in pairs])


def find_duplicates(samples: StudySamples) -> list[list[ImageSamples]]:
    """The sets of identical images that span several specimens, and so could span a fold."""
    features = samples.extraction.features
    # Only these operators are sure to show texture wherever there is any.
    texture = columns_of([e for e in features if not e.depends_on_scale] or features, features)
    alike: dict[str, list[ImageSamples]] = {}
    for image in samples.images:
        for key in _content_keys(image, texture):
            alike.setdefault(key, []).append(image)
    spanning = (tuple(same) for same in alike.values() if len({e.specimen for e in same}) > 1)
    return [list(same) for same in dict.fromkeys(spanning)]


def duplicates_text(duplicates: Sequence[Sequence[ImageSamples]]) -> str:
    sets = [
        " = ".join(dict.fromkeys(f"{image.row.image} ({image.specimen})" for image in same))
        for same in duplicates
    ]
    return listing(sets, "; ")


def _content_keys(image: ImageSamples, texture: Array) -> Iterator[str]:
    """The file's content and, to see through another file format, the features."""
    cells = image.plane.cells if image.plane else None
    vectors = cells.features if cells and cells.described.size else image.vectors
    # Blank images, whose histograms have one bin each, are alike whoever they came from.
    if ((vectors > 0) & (vectors < 1))[:, texture].any():
        yield xxhash.xxh3_128_hexdigest(np.ascontiguousarray(vectors).data)
        if image.fingerprint:
            yield image.fingerprint


@dataclass(frozen=True, eq=False)
class Fold:
    """Groups to fit on, and the others to score."""

    training: tuple[Group, ...]
    held_out: tuple[Group, ...]


def folds_of(groups: Sequence[Group], numbers: Array) -> list[Fold]:
    """The folds, given each group's fold number."""
    return [
        Fold(
            tuple(compress(groups, numbers != number)),
            tuple(compress(groups, numbers == number)),
        )
        for number in np.unique(numbers)
    ]


def assign_folds(groups: Sequence[Group], count: int, rng: np.random.Generator) -> Array:
    """A fold number for each group, stratified by class and diagnosis."""
    if len(groups) <= count:
        return np.arange(len(groups))
    traits = _traits(groups)
    # Groups with a rare trait go first, while there is still a fold without it.
    rarity = np.where(traits > 0, np.count_nonzero(traits, axis=0), np.inf).min(axis=1)
    loads, numbers = np.zeros((count, traits.shape[1])), np.zeros(len(groups), np.intp)
    for index in np.lexsort((rng.random(len(groups)), rarity)):
        # Each joins an empty fold, or else the one that holds the least of its own traits.
        crowding = np.where(loads[:, -1] > 0, loads @ traits[index], -1)
        tie_breaks = 1e-12 * rng.random(count)
        numbers[index] = (crowding + tie_breaks).argmin()
        loads[numbers[index]] += traits[index]
    return numbers


def inner_folds(groups: Sequence[Group], seed: int) -> list[Fold]:
    """Folds inside the training data, less those that leave fewer than two classes to learn."""
    folds = folds_of(groups, assign_folds(groups, INNER_FOLDS, np.random.default_rng(seed)))
    return [fold for fold in folds if len(trained_classes(fold.training)) > 1]


def _traits(groups: Sequence[Group]) -> Array:
    """Each group's share of each class's samples, of its holders, of each diagnosis, and of all."""
    classes = 1 + max(group.labels.max(initial=0) for group in groups)
    samples = np.array([np.bincount(group.labels, minlength=classes) for group in groups])
    diagnoses = [[[*group.diagnoses.values()].count(d) for d in DIAGNOSES] for group in groups]
    traits = np.column_stack([samples, samples > 0, diagnoses, np.ones(len(groups))])
    return np.asarray(traits / np.maximum(traits.sum(axis=0), 1))
