"""Trading figures. A figure that is undefined is NaN."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from aceformer.evaluation.scores import mean, ratio
from aceformer.evaluation.significance import mean_above_zero, sharpe_interval
from aceformer.market.timeframe import YEAR
from aceformer.trading.backtest import Backtest

SHORTEST_FOR_CAGR = pd.Timedelta(days=30)  # compounding less to a year gives absurd figures
COSTS = ("spread", "slippage", "commission", "fee", "swap")


def bar_returns(equity: np.ndarray) -> np.ndarray:
    """Simple returns from close to close. A ruined account loses 100% once, and nothing after."""
    alive = np.maximum(equity, 0.0) * np.minimum.accumulate(equity > 0)
    return np.divide(np.diff(alive), alive[:-1], out=np.zeros(len(equity) - 1), where=alive[:-1] > 0)


def drawdown(equity: np.ndarray) -> np.ndarray:
    """How far each value lies below the highest before it, as a fraction of that."""
    return 1 - equity / np.maximum.accumulate(equity)


def monthly_returns(equity: pd.Series) -> dict[str, float]:
    """Each month's return, under keys like "2024-03". The first and last month may be partial."""
    months = equity.index.to_numpy().astype("datetime64[M]")
    ends = np.flatnonzero(np.append(months[1:] != months[:-1], True))
    returns = bar_returns(equity.to_numpy()[[0, *ends]])
    return dict(zip(months[ends].astype(str).tolist(), returns.tolist(), strict=True))


def performance(run: Backtest) -> dict[str, Any]:
    """All of an account's trading figures, as summary.json has them."""
    market, trades = run.market, run.trades
    books, traded_bars = run.books.values(), sum(len(own.bars) - 1 for own in market.listings.values())
    return {
        **account_figures(run.equity, market.ticks_a_year, market.horizon),
        **trade_figures(trades),
        "exposure": sum(book.exposed for book in books) / max(traded_bars, 1),
        **_against_holding(run),
        "long": trade_figures(trades[trades["side"] == "long"]),
        "short": trade_figures(trades[trades["side"] == "short"]),
        "exits": trades.drop_duplicates(["symbol", "position"], keep="last")["exit_reason"].value_counts().to_dict(),
        **cost_figures(trades),
        "waits": dict(sum((book.waits for book in books), Counter())),
        "cuts": {limit or "none": count for limit, count in sum((book.cuts for book in books), Counter()).items()},
        "currency": market.currency,
        "halted": run.halted,
        "monthly_returns": monthly_returns(run.equity),
        "units": {symbol: own.instrument.unit() for symbol, own in market.listings.items()},
        "currency_assumed": [symbol for symbol, own in market.listings.items() if not own.instrument.currency],
    }


def account_figures(curve: pd.Series, per_year: float, horizon: int) -> dict[str, Any]:
    """The return and the risk of an equity curve that has `per_year` bars a year."""
    equity, times = curve.to_numpy(), curve.index
    returns, span = bar_returns(equity), times[-1] - times[0]
    yearly_mean = mean(returns) * math.sqrt(per_year)
    peaks = np.maximum.accumulate(equity)
    bar = np.arange(len(equity))
    last_peak = np.maximum.accumulate(np.where(equity == peaks, bar, 0))
    longest = int(np.argmax(bar - last_peak))
    with np.errstate(over="ignore"):
        cagr = np.maximum(equity[-1] / equity[0], 0.0) ** (YEAR / span) - 1 if span >= SHORTEST_FOR_CAGR else math.nan
    return {
        "final_equity": equity[-1],
        "total_return": equity[-1] / equity[0] - 1,
        "cagr": cagr,
        "sharpe": ratio(yearly_mean, returns.std(ddof=1)) if len(returns) > 1 else math.nan,
        "sharpe_interval": sharpe_interval(returns, per_year, horizon),
        "sortino": ratio(yearly_mean, math.sqrt(mean(np.minimum(returns, 0.0) ** 2))),
        "p_profit": mean_above_zero(returns, horizon),
        "max_drawdown": drawdown(equity).max(),
        "max_drawdown_money": (peaks - equity).max(),
        "longest_drawdown_bars": longest - last_peak[longest],
        "longest_drawdown_days": (times[longest] - times[last_peak[longest]]) / pd.Timedelta(days=1),
        "recovery_factor": ratio(equity[-1] - equity[0], (peaks - equity).max()),
        "volatility": returns.std(ddof=1) * math.sqrt(per_year) if len(returns) > 1 else math.nan,
    }


def _against_holding(run: Backtest) -> dict[str, Any]:
    """Against holding each symbol's average exposure on every bar, free of costs: what the drift alone gives."""
    held, total = np.zeros(len(run.equity)), 0.0
    for symbol, listing in run.market.listings.items():
        closes = np.array([quote.close for quote in listing.bars])
        exposure = run.books[symbol].held / max(len(closes) - 1, 1)
        held[listing.ticks[1:]] += exposure * (np.diff(closes) / closes[:-1])
        total += exposure
    return {
        "net_exposure": total,
        "same_exposure_return": np.prod(np.maximum(1 + held, 0.0)) - 1,
        "p_excess": mean_above_zero(bar_returns(run.equity.to_numpy()) - held[1:], run.market.horizon),
    }


def stop_distance(run: Backtest) -> float:
    """The median way from the close to a new position's stop, as a share of the price."""
    ways = [
        abs(order.stop_loss / run.market.listings[symbol].bars[number].close - 1)
        for symbol, book in run.books.items()
        for number, order in book.orders
        if order.action == "open" and order.stop_loss
    ]
    return float(np.median(ways)) if ways else math.nan


def trade_figures(trades: pd.DataFrame) -> dict[str, Any]:
    """A position counts as one trade, in however many parts it was closed."""
    profit = trades.groupby(["symbol", "position"], sort=False)["profit"].sum().to_numpy()
    wins, losses = profit[profit > 0], profit[profit < 0]
    return {
        "trades": len(profit),
        "net_profit": profit.sum(),
        "gross_profit": wins.sum(),
        "gross_loss": losses.sum(),
        "profit_factor": ratio(wins.sum(), -losses.sum()),
        "win_rate": mean(profit > 0),
        "expectancy": mean(profit),
        "average_win": mean(wins),
        "average_loss": mean(losses),
        "largest_win": wins.max() if len(wins) else math.nan,
        "largest_loss": losses.min() if len(losses) else math.nan,
        "longest_winning_streak": _longest_run(profit > 0),
        "longest_losing_streak": _longest_run(profit < 0),
    }


def cost_figures(trades: pd.DataFrame) -> dict[str, Any]:
    """What the trades paid, and the cost at which they would break even."""
    paid = {name: trades[name].sum() for name in COSTS}
    total = sum(paid.values())
    before = trades["profit"].sum() + total
    units = (trades["value"] / trades["entry_price"]).sum() * (trades["symbol"].nunique() == 1)  # prices do not add up
    return {
        "costs": {**paid, "total": total},
        "profit_before_costs": before,
        "round_trip_cost": ratio(total, units),
        "break_even_cost": ratio(before, units),
        "break_even_fraction": ratio(before, trades["value"].sum()),
    }


def _longest_run(flags: np.ndarray) -> int:
    breaks = np.flatnonzero(np.concatenate([[True], ~flags, [True]]))
    return int(np.diff(breaks).max()) - 1
