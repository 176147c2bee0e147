"""The terminal's closed bars."""

from time import sleep
from typing import Any

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.market.calendars import Calendar
from aceformer.market.live.filter import BarFilter
from aceformer.market.timeframe import SECOND, parse_timeframe, period_end, timeframe_name
from aceformer.metatrader import codes
from aceformer.metatrader.terminal import LOAD_SECONDS, Terminal, UnavailableError
from aceformer.notices import Code, Notice

PAGE = 5_000  # bars to a call, at most
GLANCE = 3  # bars that a poll asks for first
POLL_SECONDS = 0.25
PRICES = ("open", "high", "low", "close")


def terminal_timeframe(name: str) -> str:
    """The terminal's own name for a time frame."""
    if (own := timeframe_name(parse_timeframe(name))) not in codes.TIMEFRAMES:
        raise AceformerError(f"MetaTrader has no time frame {name}. Give one of {', '.join(codes.TIMEFRAMES)}.")
    return own


class TerminalBars:
    """The source of a `live` run. A bar has closed once the next has begun.

    The first poll gives `history` bars, and all that a resumed run has missed. It waits for `fewest` at least.
    The terminal answers with what it has loaded so far, so bars that are too few or too old are given time.
    """

    live, doubt, notices = True, None, ()

    def __init__(
        self, terminal: Terminal, timeframe: str, history: int, fewest: int = 1, events: Calendar | None = None
    ) -> None:
        self._terminal, self._timeframe, self._events = terminal, timeframe, events
        self._length = parse_timeframe(timeframe)
        self._history, self._fewest = history, fewest  # the first is 0 once it is given
        self._last: int | None = None  # the newest closed bar's time, in the terminal's seconds
        self._filter = BarFilter(self._length.value, from_broker=True)
        self._reach: tuple[int, int] | None = None  # while bars are lacking: the oldest so far, and when it came
        self.trouble: Notice | None = None

    def state(self) -> dict[str, Any]:
        return {"symbol": self._terminal.symbol, "last": self._last, "screen": self._filter.state()}

    def load(self, state: dict[str, Any]) -> None:
        if state.get("symbol") != self._terminal.symbol:
            raise AceformerError(f"The run was on {state.get('symbol', 'a file')}. Give the same, or another --out.")
        self._last, self._filter = state["last"], BarFilter(self._length.value, state["screen"], from_broker=True)

    def wait(self) -> None:
        sleep(POLL_SECONDS)

    def poll(self) -> Bars | None:
        try:
            self._terminal.connect()
            tick, loaded = self._terminal.tick(), self.rates()
            point = self._terminal.call("symbol_info", self._terminal.symbol).point
            self._terminal.account()
        except UnavailableError as error:
            self.trouble = error.notice
            return None
        new = 0 if self._last is None else int((loaded["time"] > self._last).sum())
        rates = loaded[-max(self._history + 1, new) :]
        short = self._last is None and len(rates) < min(self._history + 1, self._terminal.max_bars - 1)
        if len(rates) > 1 and self._loading(loaded["time"], tick, short):
            self.trouble = Notice(Code.TERMINAL_LOADING, timeframe=self._timeframe)
            return None
        self.trouble = self._filter.holding
        if self._history and len(rates) <= self._fewest:
            self.trouble = Notice(Code.TERMINAL_TOO_FEW_BARS, needed=self._fewest, timeframe=self._timeframe)
            return None
        if len(rates) < 2:
            return None
        notices = []
        if short:
            count, wanted = len(rates) - 1, self._history
            notices.append(Notice(Code.TERMINAL_SHORT_HISTORY, count=count, wanted=wanted, timeframe=self._timeframe))
        self._history, self._last, self._reach = 0, int(rates["time"][-2]), None
        columns = {name: rates[name] for name in PRICES}
        columns |= {"volume": rates["real_volume"], "tick_volume": rates["tick_volume"]}
        index = pd.DatetimeIndex((rates["time"] * SECOND).view("M8[ns]"), name="time")
        table = pd.DataFrame(columns | {"spread": rates["spread"] * point}, index, dtype=float)
        sound = (table[list(PRICES)] > 0).all(axis=1).to_numpy()  # unlike a file, the broker's history cannot be mended
        false = index[:-1][~sound[:-1]]
        notices += [Notice(Code.TERMINAL_BAR_WITHOUT_PRICE, time=time.isoformat()) for time in false[-1:]]
        bars = Bars(table[sound], self._length, self._terminal.symbol, notices=tuple(notices), events=self._events)
        return self._filter.admit(bars, forming=bool(sound[-1]))

    def _loading(self, times: np.ndarray, tick: Any, short: bool) -> bool:
        """Whether the bars may be unfinished: behind the price, with a hole, or without the oldest that are needed."""
        ends = period_end(times * SECOND, self._length.value) // SECOND
        holes = (times[1:] > ends[:-1]) & (times[1:] > (times[-2] if self._last is None else self._last))
        if tick.time >= ends[-1] or (holes.any() and not self._terminal.settled(tick)):
            return True
        if not (short or (self._last is not None and times[0] > self._last)):
            return False
        if self._reach is None or times[0] < self._reach[0]:
            self._reach = int(times[0]), tick.time
        return tick.time < self._reach[1] + LOAD_SECONDS

    def rates(self) -> Any:
        """The history if it is wanted, the bars back to the last that was given, and the one that is forming."""
        size = min(PAGE, self._terminal.max_bars - 1)  # asking for all that the terminal keeps fails
        count = min(max(self._history + 1, GLANCE), size)
        pages, position = [self._terminal.rates(self._timeframe, 0, count)], count
        while len(pages[-1]) == count and (position <= self._history or self._hole_before(pages[-1])):
            count = min(size, self._terminal.max_bars - position)
            if count < 1:
                break
            # From the last bar read, so that the end of the history is a short page and not a failure.
            pages.append(self._terminal.rates(self._timeframe, position - 1, count := min(count + 1, size)))
            position += count - 1
        rates = np.concatenate(pages)
        _, rising = np.unique(rates["time"], return_index=True)  # pages overlap, the more if a bar begins meanwhile
        return rates[rising]

    def _hole_before(self, page: Any) -> bool:
        return self._last is not None and page["time"][0] > self._last
