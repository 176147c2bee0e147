"""What each opening teaches of the next: the size and the mean move of the first bars after a pause.

`Sessions.opening` is fitted once, against a slow average. A forecast leans on the ranges of the last bars, whose calm
need not outlast a pause, and a market's habits change. So each of these bars is set against what those ranges promised.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

DECAY = 0.99  # by the pause
WEIGHT, BAR_WEIGHT = 10, 30  # as if so many more openings had been as expected; and each bar like the rest of them
CHANCE, MEAN_WEIGHT = 2.0, 2  # a mean move counts from so many standard errors on; and as if so many more were zero
DOUBT, KNOWN_PAUSES = 6, 15  # see `doubted`


@dataclass(frozen=True)
class Openings:
    """Running sums for each bar of an opening. Breaks and longer pauses are learnt from apart."""

    sums: np.ndarray  # [break or longer × bars, 4] a count, the squared surprises, the moves and their squares
    # [pauses, break or longer, bars + 1, 2] as known when each pause ended: the log of a factor on each bar's size, and
    # its mean move, as when bids rise while an opening's wide spread narrows. The last are zeros, for all later bars.
    learnt: np.ndarray

    @classmethod
    def before(cls, bars: int) -> "Openings":
        """Before any pause. An opening lasts so many `bars`."""
        return cls(np.zeros((2 * bars, 4)), np.zeros((1, 2, bars + 1, 2)))

    @property
    def bars(self) -> int:
        return len(self.sums) // 2

    def after(
        self, firsts: np.ndarray, longer: np.ndarray, ages: np.ndarray, squares: np.ndarray, moves: np.ndarray
    ) -> "Openings":
        """With more bars, of which the `firsts` follow a pause. Each is so many bars past its opening's first.

        `squares` are of their moves over what was promised. They average one, and are NaN where a bar teaches nothing.
        """
        rows = np.flatnonzero((ages < self.bars) & np.isfinite(squares))
        cells = longer[rows] * self.bars + ages[rows]
        terms = np.column_stack([np.ones(len(rows)), squares[rows], moves[rows], moves[rows] ** 2])
        sums, history = self.sums, []
        for first, stop in pairwise([0, *rows.searchsorted(np.flatnonzero(firsts)).tolist(), len(rows)]):
            sums, own = sums.copy(), cells[first:stop]
            sums[own] = DECAY * sums[own] + terms[first:stop]
            history.append(sums)
        if not firsts.any():
            return replace(self, sums=sums)
        counts, squares, *moved = np.array(history[:-1]).transpose(2, 0, 1).copy().reshape(4, -1, 2, self.bars)
        new = np.zeros((len(counts), *self.learnt.shape[1:]))
        new[:, :, :-1, 0], new[:, :, :-1, 1] = _log_factors(counts, squares), _mean_moves(counts, *moved)
        return Openings(sums, np.concatenate([self.learnt, new]))

    def newest(self, count: int) -> "Openings":
        """With only so many pauses."""
        return replace(self, learnt=self.learnt[-count:])

    def ahead(self, pauses: np.ndarray, longer: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """[origins, steps, 2]: what was `learnt` of the bars ahead, by each origin's last pause."""
        return self.learnt[pauses[:, None], longer, np.minimum(ages, self.bars)]


def doubted(variances: np.ndarray, pauses: np.ndarray) -> np.ndarray:
    """Variances that rest on so few pauses, widened so as to keep their odds."""
    return variances * (1 + DOUBT / (pauses + KNOWN_PAUSES))


def _log_factors(counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Bars are along the last axis."""
    squares = doubted(squares, counts)
    whole = (squares.mean(axis=-1, keepdims=True) + WEIGHT) / (counts.mean(axis=-1, keepdims=True) + WEIGHT)
    return np.log((squares + BAR_WEIGHT * whole) / (counts + BAR_WEIGHT)) / 2


def _mean_moves(counts: np.ndarray, moves: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """What the bars have in common, and how they differ, each count as far as they are beyond `CHANCE`."""
    bars = counts.shape[-1]
    errors = np.sqrt(squares * (1 - (1 - DECAY) * counts / 2)) + 1e-9  # of the moves' sum, whose older terms fade
    common = (moves / errors).mean(axis=-1, keepdims=True)
    apart = moves / errors - common
    common *= _beyond(bars * common**2, CHANCE**2)
    apart *= _beyond(np.square(apart).sum(axis=-1, keepdims=True), bars + CHANCE * math.sqrt(2 * bars))
    return (common + apart) * errors / (counts + MEAN_WEIGHT)


def _beyond(evidence: np.ndarray, chance: float) -> np.ndarray:
    """From 0, where the evidence is no more than `chance` gives, soon up to 1."""
    return 1 - np.square(chance / np.maximum(evidence, chance))
