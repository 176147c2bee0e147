"""An exchange's holidays and half days, as it publishes them beforehand."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.metadata import version
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from aceformer.market.bars import Bars
from aceformer.market.hours import LONG, SATURDAY, Waits
from aceformer.market.names import instrument_of, is_share
from aceformer.market.timeframe import DAY, MINUTE

CALENDARS = {  # by `Instrument.exchange`. Seoul's is left out, since it takes seconds to work out
    **{"US": "XNYS", "TO": "XTSE", "V": "XTSE", "SA": "BVMF", "MX": "XMEX"},
    **{"L": "XLON", "IL": "XLON", "IR": "XDUB", "DE": "XETR", "F": "XFRA", "PA": "XPAR", "AS": "XAMS", "BR": "XBRU"},
    **{"MC": "XMAD", "LS": "XLIS", "MI": "XMIL", "SW": "XSWX", "VI": "XWBO", "WA": "XWAR", "IS": "XIST"},
    **{"ST": "XSTO", "OL": "XOSL", "CO": "XCSE", "HE": "XHEL", "JO": "XJSE"},
    **{"T": "XTKS", "SS": "XSHG", "HK": "XHKG", "TW": "XTAI", "SI": "XSES", "NS": "XBOM", "AX": "XASX", "NZ": "XNZE"},
}
FIRST_DAY, YEARS_AHEAD = "2000-01-01", 3
NEW_YORK_OPENS = (9 * 60 + 30) * MINUTE
ON_HOLIDAYS, AT_WEEKENDS = 0.1, 0.01  # special sessions: the most of the holidays, and of the days with bars
DAMAGE = OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error  # how a kept calendar may fail


@dataclass(frozen=True)
class TradingDays:
    """One exchange's. Days are numbered from 1970."""

    first: int
    open_days: np.busdaycalendar
    early: np.ndarray  # [days from the first] nanoseconds by which it closes early

    def waits(self, ends: np.ndarray, usual: Waits, timeframe: int) -> np.ndarray:
        """`usual(ends)`, with a half day's close brought forward, and each pause drawn out over the holidays.

        Only dates and lengths of time are read, so any clock serves on which a session lies within its own date.
        """
        waits = usual(ends)
        if timeframe > DAY:
            return waits
        if timeframe < DAY and (early := self.early.take((ends - 1) // DAY - self.first, mode="clip")).any():
            night = usual(ends + early)
            waits = np.where((early > 0) & (night >= LONG), early + night, waits)
        if (pausing := (waits > 0) | (timeframe == DAY)).any():
            days = ((ends + waits)[pausing] // DAY).view("M8[D]")
            waits[pausing] += DAY * (np.busday_offset(days, 0, "forward", busdaycal=self.open_days) - days).view("i8")
        return waits


@cache
def trading_days(calendar: str) -> TradingDays:
    """By its name in exchange_calendars. Outside the years that it covers, every weekday is a whole one.

    To work one out takes most of a second, so it is kept on disk. A damaged file fails its checksum, and is made anew.
    """
    last_year = date.today().year + YEARS_AHEAD
    name = f"{calendar}-{FIRST_DAY}-{last_year}-{version('exchange_calendars')}.npz"
    path = user_cache_path("aceformer", appauthor=False) / "calendars" / name
    with suppress(*DAMAGE), path.open("rb") as file, np.load(file) as kept:
        if kept.zip.testzip() is None:  # NumPy reads no further than a header says, and so may miss the checksum
            return TradingDays(int(kept["first"]), np.busdaycalendar(holidays=kept["holidays"]), kept["early"])
    days = _published(calendar, last_year)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, first=days.first, holidays=days.open_days.holidays, early=days.early)
    return days


def _published(calendar: str, last_year: int) -> TradingDays:
    from exchange_calendars import get_calendar

    try:
        published = get_calendar(calendar, FIRST_DAY, f"{last_year}-12-31")
    except ValueError:  # it is not known so far ahead, and by itself ends where it must
        published = get_calendar(calendar, FIRST_DAY)
    sessions = published.sessions.to_numpy("M8[D]")
    days = np.arange(sessions[0] - 1, sessions[-1] + 2)
    closes = published.closes.dt.tz_convert(published.tz).dt.tz_localize(None).to_numpy("M8[ns]") - sessions
    half, early = published.sessions.isin(published.early_closes), np.zeros(len(days), np.int64)
    whole = np.maximum.accumulate(np.where(half, 0, np.arange(len(half))))  # the last whole day up to each
    early[(sessions - days[0]).view("i8")] = (closes[whole] - closes).view("i8")
    open_days = np.busdaycalendar(holidays=np.setdiff1d(days[1:-1], sessions))
    return TradingDays(int(days[0].astype("i8")), open_days, early)


def calendar_of(bars: Bars) -> str | None:
    """The calendar of the exchange that their name tells, unless they were traded on its holidays or at weekends.

    A plain ticker is taken for New York's if its bars rested on a holiday there, or open at its hour.
    """
    if not len(bars) or bars.timeframe.value > DAY or not (bars.instrument or is_share(bars.name)):
        return None
    own, times = bars.instrument or instrument_of(bars.name), bars.table.index.to_numpy("M8[ns]").view("i8")
    numbers = times // DAY  # NumPy's own dates are far slower than whole numbers
    firsts = np.append(True, numbers[1:] > numbers[:-1])
    days, opens = numbers[firsts], (times - numbers * DAY)[firsts]
    weekdays = (days - SATURDAY // DAY) % 7 >= 2
    sure = bool(own.exchange) or np.median(opens) == NEW_YORK_OPENS
    calendar = CALENDARS.get(own.exchange or ("" if own.abroad else "US"))
    rested = np.busday_count(*np.array([days[0], days[-1] + 1], "M8[D]")) > weekdays.sum()
    if not (calendar and (sure or rested)) or (~weekdays).mean() > AT_WEEKENDS:
        return None
    holidays = trading_days(calendar).open_days.holidays.view("i8")
    holidays = holidays[(holidays >= days[0]) & (holidays <= days[-1])]
    agree = (days[days.searchsorted(holidays)] == holidays).mean() <= ON_HOLIDAYS if len(holidays) else sure
    return calendar if agree else None


def trading_days_of(bars: Bars) -> TradingDays | None:
    calendar = calendar_of(bars)
    return trading_days(calendar) if calendar else None
