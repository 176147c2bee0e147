"""Several symbols on one account, from the bars to the files."""

import json

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError, Costs, Policy, ReadOptions
from aceformer.cli.app import run
from tests.trading.markets import random_walk
from tests.workflows.ledger import HOUR, Contract, keep

HOURS = pd.date_range("2024-01-01", "2024-02-10", freq="h", name="time")
HOURS = HOURS[HOURS.day_of_week < 5]
START = pd.Timestamp("2024-01-29")


def market(seed, price, digits, times=HOURS):
    table = random_walk(len(times), seed, 0.002, start_price=price).table.set_axis(times).round(digits)
    return table.assign(
        mine=np.random.default_rng(seed).choice([-1, -0.5, 0, 0.5, 1], len(times) // 6 + 1).repeat(6)[: len(times)]
    )


DATA = {
    "EURUSD": market(1, 1.1, 5),
    "USDJPY": market(2, 150, 3, HOURS[HOURS.hour != 22]),
    "DE40": market(3, 17_000, 1, HOURS[(HOURS.hour >= 9) & (HOURS.hour < 18)]),
    "GBPJPY": market(4, 190, 3, HOURS[:-30]),
}
FOREX = {"lot-size": 100_000, "commission": 3.5, "triple-swap": "Wed", "swap-mode": "points", "rollover-spread": 5}
CONFIG = {
    "currency": "usd",
    "leverage": 10,
    "symbols": {
        "eurusd": FOREX | {"spread-points": 8, "swap-long": -7.2, "swap-short": 2.1},
        "USDJPY": FOREX | {"spread-points": 12, "swap-long": 9.0, "swap-short": -21.0},
        "GBPJPY": {"lot-size": 1000, "spread": 0.02, "slippage": 0.003},
        "DE40": {"quote-currency": "EUR", "spread": 1.2, "fee": 1e-4, "swap-mode": "percent", "swap-long": -6.0},
    },
}
POLICIES = {
    "risk": Policy(signal="mine", stop_odds=0.25, target_odds=0.1, max_risk=0.02),
    "volatility": Policy(signal="mine", trail=True, target_volatility=0.3, daily_loss=0.01),
    "rule": Policy(threshold=0),
}


def backtest(data=DATA, policy=POLICIES["risk"], function=aceformer.test, **more):
    return function(data, pretrained=True, start=START, policy=policy, **{"config": CONFIG} | more)


def contracts():
    def close(symbol):
        return lambda now: DATA[symbol]["close"].asof(now - HOUR)

    def yen(now):
        return 1 / close("USDJPY")(now)

    forex = {"commission": 3.5, "triple": "Wednesday", "at_rollover": 5}
    return {
        "EURUSD": Contract(
            DATA["EURUSD"], lambda now: 1, 1e5, 8e-5, swap=lambda sign, _: -7.2e-5 if sign > 0 else 2.1e-5, **forex
        ),
        "USDJPY": Contract(
            DATA["USDJPY"], yen, 1e5, 0.012, swap=lambda sign, _: 0.009 if sign > 0 else -0.021, **forex
        ),
        "GBPJPY": Contract(DATA["GBPJPY"], yen, 1000, 0.02, slippage=0.003, swap=lambda sign, _: 0),
        "DE40": Contract(
            DATA["DE40"], close("EURUSD"), 1, 1.2, fee=1e-4, swap=lambda sign, price: -0.06 * price / 360 * (sign > 0)
        ),
    }


@pytest.fixture(scope="module")
def results(device):
    return {name: backtest(policy=policy) for name, policy in POLICIES.items()}


@pytest.mark.parametrize("name", POLICIES)
def test_the_ledger_equals_one_kept_by_hand(name, results):
    result = results[name]
    equity, profits = keep(contracts(), result.orders, START, 100_000)
    assert result.equity["time"].tolist() == equity.index.tolist()
    np.testing.assert_allclose(result.equity["equity"], equity, rtol=0, atol=0.005)
    for symbol, own in profits.items():
        np.testing.assert_allclose(result.trades["profit"][result.trades["symbol"] == symbol], own, rtol=0, atol=0.005)
        assert own
    reasons = {
        "risk": {"stop_loss", "take_profit", "resize", "signal", "reversal"},
        "volatility": {"daily_loss", "resize"},
    }
    assert reasons.get(name, {"reversal"}) <= set(result.trades["exit_reason"]) and result.trades["swap"].any()


def test_a_full_position_risks_its_share_in_dollars_and_all_stay_under_the_cap(results):
    result, terms, lost = results["risk"], contracts(), []
    equity = result.equity.set_index("time")["equity"]
    for order in result.orders.query("action == 'open'").itertuples():
        own, sign = terms[order.symbol], 1 if order.side == "long" else -1
        own.sign, bar = sign, own.bars.loc[order.time]
        ticket, bid = [order.lots, order.time, own.fill(sign, bar.close, order.time + HOUR)], order.stop_loss
        bid -= own.spread_on(order.time + HOUR) * (sign < 0)
        own.swap = lambda *_: 0
        lost.append(-own.net(ticket, bid, order.time + HOUR, order.time + HOUR) / equity[order.time] / abs(bar.mine))
    assert max(lost) <= 0.01 + 1e-6 and np.quantile(lost, 0.75) > 0.0095 and min(lost) < 0.008
    assert 0.019 < result.summary["portfolio"]["most_risk"] < 0.021


def test_the_shares_add_up(results):
    summary = results["risk"].summary
    symbols = pd.DataFrame(summary["portfolio"]["symbols"]).T
    assert symbols["net_profit"].sum() == pytest.approx(summary["trading"]["final_equity"] - 100_000)
    assert (abs(symbols["profit_share"].sum()), symbols["risk_share"].sum()) == pytest.approx((1, 1))
    assert sum(summary["trading"]["by_hour"]) == pytest.approx(summary["trading"]["net_profit"])
    assert np.diag(summary["portfolio"]["correlation"]).tolist() == [1] * 4
    assert symbols["currency"].tolist() == ["USD", "JPY", "EUR", "JPY"]


@pytest.mark.slow
@pytest.mark.parametrize(("symbol", "name"), [("EURUSD", "volatility"), ("DE40", "risk"), ("USDJPY", "rule")])
def test_later_bars_of_any_symbol_change_no_earlier_order(symbol, name, results):
    cut, changed = pd.Timestamp("2024-02-05 12:00"), DATA[symbol].copy()
    changed.loc[changed.index > cut] *= [1.02, 1.03, 1.01, 1.02, -1]
    ours, theirs = results[name].orders, backtest(DATA | {symbol: changed[:-9]}, POLICIES[name]).orders
    earlier = ours[ours["time"] <= cut]
    assert len(earlier) > 20 and earlier.equals(theirs[theirs["time"] <= cut]) and not ours.equals(theirs)


def test_a_symbol_among_idle_ones_trades_as_it_does_alone(device):
    alone = backtest(DATA["EURUSD"], config={"symbols": {"data": CONFIG["symbols"]["eurusd"]}, "leverage": 10})
    among = backtest({"EURUSD": DATA["EURUSD"], "USDJPY": DATA["USDJPY"].assign(mine=0)})
    assert len(alone.trades) > 20 and alone.trades.equals(among.trades.drop(columns="symbol"))
    assert alone.equity.equals(among.equity)


@pytest.mark.slow
def test_a_replay_without_learning_and_a_walk_forward_keep_the_same_account(results, tmp_path):
    online = backtest(function=aceformer.study_online, learning_rate=0)
    walked = backtest(function=aceformer.walk_forward, folds=1, portfolio=True)
    for result in (online, walked):
        assert result.equity.equals(results["risk"].equity) and result.trades.equals(results["risk"].trades)
        result.write(tmp_path)
        assert list(result.models) == list(DATA) and result.summary["verdict"]["claims"]["trading"]
    # The models are ready for the bars that follow.
    later = {symbol: pd.concat([bars, bars[-40:].shift(7, freq="D")]) for symbol, bars in DATA.items()}
    deployed = aceformer.test(later, tmp_path / "models", config=CONFIG, policy=POLICIES["risk"])
    assert not deployed.summary["in_sample"] and len(deployed.forecasts) == 4 * 40 * 5


def test_walk_forward_keeps_an_account_for_each_symbol_unless_asked(device):
    result = backtest(
        {name: DATA[name] for name in ("EURUSD", "USDJPY")}, function=aceformer.walk_forward, folds=1, config=None
    )
    assert (
        result.equity.groupby("symbol")["equity"].first().tolist() == [100_000] * 2
        and "portfolio" not in result.summary
    )


def test_a_missing_rate_names_the_pair_and_an_untraded_pair_can_give_it(results):
    two = {name: DATA[name] for name in ("EURUSD", "GBPJPY")}
    with pytest.raises(AceformerError, match=r"GBPJPY are in JPY .* USDJPY"):
        backtest(two)
    with pytest.raises(AceformerError, match="USDJPY has no price near 2024-01-29"):
        backtest(two, rates={"USDJPY": DATA["USDJPY"]["2024-02":]})
    result = backtest(two, rates={"USDJPY": DATA["USDJPY"]})
    equity, _ = keep({name: contracts()[name] for name in two}, result.orders, START, 100_000)
    np.testing.assert_allclose(result.equity["equity"], equity, rtol=0, atol=0.005)


@pytest.mark.slow
def test_files_with_and_without_offsets_need_a_clock(results):
    mixed = DATA | {"DE40": DATA["DE40"].shift(-2, freq="h").tz_localize("UTC")}
    with pytest.raises(AceformerError, match="--clock"):
        backtest(mixed)
    usual = {
        "config": {"currency": "USD", "symbols": {"DE40": {"quote-currency": "EUR"}}},
        "policy": Policy(signal="mine"),
    }
    ours, theirs = (
        aceformer.test(mixed, pretrained=True, start="2024-01-28", reading=ReadOptions(clock="UTC+2"), **usual),
        backtest(**usual),
    )
    columns = ["symbol", "side"]
    opened = (
        result.orders.query("action == 'open'").groupby("symbol").head(1).reset_index() for result in (ours, theirs)
    )
    ours, theirs = opened
    assert ours[columns].equals(theirs[columns]) and (theirs["time"] - ours["time"] == 2 * HOUR).all()


def test_a_symbol_without_bars_to_test_is_left_out_by_name(device):
    result = backtest(
        {"EURUSD": DATA["EURUSD"], "USDJPY": DATA["USDJPY"], "OLD": DATA["EURUSD"][:300]}, costs=Costs(cash=5000)
    )
    assert list(result.summary["symbols"]) == ["EURUSD", "USDJPY"]
    assert any("Left out OLD" in warning for warning in result.summary["warnings"])


@pytest.mark.slow
def test_the_command_writes_what_the_function_gives(results, tmp_path, capsys):
    pd.concat(DATA, names=["symbol"]).to_csv(tmp_path / "all.csv")
    tables = "".join(
        f"[symbols.{symbol}]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in own.items())
        for symbol, own in CONFIG["symbols"].items()
    )
    top = 'pretrained = true\nfrom = 2024-01-29\nout = "out"\n'
    top += 'currency = "USD"\nleverage = 10\nstop-odds = 0.5\nfolds = 2\n'
    (tmp_path / "broker.toml").write_text(top + tables)
    options = "--signal Mine --stop-odds 0.25 --target-odds 0.1 --max-risk 0.02 --verbose"
    assert run(["test", str(tmp_path / "all.csv"), "--config", str(tmp_path / "broker.toml"), *options.split()]) == 0
    assert "USDJPY" in capsys.readouterr().out
    for name in ("trades", "equity", "orders", "forecasts"):
        written, table = pd.read_csv(tmp_path / f"out/{name}.csv"), getattr(results["risk"], name)
        last = {"equity": ["equity"], "orders": ["max_distance"], "forecasts": ["symbol", "target_time", "volatility"]}
        ending = last.get(name, ["symbol"])
        assert list(written)[-len(ending) :] == ending
        np.testing.assert_allclose(*(each.select_dtypes("number") for each in (written, table)), rtol=1e-9)
