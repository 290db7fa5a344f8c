"""``result.json``: what was found in one image, and how."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.owned_folder import own_files
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.stretches import Stretch
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import Evidence, Verdict
from napari_ocm_lbp.mapping.video_map import main_class
from napari_ocm_lbp.mapping.volume_map import VolumeMap
from napari_ocm_lbp.reports.measurement_text import margin_sentence
from napari_ocm_lbp.reports.software import versions

RECORD = "result.json"


@dataclass(frozen=True)
class Findings:
    """What a map or a video comes to."""

    verdict: Verdict | None
    score: float | None
    reason: str | None
    evidence: Evidence | None
    label: str | None
    """The class with the most tissue, regions or frames."""
    notes: tuple[str, ...]
    unfamiliar_share: float
    """Of what the verdict rests on: the tissue, the regions or the frames."""
    foci: int | None = None
    tissue_area: float | None = None
    areas: dict[str, float] = field(default_factory=dict)
    area_unit: str | None = None
    frames: dict[str, int] = field(default_factory=dict)
    """For a video: how many were graded, dark and blurred."""
    stretches: tuple[Stretch, ...] = ()
    shares: dict[str, float] = field(default_factory=dict)
    closest_margin: float | None = None
    margin_is_bound: bool | None = None
    margin: str = ""
    """The closest margin, in words."""
    volumes: dict[str, float] = field(default_factory=dict)
    volume_unit: str | None = None
    length_unit: str | None = None
    patch_margin: float | None = None

    @classmethod
    def of(cls, tissue: TissueMap) -> "Findings":
        findings = cls(
            tissue.verdict,
            tissue.score,
            tissue.reason,
            tissue.evidence,
            main_class(tissue),
            tuple(filter(None, (tissue.corrections_note, *tissue.notes))),
            _unfamiliar_share(tissue),
            int(tissue.foci.max()) if tissue.has_verdict else None,
            tissue.area_of(tissue.is_tissue),
            tissue.areas,
            tissue.area_unit,
            shares=tissue.shares,
        )
        return findings if tissue.grades else findings._with_margin(tissue)

    @classmethod
    def of_volume(cls, volume: VolumeMap) -> "Findings":
        shares = volume.shares
        return cls(
            volume.verdict,
            volume.score,
            volume.reason,
            volume.evidence,
            max(shares, key=shares.__getitem__) if any(shares.values()) else None,
            tuple(filter(None, (volume.corrections_note, *volume.notes))),
            fmean(each.unfamiliar_share for each in volume.slices),
            len(volume.focus_table) if volume.has_verdict else None,
            shares=shares,
            volumes=volume.volumes,
            volume_unit=volume.volume_unit,
        )._with_margin(volume)

    def _with_margin(self, found: TissueMap | VolumeMap) -> "Findings":
        findings = replace(self, margin=margin_sentence(found))
        if (focus := found.closest_focus) is None:
            return findings
        return replace(
            findings,
            closest_margin=focus.margin,
            margin_is_bound=focus.margin_is_bound,
            length_unit=found.length_unit,
            patch_margin=found.patch_margin,
        )


def _unfamiliar_share(tissue: TissueMap) -> float:
    if tissue.grades is None:
        return tissue.unfamiliar_share
    grades = [grade for grade in tissue.grades if grade]
    return sum(grade.unfamiliar for grade in grades) / max(1, len(grades))


@dataclass(frozen=True)
class Provenance:
    """All that is needed to get the same result again."""

    image: str
    image_hash: str | None
    image_shape: tuple[int, int]
    pixel_size_um: tuple[float, float] | None
    channel: str | None
    cell_size_px: tuple[float, float] | None
    model_hash: str
    settings: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def of(cls, image: Image, tissue: TissueMap | None, model: Model) -> "Provenance":
        """``tissue`` tells the windows and the threshold, where they are not the model's own."""
        windows = tissue.blocks if tissue else model
        settings = {
            "kind": model.kind,
            "classes": model.classes,
            "features": model.features,
            "block": windows.block,
            "stride": windows.stride,
            "detail": (tissue or model).detail,
            "threshold": (tissue or model).threshold,
            "min_focus_px": model.min_focus,
            "resampled": bool(tissue and tissue.zoom != (1, 1)),
            "preparation": vars(model.extraction.preparation),
            "mask_artifacts": model.extraction.mask_artifacts,
        }
        return cls(
            plain_name(image.name),
            image.fingerprint(),
            image.shape,
            image.spacing_um,
            image.channel or model.profile.channel,
            tissue.cell_size if tissue else None,
            model.hash,
            settings,
            versions(),
        )


def plain_name(name: str) -> str:
    """A file's name that can be written as UTF-8, whatever bytes it has on disk."""
    return name.encode(errors="replace").decode()


@with_config(ConfigDict(ser_json_inf_nan="strings"))
@dataclass(frozen=True)
class Record:
    """The content of ``result.json``."""

    findings: Findings
    provenance: Provenance
    key: str | None = None
    """In a batch: a hash of all that the result depends on."""
    version: Literal[1] = 1


_ADAPTER = TypeAdapter(Record)


def write_record(folder: Path, record: Record) -> None:
    write_text(folder / RECORD, _ADAPTER.dump_json(record, indent=2).decode())


def read_record(folder: Path) -> Record | None:
    """The record of a result that still has all its files; else None."""
    try:
        names = own_files(folder)
        if RECORD in names and all((folder / name).stat().st_size for name in names):
            return _ADAPTER.validate_json((folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        return None
    return None
