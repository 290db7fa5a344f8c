"""How every Numba kernel of the package is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the machine code for later processes."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither the install nor the home folder can be written.
        compiled.enable_caching()
    return cast(F, compiled)
