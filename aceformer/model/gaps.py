"""Adds the gaps of the pauses ahead to a forecast that was made for a market that never closes."""

import numpy as np

from aceformer.features.sessions import USUAL_EDGE
from aceformer.model.forecasts import BETWEEN_CLOSES
from aceformer.model.head import CHAINS, LARGEST_RETURN, LEAN, uncrossed

# A gap's quantiles from the median outwards, in its mean size. Most gaps are small, more so than most bars.
GAP = np.array([0.0, 0.55, 1.38, USUAL_EDGE, 3.7])[:, None]
GRADES = np.array([0.0, 0.0, 0.3, 1.0, 1.0])[:, None]  # of a tail's stretch, at each of them
# How far each quantile of a Brownian path's extreme lies beyond that of its end, in the end's deviation.
REACH = np.array([0.674, 0.476, 0.363, 0.315, 0.249])[:, None]
# The share of a drift that each of those quantiles follows, on the drift's side. The farthest are reached near the end.
FOLLOWING = np.array([0.53, 0.70, 0.80, 0.84, 0.89])[:, None]
DEVIATION = 1.25  # over the mean size


def with_gaps(
    returns: np.ndarray, sizes: np.ndarray, stretches: np.ndarray, means: np.ndarray, drifts: np.ndarray
) -> np.ndarray:
    """`returns` [origins, steps, 1 + QUANTILES] with gaps of these `sizes` and `means` [origins, steps] before the
    bars, and these `drifts` within them. The gaps' tails have `stretches` [origins, steps, up or down]. The point
    stays as it is.

    A gap is independent of the bars, so each level's distance from the median adds in squares. One gap carries a high
    down as often as up, while many make a path, whose extremes lie further out.
    """
    variance = np.square(sizes).cumsum(axis=1)[:, None]
    pieces = (sizes > 0).cumsum(axis=1) + 0.5 * (sizes[:, :1] == 0)  # bars before the first gap count as half a one
    path = variance * np.square(DEVIATION * (REACH - BETWEEN_CLOSES / np.sqrt(pieces[:, None])).clip(0))
    up, down = np.square(GAP * sizes[:, None] * stretches.transpose(2, 0, 1)[:, :, None] ** GRADES).cumsum(axis=3)
    moves = returns[..., 1:].mT
    wider = moves.copy()
    for (outcome, side), chain in CHAINS.items():
        own = side * moves[:, chain]
        median = own[:, :1]
        own = median + np.sqrt(np.square(own - median) + (up if side > 0 else down))
        if outcome != "close":
            own = np.maximum.accumulate(own + np.sqrt(np.square(median) + path) - np.abs(median), axis=1)
        wider[:, chain] = side * own
    shifts = means.cumsum(axis=1)[:, None] + LEAN[:, None] * drifts.cumsum(axis=1)[:, None]
    for outcome, side in (("high", 1), ("low", -1)):
        chain = CHAINS[outcome, side]
        shifts[:, chain] += side * (FOLLOWING - LEAN[chain, None]) * (side * drifts.cumsum(axis=1)[:, None]).clip(0)
    wider = uncrossed(np.where(variance > 0, wider, moves) + shifts)
    return np.concatenate([returns[..., :1], wider.mT.clip(-LARGEST_RETURN, LARGEST_RETURN)], axis=2)
