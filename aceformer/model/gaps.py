"""Adds the gaps of the pauses ahead to a forecast that was made for a market that never closes."""

import numpy as np

from aceformer.features.sessions import USUAL_EDGE
from aceformer.model.forecasts import BETWEEN_CLOSES
from aceformer.model.head import CHAINS, LARGEST_RETURN, LEAN, OUTWARDS, uncrossed

# A gap's quantiles from the median outwards, in its mean size. Most gaps are small, more so than most bars.
GAP = np.array([0.0, 0.55, 1.38, USUAL_EDGE, 3.7])[:, None]
GRADES = np.array([0.0, 0.0, 0.3, 1.0, 1.0])[:, None]  # of a tail's stretch, at each of them
EDGE = OUTWARDS.index(0.95)
NORMAL = np.array([0.0, 0.41, 0.78])[:, None]  # the share of the way from a normal's median to its edge, at each level
EVENED = 0.5  # how far a sum of many parts takes that shape. They share their calm and wild spells
SKEW = 0.14  # an extreme's mean lies this share of that way beyond its median
# How far each quantile of a Brownian path's extreme lies beyond that of its end, in the end's deviation; and how much
# less that is for a path of one piece.
REACH = np.array([0.674, 0.476, 0.363, 0.315, 0.249])[:, None]
UNREACHED = np.array([0.7, *[BETWEEN_CLOSES] * 4])[:, None]
# The share of a drift that each of those quantiles follows, on the drift's side. The farthest are reached near the end.
FOLLOWING = np.array([0.53, 0.70, 0.80, 0.84, 0.89])[:, None]
DEVIATION = 1.25  # over the mean size
TINY = 1e-30  # a variance


def with_gaps(
    returns: np.ndarray, sizes: np.ndarray, stretches: np.ndarray, means: np.ndarray, drifts: np.ndarray
) -> np.ndarray:
    """`returns` [origins, steps, 1 + QUANTILES] with gaps of these `sizes` and `means` [origins, steps] before the
    bars, and these `drifts` within them. The gaps' tails have `stretches` [origins, steps, up or down]. The point
    stays as it is.

    A gap is independent of the bars, so the 5% and 1% levels' distances from the median add in squares. The levels
    within lie further out than that, since a sum is closer to normal than its parts. One gap carries a high down as
    often as up, which takes its median to its mean. Many make a path, whose extremes lie further out.
    """
    variance = np.square(sizes).cumsum(axis=1)[:, None]
    pieces = (sizes > 0).cumsum(axis=1) + 0.5 * (sizes[:, :1] == 0)  # bars before the first gap count as half a one
    path = variance * np.square(DEVIATION * (REACH - UNREACHED / np.sqrt(pieces[:, None])).clip(0))
    up, down = np.square(GAP * sizes[:, None] * stretches.transpose(2, 0, 1)[:, :, None] ** GRADES)
    moves = returns[..., 1:].mT
    wider = moves.copy()
    for (outcome, side), chain in CHAINS.items():
        own, gaps = side * moves[:, chain], up if side > 0 else down
        median, bars = own[:, :1], np.square(own - own[:, :1])
        squares = bars + gaps.cumsum(axis=2)
        whole = squares[:, EDGE, None] + TINY
        of_bars = bars[:, EDGE, None] / whole
        mixed = 1 - of_bars**2 - np.square(gaps[:, EDGE, None]).cumsum(axis=2) / whole**2  # 0 if one part is all
        ways = np.sqrt(squares[:, :EDGE] / whole)
        own = median + np.sqrt(squares)
        if outcome != "close":
            own += np.sqrt(np.square(median) + path) - np.abs(median)
            own[:, :1] += SKEW * (1 - of_bars) * np.sqrt(bars[:, EDGE, None])
            own = np.maximum.accumulate(own, axis=1)
        ways += EVENED * mixed * (NORMAL - ways)
        own[:, :EDGE] = own[:, :1] + ways * (own[:, EDGE, None] - own[:, :1])
        wider[:, chain] = side * own
    shifts = means.cumsum(axis=1)[:, None] + LEAN[:, None] * drifts.cumsum(axis=1)[:, None]
    for outcome, side in (("high", 1), ("low", -1)):
        chain = CHAINS[outcome, side]
        shifts[:, chain] += side * (FOLLOWING - LEAN[chain, None]) * (side * drifts.cumsum(axis=1)[:, None]).clip(0)
    wider = uncrossed(np.where(variance > 0, wider, moves) + shifts)
    return np.concatenate([returns[..., :1], wider.mT.clip(-LARGEST_RETURN, LARGEST_RETURN)], axis=2)
