"""`risk --positions`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError, Costs
from tests.metatrader.broker import Broker, hourly_rates
from tests.metatrader.definitions import records
from tests.metatrader.standin import StandIn
from tests.workflows.test_risk import BROKER, EURO, YEN, hourly

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROOT, BID = Path(__file__).parents[3], YEN["close"].iloc[-1]
TAILS = ["var_95_money", "es_95_money", "var_99_money", "es_99_money"]


def book(model, *positions, data=None, costs=BROKER, **more):
    table = pd.DataFrame([{"symbol": "USDJPY"} | position for position in positions])
    return aceformer.risk(data or {"USDJPY": YEN}, model, positions=table, costs=costs, **more)


@pytest.mark.parametrize(("at", "way"), [(0, 1), (1, -1)])
def test_one_position_without_a_stop_risks_what_its_row_says(model, at, way):
    row = aceformer.risk({"USDJPY": YEN}, model, costs=BROKER).iloc[at]
    table = book(model, {"lots": way * row["lots"]})
    assert list(table["symbol"]) == ["USDJPY", "account"] and list(table["risk_share"]) == [1, 1]
    for name in ("value", "margin", "var_95", "es_99", *TAILS):
        assert list(table[name]) == pytest.approx([row[name]] * 2, rel=0.03)
    assert table["at_risk_money"].isna().all()


def test_a_position_and_its_exact_hedge_risk_nothing(model):
    long = {"lots": 1, "stop": BID - 0.2, "target": BID + 0.3}
    short = {"symbol": "usdjpy.m", "lots": -1, "stop": BID + 0.312, "target": BID - 0.188}  # asks
    for pair in ([{"lots": 1}, {"lots": -1}], [long, short]):
        table = book(model, *pair, daily_loss=0.001, min_equity=24_990)
        assert not table.iloc[-1][[*TAILS, "daily_loss_odds", "min_equity_odds"]].any()
        assert (table["var_95_money"][:2] > 100).all()


def test_symbols_on_different_clocks_move_together_or_are_refused(model):
    hedge, later = [{"lots": 1}, {"symbol": "CHFJPY", "lots": -1}], YEN.shift(3, "h")
    data = {"USDJPY": YEN.tz_localize("UTC"), "CHFJPY": later}
    long, _, account = book(model, *hedge, data=data, clock="UTC+3")["var_95_money"]
    assert abs(account) < 0.15 * long
    paths = aceformer.simulate(data, model, paths=200, clock="UTC+3").query("step == 1").groupby("symbol")
    assert np.corrcoef(*(own["close"] for _, own in paths))[0, 1] > 0.95
    assert paths.get_group("CHFJPY")["target_time"].iloc[0] > later.index[-1]
    with pytest.raises(AceformerError, match="CHFJPY seem to be 3 h ahead of those of USDJPY"):
        book(model, *hedge, data={"USDJPY": YEN, "CHFJPY": later})


def test_a_daily_loss_is_named_with_the_time_that_its_odds_cover(command, tmp_path):
    YEN.to_csv(tmp_path / "USDJPY.csv")
    (tmp_path / "held.csv").write_text("symbol,lots\nUSDJPY,1\n")
    line = f"risk {tmp_path}/USDJPY.csv --positions {tmp_path}/held.csv --daily-loss 1%"
    assert "Chance of losing 1% in 5 hours" in command(line)[1]
    assert "Chance of losing 1% in a day" in command(f"{line} --horizon 24")[1]
    YEN.set_axis(pd.bdate_range("2021-01-04", periods=len(YEN), name="time")).to_csv(tmp_path / "USDJPY.csv")
    assert "Chance of losing 1% on any of these days" in command(line)[1]


def test_a_stop_is_honoured_also_when_it_is_trailed_into_profit(model):
    row = book(model, {"lots": 2, "entry": BID - 1, "stop": BID - 0.2}).iloc[0]
    yen = 200_000 / BID  # dollars for a move of one
    assert [row["profit"], row["at_risk_money"], row["stop_pips"]] == pytest.approx([yen, 0.2 * yen, 20])
    assert 0.2 * yen <= row["var_95_money"] * (1 + 1e-9) < 0.25 * yen and row["stop_first"] > 0.2


@pytest.mark.slow
def test_a_limit_is_reached_as_often_as_the_price_that_loses_so_much(model):
    loss = 0.4 * 100_000 / BID
    table = book(model, {"lots": 1}, min_equity=25_000 - loss, daily_loss=loss / 25_000, levels=[BID - 0.4])
    assert 0.05 < (wanted := table["level_1_odds"][0]) < 0.5
    assert list(table.iloc[-1][["min_equity_odds", "daily_loss_odds"]]) == pytest.approx([wanted] * 2, abs=0.01)


@pytest.mark.slow
def test_a_new_trade_shows_what_it_adds_and_takes_only_the_free_margin(model):
    held, trade = {"lots": 0.3}, {"side": "short", "stop": "150pips"}
    before, table = book(model, held).iloc[-1], book(model, held, **trade)
    alone, new = aceformer.risk({"USDJPY": YEN}, model, costs=BROKER, **trade).iloc[0], table.iloc[1]
    assert list(table["new"]) == [False, True, False] and table["risk_share"][:2].sum() == pytest.approx(1)
    assert list(new[["lots", "stop_loss", "stop_first"]]) == list(alone[["lots", "stop_loss", "stop_first"]])
    for name in TAILS:
        assert new[f"added_{name}"] == pytest.approx(table[name][2] - before[name]) and new[f"added_{name}"] < 0
    assert new["risk_share"] < 0
    crowded = book(model, {"lots": 7.4}, **trade).iloc[1]
    assert (crowded["lots"], crowded["sized_by"]) == (0.09, "leverage")


@pytest.mark.slow
def test_symbols_that_move_together_add_up_and_others_do_not(device):
    data = {"QXA": YEN, "QXB": YEN * 2, "QXC": hourly(300, 5, 135.0)}

    def apart_and_together(other):
        table = book(None, {"symbol": "QXA", "lots": 100}, {"symbol": other, "lots": 100}, data=data, costs=Costs())
        assert list(table["symbol"]) == ["QXA", other, "account"]
        return table["var_95_money"][:2].to_numpy(), table["var_95_money"][2]

    apart, together = apart_and_together("QXB")
    assert together == pytest.approx(apart.sum(), rel=0.02)
    apart, together = apart_and_together("QXC")
    assert together == pytest.approx(np.hypot(*apart), rel=0.2)


@pytest.mark.slow
def test_sizes_in_units_and_a_cent_accounts_lots_are_converted(model):
    table = book(model, {"lots": "50000 units"}, {"symbol": "USDJPYc", "lots": 50}, costs=Costs())
    assert list(table["lots"][:2]) == [0.5, 0.5] and table["value"][2] == pytest.approx(100_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "words"), [({}, "costs are zero"), ({"tick_volume": 50, "spread": 0.012}, "real costs are higher")]
)
def test_only_a_new_trade_draws_a_warning_on_costs(model, columns, words, recwarn):
    asked = {"data": {"USDJPY": YEN.assign(**columns)}, "costs": Costs()}
    book(model, {"lots": 1}, **asked)
    assert not [each for each in recwarn if "costs" in str(each.message)]
    with pytest.warns(UserWarning, match=words):
        book(model, {"lots": 1}, side="long", **asked)


def test_sizes_that_may_be_misread_draw_a_warning(model):
    with pytest.warns(UserWarning, match="name that column units"):
        book(model, {"lots": 20_000})
    with pytest.warns(UserWarning, match="US500: Nothing tells what a lot holds"):
        book(model, {"symbol": "US500", "lots": 1}, data={"US500": YEN}, costs=Costs())


@pytest.mark.parametrize(
    ("position", "more", "message"),
    [
        ({"symbol": "GBPUSD"}, {}, "row 1: there are no bars of 'GBPUSD' among USDJPY"),
        ({"stop": 150, "entry": 160}, {}, "row 1: the stop of the long in USDJPY, 150, is on the wrong side"),
        ({"target": 120}, {}, "the target of the long in USDJPY, 120, is on the wrong side"),
        ({"stop": 25}, {}, "far from the price"),
        ({}, {"costs": Costs(currency="EUR")}, "no pair gives that rate"),
        ({}, {"data": {"USDJPY_H1": YEN, "USDJPY_D1": YEN}}, "could be any of USDJPY_H1, USDJPY_D1"),
        ({}, {"stop": "20pips"}, "Give --side"),
        ({}, {"min_equity": 30_000}, "is not below --cash"),
    ],
)
@pytest.mark.slow
def test_a_position_that_cannot_be_is_refused(model, position, more, message):
    with pytest.raises(AceformerError, match=message):
        book(model, {"lots": 1} | position, **more)


@pytest.mark.slow
def test_a_position_whose_symbol_cannot_be_forecast_is_not_left_out(model):
    with pytest.raises(AceformerError, match="EURUSD has 20 bars"):
        book(model, {"lots": 1}, {"symbol": "EURUSD", "lots": 1}, data={"USDJPY": YEN, "EURUSD": EURO[-20:]})


@pytest.mark.slow
def test_the_example_is_one_command_and_a_screenful(command):
    line = f"risk {ROOT}/data/GBPUSD_H1.csv {ROOT}/data/USDJPY_H1.csv --positions {ROOT}/examples/positions.csv"
    line += " --cash 10000 --daily-loss 2%"
    code, out, err = command(line)
    assert code == 0 and "Warning" not in err and len(out.splitlines()) <= 20 and max(map(len, out.splitlines())) <= 80
    *positions, account = json.loads(command(f"{line} --json")[1])
    assert len(positions) == 3 and account["var_95_money"] < sum(each["var_95_money"] for each in positions)
    assert f"Value at risk, 95% {account['var_95_money']:.2f}" in " ".join(out.split())
    assert "Chance of losing 2% in 5 hours" in out
    code, out, _ = command(f"{line} --stop GBPUSD=1.32 --verbose")
    assert code == 0 and max(map(len, out.splitlines())) <= 80 and "It adds" in out and "no edge" in out


@pytest.fixture
def terminal(monkeypatch):
    package = StandIn(Broker(hourly_rates(10), 5, balance=8000))
    monkeypatch.setitem(sys.modules, "MetaTrader5", package)
    return package


@pytest.mark.slow
def test_a_terminal_gives_its_positions_contracts_and_equity_and_gets_no_order(model, terminal):
    broker, close = terminal.broker, EURO["close"].iloc[-1]
    broker.symbol = broker.symbol._replace(trade_contract_size=10_000.0, trade_tick_value=0.1)
    for ticket, (kind, lots, stop) in enumerate([(0, 2.0, round(close - 0.004, 5)), (1, 0.5, 0.0)], 1):
        broker.positions[ticket] = records.TradePosition(
            ticket, ticket, kind, 0, ticket, lots, broker.bid, stop, 0.0, broker.bid, 0.0, "EURUSD.m"
        )
    table = aceformer.risk({"EURUSD_H1": EURO}, model, positions="mt5")
    assert not terminal.requests and not terminal.attached
    assert table[["side", "lots", "units"]][:2].to_numpy().tolist() == [["long", 2, 20_000], ["short", 0.5, 5000]]
    assert table["at_risk_money"][0] == pytest.approx(80, abs=0.2) and table["stop_loss"].isna()[1]
    assert table["at_risk"][0] == pytest.approx(table["at_risk_money"][0] / broker.equity)
    with pytest.raises(AceformerError, match=r"position 1: there are no bars.*as in mt5:EURUSD\.m"):
        aceformer.risk({"USDJPY": YEN}, model, positions="mt5")


@pytest.mark.slow
def test_the_terminal_may_give_the_bars_too_and_a_new_trade_is_sized_on_its_equity(terminal, monkeypatch, device):
    monkeypatch.setattr("aceformer.feeds.terminal.sleep", lambda seconds: None)
    broker = terminal.broker = Broker(hourly_rates(400), 399, balance=8100)
    broker.positions[1] = records.TradePosition(1, 1, 0, 0, 1, 0.5, broker.bid, 0.0, 0.0, broker.bid, 0.0, "EURUSD")
    table = aceformer.risk("mt5:EURUSD", timeframe="H1", positions="mt5", side="short", stop="40pips")
    assert list(table["lots"][:2]) == [0.5, 0.2] and table["added_es_95_money"][1] < 0 and not terminal.requests


@pytest.mark.slow
def test_a_terminal_without_positions_risks_nothing_and_one_that_is_shut_says_so(model, terminal):
    [row] = aceformer.risk({"EURUSD": EURO}, model, positions="mt5").to_dict("records")
    assert (row["symbol"], row["currency"], row["es_99_money"]) == ("account", "USD", 0)
    terminal.running = False
    with pytest.raises(AceformerError, match="Start MetaTrader 5"):
        aceformer.risk({"EURUSD": EURO}, model, positions="mt5")


@pytest.mark.slow
def test_a_configs_limits_count_only_with_positions(command):
    Path("c.toml").write_text("min-equity = 9000\ndaily-loss = 0.05")
    Path("open.csv").write_text("symbol,lots\nUSDJPY,1")
    assert command("risk USDJPY_H1.csv --config c.toml --cash 5000")[0] == 0
    out = command("risk USDJPY_H1.csv --config c.toml --cash 9300 --positions open.csv")[1]
    assert "Chance of falling to 9,000" in out and "Chance of losing 5% in 5 hours" in out
    assert "1.00 lot 100,000.00" in " ".join(out.split())  # with no stops to show, it shows the value


def test_the_page_is_not_written_over_the_positions(command):
    Path("open.html").write_text(report := "<table><tr><td>symbol<td>lots<tr><td>USDJPY<td>1</table>")
    assert command("risk USDJPY_H1.csv --positions open.html --out open.html")[0] == 2
    assert Path("open.html").read_text() == report
