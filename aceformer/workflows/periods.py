"""Which bars a run trains on, and which it forecasts from."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeAlias

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.model.architecture import check_number
from aceformer.model.model import Model

Time: TypeAlias = str | int | date | np.datetime64 | pd.Period  # a whole number as in 20240328

HOLDOUT = 0.2
YEAR_FIRST = re.compile(r"(\d{4})(?=[-./]\d+[-./]|\d{4})[-./]?(\d\d?)[-./]?(\d\d?)(?:[T ]+(\d.*))?", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    origins: np.ndarray  # the consecutive bars to forecast from
    trained_bars: int  # how many of the bars lie in the model's training period
    in_sample: bool


def training_bars(bars: Bars, until: Time | None = None, holdout: float | None = None) -> Bars:
    """The bars up to `until`, or else all but the share `holdout` at the end."""
    if until is not None and holdout is not None:
        raise AceformerError("--until and --holdout both say where training ends. Give one of them.")
    if until is not None:
        count = bars.table.index.searchsorted(parse_time(until, "--until", bars.utc, day_end=True), "right")
    else:
        holdout = HOLDOUT if holdout is None else holdout
        check_number("holdout", holdout, 0, 0.99)
        count = len(bars) - round(holdout * len(bars))
    return replace(bars, table=bars.table.iloc[:count])


def forecast_period(model: Model, bars: Bars, start: Time | None = None, end: Time | None = None) -> Period:
    """From `start`, or else the bar after the model's last, to `end`. A bar without a whole window is left out."""
    times, window = bars.table.index, model.settings.shape.window
    trained = int(times.searchsorted(model.last_time, "right"))
    first = trained if start is None else int(times.searchsorted(parse_time(start, "--from", bars.utc)))
    stop = len(bars) if end is None else times.searchsorted(parse_time(end, "--to", bars.utc, day_end=True), "right")
    if start is None and first == len(bars):
        raise AceformerError(
            f"{bars.name} has no bars after {model.last_time}, the last that the model was trained on. Give newer "
            "bars, train with a --holdout, or give --from for an in-sample run."
        )
    first = max(first, window - 1)
    if stop - first < 2:
        raise AceformerError(
            f"Fewer than two bars of {bars.name} are left to forecast from. It runs from {times[0]} to {times[-1]}, "
            f"its first {window} bars fill the window, and training ended at {model.last_time}. Give more bars, or "
            "a wider --from and --to."
        )
    return Period(np.arange(first, stop), trained, in_sample=first < trained)


def parse_time(value: Time, option: str, utc: bool, day_end: bool = False) -> pd.Timestamp:
    """A time on the bars' clock. A date alone means its start or, with `day_end`, the whole day."""
    unreadable = AceformerError(f'{option} {str(value)!r} is not a time. Write 2024-03-28 or "2024-03-28 16:00".')
    match = YEAR_FIRST.fullmatch(str(value).strip())
    if not match:
        raise unreadable
    year, month, day, clock = match.groups()
    try:
        time = pd.Timestamp(f"{year}-{month:0>2}-{day:0>2} {clock or '00:00'}").as_unit("ns")
        if day_end and not clock:
            time += pd.Timedelta(days=1) - pd.Timedelta(1, "ns")
    except (ValueError, OverflowError) as error:
        raise unreadable from error
    if time.tz and not utc:
        raise AceformerError(f"{option} has a UTC offset, but the data's times have none. Write it as the data does.")
    return time.tz_convert(None) if time.tz else time
