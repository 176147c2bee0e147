"""How lively a market is at each time of the week, measured on the training bars."""

from functools import partial

import numpy as np

from aceformer.features.averages import RunningAverages
from aceformer.market.bars import Bars
from aceformer.market.holidays import TradingDays, trading_days_of
from aceformer.market.hours import Hours
from aceformer.market.timeframe import DAY, HOUR, MONTH, WEEK, period_end

SLOTS_A_DAY = 48
SLOTS = 7 * SLOTS_A_DAY
SLOT = DAY // SLOTS_A_DAY
DAY_SLOTS = np.arange(SLOTS) % SLOTS_A_DAY  # the half hour of the day, for each of the week
LEVEL_DECAY = 0.995  # sizes count against a slow average, so that wild months do not set the season
FEWEST_VISITS = 4  # with fewer, a slot's one wild bar cannot be told from its season
SELDOM = 0.2  # the market counts as closed in a slot that has a bar in fewer weeks than this share


def week_slots(times: np.ndarray) -> np.ndarray:
    """The half hour of the week that each time falls in."""
    return times // SLOT - times // WEEK * SLOTS  # NumPy divides by a constant far faster than it takes a remainder


def relative_sizes(sizes: np.ndarray) -> np.ndarray:
    """`sizes` [kinds, bars], each over its slow running average."""
    averages = RunningAverages(np.array([LEVEL_DECAY])).extend(np.vstack([np.ones(sizes.shape[1]), sizes]))[:, 0]
    level = averages[1:] / averages[0]  # a constant's average corrects the others' start from zero
    return np.minimum(np.divide(sizes, level, out=np.ones_like(sizes), where=level > 0), 20)


def fit_seasons(times: np.ndarray, sizes: np.ndarray, fewest_visits: int = FEWEST_VISITS) -> np.ndarray:
    """[kinds, SLOTS] from `sizes` [kinds, bars]: the usual size in each slot relative to the average, as time of day ×
    a correction for the weekday.

    Each of the two is left out unless its slots have typically been seen `fewest_visits` times.
    """
    relative = relative_sizes(sizes)
    slots, visited = week_slots(times), week_slots(_visits(times))
    hours = DAY_SLOTS[slots]
    daily = _slot_means(relative, hours, np.bincount(DAY_SLOTS[visited], minlength=SLOTS_A_DAY), fewest_visits)
    relative /= daily.take(hours, axis=1)
    return daily[:, DAY_SLOTS] * _slot_means(relative, slots, np.bincount(visited, minlength=SLOTS), fewest_visits)


def fit_outlook(times: np.ndarray, seasons: np.ndarray, steps: int) -> np.ndarray:
    """[SLOTS, kinds, steps]: each season's mean square on the bar that comes so many steps after a bar of each slot.

    This knows that Monday follows Friday without looking at any future bar's time.
    """
    slots, squares = week_slots(times), seasons.T**2
    outlook = squares[..., None].repeat(steps, axis=2)
    seen = np.flatnonzero(np.bincount(slots))
    ranks, count = seen.searchsorted(slots), len(seen)
    codes, own = ranks * count, squares[seen].T.copy()
    sums = np.empty((count, len(seasons), steps))
    for step in range(1, steps + 1):
        pairs = np.bincount(codes[:-step] + ranks[step:], minlength=count**2)  # of a bar's slot and the later bar's
        sums[..., step - 1] = np.einsum("ab,kb->ak", pairs.reshape(count, count).astype(np.float64), own)
    last = np.zeros((count, 1, steps))  # the last bars have none so many steps after them
    last[ranks[::-1][:steps], 0, np.arange(min(steps, len(ranks)))] = 1
    counts = np.bincount(ranks)[:, None, None] - last.cumsum(axis=2)
    outlook[seen] = np.divide(sums, counts, out=outlook[seen], where=counts > 0)
    return outlook


def fit_pauses(times: np.ndarray, timeframe: int) -> np.ndarray:
    """[SLOTS]: how many slots pass from each one to the next in which bars open. Zero while the market trades."""
    if timeframe >= WEEK:
        return np.zeros(SLOTS, np.int64)
    slots = np.arange(SLOTS)
    weeks = (times[-1] // SLOT - slots) // SLOTS - (times[0] // SLOT - 1 - slots) // SLOTS  # how often each came round
    share = np.bincount(week_slots(_visits(times)), minlength=SLOTS) / np.maximum(weeks, 1)
    trading = np.flatnonzero((share >= SELDOM * share.max()) | (weeks == 0))
    return np.append(trading, trading[0] + SLOTS)[np.searchsorted(trading, slots)] - slots


def slot_waits(ends: np.ndarray, pauses: np.ndarray) -> np.ndarray:
    """How long after bars that end at these times the next one opens, by `fit_pauses`."""
    slots = pauses[week_slots(ends)]
    return np.where(slots > 0, (ends // SLOT + slots) * SLOT - ends, 0)


def expected_ends(
    times: np.ndarray, timeframe: int, pauses: np.ndarray, steps: int, days: TradingDays | None = None
) -> np.ndarray:
    """[times, 1 + steps]: when these bars close, and when the next ones should. No later bar's time is read."""
    unbroken = times[:, None] + timeframe * np.arange(1, steps + 2)
    if not days and timeframe != MONTH and not pauses[week_slots(unbroken)].any():
        return unbroken
    if not days and timeframe != MONTH and not timeframe % SLOT and not (times % SLOT).any():
        slots, strides = unbroken // SLOT, pauses + timeframe // SLOT  # the same in whole slots, which is far quicker
        for step in range(steps):
            slots[:, step + 1] = slots[:, step] + strides[slots[:, step] % SLOTS]
        return slots * SLOT
    ends, usual = [period_end(times, timeframe)], partial(slot_waits, pauses=pauses)
    for _ in range(steps):
        waits = days.waits(ends[-1], usual, timeframe) if days else usual(ends[-1])
        ends.append(period_end(ends[-1] + waits, timeframe))
    return np.stack(ends, axis=1)


def coming_ends(bars: Bars, steps: int) -> np.ndarray:
    """[1 + steps]: when the last bar and the next close, by the earlier nights and weekends, and by known holidays."""
    times, length = bars.table.index.to_numpy("M8[ns]").view(np.int64), bars.timeframe.value
    if length <= HOUR:  # in UTC, daylight saving moves an exchange's hours, and only today's count
        hours = Hours.of(times, length)
        times = times + hours.shifts[-1] - hours.shifts[hours.last(times)]
    return expected_ends(times[-1:], length, fit_pauses(times, length), steps, trading_days_of(bars))[0]


def next_times(bars: Bars, steps: int) -> np.ndarray:
    """[steps]: when the bars after the last should open."""
    ends, length = coming_ends(bars, steps), bars.timeframe.value
    return ends[:-1] if length == MONTH else ends[1:] - length


def _visits(times: np.ndarray) -> np.ndarray:
    """The first of the rising `times` in each half hour: a slot's bars of one day count once."""
    halves = times // SLOT
    return times[np.append(True, halves[1:] > halves[:-1])]


def _slot_means(values: np.ndarray, slot: np.ndarray, visits: np.ndarray, fewest_visits: int) -> np.ndarray:
    """[kinds, slots]: each slot's mean over that of all, drawn towards 1 as far as its difference may be chance."""
    slots = len(visits)
    if np.median(visits[visits > 0]) < fewest_visits:
        return np.ones((len(values), slots))
    excess = values / values.mean(axis=1, keepdims=True) - 1
    counts = np.maximum(np.bincount(slot, minlength=slots), 1)
    effect = np.array([np.bincount(slot, row, slots) for row in excess]) / counts
    noise = np.square(excess - effect.take(slot, axis=1)).mean(axis=1, keepdims=True) / np.maximum(visits, 1) + 1e-12
    signal = np.maximum(((effect**2 - noise) * visits).sum(axis=1, keepdims=True) / visits.sum(), 0)
    return np.maximum(1 + effect * signal / (signal + noise), 0.05)
