"""A file's bytes to text: out of an archive, in its encoding, and out of JSON, a workbook or a web page."""

import gzip
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from html.parser import HTMLParser
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from aceformer.errors import AceformerError, listing, quoted
from aceformer.market.read import limits
from aceformer.market.read.limits import MAX_COLUMNS, MAX_HEAD, MAX_LINE, MAX_SHEET_ROWS, OPENING_ROWS
from aceformer.progress import Progress

Blocks = Callable[[], Iterator[tuple[str, float]]]  # yields whole lines, with the share read so far
BLOCK = 1 << 21  # characters parsed at a time
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "gb18030"]
ASCII = bytes(range(128))
PLAIN = b"\t\r\n" + ASCII[32:127]
JSON = re.compile(r'\ufeff?\s*(\[\s*[\[{\]]|\{\s*"|\[\s*"?\d.*\]\s*\n)')
HTML = re.compile(r"<(html|table)\b", re.IGNORECASE)

GZIP, ZIP, PARQUET, FEATHER, OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"ARROW1", b"\xd0\xcf\x11\xe0"
OTHER_WORKBOOK = "it is a workbook of a kind that is not read (such as .xls or .ods). Save it as .xlsx or CSV."

Table = Iterable[Iterable[Any]]
NO_SEPARATORS = str.maketrans('\t\r\n"', "    ")


class Text(NamedTuple):
    """A file's table as lines of separated cells, so that the rules for text apply to every kind of file."""

    blocks: Blocks
    lines: Sequence[int] = ()  # of a web page: where in the file each of these lines begins


def text_of(path: Path, head: bytes, encoding: str | None, begins: Callable[[str], bool], progress: Progress) -> Text:
    """`head` is the file's first bytes. `begins` tells whether the wanted table begins in a workbook's sheet."""
    if head.startswith(ZIP):
        return Text(_blocks_of(_workbook_text(path, begins)))
    encoding = encoding or encoding_of(head)

    def blocks() -> Iterator[tuple[str, float]]:
        with opened(path) as (stream, share), io.TextIOWrapper(stream, encoding, errors="replace") as file:
            while text := file.read(BLOCK):
                yield text + file.readline(MAX_LINE + 1), share()

    def document() -> Iterator[str]:
        size = 0
        for text, share in blocks():
            size += len(text)
            limits.check_document(max(size, size / share / 1.5))  # the part read so far shows how long the whole is
            yield text
            progress(share)

    start = head.decode(encoding, "replace")
    if JSON.match(start):
        return Text(_blocks_of(_json_text("".join(document()))))
    tag = HTML.search(start)
    before = start[: tag.start()].lstrip("\ufeff \t\r\n") if tag else ""
    if tag and (before.startswith("<") or not before.rpartition("\n")[2].strip()):  # not markup within a cell
        page = _Page()
        for text in document():
            page.feed(text)
        if page.in_table:
            raise AceformerError("it ends in the middle of a table, so it was cut short. Export it again.")
        if page.rows:
            return Text(_blocks_of(_text([" ".join(cell.split()) for cell in row] for row in page.rows)), page.lines)
    return Text(blocks)


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """The file's bytes, and a function that gives the share read. An .xlsx workbook is a zip, and stays packed."""
    with readable(), ExitStack() as stack:
        if path.exists() and not path.is_file():
            raise AceformerError("it is a folder or a stream. Give a file.")
        raw = stack.enter_context(path.open("rb"))
        size, magic = max(path.stat().st_size, 1), raw.peek(4)
        stream: IO[bytes] = raw
        if magic.startswith(OLD_EXCEL):
            raise AceformerError(OTHER_WORKBOOK)
        if magic.startswith(GZIP):
            stream = stack.enter_context(gzip.open(raw))  # type: ignore[arg-type]
        elif magic.startswith(ZIP):
            archive = stack.enter_context(zipfile.ZipFile(raw))
            if "xl/workbook.xml" in archive.namelist():
                unpacked = sum(member.file_size for member in archive.infolist())
                limits.check_expansion(size, unpacked)
                limits.check_document(unpacked)
                raw.seek(0)
            else:
                stream = stack.enter_context(archive.open(_only_table(archive.namelist())))

        def share() -> float:
            limits.check_expansion(raw.tell(), stream.tell())
            return min(raw.tell() / size, 1.0)

        yield stream, share


@contextmanager
def readable() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        if reason := getattr(error, "strerror", None):
            raise AceformerError(f"cannot read it: {reason}. Check the path.") from error
        if isinstance(error, UnicodeError):
            raise AceformerError(f"it is not in that encoding ({quoted(error)}). Give another --encoding.") from error
        raise AceformerError(f"it is damaged or incomplete ({quoted(error)}). Export or download it again.") from error


def _only_table(members: list[str]) -> str:
    if {"[Content_Types].xml", "content.xml"} & set(members):
        raise AceformerError(OTHER_WORKBOOK)
    files = [name for name in members if not name.endswith("/") and not re.search(r"(^|/)(\.|__MACOSX)", name)]
    tables = [name for name in files if name.lower().endswith((".csv", ".tsv"))] or files  # HistData adds a .txt report
    if len(tables) != 1:
        raise AceformerError(f"the archive holds {len(tables)} tables. Unpack it and give one of them.")
    return tables[0]


def encoding_of(head: bytes) -> str:
    if head and not head.lstrip(PLAIN):  # most files, which need not wait for chardet's tables
        return "utf-8"
    import chardet

    telling = len(head) - len(head.lstrip(ASCII)) + 100  # more rows of digits would drown a header's few letters
    if encoding := chardet.detect(head, max_bytes=telling, include_encodings=ENCODINGS)["encoding"]:
        return encoding
    raise AceformerError("it is not text in a usual encoding. Give a table, or name its encoding with --encoding.")


def _blocks_of(text: str) -> Blocks:
    def blocks() -> Iterator[tuple[str, float]]:
        start = 0
        while start < len(text):
            end = text.find("\n", start + BLOCK) + 1 or len(text)
            yield text[start:end], end / len(text)
            start = end

    return blocks


def _json_text(text: str) -> str:
    """Rows as lists or as objects, or columns, at any depth of the document; or one row a line."""
    text, documents, position = text.lstrip("\ufeff").strip(), [], 0
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)  # numbers keep their digits
    try:
        while position < len(text):
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
            while text[position : position + 1].isspace():
                position += 1
        tables = list(_tables(documents if len(documents) > 1 else documents[0]))
        if len(tables) != 1:
            raise AceformerError(f"the JSON holds {len(tables)} tables. Save the rows of one as a list of their own.")
        return _text(tables[0])
    except (json.JSONDecodeError, RecursionError) as error:
        raise AceformerError(f"it is damaged or incomplete JSON ({quoted(error)}). Download it again.") from error


def _workbook_text(path: Path, begins: Callable[[str], bool]) -> str:
    """The one sheet in whose first rows the wanted table `begins`."""
    import openpyxl

    try:
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),  # about styles, which are not read
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            found = [sheet for sheet in sheets if begins(_sheet_text(sheet, MAX_HEAD + OPENING_ROWS))] or sheets[:1]
            if len(found) > 1:
                titles = listing([sheet.title for sheet in found])
                raise AceformerError(f"several of its sheets hold a table ({titles}). Save one of them alone.")
            return _sheet_text(found[0], MAX_SHEET_ROWS)
    except (AceformerError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise AceformerError(f"it is a damaged workbook ({quoted(error)}). Save it again, or as CSV.") from error


def _sheet_text(sheet: Any, most: int) -> str:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = [row[: MAX_COLUMNS + 1] for row in islice(sheet.values, most)]
    width = max(map(len, rows), default=0)
    if width == 1:  # a text file that was opened with the wrong separator
        return "".join(f"{row[0] or ''}\n" for row in rows if row)
    return _text([*row, *[None] * (width - len(row))] for row in rows)


def _text(table: Table) -> str:
    return "".join(
        "\t".join("" if cell is None else str(cell).translate(NO_SEPARATORS) for cell in row) + "\n" for row in table
    )


def _tables(node: Any) -> Iterator[Table]:
    """Each with a first row of names, where the document has them."""
    if isinstance(node, list) and node:
        if all(isinstance(row, list) for row in node):
            yield node
        elif all(isinstance(row, dict) for row in node):
            yield from _tables(node[0]) if len(node) == 1 else [_records(node)]
    elif isinstance(node, dict):
        columns = {name: cells for name, cells in node.items() if isinstance(cells, list) and _are_plain(cells)}
        nested = [part for part in node.values() if isinstance(part, dict) and _are_plain(list(part.values()))]
        if "columns" in columns and isinstance(node.get("data"), list):  # pandas' "split"
            rows = zip(columns.get("index", range(len(node["data"]))), node["data"], strict=False)
            yield [["", *node["columns"]], *([time, *row] for time, row in rows if isinstance(row, list))]
        elif len(columns) > 1 and len(set(map(len, columns.values()))) == 1:
            yield [list(columns), *zip(*columns.values(), strict=True)]
        elif len(nested) == len(node) > 1:  # by time and then column, or the other way round
            if not next(iter(node))[:1].isdigit():
                node = {time: {name: part.get(time) for name, part in node.items()} for time in nested[0]}
            yield _records([{"": time} | row for time, row in node.items()])
        else:
            for name, part in node.items():
                yield from _tables(part) if name != "schema" else ()  # pandas' "table" describes its columns there


def _records(rows: list[dict[str, Any]]) -> Table:
    """{"bid": {"o": 1}} gives a column "bid o"."""
    flat = [dict(_flattened(row)) for row in rows]
    names = list(dict.fromkeys(name for row in flat for name in row))[: MAX_COLUMNS + 1]
    return [names, *([row.get(name) for name in names] for row in flat)]


def _flattened(row: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for name, cell in row.items():
        yield from _flattened(cell, f"{above}{name} ") if isinstance(cell, dict) else [(above + name, cell)]


def _are_plain(cells: list[Any]) -> bool:
    return bool(cells) and not any(isinstance(cell, list | dict) for cell in cells)


class _Page(HTMLParser):
    """The cells that a browser shows. MetaTrader 5 hides one with the comment in each position's row."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.lines: list[int] = []  # where each begins
        self.in_table = self._in_cell = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.rows.append([])
            self.lines.append(self.getpos()[0])
            self.in_table, self._in_cell = True, False
        elif tag in ("td", "th") and self.rows:
            self._in_cell = "hidden" not in (dict(attrs).get("class") or "").split()
            if self._in_cell:
                self.rows[-1].append("")

    def handle_endtag(self, tag: str) -> None:
        self._in_cell &= tag not in ("td", "th", "tr", "table")
        self.in_table &= tag not in ("table", "body", "html")

    def handle_data(self, data: str) -> None:
        if self._in_cell:
            self.rows[-1][-1] += data
