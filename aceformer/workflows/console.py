"""Where a command tells what it is doing."""

import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

from aceformer.notices import Notice
from aceformer.progress import Progress, silent
from aceformer.report.notices import say, say_all

if TYPE_CHECKING:
    from aceformer.workflows.live.signals import Signal

PACKAGE = str(Path(__file__).parents[1])


def _ignore(*_: object) -> None: ...


@dataclass(frozen=True)
class Watcher:
    """How a run speaks to whoever started it, and hears that it should stop."""

    stopped: Callable[[], bool] = lambda: False
    progress: Progress = silent
    warn: Callable[[Notice], None] = _ignore
    note: Callable[[Notice], None] = _ignore
    signal: Callable[["Signal"], None] = _ignore
    caught_up: Callable[[], None] = _ignore  # a resumed run may be so long before its next signal


@dataclass
class Console:
    """That of a program, which shows no progress and warns through `warnings`. The command line has its own."""

    stop: Callable[[], bool] = lambda: False  # asked by a run that goes through bars
    on_signal: Callable[["Signal"], Any] = lambda signal: None

    @property
    def is_brief(self) -> bool:
        """Whether only a short answer is shown, so that what it leaves out need not be worked out."""
        return False

    def stage(self, label: str) -> AbstractContextManager[Progress]:
        """A part of the work that may take a while."""
        return nullcontext(silent)

    def watching(self, live: bool, stoppable: bool = True) -> AbstractContextManager[Watcher]:
        """A run that goes through bars."""
        return nullcontext(
            Watcher(self.stop, warn=lambda notice: _warn(say(notice)), note=_print, signal=self.on_signal)
        )

    def note(self, notice: Notice) -> None:
        """A remark on how the work goes, which a program need not hear."""

    def warn(self, notices: Iterable[Notice]) -> None:
        for text in say_all(notices):
            _warn(text)

    def show(self, result: object, notices: Iterable[Notice] = ()) -> None:
        """A program gets the result as a value, and so is only warned of those `notices` that the value lacks."""
        self.warn(notices)


def _print(notice: Notice) -> None:
    print(say(notice), file=sys.stderr)


def _warn(text: str) -> None:
    """The warning names the line of the program that called us."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe()))
    warnings.warn(text, stacklevel=1 + len(list(takewhile(lambda file: file.startswith(PACKAGE), files))))
