"""The bad-bar filter. A live bar that is wild in time or price waits until a later one bears it out.

Waiting costs a trader one signal, while the stops stay at the broker. A false bar costs an order, and a false date
every bar up to it. So what markets often do passes at once, and only the rest waits.
"""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aceformer.market.bars import Bar, Bars
from aceformer.market.read.jumps import JUMP, LEAST_OUTLIER, OUTLIER, USUAL_OVER
from aceformer.market.read.rows import Rows, join, take
from aceformer.market.sessions import FEW, HOLIDAY, Pauses
from aceformer.market.timeframe import DAY, isoformat, length_name
from aceformer.notices import Code, Notice

BULK, FEWEST = 20_000, 20  # rows at once that are history, and rows to learn from
MOST_HELD, MOST_LEFT_OUT = 10, 1000  # bars that are remembered
LASTING = 3  # rows on another level, after which the next of a file bears them out
COARSER_STEPS, COARSER_MISSING = 4, 12  # equal steps in a row, and the bars they skip, that show a longer time frame

OTHER_LEVEL = math.log(1.8)  # a gap from which prices are another instrument's, or split
LEARNT_FROM = 1000  # bars
NEWEST = 10  # bars of a history that are always judged


class BarAndRow(NamedTuple):
    """A bar that the filter judges, with the row that it came from, which is given back with it."""

    bar: Bar
    row: Any = None


class _Past:
    """What the believed bars have been like, and whether the next one fits.

    Times are nanoseconds, and moves the logarithms of price ratios.
    """

    def __init__(self, length: int, ticks: bool, past: Rows) -> None:
        self.length, self._ticks, self.pauses = length, ticks, Pauses(length)
        self.pauses.learn(self._opening(past["time"]))
        closes, steps = past["close"][-LEARNT_FROM:], np.diff(past["time"][-LEARNT_FROM:])
        closes = closes[~np.isnan(closes)]
        self.time, self.close = int(past["time"][-1]), float(closes[-1]) if len(closes) else math.nan  # of the last bar
        moves = np.abs(np.diff(np.log(closes)))
        moves = moves[moves > 0][-USUAL_OVER:]
        self._usual_move = 1.4 * float(np.median(moves)) if len(moves) else 0.0  # the mean, but for wild bars
        older = np.append(steps[: len(steps) // 2], length)  # a session may begin or end with a short bar
        self.shortest_step = min(0.75 * length, np.quantile(older[older > 0], 0.02, method="lower"))

    def add(self, bar: Bar) -> None:
        self.pauses.add(*self.pause_before(bar))
        if (move := _distance(bar.close, self.close)) > 0:
            self._usual_move += (move - self._usual_move) / USUAL_OVER
        self.time, self.close = bar.time, bar.close

    def pause_before(self, bar: Bar) -> tuple[int, int]:
        return self._opening(self.time) + self.length, self._opening(bar.time)

    def overdue(self, silence: int) -> bool:
        """Whether the market has never been silent for so long after a close at this time."""
        start = self._opening(self.time) + self.length
        return not self.pauses.usual(start, start + silence, ended=False)

    def wild_time(self, bar: Bar) -> bool:
        pause = self.pause_before(bar)
        return not (self.pauses.usual(*pause) or (self.pauses.like_a_holiday(*pause) and not _in_future(bar)))

    def wild_close(self, bar: Bar) -> bool:
        return _distance(bar.close, self.close) > self._limit(bar)

    def wild_wick(self, bar: Bar) -> bool:
        return self._wick(bar) > 2 * self._limit(bar)  # long wicks are commoner

    def other_level(self, bar: Bar) -> bool:
        """A crash shows within a bar, or is smaller than this."""
        gap = min(_distance(bar.close, self.close), _distance(bar.open, self.close))
        return gap > max(OTHER_LEVEL, 10 * self._usual_move)

    def borne_out(self, bar: Bar, later: Bar, any_level: bool = False) -> bool:
        """Whether the later bar goes on from this one, in time and in price, rather than from the last.

        Prices on another level may be a few rows of another instrument, and so count only with `any_level`.
        """
        holiday = max(HOLIDAY, FEW * self.length)
        follows = bar.time < later.time + self._ticks and later.time - bar.time - self.length <= holiday
        impossible = _in_future(bar) and bar.time - self.time > 2 * holiday
        price = later.open if later.open > 0 else later.close
        stayed = not self.wild_close(bar) or _distance(price, bar.close) < _distance(price, self.close)
        false_wick = self._wick(bar) > min(max(4 * OUTLIER * self._usual_move, JUMP), 2 * OTHER_LEVEL)
        return follows and stayed and not (impossible or false_wick or (self.other_level(bar) and not any_level))

    def _limit(self, bar: Bar) -> float:
        closed = math.sqrt(min(max((bar.time - self.time) / self.length / 4, 1), 16))  # prices move on meanwhile
        return min(max(OUTLIER * self._usual_move * closed, LEAST_OUTLIER), OTHER_LEVEL)

    def _wick(self, bar: Bar) -> float:
        """How far the bar reaches beyond its own close and the last."""
        return math.log(max(bar.high / max(bar.close, self.close), min(bar.close, self.close) / bar.low))

    def _opening(self, times: Any) -> Any:
        return times - times % self.length if self._ticks else times


class BarFilter:
    """Keeps false bars from a run, whether they come from a file, a terminal or a program.

    Give it the history first, and then each new bar. `length` is a bar's, in nanoseconds.
    Bars that come straight `from_broker` cannot be another instrument's, so one more price bears out any jump.
    """

    def __init__(
        self, length: int, state: dict[str, Any] | None = None, *, ticks: bool = False, from_broker: bool = False
    ) -> None:
        self.holding: Notice | None = None  # why a bar is held back, if one is
        self._past: _Past | None = None
        self._length, self._ticks, self._from_broker = length, ticks, from_broker
        self._resumed = (state or {}).get("last")  # the time and close of the last bar that was believed then
        self._left_out = dict.fromkeys(map(tuple, (state or {}).get("left_out", ())))  # times and closes
        self._before = self._step = self._equal_steps = 0  # of the bars that came, believed or not
        self._held: list[BarAndRow] = []
        self._notices: list[Notice] = []
        self._told: Notice | None = None

    def state(self) -> dict[str, Any]:
        """What a resumed run needs to judge the same bars alike, as JSON."""
        last = [self._past.time, self._past.close] if self._past else self._resumed
        return {"length": self._length, "last": last, "left_out": [list(key) for key in self._left_out]}

    def take_notices(self) -> tuple[Notice, ...]:
        notices, self._notices = tuple(self._notices), []
        return notices

    def left_out(self) -> list[int]:
        """The times of the bars that were found false."""
        return [moment for moment, _ in self._left_out]

    def jumps(self, rows: Rows) -> bool:
        """Whether the first of these closes far from the last bar that was believed."""
        return any(self._past and self._past.wild_close(each.bar) for each in _candidates(take(rows, slice(1))))

    def opens_next(self, forming: Rows) -> bool:
        """Whether a forming bar follows the last that was believed, and gives an open that is in no doubt."""
        if not (self._past and not self._held and "open" in forming and len(forming["time"])):
            return False
        bar = _candidates(forming)[0].bar
        opening = Bar(bar.time, *[bar.open] * 4)
        return bar.time > self._past.time and bar.open > 0 and not self._doubt(opening)

    def overdue(self, silence: int) -> bool:
        """Whether a bar should have come within so long after the last. Without any so far, one should."""
        return not self._past or self._past.overdue(silence)

    def learn(self, history: Bars) -> None:
        """Believe all of it."""
        self._learn(_rows(history))

    def admit(self, bars: Bars, forming: bool = False) -> Bars:
        """Those of the bars, and of the held ones, to use now. If `forming`, the last only bears witness."""
        rows, closed = _rows(bars), len(bars) - forming
        known = int(np.searchsorted(rows["time"], self._past.time, "right")) if self._past else 0
        rows = dict(self.admit_rows(take(rows, slice(known, closed)), take(rows, slice(closed, None))))
        index = pd.DatetimeIndex(rows.pop("time").view("M8[ns]"), name="time")
        return replace(bars, table=pd.DataFrame(rows, index), notices=bars.notices + self.take_notices())

    def admit_rows(self, rows: Rows, forming: Rows | None = None) -> Rows:
        """As `admit`, for rows that are all later than the last that was given out."""
        count = self._history(rows)
        history = take(rows, slice(count))
        if count and self._left_out:
            false = np.isin(history["time"], self.left_out())
            keys = zip(history["time"][false].tolist(), history["close"][false].tolist(), strict=True)
            false[false] = [key in self._left_out for key in keys]
            history = take(history, ~false)
        new = _candidates(take(rows, slice(count, None)))
        witnesses = [each.bar for each in _candidates(forming)] if forming else []
        believed: list[BarAndRow] = []
        for (bar, row), later in zip(new, [*(each.bar for each in new[1:]), *witnesses, None], strict=False):
            believed += self.push(bar, row, later)
        for later in witnesses if self._held else ():
            believed += self._borne_out(later)
        return join([history, *(each.row for each in believed)])

    def push(self, bar: Bar, row: Any = None, later: Bar | None = None) -> list[BarAndRow]:
        """The bars to use now, oldest first: none, this one, or with it those that it bears out.

        `later` is the next bar, if that has come already.
        """
        assert self._past
        last = self._past.time
        if self._resumed and bar.time <= self._resumed[0]:  # judged before, in a file that was not whole at first
            return [] if (bar.time, bar.close) in self._left_out else [BarAndRow(bar, row)]
        if math.isnan(bar.close):  # a tick without a quote
            price = self._held[-1].bar.close if self._held else self._past.close
            bar = Bar(bar.time, price, price, price, price)
        if bar.time < last + (not self._ticks):
            self._notices.append(Notice(Code.BAR_OUT_OF_ORDER, time=isoformat(bar.time), last=isoformat(last)))
            return []
        if not self._ticks and self._of_another_time_frame(bar, later):
            self._leave_out(bar)
            self._hold(Notice(Code.BARS_OF_OTHER_TIMEFRAME, last=isoformat(last), timeframe=length_name(self._length)))
            return []
        believed = self._borne_out(bar)
        if not (reason := self._doubt(bar)):
            self._believe(bar, [held.bar for held in self._held])
            return [*believed, BarAndRow(bar, row)]
        if (bar.time, bar.close) not in self._left_out:
            others = [held for held in self._held[-MOST_HELD:] if held.bar.time != bar.time]
            self._held = sorted([*others, BarAndRow(bar, row)], key=lambda held: held.bar.time)
            self._hold(reason)
        return believed

    def release(self) -> list[BarAndRow]:
        """Give up the held bars, as when the source starts again and will repeat those that it still has."""
        held, self._held, self.holding = self._held, [], None
        self._before = self._past.time if self._past else 0
        return held

    def _history(self, rows: Rows) -> int:
        """Learn from those of the rows that are taken as a replay takes them, and count them."""
        times = rows["time"]
        if not len(times) or (self._past and len(times) < BULK):
            return 0
        if self._resumed and not self._past:
            count = int(np.searchsorted(times, self._resumed[0], "right"))
            past = self._learn(take(rows, slice(max(count, FEWEST))))
            past.time, past.close = self._resumed
            self._before = past.time
            if len(times) - count < BULK:
                return count
        count = _sound_start(rows, None if self._ticks else self._length)
        if not self._past or times[count - 1] > self._past.time:
            self._learn(take(rows, slice(count)))
        return count

    def _learn(self, rows: Rows) -> _Past:
        self._past = _Past(self._length, self._ticks, rows)
        self.release()
        return self._past

    def _of_another_time_frame(self, bar: Bar, later: Bar | None) -> bool:
        assert self._past
        step, self._before = bar.time - self._before, bar.time
        if step <= 0:
            step = bar.time - self._past.time
        self._equal_steps, self._step = self._equal_steps + 1 if step == self._step else 1, step
        missing = self._equal_steps * (step // self._length - 1)
        if later and later.time > bar.time:  # the first of finer rows is on time
            step = min(step, later.time - bar.time)
        return step < self._past.shortest_step or (self._equal_steps >= COARSER_STEPS and missing >= COARSER_MISSING)

    def _doubt(self, bar: Bar) -> Notice | None:
        assert self._past
        past = self._past
        if past.other_level(bar) and not self._from_broker:
            return Notice(Code.BARS_ON_OTHER_LEVEL, last=isoformat(past.time), close=past.close, rows=LASTING)
        if past.wild_time(bar):
            return Notice(Code.BAR_WILD_TIME, time=isoformat(bar.time))
        if past.wild_close(bar) or past.wild_wick(bar):
            return Notice(Code.BAR_WILD_PRICE, time=isoformat(bar.time), close=past.close)
        whole = bar.low <= bar.open <= bar.high and bar.low <= bar.close <= bar.high
        return None if whole else Notice(Code.BAR_INCOMPLETE, time=isoformat(bar.time))

    def _borne_out(self, later: Bar) -> list[BarAndRow]:
        assert self._past
        believed = []
        lasting = self._from_broker or sum(self._past.other_level(held.bar) for held in self._held) >= LASTING
        for bar, row in self._held:
            if self._past.borne_out(bar, later, lasting):
                if self._past.wild_close(bar):
                    self._notices.append(Notice(Code.BAR_BORNE_OUT, close=bar.close, time=isoformat(bar.time)))
                self._believe(bar, [held.bar for held in self._held if held.bar.time <= bar.time])
                believed.append(BarAndRow(bar, row))
        return believed

    def _believe(self, bar: Bar, settled: list[Bar]) -> None:
        """The `settled` ones of the held bars are false, unless they are this one."""
        assert self._past
        start, end = self._past.pause_before(bar)
        if not self._past.pauses.usual(start, end):
            count = int(end - start) // self._length
            self._notices.append(Notice(Code.BARS_MISSING, count=count, start=isoformat(start), end=isoformat(end)))
        for held in settled:
            if held.time != bar.time:
                self._leave_out(held)
                self._notices.append(Notice(Code.BAR_NOT_BORNE_OUT, time=isoformat(held.time)))
        self._past.add(bar)
        self._held = self._held[len(settled) :]
        self.holding = self.holding if self._held else None

    def _leave_out(self, bar: Bar) -> None:
        self._left_out[bar.time, bar.close] = None
        if len(self._left_out) > MOST_LEFT_OUT:
            del self._left_out[next(iter(self._left_out))]

    def _hold(self, reason: Notice) -> None:
        if reason != self._told:
            self._notices.append(reason)
        self.holding = self._told = reason


def _candidates(rows: Rows) -> list[BarAndRow]:
    """A column that the rows lack is made up from the open and the close."""
    close = np.where(np.isnan(rows["close"]), rows.get("ask", np.nan), rows["close"])  # a tick may have the ask alone
    open_ = rows.get("open", close)
    high, low = rows.get("high", np.fmax(open_, close)), rows.get("low", np.fmin(open_, close))
    columns = (values.tolist() for values in (rows["time"], open_, high, low, close))
    return [BarAndRow(Bar(*bar), take(rows, slice(i, i + 1))) for i, bar in enumerate(zip(*columns, strict=True))]


def _rows(bars: Bars) -> Rows:
    columns = {str(name): values.to_numpy() for name, values in bars.table.items()}
    return {"time": bars.table.index.to_numpy("M8[ns]").view(np.int64), **columns}


def _sound_start(rows: Rows, length: int | None) -> int:
    """How many rows of a history to believe unjudged. The next are judged by the last of these, so it must be real."""
    times = rows["time"]
    steps = np.diff(times)
    leaps = np.flatnonzero((times[1:] > _tomorrow()) & (steps > 2 * max(HOLIDAY, FEW * (length or 0))))
    count = max((leaps[0] + 1 if len(leaps) else len(times)) - NEWEST, 1)
    if length and len(spaced := np.flatnonzero(steps[:count] >= length)):  # finer rows at the end are no history
        count = min(count, spaced[-1] + 1)
    first = max(count - 5, 0)
    closes = rows["close"][first:count]
    return int(first + np.argsort(closes)[max(np.isfinite(closes).sum() - 1, 0) // 2] + 1)  # ends on a median close


def _distance(price: float, other: float) -> float:
    return abs(math.log(price / other))


def _in_future(bar: Bar) -> bool:
    return bar.time > _tomorrow()


def _tomorrow() -> int:
    return time.time_ns() + DAY  # no clock is a day ahead of UTC
