"""Sentences about what was found in a file of bars or a calendar, and about the bars that come while a run lasts."""

from collections.abc import Callable
from typing import Any

from aceformer.errors import listing, quoted
from aceformer.notices import Code

CLEANED = {
    "text": "Rows without a time, skipped",
    "no_symbol": "Rows without a symbol, skipped",
    "empty": "Rows without a price, skipped",
    "unordered": "Rows out of order, sorted by time",
    "late": "Rows of a bar that had already closed, skipped",
    "repeated": "Repeated times, dropped",
    "conflicting": "Repeated times with other prices, dropped in favour of the earlier row",
    "filler": "Flat filler bars of a closed market, dropped",
    "flat": "Flat, unchanged bars that may be fillers, kept as there is no volume to tell",
    "partial": "Bars without an open, high or low, completed from their other prices",
    "contradicting": "Bars whose high or low contradicts the open or close, widened",
    "junk": "Highs far below their bar and lows far above it, left out",
    "false_close": "Days whose close is their open, as at Yahoo, closed at the next open, or Fridays at an estimate",
    "no_volume": "Bars with an empty volume, taken as 0",
    "no_side": "Empty --signal cells, which keep the side of the row above (write 0 for flat)",
    "crossed": "Negative spreads, taken as 0",
    "decimal": "Rows with prices that are off by a power of ten, mended",
    "level": "Lasting changes of the price by a power of ten, taken out of the earlier prices",
    "adjusted": "Splits or large dividends, taken out of the earlier prices",
    "unadjusted": "Splits or large dividends that the file shows, left in unless you give --adjusted",
    "split": "Price jumps that look like an unadjusted split, left as they are",
    "jump": "Crashes or leaps by a factor above 1.4, left as they are",
    "outlier": "Spikes or jumps far beyond the usual move (bad prices or great news), left as they are",
}
UNFINISHED = {
    "off_grid": "lies off the grid of the others",
    "short": "is built from rows that stop short of its end",
    "open": "was still open when the data were saved",
    "maybe_open": "may have been open when the data were saved (--clock would tell)",
    "no_close": "has no true close yet, so its price may be a day old",
}
HELD_BACK = "It is held back until a later one bears it out."


def _cleaned(kind: str, count: int, unit: str, line: int, day: str | None) -> str:
    place = f"{unit} {line}, on {day}" if day else f"{unit} {line}"
    return f"{CLEANED[kind]}: {count:,} (first at {place})."


def _past_changed(name: str, ticks: bool, time: str, more: int) -> str:
    rows = f"{'tick' if ticks else 'bar'} of {time}" + (f" (and {more:,} more)" if more else "")
    return f"The past {rows} changed in {name}. What was used before stays in use."


def _silent(contexts: list[str]) -> str:
    return f"Context {', '.join(contexts)} has no new bars, though its market is usually open."


def _inner(notice: dict[str, Any]) -> str:
    """A notice about a file that was read beside the data."""
    sentence = SENTENCES[Code(notice["code"])]
    facts = {name: fact for name, fact in notice.items() if name not in ("code", "symbol")}
    return sentence.format(**facts) if isinstance(sentence, str) else sentence(**facts)


SENTENCES: dict[Code, str | Callable[..., str]] = {
    # A file of bars
    Code.CLEANED: _cleaned,
    Code.COLUMN_PASSED_OVER: lambda role, columns: (
        f"No {role} was read. If it is among {listing(columns)}, name the columns with --columns."
    ),
    Code.POINT_READ_AS_DECIMAL: lambda cell: (
        f"In {quoted(cell)} the point was read as a decimal mark. If not, use --decimal ','."
    ),
    Code.PRICES_DIVIDED: "Its prices are Databento's whole numbers of 1e-9, and were divided by a billion.",
    Code.PRICES_MAY_BE_SCALED: (
        "Prices like {price:,.0f} may be whole numbers of a small unit such as 1e-9. They were read as they stand: "
        "export them with a decimal point if so."
    ),
    Code.READ_AS_CLOSING_TIMES: (
        "Its times end a period, so they were read as closing times. If not, give --stamped open."
    ),
    Code.DATED_A_DAY_LATER: "Its days open from Sunday to Thursday, as Asia's do in UTC, so each is dated a day later.",
    Code.MAY_BE_CLOSING_TIMES: (
        "Its times look like closing times, but were read as opening times, which would let a --context leak the "
        "future. Say which they are with --stamped close or --stamped open."
    ),
    Code.DIGITS_CHANGE: (
        "Prices have {digits} digits before {unit} {line} and more from there, so the size of the spread's point is "
        "in doubt. Give it with --point."
    ),
    Code.SPREAD_READ_AS_POINTS: lambda digits, share: (
        f"The spread was read as points of {1 / 10**digits:.{digits}f}, which makes it {share:.3%} of the price. If "
        "its unit is another, give that with --point (1 for price units)."
    ),
    Code.TIMEFRAME_CHANGES: "The first bars are {early} apart, the later ones {late}.",
    Code.NO_SYMBOL_COLUMN: "{name} has no symbol column, so --symbol picked nothing and all of it was read.",
    Code.SYMBOLS_TOO_SHORT: lambda symbols: (
        f"Symbols with too few bars to show a time frame, left out: {len(symbols):,} ({listing(symbols)})."
    ),
    Code.TAKEN_FOR_SHARE: (
        "Taken for a share in dollars, as nearly all the other symbols are shares. If it is none, write its full name, "
        "as in ETH-USD, XAUUSD or ES=F."
    ),
    Code.LAST_BAR_UNFINISHED: lambda time, reason: (
        f"The last bar, of {time}, {UNFINISHED[reason]}. It does not count as a whole bar: `predict` and `risk` take "
        "only its price."
    ),
    Code.PRICE_UNKNOWN: (
        "{unit} {line}, on {day}: the price goes from {before:g} to {close:g}. That may be a split, a real move or a "
        "slipped decimal point, and the file does not tell which. If the prices from there on are wrong, mend or "
        "delete those rows. If it was a split, export adjusted prices, or add a column Stock Splits with {factor:g} "
        "on that row. Otherwise wait until {rows} rows stand at the new level."
    ),
    # Prices by name
    Code.NO_EARNINGS_DATE: (
        "Yahoo gave no date for the next earnings, so the range does not allow for them. Give the dates with --events."
    ),
    Code.TERMINAL_BARS_BEHIND: (
        "The terminal's bars end at {time}, before its newest price. Open the chart there, and try again."
    ),
    # --context
    Code.OF_CONTEXT: lambda context, notice: f"Context {context}: {_inner(notice)}",
    Code.CONTEXT_CLOCK_UNKNOWN: (
        "Only one of the data and its context {context} gives UTC offsets. They were joined as if on one clock; if "
        "the context's clock is behind, its future leaks into the forecasts. Give the other's clock with --clock."
    ),
    Code.CONTEXT_ENDS_EARLY: "Context {context} ends at {time}, long before the data. Its last close is carried on.",
    Code.CONTEXT_TOO_LATE: "Context {context}: the bar of {time} came too late to be joined in time.",
    Code.CONTEXT_SILENT: _silent,
    Code.CONTEXT_FELL_SILENT: lambda contexts: (
        f"{_silent(contexts)} Its last close is carried on, and no position is opened until it has."
    ),
    Code.CONTEXT_AWAITED: "Later bars are waiting for their context.",
    # --events
    Code.OF_CALENDAR: lambda notice: f"Events: {_inner(notice)}",
    Code.EVENT_TIMES_UNREADABLE: lambda count, unit, line, cell: (
        f"Rows whose date or time cannot be read, skipped: {count:,} (first at {unit} {line}: {quoted(cell)})."
    ),
    Code.EVENT_CLOCKS_UNKNOWN: (
        "Rows whose clock is not known as the others' is, skipped: {count:,} (first at {unit} {line})."
    ),
    Code.EVENTS_CLOCK_UNUSED: "The calendar states its own clock, {clock}, so --events-clock was not used.",
    Code.NO_EVENTS_FOR_SYMBOL: lambda symbols: (
        f"No rows are for this symbol. The calendar's symbols are {listing(symbols, 5)}."
    ),
    Code.EVENTS_SYMBOL_ASSUMED: lambda name, taken: (
        f"{quoted(name)} names no symbol, and was taken for the calendar's {quoted(taken)}."
    ),
    Code.EVENT_DAYS_ASSUMED: lambda utc: (
        "The bars have no UTC offsets, so their days were taken as {}. Set --clock if not.".format(
            "UTC's" if utc else "the calendar's"
        )
    ),
    Code.NEW_YORK_HOURS_ASSUMED: (
        "Results were placed by New York's trading hours. For another exchange, give its --clock."
    ),
    # A file that is followed
    Code.FILE_AWAITED: "Waiting for {path}: {error}",
    Code.FILE_END_LEFT_OUT: "The end of {name} was left out: {error}",
    Code.FILE_REPLACED: (
        "{name} was rewritten with other prices: it is another instrument, or they were adjusted. Its rows are left "
        "out. Restore the file, or start a new run."
    ),
    Code.PAST_ROW_CHANGED: _past_changed,
    Code.LAST_LINE_FORMING: "The last line of {name} is a forming bar. Each bar now waits for the next.",
    Code.LAST_LINE_CLOSED: "The last line of {name} no longer changes. Bars are used as they come.",
    Code.LAST_LINE_HALF_WRITTEN: (
        "The row of {time} may be half-written, as it has the close and the volume of the one before. It is held "
        "back until it changes or another follows."
    ),
    # The bad-bar filter
    Code.BAR_OUT_OF_ORDER: "The row of {time} is not after that of {last}, and is left out.",
    Code.BARS_OF_OTHER_TIMEFRAME: (
        "The rows after {last} are not {timeframe} bars, and are left out. Check what writes them."
    ),
    Code.BARS_ON_OTHER_LEVEL: (
        "After {last} the prices are far from {close:g}: another instrument, a split or a bad row. They are held "
        "back, and taken as real once they last beyond {rows} rows. If they are false, mend the file."
    ),
    Code.BAR_WILD_TIME: "The row of {time} comes long after the one before. " + HELD_BACK,
    Code.BAR_WILD_PRICE: "The row of {time} has a price far from the last close, {close:g}. " + HELD_BACK,
    Code.BAR_INCOMPLETE: (
        "The row of {time} may be half-written, as its prices are incomplete or contradict each other. " + HELD_BACK
    ),
    Code.BAR_BORNE_OUT: "The move to {close:g} at {time} was borne out.",
    Code.BAR_NOT_BORNE_OUT: "The row of {time} was not borne out, and is left out.",
    Code.BARS_MISSING: (
        "{count:,} bars are missing from {start} to {end}. Unless the market was closed, the next forecasts rest on "
        "a history with a hole."
    ),
}
