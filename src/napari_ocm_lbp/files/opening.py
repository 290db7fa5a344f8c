"""The table of image formats: tell one by a file's content, and open the file."""

import gzip
import importlib
import os
import re
import stat
import zipfile
from dataclasses import dataclass
from pathlib import Path

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.axes import arrange, swaps_sides, turn_upright
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.foreign_formats import foreign_image, is_text
from napari_ocm_lbp.files.formats.stored import SLICES_OR_COLOR, StoredImage
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, LazyArray, as_lazy


@dataclass(frozen=True)
class Format:
    """A format, and the module in ``formats`` that reads it.

    The module has ``read(path, dataset)``, and ``datasets(path)`` if a file can hold several.
    """

    name: str
    module: str
    suffixes: tuple[str, ...]
    signature: bytes | None = None
    """A pattern for the file's first bytes; ``None`` if only the suffix tells the format."""

    def matches(self, head: bytes) -> bool:
        """Whether a file's first bytes are this format's signature."""
        return self.signature is not None and bool(re.match(self.signature, head, re.DOTALL))

    def read(self, path: Path, dataset: str | None) -> StoredImage:
        stored: StoredImage = importlib.import_module(self._import_name).read(path, dataset)
        return stored

    def datasets(self, path: Path) -> list[str] | None:
        module = importlib.import_module(self._import_name)
        return module.datasets(path) if hasattr(module, "datasets") else None

    @property
    def _import_name(self) -> str:
        return f"{__package__}.formats.{self.module}"


ZARR = Format("OME-Zarr", "ome_zarr", (".zarr",))
DICOM = Format("DICOM", "dicom", (".dcm", ".dicom"), rb".{128}DICM")
NPZ = Format("NumPy", "npy", (".npz",), rb"PK\x03\x04")
NIFTI = Format("NIfTI", "nifti", (".nii", ".nii.gz"), rb".{344}n\+1\0|.{4}n\+2\0")
FORMATS = (
    # These are TIFF or HDF5 on the outside, and would open as a preview or with padding.
    Format("Olympus VSI", "microscopes", (".vsi",)),
    Format("Imaris", "microscopes", (".ims",)),
    # Its frames are JPEGs, of which only the first would open.
    Format("Motion JPEG", "video", (".mjpeg", ".mjpg")),
    # DICOM comes before TIFF, because its preamble may be a TIFF header.
    DICOM,
    Format("TIFF", "tiff", (".tif", ".tiff", ".btf", ".tf8", ".svs"), rb"II[*+]\0|MM\0[*+]"),
    Format("PNG", "picture", (".png",), rb"\x89PNG"),
    Format("JPEG", "picture", (".jpg", ".jpeg", ".jfif"), rb"\xff\xd8\xff"),
    Format("BMP", "picture", (".bmp",), rb"BM.{13}\0\0\0"),
    Format("WebP", "picture", (".webp",), rb"RIFF.{4}WEBP"),
    Format("GIF", "picture", (".gif",), rb"GIF8[79]a"),
    Format("NumPy", "npy", (".npy",), rb"\x93NUMPY"),
    NPZ,
    Format("MATLAB", "hdf5", (".mat",), rb"MATLAB 7\.3"),
    Format("MATLAB", "matlab", (".mat",), rb".{124}(\0\x01IM|\x01\0MI)"),
    Format("HDF5", "hdf5", (".h5", ".hdf5", ".hdf"), rb"(.{512}){0,4}\x89HDF"),
    NIFTI,
    Format("NRRD", "nrrd", (".nrrd", ".nhdr"), rb"NRRD000"),
    Format("MP4, MOV", "video", (".mp4", ".m4v", ".mov"), rb"\0.{3}(ftyp|moov|wide|free)|.{4}mdat"),
    Format("AVI", "video", (".avi",), rb"RIFF.{4}AVI "),
    Format("WebM", "video", (".webm", ".mkv"), rb"\x1a\x45\xdf\xa3"),
    Format("MPEG", "video", (".mpg", ".mpeg", ".vob"), rb"\0\0\x01[\xba\xb3]"),
    # A transport stream has packets of 188 or 192 bytes, each with a G; the first is not text.
    Format("MPEG", "video", (".mts", ".m2ts"), rb"(?=.*\0)((G.{187}){4}|(.{4}G.{187}){4})"),
    Format("H.264, H.265", "video", (".h264", ".264", ".h265", ".hevc")),
    Format("WMV", "video", (".wmv", ".asf"), rb"\x30\x26\xb2\x75"),
    Format("FLV", "video", (".flv",), rb"FLV\x01"),
    Format("MXF", "video", (".mxf",), rb"\x06\x0e\x2b\x34"),
    Format("Zeiss CZI", "microscopes", (".czi",), rb"ZISRAWFILE"),
    Format("Nikon ND2", "microscopes", (".nd2",), rb"\xda\xce\xbe\x0a"),
    Format("Leica LIF", "microscopes", (".lif",), rb"\x70\0\0\0.{4}\x2a"),
    Format("Olympus", "microscopes", (".oib", ".oif", ".oir")),
    Format("DeltaVision", "microscopes", (".r3d",)),
    ZARR,
)
SUFFIXES = tuple(dict.fromkeys(suffix for known in FORMATS for suffix in known.suffixes))

_HEAD_BYTES = 2100
"""Enough for every signature."""

SMALLEST_SCAN_BYTES = 4096
"""A file in an unknown format that is smaller cannot hold 64 x 64 pixels."""

_NEVER_SCANS = (
    *(".doc", ".docx", ".odt", ".rtf", ".pdf", ".ppt", ".pptx", ".odp", ".msg"),
    *(".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".sav", ".rds", ".rdata", ".parquet"),
    *(".db", ".sqlite", ".lnk", ".exe", ".dll", ".so", ".pyc", ".jar", ".mp3", ".wav"),
    *(".ocmlbp", ".roi", ".qpdata", ".geojson.gz", ".json.gz", ".csv.gz"),
)
_SHARING_A_FORMAT = (".fig", ".m4a", ".ilp")
"""MATLAB's figures, sound and ilastik's projects, which are MAT, MP4 and HDF5 files."""
_ANNOTATION_MEMBERS = (".roi", ".geojson", ".json")


def is_zarr(path: Path) -> bool:
    """Whether ``path`` is the folder of a Zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def format_of(path: Path) -> Format:
    """The format of a file's content, whatever its name says."""
    if path.is_dir() and is_zarr(path):
        return ZARR
    if path.exists() and not path.is_file():
        raise InputError("not an image file")
    if not (head := read_head(path)):
        raise InputError("the file is empty")
    known = _recognize(path, head)
    if foreign := foreign_image(path, head, is_recognized=known is not None):
        raise InputError(foreign)
    if known is None:
        raise InputError("not an image in a format that we read. Export it as TIFF")
    return known


def read_head(path: Path) -> bytes:
    """The first bytes of a file, which tell its format."""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _recognize(path: Path, head: bytes) -> Format | None:
    candidates: tuple[Format, ...] = FORMATS
    if head.startswith(b"\x1f\x8b"):
        with gzip.open(path) as file:
            head, candidates = file.read(_HEAD_BYTES), (NIFTI,)
    for known in candidates:
        if known.signature is None:
            if known is not ZARR and path.suffix.lower() in known.suffixes:
                return known
        elif known.matches(head):
            # Workbooks, sets of ROIs and our own models are zip files too.
            is_other_zip = known is NPZ and not _holds_only(path, (".npy",))
            return None if is_other_zip else known
    return None


def _holds_only(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether every file in a zip file, but for hidden ones, has one of ``suffixes``."""
    with zipfile.ZipFile(path) as archive:
        names = [Path(m.filename).name.lower() for m in archive.infolist() if not m.is_dir()]
    return all(name.endswith(suffixes) for name in names if not name.startswith("."))


def _is_passed_over(path: Path) -> bool:
    """Hidden files, Office's lock files, the index of a DICOM folder and the like."""
    name = path.name.lower()
    return name.startswith((".", "~$")) or name == "dicomdir" or name.endswith(_SHARING_A_FORMAT)


def is_image_file(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` is one image in a format that we read, or is named so but broken."""
    path = Path(path)
    if _is_passed_over(path):
        return False
    if not path.is_file():
        return is_zarr(path)
    if path.name.lower().endswith(SUFFIXES):
        return True
    try:
        with reading_from(path):
            format_of(path)
    except InputError:
        return False
    return True


def could_be_scan(path: str | os.PathLike[str]) -> bool:
    """Whether a file has to get a result or an error, and may not be passed over.

    These are the images, and all other files that are not known to be something else, such as
    text, a document or an annotation.
    """
    path = Path(path)
    if is_image_file(path):
        return True
    if _is_passed_over(path) or path.name.lower().endswith(_NEVER_SCANS) or path.is_dir():
        return False
    if path.with_name(f"{path.name.partition('.')[0]}.nhdr").is_file():
        return False  # The pixels that this header opens.
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return False
        head = read_head(path)
        if head.startswith(b"PK"):
            return not _holds_only(path, _ANNOTATION_MEMBERS)
        if foreign_image(path, head, is_recognized=False):
            return True
        return path.stat().st_size >= SMALLEST_SCAN_BYTES and not is_text(head)
    except (OSError, zipfile.BadZipFile):
        return True  # What cannot be looked at cannot be ruled out.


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
    spacing, unstretched = stored.spacing_um, stored.unstretched_shape
    if swaps_sides(stored.orientation):
        spacing, unstretched = spacing and spacing[::-1], unstretched and unstretched[::-1]
    return Image(
        pixels,
        name=path.name,
        path=path,
        axes=axes.partition("Y")[0],
        is_color="S" in axes,
        spacing_um=spacing,
        unstretched_shape=unstretched,
        z_step_um=stored.z_step_um,
        orientation=stored.orientation,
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
        if names == SLICES_OR_COLOR:
            raise InputError(
                "it does not say whether it holds gray slices or the colors of one picture, as "
                f"napari and tifffile save three or four slices as RGB. {choices}"
            )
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
