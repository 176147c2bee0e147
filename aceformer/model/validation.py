"""Judging a network on the validation windows: how far can its direction and its range be trusted?

Without the caution here, the best of many epochs would nearly always look like a gain, and would lose on new bars.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aceformer.features.windows import outcomes
from aceformer.model import head
from aceformer.model.dataset import Dataset
from aceformer.model.profile import Trust

SHARES = np.linspace(0, 1, 11)
JUDGED_STEPS = 6  # at most, spread from the first to the last
DOUBT = 1.5  # standard errors: a gain twice as large is believed for three quarters
ONE_LOOK = 2.5  # standard errors for a direction, in weights that are judged only once
LARGEST_MOVE = 6.0  # in volatilities: one bar's shock must not decide on a direction
BLOCKS = (4, 32)  # stretches of time whose gains count as independent: the fewest, and the most


class Thresholds(NamedTuple):
    """The standard errors that it takes to leave the start."""

    share: float  # to change the network's share
    gain: float  # to keep an epoch for its loss
    direction: float  # to believe an epoch's direction; every epoch has a try


FROM_SCRATCH = Thresholds(DOUBT, 2.0, 3.0)
# A base has far more behind it than these bars, and holds up better when the market changes.
FROM_BASE = Thresholds(3.5, 3.5, 3.5)


class Judgement(NamedTuple):
    trust: Trust
    losses: np.ndarray  # [windows] with that trust
    raw_loss: float  # of the network as it is
    seasonal_loss: float


@dataclass(frozen=True)
class Validation:
    """The validation windows of one time frame, in any order. Arrays over [·, judged] hold only the judged steps."""

    times: np.ndarray  # [windows, 1 + horizon] of the origin, and of each bar after it
    closes: np.ndarray  # [windows, horizon] outcomes
    steps: np.ndarray  # [judged] from 0
    outcomes: np.ndarray  # [windows, OUTCOMES, judged]
    seasonal: np.ndarray  # [windows, judged] the seasonal model's log scale
    tables: np.ndarray  # [windows, QUANTILES, judged] and its table

    @classmethod
    def of(cls, dataset: Dataset, picks: np.ndarray) -> "Validation":
        horizon = dataset.settings.shape.horizon
        steps = np.unique(np.geomspace(1, horizon, JUDGED_STEPS).round().astype(int)) - 1
        parts = []
        for instrument, rows in dataset.runs(picks):
            sampler, features, origins = instrument.sampler, instrument.features, picks["origin"][rows]
            came = outcomes(features, origins, horizon).astype(np.float32)
            seasonal = sampler.log_scale(features, origins, share=0)[:, steps].astype(np.float32)
            tables = np.tile(sampler.profile.table[:, steps].astype(np.float32), (len(origins), 1, 1))
            times = features.time[origins[:, None] + np.arange(horizon + 1)]
            parts.append((times, came[:, 0], came[..., steps], seasonal, tables))
        times, closes, *judged = map(np.concatenate, zip(*parts, strict=True))
        return cls(times, closes, steps, *judged)

    @np.errstate(all="ignore")
    def judge(self, output: np.ndarray, start: float, needed: Thresholds) -> Judgement:
        """`output` is [windows, ROWS, ·]. The share moves from `start` only on the `needed` evidence."""
        point = self.point_factor(output[:, head.POINT, : self.closes.shape[1]], needed.direction)
        share, at_start = start, self.losses(output, Trust(point, start))
        tried = [self.losses(output, Trust(point, float(each))) for each in SHARES]
        best = int(np.argmin([losses.mean() for losses in tried]))
        if (significance := self.significance(at_start - tried[best])) > needed.share:
            share += round((float(SHARES[best]) - start) * _belief(significance), 1)
        trust = Trust(point, share)
        raw, seasonal = (float(self.losses(output, Trust(both, both)).mean()) for both in (1, 0))
        return Judgement(trust, self.losses(output, trust), raw, seasonal)

    def losses(self, output: np.ndarray, trust: Trust) -> np.ndarray:
        """[windows]: the loss of the forecasts that a model with this trust would make."""
        output, share = output[..., self.steps], trust.share
        blend = share * output + (1 - share) * self.seasonal[:, None]
        blend[:, head.POINT] = trust.point * output[:, head.POINT]
        return head.losses(blend, head.blended_table(self.tables, share), self.outcomes).mean(axis=1)

    def point_factor(self, point: np.ndarray, needed: float) -> float:
        """The slope of the outcomes on `point` [windows, horizon] as far as it is more than chance.

        Outcomes overlap, and instruments share them. So the evidence is summed by the bar on which each return came:
        without skill those sums are uncorrelated, at any horizon.
        """
        point = point - point.mean(axis=0)  # to call the drift is no skill, and the table holds that already
        roots, weights = np.sqrt(np.arange(1, point.shape[1] + 1)), head.step_weights(point.shape[1])
        moves = np.diff(self.closes * roots, prepend=0).clip(-LARGEST_MOVE, LARGEST_MOVE)
        # The stake on each bar's move, by all the steps that hold it. The near steps, with most to show, weigh most.
        stakes = (point * weights**2 / roots)[:, ::-1].cumsum(axis=1)[:, ::-1]
        sums = np.bincount(np.unique(self.times[:, 1:], return_inverse=True)[1].ravel(), (stakes * moves).ravel())
        significance = float(sums.sum() / (sums.std() * len(sums) ** 0.5 + 1e-30))
        if not significance > needed:
            return 0.0
        slope = (weights * point * moves.cumsum(axis=1) / roots).sum() / (weights * point**2).sum()
        return float(np.clip(slope, 0, 1) * _belief(significance))

    def significance(self, gains: np.ndarray) -> float:
        """The mean of `gains` [windows] in standard errors, from stretches of time that hold several horizons."""
        moments, place = np.unique(self.times[:, 0], return_inverse=True)
        count = int(np.clip(len(moments) // (4 * self.closes.shape[1]), *BLOCKS))
        sums = np.bincount(place * count // len(moments), gains - gains.mean(), count)
        # With few stretches the error is itself uncertain, which this allows for as Student's t does.
        return float(gains.sum() / (np.linalg.norm(sums) * count / (count - 1.5) + 1e-30))


def _belief(significance: float) -> float:
    return 1 - (DOUBT / significance) ** 2 if significance > DOUBT else 0.0
