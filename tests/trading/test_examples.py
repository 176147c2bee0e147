"""The examples of a strategy's own levels, and of the forecasts in another backtester."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
BARS = pd.read_csv(ROOT / "data/GBPUSD_H1.csv", index_col="time", parse_dates=True)[:1000]


def test_backtesting_py_trades_each_forecast_at_the_open_after_it(tmp_path, monkeypatch, device, capsys):
    bars, forecasts = str(tmp_path / "GBPUSD_H1.csv"), str(tmp_path / "forecasts.csv")
    BARS.to_csv(bars)
    assert run(["predict", bars, "--from", BARS.index[600].isoformat(), "--out", forecasts]) == 0
    monkeypatch.setattr(sys, "argv", ["", bars, forecasts])
    trades = runpy.run_path(str(ROOT / "examples/with_backtesting.py"), run_name="__main__")["stats"]["_trades"]
    assert "# Trades" in capsys.readouterr().out and len(trades) > 10

    made = pd.read_csv(forecasts, index_col="time", parse_dates=True).query("step == 5")
    before, long = made.loc[BARS.index[BARS.index.get_indexer(trades["EntryTime"]) - 1]], trades["Size"].to_numpy() > 0
    np.testing.assert_array_equal(trades["SL"], np.where(long, before["low_q05"], before["high_q95"]))
    np.testing.assert_array_equal(trades["TP"], np.where(long, before["high_q95"], before["low_q05"]))
    assert abs(trades["Size"][0] * (before["close"].iloc[0] - trades["SL"][0])) == pytest.approx(1000, rel=1e-3)
    assert long.any() and not long.all()


def test_the_bracket_walks_forward_on_two_symbols_under_a_daily_limit(device):
    result = aceformer.walk_forward(
        {"GBPUSD": BARS, "EURUSD": BARS[::-1].set_axis(BARS.index).rename(columns={"open": "close", "close": "open"})},
        pretrained=True,
        folds=2,
        seeds=1,
        holdout=0.2,
        portfolio=True,
        strategy=f"{ROOT / 'examples/bracket.py'}:bracket",
        policy=aceformer.Policy(daily_loss=0.015),
    )
    summary, opened = result.summary, result.orders.query("action == 'open' and symbol == 'GBPUSD'")
    way = (BARS["high"] - BARS["low"]).rolling(14).mean() * 2
    stops = BARS["close"][opened["time"]] - np.where(opened["side"] == "long", 1, -1) * way[opened["time"]]
    np.testing.assert_allclose(opened["stop_loss"], stops, atol=1e-5)
    assert len(opened) > 5 and summary["stops"]["used"] == summary["symbols"]["GBPUSD"]["stops"]["used"] == "own"
    [passed] = [notice for notice in result.notices if notice.code == "daily_loss_passed"]
    assert passed.facts["worst_loss"] == summary["limits"]["daily_loss"]["worst_loss"] > 0.015
