"""The software that a result has passed through."""

import platform
from functools import cache
from importlib.metadata import version

_PACKAGES = ("napari-ocm-lbp", "numpy", "numba", "scikit-learn", "tifffile", "imagecodecs", "av")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}
