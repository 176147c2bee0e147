"""`risk`: the stop, target and size of a position opened after the last bar, and the losses beyond."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.config.commands import Question
from aceformer.errors import AceformerError, listed
from aceformer.evaluation.shortfall import tail_losses
from aceformer.features.seasons import expected_ends, fit_pauses
from aceformer.market.bars import Bars
from aceformer.market.calendars import news_of
from aceformer.market.holidays import trading_days_of
from aceformer.market.instrument import Instrument, pair_of
from aceformer.market.timeframe import period_end, timeframe_name
from aceformer.model.forecasts import Forecasts
from aceformer.notices import Code, Notice, by_symbol
from aceformer.progress import Progress, silent
from aceformer.trading.backtest import trader_of
from aceformer.trading.market import Market
from aceformer.trading.sizing import whole_steps
from aceformer.trading.stops import touch_odds
from aceformer.trading.strategy import Outlook
from aceformer.trading.trader import Trader
from aceformer.trading.types import SIDES
from aceformer.workflows.caveats import early_end, unit_caveats
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.models import Basis, Models
from aceformer.workflows.predict import Prediction, predict
from aceformer.workflows.request import Request

Prices = Mapping[str, Sequence[float]]  # by symbol; the only symbol may go by the empty name
MOST_LEVELS = 100  # of a symbol
ROUNDING = 0.05  # the lot step has decided a size once it takes this share off
PLAIN = {  # a policy may hold more than concerns one position with the forecast's stop
    **dict.fromkeys(("signal", "hours", "target_volatility")),
    "stops": "forecast",
    "news_pause": 0.0,
}


@dataclass(frozen=True)
class SideRisk:
    """The order that a backtest would make for one side. Money is in the account's currency."""

    side: str
    stop_loss: float | None  # None if the forecast leaves no room for it
    take_profit: float | None
    lots: float
    sized_by: str  # "risk", or the limit that decided the size
    at_risk_money: float  # the loss at the stop, with costs
    value: float
    tails: Mapping[str, float]  # the values at risk and the expected shortfalls, as shares of the value


class Touch(NamedTuple):
    """A price, with the least and the most that the odds of touching it can be."""

    price: float
    least: float
    most: float


class NextNews(NamedTuple):
    names: str | None  # None if the calendar holds no later news
    time: pd.Timestamp | None
    in_horizon: bool


@dataclass(frozen=True)
class SymbolRisk:
    symbol: str
    instrument: Instrument
    time: pd.Timestamp  # of the last closed bar
    utc: bool
    timeframe: str
    close: float
    unfinished: bool  # `close` is the price of an unfinished bar after that one
    stop_odds: float
    target_odds: float | None
    sides: tuple[SideRisk, ...]  # the long, then the short
    touches: list[Touch]
    news: NextNews | None  # None without a calendar

    def margin(self, side: SideRisk) -> float:
        return side.value / self.instrument.leverage


@dataclass(frozen=True)
class Risks:
    """Each position is sized as if it were the account's only one."""

    symbols: list[SymbolRisk]
    horizon: int
    cash: float
    currency: str | None
    notices: list[Notice]
    basis: Basis

    def table(self) -> pd.DataFrame:
        """A row for each symbol and side."""
        pairs = [(own, side) for own in self.symbols for side in own.sides]
        risks = pd.DataFrame([self._row(own, side) for own, side in pairs])
        return risks.join(pd.DataFrame([_size_columns(own, side) for own, side in pairs]))

    def _row(self, own: SymbolRisk, side: SideRisk) -> dict[str, Any]:
        row = {
            "symbol": own.symbol,
            "side": side.side,
            "time": own.time,
            "timeframe": own.timeframe,
            "close": own.close,
            "horizon": self.horizon,
            "currency": self.currency,
            "stop_loss": side.stop_loss or math.nan,
            "stop_odds": own.stop_odds,
            "take_profit": side.take_profit if side.stop_loss else math.nan,
            "target_odds": own.target_odds,
            "lots": side.lots,
            "sized_by": side.sized_by,
            "at_risk": side.at_risk_money / self.cash,
            "at_risk_money": side.at_risk_money,
            "value": side.value,
            **side.tails,
            **{f"{name}_money": share * side.value for name, share in side.tails.items()},
        }
        if news := own.news:
            row |= {"news": news.names, "news_time": news.time or pd.NaT, "news_in_horizon": news.in_horizon}
        for number, (price, least, most) in enumerate(own.touches, 1):
            row |= {f"level_{number}": price, f"level_{number}_least": least, f"level_{number}_most": most}
        return row


def run(request: Request) -> Risks:
    """`risk`."""
    request = request.changed(signal=None)
    levels, models = levels_by_symbol(request.config[Question].levels), request.models()
    instruments, device = request.read(models.first), request.device()
    with request.console.stage("Forecasting") as progress:
        return assess_risk(instruments, models, levels, device, progress)


def assess_risk(
    instruments: Instruments, models: Models, levels: Prices, device: Device, progress: Progress = silent
) -> Risks:
    """`levels` are prices whose odds of being touched are wanted."""
    every, terms = instruments.bars, instruments.terms.with_policy(**PLAIN)
    levels, profile = _levels_of(levels, every), models.first.profile
    seen, notices = every, list(instruments.notices)
    if profile and not profile.news and any(bars.events for bars in every.values()):
        seen = {symbol: replace(bars, events=None) for symbol, bars in every.items()}
        notices.append(Notice(Code.STOPS_WITHOUT_NEWS))
    predictions = predict(seen, models, device, progress)
    tested = {symbol: (own.bars, _with_wicks(own)) for symbol, own in predictions.symbols.items()}
    market, symbols, caveats = Market.of(tested, terms, instruments.pairs | every), [], {}
    for symbol, listing in market.listings.items():
        bars, trader = every[symbol], trader_of(symbol, listing, terms)
        outlook = trader.observe(listing.bars[0], listing.prices[0].tolist(), listing.rate(listing.ticks[0]))
        close = outlook.bar.close
        own = SymbolRisk(
            symbol=symbol,
            instrument=trader.instrument,
            time=bars.table.index[-1],
            utc=bars.utc,
            timeframe=timeframe_name(bars.timeframe),
            close=close,
            unfinished=bool(bars.unfinished),
            stop_odds=trader.policy.stop_odds,
            target_odds=trader.stops.target_odds,
            sides=tuple(_side(trader, outlook, direction, terms.cash) for direction in (1, -1)),
            touches=[Touch(price, *touch_odds(outlook.quantiles, close, price)) for price in levels.get(symbol, ())],
            news=_next_news(symbol, bars, listing.horizon),
        )
        symbols.append(own)
        caveats[symbol] = [*unit_caveats(listing, terms.of(symbol)), *_notices(bars, trader, outlook)]
        caveats[symbol] += early_end(market, symbol)
    notices += [*predictions.notices, *by_symbol(caveats)]
    return Risks(symbols, models.horizon, terms.cash, market.currency, notices, Basis(models.name, instruments.ages()))


def _with_wicks(prediction: Prediction) -> Forecasts:
    """A real stop is hit between closes too, also where the file shows none of those prices."""
    return prediction.forecasts if {"high", "low"} <= set(prediction.bars.table) else prediction.forecasts.with_wicks()


def levels_by_symbol(given: Prices | Sequence[float | str]) -> Prices:
    """From prices, each perhaps written as SYMBOL=PRICE. The symbol is empty where none is named."""
    if isinstance(given, Mapping):
        return given
    levels: dict[str, list[float]] = {}
    for each in given:
        symbol, _, price = str(each).rpartition("=")
        try:
            levels.setdefault(symbol, []).append(float(price))
        except ValueError:
            raise AceformerError(f"--level cannot be {each!r}. Give a price, as in 1.085 or EURUSD=1.085.") from None
    return levels


def _levels_of(levels: Prices, symbols: Collection[str]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for name, given in levels.items():
        prices = np.ravel(given).tolist()
        if not all(isinstance(price, Real) and 0 < float(price) < math.inf for price in prices):
            raise AceformerError(f"--level cannot be {listed(list(map(str, prices)))}. Give prices above zero.")
        meant = [name] if name in symbols else [each for each in symbols if each.upper().startswith(name.upper())]
        if len(meant) != 1 and len(prices):
            problem = f"--level names {name!r}, which is none of" if name else "--level needs one of"
            raise AceformerError(f"{problem} the symbols {listed(list(symbols))}. Write it as SYMBOL=PRICE.")
        found.setdefault(meant[0] if meant else name, []).extend(map(float, prices))
    if any(len(prices) > MOST_LEVELS for prices in found.values()):
        raise AceformerError(f"--level is given more than {MOST_LEVELS} times for one symbol. Give fewer.")
    return found


def _side(trader: Trader, outlook: Outlook, direction: int, cash: float) -> SideRisk:
    policy, levels = trader.policy, trader.stops.levels(direction, outlook)
    lots, loss, sized_by = 0.0, 0.0, "no_room"
    if levels:
        assert levels.stop_loss
        wanted, _, capped = trader.size(direction, levels.distance, outlook, cash)
        bid = levels.stop_loss - (outlook.spread if direction < 0 else 0.0)
        loss = trader.size(direction, abs(bid - outlook.bar.close), outlook, cash).loss
        most = policy.risk_cap * cash / loss if policy.risk_cap < policy.risk else math.inf
        lots = whole_steps(min(wanted, most), trader.instrument.lot_step)
        sized_by = "max_risk" if most < wanted else "leverage" if capped else "risk"
        sized_by = "lot_step" if not lots or (lots < (1 - ROUNDING) * wanted and sized_by == "risk") else sized_by
    return SideRisk(
        side=SIDES[direction],
        stop_loss=levels.stop_loss if levels else None,
        take_profit=levels.take_profit if levels else None,
        lots=lots,
        sized_by=sized_by,
        at_risk_money=lots * loss,
        value=lots * trader.instrument.lot_size * outlook.bar.close * outlook.rate,
        tails=tail_losses(outlook.quantiles, outlook.bar.close, direction),
    )


def _size_columns(own: SymbolRisk, side: SideRisk) -> dict[str, Any]:
    """What a position's lots are, and how far its stop is."""
    instrument, distance = own.instrument, abs((side.stop_loss or math.nan) - own.close)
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


def _notices(bars: Bars, trader: Trader, outlook: Outlook) -> Iterator[Notice]:
    if not {"high", "low"} <= set(bars.table):
        yield Notice(Code.WICKS_ESTIMATED)
    if not any(outlook.costs):
        yield Notice(Code.RISK_WITHOUT_COSTS)
    for direction in (1, -1):
        levels = trader.stops.levels(direction, outlook)
        gain = direction * (levels.take_profit - outlook.bar.close) if levels and levels.take_profit else math.inf
        if gain + outlook.spread * (direction < 0) <= outlook.cost(direction):  # a short's target has the spread in it
            yield Notice(Code.TARGET_BELOW_COSTS, side=SIDES[direction])


def _next_news(symbol: str, bars: Bars, horizon: int) -> NextNews | None:
    """The first that the last bar has not felt, such as tonight's results, with any others of the same moment."""
    if bars.events is None:
        return None
    calendar, length = news_of(pair_of(symbol), bars.events), bars.timeframe.value
    times = bars.table.index.to_numpy("M8[ns]").view(np.int64)
    first = calendar.times.searchsorted(period_end(times[-1:], length)[0])
    if first == len(calendar.times):
        return NextNews(None, None, False)
    end = expected_ends(times[-1:], length, fit_pauses(times, length), horizon, trading_days_of(bars))[0, -1]
    names = "; ".join(calendar.names[calendar.due == calendar.due[first]])
    return NextNews(names, pd.Timestamp(calendar.due[first]), bool(calendar.times[first] < end))
