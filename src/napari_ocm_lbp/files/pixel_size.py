"""Pixel sizes in micrometers: as users type them, and as files state them."""

import math
import re
from typing import TypeAlias

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.tables import parse_number

Spacing: TypeAlias = tuple[float, float]
"""The height and width of a pixel."""

PixelSize: TypeAlias = float | Spacing
"""What a user gives: the side of a square pixel, or the height and width of an oblong one."""

PIXEL_SIZE_RULE = "a number above 0, or height x width (3.9 x 11.5)"

_MICROMETERS = {
    1e-6: ("pm", "picometer"),
    1e-4: ("å", "angstrom"),
    1e-3: ("nm", "nanometer"),
    1.0: ("um", "μm", "\\u00b5m", "\\u03bcm", "micron", "micrometer"),
    1e3: ("mm", "millimeter"),
    1e4: ("cm", "centimeter"),
    25400.0: ("in", "inch"),
    1e6: ("m", "meter"),
}
_SCREEN_AND_PRINT_DPI = (
    *(72, 75, 90, 96, 100, 120, 144, 150, 180, 192, 200, 220, 240, 288),
    *(300, 330, 350, 360, 400, 600, 720, 1200, 1440, 2400, 4800),
)
_LEAST_DPI = {"inch": 1000, "cm": 127}
"""Coarser resolutions are placeholders. Inches are a default, whereas centimeters were chosen."""


def parse_length(text: str) -> float | None:
    """The micrometers in ``2.5`` or ``2,5 µm``; None if it is no length above 0."""
    number = parse_number(re.sub(r"[uμ]m$", "", text.strip().casefold()).strip())
    return number if number is not None and 0 < number < math.inf and "%" not in text else None


def parse_pixel_size(text: str) -> PixelSize | None:
    """The size in ``2.5`` or ``3.9 x 11.5``; None if the text breaks ``PIXEL_SIZE_RULE``."""
    match [parse_length(side) for side in re.split(r"[xX*\N{MULTIPLICATION SIGN}]", text)]:
        case [side]:
            return side
        case [float(height), float(width)]:
            return pixel_size_of((height, width))
    return None


def format_pixel_size(size: PixelSize) -> str:
    """The text that ``parse_pixel_size`` reads."""
    sides = size if isinstance(size, tuple) else (size,)
    return " x ".join(str(side).removesuffix(".0") for side in sides)


def pixel_size_of(spacing: Spacing) -> PixelSize:
    """One number for a square pixel, and both for an oblong one."""
    return spacing[0] if spacing[0] == spacing[1] else spacing


def spacing_of(size: PixelSize) -> Spacing:
    """The height and width of a pixel whose size a user gave."""
    sides = tuple(size) if hasattr(size, "__iter__") else (size, size)
    if len(sides) != 2 or not all(0 < side < math.inf for side in sides):
        raise InputError(f"The pixel size must be above 0, or a height and a width, not {size}.")
    return float(sides[0]), float(sides[1])


def check_sizes(pixel_size_um: PixelSize | None, z_step_um: float | None) -> None:
    """Refuse sizes that a user gave, if no voxel can have them."""
    if pixel_size_um is not None:
        spacing_of(pixel_size_um)
    if z_step_um is not None and not 0 < z_step_um < math.inf:
        raise InputError(f"The Z step must be above 0, not {z_step_um}.")


def typed_pixel_size(text: str | None) -> PixelSize | None:
    """The size in a field or an option, which may be empty."""
    if not text or not text.strip():
        return None
    if (size := parse_pixel_size(text)) is None:
        raise InputError(f"The pixel size must be {PIXEL_SIZE_RULE}, not '{text}'.")
    return size


def typed_z_step(text: str) -> float | None:
    """The Z step in a field, which may be empty."""
    step = parse_length(text)
    if step is None and text.strip():
        raise InputError(f"The Z step must be a number above 0, not '{text}'.")
    return step


def micrometers(length: float | None, unit: str) -> float | None:
    """A length that a file states; None if the unit is no length or the number no size."""
    name = unit.strip().casefold().replace("metre", "meter").removesuffix("s")
    factor = next((factor for factor, names in _MICROMETERS.items() if name in names), None)
    if factor is None or length is None or not 0 < length < math.inf:
        return None
    # Rounded, so that 0.0039 mm are 3.9 micrometers exactly.
    return float(f"{length * factor:.9g}")


def known_spacing(height: float | None, width: float | None) -> Spacing | None:
    """A pixel's size is known only if both its sides are."""
    return (height, width) if height and width else None


def spacing_from_density(unit: str, down: float, across: float) -> Spacing | None:
    """A pixel's size from pixels per ``unit``, unless that describes a screen or a printer."""
    if not (down > 0 and across > 0):
        return None
    spacing = known_spacing(micrometers(1 / down, unit), micrometers(1 / across, unit))
    if spacing is None or unit not in _LEAST_DPI:
        return spacing
    dpi = 25400 / max(spacing)
    is_usual = any(math.isclose(dpi, usual, rel_tol=0.005) for usual in _SCREEN_AND_PRINT_DPI)
    return None if is_usual or dpi < _LEAST_DPI[unit] else spacing
