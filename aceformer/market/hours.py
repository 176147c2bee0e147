"""A market's pauses as its earlier bars show them, and when its next bars should open. Times are nanoseconds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from aceformer.market.timeframe import DAY, HOUR, MINUTE, SUNDAY, WEEK

SHORTEST, LONG = 30 * MINUTE, 6 * HOUR  # a time without bars is a pause if it is long, or if it comes every day,
RECURRENCES = 3  # as on so many of the last seven
WEEKS, DAYS = 3, 7  # the turns that vote on whether the market will pause
REMEMBERED = 2048  # pauses: more than the voting weeks can hold
CLOCK_CHANGES = (3, 4, 10, 11)  # the months in which daylight saving begins or ends
SATURDAY = SUNDAY - DAY

Waits = Callable[[np.ndarray], np.ndarray]  # from the ends of bars to the time until the next one opens


class Pause(IntEnum):
    BREAK = 0  # such as lunch
    NIGHT = 1
    WEEKEND = 2
    HOLIDAY = 3  # a long weekend too


def kinds_of(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each one's `Pause`."""
    lengths, saturday_noon = ends - starts, starts + (SATURDAY + DAY // 2 - starts) % WEEK
    longer = np.where((saturday_noon < ends) & (lengths < 3 * DAY), Pause.WEEKEND, Pause.HOLIDAY)
    return np.where(lengths < LONG, Pause.BREAK, np.where(lengths < DAY, Pause.NIGHT, longer))


@dataclass(frozen=True)
class Hours:
    """The pauses between bars shorter than a day. Each runs from one bar's close to the next one's open.

    The first entry is the time before the first bar, so that every bar has one before it.
    """

    timeframe: int
    starts: np.ndarray  # [pauses]
    ends: np.ndarray
    shifts: np.ndarray  # how far daylight saving has moved the market on the bars' clock, from each pause on
    holes: np.ndarray  # [2, ·] the starts and ends of the last week's times without bars, pauses or not

    @classmethod
    def of(cls, times: np.ndarray, timeframe: int) -> "Hours":
        """From the opening times of one or more bars."""
        first = times[:1]
        return cls(timeframe, first - WEEK * (WEEKS + 2), first, 0 * first, np.empty((2, 0), np.int64)).after(times)

    def after(self, times: np.ndarray) -> "Hours":
        """With the pauses between these bars, of which the first is the last that it knows."""
        before = np.flatnonzero(np.diff(times) >= self.timeframe + SHORTEST)
        if not len(before):
            return self
        new = np.array([times[before] + self.timeframe, times[before + 1]])
        holes = np.hstack([self.holes, new])
        earlier = new[..., None] - DAY * np.arange(1, DAYS + 1)
        recurrences = (holes[:, holes[0].searchsorted(earlier[0])] == earlier).all(axis=0).sum(axis=1)
        new = new[:, (new[1] - new[0] >= LONG) | (recurrences >= RECURRENCES)]
        starts, ends = np.append(self.starts, new[0]), np.append(self.ends, new[1])
        shifts = np.append(self.shifts, self.shifts[-1] + _clock_changes(starts, ends)[len(self.ends) :].cumsum())
        return Hours(self.timeframe, starts, ends, shifts, holes[:, holes[0] >= holes[0, -1] - DAYS * DAY])

    def newest(self, count: int) -> "Hours":
        """With only so many pauses."""
        return replace(self, starts=self.starts[-count:], ends=self.ends[-count:], shifts=self.shifts[-count:])

    @cached_property
    def kinds(self) -> np.ndarray:
        return kinds_of(self.starts, self.ends)

    def last(self, times: np.ndarray) -> np.ndarray:
        """The number of the last pause before each of these bars; 0 if there was none."""
        return self.ends.searchsorted(times, "right") - 1

    def reopens(self, times: np.ndarray) -> np.ndarray:
        """Which of these bars are the first after a pause."""
        last = self.last(times)
        return (last > 0) & (self.ends[last] == times)

    def waits(self, ends: np.ndarray, now: np.ndarray, otherwise: Waits) -> np.ndarray:
        """How long the market should pause at these times, to one who has seen the bars up to those that opened `now`.

        It will if it mostly did at that time of the last weeks, or of the last days. In the first week of bars, also
        after a long suspension, `otherwise` may know more.
        `ends` are [origins, steps], and `now` is [origins].
        """
        shifts, young = self.shifts[self.last(now)], now - self._fresh_starts[self.last(now)] < WEEK
        hours, waits = (ends - shifts[:, None]) % DAY, np.zeros_like(ends)
        asked = (self._closing_hours[self._closing_hours.searchsorted(hours)] == hours) | young[:, None]
        if not len(rows := asked.nonzero()[0]):
            return waits
        ends, shifts, now = ends[asked], shifts[rows], now[rows]
        weekly, weeks = self._vote(ends - shifts, now - shifts, WEEK, WEEKS)
        daily = self._vote(ends - shifts, now - shifts, DAY, DAYS)[0]
        daily += 2 * DAY * ((daily >= LONG) & (weeks == 0) & ((ends + daily - SATURDAY) % WEEK < DAY))  # not Saturday
        daily = np.where(young[rows] & (daily == 0) & (weeks == 0), otherwise(ends), daily)
        waits[asked] = np.where(weekly > 0, weekly, daily)
        return waits

    @cached_property
    def _fresh_starts(self) -> np.ndarray:
        """[pauses]: when the bars began, or last resumed after a time so long that no week may be left to vote."""
        long = self.ends - self.starts >= (WEEKS - 1) * WEEK
        return np.maximum.accumulate(np.where(long, self.ends, self.ends[0]))

    @cached_property
    def _closing_hours(self) -> np.ndarray:
        """The times of day at which any pause began, and the day's end. Only there is a vote worth its time."""
        return np.append(np.unique(self._unshifted[0][1:] % DAY), DAY)

    @cached_property
    def _unshifted(self) -> tuple[np.ndarray, np.ndarray]:
        return self.starts - np.append(self.shifts[0], self.shifts[:-1]), self.ends - self.shifts

    def _vote(self, times: np.ndarray, now: np.ndarray, period: int, turns: int) -> tuple[np.ndarray, np.ndarray]:
        """The shortest pause at these times of the last turns, if most had one; and on how many the market was open."""
        starts, ends = self._unshifted
        then = (times + (now - times) // period * period)[:, None] - period * np.arange(turns)
        last = (starts.searchsorted(then, "right") - 1).clip(0)
        paused = (starts[last] == then) & (last > 0)
        voters = (paused | (then > ends[last])).sum(axis=1)
        shortest = np.where(paused, (ends - starts)[last], np.iinfo(np.int64).max).min(axis=1)
        return np.where(2 * paused.sum(axis=1) > voters, shortest, 0), voters


def _clock_changes(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[pauses]: an hour either way where a weekend ends that much earlier or later in the day than the one before."""
    changes, long = np.zeros(len(ends), np.int64), 1 + np.flatnonzero((ends - starts)[1:] >= DAY)
    apart = np.diff(ends[long])
    moved = ((apart + DAY // 2) % DAY - DAY // 2) * (apart < WEEKS * WEEK)
    months = ends[long[1:]].view("M8[ns]").astype("M8[M]").view(np.int64) % 12 + 1
    changes[long[1:]] = moved * ((np.abs(moved) == HOUR) & np.isin(months, CLOCK_CHANGES))
    return changes
