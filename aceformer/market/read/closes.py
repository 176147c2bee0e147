"""Days whose close is really their open. Yahoo closes a currency's finished day at a price of its first minutes.

A currency trades around the clock, so such a day truly ends at the next one's open. An open after a weekend or a hole
lies in the future, so the day before one gets the likeliest close for its own range.
"""

import numpy as np

from aceformer.market.bars import OHLC, digits_needed
from aceformer.market.read.limits import OPENING_ROWS
from aceformer.market.read.rows import FACTOR, Notes, Rows, join, take
from aceformer.market.timeframe import DAY

JUDGED = OPENING_ROWS  # days that show it
SMALL_BODY = 0.1  # of a day's range, between its open and its close; one real day in eight has so little
BEGINS, ENDS = 0.75, 0.5  # the share of such days from which the closes are opens, and below which they are real again
LEAN = 0.2  # the share of days by which closes lie in the range of one neighbour more often than in the other's
UNBROKEN = 2 / 3  # the least share of them in the range of the day before: a market that gaps overnight has fewer
FOLLOWING = 0.815  # a random walk's close lies, on average, this share of its rise less its fall from its open


class FalseCloses:
    """Tells of each day, from it and the days before, whether its close is its open.

    Opens that were copied from real closes look alike. But those lie in the range of the day after, not the day before.
    """

    def __init__(self) -> None:
        self._recent: list[Rows] = []
        self._lean = 0  # over all the days so far that had a small body
        self._false = False  # the newest close is

    def among(self, days: Rows) -> np.ndarray:
        """Of the next batch. The opening rows are judged together."""
        count, seen = len(days["close"]), join([*self._recent, {role: days[role] for role in OHLC}])
        self._recent = [take(seen, slice(1 - JUDGED, None))]
        open_, high, low, close = seen.values()
        if len(close) < JUDGED:
            return np.zeros(count, bool)
        small = np.abs(close - open_) < SMALL_BODY * (high - low)
        in_day_before = (low[:-1] <= close[1:]) & (close[1:] <= high[:-1])
        in_day_after = (low[1:] <= close[:-1]) & (close[:-1] <= high[1:])
        lean = in_day_before.astype(int) - in_day_after
        share = _sums(small, JUDGED) / JUDGED
        lately, unbroken = (_sums(x, JUDGED - 1) / JUDGED for x in (lean, in_day_before))
        so_far = self._lean + (lean * small[1:])[JUDGED - 2 :].cumsum()
        begins = (share >= BEGINS) & (lately > LEAN) & (unbroken > UNBROKEN) & (so_far >= -1)
        ends = (share < ENDS) | (lately < -LEAN)
        decided = np.maximum.accumulate(np.where(begins | ends, np.arange(len(begins)), -1))
        false = np.append(begins, self._false)[decided]
        self._lean, self._false = so_far[-1], false[-1]
        return np.pad(false, (count - len(false), 0), "edge")


class TrueCloses:
    """Mends such days in each batch of clean daily rows. The newest of them waits for the next open."""

    def __init__(self, notes: Notes) -> None:
        self.waiting: Rows | None = None
        self._notes, self._false_closes = notes, FalseCloses()

    def add(self, days: Rows) -> Rows:
        """Those whose closes are known."""
        false = self._false_closes.among(days)
        for role in days.keys() & {"volume", "tick_volume"}:  # Yahoo's currencies have none
            false &= days[role] == 0
        if not (self.waiting or false.any()):
            return days
        self._notes.count("false_close", days["line"][false], days["time"][false])
        if self.waiting:
            days, false = join([self.waiting, days]), np.append(True, false)
        self.waiting = take(days, slice(-1, None)) if false[-1] else None
        next_opens = days["open"][1:] * (days[FACTOR][1:] / days[FACTOR][:-1])
        closes = _true_closes(days, np.append(days["time"][1:], 0), np.append(next_opens, np.nan))
        days = days | {"close": np.where(false, closes, days["close"])}
        return take(days, slice(-1)) if self.waiting else days

    def release(self, forming: Rows | None = None) -> Rows | None:
        """The day that waits: mended if the next is `forming`, or else as it was written."""
        day, self.waiting = self.waiting, None
        return day | {"close": _true_closes(day, forming["time"][:1], forming["open"][:1])} if day and forming else day


def _sums(counts: np.ndarray, days: int) -> np.ndarray:
    """Over each run of so many days."""
    totals = np.append(0, counts.cumsum())
    return totals[days:] - totals[:-days]


def _true_closes(days: Rows, next_times: np.ndarray, next_opens: np.ndarray) -> np.ndarray:
    """They stay within their days' ranges, so that a gap past a stop remains one."""
    open_, high, low = prices = np.array([days[role] for role in OHLC[:3]])
    scale = 10.0 ** digits_needed(prices, 0)
    likeliest = np.rint(scale * (open_ + FOLLOWING * (high + low - 2 * open_))) / scale
    return np.where(next_times - days["time"] < 1.5 * DAY, next_opens, likeliest).clip(low, high)
