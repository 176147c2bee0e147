"""A user's own signal and --config, as typed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import aceformer
from aceformer import AceformerError, Policy
from aceformer.cli.app import parser, run
from aceformer.config.commands import SHARED
from aceformer.config.file import ConfigFile
from aceformer.market.bars import SIGNAL
from aceformer.market.read.bars import read_bars
from aceformer.trading import signals
from aceformer.workflows.request import serves
from tests.trading.markets import random_walk

BARS = random_walk(260, freq="h", volatility=0.002).table.round(3).shift(23 * 365, freq="D")
BARS["Side"] = np.sign(BARS["close"] - BARS["close"].rolling(5).mean())
STRATEGY = """import numpy
def crossover(past):
    return numpy.sign(past["close"].iloc[-1] - past["close"].rolling(5).mean().iloc[-1])
def bracket(past):
    side, close = crossover(past), past["close"].iloc[-1]
    return side, close - side * 0.15, close + side * 0.25
def broken(past):
    return past["Close"]
"""


def crossover(past):
    return np.sign(past["close"].iloc[-1] - past["close"].rolling(5).mean().iloc[-1])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)
    BARS.to_csv("EURUSD_H1.csv")
    (tmp_path / "mine.py").write_text(STRATEGY)

    def call(options, config=None):
        if config is not None:
            (tmp_path / "c.toml").write_text(config)
        code = run(
            ["test", "EURUSD_H1.csv", "--pretrained", *options.split(), *["--config", "c.toml"] * (config is not None)]
        )
        return json.loads((tmp_path / "runs/test/summary.json").read_text()) if code == 0 else capsys.readouterr().err

    return call


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Only 209 bars")
def test_a_column_a_function_and_a_stream_trade_alike_and_the_model_never_reads_the_signal(command):
    column, function, rule = (command(options) for options in ("--signal side", "--strategy mine.py:crossover", ""))
    assert column["trading"] == function["trading"] != rule["trading"] and column["trading"]["trades"] > 5
    assert column["scores"] == rule["scores"] and column["data"] == rule["data"]
    assert (column["settings"]["signal"], function["settings"]["signal"]) == ("side", "crossover()")
    for signal in ("Side", crossover):
        stream = aceformer.Stream(
            {"EURUSD": BARS[:208]}, pretrained=True, learning_rate=0, policy=Policy(signal=signal)
        )
        assert [stream.step(bar).equity for _, bar in BARS[208:].iterrows()][-1] == column["trading"]["final_equity"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Only 209 bars")
def test_own_levels_trade_alike_as_columns_and_from_a_function_in_a_test_a_replay_and_a_stream(command):
    table = BARS.assign(SL=BARS["close"] - BARS["Side"] * 0.15, TP=BARS["close"] + BARS["Side"] * 0.25)
    table.to_csv("EURUSD_H1.csv")
    own, limit = "--signal side --stop-column sl --target-column tp", "--daily-loss 2%"
    column, function = (command(f"{options} {limit}") for options in (own, "--strategy mine.py:bracket"))
    assert column["trading"] == function["trading"] and {"stop_loss", "take_profit"} <= set(column["trading"]["exits"])
    assert column["stops"] == function["stops"] and column["data"] == function["data"]
    for more in (f"--to {BARS.index[230].isoformat()}", ""):
        assert run(f"study-online EURUSD_H1.csv {own} {limit} --learning-rate 0 --resume {more}".split()) == 0
    replay = json.loads(Path("runs/online/summary.json").read_text())
    assert (replay["trading"], replay["limits"]) == (column["trading"], column["limits"])
    columns = {"signal": "Side", "stop_column": "SL", "target_column": "TP"}
    for given in (columns, {"signal": signals.load_strategy("mine.py:bracket")}):
        stream = aceformer.Stream({"EURUSD": table[:208]}, learning_rate=0, policy=Policy(**given, daily_loss=0.02))
        assert [stream.step(bar).equity for _, bar in table[208:].iterrows()][-1] == column["trading"]["final_equity"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--stop-column low", "--stop-column and --target-column go with --signal"),
        ("--strategy mine.py:crossover --target-column high", "go with --signal"),
        ("--signal side --stop-column sl", "--stop-column 'sl' is not a column"),
        ("--signal side --stop-column low --stops atr", "--stop-column and --stops both set the stop"),
    ],
)
def test_a_column_of_levels_that_cannot_be_used_is_refused(options, words, command):
    assert words in command(options)


@pytest.mark.slow
def test_a_file_that_a_function_leaves_open_is_written_out(tmp_path, device):
    BARS.to_csv(tmp_path / "bars.csv")
    (tmp_path / "mine.py").write_text("log = open('log', 'w')\ndef long(past):\n    log.write('.')\n    return 1\n")
    line = "-m aceformer test bars.csv --pretrained --strategy mine.py:long"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, capture_output=True, check=True)
    assert set((tmp_path / "log").read_text()) == {"."}


@pytest.mark.slow
def test_an_empty_cell_keeps_the_signal_before_it(command):
    clean = command("--signal side")
    BARS.assign(Side=BARS["Side"].where(BARS["Side"].diff() != 0)).to_csv("EURUSD_H1.csv", sep=";", decimal=",")
    sparse, repeats = command("--signal side"), (BARS["Side"].diff() == 0).sum()
    assert sparse["trading"] == clean["trading"]
    [counted] = set(sparse["warnings"]) - set(clean["warnings"])  # the empty cells at the start count in neither
    assert counted.startswith("Empty --signal cells") and f": {repeats} (first at line" in counted


@pytest.mark.parametrize(
    "words", [("True", "False", "-1"), ("Buy", "-", "SELL"), ("100%", "#N/A", "(1)"), ("long", "None", "short")]
)
def test_sides_may_be_words_and_a_mark_for_nothing_is_flat(words, tmp_path):
    BARS[:8].assign(Side=["", words[0], "", words[1], "", words[2], "0.5", ""]).to_csv(tmp_path / "bars.csv")
    read = read_bars(tmp_path / "bars.csv", aceformer.ReadOptions(signal="side")).table[SIGNAL]
    np.testing.assert_array_equal(read, [np.nan, 1, 1, 0, 0, -1, 0.5, 0.5])


def test_a_function_gets_a_copy_of_the_past_and_nothing_else(monkeypatch, device):
    monkeypatch.setattr(signals, "LOOKBACK", 230)
    seen = []

    def vandal(past):
        values = past.to_numpy()
        assert values.base is None or values.base.size == values.size
        seen.append((past.index[-1], len(past), past.attrs["symbol"], past["close"].equals(BARS["close"][past.index])))
        past["close"] *= 2

    aceformer.test({"EURUSD": BARS}, pretrained=True, policy=Policy(signal=vandal))
    assert seen == [(BARS.index[number], min(number + 1, 230), "EURUSD", True) for number in range(208, 260)]


@pytest.mark.parametrize("answer", [2, "hold", pd.Series([1.0])])
def test_a_function_that_gives_no_side_is_named_with_the_time(answer):
    with pytest.raises(AceformerError, match=f"The strategy gave .* at {BARS.index[208]}"):
        aceformer.test(BARS, pretrained=True, policy=Policy(signal=lambda past: answer))


def test_a_function_may_answer_in_the_words_of_a_column():
    answers = iter(["Buy", "short", "FLAT", True])
    function = signals.SignalFunction(lambda past: next(answers), "EURUSD", (bars := random_walk(8)).part(0, 4))
    assert function.extend(bars.part(4))[:, 0].tolist() == [1, -1, 0, 1]


def test_a_table_serves_a_pair_with_a_brokers_suffix_but_no_other_symbol():
    tables = "EURUSD", "BTCUSD", "AA"
    served = {"EURUSDm_H1.csv": "EURUSD", "eurusd.m": "EURUSD", "AA_D1": "AA", "AAPL": None, "BTCUSDT": None}
    assert {name: next((table for table in tables if serves(table, name)), None) for name in served} == served


def test_for_a_missing_model_the_pretrained_one_is_suggested(command, capsys):
    assert run(["risk", "EURUSD_H1.csv", "--model", "model.safetensors"]) == 2
    assert "model.safetensors: there is none. Give another, or --pretrained" in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_line_beats_the_symbols_table_and_that_beats_the_top(command):
    config = "risk = 0.02\nfee = 0.001\nspread = 0.5\nLot_Step = 0.1\n"
    config += "[symbols.EURUSD]\nrisk = 0.03\nfee = 0.002\nspread-points = 7\n"
    names = "risk", "fee", "lot_step", "spread", "spread_points"
    assert [command("--risk 0.01", config)["settings"][name] for name in names] == [0.01, 0.002, 0.1, None, 7]
    assert [command("--spread 0.25", config)["settings"][name] for name in names] == [0.03, 0.002, 0.1, 0.25, None]
    settings = aceformer.test("EURUSD_H1.csv", pretrained=True, config="c.toml", policy=Policy(risk=0.04)).summary[
        "settings"
    ]
    assert [settings[name] for name in names] == [0.04, 0.002, 0.1, None, 7]
    assert "no [symbols] table for EURUSD_H1" in command("", "[symbols.EURUSE]\nfee = 0.1")["warnings"][0]


def test_a_typed_option_takes_the_place_of_its_rival_in_the_config(command):
    summary = command("--strategy mine.py:crossover", "model = 'none.safetensors'\nsignal = 'side'")
    assert summary["settings"]["signal"] == "crossover()"


def test_fractions_may_be_percentages_and_a_table_reads_values_as_the_top_does(command):
    config = "stop-odds = '10 %'\n[symbols.EURUSD]\nfee = '0.07%'\nspread = '0.002'\nhours = ['8-12', '14-17']"
    settings = command("--risk 0.7%", config)["settings"]
    wanted = {"risk": 0.007, "stop_odds": 0.1, "fee": 0.0007, "spread": 0.002, "hours": "8-12,14-17"}
    assert {name: settings[name] for name in wanted} == wanted


def test_python_refuses_a_misspelt_option_and_passes_those_of_other_commands():
    with pytest.raises(AceformerError, match="Did you mean `commission`"):
        aceformer.test(BARS, pretrained=True, config={"comission": 3})
    commands = typer.main.get_command(parser()).commands.values()
    names = {flag for each in commands for option in each.params for flag in option.opts if flag[:2] == "--"}
    assert "blocks" in ConfigFile.load(dict.fromkeys(names - {"--config"}), SHARED).left_out


@pytest.mark.parametrize(
    ("options", "config", "words"),
    [
        ("--signal nothing", None, "--signal 'nothing' is not a column"),
        ("--signal side --strategy mine.py:crossover", None, "Give one of them"),
        ("--strategy mine.py", None, "names no file and function"),
        ("--strategy mine.py:other", None, "has no function other"),
        ("--strategy mine.py:broken", None, "mine.py, line 8: KeyError: 'Close'"),
        ("--trail --stops none", None, "--trail moves a stop"),
        ("--currency CHF", None, "Add USDCHF or CHFUSD"),
        ("--config none.toml", None, "--config none.toml: No such file"),
        ("", "spread = 0,5", "c.toml is not TOML: .* line 1"),
        ("", "comission = 3", "Did you mean `commission`"),
        ("--risk much", None, "--risk': 'much' is not a number, as in 0.005 or '0.5%'"),
        ("", "risk = 'much'", "c.toml: `risk` cannot be 'much'"),
        ("", "risk = 2", "c.toml: --risk cannot be 2"),
        ("", "swap-mode = 'pips'", "c.toml: --swap-mode cannot be"),
        ("", "lot-size = 1\nlot_size = 2", "`lot-size` is given twice"),
        ("", "[symbols.EURUSD]\n[symbols.eurusd]", "`EURUSD` is given twice"),
        ("", "[symbols.EURUSD]\nlot-size = true", "`lot-size` cannot be True"),
        ("", "[symbols.EURUSD]\nhorizon = 3", "`horizon` holds for all symbols"),
        ("", "[EURUSD]\nspread = 1", r"\[symbols.EURUSD\]"),
        ("", "[symbols.EURUSD.m]\nspread = 1", r'\[symbols."EURUSD.m"\]'),
        ("", "[symbols.EURUSD]\ncash = 1", "`cash` holds for all symbols"),
        ("", "[symbols.GBPUSD]\nspread = -1", r"c.toml, \[symbols.GBPUSD\]: --spread cannot be -1"),
        ("", "[symbols.GBPUSD]\nspread = '12 points'", r"\[symbols.GBPUSD\]: `spread` cannot be"),
    ],
)
def test_a_slip_is_named(options, config, words, command):
    assert re.search(words, command(options, config))


def test_a_signal_beyond_one_is_named_with_its_time(command):
    BARS.assign(Side=BARS["Side"] * 100).to_csv("EURUSD_H1.csv")
    assert f"100 at {BARS.index[4]}" in command("--signal side")


def test_train_takes_features_and_forecasts_have_their_target_times(device):
    model = aceformer.train(BARS, features="side", window=12, epochs=1)
    table = aceformer.test(BARS, model).forecasts
    assert (
        model.features == ("side",)
        and (table["target_time"] == table["time"] + table["step"] * pd.Timedelta("1h")).all()
    )
    weekdays = random_walk(200, freq="B").table
    assert weekdays.index[-1].day_name() == "Friday"
    with pytest.warns(UserWarning):
        assert aceformer.predict(weekdays, pretrained=True)["target_time"].dt.day_of_week.tolist() == [0, 1, 2, 3, 4]
