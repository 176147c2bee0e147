"""The gaps of a file without opens. Its prices jump past a stop as those of any other, so its paths get usual ones."""

import numpy as np

from aceformer.features.sessions import USUAL_OPENING, usual_gaps
from aceformer.market.bars import Bars
from aceformer.market.names import is_pair
from aceformer.market.timeframe import DAY

# The gap's share of a bar's variance: of a stock's day, and where trading goes on from one bar to the next. A night's
# is measured as 0.27, but real gaps have the heavier tails, and it takes this much to lose as much at a stop.
OVERNIGHT, UNBROKEN = 0.35, 0.01
EVENNESS = 1.0  # of that share from bar to bar, as the sum of a beta distribution's parameters
SATURDAY = 5


def made_up_opens(bars: Bars, moves: np.ndarray) -> np.ndarray:
    """Opens for bars that made these `moves`, both in deviations from the close before. A pause's gap is left out."""
    days, share = bars.timeframe.value / DAY, UNBROKEN
    if days >= 1 and not is_pair(bars.name) and not (days == 1 and SATURDAY in bars.table.index[:7].day_of_week):
        share = OVERNIGHT / max(days * 5 / 7, 1)
    random = np.random.default_rng(1)
    shares = random.beta(EVENNESS * share, EVENNESS * (1 - share), len(moves))
    return shares * moves + np.sqrt(shares * (1 - shares)) * random.standard_normal(len(moves))  # a Brownian bridge


def unseen_gap_shares(times: np.ndarray, timeframe: int, variances: np.ndarray) -> np.ndarray:
    """[steps]: the share of the `variances` up to each step that comes in the pauses between these `times` [1 + steps].

    The forecast has each gap in the size of the bar after it.
    """
    gaps = usual_gaps((np.diff(times) - timeframe).clip(0), timeframe) ** 2
    within = np.diff(variances, prepend=0).clip(0) * gaps / (gaps + USUAL_OPENING**2)
    return np.divide(within.cumsum(), variances, out=np.zeros(len(gaps)), where=variances > 0).clip(max=1)
