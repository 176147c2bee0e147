"""The running correction of each tail, which brings a market unlike those learnt from back to its stated odds.

Every `STRIDE` bars, the outcomes of the last `MEMORY` show where each 5% level should have been, and the levels move
there as far as the difference is beyond chance. The tails are the closes' upper and lower, the highs' and the lows'.
On fine bars the medians of the highs and lows are moved too.

To run the network on all those bars would make one forecast cost 500. So the outcomes are measured against the
seasonal model, and so is the network at each `STRIDE`th bar: the correction is the ratio of the two. Strides begin at
fixed bar numbers, so the bits are the same wherever a run starts and however its bars are grouped.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aceformer.market.timeframe import HOUR
from aceformer.model import head
from aceformer.model.seasonal import WARM_UP

STRIDE = 41  # bars. A prime, so that the samples of the network fall on all times of the day and week
MEMORY = 12 * STRIDE
LOOKBACK = MEMORY + STRIDE  # before an origin, no older bar's forecast or price is read
AT_ONCE = 24 * STRIDE  # bars, which bounds the memory

ODDS = 0.05
FEWEST_OUTCOMES = 40
FACTORS = (0.75, 2.0)  # the least and the most. A market that has stood still can wake, so narrowing stops early
NOISE = 1.55  # the variance of the log of a 5% quantile, times the number of independent outcomes that it is from
LEAST_SCATTER = 0.08**2  # added to the samples' own, since a few of them can agree by chance
BLUR = 1.5  # a scale whose log errs with variance v puts the 5% quantile of the outcomes in it BLUR × v further out
# For each tail: a difference counts by half when its square is so many times its variance. Stops must hold their odds,
# whereas to follow chance would only blunt the band.
CAUTION = np.array([4.0, 4.0, 1.0, 1.0])
SHARED = 0.7  # of the closes' correction, between their two tails: a lopsided past is mostly a drift that will not last
GRADES = np.array([0.0, 0.3, 0.8, 1.0, 1.0])[:, None]  # of the correction, at each level from the median outwards
# A shorter bar may hold few trades, and its wicks are then shorter than any that the network learnt from. On longer
# bars, to move the medians would only follow chance. The rest are in the distance of the next bar's 5% level.
FINE = HOUR
MEDIAN_NOISE, LEAST_MEDIAN_SCATTER, LARGEST_SHIFT = 0.05, 0.02**2, 0.1  # as NOISE, LEAST_SCATTER and FACTORS

LINKS = 1 + head.LINKS  # [levels, tails]: places in `Forecasts.prices`
EDGE = head.OUTWARDS.index(1 - ODDS)
MEDIAN, EDGES = LINKS[0, 0], LINKS[EDGE]
DISTANCES = slice(1, 5)  # in an `_outline`
SIDES = np.array([side for _, side in head.CHAINS])
LEANS = head.LEAN[EDGES - 1]
SMALLEST = 1e-12  # a distance, where prices have never moved

Returns = Callable[[np.ndarray], np.ndarray]  # from origins to their forecasts [origins, horizon, 1 + QUANTILES]
Saved = dict[str, list[list[float]]]


class Past(NamedTuple):
    """The bars so far, from `LOOKBACK` before the origins that are to be corrected."""

    bars: int  # how many there have been. The arrays end at the last
    prices: np.ndarray  # [·, 3]: the close, high and low; or [·, 1]
    suspended: np.ndarray  # as in `BarFeatures`
    seasonal: Returns
    network: Returns  # uncorrected
    gap_shares: Callable[[np.ndarray], np.ndarray]  # from origins, as in `Sampling`
    timeframe: int = FINE  # nanoseconds


class Tails:
    """Corrects one network's forecasts of one instrument."""

    def __init__(self, window: int) -> None:
        self._earliest = max(window - 1, WARM_UP)  # the first origin that counts
        self._samples: dict[int, np.ndarray] = {}  # `_outline` of the network's forecast, at each recent stride's start
        self._latest: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # the last stride's `_corrections`, by its start

    def lacking(self, origin: int) -> np.ndarray:
        """The earlier origins whose forecasts it would ask for, to correct this one's."""
        start = origin - origin % STRIDE
        wanted = range(start - MEMORY + STRIDE, origin, STRIDE) if start > self._earliest else ()
        return np.array([each for each in wanted if each >= self._earliest and each not in self._samples], np.int64)

    def sample(self, origins: np.ndarray, returns: np.ndarray) -> None:
        """Note the network's uncorrected `returns` at origins that begin a stride."""
        self._samples |= zip(origins.tolist(), _outline(returns), strict=True)

    def correct(self, returns: np.ndarray, origins: np.ndarray, past: Past) -> np.ndarray:
        """Correct the network's log `returns` [origins, horizon, 1 + QUANTILES], in place."""
        starts = origins - origins % STRIDE
        for rows in np.split(np.arange(len(origins)), np.flatnonzero(np.diff(starts // AT_ONCE)) + 1):
            sampled = rows[origins[rows] == starts[rows]]
            self.sample(origins[sampled], returns[sampled])
            own, places = np.unique(starts[rows], return_inverse=True)
            if own[-1] > self._earliest:
                corrections, shifts = (each[places] for each in self._corrections(own, returns.shape[1], past))
                shares = past.gap_shares(origins[rows])
                # Nearly all the outcomes are of ordinary bars, whose calm says nothing of a gap.
                corrections -= np.minimum(corrections, 0) * shares[..., None]
                returns[rows] = _stretched(returns[rows], corrections, shifts * np.sqrt(1 - shares[:, 0]))
        return returns

    def save(self) -> Saved:
        """Its samples, which pass through JSON exactly. Those of a network that learns cannot be made again."""
        return {str(origin): sample.tolist() for origin, sample in sorted(self._samples.items())}

    def load(self, saved: Saved) -> None:
        """A sample that lacks part of the `_outline` is made again."""
        self._samples = {int(origin): np.array(own) for origin, own in saved.items() if len(own[0]) > DISTANCES.stop}

    def _corrections(self, starts: np.ndarray, horizon: int, past: Past) -> tuple[np.ndarray, np.ndarray]:
        """In the strides with these ascending starts: the log of the factor on each tail [starts, horizon, tails], and
        the `_shift` [starts].
        """
        last = int(starts[-1])
        if len(starts) == 1 and last in self._latest:
            return self._latest[last]
        origins = np.arange(max(starts[0] - MEMORY + 1, self._earliest), last + 1)
        seasonal = _outline(past.seasonal(origins))
        reached = SIDES * (_outcomes(past, origins, horizon) - LEANS * seasonal[..., :1]) / seasonal[..., DISTANCES]
        # A suspension is no sign of calm, and the jump that ends it none of a storm.
        reached[np.logical_or.accumulate(past.suspended[_rows(past, origins, horizon)])[1:].T] = np.inf

        sampled = origins[origins % STRIDE == 0]
        if missing := [origin for origin in sampled.tolist() if origin not in self._samples]:
            self.sample(np.array(missing), past.network(np.array(missing)))
        network, usual = (
            np.array([self._samples[origin] for origin in sampled.tolist()]),
            seasonal[sampled - origins[0]],
        )
        widths = np.log(network[..., DISTANCES] / usual[..., DISTANCES])
        medians = network[:, 0, -1] / usual[:, 0, 3:5].mean(axis=1)
        directions = (network[..., :1] - usual[..., :1]) / network[..., 1:3].mean(axis=2, keepdims=True)

        corrections, shifts = np.zeros((len(starts), horizon, len(SIDES))), np.zeros(len(starts))
        has_extremes = past.prices.shape[1] > 1
        for place, start in enumerate(starts.tolist()):
            known, seen = (slice(*np.searchsorted(x, [start - MEMORY + 1, start + 1])) for x in (origins, sampled))
            if known.stop - known.start > FEWEST_OUTCOMES:
                corrections[place] = _estimate(reached[known], widths[seen], directions[seen], has_extremes)
                if has_extremes and past.timeframe < FINE:
                    shifts[place] = _shift(reached[known][:-1, 0, 2:], medians[seen])
        self._samples = {origin: sample for origin, sample in self._samples.items() if origin > last - MEMORY}
        self._latest = {last: (corrections[-1:], shifts[-1:])}
        return corrections, shifts


def _stretched(returns: np.ndarray, corrections: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The `returns` with each tail stretched by its `corrections` [origins, horizon, tails], in place and uncrossed.

    The `shifts` [origins] are a matter of the wicks, and so move the inner highs and lows equally far at every step.
    """
    levels = returns[..., LINKS]
    shifts = shifts * (levels[:, 0, EDGE, 2] - levels[:, 0, EDGE, 3]) / 2
    levels += (levels - LEANS * returns[..., MEDIAN, None, None]) * np.expm1(GRADES * corrections[:, :, None])
    levels *= SIDES
    levels[..., 2:] += (1 - GRADES) * shifts[:, None, None, None]
    for link in range(1, len(LINKS)):
        levels[:, :, link] = np.maximum(levels[:, :, link], levels[:, :, link - 1])
    returns[..., LINKS] = levels * SIDES
    head.uncrossed(returns[..., 1:].mT)
    return returns.clip(-head.LARGEST_RETURN, head.LARGEST_RETURN, out=returns)


def _estimate(reached: np.ndarray, widths: np.ndarray, directions: np.ndarray, has_extremes: bool) -> np.ndarray:
    """[horizon, tails]: the corrections at the last of the origins.

    `reached` [origins, horizon, tails] are the outcomes, in the seasonal model's distances, or infinite to be left out.
    At each sample, `widths` are the logs of the network's distances in those, and `directions` its median from that
    model's, in its own.
    """
    steps = np.arange(1, reached.shape[1] + 1)[:, None]
    ordered = np.where(np.arange(len(reached)) < len(reached) - steps[..., None], reached.transpose(1, 2, 0), np.inf)
    ordered.sort()  # the outcomes that count come first
    counts = np.maximum(np.isfinite(ordered[:, :1]).sum(axis=2), 1)
    ranks = np.minimum(np.rint((1 - ODDS) * (counts + 1)).astype(int), counts) - 1
    needed = np.take_along_axis(ordered, ranks[..., None], axis=2)[..., 0]
    scatter = widths.var(axis=0)  # of the seasonal model's scale, about the network's
    changes = (np.log(np.maximum(needed, SMALLEST)) - widths.mean(axis=0) - BLUR * scatter).clip(*np.log(FACTORS))
    if not has_extremes:  # those of a format-1 model may allow for wicks that it does not read
        changes[:, 2:] = changes[:, :2]
    changes[:, :2] += SHARED * (changes[:, :2].mean(axis=1, keepdims=True) - changes[:, :2])

    chance = NOISE * (steps + 1) / 2 / counts + (scatter + LEAST_SCATTER) / len(widths)  # the outcomes overlap
    # Where a network foresees the moves, they seem wider from the seasonal model's centre than they are from its own.
    foresight = 2 * np.log1p(1.645**2 * (directions**2).mean(axis=0))
    return (counts >= FEWEST_OUTCOMES) * changes**3 / (changes**2 + CAUTION * chance + foresight**2)


def _shift(reached: np.ndarray, medians: np.ndarray) -> float:
    """How much further out the median highs and lows should lie.

    The next bar's highs and lows `reached` [origins, 2], and the network's `medians` [samples], are in the seasonal
    model's distances.
    """
    ordered = np.sort(reached[np.isfinite(reached[:, 0])], axis=0)
    if len(ordered) < FEWEST_OUTCOMES:
        return 0.0
    change = np.clip(ordered[len(ordered) // 2].mean() - np.median(medians), -LARGEST_SHIFT, LARGEST_SHIFT)
    chance = MEDIAN_NOISE / len(ordered) + (medians.var() + LEAST_MEDIAN_SCATTER) / len(medians)
    return change**3 / (change**2 + chance)


def _outline(returns: np.ndarray) -> np.ndarray:
    """[origins, horizon, 1 + tails + 1]: the closes' median, the distance of each tail's 5% level from its centre, and
    the mean one of the highs' and lows' medians.
    """
    medians, reach = returns[..., MEDIAN, None], (returns[..., LINKS[0, 2], None] - returns[..., LINKS[0, 3], None]) / 2
    distances = np.maximum(SIDES * (returns[..., EDGES] - LEANS * medians), SMALLEST)
    return np.concatenate([medians, distances, reach], axis=2)


def _rows(past: Past, origins: np.ndarray, horizon: int) -> np.ndarray:
    """[1 + horizon, origins]: where each and the bars after it stand in the `past`, up to the last origin."""
    return np.minimum(origins + np.arange(horizon + 1)[:, None], origins[-1]) - past.bars


def _outcomes(past: Past, origins: np.ndarray, horizon: int) -> np.ndarray:
    """[origins, horizon, tails] as log returns. No bar after the last origin is read, so the newest are too small."""
    rows = _rows(past, origins, horizon)
    close, high, low = (past.prices[rows, column % past.prices.shape[1]] for column in range(3))
    highest = np.maximum.accumulate(np.fmax(high, close)[1:])
    lowest = np.minimum.accumulate(np.fmin(low, close)[1:])
    return np.log(np.array([close[1:], close[1:], highest, lowest]) / close[0]).T
