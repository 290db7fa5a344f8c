"""What a study's images have in common, which a model then expects of new ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.pixel_size import Spacing
from napari_ocm_lbp.progress import tell

SIZE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Header:
    """What is known of one plane before its pixels are read."""

    name: str
    shape: Shape
    spacing_um: Spacing | None
    channel: str | None
    is_color: bool
    pixel_type: str

    @classmethod
    def of(cls, image: Image, name: str | None = None) -> "Header":
        dtype = image.pixels.dtype
        sign = "signed " if dtype.kind == "i" else ""
        bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
        pixel_type = "floating-point" if dtype.kind == "f" else f"{sign}{bits}-bit"
        return cls(
            name or image.name,
            image.shape,
            image.spacing_um,
            image.channel,
            image.is_color,
            pixel_type,
        )


@dataclass(frozen=True)
class Profile:
    """What images must share to be compared. None stands for unknown, or for any."""

    spacing_um: Spacing | None = None
    channel: str | None = None
    needs_color: bool = False
    pixel_type: str | None = None

    @classmethod
    def of(cls, headers: Sequence[Header], extraction: Extraction) -> "Profile":
        """The images' common ground. Where they differ it is that of most, or of the first."""
        if not headers:
            return cls()
        channels = {header.channel for header in headers}
        if len(channels) > 1:
            tell("The images use different channels, so the model will not choose one by itself.")
        return cls(
            commonest_size(headers) if most_have_size(headers) else None,
            channels.pop() if len(channels) == 1 else None,
            all(header.is_color for header in headers),
            Counter(header.pixel_type for header in headers).most_common(1)[0][0],
        ).for_fewer(extraction)

    def for_fewer(self, extraction: Extraction) -> "Profile":
        """Without the demands that the features of ``extraction`` do not make."""
        uses_color = any(family.uses_color for family in extraction.features)
        return replace(
            self,
            needs_color=self.needs_color and uses_color,
            pixel_type=self.pixel_type if depends_on_scale(extraction) else None,
        )

    def has_size(self, spacing_um: Spacing | None) -> bool:
        """Whether pixels of this size are near enough to ours, or either is unknown."""
        if spacing_um is None or self.spacing_um is None:
            return True
        pairs = zip(spacing_um, self.spacing_um, strict=True)
        return all(abs(theirs / ours - 1) <= SIZE_TOLERANCE + 1e-9 for theirs, ours in pairs)

    def check(self, header: Header, others: str, size_advice: str = "") -> None:
        """Refuse an image whose features would not mean what those of ``others`` do."""
        if header.spacing_um and self.spacing_um and not self.has_size(header.spacing_um):
            raise InputError(
                f"{header.name}: its pixels are {size_text(header.spacing_um)}, but those of "
                f"{others} are {size_text(self.spacing_um)}. "
                f"{size_advice or 'Correct the pixel size, or bring the images to one size.'}"
            )
        if self.needs_color and not header.is_color:
            raise InputError(f"{header.name}: it is gray, but {others} have red, green and blue.")
        if self.pixel_type not in (None, header.pixel_type):
            raise InputError(
                f"{header.name}: it is {header.pixel_type}, but {others} are {self.pixel_type}, "
                "and the features or the contrast limits depend on that scale. Convert the image, "
                "or train with features that do not, such as robust."
            )


def most_have_size(headers: Sequence[Header]) -> bool:
    """A pixel size that most images lack is not known to be theirs."""
    return 2 * sum(header.spacing_um is not None for header in headers) > len(headers)


def commonest_size(headers: Sequence[Header]) -> Spacing | None:
    """The pixel size that fits most of the images that have one."""
    sizes = Counter(header.spacing_um for header in headers if header.spacing_um)

    def fitting(size: Spacing) -> int:
        return sum(count for other, count in sizes.items() if Profile(size).has_size(other))

    return max(sizes, key=fitting, default=None)


def depends_on_scale(extraction: Extraction) -> bool:
    """Whether the same picture would get other features in 8 bits than in 16."""
    scaled = any(family.depends_on_scale for family in extraction.features)
    return scaled or extraction.preparation.contrast is not None


def size_text(spacing_um: Spacing) -> str:
    height, width = spacing_um
    return f"{width:.4g} um" if height == width else f"{width:.4g} um wide and {height:.4g} um high"
