"""Every use of napari's private parts, each with its reason.

Where a part is gone, its function does nothing, and ``test_napari_internals.py`` fails.
"""

from collections.abc import Callable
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


def slice_in_background(viewer: Any, is_slow: Callable[[Any], bool]) -> None:
    """Have napari read the slices of slow layers on its own worker thread.

    Otherwise the window stands still while a video's frame is decoded. napari's own setting for
    this holds for all layers, painted ones too, and is stored among the user's preferences.
    """
    with suppress(AttributeError):  # A napari that is laid out otherwise slices as usual.
        slicer = viewer._layer_slicer
        submit = slicer.submit
        if not hasattr(slicer, "_force_sync"):
            return

        def submit_apart(*, layers: Any, force: bool = False, **options: Any) -> Any:
            slow = [layer for layer in layers if is_slow(layer)]
            if force or not slow or not slicer._force_sync:
                return submit(layers=layers, force=force, **options)
            submit(layers=[layer for layer in layers if layer not in slow], **options)
            slicer._force_sync = False
            try:
                return submit(layers=slow, **options)
            finally:
                slicer._force_sync = True

        slicer.submit = submit_apart


def discard_unfinished_polygon(labels_layer: Any) -> None:
    """Forget the corners clicked so far, or a double click would paint them on the next image."""
    with suppress(AttributeError, KeyError):
        labels_layer._overlays["polygon"].points = []
