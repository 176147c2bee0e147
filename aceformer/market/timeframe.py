"""Time frames under MetaTrader's names, and where their periods begin and end."""

import re

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError

SECOND = 10**9  # times are nanoseconds since 1970 throughout this package
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 30 * DAY  # stands for the calendar month, as in MetaTrader
YEAR = pd.Timedelta(days=365.25)
UNITS = {"MN": MONTH, "W": WEEK, "D": DAY, "H": HOUR, "M": MINUTE, "S": SECOND}
SUNDAY = 3 * DAY  # 4 January 1970; MetaTrader's weeks begin on Sunday


def parse_timeframe(name: str) -> pd.Timedelta:
    """The length of one bar: "M5" is five minutes. The spelling "5m" is understood too."""
    text = name.strip().upper()
    if backward := re.fullmatch(r"(\d+)(S|M|H|D|W)(IN)?", text):
        text = backward[2] + backward[1]
    match = re.fullmatch(r"(MN|[SMHDW])(\d{1,5})", text)
    length = UNITS[match[1]] * int(match[2]) if match and name.strip() != "1M" else 0  # Binance's 1M is a month
    if not 0 < length <= MONTH:
        raise AceformerError(f"--timeframe {name!r} is not a time frame. Use a name like S10, M1, M15, H4, D1 or W1.")
    return pd.Timedelta(length, "ns")


def timeframe_name(timeframe: pd.Timedelta) -> str:
    """The name in the largest unit that fits: sixty minutes are "H1"."""
    return length_name(timeframe.value)


def length_name(length: int) -> str:
    unit = next((unit for unit, size in UNITS.items() if length % size == 0), None)
    return f"{unit}{length // UNITS[unit]}" if unit else f"S{length / SECOND:g}"


def isoformat(time: int) -> str:
    return pd.Timestamp(time).isoformat()


def period_start(times: np.ndarray, length: int) -> np.ndarray:
    """The opening time of the period that holds each time."""
    if length == MONTH:
        return times.view("M8[ns]").astype("M8[M]").astype("M8[ns]").view(np.int64)
    return times - (times - (SUNDAY if length % WEEK == 0 else 0)) % length


def period_end(starts: np.ndarray, length: int) -> np.ndarray:
    """When the bars that open at these times close."""
    if length == MONTH:
        return period_start(period_start(starts, MONTH) + 32 * DAY, MONTH) + (starts - period_start(starts, MONTH))
    return starts + length


def bars_per_year(times: pd.DatetimeIndex, first: int, last: int) -> float:
    """How densely bars `first` to `last` lie. A short period is stretched back to a year, to take in closed days."""
    first = min(first, int(times.searchsorted(times[last] - YEAR)))
    return float((last - first) / ((times[last] - times[first]) / YEAR)) if last > first else np.nan


def infer_timeframe(times: np.ndarray) -> int | None:
    """The usual step between rising times, or None for a single time.

    The first thousand steps decide, unless finer ones prevail later: MetaTrader fills old history with daily bars.
    """
    steps = np.diff(times)
    steps = steps[steps > 0]
    steps[(steps >= 27 * DAY) & (steps <= 34 * DAY)] = MONTH
    return min(_usual(steps[:1000]), _usual(steps)) if len(steps) else None


def _usual(steps: np.ndarray) -> int:
    """The shortest of the frequent steps: a market that trades two bars a day has as many nights as bars."""
    if 3 * np.count_nonzero(steps == (shortest := steps.min())) >= len(steps):  # as nearly always, with no sorting
        return int(shortest)
    lengths, counts = np.unique(steps, return_counts=True)
    return int(lengths[2 * counts >= counts.max()][0])
