"""What a backtest trades on: each symbol's bars and forecasts, brought onto one clock and into one currency."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aceformer.market.bars import Bar, Bars
from aceformer.market.instrument import Instrument
from aceformer.market.timeframe import bars_per_year, period_end
from aceformer.model.forecasts import Forecasts
from aceformer.trading.currencies import Route, account_currency, closes_at, on_one_clock, opening_times, route
from aceformer.trading.terms import Terms
from aceformer.trading.types import bar_rows


@dataclass(frozen=True)
class Listing:
    """One symbol's part. Its `bars` are those that are traded, on their own clock."""

    earlier: Bars
    bars: list[Bar]
    times: np.ndarray  # [bars]: their opening times on the account's clock
    prices: np.ndarray  # [bars, ·]: the last step of `Forecasts.prices`; NaN where there is no forecast
    horizon: int
    ticks: np.ndarray  # [bars]: the market's tick at which each closes
    instrument: Instrument
    rates: np.ndarray | None = None  # [the market's ticks]; None if its prices are in the account's currency
    at_par: bool = False  # those take a stablecoin for a dollar

    def rate(self, tick: int) -> float:
        return 1.0 if self.rates is None else float(self.rates[tick])


@dataclass(frozen=True)
class Market:
    """A tick is a moment at which a bar closes, of any symbol."""

    listings: dict[str, Listing]
    times: pd.DatetimeIndex  # [ticks]: the opening time of the shortest bar that could close at each
    utc: bool
    currency: str | None  # of the account

    @classmethod
    def of(
        cls, tested: Mapping[str, tuple[Bars, Forecasts]], terms: Terms, pairs: Mapping[str, Bars] | None = None
    ) -> "Market":
        """Each symbol is traded from its first forecast to its last. `pairs` serve as exchange rates alone."""
        utc = any(bars.utc for bars, _ in tested.values())
        given = {symbol: on_one_clock(bars, utc, terms.of(symbol).clock) for symbol, (bars, _) in tested.items()}
        origins = {symbol: origins_of(*own) for symbol, own in tested.items()}
        traded = {symbol: given[symbol].part(own[0], own[-1] + 1) for symbol, own in origins.items()}
        ends = {symbol: period_end(opening_times(bars), bars.timeframe.value) for symbol, bars in traded.items()}
        moments, first = np.unique(np.concatenate(list(ends.values())), return_index=True)
        lengths = {bars.timeframe.value for bars in traded.values()}
        opens = (
            moments - min(lengths)
            if len(lengths) > 1
            else np.concatenate(list(map(opening_times, traded.values())))[first]
        )

        currency, known, listings = account_currency(terms, tested), {**(pairs or {}), **given}, {}
        for symbol, (bars, forecasts) in tested.items():
            own, ticks, worth = origins[symbol], moments.searchsorted(ends[symbol]), None
            prices = np.full((len(ticks), forecasts.last_prices.shape[1]), np.nan)
            prices[own - own[0]] = forecasts.last_prices
            instrument = terms.instrument(symbol)
            way = Route(fixed) if (fixed := terms.of(symbol).rate) else route(instrument, currency, known)
            if way.pairs or way.factor != 1:
                worth = np.full(len(moments), way.factor)
                for name, power in way.pairs:
                    pair = on_one_clock(known[name], utc, terms.of(name).clock)
                    worth *= closes_at(name, pair, moments.clip(ends[symbol][0], ends[symbol][-1])) ** power
            parts = bars.head(max(own[0], 1)), bar_rows(bars.part(own[0], own[-1] + 1)), opening_times(traded[symbol])
            listings[symbol] = Listing(*parts, prices, forecasts.horizon, ticks, instrument, worth, way.at_par)
        return cls(listings, pd.DatetimeIndex(opens.view("M8[ns]"), name="time"), utc, currency)

    @property
    def horizon(self) -> int:
        """The most ticks that a forecast spans."""
        return max(
            round(own.horizon * (own.ticks[-1] - own.ticks[0] + 1) / len(own.ticks)) for own in self.listings.values()
        )

    @cached_property
    def ticks_a_year(self) -> float:
        earlier = np.unique(np.concatenate([own.earlier.table.index for own in self.listings.values()]))
        before = pd.DatetimeIndex(earlier[earlier < self.times[0]])
        return bars_per_year(before.append(self.times), len(before), len(before) + len(self.times) - 1)


def origins_of(bars: Bars, forecasts: Forecasts) -> np.ndarray:
    """The numbers of the bars at which the forecasts were made."""
    times = bars.table.index.to_numpy()
    origins = times.searchsorted(forecasts.time)
    if len(origins) == 0 or (times.take(origins, mode="clip") != forecasts.time).any() or (np.diff(origins) < 1).any():
        raise ValueError("The forecasts must be made at one or more bars of the data, in their order.")
    return origins
