"""napari compiles for many seconds at its first Shapes layer, which must not stall the window.

Run as a program, this leaves that machine code on disk.
"""

from functools import cache
from threading import Thread

import numpy as np

from napari_ocm_lbp.workbench.warm_up import compile_apart, is_first_start, wait_for_compilers


def _compile_after_the_map() -> None:
    wait_for_compilers()
    compile_apart(__name__)


_compiler = Thread(target=_compile_after_the_map, daemon=True)


@cache
def start_shapes_compiler() -> None:
    """On a first start: in another process, once the code of a map is ready."""
    if is_first_start():
        _compiler.start()


def rehearse_shapes() -> None:
    """Make a throwaway layer, which loads the code or compiles it. Call it on a thread."""
    from napari.layers import Shapes

    if _compiler.is_alive():
        _compiler.join()
    corners = np.array([[0, 0], [0, 9], [9, 9], [9, 0], [5, 5]], float)
    layer = Shapes(ndim=2)
    layer.add([corners, corners, corners[:4]], shape_type=["polygon", "path", "ellipse"])
    layer.selected_data = {0, 1}


if __name__ == "__main__":
    rehearse_shapes()
