"""The price chart's bars and the list of trades. Every listed trade has its bars in the page, however old it is."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aceformer.market.timeframe import timeframe_name
from aceformer.model.forecasts import QUANTILES
from aceformer.report import figures
from aceformer.report.evidence import Evidence, SymbolEvidence
from aceformer.report.tables import iso_times
from aceformer.report.timeline import held_bars, offsets, timeline
from aceformer.trading.backtest import Backtest

# The symbols share the first of each pair, and each gets at least the second.
CLOSES = 50_000, 60
NEWEST_BARS = 6000, 20  # with their forecasts and trades
NEWEST_TRADES = 400, 2  # listed
EXTREME_TRADES = 50, 1  # listed too: so many of the best, and of the worst
MARGIN = 8  # bars with their forecasts on either side of an older trade's entry and exit
DRAWN = ("q05", "q25", "q75", "q95", "low_q05", "high_q95")
COSTS = ("spread", "slippage", "commission", "fee", "swap")


class Prices(NamedTuple):
    """What the page's price chart and its list of trades show. A position that was resized is one trade."""

    data: dict[str, Any]  # for prices.js
    rows: figures.Table  # the listed trades, newest first
    links: list[int]  # each row's place in data["trades"]
    trades: int  # in the whole run
    one_currency: bool  # so the symbols' profits may stand in one column
    newest_bars: int | None  # of each symbol, with their forecasts; None if all have them


def price_section(shown: Evidence) -> Prices:
    """Each symbol's closes, and its newest and most extreme trades with the forecasts around them."""
    evidence = shown.symbols
    runs = {name: (shown.accounts or own.accounts)["trading"] for name, own in evidence.items()}
    closes, newest, latest, extreme = (
        max(shared // len(evidence), least) for shared, least in (CLOSES, NEWEST_BARS, NEWEST_TRADES, EXTREME_TRADES)
    )
    every = [run.trades for run in {id(run): run for run in runs.values()}.values()]
    charged = [name for name in COSTS if any(trades[name].any() for trades in every)]
    resized = any(trades.duplicated(["symbol", "position"]).any() for trades in every)
    header = ["Opened", *(["Symbol"] if len(evidence) > 1 else []), "Side", "Profit", "Size", "Entry", "Exit", "Closed"]
    header += ["Why", *(["Parts"] if resized else []), "First stop", *map(str.capitalize, charged)]

    marks: list[tuple[Any, bool, dict[str, Any]]] = []  # each with its entry time, and whether it is listed
    symbols, whole = [], True
    for place, (name, own) in enumerate(evidence.items()):
        times = runs[name].market.listings[name].times.view("M8[ns]")
        parts = _parts(runs[name], name, times)
        trades, count = _positions(parts), len(times)
        rank = trades["profit"].rank(method="first")
        listed = (trades.index >= len(trades) - latest) | (np.minimum(rank, len(rank) + 1 - rank) <= extreme)
        marked = trades.assign(listed=listed)[listed | (trades["exit"] >= count - newest)]
        around = (marked[["entry", "exit"]].to_numpy().reshape(-1, 1) + np.arange(-MARGIN, MARGIN + 1)).ravel()
        detailed = np.unique(np.append(around, np.arange(count - newest, count)).clip(0, count - 1))
        whole &= len(detailed) == count
        bars = _bars(own, times, detailed, closes)
        symbols.append({"name": name, "currency": runs[name].market.currency, "trades": len(trades), **bars})
        columns = _columns(marked, own, bars["digits"]) | {"Symbol": [name] * len(marked)}
        changes = _changes(parts, trades, detailed) if resized else {}
        for number, row in enumerate(marked.itertuples()):
            cells = [columns[label][number] for label in header]
            mark = {"symbol": place, "bars": [row.entry, row.exit], "prices": _short(row.first_price, row.last_price)}
            mark |= {"won": bool(row.profit > 0), "cells": cells, "changes": changes.get(row.position, [])}
            marks.append((row.entry_time, row.listed, mark))

    marks.sort(key=lambda each: each[0])
    links = [number for number, (_, listed, _) in enumerate(marks) if listed][::-1]
    data = {"symbols": symbols, "trades": [mark for *_, mark in marks], "columns": header}
    currencies = {run.market.currency or id(run) for run in runs.values()}  # unknown ones may differ
    rows, total = [header, *(marks[link][2]["cells"] for link in links)], sum(own["trades"] for own in symbols)
    return Prices(data, rows, links, total, len(currencies) == 1, None if whole else newest)


def _parts(run: Backtest, symbol: str, times: np.ndarray) -> pd.DataFrame:
    """The symbol's trades, with their first stop, and the places of their entry and exit among its traded bars."""
    trades = run.trades[run.trades["symbol"] == symbol]
    entry, exit_ = (times.searchsorted(trades[f"{end}_time"].to_numpy()) for end in ("entry", "exit"))
    stops = {number + 1: order.stop_loss for number, order in run.books[symbol].orders if order.action == "open"}
    first_stop = np.array([stops.get(bar) for bar in entry.tolist()], dtype=float)
    return trades.assign(entry=entry, exit=exit_, stop=first_stop)


def _positions(parts: pd.DataFrame) -> pd.DataFrame:
    """The sums of each position's parts, and their mean prices."""
    worth = {f"{end}_price": parts[f"{end}_price"] * parts["lots"] for end in ("entry", "exit")}
    groups = parts.assign(first_price=parts["entry_price"], last_price=parts["exit_price"], **worth).groupby("position")
    first = groups[["entry", "entry_time", "side", "first_price", "stop"]].first()
    last = groups[["exit", "exit_time", "exit_reason", "last_price"]].last()
    sums = groups[["lots", "profit", *COSTS, *worth]].sum()
    means = {name: sums[name] / sums["lots"] for name in worth}
    return first.join([last, sums]).assign(parts=groups.size(), **means).reset_index()


def _changes(parts: pd.DataFrame, trades: pd.DataFrame, detailed: np.ndarray) -> dict[int, list[list[Any]]]:
    """By position: the bar, the price and the words of each fill between its first and its last."""
    changes: dict[int, list[list[Any]]] = {}
    for end in ("entry", "exit"):
        own = trades.set_index("position")[end].reindex(parts["position"]).to_numpy()
        between = parts[(parts[end] != own) & parts[end].isin(detailed)]
        fills = between.groupby(["position", end]).agg({f"{end}_price": "first", "lots": "sum", "profit": "sum"})
        for (position, bar), price, lots, profit in fills.itertuples():
            size = figures.significant(lots, 10)
            words = f"added {size}" if end == "entry" else f"closed {size}, profit {figures.number(profit)}"
            changes.setdefault(position, []).append([bar, *_short(price), words])
    return changes


def _bars(evidence: SymbolEvidence, times: np.ndarray, detailed: np.ndarray, closes: int) -> dict[str, Any]:
    """The traded bars. A `detailed` one has its forecast from the last of every horizon-th close before it."""
    forecasts, table = evidence.forecasts, evidence.bars.table
    first = table.index.searchsorted(forecasts.time[0])
    close, kept = table["close"].to_numpy()[first : first + len(times)], detailed + first
    step = (kept - kept[-1] - 1) % forecasts.horizon + 1
    made = pd.DatetimeIndex(forecasts.time).get_indexer(table.index[np.maximum(kept - step, 0)])
    ahead = np.where(((made >= 0) & (kept >= step))[:, None], forecasts.prices[made, step - 1], np.nan)
    named = dict(zip(("forecast", *(quantile.column for quantile in QUANTILES)), ahead.T, strict=True))
    series = {name: named[name] for name in ("forecast", *DRAWN)}
    series |= {name: table[name].to_numpy()[kept] for name in ("high", "low") if name in table}
    bars = timeline(evidence.bars, times, close, np.union1d(held_bars(close, closes), detailed))
    return bars | {
        "detailed": np.diff(detailed, prepend=0).tolist(),
        "step": step.tolist(),
        "offsets": {name: offsets(prices, close[detailed], bars["digits"]) for name, prices in series.items()},
    }


def _columns(trades: pd.DataFrame, evidence: SymbolEvidence, digits: int) -> dict[str, list[str]]:
    def times(column: str) -> list[str]:
        timeframe = timeframe_name(evidence.bars.timeframe)
        return [figures.when(time, timeframe) for time in iso_times(trades[column], utc=False)]

    def numbers(column: str, digits: int = 2) -> list[str]:
        return [figures.number(None if np.isnan(value) else value, digits) for value in trades[column]]

    return {
        "Opened": times("entry_time"),
        "Side": trades["side"].tolist(),
        "Size": figures.aligned(trades["lots"], 12),
        "Entry": numbers("entry_price", digits),
        "Exit": numbers("exit_price", digits),
        "Closed": times("exit_time"),
        "Why": list(map(figures.why, trades["exit_reason"])),
        "Parts": numbers("parts", 0),
        "First stop": numbers("stop", digits),
        **{name.capitalize(): numbers(name) for name in ("profit", *COSTS)},
    }


def _short(*prices: float) -> list[float]:
    return [float(f"{price:.8g}") for price in prices]
