"""`risk`, and `predict` on several symbols."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import Costs, Policy, ReadOptions
from aceformer.cli.app import run
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.model import pretrained
from tests.trading.markets import random_walk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMAT_1 = Path(__file__).parent / "live/files/format1"


def hourly(count, seed, price):
    table = random_walk(count, seed, 0.001, freq="1h", start_price=price).table
    return table.set_axis(pd.date_range(end="2023-03-07 09:00", periods=count, freq="1h", name="time"))


YEN, EURO = hourly(300, 1, 135.0), hourly(200, 2, 1.07)
BROKER = Costs(spread=0.012, commission=3.5, slippage=0.002, lot_size=100_000, cash=25_000, currency="USD")


@pytest.fixture(scope="module")
def model(device):
    return pretrained(5).fitted(bars_from_frame(YEN, ReadOptions()), 250)


def yen(model, costs=BROKER, policy=None, **more):
    return aceformer.risk({"USDJPY": YEN}, model, costs=costs, policy=policy, **more).set_index("side")


@pytest.mark.parametrize(("side", "signal"), [("long", 1), ("short", -1)])
def test_it_gives_the_very_order_of_a_backtest(model, side, signal):
    policy = Policy(signal="wanted", stop_odds=0.08, target_odds=0.3, risk=0.02, leverage=30)
    tested = aceformer.test(
        {"USDJPY": YEN.assign(wanted=signal)}, model, start=YEN.index[279], costs=BROKER, policy=policy
    )
    row = aceformer.risk({"USDJPY": YEN[:280]}, model, costs=BROKER, policy=policy).set_index("side").loc[side]
    columns = ["time", "lots", "stop_loss", "take_profit"]
    assert row["lots"] > 0 and list(row[columns]) == list(tested.orders.iloc[0][columns])


def test_money_is_in_the_accounts_currency_with_the_costs(model):
    table, close = yen(model, policy=Policy(leverage=30)), YEN["close"].iloc[-1]
    long, last = table.loc["long"], aceformer.predict(YEN, model).iloc[-1]
    assert (long["stop_loss"], long["take_profit"]) == pytest.approx((last["low_q05"], last["high_q95"]), abs=0.001)
    per_lot = (close + 0.012 + 2 * 0.002 - long["stop_loss"]) * 100_000 / close + 2 * 3.5
    assert (
        long["at_risk_money"] == pytest.approx(long["lots"] * per_lot)
        and 250 - per_lot / 100 < long["at_risk_money"] <= 250
    )
    assert long["value"] == pytest.approx(long["lots"] * 100_000) and long["sized_by"] == "risk"
    assert long["var_99_money"] == pytest.approx(long["value"] * (1 - last["q01"] / close))
    assert table.loc["short", "var_95"] == pytest.approx(last["q95"] / close - 1)


@pytest.mark.parametrize(
    ("policy", "sized_by", "lots"),
    [(Policy(leverage=1), "leverage", 0.24), (Policy(leverage=30, lot_step=5), "lot_step", 0)],
)
def test_it_says_what_decided_the_size(model, policy, sized_by, lots):
    table = yen(model, policy=policy)
    assert set(table["sized_by"]) == {sized_by} and set(table["lots"]) == {lots} and table["at_risk"].max() < 0.005


def test_a_level_has_the_odds_of_a_stop_there_and_only_bounds_outside_the_forecast(model):
    long, close = yen(model, policy=Policy(stop_odds=0.03, target_odds=0.4)).loc["long"], YEN["close"].iloc[-1]
    row = yen(model, levels=[long["stop_loss"], long["take_profit"], close, close + 1e-3, 100, 200]).iloc[0]
    odds = [[row[f"level_{number}_{end}"] for end in ("least", "most")] for number in range(1, 7)]
    np.testing.assert_allclose(
        odds, [[0.03, 0.03], [0.4, 0.4], [0.5, 1], [0.5, 1], [0, 0.01], [0, 0.01]], rtol=0.01
    )  # a tick off


def test_the_next_news_is_of_the_pairs_own_currencies_and_after_the_close(model):
    times = ["2023-03-07 09:30", "2023-03-07 10:00", "2023-03-07 14:59", "2023-03-07 15:00"]
    events = pd.DataFrame({"time": times, "currency": ["USD", "GBP", "EUR", "JPY"], "name": ["Past", "B", "C", "D"]})
    with pytest.warns(UserWarning, match="trained without --events"):
        row = yen(model, reading=ReadOptions(events=events)).iloc[0]
    assert (row["news"], row["news_in_horizon"]) == ("JPY D", False)
    row = aceformer.risk({"EURUSD": EURO}, pretrained=True, reading=ReadOptions(events=events)).iloc[0]
    assert (row["news"], row["news_time"], row["news_in_horizon"]) == ("EUR C", pd.Timestamp(times[2]), True)


def test_each_of_many_symbols_is_forecast_as_it_is_alone(device):
    data = {"USDJPY": YEN, "short": EURO[:50], "EURUSD": EURO}
    with pytest.warns(UserWarning, match="Left out short"):
        together = aceformer.predict(data, pretrained=True)
    assert list(together["symbol"].unique()) == ["USDJPY", "EURUSD"]
    for symbol, rows in together.groupby("symbol"):
        alone = aceformer.predict(data[symbol], pretrained=True)
        pd.testing.assert_frame_equal(rows.drop(columns="symbol").reset_index(drop=True), alone, check_exact=True)


def test_a_fit_comes_back_whole_from_another_process(device, monkeypatch):
    def through_pipes(workers, function, items):
        return (pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(partial(function, item)))())) for item in items)

    data = {"USDJPY": YEN, "short": EURO[:50], "EURUSD": EURO}
    with pytest.warns(UserWarning, match="Left out short. short has 50 bars"):
        usual = aceformer.predict(data, pretrained=True)
        monkeypatch.setattr("aceformer.parallel.Workers.map", through_pipes)
        monkeypatch.setattr("aceformer.workflows.predict.AT_ONCE", 2)
        pd.testing.assert_frame_equal(aceformer.predict(data, pretrained=True), usual, check_exact=True)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)
    YEN.to_csv("USDJPY_H1.csv")
    EURO.tz_localize("UTC").to_csv("EURUSD_H1.csv")
    return lambda line: (run(line.split()), *capsys.readouterr())


def test_the_command_fits_80_columns(command):
    code, out, err = command("risk USDJPY_H1.csv --pretrained --level 100 --leverage 1:2")
    assert code == 0 and max(map(len, out.splitlines())) <= 80
    assert "touching 100 is under 0.1%" in out and "--leverage caps the size" in out
    assert "costs are zero" in err and "lots of 100,000 USD" in out


def test_only_a_symbol_with_a_calendar_is_told_of_news(command):
    Path("news.csv").write_text("time,currency,name\n2023-03-07 09:30,JPY,Past\n")
    Path("c.toml").write_text('[symbols.USDJPY]\nevents = "news.csv"\n')
    EURO.to_csv("EURUSD_H1.csv")
    code, out, err = command("risk USDJPY_H1.csv EURUSD_H1.csv --pretrained --config c.toml --verbose")
    assert code == 0, err
    assert ["The calendar holds no later news" in part for part in out.split("EURUSD_H1, H1")] == [True, False]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--spread 12", "Check the units"),
        ("--swap-long -7 --swap-short 2", "swaps add up to a credit"),
        ("--risk 0.5", "--risk 0.5 is 50% of the account. If you meant 0.5%"),
    ],
)
def test_a_slip_in_units_draws_a_warning(command, options, words):
    assert words in command(f"risk USDJPY_H1.csv --pretrained {options}")[2]


@pytest.mark.parametrize("side", ["long", "short"])
def test_a_target_that_costs_more_than_it_gains_is_named(model, side, recwarn):
    reach = abs(yen(model, Costs()).loc[side, "take_profit"] - YEN["close"].iloc[-1])
    for share, named in ((0.99, False), (1.01, True)):
        recwarn.clear()
        yen(model, Costs(spread=share * reach))
        assert any(f"A {side}'s target does not pay" in str(each.message) for each in recwarn) == named


def test_a_cap_that_equals_the_risk_never_sets_the_size(model):
    for risk in np.linspace(0.1, 0.2, 6):
        assert set(yen(model, policy=Policy(risk=risk, leverage=1000))["sized_by"]) == {"risk"}


@pytest.mark.slow
def test_many_symbols_with_a_config_are_one_table(command):
    Path("c.toml").write_text(
        'lot-size = 100000\nleverage = 30\nclock = "UTC"\nsignal = "none here"\nout = "unused"\n'
        "[symbols.USDJPY]\nspread = 0.01\nnews-pause = 30\n[symbols.EURUSD]\nspread = 0.0001\nrisk = 0.005\n"
    )
    line = "risk USDJPY_H1.csv EURUSD_H1.csv --pretrained --config c.toml --level EURUSD=2"
    code, out, err = command(f"{line} --json")
    assert code == 0, err
    rows = json.loads(out)
    assert [row["at_risk"] for row in rows] == pytest.approx([0.01, 0.01, 0.005, 0.005], rel=0.02)
    assert [(row["time"][16:], row["level_1"]) for row in rows[::2]] == [(":00", None), (":00+00:00", 2)]
    out = command(f"{line} --verbose")[1]
    assert max(map(len, out.splitlines())) <= 80 and out.count("\n long") == 2 and out.count("touching") == 1
    rows = json.loads(command("predict USDJPY_H1.csv EURUSD_H1.csv --pretrained --json --horizon 1")[1])
    assert [(row["symbol"], row["time"]) for row in rows] == [
        ("USDJPY_H1", "2023-03-07T09:00:00"),
        ("EURUSD_H1", "2023-03-07T09:00:00+00:00"),
    ]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--level 1,5", "--level cannot be '1,5'"),
        ("--level nan", "above zero"),
        ("--level GBPUSD=1", "none of the symbols"),
        ("EURUSD_H1.csv --level 1", "SYMBOL=PRICE"),
        ("--stop-odds 0.001", "from 0.01 to 0.5"),
        ("--currency EUR", "JPYEUR or EURJPY"),
    ],
)
def test_bad_options_are_refused(command, more, message):
    code, _, err = command(f"risk USDJPY_H1.csv --pretrained {more}")
    assert code == 2 and message in err


def test_a_format_1_model_sets_its_stops_at_its_lows_and_highs():
    given = FORMAT_1 / "bars.csv", FORMAT_1 / "model.safetensors"
    stops, last = aceformer.risk(*given).set_index("side")["stop_loss"], aceformer.predict(*given).iloc[-1]
    assert stops["long"] < last["close"] < stops["short"]
    assert stops.to_dict() == pytest.approx({"long": last["low_q05"], "short": last["high_q95"]}, rel=2e-3)
