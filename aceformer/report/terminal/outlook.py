"""The short answer of `predict`: where the price may close and how far it may go, by the clock and in pips."""

from typing import Any

import numpy as np
import pandas as pd

from aceformer.market.instrument import named
from aceformer.market.timeframe import DAY
from aceformer.report.basis import basis_line
from aceformer.report.figures import Table, last_bar_line, price_decimals, when
from aceformer.report.tables import TARGET, forecast_table
from aceformer.report.terminal.plain import print_columns, print_filled, print_more
from aceformer.workflows.predict import Prediction, Predictions

MOST_STEPS, MOST_SYMBOLS = 8, 10  # rows
LEGEND = (
    "{band}The price falls to Low within that time 1 time in 20, and rises to High as often. Take the forecast's "
    "direction for noise, unless `test` finds an edge."
)


def print_outlook(result: Predictions) -> None:
    (symbol, first), *others = result.symbols.items()
    if others:
        print_filled(basis_line(result.basis))
        print_columns(_symbol_table(result))
        print_filled(LEGEND.format(band=""))
        more = f"the other {len(others) + 1 - MOST_SYMBOLS:,} symbols, " if len(others) >= MOST_SYMBOLS else ""
        print_more(f"{more}each bar ahead and more levels")
        return
    name, bars, timeframe = symbol if result.several else first.bars.name, first.bars, first.model.timeframe
    time = when(bars.table.index[-1].isoformat(), timeframe) + (" UTC" if bars.utc else "")
    last = last_bar_line(time, _price(first, first.forecasts.close[0]), bool(bars.unfinished))
    print_filled(f"{name}, {timeframe}: {last}", basis_line(result.basis))
    print_columns(_step_table(symbol, first))
    print_filled(LEGEND.format(band="A bar closes within its band 9 times in 10. "))
    print_more("more levels" if first.forecasts.horizon <= MOST_STEPS else "each bar ahead and more levels")


def _step_table(symbol: str, own: Prediction) -> Table:
    """Of a long horizon the first bar, the last, and some evenly between."""
    table, pip = forecast_table(own.bars, own.forecasts), named(symbol).pip
    shown = table.iloc[np.unique(np.linspace(0, len(table) - 1, MOST_STEPS).round().astype(int))]
    body = [
        [
            _target(own, row[TARGET]),
            _price(own, row["forecast"]),
            f"{_price(own, row['q05'])} to {_price(own, row['q95'])}",
            *_reach(own, row, pip),
        ]
        for _, row in shown.iterrows()
    ]
    unit = "pips" if pip else ""
    return [["Bar of", "Forecast", "90% band", "Low", unit, "High", unit], *body]


def _symbol_table(result: Predictions) -> Table:
    """The first symbols, each at the end of its horizon."""
    body = []
    for symbol, own in list(result.symbols.items())[:MOST_SYMBOLS]:
        row, pip = forecast_table(own.bars, own.forecasts).iloc[-1], named(symbol).pip
        prices = (_price(own, price) for price in (own.forecasts.close[0], row["forecast"]))
        body.append([symbol, _target(own, row[TARGET]), *prices, *_reach(own, row, pip)])
    unit = "pips" if any(named(row[0]).pip for row in body) else ""
    return [["", "Up to bar of", "Last", "Forecast", "Low", unit, "High", unit], *body]


def _reach(own: Prediction, row: Any, pip: float | None) -> list[str]:
    """The low and the high at odds of 5%, each with its distance from the last price."""
    cells, close = [], own.forecasts.close[0]
    for price in (row["low_q05"], row["high_q95"]):
        move = price - close
        if pip:
            distance = f"{move / pip:+,.{1 if abs(move) < 10 * pip else 0}f}"
        else:
            distance = f"{move / close:+.{2 if abs(move) < 0.01 * close else 1}%}"
        cells += [_price(own, price), distance]
    return cells


def _price(own: Prediction, price: float) -> str:
    return f"{price:.{price_decimals(own.forecasts.close[0])}f}"


def _target(own: Prediction, time: pd.Timestamp) -> str:
    """With the weekday, which shows a weekend, and without the year where the hour takes its room."""
    text = when(time.isoformat(), own.model.timeframe)
    return f"{time.day_name()[:3]} {text if own.bars.timeframe.value >= DAY else text[5:]}"
