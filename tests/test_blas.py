import time
from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401  # so that both NumPy's BLAS and SciPy's are loaded
from threadpoolctl import threadpool_info

from aceformer.blas import one_blas_thread


def threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_callers_in_several_threads_each_get_one_and_leave_the_count_as_it_was():
    @one_blas_thread()
    def after(seconds):
        time.sleep(seconds)
        return threads()

    before = threads()
    after(0)  # the first call finds the libraries, which would upset the order of the others
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(after, [0.02, 0.06])) == [{1}, {1}]
    assert threads() == before
