"""What a user can say about a file that the file does not say itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The reading options of the command line. `None` means: take it from the file."""

    timeframe: str | None = None  # build bars of this length from ticks or from finer bars: "M1", "H4", "D1"
    columns: tuple[str, ...] | None = None  # the file's columns in order; "-" skips one
    date_format: str | None = None  # in strptime codes: "%d/%m/%Y"
    decimal: str | None = None  # "." or ","
    point: float | None = None  # the price step in which a MetaTrader spread is counted
    stamped: str | None = None  # "open" or "close": which end of a bar its time names
    adjusted: bool = False  # use the prices that the file has adjusted for splits and dividends
    features: tuple[str, ...] = ()  # further columns of the same file
    context: tuple[Path, ...] = ()  # files of other instruments
    symbols: tuple[str, ...] = ()  # which to take from a table of several; letter case does not matter
    events: "Path | str | pd.DataFrame | None" = None  # scheduled news
    clock: str | None = None  # of a file without offsets: an IANA name, or "NY+7"
    encoding: str | None = None  # of a text file: "cp1250", "gbk"

    def __post_init__(self) -> None:
        for name in ("columns", "features", "context", "symbols"):  # a lone string would be taken letter by letter
            if isinstance(value := getattr(self, name), str | Path):
                parts = [part.strip() for part in str(value).split(",")] if name == "columns" else [value]
                object.__setattr__(self, name, tuple(parts))
