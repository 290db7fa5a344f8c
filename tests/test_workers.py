import threading
import time

import pytest

from napari_ocm_lbp.errors import Cancelled
from napari_ocm_lbp.progress import reporting_to, track_stream
from napari_ocm_lbp.workers import computing_on, map_images, map_on_threads, thread_count


def test_results_keep_their_order_and_nested_work_stays_on_its_thread():
    def work(number):
        time.sleep(0.002 * (number % 3))
        return number, thread_count()

    with computing_on(3):
        assert list(map_on_threads(work, range(12))) == [(number, 1) for number in range(12)]


def test_cancelling_stops_the_jobs_that_have_not_begun():
    class Impatient:
        def advance(self, label, done, total):
            if done == 2:
                raise Cancelled

    begun = []
    with computing_on(2), reporting_to(Impatient()), pytest.raises(Cancelled):
        list(track_stream(map_on_threads(begun.append, range(1000)), "Working", 1000))
    assert 2 <= len(begun) < 10


def test_abandoned_results_can_be_closed_from_one_of_their_own_threads():
    taken, closed = threading.Event(), threading.Event()

    def work(number):
        if number == 1:
            taken.wait(10)
            results.close()
            closed.set()

    with computing_on(2):
        results = map_on_threads(work, range(2))
    next(results)
    taken.set()
    assert closed.wait(10)


@pytest.mark.parametrize(
    ("pixels", "in_pairs", "threads", "at_once"),
    [(10**8, True, 4, 2), (10**8, False, 4, 1), (10**9, True, 4, 1), (10**8, True, 1, 1)],
)
def test_large_images_overlap_only_in_pairs_and_keep_all_threads(
    pixels, in_pairs, threads, at_once
):
    together, workers = threading.Barrier(at_once, timeout=10), set()

    def work(number):
        together.wait()
        workers.add(threading.get_ident())
        return number, thread_count()

    with computing_on(threads):
        results = list(map_images(work, range(6), lambda _: pixels, in_pairs=in_pairs))
    assert results == [(number, threads) for number in range(6)]
    assert len(workers) == at_once
