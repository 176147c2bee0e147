"""What was fetched before, so that only the rest need be. Losing it, or being unable to write it, costs only time."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
from platformdirs import user_cache_path

from aceformer.config.tickers import Ticker
from aceformer.errors import AceformerError
from aceformer.market.timeframe import length_name
from aceformer.storage.files import write_atomically

OVERLAP = 5  # rows that are fetched again: the newest may have been unfinished, and the oldest shows a restatement
RESTATED = 2e-5  # less than the smallest dividends, and more than single precision's noise

Download = Callable[[int, int | None], pd.DataFrame]  # the rows from one time to before another, or to now; in UTC


def history(ticker: Ticker, length: int, since: int, download: Download) -> pd.DataFrame:
    """The rows from `since`, or from before it, up to now. The cache changes only once all of them have come."""
    path = path_of(ticker, length_name(length))
    kept, asked = load(path) or (None, since)
    if kept is not None:
        fresh = _some(download(kept.index[-OVERLAP:][0].value, None), length)
        if _continues(kept, fresh):
            parts = [kept[kept.index < fresh.index[0]], fresh]
            if since < asked:
                first = min(kept.index[0], fresh.index[0])
                older = download(since, first.value)
                parts.insert(0, older[older.index < first])
            rows = pd.concat([part for part in parts if len(part)])
            store(path, rows, min(since, asked))
            return rows
    rows = _some(download(since, None), length)
    store(path, rows, rows.index[0].value)  # the next run asks for older ones once more, in case this reply fell short
    return rows


def path_of(ticker: Ticker, kind: str) -> Path:
    """The symbol comes last, as Windows has no file called CON.DE."""
    name = f"{kind}_{quote(ticker.symbol, safe='=')}.parquet"
    return user_cache_path("aceformer", appauthor=False) / "prices" / ticker.source / name


def load(path: Path) -> tuple[pd.DataFrame, int] | None:
    """The rows, and the time that they were stored with. None if the file is absent or damaged."""
    try:
        rows = pd.read_parquet(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)
        return rows, int(rows.attrs.pop("time"))
    except (OSError, ValueError, KeyError, pa.ArrowException):
        return None


def store(path: Path, rows: pd.DataFrame, time: int) -> None:
    stamped = rows.copy(deep=False)
    stamped.attrs = {"time": time}
    with suppress(AceformerError):
        write_atomically(path, stamped.to_parquet(write_page_checksum=True), durable=False)


def _some(rows: pd.DataFrame, length: int) -> pd.DataFrame:
    if rows.empty:
        raise AceformerError(
            f"the reply holds no {length_name(length)} bars. Try again later, and check that it is still traded."
        )
    return rows


def _continues(kept: pd.DataFrame, fresh: pd.DataFrame) -> bool:
    """Whether they meet, and no split or dividend has restated the past."""
    shared = kept.index.intersection(fresh.index)
    if shared.empty or list(kept) != list(fresh):
        return False
    then, now = (rows.filter(like="close").loc[shared.min()] for rows in (kept, fresh))
    return bool(np.allclose(then, now, rtol=RESTATED, atol=0, equal_nan=True))
