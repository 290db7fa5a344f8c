"""Open one file of any format as an image."""

from pathlib import Path

from napari_ocm_lbp.arrays import Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.axes import arrange, swaps_sides, turn_upright
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.formats.stored import Blamed, blaming
from napari_ocm_lbp.files.formats.table import format_of
from napari_ocm_lbp.files.image import Image


def open_file(path: Path, dataset: str | None = None) -> Image:
    """Read the headers of the file at an absolute ``path``."""
    with blaming(path):
        kind = format_of(path)
        dataset = _choose(kind.datasets(path), dataset)
        stored = kind.read(path, dataset)

        def upright(level: Sliceable) -> tuple[Sliceable, str]:
            pixels, axes = arrange(level, stored.axes, stored.squeeze)
            return Blamed(turn_upright(pixels, axes, stored.orientation), path), axes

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
