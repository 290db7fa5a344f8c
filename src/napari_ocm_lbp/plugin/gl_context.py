"""Keeps napari from crashing after a layer is removed."""

from contextlib import suppress
from typing import Any


def guard_layer_removal(viewer: Any) -> None:
    """Make the canvas's OpenGL context current before napari finishes its commands.

    On removing a layer, napari 0.10 runs the pending commands in whichever context is current.
    After a resize that is Qt's own, and the next drawing then ends in a segmentation fault.
    """
    with suppress(AttributeError):  # No window, or a napari that is laid out otherwise.
        canvas = viewer.window._qt_viewer.canvas._scene_canvas
        make_current, finish = canvas.native.makeCurrent, canvas.context.finish

        def finish_in_own_context() -> None:
            make_current()
            finish()

        canvas.context.finish = finish_in_own_context
