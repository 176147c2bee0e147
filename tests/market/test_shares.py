import pandas as pd
import pytest

from aceformer.market.holidays import calendar_of, trading_days
from aceformer.market.instrument import Kind
from aceformer.notices import Code
from aceformer.workflows.request import Request

SHARES = [f"Q{first}{second}" for first in "ABCD" for second in "ABCDE"]


@pytest.fixture
def table(make_bars):
    def make(symbols, price=60, step="B"):
        days = (make_bars(40, step)[["open", "high", "low", "close"]] * price / 1200).round(2)
        return pd.concat([days.assign(symbol=symbol) for symbol in symbols])

    return make


def kinds(data, **options):
    read = Request.of("risk", data, **options).read()
    told = {
        symbol for symbol, bars in read.bars.items() if Code.TAKEN_FOR_SHARE in [each.code for each in bars.notices]
    }
    return {symbol: read.terms.instrument(symbol) for symbol in read.bars}, told


@pytest.mark.parametrize("picked", [(), ("GOLD",), ("ETH", "ES")])
def test_in_a_table_of_shares_every_short_ticker_is_one(picked, table):
    doubtful = ["ETH", "GOLD", "ES", "DAX", "BAR"]
    found, told = kinds(table(SHARES + doubtful), symbols=picked)
    assert told == set(picked or doubtful)
    for symbol in told:
        own = found[symbol]
        assert (own.unit(), own.lot_size, own.lot_step, own.leverage, own.currency) == ("shares", 1, 1, 1, "USD")


def test_so_it_is_among_the_files_of_shares(table):
    found, told = kinds({f"{symbol}_D1": table([symbol]).drop(columns="symbol") for symbol in [*SHARES[:4], "GOLD"]})
    assert (found["GOLD_D1"].kind, told) == (Kind.SHARE, {"GOLD_D1"})


def test_the_real_coin_metal_and_future_stay_what_they_are(table):
    others = [table(["XRP"], 2, "D"), table(["GOLD"], 2300), table(["CL=F", "SOL-USD"])]
    found, told = kinds(pd.concat([table(SHARES), *others]))
    assert [found[name].kind for name in ("XRP", "GOLD", "CL=F", "SOL-USD")] == [
        Kind.COIN,
        Kind.METAL,
        Kind.OTHER,
        Kind.COIN,
    ]
    assert not told
    found, told = kinds(table(["CL", "NG", "KC", "CT", "SB"]))
    assert (found["CL"].kind, told) == (Kind.OTHER, set())


@pytest.mark.slow
def test_such_a_share_has_a_shares_holidays_and_results(table):
    rows = table([*SHARES, "GOLD"])
    rows = rows[~rows.index.isin(trading_days("XNYS").open_days.holidays)]
    events = pd.DataFrame({"time": "2024-02-07 16:30", "name": "earnings", "symbol": ["GOLD", "QAA"]})
    bars = Request.of("risk", rows, events=events, clock="America/New_York").read().bars
    assert calendar_of(bars["GOLD"]) == calendar_of(bars["QAA"]) == "XNYS"
    assert list(bars["GOLD"].events.times) == list(bars["QAA"].events.times)
