"""A forecast with gaps added has the quantiles of bars and gaps that are simulated together."""

import numpy as np
import pytest
from scipy.stats import norm

from aceformer.model.gaps import GAP, with_gaps
from aceformer.model.head import CHAINS, LEVEL, OUTCOME, OUTWARDS

PATHS, BAR = 20_000, 0.002


def outcomes(gaps):
    """[close, high or low, paths, steps] of Brownian bars, some far livelier than others, after these gaps."""
    random = np.random.default_rng(0)
    sizes = BAR * np.sqrt(4 / random.chisquare(6, gaps.shape)) * random.lognormal(0, 0.2, (PATHS, 1))
    moves = sizes * random.standard_normal(gaps.shape)
    up, down = np.sqrt(moves**2 + 2 * sizes**2 * random.exponential(size=(2, *gaps.shape)))
    close = (gaps + moves).cumsum(axis=1)
    high, low = close + (up - moves) / 2, close - (down + moves) / 2
    return np.array([close, np.maximum.accumulate(high, axis=1), np.minimum.accumulate(low, axis=1)])


@pytest.mark.slow
@pytest.mark.parametrize("size", [1.5, 4, 10])
@pytest.mark.parametrize("pauses", [[1, 0], [0, 1, 0], [0, 0, 1, 0, 0], [1, 0, 1, 0, 1, 0]], ids=str)
def test_every_level_is_passed_as_often_as_it_says(pauses, size):
    sizes, normal = BAR * size * np.array([pauses]), np.random.default_rng(1).standard_normal((PATHS, len(pauses)))
    gaps = sizes * np.sign(normal) * np.interp(abs(normal), [*norm.ppf(OUTWARDS), 4], [*GAP[:, 0], 8])
    plain = np.quantile(outcomes(0 * gaps), LEVEL, axis=1)[np.arange(len(LEVEL)), OUTCOME].T
    returns = np.pad(plain, ((0, 0), (1, 0)))[None]
    levels = with_gaps(returns, sizes, np.ones((*sizes.shape, 2)), 0 * sizes, 0 * sizes)[0, :, 1:]
    came = outcomes(gaps)
    for (outcome, side), chain in CHAINS.items():
        passed = (side * (came[OUTCOME[chain[0]], ..., None] - levels[:, chain]) > 0).mean(axis=0)
        assert (abs(passed - 1 + OUTWARDS) < [0.035, 0.035, 0.025, 0.01, 0.007]).all(), (outcome, passed)
