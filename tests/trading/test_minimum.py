"""An exchange's minimum order, in backtests."""

import numpy as np
import pandas as pd
import pytest

from aceformer.config.trading import Policy
from aceformer.deals.replay import Candidate, sized
from aceformer.market.bars import Bars
from aceformer.market.instrument import Instrument, Kind
from aceformer.model.forecasts import Forecasts
from aceformer.trading.backtest import backtest
from aceformer.trading.market import Market
from aceformer.trading.signals import with_signals
from aceformer.trading.terms import Terms
from tests.trading.markets import SHAPE


def run(sides, closes=(100,) * 6, policy=None, **minimum):
    """With a stop at 80, a full position at 100 is 50 coins."""
    index = pd.date_range("2024-01-01", periods=len(closes), name="time", unit="ns")
    bars = Bars(pd.DataFrame({"close": closes, "open": closes}, index, dtype=float), index[1] - index[0])
    bars, still = with_signals(bars, 0, np.array([(side, 80, 0) for side in sides], float)), np.zeros((len(closes), 3))
    forecasts = Forecasts.from_returns(bars, np.arange(len(closes)), still, still[..., None] + 0.1 * SHAPE)
    coin = Instrument("X", Kind.COIN, "X", "USD", lot_step=1, **minimum)
    terms = Terms(policy=Policy(signal="side", **policy or {}), stated={"X": coin})
    return backtest(Market.of({"X": (bars, forecasts)}, terms), terms)


@pytest.mark.parametrize(
    ("minimum", "lots"),
    [({"min_units": 50}, [50]), ({"min_units": 51}, []), ({"min_value": 4000}, [50]), ({"min_value": 4001}, [])],
)
def test_an_entry_and_its_stop_must_both_reach_it(minimum, lots):
    result = run([1], **minimum)
    assert list(result.trades["lots"]) == lots and ("below_lot_step" in result.books["X"].waits) == (not lots)


@pytest.mark.parametrize(
    ("sides", "lots"),
    [([1, 0.8], [50]), ([1, 0.6], [20, 30]), ([1, 0.2], [50]), ([0.6, 0.8], [30]), ([0.6, 1], [30, 20])],
)
def test_a_change_of_size_and_what_it_leaves_must_reach_it(sides, lots):
    assert list(run(sides, min_units=15).trades["lots"]) == lots


@pytest.mark.parametrize("cut", [{"closes": (100, *[120] * 5)}, {"policy": {"max_risk": 0.005}}])
def test_so_must_an_entry_that_a_gap_or_a_limit_has_cut(cut):
    assert list(run([1], min_units=25, **cut).trades["lots"]) == [25]
    assert run([1], min_units=26, **cut).trades.empty


def test_and_our_size_in_a_review_of_deals():
    entries = [Candidate(at, at + 1, 0, 10, 100, 1, Policy(), min_lots=least) for at, least in ((0, 10), (5, 11))]
    assert [each[:2] for each in sized(entries, 10_000)] == [(10, "risk"), (0, "lot_step")]
