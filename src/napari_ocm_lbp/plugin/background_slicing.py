"""Keeps the time slider moving while a video's frame is decoded."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any


def slice_in_background(viewer: Any, is_slow: Callable[[Any], bool]) -> None:
    """Have napari read the slices of slow layers on its own worker thread.

    Its setting for that is for all layers, painted ones too, and is stored for the user.
    """
    with suppress(AttributeError):  # A napari that is laid out otherwise slices as usual.
        slicer = viewer._layer_slicer
        submit, _ = slicer.submit, slicer._force_sync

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
