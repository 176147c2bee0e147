"""Tickers that name a share among other shares, and elsewhere a coin, a metal or a future: ETH, GOLD, ES."""

import re
from collections.abc import Collection
from dataclasses import replace

from aceformer.market.bars import Bars
from aceformer.market.instrument import PERIOD, Instrument, Kind, named
from aceformer.market.timeframe import DAY
from aceformer.notices import Code, Notice

NEARLY_ALL = 0.8  # of the symbols
SHORT_TICKER = re.compile(rf"[A-Z]{{1,4}}($|[ _-]+({PERIOD}))", re.IGNORECASE)
DEAREST = 1000  # indices, gold and the great coins cost more, and the shares of their names far less
ON_SATURDAYS = 0.05  # the share of bars that shows a coin


def mostly_shares(symbols: Collection[str]) -> bool:
    return sum(named(symbol).is_plain_ticker for symbol in symbols) >= NEARLY_ALL * len(symbols) > 0


def among_shares(symbol: str, bars: Bars) -> Bars:
    """The bars of one of `mostly_shares`, marked as a share's if only its name says otherwise."""
    if bars.instrument or named(symbol).kind is Kind.SHARE or not SHORT_TICKER.match(symbol):
        return bars
    on_saturdays = bars.timeframe.value <= DAY and (bars.table.index.day_of_week == 5).mean() > ON_SATURDAYS
    if on_saturdays or bars.table["close"].iloc[-1] > DEAREST:
        return bars
    share = Instrument(symbol, Kind.SHARE, currency="USD", lot_step=1)
    return replace(bars, instrument=share, notices=(Notice(Code.TAKEN_FOR_SHARE), *bars.notices))
