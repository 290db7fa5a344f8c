"""How an image file is compressed, from its header."""

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from napari_ocm_lbp.errors import reading_from
from napari_ocm_lbp.files.opening import format_of

_MEAN_STEP_AT_50 = 57.625
"""Of the luminance quantization table in the JPEG standard, which libjpeg scales by quality."""
_LUMINANCE_TABLE = re.compile(rb"\xff\xdb..\x00(.{64})", re.DOTALL)
_JPEG_HEADER_BYTES = 1024


@dataclass(frozen=True)
class Compression:
    """A file's format, and what it may have done to the texture."""

    format: str
    codec: str = "lossless"
    quality: int | None = None
    """For JPEG, from 1 to 100 on libjpeg's scale."""

    def __str__(self) -> str:
        return f"{self.codec} quality {self.quality}" if self.quality else self.codec


def compression_of(path: Path) -> Compression:
    """Formats for arrays count as lossless."""
    with reading_from(path):
        kind = format_of(path)
        if kind.name == "JPEG":
            from PIL.JpegImagePlugin import JpegImageFile

            with JpegImageFile(path) as picture:
                return Compression(kind.name, "JPEG", _quality(mean(picture.quantization[0])))
        if kind.module == "tiff":
            return Compression(kind.name, *_tiff_codec(path))
        if kind.module == "dicom":
            import pydicom

            syntax = pydicom.filereader.read_file_meta_info(path).TransferSyntaxUID
            return Compression(kind.name, syntax.name if syntax.is_compressed else "lossless")
        if kind.module == "video":
            from napari_ocm_lbp.files.formats.video import codec_name

            return Compression(kind.name, codec_name(path))
        return Compression(kind.name)


def _tiff_codec(path: Path) -> tuple[str, int | None]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        codec = tifffile.COMPRESSION(page.compression).name
        if not re.search("JPEG|JP2|WEBP|LERC", codec):
            return "lossless", None
        tiff.filehandle.seek(page.dataoffsets[0])
        table = _LUMINANCE_TABLE.search(page.jpegtables or tiff.filehandle.read(_JPEG_HEADER_BYTES))
    return codec, _quality(mean(table[1])) if table else None


def _quality(mean_step: float) -> int:
    """libjpeg's scaling of the table, undone."""
    scale = mean_step / _MEAN_STEP_AT_50
    return round(100 - 50 * scale if scale <= 1 else 50 / scale)
