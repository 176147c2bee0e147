"""Tables whose columns have types: Parquet and Feather files, and DataFrames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aceformer.errors import AceformerError
from aceformer.market.batch import Batch, Source, at_least
from aceformer.market.columns import NAME_THEM, known_roles
from aceformer.market.layout import Schema
from aceformer.market.notes import Notes
from aceformer.market.packing import readable

BATCH = 1 << 16  # rows of a file at a time


def frame_source(frame: pd.DataFrame, schema: Schema) -> Source:
    if not isinstance(frame, pd.DataFrame):
        raise AceformerError(f"it is a {type(frame).__name__}. Give a pandas DataFrame.")
    levels = [[str(name) for name in frame.columns.get_level_values(i)] for i in range(frame.columns.nlevels)]
    names = _renamed(max(levels, key=lambda level: len(known_roles(level))), schema)  # yfinance adds a ticker level
    values = [frame.iloc[:, i] for i in range(len(names))]
    for i in range(frame.index.nlevels):
        index = frame.index.get_level_values(i)
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            names.append("date" if index.name in ("date", "Date") else "datetime")
            values.append(pd.Series(index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index))
        elif not isinstance(index, pd.RangeIndex):
            names.append(str(index.name or "index"))
            values.append(pd.Series(index))
    columns = schema.columns(names, [str(each.iloc[0]) if len(each) else "" for each in values])
    cells = {}
    for role, position in columns.roles.items():
        series = values[position]
        cells[role] = _plain(pa.array(series.astype("string") if series.dtype.kind in "Oc" else series))
    return Source(columns, lambda _: iter([Batch(cells, np.arange(1, len(frame) + 1), 1.0)] if len(frame) else []))


def parquet_source(path: Path, schema: Schema) -> Source:
    import pyarrow.parquet

    with readable(), pyarrow.parquet.ParquetFile(path) as file:
        stored = file.schema_arrow.names
        first = next(file.iter_batches(1), None)
        first_row = [str(column[0]) for column in first.columns] if first else [""] * len(stored)
    columns = schema.columns(_renamed(stored, schema), first_row)

    def batches(_: Notes) -> Iterator[Batch]:
        done = 0
        with readable(), pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(BATCH, columns=[stored[i] for i in set(columns.roles.values())]):
                cells = {role: _plain(batch[stored[i]]) for role, i in columns.roles.items()}
                done += len(batch)
                yield Batch(cells, np.arange(done - len(batch), done) + 1, done / file.metadata.num_rows)

    return Source(columns, batches)


def feather_source(path: Path, schema: Schema) -> Source:
    with readable(), pa.OSFile(str(path)) as stream:
        file = pa.ipc.open_file(stream)
        first = file.get_batch(0) if file.num_record_batches else None
        if first:
            first.validate(full=True)  # Arrow trusts the offsets in the file
        first_row = [str(column[0]) for column in first.columns] if first else [""] * len(file.schema)
    columns = schema.columns(_renamed(file.schema.names, schema), first_row)

    def batches(_: Notes) -> Iterator[Batch]:
        done = 0
        with readable(), pa.OSFile(str(path)) as stream:
            file = pa.ipc.open_file(stream)
            for number in range(file.num_record_batches):
                if batch := file.get_batch(number):
                    batch.validate(full=True)
                    cells = {role: _plain(batch[i]) for role, i in columns.roles.items()}
                    done += len(batch)
                    yield Batch(cells, np.arange(done - len(batch), done) + 1, (number + 1) / file.num_record_batches)

    return Source(columns, lambda notes: at_least(BATCH, batches(notes)))


def _renamed(names: list[str], schema: Schema) -> list[str]:
    if schema.names and len(schema.names) != len(names):
        raise AceformerError(f"it has {len(names)} columns, but --columns gives {len(schema.names)}. {NAME_THEM}")
    return list(schema.names or names)


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A typed column as numbers, time stamps or text, which is all that the parsers know."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        return cells
    if pa.types.is_boolean(kind):
        return cells.cast(pa.int8())
    if pa.types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())
    try:
        return pc.cast(cells, pa.string())
    except pa.ArrowException as error:
        raise AceformerError(f"a column holds {kind}, which is neither a number nor a time. {NAME_THEM}") from error
