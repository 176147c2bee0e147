"""A long series of bars in the compact form that timeline.js reads: whole numbers, each less the one before."""

from typing import Any

import numpy as np

from aceformer.market.bars import Bars
from aceformer.market.timeframe import timeframe_name
from aceformer.report.figures import is_daily
from aceformer.report.plotting import thinned


def held_bars(close: np.ndarray, most: int) -> np.ndarray:
    """The bars that a page holds. Of too many: the newest, and an outline of the rest that keeps its extremes."""
    if len(close) <= most:
        return np.arange(len(close))
    older = len(close) - most // 2
    return np.append(thinned(close[:older], most // 2), np.arange(older, len(close)))


def timeline(bars: Bars, times: np.ndarray, close: np.ndarray, held: np.ndarray) -> dict[str, Any]:
    """`times` and `close` are those of all the bars to show. Prices count in units of 10^−digits."""
    digits = int(np.clip(5 - np.floor(np.log10(close.min())), 0, 20))
    return {
        "daily": is_daily(timeframe_name(bars.timeframe)),
        "digits": digits,
        "bars": _steps(held),
        "seconds": _steps(times[held].astype("M8[s]").view(np.int64)),
        "close": _steps(np.round(close[held] * 10.0**digits)),
    }


def offsets(prices: np.ndarray, close: np.ndarray, digits: int) -> list[int | None]:
    """Prices from their bars' closes, in the timeline's units."""
    apart = np.round(prices * 10.0**digits) - np.round(close * 10.0**digits)
    return [int(value) if finite else None for value, finite in zip(apart.tolist(), np.isfinite(apart), strict=True)]


def _steps(values: np.ndarray) -> list[int]:
    return list(map(int, np.diff(values, prepend=0).tolist()))
