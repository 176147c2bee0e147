"""A policy is traded on the terms that it was judged on, but a symbol's sizes go to no other."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from pandas.testing import assert_frame_equal

import aceformer
from aceformer import AceformerError, Costs, Policy
from aceformer.config.model import Learning
from aceformer.metatrader.specification import broker_terms, contradictions
from aceformer.report.notices import say_all
from aceformer.rl.experience import Experience
from aceformer.rl.judged import UNIT_LOTS, judged_on
from aceformer.trading.currencies import account_currency
from aceformer.trading.terms import Terms
from aceformer.workflows.live.resume import as_started
from aceformer.workflows.live.session import Study
from aceformer.workflows.policy_caveats import kept_terms
from aceformer.workflows.request import Request
from tests.metatrader.test_specification import EURJPY
from tests.rl.markets import autoregressive
from tests.rl.released import FILES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODEL = FILES / "format1/model.safetensors"  # it has seen 400 bars
BARS = {"USDJPY_H1": autoregressive(1300, 0, memory=0.6).round(3)}
OWN = Terms(Costs(lot_size=1000, currency="EUR", cash=5000), Policy(leverage=2, lot_step=0.1))


def terms_of(*symbols, learnt=("EURUSD_H1",), then=OWN, costs=None, **limits):
    """Of a run on these symbols, with a policy that was judged on others."""
    released = aceformer.load_policy(FILES / "format1/policy.safetensors")
    learned = replace(released, unit_lots=False, judged_on=judged_on(then, learnt))
    return Request.of("test", costs=costs or Costs(), policy=Policy(learned=learned, **limits)).terms(
        {s: s for s in symbols}
    )


def sizes(terms, symbol):
    own = terms.instrument(symbol)
    return own.lot_size, own.lot_step, own.leverage


@pytest.mark.slow
@pytest.mark.parametrize("released", [False, True])
def test_a_test_trades_as_if_the_options_of_research_were_given_again(released, device, tmp_path):
    costs, limits = {"lot_size": 1000, "currency": "JPY", "cash": 2e6}, {"leverage": 2, "lot_step": 0.1}
    if released:
        costs, limits = {"lot_size": 1, "currency": "JPY"}, {"leverage": 1, "lot_step": 0.01}
    experience = aceformer.research(BARS, MODEL, costs=Costs(**costs), policy=Policy(**limits), passes=1)
    if released:  # as version 0.2 stored its defaults
        experience = replace(experience, terms=Terms().filled(UNIT_LOTS | {"cash": 100_000}))
    experience.write(tmp_path)
    for symbol in BARS if released else ():
        assert Experience.load(tmp_path).terms.of(symbol) == experience.terms.filled(
            {"currency": "JPY", "quote_currency": "JPY"}
        )
    aceformer.train_policy(BARS, tmp_path, keep=True).save(file := tmp_path / "policy")
    plain = aceformer.test(BARS, MODEL, policy=Policy(learned=file))
    told = aceformer.test(BARS, MODEL, costs=Costs(**costs), policy=Policy(learned=file, **limits))
    assert len(plain.trades) > 10 and plain.summary["trading"]["currency"] == "JPY"
    assert_frame_equal(plain.trades, told.trades)
    assert plain.summary["settings"]["lot_size"] == costs["lot_size"]
    assert f"judged on: --lot-size {costs['lot_size']} " in " ".join(plain.summary["warnings"])
    assert "judged on" not in " ".join(told.summary["warnings"])


@pytest.mark.parametrize("symbol", ["EURUSD_H1", "EURUSD", "eurusd_2025"])
def test_its_own_symbol_has_its_sizes_and_account(symbol):
    terms = terms_of(symbol)
    assert (*sizes(terms, symbol), account_currency(terms, [symbol]), terms.cash) == (1000, 0.1, 2, "EUR", 5000)
    [warning] = say_all(kept_terms(terms, [symbol]))
    assert "--lot-size 1000 --lot-step 0.1 --leverage 2 --currency EUR --cash 5000." in warning


@pytest.mark.parametrize("symbol", ["GBPUSD", "XAUUSD", "EURUSDc", "IBM", "data"])
def test_any_other_symbol_has_its_own_and_the_run_says_so(symbol):
    terms = terms_of(symbol)
    assert terms.instrument(symbol) == Terms().instrument(symbol) and (terms.currency, terms.cash) == (None, 100_000)
    [warning] = say_all(kept_terms(terms, [symbol]))
    assert "belong to EURUSD_H1" in warning


def test_in_a_portfolio_each_symbol_has_its_own():
    terms = terms_of("EURUSD", "XAUUSD")
    assert (sizes(terms, "EURUSD"), sizes(terms, "XAUUSD"), terms.currency) == ((1000, 0.1, 2), (100, 0.01, 20), "EUR")


def test_the_usual_terms_draw_no_warning():
    assert kept_terms(terms_of("EURUSD", "GBPUSD", then=Terms()), ["EURUSD", "GBPUSD"]) == []


def test_what_is_given_wins_and_cash_goes_with_its_currency():
    terms = terms_of("EURUSD", costs=Costs(currency="USD"), leverage=5)
    assert (*sizes(terms, "EURUSD"), terms.currency, terms.cash) == (1000, 0.1, 5, "USD", 100_000)


def test_some_of_its_symbols_keep_the_account_only_if_they_give_its_rate():
    learnt = "EURUSD", "GBPUSD"
    assert [terms_of(symbol, learnt=learnt).currency for symbol in learnt] == ["EUR", None]
    assert sizes(terms_of("GBPUSD", learnt=learnt), "GBPUSD") == (1000, 0.1, 2)


def test_a_broker_has_its_own_lot_and_account_and_real_money_still_needs_a_leverage():
    given, symbol = terms_of("EURJPY", learnt=["EURJPY"]), SimpleNamespace(**EURJPY | {"swap_mode": 0})
    terms = broker_terms(symbol, "USD", 20_000, given, resume=False)
    assert (*sizes(terms, "EURJPY"), terms.currency, terms.cash) == (100_000, symbol.volume_step, 2, "USD", 20_000)
    assert given.costs.cash is None and not contradictions(symbol, given.costs)
    with pytest.raises(AceformerError, match="give --leverage"):
        Study(None, None, terms, Learning(), "EURJPY", real_money=True).check_leverage()


def test_a_resumed_run_keeps_what_it_was_started_with():
    stamp = {"lot_size": 10.0, "lot_step": 1.0, "leverage": 0.5, "currency": "USD", "cash": 700.0}
    study, _ = as_started(Study(None, None, terms_of("EURUSD"), Learning(), "EURUSD"), {"stamp": stamp})
    assert (*sizes(study.terms, "EURUSD"), study.terms.currency, study.terms.cash) == (10, 1, 0.5, "USD", 700)
