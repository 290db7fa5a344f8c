from threadpoolctl import threadpool_info, threadpool_limits

from napari_ocm_lbp.learning.blas import one_thread


def threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_the_last_of_two_overlapping_fits_lifts_the_limit():
    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        during = threads()
        second.__exit__(None, None, None)
        assert min(during, default=1) == 1
        assert threads() == before
