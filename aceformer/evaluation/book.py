"""What several positions can lose together, on simulated paths."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aceformer.evaluation.trades import Course
from aceformer.model.paths import Paths

TAILS = {"95": 0.05, "99": 0.01}
NOTHING = 1e-9  # of what the positions risk apart: a book that risks less is hedged, but for rounding


class Position(NamedTuple):
    """Its prices are as for `trade_odds`."""

    symbol: str
    units: float  # what it gains, in the account's currency, when the price rises by 1. Negative for a short
    stop: float | None = None
    target: float | None = None
    spread: float = 0.0
    entry: float | None = None  # of a pending order; None for a position that is open


@dataclass(frozen=True)
class Book:
    """Profits from now on, in the account's currency and before costs, with each stop and target honoured."""

    profits: np.ndarray  # [positions, paths] at the horizon's end
    times: np.ndarray  # [moments] at which any symbol's bars open
    closes: np.ndarray  # [paths, moments]: the whole book's profit at the end of each
    lows: np.ndarray  # and the least within it

    @classmethod
    def of(cls, paths: Mapping[str, Paths], positions: Sequence[Position]) -> "Book":
        """The `paths` must have been simulated together."""
        times = np.unique(np.concatenate([own.moments for own in paths.values()]))
        count, by_symbol = len(next(iter(paths.values()))), defaultdict(list)
        for number, position in enumerate(positions):
            by_symbol[position.symbol].append(number)
        profits = np.zeros((len(positions), count))
        gaps, moves, wicks = np.zeros((3, count, len(times)))
        apart = np.zeros(len(times))  # the sum of the symbols' deviations within a bar
        for symbol, numbers in by_symbol.items():
            own = paths[symbol]
            net = np.zeros((4, *own.close.shape))  # the profit at each bar's open, high, low and close
            for number in numbers:
                _, units, stop, target, spread, entry = positions[number]
                gains = units * Course.of(own, 1 if units > 0 else -1, stop, target, spread, entry).moves()
                profits[number] = gains[-1, :, -1]
                net += gains
            at, (opened, *_, close) = times.searchsorted(own.moments), net
            gaps[:, at] += opened - np.pad(close[:, :-1], ((0, 0), (1, 0)))
            moves[:, at] += close - opened
            wicks[:, at] += np.minimum(opened, close) - net.min(axis=0)
            apart[at] += (close - opened).std(axis=0)
        # The symbols' worst prices do not come at one instant. They offset each other as far as their moves do.
        together = np.divide(moves.std(axis=0), apart, out=np.ones(len(times)), where=apart > 0)
        closes = (gaps + moves).cumsum(axis=1)
        return cls(profits, times, closes, closes - moves.clip(0) - together * wicks)

    def tails(self, position: int | None = None) -> dict[str, float]:
        """Value at risk and expected shortfall, as losses: of the book, or of the position of this number alone."""
        profits = self.profits if position is None else self.profits[[position]]
        losses = np.sort(-profits.sum(axis=0))[::-1]
        tails: dict[str, float] = {}
        for name, odds in TAILS.items():
            beyond = _beyond(odds, len(losses))
            tails |= {f"var_{name}": losses[beyond - 1 : beyond + 1].mean(), f"es_{name}": losses[:beyond].mean()}
        rounding = NOTHING * np.abs(profits).max(initial=0)
        return {name: float(loss) if abs(loss) > rounding else 0.0 for name, loss in tails.items()}

    def shares(self) -> np.ndarray:
        """[positions]: each one's part in the loss on the worst 5% of the paths. A hedge's is negative."""
        if self.tails()["es_95"] <= 0:
            return np.zeros(len(self.profits))
        worst = self.profits.sum(axis=0).argsort()[: _beyond(TAILS["95"], self.profits.shape[1])]
        losses = self.profits[:, worst].sum(axis=1)
        return losses / losses.sum()

    def loss_odds(self, loss: float) -> float:
        """That the equity is this much below today's at some moment of the horizon."""
        return float(np.mean(self.lows.min(axis=1) <= -loss)) if loss > 0 else 1.0

    def daily_loss_odds(self, share: float, equity: float, day_start: float | None = None) -> float:
        """That on some day of the horizon the equity falls this `share` below the day's opening one.

        `day_start` is that of the next bar's day, if it is known. A day ends at midnight.
        """
        days = self.times.astype("M8[D]")
        opening = equity + np.pad(self.closes, ((0, 0), (1, 0)))[:, days.searchsorted(days)]
        if day_start is not None:
            if equity <= (1 - share) * day_start:
                return 1.0
            opening[:, days == days[0]] = day_start
        return float(np.mean((equity + self.lows <= (1 - share) * opening).any(axis=1)))


def _beyond(odds: float, count: int) -> int:
    """How many of the paths lie in a tail."""
    return max(round(odds * count), 1)
