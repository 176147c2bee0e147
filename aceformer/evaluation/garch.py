"""GJR-GARCH(1, 1), fitted by the normal likelihood.

The tests hold it to the `arch` package, whose import would take a quarter of the time of a whole `test`.
"""

import warnings
from typing import NamedTuple

import numpy as np

from aceformer.parallel import one_blas_thread

FIRST_BARS, FIRST_DECAY = 75, 0.94  # the mean square that a fit starts from
BOUNDS = ((1e-8, 10), (0, 1), (0, 2), (0, 1))  # on the fields of `Garch`, at a variance of 1
LEAST_VARIANCE = 1e-4  # a fit that sinks below it has gained its likelihood from prices that stood still
PERSISTENCE = np.array([0, 0.5, 0.5, 1])  # their weights in it
STARTS = (0.01, 0.98), (0.05, 0.9), (0.2, 0.3)  # reactions and betas: the likelihood often has several peaks


class Garch(NamedTuple):
    """A variance is `omega`, plus these shares of the last squared return and of the last variance."""

    omega: float
    rise: float  # α
    fall: float  # α + γ
    beta: float

    @property
    def reaction(self) -> float:
        return (self.rise + self.fall) / 2

    def variances(self, returns: np.ndarray, horizon: int) -> np.ndarray:
        """[returns, horizon]: that of each single return ahead, as expected after each. They start from 1."""
        news = self.omega + np.where(returns < 0, self.fall, self.rise) * returns**2
        steps = [_fading_sums(np.append(1.0, news), self.beta)[1:]]
        for _ in range(horizon - 1):
            steps.append(self.omega + (self.reaction + self.beta) * steps[-1])
        return np.stack(steps, axis=1)


@one_blas_thread()
def fit_garch(returns: np.ndarray) -> Garch | None:
    """To `returns` with a variance near 1. None if no search finds a sound fit."""
    from scipy.optimize import LinearConstraint, minimize

    squares = returns**2
    first = np.average(squares[:FIRST_BARS], weights=FIRST_DECAY ** np.arange(min(len(squares), FIRST_BARS)))
    signed = (np.append(first / 2, (squares * side)[:-1]) for side in (returns >= 0, returns < 0))
    terms = np.array([np.ones(len(squares)), *signed])

    def loss(model: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, less its constant, and its gradient."""
        variances = _fading_sums(np.append(first, model[:3] @ terms), model[3])
        earlier, variances = variances[:-1], variances[1:]
        ratios = squares / variances
        slopes = _fading_sums(((1 - ratios) / variances)[::-1], model[3])[::-1]  # by what is added at each bar
        return (np.log(variances) + ratios).mean(), np.append(terms @ slopes, earlier @ slopes) / len(squares)

    limits = {"bounds": BOUNDS, "constraints": LinearConstraint(PERSISTENCE, ub=1)}
    starts = ([(1 - reaction - beta) * squares.mean(), reaction, reaction, beta] for reaction, beta in STARTS)
    with warnings.catch_warnings(action="ignore"):  # a step may pass a bound
        searches = [minimize(loss, start, method="SLSQP", jac=True, tol=1e-10, **limits) for start in starts]
    found = (Garch(*search.x) for search in sorted(searches, key=lambda search: search.fun) if search.success)
    return next((model for model in found if model.variances(returns, 1).min() >= LEAST_VARIANCE), None)


def _fading_sums(values: np.ndarray, decay: float) -> np.ndarray:
    """Each value plus `decay` times the sum before. It is a banded system, as SciPy's filters are slow to import."""
    from scipy.linalg.lapack import dtbtrs

    return dtbtrs(np.full((2, len(values)), -decay, order="F"), values, uplo="L", diag="U")[0]
