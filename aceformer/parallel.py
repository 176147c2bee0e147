"""Sharing calls with other processes. Threads would gain little, as short NumPy calls each need the GIL.

The processes are loky's. Unlike those of `multiprocessing`, they do not run the user's script again, so that it needs
no `__main__` guard.
"""

import os
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice
from threading import RLock, Thread
from typing import Any, Self, TypeVar

AHEAD, AHEAD_EACH = 12, 4  # calls, and more for each process, so that none idles: it bounds the results' memory
NICENESS = 10  # of a process in the background
SAFE_PATH = "PYTHONSAFEPATH"  # without it, a signal.py in the user's folder would pass for Python's own
ENVIRONMENT = {SAFE_PATH: "1", "OPENBLAS_THREAD_TIMEOUT": "4"}  # idle BLAS threads sleep, where they would spin

Item = TypeVar("Item")
Result = TypeVar("Result")

_blas_lock = RLock()  # its limit is the whole process's


def spare_cores(most: int = 3) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores - 1, most)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block or a function whose bits must be the same in every process.

    BLAS rounds large sums and solutions differently for each number of threads.
    """
    with _blas_lock, _blas_libraries().limit(limits=1, user_api="blas"):
        yield


class Processes:
    """Other processes that make calls. They end at `close` or with this one, and do not hear its Ctrl-C."""

    def __init__(self, count: int, background: bool = False) -> None:
        from loky import ProcessPoolExecutor
        from loky.backend import get_context

        _start_trackers()
        self._lifeline = get_context().Pipe(duplex=False)  # nothing is sent: the system closes it when this one dies
        self._pool = ProcessPoolExecutor(
            count, initializer=_prepare, initargs=(self._lifeline[0], background), env=ENVIRONMENT
        )

    def call(self, function: Callable[[], Result]) -> Result:
        """Wait for the result. The function's exception is raised here, with its traceback from there as the cause.

        `BrokenExecutor` means that a process has died or could not start.
        """
        try:
            future = self._pool.submit(function)
        except OSError as error:
            raise BrokenExecutor(error) from error
        return future.result()

    def close(self, wait: bool = True) -> None:
        """Kill them, also in the middle of a call. One that has used a GPU takes a while to go."""
        self._pool.shutdown(wait, kill_workers=True)


class Workers:
    """So many processes that share this one's calls, for a `with` block. With none, all calls are made here.

    They are also made here, after a warning, if the processes die or cannot start. So a call must have no effects.
    """

    def __init__(self, count: int) -> None:
        self._processes, self._warned, self._ahead = None, False, AHEAD + AHEAD_EACH * count
        self._senders = ThreadPoolExecutor(max(count, 1))  # a call that waits for one of these can be taken back
        try:
            self._processes = Processes(count) if count else None
        except (OSError, NotImplementedError) as error:  # a system without semaphores
            self._warn(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failed: object, *error: object) -> None:
        self.close(wait=bool(failed))

    def close(self, wait: bool = True) -> None:
        if self._processes:
            self._processes.close(wait)
        self._senders.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, but the first calls begin at once, and the caller may do other work until it wants them."""
        if not (processes := self._processes):
            return map(function, items)
        calls = (partial(function, item) for item in items)
        sent = ((call, self._senders.submit(processes.call, call)) for call in calls)
        return self._in_order(deque(islice(sent, self._ahead)), sent)

    def share(
        self, function: Callable[[Item], Result], items: Iterable[Item], take: Callable[[Item, Result], None]
    ) -> Iterator[Item]:
        """The items that the caller is to do itself, from the last back, whenever it has time.

        `take` gets each of the others with its result at once, in another thread.
        """
        if not (processes := self._processes):
            return iter(items)

        def send(item: Item) -> None:
            take(item, processes.call(partial(function, item)))

        return self._left_over({self._senders.submit(send, item): item for item in items})

    def _in_order(self, ahead: deque[tuple[Callable[[], Result], Future]], more: Iterator) -> Iterator[Result]:
        made_here: dict[Future, Result] = {}
        while ahead:
            call, future = ahead.popleft()
            ahead.extend(islice(more, 1))
            for later, other in reversed(ahead):  # rather than wait, take calls back
                if not (future.done() or other.done()) and other.cancel():
                    made_here[other] = later()
            if future in made_here:
                yield made_here.pop(future)
            else:
                yield future.result() if self._made_elsewhere(future) else call()

    def _left_over(self, pending: dict[Future, Item]) -> Iterator[Item]:
        while pending:
            ready = chain(filter(Future.done, pending), filter(Future.cancel, reversed(pending)))
            future = next(ready, None) or wait(pending, return_when=FIRST_COMPLETED).done.pop()
            item = pending.pop(future)
            if not self._made_elsewhere(future):
                yield item

    def _made_elsewhere(self, future: Future) -> bool:
        """Take a call back if it has not begun, and otherwise wait for it. Its own exception is raised."""
        if future.cancel():
            return False
        try:
            future.result()
        except BrokenExecutor as error:
            self._warn(error)
            return False
        return True

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            self._warned, why = True, " ".join(str(error).split())
            warnings.warn(f"The other processes failed, so this one does their work. {why}", RuntimeWarning, 2)


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg")  # it has a BLAS of its own, and only those already loaded are found
    return ThreadpoolController()


@cache
def _start_trackers() -> None:
    """The two small processes that clean up after loky's. They take no environment but this process's own."""
    from multiprocessing import resource_tracker

    from loky.backend.resource_tracker import ensure_running

    wanted = {SAFE_PATH: "1", "PYTHONWARNINGS": "ignore"}  # after a kill they would warn of what they clean up
    before = {name: os.environ[name] for name in wanted if name in os.environ}
    os.environ.update(wanted)
    try:
        ensure_running()
        if os.name == "posix":
            resource_tracker.ensure_running()
    finally:
        for name in wanted:
            del os.environ[name]
        os.environ.update(before)


def _prepare(lifeline: Any, background: bool) -> None:
    """Runs first in each of the processes."""
    import psutil

    def end_with_the_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=end_with_the_parent, daemon=True).start()
    if background:
        own = psutil.Process()
        own.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else max(own.nice(), NICENESS))
