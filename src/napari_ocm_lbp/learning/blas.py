"""Holds BLAS to one thread: on matrices this small its threads cost more than they save."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit is global to the process, so the first thread in sets it and the last out lifts it.
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@cache
def _libraries(scipy_loaded: bool) -> ThreadpoolController:
    """The scan is slow, so it is repeated only once SciPy has brought its own BLAS."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS for the enclosed work. Calls may nest, and overlap on several threads."""
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()
