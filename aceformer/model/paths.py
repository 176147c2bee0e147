"""Simulated bars ahead, by filtered historical simulation that is matched to the forecast.

Each past bar is divided by the size that was forecast for it. A path is a run of such bars, each multiplied by the size
that is forecast now. Symbols take their bars from the same dates, and so move together: more in falls than in rises, if
they did. Step by step, the closes, highs and lows are then moved onto the forecast's own quantiles, in the order that
they have. That also takes the past's drift out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError
from aceformer.features.seasons import next_times
from aceformer.market.bars import OHLC, column_arrays
from aceformer.market.timeframe import DAY, MONTH, length_name
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import QUANTILES, TAIL_SHAPE, Forecasts, deviations
from aceformer.model.head import CHAINS, OUTWARDS
from aceformer.model.opens import made_up_opens, unseen_gap_shares
from aceformer.model.sampler import Sampler
from aceformer.model.seasonal import WARM_UP

PATHS = 4000
MEMORY, FEWEST_BARS = 2000, 25  # past bars that the paths are made of
HALF_LIFE = 250  # bars, over which a date's chance of being drawn halves: markets change how they move together
RUN = 10  # a path takes so many dates in a row, on average
JITTER = 0.1  # of the log of a drawn bar's size, so that no two paths are the same
WILDEST = 10.0  # deviations: a past bar that went further is shrunk to this
SMALLEST_STEP = 0.1  # of the mean variance of the steps so far, where the forecast hardly widens
SHARED_DATES = 250  # a symbol that would leave the others fewer has stand-ins for the dates that it lacks
MOST_GUIDES = 20  # symbols that are tried as the guide to those
GAPPING, NEWS_IN_GAP = 0.1, 0.75  # where gaps are that share of daily variance, they take this share of the news

CLOSES = CHAINS["close", -1][::-1] + CHAINS["close", 1][1:]  # among QUANTILES, from the lowest up
REACH_ODDS = np.exp(np.interp(np.arange(9) / 2, np.arange(5), np.log(1 - np.array(OUTWARDS))))  # and those half-way
SLACK = 0.01 * np.sqrt(REACH_ODDS)  # by which those odds may be passed
WEIGHTS = (1.0, 0.85, 0.7, 0.55)  # on a step's moves, tried in turn
WAYS = np.array([[1.0], [-1.0]])  # a low is the high of the prices turned over
TINY = 1e-12


@dataclass(frozen=True)
class Paths:
    """One symbol's simulated bars, as bids [paths, steps]. All paths are equally likely."""

    start: float
    times: np.ndarray  # [steps] datetime64[ns], at which the bars should open
    moments: np.ndarray  # the same, but equal for the bars of symbols that were simulated as simultaneous
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray

    def __len__(self) -> int:
        return len(self.close)

    def to_frame(self) -> pd.DataFrame:
        """The long form, a row for each path and step."""
        count, steps = self.close.shape
        labels = {"path": np.arange(1, count + 1).repeat(steps), "step": np.tile(np.arange(1, steps + 1), count)}
        prices = {name: getattr(self, name).ravel() for name in OHLC}
        return pd.DataFrame({**labels, "target_time": np.tile(self.times, count), **prices})


@dataclass(frozen=True)
class PastBars:
    """Bars as log returns from the close before, over the deviation forecast then. A pause's gap is left out."""

    times: np.ndarray  # [bars] nanoseconds
    moves: np.ndarray  # [OHLC, bars]

    @classmethod
    def of(cls, forecaster: Forecaster, first: int) -> "PastBars":
        """From bar number `first` on. The seasonal model sizes them, which is close to the network and far quicker."""
        bars, sampler, features = forecaster.bars, forecaster.sampler, forecaster.features
        origins = np.arange(max(first - 1, min(WARM_UP, len(bars) // 2)), len(bars) - 1)
        origins = origins[~features.suspended[origins + 1 - features.first]]
        times, columns = bars.table.index.to_numpy("M8[ns]").view(np.int64), column_arrays(bars.table)
        if len(origins) < FEWEST_BARS:
            return cls(times[:0], np.empty((len(OHLC), 0)))
        sizes = deviations(sampler.seasonal_returns(features, origins, 1)[:, 0, 1:])
        sizes = np.maximum(sizes * np.sqrt(1 - sampler.gap_shares(features, origins, 1)[:, 0]), TINY)
        before, close = columns["close"][origins], columns["close"][origins + 1]
        opened = columns["open"][origins + 1] if "open" in columns else before
        if bars.timeframe.value < DAY:
            before = np.where(times[origins + 1] - times[origins] > bars.timeframe.value, opened, before)
        opened, close = np.log(np.array([opened, close]) / before) / sizes
        if "open" not in columns:
            opened = made_up_opens(bars, close)
        if {"high", "low"} <= set(columns):
            high, low = (np.log(columns[name][origins + 1] / before) / sizes for name in ("high", "low"))
            opened = opened if "open" in columns else np.fmax(np.fmin(opened, high), low)
        else:  # those of a Brownian bridge
            reach = np.sqrt((close - opened) ** 2 + 2 * np.random.default_rng(0).exponential(size=(2, len(close))))
            high, low = (opened + close + reach * WAYS) / 2
        moves = np.array([opened, high, low, close])
        moves[1], moves[2] = np.fmax.reduce(moves), np.fmin.reduce(moves)
        return cls(times[origins + 1], moves * WILDEST / np.maximum(np.abs(moves).max(axis=0), WILDEST))

    def until(self, time: np.datetime64) -> "PastBars":
        """The last `MEMORY`, up to the bar of this time."""
        stop = int(self.times.searchsorted(pd.Timestamp(time).value, "right"))
        rows = slice(max(stop - MEMORY, 0), stop)
        return PastBars(self.times[rows], self.moves[:, rows])


@dataclass(frozen=True)
class PathInputs:
    """All that one symbol's paths are made from."""

    past: PastBars
    timeframe: int  # nanoseconds
    start: float
    times: np.ndarray  # [1 + steps] nanoseconds: the last bar's opening time, and those of the bars ahead
    quantiles: np.ndarray  # [steps, QUANTILES] log returns
    gap_shares: np.ndarray  # [steps] of the variance up to each

    @classmethod
    def of(cls, forecaster: Forecaster, forecasts: Forecasts, past: PastBars | None = None) -> "PathInputs":
        """From the forecast at the last bar. Without the `past`, the features must reach over `MEMORY` bars."""
        bars = forecaster.bars
        past, start = past or PastBars.of(forecaster, len(bars) - MEMORY), float(forecasts.close[-1])
        times = np.append(bars.table.index[-1].value, next_times(bars, forecasts.horizon))
        if "open" in bars.table or bars.timeframe.value >= DAY:
            shares = gap_shares(forecaster, np.array([len(bars) - 1]), past)[0]
        else:
            shares = unseen_gap_shares(times, bars.timeframe.value, forecasts.volatility[-1] ** 2)
        if not {"high", "low"} <= set(bars.table):
            forecasts = forecasts.with_wicks(shares[0])
        return cls(past, bars.timeframe.value, start, times, np.log(forecasts.prices[-1, :, 1:] / start), shares)


def gap_shares(forecaster: Forecaster, origins: np.ndarray, past: PastBars) -> np.ndarray:
    """[origins, horizon]: the share of the variance up to each step that comes in gaps, beyond a bar's usual one.

    Those are the gaps of pauses and, between a stock's daily bars, most of the news.
    """
    sampler, features = forecaster.sampler, forecaster.features
    shares, (gaps, *_, closes) = sampler.gap_shares(features, origins), np.square(past.moves).sum(axis=1)
    daily = forecaster.bars.timeframe.value == DAY
    if not (daily and isinstance(sampler, Sampler) and sampler.schedule and gaps > GAPPING * closes):
        return shares
    rows = origins - features.first
    news = sampler.schedule.log_scale(features.time[rows], shares.shape[1], features.state[rows])
    return NEWS_IN_GAP * -np.expm1(-2 * news.clip(0))


def simulate(inputs: Mapping[str, PathInputs], count: int = PATHS, seed: int = 0) -> dict[str, Paths]:
    """So many paths of each symbol. Those with the same number happen together."""
    _check(inputs)
    every = list(inputs.values())
    newest = max(every, key=lambda given: given.times[0])
    # A file that ends early is taken to be as new as the newest, or it would seem to move on its own.
    ahead = [given if _places(given.times[1], newest) > 0 else newest for given in every]
    places = [2 * _places(given.times[1:], newest) for given in ahead]  # the odd ones are for gaps
    moments = dict(zip(np.concatenate(places), np.concatenate([given.times[1:] for given in ahead]), strict=True))
    sizes = [_step_sizes(given) for given in every]
    slots = np.unique(
        np.concatenate([*places, *(own[gaps > 0] - 1 for own, (gaps, _) in zip(places, sizes, strict=True))])
    )

    pasts = _on_shared_dates(every, newest, np.random.default_rng(seed).spawn(1)[0])
    dates, factors = _draw(pasts[0].shape[1], len(slots), max(count, PATHS), seed)
    paths = {}
    for (symbol, given), past, own, (gaps, bars) in zip(inputs.items(), pasts, places, sizes, strict=True):
        at = slots.searchsorted(own)
        moves = past.take(dates[at], axis=1) * (factors[at] * bars[:, None])  # [OHLC, steps, paths]
        for step in np.flatnonzero(gaps):  # a gap is what the symbol would have done while others traded
            closed = slice(at[step - 1] + 1 if step else 0, at[step])
            missed = past[-1, dates[closed]] * factors[closed]
            moves[:, step] += gaps[step] * missed.sum(axis=0) / np.sqrt(len(missed))
        prices = given.start * np.exp(_matched(moves, given.quantiles)[..., :count].mT)
        times = given.times[1:].view("M8[ns]"), np.array([moments[place] for place in own]).view("M8[ns]")
        paths[symbol] = Paths(given.start, *times, *prices)
    return paths


def _check(inputs: Mapping[str, PathInputs]) -> None:
    (first, usual), *_ = inputs.items()
    for symbol, given in inputs.items():
        if len(given.past.times) < FEWEST_BARS:
            raise AceformerError(
                f"{symbol} has too few bars with trades to simulate paths from. Give {2 * FEWEST_BARS + 1} or more."
            )
        if given.timeframe != usual.timeframe:
            lengths = [length_name(each.timeframe) for each in (usual, given)]
            raise AceformerError(
                f"{first} has {lengths[0]} bars and {symbol} has {lengths[1]}, so they cannot be simulated together. "
                f"Add --timeframe {length_name(max(each.timeframe for each in inputs.values()))}."
            )


def _places(times: np.ndarray, newest: PathInputs) -> np.ndarray:
    """Times in whole bars after the newest. Markets that open their bars at other minutes meet at the nearest."""
    length = 365.25 / 12 * DAY if newest.timeframe == MONTH else newest.timeframe
    return np.floor((times - newest.times[0]) / length + 0.5).astype(np.int64)


def _step_sizes(given: PathInputs) -> tuple[np.ndarray, np.ndarray]:
    """Both [steps]: the deviation of the gap before each bar, and of the bar itself."""
    total, shares = deviations(given.quantiles) ** 2, given.gap_shares
    gaps = np.where(np.diff(shares, prepend=0) > 0, np.diff(total * shares, prepend=0).clip(0), 0)
    bars = total * (1 - shares)
    return np.sqrt(gaps), np.sqrt(np.diff(bars, prepend=0).clip(SMALLEST_STEP * bars / np.arange(1, len(bars) + 1)))


def _on_shared_dates(inputs: Sequence[PathInputs], newest: PathInputs, random: np.random.Generator) -> list[np.ndarray]:
    """Each symbol's past moves [OHLC, dates], on the same dates."""
    pasts = [PastBars(_places(given.past.times, newest), given.past.moves) for given in inputs]
    dates, *others = sorted((past.times for past in pasts), key=lambda own: (-len(own), -own[-1]))
    for own in others:
        if len(shared := dates[_rows(own, dates) >= 0]) >= min(SHARED_DATES, len(dates)):
            dates = shared
    rows = [_rows(past.times, dates) for past in pasts]
    guides = [past for past, own in zip(pasts, rows, strict=True) if own.min() >= 0][:MOST_GUIDES]
    for past, own in zip(pasts, rows, strict=True):
        if (lacking := own < 0).any():
            own[lacking] = _stand_ins(past, dates[lacking], guides, random)
    return [past.moves.take(own, axis=1) for past, own in zip(pasts, rows, strict=True)]


def _stand_ins(
    past: PastBars, dates: np.ndarray, guides: Sequence[PastBars], random: np.random.Generator
) -> np.ndarray:
    """Its rows for `dates` on which it has no bar: those on which the guide most like it made much the same move."""
    rows, best = random.integers(len(past.times), size=len(dates)), 0.0
    for guide in guides:
        theirs = _rows(guide.times, past.times)
        own = np.flatnonzero(theirs >= 0)
        moves = guide.moves[-1, theirs[own]]
        likeness = abs(moves @ past.moves[-1, own]) / max(np.linalg.norm(moves), TINY)
        if len(own) >= FEWEST_BARS and likeness > best:
            order, wanted = moves.argsort(), guide.moves[-1, _rows(guide.times, dates)]
            rows, best = own[order.take(moves[order].searchsorted(wanted), mode="clip")], likeness
    return rows


def _rows(own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where the rising `own` holds each of `wanted`, or -1."""
    rows = own.searchsorted(wanted)
    return np.where(own.take(rows, mode="clip") == wanted, rows, -1)


@lru_cache(maxsize=4)  # most symbols of a watchlist ask for the same
def _draw(known: int, slots: int, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Both [slots, paths]: which of the `known` dates each bar is from, and the factor on its size."""
    random = np.random.default_rng(seed)
    weights = (0.5 ** (np.arange(known)[::-1] / HALF_LIFE)).cumsum()
    evenly = weights.searchsorted((np.arange(count) + random.random()) / count * weights[-1])
    dates = random.permuted(np.tile(evenly, (slots, 1)), axis=1)
    for slot in range(1, slots):
        goes_on = (random.random(count) > 1 / RUN) & (dates[slot - 1] < known - 1)
        dates[slot, goes_on] = dates[slot - 1, goes_on] + 1
    return dates, np.exp(JITTER * random.standard_normal((slots, count)))


def _matched(moves: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Bars [OHLC, steps, paths] from the close before, as log returns from the start that have these quantiles."""
    count = moves.shape[2]
    closes = np.log(_ordered_closes(np.exp(quantiles[:, CLOSES]), count))
    reaches = np.stack([quantiles[:, CHAINS["high", 1]], -quantiles[:, CHAINS["low", -1]]], axis=1)
    reaches = (reaches.repeat(2, axis=2)[..., 1:] + reaches.repeat(2, axis=2)[..., :-1]) / 2  # at REACH_ODDS
    bars, before, farthest = np.empty_like(moves), np.zeros(count), np.full((2, count), -np.inf)
    for step, (gap, high, low, move) in enumerate(moves.swapaxes(0, 1)):
        close = _closing(before, move, closes[step], farthest, reaches[step])
        opened = before + gap + (close - before - move) * gap**2 / (gap**2 + (move - gap) ** 2 + TINY**2)
        wicks = [high, low] * WAYS - np.maximum(gap * WAYS, move * WAYS)
        tops = np.maximum(opened * WAYS, close * WAYS) + wicks
        # A bar holds its close, and its open too unless that has gapped to a new extreme.
        least = np.maximum(close * WAYS, np.minimum(opened * WAYS, farthest.clip(0)))
        ends = np.array([_reaching(*each) for each in zip(tops, least, farthest, reaches[step], strict=True)])
        bars[:, step] = opened.clip(-ends[1], ends[0]), ends[0], -ends[1], close
        before, farthest = close, np.maximum(farthest, ends)
    return bars


def _closing(
    before: np.ndarray, moves: np.ndarray, ordered: np.ndarray, earlier: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """A step's closes [paths]: the `ordered` ones, dealt out by where the `moves` lead.

    If the closes alone would take too many paths past the `levels` [WAYS, REACH_ODDS] of the extremes, the moves count
    for less. More of the far closes then go to paths that have been there `earlier`.
    """
    closes = np.empty(len(before))
    allowed = np.maximum(REACH_ODDS * len(before), _passing(earlier, levels)) + SLACK * len(before)
    for weight in WEIGHTS:
        closes[(before + weight * moves).argsort()] = ordered
        if (_passing(np.maximum(earlier, closes * WAYS), levels) <= allowed).all():
            break
    return closes


def _passing(extremes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """How many of the `extremes` [..., paths] lie beyond each of the `levels` [..., REACH_ODDS]."""
    beyond = np.packbits(extremes[..., None, :] > levels[..., None], axis=-1)  # to sum booleans is far slower
    return np.bitwise_count(beyond).sum(axis=-1, dtype=np.int64)


def _reaching(highs: np.ndarray, least: np.ndarray, earlier: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A step's `highs` [paths], moved so that each of the `levels` has been passed by its share of the paths.

    Some have passed it `earlier`, or with the `least` that their high can be. The highest others make up the rest.
    """
    order = highs.argsort()[::-1]
    ranked, passed = highs[order], np.maximum(least, earlier)[order]
    shares = (REACH_ODDS * len(highs)).astype(int)
    lasts = [
        (passed[: share + 1] <= level).nonzero()[0][lacking] if lacking > 0 else 0
        for level, share, lacking in zip(levels, shares, shares - _passing(passed, levels), strict=True)
    ]
    needed = np.minimum.accumulate(ranked[lasts][::-1])[::-1]
    floor, moved = min(ranked[-1], levels[0]) - TINY, np.empty(len(highs))
    moved[order] = ranked + np.interp(ranked, [floor, *needed], [0, *(levels - needed)])
    return np.maximum(moved, least)


def _ordered_closes(quantiles: np.ndarray, count: int) -> np.ndarray:
    """[steps, count]: evenly spaced quantiles of the closes, from the forecast ones [steps, CLOSES] over the start."""
    below, share = _between_levels(count)
    closes = quantiles.take(below, axis=1) + share * np.diff(quantiles).take(below, axis=1)
    return np.maximum(closes, quantiles[:, :1] / 10)  # a wide tail would run through zero


@cache
def _between_levels(count: int) -> tuple[np.ndarray, np.ndarray]:
    """For evenly spaced levels: the forecast level below each, and the share of the way from that to the next.

    The way is measured as in a generalised Pareto tail, which goes on past the last level as the shortfall's does.
    """

    def stretched(levels: np.ndarray) -> np.ndarray:
        return np.sign(levels - 0.5) * ((2 * np.minimum(levels, 1 - levels)) ** -TAIL_SHAPE - 1)

    known = stretched(np.array([QUANTILES[place].level for place in CLOSES]))
    wanted = stretched((np.arange(count) + 0.5) / count)
    below = (known.searchsorted(wanted) - 1).clip(0, len(known) - 2)
    return below, (wanted - known[below]) / np.diff(known)[below]
