import numpy as np
import pandas as pd
import pytest

from aceformer.config.reading import ReadOptions
from aceformer.market.bars import OHLC, Reason
from aceformer.market.read.bars import bars_from_frame, read_bars
from tests.market.live.watcher import Watcher


def days(count=200, seed=0):
    """A currency's true days, from a Monday on."""
    path = (1.1 * np.exp(np.random.default_rng(seed).normal(0, 0.001, count * 24 + 1).cumsum())).round(5)
    hours = np.lib.stride_tricks.sliding_window_view(path, 25)[::24]
    prices = dict(zip(OHLC, (hours[:, 0], hours.max(axis=1), hours.min(axis=1), hours[:, -1]), strict=True))
    return pd.DataFrame(prices, pd.bdate_range("2023-01-02", periods=count, name="time", unit="ns")).assign(volume=0.0)


def as_yahoo(true):
    return true.assign(close=true["open"])


def mended(true):
    """What can be known of them: Friday's close is that of a random walk with its range, as nothing follows at once."""
    likeliest = (true["open"] + 0.815 * (true["high"] + true["low"] - 2 * true["open"])).round(5)
    return true.assign(close=true["close"].where(true.index.day_of_week < 4, likeliest))


def assert_same(got, expected):
    pd.testing.assert_frame_equal(got, expected, check_exact=True, check_freq=False)


@pytest.mark.parametrize("timeframe", [None, "W1", "MN1"])
@pytest.mark.parametrize("count", [196, 198, 200])
def test_a_file_whose_closes_are_opens_gives_the_true_bars(timeframe, count, read):
    written = as_yahoo(days(count))
    bars = read(written.assign(**{"adj close": written["close"]}).to_csv(), timeframe=timeframe)
    true = bars_from_frame(mended(days(count)), ReadOptions(timeframe=timeframe))
    assert_same(bars.closed().table, true.table.iloc[:-1])
    assert bars.unfinished.price == written["close"].iloc[-1]
    assert timeframe or bars.unfinished.reason is Reason.NO_CLOSE
    assert [(each.facts["kind"], each.facts["count"]) for each in bars.notices] == [("false_close", count)]


def test_the_fault_may_begin_and_end_within_a_file():
    true = days(400)
    table = bars_from_frame(pd.concat([true[:100], as_yahoo(true[100:300]), true[300:]])).table
    assert_same(table[:100], true[:100])
    assert_same(table[125:300], mended(true)[125:300])
    assert_same(table[325:], true[325:])


@pytest.mark.parametrize("missing", [0, 7])
def test_an_open_after_a_weekend_or_a_hole_changes_no_day_before(missing):
    written = as_yahoo(days()).drop(days().index[100 - missing // 3 : 100 + missing])
    later = written.index >= days().index[100]
    altered = written.assign(**{name: written[name].where(~later, 1.02 * written[name]) for name in OHLC})
    assert_same(bars_from_frame(altered).table[~later], bars_from_frame(written).table[~later])


def test_a_gap_past_a_days_range_remains_a_gap():
    written = as_yahoo(days())
    written.iloc[102:, :4] *= 1.02
    table = bars_from_frame(written).table
    assert_same(table[["open", "high", "low"]], written[["open", "high", "low"]])
    assert table["close"].iloc[101] == written["high"].iloc[101] < written["open"].iloc[102]


def test_fridays_close_is_unbiased_and_far_nearer_than_its_open():
    true = days(5000)
    moves, guessed = ((each["close"] - true["open"])[4:-1:5] for each in (true, bars_from_frame(as_yahoo(true)).table))
    assert np.polyfit(guessed, moves, 1)[0] == pytest.approx(1, abs=0.07) and (moves - guessed).std() < moves.std() / 2


@pytest.mark.parametrize("seed", range(5))
def test_real_closes_stay_though_the_opens_were_copied_from_them(seed):
    true = days(2000, seed)
    for written in true, true.assign(open=true["close"]), as_yahoo(true).assign(volume=5.0):
        assert_same(bars_from_frame(written).table, written)


def test_real_closes_stay_where_prices_gap_overnight_and_the_opens_were_copied():
    for seed in range(100):
        nights = np.exp(np.random.default_rng([seed, 1]).normal(0, 0.006, 200).cumsum())
        share = days(seed=seed).mul(nights, axis=0).round(5)
        assert_same(bars_from_frame(written := share.assign(open=share["close"])).table, written)


def test_a_context_never_learns_mondays_open_on_friday():
    written = as_yahoo(days())
    bars = bars_from_frame(days(seed=1), context={"other": written})
    assert list(bars.table["context:other"]) == list(written["close"])


@pytest.mark.parametrize("timeframe", [None, "W1"])
@pytest.mark.parametrize("forming", [False, True])
def test_a_followed_day_closes_as_soon_as_the_next_has_opened(forming, timeframe, tmp_path):
    true, watcher = days(52), Watcher(tmp_path / "live.csv", {"timeframe": timeframe}, forming=forming)
    whole = bars_from_frame(mended(true), watcher.options).table
    for count in range(43, 53):
        watcher.rewrite(
            pd.concat([as_yahoo(true[: count - 1]), (true if forming else as_yahoo(true))[count - 1 : count]])
        )
        weeks = (count - 1 - forming) // 5  # as in any file, a week waits for a whole row of the next
        watcher.assert_gave(whole[: weeks if timeframe else count - 1])
    watcher.poll(final=True)
    watcher.assert_gave(read_bars(watcher.path, watcher.options).table)


def test_a_wild_open_on_a_forming_line_closes_no_day(tmp_path):
    written, watcher = as_yahoo(days(50)), Watcher(tmp_path / "live.csv", forming=True)
    written.iloc[-1, :4] = 1.9
    watcher.rewrite(written)
    watcher.assert_gave(mended(days(50))[:48])
