"""The CSV and JSON forms of results."""

import json
import math
import os
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

ROWS_AT_ONCE = 8192  # of a CSV file, by each thread
MOST_THREADS = 12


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

    def spelled(rows: pa.RecordBatch) -> memoryview:
        csv.write_csv(rows, sink := pa.BufferOutputStream(), options)  # without the GIL
        return memoryview(sink.getvalue())

    threads, ahead = min(MOST_THREADS, os.cpu_count() or 1), deque[Future[memoryview]]()
    with ThreadPoolExecutor(threads) as pool:
        for rows in pa.table(columns).to_batches(ROWS_AT_ONCE):
            ahead.append(pool.submit(spelled, rows))
            if len(ahead) > 2 * threads:  # so that a long table is never all text at once
                yield ahead.popleft().result()
        yield from map(Future.result, ahead)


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
