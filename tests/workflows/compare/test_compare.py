"""`compare`. files/ holds runs as the first release wrote them, from bars.csv: never remake them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError, Costs, Policy
from aceformer.cli.app import run
from aceformer.evaluation.advice import DOUBTS, Rating
from aceformer.report.verdict import RATINGS
from tests.trading.markets import random_walk
from tests.workflows.compare import simulation
from tests.workflows.compare.simulation import made_up

RELEASED = Path(__file__).parent / "files"
MARKET = random_walk(600)
PLAIN, OTHER, GIFTED = made_up(MARKET, 1, width=1), made_up(MARKET, 2, width=2), made_up(MARKET, 3, edge=0.6, width=3)


def topics(*runs, **options):
    return aceformer.compare(*runs, **options).summary["topics"]


def test_a_gifted_run_wins_and_its_own_claim_is_corrected_too():
    summary = aceformer.compare({"plain": PLAIN, "gifted": GIFTED, "other": OTHER}).summary
    trading = summary["topics"]["trading"]
    assert (trading["outcome"], trading["leaders"], trading["beaten"]) == ("better", ["gifted"], ["plain", "other"])
    assert "gifted has the best return for its risk" in summary["headline"]
    assert trading["detail"].endswith("With 3 runs tried, that may be luck (p = 0.06).")
    assert summary["warnings"] == ["gifted: A warning of its own."]
    assert summary["differences"] == {"width": {"plain": 1, "gifted": 3, "other": 2}}


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("rating", [*DOUBTS, Rating.WORTH_A_TRIAL])
def test_a_winner_that_its_own_report_distrusts_is_not_confirmed(rating, released):
    short, reason = RATINGS[rating]
    verdict = GIFTED.summary["verdict"] | {"advice": f"{short}: {reason.format(proven='it made 9%')}; the range held."}
    verdict |= {} if released else {"rating": rating.value}
    summary = aceformer.compare(PLAIN, replace(GIFTED, summary=GIFTED.summary | {"verdict": verdict})).summary
    doubted, detail = rating in DOUBTS, summary["topics"]["trading"]["detail"]
    assert (f"But the profit of run 2 is {short.lower()}." in summary["headline"]) == doubted
    assert ("still holds" in detail) != doubted and (f"says: {short.lower()}; it made 9%, but" in detail) == doubted


def test_every_run_tried_raises_the_bar():
    few, many = (topics(PLAIN, made_up(MARKET, 3, edge=0.3), tried=tried)["trading"] for tried in (None, 10**5))
    test = few["tests"]["run 1"]
    assert test["p_value"] == pytest.approx(2 * 3 * test["p_alone"], abs=0)  # ordered pairs × topics
    assert many["tests"]["run 1"]["p_value"] == pytest.approx(min(1, 10**5 * 99_999 * 3 * test["p_alone"]))
    assert (few["outcome"], many["outcome"]) == ("better", "unproven")


def test_an_in_sample_run_is_never_better():
    flattered = made_up(MARKET, 3, edge=0.6, in_sample=True)
    assert {topic["outcome"] for topic in topics(PLAIN, flattered).values()} == {"in_sample"}
    summary = aceformer.compare(PLAIN, flattered, OTHER).summary
    assert all(topic["leaders"] and "run 2" not in topic["leaders"] for topic in summary["topics"].values())
    assert "run 2 is IN-SAMPLE" in summary["headline"]


def test_larger_lots_alone_are_no_better():
    found = topics(GIFTED, made_up(MARKET, 3, edge=0.6, size=2))
    assert {topic["outcome"] for topic in found.values()} == {"same"}


def test_runs_that_are_the_same_share_the_lead():
    assert topics(GIFTED, PLAIN, GIFTED)["trading"]["words"].startswith("run 1 and run 3 beat run 2 by more than luck")


def test_a_lead_too_small_to_print_is_level():
    bands = PLAIN.forecasts.assign(q95=PLAIN.forecasts["q95"] * (1 + 3e-5 * (-1) ** (PLAIN.forecasts.index // 5)))
    found = topics(PLAIN, replace(PLAIN, forecasts=bands))["range"]
    assert (found["outcome"], found["words"]) == ("unproven", "level, to within 0.01%")


def test_too_few_bars_or_trades_are_not_judged():
    assert topics(PLAIN, made_up(MARKET.head(90), 3, edge=0.9))["trading"]["outcome"] == "few_bars"
    seldom = replace(GIFTED, trades=GIFTED.trades[:29])
    assert topics(seldom, made_up(MARKET, 1, size=0))["trading"]["outcome"] == "few_trades"


def test_only_the_shared_bars_and_steps_are_tested():
    later = MARKET.table.index[400]
    short = replace(PLAIN, forecasts=PLAIN.forecasts.query("time >= @later and step < 3"), equity=PLAIN.equity[400:])
    result = aceformer.compare(PLAIN, short)
    assert {topic["outcome"] for topic in result.summary["topics"].values()} == {"same"}
    assert result.equity.index[0] == later and list(result.figures["bars"]) == [600, 200]
    assert "only the 200 bars that all runs share" in result.summary["warnings"][0]


def test_on_other_prices_only_the_accounts_are_compared():
    found = topics(PLAIN, made_up(random_walk(600, seed=9), 3, edge=0.6))
    assert [topic["outcome"] for topic in found.values()] == ["no_bars", "no_bars", "better"]


def test_separate_accounts_add_up_like_one():
    halves = [PLAIN.equity.assign(symbol="A", equity=PLAIN.equity["equity"] - 400)]
    halves.append(PLAIN.equity[100:200:2].assign(symbol="B", equity=400.0))
    assert topics(PLAIN, replace(PLAIN, equity=pd.concat(halves)))["trading"]["outcome"] == "same"


def test_a_cost_that_an_older_run_lacks_is_taken_at_its_default():
    summary = aceformer.compare(made_up(MARKET, 1), made_up(MARKET, 2, rollover_spread=1.0)).summary
    assert "rollover_spread" in summary["differences"] and not summary["warnings"]


@pytest.mark.slow
def test_portfolios_are_compared_with_each_symbols_settings(device):
    bars = pd.read_csv(RELEASED / "bars.csv").assign(wanted=1)
    data, options = {"A": bars, "B": bars.assign(time=bars["time"].shift(9))[9:]}, {"pretrained": True}
    options["policy"] = Policy(signal="wanted")
    dear = aceformer.test(data, config={"symbols": {"B": {"spread": 0.5}}}, **options)
    result = aceformer.compare(dear, aceformer.walk_forward(data, folds=1, portfolio=True, **options))
    assert list(result.differences.loc["B.spread"]) == [0.5, None]
    for key in ("net_profit", "sharpe", "max_drawdown", "trades"):
        assert result.figures.loc["run 1", key] == pytest.approx(dear.summary["trading"][key])


@pytest.mark.slow
def test_a_calendar_and_a_clock_are_among_the_differences(device):
    events = pd.DataFrame({"time": pd.date_range("2020-01-01 13:00", periods=20, tz="UTC")})
    readings = aceformer.ReadOptions(), aceformer.ReadOptions(events=events, clock="UTC")
    runs = [aceformer.test(RELEASED / "bars.csv", pretrained=True, horizon=2, reading=each) for each in readings]
    differences = aceformer.compare(runs).differences
    assert (list(differences.loc["your_inputs"]), differences.loc["clock", "run 2"]) == ([[], ["--events"]], "UTC")


def test_unequal_costs_draw_a_warning():
    summary = aceformer.compare(made_up(MARKET, 1, spread=0.1), made_up(MARKET, 2, spread=0.2)).summary
    assert "different costs (spread)" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("runs", "tried", "message"),
    [
        ([PLAIN], None, "two runs or more"),
        ([PLAIN, 3], None, "not a int"),
        ([PLAIN, OTHER], 1, "must lie from 2"),
        ([PLAIN, OTHER], "9", "`tried` cannot be"),
        ([RELEASED / "test", f"{RELEASED}/test/"], None, "test is given twice"),
        ([PLAIN, RELEASED], None, "it has no summary.json"),
        ([PLAIN, RELEASED / "bars.csv"], None, "it is not a folder"),
        ([PLAIN, RELEASED / "none"], None, "no such folder"),
        ([PLAIN, RELEASED / "test"], None, "has H1 bars, so they share none"),
        ([replace(PLAIN, equity=PLAIN.equity[:99]), replace(PLAIN, equity=PLAIN.equity[99:])], None, "shares no bars"),
    ],
)
def test_what_cannot_be_compared_is_refused(runs, tried, message):
    with pytest.raises(AceformerError, match=message):
        aceformer.compare(runs, tried=tried)


@pytest.mark.parametrize("file", ["summary.json", "forecasts.csv", "equity.csv", "trades.csv"])
@pytest.mark.parametrize("content", [None, b"", b"[1]\n2", b'{"command": "test"}', b"time,exit_time,equity\nx,x,1\n"])
def test_a_damaged_file_is_named(tmp_path, file, content):
    path = shutil.copytree(RELEASED / "test", tmp_path / "run") / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(AceformerError, match=file):
        aceformer.compare(RELEASED / "test", path.parent)


def test_results_folders_and_released_runs_are_read_alike(tmp_path, capsys, monkeypatch, device):
    options = {"costs": Costs(spread=0.0001), "policy": Policy(threshold=0), "pretrained": True, "horizon": 2}
    result = aceformer.test(RELEASED / "bars.csv", **options)
    result.write(tmp_path / "[b]new")
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True))
    by_folder = aceformer.compare("[b]new", "test", "walk")
    assert aceformer.compare({"[b]new": result, "test": "test", "walk": "walk"}).summary == by_folder.summary
    for key in ("net_profit", "sharpe", "max_drawdown", "trades"):
        assert by_folder.figures.loc["[b]new", key] == pytest.approx(result.summary["trading"][key])
    assert by_folder.summary["topics"]["range"]["values"]["[b]new"] == pytest.approx(
        result.summary["scores"]["model"]["pinball"]
    )
    assert list(by_folder.differences.loc["command"]) == ["test", "test", "walk-forward"]
    assert not {"horizon", "keep"} & {*by_folder.differences.index}

    assert run(["compare", "[b]new", "test", "walk", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == by_folder.summary
    monkeypatch.setenv("COLUMNS", "80")
    for options in ([], ["--verbose"]):
        assert run(["compare", "[b]new", "test", "walk", "--tried", "7", *options]) == 0
        out = capsys.readouterr().out
        assert out.startswith("Of 7 runs tried") and "[b]new" in out and max(map(len, out.splitlines())) <= 80


@pytest.mark.slow
def test_among_equal_runs_few_claims_are_made():
    assert simulation.false_claims(range(100), runs=4, bars=500)[1] <= 0.07


@pytest.mark.slow
@pytest.mark.parametrize("scenario", simulation.WITH_SKILL[:2])
def test_a_planted_run_is_found(scenario):
    assert simulation.found(range(10), runs=4, bars=3000, **scenario) >= 0.8
