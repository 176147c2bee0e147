import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap
from scipy.stats import binom
from statsmodels.stats.multitest import multipletests

from aceformer.evaluation.significance import diebold_mariano, holm, mean_above_zero, sharpe_interval
from tests.evaluation.simulation import wander


@pytest.mark.parametrize(("count", "horizon"), [(100, 1), (100, 5), (650, 5), (500, 24), (1300, 64), (5200, 256)])
def test_the_level_holds_when_losses_overlap(count, horizon):
    shocks = np.random.default_rng(0).standard_t(4, (2000, count + horizon)).cumsum(axis=1)
    p_values = np.array([mean_above_zero(row, horizon) for row in shocks[:, horizon:] - shocks[:, :-horizon]])
    assert 0.035 < np.mean(p_values < 0.05) < 0.065  # three standard errors either way


@pytest.mark.parametrize(("count", "horizon"), [(300, 5), (1000, 5), (5000, 5), (1400, 64), (5400, 256)])
def test_the_level_holds_when_errors_persist(count, horizon):
    random, p_values = np.random.default_rng(0), []
    for _ in range(500):
        shocks = random.standard_normal(count + horizon).cumsum()
        gain = (shocks[horizon:] - shocks[:-horizon]) / horizon + 0.3 * wander(random, count, 0.995)
        p_values.append(mean_above_zero(gain, horizon, persistent=True))
    assert np.sum(np.array(p_values) < 0.05) <= binom.ppf(0.999, 500, 0.07)


def test_one_very_good_stretch_hides_no_steady_lead_and_makes_none():
    noise, stretch = np.random.default_rng(0).normal(0, 0.1, 4000), 0.1 * (np.arange(4000) // 500 == 5)
    assert mean_above_zero(noise + stretch + 0.015, 5, persistent=True) < 0.01
    assert mean_above_zero(noise + stretch, 5, persistent=True) > 0.05
    assert mean_above_zero(noise - 2 * stretch + 0.025, 5, persistent=True) > 0.05  # a bad one counts in full


def test_diebold_mariano_is_one_sided_and_skips_unknown_outcomes():
    rival = np.random.default_rng(0).exponential(size=(400, 3))
    loss = 0.8 * np.random.default_rng(1).exponential(size=(400, 3))
    loss[-2:, -1] = np.nan
    assert diebold_mariano(loss, rival, 3) == diebold_mariano(loss[:-2], rival[:-2], 3) < 0.001
    assert diebold_mariano(rival, loss, 3) > 0.999
    assert diebold_mariano(rival, rival, 3) == 1
    assert diebold_mariano(0 * rival[:59], rival[:59], 3) == 1  # too short to judge


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.011, 0.01, 0.9]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_sharpe_interval_agrees_with_arch():
    returns = np.convolve(np.random.default_rng(0).normal(0.0003, 0.01, 1002), np.ones(3), "valid")
    bootstrap = CircularBlockBootstrap(10, returns, seed=1)
    theirs = bootstrap.conf_int(lambda x: x.mean() / x.std() * 252**0.5, reps=2000, method="percentile").ravel()
    assert sharpe_interval(returns, 252, 5) == pytest.approx(theirs, abs=0.05 * np.ptp(theirs))
    assert sharpe_interval(0 * returns, 252, 5) is None
