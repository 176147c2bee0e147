"""Scheduled news: when it is due and what it is called. Nothing else in a calendar was known beforehand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aceformer.errors import AceformerError
from aceformer.market import limits
from aceformer.market.batch import Batch, Source, as_text
from aceformer.market.clock import on_clock
from aceformer.market.columns import ROLES, Columns, is_stamp, simplified, time_roles
from aceformer.market.layout import Layout, Schema, split_line
from aceformer.market.notes import AmbiguousError, listing, naming
from aceformer.market.options import ReadOptions
from aceformer.market.sources import file_source
from aceformer.market.stamps import StampParser
from aceformer.market.typed import frame_source
from aceformer.market.vocabulary import CELLS, EVENT_ALIASES, SEPARATORS

UNNAMED = "news"
VAGUE = r"^\s*[^\d\s]"  # a time of day such as "All Day" or "Tentative"
NAMES = {role: list(map(simplified, names.split())) for role, names in EVENT_ALIASES.items()}
NAMES["time"] += [name for name, role in ROLES.items() if role == "time"]
KNOWN = {name for names in NAMES.values() for name in names}


@dataclass(frozen=True)
class Calendar:
    times: np.ndarray  # int64 ns, sorted, on the bars' clock
    names: np.ndarray  # of str, one for each time: "USD Non-Farm Employment Change"
    warnings: tuple[str, ...] = ()  # the bars that carry the calendar repeat these


def read_calendar(options: ReadOptions, utc: bool, daily: bool = False) -> Calendar | None:
    """The options' events for bars whose times are UTC or as written. `daily` bars are a day long or longer."""
    events = options.events
    if events is None:
        return None
    with naming(f"--events {events}" if isinstance(events, str | Path) else "events"):
        schema = Schema(_find_layout, _find_columns)
        source = file_source(Path(events), schema) if isinstance(events, str | Path) else frame_source(events, schema)
        table, zoned, warnings = _read(source, options)
        if zoned and not utc:
            if options.clock:
                table["time"] = on_clock(table["time"].to_numpy(), options.clock)
            elif daily:
                warnings.append("The bars have no UTC offsets, so their days were taken as UTC's. Set --clock if not.")
            else:
                raise AceformerError(
                    "its times have UTC offsets, and those of the bars have none. Give the bars' clock with --clock: "
                    "a zone such as UTC or Europe/London, or NY+7 for most forex brokers."
                )
    table = table.drop_duplicates().sort_values(["time", "name"])
    return Calendar(table["time"].to_numpy(), table["name"].to_numpy(str), tuple(f"Events: {w}" for w in warnings))


def _read(source: Source, options: ReadOptions) -> tuple[pd.DataFrame, bool, list[str]]:
    """The times and names, whether the times are UTC, and warnings."""
    notes, batches, count = source.notes(), [], 0
    for batch in source.batches(notes):
        count += len(batch.lines)
        limits.check_size(count, batch.progress, limits.MAX_EVENTS, "rows", "Keep the news that matters.")
        if "clock" in batch.cells:
            vague = pc.match_substring_regex(as_text(batch.cells["clock"]), VAGUE).to_numpy(zero_copy_only=False)
            notes.count("text", batch.lines[vague])
            batch = batch.take(np.flatnonzero(~vague))
        batches += [batch] * bool(len(batch.lines))
    stamps = StampParser(Source(source.columns, lambda _: iter(batches)), None, options.date_format)
    parts = []
    for batch in batches:
        times, names = stamps.parse(batch, notes), _names(batch)
        notes.count("text", batch.lines[times.blank & (names != UNNAMED)])
        parts.append(pd.DataFrame({"time": times.values, "name": names})[times.valid])
    if stamps.utc is None:
        raise AceformerError("it has no rows with a time.")
    return pd.concat(parts), stamps.utc, list(notes.take())


def _names(batch: Batch) -> np.ndarray:
    empty = pa.repeat("", len(batch.lines))
    currency, name = (as_text(batch.cells.get(role, empty)) for role in ("currency", "name"))
    both = pc.utf8_normalize(pc.binary_join_element_wise(pc.utf8_upper(currency), name, " "), "NFKC").to_pylist()
    return np.array([" ".join(each.split())[: limits.MAX_NAME] or UNNAMED for each in both])


def _find_columns(names: Sequence[str], first_row: Sequence[str]) -> Columns:
    keys = [simplified(name) for name in names]
    found = {role: [keys.index(name) for name in NAMES[role] if name in keys] for role in NAMES}
    times = found.pop("time")
    roles = {role: positions[0] for role, positions in found.items() if positions}
    if not (times := times or [i for i, cell in enumerate(first_row) if is_stamp(cell)][:1]):
        raise AceformerError(f"there is no date or time column among {listing(names)}. Name that column 'time'.")
    cells = ["00:00" if re.match(VAGUE, cell) and not is_stamp(cell) else cell for cell in first_row]
    return Columns(tuple(names), roles | time_roles(times, keys, cells))


def _find_layout(text: str) -> Layout:
    lines = text.split("\n", limits.MAX_HEAD + limits.OPENING_ROWS)[: limits.MAX_HEAD + limits.OPENING_ROWS]
    # A space is the last resort, since names hold spaces. A file of times alone has no separator at all.
    splits = {separator: [split_line(line, separator) for line in lines] for separator in SEPARATORS[:-1]}
    separator = max(splits, key=lambda each: sum(len(row) > 1 and _is_event(row) for row in splits[each]))
    rows = splits[separator]
    events = [i for i, row in enumerate(rows) if _is_event(row)]
    if not events:
        raise AmbiguousError(f"no rows with a date were found in the first {limits.MAX_HEAD} lines.")
    known = [len(KNOWN.intersection(map(simplified, row))) for row in rows[: events[-1]]]
    header = known.index(max(known)) if any(known) else None
    below = [rows[i] for i in events if header is None or i > header]
    first = next((row for row in below if re.search(r"\d:\d", "".join(row))), below[0])  # a holiday's time is empty
    names = _unnamed_columns(first) if header is None else rows[header]
    columns = _find_columns((names + [""] * len(first))[: len(first)], first)
    return Layout(separator, events[0] if header is None else header + 1, columns, headerless=header is None)


def _unnamed_columns(row: list[str]) -> list[str]:
    """Without a header: a date, perhaps a time of day, and at most a currency and a name."""
    kinds = {"date": CELLS["stamp"], "time": CELLS["clock"], "currency": "[a-z]{3}", "name": r".*[^\W\d].*"}
    names = [next((kind for kind in kinds if re.fullmatch(kinds[kind], cell.lower())), "") for cell in row]
    if "name" not in names:  # NFP and CPI look like currencies
        names = [*names[:-1], names[-1].replace("currency", "name")]
    if "" in names or len(set(names)) < len(names):
        raise AceformerError("it has no header. Add a first line that names the columns, such as time,currency,name.")
    return names


def _is_event(row: list[str]) -> bool:
    return any(map(is_stamp, row))
