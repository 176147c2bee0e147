"""mt5: names, on a stand-in for the MetaTrader5 package that has several symbols and takes no orders."""

import sys
import time

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError
from aceformer.notices import Code
from tests.feeds.services import PRICES, walk
from tests.metatrader.broker import SPECIFICATION
from tests.metatrader.definitions import RATES, C, records

DAYS = pd.bdate_range(end="2026-03-18", periods=600, tz="UTC")
GOLD = {"digits": 2, "point": 0.01, "trade_tick_size": 0.01, "trade_contract_size": 100.0, "currency_base": "XAU"}
DAX = GOLD | {"trade_contract_size": 1.0, "volume_min": 0.1, "currency_base": "EUR", "currency_profit": "EUR"}


class Package:
    """Its symbols have daily bars, of which the last is forming."""

    def __init__(self):
        self.symbols, self.rates, self.running, self.attached = {}, {}, True, False
        self.equity, self.currency, self.loaded = 25_000.0, "USD", lambda rates: rates

    def add(self, name, price, **specification):
        own = SPECIFICATION | specification | {"name": name, "bid": price, "ask": price}
        rows, rates = walk(DAYS, price, own["digits"]), np.zeros(len(DAYS), RATES)
        rates["time"], rates["tick_volume"], rates["spread"] = DAYS.as_unit("s").asi8, rows["volume"], 20
        for column in PRICES:
            rates[column] = rows[column]
        self.symbols[name], self.rates[name] = records.SymbolInfo(**own), rates

    def initialize(self):
        self.attached = self.running
        return self.running

    def shutdown(self):
        self.attached = False

    def last_error(self):
        return C.RES_E_INTERNAL_FAIL_INIT, "IPC initialize failed"

    def terminal_info(self):
        return records.TerminalInfo(True, False, True, 100_000)

    def account_info(self):
        return records.AccountInfo(1, "Broker", C.ACCOUNT_TRADE_MODE_REAL, 0, self.equity, self.equity, self.currency)

    def symbols_get(self):
        return tuple(self.symbols.values())

    def symbol_select(self, name, enable):
        return name in self.symbols

    def symbol_info(self, name):
        return self.symbols[name]

    def symbol_info_tick(self, name):
        return records.Tick(int(DAYS[-1].timestamp()) + 3600, self.symbols[name].bid, self.symbols[name].ask)

    def order_calc_profit(self, action, name, lots, opened, closed):
        return lots * (closed - opened) * self.symbols[name].trade_tick_value / self.symbols[name].trade_tick_size

    def copy_rates_from_pos(self, name, timeframe, first, count):
        assert timeframe == C.TIMEFRAME_D1 and self.attached
        rates = self.loaded(self.rates[name])
        return rates[: len(rates) - first][-count:]


@pytest.fixture
def package(monkeypatch, prices_folder):
    package = Package()
    package.add("XAUUSD", 4000.0, **GOLD, swap_long=-50.0)
    monkeypatch.setitem(sys.modules, "MetaTrader5", package)
    monkeypatch.setattr("aceformer.feeds.terminal.sleep", lambda _: None)
    monkeypatch.setattr(time, "time_ns", lambda: (DAYS[-1] + pd.Timedelta(hours=1)).value)
    return package


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The spread")
def test_gold_is_sized_on_the_terminals_equity(package, device):
    long = aceformer.risk("mt5:XAUUSD").iloc[0]
    assert (long["unit"], long["currency"], long["close"], long["tick"]) == ("lots of 100 oz", "USD", 4000, 0.01)
    per_lot = 100 * (4000 - long["stop_loss"] + 0.2 + 5 * 0.5)  # with the spread, and five nights' swap
    assert long["lots"] == 250 / per_lot // 0.01 * 0.01 > 0
    assert long["at_risk_money"] == pytest.approx(long["lots"] * per_lot, rel=0.01)


def test_the_bar_that_is_forming_gives_only_its_price(package, read, monkeypatch, stored):
    bars = read("mt5:XAUUSD").bars["XAUUSD"]
    assert np.array_equal(bars.table["close"], package.rates["XAUUSD"]["close"][:-1]) and bars.unfinished.price == 4000
    assert (bars.table["spread"] == 0.2).all() and not (bars.notices or package.attached or stored())
    monkeypatch.setattr(time, "time_ns", lambda: (DAYS[-1] + pd.Timedelta(days=2)).value)  # as at a weekend
    assert len(read("mt5:XAUUSD").bars["XAUUSD"]) == len(DAYS)


def test_options_beat_the_terminal(package, read):
    stated, given = (read("mt5:XAUUSD", **options).terms for options in ({}, {"cash": 500, "swap_long": 3}))
    assert (stated.cash, stated.of("XAUUSD").costs.swap_long, stated.of("XAUUSD").costs.swap_mode) == (
        25e3,
        -50,
        "points",
    )
    assert (given.cash, given.of("XAUUSD").costs.swap_long, given.of("XAUUSD").costs.swap_mode) == (500, 3, None)
    with pytest.raises(AceformerError, match=r"holds 25,000\.00 USD, on which this run cannot be sized"):
        read("mt5:XAUUSD", currency="JPY")


def test_the_rate_is_the_brokers_pair_unless_the_broker_pays_another(package, read):
    def rates():
        instruments = read("mt5:Germany40")
        return list(instruments.pairs), instruments.terms.of("Germany40").rate

    package.add("Germany40", 24_000.0, **DAX, trade_tick_value=0.011)
    assert rates() == ([], pytest.approx(1.1)) and read("mt5:Germany40").terms.instrument("Germany40").lot_step == 0.1
    package.add("EURUSD.m", 1.1)
    assert rates() == (["EURUSD.m"], None)
    package.add("Germany40", 24_000.0, **DAX, trade_tick_value=0.275)  # 25 euros a point, as a future's
    assert rates() == (["EURUSD.m"], pytest.approx(27.5))


def test_a_lot_size_that_explains_the_brokers_rate_is_not_counted_twice(package, read):
    package.add("Germany40", 24_000.0, **DAX, trade_tick_value=0.275)
    package.add("EURUSD", 1.1)
    terms = read("mt5:Germany40", lot_size=25).terms
    assert (terms.instrument("Germany40").lot_size, terms.of("Germany40").rate) == (25, None)


@pytest.mark.parametrize("command", ["test", "study-online", "walk-forward", "research"])
def test_past_bars_never_get_todays_rate(package, read, command):
    def rates(**options):
        instruments = read("mt5:Germany40", command, **options)
        return list(instruments.pairs), instruments.terms.of("Germany40").rate

    package.add("Germany40", 24_000.0, **DAX, trade_tick_value=0.012)
    with pytest.raises(AceformerError, match="Add EURUSD or USDEUR to the data or with --rates"):
        rates()
    package.add("EURUSD", 1.1)  # 8% below what the broker pays
    assert rates() == (["EURUSD"], None)
    package.add("Germany40", 24_000.0, **DAX, trade_tick_value=0.275)
    with pytest.raises(AceformerError, match=r"pays 27\.5 USD a lot.*--lot-size, which seems to be about 2[45]"):
        rates()
    assert rates(lot_size=25) == (["EURUSD"], None)


def test_bars_that_are_still_loading_are_waited_for(package, read):
    stages = iter([slice(-9, -3), slice(-9, None), slice(-300, None)])
    package.loaded = lambda rates: rates[next(stages, slice(None))]
    assert len(read("mt5:XAUUSD").bars["XAUUSD"]) == len(DAYS) - 1
    package.loaded = lambda rates: rates[:-3]
    assert [notice.code for notice in read("mt5:XAUUSD").bars["XAUUSD"].notices] == [Code.TERMINAL_BARS_BEHIND]


def test_an_unknown_symbol_or_a_closed_terminal_is_named(package, read):
    with pytest.raises(AceformerError, match=r"mt5:xauusd: The broker has no symbol 'xauusd'\. It has XAUUSD"):
        read("mt5:xauusd")
    package.running = False
    with pytest.raises(AceformerError, match=r"does not answer.*Start MetaTrader 5, log in there, and try again"):
        read("mt5:XAUUSD")
