"""When the bars after the last should open."""

import numpy as np
import pandas as pd
import pytest

from aceformer.features.seasons import expected_ends, fit_pauses, next_times
from aceformer.market.bars import Bars


@pytest.mark.parametrize("last_day", ["2026-03-18", "2026-07-15", "2026-11-11"])
def test_the_coming_bars_in_utc_keep_the_hours_since_the_clocks_changed(last_day):
    days = pd.bdate_range(end=last_day, periods=300).tz_localize("America/New_York")
    times = (days.repeat(7) + pd.to_timedelta(np.tile(570 + 60 * np.arange(7), 300), "min")).tz_convert(None)
    bars = Bars(pd.DataFrame({"close": 1.0}, times[:-10].as_unit("ns")), pd.Timedelta(hours=1), utc=True)
    assert list(pd.to_datetime(next_times(bars, 10))) == list(times[-10:])


@pytest.mark.parametrize("length", ["15min", "30min", "4h", "24h"])
def test_the_expected_bars_are_those_of_a_market_that_keeps_its_week(length):
    opens, timeframe = pd.date_range("2024-01-01", "2024-03-01", freq=length, unit="ns"), pd.Timedelta(length).value
    times = opens[opens.day_of_week < 5].asi8
    ends = expected_ends(times[:-7], timeframe, fit_pauses(times, timeframe), 7)
    assert np.array_equal(ends, np.lib.stride_tricks.sliding_window_view(times, 8) + timeframe)
