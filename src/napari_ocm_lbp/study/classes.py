"""The classes of a study: the templates, the defaults, and ``classes.csv``."""

import colorsys
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import get_args

from PIL import ImageColor

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import means_excluded, name_key
from napari_ocm_lbp.files.tables import (
    Spreadsheet,
    TableRow,
    means_empty,
    parse_number,
    read_table,
    rewrite_table,
)
from napari_ocm_lbp.study.near_misses import check_headings, near_column
from napari_ocm_lbp.study.roles import Role, mentions_tumor, role_by_name

_COLUMNS = ("name", "value", "color", "role", "merge_into", "description")
_SYNONYMS = {"class": "name", "class name": "name", "label": "name", "colour": "color"}
_LOOKALIKES = {
    "value": "(mask|pixel|label|gray|grey)(value|index|id)",
    "role": "(is)?(tumou?r|malignant|cancer)",
    "merge_into": "merged?(to|with)?",
}
_TYPED_ROLES: dict[str, Role] = {
    **dict.fromkeys(("tumor", "tumour", "carcinoma", "cancer", "malignant"), "tumor"),
    **dict.fromkeys(("benign", "normal", "healthy", "harmless", "tissue", "other"), "benign"),
    "background": "background",
}


@dataclass(frozen=True)
class TissueClass:
    """A class. ``value`` stands for it in imported masks; ``extra`` holds unknown columns."""

    name: str
    color: str
    role: Role | None = None
    """None if it is not known whether the class is a tumor."""
    value: int | None = None
    merge_into: str | None = None
    description: str = ""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    implied_role: Role | None = field(default=None, compare=False, repr=False)
    """What ``with_roles`` filled in. It is not saved, so that it follows what it came from."""

    @property
    def stated_role(self) -> Role | None:
        """The role, if it is the user's own word."""
        return None if self.role == self.implied_role else self.role


OCM_CLASSES = (
    TissueClass("background", "#ffffff", "background", description="No tissue"),
    TissueClass("carcinoma", "#0000ff", "tumor", description="Sheets and nests of tumor cells"),
    TissueClass("lobule", "#ff0000", "benign", description="Clusters of small, round glands"),
    TissueClass("stroma", "#00b000", "benign", description="Fibrous connective tissue"),
    TissueClass(
        "adipose", "#808080", "benign", description="Large, dark fat cells with bright walls"
    ),
)
"""The breast tissues of Wan et al., in the colors of their maps."""

NBI_CLASSES = (
    TissueClass("Group I", "#009e73", "benign", None, "normal", "Round pits, regular vessels"),
    TissueClass(
        "Group II",
        "#f0e442",
        "benign",
        None,
        "pre-cancer",
        "Villous or ridged pits, regular vessels",
    ),
    TissueClass("Group III", "#e69f00", "benign", None, "pre-cancer", "No pits, regular vessels"),
    TissueClass(
        "Group IV", "#cc33cc", "tumor", None, "cancer", "Distorted pits, irregular vessels"
    ),
)
"""Singh's grades of Barrett's mucosa, merged as Riaz et al. do."""

_TEMPLATE_ROLES = {(c.name, c.merge_into): c.role for c in NBI_CLASSES}
"""Format 1 saved the template's harmless groups without a role."""
_TEMPLATE_COLORS = {name_key(c.name): c.color for c in (*OCM_CLASSES, *NBI_CLASSES)}
_FIRST_COLORS = "#e69f00 #56b4e9 #009e73 #f0e442 #cc79a7 #0072b2 #d55e00 #7f3c8d #8c564b #b2df8a"


def find_class(classes: Iterable[TissueClass], name: str) -> TissueClass | None:
    """The class that ``name`` spells, in any letter case and with any spaces."""
    key = name_key(name)
    return next((c for c in classes if name_key(c.name) == key), None)


def is_placeholder(name: str) -> bool:
    """Whether a class is named for a value or a color of imported masks, and not for a tissue."""
    return bool(re.fullmatch(r"class \d+|color #\w{6}|foreground", name))


def with_roles(
    classes: Sequence[TissueClass], diagnosed_benign: Collection[str] = ()
) -> tuple[TissueClass, ...]:
    """Give the classes that have no stated role the one that is implied, if any.

    ``diagnosed_benign`` names the classes that the user's diagnoses show to be harmless.
    """
    stated = {name_key(c.name): c.stated_role for c in classes if c.stated_role}

    def implied(name: str) -> Role | None:
        # QuPath writes a derived class as "Tumor: Invasive".
        parent, _, own = name.rpartition(":")
        if not parent:
            return role_by_name(name)
        inherited = stated.get(name_key(parent)) or implied(parent)
        return inherited if inherited == "tumor" or not mentions_tumor(own) else None

    completed = []
    for tissue in classes:
        if not tissue.stated_role:
            role = implied(tissue.name) or _TEMPLATE_ROLES.get((tissue.name, tissue.merge_into))
            if role is None and tissue.name in diagnosed_benign and not mentions_tumor(tissue.name):
                role = "benign"
            tissue = replace(tissue, role=role, implied_role=role)
        elif tissue.implied_role:
            tissue = replace(tissue, implied_role=None)
        completed.append(tissue)
    return tuple(completed)


def roles_text(classes: Sequence[TissueClass]) -> str:
    """Such as "carcinoma (tumor); stroma, adipose (benign); other (no role)"."""
    parts = []
    for role in (*get_args(Role), None):
        if names := [c.name for c in classes if c.role == role]:
            parts.append(f"{', '.join(names)} ({role or 'no role'})")
    return "; ".join(parts)


def with_classes(classes: Sequence[TissueClass], names: Iterable[str]) -> tuple[TissueClass, ...]:
    """Add a class, in a color of its own, for each of ``names`` that is new."""
    known = {name_key(c.name): c for c in classes}
    for name in names:
        if (key := name_key(name)) not in known and not means_excluded(name):
            known[key] = TissueClass(" ".join(name.split()), "")
    limits.check(len(known), limits.CLASSES, "Classes in the study")
    return _colored(list(known.values()))


def _colored(classes: Sequence[TissueClass]) -> tuple[TissueClass, ...]:
    taken = {c.color for c in classes}
    spare = (color for color in _palette() if color not in taken)
    colored = []
    for tissue in classes:
        usual = _TEMPLATE_COLORS.get(name_key(tissue.name))
        color = tissue.color or (usual if usual and usual not in taken else next(spare))
        taken.add(color)
        colored.append(replace(tissue, color=color))
    return tuple(colored)


def _palette() -> Iterator[str]:
    yield from (color for color in _FIRST_COLORS.split() if color not in _TEMPLATE_COLORS.values())
    # Steps of the golden angle keep hues apart longest.
    for step in count():
        rgb = colorsys.hsv_to_rgb((0.5 + step * 0.381966) % 1, 0.7, 0.95 - 0.2 * (step % 3))
        yield "#" + bytes(round(255 * part) for part in rgb).hex()


def class_problems(classes: Sequence[TissueClass]) -> Iterator[tuple[int, str]]:
    """What is wrong with a list of classes, each with the index of the class."""
    names: set[str] = set()
    values: dict[int, str] = {}
    for index, tissue in enumerate(classes):
        key = name_key(tissue.name)
        if not key:
            yield index, "the class has no name."
        elif key in names:
            yield index, f"the class '{tissue.name}' is listed twice."
        elif means_excluded(key):
            yield index, f"'{tissue.name}' marks areas to leave out, and cannot be a class."
        if tissue.value in values:
            yield index, f"the value {tissue.value} already belongs to '{values[tissue.value]}'."
        names.add(key)
        if tissue.value is not None:
            values[tissue.value] = tissue.name


def _column_meant(heading: str) -> str | None:
    return near_column(heading, _COLUMNS, _SYNONYMS, _LOOKALIKES)


def read_classes(path: Path, problems: list[str]) -> tuple[TissueClass, ...]:
    """Read ``classes.csv``, and add what is wrong with it to ``problems``."""
    table = read_table(path, _COLUMNS, _SYNONYMS)
    problems += check_headings(path, table, _column_meant)
    records = table.records
    limits.check(len(records), limits.CLASSES, f"{path}: classes")
    faults: list[tuple[int, str]] = []
    classes = []
    for index, record in enumerate(records):
        found: list[str] = []
        classes.append(_parse(record, found))
        faults += [(index, fault) for fault in found]
    for index, fault in sorted([*faults, *class_problems(classes)]):
        problems.append(f"{path.name}, row {records[index].line}: {fault}")
    spellings = {name_key(c.name): c.name for c in classes}
    for index, tissue in enumerate(classes):
        if tissue.merge_into:
            merged = spellings.setdefault(name_key(tissue.merge_into), tissue.merge_into)
            classes[index] = replace(tissue, merge_into=merged)
    return _colored(classes)


def _parse(record: TableRow, faults: list[str]) -> TissueClass:
    cells = record.known
    color, value, typed_role = "", None, cells.get("role", "")
    if record.overflows:
        faults.append("it has more cells than the header.")
    if not means_empty(typed_role) and name_key(typed_role) not in _TYPED_ROLES:
        faults.append(f"role is '{typed_role}', but must be tumor, benign, background or empty.")
    if not means_empty(cells.get("value", "")):
        number = parse_number(cells["value"])
        if number is not None and number.is_integer() and 0 <= number <= 65535:
            value = int(number)
        else:
            faults.append(f"value is '{cells['value']}', but must be a whole number, 0 to 65535.")
    if "color" in cells:
        try:
            color = parse_color(cells["color"])
        except InputError as error:
            faults.append(str(error))
    name = " ".join(cells.get("name", "").split())
    role = _TYPED_ROLES.get(name_key(typed_role))
    merge_into, description = cells.get("merge_into"), cells.get("description", "")
    return TissueClass(name, color, role, value, merge_into, description, record.extra)


def parse_color(text: str) -> str:
    """A color as ``#rrggbb``, from that, a name, or three numbers."""
    spelled = text.replace(" ", "")
    if re.fullmatch(r"[0-9a-fA-F]{6}", spelled):
        spelled = f"#{spelled}"
    elif parts := re.fullmatch(r"\(?(\d+)[,; ]+(\d+)[,; ]+(\d+)\)?", text):
        spelled = f"rgb({','.join(parts.groups())})"
    try:
        return "#" + bytes(ImageColor.getrgb(spelled)[:3]).hex()
    except ValueError as error:
        raise InputError(f"color is '{text}', but must be like #3366cc or blue.") from error


def write_classes(path: Path, classes: Sequence[TissueClass], old: Path) -> None:
    """Write ``classes.csv``, in the layout of the file ``old``."""
    layout = Spreadsheet((), {"name": "name"})
    if old.exists():
        layout = read_table(old, _COLUMNS, _SYNONYMS)
    records = [
        {**{name: getattr(c, name) for name in _COLUMNS}, "role": c.stated_role, **c.extra}
        for c in classes
    ]
    if any(c.role is None for c in classes):
        # The empty cell shows where to answer.
        layout = replace(
            layout, headings={**layout.headings, "role": layout.headings.get("role", "role")}
        )
    rewrite_table(path, layout, records)
