"""What `risk` finds, and the same as a table. Money is in the account's currency."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from aceformer.market.bars import Bars
from aceformer.market.instrument import Instrument
from aceformer.model.forecasts import Forecasts
from aceformer.notices import Notice
from aceformer.workflows.models import Basis
from aceformer.workflows.news import NextNews

ACCOUNT = "account"  # the symbol of the row for all positions together
BRIEF_TRADES = 12  # the most that a short answer shows, from the first on

Tails = Mapping[str, float]  # var_95, es_95, var_99 and es_99: the values at risk and the expected shortfalls
Row = dict[str, Any]


class Odds(NamedTuple):
    """How a position ends within the horizon, once it is open. They sum to 1."""

    target_first: float
    stop_first: float
    neither: float


@dataclass(frozen=True)
class SideRisk:
    """One trade: the user's own, or the order that a backtest would make for that side."""

    side: str
    given: frozenset[str]  # which of side, entry, stop and target are the user's
    entry: float  # a long's is an ask, and its stop and target are bids. A short's are the reverse
    origin: float  # from which distances are counted: the entry, or the close if no price is the user's
    pending: bool  # the entry lies away from the market
    stop_loss: float | None  # None if the forecast leaves no room for it
    take_profit: float | None
    stop_odds: float | None  # of being touched, whichever comes first
    target_odds: float | None
    lots: float
    sized_by: str  # "risk", or the limit that decided the size
    at_risk_money: float  # the loss at the stop, with costs
    reward_risk: float | None  # the gain at the target over the loss at the stop, both after costs
    value: float
    tails: Tails  # as shares of the value, if it is held with no stop
    odds: Odds | None = None
    entry_odds: float | None = None  # that a pending entry is filled
    stopped_money: float | None = None  # the average loss at the stop, with gaps

    @property
    def reward_money(self) -> float | None:
        return None if self.reward_risk is None else self.reward_risk * self.at_risk_money


class Touch(NamedTuple):
    """A price and the odds of touching it, with the least and the most that the forecast lows and highs allow."""

    price: float
    least: float
    most: float
    odds: float


@dataclass(frozen=True)
class SymbolRisk:
    symbol: str
    instrument: Instrument
    time: pd.Timestamp  # of the last closed bar
    until: pd.Timestamp  # when the horizon should end
    utc: bool
    timeframe: str
    close: float
    unfinished: bool  # `close` is the price of an unfinished bar after that one
    sides: tuple[SideRisk, ...]  # the long and the short; or the user's side; or none, if the symbol is only held
    touches: list[Touch]
    news: NextNews | None  # None without a calendar
    bars: Bars
    forecasts: Forecasts  # at the last of them

    def margin(self, side: "SideRisk | PositionRisk") -> float:
        return side.value / self.instrument.leverage


@dataclass(frozen=True)
class PositionRisk:
    """One position's part in the account's risk. Losses are counted from the price now, and before costs."""

    symbol: str
    side: str
    lots: float
    entry: float | None
    stop_loss: float | None
    take_profit: float | None
    value: float
    profit: float | None  # so far, if the entry is known
    at_risk_money: float | None  # None without a stop
    odds: Odds | None = None
    tails: Tails = field(default_factory=dict)  # in money, if it were alone, with its stop and target honoured
    share: float = 0.0  # of the account's expected shortfall at 95%. A hedge's is negative
    new: bool = False  # the trade that was asked about


class Limit(NamedTuple):
    """One of the account's limits, and the chance of reaching it within the horizon."""

    option: str  # daily_loss or min_equity
    loss: float  # that reaches it from the present equity
    odds: float
    before: float | None = None  # without the new trade


@dataclass(frozen=True)
class AccountRisk:
    """Of the open positions together, and of the new trade if there is one."""

    positions: list[PositionRisk]
    tails: Tails  # in money
    before: Tails | None  # without the new trade
    limits: list[Limit]

    @property
    def value(self) -> float:
        return sum(position.value for position in self.positions)

    @property
    def at_risk_money(self) -> float | None:
        """If every stop is hit. None if a position has none."""
        each = [position.at_risk_money for position in self.positions]
        return None if None in each else sum(filter(None, each))


@dataclass(frozen=True)
class Risks:
    """Without an `account`, each trade is sized as if it were the only one."""

    symbols: list[SymbolRisk]
    horizon: int
    cash: float
    currency: str | None
    notices: list[Notice]
    basis: Basis
    account: AccountRisk | None = None

    def table(self) -> pd.DataFrame:
        """A row for each symbol and side; or else for each position, and a last one for the account."""
        if self.account:
            parts = self._account_rows(self.account)
        else:
            parts = [self._trade_row(own, side) for own in self.symbols for side in own.sides]
        return pd.concat([pd.DataFrame(rows) for rows in zip(*parts, strict=True)], axis=1)

    def _trade_row(self, own: SymbolRisk, side: SideRisk) -> tuple[Row, Row]:
        """The columns come in two parts, so that those which only some symbols have stay in the first."""
        row = self._opening(own, side.side) | {
            "stop_loss": _figure(side.stop_loss),
            "stop_odds": _figure(side.stop_odds),
            "take_profit": _figure(side.take_profit),
            "target_odds": _figure(side.target_odds),
            "lots": side.lots,
            "sized_by": side.sized_by,
            **self._money_columns(side.at_risk_money, side.value, side.tails),
        }
        more = _size_columns(own, side, side.origin) | {
            "entry": side.entry,
            "reward_risk": _figure(side.reward_risk),
            **_odds_columns(side.odds),
            "reward_money": _figure(side.reward_money),
            "average_loss_money": _figure(side.stopped_money),
        }
        if side.pending:
            more["entry_odds"] = _figure(side.entry_odds)
        return row | _symbol_columns(own), more | _level_columns(own)

    def _account_rows(self, account: AccountRisk) -> list[tuple[Row, Row]]:
        symbols = {own.symbol: own for own in self.symbols}
        rows = [self._position_row(symbols[position.symbol], position, account) for position in account.positions]
        row = self._opening(max(self.symbols, key=lambda own: own.time), None) | {"symbol": ACCOUNT, "close": math.nan}
        row |= self._tail_columns(account)
        more = {"margin": sum(own["margin"] for _, own in rows), "risk_share": 1.0, "new": False}
        more["profit"] = sum(_figure(position.profit) for position in account.positions if not position.new)
        return [*rows, (row, more | {f"{limit.option}_odds": limit.odds for limit in account.limits})]

    def _position_row(self, own: SymbolRisk, position: PositionRisk, account: AccountRisk) -> tuple[Row, Row]:
        row = self._opening(own, position.side) | {
            "stop_loss": _figure(position.stop_loss),
            "take_profit": _figure(position.take_profit),
            "lots": position.lots,
        }
        more = _size_columns(own, position, own.close) | {"entry": _figure(position.entry)}
        more |= _odds_columns(position.odds) | _level_columns(own)
        if position.new and account.before:
            row, more = self._trade_row(own, own.sides[0])
            more |= {f"added_{name}_money": account.tails[name] - before for name, before in account.before.items()}
        more |= {"profit": _figure(position.profit), "risk_share": position.share, "new": position.new}
        return row | self._tail_columns(position) | _symbol_columns(own), more

    def _opening(self, own: SymbolRisk, side: str | None) -> Row:
        return {
            "symbol": own.symbol,
            "side": side,
            "time": own.time,
            "timeframe": own.timeframe,
            "close": own.close,
            "horizon": self.horizon,
            "currency": self.currency,
        }

    def _tail_columns(self, held: PositionRisk | AccountRisk) -> Row:
        shares = {name: money / held.value if held.value else 0.0 for name, money in held.tails.items()}
        return self._money_columns(_figure(held.at_risk_money), held.value, shares)

    def _money_columns(self, at_risk: float, value: float, tails: Tails) -> Row:
        row = {"at_risk": at_risk / self.cash, "at_risk_money": at_risk, "value": value, **tails}
        return row | {f"{name}_money": share * value for name, share in tails.items()}


def _figure(value: float | None) -> float:
    return math.nan if value is None else value


def _odds_columns(odds: Odds | None) -> Row:
    return odds._asdict() if odds else dict.fromkeys(Odds._fields, math.nan)


def _symbol_columns(own: SymbolRisk) -> Row:
    row: Row = {}
    if news := own.news:
        row |= {"news": news.names, "news_time": news.time or pd.NaT, "news_in_horizon": news.in_horizon}
    for number, (price, least, most, _) in enumerate(own.touches, 1):
        row |= {f"level_{number}": price, f"level_{number}_least": least, f"level_{number}_most": most}
    return row


def _level_columns(own: SymbolRisk) -> Row:
    return {f"level_{number}_odds": touch.odds for number, touch in enumerate(own.touches, 1)}


def _size_columns(own: SymbolRisk, side: SideRisk | PositionRisk, origin: float) -> Row:
    """What a position's lots are, and how far its stop is from `origin`."""
    instrument, distance = own.instrument, abs(_figure(side.stop_loss) - origin)
    return {
        "units": round(side.lots * instrument.lot_size, 10),
        "lot_size": instrument.lot_size,
        "quote_currency": instrument.currency,
        "margin": own.margin(side),
        "stop_pips": round(distance / (instrument.pip or math.nan), 6),
        "size": instrument.size(side.lots),
        "unit": instrument.unit(),
        "leverage": instrument.leverage,
        "tick": instrument.tick,
        "unfinished": own.unfinished,
    }
