"""When the horizon after the last bar ends, and which news comes next."""

from typing import NamedTuple

import pandas as pd

from aceformer.features.seasons import coming_ends
from aceformer.market.bars import Bars
from aceformer.market.calendars import news_of
from aceformer.market.instrument import pair_of
from aceformer.market.timeframe import period_end
from aceformer.trading.currencies import opening_times


class NextNews(NamedTuple):
    names: str | None  # None if the calendar holds no later news
    time: pd.Timestamp | None
    in_horizon: bool


def horizon_end(bars: Bars, horizon: int) -> pd.Timestamp:
    return pd.Timestamp(coming_ends(bars, horizon)[-1])


def next_news(symbol: str, bars: Bars, until: pd.Timestamp) -> NextNews | None:
    """The first that the last bar has not felt, such as tonight's results, with any others of the same moment."""
    if bars.events is None:
        return None
    calendar = news_of(pair_of(symbol), bars.events)
    first = calendar.times.searchsorted(period_end(opening_times(bars)[-1:], bars.timeframe.value)[0])
    if first == len(calendar.times):
        return NextNews(None, None, False)
    names = "; ".join(calendar.names[calendar.due == calendar.due[first]])
    return NextNews(names, pd.Timestamp(calendar.due[first]), bool(calendar.times[first] < until.value))
