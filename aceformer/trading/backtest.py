"""Trading a table of forecasts, and the buy-and-hold account to compare it with."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aceformer.market.bars import Bars
from aceformer.model.forecasts import Forecasts
from aceformer.trading.broker import Broker
from aceformer.trading.costs import Costs
from aceformer.trading.orders import DIRECTIONS, Order, Quote, Trade, quotes
from aceformer.trading.policy import Policy
from aceformer.trading.trader import Trader


@dataclass(frozen=True)
class Backtest:
    equity: pd.Series  # at each close, by time; the first value is the opening cash
    trades: pd.DataFrame  # the fields of `Trade`
    exposure: float  # share of the bars after the first on which a position was held
    waits: dict[str, int]  # reason: on how many bars a flat account opened nothing for it
    halted: str = ""  # "ruin" or "min_equity" if trading stopped early
    net_exposure: float = 0.0  # the position's mean value as a share of equity; a short counts against a long
    market: np.ndarray | float = 0.0  # [bars - 1] the instrument's own returns, from close to close


def origins_of(bars: Bars, forecasts: Forecasts) -> np.ndarray:
    """The numbers of the bars at which the forecasts were made."""
    origins = bars.table.index.get_indexer(pd.DatetimeIndex(forecasts.time))
    if len(origins) == 0 or origins[0] < 0 or (np.diff(origins) != 1).any():
        raise ValueError("The forecasts must cover one or more consecutive bars of the data.")
    return origins


def backtest(bars: Bars, forecasts: Forecasts, costs: Costs, policy: Policy) -> Backtest:
    """Trade the bars that `forecasts` covers. The last of them closes any position."""
    period = _period(bars, forecasts)
    trader = Trader(costs, policy, bars.timeframe)
    equity: list[float] = []
    trades: list[Trade] = []
    waits: Counter[str] = Counter()
    exposed, held, last_close = 0, 0.0, 0.0
    for quote, forecast, quantiles in zip(period, forecasts.forecast, forecasts.quantiles, strict=True):
        pending = trader.order
        step = trader.step(quote, forecast, quantiles)
        equity.append(step.equity)
        trades += step.trades
        if pending.action == "open" and not trader.bars_held and all(t.entry_time < quote.time for t in step.trades):
            waits["gap"] += 1
        elif pending.side != "flat":
            exposed += 1
            held += DIRECTIONS[pending.side] * pending.lots * costs.lot_size * last_close / equity[-2]
        last_close = quote.close
        if step.order.action == "wait" and not trader.halted:
            waits[step.order.reason] += 1
    trades += trader.final_trades(period[-1])
    curve, count = _curve(forecasts, equity), max(len(period) - 1, 1)
    return Backtest(curve, _table(trades), exposed / count, dict(waits), trader.halted, held / count, _market(period))


def buy_and_hold(bars: Bars, forecasts: Forecasts, costs: Costs) -> Backtest:
    """Put all the cash into the instrument at the first open that the model could trade, at the same costs."""
    period = _period(bars, forecasts)
    broker = Broker(costs, float(costs.cash))
    if len(period) == 1:
        return Backtest(_curve(forecasts, [broker.balance]), _table([]), 0.0, {})
    ask = period[1].open + costs.spread_at(period[1].spread) + costs.slippage
    lots = costs.cash / (ask * costs.lot_size * (1 + costs.fee) + costs.commission)
    broker.execute(Order("open", "long", lots), period[1])
    equity = [broker.balance, *map(broker.equity, period[1:])]
    trade = broker.closing_trade(period[-1], period[-1].close, "end")
    return Backtest(_curve(forecasts, equity), _table([trade]), 1.0, {}, net_exposure=1.0, market=_market(period))


def _period(bars: Bars, forecasts: Forecasts) -> list[Quote]:
    origins = origins_of(bars, forecasts)
    return quotes(bars, origins[0], origins[-1] + 1)


def _market(period: list[Quote]) -> np.ndarray:
    closes = np.array([quote.close for quote in period])
    return np.diff(closes) / closes[:-1]


def _curve(forecasts: Forecasts, equity: list[float]) -> pd.Series:
    return pd.Series(equity, index=pd.DatetimeIndex(forecasts.time, name="time"), name="equity")


def _table(trades: list[Trade]) -> pd.DataFrame:
    kinds = {name: "datetime64[ns]" if kind is int else kind for name, kind in Trade.__annotations__.items()}
    return pd.DataFrame(trades, columns=list(kinds)).astype(kinds)
