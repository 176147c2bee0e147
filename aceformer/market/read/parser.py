"""Cells to checked numbers and times, once the first rows have shown what a source holds."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError, quoted
from aceformer.market.bars import OWN_LEVELS, SIGNAL
from aceformer.market.names import simplified
from aceformer.market.read.columns import ADJUSTING, AIDS, FEATURE, NAME_THEM, PRICES, QUOTES, Columns
from aceformer.market.read.limits import OPENING_ROWS, SAMPLE_ROWS
from aceformer.market.read.numbers import decimal_evidence, parse_levels, parse_numbers, parse_sides
from aceformer.market.read.rows import AmbiguousError, Notes, Rows, drop, take
from aceformer.market.read.sources import Batch, TableSource
from aceformer.market.read.stamps import OpeningTimes, StampParser, are_last_moments, has_dates_alone
from aceformer.market.timeframe import DAY, MINUTE, SECOND, infer_timeframe
from aceformer.notices import Code, Notice

LARGEST = 1e100  # beyond this a value is damage, and its square would soon overflow
VOLUMES = ("volume", "tick_volume")
NO_VOLUME = -1  # as Interactive Brokers writes it
NO_PRICE = 2.0**63  # as Databento writes it among fixed-point prices
TRADED = 16  # MetaTrader's TICK_FLAG_VOLUME
PARSERS = {  # of the roles that are not plain numbers, with what to tell a user whose cell is none of theirs
    FEATURE + SIGNAL: (parse_sides, "Write 1 for long, -1 for short and 0 for flat."),
    **dict.fromkeys(OWN_LEVELS, (parse_levels, "Write a price, or leave it empty.")),
}

FEWEST = 10  # rows, which show no pattern
BILLION = 1e9


class RowParser:
    """Settles from a source's first rows how it is spelled and what it holds, then reads its batches that way.

    `fallback` settles only what the source leaves in doubt: a --context file borrows the main file's options so.
    """

    def __init__(self, source: TableSource, options: ReadOptions, fallback: ReadOptions, notes: Notes) -> None:
        self.columns = source.columns
        self._numeric = _numeric_roles(source)
        first = _first_batch(source)
        self._stamps = StampParser(source, options.date_format, fallback.date_format)
        self.decimal = options.decimal or _settle_decimal(source, first, fallback.decimal, notes)

        head = first.take(np.arange(min(len(first.lines), SAMPLE_ROWS)))
        sample = self._values(head, source.notes())
        sample = take(sample, np.any([sample[role] > 0 for role in PRICES if role in sample], axis=0))
        opening = take(sample, slice(OPENING_ROWS))
        self.opening_rows = len(sample["time"])
        quotes = "bid" in opening and ("price" not in opening or bool((opening["bid"] > 0).any()))
        self.price = "close" if "close" in opening else "bid" if quotes else "price"  # what bars are built on
        self.ticks = _are_ticks(sample)
        self._check(opening, sample, headerless=bool(source.layout and source.layout.headerless))
        self._unit = _price_unit(opening, self.columns, notes)
        self.adjusted = fallback.adjusted if options.adjusted is None else options.adjusted
        self.closes_only = options.closes_only
        if options.adjusted and not opening.keys() & ADJUSTING:
            raise AceformerError(
                "--adjusted needs an adjusted close, such as Adj Close, or dividends. Export them, or leave it out."
            )
        self._unreported = [role for role in VOLUMES if role in opening and (opening[role] == NO_VOLUME).all()]
        self._unused = [role for role in self._unreported if self._never_reported(source, role)]
        self._unused += ["open", "high", "low", "spread", *QUOTES, *ADJUSTING, "adj_volume"] if self.ticks else []
        self.opening = None
        if not self.ticks and self.opening_rows:
            stamped = options.stamped or ("close" if self.columns.closing else None)
            local = sample["time"] + sample["offset"]
            self.opening = OpeningTimes(
                local, self.utc, self._local_times(source), stamped, has_dates_alone(head), notes
            )
        for notice in () if options.columns else self.columns.passed_over():
            notes.add(notice)

        self.point = 1.0 if "spread_ask" in opening else options.point  # the spread's unit, where it is known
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
        rows = {role: values for role, values in self._values(batch, notes).items() if role not in self._unused}
        for role in rows.keys() & self._unreported:
            rows[role] = np.where(rows[role] == NO_VOLUME, np.nan, rows[role])
        for role in filter(rows.__contains__, (*PRICES, *VOLUMES)):
            # In tick files 0 stands for "no quote".
            bad = rows[role] <= 0 if role in PRICES and not self.ticks else rows[role] < 0
            if bad.any():
                rule = "Prices must be positive" if role in PRICES else "A volume cannot be negative"
                problem = f"{self._name(role)} is {rows[role][bad][0]:g}. {rule}: mend or delete that row."
                raise notes.error(rows["line"][bad][0], problem)
            if self.ticks and role in PRICES:
                rows[role] = np.where(rows[role] > 0, rows[role], np.nan)
        if self._unit != 1:
            for role in rows.keys() & {*PRICES, *QUOTES, *OWN_LEVELS}:
                rows[role] = np.where(rows[role] < NO_PRICE, rows[role] / self._unit, np.nan)
        for role in rows.keys() & OWN_LEVELS:  # never the row above's, which is for another entry
            rows[role] = np.nan_to_num(rows[role])
        offsets = rows.pop("offset")
        if self.opening:
            rows["time"], rows["early"] = self.opening.of(rows["time"], offsets)
        rows["close"] = rows.pop(self.price)
        rows = _with_aids_applied(rows)
        empty = np.isnan(rows["close"])
        if self.price == "bid":  # an update of the ask alone, or a trade, is a tick too
            for role in rows.keys() & {"ask", "price"}:
                empty &= np.isnan(rows[role])
        else:
            rows.pop("bid", None)
            rows.pop("ask", None)
        rows.pop("price", None)
        return drop(rows, empty, notes, "empty")

    def _check(self, opening: Rows, sample: Rows, headerless: bool) -> None:
        if headerless and _contradict_layout(opening):
            guess = ",".join(self.columns.names)
            raise AceformerError(f"it has no header, and its values do not fit the usual order {guess}. {NAME_THEM}")
        if self.columns.roles.get("adj_close") == self.columns.roles[self.price] and _contradict_layout(opening):
            raise AceformerError(
                f"{self._name(self.price)} is adjusted but the other prices are not. Export the plain close too, "
                "or skip the open, high and low with --columns."
            )
        if not self.ticks and _lack_fixed_length(sample):
            raise AceformerError(
                "its bars have no fixed length, like Renko, range, tick or volume bars, so a forecast of so many bars "
                "would be of no known time. Export bars of a fixed time frame, or ticks."
            )

    def _never_reported(self, source: TableSource, role: str) -> bool:
        volumes = (parse_numbers(batch.cells[role], self.decimal) for batch in source.batches(source.notes()))
        return not any((np.isfinite(part) & (part != NO_VOLUME)).any() for part in volumes)

    def _local_times(self, source: TableSource) -> Iterator[np.ndarray]:
        for batch in source.batches(source.notes()):
            times = self._stamps.parse(batch, source.notes())
            yield (times.values + times.offsets)[times.valid]

    def _values(self, batch: Batch, notes: Notes) -> Rows:
        times = self._stamps.parse(batch, notes)
        rows = {"time": times.values, "offset": times.offsets, "line": batch.lines}
        for role in self._numeric:
            parse, own_mend = PARSERS.get(role, (parse_numbers, ""))
            rows[role] = parse(batch.cells[role], self.decimal)
            if role in AIDS:  # what is wrong there stops nothing
                rows[role] = np.where((rows[role] > 0) & (rows[role] < LARGEST), rows[role], np.nan)
            if (bad := (np.abs(rows[role]) > LARGEST) & times.valid).any():
                cell = str(batch.cells[role][int(bad.argmax())])
                mend = "Mend it, or set the decimal mark with --decimal." if {*cell} & {*".,"} else "Mend or empty it."
                mend = own_mend or mend
                raise notes.error(batch.lines[bad][0], f"{self._name(role)} is {quoted(cell)}, not a number. {mend}")
        if times.blank.any():
            filled = np.any([~np.isnan(rows[role]) for role in self._numeric], axis=0)
            notes.count("text", batch.lines[times.blank & filled])
            return take(rows, times.valid)
        return rows

    def _name(self, role: str) -> str:
        return quoted(self.columns.names[self.columns.roles[role]])


def with_spellings(table: TableSource, options: ReadOptions, fallback: ReadOptions, notes: Notes) -> ReadOptions:
    """The options with the dates and the decimal mark of a whole table, which one symbol's rows may not show."""
    first = _first_batch(table)
    spelling = StampParser(table, options.date_format, fallback.date_format).spelling
    decimal = options.decimal or _settle_decimal(table, first, fallback.decimal, notes)
    return replace(options, date_format=spelling or None, decimal=decimal)


def _with_aids_applied(rows: Rows) -> Rows:
    if "flags" in rows and "volume" in rows:  # other ticks repeat the last trade's volume
        rows["volume"] = np.where(rows["flags"] % (2 * TRADED) >= TRADED, rows["volume"], 0)
    if "spread_ask" in rows and "spread_bid" in rows:
        rows["spread"] = rows["spread_ask"] - rows["spread_bid"]
    return {role: values for role, values in rows.items() if role not in (*QUOTES, "flags")}


def _first_batch(source: TableSource) -> Batch:
    if (first := next(source.batches(source.notes()), None)) is None:
        raise AmbiguousError("it has no rows.")
    return first


def _numeric_roles(source: TableSource) -> list[str]:
    """The prices first."""
    roles = source.columns.roles
    others = [role for role in roles if role not in (*PRICES, "time", "clock", "symbol")]
    return [role for role in PRICES if role in roles] + others


def _settle_decimal(source: TableSource, first: Batch, fallback: str | None, notes: Notes) -> str:
    numeric = _numeric_roles(source)
    mark, doubtful = decimal_evidence([first.cells[role][:SAMPLE_ROWS] for role in numeric])
    if mark or not doubtful:
        return mark or "."
    if "," not in doubtful and not source.columns.comma_language:  # three decimals, as the yen has
        if source.layout and source.layout.separator == ";":
            notes.add(Notice(Code.POINT_READ_AS_DECIMAL, cell=doubtful))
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


def _are_ticks(rows: Rows) -> bool:
    if "bid" in rows:
        return True
    times = rows["time"]
    first = times[:OPENING_ROWS]
    if not (first % MINUTE).any() or are_last_moments(first):
        return False
    if "close" not in rows:  # a lone price on whole minutes is a close; at odd moments it is a trade
        return True
    steps = np.diff(np.sort(times))
    if not len(steps):
        return False
    at_odd_moments = (times % SECOND).any() or (steps == 0).any() or _off_grid(times)
    if "high" not in rows or "low" not in rows:  # unless a logger wrote a close every minute, a moment late
        regular = np.median(steps) >= SECOND and _share_of_commonest(np.rint(steps / SECOND)) >= 0.5
        return bool(at_odd_moments and len(steps) >= FEWEST and not regular)
    # Sierra Chart writes a trade with the ask as its high, the bid as its low, and perhaps 0 as its open.
    single = rows["high"] == rows["low"], rows.get("tick_volume", 0) == 1, rows.get("open", 1) <= 0
    return bool(at_odd_moments) and any(map(np.all, single))


def _lack_fixed_length(rows: Rows) -> bool:
    """Whether these are Renko, range, tick or volume bars, each of which lasts until the market has done so much."""
    times = np.sort(rows["time"])
    steps = np.diff(times)
    if len(steps) < FEWEST or "open" not in rows:
        return False
    close = rows["close"]
    body, span = np.abs(close - rows["open"]), rows.get("high", close) - rows.get("low", close)
    sizes = [np.rint(size / np.fmax(close[0], 1e-20) * 1e7) for size in (body, span)]  # without the noise of rounding
    sizes += [np.where(rows[role] > 1, rows[role], 0) for role in ("volume", "tick_volume") if role in rows]
    alike = (np.median(size) > 0 and _share_of_commonest(size) >= 0.9 for size in sizes)
    if _share_of_commonest(steps[steps > 0]) < 0.4:
        return any(alike) or _off_grid(times)
    return bool(((np.diff(rows["time"]) == 0) & (np.diff(close) != 0)).any() and next(alike))  # bricks of one date


def _price_unit(rows: Rows, columns: Columns, notes: Notes) -> float:
    """What the prices must be divided by. Databento writes whole numbers of 1e-9 unless it is asked not to."""
    prices = np.concatenate([rows[role][:OPENING_ROWS] for role in PRICES if role in rows])
    prices = prices[(prices > 0) & (prices < 2.0**63)]
    if not len(prices) or (prices % 10).any():
        return 1
    if {"tsevent", "tsrecv"} & set(map(simplified, columns.names)) and prices.min() >= 1e6:
        notes.add(Notice(Code.PRICES_DIVIDED))
        return BILLION
    if prices.min() >= BILLION and not (prices % 10_000).any():
        notes.add(Notice(Code.PRICES_MAY_BE_SCALED, price=float(prices[0])))
    return 1


def _contradict_layout(rows: Rows) -> bool:
    """Whether highs are often not the highest price, or asks not a little above bids."""
    if rows.keys() >= {"open", "high", "low"}:
        body = np.array([rows["open"], rows["close"]])
        wrong = (rows["high"] < body.max(axis=0)) | (rows["low"] > body.min(axis=0))
    elif "ask" in rows and "bid" in rows:
        wrong = (rows["ask"] < rows["bid"]) | (rows["ask"] > 1.5 * rows["bid"])
    else:
        return False
    return 4 * wrong.sum() > len(wrong)


def _off_grid(times: np.ndarray) -> bool:
    """Whether most steps are no multiple of what would be taken for the time frame."""
    times = np.unique(times)
    step = infer_timeframe(times)
    if not step or step >= DAY or len(times) < 2 * FEWEST:
        return False
    bars = np.diff(times) / step
    return bool((np.abs(bars - np.rint(bars)) < 0.05).mean() < 1 / 3)


def _share_of_commonest(values: np.ndarray) -> float:
    return np.unique(values, return_counts=True)[1].max(initial=0) / max(len(values), 1)
