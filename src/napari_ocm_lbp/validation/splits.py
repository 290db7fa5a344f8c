"""The ways to split a study: by specimen where it can be, and at random as in the papers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.family import reach_of
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.groups import (
    Fold,
    Group,
    assign_folds,
    folds_of,
    specimen_groups,
    subsets,
    trained_classes,
    whole_specimens,
)
from napari_ocm_lbp.validation.cohort import UNKNOWN, column_values
from napari_ocm_lbp.wording import counted, listing

Unit: TypeAlias = Literal["specimen", "image", "area", "random", "external"]

_ONE_SPECIMEN = (
    "This shows whether the classes can be told apart within that specimen. It cannot show how "
    "the model does on another specimen, patient or day, where it will usually do worse."
)
_FAR = 2**40
"""Beyond any image, in pixels."""


@dataclass(frozen=True, eq=False)
class Split:
    """The folds of every round, and the samples that each round scores once."""

    unit: Unit
    """What is held out."""
    groups: tuple[Group, ...]
    """Their samples, end to end, are the scored samples."""
    rounds: tuple[tuple[Fold, ...], ...]
    numbers: Array
    """(rounds, samples): the fold that holds out each sample."""
    notes: tuple[str, ...] = ()
    """They name no specimen or file."""
    duplicates: Sequence[Sequence[ImageSamples]] = ()
    column: str | None = None
    """Of ``study.csv``, if each of its values is a fold."""
    is_seen_before: bool = False
    """Whether a saved model was trained on some of these specimens."""

    def checked(self, folder: Path) -> "Split":
        """Refuse folds that leave nothing to tell apart."""
        taught = [len(trained_classes(fold.training)) for folds in self.rounds for fold in folds]
        if max(taught) < 2 or not min(taught) or not self.numbers.size:
            held_out = "sample" if self.unit == "random" else self.column or self.unit
            raise InputError(
                f"{folder}: with one {held_out} held out, fewer than two classes are left to "
                f"train on. Annotate each class in two or more {held_out}s."
            )
        return self


def honest_split(
    samples: StudySamples, tested: StudySamples, folds: int, rounds: int, column: str | None = None
) -> Split:
    """Hold out specimens or, if only one is labelled, its images or areas.

    ``tested`` is the same study, at the windows that held-out groups are scored with.
    With a ``column``, the specimens that share a value in it are held out together.
    """
    groups, duplicates = whole_specimens(samples)
    notes = []
    scored = groups
    if tested is not samples:
        scored = specimen_groups(tested, [group.specimens for group in groups])
    unit: Unit = "specimen"
    labelled = [index for index, group in enumerate(groups) if len(group.labels)]
    if len(labelled) == 1 and column is None:
        at = labelled[0]
        margin = reach_of(samples.extraction.features).margin
        unit, parts, scored_parts, note = _parts(groups[at], scored[at], margin, folds)
        groups = [*parts, *groups[:at], *groups[at + 1 :]]
        scored = [*scored_parts, *scored[:at], *scored[at + 1 :]]
        notes.append(note)
    twins = dict(zip(groups, scored, strict=True))
    seed = samples.study.settings.seed
    assigned = (
        [_folds_by_column(groups, column)]
        if column
        else [
            assign_folds(groups, folds, np.random.default_rng([seed, number]))
            for number in range(1 if len(groups) <= folds else rounds)
        ]
    )
    all_folds = tuple(
        tuple(
            replace(fold, held_out=tuple(twins[group] for group in fold.held_out))
            for fold in folds_of(groups, numbers)
        )
        for numbers in assigned
    )
    sizes = [len(group.labels) for group in scored]
    numbers = np.repeat(np.array(assigned, np.int16), sizes, axis=1)
    split = Split(unit, tuple(scored), all_folds, numbers, tuple(notes), duplicates, column)
    return split.checked(samples.study.folder)


def column_named(study: Study, wanted: str) -> str:
    """The heading of one of the study's extra columns, as a user may have typed it."""
    columns = {name_key(name): name for row in study.rows for name in row.extra}
    if (column := columns.get(name_key(wanted))) is None:
        choices = (
            f"Choose from: {listing(columns.values())}." if columns else "Add one, such as site."
        )
        raise InputError(f"study.csv has no extra column '{wanted}' to hold out. {choices}")
    return column


def _folds_by_column(groups: Sequence[Group], column: str) -> Array:
    values = iter(column_values(column, [image for group in groups for image in group.images]))
    held = [sorted({next(values) for _ in group.images}) for group in groups]
    for group, own in zip(groups, held, strict=True):
        who = listing(group.specimens, " and ")
        if len(own) > 1:
            raise InputError(
                f"The {column} of {who} is both {own[0]} and {own[1]}, which would put one "
                f"specimen on both sides of a fold. Give each specimen one {column}."
            )
        if own == [UNKNOWN]:
            raise InputError(f"{who} has no {column}. Fill in that column for every specimen.")
    names, numbers = np.unique(held, return_inverse=True)
    if len(names) < 2:
        raise InputError(f"Every specimen has the {column} {names[0]}, so none can be held out.")
    return numbers.ravel()


def random_split(samples: StudySamples, folds: int, rounds: int) -> Split:
    """Assign single samples to folds, class by class. Of overlapping windows, only one is used."""
    seed = samples.study.settings.seed
    groups = [
        Group(group.name, images, seed)
        for group in specimen_groups(samples)
        if (images := _without_overlap(group.images))
    ]
    images = tuple(image for group in groups for image in group.images)
    labels = np.concatenate([image.labels for image in images])
    folds = min(folds, len(labels))
    numbers, all_folds = np.zeros((rounds, len(labels)), np.int16), []
    for number, assigned in enumerate(numbers):
        shuffled = np.random.default_rng([seed, number]).random(len(labels))
        assigned[np.lexsort((shuffled, labels))] = np.arange(len(labels)) % folds
        parts = [Group(f"fold {k}", subsets(images, assigned == k), seed) for k in range(folds)]
        all_folds.append(tuple(folds_of(parts, np.arange(folds))))
    note = (
        "Optimistic: random folds put samples of one specimen on both sides, so the classifier "
        "is rewarded for recognizing specimens. Use this figure only to compare with papers "
        "that split this way."
    )
    split = Split("random", tuple(groups), tuple(all_folds), numbers, (note,))
    return split.checked(samples.study.folder)


def _without_overlap(images: Sequence[ImageSamples]) -> tuple[ImageSamples, ...]:
    kept = [image for image in images if len(image.labels) and not image.are_cells]
    planes: dict[tuple[str, str | None, int], list[ImageSamples]] = {}
    for image in images:
        if image.are_cells and len(image.labels):
            row = image.row
            planes.setdefault((row.image, row.dataset, row.plane or 0), []).append(image)
    for same in planes.values():
        kept += subsets(same, apart([image.boxes for image in same]))
    return tuple(kept)


def _parts(
    group: Group, scored: Group, margin: int, most: int
) -> tuple[Unit, list[Group], list[Group], str]:
    """Split the only labelled specimen, for training and for scoring alike."""
    # The planes of a stack lie over one another, and so do the copies of an image.
    originals = {e.row.image: e.fingerprint or e.row.image for e in group.images if len(e.labels)}
    files = sorted(set(originals.values()))
    if len(files) > 1 and len(group.specimens) == 1:

        def by_image(whole: Group) -> list[Group]:
            return [
                Group(
                    file,
                    tuple(e for e in whole.images if originals.get(e.row.image) == file),
                    whole.seed,
                )
                for file in files
            ]

        note = f"Only one specimen is labelled, so its images are held out. {_ONE_SPECIMEN}"
        return "image", by_image(group), by_image(scored), note
    areas = cut_areas(np.concatenate([image.boxes for image in group.images]), margin, most)
    if len(areas) < 2:
        raise InputError(
            f"{group.images[0].row.image}: the annotations lie too close together to hold any "
            "out. Annotate places that are more than a block apart, or add another specimen."
        )

    def by_area(whole: Group) -> list[Group]:
        return [
            Group(
                f"area {number}",
                tuple(e.subset(inside(e.boxes, area, margin)) for e in whole.images),
                whole.seed,
            )
            for number, area in enumerate(areas, 1)
        ]

    lost = len(scored.labels) - sum(len(part.labels) for part in by_area(scored))
    note = (
        f"Only one image is labelled, so it is split into {len(areas)} areas that share no pixel, "
        f"which leaves out {counted(lost, 'sample')} across their borders. {_ONE_SPECIMEN}"
    )
    return "area", by_area(group), by_area(scored), note


def cut_areas(boxes: Array, margin: int, most: int) -> list[Array]:
    """Up to ``most`` rectangles (top, left, bottom, right) that share out the samples' boxes.

    A box across a cut is lost, so the cutting stops before half of them are.
    """
    areas = [np.array([-_FAR, -_FAR, _FAR, _FAR])]
    while len(areas) < most:
        held = [inside(boxes, area, margin) for area in areas]
        fullest = int(np.argmax([each.sum() for each in held]))
        halves = _halves(areas[fullest], boxes[held[fullest]], margin)
        finer = [*areas[:fullest], *halves, *areas[fullest + 1 :]]
        kept = sum(inside(boxes, area, margin).sum() for area in finer)
        if not halves or (len(areas) > 1 and 2 * kept < len(boxes)):
            break
        areas = finer
    return areas


def inside(boxes: Array, area: Array, margin: int) -> Array:
    """Which boxes lie in ``area``, with the ``margin`` that operators read around them."""
    fits = (boxes[:, :2] - margin >= area[:2]) & (boxes[:, 2:] + margin <= area[2:])
    return np.asarray(fits.all(axis=1))


def apart(boxes: Sequence[Array]) -> Array:
    """A mask of boxes that do not overlap, taken first come, first served."""
    corners = np.concatenate(boxes)
    rows, columns = (
        np.unique(corners[:, axis::2], return_inverse=True)[1].reshape(-1, 2) for axis in (0, 1)
    )
    taken, kept = np.zeros((rows.max(), columns.max()), bool), np.zeros(len(corners), bool)
    for index, (top, bottom, left, right) in enumerate(np.hstack([rows, columns]).tolist()):
        if not (taken[top, left] or taken[top:bottom, left:right].any()):
            kept[index] = taken[top:bottom, left:right] = True
    return kept


def _halves(area: Array, boxes: Array, margin: int) -> list[Array]:
    """The cut that leaves the most boxes on its poorer side; none if that is no box."""
    best, halves = 0, []
    for axis in (0, 1):
        starts, ends = np.sort(boxes[:, axis]) - margin, np.sort(boxes[:, axis + 2]) + margin
        before = np.searchsorted(ends, ends, side="right")
        poorer = np.minimum(before, len(starts) - np.searchsorted(starts, ends))
        if poorer.max() > best:
            best, halves = poorer.max(), [area.copy(), area.copy()]
            halves[0][axis + 2] = halves[1][axis] = ends[poorer.argmax()]
    return halves
