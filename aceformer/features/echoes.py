"""How lively the market was at the same time a day, a week, a quarter and a year ago.

Fitted seasons stand still. Echoes follow a change of habit or of daylight saving, and they find what comes round
by the calendar, such as a company's results every thirteen weeks.
"""

from dataclasses import dataclass

import numpy as np

from aceformer.features.channels import CYCLES, SIZES
from aceformer.market.timeframe import DAY, WEEK

# For each of CYCLES: its length, how many of its last turns are averaged, and how their weight fades.
PERIODS = np.array([DAY, WEEK, 13 * WEEK, 52 * WEEK])
TURNS = (20, 8, 8, 3)
DECAYS = (0.9, 0.85, 0.9, 0.8)
PRIOR = 0.5  # the weight of a usual bar in every average, which steadies those of few turns
SKIPPED = 2  # turns on which there may be no bar, as over a weekend
MEMORY = 27_000  # bars: three years of hours, and nothing older is read
BLOCK = 2048  # bars at once
SPARE = 512  # rows, so that a live bar seldom copies the memory

LAGS = [period * np.arange(turns)[:, None] for period, turns in zip(PERIODS, TURNS, strict=True)]
FADING = [(decay ** np.arange(turns)[:, None]).astype(np.float32) for decay, turns in zip(DECAYS, TURNS, strict=True)]


@dataclass(frozen=True)
class Echoes:
    """The sizes of past bars, in which a forecast looks up the same time of earlier periods."""

    first: int  # the number of the first row
    time: np.ndarray  # [bars]
    sizes: np.ndarray  # [bars, SIZES]
    means: np.ndarray  # [bars, CYCLES, SIZES] of each bar's sizes and those of the same time in earlier turns
    averaged: np.ndarray  # [bars, CYCLES] whether its means are filled in: one forecast needs those of few bars

    def at(self, origins: np.ndarray, times: np.ndarray) -> np.ndarray:
        """[origins, steps, CYCLES, SIZES]: the newest echo, known at each origin, of the `times` [origins, steps]."""
        last = (origins - self.first)[:, None, None]
        wanted = times[..., None] + (self.time[last] - times[..., None]) // PERIODS * PERIODS
        rows = _rows_at(self.time, wanted)
        for _ in range(SKIPPED):
            missing, wanted = rows < 0, wanted - PERIODS
            rows[missing] = _rows_at(self.time, wanted[missing])
        known = (rows >= 0) & (rows > last - MEMORY)
        cells = rows * len(CYCLES) + np.arange(len(CYCLES))
        new = known & ~self.averaged.take(cells)
        for cycle in range(len(CYCLES)):
            self._average(np.unique(rows[..., cycle][new[..., cycle]]), cycle)
        return self.means.reshape(-1, len(SIZES)).take(cells, axis=0) * known[..., None]

    def of(self, bars: np.ndarray) -> np.ndarray:
        """[bars, CYCLES, SIZES]: the means of the bars with these numbers."""
        rows = bars - self.first
        for cycle in range(len(CYCLES)):
            self._average(rows[~self.averaged[rows, cycle]], cycle)
        return self.means[rows]

    def _average(self, bars: np.ndarray, cycle: int) -> None:
        for start in range(0, len(bars), BLOCK):
            own = bars[start : start + BLOCK]
            rows = _rows_at(self.time, self.time[own] - LAGS[cycle])
            weights = (FADING[cycle] * ((rows >= 0) & (rows > own - MEMORY)))[..., None]
            terms = weights * self.sizes.take(rows, axis=0, mode="clip")
            sums, totals = (x.sum(axis=0, dtype=np.float64) for x in (terms, weights))
            self.means[own, cycle], self.averaged[own, cycle] = sums / (totals + PRIOR), True


class EchoStream:
    """Keeps the `Echoes` up as bars come."""

    def __init__(self, keep: int) -> None:
        """Its results serve origins up to `keep` bars before the new ones."""
        self.keep = 2 * MEMORY + keep  # bars: an origin reads means a memory back, and those read as far again
        self.count, self.used = 0, 0  # bars: seen, and in the arrays
        self.time, self.sizes = np.empty(0, np.int64), np.empty((0, len(SIZES)), np.float32)
        self.means = np.empty((0, len(CYCLES), len(SIZES)), np.float32)
        self.averaged = np.empty((0, len(CYCLES)), bool)

    def extend(self, times: np.ndarray, sizes: np.ndarray) -> Echoes:
        """`sizes` [bars, SIZES] are each against its running average, in logs."""
        if self.used + len(times) > len(self.time):
            self._make_room(len(times) + SPARE)
        new = slice(self.used, self.used + len(times))
        self.time[new], self.sizes[new] = times, sizes
        self.count, self.used = self.count + len(times), new.stop
        return Echoes(self.count - self.used, *(x[: self.used] for x in self._arrays()))

    def _arrays(self) -> list[np.ndarray]:
        return [self.time, self.sizes, self.means, self.averaged]

    def _make_room(self, bars: int) -> None:
        """In new arrays, since earlier results are views of the old ones."""
        kept = slice(max(self.used - self.keep, 0), self.used)
        grown = (np.concatenate([x[kept], np.zeros((bars, *x.shape[1:]), x.dtype)]) for x in self._arrays())
        self.time, self.sizes, self.means, self.averaged = grown
        self.used -= kept.start


def _rows_at(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """-1 where no bar has that very time. None is wanted after the last."""
    rows = np.searchsorted(times, wanted)
    return np.where(times[rows] == wanted, rows, -1)
