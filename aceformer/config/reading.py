"""What a user can say about a file that the file does not say itself."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aceformer.config.kinds import FILE, FLAG, ValueKind, several, text
from aceformer.config.option import Options, Panel, option

if TYPE_CHECKING:
    import pandas as pd

per_symbol = partial(option, per_symbol=True)
NAMES = text("NAMES", lambda given: tuple(name.strip() for name in given.split(",")))


@dataclass(frozen=True, kw_only=True, repr=False)
class ReadOptions(Options):
    """How to read bars. `None` means: take it from the file."""

    PANEL = Panel.READING

    timeframe: str | None = per_symbol(
        None,
        "Bars of this length: fetched, or built from finer ones.",
        text("M1|H1|D1|..."),
        shown="a file's own, else D1",
        panel=Panel.EVERYDAY,
    )
    columns: tuple[str, ...] | None = per_symbol(None, "The file's columns in order, with commas; - skips one.", NAMES)
    date_format: str | None = per_symbol(None, "How dates are written, such as %d/%m/%Y.", text("CODES"))
    decimal: str | None = per_symbol(None, "The decimal mark.", text(".|,"))
    encoding: str | None = per_symbol(None, "The encoding of a text file, such as cp1250.", text("NAME"))
    point: float | None = per_symbol(None, "The price step in which a MetaTrader spread is counted.", ValueKind(float))
    stamped: str | None = per_symbol(None, "Which end of a bar its time names.", text("open|close", str.lower))
    adjusted: bool | None = per_symbol(None, "Take splits and dividends out.", FLAG, shown="if the file shows them")
    features: tuple[str, ...] = per_symbol(
        (), "A further column of the file, as input.", several(text("COLUMN")), flag="--feature", panel=Panel.INPUTS
    )
    context: tuple[Path, ...] = per_symbol(
        (), "Another instrument's file or name, as input.", several(FILE), panel=Panel.INPUTS
    )
    symbols: tuple[str, ...] = option(
        (), "An instrument to take from a file of several.", several(text("NAME")), flag="--symbol"
    )
    events: "Path | str | pd.DataFrame | None" = per_symbol(
        None, "Scheduled news: times, and perhaps names, currencies, symbols.", FILE, panel=Panel.INPUTS
    )
    events_clock: str | None = per_symbol(
        None, "The clock of a calendar that states none.", text("ZONE"), panel=Panel.INPUTS
    )
    clock: str | None = per_symbol(None, "The clock of bars without offsets: Europe/London, NY+7.", text("ZONE"))
    signal: str | None = None  # a column to keep beside the bars; a run takes it from `Policy.signal`
    stop_column: str | None = None  # likewise
    target_column: str | None = None
    closes_only: bool = False  # of a rate or a context, whose closes may be late but never early
