"""Finding the closed positions, the fills and the deposits among a report's tables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from aceformer.deals import vocabulary as words
from aceformer.deals.vocabulary import FILL_NAMES, OF_A_FILL, POSITION_NAMES, REQUIRED, SIDES, SIGNS, TRANSFER_NAMES
from aceformer.errors import listing
from aceformer.market.names import simplified
from aceformer.market.read.columns import Columns, is_stamp
from aceformer.market.read.layout import Head, Layout, Schema, find_head
from aceformer.market.read.sources import Row

Roles = dict[str, int]  # the position of each
DIGIT = re.compile(r"\d")
NUMBER = re.compile(r"[-+−(]?\s?\d[\d.,'\s]*[km)]?", re.IGNORECASE)
LEAST_NAMES, LEAST_KNOWN = 6, 3  # a row with as many words, or as many known names, and no date is a header
KNOWN = {
    name for table in (POSITION_NAMES, FILL_NAMES, TRANSFER_NAMES) for each in table.values() for name in each.split()
}
KNOWN |= set(words.SIDE_NAMES.split())
SPOKEN = {
    "side": "side (buy or sell)",
    "lots": "lots (volume)",
    "entry_time": "entry time (open time)",
    "entry_price": "entry price (open price)",
    "exit_time": "exit time (close time)",
    "exit_price": "exit price (close price)",
}
SPOKEN_OF_FILLS = {"lots": "quantity", "entry_time": "date and time", "entry_price": "price"}
NO_TABLE = (
    "it has no table of closed positions, each with a symbol, buy or sell, the lots, a time and a price twice, and the "
    "profit; nor one of fills, each with a symbol, buy or sell, the quantity, a time and a price. Give the account's "
    "history as MetaTrader, cTrader, Interactive Brokers, Binance, Myfxbook, FX Blue or mql5.com exports it."
)


class TableKind(Enum):
    """What a table's rows are. The value names them in errors."""

    POSITIONS = "closed positions"
    FILLS = "fills"
    TRANSFERS = "deposits and withdrawals"


class Table(NamedTuple):
    """One of a report's tables: its header, its rows, and which column is which."""

    kind: TableKind
    roles: Roles
    header: list[str]
    body: list[Row]
    missing: Sequence[str] = ()  # the roles without which it cannot be read

    @property
    def keys(self) -> set[str]:
        return set(map(key_of, self.header))

    def name(self, role: str) -> str:
        """Of that column, as it is written."""
        at = self.roles.get(role, len(self.header))
        return self.header[at] if at < len(self.header) else ""

    def column(self, at: int) -> list[str]:
        return [cells[at] if at < len(cells) else "" for _, cells, _ in self.body]


class HistorySchema(Schema):
    """A report may hold many tables, so all its lines are kept, and `tables` parts them at each header."""

    head = 1000  # a statement's summaries come first

    def __init__(self, encoding: str | None) -> None:
        self.encoding = encoding

    def is_row(self, cells: list[str]) -> bool:
        return sum(map(bool, map(NUMBER.fullmatch, cells))) >= 2

    def known_names(self, cells: list[str]) -> int:
        return _known(cells)

    def layout(self, head: Head) -> Layout:
        return Layout(head.separator, 0, Columns((), {}))

    def begins(self, text: str) -> bool:
        """Whether it holds trades that can be read."""
        rows = (Row(line, cells) for line, cells in enumerate(find_head(text, self).rows, 1))
        return any(table.kind is not TableKind.TRANSFERS and table.body and not table.missing for table in tables(rows))


def tables(rows: Iterable[Row]) -> list[Table]:
    """Those that can be read, and those that lack a few columns."""
    return [table for header, body in _sections(rows) if (table := _table(header, body))]


def refusal(found: Sequence[Table]) -> str:
    """Why these tables give no trades."""
    first = next((table for table in found if table.kind is not TableKind.TRANSFERS), None)
    if first is None or not first.missing:
        return NO_TABLE
    spoken = SPOKEN | (SPOKEN_OF_FILLS if first.kind is TableKind.FILLS else {})
    lacks = " or the ".join(spoken.get(role, role) for role in first.missing)
    return (
        f"its table of {first.kind.value} has no column for the {lacks}. The columns are "
        f"{listing([name for name in first.header if name], 20)}. Export the history with that column, or rename it."
    )


def side_of(cell: str) -> int:
    """Zero for a deposit, a cancelled order or a total."""
    return SIDES.get(cell.lower()) or SIGNS.get(cell, 0)


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """A column's name as the vocabulary spells it. pandas calls a second "Time" "Time.1"."""
    key = simplified(re.sub(r"\.1$", "", name))
    return key[:-3] if currency_in(name) else key


def currency_in(name: str) -> str:
    """That of a column such as "Net USD"."""
    match = re.fullmatch(r"(.+) ([A-Za-z]{3})", name.strip())
    return match[2].upper() if match and simplified(match[1]) in words.WITH_CURRENCY else ""


def _sections(rows: Iterable[Row]) -> Iterator[tuple[list[str], list[Row]]]:
    """Each header, with the rows up to the next. A title or an empty row ends nothing."""
    header: list[str] = []
    body: list[Row] = []
    for row in rows:
        if row.cells[1:2] in (["Data"], ["Total"], ["SubTotal"], ["Notes"]) and header[1:2] == ["Header"]:
            if row.cells[1] == "Data":  # Interactive Brokers says of each row what it is
                body.append(row)
        elif _is_header(row.cells):
            if body or row.cells[1:2] == ["Header"] or _known(row.cells) or not _known(header):  # not a row of units
                yield header, body
                header, body = row.cells, []
        elif DIGIT.search("".join(row.cells)):
            body.append(row)
    yield header, body


def _is_header(cells: list[str]) -> bool:
    if cells[1:2] == ["Header"]:
        return True
    if any(cell.lower() in SIDES for cell in cells) or any(map(is_stamp, cells)):
        return False
    return sum(bool(cell) and not NUMBER.fullmatch(cell) for cell in cells) >= LEAST_NAMES or bool(_known(cells))


def _known(cells: list[str]) -> int:
    """How many are known names, if enough for a header."""
    count = sum(key_of(cell) in KNOWN for cell in cells if not cell.endswith(":"))
    return count if count >= LEAST_KNOWN else 0


def _table(header: list[str], body: list[Row]) -> Table | None:
    closed, fills = (_named(kind, header, body) for kind in (TableKind.POSITIONS, TableKind.FILLS))
    keys = closed.keys
    # Positions that are still open, orders, and closed positions that lack a column all look much like fills.
    unlike = closed.roles.keys() & {"exit_time", "exit_price", "stop", "target"} or keys & {"opentime", "openprice"}
    named = closed if unlike or ("swap" in fills.roles and "effect" not in fills.roles) else fills
    if not named.missing:
        return named
    if roles := next(filter(None, (_shaped(row.cells) for row in body)), None):
        return Table(TableKind.FILLS if "effect" in roles else TableKind.POSITIONS, roles, header, body)
    roles = roles_of(TRANSFER_NAMES, list(map(key_of, header)))
    if roles.keys() >= {"entry_time", "profit"} and "entry_price" not in named.roles:
        return Table(TableKind.TRANSFERS, roles, header, body)
    wanted = REQUIRED if named.kind is TableKind.POSITIONS else OF_A_FILL
    return named if len(named.missing) < len(wanted) / 2 else None


def _named(kind: TableKind, header: list[str], body: list[Row]) -> Table:
    keys, table = list(map(key_of, header)), Table(kind, {}, header, body)
    if sides := [at for at, key in enumerate(keys) if key in words.SIDE_NAMES.split()]:
        at = max(sides, key=lambda at: sum(side_of(cell) != 0 for cell in table.column(at)))
        table.roles["side"], keys[at] = at, ""
    table.roles.update(roles_of(POSITION_NAMES if kind is TableKind.POSITIONS else FILL_NAMES, keys))
    has = set(table.roles)
    if "net" in has:
        has.add("profit")
    signed = "lots" in has and ("value" in has or any(cell[:1] == "-" for cell in table.column(table.roles["lots"])))
    if kind is TableKind.FILLS and signed:
        has.add("side")
    in_lots = key_of(table.name("lots")) == "lots" and "lot_size" not in has  # so prices do not give the profit
    wanted = REQUIRED if kind is TableKind.POSITIONS else (*OF_A_FILL, "profit") if in_lots else OF_A_FILL
    return table._replace(missing=[role for role in wanted if role not in has])


def roles_of(names: Mapping[str, str], keys: list[str]) -> Roles:
    """Each role takes the first of its names that is among the `keys`, and blanks it there."""
    roles = {}
    for role, own in names.items():
        free = (at for name in own.split() for at, key in enumerate(keys) if key == name)
        if (at := next(free, None)) is not None:
            roles[role], keys[at] = at, ""
    return roles


def _shaped(cells: list[str]) -> Roles | None:
    """The layout of which these cells are a closed position or a deal."""
    if not SIDES.keys() & set(map(str.lower, cells)):
        return None
    for layout in map(str.split, words.LAYOUTS.values()):
        padded = cells + [""] * len(layout)
        if all(map(_fits, layout, padded)) and not any(map(NUMBER.fullmatch, cells[len(layout) :])):
            return {role: at for at, role in enumerate(layout) if role in {"side", *POSITION_NAMES, *FILL_NAMES}}
    return None


def _fits(role: str, cell: str) -> bool:
    if role == "side":
        return cell.lower() in SIDES
    if role == "effect":
        return cell.lower() in ("in", "out")
    if role.endswith("_time"):
        return is_stamp(cell)
    if role in ("symbol", "comment", "ticket"):
        return bool(cell) or role != "symbol"
    return bool(NUMBER.fullmatch(cell)) if cell else role not in (*REQUIRED, "balance")
