"""A forecast with its order, and signal.json, from which another program takes them."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from aceformer.market.bars import Bar
from aceformer.market.instrument import Instrument
from aceformer.market.timeframe import SECOND
from aceformer.model.forecasts import BAND, QUANTILE_COLUMNS, QUANTILES
from aceformer.model.model import Model
from aceformer.storage.files import write_atomically
from aceformer.trading.engine import Engine
from aceformer.trading.types import AccountState, Order


@dataclass(frozen=True, eq=False)
class Signal:
    """The forecast at a bar's close, in prices, and the order for the next open."""

    time: pd.Timestamp  # the bar's opening time
    close: float
    forecast: np.ndarray  # [horizon]
    quantiles: np.ndarray  # [horizon, 7]: 5, 10, 25, 50, 75, 90 and 95%
    action: str  # wait, hold, close, or open (which first closes any position)
    side: str  # long, short or flat: with the lots and the two levels, the position wanted
    lots: float
    stop_loss: float | None
    take_profit: float | None
    reason: str  # why a position is closed, or why none is opened
    equity: float  # of the account
    _prices: np.ndarray = field(repr=False)  # a row of `Forecasts.prices`
    _instrument: Instrument = field(repr=False)
    max_distance: float | None = None  # from the fill to the stop; beyond it, the new lots risk more than is allowed

    def __repr__(self) -> str:
        parts = [f"{self.action} {self.side} {self.size}" if self.lots else self.action]
        parts += [
            f"{name} {price:g}" for name, price in (("stop", self.stop_loss), ("target", self.take_profit)) if price
        ]
        return f"<Signal at {self.time}, close {self.close:g}: {', '.join(filter(None, [*parts, self.reason]))}>"

    @classmethod
    def of(cls, bar: Bar, prices: np.ndarray, order: Order, equity: float, instrument: Instrument) -> "Signal":
        point, band = prices[:, 0], prices[:, 1 : 1 + len(BAND)]
        time = pd.Timestamp(bar.time)
        return cls(time, bar.close, point, band, *order[:6], equity, prices, instrument, order.max_distance)

    @property
    def size(self) -> str:
        """The lots with their unit, as in "0.02 lots of 100 oz" or "18 shares"."""
        return self._instrument.size(self.lots)

    @property
    def pip(self) -> float | None:
        """In price units, if the symbol is a currency pair."""
        return self._instrument.pip

    @property
    def levels(self) -> dict[str, np.ndarray]:
        """Every quantile [horizon], those of the highs and lows too, by its column in forecasts.csv."""
        return {quantile.column: prices for quantile, prices in zip(QUANTILES, self._prices.T[1:], strict=True)}


def signal_text(signal: Signal, model: Model, utc: bool, account: AccountState, engine: Engine) -> str:
    """signal.json: ASCII with one key a line, each key once and no null, so that a search is parser enough."""
    [trader] = engine.traders.values()
    quantiles = dict(zip(QUANTILE_COLUMNS, signal.quantiles.T.tolist(), strict=True))
    entries = {
        "time": signal.time.isoformat() + ("+00:00" if utc else ""),
        "timestamp": signal.time.value // SECOND,
        "timeframe": model.timeframe,
        "symbol": account.symbol or trader.symbol,
        "account": account.login,
        "in_sample": signal.time <= model.last_time,
        "action": signal.action,
        "side": signal.side,
        "lots": signal.lots,
        "stop_loss": signal.stop_loss or 0.0,
        "take_profit": signal.take_profit or 0.0,
        "reason": signal.reason,
        "equity": signal.equity,
        "close": signal.close,
        "forecast": signal.forecast.tolist(),
    }
    later = {
        "max_distance": signal.max_distance or 0.0,
        "max_spread": engine.max_spread,
        "positions": account.tickets,
        "long_stop": trader.entry_stop(1) or 0.0,
        "short_stop": trader.entry_stop(-1) or 0.0,
        "target_timestamps": [
            time // SECOND for time in trader.schedule.next_opens(signal.time.value, len(signal.forecast))
        ],
    }
    if account.run:
        later["run"] = account.run
    band = f'  "quantiles": {{\n{_lines(quantiles, "    ")}\n  }}'
    return f"{{\n{_lines(entries)},\n{band},\n{_lines(later)}\n}}\n"


def _lines(entries: Mapping[str, object], indent: str = "  ") -> str:
    return ",\n".join(f'{indent}"{key}": {json.dumps(value)}' for key, value in entries.items())


def publish(path: Path, text: str, then: Callable[[], None] = lambda: None) -> None:
    """Replace signal.json, without waiting for the disk: the checkpoint can give the signal again.

    Freeing the old file can take longer than the forecast did, so it is held open until `then` has run.
    """
    with ExitStack() as old:
        if os.name == "posix":
            with suppress(OSError):
                old.enter_context(path.open("rb", buffering=0))
        write_atomically(path, text, durable=False)
        then()
