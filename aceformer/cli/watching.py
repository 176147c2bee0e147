"""What a run that goes through bars shows in the terminal, and how Ctrl-C reaches it."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from aceformer.cli.progress import progress_bar
from aceformer.progress import Progress, silent
from aceformer.report.notices import say
from aceformer.report.terminal.plain import note, print_notices
from aceformer.workflows.console import Watcher

if TYPE_CHECKING:
    from aceformer.workflows.live.signals import Signal

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def watching(live: bool, stoppable: bool = True, verbose: bool = False) -> Iterator[Watcher]:
    """A progress bar and then, if the run is `live`, a line for each signal."""
    with ExitStack() as run, ExitStack() as catching_up:
        stopped = run.enter_context(stop_requests()) if stoppable else lambda: False

        from aceformer.report.terminal.live import print_signal

        show: Progress | None = None  # until there is progress: a run may only be waiting

        def progress(share: float, status: str = "") -> None:
            nonlocal show
            show = show or catching_up.enter_context(progress_bar("Studying"))
            show(share, status)

        def caught_up() -> None:
            nonlocal show
            show = silent
            catching_up.close()

        def announce(latest: "Signal") -> None:
            if live:
                caught_up()
                print_signal(latest, verbose)

        yield Watcher(
            stopped,
            progress,
            lambda notice: print_notices([notice]),
            lambda notice: note(say(notice)),
            announce,
            caught_up,
        )


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether Ctrl-C or SIGTERM has come. A second Ctrl-C interrupts at once."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        if received.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    earlier = {number: signal.signal(number, handle) for number in STOP_SIGNALS}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
