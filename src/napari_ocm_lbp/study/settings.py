"""The settings of a study, and ``settings.toml``."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError, check_version, reading_from
from napari_ocm_lbp.features.extraction import Extraction, block_and_stride, usual_block
from napari_ocm_lbp.features.feature_text import DEFAULT_FEATURES, parse_features
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.files.tables import read_text
from napari_ocm_lbp.files.writing import write_text

FORMAT_VERSION = 1

_WHOLE_FROM = {"select": 1, "block": 1, "stride": 1, "seed": 0}


@dataclass(frozen=True)
class Settings:
    """How a study is analyzed. None leaves the choice to the caller.

    ``select`` keeps the best k columns; ``min_focus`` is in blocks of area; ``mask_artifacts``
    leaves out the surround and glare of NBI frames.
    """

    kind: Literal["ocm", "nbi"] = "ocm"
    features: str | None = None
    classifier: str | None = None
    classifier_options: Mapping[str, float] = field(default_factory=dict, hash=False)
    select: int | None = None
    block: int | None = None
    stride: int | None = None
    seed: int = 0
    sensitivity: float | None = None
    min_focus: float = 0.8
    min_confidence: float = 0.0
    weight_by_confidence: bool = False
    mask_artifacts: bool = True
    preparation: Preparation = field(default_factory=Preparation)

    def __post_init__(self) -> None:
        rules = self._rules()
        if faults := [
            f"{name} is {getattr(self, name)!r}, but must be {rule}."
            for name, (holds, rule) in rules.items()
            if not holds
        ]:
            raise InputError(" ".join(faults))

    def _rules(self) -> dict[str, tuple[bool, str]]:
        options, sensitivity = self.classifier_options, self.sensitivity
        rules = {
            "kind": (self.kind in ("ocm", "nbi"), "'ocm' or 'nbi'"),
            "classifier_options": (
                isinstance(options, Mapping) and all(map(_is_number, options.values())),
                "a table of numbers",
            ),
            "sensitivity": (
                sensitivity is None or (_is_number(sensitivity) and 0 < sensitivity <= 1),
                "above 0 and at most 1",
            ),
            "min_focus": (_is_number(self.min_focus) and self.min_focus >= 0, "0 or more"),
            "min_confidence": (
                _is_number(self.min_confidence) and 0 <= self.min_confidence <= 1,
                "from 0 to 1",
            ),
        }
        for name in ("features", "classifier"):
            text = getattr(self, name)
            rules[name] = (text is None or (isinstance(text, str) and bool(text.strip())), "a name")
        for name, least in _WHOLE_FROM.items():
            number = getattr(self, name)
            whole = _is_number(number) and isinstance(number, Integral) and int(number) >= least
            unset = number is None and name != "seed"
            rules[name] = (whole or unset, f"a whole number from {least}")
        for name in ("weight_by_confidence", "mask_artifacts"):
            rules[name] = (isinstance(getattr(self, name), bool), "true or false")
        return rules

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
        plain: dict[str, Any] = _plain(asdict(self))
        return plain

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Settings":
        """The reverse of ``to_data``. Unknown keys are passed over."""
        values = {f.name: data[f.name] for f in fields(cls) if f.name in data}
        for name in ("kind", "classifier"):
            if isinstance(values.get(name), str):
                values[name] = values[name].strip().lower()
        values["preparation"] = _preparation(values.get("preparation", {}))
        return cls(**values)


NBI_PAPER_METHOD = {"features": "ish", "classifier": "svm"}
"""The method of Riaz et al., for ``dataclasses.replace(settings, **NBI_PAPER_METHOD)``."""


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def _preparation(data: object) -> Preparation:
    if not isinstance(data, Mapping):
        raise InputError("preparation must be a table of log, contrast and invert.")
    log, invert, contrast = data.get("log", False), data.get("invert", False), data.get("contrast")
    if not isinstance(log, bool) or not isinstance(invert, bool):
        raise InputError("log and invert in preparation must be true or false.")
    match contrast:
        case None:
            return Preparation(log=log, invert=invert)
        case [low, high] if _is_number(low) and _is_number(high) and low < high:
            return Preparation(log=log, contrast=(float(low), float(high)), invert=invert)
    raise InputError(f"contrast is {contrast!r}, but must be a low and a high number.")


def _read_document(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(read_text(path))
    except TOMLKitError as error:
        raise InputError(f"{path}: is not valid TOML ({error}).") from error


def read_settings(path: Path, problems: list[str]) -> Settings:
    """Read ``settings.toml``, and add its wrong values to ``problems``."""
    data = {key.lower(): value for key, value in _read_document(path).unwrap().items()}
    version = data.get("version", FORMAT_VERSION)
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: version is {version!r}, but must be a whole number from 1.")
    with reading_from(path):
        check_version(version, FORMAT_VERSION)
    try:
        return Settings.from_data(data)
    except InputError as error:
        problems.append(f"{path.name}: {error}")
        return Settings()


def write_settings(path: Path, settings: Settings) -> None:
    """Write ``settings.toml``, and keep the comments and unknown keys that it has."""
    document = _read_document(path) if path.exists() else tomlkit.document()
    data = {"version": FORMAT_VERSION, **settings.to_data()}
    _update(document, data, ["version", *(f.name for f in fields(Settings))])
    write_text(path, tomlkit.dumps(document))


def _update(table: Any, data: Mapping[str, Any], ours: list[str]) -> None:
    """Make the keys ``ours`` in a TOML table equal to ``data``, touching only what differs."""
    spelled = {key.lower(): key for key in table}
    for name in ours:
        key, value = spelled.get(name.lower(), name), data.get(name)
        if value is None or (value == {} and key not in table):
            table.pop(key, None)
        elif isinstance(value, dict) and isinstance(table.get(key), Mapping):
            inner = [f.name for f in fields(Preparation)] if name == "preparation" else table[key]
            _update(table[key], value, list(dict.fromkeys([*inner, *value])))
        elif table.get(key) != value:
            table[key] = value
