"""Timing contenders side by side."""

import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from time import perf_counter, sleep

Contender = Callable[[int], object]  # does its job that many times, and returns once the device has finished

ROUND_SECONDS = 0.1
ROUNDS = 9
REST_SECONDS = 0.03  # PyTorch's threads spin for 10 ms after their turn, on the cores that the next contender needs


def interleaved(contenders: Mapping[str, Contender]) -> dict[str, float]:
    """Each one's median milliseconds a job, over rounds in which they take turns, after a warm-up."""
    for contender in contenders.values():
        contender(2)
    repeats = {name: max(1, round(ROUND_SECONDS / _seconds(job, 2))) for name, job in contenders.items()}
    rounds = [{name: _seconds(job, repeats[name]) for name, job in contenders.items()} for _ in range(ROUNDS)]
    return {name: 1e3 * median(times[name] for times in rounds) for name in contenders}


def repeating(job: Callable[[], object], finish: Callable[[], object] = lambda: None) -> Contender:
    def contender(repeats: int) -> None:
        for _ in range(repeats):
            job()
        finish()

    return contender


class OwnProcess:
    """The contender `make(*arguments)` in a process of its own. Several then compile at once, and share no settings."""

    contender: Contender  # in that process

    def __init__(self, make: Callable[..., Contender], *arguments: object) -> None:
        self.process = ProcessPoolExecutor(1, get_context("spawn"))
        weakref.finalize(self, self.process.shutdown)  # left to itself, its end would race with Python's
        self.ready = self.process.submit(self._prepare, make, arguments)

    def __call__(self, repeats: int) -> None:
        self.ready.result()
        self.process.submit(self._run, repeats).result()

    @classmethod
    def _prepare(cls, make: Callable[..., Contender], arguments: tuple) -> None:
        cls.contender = make(*arguments)
        cls.contender(1)

    @classmethod
    def _run(cls, repeats: int) -> None:
        cls.contender(repeats)


def against_best(case: str, device: str, times: dict[str, float]) -> dict:
    """A row of bench.json: the contender named `ours` against the fastest of the others."""
    peers = {name: ms for name, ms in times.items() if name != "ours"}
    best = min(peers, key=peers.__getitem__)
    return {
        "case": case,
        "device": device,
        "ours_ms": times["ours"],
        "peer": best,
        "peer_ms": peers[best],
        "peers": peers,
    }


def _seconds(contender: Contender, repeats: int) -> float:
    sleep(REST_SECONDS)
    start = perf_counter()
    contender(repeats)
    return (perf_counter() - start) / repeats
