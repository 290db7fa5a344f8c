"""What is held out together: as a rule, one specimen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.samples import StudySamples
from napari_ocm_lbp.training.batches import by_specimen, specimen_batch
from napari_ocm_lbp.training.duplicates import duplicates_note, find_duplicates

_CELLS_PER_CLASS = 30
_REGIONS_PER_CLASS = 150
"""The most samples of a class that stand for a group in the inner folds."""
_CELLS_PER_IMAGE = 200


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
            place: image.cells
            for place, image in enumerate(self.images)
            if image.cells and image.cells.described.size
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
    labels = [batch.sums.labels for batch in batches_of(groups)]
    return np.unique(np.concatenate(labels)) if labels else np.zeros(0, np.intp)


def subset(image: ImageSamples, keep: Array) -> ImageSamples:
    """Some of an image's samples. A part has no verdict."""
    return replace(
        image,
        index=image.index[keep],
        labels=image.labels[keep],
        weights=image.weights[keep],
        trainable=image.trainable[keep],
        boxes=image.boxes[keep],
        cells=None,
        regions=None,
        frame=None,
    )


def subsets(images: Sequence[ImageSamples], keep: Array) -> tuple[ImageSamples, ...]:
    """The images that are left by a mask over all their samples, laid end to end."""
    masks = np.split(keep, np.cumsum([len(image.labels) for image in images])[:-1])
    return tuple(subset(*pair) for pair in zip(images, masks, strict=True) if pair[1].any())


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


def whole_specimens(samples: StudySamples) -> tuple[list[Group], list[str]]:
    """The study's specimens, joined where they share an image, and a note if any do."""
    duplicates = find_duplicates(samples.images)
    groups = specimen_groups(samples, [[image.specimen for image in same] for same in duplicates])
    return groups, [duplicates_note(duplicates)] if duplicates else []
