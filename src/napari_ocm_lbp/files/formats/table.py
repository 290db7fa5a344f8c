"""The image formats, and how to tell them by their content."""

import importlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.stored import Stored


@dataclass(frozen=True)
class Format:
    """A module with ``read(path, dataset)``, and ``datasets(path)`` if a file can hold several."""

    name: str
    module: str
    suffixes: tuple[str, ...]
    signature: bytes | None
    """A pattern for the file's first bytes; ``None`` for a folder."""

    def read(self, path: Path, dataset: str | None) -> Stored:
        stored: Stored = importlib.import_module(self._import_name).read(path, dataset)
        return stored

    def datasets(self, path: Path) -> list[str] | None:
        module = importlib.import_module(self._import_name)
        return module.datasets(path) if hasattr(module, "datasets") else None

    @property
    def _import_name(self) -> str:
        return f"{__package__}.{self.module}"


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
    Format("NumPy", "npz", (".npz",), rb"PK\x03\x04"),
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
