"""Sharing calls with other processes. Threads would gain little, as short NumPy calls each need the GIL.

A worker is a fresh interpreter that reads pickles from a pipe. Unlike one of `multiprocessing`, it does not run the
user's script again, and it ends with its parent. Nothing depends on it: a call that it has not made is made here.
"""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, Self, TypeVar

AHEAD = 16  # calls, which bounds the memory that results take
START = "import sys; sys.path[:] = sys.argv[1:]; from aceformer.workers import serve; serve()"

Item = TypeVar("Item")
Result = TypeVar("Result")
Pending = tuple[Callable[[], Result], Future]  # a call, and its sending to a worker


def spare_cores(most: int = 3) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores - 1, most)


class Workers:
    """So many processes, until the `with` block ends. A call must have no effects: it may run elsewhere, or twice."""

    def __init__(self, count: int) -> None:
        self.processes = list(_started(count))
        self.threads = ThreadPoolExecutor(max(len(self.processes), 1))
        self.idle: SimpleQueue[Popen] = SimpleQueue()
        for process in self.processes:
            self.idle.put(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for process in self.processes:
            process.kill()  # before the wait for their threads
        self.threads.shutdown(cancel_futures=True)
        for process in self.processes:
            with suppress(OSError), process:  # closes its pipes, and waits
                pass

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], here: Callable[[Item], Result] | None = None
    ) -> Iterator[Result]:
        """Like `map`, but the first calls begin at once, and the caller may do other work until it wants them.

        `here` stands in for the function in this process.
        """
        if not self.processes:
            return map(here or function, items)
        calls = ((partial(here or function, x), self.threads.submit(self._remote, partial(function, x))) for x in items)
        return _results(deque(islice(calls, AHEAD)), calls)

    def _remote(self, call: Callable[[], Result]) -> Result:
        question, process = pickle.dumps(call, pickle.HIGHEST_PROTOCOL), self.idle.get()
        try:
            return _ask(process, question)
        finally:
            self.idle.put(process)


def _results(ahead: deque[Pending[Result]], more: Iterator[Pending[Result]]) -> Iterator[Result]:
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
            yield call() if future.cancel() or future.exception() else future.result()


def serve() -> None:
    """A worker's life. An error ends it."""
    questions, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while True:
        answers.write(pickle.dumps(pickle.load(questions)(), pickle.HIGHEST_PROTOCOL))
        answers.flush()


def _started(count: int) -> Iterator[Popen]:
    command = [sys.executable, "-P", "-c", START, *sys.path]
    # Idle BLAS threads sleep at once, where they would spin. Fewer of them would change the bits of its sums.
    environment = os.environ | {"OPENBLAS_THREAD_TIMEOUT": "4"}
    with suppress(OSError):
        for _ in range(count if sys.executable else 0):
            yield Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)


def _ask(worker: Popen, question: bytes) -> Any:
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(question)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
    except Exception:
        worker.kill()  # the rest of its answer must not pass for the next
        worker.stdout.close()
        raise
