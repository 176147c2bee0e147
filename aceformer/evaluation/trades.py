"""What becomes of one trade on simulated paths: whether it fills, and whether its stop or its target comes first."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from aceformer.model.paths import Paths

RANGE_VARIANCE = 1 / (4 * math.log(2))  # a Brownian bar's variance, over its squared range


class TradeOdds(NamedTuple):
    """The first three sum to 1. They are the odds once the entry has filled, and NaN if it never does."""

    target_first: float
    stop_first: float
    neither: float
    entry_odds: float
    stop_fill: float  # the mean price at which the stop is filled, with what gaps through it and through the entry cost


@dataclass(frozen=True)
class Course:
    """A trade on each path, in bids. An order that a bar opens beyond is filled at that open."""

    filled: np.ndarray  # [paths] whether it opens at all
    entry: np.ndarray  # [paths]
    bars: list[np.ndarray]  # OHLC [paths, steps], which stay at the entry until it fills
    levels: tuple[float, float]  # its stop and its target, the lower first; infinite if it has none
    ends: np.ndarray  # [paths] -1 at the lower level, 1 at the upper, 0 if it stays open
    step: np.ndarray  # [paths] in which it ends, counted from 0,
    exit: np.ndarray  # and the price

    @classmethod
    def of(
        cls, paths: Paths, direction: int, stop: float | None, target: float | None, spread: float, entry: float | None
    ) -> "Course":
        """The arguments are those of `trade_odds`."""
        below, above = (stop, target) if direction > 0 else (target, stop)
        lower = -math.inf if below is None else below - spread * (direction < 0)
        upper = math.inf if above is None else above - spread * (direction < 0)
        filled, fill, bars = _entered(paths, paths.start if entry is None else entry - spread * (direction > 0))
        touched = (bars[2] <= lower) | (bars[1] >= upper)
        last = np.arange(len(paths)), touched.argmax(axis=1)
        opened, high, low = (prices[last] for prices in bars[:3])
        falls = low <= lower
        if math.isfinite(upper - lower):
            # A bar does not say which came first. A fair price reaches each in inverse proportion to its distance.
            falls &= (high < upper) | (_luck(len(paths))[0] * (upper - lower) < upper - opened)
        ends = np.where(falls, -1, 1) * (filled & touched[last])
        exits = np.where(falls, np.minimum(opened, lower), np.maximum(opened, upper))
        return cls(filled, fill, bars, (lower, upper), ends, last[1], exits)

    def moves(self) -> np.ndarray:
        """[OHLC, paths, steps]: the prices from the entry. They stay where the trade leaves them."""
        prices = np.array(self.bars)
        if self.ends.any():
            steps, ended = np.arange(prices.shape[2]), self.ends != 0
            gapped = prices[0, np.arange(len(ended)), self.step] == self.exit
            prices.clip(*self.levels, out=prices)
            for own, first in ((prices[:3], self.step + ~gapped), (prices[3], self.step)):
                np.copyto(own, self.exit[:, None], where=ended[:, None] & (steps >= first[:, None]))
        return prices - self.entry[:, None]


def touch_chance(paths: Paths, price: float) -> float:
    """That the bid reaches a price within the horizon, or gaps past it."""
    if price == paths.start:
        return 1.0
    return float(np.mean(paths.high.max(axis=1) >= price if price > paths.start else paths.low.min(axis=1) <= price))


def trade_odds(
    paths: Paths,
    direction: int,
    stop: float | None,
    target: float | None,
    spread: float = 0.0,
    entry: float | None = None,
) -> TradeOdds:
    """A long's `stop` and `target` are bids and its `entry` an ask, and a short's the reverse. No entry is now."""
    own = Course.of(paths, direction, stop, target, spread, entry)
    stopped, fills = own.ends == -direction, int(own.filled.sum())
    outcomes = own.ends == direction, stopped, own.filled & (own.ends == 0)
    target_first, stop_first, neither = (float(each.sum() / fills) if fills else math.nan for each in outcomes)
    ordered = own.entry if entry is None else entry - spread * (direction > 0)
    exits = own.exit - direction * (direction * (own.entry - ordered)).clip(0)  # not every broker betters a limit order
    stop_fill = float(exits[stopped].mean()) + spread * (direction < 0) if stopped.any() else stop or math.nan
    return TradeOdds(target_first, stop_first, neither, fills / len(paths), stop_fill)


def _entered(paths: Paths, entry: float) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Whether each path reaches this bid, the fill, and the bars' OHLC as they are from then on."""
    if math.isclose(entry, paths.start, rel_tol=1e-12):
        bars = [paths.open, paths.high, paths.low, paths.close]
        return np.ones(len(paths), bool), np.full(len(paths), paths.start), bars
    way = 1 if entry > paths.start else -1  # prices are turned so that the entry lies above
    onward, back = (paths.high, paths.low)[::way]
    opened, onward, back, close, entry = way * paths.open, way * onward, way * back, way * paths.close, way * entry
    step = (onward >= entry).argmax(axis=1)
    at = np.arange(len(paths)), step
    filled, fill = onward[at] >= entry, np.maximum(opened[at], entry)

    # The bar's far end came after the fill, but its near end may have come before. A Brownian bridge stands in.
    before, after = fill - opened[at], 2 * onward[at] - fill - close[at]
    left = np.divide(after, before + after, out=np.ones(len(paths)), where=filled & (before > 0))
    variance = RANGE_VARIANCE * (onward[at] - back[at]) ** 2 * left
    reach = np.sqrt((close[at] - fill) ** 2 - 2 * variance * np.log(_luck(len(paths))[1]))
    back[at] = np.where(before > 0, np.maximum((fill + close[at] - reach) / 2, back[at]), back[at])
    opened[at] = fill
    waiting = (np.arange(close.shape[1]) < step[:, None]) | ~filled[:, None]
    opened, onward, back, close = (way * np.where(waiting, fill[:, None], x) for x in (opened, onward, back, close))
    return filled, way * fill, [opened, *(onward, back)[::way], close]


@cache
def _luck(count: int) -> np.ndarray:
    """[2, count], above 0 and below 1, for what a bar leaves unsaid. All trades share it, so a hedge stays exact."""
    return np.random.default_rng(0).permuted(np.tile((np.arange(count) + 0.5) / count, (2, 1)), axis=1)
