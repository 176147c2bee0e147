"""The running correction of each tail: it brings the odds back, and is the same however the bars are taken."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import aceformer
from aceformer.config.model import Learning
from aceformer.features.scaler import arrays
from aceformer.market.read.bars import bars_from_frame
from aceformer.market.timeframe import HOUR
from aceformer.model import head
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import QUANTILES, Forecasts
from aceformer.model.model import Model, pretrained
from aceformer.model.tails import FACTORS, LOOKBACK, MEMORY, STRIDE, Past, Tails
from aceformer.workflows.live.forecaster import OnlineForecaster
from tests.model.series import TINY, assert_uncrossed, market, noise, prices, scrambled_after, ticking
from tests.model.test_format1 import FILES
from tests.model.test_sessions import TIMES, share

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COLUMN = {quantile.column: 1 + place for place, quantile in enumerate(QUANTILES)}
MOVE = 0.01
BARS = market(LOOKBACK + 250, seed=3)
FIRST = LOOKBACK + 130  # the first origin, whose past reaches beyond what a stream keeps


def normal(width=1.0, horizon=1, centres=None):
    """Gives forecasts of a walk that moves `width` × MOVE a bar. At step 1, its extremes are its close."""
    sizes = width * MOVE * np.sqrt(np.arange(1, horizon + 1))[:, None] * np.append(0, norm.ppf(head.LEVEL))
    return lambda origins: sizes + (0 * origins if centres is None else centres[origins])[:, None, None]


def corrected(moves, network, wicks=None, suspended=None, timeframe=HOUR):
    """The forecasts from every bar but the last, before and after. `wicks` reach down from the closes."""
    close = np.exp(moves.cumsum())
    table = close[:, None] if wicks is None else np.column_stack([close, close, close * np.exp(-wicks)])
    origins = np.arange(len(moves) - 1)
    before = network(origins)
    suspended = np.zeros(len(moves), bool) if suspended is None else suspended
    past = Past(
        len(moves), table, suspended, normal(horizon=before.shape[1]), network, lambda own: 0 * before[own, :, 0]
    )
    return before, Tails(window=8).correct(before.copy(), origins, past._replace(timeframe=timeframe))


def passed(outcomes, forecasts, column):
    """How often the next bar's outcome fell below this level, once the memory is full."""
    return np.mean((outcomes[1:] < forecasts[:, 0, COLUMN[column]])[MEMORY:])


@pytest.mark.parametrize("width", [0.6, 0.8, 1, 1.25])
def test_a_network_that_is_too_narrow_or_too_wide_comes_back_to_its_odds(width):
    moves = MOVE * noise(10_000, 0)
    before, after = corrected(moves, normal(width))
    assert width == 1 or abs(passed(moves, before, "q05") - 0.05) > 0.025
    for column, level in (("q05", 0.05), ("low_q05", 0.05), ("q95", 0.95), ("high_q95", 0.95)):
        assert passed(moves, after, column) == pytest.approx(level, abs=0.016), column
    assert 0.002 < passed(moves, after, "q01") < 0.02
    assert (after[..., [0, COLUMN["q50"]]] == before[..., [0, COLUMN["q50"]]]).all()


@pytest.mark.slow
def test_chance_alone_moves_little_even_at_far_steps():
    before, after = corrected(MOVE * noise(3000, 1), normal(horizon=60))
    changes = np.log(after[..., COLUMN["q05"]] / before[..., COLUMN["q05"]])
    assert (np.abs(changes).mean(axis=0) < 0.05).all()


def test_each_tail_has_a_correction_of_its_own():
    moves, wicks = MOVE * noise(6000, 2), 2 * MOVE * (noise(6000, 3) > 1)
    before, after = corrected(moves, normal(), wicks)
    assert passed(moves - wicks, before, "low_q05") > 0.12
    assert passed(moves - wicks, after, "low_q05") == pytest.approx(0.05, abs=0.012)
    for column in ("q05", "q95", "high_q95"):
        assert np.median(after[..., COLUMN[column]] / before[..., COLUMN[column]]) == pytest.approx(1, abs=0.02)


def test_on_fine_bars_the_median_highs_and_lows_come_back_to_their_odds():
    def wicked(origins):  # it expects wicks, and the bars have none
        return normal()(origins) + 0.15 * MOVE * np.append(0, np.array([0, 1, -1])[head.OUTCOME])

    moves = MOVE * noise(6000, 8)
    hourly, fine = (corrected(moves, wicked, 0 * moves, timeframe=own)[1] for own in (HOUR, HOUR // 12))
    hourly_odds, fine_odds = (passed(moves, own, "high_q50") - passed(moves, own, "low_q50") for own in (hourly, fine))
    assert hourly_odds > 0.1 and fine_odds < 0.03  # the share of the bars that reach neither, which should be none
    kept = [COLUMN[name] for name in ("q25", "q50", "low_q05", "high_q95", "low_q01")]
    assert (fine[..., kept] == hourly[..., kept]).all()


@pytest.mark.parametrize("memory", [0.6, 0.95])
def test_a_network_that_foresees_the_moves_keeps_its_narrow_band(memory):
    surprise = (1 - memory**2) ** 0.5
    moves = lfilter([MOVE * surprise], [1, -memory], noise(6000, 4))
    _, after = corrected(moves, normal(surprise, centres=memory * moves))
    assert passed(moves, after, "q95") - passed(moves, after, "q05") == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(("size", "bound"), [(0, FACTORS[0]), (30, FACTORS[1])], ids=["still", "wild"])
def test_the_correction_is_bounded(size, bound):
    before, after = corrected(size * MOVE * noise(1200, 5), normal())
    factors = after[:, 0, COLUMN["q05"]] / before[:, 0, COLUMN["q05"]]
    assert FACTORS[0] <= factors.min() and factors.max() <= FACTORS[1]
    assert factors[-1] == pytest.approx(bound, rel=0.05)


def test_a_suspension_narrows_nothing():
    suspended = (np.arange(1000) >= 550) & (np.arange(1000) < 900)
    moves = np.where(suspended, 0, MOVE * noise(1000, 7))
    for known, least, most in ((suspended, 0.9, 1.1), (None, 0.75, 0.85)):
        before, after = corrected(moves, normal(), suspended=known)
        assert least <= after[950, 0, COLUMN["low_q05"]] / before[950, 0, COLUMN["low_q05"]] <= most


def test_levels_that_lie_close_together_do_not_cross():
    def coarse(origins):  # as where prices move in whole ticks
        return np.sign(normal(horizon=3)(origins)) * 4 * MOVE

    moves = MOVE * noise(900, 6)
    before, after = corrected(moves, coarse)
    assert (after != before).any()
    bars = bars_from_frame(market(900)[["close"]])
    assert_uncrossed(Forecasts.from_returns(bars, np.arange(899), after[..., 0], after[..., 1:]).to_frame())


@pytest.mark.slow
def test_most_of_the_pretrained_models_miss_goes_in_a_market_of_sudden_dips(device):
    frame, rng = ticking(3000, 0), np.random.default_rng(0)
    frame["low"] *= np.exp(-0.006 * (rng.random(3000) < 0.12) * (np.arange(3000) > 500))
    bars, origins = bars_from_frame(frame), np.arange(1000, 2995)
    forecaster = Forecaster.fitted(pretrained(), bars, 500, device)
    returns = forecaster.uncorrected(origins)
    before = Forecasts.from_returns(bars, origins, returns[..., 0], returns[..., 1:]).to_frame()
    after = forecaster.forecast(origins).to_frame()
    assert_uncrossed(after)
    lows, new_lows = ((x["actual_low"] < x["low_q05"]).groupby(x["step"]).mean() for x in (before, after))
    highs, new_highs = ((x["actual_high"] > x["high_q95"]).groupby(x["step"]).mean() for x in (before, after))
    assert (lows > 0.12).all() and (highs < 0.02).all()
    assert (abs(new_lows - 0.05) < 0.4 * (lows - 0.05)).all() and new_highs.between(0.03, 0.07).all()


def test_calm_bars_do_not_narrow_the_gap_of_the_night(device, monkeypatch):
    monkeypatch.setattr("aceformer.model.tails._estimate", lambda *_: np.log(0.8))
    bars, origins = bars_from_frame(share(TIMES[:700])), np.arange(600, 699)
    forecaster = Forecaster.fitted(pretrained(), bars, 600, device)
    made = forecaster.forecast(origins)
    factors = np.log(made.quantiles[:, 0, 0] / made.close) / forecaster.uncorrected(origins)[:, 0, COLUMN["q05"]]
    last = np.diff(bars.table.index[600:]) > bars.timeframe
    assert last.sum() >= 3 and factors[last].min() > 0.95 and factors[~last].max() < 0.85


@pytest.fixture(scope="module", params=["pretrained", "history", "format1"])
def model(request, device):
    """With its profile."""
    bars = bars_from_frame(BARS)
    if request.param == "pretrained":
        return pretrained().fitted(bars, 300)
    if request.param == "history":
        return aceformer.train(BARS[:300], holdout=0, **TINY.changed(history=30).flat())
    return Model.load(FILES / "format1/ticks.safetensors").fitted(bars, 300)


@pytest.mark.slow
def test_a_forecast_is_the_same_whichever_others_are_made(model, device):
    bars, origins = bars_from_frame(BARS), np.arange(100, len(BARS))
    forecaster = Forecaster(model, bars, device)
    whole = forecaster.forecast(origins)
    uncorrected = whole.close[:, None, None] * np.exp(forecaster.uncorrected(origins))
    assert (whole.prices != uncorrected)[STRIDE:, :, COLUMN["low_q05"]].mean() > 0.9
    for some in (origins[FIRST - 100 :], origins[::97], origins[-1:], np.array([15 * STRIDE - 1, 15 * STRIDE])):
        for own in (Forecaster(model, bars, device), forecaster):
            assert (own.forecast(some).prices == whole.prices[some - 100]).all()
    for last in (16 * STRIDE - 1, 16 * STRIDE):
        assert (prices(aceformer.predict(BARS[: last + 1], model)) == prices(_rows(whole, last - 100))).all()


def _rows(forecasts, row):
    table = forecasts.to_frame()
    return table[table["time"] == pd.Timestamp(forecasts.time[row])]


@pytest.mark.parametrize("last", [16 * STRIDE, 16 * STRIDE + 1])
def test_later_bars_change_no_correction(last, model, device):
    origins = np.arange(FIRST - STRIDE, len(BARS))
    one, other = (
        Forecaster(model, bars_from_frame(frame), device).forecast(origins).prices
        for frame in (BARS, scrambled_after(BARS, last + 1))
    )
    assert (one[origins <= last] == other[origins <= last]).all() and (one[-1] != other[-1]).all()


@pytest.mark.parametrize("block", [1, 50])
def test_bars_as_they_close_give_the_forecasts_of_the_whole_file(block, model, device):
    bars = bars_from_frame(BARS)
    first, stop = 17 * STRIDE - 1, 18 * STRIDE + 2  # the first looks back furthest
    forecaster, parts = Forecaster(model, bars.head(first), device, memory=0), []
    for start in range(first, stop, block):
        origins = forecaster.extend(*arrays(bars.part(start, min(start + block, stop)), forecaster.columns))
        parts.append(forecaster.prices(forecaster.frozen.infer(forecaster.samples(origins)), origins))
    assert (np.concatenate(parts) == Forecaster(model, bars, device).forecast(np.arange(first, stop)).prices).all()


@pytest.mark.slow
def test_a_learner_is_judged_by_its_own_forecasts_and_resumes_with_them(device):
    model = aceformer.train(BARS[:300], holdout=0, **TINY.flat())
    bars, learning = bars_from_frame(BARS), replace(Learning(), learning_rate=0.01, buffer=64, update_every=4)
    unbroken = OnlineForecaster(model, bars.head(400), device, learning)
    unbroken.through(bars.part(400, 500))
    header, weights = unbroken.save()
    expected = unbroken.through(bars.part(500, 550))

    def resumed(header):
        online = OnlineForecaster(model, bars.head(500), device, learning)
        online.load(header, weights)
        return online.through(bars.part(500, 550))

    assert (resumed(header) == expected).all()
    forgetful = resumed(header | {"tails": {}})  # as a released checkpoint is
    assert (forgetful[:, 1] == expected[:, 1]).all() and (forgetful[:, 0] != expected[:, 0]).any()
