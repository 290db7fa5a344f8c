"""The ``.ocmlbp`` file: a zip of ``model.json`` and ``.npy`` arrays."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError, check_version
from napari_ocm_lbp.features.extraction import MOST_SMOOTHING, Extraction
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.features.families.network import PATCH_SIDES, network_in, with_network_spec
from napari_ocm_lbp.features.family import Features, column_count, columns_of
from napari_ocm_lbp.features.feature_text import parse_features, spelled_out
from napari_ocm_lbp.features.fine_cells import columns_by_field
from napari_ocm_lbp.features.modality import StudyKind
from napari_ocm_lbp.features.pretrained.tokens import NetworkSpec
from napari_ocm_lbp.features.pretrained.weights import NAME_PATTERN, Weights
from napari_ocm_lbp.features.profile import Profile
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.novelty import NoveltyDetector
from napari_ocm_lbp.mapping.fine_model import FineModel
from napari_ocm_lbp.study.classes import TissueClass, class_problems, with_roles
from napari_ocm_lbp.study.roles import Role
from napari_ocm_lbp.texture.definitions import HIGHEST_THRESHOLD

FORMAT_VERSION = 2

_DESCRIPTION = "model.json"
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    EOFError,
    KeyError,
    RuntimeError,
    TypeError,
    ValueError,
)
_Positive = Annotated[float, Field(gt=0)]
_Pixels = Annotated[int, Field(ge=1, le=1_000_000)]
_Weight = Annotated[float, Field(ge=0, le=100)]


@dataclass(frozen=True, eq=False)
class ModelData:
    """What a model file holds."""

    kind: StudyKind
    extraction: Extraction
    profile: Profile
    tissue_classes: tuple[TissueClass, ...]
    classifier: Classifier
    novelty: NoveltyDetector
    min_focus: float
    """In pixels. A focus no larger is noise."""
    threshold_log_odds: float = 0.0
    cell_bound: float | None = None
    region_bound: float | None = None
    """A cell or a region is unfamiliar beyond its bound. Without one, none is."""
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained and how it did, as JSON data. No prediction depends on it."""
    grades_frames: bool = False
    """It learned NBI regions or frames, and grades a frame whole. Otherwise foci decide."""
    fitted_windows: tuple[int, int] | None = None
    """The block and stride of its training, if ``at`` has changed them."""
    patch_factor: float = 1.0
    """Cells that are few are unfamiliar only beyond this many times ``cell_bound``."""
    faintest_signal: float = field(default=1.0, kw_only=True)
    """Of the slices that it learned from, as a share of the strongest in their stacks."""
    fine: FineModel | None = None
    """Without it, maps are of blocks."""
    scores_by_lead: bool = False
    """No threshold was fitted, so a score is the ``tumor_lead`` and agrees with the class."""
    window_classifier: Classifier | None = None
    """Where ``classifier`` learned regions, the one that learned their windows and maps."""
    focus_offset: float | None = None
    """Added to the log-odds of a graded frame's cells. With it, the frame's foci count too."""


class _Class(BaseModel):
    name: str
    color: str = Field(pattern="^#[0-9a-fA-F]{6}$")
    role: Role | None
    merge_into: str | None
    description: str


class _Fine(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    cell: _Pixels
    weights: dict[str, _Weight] = Field(min_length=1)
    block_weight: _Weight
    learned_tiles: bool
    smoothing: float = Field(ge=0, le=MOST_SMOOTHING)


class _Network(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    name: str = Field(pattern=NAME_PATTERN)
    revision: str | None = Field(pattern="^[0-9a-f]{40}$")
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    width: int = Field(ge=1, le=limits.COLUMNS)
    patch: int = Field(ge=PATCH_SIDES[0], le=PATCH_SIDES[-1])
    levels: tuple[float, float]


class _Description(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    version: int
    kind: StudyKind
    features: str
    block: _Pixels
    stride: _Pixels
    fitted_windows: tuple[_Pixels, _Pixels] | None
    preparation: Preparation
    mask_artifacts: bool
    spacing_um: tuple[_Positive, _Positive] | None
    channel: str | None
    needs_color: bool
    pixel_type: str | None
    classes: list[_Class] = Field(min_length=2, max_length=limits.CLASSES)
    classifier: str
    min_focus: float = Field(ge=0)
    threshold_log_odds: float
    cell_bound: float | None
    region_bound: float | None
    patch_factor: float = Field(2.0, ge=1)
    """Format 1 has none. Its bounds let a quarter of ordinary cells pass them, but not twofold."""
    faintest_signal: float = Field(1.0, ge=0, le=1)
    grades_frames: bool
    field_width: Annotated[int, Field(ge=1, le=16_384)] | None = None
    adapts_frames: bool = False
    scores_by_lead: bool = False
    has_window_classifier: bool = False
    focus_offset: float | None = None
    fine: _Fine | None = None
    network: _Network | None = None
    training: dict[str, Any]


_PLAIN_FIELDS = (
    *("kind", "min_focus", "threshold_log_odds", "cell_bound", "region_bound", "training"),
    *("grades_frames", "fitted_windows", "patch_factor", "faintest_signal", "scores_by_lead"),
    "focus_offset",
)
"""Those that ``ModelData`` and ``model.json`` hold alike."""


def write_model(path: Path, model: ModelData) -> None:
    members = _members(model)
    _check_size(sum(map(len, members.values())))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal models are equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def content_hash(model: ModelData) -> str:
    digest = hashlib.sha256()
    for name, content in _members(model).items():
        digest.update(name.encode() + content)
    return digest.hexdigest()


def read_model(path: Path) -> ModelData:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            size = archive.getinfo(_DESCRIPTION).file_size
            limits.check(size, limits.MODEL_DESCRIPTION_BYTES, f"Bytes in {_DESCRIPTION}")
            data = json.loads(archive.read(_DESCRIPTION))
            check_version(int(data["version"]), FORMAT_VERSION)
            return _model(_Description.model_validate(data), archive)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path}: the model is damaged ({place}: {fault['msg']}).") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _UNREADABLE as error:
        raise InputError(f"{path}: is not a model, or is damaged ({error}).") from error


def _check_size(size: int) -> None:
    limits.check(size, limits.MODEL_BYTES, "Unpacked bytes of the model")


def _members(model: ModelData) -> dict[str, bytes]:
    description = _Description.model_validate(
        {
            **{name: getattr(model, name) for name in _PLAIN_FIELDS},
            **vars(model.extraction),
            **vars(model.profile),
            "has_window_classifier": model.window_classifier is not None,
            "version": FORMAT_VERSION,
            "features": spelled_out(model.extraction.features),
            "classes": list(map(vars, model.tissue_classes)),
            "classifier": model.classifier.name,
            "fine": model.fine and _fine_description(model.fine, model.extraction),
            "network": _network_description(model.extraction.features),
        }
    )
    members = {_DESCRIPTION: description.model_dump_json(indent=2).encode()}
    parts = {
        "classifier": model.classifier.to_arrays(),
        "familiarity": model.novelty.to_arrays(),
        "windows": model.window_classifier.to_arrays() if model.window_classifier else {},
        "fine": model.fine.to_arrays() if model.fine else {},
    }
    for folder, arrays in parts.items():
        for name, array in sorted(arrays.items()):
            content = io.BytesIO()
            np.save(content, np.ascontiguousarray(array), allow_pickle=False)
            members[f"{folder}/{name}.npy"] = content.getvalue()
    return members


def _network_description(features: Features) -> dict[str, Any] | None:
    network = network_in(features)
    if network is None or network.spec is None:
        return None
    return {**vars(network.spec), **vars(network.spec.weights)}


def _with_network(features: Features, found: _Network | None) -> Features:
    if network_in(features) is None:
        return features
    if found is None or found.levels[0] >= found.levels[1]:
        raise ValueError("its network is not described")
    weights = Weights(found.name, found.revision, found.sha256, found.width)
    return with_network_spec(features, NetworkSpec(weights, found.patch, found.levels))


def _fine_description(fine: FineModel, extraction: Extraction) -> dict[str, Any]:
    weights = {expert.name: expert.weight for expert in fine.experts}
    return {**vars(fine), "cell": extraction.cell, "weights": weights}


def _fine_model(
    found: _Fine, archive: zipfile.ZipFile, features: Features, class_count: int
) -> FineModel:
    arrays, widths = _arrays(archive, "fine"), columns_by_field(features)
    fine = FineModel.from_arrays(found.weights, arrays, widths, class_count)
    return replace(fine, **found.model_dump(exclude={"cell", "weights"}))


def _model(found: _Description, archive: zipfile.ZipFile) -> ModelData:
    classes = tuple(TissueClass(**vars(tissue)) for tissue in found.classes)
    for _, fault in class_problems(classes):
        raise ValueError(fault)
    if found.version == 1:
        classes = _with_benign_roles(classes)
    if found.block % (2 * found.stride) != found.stride:
        raise ValueError("its block is not an odd multiple of its stride")
    features = _with_network(parse_features(found.features), found.network)
    weights, distances = _arrays(archive, "classifier"), _arrays(archive, "familiarity")
    if found.version == 1:
        for arrays in (weights, distances):  # It took the square root of every column.
            arrays["rooted"] = np.ones(arrays["gain"].shape, np.int8)
    columns = column_count(features)
    classifier = Classifier.from_arrays(found.classifier, weights, columns, len(classes))
    novelty = NoveltyDetector.from_arrays(distances, columns)
    if found.version == 1 and found.pixel_type == "floating-point":
        features = _with_ltp_kept_constant(features, classifier)
    windows = None
    if found.has_window_classifier:
        windows = Classifier.from_arrays("lda", _arrays(archive, "windows"), columns, len(classes))
    return ModelData(
        extraction=Extraction(
            features,
            found.block,
            found.stride,
            found.preparation,
            found.mask_artifacts,
            cell=found.fine.cell if found.fine else None,
            field_width=found.field_width,
            adapts_frames=found.adapts_frames,
        ),
        profile=Profile(found.spacing_um, found.channel, found.needs_color, found.pixel_type),
        tissue_classes=classes,
        classifier=classifier,
        novelty=novelty,
        fine=_fine_model(found.fine, archive, features, len(classes)) if found.fine else None,
        window_classifier=windows,
        **{name: getattr(found, name) for name in _PLAIN_FIELDS},
    )


def _with_benign_roles(classes: tuple[TissueClass, ...]) -> tuple[TissueClass, ...]:
    """Format 1 had no role for harmless tissue, so a plain name gives it.

    No class becomes tumor or background, for the threshold was fitted without it.
    """
    harmless = {c.name for c in with_roles(classes) if c.role in ("benign", "background")}
    return tuple(
        replace(c, role="benign") if c.role is None and c.name in harmless else c for c in classes
    )


def _with_ltp_kept_constant(features: Features, classifier: Classifier) -> Features:
    """Format 1 took a gray level for 1 even in floats from 0 to 1, so ``ltp`` was constant there.

    A model that learned it so gets a threshold that no pixel reaches.
    """
    varying = classifier.columns[classifier.scaling.gain > 0]
    return tuple(
        family.with_threshold(HIGHEST_THRESHOLD)
        if isinstance(family, Operator)
        and family.counts_gray_levels
        and not np.isin(columns_of([family], features), varying).any()
        else family
        for family in features
    )


def _arrays(archive: zipfile.ZipFile, folder: str) -> dict[str, Array]:
    names = (name for name in archive.namelist() if name.startswith(f"{folder}/"))
    return {Path(name).stem: _array(archive.read(name)) for name in names if name.endswith(".npy")}


def _array(content: bytes) -> Array:
    """Unlike ``np.load``, this reserves no memory on the word of a header."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
    values = np.frombuffer(content, dtype, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if by_columns else "C").copy()
