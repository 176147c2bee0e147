"""Where a position's stop and target go: at odds of the forecast lows and highs, by ATR, or where the user says."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from aceformer.config.trading import Policy
from aceformer.errors import AceformerError
from aceformer.market.bars import Bar, Bars
from aceformer.market.instrument import on_grid
from aceformer.model.forecasts import QUANTILES, Quantile, sample_quantiles
from aceformer.trading.strategy import Exits, Outlook
from aceformer.trading.types import bar_columns

ODDS = (0.50, 0.25, 0.10, 0.05, 0.01)  # of being touched within the horizon, at which there are forecasts
PLACES = {  # among QUANTILES, for a fall and for a rise
    -1: [QUANTILES.index(Quantile("low", odds)) for odds in ODDS],
    1: [QUANTILES.index(Quantile("high", round(1 - odds, 2))) for odds in ODDS],
}


def level(quantiles: Any, way: int, odds: float) -> Any:
    """The price below (`way` is -1) or above (1) that is touched at these odds, from 0.01 to 0.5.

    `quantiles` has QUANTILES along its first axis. Tails fall off about exponentially, so between two of them the
    price is linear in the log of the odds.
    """
    near, weight = _bracket(odds)
    return (1 - weight) * quantiles[PLACES[way][near]] + weight * quantiles[PLACES[way][near + 1]]


def touch_odds(quantiles: Any, close: float, price: float) -> tuple[float, float]:
    """The least and the most that the odds of touching a price can be. They differ where nothing is forecast."""
    way = 1 if price > close else -1
    reaches = [way * level(quantiles, way, odds) for odds in ODDS]
    odds = math.exp(np.interp(way * price, reaches, np.log(ODDS)))
    return 0.0 if way * price > reaches[-1] else odds, 1.0 if way * price < reaches[0] else odds


@cache
def _bracket(odds: float) -> tuple[int, float]:
    near = sum(odds < each for each in ODDS[1:-1])
    return near, math.log(odds / ODDS[near]) / math.log(ODDS[near + 1] / ODDS[near])


ATR_BARS = 14
WARM_UP = 25  # the first bars, whose averages rest on too few ranges to be fitted on
FEWEST_BARS = 75  # beyond one horizon
SMALLEST = 1e-8


def true_ranges(prices: dict[str, np.ndarray]) -> np.ndarray:
    """[bars], in log returns, from the close, the high and the low."""
    before = np.append(prices["close"][0], prices["close"][:-1])
    return np.log(np.fmax(prices["high"], before) / np.fmin(prices["low"], before))


def average_ranges(prices: dict[str, np.ndarray]) -> np.ndarray:
    """[bars]: Wilder's average of the true ranges."""
    return np.maximum(pd.Series(true_ranges(prices)).ewm(alpha=1 / ATR_BARS).mean().to_numpy(), SMALLEST)


def fit_multiples(prices: dict[str, np.ndarray], averages: np.ndarray, count: int, horizon: int) -> np.ndarray:
    """[horizon, QUANTILES]: how many average ranges away each quantile lay in the first `count` bars."""
    known = np.arange(WARM_UP, count - horizon)
    later = {name: sliding_window_view(np.log(price), horizon)[known + 1] for name, price in prices.items()}
    later["high"] = np.maximum.accumulate(later["high"], axis=1)
    later["low"] = np.minimum.accumulate(later["low"], axis=1)
    start, levels = np.log(prices["close"][known, None]), [level for _, level in QUANTILES]
    found = {name: sample_quantiles((logs - start) / averages[known, None], levels) for name, logs in later.items()}
    return np.stack([found[outcome][:, at] for at, (outcome, _) in enumerate(QUANTILES)], axis=1)


class RunningAtr:
    """The average a bar at a time, with the multiples that fit the `earlier` bars."""

    def __init__(self, earlier: Bars, horizon: int) -> None:
        if len(earlier) < FEWEST_BARS + horizon:
            raise AceformerError(
                f"--stops atr is fitted on the bars before the first trade, and needs {FEWEST_BARS + horizon}. "
                f"{earlier.name} has {len(earlier)}. Give more bars, or a later --from."
            )
        prices = dict(zip(("high", "low", "close"), bar_columns(earlier)[2:5], strict=True))
        averages = average_ranges(prices)
        self._multiples = fit_multiples(prices, averages, len(earlier), horizon)[-1].tolist()
        self.average, self.close = float(averages[-1]), float(prices["close"][-1])

    def observe(self, bar: Bar) -> None:
        true_range = math.log(max(bar.high, self.close) / min(bar.low, self.close))
        self.average += (true_range - self.average) / ATR_BARS
        self.close = bar.close

    def quantiles(self) -> list[float]:
        """QUANTILES at the horizon's end, as prices."""
        return [self.close * math.exp(min(self.average * multiple, 50)) for multiple in self._multiples]


FINE = 0.01  # of the way to the stop: a tick up to this is too small to matter

HAIR = 1e-7  # of a price: a stop as near as that is the close itself, as single precision has it
FAR = 3  # times above or below the market


def is_far(price: float, market: float) -> bool:
    """Whether it must have been meant as a distance, or for another symbol."""
    return not market / FAR <= price <= market * FAR


def fault_of(bar: Bar, direction: int, spread: float = 0.0) -> str:
    """Why the user's levels at this close allow no entry: "missing_stop", "wrong_levels" or nothing."""
    if bar.stop == 0:
        return "missing_stop"
    wrong_stop = not (math.isnan(bar.stop) or _protects(bar.stop, bar.close, direction, spread))
    wrong_target = bar.target < 0 or (bar.target > 0 and direction * (bar.target - bar.close) <= 0)
    return "wrong_levels" if wrong_stop or wrong_target else ""


def _protects(stop: float, close: float, direction: int, spread: float) -> bool:
    """Whether it lies on the losing side of the price at which the position would close."""
    room = close - stop if direction > 0 else stop - close - spread
    return room > HAIR * close and not is_far(stop, close)


class Levels(NamedTuple):
    """A position's stop and target. A long's are bid prices and a short's are ask prices."""

    stop_loss: float | None
    take_profit: float | None
    distance: float  # from the close to the stop, or to the forecast's if there is none; it sizes the position


class Stops:
    """Places one symbol's stops and targets as its strategy says, and else as the policy does."""

    def __init__(self, policy: Policy, earlier: Bars, horizon: int) -> None:
        self.policy = policy
        self.atr = RunningAtr(earlier, horizon) if policy.stops == "atr" else None
        usual = policy.stop_odds if policy.signal is None and policy.stops != "none" else None
        self.target_odds = policy.target_odds or usual
        self.overrules = False  # the policy's stops replace the strategy's own, to be compared with them

    def for_entry(self, direction: int, outlook: Outlook, exits: Exits | None = None) -> Levels | None:
        """Those of a new position, on a bar without a `fault_of`. None if the forecast leaves no room for them."""
        bar, levels = outlook.bar, self.levels(direction, outlook, exits)
        if self._takes_own(bar):
            levels = self._own(direction, outlook, bar.stop)._replace(take_profit=levels and levels.take_profit)
        if levels and bar.target > 0:
            return levels._replace(take_profit=on_grid(bar.target, outlook.tick, direction))
        return levels

    def for_position(self, direction: int, outlook: Outlook, stop: float | None) -> Levels | None:
        """Those that a position may move to. Where the strategy gives no good stop, its present `stop` stands."""
        bar = outlook.bar
        if self._takes_own(bar) and _protects(bar.stop, bar.close, direction, outlook.spread):
            return self._own(direction, outlook, bar.stop)
        if self._takes_own(bar) and stop:
            return Levels(stop, None, abs(bar.close - stop))
        return self.levels(direction, outlook)

    def levels(self, direction: int, outlook: Outlook, exits: Exits | None = None) -> Levels | None:
        """The policy's, or None if the forecast leaves no room. A learned policy's `exits` only bring them nearer."""
        close, forecast, tick = outlook.bar.close, outlook.quantiles, outlook.tick
        quantiles = self.atr.quantiles() if self.atr else forecast
        stop, median = (level(quantiles, -direction, each) for each in (self.policy.stop_odds, 0.5))
        if direction * (median - close) > 0:  # after a strong forecast even the worst price may lie in profit
            stop *= close / median
        target = None
        if odds := self.policy.target_odds if exits else self.target_odds:
            target = level(forecast, direction, odds)
        if direction * (close - stop) <= 0 or (target is not None and direction * (target - close) <= 0):
            return None
        way, ask = close - stop, outlook.spread if direction < 0 else 0.0
        if exits:
            aims = filter(None, [target, exits.target and close + exits.target * way])
            stop, target = close - exits.stop * way, min(aims, key=lambda aim: direction * aim, default=None)
        # On a fine grid the stop moves in, which changes neither odds nor size. On a coarse one it moves out, so that
        # the same prices reach it, and the size follows.
        coarse = tick is not None and tick > FINE * abs(way)
        distance = abs(on_grid(close - way + ask, tick, -direction) - ask - close) if coarse else abs(way)
        stop = on_grid(stop + ask, tick, -direction if coarse else direction)
        target = target and on_grid(target + ask, tick, direction)
        return Levels(None if self.policy.stops == "none" else stop, target, distance)

    def _takes_own(self, bar: Bar) -> bool:
        return not (self.overrules or math.isnan(bar.stop))

    def _own(self, direction: int, outlook: Outlook, stop: float) -> Levels:
        """A stop between two ticks moves out, so that the same prices reach it."""
        stop, ask = on_grid(stop, outlook.tick, -direction), outlook.spread if direction < 0 else 0.0
        return Levels(stop, None, abs(stop - ask - outlook.bar.close))
