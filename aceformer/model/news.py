"""How much each kind of scheduled news stirs an instrument. Only an event's time and name are ever read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aceformer.features.channels import STATE
from aceformer.features.scaler import Scaler
from aceformer.features.seasons import SLOTS_A_DAY, expected_ends, week_slots
from aceformer.market.calendars import Calendar
from aceformer.market.holidays import TradingDays
from aceformer.market.timeframe import DAY, period_end
from aceformer.parallel import one_blas_thread

FEWEST_EVENTS = 5  # among the earlier bars
MOST_NAMES = 300  # the commonest get an effect of their own; the others share that of all news
NAME_RIDGE = 12.0  # as if each name had been seen so many more times, with the effect of all news
NEWTON_STEPS = 20
LARGEST = np.log(12)  # of a bar's effect
POWERS, POWER_RIDGE = np.linspace(0, 3, 61), 2.0  # that are tried for `News.gap_power`; it is drawn towards 1
# A share reacts to its results in one gap, which moves its close by more than its range suggests.
GAPPING, GAP_VARIANCE = 0.3, 1.4  # gaps so large against the moves mark a share; the factor on the news' variance
STEADINESS, USUAL_LEVEL = 0.5, 0.2  # how far that reaction ignores a calm or a storm; the mean of `base_level`
LINGERING, LINGERS = 0.06, 10 * DAY  # after its two bars, this share of a reaction stays for so long


@dataclass(frozen=True)
class News:
    """How much each kind of event stirs an instrument.

    Effects are on the log of a bar's scale. Those of events in one bar add up.
    """

    names: tuple[str, ...]
    effects: np.ndarray  # [2, 1 + names] on the event's own bar, and on the next: of any news, then more for each name
    usual: np.ndarray  # [slots a day] the mean effect on bars that end then, which the seasons hold already
    after_close: bool = False  # whether news after a day's close counted on the next bar, as it does in any new fit
    gap_power: float = 1.0  # the effect on the gap of a pause, over that on the bar after it

    @classmethod
    def fit(
        cls, calendar: Calendar, scaler: Scaler, times: np.ndarray, sizes: np.ndarray, days: TradingDays | None = None
    ) -> "News":
        """`sizes` are the true ranges of the bars after those of `times`, over their forecast scale.

        A range tells how lively a bar was with far less noise than its return does.
        """
        from scipy import sparse

        edges = _edges(scaler, times, 1, days)
        covered = _covered(calendar.times, edges[:, 1], edges[:, 2])
        edges, sizes = edges[covered], sizes[covered] / sizes.mean()
        bounds = np.searchsorted(calendar.times, edges)
        seen = calendar.names[bounds.min(initial=len(calendar.times)) : bounds.max(initial=0)]
        if len(seen) < FEWEST_EVENTS:
            return cls((), np.zeros((2, 1)), np.zeros(SLOTS_A_DAY), after_close=True)
        every, counts = np.unique(seen, return_counts=True)
        names = tuple(sorted(every[np.argsort(-counts, kind="stable")[:MOST_NAMES]].tolist()))

        kinds, slots = _kinds(calendar, names), _slots(edges[:, 2])
        own, after = (_indicators(bounds[:, at], bounds[:, at + 1], kinds, len(names)) for at in (1, 0))
        hours = sparse.csr_array((np.ones(len(slots)), (np.arange(len(slots)), slots)), (len(slots), SLOTS_A_DAY))
        terms = sparse.hstack([own, after, hours], format="csr")
        penalty = np.concatenate([*[[1.0, *[NAME_RIDGE] * len(names)]] * 2, np.ones(SLOTS_A_DAY)])
        with one_blas_thread():
            inverse, weights = np.linalg.inv((terms.T @ terms).toarray() + np.diag(penalty)), np.zeros(len(penalty))
        for _ in range(NEWTON_STEPS):  # as `seasonal.fit_scales`, in half steps, since a few sizes are far above one
            surprise = (sizes / np.exp(terms @ weights)).clip(max=10) - 1
            weights += np.einsum("ij,j->i", inverse, terms.T @ surprise - penalty * weights) / 2

        effects = weights[:-SLOTS_A_DAY].reshape(2, -1)
        factors = np.exp((own @ effects[0] + after @ effects[1]).clip(-LARGEST, LARGEST))
        usual = (np.bincount(slots, factors, SLOTS_A_DAY) + 1) / (np.bincount(slots, minlength=SLOTS_A_DAY) + 1)
        return cls(names, effects, np.log(usual), after_close=True)

    def fitted_to_gaps(self, effects: np.ndarray, sizes: np.ndarray) -> "News":
        """`sizes` are those of gaps over what was expected without news, and `effects` those on the bars after them."""
        log_scales = POWERS[:, None] * effects
        losses = (log_scales + sizes / np.exp(log_scales)).sum(axis=1) + POWER_RIDGE * (POWERS - 1) ** 2
        return replace(self, gap_power=float(POWERS[losses.argmin()]))

    def schedule(self, calendar: Calendar, scaler: Scaler, days: TradingDays | None = None) -> "NewsSchedule":
        calendar = calendar if self.after_close else calendar.when_due()
        own = np.pad(self.effects[:, 1:], ((0, 0), (1, 0)))[:, _kinds(calendar, self.names)]
        totals = np.pad((self.effects[:, :1] + own).cumsum(axis=1), ((0, 0), (1, 0)))
        return NewsSchedule(calendar.times, totals, self.usual, scaler, self.gap_power, days)


@dataclass(frozen=True)
class NewsSchedule:
    """A calendar with its events' effects."""

    times: np.ndarray  # [events]
    totals: np.ndarray  # [2, 1 + events] the effects of all the events before each
    usual: np.ndarray  # as in `News`
    scaler: Scaler
    gap_power: float
    days: TradingDays | None

    def log_scale(self, times: np.ndarray, horizon: int, state: np.ndarray | None = None) -> np.ndarray:
        """[times, horizon] to add to the scale's log. A bar outside the calendar has the news that is usual.

        The bars' `state` [times, STATE] tells whether the news will come as a gap between daily bars.
        """
        edges = _edges(self.scaler, times, horizon, self.days)
        factors = np.exp(2 * self._effects(edges))
        if state is not None and self.scaler.timeframe == DAY:
            gaps, level = state[:, STATE.rows(["gaps", "base_level"])].T.astype(np.float64)
            gapping = np.minimum(gaps / GAPPING, 1)[:, None]
            more = np.log(GAP_VARIANCE) - 2 * STEADINESS * (level[:, None] - USUAL_LEVEL)
            factors += np.maximum(factors - 1, 0) * np.expm1(more * gapping)
            older, newer = self.totals[:, self.times.searchsorted([edges[:, :-2] - LINGERS, edges[:, :-2]])].sum(axis=0)
            factors *= np.exp(2 * LINGERING * gapping * (newer - older).clip(0, LARGEST))
        variances = self.scaler.outlook[week_slots(times), 0, :horizon].astype(np.float64)
        return np.log((variances * factors).cumsum(axis=1) / variances.cumsum(axis=1)) / 2

    def on_bars(self, times: np.ndarray) -> np.ndarray:
        """[times]: the effect on the bars that open then."""
        timeframe = self.scaler.timeframe
        return self._effects(np.column_stack([times - timeframe, times, period_end(times, timeframe)]))[:, 0]

    def on_gaps(self, opens: np.ndarray, waits: np.ndarray) -> np.ndarray:
        """The effect of the news in the pauses that last so long, and end at these times."""
        totals = self.totals[0, np.searchsorted(self.times, [opens - waits, opens + 1])]  # with news at the very open
        return self.gap_power * (totals[1] - totals[0]).clip(0, LARGEST)

    def _effects(self, edges: np.ndarray) -> np.ndarray:
        """On each bar between `edges` but the first."""
        own, after = np.diff(self.totals[:, np.searchsorted(self.times, edges)], axis=2)
        effects = (own[:, 1:] + after[:, :-1]).clip(-LARGEST, LARGEST) - self.usual[_slots(edges[:, 2:])]
        return effects * _covered(self.times, edges[:, 1:-1], edges[:, 2:])


def _edges(scaler: Scaler, times: np.ndarray, steps: int, days: TradingDays | None) -> np.ndarray:
    """[times, 2 + steps]: the bars' start and end, and each next one's end. News in a pause falls to the next bar."""
    return np.column_stack([times, expected_ends(times, scaler.timeframe, scaler.pauses, steps, days)])


def _covered(events: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Which bars lie between the first event and the last."""
    return (ends > events[0]) & (starts <= events[-1]) if len(events) else np.zeros(ends.shape, bool)


def _slots(ends: np.ndarray) -> np.ndarray:
    return week_slots(ends - 1) % SLOTS_A_DAY


def _kinds(calendar: Calendar, names: tuple[str, ...]) -> np.ndarray:
    """Each event's column among the effects; 0 for one without an effect of its own."""
    columns = {name: column for column, name in enumerate(names, 1)}
    return np.array([columns.get(name, 0) for name in calendar.names.tolist()], np.int64)


def _indicators(firsts: np.ndarray, stops: np.ndarray, kinds: np.ndarray, names: int) -> Any:
    """A sparse [bars, 1 + names]: the count of the events from `firsts` to `stops`, and then that of each name."""
    from scipy import sparse

    counts = stops - firsts
    bars = np.repeat(np.arange(len(counts)), counts)
    columns = kinds[np.arange(len(bars)) + np.repeat(firsts - counts.cumsum() + counts, counts)]
    places = np.append(bars, bars[columns > 0]), np.append(0 * columns, columns[columns > 0])
    return sparse.csr_array((np.ones(len(places[0])), places), (len(counts), 1 + names))
