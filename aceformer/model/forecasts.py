"""The forecast table: all that trading, evaluation and the report see of the model or of a baseline."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aceformer.market.bars import Bars, column_arrays


class Quantile(NamedTuple):
    """A level of one outcome's distribution, which is a column of forecasts.csv."""

    outcome: str  # close; or high or low, the extreme of all the bars from step 1 to this one
    level: float

    @property
    def column(self) -> str:
        return f"{self.outcome}_q{round(100 * self.level):02d}".removeprefix("close_")


LEVELS = (0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95)
BAND = tuple(Quantile("close", level) for level in LEVELS)
OUTER = (
    *(Quantile("close", level) for level in (0.01, 0.99)),
    *(Quantile("high", level) for level in (0.50, 0.75, 0.90, 0.95, 0.99)),
    *(Quantile("low", level) for level in (0.01, 0.05, 0.10, 0.25, 0.50)),
)
QUANTILES = BAND + OUTER
QUANTILE_COLUMNS = tuple(quantile.column for quantile in BAND)
OUTER_COLUMNS = (*(quantile.column for quantile in OUTER), "actual_high", "actual_low")
# A Brownian path's extreme lies this many steps' standard deviations beyond that of its steps' ends.
BETWEEN_CLOSES = 0.5826
BAND_WIDTH = 3.29  # of a normal 90% band, in standard deviations
TAIL_SHAPE = 0.2  # of a generalised Pareto tail, as heavy as Student's t with 5 degrees of freedom
# A standard deviation is these weights on the widths of the 50% and the 98% band. That holds to about 1% for any tails
# from the normal's to those of Student's t with 4 degrees of freedom.
WIDTH_WEIGHTS = {(0.25, 0.75): 0.2855, (0.01, 0.99): 0.1323}


@dataclass(frozen=True)
class Forecasts:
    """Forecasts made at the close of T bars, for each of the next `horizon` bars. Prices are raw, in price units."""

    time: np.ndarray  # [T] datetime64[ns], the last bar seen
    close: np.ndarray  # [T]
    forecast: np.ndarray  # [T, horizon]
    quantiles: np.ndarray  # [T, horizon, BAND]
    actual: np.ndarray  # [T, horizon], NaN past the end of the data
    outer: np.ndarray | None = None  # [T, horizon, OUTER]; None from a baseline that has the band alone
    actual_high: np.ndarray | None = None  # [T, horizon], with `outer`
    actual_low: np.ndarray | None = None

    @classmethod
    def from_returns(cls, bars: Bars, origins: np.ndarray, point: np.ndarray, quantiles: np.ndarray) -> "Forecasts":
        """From log returns off the close of the bars numbered `origins`. The `quantiles` are BAND or QUANTILES."""
        returns, closes = np.concatenate([point[..., None], quantiles], axis=2), column_arrays(bars.table)["close"]
        return cls.from_prices(bars, origins, closes[origins, None, None] * np.exp(returns))

    @classmethod
    def from_prices(cls, bars: Bars, origins: np.ndarray, prices: np.ndarray) -> "Forecasts":
        """The inverse of `prices`."""
        columns = column_arrays(bars.table)
        close = columns["close"]
        ahead = origins[:, None] + np.arange(1, prices.shape[1] + 1)

        def later(values: np.ndarray) -> np.ndarray:
            return np.where(ahead < len(values), values.take(ahead, mode="clip"), np.nan)

        point, band, outer = np.split(prices, [1, 1 + len(BAND)], axis=2)
        known = bars.table.index.to_numpy()[origins], close[origins], point[..., 0], band, later(close)
        if not outer.shape[2]:
            return cls(*known)
        high, low = columns.get("high", close), columns.get("low", close)
        highest, lowest = np.maximum.accumulate(later(high), axis=1), np.minimum.accumulate(later(low), axis=1)
        return cls(*known, outer, highest, lowest)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def horizon(self) -> int:
        return self.forecast.shape[1]

    @property
    def prices(self) -> np.ndarray:
        """[T, horizon, ·]: the point, and then each of the quantiles that there are."""
        outer = [] if self.outer is None else [self.outer]
        return np.concatenate([self.forecast[..., None], self.quantiles, *outer], axis=2)

    @property
    def last_prices(self) -> np.ndarray:
        """[T, ·]: `prices` at the horizon's end."""
        outer = [] if self.outer is None else [self.outer[:, -1]]
        return np.concatenate([self.forecast[:, -1:], self.quantiles[:, -1], *outer], axis=1)

    @property
    def volatility(self) -> np.ndarray:
        """[T, horizon]: the standard deviation of the log return up to each step."""
        if self.outer is None:
            return np.log(self.quantiles[..., -1] / self.quantiles[..., 0]) / BAND_WIDTH
        return deviations(np.log(np.concatenate([self.quantiles, self.outer[..., :2]], axis=2)))

    def with_wicks(self, gap_share: float = 0.0) -> "Forecasts":
        """For bars of closes alone: the highs and lows of the price itself, which also moves between the closes.

        A gap has no wick, and `gap_share` is its share of the first bar's variance.
        """
        assert self.outer is not None
        deviation = np.log(self.quantiles[:, :1, -1:] / self.quantiles[:, :1, :1]) / BAND_WIDTH  # [T, 1, 1], of a bar
        way = np.array([{"close": 0, "high": 1, "low": -1}[quantile.outcome] for quantile in OUTER])
        return replace(self, outer=self.outer * np.exp(way * BETWEEN_CLOSES * deviation * (1 - gap_share) ** 0.5))

    def to_frame(self) -> pd.DataFrame:
        """The long form, a row for each time and step, as in forecasts.csv."""
        columns = {"forecast": self.forecast, **_named(BAND, self.quantiles), "actual": self.actual}
        if self.outer is not None:
            columns |= _named(OUTER, self.outer) | {"actual_high": self.actual_high, "actual_low": self.actual_low}
        return pd.DataFrame(
            {
                "time": self.time.repeat(self.horizon),
                "step": np.tile(np.arange(1, self.horizon + 1), len(self)),
                "close": self.close.repeat(self.horizon),
                **{name: np.ravel(values) for name, values in columns.items()},
            }
        )


def deviations(logs: np.ndarray) -> np.ndarray:
    """The closes' standard deviations, from log prices with QUANTILES along the last axis."""
    at = {level: logs[..., place] for place, (outcome, level) in enumerate(QUANTILES) if outcome == "close"}
    return np.sum([weight * (at[upper] - at[lower]) for (lower, upper), weight in WIDTH_WEIGHTS.items()], axis=0)


def _named(quantiles: tuple[Quantile, ...], prices: np.ndarray) -> dict:
    return {quantile.column: prices[..., number] for number, quantile in enumerate(quantiles)}


def sample_quantiles(values: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """[..., levels] from finite `values` [count, ...]. It is np.quantile by one sort, which is five times as fast."""
    ordered = np.moveaxis(values, 0, -1).copy()
    ordered.sort()
    between, rank = np.modf(np.asarray(levels) * (len(values) - 1))
    below, above = (ordered.take(rank.astype(int) + more, axis=-1, mode="clip") for more in (0, 1))
    return below + between * (above - below)
