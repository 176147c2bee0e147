"""Cells to checked numbers and times."""

from dataclasses import replace

import numpy as np

from aceformer.errors import AceformerError
from aceformer.market.columns import NAME_THEM, PRICES, simplified
from aceformer.market.limits import OPENING_ROWS
from aceformer.market.notes import AmbiguousError, Notes, quoted
from aceformer.market.numbers import decimal_evidence, parse_numbers
from aceformer.market.options import ReadOptions
from aceformer.market.sources import Batch, Source
from aceformer.market.stamps import StampParser
from aceformer.market.timeframe import SECOND

Rows = dict[str, np.ndarray]  # equally long columns: "time" (ns), "line", and float64 values by role
LARGEST = 1e100  # beyond this a value is damage, and its square would soon overflow


class RowParser:
    """Settles how a source spells dates and numbers and whether it holds ticks, then reads its batches that way.

    `fallback` settles only what the source leaves in doubt: a --context file borrows the main file's options so.
    """

    def __init__(self, source: Source, options: ReadOptions, fallback: ReadOptions, notes: Notes) -> None:
        self.columns = source.columns
        self._numeric = _numeric_roles(source)
        first = next(source.batches(source.notes()), None)
        if first is None:
            raise AmbiguousError("it has no rows.")
        self._stamps = StampParser(source, options.date_format, fallback.date_format)
        self.decimal = options.decimal or _settle_decimal(source, first, fallback.decimal, notes)

        sample = Batch({role: cells[:1000] for role, cells in first.cells.items()}, first.lines[:1000], 0)
        rows = self._values(sample, source.notes())
        priced = np.any([rows[role] > 0 for role in PRICES if role in rows], axis=0)
        opening = take(rows, np.flatnonzero(priced)[:OPENING_ROWS])
        self.opening_rows = int(priced.sum())
        quotes = "bid" in opening and ("price" not in opening or bool((opening["bid"] > 0).any()))
        self.price = "close" if "close" in opening else "bid" if quotes else "price"  # what bars are built on
        # A lone price on whole minutes is a close; at odd moments it is a trade.
        self.ticks = "bid" in opening or (self.price == "price" and bool((opening["time"] % (60 * SECOND)).any()))
        if source.layout and source.layout.headerless and _contradicts_layout(opening):
            guess = ",".join(self.columns.names)
            raise AceformerError(f"it has no header, and its values do not fit the usual order {guess}. {NAME_THEM}")
        if simplified(self._name(self.price)).startswith("adj") and _contradicts_layout(opening):
            raise AceformerError(
                f"{self._name(self.price)} is adjusted but the other prices are not. Export the plain close too, "
                "or skip the open, high and low with --columns."
            )
        # MetaTrader's own export writes every digit of the symbol, also where the last is always 0.
        exported = self.columns.names[self.columns.roles[self.price]].upper() == "<CLOSE>"
        closes = map(str, first.cells[self.price][:OPENING_ROWS].to_pylist() if exported else [])
        widths = {len(cell.strip().partition(self.decimal)[2]) for cell in closes}
        self.written_digits = widths.pop() if len(widths) == 1 else 0

    @property
    def utc(self) -> bool:
        return bool(self._stamps.utc)

    def parse(self, batch: Batch, notes: Notes) -> Rows:
        """The batch's rows that have a time and a price, which is under "close" for ticks too."""
        rows = self._values(batch, notes)
        for role in (*PRICES, "volume", "tick_volume"):
            if role in rows:
                # In tick files 0 stands for "no quote".
                bad = rows[role] <= 0 if role in PRICES and not self.ticks else rows[role] < 0
                if bad.any():
                    rule = "Prices must be positive" if role in PRICES else "A volume cannot be negative"
                    problem = f"{self._name(role)} is {rows[role][bad][0]:g}. {rule}: mend or delete that row."
                    raise notes.error(rows["line"][bad][0], problem)
                if self.ticks and role in PRICES:
                    rows[role] = np.where(rows[role] > 0, rows[role], np.nan)
        rows["close"] = rows.pop(self.price)
        empty = np.isnan(rows["close"])
        if self.price == "bid":  # an update of the ask alone, or a trade, is a tick too
            for role in rows.keys() & {"ask", "price"}:
                empty &= np.isnan(rows[role])
        else:
            rows.pop("bid", None)
            rows.pop("ask", None)
        rows.pop("price", None)
        return drop(rows, empty, notes, "empty")

    def _values(self, batch: Batch, notes: Notes) -> Rows:
        times = self._stamps.parse(batch, notes)
        rows = {"time": times.values, "line": batch.lines}
        for role in self._numeric:
            rows[role] = parse_numbers(batch.cells[role], self.decimal)
            if (bad := (np.abs(rows[role]) > LARGEST) & times.valid).any():
                cell = str(batch.cells[role][int(bad.argmax())])
                mend = "Mend it, or set the decimal mark with --decimal." if {*cell} & {*".,"} else "Mend or empty it."
                raise notes.error(batch.lines[bad][0], f"{self._name(role)} is {quoted(cell)}, not a number. {mend}")
        if times.blank.any():
            filled = np.any([~np.isnan(rows[role]) for role in self._numeric], axis=0)
            notes.count("text", batch.lines[times.blank & filled])
            return take(rows, times.valid)
        return rows

    def _name(self, role: str) -> str:
        return quoted(self.columns.names[self.columns.roles[role]])


def with_spellings(table: Source, options: ReadOptions, fallback: ReadOptions, notes: Notes) -> ReadOptions:
    """The options with the dates and the decimal mark of a whole table, which one symbol's rows may not show."""
    first = next(table.batches(table.notes()), None)
    if first is None:
        raise AmbiguousError("it has no rows.")
    spelling = StampParser(table, options.date_format, fallback.date_format).spelling
    decimal = options.decimal or _settle_decimal(table, first, fallback.decimal, notes)
    return replace(options, date_format=spelling or None, decimal=decimal)


def _numeric_roles(source: Source) -> list[str]:
    """The prices first."""
    roles = source.columns.roles
    others = [role for role in roles if role not in (*PRICES, "time", "clock", "symbol")]
    return [role for role in PRICES if role in roles] + others


def _settle_decimal(source: Source, first: Batch, fallback: str | None, notes: Notes) -> str:
    numeric = _numeric_roles(source)
    mark, doubtful = decimal_evidence([first.cells[role][:1000] for role in numeric])
    if mark or not doubtful:
        return mark or "."
    if "," not in doubtful and not source.columns.comma_language:  # three decimals, as the yen has
        if source.layout and source.layout.separator == ";":
            notes.remark(f"In {quoted(doubtful)} the point was read as a decimal mark. If not, use --decimal ','.")
        return "."
    for batch in source.batches(source.notes()):
        if mark := decimal_evidence([batch.cells[role] for role in numeric])[0]:
            return mark
    if fallback:
        return fallback
    raise AmbiguousError(
        f"in numbers like {quoted(doubtful)} the mark could set off decimals or thousands. "
        "Give the decimal mark with --decimal ',' or --decimal '.'."
    )


def take(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {role: values[which] for role, values in rows.items()}


def drop(rows: Rows, unwanted: np.ndarray, notes: Notes, kind: str) -> Rows:
    if not unwanted.any():
        return rows
    notes.count(kind, rows["line"][unwanted])
    return take(rows, ~unwanted)


def join(parts: list[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else {role: np.concatenate([part[role] for part in parts]) for role in parts[0]}


def oldest_first(rows: Rows, notes: Notes) -> Rows:
    """Turn a newest-first file round, and sort any other disorder. Rows of one time keep their order."""
    steps = np.diff(rows["time"])
    if not (steps < 0).any():
        return rows
    if (steps < 0).sum() > (steps > 0).sum():
        rows = take(rows, slice(None, None, -1))
    notes.count("unordered", rows["line"][1:][np.diff(rows["time"]) < 0])
    return take(rows, np.argsort(rows["time"], kind="stable"))


def _contradicts_layout(rows: Rows) -> bool:
    if "high" in rows:
        wrong = (rows["high"] < np.maximum(rows["open"], rows["close"])) | (
            rows["low"] > np.minimum(rows["open"], rows["close"])
        )
    elif "ask" in rows:
        wrong = (rows["ask"] < rows["bid"]) | (rows["ask"] > 1.5 * rows["bid"])
    else:
        return False
    return 4 * wrong.sum() > len(wrong)
