"""Bars: what every file becomes, and all that the rest of the program knows of it."""

import math
import time
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from aceformer.market.calendars import Calendar
from aceformer.market.clock import from_clock
from aceformer.market.instrument import FRACTIONS, Instrument
from aceformer.market.timeframe import DAY, period_end
from aceformer.notices import Code, Notice

if TYPE_CHECKING:
    from aceformer.market.read.stamps import OpeningTimes

OHLC = ("open", "high", "low", "close")
BAR_COLUMNS = (*OHLC, "volume", "tick_volume", "spread")
SIGNAL = "signal:"  # the bars' column for the user's own signal, which no model reads
STOP, TARGET = OWN_LEVELS = "stop:", "target:"  # and those for the prices that go with it, as `Bar` has them
STRATEGY = (SIGNAL, *OWN_LEVELS)
CONTEXT = "context:"  # before another instrument's name, for the column of its closes
SCALED = (*OHLC, "spread", *OWN_LEVELS)  # the columns in price units

COMPLETE = 0.8  # the share of bars that must have a volume for it to be used
RESTATED = 0.002  # how far rounding may move an adjusted price when its vendor adjusts it again

MAX_DIGITS = 8
TICK_BARS, FEWEST_PRICES = 100, 10
TICKS = np.array([*(float(f"{digits}e{power}") for digits in (1, 2, 2.5, 5) for power in range(-10, 4)), *FRACTIONS])


class Bar(NamedTuple):
    """One closed bar, in bid prices."""

    time: int  # the bar's opening time, in nanoseconds since 1970
    open: float
    high: float
    low: float
    close: float
    spread: float = 0.0  # as the file quotes it
    signal: float = math.nan  # the user's wanted side at this close
    stop: float = math.nan  # the user's for that side. NaN leaves it to the policy, and 0 is one that is missing
    target: float = math.nan  # either of those is none


class Reason(StrEnum):
    """Why a last bar is not whole."""

    OFF_GRID = auto()
    SHORT = auto()  # it is built from rows that stop short of its end
    OPEN = auto()  # when the source was written
    MAYBE_OPEN = auto()  # the bars' clock is not known
    NO_CLOSE = auto()  # its close is the next day's open, which has not come


@dataclass(frozen=True)
class Unfinished:
    """The last rows of a source, where they are no whole bars."""

    table: pd.DataFrame
    reason: Reason

    @property
    def price(self) -> float:
        return float(self.table["close"].iloc[-1])


class Age(NamedTuple):
    """How long ago a bar closed."""

    time: pd.Timedelta
    exact: bool  # or else it is good to a day: the bar's clock, or the hour at which its market closed, is not known


@dataclass(frozen=True)
class Bars:
    """One instrument's bars, oldest first.

    `table` is indexed by `time` (datetime64[ns] without a zone, each bar's opening time, strictly rising). Its float64
    columns are `close` and, where the source has them, `open`, `high`, `low`, `volume`, `tick_volume` and `spread`
    (price units). The columns named in `extras` follow, and perhaps those of STRATEGY.
    """

    table: pd.DataFrame
    timeframe: pd.Timedelta
    name: str = "data"  # the file's name or the picked symbol, for messages and reports
    utc: bool = False  # the source gave offsets, so the times are UTC; otherwise they are as written
    extras: tuple[str, ...] = ()  # --feature columns and --context closes; NaN until their first value is known
    notices: tuple[Notice, ...] = ()
    events: Calendar | None = None  # scheduled news, from before the first bar to after the last
    opening: "OpeningTimes | None" = None  # how the source's stamps became these times, if its bars are these
    real: pd.DataFrame | None = None  # the columns that adjusting has changed, as they were traded
    unfinished: Unfinished | None = None  # at the end of the table, or after it once the bars are `closed`
    doubt: Notice | None = None  # why the last price is only a guess, on which nothing may be sized
    instrument: Instrument | None = None  # what they are the bars of, where the name alone would mislead

    def __len__(self) -> int:
        return len(self.table)

    def part(self, start: int, stop: int | None = None) -> "Bars":
        if start == 0 and (stop is None or stop >= len(self)):
            return self
        to_the_end = stop is None or stop >= len(self)
        return replace(self, table=self.table.iloc[start:stop], doubt=self.doubt if to_the_end else None)

    def head(self, count: int) -> "Bars":
        return self.part(0, count)

    def age(self, clock: str | None = None) -> Age:
        """That of the last bar. `clock` is that of bars without offsets."""
        end = period_end(np.array([self.table.index[-1].value]), self.timeframe.value)
        end = from_clock(end, clock) if clock and not self.utc else end
        exact = (self.utc or clock is not None) and self.timeframe.value < DAY
        return Age(pd.Timedelta(max(time.time_ns() - int(end[0]), 0), "ns"), exact)

    def closed(self) -> "Bars":
        """Without the unfinished end, and with a notice that says so."""
        if not self.unfinished:
            return self
        times = self.unfinished.table.index
        notice = Notice(Code.LAST_BAR_UNFINISHED, time=times[-1].isoformat(), reason=self.unfinished.reason.value)
        return replace(self, table=self.table[self.table.index < times[0]], notices=(*self.notices, notice))

    def reopened(self) -> "Bars":
        """`closed` bars with their end again, taken as whole."""
        if not self.unfinished:
            return self
        return replace(self, table=pd.concat([self.table, self.unfinished.table]), unfinished=None)

    def as_traded(self) -> "Bars":
        """With the real prices in place of adjusted ones."""
        if self.real is None:
            return self
        real = self.real.reindex(self.table.index)
        table = self.table.assign(
            **{str(name): real[name].fillna(self.table[name]) for name in real.columns.intersection(self.table.columns)}
        )
        return replace(self, table=table, real=None)

    def priced_like(self, used: pd.DataFrame) -> "Bars":
        """At the prices of a stored run, which `used` these bars real, or adjusted as of another day.

        Later bars go on from its last price. Those of another instrument still differ from what was used.
        """
        shared = used.index.intersection(self.table.index)
        if self.real is None or not len(shared):
            return self
        then = used.loc[shared, used.columns.intersection(self.table.columns)]
        if then.equals(self.table.loc[shared, then.columns]):
            return self
        traded, closes = self.as_traded().table, then["close"]
        ratios = closes / self.table.loc[shared, "close"]
        real = closes == traded.loc[shared, "close"]
        same = shared[real | np.isclose(ratios, ratios.iloc[0], rtol=RESTATED)]
        prices = [name for name in SCALED if name in traded]
        table = traded.copy() if real.iloc[-1] else self.table.assign(**self.table[prices] * ratios.iloc[-1])
        table.loc[same, prices] = table.loc[same, prices].mul(closes[same] / table.loc[same, "close"], axis=0)
        table.loc[same, then.columns] = then.loc[same]
        return replace(self, table=table)


def column_arrays(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Every column, to read, in the time that pandas takes to pick one."""
    return dict(zip(table.columns.tolist(), table.to_numpy().T, strict=True))


def volume_column(table: pd.DataFrame) -> str | None:
    """Which of `volume` and `tick_volume` is complete enough to use in these bars, real volume first."""
    columns = column_arrays(table)
    for name in ("volume", "tick_volume"):
        if name in columns and len(table):
            known = columns[name] > 0
            # Brokers stop reporting real volume at some date, so the newest bars must have it as well.
            if min(known.mean(), known[-max(len(known) // 20, 20) :].mean()) >= COMPLETE:
                return name
    return None


def price_step(bars: Bars) -> float | None:
    """The last digit of the newest real prices; None if they are not rounded."""
    table = bars.part(max(len(bars) - 1000, 0)).as_traded().table
    prices = table[[name for name in ("open", "high", "low", "close") if name in table]].to_numpy()
    digits = int(digits_needed(prices.T, 0).max())
    return None if digits > MAX_DIGITS else 1 / 10**digits


def tick_of(bars: Bars) -> float | None:
    """The widest step that the newest real prices lie on, such as 0.25; None if there is none, or too few to tell.

    A few may miss it, as exchanges report some trades between ticks. Many files hold them as float32.
    """
    columns = column_arrays(bars.part(max(len(bars) - TICK_BARS, 0)).as_traded().table)
    prices = np.unique([columns[name] for name in ("open", "high", "low", "close") if name in columns])
    if len(prices := prices[prices > 0]) < FEWEST_PRICES:
        return None
    ticks = TICKS[1e-9 * prices[-1] < TICKS, None]
    nearest = np.rint(prices / ticks) * ticks
    on_tick = np.abs(prices - nearest) <= np.minimum(1e-7 * prices, ticks / 100)
    if (prices == (single := prices.astype(np.float32))).all():  # they cannot show a step as fine as their own
        on_tick = (nearest.astype(np.float32) == single) & (np.spacing(single[-1]) < 0.8 * ticks)
    fits = on_tick.mean(axis=1) >= 0.9
    return float(ticks[fits].max()) if fits.any() else None


def digits_needed(prices: np.ndarray, least: int) -> np.ndarray:
    """The decimals that each bar's prices (a column) need, at least `least`; above MAX_DIGITS if they are unrounded."""
    digits = np.full(prices.shape[1], least)
    for count in range(least, MAX_DIGITS + 1):
        scaled = prices * 10.0**count
        more = (np.abs(scaled - np.rint(scaled)) > 1e-14 * scaled).any(axis=0) & (digits == count)
        if not more.any():
            break
        digits += more
    return digits
