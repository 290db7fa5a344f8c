"""Keys on our layers."""

from collections.abc import Callable
from typing import Any


def bind_key(layer: Any, key: str, action: Callable[[], object]) -> None:
    """Run ``action`` on ``key``, in the place of what napari would do."""

    # napari 0.9 asks every bound function for its name, which a partial lacks.
    def pressed(_: Any) -> None:
        action()

    layer.bind_key(key, pressed, overwrite=True)
