"""The layers that we own, which a user may rename, copy, convert or delete at any time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.workbench.view import Picture

DERIVED = "ocm_lbp_derived"
"""In the metadata of our layers and of their copies, none of which is an image to work on."""
SAMPLE = "ocm_lbp_sample"
"""In a sample layer's metadata: its kind of study, and the annotation of each plane."""
SOURCE = "ocm_lbp_source"
"""In the metadata of a layer that our reader made: its dataset and channel."""

_roles: WeakKeyDictionary[Any, tuple[object, str]] = WeakKeyDictionary()
"""The owner and role of each layer. Not in its metadata, which napari hands on to copies."""
_emptied: WeakSet[Any] = WeakSet()


def unwrapped(thing: Any) -> Any:
    """napari hands plugins their viewer and its layers in proxies, which are never identical."""
    return getattr(thing, "__wrapped__", thing)


class LayerSet:
    """Finds layers by their role, and makes them where they are gone."""

    def __init__(self, viewer: Any, owner: object = "workbench") -> None:
        self.viewer = unwrapped(viewer)
        self.is_changing = False
        """While we, and not the user, add and remove layers."""
        self._owner = owner

    def get(self, role: str) -> Any:
        mark = self._owner, role
        return next((each for each in self.viewer.layers if _roles.get(each) == mark), None)

    def present(self, *roles: str) -> list[Any]:
        """The layers of those roles that have one."""
        return [layer for role in roles if (layer := self.get(role)) is not None]

    def put(self, role: str, kind: str, data: Any, place: dict[str, Any], **first: Any) -> Any:
        """Show ``data`` in the role's layer. ``first`` styles only a new layer."""
        layer = self.get(role)
        if layer is not None and (
            [*map(str, layer.units)] != [*map(str, place["units"])]
            or getattr(layer, "multiscale", False) != isinstance(data, list)
        ):
            self.remove(role)
            layer = None
        if layer is None:
            return self.add(role, kind, data, **place, **first)
        # While a whole stack lies at one slice's place, napari stretches its slider for good.
        is_shrinking = np.prod(_shape_of(data)[:-2]) < np.prod(_shape_of(layer.data)[:-2])
        if is_shrinking:
            layer.data = data
        for name, value in place.items():
            now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
            if name != "units" and not np.allclose(now, value, rtol=1e-12, atol=1e-12):
                setattr(layer, name, value)
        if not is_shrinking:
            layer.data = data
        _emptied.discard(layer)
        return layer

    def add(self, role: str, kind: str, data: Any, **options: Any) -> Any:
        options = {"name": role, "metadata": {DERIVED: True}, **options}
        with self.changing():
            layer = getattr(self.viewer, f"add_{kind}")(data, **options)
        _roles[layer] = self._owner, role
        return layer

    @property
    def others(self) -> list[Any]:
        """The layers that we did not make."""
        return [layer for layer in self.viewer.layers if layer not in _roles]

    def put_picture(self, role: str, picture: Picture, name: str, place: dict[str, Any]) -> Any:
        """Reuse the layer where napari can, since it stalls for every layer that is removed."""
        (data, options), layer = picture_layer(picture), self.get(role)
        if layer is not None and layer.rgb != options["rgb"]:
            self.remove(role)
        layer = self.put(role, "image", data, place, name=name, **options)
        if layer.metadata.setdefault("limits", picture.limits) != picture.limits:
            layer.metadata["limits"] = layer.contrast_limits_range = picture.limits
            layer.contrast_limits = picture.limits
        layer.name, layer.visible = name, True
        return layer

    def remove(self, *roles: str) -> None:
        """These roles' layers, or all that are ours."""
        ours = [
            layer
            for layer in self.viewer.layers
            for owner, role in [_roles.get(layer, (None, None))]
            if owner == self._owner and (role in roles or not roles)
        ]
        if ours:
            with self.changing(), self.viewer.layers.batched_update():
                for layer in ours:
                    self.viewer.layers.remove(layer)

    def empty(self, *roles: str) -> None:
        """Clear layers but keep them, with the opacity and visibility that the user gave them."""
        for layer in self.present(*roles):
            if not hasattr(layer, "level_shapes"):  # Lines and points.
                if len(layer.data):
                    layer.data = layer.data[:0]
            elif layer not in _emptied:
                blank = [np.zeros((), layer.dtype)] * len(layer.level_shapes)
                levels = list(map(np.broadcast_to, blank, map(tuple, layer.level_shapes)))
                layer.data = levels if layer.multiscale else levels[0]
                _emptied.add(layer)

    def move(self, layer: Any, index: int) -> None:
        """Put a layer at ``index`` from the bottom."""
        if (now := self.viewer.layers.index(layer)) != index:
            self.viewer.layers.move(now, index + (index > now))

    @property
    def faces_planes(self) -> bool:
        """False where rolled axes show a stack from the side."""
        dims = self.viewer.dims
        return all(
            dims.nsteps[axis] == 1 or axis < min(dims.displayed) for axis in dims.not_displayed
        )

    def take_in_hand(self, layer: Any) -> None:
        """Put a layer on top, and make it the one that the mouse and the keys work on."""
        self.move(layer, len(self.viewer.layers) - 1)
        if self.viewer.layers.selection.active is not layer:
            self.viewer.layers.selection.active = layer

    @contextmanager
    def changing(self) -> Iterator[None]:
        before, self.is_changing = self.is_changing, True
        try:
            yield
        finally:
            self.is_changing = before


def _shape_of(data: Any) -> tuple[int, ...]:
    """Of an array, or of the first level of a pyramid."""
    return tuple((data[0] if isinstance(data, list) else data).shape)


def foreign_images(viewer: Any) -> list[Any]:
    """The Image layers that are the user's own, bottom first."""
    return [
        layer for layer in viewer.layers if hasattr(layer, "rgb") and DERIVED not in layer.metadata
    ]


def bind_keys(layer: Any, actions: Mapping[str, Callable[[], object]], help_text: str) -> None:
    """Give a layer our keys, and keep the status bar from describing napari's in their place."""

    def bind(key: str) -> None:
        # napari passes the layer, and may ask for the function's name, which a partial lacks.
        def pressed(_: Any) -> None:
            actions[key]()

        layer.bind_key(key, pressed, overwrite=True)

    def restore_help(event: Any) -> None:
        event.source.help = help_text

    for key in actions:
        bind(key)
    layer.help = help_text
    layer.events.help.connect(restore_help)


def picture_layer(picture: Picture) -> tuple[Any, dict[str, Any]]:
    """The data and options of an Image layer that shows a picture."""
    is_large = len(picture.levels) > 1
    data = list(picture.levels) if is_large else picture.levels[0]
    is_color = picture.stack.is_color
    return data, {"multiscale": is_large, "rgb": is_color, "contrast_limits": picture.limits}


def spacing_options(image: Image, spacing_um: tuple[float, float] | None) -> dict[str, Any]:
    """A layer's scale and units, in micrometers if the spacing is given."""
    scale = [1.0] * len(image.axes) + [*(spacing_um or (1, 1))]
    units = ["pixel"] * len(image.axes) + ["micrometer" if spacing_um else "pixel"] * 2
    if spacing_um and image.z_step_um and image.is_volume and len(image.axes) == 1:
        scale[0], units[0] = image.z_step_um, "micrometer"
    return {"scale": tuple(scale), "units": tuple(units)}
