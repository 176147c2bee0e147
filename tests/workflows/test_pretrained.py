"""`pretrained=True`: it never looks ahead, is the same in every workflow, and knows which dates it has seen."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import aceformer
from aceformer import AceformerError, ReadOptions
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.model import PRETRAINED, pretrained, shipped
from aceformer.workflows.live import learner
from tests.model.series import assert_uncrossed, closes, market, noise, prices, scrambled_after, widths

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore:Only", "ignore:The input")]

BARS, FIRST, CUT = market(400).assign(spread=0.01), 320, 350
CALENDAR = pd.DataFrame({"time": pd.date_range("2020-01-01 00:30", "2020-03-01", freq="11h")})
READINGS = {"plain": ReadOptions(), "inputs": ReadOptions(events=CALENDAR, features=("mood",))}
EARLIER = BARS.shift(-364, freq="D")


def backtest(frame=BARS, **options):
    return aceformer.test(frame, pretrained=True, **options)


@pytest.fixture(scope="module", params=READINGS)
def run(request, device):
    options = {"reading": READINGS[request.param], "pretrained": True}
    return aceformer.test(BARS, **options), options


def test_it_is_fitted_on_the_first_80_percent_and_its_network_acts(run):
    summary = run[0].summary
    assert (summary["data"]["trained_bars"], summary["period"]["from"]) == (FIRST, BARS.index[FIRST].isoformat())
    assert summary["settings"]["pretrained"] and summary["settings"]["scale_factor"] > 0.5 and not summary["in_sample"]
    assert {"seasonal", "atr"} < summary["scores"].keys() and summary["comparisons"]["seasonal"]["pinball"][
        "ratio"
    ] != 1
    assert list(summary["extremes"]) == ["model", "atr", "seasonal"]
    assert (run[0].forecasts["forecast"] != run[0].forecasts["close"]).all()
    assert_uncrossed(run[0].forecasts)


@pytest.mark.parametrize("count", [FIRST + 2, CUT])
def test_later_bars_change_no_forecast_and_no_trade(run, count):
    (whole, options), rows = run, 5 * (count - FIRST)
    for altered in (BARS[:count], scrambled_after(BARS, count)):
        result = aceformer.test(altered, start=BARS.index[FIRST], **options)
        np.testing.assert_array_equal(prices(result.forecasts[:rows]), prices(whole.forecasts[:rows]))
    assert (prices(result.forecasts[rows:]) != prices(whole.forecasts[rows:])).all()
    assert_frame_equal(result.equity[: count - FIRST], whole.equity[: count - FIRST], check_exact=True)


@pytest.mark.slow
def test_study_online_without_learning_equals_the_test(run):
    online = aceformer.study_online(BARS, learning_rate=0, **run[1])
    for table in ("forecasts", "trades", "equity"):
        assert_frame_equal(getattr(online, table), getattr(run[0], table), check_exact=True)
    # Its model has the profile of the same bars, so with it `predict` agrees too.
    predicted = aceformer.predict(BARS, online.model, reading=run[1]["reading"])
    np.testing.assert_array_equal(prices(predicted), prices(online.forecasts[-5:]))


def test_a_stream_equals_the_test(run):
    stream = aceformer.Stream(BARS[:FIRST], learning_rate=0, **run[1])
    signals = [stream.step(row) for _, row in BARS[FIRST:].iterrows()]
    said = pd.concat([pd.DataFrame({"forecast": signal.forecast, **signal.levels}) for signal in signals])
    np.testing.assert_array_equal(prices(said), prices(run[0].forecasts))


def test_a_fold_of_walk_forward_equals_the_test(run):
    walked = aceformer.walk_forward(BARS, folds=1, start=BARS.index[FIRST], **run[1])
    np.testing.assert_array_equal(prices(walked.forecasts), prices(run[0].forecasts))
    assert walked.summary["pretrained"] and walked.summary["finished_jobs"] == 1 and not walked.summary["in_sample"]


def test_predict_equals_a_test_that_was_fitted_on_the_same_bars(run):
    reading = run[1]["reading"]
    model = pretrained().fitted(bars_from_frame(BARS, reading), CUT)
    tested = aceformer.test(BARS, model, start=BARS.index[CUT - 1], reading=reading).forecasts
    np.testing.assert_array_equal(prices(aceformer.predict(BARS[:CUT], **run[1])), prices(tested[:5]))


@pytest.mark.slow
def test_learning_online_never_looks_ahead(monkeypatch):
    monkeypatch.setattr(learner, "CLEAR", -1e9)  # so that the forecasts are the learner's
    monkeypatch.setattr(learner, "BEHIND", 1e9)
    options = {"pretrained": True, "start": BARS.index[FIRST], "buffer": 50, "reading": READINGS["inputs"]}
    whole, other = (aceformer.study_online(each, **options) for each in (BARS, scrambled_after(BARS, CUT)))
    rows = 5 * (CUT - FIRST)
    np.testing.assert_array_equal(prices(whole.forecasts[:rows]), prices(other.forecasts[:rows]))
    assert whole.summary["scores"]["model"] != whole.summary["scores"]["frozen"] and whole.summary["rollbacks"] == []


def test_a_shorter_horizon_gives_the_first_steps_of_a_longer():
    short, long = (aceformer.predict(BARS, pretrained=True, horizon=horizon) for horizon in (1, 24))
    assert (short["step"].tolist(), long["step"].tolist()) == ([1], list(range(1, 25)))
    # Not to the bit: the profile is fitted on the bars whose whole horizon is known.
    np.testing.assert_allclose(prices(short), prices(long[:1]), atol=0.1 * (short["q95"] - short["q05"]).item())
    assert_uncrossed(long)


@pytest.mark.parametrize("horizon", [0, 25])
@pytest.mark.parametrize("function", ["predict", "test", "study_online", "Stream", "walk_forward"])
def test_a_horizon_that_it_cannot_serve_is_refused(function, horizon):
    with pytest.raises(AceformerError, match=f"--horizon cannot be {horizon}"):
        getattr(aceformer, function)(BARS, pretrained=True, horizon=horizon)


@pytest.mark.slow
@pytest.mark.parametrize("function", ["test", "study_online", "walk_forward"])
def test_earlier_dates_are_marked_in_sample(function):
    result = getattr(aceformer, function)(EARLIER[:200], pretrained=True)
    assert result.summary["in_sample"] and "IN-SAMPLE" in result.summary["warnings"][0]
    assert result.forecasts["in_sample"].all() and result.equity["in_sample"].all()


def test_the_mark_ends_with_its_last_bar():
    frame = BARS.shift(-14, freq="D")
    last = frame.index.get_loc(shipped().last_time)
    on, after = (backtest(frame, start=frame.index[at], end=frame.index[at + 9]).summary for at in (last, last + 1))
    assert (on["in_sample"], after["in_sample"]) == (True, False)
    assert any(f"{PRETRAINED} have seen prices up to 2019-12-31" in warning for warning in on["warnings"])


@pytest.mark.parametrize("function", ["predict", "Stream"])
def test_a_forecast_on_an_earlier_date_draws_a_warning(function, recwarn):
    getattr(aceformer, function)(BARS[:200], pretrained=True)
    assert not [each for each in recwarn if "IN-SAMPLE" in str(each.message)]
    with pytest.warns(UserWarning, match="IN-SAMPLE"):
        getattr(aceformer, function)(EARLIER[:200], pretrained=True)


@pytest.mark.slow
def test_walk_forward_starts_from_it_only_in_the_folds_that_come_after_it():
    frame = market(600).shift(-21, freq="D")  # 2020 begins at bar 360
    summary = aceformer.walk_forward(frame, folds=2, seeds=1, epochs=1).summary
    assert [job["started_from"] for job in summary["symbols"]["data"]["jobs"]] == [None, PRETRAINED]
    assert not summary["in_sample"] and any("starts from scratch" in warning for warning in summary["warnings"])


def test_a_direction_is_given_only_in_a_time_frame_that_validated_one():
    minutes = BARS.set_axis(pd.date_range("2024-01-02", periods=len(BARS), freq="5min", name="time"))
    forecasts = aceformer.predict(minutes, pretrained=True)
    assert (forecasts["forecast"] == forecasts["close"]).all()


def test_no_quantiles_cross_in_a_market_that_crashes_and_never_soars():
    crashes = np.random.default_rng(1).random(2500) < 0.02
    forecasts = aceformer.predict(closes((0.003 * noise(2500, 0) - 0.03 * crashes).cumsum()), pretrained=True)
    assert_uncrossed(forecasts)
    assert (forecasts["q99"] > forecasts["q95"]).all() and (forecasts["high_q99"] > forecasts["high_q95"]).all()


def test_the_units_of_price_and_volume_do_not_matter():
    usual, scaled = (aceformer.predict(BARS * factor, pretrained=True) for factor in (1, 1024))
    np.testing.assert_allclose(prices(scaled) / 1024, prices(usual), rtol=1e-6)


@pytest.mark.slow
def test_a_model_that_was_trained_with_opens_serves_a_file_without():
    model = aceformer.train(BARS, epochs=1)
    full, without = (aceformer.test(frame, model).forecasts for frame in (BARS, BARS.drop(columns="open")))
    assert model.profile.scaler.opens
    np.testing.assert_allclose(widths(without), widths(full), rtol=0.2)
    stream = aceformer.Stream(BARS[:FIRST].drop(columns="open"), model, learning_rate=0)
    np.testing.assert_array_equal(stream.step(BARS.iloc[FIRST].drop("open")).levels["q95"], without["q95"][:5])


def test_validation_on_dates_that_it_has_seen_is_owned_up_to():
    frame = BARS.shift(-20, freq="D")[:345]  # it ends early in 2020
    with pytest.warns(UserWarning, match="flatters it"):
        assert aceformer.train(frame, holdout=0, epochs=1).training.base == PRETRAINED
