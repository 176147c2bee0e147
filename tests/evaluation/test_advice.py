from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.config.trading import Costs, Policy
from aceformer.evaluation.advice import range_use, rate
from aceformer.evaluation.verdict import Claim, Topic, judge
from aceformer.market.bars import SIGNAL
from aceformer.notices import Code
from aceformer.report.evidence import RunInfo
from aceformer.report.verdict import advice
from aceformer.workflows.assess import assess
from aceformer.workflows.scoring import score_symbol
from tests.trading.markets import assessed, bars_of, guesses, random_walk, terms_of

BARS = random_walk(1800)


def summary_of(costs=None, policy=None, trained_bars=300, **forecaster):
    return assessed(BARS, guesses(BARS, 300, **forecaster), trained_bars, costs or Costs(spread=0.05), policy).summary


@pytest.fixture(scope="module")
def honest():
    return summary_of()


def test_true_bands_without_skill_are_good_for_stops_and_size_but_not_for_trading(honest):
    said = honest["verdict"]["advice"]
    assert said.startswith("Not worth trading")
    assert said.endswith("so it is good for placing stops and sizing positions.")
    assert f"{abs(honest['trading']['total_return']):.1%} after costs" in said and said.count(". ") == 0


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ({"volatility": 0.006}, "too narrow"),
        ({"volatility": 0.016}, "wider than it needed to be"),
        ({"stop": 350}, "too short to tell"),
        ({"stop": 400, "trained_bars": 350}, "has already seen these dates"),
        ({"stop": 400, "costs": Costs(spread=50)}, "Nothing to trade here: no forecast move was large enough"),
        ({"stop": 400, "boldness": 0}, "Nothing to trade here: the model saw no direction"),
        ({"stop": 400, "policy": Policy(lot_step=1e6)}, "It could not trade: every order came to less than one lot"),
    ],
)
def test_what_went_wrong_is_said(run, words):
    said = summary_of(**run)["verdict"]["advice"]
    assert words in said and not said.startswith("Worth")


def advised(summary, p_values, codes=(), entries=None, **rates):
    """The first sentence, if each account had made 1.2% with one of these p-values."""
    trading = [Claim(Topic.TRADING, p, costless=Code.NO_COSTS in codes) for p in p_values]
    verdict = judge({str(number): [Claim(Topic.RANGE), claim] for number, claim in enumerate(trading)})
    accounts = [summary["trading"] | {"net_profit": 1200.0, "total_return": 0.012}] * len(trading)
    use = range_use(summary["calibration"] | rates, entries)
    return advice(rate(verdict, accounts, codes), use, verdict, accounts, entries, {}, signal=False)


def test_only_a_proven_profit_with_costs_and_no_sign_of_a_leak_earns_a_trial(honest):
    assert advised(honest, [0.001]).startswith("Worth a trial on a demo account: it made 1.2% after costs")
    assert advised(honest, [0.5]).startswith("Not worth trading on this evidence: it made 1.2%")
    assert advised(honest, [0.001], [Code.NO_COSTS]).startswith("Not proven until you add your costs: it made 1.2%, ")
    assert advised(honest, [0.001], [Code.NO_COSTS, Code.SUSPECT_ACCURACY]).startswith("Too good to trust yet")
    assert "mostly around the rollover" in advised(honest, [0.001], [Code.ROLLOVER_PROFIT])


def test_stops_are_advised_only_where_their_levels_held(honest):
    level = {"stated": 0.05, "seen": 0.05, "outcome": "right"}
    missed = level | {"seen": 0.09, "outcome": "above"}
    assert "good for placing stops" in advised(honest, [0.5], entries=level, low_q05=level, high_q95=level)
    assert "too narrow" in advised(honest, [0.5], low_q05=missed, high_q95=level)
    assert "hit 9.0% of the time instead of 5%" in advised(honest, [0.5], entries=missed, low_q05=level, high_q95=level)


def test_separate_accounts_are_counted(honest):
    assert "none of the 2 symbols" in advised(honest, [0.5, 0.5])
    assert "demo account: 1 of the 2 symbols" in advised(honest, [0.5, 0.001])


def with_signal(bars, signal):
    bars = replace(bars, table=bars.table.assign(**{SIGNAL: signal}))
    return score_symbol(bars, guesses(bars, 300), 300, RunInfo())


def on_one_account(**symbols):
    return assess(symbols, terms_of(Costs(), Policy(signal="mine", lot_step=1)))


@pytest.mark.slow
def test_a_symbol_that_never_trades_changes_no_advice():
    """Each idle one draws a notice that would sink the run if it had traded."""
    random = np.random.default_rng(1)
    trend = np.repeat(random.choice([-1, 1], 200), 20)
    winner = with_signal(bars_of(0.01 * (0.1 * trend + random.normal(size=4000)), spread=0.001), trend)
    free, dear = random_walk(4000, 2), random_walk(4000, 3, start_price=1e9, spread=1.0)
    idle = {
        Code.NO_COSTS: with_signal(free, 0.0),
        Code.SUSPECT_SIGNAL: with_signal(dear, np.sign(-dear.table["close"].diff(-1)).fillna(0)),
    }
    alone = on_one_account(winner=winner).summary["verdict"]
    assert alone["rating"] == "worth_a_trial" and "after costs" in alone["advice"]
    for code, scored in idle.items():
        result = on_one_account(winner=winner, idle=scored)
        assert set(result.trades["symbol"]) == {"winner"}
        assert (code, "idle") in [(notice.code, notice.symbol) for notice in result.notices]
        assert result.summary["verdict"]["advice"].partition(";")[0] == alone["advice"].partition(";")[0]


def test_an_idle_daily_symbol_hides_no_profit_at_the_rollover():
    returns = 0.001 * np.random.default_rng(0).normal(size=1500)
    hour = np.arange(1500) % 24
    hourly = bars_of(returns + 0.004 * (hour == 0) - 0.004 * (hour == 12), freq="1h", spread=0.001)
    dipping, daily = with_signal(hourly, 1.0 * (hour == 23)), with_signal(random_walk(400, spread=0.01), 0.0)
    for result in (on_one_account(A=dipping), on_one_account(A=dipping, B=daily)):
        assert Code.ROLLOVER_PROFIT in [notice.code for notice in result.notices]


@pytest.mark.slow
def test_nor_does_one_with_an_account_of_its_own():
    bars = random_walk(900, 4).table.set_axis(pd.date_range("2021-01-01", periods=900, freq="1h"))
    loser = bars.assign(side=np.sign(bars["close"].diff(-1)).fillna(0))
    data, options = {"loser": loser}, {"pretrained": True, "folds": 1, "signal": "side", "spread": 0.01}
    alone, beside = (
        aceformer.walk_forward(each, **options).summary["verdict"]
        for each in (data, data | {"idle": bars.assign(side=0)})
    )
    assert alone["rating"] == beside["rating"] == "loss"
    assert beside["advice"].partition(";")[0] == alone["advice"].partition(";")[0]
