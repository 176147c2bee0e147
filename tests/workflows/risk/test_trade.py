"""`risk` on a trade of the user's own."""

import json

import numpy as np
import pytest

import aceformer
from aceformer import AceformerError, Costs, Policy
from tests.workflows.test_risk import BROKER, EURO, YEN, hourly, yen

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BID, ODDS = YEN["close"].iloc[-1], ["target_first", "stop_first", "neither"]
ASK = BID + BROKER.spread
CHARGES = 2 * 3.5 + 2 * 0.002 * 100_000 / BID  # a lot's commission and slippage, in dollars


@pytest.mark.parametrize(("side", "way", "entry"), [("long", 1, ASK), ("short", -1, BID)])
def test_the_lots_lose_the_risk_at_the_users_stop(model, side, way, entry):
    stop, target = entry - way * 0.4, entry + way * 0.6
    [(found, row)] = yen(model, stop=stop, target=target).iterrows()
    loss, gain = 0.4 * 100_000 / BID + CHARGES, 0.6 * 100_000 / BID - CHARGES
    assert found == side and row["lots"] == np.floor(250 / loss * 100) / 100 and row["sized_by"] == "risk"
    wanted = {"entry": entry, "stop_loss": stop, "take_profit": target, "stop_pips": 40, "reward_risk": gain / loss}
    wanted |= {"at_risk_money": row["lots"] * loss, "margin": row["lots"] * 100_000 / 30}
    assert row[list(wanted)].to_dict() == pytest.approx(wanted) and "entry_odds" not in row
    assert row[ODDS].sum() == pytest.approx(1) and row["target_first"] < row["stop_first"] <= row["stop_odds"]
    assert row["at_risk_money"] <= row["average_loss_money"] < 1.5 * row["at_risk_money"]


def test_our_own_levels_typed_in_give_our_size_and_odds(model):
    ours = yen(model, policy=Policy(stop_odds=0.25, target_odds=0.1)).loc["short"]
    own = yen(model, stop=ours["stop_loss"], target=ours["take_profit"]).loc["short"]
    same = ["lots", "at_risk_money", "reward_risk", "average_loss_money", *ODDS]
    assert list(own[same]) == list(ours[same])
    assert [own["stop_odds"], own["target_odds"]] == pytest.approx([0.25, 0.1], abs=0.01)


@pytest.mark.parametrize(
    ("given", "side", "stop"),
    [
        ({"side": "Sell", "stop": "25 pips"}, "short", 135.25),
        ({"side": 1, "stop": "250ticks"}, "long", 134.75),
        ({"stop": "1.5%", "target": 140}, "long", 132.975),
        ({"stop": "+0.3"}, "short", 135.3),
    ],
)
@pytest.mark.slow
def test_a_distance_is_counted_from_the_entry(model, given, side, stop):
    table = aceformer.risk({"USDJPY": YEN.round(3)}, model, costs=BROKER, entry=135, **given)
    assert table[["side", "entry", "stop_loss"]].to_numpy().tolist() == [[side, 135, stop]]


@pytest.mark.slow
def test_a_pending_entry_has_a_chance_to_fill_and_our_levels_move_with_it(model):
    now, entry = yen(model).loc["long"], ASK - 0.2
    row = yen(model, side="long", entry=entry, levels=[BID - 0.2]).loc["long"]
    assert 0.2 < row["entry_odds"] == pytest.approx(row["level_1_odds"], abs=0.01) and row["entry_odds"] < 0.8
    for level in ("stop_loss", "take_profit"):
        assert row[level] == pytest.approx(now[level] - 0.2, abs=0.004)
    assert row[ODDS].sum() == pytest.approx(1) and row["neither"] > now["neither"]  # less time is left
    far = yen(model, side="long", entry=100).loc["long"]
    assert far["entry_odds"] == 0 and far["lots"] > 0 and far[ODDS].isna().all()


@pytest.mark.slow
def test_the_spread_worsens_the_odds(model):
    free, dear = (
        yen(model, Costs(spread=spread), side="long", stop="20pips", target="20pips").iloc[0] for spread in (0, 0.05)
    )
    assert free["target_first"] == pytest.approx(free["stop_first"], abs=0.04)
    assert dear["target_first"] < free["target_first"] - 0.05 and dear["stop_first"] > free["stop_first"] + 0.05


def test_any_level_has_a_figure(model):
    away = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 30])
    row = yen(model, levels=BID + away).iloc[0]
    odds, least, most = ([row[f"level_{n}_{name}"] for n in range(1, 9)] for name in ("odds", "least", "most"))
    assert odds[0] == 1 and odds[-1] == 0 and (np.diff(odds[:-1]) < 0).all()
    assert (np.clip(odds, least, most) == odds).all()


@pytest.mark.slow
def test_a_gold_trade_is_one_command_and_a_screenful(command):
    hourly(200, 3, 1900.0).round(2).to_csv("XAUUSD_H1.csv")
    close = json.loads(command("risk XAUUSD_H1.csv --json --side short")[1])[0]["close"]
    code, out, err = command(f"risk XAUUSD_H1.csv --cash 10000 --stop {close - 12:.2f} --target +24")
    lines, words = out.splitlines(), " ".join(out.split())
    assert code == 0 and len(lines) <= 21 and max(map(len, lines)) <= 80 and "costs are zero" in err
    assert "Size 0.08 lots of 100 oz" in words and "At risk 96.00 0.96%" in words and "Reward to risk 2.00" in words
    assert "no edge" in words and "Short" not in words and "Target first" in words
    assert "XAUUSD_H1 has no pip" in command("risk XAUUSD_H1.csv --stop 25pips")[2]


@pytest.mark.slow
def test_among_several_symbols_a_price_needs_its_symbol(device):
    data = {"USDJPY": YEN, "EURUSD": EURO}
    every = aceformer.risk(data, side="short", stop="30pips")
    assert list(every["symbol"]) == list(data) and list(every["stop_pips"]) == pytest.approx([30, 30], abs=0.1)
    assert list(aceformer.risk(data, stop="eurusd=1.0")["symbol"]) == ["EURUSD"]
    with pytest.raises(AceformerError, match="as in --stop USDJPY=1"):
        aceformer.risk(data, stop=1.0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"side": "long", "stop": 150}, "--stop 150 is on the wrong side: for a long it must lie below"),
        ({"stop": 120, "target": 125}, "--target 125 is on the wrong side: for a long it must lie above"),
        ({"side": "long", "stop": "1pip"}, "within the spread"),
        ({"stop": 25}, "--stop 25 is far from the price.*25pips"),
        ({"side": "long", "stop": "150%"}, "below zero"),
        ({"stop": "135,5"}, "--stop cannot be '135,5'"),
        ({"stop": float("nan")}, "--stop cannot be 'nan'"),
        ({"target": 0}, "above zero"),
        ({"entry": "1%"}, "Give the entry's price"),
        ({"side": "up"}, "--side cannot be 'up'"),
        ({"stop": "GBPUSD=1.2"}, "'GBPUSD' is none of USDJPY"),
        ({"side": "A=long", "stop": "B=1"}, "one trade at a time"),
        ({"daily_loss": 0.05}, "--daily-loss goes with --positions"),
    ],
)
def test_a_trade_that_cannot_be_is_refused(model, given, message):
    with pytest.raises(AceformerError, match=message):
        yen(model, **given)
