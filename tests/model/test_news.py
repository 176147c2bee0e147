"""A company's results, from the calendar to the range and the next news."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.config.model import Architecture
from aceformer.config.reading import ReadOptions
from aceformer.features.channels import STATE
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.forecaster import Forecaster
from aceformer.model.model import pretrained
from aceformer.model.profile import Profile

DAYS = pd.bdate_range("2021-01-04", periods=600, name="time")
EVENINGS = DAYS[11::21]  # on every day of the week, and last on the last bar's
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def share():
    """It moves six times as much on the day after its results."""
    random = np.random.default_rng(0)
    stirred = np.roll(DAYS.isin(EVENINGS), 1)[:, None]
    path = 100 * np.exp((random.normal(0, 0.003, (len(DAYS), 8)) * np.where(stirred, 6, 1)).cumsum()).reshape(-1, 8)
    prices = {"open": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1), "close": path[:, -1]}
    return pd.DataFrame(prices, DAYS)


def results():
    days = EVENINGS.append(pd.DatetimeIndex(["2024-01-05"]))
    return pd.DataFrame({"symbol": "QXA", "time": days + pd.Timedelta("16:30:00")})


def test_results_after_the_close_widen_the_next_days_bar_and_not_their_own():
    bars = bars_from_frame(share(), ReadOptions(events=results()))
    profile = Profile.fit(bars, len(bars), Architecture())[0]
    assert profile.news.effects[0].sum() > 1 and abs(profile.news.effects[1].sum()) < 0.3
    schedule, evenings = profile.news.schedule(bars.events, profile.scaler), np.flatnonzero(DAYS.isin(EVENINGS))
    next_bar = np.exp(schedule.log_scale(DAYS.as_unit("ns").asi8, 1)[:, 0])
    assert next_bar[evenings].min() > 3 and next_bar[evenings - 1].max() <= 1


@pytest.mark.parametrize(("gaps", "least", "most"), [(0, 1, 1), (0.5, 1.05, 1.15)], ids=["currency", "share"])
def test_a_share_stays_livelier_for_ten_days_after_its_results(gaps, least, most):
    bars = bars_from_frame(share(), ReadOptions(events=results()))
    profile, state = Profile.fit(bars, len(bars), Architecture())[0], np.zeros((3, len(STATE)))
    state[:, STATE["gaps"]] = gaps
    times = DAYS.as_unit("ns").asi8[DAYS.get_loc(EVENINGS[5]) + np.array([3, 12, 15])]
    soon, later, last = profile.news.schedule(bars.events, profile.scaler).log_scale(times, 1, state)[:, 0]
    assert least <= round(np.exp(soon - last), 6) <= most and later == pytest.approx(last)


def test_a_stored_fit_that_counted_results_on_their_own_day_goes_on_so():
    bars = bars_from_frame(share(), ReadOptions(events=results()))
    fitted = Profile.fit(replace(bars, events=bars.events.when_due()), len(bars), Architecture())[0]
    header, arrays = fitted.pack()
    assert Profile.unpack(json.loads(json.dumps(header)), arrays).news.after_close
    del header["news"]["after_close"]
    stored = Profile.unpack(header, arrays)
    next_bar = np.exp(stored.news.schedule(bars.events, stored.scaler).log_scale(DAYS.as_unit("ns").asi8, 1)[:, 0])
    midweek = np.flatnonzero(DAYS.isin(EVENINGS) & (DAYS.day_of_week < 3))[:-1]
    assert next_bar[midweek].min() > 2 and next_bar[midweek + 1].max() < 1.2


def test_tonights_results_are_the_next_news_of_their_symbol_alone():
    frame = share()
    rows = aceformer.risk({"QXA": frame, "QXB": frame}, pretrained=True, reading=ReadOptions(events=results()))
    own, other = rows[rows["side"] == "long"].iloc
    assert (own["news_time"], own["news_in_horizon"]) == (DAYS[-1] + pd.Timedelta("16:30:00"), True)
    assert pd.isna(other["news_time"])
    assert other["stop_loss"] == pytest.approx(aceformer.risk({"QXB": frame}, pretrained=True)["stop_loss"][0])
    assert own["close"] - own["stop_loss"] > 1.3 * (other["close"] - other["stop_loss"])


def test_a_config_gives_the_calendars_clock():
    config = {"clock": "America/New_York", "symbols": {"QXA": {"events-clock": "UTC"}}}
    rows = aceformer.risk({"QXA": share()}, pretrained=True, reading=ReadOptions(events=results()), config=config)
    assert rows["news_time"][0] == pd.Timestamp("2024-01-05 11:30")


def test_a_reaction_that_comes_as_a_gap_keeps_the_odds_in_calm_and_in_storm(device):
    """Its size is the same in both, and nearly all of it lies between a close and the next open."""
    days, tables = pd.bdate_range("2020-01-01", periods=4000, name="time"), []
    reacts = np.arange(len(days)) % 21 == 12
    events = pd.DataFrame({"symbol": "QXA", "time": days[np.roll(reacts, -1)] + pd.Timedelta("16:30:00")})
    for seed in range(3):
        steps = np.random.default_rng(seed).normal(0, 0.003, (len(days), 9)) * [2, *[1] * 8]
        steps *= np.exp(0.5 * np.sin(np.arange(len(days)) / 50))[:, None]
        steps[reacts, 0] = np.random.default_rng([seed, 1]).normal(0, 0.05, reacts.sum())
        path = 100 * np.exp(steps.cumsum()).reshape(steps.shape)
        prices = {"open": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1), "close": path[:, -1]}
        bars = bars_from_frame(pd.DataFrame(prices, days), ReadOptions(events=events))
        origins = np.flatnonzero(reacts[1001:]) + 1000
        tables.append(Forecaster.fitted(pretrained(), bars, 1000, device).forecast(origins).to_frame())
    first = pd.concat(tables).query("step == 1")
    assert 0.86 < first["actual"].between(first["q05"], first["q95"]).mean() < 0.94
