"""Writes whole studies of synthetic specimens and frames."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile

from napari_ocm_lbp import progress
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Mask, Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.files.masks import write_mask
from napari_ocm_lbp.files.ome_tiff import write_stack
from napari_ocm_lbp.files.point_pairs import write_point_pairs
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.study.classes import NBI_CLASSES, OCM_CLASSES
from napari_ocm_lbp.study.file_names import STUDY_FILES
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.synthetic.histology import make_histology
from napari_ocm_lbp.synthetic.nbi import make_frame
from napari_ocm_lbp.synthetic.ocm import Specimen, make_specimen
from napari_ocm_lbp.synthetic.strokes import make_strokes
from napari_ocm_lbp.synthetic.volume import make_volume
from napari_ocm_lbp.workers import map_images


def write_ocm_study(
    folder: str | os.PathLike[str],
    specimens: int = 6,
    size: int | Shape = 1000,
    seed: int = 0,
    strokes: bool = False,
    *,
    malignant: int | None = None,
    compression: str | None = None,
    histology: bool = False,
) -> Study:
    """Write a new study of synthetic OCM specimens, with their diagnoses.

    Each has its true mask or, with ``strokes``, a few brush strokes. ``malignant`` of them
    (by default half, starting with the first) hold a tumor. ``compression`` is a TIFF codec
    such as ``"zlib"`` or ``"zstd"``. ``histology`` adds an aligned synthetic H&E picture.
    """
    malignant = -(-specimens // 2) if malignant is None else malignant
    if specimens < 1 or not 0 <= malignant <= specimens:
        raise InputError(f"{folder}: cannot make {specimens} specimens, {malignant} malignant.")
    # The malignant ones are spread evenly, so that any few specimens hold both kinds.
    tumors = {index: index * malignant % specimens < malignant for index in range(specimens)}
    folder = _new_folder(folder)
    rows = write_ocm_specimens(folder, tumors, size, seed, strokes, compression, histology)
    return Study(folder, rows, OCM_CLASSES).save()


def write_ocm_specimens(
    folder: Path,
    tumors: Mapping[int, bool],
    size: int | Shape,
    seed: int = 0,
    strokes: bool = False,
    compression: str | None = None,
    histology: bool = False,
) -> tuple[Row, ...]:
    """The files and rows of ``write_ocm_study``. ``tumors`` says, by index, which hold one."""
    colors = {tissue.name: tissue.color for tissue in OCM_CLASSES}
    shape, seeds = _shape_of(size), _seeds(seed, max(tumors) + 1)

    def write(index: int) -> Row:
        specimen = make_specimen(shape, seeds[index], tumors[index])
        name = f"synthetic-{index + 1:02}"
        image, mask = f"images/{name}.tif", f"annotations/{name}.png"
        _write_tiff(folder / image, specimen, compression)
        labels = make_strokes(specimen, seeds[index]) if strokes else specimen.labels
        scale = (specimen.label_scale, specimen.label_scale)
        write_mask(folder / mask, Mask(labels, specimen.classes, scale, strokes), colors)
        row = Row(image, name, annotation=mask, diagnosis=specimen.diagnosis)
        if histology:
            slide, points = f"histology/{name}.jpg", f"histology/{name}.csv"
            section = make_histology(specimen, seeds[index])
            with replacing(folder / slide) as file:
                PIL.Image.fromarray(section.pixels).save(file, "JPEG", quality=90)
            write_point_pairs(folder / points, np.stack([section.image_points, section.points], 1))
            row = replace(row, histology=slide, histology_points=points)
        return row

    written = map_images(write, tumors, lambda _: shape[0] * shape[1])
    return tuple(progress.track_stream(written, "Writing synthetic specimens", len(tumors)))


def write_volume_study(
    folder: str | os.PathLike[str], slices: int = 24, size: int | Shape = 1000, seed: int = 0
) -> Study:
    """Write a new study of one synthetic volume, with strokes on three of its slices.

    Its true labels lie beside it in ``truth``, and are not part of the study.
    """
    folder, volume = _new_folder(folder), make_volume(slices, _shape_of(size), seed)
    image, first = "images/synthetic-volume.tif", volume.slices[0]
    colors = {tissue.name: tissue.color for tissue in OCM_CLASSES}
    scale, sizes = (first.label_scale,) * 2, ((first.pixel_size_um,) * 2, volume.z_step_um)
    write_stack(folder / image, volume.pixels, slices, (1, 1), *sizes)
    truth = folder / "truth/synthetic-volume.tif"
    write_stack(truth, volume.labels, slices, scale, *sizes, colors=colors)
    strokes = volume.strokes()
    rows = tuple(Row(image, "synthetic-volume", diagnosis="malignant", plane=k) for k in strokes)
    settings = Settings(preparation=Preparation(attenuation=True))
    return Study(folder, rows, OCM_CLASSES, settings).save(dict(enumerate(strokes.values())))


def write_nbi_study(
    folder: str | os.PathLike[str],
    patients: int = 6,
    frames: int = 4,
    size: int | Shape = (360, 480),
    seed: int = 0,
) -> Study:
    """Write a new study of synthetic NBI frames, ``frames`` for each patient.

    Each frame has one outlined region with a confidence. The groups take turns.
    """
    if patients < 1 or frames < 1:
        raise InputError(f"{folder}: cannot make {patients} patients with {frames} frames each.")
    folder, shape = _new_folder(folder), _shape_of(size)
    colors = {tissue.name: tissue.color for tissue in NBI_CLASSES}
    seeds, rng = _seeds(seed, patients), np.random.default_rng(seed)
    confidences = [float(rng.choice([0.6, 0.8, 1.0, 1.0])) for _ in range(patients * frames)]

    def write(index: int) -> Row:
        patient, number = divmod(index, frames)
        group = NBI_CLASSES[index % len(NBI_CLASSES)].name
        frame = make_frame(shape, number, group, patient=seeds[patient])
        specimen = f"synthetic-patient-{patient + 1:02}"
        name = f"{specimen}-frame-{number + 1:02}"
        image, regions = f"images/{name}.png", f"annotations/{name}.geojson"
        _write_png(folder / image, frame.pixels)
        region = Region(frame.outline, group, confidence=confidences[index])
        write_regions(folder / regions, (region,), colors)
        return Row(image, specimen, annotation=regions)

    written = map_images(write, range(len(confidences)), lambda _: shape[0] * shape[1])
    rows = progress.track_stream(written, "Writing synthetic frames", len(confidences))
    return Study(folder, tuple(rows), NBI_CLASSES, Settings(kind="nbi")).save()


def _new_folder(folder: str | os.PathLike[str]) -> Path:
    """Refuse a folder in use, where we would write over a study or what was painted in it."""
    path = Path(folder).expanduser().absolute()
    if path.is_dir() and any(file.name.lower() in STUDY_FILES for file in path.iterdir()):
        raise InputError(f"{path}: already holds a study. Choose another folder.")
    return path


def _shape_of(size: int | Shape) -> Shape:
    return (size, size) if isinstance(size, int) else size


def _seeds(seed: int, count: int) -> list[int]:
    """Seeds that studies of other seeds do not share, so that one can test another's model."""
    return [int(word) for word in np.random.SeedSequence(seed).generate_state(count)]


def _write_tiff(path: Path, specimen: Specimen, compression: str | None) -> None:
    per_cm = 10_000 / specimen.pixel_size_um
    with replacing(path) as file:
        tifffile.imwrite(
            tifffile.FileHandle(file, "wb", name=path.name),
            specimen.pixels,
            description="Synthetic OCM specimen",
            metadata=None,
            resolution=(per_cm, per_cm),
            resolutionunit="CENTIMETER",
            compression=compression,
            tile=(512, 512) if max(specimen.pixels.shape) > 2048 else None,
        )


def _write_png(path: Path, pixels: Array) -> None:
    with replacing(path) as file:
        PIL.Image.fromarray(pixels).save(file, "PNG", compress_level=1)
