"""Pixel sizes in micrometers, told apart from the placeholders that programs write."""

import math

Spacing = tuple[float, float] | None

_MICROMETERS = {
    1e-6: ("pm", "picometer"),
    1e-4: ("å", "angstrom"),
    1e-3: ("nm", "nanometer"),
    1.0: ("um", "μm", "\\u00b5m", "micron", "micrometer"),
    1e3: ("mm", "millimeter"),
    1e4: ("cm", "centimeter"),
    25400.0: ("in", "inch"),
    1e6: ("m", "meter"),
}
_SCREEN_AND_PRINT_DPI = (
    *(72, 75, 90, 96, 100, 120, 144, 150, 180, 192, 200, 220, 240, 288),
    *(300, 330, 350, 360, 400, 600, 720, 1200, 1440, 2400, 4800),
)


def spacing_in(unit: str, height: float, width: float) -> Spacing:
    """A pixel's sides in micrometers; ``None`` if the unit is no length or a side no size."""
    name = unit.strip().casefold().replace("metre", "meter").removesuffix("s")
    factor = next((factor for factor, names in _MICROMETERS.items() if name in names), None)
    if factor is None or not (0 < height < math.inf and 0 < width < math.inf):
        return None
    return float(f"{height * factor:.9g}"), float(f"{width * factor:.9g}")


def spacing_from_density(unit: str, down: float, across: float) -> Spacing:
    """The same from pixels per ``unit``, which mostly describes a screen or a printer."""
    spacing = spacing_in(unit, 1 / down, 1 / across) if down > 0 and across > 0 else None
    if spacing is None or unit not in ("inch", "cm"):
        return spacing
    dpi = 25400 / max(spacing)
    is_usual = any(math.isclose(dpi, usual, rel_tol=0.005) for usual in _SCREEN_AND_PRINT_DPI)
    return None if is_usual or dpi < (1000 if unit == "inch" else 127) else spacing


def spacing_per_axis(height: tuple[float, str], width: tuple[float, str]) -> Spacing:
    """The same where each side comes with its own unit."""
    down, across = (spacing_in(unit, size, size) for size, unit in (height, width))
    return (down[0], across[1]) if down and across else None
