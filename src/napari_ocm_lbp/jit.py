"""How every Numba kernel of the package is compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the machine code for later processes."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # Neither the install nor the home folder can be written.
        compiled.enable_caching()
    return cast(F, compiled)


def is_missing_on_disk(compiled: Any) -> bool:
    """Whether a kernel has a folder for its machine code, but none there yet."""
    folder = compiled.stats.cache_path
    return bool(folder) and not any(Path(folder).glob(f"*.{compiled.__qualname__}-*"))


def subroutine(function: F) -> F:
    """A part of a kernel in the same file. It compiles sooner, but cannot allocate arrays."""
    register = register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
    return cast(F, register(function))
