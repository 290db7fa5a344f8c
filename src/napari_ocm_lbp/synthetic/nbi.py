"""Synthetic NBI frames and video, with their true groups."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import shapely
from numpy.random import Generator
from PIL import ImageDraw, ImageFilter, ImageFont

from napari_ocm_lbp import limits, progress
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.endoscopy.quality import FrameProblem
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.synthetic.mucosa import GROUPS, Patient, make_mucosa
from napari_ocm_lbp.synthetic.patterns import drift, step

SMALLEST = 64
LARGEST = 8192
# Every 25 frames of a video, these are spoiled.
_SPOILED: dict[int, FrameProblem] = {7: "blurred", 8: "blurred", 17: "dark", 18: "dark"}


@dataclass(frozen=True, eq=False)
class Frame:
    """A synthetic frame: ``group`` inside ``outline``, and Group I around it."""

    pixels: Array
    """uint8 RGB."""
    group: str
    outline: shapely.Polygon
    """In (x, y) pixels."""
    surround: Array
    glare: Array


@dataclass(frozen=True)
class VideoTruth:
    """For each frame, the group at its center and what spoils it, if anything."""

    groups: tuple[str, ...]
    problems: tuple[FrameProblem | None, ...]


def make_frame(
    shape: Shape = (480, 640), seed: int = 0, group: str = "Group IV", patient: int | None = None
) -> Frame:
    """Make a frame. Those with the same ``patient`` number share color, pit size and contrast."""
    if group not in GROUPS:
        raise InputError(f"{group!r} is not one of {', '.join(GROUPS)}.")
    rng = np.random.default_rng([seed, GROUPS.index(group), patient or 0])
    scope = _Endoscope(rng, shape)
    traits = Patient.from_seed(seed if patient is None else patient)
    height, width = scope.view

    center = np.array(scope.view) / 2 + rng.uniform(-0.05, 0.05, 2) * min(scope.view)
    angles = np.linspace(-np.pi, np.pi, 48, endpoint=False)
    lobes = sum(0.16 / k * np.cos(k * angles + rng.uniform(0, 2 * np.pi)) for k in (2, 3, 5))
    radii = min(scope.view) * rng.uniform(0.28, 0.33) * (1 + lobes)
    y, x = np.indices(scope.view) - center[:, None, None]
    depth = np.interp(np.arctan2(y, x), angles, radii, period=2 * np.pi) - np.hypot(y, x)
    lesion = step(depth + 0.025 * height, 0.012 * height)[..., None]

    rows, cols = np.ix_(np.arange(height) % min(scope.view), np.arange(width) % min(scope.view))
    inside, outside = (make_mucosa(rng, min(scope.view), g, traits) for g in (group, GROUPS[0]))
    mucosa = lesion * inside[rows, cols] + (1 - lesion) * outside[rows, cols]
    pixels, glare = scope.show(rng, mucosa)
    corners = center + scope.corner + (radii * np.stack([np.sin(angles), np.cos(angles)])).T
    return Frame(pixels, group, shapely.Polygon(corners[:, ::-1].round(1)), scope.surround, glare)


def write_video(
    path: Path | str, shape: Shape = (480, 640), frames: int = 100, seed: int = 0, fps: int = 25
) -> VideoTruth:
    """Write an MP4 that pans from Group I to Group IV, with a few blurred and dark frames."""
    import av

    if frames < 1 or fps < 1:
        raise InputError(f"{path}: a video needs at least one frame, and one frame a second.")
    rng = np.random.default_rng(seed)
    scope = _Endoscope(rng, shape)
    width = scope.view[1]
    stretch = 2 * width
    panorama = _panorama(rng, scope.view, stretch, Patient.from_seed(seed))
    lefts = np.linspace(0, panorama.shape[1] - width, frames).astype(int)
    truth = VideoTruth(
        tuple(GROUPS[(left + width // 2) // stretch] for left in lefts),
        tuple(_SPOILED.get(index % 25) for index in range(frames)),
    )
    with replacing(Path(path)) as file, av.open(file, "w", format="mp4") as container:
        options = {"crf": "18" if min(shape) >= 240 else "8", "preset": "superfast", "g": "25"}
        stream = container.add_stream("libx264", rate=fps, options=options)
        codec = stream.codec_context
        codec.height, codec.width = shape
        # Chroma at half resolution, which every player reads, needs even sides.
        codec.pix_fmt = "yuv444p" if shape[0] % 2 or shape[1] % 2 else "yuv420p"
        for index in progress.track(range(frames), "Making a synthetic video"):
            mucosa = panorama[:, lefts[index] : lefts[index] + width]
            pixels, _ = scope.show(rng, mucosa, truth.problems[index])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return truth


def _panorama(rng: Generator, view: Shape, stretch: int, patient: Patient) -> Array:
    """The groups side by side, each ``stretch`` pixels wide."""
    side = min(view)
    repeated = np.ix_(np.arange(view[0]) % side, np.arange(stretch) % side)
    parts = [make_mucosa(rng, side, group, patient).clip(0, 255) for group in GROUPS]
    return np.hstack([part.astype(np.uint8)[repeated] for part in parts])


class _Endoscope:
    """Lights the mucosa and shows it in an octagon on a black screen, beside some text."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        if min(shape) < SMALLEST:
            raise InputError(f"A synthetic frame needs {SMALLEST} px a side, not {min(shape)}.")
        limits.check(max(shape), LARGEST, "Synthetic frame: pixels a side")
        margin = round(0.03 * min(shape))
        height = shape[0] - 2 * margin
        width = min(round(1.15 * height), round(0.8 * shape[1]))
        self.view = (height, width)
        self.corner = (margin, shape[1] - margin - width)
        self._box = np.s_[margin : margin + height, self.corner[1] : self.corner[1] + width]

        y, x = np.indices(self.view, dtype=np.float32)
        to_corner = np.minimum(y, height - 1 - y) + np.minimum(x, width - 1 - x)
        self._octagon = to_corner >= 0.2 * min(self.view)
        self.surround = np.ones(shape, bool)
        self.surround[self._box] = ~self._octagon

        off_center = (y / height - 0.5) ** 2 + (x / width - 0.5) ** 2
        heading = rng.uniform(0, np.pi)
        across = (y * np.cos(heading) + x * np.sin(heading)) / min(self.view)
        folds = np.sin(16 * across + 1.3 * drift(rng, self.view, height / 2.5), dtype=np.float32)
        light = np.exp(0.17 * folds - 1.4 * off_center)
        self._light = np.repeat(light[..., None], 3, axis=2)
        self._inside = np.repeat(self._octagon[..., None], 3, axis=2)
        self._noise = min(1.5, height / 300) * rng.standard_normal(
            (height + 32, width, 3), dtype=np.float32
        )

        screen = PIL.Image.new("RGB", shape[::-1])
        font = ImageFont.load_default(max(5, 0.027 * min(shape)))
        text = "SYNTHETIC\nNot a patient\n\nNBI\nZoom 1.5"
        ImageDraw.Draw(screen).text((margin, 2 * margin), text, (235, 235, 235), font)
        self._screen = np.array(screen)
        self._screen[:, self.corner[1] - 2 :] = 0

    def show(
        self, rng: Generator, mucosa: Array, problem: FrameProblem | None = None
    ) -> tuple[Array, Array]:
        """The screen's pixels, and which of them are glare."""
        height = self.view[0]
        lit = mucosa * self._light
        glare = np.zeros(self.surround.shape, bool)
        if problem == "dark":
            lit *= 0.14
        elif problem == "blurred":
            sharp = PIL.Image.fromarray(lit.clip(0, 255).astype(np.uint8))
            lit = np.array(sharp.filter(ImageFilter.GaussianBlur(height / 25)), np.float32)
        else:
            self._add_glare(rng, lit, glare[self._box])
        lit += self._noise[rng.integers(32) :][:height]
        pixels = self._screen.copy()
        pixels[self._box] = lit.clip(0, 255, out=lit).astype(np.uint8) * self._inside
        return pixels, glare & ~self.surround

    def _add_glare(self, rng: Generator, lit: Array, glare: Array) -> None:
        reach = max(3, min(self.view) // 30)
        y, x = np.mgrid[-reach:reach, -reach:reach] / reach
        cluster = rng.uniform(0.25, 0.75, 2)
        for _ in range(rng.integers(5, 10)):
            place = np.clip(rng.normal(cluster, 0.1), 0.1, 0.9) * self.view
            top, left = place.astype(int) - reach
            box = np.s_[top : top + 2 * reach, left : left + 2 * reach]
            tall, wide = rng.uniform(0.08, 0.3, 2)
            shine = 700 * np.exp(
                -(((y + rng.uniform(-0.6, 0.6) * x) / tall) ** 2) - (x / wide) ** 2
            )
            lit[box] += shine[..., None]
            glare[box] |= shine > 255
