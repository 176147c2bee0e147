"""With no options, the size is right for every kind of instrument, on an account in any currency."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aceformer
from aceformer import AceformerError, Costs, Policy
from aceformer.cli.app import run
from aceformer.rl.experience import Experience
from tests.trading.markets import random_walk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DOLLARS = {"USD": 1, "USDT": 1, "USC": 0.01, "EUR": 1.08, "GBP": 1.35, "GBX": 0.0135, "JPY": 1 / 150}
SPECIFICATIONS = {  # as a broker would state them: price, tick, currency, units in a lot, lot step, leverage
    "EURUSD": (1.08, 1e-5, "USD", 100_000, 0.01, 30),
    "EURUSDc": (1.08, 1e-5, "USD", 1000, 0.01, 30),
    "JPY=X": (150, 0.001, "JPY", 100_000, 0.01, 30),
    "EURGBP.m": (0.8, 1e-5, "GBP", 100_000, 0.01, 30),
    "GOLD": (2300, 0.01, "USD", 100, 0.01, 20),
    "XAGUSD_H1": (29, 0.001, "USD", 5000, 0.01, 10),
    "US500": (5300, 0.25, "USD", 1, 0.01, 1),
    "DE30_EUR": (18_000, 0.5, "EUR", 1, 0.01, 1),
    "JP225": (38_000, 5, "JPY", 1, 0.01, 1),
    "SAP.DE": (180, 0.02, "EUR", 1, 1, 1),
    "VOD.L": (70, 0.02, "GBX", 1, 1, 1),
    "BTCUSDT": (65_000, 0.1, "USDT", 1, 1e-5, 1),
}


def bars(price, tick, seed=0, volatility=0.003, count=130):
    """Hourly, and ending at `price`."""
    table = random_walk(count, seed, volatility, freq="1h").table
    table = (table * price / table["close"].iloc[-1] / tick).round() * tick
    return table.round(8).set_axis(pd.date_range(end="2023-03-07 09:00", periods=count, freq="1h", name="time"))


RATES = {"EURUSD": bars(1.08, 1e-5), "GBPUSD": bars(1.35, 1e-5), "USDJPY": bars(150, 0.001)}


@pytest.mark.parametrize("symbol", SPECIFICATIONS)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    account=st.sampled_from(["USD", "EUR", "JPY", "GBP", "USC"]),
    dollars=st.sampled_from([2000, 50_000, 1_000_000]),
    volatility=st.sampled_from([0.0005, 0.003, 0.02]),
    seed=st.integers(0, 99),
)
def test_the_stop_loses_the_risk_or_the_cap_is_named(device, symbol, account, dollars, volatility, seed):
    price, tick, currency, contract, step, leverage = SPECIFICATIONS[symbol]
    cash, spread = dollars / DOLLARS[account], 2 * tick
    costs = Costs(cash=cash, currency=account, spread=spread, quote_currency="GBp" if symbol == "VOD.L" else None)
    table = aceformer.risk({symbol: bars(price, tick, seed, volatility)}, pretrained=True, costs=costs, rates=RATES)
    for row in table.itertuples():
        way = price + spread - row.stop_loss if row.side == "long" else row.stop_loss - price
        a_lot = contract * DOLLARS[currency] / dollars  # of the account, for a move of 1
        lost, a_step = row.lots * a_lot * way, step * a_lot * way
        assert lost <= 0.01 * (1 + 1e-9) and lost == pytest.approx(row.at_risk)
        assert row.lots * a_lot * price <= leverage
        named_cap = {
            "risk": lost > 0.0094,
            "lot_step": lost + a_step > 0.0099 or (row.lots + step) * a_lot * (price + spread) > leverage,
            "leverage": (row.lots + step) * a_lot * (price + spread) > leverage,
        }
        assert named_cap[row.sized_by]
        for amount, unit in ((row.lots, step), (row.stop_loss, tick), (row.take_profit, tick)):
            assert amount / unit == pytest.approx(round(amount / unit), abs=1e-5)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)

    def call(line):
        code, (out, err) = run(line.split()), capsys.readouterr()
        return code, " ".join(out.split()), " ".join(err.split())

    return call


def test_every_percentage_is_of_the_account(command):
    bars(2300, 0.01).to_csv("XAUUSD_H1.csv")
    long = aceformer.risk("XAUUSD_H1.csv", pretrained=True, costs=Costs(cash=10_000)).iloc[0]
    out = command("risk XAUUSD_H1.csv --pretrained --cash 10000")[1]
    assert f"Size {long['lots']:.2f} lots of 100 oz" in out and long["lots"] < 0.1
    assert f"Value at risk, 95% {long['var_95_money']:.2f} {long['var_95_money'] / 10_000:.2%}" in out


def test_a_plain_ticker_is_taken_for_dollars_on_a_dollar_account_alone(command):
    bars(80, 0.01, volatility=0.02).assign(side=1).to_csv("ZZQ_H1.csv")
    RATES["USDJPY"].to_csv("USDJPY.csv")
    for line in ("risk", "test --signal side --from 2023-03-07 --verbose"):
        code, out, _ = command(f"{line} ZZQ_H1.csv --pretrained")
        assert code == 0 and "The prices of ZZQ_H1 are taken to be in USD" in out[:400] and "shares" in out
        code, _, err = command(f"{line} ZZQ_H1.csv --pretrained --currency JPY --rates USDJPY.csv")
        assert code == 2 and "--quote-currency" in err


@pytest.mark.parametrize("given", ["30", "1:30", "30:1", "30x"])
def test_leverage_is_taken_as_brokers_write_it(given, command):
    bars(80, 0.01).to_csv("IBM.csv")
    Path("c.toml").write_text(f'leverage = "{given}"')
    assert Policy(leverage=given).leverage == 30
    for option in (f"--leverage {given}", "--config c.toml"):
        assert "Margin, at 1:30" in command(f"risk IBM.csv --pretrained {option}")[1]


def test_a_leverage_that_is_no_number_is_refused(command):
    assert "30 or '1:30'" in command("risk IBM.csv --pretrained --leverage 2:30")[2]
    with pytest.raises(AceformerError, match="leverage"):
        Policy(leverage="high")


FILES = Path(__file__).parent / "live/files"


@pytest.mark.slow
@pytest.mark.usefixtures("uncorrected", "without_sessions")
@pytest.mark.parametrize("name", ["USDJPY_H1", "GOLD", "VOD.L", "IBM"])
@pytest.mark.usefixtures("uncorrected", "without_sessions")
def test_a_released_run_resumes_at_its_old_sizes_whatever_its_name_now_tells(name, command):
    """Version 0.2 read nothing from these names that changed a size, so its run of bars.csv is its run of them."""
    shutil.copytree(FILES / "format2/state", "out/state")
    shutil.copy(FILES / "format2/bars.csv", f"{name}.csv")
    shutil.copy(FILES / "format2/model.safetensors", ".")
    line = (
        f"study-online {name}.csv --out out --learning-rate 0.002 --update-every 2 --buffer 64 --spread 0.01 --resume"
    )
    for more in ("--to 2020-01-23", ""):
        code, _, err = command(f"{line} {more}")
        assert code == 0 and "The run keeps --lot-" in err, err
    now, then = (pd.read_csv(folder / "equity.csv")["equity"] for folder in (Path("out"), FILES / "format2"))
    np.testing.assert_allclose(now, then, rtol=1e-4)


@pytest.mark.slow
def test_a_run_keeps_the_sizes_that_it_was_started_with(command):
    bars(150, 0.001, count=160).assign(side=1).to_csv("JPY=X.csv")
    line = "study-online JPY=X.csv --pretrained --signal side --from 2023-03-06 --learning-rate 0"
    assert command(f"{line} --leverage 0.5 --out whole")[0] == 0
    assert command(f"{line} --leverage 0.5 --out parts --to 2023-03-06")[0] == 0
    assert command(f"{line} --out parts --resume")[0] == 0
    whole, parts = (pd.read_csv(f"{name}/trades.csv") for name in ("whole", "parts"))
    assert parts.equals(whole) and 0.49 <= whole["lots"][0] <= 0.5


def test_a_released_experience_and_policy_keep_their_sizes(device):
    kept = Path(__file__).parents[1] / "rl/files/format1"
    instrument = Experience.load(kept / "experience").terms.instrument("data")
    assert (instrument.lot_size, instrument.lot_step, instrument.leverage) == (1, 0.01, 1)
    options = {"costs": Costs(fee=0.0002), "policy": Policy(learned=kept / "policy.safetensors")}
    nameless, yen = (
        aceformer.test({name: kept / "bars.csv"}, kept / "model.safetensors", **options) for name in ("bars", "USDJPY")
    )
    assert len(yen.trades) and yen.summary["trading"]["currency"] == "JPY"
    np.testing.assert_allclose(yen.trades["lots"], nameless.trades["lots"], rtol=0.01)


def test_a_stop_from_closes_alone_allows_for_the_prices_between_them(device):
    path = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.01 / 10, 100 * 1500))).reshape(-1, 100)
    index = pd.date_range("2021-01-01", periods=len(path), name="time")
    whole = pd.DataFrame({"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}, index)
    rows = aceformer.risk(whole[["close"]], pretrained=True)
    closes = aceformer.predict(whole[["close"]], pretrained=True).iloc[-1]
    widened = np.log([closes["low_q05"] / rows["stop_loss"][0], rows["stop_loss"][1] / closes["high_q95"]])
    fives = np.log(path).reshape(-1, 5, 100)  # how far the path's high lies above the highest of five closes
    np.testing.assert_allclose(widened, (fives.max((1, 2)) - fives[:, :, -1].max(1)).mean(), rtol=0.35)
