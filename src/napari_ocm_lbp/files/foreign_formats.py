"""Formats that we do not read: their names, and the way in."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class _Foreign:
    name: str
    way_in: str
    suffixes: tuple[str, ...] = ()
    pattern: bytes | None = None
    """What the start of the file holds."""
    is_disguised: bool = False
    """It begins like a format that we read, as which it would show only a preview or a part."""

    def matches(self, path: Path, head: bytes) -> bool:
        if path.name.lower().endswith(self.suffixes):
            return True
        return self.pattern is not None and bool(re.search(self.pattern, head, re.DOTALL))


_BY_FIJI = "Open it in Fiji and save it as TIFF"
_BY_QUPATH = "Open it in QuPath and export it as OME-TIFF"
_BY_VIEWER = "Open it in a picture viewer and save it as PNG or TIFF"
_BY_VENDOR = "Export it as TIFF or DICOM from the instrument's software"
_BY_TEXT_IMPORT = "Import it in Fiji as a text image and save it as TIFF"
_LONG_ROW_OF_NUMBERS = rb"^(\xef\xbb\xbf)? *((-?\d[-+.\deE]*|NaN|nan)[,;\t ]+){64}"
_IMAGES = (
    _Foreign("a Thorlabs OCT file", "Export it as TIFF from ThorImage OCT", (".oct",)),
    _Foreign("a Heidelberg OCT file", _BY_VENDOR, (".e2e", ".sdb", ".vol"), rb"^(CMDb|HSF-OCT)"),
    _Foreign("a Topcon OCT file", _BY_VENDOR, (".fda", ".fds"), rb"^FOCT"),
    _Foreign("a MIRAX slide", _BY_QUPATH, (".mrxs",), is_disguised=True),
    _Foreign("a slide scanner's file", _BY_QUPATH, (".vms", ".vmu", ".ets", ".isyntax", ".kfb")),
    _Foreign("a HEIF or AVIF picture", _BY_VIEWER, (), rb"^.{4}ftyp(hei|mif1|avif)", True),
    _Foreign(
        "a camera's raw file", _BY_VIEWER, (".cr2", ".cr3", ".nef", ".arw", ".dng"), None, True
    ),
    _Foreign("a JPEG 2000 picture", _BY_FIJI, (".jp2", ".j2k"), rb"^(.{4}jP  |\xff\x4f\xff\x51)"),
    _Foreign("a JPEG XL picture", _BY_VIEWER, (".jxl",)),
    _Foreign("a Photoshop file", _BY_VIEWER, (".psd",), rb"^8BPS"),
    _Foreign("a Netpbm picture", _BY_FIJI, (".pbm", ".pgm", ".ppm", ".pnm"), rb"^P[456]\n"),
    _Foreign("a MetaImage volume", _BY_FIJI, (".mha", ".mhd"), rb"^ObjectType = Image"),
    _Foreign("an Analyze volume or raw pixels", _BY_FIJI, (".img",)),
    _Foreign("an MRC or FITS file", _BY_FIJI, (".mrc", ".fits")),
    _Foreign("raw pixels without a header", "Import them in Fiji and save them as TIFF", (".raw",)),
    _Foreign("a matrix of numbers as text", _BY_TEXT_IMPORT, (), _LONG_ROW_OF_NUMBERS),
    _Foreign("a DICOM file without its preamble", _BY_FIJI, (), rb"^\x08\0[\0\x05\x08\x16]\0"),
    _Foreign("a pickle, which could run code", "Save the array as .npy", (".pkl", ".pickle")),
    _Foreign("an archive", "Unpack it", (".tar", ".7z", ".rar"), rb"^(PK\x03\x04|\x1f\x8b)"),
)

_AS_MASK = "Export it as a mask, a PNG or TIFF of class numbers"
_AS_GEOJSON = "Convert it to GeoJSON, for instance with a QuPath script"
_ANNOTATIONS = (
    _Foreign("a QuPath data file", "Export its objects as GeoJSON", (".qpdata", ".qpproj")),
    _Foreign("an ilastik project", "Export its labels as TIFF", (".ilp",)),
    _Foreign("a labelme file", _AS_MASK, (), rb'"shapes"\s*:|"shape_type"'),
    _Foreign("a COCO file", _AS_MASK, (), rb'"(category_id|categories|file_name|licenses)"\s*:'),
    _Foreign("a VGG Image Annotator file", _AS_MASK, (), rb'"(shape_attributes|_via_settings)"'),
    _Foreign("an ASAP file", _AS_GEOJSON, (), rb"<ASAP_Annotations"),
    _Foreign("an Aperio ImageScope file", _AS_GEOJSON, (), rb"<Annotations[ >]"),
    _Foreign("a Hamamatsu NDP.view file", _AS_GEOJSON, (".ndpa",), rb"<ndpviewstate"),
    _Foreign("a CVAT or Pascal VOC file", _AS_MASK, (), rb"<annotations?>"),
    _Foreign(
        "a table of napari shapes",
        "Open it in napari, and take the annotations from that layer in the dock",
        pattern=rb"^index,shape-type",
    ),
)
_READ_ANNOTATIONS = "We read masks, GeoJSON, ImageJ ROIs and Labkit labelings"


def foreign_image(path: Path, head: bytes, is_recognized: bool) -> str | None:
    """What to say of an image that we do not read, if we know its format.

    ``head`` is the start of the file, which ``is_recognized`` if it has one of our signatures.
    """
    for foreign in _IMAGES:
        if (foreign.is_disguised or not is_recognized) and foreign.matches(path, head):
            return f"this is {foreign.name}, which we do not read. {foreign.way_in}"
    return None


def foreign_annotation(path: Path, head: bytes) -> str:
    """What to say of an annotation that we do not read."""
    for foreign in _ANNOTATIONS:
        if foreign.matches(path, head):
            return f"this is {foreign.name}. {_READ_ANNOTATIONS}. {foreign.way_in}"
    return f"this is no annotation that we know. {_READ_ANNOTATIONS}"


def is_text(head: bytes) -> bool:
    """Whether the start of a file is UTF-16, or has none of the control bytes that text lacks."""
    is_utf_16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return is_utf_16 or not re.search(rb"[\0-\x08\x0e-\x19]", head)
