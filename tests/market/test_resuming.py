"""A market's hours after a long time without bars."""

import numpy as np
import pandas as pd

from aceformer.market.hours import Hours
from aceformer.market.timeframe import DAY, HOUR


def test_the_first_night_after_a_month_without_bars_is_expected():
    days = pd.bdate_range("2024-05-01", "2024-05-31").append(pd.DatetimeIndex(["2024-07-09"]))
    times = (days.to_numpy("M8[ns]").view(np.int64)[:, None] + HOUR * np.arange(9, 16)).ravel()
    ends = times[-2:, None] + HOUR
    waits = Hours.of(times, HOUR).waits(ends, times[-2:], lambda ends: np.where(ends % DAY == 16 * HOUR, 17 * HOUR, 0))
    assert waits.ravel().tolist() == [0, 17 * HOUR]
