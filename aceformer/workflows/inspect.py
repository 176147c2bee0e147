"""`inspect`: what a file holds, be it bars, ticks, a model or a policy."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from aceformer.config.commands import ModelChoice
from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import ticker_of
from aceformer.errors import AceformerError, listing, naming
from aceformer.feeds.feed import Fetched
from aceformer.market.bars import Bars, Reason, volume_column
from aceformer.market.read.bars import PriceTable, read_bars
from aceformer.market.read.columns import FEATURE
from aceformer.market.read.symbols import SeveralSymbolsError, symbol_names
from aceformer.market.timeframe import period_end, timeframe_name
from aceformer.model.model import Model, shipped
from aceformer.notices import Notice
from aceformer.rl.learned import KIND, LearnedPolicy
from aceformer.storage.container import is_ours
from aceformer.workflows.request import Request


@dataclass(frozen=True)
class Gaps:
    count: int
    longest_from: str | None
    longest_to: str | None


@dataclass(frozen=True)
class Survey:
    """What was read from a file. The facts about bars are None for ticks that were given no time frame."""

    kind: str  # "bars" or "ticks"
    rows: int
    first_time: str
    last_time: str
    first_close: float
    last_close: float
    timeframe: str | None
    utc: bool
    columns: dict[str, str]  # the file's names, by their roles
    bars: int | None
    gaps: Gaps | None
    volume: str | None  # the column that is used
    point: float | None
    mean_spread: float | None
    extras: list[str]
    cleaning: dict[str, int]
    notices: list[Notice]
    symbol: str | None
    events: int | None  # between the first bar and the last
    events_read: int | None
    unread: list[str]
    adjusted: bool
    unfinished: Reason | None  # why the last bar is


Inspected = Survey | Model | LearnedPolicy


def run(request: Request, path: Path | None) -> Inspected:
    """`inspect`. Without a `path`, the pretrained model."""
    if request.config[ModelChoice].pretrained == (path is not None):
        raise AceformerError("Give either a file, DATA, or --pretrained. (See `aceformer inspect --help`.)")
    if path is None:
        return shipped()
    if path.suffix.lower() == ".safetensors" or (path.is_file() and is_ours(path)):
        return LearnedPolicy.load(path) if is_ours(path, KIND) else Model.load(path)
    options, fetcher = request.config[ReadOptions], request.fetcher()
    if ticker := ticker_of(path):
        fetched = fetcher.fetch(ticker, options, earnings=options.events is None)
        return survey(fetcher.table(fetched, options), fetched)
    options, context = fetcher.context(options, lambda own: [read_bars(path, own)])
    with request.console.stage("Reading") as progress:
        return survey(PriceTable(path, options, context=context, progress=progress))


def survey(table: PriceTable, fetched: Fetched | None = None) -> Survey:
    path, options = table.path, table.options
    with naming(path):
        try:
            symbol, reading = table.one(trimmed=bool(options.symbols))
        except SeveralSymbolsError as error:
            symbols = symbol_names(table.source)
            raise AceformerError(
                f"it holds several instruments. Pick one with --symbol. Its {len(symbols):,} symbols are "
                f"{listing(symbols, len(symbols))}."
            ) from error
        if fetched:
            closed = fetched.bars(table)
            bars: Bars | None = replace(closed.reopened(), unfinished=closed.unfinished)
        else:
            bars = table.bars(reading, path.name, symbol) if reading.length or options.context else None
    parser, builder = reading.parser, reading.builder
    zone = "UTC" if parser.utc else None
    names = parser.columns.names
    roles = {role.removeprefix(FEATURE): names[position] for role, position in parser.columns.roles.items()}
    return Survey(
        kind="ticks" if parser.ticks else "bars",
        rows=builder.rows,
        first_time=pd.Timestamp(builder.first_time, tz=zone).isoformat(),
        last_time=pd.Timestamp(builder.last_time, tz=zone).isoformat(),
        first_close=builder.first_close,
        last_close=builder.last_close,
        timeframe=timeframe_name(bars.timeframe) if bars else None,
        utc=bool(parser.utc),
        columns=roles,
        bars=len(bars) if bars else None,
        gaps=_gaps(bars, zone) if bars else None,
        volume=volume_column(bars.table) if bars else None,
        point=builder.spread.point if "spread" in reading.rows and not parser.ticks else None,
        mean_spread=float(bars.table["spread"].mean()) if bars and "spread" in bars.table else None,
        extras=list(bars.extras) if bars else [],
        cleaning=reading.counts,
        notices=list(bars.notices if bars else reading.notices),
        symbol=symbol,
        events=_events_within(bars) if bars else None,
        events_read=len(bars.events.times) if bars and bars.events else None,
        unread=parser.columns.unread,
        adjusted=bool(bars and bars.real is not None and "close" in bars.real),
        unfinished=bars.unfinished.reason if bars and bars.unfinished else None,
    )


def _events_within(bars: Bars) -> int | None:
    if not bars.events:
        return None
    times = bars.table.index.to_numpy().view(np.int64)
    end = period_end(times[-1:], bars.timeframe.value)[0]
    return int(((bars.events.times >= times[0]) & (bars.events.due < end)).sum())


def _gaps(bars: Bars, zone: str | None) -> Gaps:
    """Stretches of at least half a bar with no bar. Less than that is a change of summer time."""
    times, length = bars.table.index.to_numpy().view(np.int64), bars.timeframe.value
    ends = period_end(times[:-1], length)
    empty = times[1:] - ends
    count = int((empty >= length // 2).sum())
    longest = [ends[empty.argmax()], times[1:][empty.argmax()]] if count else []
    start, end = [pd.Timestamp(moment, tz=zone).isoformat() for moment in longest] or [None, None]
    return Gaps(count, start, end)
