"""BLAS rounds large sums and solutions differently for each number of threads, which may differ between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from threading import RLock
from typing import Any

_lock = RLock()  # the limit is the whole process's


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block or a function whose bits must be the same in every process."""
    with _lock, _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg")  # it has a BLAS of its own, and only those already loaded are found
    return ThreadpoolController()
