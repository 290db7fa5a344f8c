"""The setting that a command's slow work runs in: progress bars, threads and a cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from typing import Any

from napari_ocm_lbp.cli.terminal import showing_progress
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.workers import computing_on

_PACKAGE = "napari-ocm-lbp"
_CONNECT_SECONDS = 5


@contextmanager
def working(threads: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the enclosed work as ``--threads`` and ``--scheduler`` ask."""
    cluster = nullcontext() if scheduler is None else _connected(scheduler)
    with showing_progress(), cluster as client, computing_on(threads, client):
        yield


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'napari-ocm-lbp[all]'.") from None
    # It logs a traceback for each failure that we report in a line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    mistyped = InputError(f"'{address}': a scheduler's address looks like tcp://HOST:8786.")
    if not address.rpartition(":")[2].rstrip("/").isdecimal():
        raise mistyped
    try:
        # As the default client, it would also take over the reading of Dask arrays.
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(f"{address}: no Dask scheduler answers at this address.") from None
    except (ValueError, OverflowError, RuntimeError):
        raise mistyped from None
    with client:
        ours, theirs = version(_PACKAGE), client.run(version, _PACKAGE, on_error="return")
        if others := [worker for worker, release in theirs.items() if release != ours]:
            raise InputError(f"{address}: the worker {others[0]} lacks {_PACKAGE} {ours}.")
        if not theirs:
            tell(f"{address}: the cluster has no workers yet. Waiting for one.")
        yield client
