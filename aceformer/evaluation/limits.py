"""Whether an account ever reached its --daily-loss or its --min-equity, if only for a moment within a bar."""

from typing import Any

import numpy as np
import pandas as pd

from aceformer.config.trading import Policy
from aceformer.trading.backtest import Backtest


def limit_figures(run: Backtest, policy: Policy) -> dict[str, dict[str, Any]]:
    """For each of the two limits that is set: whether it was `passed`, when `first`, and how bad the worst was.

    Times are the opening times of bars, on the account's clock. A limit that is reached counts as passed.
    """
    assert run.lowest is not None, "an engine has been through the market"
    lowest, figures = pd.Series(run.lowest, run.equity.index), {}
    if policy.daily_loss:
        figures["daily_loss"] = _daily_loss(run, lowest, policy.daily_loss)
    if policy.min_equity:
        figures["min_equity"] = {
            **_breach(run, lowest.to_numpy() <= policy.min_equity, policy.min_equity),
            "lowest": lowest.min(),
            "lowest_time": _stamp(run, int(lowest.argmin())),
        }
    return figures


def _daily_loss(run: Backtest, lowest: pd.Series, limit: float) -> dict[str, Any]:
    """A day opens with the last close of the day before, as it does for the limit itself."""
    days, equity = run.market.times.to_numpy().astype("M8[D]"), run.equity.to_numpy()
    opening = equity[np.maximum(days.searchsorted(days) - 1, 0)]
    alive, floor, lost = opening > 0, (1 - limit) * opening, opening - lowest.to_numpy()
    passed, shares = alive & (lowest.to_numpy() <= floor), np.divide(lost, opening, np.zeros(len(days)), where=alive)
    worst = int(shares.argmax())
    return {
        **_breach(run, passed, limit),
        "days": len(np.unique(days[passed])),
        "days_at_a_close": len(np.unique(days[alive & (equity <= floor)])),
        "worst_day": str(days[worst]),
        "worst_loss": shares[worst],
        "worst_loss_money": lost[worst],
    }


def _breach(run: Backtest, passed: np.ndarray, limit: float) -> dict[str, Any]:
    first = _stamp(run, int(passed.argmax())) if passed.any() else None
    return {"limit": limit, "passed": first is not None, "first": first}


def _stamp(run: Backtest, tick: int) -> str:
    return run.market.times[tick].isoformat() + ("+00:00" if run.market.utc else "")
