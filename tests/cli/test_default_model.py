"""Which model forecasts when none is named, and what the header says of it and of the bars' age."""

from dataclasses import replace

import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run
from aceformer.config.commands import ModelChoice
from aceformer.config.run import RunConfig
from aceformer.market.bars import Age
from aceformer.model.model import pretrained
from aceformer.report.basis import age_words, basis_line
from aceformer.workflows.models import Basis
from tests.trading.markets import random_walk

BARS = random_walk(260, freq="h", volatility=0.002)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("command", ["test", "study-online", "live", "predict", "risk", "research"])
def test_the_usual_file_counts_only_if_it_is_there(command, folder):
    assert RunConfig.typed(command, {})[ModelChoice].model is None
    (folder / "model.safetensors").touch()
    assert RunConfig.typed(command, {})[ModelChoice].model.name == "model.safetensors"
    assert RunConfig.typed(command, {"pretrained": True})[ModelChoice].model is None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Only 260 bars")
def test_the_header_names_the_model_and_the_age(capsys, device):
    last = pd.Timestamp.now("UTC").floor("h") - pd.Timedelta(hours=4)
    table = BARS.table.set_axis(pd.date_range(end=last, periods=len(BARS), freq="h", name="time"))
    table.to_csv("EURUSD.csv")
    assert run(["risk", "EURUSD.csv"]) == 0
    assert "Forecast by the pretrained model. The last bar is 3 hours old." in capsys.readouterr().out
    pretrained().save("model.safetensors")
    assert run(["predict", "EURUSD.csv"]) == 0
    assert "Forecast by model.safetensors. The last bar is 3 hours old." in capsys.readouterr().out
    assert aceformer.predict(table).equals(aceformer.predict(table, pretrained=True))


@pytest.mark.slow
def test_a_replay_names_its_model_once(capsys, device):
    BARS.table.to_csv("EURUSD.csv")
    assert run(["study-online", "EURUSD.csv", "--from", str(BARS.table.index[-12]), "--out", "online"]) == 0
    out, err = capsys.readouterr()
    assert "Forecast by the pretrained model." in out and "Model:" not in err


@pytest.mark.parametrize("line", ["live EURUSD --trade", "study-online a.csv --follow --account a.jsonl"])
def test_a_run_that_sends_orders_must_name_its_model(line, capsys):
    assert run(line.split()) == 2
    assert "this run sends orders. Give --model, or --pretrained" in capsys.readouterr().err


def test_an_age_is_exact_only_on_a_known_clock():
    last = pd.Timestamp.now("Asia/Tokyo").tz_localize(None) - pd.Timedelta(minutes=90)
    bars = replace(BARS, table=BARS.table.set_axis(pd.date_range(end=last, periods=len(BARS), freq="h")), utc=False)
    assert [age_words(bars.age(clock)) for clock in ("Asia/Tokyo", None)] == ["30 minutes", "under a day"]


def test_several_symbols_give_the_span_of_their_ages():
    ages = {"A": Age(pd.Timedelta(days=800), False), "B": Age(pd.Timedelta(hours=30), False)}
    assert basis_line(Basis("mine", ages)) == "Forecast by mine. The last bars are 1 day to 2 years old."
