"""One trade's odds and a book's losses, on paths whose truth is known."""

import math

import numpy as np
import pandas as pd
import pytest

from aceformer.evaluation.book import Book, Position
from aceformer.evaluation.trades import touch_chance, trade_odds
from aceformer.model.paths import Paths

COUNT, STEPS, TICKS = 4000, 3, 100


def paths_of(opens, highs, lows, closes, first="2024-01-02 10:00"):
    times = pd.date_range(first, periods=np.shape(closes)[1], freq="h").to_numpy("M8[ns]")
    return Paths(100.0, times, times, *(np.array(each, float) for each in (opens, highs, lows, closes)))


def by_hand(*paths, **more):
    """Each path is a list of (open, high, low, close)."""
    return paths_of(*np.array(paths).transpose(2, 0, 1), **more)


def walk(seed):
    """[paths, ticks] in steps of 0.1 from 100, so that a bar's deviation is 1 and no level is jumped."""
    return np.round(100 + 0.1 * np.random.default_rng(seed).choice([-1, 1], (COUNT, STEPS * TICKS)).cumsum(axis=1), 6)


def bars_of(ticks):
    ticks = ticks.reshape(COUNT, STEPS, TICKS)
    opens = np.column_stack([np.full(COUNT, 100), ticks[:, :-1, -1]])
    return paths_of(opens, np.maximum(ticks.max(axis=2), opens), np.minimum(ticks.min(axis=2), opens), ticks[..., -1])


def first(reached):
    return np.where(reached.any(axis=1), reached.argmax(axis=1), reached.shape[1])


WALK = walk(0)
BARS = bars_of(WALK)


@pytest.mark.parametrize(
    ("entry", "stop", "target"),
    [(100, 99.9, 100.3), (100, 99.6, 100.8), (100, 98, 101), (99.6, 99.4, 100), (99.5, 98.5, 101), (100.4, 100.1, 101)],
)
def test_the_odds_from_bars_are_those_from_their_ticks_even_where_one_bar_holds_every_level(entry, stop, target):
    filled = first(entry == WALK) if entry != 100 else np.zeros(COUNT)
    since, fills = np.arange(WALK.shape[1]) >= filled[:, None], filled < WALK.shape[1]
    stopped, won = first(since & (stop >= WALK))[fills], first(since & (target <= WALK))[fills]
    odds = trade_odds(BARS, 1, stop, target, entry=entry)
    assert odds[:2] == pytest.approx([np.mean(won < stopped), np.mean(stopped < won)], abs=0.025)
    assert sum(odds[:3]) == pytest.approx(1) and odds.entry_odds == fills.mean()
    assert odds.stop_fill == pytest.approx(stop)
    short = trade_odds(BARS, -1, target, stop, entry=entry)
    assert (short.stop_first, short.target_first) == odds[:2]


def test_a_short_is_closed_at_the_ask_and_a_long_opened_at_it():
    paths = by_hand([(100, 100.9, 99.1, 100)], [(100, 100.1, 98.7, 100)])
    assert trade_odds(paths, -1, 101, 99)[:3] == (0.5, 0, 0.5)
    assert trade_odds(paths, -1, 101, 99, spread=0.2) == (0.5, 0.5, 0, 1, 101)
    assert trade_odds(paths, -1, 101, 99, spread=0.4)[:3] == (0, 0.5, 0.5)
    assert [trade_odds(paths, 1, 90, None, spread, entry=99.2).entry_odds for spread in (0, 0.2)] == [1, 0.5]
    assert trade_odds(paths, 1, 99, None, 0.2, entry=100.2) == trade_odds(paths, 1, 99, None, 0.2)


def test_a_gap_fills_at_the_open_and_settles_which_came_first():
    calm = (100, 100.5, 99.5, 100)
    paths = by_hand([calm, (95, 103, 94, 102)], [calm, (100, 100, 97, 98)], [calm, (104, 104, 90, 91)], [calm, calm])
    assert trade_odds(paths, 1, 99, 102) == (0.25, 0.5, 0.25, 1, 97)
    assert Book.of({"A": paths}, [Position("A", 10, 99, 102)]).profits.tolist() == [[-50, -10, 40, 0]]
    assert Book.of({"A": paths}, [Position("A", 1, entry=99)]).profits.tolist() == [[7, -1, -8, 0]]
    assert [touch_chance(paths, price) for price in (100, 99.5, 96, 103.5, 105)] == [1, 1, 0.5, 0.25, 0]


def test_a_gap_through_the_entry_adds_to_the_loss_at_the_stop_and_never_lessens_it():
    paths = by_hand([(103, 103, 98, 98)], [(100, 101.5, 100, 101)])
    assert trade_odds(paths, 1, 99, None, entry=101).stop_fill == 97  # bought 2 too dear
    assert trade_odds(paths, 1, 99, None, 0.5, entry=101).stop_fill == 96.5
    assert trade_odds(by_hand([(97, 102, 97, 102)]), -1, 101, None, 0.5, entry=99).stop_fill == 103
    assert trade_odds(by_hand([(98, 98, 96, 96)]), 1, 97, None, entry=99).stop_fill == 97


def test_an_order_that_never_fills_has_no_odds_and_risks_nothing():
    odds = trade_odds(BARS, 1, 40, 60, entry=50)
    assert odds.entry_odds == 0 and odds.stop_fill == 40 and all(map(math.isnan, odds[:3]))
    book = Book.of({"A": BARS}, [Position("A", 1, 40, 60, entry=50)])
    assert not any(book.tails().values()) and book.loss_odds(0.01) == 0


def test_a_position_and_its_exact_hedge_risk_nothing():
    for long, short in [((None, None), (None, None)), ((99.7, 100.5), (100.5, 99.7))]:
        book = Book.of({"A": BARS}, [Position("A", 0.3, *long), *[Position("A", -0.1, *short)] * 3])
        assert not any(book.tails().values()) and not book.shares().any() and book.loss_odds(1e-6) == 0
        assert book.tails(0)["var_95"] > 0.08
    assert Book.of({"A": BARS, "B": BARS}, [Position("A", 1), Position("B", -1)]).loss_odds(1e-6) == 0


def test_a_stop_caps_the_loss_and_the_shares_add_up():
    other = bars_of(walk(1))
    book = Book.of({"A": BARS, "B": other}, [Position("A", 2, stop=99), Position("B", 3), Position("B", -1)])
    assert book.tails(0) == pytest.approx(dict.fromkeys(["var_95", "es_95", "var_99", "es_99"], 2))
    assert book.tails(1)["var_95"] == pytest.approx(3 * 1.645 * STEPS**0.5, abs=3 * 0.2)  # the closes' grid
    shares = book.shares()
    assert shares.sum() == pytest.approx(1) and shares[1] == pytest.approx(-3 * shares[2]) and shares[0] > 0


@pytest.mark.parametrize("units", [(1,), (-1,), (1, 1), (1, -1, 1, 2)])
def test_the_chance_of_a_loss_counts_the_prices_within_bars(units):
    common = np.diff(WALK, prepend=100)
    ticks = [100 + (0.6 * common + 0.8 * np.diff(walk(n + 1), prepend=100)).cumsum(axis=1) for n in range(len(units))]
    paths = {str(number): bars_of(own) for number, own in enumerate(ticks)}
    book = Book.of(paths, [Position(str(number), own) for number, own in enumerate(units)])
    profits = np.tensordot(units, np.array(ticks) - 100, 1)
    for odds in (0.3, 0.05):
        assert book.loss_odds(-np.quantile(profits.min(axis=1), odds)) == pytest.approx(odds, rel=0.15)


def test_a_daily_limit_starts_anew_at_midnight():
    slide, dip = [(100, 100, 97, 97), (97, 97, 94, 94)], [(100, 108, 100, 108), (108, 108, 102, 107)]
    one, two = (
        Book.of({"A": by_hand(slide, dip, first=time)}, [Position("A", 1)])
        for time in ("2024-01-02 10:00", "2024-01-02 23:00")
    )
    assert one.loss_odds(5) == two.loss_odds(5) == 0.5
    assert (one.daily_loss_odds(0.05, 100), two.daily_loss_odds(0.05, 100)) == (0.5, 0.5)
    assert (one.daily_loss_odds(0.058, 100), two.daily_loss_odds(0.058, 100)) == (0.5, 0)
    assert [two.daily_loss_odds(0.058, 100, day_start) for day_start in (104, 107)] == [0.5, 1]
