"""Text files, archives, Parquet files and DataFrames, each as batches of the cells that are needed."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aceformer.errors import AceformerError
from aceformer.market.columns import NAME_THEM, Columns, known_roles
from aceformer.market.layout import Layout, Schema
from aceformer.market.limits import MAX_LINE
from aceformer.market.notes import Notes, quoted

BLOCK = 1 << 21  # characters parsed at a time
BATCH = 1 << 16  # rows of a Parquet file at a time
GZIP, ZIP, PARQUET, OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251"]
WORKBOOK = "it is a spreadsheet workbook (such as Excel's .xlsx), whatever its name says. Save it as CSV."


class Batch(NamedTuple):
    cells: dict[str, pa.Array]  # by role
    lines: np.ndarray  # where each row is in the source, from 1
    progress: float  # the share of the source read with this batch

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch({role: cells.take(rows) for role, cells in self.cells.items()}, self.lines[rows], self.progress)


@dataclass(frozen=True)
class Source:
    columns: Columns
    batches: Callable[[Notes], Iterator[Batch]]  # each call starts again from the top
    layout: Layout | None = None  # of a text file

    def notes(self) -> Notes:
        return Notes("line" if self.layout else "row")


def file_source(path: Path, schema: Schema) -> Source:
    with _opened(path) as (stream, _):
        head = stream.read(MAX_LINE)
    if head.startswith(PARQUET):
        return _parquet_source(path, schema)
    encoding = encoding_of(head)

    def blocks() -> Iterator[tuple[str, float]]:
        with _opened(path) as (stream, progress), io.TextIOWrapper(stream, encoding, errors="replace") as file:
            while text := file.read(BLOCK):
                yield text + file.readline(MAX_LINE + 1), progress()

    return text_source(blocks, schema)


def text_source(blocks: Callable[[], Iterator[tuple[str, float]]], schema: Schema) -> Source:
    """`blocks` yields whole lines, with the share read so far."""
    head = next(blocks(), ("", 1))[0].replace("\ufeff", "")
    check_line_length(head, 1)
    layout = schema.layout(head)

    def batches(notes: Notes) -> Iterator[Batch]:
        line = 1
        for text, progress in blocks():
            if batch := parse_block(text, line, layout, notes):
                yield batch._replace(progress=progress)
            line += text.count("\n")

    return Source(layout.columns, batches, layout)


def frame_source(frame: pd.DataFrame, schema: Schema) -> Source:
    if not isinstance(frame, pd.DataFrame):
        raise AceformerError(f"it is a {type(frame).__name__}. Give a pandas DataFrame with a time and a close.")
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


def encoding_of(head: bytes) -> str:
    """A codec that can begin in the middle of the file. A byte-order mark stays in the text."""
    end = head.rfind(b"\n")  # a cut through a character would rule out the right codec
    head = head[: end + end % 2] if end > 0 else head
    matches = charset_normalizer.from_bytes(head, threshold=10, cp_isolation=ENCODINGS)
    # Its ranking goes by how much the text looks like prose, which says little about a table of numbers.
    match = max(matches, key=lambda each: each.encoding == "utf_8" and b"\0" not in head, default=None)
    if match is None or head.startswith(OLD_EXCEL):
        raise AceformerError(WORKBOOK if head.startswith(OLD_EXCEL) else "it is not text. Give a CSV or Parquet file.")
    return match.encoding + ("_le" if head[:1] == b"\xff" else "_be") * (match.encoding in ("utf_16", "utf_32"))


def check_line_length(text: str, first_line: int) -> None:
    start = 0
    while len(text) - start > MAX_LINE:
        end = text.rfind("\n", start, start + MAX_LINE + 1)
        if end < 0:
            line = first_line + text.count("\n", 0, start)
            raise AceformerError(f"line {line} is longer than the limit of {MAX_LINE:,} characters. Is this a table?")
        start = end + 1


def parse_block(text: str, first_line: int, layout: Layout, notes: Notes) -> Batch | None:
    """Split whole lines into cells, leaving out those above the table."""
    check_line_length(text, first_line)
    if (above := layout.skip + 1 - first_line) > 0:
        text, first_line = "".join(text.split("\n", above)[above:]), layout.skip + 1
    text = text.replace("\ufeff", "")
    if layout.separator == " ":
        text = re.sub(r"(?m)^ +| +$| +(?= )", "", text)
    elif f'{layout.separator} "' in text:
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    if not text or text.isspace():
        return None
    text += "\n" * (text[-1] != "\n")
    misfits: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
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


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """The file's bytes, unpacked, and a function that gives the share read."""
    with _readable(), ExitStack() as stack:
        if path.exists() and not path.is_file():
            raise AceformerError("it is a folder or a stream. Give a file.")
        raw = stack.enter_context(path.open("rb"))
        size, magic = max(path.stat().st_size, 1), raw.peek(4)
        stream: IO[bytes] = raw
        if magic.startswith(GZIP):
            stream = stack.enter_context(gzip.open(raw))  # type: ignore[arg-type]
        elif magic.startswith(ZIP):
            archive = stack.enter_context(zipfile.ZipFile(raw))
            stream = stack.enter_context(archive.open(_only_table(archive.namelist())))
        yield stream, lambda: min(raw.tell() / size, 1.0)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        if reason := getattr(error, "strerror", None):
            raise AceformerError(f"cannot read it: {reason}. Check the path.") from error
        raise AceformerError(f"it is damaged or incomplete ({quoted(error)}). Export or download it again.") from error


def _only_table(members: list[str]) -> str:
    if {"[Content_Types].xml", "content.xml"} & set(members):
        raise AceformerError(WORKBOOK)
    files = [name for name in members if not name.endswith("/") and not re.search(r"(^|/)(\.|__MACOSX)", name)]
    tables = [name for name in files if name.lower().endswith((".csv", ".tsv"))] or files  # HistData adds a .txt report
    if len(tables) != 1:
        raise AceformerError(f"the archive holds {len(tables)} tables. Unpack it and give one of them.")
    return tables[0]


def _parquet_source(path: Path, schema: Schema) -> Source:
    import pyarrow.parquet

    with _readable(), pyarrow.parquet.ParquetFile(path) as file:
        stored = file.schema_arrow.names
        first = next(file.iter_batches(1), None)
        first_row = [str(column[0]) for column in first.columns] if first else [""] * len(stored)
    columns = schema.columns(_renamed(stored, schema), first_row)

    def batches(_: Notes) -> Iterator[Batch]:
        done = 0
        with _readable(), pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(BATCH, columns=[stored[i] for i in set(columns.roles.values())]):
                cells = {role: _plain(batch[stored[i]]) for role, i in columns.roles.items()}
                done += len(batch)
                yield Batch(cells, np.arange(done - len(batch), done) + 1, done / file.metadata.num_rows)

    return Source(columns, batches)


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


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):  # Arrow would write an exponent
        return pa.array(np.char.mod("%.6f", cells.to_numpy(zero_copy_only=False)), pa.string())
    cells = cells if pa.types.is_string(cells.type) else cells.cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells
