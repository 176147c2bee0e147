"""The words that traders, brokers and accounts share: bar, order, position, fill, trade and the account's state."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aceformer.config.trading import Costs
from aceformer.market.bars import STRATEGY, Bar, Bars

DIRECTIONS = {"long": 1, "flat": 0, "short": -1}
SIDES = {direction: side for side, direction in DIRECTIONS.items()}


class Closed(NamedTuple):
    """A bar that has just closed, with its forecast."""

    bar: Bar
    prices: list[float]  # the last step of `Forecasts.prices` at its close
    rate: float = 1.0  # the account's money for one unit of the prices'
    shift: int = 0  # how far the account's clock is ahead of the bar's


class Order(NamedTuple):
    """What to do at the next open. `side`, `lots` and the two levels describe the position wanted after it."""

    action: str = "wait"  # wait (stay flat), hold (perhaps with other lots or levels), close, or open (after a close)
    side: str = "flat"  # long, short or flat
    lots: float = 0.0
    stop_loss: float | None = None  # a long's levels are bid prices and a short's are ask prices, as at a broker
    take_profit: float | None = None
    reason: str = ""  # why the present position is closed, or why none is opened
    max_distance: float | None = None  # from the fill to the stop; beyond it, the new lots risk more than is allowed


class Position(NamedTuple):
    """An open position, as an account reports it."""

    side: str
    lots: float
    stop_loss: float | None
    take_profit: float | None


class Fill(NamedTuple):
    """A purchase or a sale. Money has the broker's sign: negative is a charge."""

    time: int  # in nanoseconds
    ticket: int  # the broker's number for it; 0 if it is simulated
    side: str  # buy or sell
    lots: float
    asked: float | None  # the price that was expected, if one was
    price: float
    reason: str  # open, or why lots were closed
    commission: float = 0.0
    swap: float = 0.0
    profit: float = 0.0  # before those two

    @property
    def slippage(self) -> float | None:
        """In price units. Positive is against the trader."""
        if self.asked is None:
            return None
        return round(self.price - self.asked if self.side == "buy" else self.asked - self.price, 10)


class AccountState(NamedTuple):
    """An account after one symbol's bar has closed. Where a broker says nothing, the run's options hold."""

    equity: float
    position: Position | None  # in that symbol
    rate: float = 1.0  # the account's money for one unit of the prices'
    symbol: str = ""  # as the broker spells it
    login: int = 0
    price_step: float | None = None
    costs: Costs | None = None
    others: Mapping[str, float] = {}  # by symbol: the value of the account's positions that are not this run's
    entered: bool = True  # whether any of the last order's entry was filled, if it had one
    crowded: bool = False  # by a position that is not the run's, and that a new one would mix with
    tickets: tuple[int, ...] = ()  # the broker's identifiers of those in `position`
    run: int = 0  # marks the run's orders, where another program sends them


class Trade(NamedTuple):
    """A closed position, or a closed part of one. The prices are fills, so they hold the spread and the slippage."""

    entry_time: int
    exit_time: int
    side: str
    lots: float
    entry_price: float
    exit_price: float
    exit_reason: str  # stop_loss, take_profit, resize, end, or the reason of the order
    spread: float  # the five costs, in the account's money
    slippage: float
    commission: float
    fee: float
    swap: float
    profit: float  # net of all five
    value: float  # of the lots at their entry price
    position: int  # the same for all the parts of one position: when it opened


def bar_columns(bars: Bars) -> list[np.ndarray]:
    """The fields of `Bar`, for all the bars. A missing spread is zero.

    A bar without an open is one price, its close. Orders fill there, and its high and low came before that fill.
    """
    table = bars.table
    known = dict(zip(table.columns.tolist(), table.to_numpy().T, strict=True))  # quick for a single bar, too
    close = known["close"]

    def column(name: str, missing: np.ndarray) -> np.ndarray:
        values = known.get(name, missing)
        return np.where(np.isnan(values), missing, values)

    open_ = column("open", close)
    high, low = np.maximum(open_, close), np.minimum(open_, close)
    if "open" in known:
        high, low = column("high", high), column("low", low)
    time = table.index.to_numpy().astype("datetime64[ns]").astype(np.int64)
    strategy = (known.get(name, np.full_like(close, np.nan)) for name in STRATEGY)
    return [time, open_, high, low, close, column("spread", np.zeros_like(close)), *strategy]


def bar_rows(bars: Bars) -> list[Bar]:
    return [Bar(*row) for row in zip(*(values.tolist() for values in bar_columns(bars)), strict=True)]
