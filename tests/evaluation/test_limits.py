"""Whether --daily-loss and --min-equity were passed, at closes and within bars."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aceformer.config.trading import Policy
from aceformer.evaluation.limits import limit_figures
from aceformer.market.bars import Bars
from aceformer.notices import Code
from aceformer.report import accounts
from aceformer.report.notices import say_all
from aceformer.report.page import render_report
from aceformer.report.terminal.verdict import print_verdict
from aceformer.trading.backtest import backtest
from aceformer.trading.market import Market
from aceformer.trading.signals import with_signals
from aceformer.workflows.caveats import limit_caveats
from tests.trading.markets import assessed, guesses, random_walk, terms_of

# With a stop 20 away, a position is 1,000 units, and each 1 in the price is 1% of the account.
POLICY = Policy(signal="side", risk=0.2, max_risk=1, leverage=30, daily_loss=0.05, min_equity=93_000)


def symbol(side=1, **changes):
    """Four days of four bars at 100. A change such as `low={5: 94}` is by the bars' numbers."""
    index = pd.date_range("2024-01-01", periods=16, freq="6h", name="time", unit="ns")
    table = pd.DataFrame(100.0, index, ["open", "high", "low", "close"])
    for column, prices in changes.items():
        table.loc[index[list(prices)], column] = list(prices.values())
    table = table.assign(high=table.max(axis=1), low=table.min(axis=1))
    bars = with_signals(Bars(table, index[1] - index[0]), 0, np.tile([side, 100 - 20 * side, 0], (16, 1)))
    return bars, guesses(bars, 0)


def figures(*symbols, policy=POLICY):
    terms = terms_of(policy=policy)
    return limit_figures(backtest(Market.of(dict(zip("AB", symbols, strict=False)), terms), terms), policy)


@pytest.mark.parametrize("market", [symbol(low={5: 94, 6: 94.5, 13: 92}), symbol(-1, high={5: 106, 6: 105.5, 13: 108})])
def test_a_wick_passes_a_limit_that_no_close_does(market):
    limits = figures(market)
    assert limits["daily_loss"] == {
        **{"limit": 0.05, "passed": True, "first": "2024-01-02T06:00:00", "days": 2, "days_at_a_close": 0},
        **{"worst_day": "2024-01-04", "worst_loss": 0.08, "worst_loss_money": 8000},
    }
    assert say_all(limit_caveats(limits)) == [
        "--min-equity 93,000 was passed on 2024-01-04 06:00. The lowest equity was 92,000.00.",
        "--daily-loss 5% was passed on 2 days (2 of them only within a bar), first on 2024-01-02 06:00. The worst, "
        "2024-01-04, was 8.00% down at its lowest, a loss of 8,000.00.",
    ]


def test_limits_that_held_say_how_near_they_came():
    limits = figures(symbol(low={5: 96}, high={9: 130}))
    assert limit_caveats(limits) == [] and figures(symbol(), policy=Policy(signal="side")) == {}
    assert accounts.limits_line({"limits": limits}) == (
        "--daily-loss 5% held: the worst day, 2024-01-02, was 4.00% down at its lowest. "
        "--min-equity 93,000 held: the lowest equity was 96,000.00, on 2024-01-02 06:00."
    )


def test_a_day_opens_with_the_last_close_of_the_day_before():
    daily = figures(symbol(close={3: 110}))["daily_loss"]
    assert (daily["worst_day"], daily["days_at_a_close"]) == ("2024-01-02", 1)
    assert daily["worst_loss"] == pytest.approx(10 / 110)


def test_a_bar_goes_no_further_than_the_stop_but_a_gap_does():
    assert figures(symbol(low={5: 70}))["min_equity"]["lowest"] == 80_000
    assert figures(symbol(open={5: 75}, low={5: 70}))["min_equity"]["lowest"] == 75_000


def test_the_symbols_of_an_account_reach_their_worst_together_but_only_within_one_bar():
    together = figures(symbol(low={5: 97}), symbol(-1, high={5: 103}))["daily_loss"]
    apart = figures(symbol(low={5: 97}), symbol(-1, high={6: 103}))["daily_loss"]
    assert [(own["passed"], own["worst_loss"]) for own in (together, apart)] == [(True, 0.06), (False, 0.03)]


@pytest.mark.slow
def test_a_passed_limit_stands_in_the_summary_the_terminal_and_the_page(capsys):
    bars = with_signals(random_walk(300, freq="h"), 200, np.ones(100))
    result = assessed(bars, guesses(bars, 200), 200, policy=replace(POLICY, risk=0.1, min_equity=1000))
    daily, notice = result.summary["limits"]["daily_loss"], result.notices[0]
    assert daily["passed"] and notice.code is Code.DAILY_LOSS_PASSED and notice.facts["first"] == daily["first"]
    print_verdict(result.summary)
    for text in (" ".join("".join(capsys.readouterr()).split()), render_report(result.summary, result._evidence)):
        assert "--daily-loss 5% was passed on" in text
        assert "--daily-loss was passed (see the warning). --min-equity 1,000 held" in text


def test_an_account_that_never_trades_keeps_its_limits():
    bars, _ = symbol()
    limits = figures((bars, guesses(bars, 0, boldness=0)), policy=replace(POLICY, signal=None))
    assert [own["passed"] for own in limits.values()] == [False, False] and limits["min_equity"]["lowest"] == 100_000
