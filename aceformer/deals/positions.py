"""Open positions, from a table that someone typed or a broker's report, and which symbol's bars each belongs to."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from aceformer.config.reading import ReadOptions
from aceformer.deals import vocabulary as words
from aceformer.deals.cells import AMOUNT, NONZERO
from aceformer.deals.join import same_symbols
from aceformer.deals.read import frame_rows, report_source
from aceformer.deals.tables import DIGIT, NUMBER, Roles, key_of, roles_of
from aceformer.errors import AceformerError, listing, naming, quoted
from aceformer.market.instrument import named
from aceformer.market.names import matching, simplified
from aceformer.market.read.bars import DEFAULTS
from aceformer.market.read.columns import Columns
from aceformer.market.read.layout import Head, Layout, Schema, find_head
from aceformer.market.read.numbers import decimal_evidence, parse_numbers
from aceformer.market.read.rows import Notes
from aceformer.market.read.sources import Row
from aceformer.notices import Code, Notice

MOST_POSITIONS = 10_000
NUMBERS = ("entry", "stop", "target", "lots", "lot_size")
KNOWN = {name for names in (*words.OPEN_NAMES.values(), words.OPEN_SIDE_NAMES) for name in names.split()}
SHARE_CLASS = re.compile(r"[._ -]([A-Z])(?![A-Za-z\d])")  # the B of BRK.B
EXAMPLE = "symbol,side,lots,entry,stop,target"


class OpenPosition(NamedTuple):
    """As its source states it."""

    symbol: str
    direction: int  # 1 or -1
    lots: float
    lot_size: float | None  # the units in one of those, if the source tells
    entry: float | None
    stop: float | None
    target: float | None
    place: str  # in the source, for messages


class Holdings(NamedTuple):
    positions: list[OpenPosition]
    name: str  # of their source, for messages
    notices: Sequence[Notice] = ()


class _Table(NamedTuple):
    title: str
    header: list[str]
    body: list[Row]

    @property
    def keys(self) -> list[str]:
        return list(map(key_of, self.header))

    def roles(self) -> Roles:
        """Of the columns that may hold the side, it is the one with the most sides."""
        keys, roles = self.keys, {}
        cells = {
            at: [_cell(row, at).lower() for row in self.body]
            for at, key in enumerate(keys)
            if key in words.OPEN_SIDE_NAMES.split()
        }
        sides = {at: sum(cell in words.OPEN_SIDES for cell in own) for at, own in cells.items()}
        likely = [at for at in sides if sides[at] or not (keys[at] == "position" or words.NO_SIDES & set(cells[at]))]
        if likely:
            roles["side"] = at = max(likely, key=sides.__getitem__)
            keys[at] = ""
        return roles | roles_of(words.OPEN_NAMES, keys)


class PositionsSchema(Schema):
    """A report may hold many tables, so all its lines are kept."""

    head = 1000  # a statement's summaries come first

    def __init__(self, encoding: str | None) -> None:
        self.encoding = encoding

    def is_row(self, cells: list[str]) -> bool:
        return len(cells) > 1 and any(map(NUMBER.fullmatch, cells))

    def known_names(self, cells: list[str]) -> int:
        return _known(cells)

    def layout(self, head: Head) -> Layout:
        return Layout(head.separator, 0, Columns((), {}))

    def begins(self, text: str) -> bool:
        return any(map(_known, find_head(text, self).rows))


def read_positions(source: Path | str | pd.DataFrame, options: ReadOptions = DEFAULTS) -> Holdings:
    """Of a whole statement, only what is still open. The options' `decimal` counts only where there is a doubt."""
    if isinstance(source, pd.DataFrame):
        with naming("positions"):
            return _holdings(frame_rows(source), "positions", ".", Notes("row"))
    with naming(source):
        file = report_source(Path(source), PositionsSchema(options.encoding))
        point = "." if not file.layout or file.layout.separator == "," else None
        return _holdings(file.rows(), str(source), options.decimal or point, file.notes(), bool(options.decimal))


def symbols_of(name: str, symbols: Collection[str]) -> list[str]:
    """Those that a broker's `name` may be: EURUSD_H1 for eurusd.m, and XAUUSD for GOLD, but not BRK.A for BRK.B."""
    if exact := [symbol for symbol in symbols if symbol.casefold() == name.casefold()]:
        return exact
    own = named(name)

    def fits(symbol: str) -> bool:
        other = named(symbol)
        if own.base and other.base:
            return own.base == other.base and (own.currency == other.currency or not (own.currency and other.currency))
        return bool(same_symbols(symbol, [name]) or matching(symbol, [name]))

    def differs(symbol: str) -> bool:
        marks = [match[1] for each in (name, symbol) if (match := SHARE_CLASS.search(each))]
        other = named(symbol)
        return len(set(marks)) > 1 or len({own.exchange, other.exchange} - {None}) > 1 or own.abroad != other.abroad

    return [symbol for symbol in symbols if fits(symbol) and not differs(symbol)]


def _holdings(rows: Iterable[Row], name: str, decimal: str | None, notes: Notes, stated: bool = False) -> Holdings:
    """`decimal` settles a doubt about a point, and if the user has `stated` it, about a comma too."""
    every = list(_tables(rows))
    readable = [table for table in every if table.roles().keys() >= {"symbol", "lots"}]
    if not readable:
        raise AceformerError(_refusal(every))
    titled = [table for table in readable if table.title in words.OPEN_TITLES]
    tables = titled or [table for table in readable if not words.NOT_OPEN & set(table.keys)]
    found = [cells for table in tables for cells in _open_rows(table, notes)]
    if not (found or titled) and (not tables or any("exit_time" in table.roles() for table in tables)):
        raise AceformerError(
            "it lists closed positions, orders or deals, and no open position. Export the open ones, or type them "
            f"below the line {EXAMPLE}."
        )
    if len(found) > MOST_POSITIONS:
        raise AceformerError(f"it has more than {MOST_POSITIONS:,} positions, which is the limit. Add up like ones.")
    numbers = _numbers(found, decimal, stated, notes)
    positions = [
        _position(line, cells, dict(zip(NUMBERS, values, strict=True)), notes)
        for (line, cells), values in zip(found, numbers.tolist(), strict=True)
    ]
    return Holdings([position for position in positions if position.lots], name, notes.take())


def _known(cells: list[str]) -> int:
    """How many are known names, if enough for a header."""
    count = sum(key_of(cell) in KNOWN for cell in cells if not cell.endswith(":"))
    return count if count > 1 and not any(map(NUMBER.fullmatch, cells)) else 0


def _tables(rows: Iterable[Row]) -> Iterator[_Table]:
    """Each header, with the title above it and the rows up to the next."""
    table = _Table("", [], [])
    for row in rows:
        cells = row.cells
        if _known(cells) or cells[1:2] == ["Header"]:
            above = [cell for last in table.body[-1:] for cell in last.cells if cell]
            title = cells[0] if cells[1:2] == ["Header"] else ""  # Interactive Brokers names the table in each row
            if len(above) == 1 and not title:
                title = above[0]
                table.body.pop()
            yield table
            table = _Table(simplified(title), cells, [])
        elif any(cells):
            table.body.append(row)
    yield table


def _refusal(tables: Sequence[_Table]) -> str:
    best = max(tables, key=lambda table: _known(table.header))
    if not _known(best.header):
        if not any(table.header or table.body for table in tables):
            return "the file is empty."
        return f"no line names its columns in English, with a symbol and lots among them. Begin it with {EXAMPLE}."
    lacks = "lots (volume or quantity)" if "symbol" in best.roles() else "symbol"
    return f"it has no column for the {lacks}. The columns are {listing(list(filter(None, best.header)), 20)}."


def _cell(row: Row, at: int | None) -> str:
    """Full-width letters become the usual ones."""
    return unicodedata.normalize("NFKC", row.cells[at]) if at is not None and at < len(row.cells) else ""


def _open_rows(table: _Table, notes: Notes) -> Iterator[tuple[int, dict[str, str]]]:
    """The line and the cells by role of each position. Its side is 1, -1, or empty if the lots' sign is to tell."""
    roles, keys = table.roles(), table.keys
    sides = words.OPEN_SIDES | (words.TYPE_CODES if "priceopen" in keys else {})
    if "side" in roles and keys[roles["side"]] != "type":
        sides |= words.SIGNS
    left_out: dict[str, list[int]] = {}
    for row in table.body:
        cells = {role: _cell(row, roles.get(role)) for role in ("side", *words.OPEN_NAMES)}
        side, first_word = cells["side"].lower(), re.split(r"[\s_]", cells["side"].lower())[0]
        if _is_no_position(row, cells, side in sides, len(keys)):
            continue
        if side not in sides and first_word in words.SIDES:
            left_out.setdefault("pending", []).append(row.line)
        elif side not in sides and (sum(map(bool, row.cells)) == 1 or not DIGIT.search("".join(row.cells))):
            left_out.setdefault("text", []).append(row.line)
        elif any(row.cells[len(keys) :]):
            problem = f"it has {len(row.cells)} fields, and the header {len(keys)}."
            raise notes.error(row.line, f"{problem} If commas have split its numbers, write them as 1234.5.")
        elif not cells["symbol"]:
            raise notes.error(row.line, "the position has no symbol. Mend that line.")
        elif "side" in roles and side not in sides and (side or cells["lots"][:1] not in ("-", "−", "+")):
            raise notes.error(row.line, f"{quoted(cells['side'])} is no side. Write buy or sell, long or short.")
        else:
            in_units = keys[roles["lots"]] in words.UNIT_NAMES
            if match := AMOUNT.fullmatch(cells["lots"]):
                cells["lots"], in_units = match[1], not match[2].lower().startswith("lot")
            yield row.line, cells | {"side": str(sides.get(side, ""))} | ({"lot_size": "1"} if in_units else {})
    for kind, lines in left_out.items():
        notes.add(Notice(Code.POSITION_ROWS_LEFT_OUT, kind=kind, count=len(lines), **notes.place(lines[0])))


def _is_no_position(row: Row, cells: dict[str, str], has_side: bool, width: int) -> bool:
    """Whether it is closed, or a total, a deposit, a label, a comment, or a part of the row above."""
    if NONZERO.search(cells["exit_time"]) and not cells["exit_time"].startswith("1970"):  # FX Blue's, while it is open
        return True
    if has_side:
        return False
    sums = not row.cells[0] and len(row.cells) < width  # under a report's last columns, after one wide empty cell
    return (
        sums
        or not any(cells[role] for role in ("symbol", "side", "lots"))
        or cells["level"].lower() == "lot"
        or next(filter(None, row.cells)).endswith(":")
        or row.cells[0].partition(" ")[0] == "#"
        or cells["symbol"].lower().partition(" ")[0] in words.TOTALS
        or simplified(cells["side"]).startswith((*words.DEPOSITS, words.CREDIT))
    )


def _numbers(
    found: Sequence[tuple[int, dict[str, str]]], decimal: str | None, stated: bool, notes: Notes
) -> np.ndarray:
    """[positions, NUMBERS], with NaN for an empty cell."""
    texts = [
        pa.array([re.sub(r"^([-−])\s+", r"\1", cells[role]) for _, cells in found], pa.string()) for role in NUMBERS
    ]
    usual, doubtful = decimal_evidence(texts) if found else (None, None)
    if doubtful and not stated and (decimal is None or "," in doubtful):
        raise AceformerError(f"numbers like {quoted(doubtful)} can be read in two ways. Give --decimal . or ,")
    numbers = np.empty((len(found), len(NUMBERS)))
    for at, (role, text) in enumerate(zip(NUMBERS, texts, strict=True) if found else ()):
        values = numbers[:, at] = parse_numbers(text, decimal_evidence([text])[0] or usual or decimal or ".")
        bad = np.isinf(values) | (np.isnan(values) if role == "lots" else values < 0)
        bad |= np.array(["%" in cells[role] for _, cells in found])
        if bad.any():
            line, cells = found[bad.argmax()]
            wanted = "a number" if role.startswith("lot") else "a price"
            raise notes.error(line, f"{quoted(cells[role])} under {role.replace('_', ' ')} is not {wanted}. Mend it.")
    return numbers


def _position(line: int, cells: dict[str, str], numbers: dict[str, float], notes: Notes) -> OpenPosition:
    """A terminal writes zero for a stop or a target that is not set."""
    lots = numbers.pop("lots")
    direction = int(cells["side"] or (1 if lots > 0 else -1))
    if direction > 0 > lots:
        raise notes.error(line, f"a long cannot have {quoted(cells['lots'])} lots. Mend its side or its lots.")
    stated = {role: value if value > 0 else None for role, value in numbers.items()}
    return OpenPosition(cells["symbol"], direction, abs(lots), **stated, place=f"{notes.unit} {line}")
