"""Bring annotations from other programs into a study, under the study's class names.

``plan_import`` finds what they mark, the user names that, and ``import_annotations`` saves a copy
of each in the study's terms. The originals are left as they are.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import (
    EXCLUDE,
    EXCLUDED,
    Annotation,
    Mask,
    Region,
    area_of,
    means_excluded,
)
from napari_ocm_lbp.files.annotation_reading import annotated_planes, named_classes
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.progress import advance, track
from napari_ocm_lbp.study.annotations import new_file_name, write_annotation
from napari_ocm_lbp.study.classes import (
    NBI_CLASSES,
    OCM_CLASSES,
    TissueClass,
    find_class,
    is_placeholder,
    with_classes,
)
from napari_ocm_lbp.study.pairing import REGION_SUFFIXES, pair_annotations
from napari_ocm_lbp.study.roles import Role
from napari_ocm_lbp.study.rows import Row, nearest_first
from napari_ocm_lbp.study.saving import Writer
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.row_files import place_among, source_of

ZERO, WHITE = "value 0", "value 255"
UNNAMED, OUTSIDE = "unnamed outlines", "outside the outlines"
_BAND_ROWS = 512


@dataclass(frozen=True)
class AnnotationSource:
    """One plane's annotation, which is read only when needed, as many would fill the memory."""

    name: str
    target: Row
    """Its image, by an absolute path, and its plane."""
    read: Callable[[Shape], Annotation]
    file: Path | None = None
    is_mask: bool = False
    """Known once it has been read."""


@dataclass(frozen=True)
class Mark:
    """A value, color or class name that the annotations hold."""

    key: str
    """Such as ``value 255``, ``color #ff0000`` or ``Tumor``."""
    share: float
    """Of the images' area, on average."""
    suggestion: str | None
    """The class that it most likely stands for."""


@dataclass(frozen=True, eq=False)
class AnnotationPlan:
    sources: tuple[AnnotationSource, ...]
    marks: tuple[Mark, ...]
    left_out: tuple[str, ...]
    """Why each of the other files is not taken."""
    taken: int
    """How many of the sources are for planes that have an annotation already."""


def plan_files(study: Study, paths: Sequence[Path], shown: Row | None = None) -> AnnotationPlan:
    """Pair files, or those in folders, with the study's images by name.

    A single file is for the row ``shown``, unless it is named after another image.
    """
    rows = {study.path_of(r.image).absolute(): replace(r, plane=None) for r in study.rows}
    images = {image.resolve() for image in rows}
    found = (file for path in paths for file in _files_in(path.absolute()))
    if not (files := [file for file in found if file.resolve() not in images]):
        raise InputError(f"{paths[0]}: holds no masks, outlines or ROIs.")
    pairing = pair_annotations(list(rows), files)
    is_single = len(paths) == 1 and not paths[0].is_dir()
    if shown and is_single and all(rows[image].image == shown.image for image in pairing.pairs):
        return plan_pairs(study, [(shown, files[0])])
    left_out = [f"{file.name}: no image has its name." for file in pairing.unpaired]
    left_out += [
        f"{file.name}: another file fits {fits[0].name} too."
        if len(fits) == 1
        else f"{file.name}: fits {len(fits)} images."
        for file, fits in pairing.ambiguous.items()
    ]
    pairs = [(rows[image], file) for image, file in sorted(pairing.pairs.items())]
    return plan_pairs(study, pairs, left_out)


def plan_pairs(
    study: Study, pairs: Iterable[tuple[Row, Path]], left_out: Iterable[str] = ()
) -> AnnotationPlan:
    """A file that does not say which planes it marks is for its row's own."""
    sources, left_out, classless = [], list(left_out), replace(study, classes=())
    for row, file in pairs:
        try:
            stack = study.image(replace(row, plane=None))
            planes = annotated_planes(file, stack) if stack.plane_count > 1 else None
        except InputError as error:
            left_out.append(str(error))
            continue
        if stack.plane_count > 1 and not planes and row.plane is None:
            left_out.append(f"{file.name}: names no slice. Show its slice, and import it alone.")
            continue
        for plane in planes or [row.plane]:
            # With a label, the many values of a mask of numbered objects are read as one area.
            linked = replace(row, annotation=file.as_posix(), plane=plane, label="any")
            read = partial(classless.read_annotation, linked)
            sources.append(AnnotationSource(file.name, target_of(study, row, plane), read, file))
    return plan_import(study, sources, left_out)


def target_of(study: Study, row: Row, plane: int | None) -> Row:
    """A row that stands for a plane of this row's file, wherever the study may move."""
    image = study.path_of(row.image).absolute().as_posix()
    file = Row(image, dataset=row.dataset, channel=row.channel, tiles=row.tiles)
    return replace(file, reslice=row.reslice, plane=plane)


def plan_import(
    study: Study, sources: Sequence[AnnotationSource], left_out: Iterable[str] = ()
) -> AnnotationPlan:
    """Read every source, to find what it marks and whether it fits its image."""
    usable, left_out, taken = [], list(left_out), 0
    shares: dict[str, float] = {}
    own = _rows_by_plane(study)
    for source in track(sources, "Reading annotations"):
        rows = [study.rows[index] for index in own.get(source_of(source.target), ())]
        try:
            if any(row.label for row in rows):
                raise InputError(f"{source.name}: its image has a label. Empty that first.")
            shape = study.image(source.target).shape
            annotation = source.read(shape)
        except InputError as error:
            left_out.append(str(error))
            continue
        usable.append(replace(source, is_mask=isinstance(annotation, Mask)))
        found = _shares(annotation, shape)
        taken += any(_has_other_annotation(study, row, source) for row in rows)
        shares |= {key: shares.get(key, 0) + share for key, share in found.items()}
    if not usable:
        raise InputError(" ".join(["Nothing can be imported.", *left_out[:3]]))
    marks = (
        Mark(key, shares[key] / len(usable), _suggestion(key, shares, study.classes))
        for key in sorted(shares, key=lambda key: (key in (UNNAMED, OUTSIDE), len(key), key))
    )
    return AnnotationPlan(tuple(usable), tuple(marks), tuple(left_out), taken)


def import_annotations(
    study: Study,
    plan: AnnotationPlan,
    names: Mapping[str | int, str | None] | None = None,
    roles: Mapping[str, Role | None] | None = None,
    overwrite: bool = False,
) -> Study:
    """Save the planned annotations as one edit.

    Parameters
    ----------
    names
        The class of each mark, by its key or its value: a name, ``Exclude``, or None to leave it
        unlabelled. The others get their suggestion.
    roles
        By class name.
    overwrite
        Whether to replace the annotations that images have. Otherwise those images are passed by.
    """
    chosen = _chosen_names(plan, names or {})
    study = _unlinked(study, plan, chosen.values())
    classes = with_classes(study.classes, filter(None, chosen.values()))
    for name, role in (roles or {}).items():
        if (tissue := find_class(classes, name)) is None:
            raise InputError(f"'{name}' is given a role, but is no class.")
        classes = tuple(replace(c, role=role) if c is tissue else c for c in classes)
    study = replace(study, classes=classes)
    chosen = {key: name and _spelled(name, classes) for key, name in chosen.items()}
    rows, writers = list(study.rows), dict[str, Writer]()
    own, added = _rows_by_plane(study), []

    def write(number: int, source: AnnotationSource, path: Path) -> None:
        advance("Importing annotations", number, len(plan.sources))
        shape = study.image(source.target).shape
        write_annotation(path, _named(source.read(shape), chosen, shape), study.colors)

    for number, source in enumerate(plan.sources):
        indices = own.get(source_of(source.target), [])
        if any(rows[index].annotation for index in indices) and not overwrite:
            continue
        file = new_file_name(source.target, ".png" if source.is_mask else ".geojson")
        writers[file] = partial(write, number, source)
        for index in indices:
            rows[index] = replace(rows[index], annotation=file if index == indices[0] else None)
        if not indices:
            added.append(replace(_new_row(study, source.target), annotation=file))
    if not writers:
        raise InputError("These images have annotations already, and those are kept.")
    for row in added:
        rows.insert(place_among(rows, row), row)
    return replace(study, rows=tuple(rows)).save(files=writers)


def _has_other_annotation(study: Study, row: Row, source: AnnotationSource) -> bool:
    return bool(row.annotation) and study.path_of(row.annotation or "") != source.file


def _unlinked(study: Study, plan: AnnotationPlan, names: Iterable[str | None]) -> Study:
    """Without the rows' links to the originals, and without the classes that only stood in."""
    files = {source.file for source in plan.sources}
    rows = tuple(
        replace(row, annotation=None) if study.path_of(row.annotation or "") in files else row
        for row in study.rows
    )
    study = replace(study, rows=rows)
    wanted = {tissue.name for name in names if (tissue := find_class(study.classes, name or ""))}
    used = wanted | classes_in_use(study)
    is_template = study.classes in (OCM_CLASSES, NBI_CLASSES) and not used
    kept = (
        c for c in study.classes if c.name in used or not (is_template or is_placeholder(c.name))
    )
    return replace(study, classes=tuple(kept))


def classes_in_use(study: Study) -> set[str]:
    """Those that a label or an annotation needs. A file that cannot tell may need any."""
    names = {row.label for row in study.rows if row.label}
    for file in {row.annotation for row in study.rows if row.annotation and not row.label}:
        try:
            named = named_classes(study.path_of(file))
        except InputError:
            named = None
        if named is None:
            return {tissue.name for tissue in study.classes}
        names.update(named)
    return {tissue.name for name in names if (tissue := find_class(study.classes, name))}


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in sorted(path.rglob("[!.]*")) if file.is_file())
    return [f for f in files if is_image_file(f) or f.name.lower().endswith(REGION_SUFFIXES)]


def _rows_by_plane(study: Study) -> dict[object, list[int]]:
    indices: dict[object, list[int]] = {}
    for index, row in enumerate(study.rows):
        indices.setdefault(source_of(target_of(study, row, row.plane)), []).append(index)
    return indices


def _new_row(study: Study, target: Row) -> Row:
    """For a plane that has no row, with the specimen of the nearest that has."""
    file = replace(target, plane=None)
    rows = [row for row in study.rows if target_of(study, row, None) == file]
    if not rows:
        raise InputError(f"{target.image}: is no longer in the study.")
    near = nearest_first(rows, target.plane)[0]
    kept = {name: getattr(near, name) for name in ("image", "specimen", "diagnosis", "extra")}
    return replace(target, **near.sizes, **kept)


def _keys(mask: Mask) -> dict[int, str]:
    """The key of each label. The readers' stand-ins for names become the values themselves."""
    names = (WHITE if name == "foreground" else name for name in mask.classes)
    keys = {
        label: re.sub(r"^class (?=-?\d+$)", "value ", name) for label, name in enumerate(names, 1)
    }
    return {0: ZERO, EXCLUDED: WHITE, **keys}


def _shares(annotation: Annotation, shape: Shape) -> dict[str, float]:
    shares: dict[str, float] = defaultdict(float)
    if isinstance(annotation, Mask):
        labels = annotation.labels
        bands = (labels[top : top + _BAND_ROWS] for top in range(0, len(labels), _BAND_ROWS))
        counts = np.sum([np.bincount(band.ravel(), minlength=256) for band in bands], axis=0)
        for label, key in _keys(annotation).items():
            shares[key] += counts[label] / labels.size
    else:
        for region in annotation:
            shares[region.label or UNNAMED] += region.geometry.area / (shape[0] * shape[1])
        shares[OUTSIDE] = max(0, 1 - sum(shares.values()))
    return {key: share for key, share in shares.items() if share}


def _suggestion(key: str, keys: Iterable[str], classes: Sequence[TissueClass]) -> str | None:
    for tissue in (c for c in classes if not is_placeholder(c.name)):
        if key in (f"value {tissue.value}", f"color {tissue.color}"):
            return tissue.name
    # Beside other values, 255 customarily marks what is to be ignored.
    if means_excluded(key) or (key == WHITE and set(keys) - {ZERO, WHITE}):
        return EXCLUDE
    is_name = key not in (UNNAMED, OUTSIDE) and not key.startswith(("value ", "color #"))
    return _spelled(key, classes) if is_name else None


def _spelled(name: str, classes: Sequence[TissueClass]) -> str:
    tissue = find_class(classes, name)
    return EXCLUDE if means_excluded(name) else tissue.name if tissue else name


def _chosen_names(
    plan: AnnotationPlan, names: Mapping[str | int, str | None]
) -> dict[str, str | None]:
    chosen = {mark.key: mark.suggestion for mark in plan.marks}
    for given, name in names.items():
        if (key := f"value {given}" if isinstance(given, int) else given) not in chosen:
            raise InputError(f"The annotations hold no {key}, only: {', '.join(chosen)}.")
        chosen[key] = " ".join((name or "").split()) or None
    if not any(chosen.values()):
        raise InputError(f"Give a class to at least one of: {', '.join(chosen)}.")
    return chosen


def _named(annotation: Annotation, names: Mapping[str, str | None], shape: Shape) -> Annotation:
    if not isinstance(annotation, Mask):
        regions = [replace(each, label=names.get(each.label or UNNAMED)) for each in annotation]
        if names.get(OUTSIDE):
            inside = shapely.union_all([each.geometry for each in regions])
            if rest := area_of(shapely.box(0, 0, shape[1], shape[0]).difference(inside)):
                regions.append(Region(rest, names[OUTSIDE]))
        return tuple(each for each in regions if each.label)
    classes = tuple(dict.fromkeys(name for name in names.values() if name not in (None, EXCLUDE)))
    numbers = {None: 0, EXCLUDE: EXCLUDED} | {name: k for k, name in enumerate(classes, 1)}
    table = np.zeros(256, np.uint8)
    for label, key in _keys(annotation).items():
        table[label] = numbers[names.get(key)]
    # With a class for the unpainted rest, strokes have become whole areas.
    strokes = annotation.strokes and not names.get(ZERO)
    return Mask(table[annotation.labels], tuple(map(str, classes)), annotation.scale, strokes)
