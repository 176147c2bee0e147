"""Each command answers in a screenful of 80 columns, and what undoes a result stands first."""

import io
import json
import re
import shutil
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aceformer.cli.app import run
from aceformer.config.commands import RunOptions
from aceformer.config.trading import Costs, Policy
from aceformer.market.bars import SIGNAL, STOP
from aceformer.notices import Code, Notice
from aceformer.report.evidence import RunInfo
from aceformer.report.figures import duration
from aceformer.report.terminal.plain import print_notices
from aceformer.report.terminal.verdict import print_assessment
from aceformer.workflows.assess import assess
from aceformer.workflows.scoring import score_symbol
from tests.deals.histories import as_csv, mt5_report, positions, walk
from tests.trading.markets import guesses, random_walk, terms_of

ANSWER, SCREEN = 20, 24  # lines: without the warnings, and with the usual ones
JARGON = ("pinball", "squared error", "garch", "baseline", "epoch", "q05", "log return", "at step")
STANDARD_ERROR = re.compile(r"^(Model|Device|Note|Warning): .*\n(  .*\n)*", re.MULTILINE)
CLEANED = [
    Notice(Code.CLEANED, kind=kind, count=3, unit="line", line=7, day="2020-01-02")
    for kind in ("repeated", "filler", "unordered", "split")
]


class Terminal(io.StringIO):
    """Both streams as a user sees them: in one, and wrapped."""

    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("aceformer.cli.progress.QUIET_SECONDS", float("inf"))


def shown(show, *arguments):
    with redirect_stdout(terminal := Terminal()), redirect_stderr(terminal):
        assert not show(*arguments)
    return re.sub(r"\x1b\[[\d;]*m", "", terminal.getvalue())


def screenful(show, *arguments, most=SCREEN):
    """The text on one line, once it is known to fit. Warnings that bear on money may take it beyond a screen."""
    text = shown(show, *arguments)
    lines, answered = text.splitlines(), re.sub(STANDARD_ERROR, "", text).splitlines()
    assert len(answered) <= ANSWER and len(lines) <= most and max(map(len, lines)) <= 80, text
    assert [word for word in JARGON if word in text.lower()] == []
    return " ".join(text.split())


def answer(result):
    return screenful(print_assessment, result, RunOptions(out="out"))


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def pair(count, seed=0):
    bars = random_walk(count, seed, 0.001, freq="1h", start_price=1.2, name="EURUSD.csv")
    table = bars.table.shift(23 * 365, freq="D").round(5)
    return replace(bars, table=table.assign(**{SIGNAL: np.sign(table["close"].diff(12).fillna(0))}))


@pytest.fixture(scope="module")
def scored():
    bars = pair(700)
    return score_symbol(bars, guesses(bars, 300, volatility=0.001), 300, RunInfo())


def traded(scored, costs=None, **policy):
    return assess({"EURUSD": scored}, terms_of(costs, Policy(**policy)))


def test_a_signals_test_is_about_that_signal(scored):
    result = traded(scored, Costs(spread=0.00012), signal="trend")
    text, trading, kinds = answer(result), result.summary["trading"], result.summary["stops"]["kinds"]
    made = {kind: own["trading"]["net_profit"] for kind, own in kinds.items()}
    assert in_order(text, "EURUSD.csv: 400 H1 bars", "your signal", "(this run)", "Costs", "Luck", "Stops", "--verbose")
    assert f"Forecast stops (this run) {result.trades['profit'].sum():,.2f}" in text
    assert f"No stops {made['none']:,.2f}" in text and f"ATR stops {made['atr']:,.2f}" in text
    assert f"{trading['costs']['total']:,.2f} USD, or 1.2 pips a trade" in text and "within 5 hours" in text
    gain = made["forecast"] - made["none"]
    assert f"{abs(gain):,.2f} USD {'more' if gain > 0 else 'less'} than none" in text
    assert text.lower().count("worth trading") == 1 and "Direction" not in text and "90% band" not in text
    assert text.endswith(f"Report: {Path('out/report.html')}")


def test_a_signals_test_still_says_that_the_stops_cannot_be_trusted():
    bars = pair(700)
    too_calm = score_symbol(bars, guesses(bars, 300, volatility=0.0003), 300, RunInfo())
    text = answer(traded(too_calm, Costs(spread=0.0001), signal="trend"))
    assert "The forecast range was too narrow" in text


def test_it_says_when_the_leverage_set_the_sizes(scored):
    assert "--leverage capped the size" in answer(traded(scored, Costs(spread=0.0001), signal="trend", leverage=1))


def test_a_models_test_is_about_its_range_and_direction_too(scored):
    text = answer(traded(scored, Costs(spread=0.00001)))
    assert in_order(text, "Strategy", "Buy-and-hold", "Range The 90% band held", "Direction No edge")


def test_what_undoes_a_result_stands_first(scored):
    seen = replace(scored, summary=scored.summary | {"in_sample": True}, bars=replace(scored.bars, notices=CLEANED))
    text = answer(traded(seen))
    assert text.startswith("Warning: IN-SAMPLE") and "Luck" not in text
    assert in_order(text, "costs are zero", "unadjusted split", "3 routine remarks", "IN-SAMPLE EURUSD", "Do not trade")


def test_a_limit_that_was_passed_stands_first_and_one_that_held_is_told(scored):
    text = answer(traded(scored, Costs(spread=0.0001), signal="trend", daily_loss=0.002, min_equity=1000))
    assert text.startswith("Warning: --daily-loss 0.2% was passed")
    assert "Limits --daily-loss was passed (see the warning). --min-equity 1,000 held" in text


def test_a_signals_own_stops_are_set_beside_the_forecasts(scored):
    table = scored.bars.table
    bars = replace(scored.bars, table=table.assign(**{STOP: table["close"] - 0.002 * table[SIGNAL]}))
    text = answer(traded(replace(scored, bars=bars), Costs(spread=0.0001), signal="trend", stop_column="stop"))
    assert in_order(text, "Your stops (this run)", "Forecast stops", "No stops", "than yours")


def test_a_run_without_trades_says_why(scored):
    text = answer(traded(scored, Costs(spread=0.0001), lot_step=1e6))
    assert in_order(text, "Warning: EURUSD.csv could not trade", "It could not trade", "Why No position was opened")


def test_a_model_that_sees_no_move_keeps_within_its_limits(scored):
    still = replace(scored, forecasts=guesses(scored.bars, 300, volatility=0.001, boldness=0))
    result = traded(still, Costs(spread=0.0001), min_equity=1000)
    assert "the model saw no direction" in answer(result) and not result.summary["limits"]["min_equity"]["passed"]


def test_routine_remarks_give_way_only_where_the_warnings_crowd():
    assert "Repeated times" in shown(print_notices, CLEANED[:2], False)
    short, full = (shown(print_notices, CLEANED, verbose) for verbose in (False, True))
    assert (short.count("Warning:"), full.count("Warning:")) == (1, 4) and "unadjusted split" in short


def test_many_warnings_are_cut_to_what_is_wrong_and_none_is_lost(capsys):
    notices = [
        Notice(Code.SPREAD_FROM_FILE),
        Notice(Code.LAST_BAR_UNFINISHED, time="2020-01-02", reason="open"),
        Notice(Code.RECKLESS_SHARE, option="--risk", share=0.5),
        Notice(Code.RISK_WITHOUT_COSTS),
        *CLEANED,
    ]
    text = screenful(print_notices, notices, False, most=6)
    assert in_order(text, "costs are zero", "is 50%", "real costs are higher", "still open", "split", "3 routine")
    assert "Give" not in text and "--verbose adds what to do" in text
    print_notices(notices, False)
    assert capsys.readouterr().err.count("Warning:") == 5  # a log has room


def test_like_warnings_of_many_symbols_are_said_once_but_unlike_ones_each():
    ends = [Notice(Code.ENDS_EARLY, f"S{day}", last=f"2020-01-{day}", latest="2021-01-01") for day in range(10, 30)]
    shares = [
        Notice(Code.RECKLESS_SHARE, f"S{number}", option=option, share=0.3 + number / 10)
        for number, option in enumerate(["--risk", "--risk", "--daily-loss"])
    ]
    text = screenful(print_notices, ends + shares, False)
    assert in_order(
        text, "S0: --risk", "S1: --risk", "S2: --daily-loss", "S10: Its", "Likewise S11, S12, S13 and 16 more."
    )
    assert shown(print_notices, ends, True).count("Warning:") == 20


def test_a_horizon_is_told_by_the_clock():
    spans = duration(5, "M15"), duration(1, "D1"), duration(3, "MN1"), duration(5, "H1", "D1"), duration(2, "S0.5")
    assert spans == ("75 minutes", "1 trading day", "3 months", "5 bars", "2 bars")


@pytest.fixture
def command(tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    pair(600).table.rename(columns={SIGNAL: "side"}).to_csv("EURUSD.csv")
    return lambda line, most=SCREEN: screenful(run, line.split(), most=most)


def write_many(symbols):
    tables = (pair(160, seed).table.assign(symbol=f"SYMBOL{seed}") for seed in range(symbols))
    pd.concat(tables).rename(columns={SIGNAL: "side"}).to_csv("many.csv")


@pytest.mark.slow
def test_predict_tells_times_and_pips(command):
    text = command("predict EURUSD.csv --horizon 24")
    last = json.loads(shown(run, ["predict", "EURUSD.csv", "--horizon", "24", "--json"]).partition("\n")[2])[-1]
    time = pd.Timestamp(last["time"]) + pd.Timedelta(hours=24)
    reach = " ".join(f"{last[key]:.5f} {1e4 * (last[key] - last['close']):+.0f}" for key in ("low_q05", "high_q95"))
    assert f"{time:%a %m-%d %H:%M} {last['forecast']:.5f} {last['q05']:.5f} to {last['q95']:.5f} {reach}" in text
    assert "pips" in text and "--verbose adds each bar" in text


@pytest.mark.slow
def test_sixty_forecasts_fit(command):
    write_many(60)
    assert in_order(command("predict many.csv"), "SYMBOL2 and 57 more: Only 160", "SYMBOL9", "the other 50 symbols")


@pytest.mark.slow
def test_sixty_symbols_on_one_account_fit():
    bars = pair(340)
    own = score_symbol(bars, guesses(bars, 300, volatility=0.001), 300, RunInfo())
    text = answer(assess({f"SYMBOL{number}": own for number in range(60)}, terms_of(None, Policy(signal="trend"))))
    assert in_order(text, "57 more: Trading costs are zero", "60 symbols on one account", "of 60 made money. Best")


@pytest.mark.slow
def test_of_many_accounts_the_best_and_the_worst_are_shown(command):
    write_many(9)
    text = command("walk-forward many.csv --pretrained --folds 2 --holdout 0.2 --signal side", most=30)
    each = json.loads(Path("runs/walk-forward/summary.json").read_text())["symbols"]
    ranked = sorted(each, key=lambda symbol: -each[symbol]["trading"]["total_return"])
    assert in_order(text.partition("Paid?")[2], *ranked[:3], "3 more", *ranked[-3:], "of 9 made money")


@pytest.mark.slow
def test_the_three_steps_and_their_comparison_fit(command):
    assert "before you trade on it" in command("train EURUSD.csv --epochs 1")
    assert "--verbose adds the network's" in command("inspect model.safetensors")
    assert "Frozen model" in command("study-online EURUSD.csv --pretrained --spread 0.00001 --threshold 0")
    assert "of 3 made money" in command("walk-forward EURUSD.csv --pretrained --folds 3 --signal side")
    assert in_order(command("test EURUSD.csv --signal side"), "costs are zero", "EURUSD.csv:", "None were charged")
    for number in range(12):
        shutil.copytree("runs/test", f"runs/copy{number}")
    text = command(f"compare {' '.join(map(str, Path('runs').iterdir()))}")
    assert in_order(text, "different costs", "Of 15 runs tried", "9 more", "Trading", "--verbose")


@pytest.mark.slow
def test_a_review_of_deals_and_a_policy_fit(command):
    bars, path = walk(2000)
    bars.table.to_csv("GBPUSD.csv")
    as_csv(mt5_report(table := positions(bars, path, first=500)), Path("deals.csv"))
    text = command("research GBPUSD.csv --cash 10000 --deals deals.csv --passes 1", most=30)
    assert in_order(text, f"netted {table.net.sum():,.2f}", "together risked", "largely luck", "Review:", "Experience")
    assert in_order(command("train-policy GBPUSD.csv"), "on its validation bars", "Staying flat", "Saved")


@pytest.mark.slow
def test_the_tools_fit(command):
    assert in_order(command("denoise EURUSD.csv"), "sees the future", "denoised.html")
    assert "600 bars" in command("inspect EURUSD.csv") and "its data's sources" in command("inspect --pretrained")
