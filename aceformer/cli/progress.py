"""Progress in a terminal or a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Event, Thread

from aceformer.progress import Progress
from aceformer.report.terminal.plain import note

QUIET_SECONDS = 0.7  # quicker work shows no bar
FRAME_SECONDS = 0.1
LOG_SECONDS = 10  # between lines, where standard error is no terminal


def progress_bar(label: str) -> AbstractContextManager[Progress]:
    """Gives `show(share, status="")`, for the share done from 0 to 1. A log gets a line now and then instead."""
    return _bar(label) if sys.stderr.isatty() else nullcontext(_log_lines(label))


@contextmanager
def _bar(label: str) -> Iterator[Progress]:
    """A thread draws it, so that it also shows over work that tells of no progress, as a compiler's."""
    newest, ended = (0.0, ""), Event()

    def show(share: float, status: str = "") -> None:
        nonlocal newest
        newest = share, status

    def draw() -> None:
        if ended.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
        from rich.progress import Progress as Display

        name, details = TextColumn(label, markup=False), TextColumn("{task.description}", markup=False)
        columns = name, BarColumn(20), TimeRemainingColumn(compact=True), details
        with Display(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
            bar.console.show_cursor()  # a process that is killed would leave it hidden
            task = bar.add_task("", total=None)  # it pulses until there is a share
            while not ended.is_set():
                share, status = newest
                if share:
                    bar.update(task, total=1, completed=share)
                bar.update(task, description=f"left  {status}" if share else status, refresh=True)
                ended.wait(FRAME_SECONDS)

    (drawing := Thread(target=draw, daemon=True)).start()
    try:
        yield show
    finally:
        ended.set()
        drawing.join()


def _log_lines(label: str) -> Progress:
    logged = time.monotonic()
    first: tuple[float, float] | None = None

    def show(share: float, status: str = "") -> None:
        nonlocal first, logged
        now = time.monotonic()
        first = first or ((now, share) if share else None)  # the time before it went into getting ready
        if now - logged >= LOG_SECONDS and share < 1:
            logged, left = now, ""
            if first and share > first[1]:
                left = f", about {(now - first[0]) * (1 - share) / (share - first[1]):.0f} s left"
            note(f"{label}: {share:.0%}{left}. {status}".rstrip())

    return show
