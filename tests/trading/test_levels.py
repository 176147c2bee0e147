"""A strategy's own stops and targets: the orders that they give, and the trades, which backtesting.py must match."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aceformer.config.reading import ReadOptions
from aceformer.config.trading import Costs, Policy
from aceformer.errors import AceformerError
from aceformer.evaluation.attribution import foresight, levels_foresight
from aceformer.market.bars import OHLC, OWN_LEVELS, STOP, TARGET, Bars
from aceformer.market.read.bars import bars_from_frame, read_bars
from aceformer.model.forecasts import Forecasts
from aceformer.notices import Code
from aceformer.report import accounts
from aceformer.report.page import render_report
from aceformer.trading.market import Market
from aceformer.trading.signals import SignalFunction, with_signals
from tests.trading.markets import SHAPE, assessed, guesses, random_walk, terms_of, traded

DATA = Path(__file__).parents[2] / "data"
OWN = Policy(signal="side", leverage=1000, lot_step=1)
COLUMNS = ReadOptions(signal="side", stop_column="sl", target_column="tp")
NAN = math.nan


def run(closes, answers, costs=None, **policy):
    """Of bars that are one price each, and a side, a stop and a target for the first of them."""
    index = pd.date_range("2024-01-01", periods=len(closes), name="time", unit="ns")
    bars = Bars(pd.DataFrame({"close": closes}, index, dtype=float), index[1] - index[0])
    bars, still = with_signals(bars, 0, np.array(answers, float)), np.zeros((len(closes), 3))
    forecasts = Forecasts.from_returns(bars, np.arange(len(closes)), still, still[..., None] + 0.1 * SHAPE)
    return traded(bars, forecasts, costs, replace(OWN, **policy))


def sample(name, count):
    return read_bars(DATA / name, ReadOptions(adjusted=False)).table[["open", "high", "low", "close"]][:count]


def bracket(table, stop=1.0, target=1.5, digits=5):
    """A cross of two means, with levels so many average ranges from the close."""
    close, way = table["close"], (table["high"] - table["low"]).rolling(14).mean()
    side = np.sign(close.rolling(12).mean() - close.rolling(48).mean()).fillna(0)
    levels = {"sl": close - side * stop * way, "tp": close + side * target * way}
    return table.assign(side=side, **{name: prices.round(digits) for name, prices in levels.items()})


def listing_of(table):
    bars = bars_from_frame(table, COLUMNS)
    return Market.of({"data": (bars, guesses(bars, 100))}, terms_of()).listings["data"]


@pytest.mark.parametrize(("side", "stop", "target", "lots"), [(1, 96, 110, 222), (-1, 104, 90, 250)])
def test_the_size_comes_from_the_own_stop_and_a_shorts_levels_are_asks(side, stop, target, lots):
    """The long is bought at 100.5 and the short sold at 100, and 1% of the account is 1,000."""
    order = run([100] * 3, [(side, stop, target)], Costs(spread=0.5)).orders.iloc[0]
    assert (order.stop_loss, order.take_profit, order.lots) == (stop, target, lots)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((1, 0, 110), "missing_stop"),
        ((1, 101, 110), "wrong_levels"),
        ((1, 100, 110), "wrong_levels"),
        ((1, 100 - 1e-12, 110), "wrong_levels"),
        ((1, -4, 110), "wrong_levels"),
        ((1, 2, 110), "wrong_levels"),  # a distance
        ((1, 30, 110), "wrong_levels"),
        ((-1, 350, 90), "wrong_levels"),
        ((1, 96, 99), "wrong_levels"),
        ((1, NAN, 99), "wrong_levels"),
        ((-1, 96, 90), "wrong_levels"),
        ((-1, 100.4, 90), "wrong_levels"),  # within the spread
        ((-1, 2500, 90), "wrong_levels"),
        ((-1, 104, -3), "wrong_levels"),
    ],
)
def test_bad_levels_open_nothing(answer, reason):
    result = run([100] * 3, [answer], Costs(spread=0.5))
    assert result.orders.empty and result.books["data"].waits == {reason: 1, "no_signal": 2}


@pytest.mark.parametrize("answer", [(1, 34, 110), (-1, 300, 90)])
def test_a_stop_within_three_times_the_price_is_a_price(answer):
    assert run([100] * 3, [answer]).orders.iloc[0].stop_loss == answer[1]


def test_a_reversal_with_bad_levels_still_closes():
    result = run([100] * 4, [(1, 96, 0), (-1, 96, 0), (-1, 0, 0)])
    assert result.orders["action"].tolist() == ["open", "close"] and result.trades["exit_reason"].item() == "reversal"


def test_a_level_that_is_not_given_is_the_policys():
    ours = run([100] * 3, [(1, NAN, NAN)], target_odds=0.1).orders.iloc[0]
    for answer, levels in {(1, NAN, 105): (ours.stop_loss, 105), (1, 96, 0): (96, ours.take_profit)}.items():
        order = run([100] * 3, [answer], target_odds=0.1).orders.iloc[0]
        assert (order.stop_loss, order.take_profit) == levels
    assert run([100] * 3, [(1, 96, 0)]).orders["take_profit"].isna().all()


@pytest.mark.parametrize(("trail", "stops"), [(False, [96]), (True, [96, 98, 99])])
def test_later_stops_move_a_position_only_with_trail_and_only_to_tighten_it(trail, stops):
    answers = [(1, stop, target) for stop, target in [(96, 110), (98, 120), (97, 0), (0, 0), (101, 110), (99, 50)]]
    orders = run([100] * 7, answers, trail=trail).orders.query("action != 'close'")
    assert orders["stop_loss"].tolist() == stops and set(orders["take_profit"]) == {110}


def test_a_share_changes_the_lots_on_a_row_without_a_stop():
    orders = run([100] * 4, [(1, 96, 0), (0.5, 0, 0), (1, 0, 0)]).orders
    assert orders["lots"].tolist() == [250, 125, 250, 0] and set(orders["stop_loss"].dropna()) == {96}


def test_after_a_stop_only_a_row_with_a_new_one_enters_again_and_it_need_not_rest():
    result = run([100, 100, 95, 95, 95, 95], [(1, 96, 0), (1, 0, 0), (1, 0, 0), (1, 90, 0), (1, 0, 0), (1, 0, 0)])
    assert result.trades["entry_time"].dt.day.tolist() == [2, 5]


def test_a_function_may_return_levels_and_none_differs_from_nan():
    answers = iter([1, ("sell", 104, 90.5), [1, 96], (1, None, np.float32(110)), (1, NAN, math.inf), (None, 0, 0)])
    function = SignalFunction(lambda past: next(answers), "EURUSD", (bars := random_walk(10)).head(4))
    expected = [(1, NAN, NAN), (-1, 104, 90.5), (1, 96, NAN), (1, NAN, 110), (1, 0, 0), (NAN, 0, 0)]
    np.testing.assert_array_equal(function.extend(bars.part(4)), expected)


@pytest.mark.parametrize(
    ("answer", "said"),
    [((1,), "a tuple of 1"), ((1, "25pips"), "'25pips' as its stop"), ((1, 9, True), "True as its target")],
)
def test_a_function_that_gives_no_price_is_named_with_the_time(answer, said):
    function = SignalFunction(lambda past: answer, "EURUSD", (bars := random_walk(5)).head(4))
    with pytest.raises(AceformerError, match=f"The strategy gave {said} at 2001-01-05"):
        function.extend(bars.part(4))


def test_an_empty_level_is_never_the_row_aboves_but_a_longer_bar_has_the_last_within_it(tmp_path):
    table = random_walk(6, freq="h").table.assign(side=1, sl=[96, "", "-", 97, "", ""], tp=["", "", 0, "", "", 110])
    table.to_csv(file := tmp_path / "bars.csv")
    assert read_bars(file, COLUMNS).table[STOP].tolist() == [96, 0, 0, 97, 0, 0]
    longer = read_bars(file, replace(COLUMNS, timeframe="H2")).table
    assert longer[list(OWN_LEVELS)].to_numpy().tolist() == [[96, 0], [97, 0], [0, 110]]
    for cell in ("1.5%", "25 pips"):
        table.assign(sl=cell).to_csv(file)
        with pytest.raises(AceformerError, match=f"line 2: 'sl' is '{cell}', not a number. Write a price"):
            read_bars(file, COLUMNS)


def test_levels_are_adjusted_with_their_bars_and_may_be_the_bars_own_low():
    table = pd.read_csv(DATA / "IBM_D1.csv", nrows=300).assign(side=1)
    bars = bars_from_frame(table, replace(COLUMNS, stop_column="low", target_column="High"))
    assert bars.table["low"].iloc[0] < table["Low"].iloc[0] and bars.extras == ()
    np.testing.assert_array_equal(bars.table[[STOP, TARGET]], bars.table[["low", "high"]])
    assert bars.as_traded().table[STOP].tolist() == table["Low"].tolist()


@pytest.fixture(scope="module")
def result():
    table = bracket(sample("GBPUSD_H1.csv", 500))
    turns = table.index[(table["side"].diff() != 0) & (table.index > table.index[300])]
    table.loc[turns[0], "sl"] = NAN
    table.loc[turns[1], ["sl", "tp"]] = table.loc[turns[1], ["tp", "sl"]].to_numpy()
    bars = bars_from_frame(table, COLUMNS)
    return assessed(bars, guesses(bars, 300, volatility=0.001), 300, policy=replace(OWN, stop_column="sl")), turns


@pytest.mark.slow
def test_the_report_sets_own_stops_beside_the_others(result):
    summary, trades = result[0].summary, result[0].trades
    header, profit, *_, way, reached, stopped = accounts.stops_table(summary)
    assert header == ["", "Your stops (this run)", "Forecast stops", "ATR stops", "No stops"]
    assert profit[1] == f"{trades['profit'].sum():,.2f}" and len(set(profit[1:])) == 4
    exits = trades["exit_reason"].value_counts()
    assert (stopped[1], stopped[4], reached[1]) == (str(exits["stop_loss"]), "0", str(exits["take_profit"]))
    assert int(reached[4]) > 0, "the others keep the targets"
    assert (way[2], way[4]) == ("0.44%", "–")  # 1.96 times the volatility of five bars
    assert summary["stops"]["kinds"]["own"]["trading"]["stop_distance"] == pytest.approx(0.002, rel=0.3)
    assert "Your stops (this run)" in render_report(summary, result[0]._evidence)


@pytest.mark.slow
def test_refused_entries_are_counted_and_the_first_is_named(result):
    facts, turns = {notice.code: notice.facts for notice in result[0].notices}, result[1]
    assert facts[Code.STOPS_MISSING] == {"count": 1, "time": str(turns[0])}
    assert (facts[Code.WRONG_LEVELS]["count"], facts[Code.WRONG_LEVELS]["time"]) == (1, str(turns[1]))


@pytest.mark.parametrize("leak", ["stop", "target", "both, of five bars"])
def test_levels_that_know_later_bars_are_found_out_where_the_signal_is_not(leak):
    table, span = bracket(sample("GBPUSD_H1.csv", 500)), 5 if "five" in leak else 1
    low, high = table["low"].rolling(span).min().shift(-span), table["high"].rolling(span).max().shift(-span)
    long = table["side"] > 0
    known = {"sl": (low - 1e-4).where(long, high + 1e-4), "tp": high.where(long, low)}
    assert levels_foresight(listing_of(table)) is None
    listing = listing_of(table.assign(**{"stop": {"sl": known["sl"]}, "target": {"tp": known["tp"]}}.get(leak, known)))
    assert levels_foresight(listing) > 10 and foresight(listing) is None


@pytest.mark.slow
def test_such_levels_undo_the_verdict():
    table = bracket(sample("GBPUSD_H1.csv", 500))
    bars = bars_from_frame(table.assign(tp=table["high"].where(table["side"] > 0, table["low"]).shift(-1)), COLUMNS)
    result = assessed(bars, guesses(bars, 200, volatility=0.001), 200, Costs(spread=1e-5), OWN)
    codes = {notice.code for notice in result.notices}
    assert codes & {Code.SUSPECT_LEVELS, Code.SUSPECT_SIGNAL} == {Code.SUSPECT_LEVELS}
    assert result.summary["verdict"]["rating"] == "may_leak"


def test_altering_later_bars_and_levels_changes_no_earlier_order_or_equity():
    table, cut, runs = bracket(sample("GBPUSD_H1.csv", 400)), 300, []
    altered = pd.concat([table[:cut], bracket(table[::-1].set_axis(table.index), stop=0.3, target=3)[cut:]])
    for own in (table, altered):
        bars = bars_from_frame(own, COLUMNS)
        made = traded(bars, guesses(bars, 100), Costs(spread=1e-4), replace(OWN, trail=True, daily_loss=0.01))
        last = table.index[cut - 1]
        orders, trades = made.orders[made.orders["time"] <= last], made.trades[made.trades["exit_time"] <= last]
        runs.append((orders, trades, made.equity[:last], pd.Series(made.lowest[: cut - 100]), made.equity))
    assert [one.equals(other) for one, other in zip(*runs, strict=True)] == [True, True, True, True, False]
    assert len(runs[0][1]) > 20


@pytest.mark.slow
@pytest.mark.parametrize(("name", "digits"), [("IBM_D1.csv", 2), ("GBPUSD_H1.csv", 5), ("USDJPY_H1.csv", 3)])
def test_the_trades_are_those_of_backtesting_py(name, digits):
    """It is given our lots, as it cannot cut an order at the open. It has no bids and asks, so the cost is a fee."""
    from backtesting import Backtest, Strategy

    table, first, fee = bracket(sample(name, 3000), 0.6, 0.8, digits), 100, 1e-5
    table.loc[table.index[-2:], "side"] = 0  # the two end an open position in different ways
    bars = bars_from_frame(table, COLUMNS)
    run = traded(bars, guesses(bars, first), Costs(fee=fee, lot_size=1), replace(OWN, risk=0.002))
    ours, lots = run.trades, run.trades.set_index("entry_time")["lots"]

    class Bracket(Strategy):
        def init(self):
            self.following = dict(zip(table.index, table.index[1:], strict=False))

        def next(self):
            side, size = self.data.side[-1], lots.get(self.following.get(self.data.index[-1]), 1)
            if np.sign(self.position.size) != side:
                self.position.close()
                if side:
                    (self.buy if side > 0 else self.sell)(size=size, sl=self.data.sl[-1], tp=self.data.tp[-1])

    named = table[first - 1 :].rename(columns={column: column.capitalize() for column in OHLC})
    theirs = Backtest(named, Bracket, cash=1e5, commission=fee, margin=1e-3).run()["_trades"]

    # A broker refuses an order whose stop or target the open has passed. backtesting.py opens it and closes it again.
    side, given = np.sign(theirs["Size"]), table.shift().loc[theirs["EntryTime"]].set_axis(theirs.index)
    overtaken = (side * (theirs["EntryPrice"] - given["sl"]) <= 0) | (side * (theirs["EntryPrice"] - given["tp"]) >= 0)
    assert overtaken.sum() == run.books["data"].waits["gap"]
    assert (theirs["ExitTime"] == theirs["EntryTime"])[overtaken].all()
    theirs, given, side = (part[~overtaken].reset_index(drop=True) for part in (theirs, given, side))

    assert ours["entry_time"].tolist() == theirs["EntryTime"].tolist()
    assert ours["exit_time"].tolist() == theirs["ExitTime"].tolist()
    assert (ours["lots"] * np.where(ours["side"] == "long", 1, -1)).tolist() == theirs["Size"].tolist()
    assert ours["entry_price"].tolist() == theirs["EntryPrice"].tolist()

    # A bar that opens beyond the target has reached that first. backtesting.py takes the stop, if that is touched.
    last = table.loc[ours["exit_time"]].set_axis(ours.index)
    reach, start = last[["low", "high"]].mul(side, axis=0), side * last["open"]
    both = (reach.min(axis=1) <= side * given["sl"]) & (reach.max(axis=1) >= side * given["tp"])
    both &= ours["exit_reason"].isin(["stop_loss", "take_profit"])
    target_first = both & (start >= side * given["tp"])
    assert (ours["exit_price"] == last["open"])[target_first].all() and target_first.sum() <= 2
    np.testing.assert_allclose(ours["exit_price"][~target_first], theirs["ExitPrice"][~target_first], rtol=1e-12)
    np.testing.assert_allclose(ours["profit"][~target_first], theirs["PnL"][~target_first], atol=1e-6)

    gaps = (start < side * given["sl"]) | (start > side * given["tp"])
    assert len(ours) > 1000 and set(side[both]) == {1, -1} and gaps.any()
    assert set(ours["exit_reason"]) >= {"stop_loss", "take_profit", "reversal"}
