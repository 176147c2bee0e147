"""Joining a history's positions to bars: which are this symbol's, on which clock, and in which bar each fill lies."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aceformer.deals.clocks import Clocks
from aceformer.deals.read import History
from aceformer.deals.vocabulary import TIMES
from aceformer.errors import AceformerError, listed
from aceformer.market.bars import Bars
from aceformer.market.instrument import pair_of
from aceformer.market.names import simplified
from aceformer.market.read.context import Context
from aceformer.market.timeframe import DAY, HOUR
from aceformer.notices import Code, Notice
from aceformer.trading.types import bar_columns

MISFITS = 0.1  # the share of fills that may miss their bars: feeds differ, and news makes gaps
SLACK = 0.25, 2e-4  # by which a fill may miss its bar: of the usual bar's range, and of the price for an unknown spread
FAR = 2.0  # usual ranges; a fill that lies further from its bar, or in none, counts as this far
CLOSER, SURE = 0.7, 3.0  # another clock must leave this share of the distance, with a gain of so many standard errors
FEWEST, SAMPLE = 10, 2000  # fills on which the clocks are tried; some clock or other fits fewer by chance
ROOT = re.compile(r"[A-Z\d]{2,}(?=[a-z]+(?![^\W_]))|[^\W_]+")  # US30 of US30m, US30.cash, #US30 and US30_H1


@dataclass(frozen=True)
class Joined:
    """A history's positions in one symbol, each joined to the last bar that had closed before it.

    `positions` has the history's parts of those that opened within the bars, with times on the bars' clock. `entry_bar`
    and `exit_bar` number those bars; an exit after the last has `len(bars)`. Exits, stops and targets are hindsight:
    they may be labels, and never inputs. So are the lots and the entry price of a position that is `averaged` over
    several entries.
    """

    positions: pd.DataFrame
    sides: np.ndarray  # [bars]: see `held_sides`
    outside: int  # positions in this symbol that opened before the first bar's close, or after the last's
    others: int  # positions in other symbols
    notices: tuple[Notice, ...]  # on the fit and on `outside`; `left_out` has the one on `others`


class Ranges:
    """The time and the prices that each bar spans, to check fills against."""

    def __init__(self, bars: Bars) -> None:
        self.starts, opens, highs, lows, self._closes, spreads, *_ = bar_columns(bars)
        self.length, known = bars.timeframe.value, Context(bars.utc, bars.utc, None)
        known.extend({"time": self.starts, "close": self._closes}, self.length, real=True)
        self.ends = known.known_at
        self._opens = opens if "open" in bars.table else np.append(opens[0], self._closes[:-1])
        highs, lows = np.maximum(highs, self._opens), np.minimum(lows, self._opens)
        usual = pd.Series(highs - lows).rolling(100, min_periods=1).mean().to_numpy()
        self._usual = np.maximum(usual, SLACK[1] * self._closes)
        slack = (SLACK[0] if "high" in bars.table else FAR) * usual + SLACK[1] * self._closes
        self._lows, self._highs = lows - slack, highs + slack + spreads

    def covers(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.starts[0]) & (times < self.ends[-1])

    def misses(self, times: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Which fills lie in no bar, or outside the range of theirs."""
        bar = np.maximum(self.starts.searchsorted(times, "right") - 1, 0)
        return (
            ~self.covers(times) | (times >= self.ends[bar]) | (prices < self._lows[bar]) | (prices > self._highs[bar])
        )

    def averages(self, times: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Which positions' entry prices were not to be had at their time, but only while they were open.

        `times` and `prices` are [entry and exit, positions]. Nothing is said unless the exits show that the bars fit.
        """
        missed, inside = self.misses(times, prices), self.covers(times).all(axis=0)
        if missed[1, inside].sum() > MISFITS * inside.sum():
            return np.zeros(times.shape[1], bool)
        found, (firsts, ends) = missed[0] & inside, self.starts.searchsorted(times, "right")
        for at in np.flatnonzero(found):
            held = slice(firsts[at] - 1, ends[at])
            found[at] = self._lows[held].min() <= prices[0, at] <= self._highs[held].max()
        return found

    def distances(self, times: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """From the line between each bar's open and close, in usual ranges.

        The range alone would hide an error of one bar: a fill at an open is also the close of the bar before.
        """
        if self.length >= DAY:  # nothing shows in which hours such a bar traded
            return FAR * self.misses(times, prices)
        bar = np.maximum(self.starts.searchsorted(times, "right") - 1, 0)
        passed = (times - self.starts[bar]) / (self.ends[bar] - self.starts[bar])
        line = self._opens[bar] + passed * (self._closes[bar] - self._opens[bar])
        return np.where((passed >= 0) & (passed < 1), np.minimum(np.abs(prices - line) / self._usual[bar], FAR), FAR)


def join_deals(
    history: History, symbol: str, bars: Bars, deals_clock: str | None = None, clock: str | None = None
) -> Joined:
    """`deals_clock` is the history's zone, or the hours that it is ahead of the bars. `clock` is that of the bars."""
    every, ranges = history.parts, Ranges(bars)
    zoned = every["entry_time"].dt.tz is not None
    if zoned and deals_clock is not None:
        raise AceformerError(f"The times of {history.name} have UTC offsets, so leave out --deals-clock.")
    clock = "UTC" if bars.utc else clock
    named = history.clock if clock else None  # bars on an unknown clock are taken to be on the history's
    clocks = Clocks("UTC" if zoned else named if deals_clock is None else deals_clock, clock)
    clocks.check()
    written = np.array([every[role].to_numpy("M8[ns]").view(np.int64) for role in TIMES])  # [2, positions]
    times = np.maximum.accumulate([clocks.on_bars(each) for each in written])
    prices, notices = every[["entry_price", "exit_price"]].to_numpy().T, []

    own = every["symbol"].isin(same_symbols(symbol, every["symbol"].unique())).to_numpy()
    if not own.any() and (name := _by_prices(every["symbol"], ranges, times, prices, symbol)):
        own = (every["symbol"] == name).to_numpy()
        if symbol != "data":
            notices.append(Notice(Code.SYMBOL_BY_PRICES, history=history.name, wanted=symbol, taken=name))
    clocks, misfits = _fitted_clocks(ranges, written[:, own].ravel(), prices[:, own].ravel(), clocks)
    times = np.maximum.accumulate([clocks.on_bars(each) for each in written])
    notices += misfits

    closes = np.append(ranges.ends, ranges.ends[-1] + ranges.length)  # also that of the bar after the last
    entries, exits = closes.searchsorted(times[:, own], "right") - 1
    moved = dict(zip(TIMES, times[:, own].view("M8[ns]"), strict=True))
    averaged = ranges.averages(times[:, own], prices[:, own])
    positions = every[own].assign(**moved, entry_bar=entries, exit_bar=exits, averaged=averaged)
    inside = (entries >= 0) & (entries < len(bars) - 1)
    if outside := positions.index[~inside].nunique():
        first, last = (str(pd.Timestamp(time).date()) for time in ranges.starts[[0, -1]])
        count = positions.index.nunique()
        notices.append(Notice(Code.POSITIONS_OUTSIDE_BARS, first=first, last=last, count=outside, of=count))
    return Joined(
        positions[inside], held_sides(positions, len(bars)), outside, every.index[~own].nunique(), tuple(notices)
    )


def held_sides(positions: pd.DataFrame, count: int) -> np.ndarray:
    """For each of `count` bars, the side of the net lots once the deals that join it are done: 1, 0 or -1.

    That is the action to imitate at its close. A position that opens and closes within the next bar counts too. It is
    NaN before the first entry's bar and after the last exit's, where the history says nothing.
    """
    sides, changes = np.full(count, np.nan), np.zeros(count + 2, np.int64)
    if len(positions):
        entries, exits = positions["entry_bar"].to_numpy(), positions["exit_bar"].to_numpy()
        lots = np.rint(positions["side"] * positions["lots"] * 1e8).to_numpy(np.int64)  # whole numbers cancel exactly
        np.add.at(changes, np.maximum(entries, 0), lots)
        np.add.at(changes, np.maximum(exits, entries + 1), -lots)
        covered = slice(max(entries.min(), 0), exits.max() + 1)
        sides[covered] = np.sign(changes.cumsum()[:count])[covered]
    return sides


def same_symbols(symbol: str, names: Collection[str]) -> list[str]:
    """Those that are `symbol` but for letter case, a broker's suffix or the rest of a file's name."""
    root = _root(symbol)
    alike = [name for name in names if _root(name) == root or simplified(name) == simplified(symbol)]
    closer = [name for name in alike if simplified(name) != root and _words(symbol).startswith(_words(name))]
    return closer if closer and not pair_of(symbol) else alike  # BRK.A is not BRK.B


def left_out(history: History, joins: Mapping[str, Joined]) -> list[Notice]:
    """A notice on the positions that belong to none of the joined symbols. Each must belong to one at most."""
    every = history.positions
    if not any(len(joined.positions) for joined in joins.values()):
        first, last = every["entry_time"].min().date(), every["exit_time"].max().date()
        raise AceformerError(
            f"None of the {len(every):,} positions of {history.name} opened within the bars. They are in "
            f"{listed(list(every['symbol'].unique()))}, from {first} to {last}. Give bars of those symbols and dates, "
            "in files named after them."
        )
    taken = Counter(row for joined in joins.values() for row in joined.positions.index.unique())
    if twice := [row for row, count in taken.items() if count > 1]:
        symbols = [symbol for symbol, joined in joins.items() if twice[0] in joined.positions.index]
        raise AceformerError(
            f"The positions in {every['symbol'][twice[0]]} fit several of the data ({listed(symbols)}). Give only one."
        )
    others = len(every) - sum(len(every) - joined.others for joined in joins.values())
    used = {name for joined in joins.values() for name in joined.positions["symbol"]}
    names = [name for name in every["symbol"].unique() if name not in used]
    return [Notice(Code.POSITIONS_IN_OTHER_SYMBOLS, symbols=names, count=others, of=len(every))] if others > 0 else []


def _root(name: str) -> str:
    if pair := pair_of(name):
        return "".join(pair).casefold()
    return (match[0] if (match := ROOT.search(name)) else name).casefold()


def _words(name: str) -> str:
    return "".join(f"{word} " for word in re.findall(r"[^\W_]+", name.casefold()))


def _by_prices(symbols: pd.Series, ranges: Ranges, times: np.ndarray, prices: np.ndarray, symbol: str) -> str | None:
    """The one symbol whose prices are these bars', as GOLD's are XAUUSD's. Nameless bars take a history's only one."""
    if symbol == "data" and symbols.nunique() == 1:
        return str(symbols.iloc[0])
    inside = ranges.covers(times)
    missed = pd.Series(ranges.misses(times[inside], prices[inside])).groupby(np.tile(symbols, (2, 1))[inside])
    fitting = missed.mean().index[(missed.mean() <= MISFITS) & (missed.size() > 3)]
    return str(fitting[0]) if len(fitting) == 1 else None


def _fitted_clocks(
    ranges: Ranges, written: np.ndarray, prices: np.ndarray, clocks: Clocks
) -> tuple[Clocks, list[Notice]]:
    """The clocks to join the fills on. `written` are their times on the history's clock.

    A clock that was stated stays, even if another fits better.
    """
    inside = ranges.covers(clocks.on_bars(written))
    written, prices = written[inside], prices[inside]
    if not len(written):
        return clocks, []
    better, stated, notices = _better_clocks(ranges, written, prices, clocks), clocks.deals is not None, []
    used = better if better and not stated else clocks
    if (missed := ranges.misses(used.on_bars(written), prices)).mean() > MISFITS:
        count, first = int(missed.sum()), str(pd.Timestamp(written[missed].min()))
        notices.append(Notice(Code.FILLS_MISS_BARS, count=count, of=len(missed), first=first, by_clock=bool(better)))
    if better:
        ahead = np.unique((written - better.on_bars(written)) / HOUR).tolist()
        code = Code.DEALS_CLOCK_WRONG if stated else Code.DEALS_CLOCK_GUESSED
        clock = better.bars if better.bars != clocks.bars else None
        notices.append(Notice(code, hours_ahead=ahead, deals_clock=better.deals, clock=clock))
    return used, notices


def _better_clocks(ranges: Ranges, written: np.ndarray, prices: np.ndarray, clocks: Clocks) -> Clocks | None:
    chosen = np.linspace(0, len(written) - 1, min(len(written), SAMPLE)).astype(int)
    written, prices = written[chosen], prices[chosen]
    distances = {other: ranges.distances(other.on_bars(written), prices) for other in (clocks, *clocks.others())}
    best = min(distances, key=lambda other: distances[other].mean())
    gains = distances[clocks] - distances[best]
    sure = len(gains) >= FEWEST and gains.mean() > SURE * gains.std(ddof=1) / np.sqrt(len(gains))
    closer = distances[best].mean() < CLOSER * distances[clocks].mean()
    return best if sure and closer and ranges.misses(best.on_bars(written), prices).mean() <= 2 * MISFITS else None
