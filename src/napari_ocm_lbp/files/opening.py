"""The table of image formats: tell one by a file's content, and open the file."""

import importlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.axes import arrange, swaps_sides, turn_upright
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.formats.stored import StoredImage
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, LazyArray, as_lazy


@dataclass(frozen=True)
class Format:
    """A module with ``read(path, dataset)``, and ``datasets(path)`` if a file can hold several."""

    name: str
    module: str
    suffixes: tuple[str, ...]
    signature: bytes | None
    """A pattern for the file's first bytes; ``None`` for a folder."""

    def read(self, path: Path, dataset: str | None) -> StoredImage:
        stored: StoredImage = importlib.import_module(self._import_name).read(path, dataset)
        return stored

    def datasets(self, path: Path) -> list[str] | None:
        module = importlib.import_module(self._import_name)
        return module.datasets(path) if hasattr(module, "datasets") else None

    @property
    def _import_name(self) -> str:
        return f"{__package__}.formats.{self.module}"


ZARR = Format("OME-Zarr", "ome_zarr", (".zarr",), None)
# DICOM comes first, because its preamble may be a TIFF header.
DICOM = Format("DICOM", "dicom", (".dcm", ".dicom"), rb".{128}DICM")
FORMATS = (
    DICOM,
    Format("TIFF", "tiff", (".tif", ".tiff", ".btf", ".tf8", ".svs"), rb"II[*+]\0|MM\0[*+]"),
    Format("PNG", "picture", (".png",), rb"\x89PNG"),
    Format("JPEG", "picture", (".jpg", ".jpeg", ".jfif"), rb"\xff\xd8\xff"),
    Format("BMP", "picture", (".bmp",), rb"BM.{13}\0\0\0"),
    Format("NumPy", "npy", (".npy",), rb"\x93NUMPY"),
    Format("NumPy", "npy", (".npz",), rb"PK\x03\x04"),
    Format("MATLAB", "hdf5", (".mat",), rb"MATLAB 7\.3"),
    Format("MATLAB", "matlab", (".mat",), rb".{124}(\0\x01IM|\x01\0MI)"),
    Format("HDF5", "hdf5", (".h5", ".hdf5", ".hdf"), rb"(.{512})?\x89HDF"),
    Format("MP4, MOV", "video", (".mp4", ".m4v", ".mov"), rb".{4}(ftyp|moov|mdat|wide|free)"),
    Format("AVI", "video", (".avi",), rb"RIFF.{4}AVI "),
    Format("WebM", "video", (".webm", ".mkv"), rb"\x1a\x45\xdf\xa3"),
    ZARR,
)
SUFFIXES = tuple(dict.fromkeys(suffix for known in FORMATS for suffix in known.suffixes))


def is_zarr(path: Path) -> bool:
    """Whether ``path`` is the folder of a Zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def format_of(path: Path) -> Format:
    """The format of a file's content, whatever its name says."""
    if path.is_dir() and is_zarr(path):
        return ZARR
    if path.exists() and not path.is_file():
        raise InputError("not an image file")
    with path.open("rb") as file:
        head = file.read(520)
    if not head:
        raise InputError("the file is empty")
    for known in FORMATS:
        if known.signature and re.match(known.signature, head, re.DOTALL):
            return known
    names = ", ".join(dict.fromkeys(known.name for known in FORMATS))
    raise InputError(f"not an image in a known format ({names})")


def is_image_file(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` is meant as one image, even a broken one, which must not go unnoticed."""
    path = Path(path)
    if path.name.startswith(".") or path.name.upper() == "DICOMDIR":
        return False
    if path.is_dir():
        return is_zarr(path)
    if path.suffix.lower() in SUFFIXES:
        return path.is_file()
    # DICOM files are often named by a bare number.
    try:
        return not path.suffix[1:].isalpha() and format_of(path) is DICOM
    except (InputError, OSError):
        return False


def open_file(path: Path, dataset: str | None = None) -> Image:
    """Read the headers of the file at an absolute ``path``."""
    with reading_from(path):
        kind = format_of(path)
        dataset = _choose(kind.datasets(path), dataset)
        stored = kind.read(path, dataset)

        def upright(level: Sliceable) -> tuple[Sliceable, str]:
            pixels, axes = arrange(level, stored.axes, stored.squeeze)
            return _NamedInErrors(turn_upright(pixels, axes, stored.orientation), path), axes

        pixels, axes = upright(stored.pixels)
        levels = tuple(level for level, same in map(upright, stored.levels) if same == axes)
        steps = [f"dataset {dataset}"]
        if path.is_dir():
            steps += [file.relative_to(path).as_posix() for file in stored.files]
        origin = Origin.of(stored.files or [path], *steps)
    spacing = stored.spacing_um
    return Image(
        pixels,
        name=path.name,
        path=path,
        axes=axes.partition("Y")[0],
        is_color="S" in axes,
        spacing_um=spacing[::-1] if spacing and swaps_sides(stored.orientation) else spacing,
        frame_rate=stored.frame_rate,
        channel_names=stored.channel_names,
        levels=levels,
        origin=origin,
    )


def _choose(names: list[str] | None, dataset: str | None) -> str | None:
    if names is None:
        if dataset:
            raise InputError(f"it holds one image, and no dataset {dataset!r}")
        return None
    if not names:
        raise InputError("it holds no array of numbers that could be an image")
    choices = f"Choose a dataset: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"
    if not dataset:
        if len(names) > 1:
            raise InputError(f"it holds several arrays. {choices}")
        return names[0]
    for name in (dataset, dataset.strip().strip("/")):
        if name in names:
            return name
    raise InputError(f"it has no dataset {dataset!r}. {choices}")


class _NamedInErrors(LazyArray):
    """An array whose late decoding errors name its file."""

    def __init__(self, source: Sliceable, path: Path) -> None:
        super().__init__(source.shape, source.dtype)
        self._source, self._path = as_lazy(source), path

    def read(self, box: Box) -> Array:
        with reading_from(self._path):
            return self._source.read(box)
