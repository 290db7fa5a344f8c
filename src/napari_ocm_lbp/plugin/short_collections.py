"""Keeps Python's full garbage collections short while Numba compiles.

Each holds every thread still while it walks all objects, and compiling sets off many. Frozen
objects are passed over. They are still freed when their last reference goes; only cycles among
them wait, until ``thaw``.
"""

import gc
import sys
from traceback import walk_stack
from typing import Any

_OLDEST = 2


def shorten_collections() -> None:
    """Freeze what is there now, and whatever outlives a full collection during compiling."""
    if _collected not in gc.callbacks:
        gc.callbacks.append(_collected)
        gc.freeze()


def thaw(*_: Any) -> None:
    """For when a layer goes, whose pixels hang in cycles. napari collects then anyway."""
    gc.unfreeze()


def _collected(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"] == _OLDEST:
        frames = (frame for top in sys._current_frames().values() for frame, _ in walk_stack(top))
        if any(_is_building(frame.f_globals.get("__name__") or "") for frame in frames):
            gc.freeze()


def _is_building(module: str) -> bool:
    """Compiling and importing make objects that stay."""
    return module.startswith(("numba.core", "importlib._bootstrap"))
