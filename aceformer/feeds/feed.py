"""What every source of prices is asked and answers, and how its answer becomes bars."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pandas as pd

from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import Ticker
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars, Reason, Unfinished
from aceformer.market.calendars import EARNINGS
from aceformer.market.instrument import Instrument
from aceformer.market.read.bars import Frames, PriceTable
from aceformer.market.timeframe import DAY, MONTH, YEAR, infer_timeframe, length_name
from aceformer.notices import Notice
from aceformer.progress import Progress

DEPTH, LONGEST = 20_000, 20 * YEAR.value  # of a history: the bars' lengths that it spans, and nanoseconds at most
LEAD = 2_000  # bars' lengths before a period, for the model to fit itself on
NO_NETWORK = "Check the network, and try again."
TOO_OFTEN = "has had too many requests from here. Wait a few minutes, and try again."


@dataclass(frozen=True)
class Wanted:
    """Which bars a run needs. Times are nanoseconds, UTC."""

    length: int
    now: int
    start: int | None = None  # of its period, if the user has given one
    end: int | None = None
    earnings: bool = False
    closes_only: bool = False  # for a rate or a context, which need a long history more than a day's very last price

    def since(self, length: int) -> int:
        """Where a history in rows of this length should begin."""
        usual = min(self.end or self.now, self.now) - min(DEPTH * length, LONGEST)
        lead = min(LEAD * length, LONGEST)
        return max(usual if self.start is None else min(usual, self.start - lead), DAY)

    def row_length(self, offered: Collection[int]) -> int:
        """The longest of a source's own that add up to the bars."""
        whole = DAY if self.length == MONTH else self.length
        if fitting := [length for length in offered if length == self.length or whole % length == 0]:
            return max(fitting)
        names = ", ".join(map(length_name, sorted(offered)))
        raise AceformerError(f"it has no {length_name(self.length)} bars. Give a --timeframe among {names}.")


class BrokerState(NamedTuple):
    """The account that a terminal is logged in to."""

    currency: str
    equity: float
    rate: float  # what one unit of the symbol's prices is worth in that currency now


@dataclass(frozen=True)
class Fetched:
    """A source's answer."""

    ticker: Ticker
    rows: pd.DataFrame  # by their opening times, with columns as a file would name them
    row_length: int
    length: int  # of the bars that are wanted
    forming: bool  # the last row has not closed
    instrument: Instrument
    costs: Mapping[str, Any] = field(default_factory=dict)  # the fields of `Costs` that the source states
    earnings: pd.DatetimeIndex | None = None
    broker: BrokerState | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def closed_rows(self) -> pd.DataFrame:
        return self.rows.iloc[:-1] if self.forming else self.rows

    def table(self, given: ReadOptions, context: Frames | None = None) -> PriceTable:
        """The rows, to be cleaned as a file's are. Options on a file's form do not concern them."""
        evident = infer_timeframe(self.rows.index.to_numpy("M8[ns]").view("i8")) == self.length
        options = replace(
            given,
            columns=None,
            date_format=None,
            decimal=None,
            timeframe=None if evident else length_name(self.length),
            point=self.costs.get("point"),
            stamped="open",
            symbols=(),
        )
        if options.events is None and self.earnings is not None:
            options = replace(options, events=pd.DataFrame({"time": self.earnings, "name": EARNINGS}))
        return PriceTable(Path(str(self.ticker)), options, self.rows, context)

    def bars(self, table: PriceTable) -> Bars:
        """The closed bars of that `table`. One that is forming gives only its price."""
        share = self.ticker.symbol + ".US" if self.instrument.exchange == "US" else None  # the share GOLD is no metal
        bars = table.bars(table.one(trimmed=True)[1], self.ticker.symbol, share)
        count, reason = 0, Reason.OPEN
        if bars.unfinished and bars.unfinished.reason in (Reason.OFF_GRID, Reason.SHORT, Reason.NO_CLOSE):
            count, reason = len(bars.unfinished.table), bars.unfinished.reason
        elif self.forming:  # the reader has dropped it, if it has no trade yet
            count = int(self.length != self.row_length or bars.table.index[-1].value >= self.rows.index[-1].value)
        if count >= len(bars):
            raise AceformerError("none of its bars has closed yet. Give a shorter --timeframe.")
        unfinished = Unfinished(bars.table.iloc[-count:], reason) if count else None
        closed = bars.table.iloc[: len(bars) - count]
        return replace(bars, table=closed, unfinished=unfinished, notices=(*self.notices, *bars.notices))


class Provider(Protocol):
    """A source of prices."""

    def fetch(self, ticker: Ticker, wanted: Wanted, progress: Progress) -> Fetched: ...


def missing_library(package: str) -> str:
    return f"Prices by name need the `data` extra. Install it, or run `pip install {package}`."
