import os
import time
from functools import partial

import pytest

from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.processes import map_on_processes
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.workers import computing_on, thread_count


def _dawdle(parent, flag):
    """Leave work for the other process, however late that starts."""
    if os.getpid() != parent:
        flag.touch()
    elif not flag.exists():
        time.sleep(0.02)


def _square(parent, flag, number):
    _dawdle(parent, flag)
    if number % 100 == 0:
        tell(f"At {number}.")
    return number**2, os.getpid(), thread_count()


def _die(parent, flag, number):
    _dawdle(parent, flag)
    if os.getpid() != parent:
        os._exit(1)


def test_results_and_notices_come_in_order_from_two_processes(tmp_path):
    work = partial(_square, os.getpid(), tmp_path / "flag")
    with computing_on(threads=2), pytest.warns(Notice) as notices:
        squares, processes, threads = zip(*map_on_processes(work, range(3001)), strict=True)
    assert list(squares) == [number**2 for number in range(3001)]
    assert [str(each.message) for each in notices] == [f"At {n}." for n in range(0, 3001, 100)]
    assert (len(set(processes)), set(threads)) == (2, {1})


def test_a_worker_that_dies_is_a_plain_error(tmp_path):
    with computing_on(threads=2), pytest.raises(InputError, match="worker process has died"):
        list(map_on_processes(partial(_die, os.getpid(), tmp_path / "flag"), range(3000)))
