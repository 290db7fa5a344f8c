"""Keep Python's garbage collector from stalling the window."""

import gc
from typing import Any
from weakref import WeakSet


def skip_old_objects(viewer: Any, owner: Any) -> None:
    """Until the Qt object ``owner`` is gone, have the collector pass over all that exists now.

    That is mostly the code of napari and its libraries. Going through it takes a fifth of a
    second, and napari asks for that whenever a layer is removed.
    """
    old_layers = WeakSet[Any](viewer.layers)

    def removing(event: Any) -> None:
        if event.source[event.index] in old_layers:  # Its pixels must be freed.
            gc.unfreeze()

    viewer.layers.events.removing.connect(removing)
    owner.destroyed.connect(lambda: gc.unfreeze())
    gc.freeze()
