"""Where the table lies in a text: one search for the separator and the header, for bars, calendars and histories."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError, quoted
from aceformer.market.read.columns import NAME_THEM, Columns, find_columns, known_roles
from aceformer.market.read.limits import MAX_HEAD, OPENING_ROWS
from aceformer.market.read.rows import AmbiguousError
from aceformer.market.read.vocabulary import CELLS, HEADERLESS, SEPARATORS
from aceformer.market.read.wide import paired_names, wide_columns

NUMBER = re.compile(r"\W{0,2}(\w{0,2}\$ ?)?\d[\d.,'\s]*(e[-+]?\d+)?\W?\w{0,3}", re.IGNORECASE)
TITLES = 3  # lines above a header that may look like rows. After more, it is that of a second export, appended


@dataclass(frozen=True)
class Layout:
    """How to read a text's lines as the rows of its table."""

    separator: str
    skip: int  # lines above the first row
    columns: Columns
    headerless: bool = False  # the names are a guess, so the values must bear them out


class Schema(ABC):
    """One kind of table: what its rows and its header look like, and which column is which.

    A source that is opened with it takes every container, encoding, separator and title that any other kind does.
    """

    head = MAX_HEAD  # the table must begin within so many lines
    encoding: str | None = None
    names: tuple[str, ...] | None = None  # in place of those that the source has

    @abstractmethod
    def is_row(self, cells: list[str]) -> bool:
        """Whether these plainly hold data."""

    @abstractmethod
    def known_names(self, cells: list[str]) -> int:
        """How many of these name a column; 0 if they can be no header."""

    @abstractmethod
    def layout(self, head: "Head") -> Layout:
        """It raises if the head shows no such table."""

    def columns(self, names: Sequence[str], first_row: Sequence[str]) -> Columns:
        """All of them, under their positions, but for lists and records, which have no text."""
        plain = (i for i, cell in enumerate(first_row) if self.known_names([names[i]]) or cell[:1] not in ("[", "{"))
        return Columns(tuple(names), {str(i): i for i in plain})

    def begins(self, text: str) -> bool:
        """Whether such a table begins in this text, which picks a workbook's sheet."""
        try:
            return bool(self.layout(find_head(text, self)))
        except AceformerError:
            return False


class Head:
    """A text's first lines, split at one separator."""

    def __init__(self, lines: list[str], separator: str, schema: Schema) -> None:
        self.lines, self.separator, self._schema = lines, separator, schema
        self.rows = [split_line(line, separator) for line in lines]
        self.data = [i for i, row in enumerate(self.rows) if schema.is_row(row)]

    @cached_property
    def header(self) -> int | None:
        """Of the lines above the table's rows, the first with the most known names."""
        end = self._schema.head
        if self.data:
            whole = [i for i in self.data if len(self.rows[i]) == len(self.rows[self.data[-1]])]
            end = min(end, whole[: TITLES + 1][-1])
        known = {i: self._schema.known_names(row) for i, row in enumerate(self.rows[:end]) if i not in self.data}
        return max(known, key=known.__getitem__) if any(known.values()) else None

    def proof(self) -> float:
        """How well the header shows this to be the separator."""
        if (self.separator == " " and not self.data) or self.header is None:
            return 0
        names, below = self.rows[self.header], self.rows[self.header + 1 :]
        known = self._schema.known_names(names)
        if self.separator != " ":
            return known if any(len(row) >= known for row in below) else 0
        # Titles and names hold spaces too, so any other separator's header counts for more.
        one_name = known < 2 or self._schema.known_names([self.lines[self.header]])
        return 0.5 if not one_name and any(len(self.rows[i]) == len(names) for i in self.data) else 0


def find_head(text: str, schema: Schema) -> Head:
    """By the separator that gives the best header, or else the most rows. Of two that fit alike, the earlier."""
    count = schema.head + OPENING_ROWS
    lines = text.split("\n", count)[:count]
    text = "".join(lines)
    heads = [Head(lines, separator, schema) for separator in SEPARATORS if separator in text or separator == ","]
    most = max(len(head.data) for head in heads)

    def fit(head: Head) -> tuple[float, bool, bool]:
        # A wrong separator can win by a few rows: it may find "data" in titles and in `null` rows.
        split = sum(len(head.rows[i]) > 1 for i in head.data if head.separator != " ")
        return head.proof(), 2 * len(head.data) > most, 2 * split > most

    head = max(heads, key=fit)
    filled = [(line, row) for line, row in zip(lines, head.rows, strict=True) if line.strip()]
    wrapped = all(re.fullmatch(r'".*[,;\t].*"\W*', line) and len(split_line(line, ",")) == 1 for line, _ in filled[:3])
    if filled and wrapped and not any(len(head.rows[i]) > 1 for i in head.data) and not schema.is_row(filled[0][1]):
        raise AceformerError(
            "each line is wrapped in quotes as one field, as when a spreadsheet opens a file with the wrong separator "
            "and saves it. Export or download it again."
        )
    return head


def split_line(line: str, separator: str) -> list[str]:
    """One line at a time, so that a stray quote swallows no other."""
    if '"' not in line and separator != " " and line.strip(" "):  # most lines
        return [field.strip() for field in line.split(separator)]
    try:
        fields = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise AceformerError(f"{quoted(line)} is no row of a table ({quoted(error)}).") from error
    return [field.strip() for field in fields]


class PriceSchema(Schema):
    """Bars and ticks."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self.encoding, self.names = options, options.encoding, options.columns

    def is_row(self, cells: list[str]) -> bool:
        """A time and a number at least."""
        with_digits = (cell for cell in cells if re.search(r"\d", cell))
        if not (next(with_digits, None) and next(with_digits, None)):
            return False
        return any(map(NUMBER.fullmatch, cells)) and not self.known_names(cells[:2])

    def known_names(self, cells: list[str]) -> int:
        words = [cell for cell in cells if not cell[:1].isdigit()]
        roles = known_roles(words) if words else set()
        return len(roles) if roles & {"close", "price", "bid"} and (len(roles) > 1 or cells[0] == "") else 0

    def columns(self, names: Sequence[str], first_row: Sequence[str]) -> Columns:
        return wide_columns(names, first_row, self._options) or find_columns(names, first_row, self._options)

    def layout(self, head: Head) -> Layout:
        if not head.data or head.data[0] >= MAX_HEAD:
            raise self._no_table(head.lines)
        rows, header = head.rows, head.header
        paired = None
        if header is not None and not self.names and (found := _two_headers(head, header)):
            header, paired = found
        data = [i for i in head.data if header is None or i > header]
        if not data:
            raise AmbiguousError("it has a header but no rows.")
        first = rows[data[0]]
        if header is None:  # a line of as many words as there are fields is a header, known or not
            header = next((i for i in range(data[0]) if sum(map(bool, rows[i])) >= max(_filled(first) - 1, 2)), None)

        if self.names:
            names, source = list(self.names), "--columns gives"
        elif header is not None:
            names, source = paired or rows[header], f"the header in line {header + 1} has"
        else:
            names, source = _headerless([rows[i] for i in data[:OPENING_ROWS]]), "its layout has"
        if _filled(first) > len(names) or _filled(names) > len(first):
            raise AceformerError(
                f"line {data[0] + 1} has {len(first)} fields, but {source} {len(names)} names. "
                f"If decimal commas have split the numbers, export the file again. Otherwise: {NAME_THEM}"
            )
        columns = self.columns((names + [""] * len(first))[: len(first)], first)
        # The table begins with the first row that has a time: after rows of tickers or units, and before `null` rows.
        below = range(data[0] if header is None else header + 1, len(rows))
        time = columns.roles["time"]
        skip = next((i for i in below if re.search(r"\d", "".join(rows[i][time : time + 1]))), data[0])
        return Layout(head.separator, skip, columns, headerless=header is None and not self.names)

    def _no_table(self, lines: list[str]) -> AmbiguousError:
        filled = [line for line in lines if line.strip()]
        if not filled:
            return AmbiguousError("the file is empty.")
        if any(self.known_names(split_line(filled[-1], separator)) for separator in SEPARATORS):
            return AmbiguousError("it has a header but no rows.")
        return AmbiguousError(
            f"no rows with a time and a price were found in the first {MAX_HEAD} lines. It begins {quoted(filled[0])}. "
            "Give a table whose fields are separated by commas, semicolons, tabs, bars or spaces."
        )


def _two_headers(head: Head, header: int) -> tuple[int, list[str]] | None:
    """The second line of a wide table's header, of which line number `header` is one, and the columns' names."""
    for upper in (header, header - 1):
        if 0 <= upper < len(head.rows) - 1 and (names := paired_names(*head.rows[upper : upper + 2])):
            return upper + 1, names
    return None


def _filled(row: list[str]) -> int:
    """The number of fields up to the last one that is not empty."""
    return max((i + 1 for i, field in enumerate(row) if field), default=0)


def _headerless(rows: list[list[str]]) -> list[str]:
    for layout in HEADERLESS:
        names, _, kinds = zip(*(field.partition(":") for field in layout.split()), strict=True)
        fitting = [
            _filled(row) == len(names)
            and all(re.fullmatch(CELLS[kind or "number"], cell.lower()) for kind, cell in zip(kinds, row, strict=False))
            for row in rows
        ]
        if 2 * sum(fitting) > len(rows):  # a damaged row is named later, by its line
            return list(names)
    raise AceformerError(
        f"it has no header, and the {len(rows[0])} fields of {quoted(','.join(rows[0]))} could mean several things. "
        + NAME_THEM
    )
