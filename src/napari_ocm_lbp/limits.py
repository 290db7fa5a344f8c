"""Sizes past which a job is refused before it starts."""

from napari_ocm_lbp.errors import InputError

PIXELS = 10_000_000_000
"""In one plane of a file that can be read piece by piece."""

DECODED_BYTES = 2_000_000_000
"""Of an image that has to be decoded whole."""

FRAME_PIXELS = 200_000_000
"""In an endoscopy frame, which is searched for artifacts as a whole."""

CELLS = 1_000_000
OPERATORS = 128
RADII = 16
COLUMNS = 4096
CLASSES = 250

UNNAMED_CLASSES = 64
"""With more values or colors than this and no names for them, an image is no mask."""

TABLE_BYTES = 50_000_000
"""Of a table or a settings file that is read."""

REGION_FILE_BYTES = 200_000_000
"""Of a GeoJSON file, or of a set of ROIs when unpacked."""

MODEL_BYTES = 500_000_000
MODEL_DESCRIPTION_BYTES = 5_000_000


def check(amount: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse ``amount`` if it passes ``limit``; ``what`` reads like "scan.tif: pixels"."""
    if amount > limit:
        raise InputError(f"{what}: {amount:,} is over the limit of {limit:,}. {advice}".strip())
