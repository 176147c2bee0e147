"""Costs as brokers state them, and the currencies of symbols."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aceformer.config.trading import Costs
from aceformer.errors import AceformerError
from aceformer.market.instrument import named, pair_of
from aceformer.trading.costs import CostModel
from aceformer.trading.currencies import account_currency, route, running_rate
from aceformer.trading.market import Market
from aceformer.trading.terms import Terms
from aceformer.trading.trader import Trader
from aceformer.trading.types import Bar
from tests.trading.markets import SHAPE, assessed, cost_model_of, guesses, random_walk

UNROUNDED = random_walk(300)
BARS = replace(UNROUNDED, table=UNROUNDED.table.round(3))


def at(text):
    return pd.Timestamp(text).value


@pytest.mark.parametrize(
    ("symbol", "price", "step", "tick"),
    [
        ("IBM", 68, 1 / 256, 0.01),
        ("IBM", 68, 1e-4, 0.01),
        ("IBM", 140, 1e-3, 0.01),
        ("CABLE", 1.3, 1e-4, 1e-4),
        ("MXN", 17, 1e-4, 1e-4),
        ("IBM.US", 4.5, 1e-4, 0.01),
        ("IBM.US", 1.3, 1e-5, 0.01),
        ("IBM", 0.4, 1e-4, 1e-4),
        ("7203.T", 2800, 0.5, 0.5),
        ("IBM", 140, 1e-6, 0.01),
        ("USDJPY", 135, 1 / 128, 0.001),
        ("EURUSD=X", 1.23, 1e-6, 1e-5),
        ("JPYUSD=X", 0.0093, 1e-6, 1e-6),
        ("ETHUSDT", 1800, 1 / 32, None),
        ("US500", 3200, 1 / 16, None),
        ("ZN", 110, 1 / 64, 1 / 64),
        ("ES", 5300, 0.25, 0.25),
        ("CABLE", 1.3, 1e-5, 1e-5),
        ("BTCUSDT", 97_000, 0.01, 0.01),
    ],
)
def test_the_step_that_prices_were_stored_in_is_no_tick(symbol, price, step, tick):
    prices = UNROUNDED.table[["close"]] * price / UNROUNDED.table["close"].iloc[-1]
    bars = replace(UNROUNDED, table=(prices / step).round() * step)
    assert CostModel(symbol, bars, Terms()).instrument.tick == tick


def test_a_share_that_nears_a_dollar_gets_its_levels_in_cents():
    prices = UNROUNDED.table * 0.5 / UNROUNDED.table["close"].iloc[-1]
    trader = Trader("QXA.US", replace(UNROUNDED, table=prices.round(4)), Terms(), 5)
    for close, digits in (0.5003, 4), (0.9803, 2), (67.9961, 2):
        outlook = trader.observe(Bar(0, *[close] * 4), [close, *close * np.exp(0.03 * SHAPE)], 1.0)
        for level in trader.stops.levels(1, outlook)[:2]:
            assert level == round(level, digits) != round(level, digits - 2)


def test_points_are_the_prices_last_digit_unless_given():
    assert cost_model_of(Costs(spread_points=12), BARS).spread(9, 0) == pytest.approx(0.012)
    assert cost_model_of(Costs(spread_points=12, point=0.25), UNROUNDED).spread(9, 0) == 3
    with pytest.raises(AceformerError, match="--point"):
        cost_model_of(Costs(spread_points=12), UNROUNDED)


@pytest.mark.parametrize(("mode", "charge"), [(None, -7.2), ("money", 7.2), ("points", 3.6), ("Percent", 15)])
def test_a_swap_in_each_unit(mode, charge):
    cost_model = cost_model_of(Costs(swap_long=-7.2, swap_mode=mode, lot_size=1000), BARS)
    assert cost_model.swap(1, price=150, rate=0.5) == pytest.approx(charge) and cost_model.swap(-1, 150, 0.5) == 0


@pytest.mark.parametrize(
    ("opened", "closed", "wednesday", "friday"),
    [
        ("01 10:00", "01 23:00", 0, 0),
        ("02 23:00", "03 00:00", 1, 1),
        ("03", "04", 3, 1),
        ("05", "08", 1, 3),
        ("02", "16", 14, 14),
    ],
)
def test_the_triple_night_pays_for_the_weekend(opened, closed, wednesday, friday):
    times = at(f"2024-01-{opened}"), at(f"2024-01-{closed}")  # the first is a Monday
    assert [cost_model_of(Costs(triple_swap=day), BARS).nights(*times) for day in ("wed", "Friday")] == [
        wednesday,
        friday,
    ]


@pytest.mark.parametrize(
    ("clock", "rollover", "winter", "summer"),
    [
        (None, None, 0, 0),
        ("NY+7", None, 0, 0),
        ("UTC", None, 22, 21),
        (None, "21:00", 21, 21),
        ("Europe/Berlin", "07:00 Asia/Tokyo", 23, 0),
    ],
)
def test_the_spread_widens_in_the_hour_after_the_rollover(clock, rollover, winter, summer):
    cost_model = cost_model_of(Costs(rollover_spread=5, rollover=rollover), BARS, clock)
    for day, wide in {"2024-01-10": winter, "2024-07-10": summer}.items():
        assert [hour for hour in range(24) if cost_model.spread(1, at(f"{day} {hour}:00")) == 5] == [wide]


def test_on_utc_bars_wednesdays_night_begins_at_new_yorks_close():
    cost_model = cost_model_of(Costs(triple_swap="wednesday"), replace(BARS, utc=True))
    assert [cost_model.nights(at("2024-01-03 12:00"), at(f"2024-01-03 {hour}:00")) for hour in (21, 22)] == [0, 3]
    with pytest.raises(AceformerError, match="--clock"):
        cost_model_of(Costs(rollover="17:00 NY"), BARS)


def test_a_metatrader_files_own_spread_is_called_a_minimum():
    bars = replace(BARS, table=BARS.table.assign(tick_volume=5.0, spread=0.01))
    for costs, warned in ((Costs(), True), (Costs(spread_points=12), False)):
        warnings = assessed(bars, guesses(bars, 100), 100, costs).summary["warnings"]
        assert any("each bar's smallest" in warning for warning in warnings) == warned


@pytest.mark.parametrize(
    ("name", "pair"),
    [
        *(
            (name, "EUR USD")
            for name in ("EURUSD", "eur_usd", "EUR/USD", "EURUSDm", "EURUSD.pro_H1_2020", "DAT_ASCII_EURUSD_M1")
        ),
        *(("USDTRY", "USD TRY"), ("USDTHB", "USD THB"), ("XAUUSD_H1", "XAU USD"), ("EURUSDT", "EUR USDT")),
        *(
            ("BTCUSDT-1h", "BTC USDT"),
            ("EGLDUSDT", "EGLD USDT"),
            ("OPUSDT", "OP USDT"),
            ("ETH-BTC", "ETH BTC"),
            ("BTCUSDm", "BTC USD"),
            ("SHIBUSD", "SHIB USD"),
        ),
        *(
            (name, None)
            for name in ("IBM_D1", "ADSK", "US500", "data", "BUSD", "SPY500_D1", "Chevron", "Airbnb", "first_try")
        ),
    ],
)
def test_a_name_shows_its_pair(name, pair):
    assert pair_of(name) == (pair and tuple(pair.split()))


def test_the_shortest_way_through_the_pairs_is_taken():
    pairs = ["NZDCAD", "NZDJPY", "USDJPY", "NZDUSD"]
    assert route(named("RY.TO"), "USD", pairs) == (1, (("NZDCAD", -1), ("NZDUSD", 1)), False)
    assert route(named("7203.T"), "USC", pairs) == (100, (("USDJPY", -1),), False)


def test_a_stablecoin_is_taken_at_par_only_without_a_pair():
    assert route(named("BTCUSDT"), "EUR", ["EURUSD"]) == (1, (("EURUSD", -1),), True)
    assert route(named("BTCUSDT"), "USD", ["USDTUSD"]) == (1, (("USDTUSD", 1),), False)


@pytest.mark.parametrize(
    ("symbols", "currency"),
    [
        ("USDJPY", "USD"),
        ("EURJPY", "JPY"),
        ("IBM MSFT", "USD"),
        ("data my_export", None),
        ("EURJPY IBM", "USD"),
        ("EURGBP EURCHF", "GBP"),
        ("NPN.JO", "ZAR"),
    ],
)
def test_the_accounts_usual_currency(symbols, currency):
    assert account_currency(Terms(), symbols.split()) == currency


@pytest.mark.parametrize(
    ("symbols", "given"),
    [("IBM", "JPY"), ("data", "USD"), ("VOD.L", None), ("VOD.L", "GBP"), ("EURUSD my_export", None)],
)
def test_prices_in_an_unknown_currency_are_not_taken_for_the_accounts(symbols, given):
    with pytest.raises(AceformerError, match=f"prices of {symbols.split()[-1]},.* --quote-currency"):
        account_currency(Terms(Costs(currency=given)), symbols.split())


def test_a_running_rate_reads_a_pair_on_another_clock_as_a_backtest_does():
    """The pair's clock is behind UTC, so its rows of the same name closed hours later."""
    bars, pairs = random_walk(200, freq="h", utc=True), {"GBPUSD": random_walk(220, 1, freq="h", start_price=1.3)}
    terms = Terms(Costs(currency="GBP", quote_currency="USD"), clock="America/New_York")
    listing = Market.of({"data": (bars, guesses(bars, 100))}, terms, pairs).listings["data"]
    rates = list(map(running_rate("data", terms, pairs, bars), listing.bars))
    assert rates == listing.rates.tolist() and rates[0] == pytest.approx(1 / pairs["GBPUSD"].table["close"].iloc[95])
