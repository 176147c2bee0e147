"""The seasonal model: a log-linear forecast of the scale, and a table of the outcomes' quantiles in that scale.

It is a baseline in its own right, and the network's forecast is blended with it.
"""

from dataclasses import dataclass

import numpy as np

from aceformer.features.channels import LINEAR, STATE
from aceformer.features.scaler import Scaler
from aceformer.features.seasons import week_slots
from aceformer.features.stream import BASE_EXCESS, BarFeatures
from aceformer.model import head
from aceformer.model.forecasts import BAND, sample_quantiles

WARM_UP = 59  # the first bars, whose running averages rest on too few to be fitted on
FEWEST_ORIGINS = 30
MOST_OUTCOMES = 500_000  # origins × steps; more would add time and no accuracy
RIDGE = 50.0
NEWTON_STEPS, SETTLED = 12, 1e-4
SMALL_PRODUCT = 2**17  # multiplications: BLAS gives no more to a second thread, so the bits are the same with any


@dataclass(frozen=True)
class Seasonal:
    """Forecasts the scale of each step's move from the time of the week and the recent sizes."""

    slopes: np.ndarray  # [horizon, 1 + LINEAR] of the scale's log, the intercept first

    @classmethod
    def fit(
        cls, scaler: Scaler, features: BarFeatures, origins: np.ndarray, closes: np.ndarray
    ) -> tuple["Seasonal", np.ndarray]:
        """`closes` [origins, horizon] are the outcomes. With the model comes its `log_scale` there, up to rounding."""
        terms, horizon = _terms(features, origins), closes.shape[1]
        season = _season(scaler, features, origins, horizon)
        start = np.eye(terms.shape[1])[1 + LINEAR["base"]]  # the penalty draws towards "the base size goes on"
        ridges = RIDGE * np.sqrt(np.arange(1, horizon + 1))
        slopes, fitted = fit_scales(terms, np.abs(closes) / np.exp(season), ridges, start)
        return cls(slopes), season + fitted

    def log_scale(
        self, scaler: Scaler, features: BarFeatures, origins: np.ndarray, steps: int | None = None
    ) -> np.ndarray:
        """[origins, horizon]: the log of the mean absolute outcome that it expects."""
        slopes = self.slopes[:steps]
        return _season(scaler, features, origins, len(slopes)) + linear(_terms(features, origins), slopes)


def plain_log_scale(scaler: Scaler, features: BarFeatures, origins: np.ndarray, horizon: int) -> np.ndarray:
    """The same from the season and the base size alone. The network starts there, which serves short files better."""
    base = features.state[origins - features.first, STATE["base"], None]
    return _season(scaler, features, origins, horizon) + base - BASE_EXCESS


def fitting_origins(bars: int, horizon: int) -> np.ndarray:
    """Those among the first so many bars whose outcomes lie among them too."""
    origins = np.arange(min(WARM_UP, bars // 2), bars - horizon)
    return origins[:: -(-len(origins) * horizon // MOST_OUTCOMES)]


def fit_table(outcomes: np.ndarray, log_scale: np.ndarray) -> np.ndarray:
    """[QUANTILES, horizon]: those of `outcomes` [origins, OUTCOMES, horizon] over their scale [origins, horizon]."""
    scaled = np.divide(outcomes.transpose(1, 2, 0), np.exp(log_scale).T.copy(), order="C").transpose(2, 0, 1)
    table = sample_quantiles(scaled, head.LEVEL)[head.OUTCOME, :, np.arange(len(head.LEVEL))]
    drift = head.LEAN[:, None] * table[: len(BAND)].mean(axis=0)  # largely chance, so half of it is kept
    widening = 1 + 2 / len(outcomes) ** 0.5  # a fit is always closer on its own bars than on new ones
    return drift / 2 + widening * (table - drift)


def fit_scales(
    terms: np.ndarray, sizes: np.ndarray, ridges: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[steps, ·]: the w for which each step's `sizes` [origins, steps] average exp(terms·w), by Laplace likelihood;
    and terms·w [origins, steps]. Its ridge draws all but the first, the intercept, towards `start`.
    """
    count, width = terms.shape
    terms, sizes = (_in_blocks(x, max(1, SMALL_PRODUCT // (width * max(width, len(ridges))))) for x in (terms, sizes))
    penalties = np.where(np.arange(width) > 0, ridges[:, None], 1e-3)
    inverses = np.linalg.inv((terms.mT @ terms).sum(axis=0) + penalties[..., None] * np.eye(width))
    slopes, unsettled = np.tile(start, (len(ridges), 1)), np.ones((len(ridges), 1), bool)
    for _ in range(NEWTON_STEPS):
        surprises = np.minimum(sizes * np.exp(terms @ -slopes.T), 10) - 1
        gradients = (surprises.mT @ terms).sum(axis=0) - penalties * (slopes - start)
        changes = unsettled * np.einsum("sij,sj->si", inverses, gradients)
        slopes += changes
        if not (unsettled := np.abs(changes).max(axis=1, keepdims=True) >= SETTLED).any():
            break
    return slopes, (terms @ slopes.T).reshape(-1, len(ridges))[:count]


def linear(terms: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """terms × slopesᵀ, but not as a matrix product, whose rounding would depend on the number of origins."""
    return np.stack([(terms * row).sum(axis=1) for row in slopes], axis=1)


def _in_blocks(rows: np.ndarray, size: int) -> np.ndarray:
    """[blocks, size, ·], with zeros after the last row."""
    blocks = np.zeros((-(-len(rows) // size), min(size, len(rows)), rows.shape[1]))
    blocks.reshape(-1, rows.shape[1])[: len(rows)] = rows
    return blocks


def _terms(features: BarFeatures, origins: np.ndarray) -> np.ndarray:
    terms = np.ones((len(origins), 1 + len(LINEAR)))
    terms[:, 1:] = features.state.take(origins - features.first, axis=0)[:, STATE.span(LINEAR)]
    return terms


def _season(scaler: Scaler, features: BarFeatures, origins: np.ndarray, horizon: int) -> np.ndarray:
    return scaler.season_until[week_slots(features.time[origins - features.first]), :horizon]
