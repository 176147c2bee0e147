"""Times without trading: what a pause does to the bars after it, and bars that only repeat the last price.

The features are those of a market that never closes. Each pause's gap is taken out of the prices here, and
`model/gaps.py` puts the gaps to come back into the forecast.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from aceformer.features.openings import Openings, doubted
from aceformer.features.scaler import Scaler, arrays, reopened, sizes
from aceformer.features.seasons import relative_sizes, slot_waits, week_slots
from aceformer.market.bars import Bars
from aceformer.market.holidays import TradingDays, calendar_of, trading_days
from aceformer.market.hours import REMEMBERED, Hours, Pause, kinds_of
from aceformer.market.timeframe import DAY, HOUR, WEEK

# A gap usually has the variance of so much trading: a share of the pause's length, up to a limit.
GAP_SHARE, LONGEST_GAP = 0.2, 3.5 * HOUR
# A rare kind of pause starts from a commoner one, as if it had been seen so many times to be like that.
LIKE = {Pause.WEEKEND: Pause.NIGHT, Pause.HOLIDAY: Pause.WEEKEND}
GAP_WEIGHTS = {Pause.BREAK: 4, Pause.NIGHT: 4, Pause.WEEKEND: 8, Pause.HOLIDAY: 8}
GAP_DECAY, DRIFT_DECAY, DRIFT_WEIGHT = 0.97, 0.995, 40  # by the pause
WILDEST_GAP = 6.0  # of the expected size: no more of a gap is learnt from
# A gap's 5% level on either side, in its mean size. At each pause its log moves by the rate × (passed − 5%). Narrowing
# stops early, since a few calm months say little of the next gap.
USUAL_EDGE, EDGES, EDGE_RATE, EDGE_ODDS = 2.1, (1.9, 4.2), 0.05, 0.05

OPENING, MOST_OPENING_BARS = 2 * HOUR, 30  # after a pause, bars have sizes of their own for so long
USUAL_OPENING = 1.25  # the first one's, against its season
WILDEST_OPENING = 10.0  # of the usual size
FIRST_WEIGHT, LATER_WEIGHT = 3, 10  # as GAP_WEIGHTS, for the first bar and for the others

LONGEST_HOLIDAY = 10 * DAY  # daily bars that lie further apart had a suspension between them
RARE_RUN = 0.02  # the odds below which a run of bars without a trade is a suspension
LIQUID, THIN = 0.15, 0.45  # shares of unchanged closes, between which the network loses its say


class Ahead(NamedTuple):
    """The bars that are expected after some origins. Each array is [origins, steps]."""

    opens: np.ndarray
    waits: np.ndarray  # the length of the pause before each, or zero
    kinds: np.ndarray  # the last `Pause` before each,
    ages: np.ndarray  # and the bars since, up to MOST_OPENING_BARS


@dataclass(frozen=True)
class Sessions:
    """How one instrument reopens, and how often it stands still. It holds no arrays, which a model's digest covers."""

    opening: tuple[float, ...]  # [Pause × bars] the log of the size of the first bars after a pause, over their season
    patience: int  # so many bars in a row without a trade are usual, and further ones are a suspension
    unchanged: float  # the share of the closes, outside suspensions
    calendar: str | None = None  # its exchange's, where that is known and would change a forecast

    @classmethod
    def fit(cls, bars: Bars, scaler: Scaler) -> "Sessions":
        """`bars` are the earlier bars. However few they are, the rest is what is usual."""
        times, values = arrays(bars, scaler.columns)
        hours = hours_of(bars)
        given = dict(zip(scaler.columns, values[1:].T, strict=True))
        previous = values[:-1, 0]
        if hours and scaler.opens:
            previous = reopened(previous, given["open"], hours.reopens(times[1:]))
        measured = sizes(given, previous, None)
        idle = measured.get("range", measured["size"]) == 0
        odds = (idle[1:] & ~idle[:-1]).sum() / ((~idle).sum() + 1)  # that a run begins, however long it then lasts
        patience = int(math.log(RARE_RUN) / math.log(odds)) if odds else 0
        trading = run_lengths(idle, 0) <= patience
        unchanged = float((measured["size"][trading] == 0).sum() / max(trading.sum(), 1))
        calendar = calendar_of(bars) if scaler.timeframe < DAY or bars.events is not None else None
        if scaler.timeframe >= DAY:
            return cls((), patience, unchanged, calendar)
        opening = _fit_opening(scaler, hours, times[1:][trading], np.array([*measured.values()])[:, trading])
        return cls(tuple(opening.ravel().tolist()), patience, unchanged, calendar)

    @property
    def liquidity(self) -> float:
        """From 0 to 1: how far the instrument is like those that networks learn from, whose closes mostly change."""
        return min(max((THIN - self.unchanged) / (THIN - LIQUID), 0.0), 1.0)

    @property
    def days(self) -> TradingDays | None:
        return trading_days(self.calendar) if self.calendar else None

    def on_bars(self, hours: Hours, times: np.ndarray) -> np.ndarray:
        """[times]: the log of the factor on these bars' season."""
        kinds, ages = _since_pause(hours, times)
        return self._table[kinds, np.minimum(ages, MOST_OPENING_BARS)]

    def ahead(self, scaler: Scaler, hours: Hours, times: np.ndarray, steps: int) -> Ahead:
        """After the bars that opened at these times. Nothing later is read."""
        later = np.arange(steps)
        opens, (kinds, ages) = times[:, None] + scaler.timeframe * (later + 1), _since_pause(hours, times)
        waits, kinds, ages = np.zeros_like(opens), kinds[:, None].repeat(steps, axis=1), ages[:, None] + later + 1
        rows, settled = np.arange(len(times)), np.full(len(times), -1)
        while True:  # each round finds the next pause of those that have one more
            found = self._waits(scaler, hours, opens[rows], times[rows]) * (later > settled[rows, None])
            if not (pausing := found.any(axis=1)).any():
                return Ahead(opens, waits, kinds, np.minimum(ages, MOST_OPENING_BARS))
            rows, found = rows[pausing], found[pausing]
            settled[rows] = step = (found > 0).argmax(axis=1)
            waits[rows, step] = wait = found[np.arange(len(rows)), step]
            kind, age = kinds_of(opens[rows, step], opens[rows, step] + wait), later - step[:, None]
            opens[rows] += wait[:, None] * (age >= 0)
            kinds[rows] = np.where(age >= 0, kind[:, None], kinds[rows])
            ages[rows] = np.where(age >= 0, age, ages[rows])

    def log_scale(self, scaler: Scaler, gaps: "Gaps", times: np.ndarray, ahead: Ahead) -> np.ndarray:
        """[times, steps] to add to the scale's log: the seasons of the very bars to come, over `Scaler.outlook`."""
        opening = self._table[ahead.kinds, ahead.ages] + gaps.learnt(times, ahead)[..., 0]
        sizes = scaler.seasons[week_slots(ahead.opens), 0] * np.exp(opening)
        usual = scaler.outlook[week_slots(times), 0, : sizes.shape[1]].astype(np.float64)
        return np.log(np.square(sizes).cumsum(axis=1) / usual.cumsum(axis=1)) / 2

    def _waits(self, scaler: Scaler, hours: Hours, ends: np.ndarray, times: np.ndarray) -> np.ndarray:
        usual = partial(hours.waits, now=times, otherwise=partial(slot_waits, pauses=scaler.pauses))
        return self.days.waits(ends, usual, scaler.timeframe) if self.days else usual(ends)

    @cached_property
    def _table(self) -> np.ndarray:
        """[Pause, MOST_OPENING_BARS + 1]: the `opening`, with zeros for all the later bars."""
        table = np.reshape(self.opening, (len(Pause), -1))
        return np.pad(table, ((0, 0), (0, MOST_OPENING_BARS + 1 - table.shape[1])))


@dataclass(frozen=True)
class Gaps:
    """The pauses so far, and what their gaps and openings have taught. A gap's unit is `usual_gaps`."""

    hours: Hours
    sums: np.ndarray  # [pauses, Pause, 4] after each: fading sums of the sizes and their count, the same with signs
    edges: np.ndarray  # [pauses, break or longer, up or down] after each: see USUAL_EDGE
    openings: Openings

    @classmethod
    def before(cls, hours: Hours) -> "Gaps":
        """Before any pause."""
        edges, openings = np.full((1, 2, 2), USUAL_EDGE), Openings.before(opening_bars(hours.timeframe))
        return cls(hours, np.zeros((1, len(Pause), 4)), edges, openings)

    def after(
        self, hours: Hours, times: np.ndarray, gaps: np.ndarray, squares: np.ndarray, moves: np.ndarray
    ) -> "Gaps":
        """With the bars that opened at these times, whose pauses `hours` knows.

        Their `gaps` and `moves` are in the usual size of a bar before each, and `squares` are as `Openings` takes them.
        """
        firsts, (kinds, ages) = hours.reopens(times), _since_pause(hours, times)
        openings = self.openings.after(firsts, _longer(kinds), ages, squares, moves)
        return Gaps(hours, *self._after_gaps(hours, gaps[firsts]), openings)

    def _after_gaps(self, hours: Hours, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `sums` and `edges`, with those of the newest pauses."""
        if not len(gaps):
            return self.sums, self.edges
        starts, ends = hours.starts[-len(gaps) :], hours.ends[-len(gaps) :]
        relative = gaps / usual_gaps(ends - starts, hours.timeframe)
        sums, edges, rows, edge_rows = self.sums[-1].tolist(), self.edges[-1].tolist(), [], []
        for kind, gap in zip(hours.kinds[-len(gaps) :].tolist(), relative.tolist(), strict=True):
            expected, (size, count, drift, signs) = _expected_size(sums, Pause(kind)), sums[kind]
            gap = min(max(gap / expected, -WILDEST_GAP), WILDEST_GAP)
            surprise, (up, down) = gap - drift / (signs + DRIFT_WEIGHT), edges[kind != Pause.BREAK]
            edges[kind != Pause.BREAK] = [_moved(up, surprise > up), _moved(down, -surprise > down)]
            sums[kind] = [
                GAP_DECAY * size + abs(gap) * expected,
                GAP_DECAY * count + 1,
                DRIFT_DECAY * drift + gap,
                DRIFT_DECAY * signs + 1,
            ]
            rows.append(list(sums))
            edge_rows.append(list(edges))
        return np.concatenate([self.sums, rows]), np.concatenate([self.edges, edge_rows])

    def trimmed(self, bars: int) -> "Gaps":
        """With no more than forecasts need from the last so many bars on."""
        count = REMEMBERED + bars
        if len(self.sums) <= count:
            return self
        return Gaps(self.hours.newest(count), self.sums[-count:], self.edges[-count:], self.openings.newest(count))

    def expected(self, times: np.ndarray, waits: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean size and the mean of the gaps after pauses as in `Ahead`, in the usual size of a bar."""
        sums = self.sums[self.hours.last(times)].transpose(1, 2, 0)
        by_kind = [_expected_size(sums, kind) for kind in Pause], sums[:, 2] / (sums[:, 3] + DRIFT_WEIGHT)
        size, drift = (np.take_along_axis(np.transpose(each), kinds, axis=1) for each in by_kind)
        size = size * usual_gaps(waits, self.hours.timeframe)
        return size, size * drift

    def learnt(self, times: np.ndarray, ahead: Ahead) -> np.ndarray:
        """[origins, steps, 2]: the log of a factor on each bar ahead, and its mean move in the usual size of one."""
        return self.openings.ahead(self.hours.last(times), _longer(ahead.kinds), ahead.ages)

    def stretches(self, times: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """[origins, steps, up or down]: the factors on the usual tails of those gaps."""
        return self.edges[self.hours.last(times)[:, None], _longer(kinds)] / USUAL_EDGE


def hours_of(bars: Bars) -> Hours | None:
    """None for daily and longer bars, each of which follows a pause; and without bars."""
    intraday = len(bars) and bars.timeframe.value < DAY
    return Hours.of(arrays(bars, ())[0], bars.timeframe.value) if intraday else None


def opening_bars(timeframe: int) -> int:
    """How many bars after a pause have sizes of their own."""
    return min(-(-OPENING // timeframe), MOST_OPENING_BARS)


def usual_gaps(lengths: np.ndarray, timeframe: int) -> np.ndarray:
    """The size of the gap after pauses so long, in that of a bar's move."""
    return np.sqrt(np.minimum(GAP_SHARE * lengths, LONGEST_GAP) / timeframe)


def missing_bars(elapsed: np.ndarray, timeframe: int) -> np.ndarray:
    """How many daily or weekly bars a suspension has left out, of those that came so long after the one before."""
    if not DAY <= timeframe <= WEEK:
        return np.zeros(len(elapsed))
    bars = elapsed / timeframe * (5 / 7 if timeframe == DAY else 1)
    return np.where(elapsed > LONGEST_HOLIDAY + timeframe, bars - 1, 0)


def run_lengths(flags: np.ndarray, before: int) -> np.ndarray:
    """How many in a row are true, up to each. So many were `before` the first."""
    places = np.arange(len(flags))
    return places - np.maximum.accumulate(np.where(flags, -1 - before, places))


def _longer(kinds: np.ndarray) -> np.ndarray:
    """0 for a break, and 1 for any other pause."""
    return np.minimum(kinds, Pause.NIGHT)


def _moved(edge: float, passed: bool) -> float:
    return min(max(edge * math.exp(EDGE_RATE * (passed - EDGE_ODDS)), EDGES[0]), EDGES[1])


def _expected_size(sums: list | np.ndarray, kind: Pause) -> float:
    """From one row of `Gaps.sums`, or from many along a last axis."""
    start, weight = _expected_size(sums, LIKE[kind]) if kind in LIKE else 1.0, GAP_WEIGHTS[kind]
    size, count, _, seen = sums[kind]
    return (seen * size / (count + 1e-9) + weight * start) / (seen + weight)


def _fit_opening(scaler: Scaler, hours: Hours | None, times: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """[Pause, bars]: `Sessions.opening`, from the bars' sizes [kinds, bars].

    Without opens, the first bar's size holds the gap. Sizes are root mean squares, which count the wild openings.
    """
    count = opening_bars(scaler.timeframe)
    sums = np.zeros((2, len(Pause), count))
    if hours and len(times):
        seasons = scaler.seasons[week_slots(times), : len(measured)].T
        relative = relative_sizes(measured / seasons).clip(max=WILDEST_OPENING if scaler.opens else np.inf)
        kinds, ages = _since_pause(hours, times)
        usual = np.square(relative[:, ages > 0] if ages.any() else relative).mean(axis=1, keepdims=True)
        squares, early = (relative**2 / usual.clip(1e-9)).mean(axis=0), ages < count
        for total, values in zip(sums, (np.ones(len(times)), squares), strict=True):
            np.add.at(total, (kinds[early], ages[early]), values[early])
    counts, squares = sums
    variances, weights = np.ones_like(counts), np.where(np.arange(count), LATER_WEIGHT, FIRST_WEIGHT)
    variances[:, 0] = USUAL_OPENING**2
    if not scaler.opens:
        variances[Pause.NIGHT, 0] += usual_gaps(np.array(DAY), scaler.timeframe) ** 2
    for kind in Pause:
        start = variances[LIKE.get(kind, kind)]
        own = (squares[kind] + start) / (counts[kind] + 1)
        variances[kind] = start * (own / start) ** ((counts[kind] + 1) / (counts[kind] + weights))
    seen = counts + [counts[LIKE[kind]] if kind in LIKE else 0 * counts[kind] for kind in Pause]
    return np.log(doubted(variances, seen)) / 2


def _since_pause(hours: Hours, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of these bars, the kind of the last pause, and how many bars have passed since."""
    last = hours.last(times)
    ages = np.where(last > 0, (times - hours.ends[last]) // hours.timeframe, MOST_OPENING_BARS)
    return hours.kinds[last], ages
