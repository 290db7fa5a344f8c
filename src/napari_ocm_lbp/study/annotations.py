"""How annotation files meet a study: their classes, their names, and a row's label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from uuid import uuid4

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask, name_key, used_classes
from napari_ocm_lbp.files.annotation_reading import imported_mask_legend, named_classes
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.files.imported_masks import LegendEntry
from napari_ocm_lbp.files.masks import write_mask
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.study.classes import TissueClass, find_class, with_classes
from napari_ocm_lbp.study.file_names import ANNOTATIONS
from napari_ocm_lbp.study.rows import Problem, Row

_OWN_FILE = re.compile(
    rf"{ANNOTATIONS}/(?P<stem>[^/]*?)(-plane(?P<plane>\d+))?\.ocm-[0-9a-f]{{8}}\.(png|geojson|csv)"
)


def is_own_file(relative: str | None) -> bool:
    """Whether we made this annotation file, and so may replace it."""
    return bool(relative and _OWN_FILE.fullmatch(relative))


def new_file_name(row: Row, suffix: str) -> str:
    """A name under ``annotations/`` that no other image, plane or colleague will get."""
    plane = "" if row.plane is None else f"-plane{row.plane}"
    return f"{ANNOTATIONS}/{_stem(row)}{plane}.ocm-{uuid4().hex[:8]}{suffix}"


def named_after(file: str, rows: Sequence[Row]) -> Row | None:
    """A row for one of our files, if its name fits just one of the images in ``rows``."""
    if not (match := _OWN_FILE.fullmatch(file)):
        return None
    images = {
        Row(
            row.image,
            dataset=row.dataset,
            channel=row.channel,
            tiles=row.tiles,
            reslice=row.reslice,
        )
        for row in rows
        if _stem(row) == match["stem"]
    }
    plane = int(match["plane"]) if match["plane"] else None
    return replace(images.pop(), annotation=file, plane=plane) if len(images) == 1 else None


def _stem(row: Row) -> str:
    return re.sub(r"[^\w-]+", "_", PurePosixPath(row.image).stem)[:50]


def write_annotation(path: Path, annotation: Annotation, colors: Mapping[str, str]) -> None:
    if isinstance(annotation, Mask):
        write_mask(path, annotation, colors)
    else:
        write_regions(path, annotation, colors)


def legend_of(classes: Sequence[TissueClass]) -> tuple[LegendEntry, ...]:
    """What the values and colors of imported masks stand for."""
    return tuple(LegendEntry(c.name, c.value, c.color) for c in classes)


def unknown_labels(rows: Sequence[Row], classes: Sequence[TissueClass]) -> list[Problem]:
    """The labels that ``classes.csv`` does not list, which are most likely mistyped."""
    names = {name_key(c.name): c.name for c in classes}
    problems = []
    for row in rows:
        if row.label and name_key(row.label) not in names:
            close = get_close_matches(name_key(row.label), names, 1)
            advice = f"Did you mean '{names[close[0]]}'?" if close else "Correct it, or add it."
            problems.append(
                Problem(row, f"the label '{row.label}' is not in classes.csv. {advice}")
            )
    return problems


def complete_classes(
    folder: Path,
    rows: Sequence[Row],
    listed: Sequence[TissueClass],
    problems: list[Problem],
    notices: list[str],
) -> tuple[TissueClass, ...]:
    """``listed``, and then the classes that the rows and their annotations name."""
    names = dict.fromkeys(row.label for row in rows if row.label)
    files = {row.annotation: row for row in rows if row.annotation and not row.label}
    found: dict[LegendEntry, None] = {}
    classless = []
    has_values = any(c.value is not None for c in listed)
    for file, row in track(files.items(), "Reading annotations"):
        try:
            if (folder / file).is_file():
                named = named_classes(folder / file)
                names |= dict.fromkeys(named or ())
                if named == () and not is_own_file(file):
                    classless.append(file)
                if named is None and not has_values:
                    found |= dict.fromkeys(imported_mask_legend(folder / file, legend_of(listed)))
        except InputError as error:
            problems.append(Problem(row, str(error)))
    if classless:
        notices.append(
            f"{folder}: {len(classless)} annotations, such as {classless[0]}, name no class and "
            "give no samples. Unless they only exclude, give their rows a label."
        )
    unnamed = [
        TissueClass(entry.name, entry.color or "", value=entry.value)
        for entry in sorted(found, key=lambda entry: (entry.value or 0, entry.name))
        if not find_class(listed, entry.name)
    ]
    if listed:
        classes = with_classes([*listed, *unnamed], names)
        if added := ", ".join(f"'{c.name}'" for c in classes[len(listed) :]):
            notices.append(
                f"{folder}: annotations have classes that classes.csv does not list: {added}."
            )
        return classes
    return with_classes(unnamed, names)


def in_study_terms(annotation: Annotation, classes: Sequence[TissueClass]) -> Annotation:
    """Spell the annotation's classes as the study does, and drop unused ones that it lacks."""
    spellings = {name_key(c.name): c.name for c in classes}
    if isinstance(annotation, Mask):
        names = [spellings.get(name_key(name)) for name in annotation.classes]
        used = annotation.used_classes() if None in names else ()
        pairs = zip(annotation.classes, names, strict=True)
        return annotation.renamed(new or (old if old in used else None) for old, new in pairs)
    return tuple(
        replace(r, label=spellings.get(name_key(r.label), r.label)) if r.label else r
        for r in annotation
    )


def as_area(annotation: Annotation, row: Row, classes: Sequence[TissueClass]) -> Annotation:
    """The area that a row's label refers to: its class if that is marked, else all that is."""
    if not (label := row.label):
        return annotation
    used = set(used_classes(annotation))
    # Value 0 lies around the marked area, even where a class has it.
    marked = used - {c.name for c in classes if c.value == 0}
    if label not in used and len(others := marked & {c.name for c in classes}) > 1:
        raise InputError(
            f"{row.annotation} marks {' and '.join(sorted(others))}, but not {label}. "
            "Empty the label to use the annotation's own classes."
        )
    if isinstance(annotation, Mask):
        kept = {label} if label in used else marked
        area = annotation.renamed(label if name in kept else None for name in annotation.classes)
        return replace(area, classes=(label,))
    if label in used:
        return tuple(r for r in annotation if r.label == label or r.is_excluded)
    return tuple(r if r.is_excluded else replace(r, label=label) for r in annotation)
