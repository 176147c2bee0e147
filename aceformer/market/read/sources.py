"""Any file or DataFrame as a source of batches of cells. A file's content tells its kind, never its name."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aceformer.errors import AceformerError, quoted
from aceformer.market.read import limits
from aceformer.market.read.columns import NAME_THEM, Columns, known_roles
from aceformer.market.read.files import FEATHER, PARQUET, Text, opened, readable, text_of
from aceformer.market.read.layout import Layout, Schema, find_head, split_line
from aceformer.market.read.limits import MAX_LINE, MAX_TEXT_LINES
from aceformer.market.read.rows import Notes
from aceformer.market.read.wide import paired_names
from aceformer.progress import Progress, silent

BATCH = 1 << 16  # rows of a file at a time


class Row(NamedTuple):
    """One line of a table as text."""

    line: int  # from 1; 0 for the names of a table whose columns have types
    cells: list[str]
    progress: float = 1.0  # the share of the source read with it


class Batch(NamedTuple):
    """Many rows' cells, as they are stored."""

    cells: dict[str, pa.Array]  # by role
    lines: np.ndarray  # where each row is in the source, from 1
    progress: float  # the share of the source read with this batch

    def take(self, rows: np.ndarray) -> "Batch":
        """The `rows` rise. Consecutive numbers need no copy; text gets one, as its readers go through whole buffers."""
        whole = len(rows) and rows[-1] - rows[0] == len(rows) - 1
        taken = {
            role: cells.slice(rows[0], len(rows)) if whole and pa.types.is_primitive(cells.type) else cells.take(rows)
            for role, cells in self.cells.items()
        }
        return Batch(taken, self.lines[rows], self.progress)

    def dated(self) -> np.ndarray:
        """Which rows may have a time, unlike an empty row, a repeated header or a footer."""
        cells = self.cells["time"]
        if pa.types.is_string(cells.type):
            cells = pc.match_substring_regex(cells, r"\d")
            return cells.fill_null(False).to_numpy(zero_copy_only=False)
        return cells.is_valid().to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class TableSource:
    """An opened table. Long ones are read in batches, and irregular ones row by row."""

    columns: Columns
    batches: Callable[[Notes], Iterator[Batch]]  # each call starts again from the top
    layout: Layout | None = None  # of a text file
    text: Text | None = None

    def notes(self) -> Notes:
        return Notes("line" if self.layout else "row")

    def rows(self) -> Iterator[Row]:
        """Every line, the titles and the header too, each of any width."""
        if self.text and self.layout:
            count = 0
            for text, progress in self.text.blocks():
                _check_line_length(text, count + 1)
                for line in text.replace("\ufeff", "").removesuffix("\n").split("\n"):
                    number = self.text.lines[count] if self.text.lines else count + 1
                    yield Row(number, split_line(line, self.layout.separator), progress)
                    count += 1
            return
        yield Row(0, list(self.columns.names))
        for batch in self.batches(self.notes()):
            stored = {position: _texts(batch.cells[role]) for role, position in self.columns.roles.items()}
            columns = [stored.get(position, [""] * len(batch.lines)) for position in range(len(self.columns.names))]
            for number, *cells in zip(batch.lines.tolist(), *columns, strict=True):
                yield Row(number, cells, batch.progress)


def joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    cells = {role: pa.concat_arrays([batch.cells[role] for batch in batches]) for role in batches[0].cells}
    return Batch(cells, np.concatenate([batch.lines for batch in batches]), batches[-1].progress)


def at_least(count: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Small batches joined, since the first must show what the source holds."""
    held: list[Batch] = []
    rows = 0
    for batch in batches:
        if len(batch.lines):
            held.append(batch)
        rows += len(batch.lines)
        if rows >= count:
            yield joined(held)
            held, rows = [], 0
    if held:
        yield joined(held)


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):  # Arrow would write an exponent
        return pa.array(np.char.mod("%.6f", cells.to_numpy(zero_copy_only=False)), pa.string())
    cells = cells if pa.types.is_string(cells.type) else cells.cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells


def file_source(path: Path, schema: Schema, progress: Progress = silent) -> TableSource:
    """`progress` is told of a document that must be read whole before its table is known."""
    with opened(path) as (stream, _):
        head = stream.read(MAX_LINE)
    if head.startswith(PARQUET):
        return _parquet_source(path, schema)
    if head.startswith(FEATHER):
        return _feather_source(path, schema)
    return text_source(text_of(path, head, schema.encoding, schema.begins, progress), schema)


def text_source(whole: Text, schema: Schema) -> TableSource:
    head = next(whole.blocks(), ("", 1))[0].replace("\ufeff", "")
    _check_line_length(head, 1)
    layout = schema.layout(find_head(head, schema))

    def batches(notes: Notes) -> Iterator[Batch]:
        line, rows = 1, 0
        for text, progress in whole.blocks():
            if batch := parse_block(text, line, layout, notes):
                rows += len(batch.lines) - batch.cells["time"].null_count
                lines = np.array(whole.lines)[batch.lines - 1] if whole.lines else batch.lines
                yield Batch(batch.cells, lines, progress)
            line += text.count("\n")
            limits.check_skipped(line - 1 - rows, rows)

    return TableSource(layout.columns, batches, layout, whole)


def _check_line_length(text: str, first_line: int) -> None:
    start = 0
    while len(text) - start > MAX_LINE:
        end = text.rfind("\n", start, start + MAX_LINE + 1)
        if end < 0:
            line = first_line + text.count("\n", 0, start)
            raise AceformerError(f"line {line} is longer than the limit of {MAX_LINE:,} characters. Is this a table?")
        start = end + 1


def parse_block(text: str, first_line: int, layout: Layout, notes: Notes) -> Batch | None:
    """Split whole lines into cells, leaving out those above the table."""
    _check_line_length(text, first_line)
    if (above := layout.skip + 1 - first_line) > 0:
        text, first_line = "".join(text.split("\n", above)[above:]), layout.skip + 1
    text = text.replace("\ufeff", "")
    if layout.separator == " ":
        text = re.sub(r"(?m)^ +| +$| +(?= )", "", text)
    elif f'{layout.separator} "' in text:
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    if not text or text.isspace():
        return None
    if not text.endswith("\n"):
        text += "\n"
    misfits: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
        if len(misfits) > MAX_TEXT_LINES:  # each costs a call of this function
            return "error"
        is_data = re.search(rf'(^|{re.escape(layout.separator)})[\s"$]*\d', row.text) and row.text[0] != "#"
        return "error" if is_data and (row.actual_columns > 1 or not row.text[0].isalpha()) else "skip"

    names = [str(position) for position in range(len(layout.columns.names))]
    wanted = {names[position]: pa.string() for position in layout.columns.roles.values()}
    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=wanted, include_columns=list(wanted), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        table = None
    lines = np.arange(first_line, first_line + text.count("\n"))
    if len(misfits) > MAX_TEXT_LINES:
        problem = f"more than {MAX_TEXT_LINES:,} lines from here on are no rows of the table, which is the limit."
        raise notes.error(lines[misfits[0].number - 1], f"{problem} Delete them, or export the file again.")
    if '"' in text and (table is None or len(table) + len(misfits) != len(lines)):
        unclosed = next((i for i, line in enumerate(text.split("\n")) if line.count('"') % 2), None)
        if unclosed is not None:
            raise notes.error(lines[unclosed], "a quote is not closed, or a cell holds a line break. Mend that line.")
    if table is None and misfits:
        row = misfits[-1]
        raise notes.error(
            lines[row.number - 1],
            f"it has {row.actual_columns} fields where the table has {len(names)}: {quoted(row.text)}. "
            "Mend or delete that line.",
        )
    if table is None or len(table) + len(misfits) != len(lines):
        raise notes.error(first_line, "from here on the quotes do not pair up. Export the file again.")
    if misfits:
        notes.count("text", lines[[row.number - 1 for row in misfits if re.search(r"\w", row.text)]])
        lines = np.delete(lines, [row.number - 1 for row in misfits])
    if not len(lines):
        return None
    return Batch({role: table[names[i]].chunk(0) for role, i in layout.columns.roles.items()}, lines, 1.0)


def frame_source(frame: pd.DataFrame | pd.Series, schema: Schema) -> TableSource:
    """A Series holds closes, and so does a table with a column for each "Ticker", such as yfinance's `["Close"]`."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("close")
    if not isinstance(frame, pd.DataFrame):
        raise AceformerError(f"it is a {type(frame).__name__}. Give a pandas DataFrame.")
    levels = [[str(name) for name in frame.columns.get_level_values(i)] for i in range(frame.columns.nlevels)]
    if list(frame.columns.names) == ["Ticker"]:
        levels.insert(0, ["Close"] * len(levels[0]))
    paired = paired_names(*levels) if len(levels) == 2 else None
    names = _renamed(paired or max(levels, key=lambda level: len(known_roles(level))), schema)  # beside one ticker's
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
    return TableSource(columns, lambda _: iter([Batch(cells, np.arange(1, len(frame) + 1), 1.0)] if len(frame) else []))


def _parquet_source(path: Path, schema: Schema) -> TableSource:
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

    return TableSource(columns, batches)


def _feather_source(path: Path, schema: Schema) -> TableSource:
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

    return TableSource(columns, lambda notes: at_least(BATCH, batches(notes)))


def _texts(cells: pa.Array) -> list[str]:
    """Each with all its digits, and a missing one empty."""
    if pa.types.is_timestamp(cells.type):
        return ["" if time is pd.NaT else str(time) for time in cells.to_pandas()]
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy(zero_copy_only=False)
        return ["" if np.isnan(number) else np.format_float_positional(number, trim="-") for number in numbers]
    return [cell.strip() for cell in as_text(cells).to_pylist()]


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
