"""Keys on our layers."""

from collections.abc import Callable
from typing import Any


def bind_key(layer: Any, key: str, action: Callable[[Any], None]) -> None:
    """Run ``action(layer)`` on ``key``, in the place of what napari would do."""

    # napari 0.9 asks every bound function for its name, which a partial lacks.
    def pressed(layer: Any) -> None:
        action(layer)

    layer.bind_key(key, pressed, overwrite=True)
