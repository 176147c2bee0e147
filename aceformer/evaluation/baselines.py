"""The simple alternatives. Each is fitted on bars[:trained_bars] alone and sees no bar after its origin.

A baseline is a centre and a scale for each bar and step. Its quantiles are those of the training period's own
residuals in units of that scale, so fat tails and skew count in its favour, as they do for the model.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from aceformer.config.model import Architecture, Settings
from aceformer.evaluation.garch import Garch, fit_garch
from aceformer.features.windows import units
from aceformer.market.bars import Bars
from aceformer.model import head
from aceformer.model.forecasts import LEVELS, Forecasts, sample_quantiles
from aceformer.model.profile import Profile, fewest_profile_bars
from aceformer.parallel import one_blas_thread
from aceformer.trading.stops import WARM_UP, average_ranges, fit_multiples, true_ranges

Baseline = Callable[[Bars, int, np.ndarray, int], Forecasts]

FEWEST_BARS = 150  # beyond one horizon; with less, nothing is fitted
RIDGE_LAGS = 25
GARCH_BARS = 50_000  # the likelihood covers at most the newest so many training bars
TYPICAL_GARCH = Garch(0.02, 0.03, 0.09, 0.92)  # at a variance of 1, for a sample that cannot be fitted
LEAST_REACTION = 0.005  # α + γ/2: a fit with less follows no market, and only decays from where it began
HAR_SPANS = (1, 5, 22, 66)  # bars: a day, a week, a month and a quarter of daily ones
HAR_RIDGE = 1.0  # draws the slopes towards equal ones that sum to 1, which steadies a short file
HAR_FLOOR = 0.1  # of the training bars' mean range, added to each mean: a still bar has no log
SMALLEST_VARIANCE = 1e-16


def can_fit(trained_bars: int, horizon: int) -> bool:
    return trained_bars >= FEWEST_BARS + horizon


def all_baselines(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> dict[str, Forecasts]:
    """The forecasts of each that is `suitable`, by its name."""
    chosen = suitable(bars, trained_bars, horizon)
    return {baseline.__name__: baseline(bars, trained_bars, origins, horizon) for baseline in chosen}


def suitable(bars: Bars, trained_bars: int, horizon: int) -> list[Baseline]:
    """Every baseline that suits the data and has training bars enough. The first two need none."""
    chosen: list[Baseline] = [no_change, ewma]
    if can_fit(trained_bars, horizon):
        chosen = [no_change, drift, ridge, ewma, har, garch]
        if bars.timeframe < pd.Timedelta(days=1):
            chosen.append(hourly_garch)
    moves = bars.table["close"].iloc[:trained_bars].nunique() > 1
    if moves and trained_bars >= fewest_profile_bars(Architecture(horizon=horizon)):
        chosen += [atr, seasonal]
    return chosen


def no_change(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """The price stays where it is, within a band of fixed width (unfitted: from the variance of all bars so far)."""
    returns = _returns(bars)
    if can_fit(trained_bars, horizon):
        variance = np.ones_like(returns)
    else:
        variance = np.cumsum(returns**2) / np.maximum(np.arange(len(returns)), 1)
    return _forecasts(bars, trained_bars, origins, _spread_over(variance, horizon), centred=True)


def drift(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """The price goes on at the training period's mean return."""
    _require_fit(trained_bars, horizon)
    centre = np.tile(_returns(bars)[1:trained_bars].mean() * np.arange(1, horizon + 1), (len(bars), 1))
    return _forecasts(bars, trained_bars, origins, np.ones_like(centre), centre)


@one_blas_thread()
def ridge(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """A linear regression on the last 25 returns, its penalty cross-validated on five blocks of the training bars."""
    _require_fit(trained_bars, horizon)
    lags = sliding_window_view(np.concatenate([np.zeros(RIDGE_LAGS - 1), _returns(bars)]), RIDGE_LAGS)  # [bars, lags]
    y = _outcomes(bars, trained_bars, horizon)[WARM_UP:]
    x = lags[WARM_UP : WARM_UP + len(y)].copy()
    # Least squares needs only xᵀx and xᵀy, so a fit without one block subtracts that block's from the whole.
    blocks = [(xs.T @ xs, xs.T @ ys) for xs, ys in zip(np.array_split(x, 5), np.array_split(y, 5), strict=True)]
    gram, cross = np.sum([xx for xx, _ in blocks], axis=0), np.sum([xy for _, xy in blocks], axis=0)
    unit = np.eye(RIDGE_LAGS) * max(np.trace(gram) / RIDGE_LAGS, SMALLEST_VARIANCE)

    def held_out_error(penalty: float) -> float:  # less Σy², which is the same for every penalty
        fits = [(np.linalg.solve(gram - xx + penalty * unit, cross - xy), xx, xy) for xx, xy in blocks]
        return sum((weights * (xx @ weights - 2 * xy)).sum() for weights, xx, xy in fits)

    weights = np.linalg.solve(gram + min(np.logspace(-4, 3, 15), key=held_out_error) * unit, cross)
    centre = _product(lags, weights)
    return _forecasts(bars, trained_bars, origins, np.ones_like(centre), centre)


def ewma(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """No change, within a band that follows the exponentially weighted variance (λ = 0.94)."""
    return _forecasts(bars, trained_bars, origins, _spread_over(_weighted_variance(_returns(bars), 0.94), horizon))


@one_blas_thread()
def har(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """No change, within the band of Corsi's heterogeneous autoregression, here on the true ranges.

    For each step, the log of the mean range up to it is regressed on the logs of the mean ranges over HAR_SPANS.
    """
    _require_fit(trained_bars, horizon)
    ranges = true_ranges(_prices(bars))
    usual = max(ranges[:trained_bars].mean(), np.sqrt(SMALLEST_VARIANCE))
    sizes, steps = pd.Series(ranges / usual + HAR_FLOOR), np.arange(1, horizon + 1)
    means = [np.log(sizes.rolling(span, min_periods=1).mean().to_numpy()) for span in HAR_SPANS]
    terms = np.column_stack([np.ones(len(bars)), *means])
    y = np.log(sliding_window_view(sizes.to_numpy()[WARM_UP + 1 : trained_bars], horizon).cumsum(axis=1) / steps)
    x, slopes = terms[WARM_UP : WARM_UP + len(y)].copy(), np.append(0, np.ones(len(HAR_SPANS)))
    pull = HAR_RIDGE * slopes  # none on the intercept
    weights = np.linalg.solve(x.T @ x + np.diag(pull), x.T @ y + pull[:, None] / len(HAR_SPANS))
    return _forecasts(bars, trained_bars, origins, (usual * np.exp(_product(terms, weights))) ** 2 * steps)


def garch(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """No change, within the band of a GJR-GARCH(1, 1)."""
    _require_fit(trained_bars, horizon)
    return _forecasts(bars, trained_bars, origins, _gjr_variances(_returns(bars), trained_bars, horizon).cumsum(axis=1))


def hourly_garch(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """GJR-GARCH on returns freed of their hour-of-day profile, which is then put back on the forecast."""
    _require_fit(trained_bars, horizon)
    returns, hours = _returns(bars), pd.DatetimeIndex(bars.table.index).hour.to_numpy()
    level = _weighted_variance(returns[:trained_bars], 0.995)  # slow, so that wild months do not set the profile
    sizes = np.abs(returns[:trained_bars]) / np.sqrt(np.maximum(level, SMALLEST_VARIANCE))

    def profile(ahead: int) -> np.ndarray:
        """[24]: the relative size of the return `ahead` bars after a bar of each hour. It needs no future time."""
        hour, size = hours[WARM_UP : trained_bars - ahead], sizes[WARM_UP + ahead :]
        relative = size / max(size.mean(), SMALLEST_VARIANCE)
        prior = 5  # bars of average size added to each hour, which steadies the rare ones
        return (np.bincount(hour, relative, 24) + prior) / (np.bincount(hour, minlength=24) + prior)

    variances = _gjr_variances(returns / profile(0)[hours], trained_bars, horizon)
    ahead = np.stack([profile(step) for step in range(1, horizon + 1)], axis=1)[hours]
    return _forecasts(bars, trained_bars, origins, (variances * ahead**2).cumsum(axis=1))


def atr(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """No change, with every quantile of the closes, highs and lows a multiple of Wilder's average true range."""
    prices = _prices(bars)
    scale = average_ranges(prices)
    multiples = fit_multiples(prices, scale, trained_bars, horizon)
    quantiles = np.clip(scale[origins, None, None] * multiples, -50, 50)
    return Forecasts.from_returns(bars, origins, np.zeros((len(origins), horizon)), quantiles)


def seasonal(bars: Bars, trained_bars: int, origins: np.ndarray, horizon: int) -> Forecasts:
    """The seasonal model alone, without network, extras or events. As in format 1, it fits seasons however few."""
    plain = replace(bars.head(max(origins[-1] + 1, trained_bars)), extras=(), events=None)
    profile, features = Profile.fit(plain, trained_bars, Architecture(horizon=horizon), fewest_visits=0)
    sampler, output = profile.sampler(Settings.of(horizon=horizon)), np.zeros((len(origins), head.ROWS, horizon))
    output[:, head.SPREADS] = sampler.log_scale(features, origins, share=0)[:, None]
    returns = head.returns(output, profile.table, units(features, origins, horizon))
    returns = sampler.with_pauses(returns, features, origins)
    return Forecasts.from_returns(bars, origins, returns[..., 0], returns[..., 1:])


def _require_fit(trained_bars: int, horizon: int) -> None:
    if not can_fit(trained_bars, horizon):
        raise ValueError(f"This baseline needs {FEWEST_BARS + horizon} training bars, not {trained_bars}.")


def _prices(bars: Bars) -> dict[str, np.ndarray]:
    """The closes stand in for highs and lows that the bars lack."""
    return {name: bars.table.get(name, bars.table["close"]).to_numpy() for name in ("close", "high", "low")}


def _product(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`terms` [bars, ·] × `weights` [·, horizon]. A matrix product's rounding would depend on how many bars follow."""
    total = np.zeros((weights.shape[1], len(terms)))
    for term, row in zip(terms.T, weights, strict=True):
        total += row[:, None] * term
    return total.T


def _returns(bars: Bars) -> np.ndarray:
    """[bars]: the log return into each bar; zero for the first."""
    logs = np.log(bars.table["close"].to_numpy())
    return np.diff(logs, prepend=logs[0])


def _outcomes(bars: Bars, trained_bars: int, horizon: int) -> np.ndarray:
    """[trained_bars - horizon, horizon]: log returns from each bar whose whole horizon lies in the training period."""
    windows = sliding_window_view(np.log(bars.table["close"].to_numpy()[:trained_bars]), horizon + 1)
    return windows[:, 1:] - windows[:, :1]


def _weighted_variance(returns: np.ndarray, decay: float) -> np.ndarray:
    return pd.Series(returns**2).ewm(alpha=1 - decay).mean().to_numpy()


def _spread_over(variance: np.ndarray, horizon: int) -> np.ndarray:
    return variance[:, None] * np.arange(1, horizon + 1)


def _gjr_variances(returns: np.ndarray, trained_bars: int, horizon: int) -> np.ndarray:
    """[bars, horizon]: the variance of each single return ahead, as expected at each close."""
    variance = max(np.mean(returns[1:trained_bars] ** 2), SMALLEST_VARIANCE)
    scaled = returns / np.sqrt(variance)
    sample = scaled[1:trained_bars][-GARCH_BARS:]
    fitted = fit_garch(sample) if sample.any() else None
    model = fitted if fitted and fitted.reaction >= LEAST_REACTION else TYPICAL_GARCH
    return model.variances(scaled, horizon) * variance


def _forecasts(
    bars: Bars,
    trained_bars: int,
    origins: np.ndarray,
    variance: np.ndarray,
    centre: np.ndarray | None = None,
    *,
    centred: bool = False,
) -> Forecasts:
    """`variance` and `centre` are [bars, horizon], of the log return from each close. `centred` removes any drift."""
    from scipy.special import ndtri

    horizon = variance.shape[1]
    scale = np.sqrt(np.maximum(variance, SMALLEST_VARIANCE))
    centre = np.zeros_like(scale) if centre is None else centre
    if can_fit(trained_bars, horizon):
        known = trained_bars - horizon
        residuals = ((_outcomes(bars, trained_bars, horizon) - centre[:known]) / scale[:known])[WARM_UP:]
        shape = sample_quantiles(residuals - centred * residuals.mean(axis=0), LEVELS)  # [horizon, levels]
    else:
        shape = ndtri(LEVELS)
    quantiles = centre[origins, :, None] + scale[origins, :, None] * shape
    return Forecasts.from_returns(bars, origins, centre[origins], np.clip(quantiles, -50, 50))  # keeps exp() finite
