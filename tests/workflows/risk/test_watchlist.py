"""A long watchlist's fits and odds are shared with other processes, and a short answer is spared most odds."""

import json

import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run
from aceformer.workflows.risk import odds
from tests.model.series import market


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_other_processes_give_the_same_figures(monkeypatch):
    frames = {name: market(600, seed=seed) for seed, name in enumerate(["QXA", "QXB", "QXC", "QXD", "QXE"])}
    alone = aceformer.risk(frames)
    monkeypatch.setattr("aceformer.workflows.predict.MANY_SYMBOLS", 1)
    monkeypatch.setattr("aceformer.workflows.predict.spare_cores", lambda: 1)
    pd.testing.assert_frame_equal(aceformer.risk(frames), alone, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--side", "long"]])
def test_a_short_answer_is_the_same_without_the_paths_that_it_does_not_show(options, tmp_path, monkeypatch, capsys):
    frames = {f"QX{letter}": market(300, seed=seed) for seed, letter in enumerate("ABCDEFGHIJKLMN")}
    frames["QXB"] = frames["QXB"][-30:]  # too short, so that a later one takes its place
    pd.concat(frames, names=["symbol", "time"]).to_csv(file := tmp_path / "table.csv")
    simulated, simulate = [], odds.simulate
    monkeypatch.setattr(odds, "simulate", lambda inputs: simulated.extend(inputs) or simulate(inputs))

    def answer(*more):
        simulated.clear()
        assert run(["risk", str(file), "--pretrained", *options, *more]) == 0
        return capsys.readouterr().out, len(simulated)

    text, count = answer()
    assert count == 12 and "QXC long" in text and "QXB" not in text
    assert all(row["neither"] > 0.8 for row in json.loads(answer("--json")[0]))
    assert answer("--verbose")[1] == answer("--out", str(tmp_path / "page.html"))[1] == 13
    monkeypatch.setattr("aceformer.cli.terminal.TerminalConsole.is_brief", False)
    assert answer() == (text, 13)


@pytest.mark.slow
def test_a_short_answer_on_many_symbols_of_closes_alone(tmp_path, monkeypatch, capsys):
    frames = {f"QX{letter}": market(300, seed=seed)[["close"]] for seed, letter in enumerate("ABCDEFGHIJKLM")}
    pd.concat(frames, names=["symbol", "time"]).to_csv(file := tmp_path / "table.csv")
    assert run(["risk", str(file), "--pretrained"]) == 0
    brief = capsys.readouterr().out
    monkeypatch.setattr("aceformer.cli.terminal.TerminalConsole.is_brief", False)
    assert run(["risk", str(file), "--pretrained"]) == 0
    assert "QXA long" in brief and capsys.readouterr().out == brief
