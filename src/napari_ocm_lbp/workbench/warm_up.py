"""Ready the code of a map while the user is still choosing an image.

A process compiles one kernel at a time, and its window stutters meanwhile. So on a first start,
other processes compile the kernels, and this one loads them from disk.
"""

import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from threading import Thread

from napari_ocm_lbp.jit import is_missing_on_disk
from napari_ocm_lbp.texture.kernels import scan_strips
from napari_ocm_lbp.workbench import rehearsal

_LONGEST_COMPILATION = 120
"""In seconds. After that, or after any failure, this process compiles for itself."""

_compilers: list[Thread] = []


@cache
def is_first_start() -> bool:
    """Whether the kernels were still to be compiled when this was first asked."""
    return is_missing_on_disk(scan_strips)


@cache
def start_compilers() -> None:
    """Start those processes, if there is anything for them to do. This needs no window."""
    if is_first_start():
        for part in rehearsal.PARTS:
            compiler = Thread(target=compile_apart, args=(rehearsal.__name__, part), daemon=True)
            compiler.start()
            _compilers.append(compiler)


def wait_for_compilers() -> None:
    """Call before making a map, which would otherwise compile the same code from its start."""
    for compiler in _compilers:
        compiler.join()


@cache
def warm_up() -> None:
    """Once in a process. The thread is no daemon, because exiting under the compiler can crash."""
    Thread(target=_load, name="OCM LBP warm-up").start()


def compile_apart(module: str, *arguments: str) -> None:
    """Run a module as a program, and wait for its end."""
    # -P keeps Python files in the user's folder from being imported.
    command = [sys.executable, "-P", "-m", module, *arguments]
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_COMPILATION
        )


def _load() -> None:
    for module in ("napari_ocm_lbp.workbench.live", "scipy.optimize"):
        import_module(module)
    wait_for_compilers()
    for rehearse in rehearsal.PARTS.values():
        rehearse()
