"""The settings of a study, and ``settings.toml``."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import tomlkit
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from tomlkit.exceptions import TOMLKitError

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError, check_version, reading_from
from napari_ocm_lbp.features.extraction import (
    MOST_SMOOTHING,
    Detail,
    Extraction,
    block_and_stride,
    usual_block,
)
from napari_ocm_lbp.features.feature_text import DEFAULT_FEATURES, parse_features
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.files.tables import heading_key, read_text
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.study.near_misses import near_miss

FORMAT_VERSION = 2


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


_Number = BeforeValidator(_not_a_switch)
_Lowercase = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
_Count = Annotated[int, Field(ge=1), _Number]
_Name = Annotated[str, Field(pattern=r"\S")]


@dataclass(frozen=True)
class Settings:
    """How a study is analyzed. None leaves the choice to the caller.

    Each field is a key of ``settings.toml``, and pydantic holds its value to its annotation.
    """

    kind: Annotated[Literal["ocm", "nbi"], _Lowercase] = "ocm"
    features: _Name | None = None
    classifier: Annotated[_Name, _Lowercase] | None = None
    classifier_options: Mapping[str, Annotated[int | float, _Number]] = field(
        default_factory=dict, hash=False
    )
    select: _Count | None = None
    """Keep this many of the best columns."""
    block: _Count | None = None
    stride: _Count | None = None
    detail: Annotated[Detail, _Lowercase] | None = None
    smoothing: Annotated[float, Field(ge=0, le=MOST_SMOOTHING), _Number] | None = None
    """Of a fine map."""
    seed: Annotated[int, Field(ge=0), _Number] = 0
    sensitivity: Annotated[float, Field(gt=0, le=1), _Number] | None = None
    min_focus: Annotated[float, Field(ge=0), _Number] = 0.8
    """As a share of a block's area."""
    min_confidence: Annotated[float, Field(ge=0, le=1), _Number] = 0.0
    weight_by_confidence: bool = False
    mask_artifacts: bool = True
    """Leave out the surround and glare of NBI frames."""
    field_width: Annotated[int, Field(ge=32, le=8192), _Number] | None = None
    """The width in pixels that the field of view of NBI frames is brought to."""
    preparation: Preparation = field(default_factory=Preparation)
    network: _Name | None = None
    """A name on the Hugging Face hub, or a folder, in the place of DINOv2-small."""

    def __post_init__(self) -> None:
        faults = []
        for name, validator in _validators().items():
            try:
                object.__setattr__(self, name, validator.validate_python(getattr(self, name)))
            except ValidationError as error:
                faults.append(_fault(name, error))
        if faults:
            raise InputError(" ".join(faults))

    def extraction(self, shapes: Sequence[Shape], tiles: bool = False) -> Extraction:
        """Fill in what is left open, for images of these shapes.

        ``tiles`` says that the images are labelled as wholes.
        """
        text = DEFAULT_FEATURES if self.features in (None, "auto") else self.features
        return Extraction(
            parse_features(text),
            *block_and_stride(self.block, self.stride, usual_block(shapes, self.kind, tiles)),
            self.preparation,
            self.kind == "nbi" and self.mask_artifacts,
        )

    def to_data(self) -> dict[str, Any]:
        """The settings as plain data for JSON or TOML, without those that are None."""
        data: dict[str, Any] = to_jsonable_python(self)
        for table in (data, data["preparation"]):
            for key in [key for key, value in table.items() if value is None]:
                del table[key]
        return data


NBI_PAPER_METHOD = {"features": "ish", "classifier": "svm"}
"""The method of Riaz et al., for ``dataclasses.replace(settings, **NBI_PAPER_METHOD)``."""


@cache
def _validators() -> dict[str, TypeAdapter[Any]]:
    """One for each field, since a pydantic dataclass could not raise an ``InputError``."""
    finite = ConfigDict(allow_inf_nan=False)
    return {
        name: TypeAdapter(hint, config=None if hint is Preparation else finite)
        for name, hint in get_type_hints(Settings, include_extras=True).items()
    }


def _fault(name: str, error: ValidationError) -> str:
    fault = error.errors()[-1]
    place = ".".join([name, *map(str, fault["loc"][:1])])
    rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if fault["type"] == "string_pattern_mismatch":
        rule = "must be a name"
    joint = ", but " if rule.startswith("must") else ": "
    return f"{place} is {fault['input']!r}{joint}{rule.partition(', unable')[0].rstrip('.')}."


_KEYS = ("version", *(each.name for each in fields(Settings)))
_PREPARATION_KEYS = tuple(each.name for each in fields(Preparation))
_OTHER_NAMES = {
    "modality": "kind",
    "feature set": "features",
    "block size": "block",
    "window": "block",
    "window size": "block",
    "step": "stride",
    "stride size": "stride",
    "cell size": "stride",
    "random seed": "seed",
    "random state": "seed",
    "target sensitivity": "sensitivity",
    "minimum focus": "min_focus",
    "options": "classifier_options",
    "preprocessing": "preparation",
    "inverted": "invert",
    "log scale": "log",
}
_NO_SETTINGS = {
    "pixel size um": "Give it in the column pixel_size_um of study.csv.",
    "z step um": "Give it in the column z_step_um of study.csv.",
    "reslice": "Give it in the column reslice of study.csv.",
    "channel": "Give it in the column channel of study.csv.",
    "planes": "Give them in the column planes of study.csv.",
    "threshold": "Write sensitivity, which it is fitted to, or predict with --threshold.",
}


def read_settings(path: Path, problems: list[str]) -> tuple[Settings, int]:
    """The settings and the study's format version. What is wrong is added to ``problems``."""
    document = _read_document(path).unwrap()
    values = _known(document, _KEYS)
    version = values.pop("version", 1)
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: version is {version!r}, but must be a whole number from 1.")
    with reading_from(path):
        check_version(version, FORMAT_VERSION)
    problems += [f"{path.name}: {fault}" for fault in _key_faults(path, document)]
    if isinstance(values.get("preparation"), dict):
        values["preparation"] = _known(values["preparation"], _PREPARATION_KEYS)
    try:
        return Settings(**values), version
    except InputError as error:
        problems.append(f"{path.name}: {error}")
        return Settings(), version


def _read_document(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(read_text(path))
    except TOMLKitError as error:
        raise InputError(f"{path}: is not valid TOML ({error}).") from error


def _known(table: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    typed = {heading_key(key): value for key, value in table.items()}
    return {key: typed[heading_key(key)] for key in keys if heading_key(key) in typed}


def _key_faults(path: Path, table: Mapping[str, Any], heading: str = "") -> Iterator[str]:
    """The keys that were meant as settings, but are mistyped, misplaced or repeated."""
    own = {"": _KEYS, "preparation": _PREPARATION_KEYS}.get(heading_key(heading), ())
    seen: set[str] = set()
    for key, value in table.items():
        meant = near_miss(key, [*_KEYS, *_PREPARATION_KEYS, *_OTHER_NAMES, *_NO_SETTINGS])
        meant = _OTHER_NAMES.get(meant or "", meant)
        if meant in own and heading_key(meant) == heading_key(key):
            if meant in seen:
                yield f"{meant} is there twice."
            seen.add(meant)
        elif meant in _NO_SETTINGS:
            yield f"'{key}' is not a setting. {_NO_SETTINGS[meant]}"
        elif meant in own:
            yield f"'{key}' is not a setting. Write {meant}."
        elif meant in _PREPARATION_KEYS:
            yield f"'{key}' has no effect where it is. Write {meant} under [preparation]."
        elif meant and meant != "version":
            yield f"'{key}' has no effect under [{heading}]. Write {meant} above the first [table]."
        elif own and not isinstance(value, dict):
            tell(f"{path}: '{key}' is not a setting, and has no effect.")
        if isinstance(value, dict) and not heading and (meant is None or meant in seen):
            yield from _key_faults(path, value, key)


def write_settings(path: Path, settings: Settings, old: Path) -> None:
    """Write ``settings.toml``, with the comments and unknown keys of the file ``old``."""
    document = _read_document(old) if old.exists() else tomlkit.document()
    _update(document, {"version": FORMAT_VERSION, **settings.to_data()}, _KEYS)
    write_text(path, tomlkit.dumps(document))


def _update(table: Any, data: Mapping[str, Any], ours: Sequence[str]) -> None:
    """Make the keys ``ours`` in a TOML table equal to ``data``, touching only what differs."""
    spelled = {heading_key(key): key for key in table}
    for name in ours:
        key, value = spelled.get(heading_key(name), name), data.get(name)
        if value is None or (value == {} and key not in table):
            table.pop(key, None)
        elif isinstance(value, dict) and isinstance(table.get(key), Mapping):
            inner = _PREPARATION_KEYS if name == "preparation" else table[key]
            _update(table[key], value, list(dict.fromkeys([*inner, *value])))
        elif table.get(key) != value:
            table[key] = value
