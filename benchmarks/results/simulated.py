"""Random trades and books on past dates: what the simulated paths said, what simpler ways said, and what came."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from statistics import NormalDist

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.evaluation.book import TAILS, Book, Position
from aceformer.evaluation.trades import trade_odds
from aceformer.market.bars import OHLC, column_arrays
from aceformer.model.forecaster import Forecaster
from aceformer.model.model import pretrained
from aceformer.model.paths import MEMORY, PastBars, PathInputs, Paths, gap_shares, simulate
from aceformer.trading.stops import WARM_UP, average_ranges
from benchmarks.results.data import HORIZON, Trial

GROUP = 8  # symbols that are simulated on one date, at most
TRADES, BOOKS = 2, 20  # on one date: for each of those symbols, and of them all
STOP, REWARD = (0.5, 2.0), (1.0, 2.0)  # in average true ranges, and in stops
POSITIONS, VALUES = (4, 6), (0.5, 1.5)
ATR_ORIGINS = 1000  # each gives a path and its mirror image
DECAY, DECAY_BARS = 0.94, 150  # RiskMetrics'
COPIES = 20  # of the real bars, so that one which touches both levels counts for each by its share
OUTCOMES = ("target_first", "stop_first", "neither")


@dataclass(frozen=True)
class Symbol:
    """One symbol's bars, and its forecasts on the drawn dates."""

    timeframe: int
    times: np.ndarray  # [bars] nanoseconds
    prices: np.ndarray  # [OHLC, bars]
    ranges: np.ndarray  # [bars] the average true range, in log returns
    past: PastBars
    origins: np.ndarray  # [dates]
    quantiles: np.ndarray  # [dates, steps, QUANTILES] log returns
    gap_shares: np.ndarray  # [dates, steps]

    @classmethod
    def of(cls, trial: Trial, dates: np.ndarray, device: Device) -> "Symbol":
        times, columns = trial.bars.table.index.to_numpy("M8[ns]"), column_arrays(trial.bars.table)
        forecaster, origins = (
            Forecaster.fitted(pretrained(), trial.bars, trial.known, device),
            times.searchsorted(dates),
        )
        forecasts, past = forecaster.forecast(origins), PastBars.of(forecaster, trial.known - MEMORY)
        quantiles = np.log(forecasts.prices[..., 1:] / forecasts.close[:, None, None])
        shares = gap_shares(forecaster, origins, past.until(times[trial.known]))
        bars = times.view(np.int64), np.array([columns[name] for name in OHLC]), average_ranges(columns)
        return cls(trial.bars.timeframe.value, *bars, past, origins, quantiles, shares)

    def inputs(self, date: int, steps: int) -> PathInputs:
        origin = self.origins[date]
        times = self.times[origin : origin + 1 + steps]
        forecast = self.quantiles[date, :steps], self.gap_shares[date, :steps]
        return PathInputs(
            self.past.until(times.view("M8[ns]")[0]), self.timeframe, self.prices[-1, origin], times, *forecast
        )

    def by_atr(self, date: int, like: Paths) -> Paths:
        """The bars after earlier origins, stretched by today's average true range over that of their time."""
        origin = self.origins[date]
        earlier = np.arange(max(origin - HORIZON - ATR_ORIGINS, WARM_UP), origin - HORIZON)[:, None] + 1
        moves = np.log(self.prices[:, earlier + np.arange(1, HORIZON + 1)] / self.prices[-1, earlier])
        moves = np.concatenate([moves, -moves[[0, 2, 1, 3]]], axis=1) / np.tile(self.ranges[earlier], (2, 1))
        return Paths(like.start, like.times, like.moments, *(like.start * np.exp(moves * self.ranges[origin])))

    def real(self, date: int, like: Paths) -> Paths:
        bars = self.prices[:, None, self.origins[date] + 1 :][..., :HORIZON]
        return Paths(like.start, like.times, like.moments, *bars.repeat(COPIES, axis=1))


def prepare(trials: Sequence[Trial], count: int, device: Device) -> list[Symbol]:
    """On so many of the dates that all are tested on, drawn at random. One that is listed late is left out."""
    times = [trial.bars.table.index.to_numpy("M8[ns]")[trial.origins] for trial in trials]
    kept = [len(own) >= 0.9 * max(map(len, times)) for own in times]
    shared = reduce(np.intersect1d, (own for own, keep in zip(times, kept, strict=True) if keep))
    dates = np.sort(np.random.default_rng(0).permutation(shared)[:count])
    return [Symbol.of(trial, dates, device) for trial, keep in zip(trials, kept, strict=True) if keep]


def measure(symbols: Sequence[Symbol], steps: int, draws: Sequence[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each trade and one for each book, so many `steps` ahead. Trades take the whole horizon."""
    trades, books = [], []
    for draw in draws:
        random, date = np.random.default_rng([steps, draw]), draw % len(symbols[0].origins)
        group = {str(number): symbols[number] for number in random.permutation(len(symbols))[:GROUP]}
        paths = simulate({name: own.inputs(date, steps) for name, own in group.items()}, seed=draw)
        time = {"time": pd.Timestamp(symbols[0].times[symbols[0].origins[date]])}
        if len(group) >= POSITIONS[0]:
            books += [time | row for row in _books(group, paths, date, steps, random)]
        if steps == HORIZON:
            trades += [time | row for name, own in group.items() for row in _trades(own, paths[name], date, random)]
    return pd.DataFrame(trades), pd.DataFrame(books)


def _trades(symbol: Symbol, ours: Paths, date: int, random: np.random.Generator) -> Iterator[dict]:
    kinds = {"ours": ours, "atr": symbol.by_atr(date, ours), "real": symbol.real(date, ours)}
    for direction in np.resize([1, -1], TRADES).tolist():
        distance = direction * symbol.ranges[symbol.origins[date]] * random.uniform(*STOP)
        stop, target = ours.start * np.exp([-distance, distance * random.uniform(*REWARD)])
        odds = {kind: trade_odds(paths, direction, stop, target) for kind, paths in kinds.items()}
        yield {f"{kind}_{outcome}": getattr(own, outcome) for kind, own in odds.items() for outcome in OUTCOMES}


def _books(
    group: dict[str, Symbol], paths: dict[str, Paths], date: int, steps: int, random: np.random.Generator
) -> Iterator[dict]:
    """Half are long, and half have longs and shorts. Losses are shares of the positions' value."""
    each = Book.of(paths, [Position(name, 1 / own.start) for name, own in paths.items()])
    known = min(DECAY_BARS, *(own.origins[date] for own in group.values()))
    closes = np.array([own.prices[-1, own.origins[date] - known :][: known + 1 + steps] for own in group.values()])
    returns, came = closes[:, 1 : known + 1] / closes[:, :known] - 1, closes[:, -1] / closes[:, known] - 1
    weights = (1 - DECAY) * DECAY ** np.arange(known)[::-1]
    for number in range(BOOKS):
        held = random.permutation(len(group))[: random.integers(*POSITIONS, endpoint=True)]
        values, is_long = random.uniform(*VALUES, len(held)), number % 2 == 0
        values *= (1 if is_long else np.resize([1, -1], len(held))) / values.sum()
        tails = replace(each, profits=values[:, None] * each.profits[held]).tails()
        deviation = np.sqrt(steps * weights @ (values @ returns[held]) ** 2)
        row = {"long": is_long, "loss": -values @ came[held]}
        for name, odds in TAILS.items():
            row |= {
                f"ours_{name}": tails[f"var_{name}"],
                f"riskmetrics_{name}": -NormalDist().inv_cdf(odds) * deviation,
            }
        yield row
