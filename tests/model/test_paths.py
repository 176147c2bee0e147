"""Simulated paths: they agree with the forecast, keep its gaps, move together, and come from the past alone."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from aceformer.errors import AceformerError
from aceformer.evaluation.book import Book, Position
from aceformer.evaluation.shortfall import tail_losses
from aceformer.evaluation.trades import touch_chance, trade_odds
from aceformer.market.calendars import Calendar
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import QUANTILES
from aceformer.model.model import pretrained
from aceformer.model.paths import PastBars, simulate
from aceformer.trading.stops import level
from aceformer.workflows.models import Models
from aceformer.workflows.predict import predict
from tests.model import test_sessions as sessions
from tests.model.series import scrambled_after

HOURS = 24 * 60 + 12  # the last bar opens at 11:00 on a Sunday
NOISE = 2e-4 * np.random.default_rng(0).standard_t(5, (2, HOURS * 20))


def like(share):
    """Hourly bars of 20 ticks, which have this correlation with those of `like(1)`."""
    ticks = 100 * np.exp(np.append(0, [share, (1 - share**2) ** 0.5] @ NOISE).cumsum())
    ticks = sliding_window_view(ticks, 21)[::20]
    prices = {"open": ticks[:, 0], "high": ticks.max(axis=1), "low": ticks.min(axis=1), "close": ticks[:, -1]}
    return pd.DataFrame(prices, pd.date_range("2020-01-01", periods=HOURS, freq="h", name="time"))


def by_day(frame):
    return frame[(frame.index.hour >= 9) & (frame.index.hour < 16)]


FRAMES = {
    "whole": like(1),
    "alike": like(0.8),
    "by day": by_day(like(1)),
    "at night": by_day(like(1))[:-3],
    "young": like(1)[-150:],
    "closes": like(1)[["close"]],
}


@pytest.fixture(scope="module")
def made(device):
    bars = {name: bars_from_frame(frame) for name, frame in FRAMES.items()}
    return predict(bars, Models(pretrained()), device, simulating=bars)


def moves(paths):
    return np.diff(np.log(paths.close), prepend=np.log(paths.start))


def correlation(one, other):
    return np.corrcoef(one, other)[0, 1]


@pytest.mark.parametrize("symbol", ["whole", "at night", "young", "closes"])
def test_the_paths_are_bars_with_the_forecasts_quantiles(made, symbol):
    forecasts = made.symbols[symbol].forecasts
    prices = (forecasts.with_wicks() if symbol == "closes" else forecasts).prices[0, :, 1:]
    for paths in (made.paths(symbol), made.joint_paths(FRAMES)[symbol]):
        assert (paths.low <= np.minimum(paths.open, paths.close)).all()
        assert (paths.high >= np.maximum(paths.open, paths.close)).all()
        highs, lows = np.maximum.accumulate(paths.high, axis=1), np.minimum.accumulate(paths.low, axis=1)
        for (outcome, odds), price in zip(QUANTILES, prices.T, strict=True):
            below = {"close": paths.close, "high": highs, "low": lows}[outcome] < price
            allowed = 0.001 if outcome == "close" else 0.01
            assert (abs(below.mean(axis=0) - odds) <= allowed).all(), (outcome, odds)
        for way in (-1, 1):
            for odds in (0.45, 0.3, 0.2, 0.07, 0.03):
                assert touch_chance(paths, level(prices[-1], way, odds)) == pytest.approx(odds, abs=0.01)
            tails = Book.of({symbol: paths}, [Position(symbol, way / paths.start)]).tails()
            assert tails == pytest.approx(tail_losses(prices[-1], paths.start, way), rel=0.01)
        assert np.log(paths.close).std(axis=0) == pytest.approx(forecasts.volatility[0], rel=0.05)


def test_the_tails_hold_where_a_gap_follows_some_bars(made):
    paths, prices = made.paths("by day"), made.symbols["by day"].forecasts.last_prices[0, 1:]
    for way, odds in product((-1, 1), (0.25, 0.1, 0.05, 0.01)):
        assert touch_chance(paths, level(prices, way, odds)) == pytest.approx(odds, abs=0.01)


def test_a_stop_is_jumped_over_the_night_and_not_by_day(made):
    def slippage(symbol):
        paths = made.paths(symbol)
        stop = np.quantile(paths.low[:, 0], 0.25)
        return (stop - trade_odds(paths, 1, stop, None).stop_fill) / (paths.start - stop)

    assert slippage("whole") < 0.05 and slippage("at night") > 0.3
    for symbol, step in (("at night", 0), ("by day", 4)):
        paths = made.paths(symbol)
        gaps = np.log(paths.open / np.column_stack([np.full(len(paths), paths.start), paths.close[:, :-1]]))
        assert gaps[:, step].std() > 0.8 * moves(paths)[:, step].std()
        assert np.delete(gaps, step, axis=1).std() < 0.1 * gaps[:, step].std()


def stopped(frame, device, name="A"):
    """The odds of stops at the closes' usual move in 5 bars, and by what share of that they are jumped on average."""
    bars = replace(bars_from_frame(frame), name=name)
    paths = predict({name: bars}, Models(pretrained()), device, simulating={name}).paths(name)
    away = paths.start * np.log(frame["close"]).diff(5).std()
    ends = {way: trade_odds(paths, way, paths.start - way * away, None) for way in (1, -1)}
    return np.mean([(own.stop_first, way * (paths.start - own.stop_fill) / away - 1) for way, own in ends.items()], 0)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [["close"], ["high", "low", "close"]], ids=["closes", "no opens"])
@pytest.mark.parametrize("moment", ["daily", "before the night", "in the afternoon"])
def test_a_file_without_opens_loses_as_much_to_gaps_as_with_them(device, moment, columns):
    random, days = np.random.default_rng(0), pd.bdate_range("2020", periods=1500)
    frame = {
        "daily": sessions.candles(0.01 * sessions.ticks(1500, random), days, 0.005 * random.standard_t(4, 1500)),
        "before the night": sessions.share(sessions.TIMES[:2400]),
        "in the afternoon": sessions.share(sessions.TIMES[:2398]),
    }[moment]
    (odds, jump), (own_odds, own_jump) = stopped(frame, device), stopped(frame[columns], device)
    assert jump > 0.02 and 0.65 < own_jump / jump < 1.5
    # Without opens the forecast gives the night some of a bar's wicks, so its stops seem nearer.
    assert -0.03 < own_odds - odds < (0.15 if moment == "in the afternoon" else 0.08)


@pytest.mark.slow
def test_closes_of_a_market_that_trades_all_night_hardly_jump(device):
    steps = 0.01 * sessions.ticks(600, np.random.default_rng(0))
    for name, dates in (("EURUSD", pd.bdate_range), ("data", pd.date_range)):
        assert 0 < stopped(sessions.candles(steps, dates("2020", periods=600))[["close"]], device, name)[1] < 0.01


def test_symbols_move_together_in_the_hours_that_they_share(made):
    joint = {symbol: moves(paths) for symbol, paths in made.joint_paths(["whole", "alike", "by day", "young"]).items()}
    assert correlation(joint["whole"].sum(axis=1), joint["alike"].sum(axis=1)) == pytest.approx(0.8, abs=0.05)
    for step in range(4):
        assert min(correlation(joint["whole"][:, step], joint[name][:, step]) for name in ("by day", "young")) > 0.85
    # The night's gap holds the hour that the other market goes on trading in, and the next morning does not.
    paths = made.joint_paths(["whole", "by day"])
    night, other = paths["by day"], moves(paths["whole"])[:, 4]
    assert correlation(np.log(night.open[:, 4] / night.close[:, 3]), other) > 0.5
    assert abs(correlation(np.log(night.close[:, 4] / night.open[:, 4]), other)) < 0.1


def test_a_file_that_ends_early_still_moves_with_the_others(made):
    whole = made.symbols["whole"].path_inputs
    day = pd.Timedelta(days=1)
    stale = replace(
        whole, times=whole.times - day.value, past=whole.past.until(np.datetime64(FRAMES["whole"].index[-25]))
    )
    paths = simulate({"whole": whole, "stale": stale})
    assert Book.of(paths, [Position("whole", 1), Position("stale", -1)]).tails()["es_99"] == 0
    assert (paths["whole"].times - paths["stale"].times == day).all()


def test_a_trades_odds_hardly_change_with_the_company(made):
    alone, joint = made.paths("whole"), made.joint_paths(FRAMES)["whole"]
    stop, target = np.quantile(alone.low.min(axis=1), 0.5), np.quantile(alone.high.max(axis=1), 0.7)
    assert trade_odds(joint, 1, stop, target)[:3] == pytest.approx(trade_odds(alone, 1, stop, target)[:3], abs=0.02)


def test_a_seed_gives_its_own_paths_and_few_are_some_of_many(made):
    usual, few, other = (made.joint_paths(["whole"], *given)["whole"] for given in [(), (7, 0), (7, 1)])
    assert np.array_equal(few.low, usual.low[:7]) and not np.array_equal(few.low, other.low)
    assert len(np.unique(made.joint_paths(["young"], 10_001)["young"].close[:, 0])) == 10_001


def test_later_bars_change_no_earlier_one(device):
    frame, pasts = FRAMES["by day"], []
    for own in (frame, scrambled_after(frame, 300)):
        forecaster = Forecaster.fitted(pretrained(), bars_from_frame(own), 200, device)
        pasts.append(PastBars.of(forecaster, 0).until(frame.index.to_numpy()[299]))
    assert pasts[0].times[-1] == frame.index[299].value and np.array_equal(pasts[0].moves, pasts[1].moves)


def test_what_cannot_be_simulated_is_refused(made):
    whole = made.symbols["whole"].path_inputs
    with pytest.raises(AceformerError, match=r"A has H1 bars and B has H4.* Add --timeframe H4"):
        simulate({"A": whole, "B": replace(whole, timeframe=4 * whole.timeframe)})
    with pytest.raises(AceformerError, match="A has too few bars"):
        simulate({"A": replace(whole, past=whole.past.until(FRAMES["whole"].index.to_numpy()[70]))})


def test_results_that_are_due_come_as_a_gap_between_daily_bars(device):
    random, days = np.random.default_rng(0), pd.bdate_range("2020", periods=902, name="time")
    ticks = 0.003 * random.standard_normal((900, 16))
    ticks[:, 0] *= np.where(np.arange(900) % 30 == 1, 20, 2)  # the night's
    ticks = 100 * np.exp(ticks.cumsum().reshape(ticks.shape))
    prices = {"open": ticks[:, 0], "high": ticks.max(axis=1), "low": ticks.min(axis=1), "close": ticks[:, -1]}
    news = Calendar(days[1::30].to_numpy("M8[ns]").view(np.int64), np.full(31, "Results"))
    bars = replace(bars_from_frame(pd.DataFrame(prices, days[:900])), events=news)
    paths = predict({"A": bars}, Models(pretrained()), device, simulating={"A"}).paths("A")
    gaps = np.log(paths.open[:, 1:] / paths.close[:, :-1]).std(axis=0)
    assert gaps[0] > 4 * gaps[2] and gaps[0] > 0.75 * moves(paths)[:, 1].std()
