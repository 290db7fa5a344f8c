"""Small pictures that show what a choice does before it is made."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.describing import pattern_map
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.features.profile import Header, size_text
from napari_ocm_lbp.files.dicom_series import find_series
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.files.reading import list_datasets, read_image
from napari_ocm_lbp.files.tile_layout import find_mosaic, image_files
from napari_ocm_lbp.texture.sampling import STEPS, rays_in


@dataclass(frozen=True, eq=False)
class Preview:
    """What a file offers. ``image`` is None until a dataset is chosen, or if unreadable."""

    datasets: list[str]
    image: Image | None = None
    pixels: Array | None = None
    text: str = ""


def preview_file(
    path: Path,
    dataset: str | None,
    channel: str | None,
    tiles: str | None,
    preparation: Preparation,
) -> Preview:
    datasets: list[str] = []
    try:
        if path.is_dir() and not _is_one_image(path, tiles):
            return Preview([], text="Each image of this folder is added, unless you give a grid.")
        datasets = list_datasets(path)
        image = read_image(path, dataset=dataset if dataset in datasets else None, tiles=tiles)
        shown = image.narrow(channel if channel in image.channels else None)
        pixels = as_bytes(preparation.apply_to_array(shown.thumbnail(150)))
    except InputError as error:
        return Preview(datasets, text=str(error))
    return Preview(datasets, image, pixels, _facts(image))


def _is_one_image(folder: Path, tiles: str | None) -> bool:
    is_joined = is_image_file(folder) or find_mosaic(folder, tiles)
    return bool(is_joined or find_series(image_files(folder)))


def _facts(image: Image) -> str:
    kind = f"{Header.of(image).pixel_type} {'color' if image.is_color else 'gray'}"
    size = f"Pixels are {size_text(image.spacing_um)}" if image.spacing_um else "Pixel size unknown"
    lines = [f"{image.shape[1]:,} x {image.shape[0]:,} px", kind, size.replace(" um", " µm")]
    if image.plane_count > 1:
        lines.append(f"{image.plane_count:,} slices")
    if not image.has_square_pixels:
        lines.append("The pixels are not square")
    return "\n".join(lines)


def as_bytes(values: Array) -> Array:
    """8 bits as they are; all else stretched to fill them."""
    if values.dtype == np.uint8:
        return values
    finite = values[np.isfinite(values)].astype(float)
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    stretched = np.nan_to_num((values - low) / ((high - low) or 1), posinf=1, neginf=0)
    return np.asarray(stretched * 255, np.uint8)


def preview_patterns(
    image: Image, operator: Operator, center: tuple[float, float], side: int
) -> Array:
    """The operator's bins around ``center``, in color; black where a pixel does not count."""
    from matplotlib import colormaps

    reach = side * operator.shrink // 2 + operator.margin
    starts = (
        max(0, min(int(at) - reach, size - 2 * reach))
        for at, size in zip(center, image.shape, strict=True)
    )
    rows, columns = (slice(start, start + 2 * reach) for start in starts)
    bins = pattern_map(np.asarray(image.pixels[rows, columns]), str(operator))
    bins = bins.reshape(-1, *bins.shape[-2:])[0]
    if (bins >= 0).any():
        bins = bins[(bins >= 0).any(axis=1)][:, (bins >= 0).any(axis=0)]
    colors = colormaps["viridis"](bins / (operator.histograms[0].bin_count - 1), bytes=True)
    return np.asarray(colors[..., :3] * (bins >= 0)[..., None])


def neighborhood(operator: Operator) -> list[Array]:
    """For each bit of the operator's patterns, the (dy, dx) of the samples that it reads."""
    bits = (bit for pattern in operator.histograms[0].patterns for bit in pattern.bits)
    steps = ([place for ray in rays_in(bit) for place in ray.positions()] for bit in bits)
    return [np.array(each) * operator.shrink / STEPS for each in steps]
