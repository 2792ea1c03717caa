import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from sheltie.blas import one_blas_thread


def blas_threads():
    return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}


def test_the_last_to_leave_restores_the_threads():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() <= {1}
        assert blas_threads() == before
