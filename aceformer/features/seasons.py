"""How lively a market is at each time of the week, measured on the training bars."""

import numpy as np
import pandas as pd

from aceformer.market.timeframe import DAY, MONTH, WEEK, period_end

SLOTS_A_DAY = 48
SLOTS = 7 * SLOTS_A_DAY
SLOT = DAY // SLOTS_A_DAY
LEVEL_DECAY = 0.995  # sizes count against a slow average, so that wild months do not set the season
FEWEST_VISITS = 4  # with fewer, a slot's one wild bar cannot be told from its season
SELDOM = 0.2  # the market counts as closed in a slot that has a bar in fewer weeks than this share


def week_slots(times: np.ndarray) -> np.ndarray:
    """The half hour of the week that each time falls in."""
    return times // SLOT % SLOTS


def fit_season(times: np.ndarray, sizes: np.ndarray, fewest_visits: int = FEWEST_VISITS) -> np.ndarray:
    """[SLOTS]: the usual size in each slot relative to the average, as time of day × a correction for the weekday.

    Each of the two is left out unless its slots have typically been seen `fewest_visits` times.
    """
    level = pd.Series(sizes).ewm(alpha=1 - LEVEL_DECAY).mean().to_numpy()
    relative = np.divide(sizes, level, out=np.ones_like(sizes), where=level > 0).clip(max=20)
    relative /= relative.mean()
    daily = _slot_means(times, relative, SLOTS_A_DAY, fewest_visits)
    relative /= daily[week_slots(times) % SLOTS_A_DAY]
    return np.tile(daily, 7) * _slot_means(times, relative / relative.mean(), SLOTS, fewest_visits)


def fit_outlook(times: np.ndarray, season: np.ndarray, steps: int) -> np.ndarray:
    """[SLOTS, steps]: the season's mean square on the bar that comes so many steps after a bar of each slot.

    This knows that Monday follows Friday without looking at any future bar's time.
    """
    slots = week_slots(times)
    outlook = np.empty((SLOTS, steps))
    for step in range(1, steps + 1):
        origins, squares = slots[:-step], season[slots[step:]] ** 2
        counts = np.bincount(origins, minlength=SLOTS)
        outlook[:, step - 1] = np.divide(np.bincount(origins, squares, SLOTS), counts, out=season**2, where=counts > 0)
    return outlook


def fit_pauses(times: np.ndarray, timeframe: int) -> np.ndarray:
    """[SLOTS]: how many slots pass from each one to the next in which bars open. Zero while the market trades."""
    if timeframe >= WEEK:
        return np.zeros(SLOTS, np.int64)
    visited = np.unique(times // SLOT)
    weeks = np.bincount(np.arange(visited[0], visited[-1] + 1) % SLOTS, minlength=SLOTS)
    share = np.bincount(visited % SLOTS, minlength=SLOTS) / np.maximum(weeks, 1)
    trading = np.flatnonzero((share >= SELDOM * share.max()) | (weeks == 0))
    slots = np.arange(SLOTS)
    return np.append(trading, trading[0] + SLOTS)[np.searchsorted(trading, slots)] - slots


def expected_ends(times: np.ndarray, timeframe: int, pauses: np.ndarray, steps: int) -> np.ndarray:
    """[times, 1 + steps]: when these bars close, and when the next ones should. No later bar's time is read."""
    unbroken = times[:, None] + timeframe * np.arange(1, steps + 2)
    if timeframe != MONTH and not pauses[week_slots(unbroken)].any():
        return unbroken
    ends = [period_end(times, timeframe)]
    for _ in range(steps):
        wait = pauses[week_slots(ends[-1])]
        ends.append(period_end(np.where(wait > 0, (ends[-1] // SLOT + wait) * SLOT, ends[-1]), timeframe))
    return np.stack(ends, axis=1)


def _slot_means(times: np.ndarray, values: np.ndarray, slots: int, fewest_visits: int) -> np.ndarray:
    """Each slot's mean of values that average 1, drawn towards 1 as far as its difference may be chance."""
    slot = times // SLOT % slots
    visits = np.bincount(np.unique(times // SLOT) % slots, minlength=slots)  # a slot's bars of one day count once
    if np.median(visits[visits > 0]) < fewest_visits:
        return np.ones(slots)
    effect = np.bincount(slot, values - 1, slots) / np.maximum(np.bincount(slot, minlength=slots), 1)
    noise = np.var(values - effect[slot]) / np.maximum(visits, 1) + 1e-12
    signal = max(np.average(effect**2 - noise, weights=visits), 0)
    return np.maximum(1 + effect * signal / (signal + noise), 0.05)
