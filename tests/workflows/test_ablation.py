"""What --feature and --events do to the range, and what the results say they were worth."""

import json

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError, ReadOptions
from aceformer.cli.app import run
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.model import PRETRAINED, pretrained
from tests.cli.test_study_online import terminal
from tests.model.series import TINY, closes, market, noise, prices, widths

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore:Only")]

COUNT, FIRST = 2000, 1600
STIRRED = np.random.default_rng(0).random(COUNT) < 0.06
BARS = closes(0.001 * (noise(COUNT, 1) * np.where(STIRRED, 5, 1)).cumsum())
FLAGGED = BARS.assign(flag=np.roll(STIRRED, -1).astype(float), luck=noise(COUNT, 2))


def calendar(times, name="Payrolls"):
    return pd.DataFrame({"time": times, "name": name})


SPEECHES = calendar(pd.date_range("2020-01-01 00:10", "2020-06-01", freq="19h"), "Speech")  # these stir nothing
NEWS = pd.concat([calendar(BARS.index[STIRRED] + pd.Timedelta(minutes=30)), SPEECHES])
SHORT = ReadOptions(events=NEWS[NEWS["time"] < BARS.index[-30]])


def widening(forecasts, stirred=STIRRED):
    """The next bar's band before a stirred bar, over that before the others."""
    band = widths(forecasts)[:-1]
    before = stirred[-len(band) :]
    return band[before].median() / band[~before].median()


def chosen(start, frame, reading):
    """The options that give a model to `test`."""
    if start == "pretrained":
        return {"pretrained": True, "reading": reading}
    options = {"epochs": 1} if start == "tuned" else {"from_scratch": True, **TINY.changed(epochs=1).flat()}
    model = aceformer.train(frame, reading=reading, **options)
    assert model.training.base == (PRETRAINED if start == "tuned" else None)
    return {"model": model, "reading": reading}


@pytest.fixture(scope="module")
def with_news(device):
    return aceformer.test(BARS, pretrained=True, reading=ReadOptions(events=NEWS))


@pytest.fixture(scope="module")
def without(device):
    return aceformer.test(BARS, pretrained=True)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["pretrained", "tuned", "scratch"])
def test_a_flag_of_a_fivefold_move_widens_the_band_more_than_threefold(start):
    result = aceformer.test(FLAGGED, **chosen(start, FLAGGED, ReadOptions(features=("flag",))))
    [worth] = result.summary["inputs"]
    assert widening(result.forecasts) > 3
    assert worth["name"] == "flag" and worth["used"] and worth["ratio"] < 0.99


@pytest.mark.slow
def test_a_feature_of_noise_is_said_to_go_unused_and_changes_nothing(without):
    result = aceformer.test(FLAGGED, pretrained=True, reading=ReadOptions(features=("luck",)))
    assert result.summary["inputs"] == [{"name": "luck", "used": False}]
    assert any("'luck' went unused" in warning for warning in result.summary["warnings"])
    np.testing.assert_allclose(prices(result.forecasts), prices(without.forecasts), rtol=1e-8)
    with pytest.warns(UserWarning, match="'luck' went unused"):
        chosen("scratch", FLAGGED, ReadOptions(features=("luck",)))


def test_planted_news_widens_the_band_on_its_bars_and_lowers_the_loss(with_news, without):
    assert widening(with_news.forecasts) > 3 and widening(without.forecasts) < 1.2
    [worth], loss = with_news.summary["inputs"], with_news.summary["scores"]["model"]["pinball"]
    assert worth["ratio"] < 0.99 and worth["p_better"] < 0.5
    assert worth["ratio"] == pytest.approx(loss / without.summary["scores"]["model"]["pinball"], abs=0.01)
    assert worth["news_coverage_90"] > 0.8 and worth["news_coverage_90_without"] < worth["news_coverage_90"] - 0.1
    newsy = BARS.index.isin(NEWS["time"].dt.floor("h"))
    assert worth["news_bars"] == newsy[FIRST + 1 :].sum()
    assert widening(with_news.forecasts, newsy & ~STIRRED) < 1.5  # each name has its own effect
    assert not any("calendar" in warning for warning in with_news.summary["warnings"])
    assert with_news.summary["scores"]["seasonal"] == without.summary["scores"]["seasonal"]


def test_a_trained_model_keeps_its_news_and_asks_for_a_calendar(tmp_path):
    options = chosen("scratch", BARS, ReadOptions(events=NEWS))
    options["model"].save(tmp_path / "model")
    assert widening(aceformer.test(BARS, tmp_path / "model", reading=options["reading"]).forecasts) > 3
    with pytest.raises(AceformerError, match="trained with --events"):
        aceformer.predict(BARS, tmp_path / "model")
    with pytest.raises(AceformerError, match="trained without --events"):
        aceformer.predict(BARS, pretrained().fitted(bars_from_frame(BARS), FIRST), reading=options["reading"])


def test_what_the_news_turned_out_to_be_is_never_read(with_news):
    moves = np.log(BARS["close"]).diff().reindex(NEWS["time"].dt.floor("h")).to_numpy()
    told = NEWS.assign(Actual=moves, Forecast=0.0, Previous=np.abs(moves))
    result = aceformer.test(BARS, pretrained=True, reading=ReadOptions(events=told))
    np.testing.assert_array_equal(prices(result.forecasts), prices(with_news.forecasts))


@pytest.mark.slow
@pytest.mark.parametrize("freq", ["h", "D"])
def test_news_in_a_weekend_falls_to_mondays_first_bar(freq):
    times = pd.date_range("2020-01-06", periods=1400, freq=freq, name="time")
    times = times[times.day_of_week < 5]
    stirred = STIRRED[: len(times)]
    frame = BARS[: len(times)].set_axis(times)
    friday = np.flatnonzero(np.diff(times) > pd.Timedelta(days=1))[-1]
    known = calendar([*times[:friday][stirred[:friday]] + pd.Timedelta(minutes=30), pd.Timestamp("2030-01-01")])

    def band(*more):
        reading = ReadOptions(events=pd.concat([known, calendar(pd.DatetimeIndex(more))]))
        forecasts = aceformer.predict(frame[: friday + 1], pretrained=True, reading=reading)
        return np.log(forecasts["q95"] / forecasts["q05"]).to_numpy()

    monday, quiet = times[friday + 1], band()
    assert band(monday - pd.Timedelta(hours=30))[0] > 2.5 * quiet[0]
    np.testing.assert_array_equal(band(monday - pd.Timedelta(hours=30)), band(monday))
    later = band(times[friday + 2]) / quiet  # on the second bar ahead
    assert later[0] == pytest.approx(1) and later[1] > 2


def test_a_calendar_without_earlier_news_goes_unused(without):
    result = aceformer.test(BARS, pretrained=True, reading=ReadOptions(events=NEWS[NEWS["time"] > BARS.index[FIRST]]))
    assert result.summary["inputs"] == [{"name": "--events", "used": False}]
    assert any("news dates went unused" in warning for warning in result.summary["warnings"])
    np.testing.assert_allclose(prices(result.forecasts), prices(without.forecasts), rtol=1e-8)


@pytest.mark.parametrize("function", ["test", "study_online", "walk_forward"])
def test_a_run_past_the_calendars_end_is_warned_of(function):
    more = {"test": {}, "study_online": {"learning_rate": 0}, "walk_forward": {"folds": 1}}[function]
    result = getattr(aceformer, function)(BARS[-400:], pretrained=True, start=BARS.index[-60], reading=SHORT, **more)
    assert sum("calendar of news ends" in warning for warning in result.summary["warnings"]) == 1


def test_predict_and_a_stream_warn_once_the_horizon_passes_the_calendars_end(recwarn):
    def warned():
        said = [str(each.message) for each in recwarn]
        recwarn.clear()
        return sum("calendar of news ends" in text for text in said)

    frame = BARS[-400:]
    last = frame.index.searchsorted(SHORT.events["time"].max(), "right") - 1  # the bar with the last event
    counts = []
    for origin in (last - 6, last - 4):
        aceformer.predict(frame[: origin + 1], pretrained=True, reading=SHORT)
        counts.append(warned())
    assert counts == [0, 1]
    stream, counts = aceformer.Stream(frame[: last - 6], pretrained=True, reading=SHORT, learning_rate=0), []
    for _, row in frame[last - 6 : last + 3].iterrows():
        stream.step(row)
        counts.append(warned())
    assert counts[0] == 0 and sum(counts[:3]) == sum(counts) == 1


@pytest.mark.slow
def test_a_followed_run_warns_while_it_runs_and_its_report_says_what_each_input_was_worth(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    FLAGGED.to_csv("bars.csv")
    SHORT.events.to_csv("news.csv", index=False)
    line = "study-online bars.csv --pretrained --follow --learning-rate 0 --events news.csv --feature luck --out out"

    def acts():
        assert "calendar of news ends" in capsys.readouterr().err
        yield

    with terminal(monkeypatch, acts()):
        assert run([*line.split(), "--verbose"]) == 0
    worth = json.loads((tmp_path / "out/summary.json").read_text())["inputs"][1]
    page, printed = (tmp_path / "out/report.html").read_text(encoding="utf-8"), capsys.readouterr().out
    for text in (page, " ".join(printed.split())):
        assert "luck went unused, and changed no forecast." in text
        assert f"with --events, pinball loss is {1 - worth['ratio']:.1%} below that without it" in text
        assert f"On {worth['news_bars']} bars with news the 90% band held" in text and "Highs and lows" in text


def test_a_calendar_that_ends_over_the_weekend_does_not_cover_monday():
    frame = market(480 + 72)  # hourly, up to a Friday's last bar
    saturday = frame.index[-1] + pd.Timedelta(hours=10)
    assert saturday.day_name() == "Saturday"
    events = calendar(pd.date_range(end=saturday, periods=40, freq="19h"))
    with pytest.warns(UserWarning, match="calendar of news ends"):
        aceformer.predict(frame, pretrained=True, reading=ReadOptions(events=events))
