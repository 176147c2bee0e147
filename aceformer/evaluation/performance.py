"""Trading figures. A figure that is undefined is NaN."""

import math
from typing import Any

import numpy as np
import pandas as pd

from aceformer.evaluation.scores import mean, ratio
from aceformer.evaluation.significance import mean_above_zero, sharpe_interval
from aceformer.trading.backtest import Backtest

YEAR = pd.Timedelta(days=365.25)
SHORTEST_FOR_CAGR = pd.Timedelta(days=30)  # compounding less to a year gives absurd figures
COSTS = ("spread", "slippage", "commission", "fee", "swap")


def bars_per_year(times: pd.DatetimeIndex, first: int, last: int) -> float:
    """How densely bars `first` to `last` lie. A short period is stretched back to a year, to take in closed days."""
    first = min(first, int(times.searchsorted(times[last] - YEAR)))
    return ratio(last - first, (times[last] - times[first]) / YEAR)


def bar_returns(equity: np.ndarray) -> np.ndarray:
    """Simple returns from close to close. A ruined account loses 100% once, and nothing after."""
    alive = np.maximum(equity, 0.0) * np.minimum.accumulate(equity > 0)
    return np.divide(np.diff(alive), alive[:-1], out=np.zeros(len(equity) - 1), where=alive[:-1] > 0)


def drawdown(equity: np.ndarray) -> np.ndarray:
    """How far each value lies below the highest before it, as a fraction of that."""
    return 1 - equity / np.maximum.accumulate(equity)


def monthly_returns(equity: pd.Series) -> dict[str, float]:
    """By "2024-03". The first and last month may be partial."""
    months = equity.index.to_numpy().astype("datetime64[M]")
    ends = np.flatnonzero(np.append(months[1:] != months[:-1], True))
    returns = bar_returns(equity.to_numpy()[[0, *ends]])
    return dict(zip(months[ends].astype(str).tolist(), returns.tolist(), strict=True))


def performance(run: Backtest, per_year: float, horizon: int, lot_size: float) -> dict[str, Any]:
    trades = run.trades
    return {
        **_account(run.equity, per_year, horizon),
        **_trades(trades),
        "exposure": run.exposure,
        **_against_holding(run, horizon),
        "long": _trades(trades[trades["side"] == "long"]),
        "short": _trades(trades[trades["side"] == "short"]),
        "exits": trades["exit_reason"].value_counts().to_dict(),
        **_costs(trades, lot_size),
        "waits": run.waits,
        "halted": run.halted,
        "monthly_returns": monthly_returns(run.equity),
    }


def _account(curve: pd.Series, per_year: float, horizon: int) -> dict[str, Any]:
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
    }


def _against_holding(run: Backtest, horizon: int) -> dict[str, Any]:
    """Against holding the account's average exposure on every bar, free of costs: what the drift alone gives."""
    returns = bar_returns(run.equity.to_numpy())
    held = np.broadcast_to(run.net_exposure * run.market, returns.shape)
    return {
        "net_exposure": run.net_exposure,
        "same_exposure_return": np.prod(np.maximum(1 + held, 0.0)) - 1,
        "p_excess": mean_above_zero(returns - held, horizon),
    }


def _trades(trades: pd.DataFrame) -> dict[str, Any]:
    profit = trades["profit"].to_numpy()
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


def _costs(trades: pd.DataFrame, lot_size: float) -> dict[str, Any]:
    paid = {name: trades[name].sum() for name in COSTS}
    total = sum(paid.values())
    before = trades["profit"].sum() + total
    units = trades["lots"] * lot_size
    return {
        "costs": {**paid, "total": total},
        "profit_before_costs": before,
        "round_trip_cost": ratio(total, units.sum()),
        "break_even_cost": ratio(before, units.sum()),
        "break_even_fraction": ratio(before, (units * trades["entry_price"]).sum()),
    }


def _longest_run(flags: np.ndarray) -> int:
    breaks = np.flatnonzero(np.concatenate([[True], ~flags, [True]]))
    return int(np.diff(breaks).max()) - 1
