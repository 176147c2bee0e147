"""Results as tables, and their CSV and JSON forms."""

import json
import math
from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aceformer.features.seasons import next_times
from aceformer.market.bars import Bars
from aceformer.model.forecasts import OUTER_COLUMNS, Forecasts
from aceformer.storage.files import write_atomically
from aceformer.trading.backtest import Backtest
from aceformer.trading.market import origins_of

ROWS_AT_ONCE = 8192  # of a CSV file, so that a long table is never all text at once
TARGET = "target_time"
MOST_ROWS = 500_000  # that are copied at once, to be written


def iso_times(times: Any, utc: bool) -> np.ndarray:
    """ISO 8601 to the second, or finer for a time that needs it. Only UTC times carry an offset."""
    times = np.asarray(times, dtype="datetime64[ns]")
    text = np.datetime_as_string(times, unit="s")
    if (fine := times != times.astype("datetime64[s]")).any():
        text = np.where(fine, np.datetime_as_string(times, unit="ns"), text)
    return np.strings.add(text, "+00:00") if utc else text


def trades_table(trades: pd.DataFrame) -> pd.DataFrame:
    """The columns of trades.csv: the costs inside the fill prices are one column, and those on each fill another."""
    merged = trades.assign(
        spread_cost=trades["spread"] + trades["slippage"], commission=trades["commission"] + trades["fee"]
    )
    fills = ["entry_time", "exit_time", "side", "lots", "entry_price", "exit_price", "exit_reason"]
    return merged[[*fills, "spread_cost", "commission", "swap", "profit"]]


def to_csv(table: pd.DataFrame, utc: bool) -> bytes:
    return f"{','.join(table.columns)}\n".encode() + b"".join(csv_rows(table, utc))


def csv_rows(table: pd.DataFrame, utc: bool) -> Iterator[memoryview]:
    """Numbers in full and NaN as an empty field. Text that a spreadsheet would run as a formula gets a leading '."""
    import pyarrow as pa
    from pyarrow import csv

    columns, quote = {}, False
    for name, column in table.items():
        if column.dtype.kind == "M":
            codes, times = pd.factorize(column)
            columns[name] = pa.array(iso_times(times, utc).tolist(), pa.string()).take(codes)
        elif column.dtype.kind in "fiub":
            columns[name] = pa.array(column, from_pandas=True)
        else:
            text = column.astype("string").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
            quote |= bool(text.str.contains(r'[",\r\n]').any())
            columns[name] = pa.array(text)
    # pyarrow's "needed" quotes every text field, times included, so it is kept for the tables that do need it.
    options = csv.WriteOptions(include_header=False, quoting_style="needed" if quote else "none")
    for rows in pa.table(columns).to_batches(ROWS_AT_ONCE):
        csv.write_csv(rows, sink := pa.BufferOutputStream(), options)
        yield memoryview(sink.getvalue())


def records(table: pd.DataFrame, utc: Any) -> list[dict[str, Any]]:
    """The rows in JSON's own types. `utc` is whether the times are, or that for each row."""
    times = {
        str(name): np.where(
            column.isna(), np.array(None), np.where(utc, iso_times(column, True), iso_times(column, False))
        )
        for name, column in table.items()
        if column.dtype.kind == "M"
    }
    return plain(table.assign(**times).to_dict("records"))


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinities, which JSON lacks, become None."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def to_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(summary, indent=2, allow_nan=False) + "\n"


def forecast_table(bars: Bars, forecasts: Forecasts, **labels: Any) -> pd.DataFrame:
    """`Forecasts.to_frame`, with these constant columns, the opening time of each row's bar, and the volatility."""
    times, steps = bars.table.index.to_numpy("M8[ns]").view(np.int64), forecasts.horizon
    targets = np.append(times, next_times(bars, steps))[origins_of(bars, forecasts)[:, None] + np.arange(1, steps + 1)]
    added = {TARGET: targets.ravel().view("M8[ns]"), "volatility": forecasts.volatility.ravel()}
    return forecasts.to_frame().assign(**labels, **added)


def account_tables(run: Backtest, symbols: bool) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The trades, the equity and the orders. The first and the last name their `symbols` if asked to."""
    trades, orders = trades_table(run.trades).assign(symbol=run.trades["symbol"]), run.orders
    unwanted = [] if symbols else ["symbol"]
    return trades.drop(columns=unwanted), run.equity.reset_index(), orders.drop(columns=unwanted)


def marked(table: pd.DataFrame, in_sample: bool, released: tuple[str, ...] = ()) -> pd.DataFrame:
    """The table as it is published: with the column `in_sample` if it is, and columns that releases added last."""
    added = (*OUTER_COLUMNS, "symbol", "max_distance", TARGET, "volatility")
    later = [name for name in added if name in table and name not in released]
    table = table.assign(in_sample=True) if in_sample else table
    return table[[name for name in table if name not in later] + later]


def write_table(path: Path, table: pd.DataFrame, utc: bool | Mapping[str, bool]) -> None:
    """Write a CSV file. `utc` is whether its times are, or that for each symbol."""
    write_atomically(path, csv_parts(table, utc))


def csv_parts(table: pd.DataFrame, utc: bool | Mapping[str, bool]) -> Iterator[bytes | memoryview]:
    """The text of such a file, a piece at a time."""
    yield to_csv(table.iloc[:0], False)
    clocks = np.full(len(table), utc) if isinstance(utc, bool) else table["symbol"].map(utc).to_numpy(bool)
    starts = np.union1d(np.flatnonzero(np.diff(clocks)) + 1, np.arange(0, len(table), MOST_ROWS))
    for start, stop in pairwise([*starts, len(table)]):
        yield from csv_rows(table.iloc[start:stop], bool(clocks[start]))


def write_parquet(path: Path, table: pd.DataFrame, utc: bool) -> None:
    """Its times carry a zone if they are in `utc`."""
    zoned = {
        str(name): column.dt.tz_localize("UTC") for name, column in table.items() if utc and column.dtype.kind == "M"
    }
    write_atomically(path, table.assign(**zoned).to_parquet(index=False))
