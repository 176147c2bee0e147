from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arch.univariate import GARCH, ZeroMean
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from aceformer.evaluation.baselines import all_baselines, atr, drift, ewma, garch, har, ridge, seasonal
from aceformer.evaluation.garch import fit_garch
from aceformer.evaluation.scores import log_returns, score
from aceformer.market.bars import Bars
from aceformer.market.read.bars import bars_from_frame, read_bars
from aceformer.model import profile
from aceformer.model.seasonal import fitting_origins
from aceformer.report.figures import LABELS
from tests.model.series import assert_uncrossed
from tests.model.test_format1 import FILES, PRICES, read
from tests.trading.markets import autoregressive, bars_of, random_walk

SAMPLE = Path(__file__).parents[2] / "data" / "GBPUSD_H1.csv"


def clustered(count, daily_cycle=0.0):
    """GJR-GARCH returns, times an hour-of-day cycle."""
    variance, returns = 1.0, []
    for shock in np.random.default_rng(1).normal(size=count):
        returns.append(shock * variance**0.5)
        variance = 0.03 + (0.05 + 0.14 * (shock < 0)) * returns[-1] ** 2 + 0.85 * variance
    return bars_of(0.002 * np.array(returns) * np.exp(daily_cycle * np.sin(np.arange(count) * np.pi / 12)), "1h")


@pytest.mark.parametrize("trained_bars", [0, 400])
def test_no_baseline_sees_past_its_origin(trained_bars):
    bars, origins = clustered(600, 0.5), np.arange(400, 451)
    future = bars.table[451:] * np.random.default_rng(0).uniform(0.5, 2, (149, 1))
    future.index += pd.Timedelta(hours=31)
    expected = all_baselines(bars, trained_bars, origins, 5)
    assert list(expected) == (list(LABELS) if trained_bars else ["no_change", "ewma"])
    for table in (bars.table[:451], pd.concat([bars.table[:451], future])):
        for name, forecasts in all_baselines(replace(bars, table=table), trained_bars, origins, 5).items():
            assert np.array_equal(forecasts.prices, expected[name].prices), name


def test_nothing_after_the_training_period_is_fitted():
    bars, origins = clustered(600, 0.5), np.arange(300, 400)
    table = pd.concat([bars.table[:400], bars.table[400:] * 3])
    changed = all_baselines(replace(bars, table=table), 400, origins, 5)
    for name, forecasts in all_baselines(bars, 400, origins, 5).items():
        assert np.array_equal(forecasts.prices, changed[name].prices), name


def test_each_baseline_wins_where_it_should_and_all_are_calibrated():
    tables = all_baselines(clustered(8000, 0.8), 5000, np.arange(5000, 8000), 5)
    scores = {name: score(table) for name, table in tables.items()}
    assert scores["hourly_garch"]["pinball"] < 0.95 * scores["garch"]["pinball"]
    assert scores["garch"]["pinball"] < scores["no_change"]["pinball"]
    assert all(0.86 < figures["coverage_90"] < 0.94 for figures in scores.values())


def test_garch_variance_is_that_of_arch():
    bars = clustered(1500)
    returns = np.diff(np.log(bars.table["close"].to_numpy())) * 500
    fitted = ZeroMean(returns, volatility=GARCH(1, 1, 1)).fit(last_obs=999, disp="off")
    theirs = np.sqrt(fitted.forecast(horizon=5, start=999).variance.to_numpy().cumsum(axis=1))
    quantiles = log_returns(garch(bars, 1000, np.arange(1000, 1500), 5))[2]
    ours = quantiles[..., -1] - quantiles[..., 0]
    np.testing.assert_allclose(ours / ours[0], theirs / theirs[0], rtol=0.01)


@pytest.mark.parametrize("bars", [slice(160), slice(600), slice(3000, 3300), slice(-2000, None)])
def test_garch_fits_real_returns_at_least_as_well_as_arch(bars):
    returns = np.diff(np.log(read_bars(SAMPLE).table["close"].to_numpy()))[bars]
    returns /= np.sqrt(np.mean(returns**2))
    theirs, (omega, rise, fall, beta) = ZeroMean(returns, volatility=GARCH(1, 1, 1)), fit_garch(returns)
    assert min(omega, rise, fall, beta) >= 0 and (rise + fall) / 2 + beta <= 1 + 1e-9
    assert theirs.fix([omega, rise, fall - rise, beta]).loglikelihood > theirs.fit(disp="off").loglikelihood - 1e-4


@pytest.mark.parametrize("seed", [8, 11])
def test_a_garch_fit_that_ignores_the_market_is_replaced(seed):
    """Swings that only shrink are fitted as a decay, which would go on after they have grown again."""
    sizes = np.append(np.geomspace(0.012, 0.008, 300), np.full(500, 0.012))
    bars, origins = bars_of(sizes * np.random.default_rng(seed).normal(size=800)), np.arange(300, 795)
    returns = np.diff(np.log(bars.table["close"].to_numpy()[:300]))
    fitted = ZeroMean(returns / returns.std(), volatility=GARCH(1, 1, 1)).fit(disp="off").params
    assert fitted["alpha[1]"] + fitted["gamma[1]"] / 2 < 0.005
    assert score(garch(bars, 300, origins, 5))["pinball"] < 1.03 * score(ewma(bars, 300, origins, 5))["pinball"]


@pytest.mark.parametrize("seed", range(4))
def test_garch_learns_no_vanishing_variance_from_prices_that_stood_still(seed):
    returns = np.append(np.random.default_rng(seed).standard_t(5, 900), np.zeros(100))
    fitted = fit_garch(returns := returns / returns.std())
    assert not fitted or fitted.variances(returns, 1)[-1] > 1e-4


def test_har_reads_from_the_ranges_what_the_closes_hide():
    random = np.random.default_rng(0)
    sizes = 0.01 * np.exp(lfilter([0.25], [1, -0.9], random.normal(size=3000)))
    paths = (sizes[:, None] * random.normal(size=(3000, 25)) / 5).cumsum().reshape(3000, 25)
    prices = {"close": paths[:, -1], "high": paths.max(axis=1), "low": paths.min(axis=1)}
    table = np.exp(pd.DataFrame(prices, pd.date_range("2001", periods=3000, unit="ns")))
    bars, origins = Bars(table, pd.Timedelta(days=1)), np.arange(2000, 3000)
    ranges, closes = (score(har(own, 2000, origins, 2)) for own in (bars, replace(bars, table=table[["close"]])))
    assert ranges["pinball"] < 0.99 * min(closes["pinball"], score(garch(bars, 2000, origins, 2))["pinball"])
    assert 0.87 < ranges["coverage_90"] < 0.93


def test_ewma_follows_its_recursion():
    bars = random_walk(700)
    returns = np.diff(np.log(bars.table["close"].to_numpy()))
    variance = log_returns(ewma(bars, 0, np.array([599, 600]), 1))[2][:, 0, -1] ** 2 / 1.6448536**2
    assert variance[1] == pytest.approx(0.94 * variance[0] + 0.06 * returns[599] ** 2)


def test_ridge_finds_autocorrelation_and_invents_none():
    origins = np.arange(2000, 3000)
    assert score(ridge(autoregressive(3000), 2000, origins, 5))["steps"][0]["mse_ratio"] < 0.5
    assert score(ridge(random_walk(3000), 2000, origins, 5))["mse_ratio"] < 1.01


@pytest.mark.parametrize("name", ["bars.csv", "format1/rough.csv.gz", "format1/daily.csv.gz", "closes"])
def test_seasonal_is_the_linear_model_of_the_first_release(name, monkeypatch, without_sessions):
    """files/seasonal.csv.gz is from version 0.1.0, trained on 250 bars, with an untrained network's silent head."""
    gap = [216, 217, 218]  # that version left out the origins between training and validation
    monkeypatch.setattr(profile, "fitting_origins", lambda *given: np.setdiff1d(fitting_origins(*given), gap))
    frame = read(FILES / "bars.csv")[["time", "close"]] if name == "closes" else read(FILES / name)
    expected = read(Path(__file__).parent / "files/seasonal.csv.gz").query("bars == @name")
    ours = seasonal(bars_from_frame(frame), 250, np.arange(250, len(frame)), 3).to_frame()
    found, band = expected[["time", "step"]].merge(ours, how="left"), (expected["q95"] - expected["q05"]).to_numpy()
    assert len(found) > 20
    assert (np.abs(found[PRICES].to_numpy() - expected[PRICES].to_numpy()).max(axis=1) / band).max() < 1e-3
    assert_uncrossed(ours)


def test_atr_levels_are_the_training_periods_multiples_of_wilders_average():
    bars = clustered(600)
    high, low, close = (np.log(bars.table[name].to_numpy()) for name in ("high", "low", "close"))
    total, weight, averages = 0.0, 0.0, []
    for at in range(600):
        before = close[max(at - 1, 0)]
        true_range = max(high[at] - low[at], abs(high[at] - before), abs(low[at] - before))
        total, weight = total * 13 / 14 + true_range, weight * 13 / 14 + 1
        averages.append(total / weight)
    row = atr(bars, 400, np.array([500]), 3).to_frame().iloc[1]  # the second step
    for name, later in {
        "high_q95": lambda at: high[at + 1 : at + 3].max(),
        "low_q05": lambda at: low[at + 1 : at + 3].min(),
        "q01": lambda at: close[at + 2],
    }.items():
        multiple = np.quantile([(later(at) - close[at]) / averages[at] for at in range(25, 397)], int(name[-2:]) / 100)
        assert np.log(row[name]) - close[500] == pytest.approx(multiple * averages[500])
    assert row["forecast"] == row["close"]


def test_drift_is_the_training_mean():
    bars = bars_of(np.repeat([0.002, -0.01], 200))
    np.testing.assert_allclose(log_returns(drift(bars, 200, np.array([300]), 3))[0], [[0.002, 0.004, 0.006]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("returns", [np.zeros(400), np.repeat([0, 0.01], 200), np.eye(400)[100], np.eye(400)[350]])
def test_degenerate_prices_give_ordered_finite_quantiles(returns):
    for name, forecasts in all_baselines(bars_of(returns, "1h"), 300, np.arange(300, 400), 5).items():
        assert np.isfinite(forecasts.quantiles).all() and (np.diff(forecasts.quantiles) >= 0).all(), name


@pytest.mark.slow
def test_the_number_of_blas_threads_changes_no_bit():
    bars, origins = clustered(12_000, 0.5), np.arange(11_500, 11_600)
    alone, shared = (threadpool_limits.wrap(count)(all_baselines)(bars, 11_500, origins, 100) for count in (1, 3))
    assert [name for name in LABELS if not np.array_equal(alone[name].prices, shared[name].prices)] == []
