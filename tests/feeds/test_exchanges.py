"""The real ccxt, against replies on loopback."""

import socket
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError
from aceformer.workflows.console import Console
from tests.feeds.services import Listing, walk

pytestmark = pytest.mark.slow

HOURS = pd.date_range(end="2026-03-20", periods=2600, freq="h", tz="UTC")
DAYS = pd.date_range(end="2026-03-20", periods=600, tz="UTC")


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr("ccxt.Exchange.throttle", lambda *_: None)


@pytest.fixture
def bitcoin(services):
    services.now += pd.Timedelta(minutes=20)
    services.candles = {("BTCUSDT", "1h"): walk(HOURS, 90_000, swing=0.004), ("BTCUSDT", "1d"): walk(DAYS, 90_000)}
    return services.candles["BTCUSDT", "1h"]


@pytest.mark.parametrize("page", [1000, 450], ids=["as ccxt expects", "shorter"])
def test_a_long_history_comes_in_pages_and_then_only_what_is_new(services, bitcoin, read, page):
    shares, services.page = [], page

    class Watching(Console):
        def stage(self, label):
            return nullcontext(shares.append)

    def check():
        bars = read("binance:BTC/USDT", timeframe="H1", console=Watching()).bars["BTC/USDT"]
        served = bitcoin[: services.now]
        assert bars.table.index.equals(served.index[:-1].tz_localize(None)) and not bars.notices
        assert np.array_equal(bars.table, served[:-1]) and bars.unfinished.price == served["close"].iloc[-1]
        return services.asked("/klines")

    assert len(check()) > 3 and len(shares) > 2 and shares == sorted(shares)
    check()
    services.now += pd.Timedelta(hours=3)
    assert [pd.Timestamp(int(query["startTime"]), unit="ms") for query in check()] == [pd.Timestamp("2026-03-18 18:00")]


def test_a_history_that_an_empty_page_cut_short_is_completed_by_the_next_run(services, bitcoin, read):
    older = (services.now - pd.Timedelta(hours=1100)).timestamp() * 1000
    services.fault = lambda _, query: (200, []) if int(query.get("startTime", older)) < older else None
    assert len(read("binance:BTC/USDT", timeframe="H1").bars["BTC/USDT"]) < 1000
    services.fault = lambda *_: None
    assert len(read("binance:BTC/USDT", timeframe="H1").bars["BTC/USDT"]) == len(bitcoin[: services.now]) - 1


def test_an_earlier_start_fetches_further_back(services, read, monkeypatch):
    monkeypatch.setattr("aceformer.feeds.feed.DEPTH", 100)
    monkeypatch.setattr("aceformer.feeds.feed.LEAD", 10)
    services.candles["BTCUSDT", "1d"] = walk(DAYS, 90_000)
    firsts = [read("binance:BTCUSDT", "test", start=start).bars["BTCUSDT"].table.index[0] for start in (None, 20250601)]
    assert firsts == [pd.Timestamp("2025-12-09"), pd.Timestamp("2025-05-22")]


def test_the_exchange_states_the_steps_and_the_fee_and_options_beat_them(bitcoin, read):
    names = ["binance:BTC/USDT", "binance:BTC/USDT:USDT"]
    terms = read(names).terms
    spot, swap = (terms.instrument(name.partition(":")[2]) for name in names)
    assert (spot.currency, spot.lot_step, spot.tick, swap.lot_step, swap.tick) == ("USDT", 1e-5, 0.01, 0.001, 0.1)
    assert terms.of("BTC/USDT").costs.fee == 0.001
    terms = read(names[0], fee=0.0, lot_step=0.1).terms
    assert (terms.of("BTC/USDT").costs.fee, terms.instrument("BTC/USDT").lot_step) == (0, 0.1)


def test_no_order_is_below_the_exchanges_minimum(bitcoin, read, device):
    swap = read("binance:BTC/USDT:USDT", lot_step=1e-5).terms.instrument("BTC/USDT:USDT")
    assert (swap.min_units, swap.min_value) == (0.001, 100)
    small, enough = (aceformer.risk("binance:BTC/USDT", stop="-10%", cash=cash).iloc[0] for cash in (40, 80))
    assert (small["lots"], small["sized_by"], small["at_risk_money"]) == (0, "min_order", 0)
    assert 5 < enough["lots"] * enough["stop_loss"] < 8
    trades = aceformer.test("binance:BTC/USDT", signal=lambda _: 1, cash=20).trades
    assert trades.empty and len(aceformer.test("binance:BTC/USDT", signal=lambda _: 1, cash=200).trades)


def test_a_pair_in_bitcoin_is_sized_on_a_dollar_account(services, device):
    services.candles["ETHBTC", "1d"] = walk(DAYS, 0.035, digits=5)
    utc = {"zone": "UTC", "hours": ("00:00", "23:59")}
    services.listings["BTC-USD"] = Listing.daily("2026-03-20", 90_000, 700, kind="CRYPTOCURRENCY", **utc)
    long = aceformer.risk("binance:ETH/BTC", currency="USD").iloc[0]
    rate = services.listings["BTC-USD"].rows["close"][pd.Timestamp("2026-03-17", tz="UTC")]
    assert long["value"] == pytest.approx(long["lots"] * long["close"] * rate) and long["unit"] == "ETH"
    assert 990 < long["at_risk_money"] <= 1000


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((429, {"code": -1003, "msg": "Too many requests."}), "Binance has had too many requests"),
        ((451, {"code": 0, "msg": "Service unavailable from a restricted location."}), "does not serve your country"),
        ((200, []), "the reply holds no D1 bars"),
        ((200, "<html>"), "the reply (holds no D1 bars|of Binance cannot be read)"),
        (None, "Binance cannot be reached. Check the network"),
    ],
)
def test_a_failure_is_named_and_leaves_the_cache_whole(services, bitcoin, read, stored, reply, words):
    read("binance:BTC/USDT")
    before, services.fault = stored(), lambda path, _: reply if "/klines" in path else None
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        services.port = services.port if reply else closed.getsockname()[1]
        with pytest.raises(AceformerError, match=f"^binance:BTC/USDT: .*{words}"):
            read("binance:BTC/USDT")
    assert len(before) == 1 and stored() == before


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("binance:BTC-USDT", "Binance has no such market. It has BTC/USDT"),
        ("binance:BTC/USD:BTC", "cannot be sized here. Name a spot market"),
        ("yaho:AAPL", "there is no such file, and 'yaho' is no source of prices. Did you mean yahoo"),
    ],
)
def test_an_unknown_name_is_refused(services, read, name, words):
    with pytest.raises(AceformerError, match=words):
        read(name)
