import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aceformer.config.trading import Costs, Policy
from aceformer.errors import AceformerError
from tests.model.series import BAND, OUTER
from tests.trading.markets import assessed, bars_of, guesses, random_walk

BARS = random_walk(500, freq="1h", spread=0.01)
FORECASTS = guesses(BARS, 300)


def warned(text, bars=BARS, **options):
    return any(text in warning for warning in assessed(bars, FORECASTS, 300, **options).summary["warnings"])


def test_the_files_hold_the_tables_and_add_up(tmp_path):
    costs = Costs(commission=0.01, fee=1e-5, slippage=0.002, swap_long=0.02, lot_size=10)
    result = assessed(BARS, FORECASTS, 300, costs, device="numpy", settings={"window": np.int64(60)})
    result.write(tmp_path)
    headers = {
        "forecasts": f"{BAND},{OUTER},target_time,volatility",
        "trades": "entry_time,exit_time,side,lots,entry_price,exit_price,exit_reason,"
        "spread_cost,commission,swap,profit",
        "equity": "time,equity",
    }
    for name, header in headers.items():
        path, times = tmp_path / f"{name}.csv", [column for column in header.split(",") if "time" in column]
        assert path.read_text().splitlines()[0] == header
        table = pd.read_csv(path, parse_dates=times)
        pd.testing.assert_frame_equal(table, getattr(result, name)[table.columns], check_dtype=False, rtol=1e-12)

    summary, trades = json.loads((tmp_path / "summary.json").read_text()), result.trades
    assert summary == result.summary
    assert (summary["device"], summary["settings"]["window"], summary["settings"]["fee"]) == ("numpy", 60, 1e-5)
    moves = (
        np.where(trades["side"] == "long", 10, -10) * trades["lots"] * (trades["exit_price"] - trades["entry_price"])
    )
    np.testing.assert_allclose(moves - trades["commission"] - trades["swap"], trades["profit"])
    assert result.equity["equity"].iloc[-1] == pytest.approx(100_000 + summary["trading"]["net_profit"])
    paid = trades[["spread_cost", "commission", "swap"]].to_numpy().sum()
    assert paid == pytest.approx(summary["trading"]["costs"]["total"])


def test_bars_after_the_last_forecast_are_not_traded():
    result = assessed(BARS, guesses(BARS, 300, 400), 300)
    assert result.trades["exit_time"].max() <= result.equity["time"].iloc[-1] == BARS.table.index[399]


def test_in_sample_is_marked_everywhere(tmp_path):
    result = assessed(BARS, FORECASTS, 400)  # the overlap is noticed even if the caller does not say so
    result.write(tmp_path)
    assert result.summary["in_sample"] and "IN-SAMPLE" in result.summary["warnings"][0]
    assert "IN-SAMPLE" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(pd.read_csv(path)["in_sample"].all() for path in tmp_path.glob("*.csv"))
    assert not assessed(BARS, FORECASTS, 301).summary["in_sample"]  # the last trained bar forecasts unseen ones


@pytest.mark.slow
def test_missing_costs_are_warned_of():
    sparse = replace(BARS, table=BARS.table.assign(spread=np.arange(500) % 10 // 9 * 0.01))
    assert not warned("costs")
    assert warned("costs are zero", costs=Costs(spread=0))
    assert warned("costs are zero", replace(BARS, table=BARS.table.drop(columns="spread")))
    assert warned("spread is 0 on 90%", sparse)
    assert not warned("costs", sparse, costs=Costs(fee=1e-3))
    assert warned("swaps add up to a credit", costs=Costs(swap_long=-7, swap_short=2))


@pytest.mark.slow
def test_costs_in_the_wrong_unit_are_warned_of():
    for slip in ({"spread": 10}, {"slippage": 3}, {"fee": 0.1}, {"commission": 3.5}, {"swap_short": 7}):
        assert warned("Check the units", costs=Costs(**slip))
    assert not warned("Check the units", costs=Costs(spread=0.05, fee=0.001, commission=3.5, swap_long=7, lot_size=100))


def test_without_training_bars_the_weaker_comparison_is_stated():
    summary = assessed(BARS, FORECASTS, 0).summary
    assert list(summary["comparisons"]) == ["no_change", "ewma"]
    assert "holds 0 bars of the training period" in summary["warnings"][0]


def test_the_hash_follows_the_bars_not_the_name():
    def digest(bars):
        return assessed(bars, FORECASTS, 0).summary["data"]["sha256"]

    assert digest(BARS) == digest(replace(BARS, name="other")) != digest(replace(BARS, table=BARS.table * 1.001))


def test_a_forecast_that_is_no_price_is_refused():
    broken = FORECASTS.forecast.copy()
    broken[1, 2] = np.nan
    with pytest.raises(AceformerError, match="2001-01-13T13:00:00"):
        assessed(BARS, replace(FORECASTS, forecast=broken), 300)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("bars", "first", "stop", "phrase"),
    [
        (BARS, 499, None, "too few bars"),
        (replace(BARS, name="caf\udce9.csv"), 497, None, "too few bars"),
        (BARS, 0, 1, "too few bars"),
        (bars_of(np.zeros(500)), 300, None, "nothing to judge"),
        (random_walk(500, volatility=0.2), 300, None, "ruined"),
    ],
)
def test_odd_runs_still_get_a_report(tmp_path, bars, first, stop, phrase):
    policy = Policy(risk=1, leverage=100, stops="none" if phrase == "ruined" else "forecast")
    result = assessed(bars, guesses(bars, first, stop, volatility=0.05), first, policy=policy)
    result.write(tmp_path)
    assert phrase in result.summary["verdict"]["headline"]
    assert len(list(tmp_path.iterdir())) == 6
