"""Files and DataFrames to bars, of one instrument or of every one in a long table, with context and news joined on."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from types import EllipsisType

import numpy as np
import pandas as pd

from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError, naming, quoted
from aceformer.market.bars import BAR_COLUMNS, CONTEXT, OWN_LEVELS, SIGNAL, Bars, Reason, Unfinished
from aceformer.market.calendars import Calendar
from aceformer.market.clock import parse_clock
from aceformer.market.read import limits
from aceformer.market.read.adjust import anchored
from aceformer.market.read.builder import BarBuilder
from aceformer.market.read.columns import FEATURE
from aceformer.market.read.context import Context, closing_times, context_names, of_context
from aceformer.market.read.events import CalendarReader, Grid
from aceformer.market.read.layout import PriceSchema
from aceformer.market.read.limits import check_size
from aceformer.market.read.parser import RowParser, with_spellings
from aceformer.market.read.rows import Notes, Rows, TooShortError, join, oldest_first
from aceformer.market.read.sources import TableSource, file_source, frame_source
from aceformer.market.read.symbols import Pick, SeveralSymbolsError, Symbols, lengthened, split, without_empty_columns
from aceformer.market.read.times import date_pattern
from aceformer.market.read.unfinished import unfinished_end
from aceformer.market.shares import among_shares, mostly_shares
from aceformer.market.timeframe import DAY, infer_timeframe, isoformat, length_name, parse_timeframe
from aceformer.notices import Code, Notice
from aceformer.progress import Progress, silent

Frames = Mapping[str, pd.DataFrame]
DEFAULTS = ReadOptions()

OF_CONTEXT = ReadOptions(point=1, closes_only=True)  # its spread is never used, so the unit need not be known


class NeedsTimeframeError(AceformerError):
    """Ticks, or a single bar, and no --timeframe."""


@dataclass(frozen=True)
class BuiltBars:
    """One source's bars, with what was learned on the way."""

    rows: Rows
    length: int | None  # of a bar; None if neither the source nor the options tell
    parser: RowParser
    builder: BarBuilder
    counts: dict[str, int]
    notices: tuple[Notice, ...]


def read_bars(path: Path | str, options: ReadOptions = DEFAULTS, progress: Progress | None = None) -> Bars:
    """Read one instrument's bars or ticks. `progress` is told the share read so far, from 0 to 1."""
    return _bars(PriceTable(Path(path), options, progress=progress))


def bars_from_frame(frame: pd.DataFrame, options: ReadOptions = DEFAULTS, context: Frames | None = None) -> Bars:
    """The same for a DataFrame, whose time is its index or a column. `context` follows the options' files."""
    return _bars(PriceTable(Path("data"), options, frame, context))


def read_symbols(
    path: Path | str,
    options: ReadOptions = DEFAULTS,
    progress: Progress | None = None,
    called: str | None = None,
    context: Frames | None = None,
) -> dict[str, Bars]:
    """Every picked symbol of a long table, or else all of them.

    A file without symbols goes by its stem. Its rows in a calendar are those of what the user `called` it.
    """
    return _symbols(PriceTable(Path(path), options, context=context, progress=progress), called)


def symbols_from_frame(
    frame: pd.DataFrame, options: ReadOptions = DEFAULTS, context: Frames | None = None, called: str | None = None
) -> dict[str, Bars]:
    """The same for a DataFrame. One without symbols goes by "data"."""
    return _symbols(PriceTable(Path("data"), options, frame, context), called)


class PriceTable:
    """An opened file or DataFrame, from which one instrument is read, or each."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        frame: pd.DataFrame | EllipsisType = ...,
        context: Frames | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path, self.options, self._progress = path, options, progress
        self._length = check_options(options, len(context or ()))
        self._joiner = Joiner(options, context)
        with naming(path):
            schema = PriceSchema(options)
            self.source = lengthened(file_source(path, schema) if frame is ... else frame_source(frame, schema))
        self._saved = path.stat().st_mtime_ns if frame is ... else time.time_ns()
        self.long = "symbol" in self.source.columns.roles
        self._symbols = Symbols()  # all of the table's, once it has been read

    def bars(self, reading: BuiltBars, name: str, symbol: str | None) -> Bars:
        return self._joiner.bars(reading, name, symbol, self._saved, self._of_shares)

    @cached_property
    def _of_shares(self) -> bool:
        return mostly_shares(self._symbols.names)

    def one(self, trimmed: bool) -> tuple[str | None, BuiltBars]:
        """The picked or only instrument, streamed, and its symbol. If `trimmed`, empty columns are left out."""
        pick, options, notes = Pick(self.options.symbols, self._symbols), self.options, self.source.notes()
        source = pick.source(self.source)
        if self.long and trimmed:
            options, source = with_spellings(self.source, options, DEFAULTS, notes), without_empty_columns(source)
        elif (
            options.symbols
            and options.events is None
            and self.path.stem.casefold() not in map(str.casefold, options.symbols)
        ):
            notes.add(Notice(Code.NO_SYMBOL_COLUMN, name=self.path.name))
        reading = read_source(source, options, DEFAULTS, self._length, progress=self._progress)
        return pick.name, replace(reading, notices=notes.take() + reading.notices)

    def each(self) -> dict[str, BuiltBars]:
        """The first also carries the notices about the table as a whole."""
        notes, readings, short = self.source.notes(), {}, []
        options = with_spellings(self.source, self.options, DEFAULTS, notes)
        for name, source in split(self.source, options.symbols, self._symbols, notes, self._progress or silent).items():
            with naming(name), suppress(TooShortError):
                readings[name] = read_source(without_empty_columns(source), options, DEFAULTS, self._length)
            if name not in readings or not (readings[name].length or readings[name].parser.ticks):
                short.append(name)
        readings = {name: reading for name, reading in readings.items() if name not in short}
        if not readings:
            raise AceformerError("none of its symbols has the two bars that show a time frame. Export a longer period.")
        if short:
            notes.add(Notice(Code.SYMBOLS_TOO_SHORT, symbols=short))
        name, first = next(iter(readings.items()))
        return readings | {name: replace(first, notices=notes.take() + first.notices)}


def _bars(table: PriceTable) -> Bars:
    picked = bool(table.options.symbols)
    with naming(table.path):
        symbol, reading = table.one(trimmed=picked)
        return table.bars(reading, symbol if symbol and picked else table.path.name, symbol)


def _symbols(table: PriceTable, called: str | None) -> dict[str, Bars]:
    with naming(table.path):
        with suppress(SeveralSymbolsError):  # a lone instrument streams, so its ticks may be of any number
            symbol, reading = table.one(trimmed=True)
            symbol = None if table.source.columns.labelled and not table.options.symbols else symbol
            name = symbol if symbol and table.options.symbols else table.path.name
            return {symbol or table.path.stem: table.bars(reading, name, symbol or called)}
        found = {}
        for name, reading in table.each().items():
            with naming(name):
                found[name] = table.bars(reading, name, name)
        return found


def check_options(options: ReadOptions, frames: int = 0) -> int | None:
    """Refuse impossible options before any file is opened, and give the length of the bars asked for."""
    if options.decimal not in (None, ".", ","):
        raise AceformerError(f"--decimal must be '.' or ',', not {options.decimal!r}.")
    if options.stamped not in (None, "open", "close"):
        raise AceformerError(f"--stamped must be open or close, not {options.stamped!r}.")
    if options.point is not None and not 0 < options.point < 1e9:
        raise AceformerError(f"--point must be a positive price step, such as 0.00001, not {options.point}.")
    if (extras := len(options.features) + len(options.context) + frames) > limits.MAX_EXTRAS:
        raise AceformerError(f"--feature and --context give {extras} inputs; the limit is {limits.MAX_EXTRAS}.")
    if options.encoding is not None:
        try:
            b"a".decode(options.encoding, "replace")
        except (LookupError, TypeError, ValueError) as error:
            problem = f"--encoding {quoted(options.encoding)} is not an encoding."
            raise AceformerError(f"{problem} Give one such as utf-8, cp1250 or shift-jis.") from error
    if options.clock is not None:
        parse_clock(options.clock)
    if options.date_format:
        date_pattern(options.date_format)
    return parse_timeframe(options.timeframe).value if options.timeframe else None


def known_length(length: int | None, ticks: bool) -> int:
    if length is None:
        problem = "it holds ticks" if ticks else "it has too few bars (one) to show its time frame"
        raise NeedsTimeframeError(f"{problem}. Give the length of a bar, as in --timeframe M1.")
    return length


class _Unordered(Exception):
    """The rows cannot be streamed."""


def read_source(
    source: TableSource,
    options: ReadOptions,
    fallback: ReadOptions,
    length: int | None,
    tick_length: int | None = None,
    progress: Progress | None = None,
) -> BuiltBars:
    remarks = source.notes()
    parser = RowParser(source, options, fallback, remarks)
    if parser.ticks:
        length = length or tick_length

    def parsed(notes: Notes) -> Iterator[tuple[Rows, float]]:
        used = skipped = 0
        for batch in source.batches(notes):
            rows = parser.parse(batch, notes)
            used += len(rows["time"])
            skipped += len(batch.lines) - len(rows["time"])
            repeated = notes.counts.get("repeated", 0) + notes.counts.get("conflicting", 0)
            limits.check_skipped(skipped + repeated, used - repeated)
            yield rows, batch.progress
            if progress:
                progress(batch.progress)

    def in_memory(notes: Notes) -> Iterator[tuple[Rows, float]]:
        parts, count, limit = [], 0, limits.MAX_SORTED_ROWS if length else limits.MAX_BARS
        for rows, share in parsed(notes):
            parts.append(rows)
            count += len(rows["time"])
            check_size(count, share, limit, "rows that are not oldest first", "Sort it, or export a shorter period.")
        parts = [join(parts)]
        yield oldest_first(parts.pop(), notes), 1.0

    def build(batches: Callable[[Notes], Iterator[tuple[Rows, float]]]) -> tuple[list[Rows], BarBuilder, Notes]:
        notes = source.notes()
        # Ticks without a time frame can only be inspected, for which any length serves.
        builder = BarBuilder(parser, length or (DAY if parser.ticks else None), notes)
        parts, count, signalled = [], 0, False
        for rows, share in batches(notes):
            times = rows["time"]
            if (times[:1] < builder.last_time).any() or (times[1:] < times[:-1]).any():
                raise _Unordered
            if (sides := rows.get(FEATURE + SIGNAL)) is not None:
                begun = signalled | np.logical_or.accumulate(~np.isnan(sides))  # an indicator starts empty
                notes.count("no_side", rows["line"][begun & np.isnan(sides)])
                signalled |= bool(begun.any())
            if bars := builder.add(rows):
                parts.append(bars)
                count += len(bars["time"])
                check_size(count, share, limits.MAX_BARS, "bars", "Give a longer --timeframe or a shorter period.")
        return [*parts, *filter(None, [builder.flush()])], builder, notes

    try:
        parts, builder, notes = build(parsed)
    except _Unordered:
        parts, builder, notes = build(in_memory)
    counts, notices = notes.counts, remarks.take() + notes.take()
    if not parts:
        raise _without_rows(notices)
    builder.check()
    rows = join(parts)
    for role in rows:
        if role.startswith(FEATURE) and np.isnan(rows[role][-1]):
            if role == FEATURE + SIGNAL:
                raise AceformerError("the --signal column has no numbers. Write 1 for long, -1 for short, 0 for flat.")
            raise AceformerError(f"--feature {role.removeprefix(FEATURE)} has no values. Leave it out.")
    if length is None and not parser.ticks:
        length = infer_timeframe(rows["time"]) or builder.step
        early = infer_timeframe(rows["time"][:100])
        if length and early and early > length:
            notices += (Notice(Code.TIMEFRAME_CHANGES, early=length_name(early), late=length_name(length)),)
    return BuiltBars(rows, length, parser, builder, counts, notices)


def _without_rows(notices: tuple[Notice, ...]) -> TooShortError:
    """It says where the rows went."""
    lost = {
        "text": "Rows without a time, skipped",
        "empty": "Rows without a price, skipped",
        "filler": "Flat filler bars of a closed market, dropped",
    }
    counted = (notice.facts for notice in notices if notice.code is Code.CLEANED and notice.facts["kind"] in lost)
    causes = (" {}: {count:,} (first at {unit} {line}).".format(lost[facts["kind"]], **facts) for facts in counted)
    return TooShortError("it has no rows with a time and a price." + "".join(causes))


class Joiner:
    """Reads each context and the calendar once, however many symbols they are joined to."""

    def __init__(self, options: ReadOptions, frames: Mapping[str, pd.DataFrame] | None = None) -> None:
        self._options = options
        self._others = [(Path(file).stem, Path(file)) for file in options.context] + list((frames or {}).items())
        self._context = cache(self._read_context)
        self._events = CalendarReader(options)

    def bars(self, reading: BuiltBars, name: str, symbol: str | None, saved: int, of_shares: bool) -> Bars:
        """`symbol` is what the table or the user calls the instrument. `saved` is when it was written, in UTC.

        A table `of_shares` has little else.
        """
        length, utc = known_length(reading.length, reading.parser.ticks), bool(reading.parser.utc)
        rows, notices = dict(reading.rows), list(reading.notices)
        ends, real = closing_times(rows, length), {}
        for i, column in enumerate(context_names(str(stem) for stem, _ in self._others)):
            stem, other = self._others[i]
            with naming(f"--context {other}" if isinstance(other, Path) else f"context {stem}"):
                found, context = self._context(i, length, utc, False)
                rows[column] = context.closes_at(ends)
                if anchored(found.rows):
                    real[column] = self._context(i, length, utc, True)[1].closes_at(ends)
                if np.isnan(rows[column][-1]):
                    raise AceformerError("its first bar closes after the data's last. Export the same period of both.")
            notices += of_context(stem, found.notices)
            if not context.same_clock:
                notices.append(Notice(Code.CONTEXT_CLOCK_UNKNOWN, context=str(stem)))
            if ends[-1] - context.known_at[-1] > 5 * max(DAY, found.length or 0):
                notices.append(Notice(Code.CONTEXT_ENDS_EARLY, context=str(stem), time=isoformat(context.known_at[-1])))
        opening = reading.parser.opening if reading.builder.step == length else None
        bars = replace(
            to_bars(rows, length, name, utc, tuple(notices), None), opening=opening, doubt=reading.builder.doubt
        )
        if symbol and of_shares and (bars := among_shares(symbol, bars)).instrument:
            symbol += ".US"  # its news are a company's
        picked = self._options.symbols[0] if len(self._options.symbols) == 1 else None
        if events := self._events.calendar([symbol, picked, name], Grid(utc, length, int(rows["time"][0]))):
            bars = replace(bars, events=events, notices=(*bars.notices, *events.notices))
        if real:
            bars = replace(bars, real=pd.concat([bars.real, pd.DataFrame(real, bars.table.index)], axis=1))
        end = unfinished_end(rows, length, reading.builder.step, saved, "UTC" if utc else self._options.clock)
        if end := end or ((1, Reason.NO_CLOSE) if reading.builder.lacks_close else None):
            bars = replace(bars, unfinished=Unfinished(bars.table.iloc[-end[0] :], end[1]))
        return bars

    def _read_context(self, position: int, tick_length: int, data_utc: bool, real: bool) -> tuple[BuiltBars, Context]:
        other, schema = self._others[position][1], PriceSchema(OF_CONTEXT)
        source = file_source(other, schema) if isinstance(other, Path) else frame_source(other, schema)
        found = read_source(Pick(()).source(lengthened(source)), OF_CONTEXT, self._options, None, tick_length)
        context = Context(found.parser.utc, data_utc, self._options.clock)
        context.extend(found.rows, known_length(found.length, ticks=False), real)
        return found, context


def to_bars(
    rows: Rows, length: int, name: str, utc: bool, notices: tuple[Notice, ...], events: Calendar | None
) -> Bars:
    """Adjusted prices are anchored at the last of these rows."""
    adjusted = anchored(rows)
    real, rows = {role: rows[role] for role in adjusted}, rows | adjusted
    own = [role for role in (*BAR_COLUMNS, *OWN_LEVELS) if role in rows]
    extra = [role for role in rows if role.startswith((FEATURE, CONTEXT))]
    extras = tuple(role.removeprefix(FEATURE) for role in extra)
    index = pd.DatetimeIndex(rows["time"].view("M8[ns]"), name="time")
    table = pd.DataFrame(np.array([rows[role] for role in own + extra]).T, index, [*own, *extras], copy=False)
    inputs = tuple(column for column in extras if column != SIGNAL)
    return Bars(
        table,
        pd.Timedelta(length, "ns"),
        name,
        utc,
        inputs,
        notices,
        events,
        real=pd.DataFrame(real, index) if real else None,
    )
