"""The stated odds before and after pauses, in thin markets and around suspensions, on seeded series."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aceformer.compute.device import Device
from aceformer.config.model import Architecture
from aceformer.config.reading import ReadOptions
from aceformer.features import sessions
from aceformer.features.scaler import arrays
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.forecaster import Forecaster
from aceformer.model.model import Model, pretrained
from aceformer.model.profile import Profile
from aceformer.model.training.dataset import Dataset
from aceformer.progress import silent
from tests.model.series import TINY, assert_uncrossed, scrambled_after

TICKS = 12  # in a bar
BAR = 0.002  # the deviation of an intraday bar's move


def candles(steps, times, gaps=0.0):
    """From each bar's `steps` [bars, TICKS] in logs, and the gap before its open."""
    path = 50 * np.exp(np.column_stack([gaps + 0 * steps[:, 0], steps]).cumsum().round(10)).reshape(len(times), -1)
    prices = {"open": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1), "close": path[:, -1]}
    return pd.DataFrame(prices, pd.DatetimeIndex(times, name="time"))


def ticks(count, random):
    """[count, TICKS], which sum to a deviation of 1. As in real markets, some bars are far livelier than others."""
    return random.standard_normal((count, TICKS)) * np.sqrt(4 / TICKS / random.chisquare(6, (count, 1)))


def quarter_hours(days):
    """From 13:00 to 16:00."""
    return pd.DatetimeIndex(
        (days.to_numpy()[:, None] + pd.timedelta_range("13h", periods=12, freq="15min").values).ravel()
    )


def share(times, seed=0, night=5.0, weekend=5.0):
    """Its gaps are so many times a bar's move: one number, or one for each bar."""
    random, apart = np.random.default_rng(seed), times.to_series().diff()
    sizes = np.select([apart > "1D", apart > "1h"], [weekend, night])
    return candles(BAR * ticks(len(times), random), times, BAR * sizes * random.standard_normal(len(times)))


def forecast(frame, first, origins, device, model=None, **reading):
    bars = bars_from_frame(frame, ReadOptions(**reading))
    return Forecaster.fitted(model or pretrained(), bars, first, device).forecast(origins).to_frame()


def hits(table, step):
    """How often the 5% stops of longs and shorts were hit."""
    rows = table[table["step"] == step].dropna()
    return np.mean([rows["actual_low"] < rows["low_q05"], rows["actual_high"] > rows["high_q95"]])


def widths(table):
    """[origins, steps]: of the 90% band, in the widths that a bar's move needs."""
    return np.log(table["q95"] / table["q05"]).to_numpy().reshape(-1, 5) / (3.29 * BAR)


TIMES = quarter_hours(pd.bdate_range("2021-01-04", periods=500))
FIRST, CLOSES = 1200, np.arange(1211, len(TIMES) - 12, 12)


@pytest.mark.parametrize("after_close", [-2, 0, 1])
def test_stops_keep_their_odds_around_the_night(device, after_close):
    table = forecast(share(TIMES), FIRST, CLOSES + after_close, device)
    assert all(0.03 < hits(table, step) < 0.08 for step in range(1, 6))
    assert_uncrossed(table)


@pytest.mark.slow
def test_closes_alone_know_the_night_too(device):
    before, after = (forecast(share(TIMES)[["close"]], FIRST, CLOSES + later, device) for later in (0, 1))
    assert 0.03 < hits(before, 1) < 0.08 and widths(after)[:, 0].mean() < 1.25


def test_each_kind_of_pause_gets_its_own_size(device):
    tables = [forecast(share(TIMES, seed, night=3, weekend=9), FIRST, CLOSES[100:], device) for seed in range(2)]
    first, friday = sum(widths(table)[:, 0] for table in tables) / 2, TIMES[CLOSES[100:]].day_of_week == 4
    assert (first[~friday].mean(), first[friday].mean()) == pytest.approx((3.2, 9), rel=0.2)


def test_a_gap_leaves_the_bars_after_it_alone(device):
    calm = share(TIMES[:1300])
    crashed = calm.mul(np.where(np.arange(1300) > CLOSES[2], 0.9, 1), axis=0)
    after = (widths(forecast(frame, FIRST, CLOSES[2] + np.arange(1, 6), device)) for frame in (calm, crashed))
    assert next(after) == pytest.approx(next(after), rel=1e-3)


def test_a_file_of_two_days_starts_from_the_usual_gap(device):
    """Its one night so far had no gap."""
    times = pd.date_range("2021-01-04", "2021-01-06", freq="5min").to_series().between_time("9:30", "15:55").index
    before, close = widths(forecast(share(times, night=0), 154, np.array([154, 155]), device))[:, 0]
    assert 4 < close / before < 8


@pytest.mark.slow
def test_a_stored_model_that_knew_no_sessions_gets_them(device):
    frame = share(TIMES)
    bars = bars_from_frame(frame).head(FIRST)
    general = pretrained()
    stored = Model.from_bytes(
        general.given(Profile.fit(bars, FIRST, general.settings.shape, plain=True)[0], bars, FIRST).to_bytes()
    )
    assert stored.profile.sessions is None and stored.fitted(bars, FIRST).digest() == stored.digest()
    before, after = (forecast(frame, FIRST, CLOSES + later, device, stored) for later in (0, 1))
    assert 0.03 < hits(before, 1) < 0.08 and widths(after)[:, 0].mean() < 1.3
    later = forecast(frame[FIRST:], 0, CLOSES[5:] - FIRST, device, stored)  # with no earlier bars to fit on
    assert widths(later)[:, 0].mean() == pytest.approx(5.1, rel=0.2)


def test_sessions_are_saved_with_a_model():
    model = pretrained().fitted(bars_from_frame(share(TIMES[:300])), 300)
    assert Model.from_bytes(model.to_bytes()).profile.sessions == model.profile.sessions


def test_results_overnight_widen_the_gap(device):
    evenings = CLOSES[0] % 12 + 12 * np.arange(3, 499, 9)
    sizes = np.where(np.isin(np.arange(len(TIMES)), evenings + 1), 20, 3)
    frame = share(TIMES, night=sizes, weekend=sizes)
    frame.iloc[evenings + 1, 1:3] *= [1.004, 0.996]  # and the first bar is lively
    events = pd.DataFrame({"time": TIMES[evenings] + pd.Timedelta("1h"), "name": "Results"})
    origins = CLOSES[CLOSES > 3000]
    first = widths(forecast(frame, 3000, origins, device, events=events))[:, 0]
    due = np.isin(origins, evenings)
    assert (first[due].mean(), first[~due].mean()) == pytest.approx((20, 3.2), rel=0.35)


@pytest.mark.slow
def test_a_regular_half_day_keeps_the_odds(device):
    times = TIMES[(TIMES.day_of_week != 2) | (TIMES.hour < 14)]
    noons = np.flatnonzero((times.day_of_week == 2) & (times.minute == 45))
    table = pd.concat(forecast(share(times, seed), 600, noons[noons > 600], device) for seed in range(3))
    assert 0.03 < hits(table, 1) < 0.08


def daily(count, seed, trading, stale=False):
    """It moves 2% a day. A `stale` price goes on moving unseen while nothing is traded."""
    steps = 0.02 * ticks(count, np.random.default_rng(seed))
    unseen = np.where(trading, 0, steps.sum(axis=1)).cumsum() * stale
    gaps = np.zeros(count)
    gaps[trading] = np.diff(unseen[trading], prepend=0)
    return candles(steps * trading[:, None], pd.bdate_range("2020-01-01", periods=count), gaps)


@pytest.mark.parametrize("stale", [False, True])
@pytest.mark.parametrize("columns", [["open", "high", "low", "close"], ["close"]], ids=["candles", "closes"])
def test_stops_keep_their_odds_when_three_closes_in_four_are_unchanged(device, stale, columns):
    frame = daily(3500, 0, np.random.default_rng(1).random(3500) > 0.75, stale)[columns]
    table = forecast(frame, 2000, np.arange(2000, 3500), device)
    assert 0.03 < hits(table, 1) < 0.08 and 0.03 < hits(table, 5) < 0.08


@pytest.mark.parametrize("rows", ["flat", "missing"])
def test_stops_keep_their_odds_after_a_suspension(device, rows):
    days = np.arange(6000)
    trading = (days % 100 < 60) | (days < 800)
    frame, soon = daily(len(days), 0, trading, stale=True), (days % 100 < 10) & (days > 900)
    kept = trading | (rows == "flat")
    table = forecast(frame[kept], 800, np.flatnonzero(soon[kept]), device)
    assert 0.03 < hits(table, 1) < 0.08 and 0.03 < hits(table, 5) < 0.08


def test_a_suspended_share_keeps_its_stop(device):
    first = widths(forecast(daily(700, 0, np.arange(700) < 600), 700, np.array([599, 699]), device))[:, 0]
    assert first[1] == pytest.approx(first[0], rel=0.25)


@pytest.mark.slow
def test_bars_one_by_one_and_a_cut_or_scrambled_file_give_the_same_bits(device, monkeypatch):
    monkeypatch.setattr(sessions, "REMEMBERED", 30)  # so that a live run forgets pauses
    frame = share(TIMES[:760])
    frame.iloc[[*range(640, 670), 700]] = np.nan
    frame = frame.apply(lambda column: column.fillna(frame["close"].ffill())).drop(TIMES[[620, 621, 622, 690]])
    bars, origins = bars_from_frame(frame), np.arange(600, len(frame))
    model = pretrained().fitted(bars, 600)
    whole = Forecaster(model, bars, device).forecast(origins).prices
    live, (times, values) = Forecaster(model, bars.head(600), device), arrays(bars, model.profile.scaler.columns)
    for bar in origins:
        new = live.extend(times[bar, None], values[bar, None])
        assert (live.prices(live.frozen.infer(live.samples(new)), new) == whole[bar - 600]).all()
    for other in (frame[:681], scrambled_after(frame, 681)):
        cut = Forecaster.fitted(pretrained(), bars_from_frame(other), 600, device).forecast(origins[:81])
        assert (cut.prices == whole[:81]).all()


def test_a_general_network_learns_from_bars_as_they_are():
    """Otherwise the pretrained model's command would make other weights than those that are shipped."""
    instruments = [replace(bars_from_frame(share(TIMES[:400], seed)), name=str(seed)) for seed in range(2)]
    pooled, alone = (
        Dataset(given, TINY, Device(None), silent).instruments[0] for given in (instruments, instruments[:1])
    )
    closes = np.log(instruments[0].table["close"])
    assert pooled.sampler.profile.sessions is None and (pooled.features.log_close == closes).all()
    assert np.abs(np.diff(alone.features.log_close)).max() < 5 * BAR < closes.diff().abs().max()


def learnt(frame, first=1200):
    """[bars, 2]: of the bars after a night, as `Openings` has it at the end."""
    return Profile.fit(bars_from_frame(frame), first, Architecture())[1].gaps.openings.learnt[-1, 1]


def test_an_openings_mean_move_is_learnt_only_where_it_is_clear():
    frame = share(TIMES[:2400])
    rising = frame.mul(np.exp(BAR * (frame.index.strftime("%H:%M") == "13:15").cumsum()), axis=0)
    assert not learnt(frame)[:, 1].any()
    assert learnt(rising, first=120)[:3, 1] == pytest.approx([0, 1.2, 0], abs=0.3)


@pytest.mark.parametrize(("size", "drift"), [(1.5, 0), (0.7, 0), (1, 0.5)], ids=["livelier", "calmer", "rising"])
def test_stops_keep_their_odds_when_the_opening_changes_after_the_fit(device, size, drift):
    random, changed = np.random.default_rng(0), (np.arange(len(TIMES)) % 12 == 1) & (np.arange(len(TIMES)) > FIRST)
    steps = ticks(len(TIMES), random)
    steps[changed] = size * steps[changed] + drift / TICKS
    frame = candles(
        BAR * steps, TIMES, 5 * BAR * random.standard_normal(len(TIMES)) * (TIMES.strftime("%R") == "13:00")
    )
    rows = forecast(frame, FIRST, CLOSES[100:] + 1, device).query("step == 1")
    assert 0.03 < hits(rows, 1) < 0.08 and (rows["actual_high"] > rows["high_q95"]).mean() < 0.09


def test_each_side_of_the_gaps_comes_back_to_its_odds(device):
    """One night in eight ends in a fall of four usual gaps."""
    frame = share(TIMES)
    falls = (TIMES.strftime("%R") == "13:00") & (np.random.default_rng(1).random(len(TIMES)) < 1 / 8)
    frame = frame.mul(np.exp(-20 * BAR * falls.cumsum()), axis=0)
    rows = forecast(frame, FIRST, CLOSES[100:], device).query("step == 1")
    assert 0.03 < (rows["actual_low"] < rows["low_q05"]).mean() < 0.08
