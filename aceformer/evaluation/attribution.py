"""Where an account's profit came from: which hours, symbols and forecasts, or a strategy that knew the future."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from aceformer.evaluation.performance import trade_figures
from aceformer.evaluation.scores import mean, ratio
from aceformer.market.instrument import COINS
from aceformer.market.timeframe import DAY, HOUR, YEAR
from aceformer.model.forecasts import BAND
from aceformer.trading.backtest import Backtest
from aceformer.trading.costs import CostModel, Rollover
from aceformer.trading.market import Listing
from aceformer.trading.sizing import BAND_WIDTH
from aceformer.trading.stops import fault_of
from aceformer.trading.terms import Terms

AROUND_ROLLOVER = (23, 0, 1)  # hours, the rollover's being 0: the bid dips before it, and takes a while to come back
LEAK_SHARPE, LEAK_ERRORS = 2.0, 4.0
MOST_GAIN = 3.0  # times the risk: a few stops very near the price are not to hide the rest
GROUPS = 5  # of forecasts, and of costs, with equally many bars in each


def traded_symbols(run: Backtest) -> list[str]:
    """The symbols that made a trade. No other may sway what is said of the account."""
    return [symbol for symbol, book in run.books.items() if book.trades]


def hourly_profit(run: Backtest, terms: Terms) -> dict[str, Any]:
    """The change in equity by the hour in which its bar opened, and the part around the rollover.

    Both are None unless the traded bars are intraday, and the second unless they last an hour at most and have one.
    """
    listings = {symbol: run.market.listings[symbol] for symbol in traded_symbols(run) or run.books}
    longest = max(own.earlier.timeframe.value for own in listings.values())
    profit, near, bars, near_profit = np.zeros(24), np.zeros(24), np.zeros(24), 0.0
    for symbol, listing in listings.items() if longest < DAY else ():
        own = terms.of(symbol)
        gains = np.diff(run.books[symbol].profits[listing.ticks], prepend=0)
        rollover = Rollover(own.costs.rollover, "UTC" if listing.earlier.utc else own.clock)
        close_by = np.isin(np.array([rollover.since(bar.time) for bar in listing.bars]) % DAY // HOUR, AROUND_ROLLOVER)
        on_exchange = listing.instrument.currency in COINS.split("|")  # which has no rollover
        close_by &= bool(own.costs.rollover) or not on_exchange
        for total, weights in ((profit, gains), (near, close_by), (bars, None)):
            total += np.bincount(listing.times % DAY // HOUR, weights, 24)
        near_profit += gains[close_by].sum()
    rollover_part = {"hours": np.flatnonzero(3 * near > bars), "profit": near_profit}
    return {
        "by_hour": profit if longest < DAY else None,
        "rollover": rollover_part if longest <= HOUR and near.any() else None,
    }


def symbol_shares(run: Backtest) -> dict[str, Any]:
    """Each symbol's part of the profit and of the risk, and how the symbols' daily profits move together.

    A risk share is the symbol's covariance with the account over the account's variance, so they add up to one.
    """
    profits = pd.DataFrame({symbol: book.profits for symbol, book in run.books.items()}, run.market.times)
    days = run.market.times.normalize()
    daily = (profits.groupby(days).last() if days.nunique() >= 20 else profits).diff().iloc[1:]
    whole, trades, symbols = daily.sum(axis=1), run.trades, {}
    centred = whole - whole.mean()
    for symbol, book in run.books.items():
        own = trades[trades["symbol"] == symbol]
        symbols[symbol] = {
            **trade_figures(own),
            "profit_share": ratio(own["profit"].sum(), abs(trades["profit"].sum())),
            "risk_share": ratio(daily[symbol] @ centred, centred @ centred),
            "currency": run.market.listings[symbol].instrument.currency,
            "waits": dict(+book.waits),
        }
    correlation = daily.corr().to_numpy()
    between = correlation[np.triu_indices(len(symbols), 1)]
    return {
        "currency": run.market.currency,
        "most_risk": run.most_risk,
        "symbols": symbols,
        "correlation": correlation.round(4),
        "mean_correlation": mean(between[np.isfinite(between)]),
    }


def foresight(listing: Listing) -> float | None:
    """The yearly Sharpe ratio of the user's signal from close to close, if it is too good to be true."""
    closes, signals = np.array([(bar.close, bar.signal) for bar in listing.bars]).T
    if len(closes) < 20:
        return None
    signals, returns = np.nan_to_num(signals[:-1]), np.diff(np.log(closes))
    gains = (signals - signals.mean()) * (returns - returns.mean())  # the trend of the whole period earns nothing
    return _too_good(ratio(gains.sum(), math.sqrt(len(gains)) * gains.std()), listing)


def levels_foresight(listing: Listing) -> float | None:
    """Likewise for the user's stops and targets, by what a trade that is sized by them makes in its first bar.

    Levels that know only the past can shape that result, but cannot move its mean.
    """
    pairs = [
        (now.signal, now.close, now.stop, now.target, then.open, then.high, then.low, then.close)
        for now, then in pairwise(listing.bars)
        if (now.stop > 0 or now.target > 0) and abs(now.signal) > 0 and not fault_of(now, 1 if now.signal > 0 else -1)
    ]
    if len(pairs) < 20:
        return None
    signal, close, stop, target, *after = np.array(pairs).T
    side = np.sign(signal)
    start, high, low, end = side * np.array(after)  # a short is a long on prices turned upside down
    stop, target = (np.where(level > 0, side * level, way * np.inf) for level, way in ((stop, -1), (target, 1)))
    left = np.where(np.minimum(high, low) <= stop, stop, np.where(np.maximum(high, low) >= target, target, end))
    moves, trend = (end - start) / close, side * mean(side * (end - start) / close)
    risk = np.where(np.isfinite(stop), (side * close - stop) / close, moves.std())
    entered = (stop < start) & (start < target) & (risk > 0)
    gains = np.minimum(((left - start) / close - trend * (left == end))[entered] / risk[entered], MOST_GAIN)
    plain = np.minimum(np.abs(moves[entered]) / risk[entered], MOST_GAIN)  # a near target hides how far prices go
    return _too_good(ratio(gains.sum(), math.sqrt(np.maximum(gains**2, plain**2).sum())), listing)


def _too_good(errors: float, listing: Listing) -> float | None:
    """The yearly Sharpe ratio of a gain of so many standard errors, if both are too high to believe."""
    sharpe = errors / math.sqrt((listing.bars[-1].time - listing.bars[0].time) / YEAR.value)
    return sharpe if errors > LEAK_ERRORS and sharpe > LEAK_SHARPE else None


def behaviour(run: Backtest, rule: Backtest, terms: Terms) -> dict[str, list[dict[str, Any]]]:
    """What a policy did with each close beside the rule, by the forecast there, the hour and the cost of a trade.

    Forecasts and round-trip costs are in forecast volatilities of one bar. A way that has one group is left out.
    """
    closes = pd.concat([_closes(run, rule, symbol, terms.of(symbol)) for symbol in run.books], ignore_index=True)
    ways = {"by_forecast": _fifths(closes["forecast"]), "by_hour": closes["hour"], "by_cost": _fifths(closes["cost"])}
    return {
        way: [_group(own, way.removeprefix("by_")) for _, own in closes.groupby(groups)]
        for way, groups in ways.items()
        if groups.nunique() > 1
    }


def _closes(run: Backtest, rule: Backtest, symbol: str, terms: Terms) -> pd.DataFrame:
    """A row for each close but the last, with the hour and the cost of the bar that follows."""
    listing = run.market.listings[symbol]
    cost_model, prices = CostModel(symbol, listing.earlier, terms), listing.prices[:-1]
    unit = (prices[:, len(BAND)] - prices[:, 1]) / BAND_WIDTH / math.sqrt(listing.horizon)
    costs = [
        cost_model.round_trip(1, bar.open, cost_model.spread(bar.spread, bar.time), 0, listing.rate(tick))
        for bar, tick in zip(listing.bars[1:], listing.ticks[1:], strict=True)
    ]
    table = {
        "forecast": (prices[:, 0] - [bar.close for bar in listing.bars[:-1]]) / unit,
        "hour": listing.times[1:] % DAY // HOUR * (listing.earlier.timeframe.value < DAY),
        "cost": costs / unit,
    }
    for prefix, book in (("", run.books[symbol]), ("rule_", rule.books[symbol])):
        held, wanted = np.sign(book.positions)[:-1].T
        table |= {f"{prefix}long": wanted > 0, f"{prefix}short": wanted < 0}
        table[f"{prefix}entries"] = (wanted != 0) & (wanted != held)
        table[f"{prefix}profit"] = np.diff(book.profits[listing.ticks])
    return pd.DataFrame(table).dropna()


def _fifths(values: pd.Series) -> pd.Series:
    return pd.Series(np.unique(values.quantile(np.arange(1, GROUPS) / GROUPS)).searchsorted(values), values.index)


def _group(closes: pd.DataFrame, by: str) -> dict[str, Any]:
    """`long`, `short` and `entries` are shares of its bars."""

    def conduct(prefix: str) -> dict[str, float]:
        shares = {name: closes[prefix + name].mean() for name in ("long", "short", "entries")}
        return shares | {"profit": closes[f"{prefix}profit"].sum()}

    span = {"from": closes[by].min(), "to": closes[by].max(), "bars": len(closes)}
    return span | {"policy": conduct(""), "rule": conduct("rule_")}
