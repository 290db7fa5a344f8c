"""Where an image lies in the viewer, so that other layers can lie exactly over it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.utils.transforms import CompositeAffine

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.pixel_size import known_spacing, micrometers


def from_layer(layer: Any, plane: int | None = None) -> Image:
    """An Image layer's pixels at full resolution, with its pixel size if its units are lengths.

    ``plane`` picks one slice of a stack, counted from 0.
    """
    if not hasattr(layer, "rgb"):
        raise InputError(f"{getattr(layer, 'name', layer)}: is not an Image layer.")
    data = layer.data[0] if layer.multiscale else layer.data
    data = getattr(data, "__wrapped__", data)
    place = Placement.of(layer)
    image = Image.from_array(data, is_color=layer.rgb, name=layer.name)
    return replace(image, spacing_um=place.spacing_um, z_step_um=place.z_step_um).narrow(
        plane=plane
    )


@dataclass(frozen=True, eq=False)
class Placement:
    """A layer's shape and transforms. It stays good when the layer is deleted."""

    shape: tuple[int, ...]
    scale: Array
    translate: Array
    rotate: Array
    shear: Array
    affine: Array
    units: tuple[Any, ...]

    @classmethod
    def of(cls, layer: Any) -> "Placement":
        return cls(
            tuple(int(size) for size in layer.level_shapes[0]),
            np.array(layer.scale),
            np.array(layer.translate),
            np.array(layer.rotate),
            np.array(layer.shear),
            np.array(layer.affine.affine_matrix),
            tuple(layer.units),
        )

    @staticmethod
    def has_lengths(layer: Any) -> bool:
        return bool((1 * layer.units[-1]).check("[length]"))

    @property
    def yx(self) -> list[int]:
        """The axes of a plane: the last two, unless the last is one pixel deep."""
        last = len(self.shape) - (len(self.shape) > 2 and self.shape[-1] == 1)
        return [last - 2, last - 1]

    @property
    def plane_shape(self) -> tuple[int, ...]:
        """The sizes of the axes that count slices."""
        return self.shape[: self.yx[0]]

    @property
    def spacing_um(self) -> tuple[float, float] | None:
        return known_spacing(*map(self._step_um, self.yx))

    @property
    def z_step_um(self) -> float | None:
        """Where just one axis counts slices, and its unit is a length."""
        axes = [axis for axis, size in enumerate(self.plane_shape) if size > 1]
        return self._step_um(axes[0]) if len(axes) == 1 else None

    def _step_um(self, axis: int) -> float | None:
        unit = 1 * self.units[axis]
        if not unit.check("[length]"):
            return None
        step = float(np.linalg.norm(self.matrix[:-1, axis]))
        return micrometers(step * unit.to("um").magnitude, "um")

    @property
    def matrix(self) -> Array:
        """From the layer's indices to the world."""
        return np.asarray(self.affine @ self._physical().affine_matrix)

    @property
    def plane_matrix(self) -> Array:
        """``matrix``, for the axes of a plane alone."""
        return self.matrix[np.ix_([*self.yx, -1], [*self.yx, -1])]

    def over(self, cell: tuple[float, float], plane: int | None) -> dict[str, Any]:
        """The transforms of a layer with cells of this size, on one slice or (None) on all."""
        size, first = np.ones(len(self.shape)), np.zeros(len(self.shape))
        size[self.yx], first[self.yx] = cell, (np.array(cell) - 1) / 2
        first[: self.yx[0]] = np.unravel_index(plane or 0, self.plane_shape)
        return {
            "scale": self.scale * size,
            "translate": self._physical()(first),
            "rotate": self.rotate,
            "shear": self.shear,
            "affine": self.affine,
            "units": self.units,
        }

    def flat(self) -> dict[str, Any]:
        """The transforms of a layer of two axes, which shows on every slice."""
        axes = self.yx
        return {
            "scale": self.scale[axes],
            "translate": self.translate[axes],
            "rotate": self.rotate[np.ix_(axes, axes)],
            "shear": self.shear if len(self.shape) == 2 else np.zeros(1),
            "affine": self.affine[np.ix_([*axes, -1], [*axes, -1])],
            "units": tuple(self.units[axis] for axis in axes),
        }

    def shaped(self, planes: Array) -> Array:
        """One (rows, cols) plane, or all of them, with the layer's axes."""
        leading = self.plane_shape if planes.ndim > 2 else (1,) * self.yx[0]
        return planes.reshape(*leading, *planes.shape[-2:], *self.shape[self.yx[1] + 1 :])

    def lifted(self, points: Array) -> Array:
        """(..., 2) coordinates in a plane, with zeros for the layer's other axes."""
        lifted = np.zeros((*points.shape[:-1], len(self.shape)))
        lifted[..., self.yx] = points
        return lifted

    def to_world(self, y: float, x: float, plane: int = 0) -> Array:
        """Of a place that is measured from the first pixel's corner."""
        index = self.lifted(np.array([y, x]) - 0.5)
        index[: self.yx[0]] = np.unravel_index(plane, self.plane_shape)
        return np.asarray(self.matrix @ [*index, 1])[:-1]

    def to_pixel(self, world: Any) -> tuple[float, float]:
        """The reverse of ``to_world``."""
        y, x = self._index(world)[self.yx] + 0.5
        return float(y), float(x)

    def plane_at(self, world: Any) -> int:
        index = np.rint(self._index(world)[: self.yx[0]]).astype(int)
        if math.prod(self.plane_shape) == 1:
            return 0
        return int(np.ravel_multi_index(tuple(index), self.plane_shape, mode="clip"))

    def _index(self, world: Any) -> Array:
        point = np.array([*[0.0] * len(self.shape), *world])[-len(self.shape) :]
        return np.linalg.solve(self.matrix, [*point, 1])[:-1]

    def _physical(self) -> Any:
        return CompositeAffine(self.scale, self.translate, rotate=self.rotate, shear=self.shear)
