"""Find one image under two specimens, which would put it on both sides of a fold."""

from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.wording import listing


def find_duplicates(images: Sequence[ImageSamples]) -> list[list[ImageSamples]]:
    """The sets of identical images that span several specimens."""
    alike: dict[str, list[ImageSamples]] = {}
    for image in images:
        for key in _keys(image):
            alike.setdefault(key, []).append(image)
    spanning = (tuple(same) for same in alike.values() if len({e.specimen for e in same}) > 1)
    return [list(same) for same in dict.fromkeys(spanning)]


def duplicates_note(duplicates: Sequence[Sequence[ImageSamples]]) -> str:
    sets = [
        " = ".join(dict.fromkeys(f"{image.row.image} ({image.specimen})" for image in same))
        for same in duplicates
    ]
    return (
        f"Identical images lie under different specimens: {listing(sets, '; ')}. "
        "Those specimens are held out together."
    )


def _keys(image: ImageSamples) -> Iterator[str]:
    """The file's content and, to see through another file format, the features."""
    vectors = image.cells.features if image.cells else image.vectors
    # Blank images are alike by nature, and say nothing about who they came from.
    if not ((vectors == 1) | np.isnan(vectors)).any(axis=1).all():
        yield xxhash.xxh3_128_hexdigest(np.ascontiguousarray(vectors).data)
        if image.fingerprint:
            yield image.fingerprint
