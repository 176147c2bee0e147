"""The stream, through the Python API: it agrees with `test`, never looks ahead, learns, and guards itself."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter

import aceformer
from aceformer import AceformerError, Costs, Policy
from aceformer.config.model import Learning
from aceformer.market.read.bars import bars_from_frame
from aceformer.workflows.live.forecaster import OnlineForecaster
from aceformer.workflows.live.learner import FEWEST_WINDOWS, TrackRecord
from tests.model.series import QUICK, closes, market, noise, prices

pytestmark = pytest.mark.filterwarnings("ignore:Only")

BARS = market().assign(spread=0.01)
FIRST = 560
KINDS = {"plain": {}, "history": {"history": 40}, "relative": {"attention": "relative"}}
OPTIONS = {"costs": Costs(commission=0.001), "buffer": 50, "update_every": 2}  # the rings wrap round


@pytest.fixture(scope="module")
def models(device):
    reading = aceformer.ReadOptions(features=("mood",))
    return {name: aceformer.train(BARS, reading=reading, **QUICK.flat() | kind) for name, kind in KINDS.items()}


@pytest.fixture(scope="module")
def studies(models):
    return {name: aceformer.study_online(BARS, model, **OPTIONS) for name, model in models.items()}


def band(forecasts):
    return forecasts.loc[:, "forecast":"q95"].to_numpy()


def signal_prices(signals):
    return np.concatenate([np.column_stack([signal.forecast, signal.quantiles]) for signal in signals])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_without_learning_it_equals_test_and_predict(kind, models, studies):
    online = aceformer.study_online(BARS, models[kind], learning_rate=0, **OPTIONS)
    frozen = aceformer.test(BARS, models[kind], costs=OPTIONS["costs"])
    for table in ("forecasts", "trades", "equity"):
        assert_frame_equal(getattr(online, table), getattr(frozen, table), check_exact=True)
    assert len(online.trades) > 5 and online.model.to_bytes() == models[kind].to_bytes()
    assert (prices(aceformer.predict(BARS, models[kind])) == prices(online.forecasts[-3:])).all()

    learning = studies[kind]
    assert learning.summary["scores"]["frozen"] == frozen.summary["scores"]["model"]
    assert (prices(learning.forecasts[:3]) == prices(frozen.forecasts[:3])).all()
    assert (prices(learning.forecasts[-3:]) != prices(frozen.forecasts[-3:])).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_later_bars_change_no_forecast_and_no_trade(kind, models, studies):
    cut = FIRST + 71
    other = market(seed=5).assign(spread=0.02)[cut:]
    altered = pd.concat([BARS[:cut], other.set_axis(other.index + pd.Timedelta(days=3))])
    whole, result = studies[kind], aceformer.study_online(altered, models[kind], **OPTIONS)
    assert (prices(result.forecasts[: 3 * 71]) == prices(whole.forecasts[: 3 * 71])).all()
    assert (prices(result.forecasts[3 * 71 :]) != prices(whole.forecasts[3 * 71 :])).all()
    assert_frame_equal(result.equity[:71], whole.equity[:71], check_exact=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_bar_at_a_time_equals_the_replay(kind, models, studies):
    """The stream has not been shown any later bar, so this also rules out look-ahead at every bar."""
    stream, signals = aceformer.Stream(BARS[:FIRST], models[kind], **OPTIONS), []
    for number, (time, row) in enumerate(BARS[FIRST:].iterrows()):
        signals.append(stream.step(row if number % 2 else {"Time": time.isoformat(), **row.rename(str.title)}))
        if number % 3 == 0:
            stream.learn()
    assert (signal_prices(signals) == band(studies[kind].forecasts)).all()
    assert [signal.equity for signal in signals] == studies[kind].equity["equity"].tolist()
    assert {signal.side for signal in signals} >= {"long", "short"}
    assert stream.model.to_bytes() == studies[kind].model.to_bytes()


@pytest.mark.slow
@pytest.mark.usefixtures("uncorrected")
def test_the_adapted_model_forecasts_as_the_stream_would(models):
    """Their tails are corrected by other samples: of the adapted weights, and of the learner as it was at each."""
    stream = aceformer.Stream(BARS[:FIRST], models["plain"])
    for _, row in BARS[FIRST:-1].iterrows():
        stream.step(row)
    adapted, signal = stream.model, stream.step(BARS.iloc[-1])
    assert adapted.last_time == BARS.index[-2] and (signal.forecast != signal.close).all()
    np.testing.assert_allclose(band(aceformer.predict(BARS, adapted)), signal_prices([signal]), rtol=1e-7)


@pytest.mark.slow
def test_it_follows_a_change_of_regime_that_defeats_the_frozen_model(device):
    rising, falling = (lfilter([0.004], [1, -slope], noise(1500, seed)) for slope, seed in ((0.6, 7), (-0.6, 8)))
    bars = closes(np.concatenate([rising, falling]).cumsum())
    model = aceformer.train(bars[:1500], holdout=0, epochs=10, window=16)
    summary = aceformer.study_online(bars, model).summary
    against_no_change = summary["comparisons"]["no_change"]["squared"]["ratio"]
    assert against_no_change < 1 and against_no_change / summary["comparisons"]["frozen"]["squared"]["ratio"] > 1.2
    assert summary["verdict"]["claims"]["learning"]["outcome"] == "better"
    assert summary["settings"]["online_restarts"] == 1

    # What the restart forgot stays forgotten after a resume.
    known = bars_from_frame(bars[:1700])
    stream, resumed = (OnlineForecaster(model, known.head(count), device, Learning()) for count in (1500, 1600))
    stream.through(known.part(1500, 1600))
    resumed.load(*stream.save())
    for each in (stream, resumed):
        each.through(known.part(1600))
    assert resumed.learner.restarts == 1 and resumed.learner.buffer.count <= FEWEST_WINDOWS + 200
    assert stream.adapted_model().to_bytes() == resumed.adapted_model().to_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "reason"), [(1e3, "exploded"), (1e30, "not finite")])
def test_a_bad_update_is_rolled_back_and_reported(rate, reason, models):
    result = aceformer.study_online(BARS, models["plain"], learning_rate=rate)
    rollbacks = result.summary["rollbacks"]
    assert len(rollbacks) == 35 and any(reason in rollback["reason"] for rollback in rollbacks)
    assert rollbacks[0]["time"] == BARS.index[FIRST].isoformat() and result.summary["settings"]["online_updates"] == 0
    assert (result.model.weights[:100] == models["plain"].weights[:100]).all()

    stream = aceformer.Stream(BARS[:FIRST], models["plain"], learning_rate=rate)
    stream.step(BARS.iloc[FIRST])
    with pytest.warns(UserWarning, match="rolled back"):
        stream.learn()


def test_a_rolled_back_update_leaves_no_trace(models, monkeypatch):
    def run(spoil):
        stream = aceformer.Stream(BARS[:FIRST], models["plain"])
        learner, signals = stream._session.forecaster.learner, []
        for number, (_, row) in enumerate(BARS[FIRST : FIRST + 30].iterrows()):
            signals.append(stream.step(row))
            with monkeypatch.context() as patch:
                if number == 8:
                    patch.setattr(learner, "learning", Learning(**spoil))
                stream.learn()
        return signal_prices(signals)

    with pytest.warns(UserWarning, match="rolled back"):
        assert (run({"learning_rate": 1e30}) == run({"update_every": 1000})).all()


@pytest.mark.slow
def test_min_equity_stops_trading_but_not_forecasting(models):
    result = aceformer.study_online(
        BARS, models["plain"], costs=Costs(fee=0.02), policy=Policy(threshold=0, min_equity=99_000)
    )
    equity = result.equity["equity"].to_numpy()
    stop = np.flatnonzero(equity <= 99_000)[0]  # which bar that is varies with the device's rounding
    assert 0 < stop < 130 and set(equity[stop:]) == {equity[stop]}
    assert len(result.forecasts) == 3 * 140


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"close": 0}, "above zero"),
        ({"open": float("nan")}, "above zero"),
        ({"high": "n/a"}, "not a number"),
        ({"volume": float("inf")}, "infinite"),
        ({"spread": 12}, "not in points"),
        ({"time": BARS.index[FIRST - 1]}, "not after the last"),
        ({"time": BARS.index[FIRST - 1] + pd.Timedelta(minutes=1)}, "closed H1 bars"),
        ({"time": BARS.index[FIRST].tz_localize("UTC")}, "UTC offset"),
        ({"volume": -1}, "zero or more"),
        ({"time": None}, "needs its opening time"),
        ({"time": 1_700_000_000_000}, "not a time"),
        ({"time": "soon"}, "not a time"),
    ],
)
def test_a_bad_bar_is_refused_and_changes_nothing(change, words, models, studies):
    stream = aceformer.Stream(BARS[:FIRST], models["plain"], learning_rate=0)
    with pytest.raises(AceformerError, match=words):
        stream.step({"time": BARS.index[FIRST], **BARS.iloc[FIRST], **change})
    with pytest.raises(AceformerError, match="no 'mood'"):
        stream.step(BARS.iloc[FIRST].drop("mood"))
    assert (signal_prices([stream.step(BARS.iloc[FIRST])]) == band(studies["plain"].forecasts[:3])).all()


@pytest.mark.parametrize("change", [{"time": pd.Timestamp("2042-01-06")}, {"close": 1.6 * BARS["close"].iloc[FIRST]}])
def test_a_wild_bar_is_held_back_and_leaves_no_trace(change, models, studies, recwarn):
    stream, rows = aceformer.Stream(BARS[:FIRST], models["plain"], **OPTIONS), BARS[FIRST:].reset_index()
    rows, signals = rows.to_dict("records"), []
    with pytest.raises(AceformerError, match="no signal yet"):
        stream.step(rows[0] | change)
    for row, following in pairwise(rows[:20]):
        signals.append(last := stream.step(row))
        if row is rows[9]:
            held = stream.step(following | change)
            assert (held.time, held.side, held.lots, held.reason) == (last.time, last.side, last.lots, "held_back")
            assert held.action == "hold" and any("held back" in str(each.message) for each in recwarn)
    assert (signal_prices(signals) == band(studies["plain"].forecasts[: 3 * 19])).all()
    assert [signal.equity for signal in signals] == studies["plain"].equity["equity"][:19].tolist()


def test_a_jump_that_is_borne_out_changes_no_forecast(models, recwarn):
    bars = BARS[: FIRST + 12].copy()
    bars.loc[bars.index[FIRST + 5] :, ["open", "high", "low", "close"]] *= 1.5
    stream = aceformer.Stream(bars[:FIRST], models["plain"], **OPTIONS)
    signals = [stream.step(row) for _, row in bars[FIRST:].iterrows()]
    assert signals.pop(5).reason == "held_back"
    replayed = aceformer.study_online(bars, models["plain"], **OPTIONS).forecasts
    assert (signal_prices(signals) == band(replayed[replayed["time"] != bars.index[FIRST + 5]])).all()


@pytest.mark.parametrize(("slope", "least", "most"), [(1, 0.8, 1), (0.5, 0.3, 0.55), (0, 0, 0.01), (-1, 0, 0)])
def test_the_track_record_finds_how_much_of_a_forecast_comes_true(slope, least, most):
    points, record, factors, alarms = 0.6 * noise(2001, 0)[:, None], TrackRecord(horizon=1), [], []
    for point, outcome in zip(points[1:], slope * points[:-1] + noise(2000, 1)[:, None], strict=True):
        record.add(point, outcome)
        factors.append(record.factor)
        alarms.append(record.has_turned)
    assert least <= np.median(factors[500:]) <= most
    assert (np.mean(alarms[100:]) > 0.8) == (slope < 0)
    assert slope < 1 or not any(alarms)


@pytest.mark.slow
def test_bars_without_an_open_trade_as_in_test():
    """Their highs and lows came before the fill at the close, so they can touch no stop."""
    bars = BARS.drop(columns="open")
    model = aceformer.train(bars, **QUICK.flat())
    stream, tested = aceformer.Stream(bars[:FIRST], model, learning_rate=0), aceformer.test(bars, model)
    equity = [stream.step(row).equity for _, row in bars[FIRST:].iterrows()]
    assert len(tested.trades) > 5 and equity[:-1] == tested.equity["equity"].tolist()[:-1]
