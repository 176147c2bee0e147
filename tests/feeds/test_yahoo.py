"""The real yfinance, against replies on loopback."""

import json
import socket
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError
from aceformer.cli.app import run
from aceformer.market.bars import Bar
from aceformer.market.instrument import Kind
from aceformer.notices import Code
from aceformer.report.notices import say_all
from tests.feeds.services import NOT_FOUND, PRICES, Listing, walk

pytestmark = pytest.mark.slow

LAST = "2026-03-27"  # the services show no row after their `now`
EARNINGS = [f"{day.date()} 16:00" for day in pd.date_range(end="2026-03-19", periods=9, freq="91D")]
LONDON = {"zone": "Europe/London", "hours": ("08:00", "16:30")}


@pytest.fixture
def apple(services):
    services.listings["AAPL"] = Listing.daily(LAST, 250, earnings=EARNINGS)
    return services.listings["AAPL"]


def test_a_share_comes_with_its_closed_bars_and_its_earnings(services, apple, read):
    instruments = read("yahoo:aapl")
    bars, served = instruments.bars["AAPL"], apple.rows[: services.now]
    np.testing.assert_allclose(bars.table[[*PRICES, "volume"]], served, rtol=1e-7)
    assert (bars.table.index.date == served.index.date).all() and not (bars.unfinished or say_all(bars.notices))
    assert pd.Timestamp(bars.events.due[-1]) == pd.Timestamp("2026-03-19 20:00")
    assert pd.Timestamp(bars.events.times[-1]).day == 20  # they come after the close
    own = instruments.terms.instrument("AAPL")
    assert (own.kind, own.currency, own.lot_size, own.lot_step, own.exchange) == (Kind.SHARE, "USD", 1, 1, "US")


def test_a_day_that_is_forming_gives_only_its_price_and_is_fetched_again(services, apple, read):
    services.now, today = pd.Timestamp("2026-03-18 17:00", tz="UTC"), pd.Timestamp("2026-03-18 13:30", tz="UTC")
    final, apple.rows.loc[today, "close"] = apple.rows.loc[today, "close"], apple.rows.loc[today, "open"]
    bars = read("yahoo:AAPL").bars["AAPL"]
    assert bars.table.index[-1].day == 17 and bars.unfinished.price == pytest.approx(apple.rows.loc[today, "open"])
    services.now, apple.rows.loc[today, "close"] = pd.Timestamp("2026-03-18 20:01", tz="UTC"), final
    bars = read("yahoo:AAPL").bars["AAPL"]
    assert not bars.unfinished and bars.table["close"].iloc[-1] == pytest.approx(final)


def test_only_what_is_new_is_fetched_until_the_past_is_restated(services, apple, read, prices_folder):
    def fetched():
        """The closes, and the day at which each request began."""
        closes = read("yahoo:AAPL", "train").bars["AAPL"].table["close"]
        return closes, [str(pd.Timestamp(int(query["period1"]), unit="s").date()) for query in services.asked("chart")]

    assert fetched()[1] == ["2006-03-18"]
    assert fetched()[1] == ["2026-03-12", "2006-03-18"]  # once more, for what the first reply may have lacked
    services.now += pd.Timedelta(days=1)
    closes, days = fetched()
    assert days == ["2026-03-12"] and len(closes) == len(apple.rows[: services.now])

    services.now += pd.Timedelta(days=1)
    apple.dividends[apple.rows[: services.now].index[-1]] = 0.02
    paid, days = fetched()
    assert days == ["2026-03-13", "2006-03-20"]
    np.testing.assert_allclose(paid[:-1], closes * (1 - 0.02 / closes.iloc[-1]), 1e-6)

    apple.rows[PRICES] /= 4
    apple.dividends = {time: amount / 4 for time, amount in apple.dividends.items()}
    np.testing.assert_allclose(fetched()[0], paid / 4, 1e-6)

    [file] = prices_folder.rglob("D1_*")
    content = file.read_bytes()
    for damaged in (content[:500], content[:900] + bytes(8) + content[908:]):
        file.write_bytes(damaged)
        assert fetched()[1] == ["2006-03-20"]


def test_minutes_come_in_pages_and_longer_bars_are_built(services, read):
    days = pd.bdate_range("2026-02-02", "2026-03-18").tz_localize("America/New_York")
    for interval, steps in (("1m", np.arange(60)), ("1h", 60 * np.arange(7))):
        times = days.repeat(len(steps)) + pd.to_timedelta(np.tile(570 + steps, len(days)), "min")
        services.listings[f"X{interval.upper()}"] = Listing(walk(times, 50, swing=0.002), "ETF", interval=interval)
    minutes = read("yahoo:X1M", "test", timeframe="M1", start="2026-02-01").bars["X1M"]
    served = services.listings["X1M"].rows[services.now - pd.Timedelta(days=29) :]
    assert len(services.asked("/chart/")) == 5 and minutes.table.index.equals(served.index.tz_localize(None))
    hours, built = (read("yahoo:X1H", timeframe=name).bars["X1H"] for name in ("H1", "H4"))
    assert hours.table.index[-1] == pd.Timestamp("2026-03-18 19:30") and not (hours.unfinished or built.unfinished)
    assert built.timeframe == pd.Timedelta(hours=4) and built.table["close"].iloc[-1] == hours.table["close"].iloc[-1]


def test_a_week_that_is_not_over_is_no_bar(apple, read):
    bars = read("yahoo:AAPL", timeframe="W1").bars["AAPL"]
    assert bars.table.index[-1] == pd.Timestamp("2026-03-08") and bars.unfinished


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((429, "Too Many Requests\r\n"), "Yahoo has had too many requests from here. Wait"),
        ((200, ""), "Yahoo's reply cannot be read"),
        ((503, "<html>Will be right back</html>"), "Yahoo's reply cannot be read"),
        ((200, {"chart": {"result": [{"meta": {}, "indicators": {"quote": [{}]}}], "error": None}}), "no D1 bars"),
        ((404, {"chart": {"result": None, "error": NOT_FOUND}}), "holds no D1 bars.*still traded"),
        (None, "Yahoo cannot be reached. Check the network"),
    ],
)
def test_a_failure_is_named_and_leaves_the_cache_whole(services, apple, read, stored, caplog, reply, words):
    read("yahoo:AAPL")
    before, services.fault = stored(), lambda path, _: reply if "/chart/" in path else None
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        services.port = services.port if reply else closed.getsockname()[1]
        with pytest.raises(AceformerError, match=f"^yahoo:AAPL: .*{words}"):
            read("yahoo:AAPL")
    assert len(before) == 2 and stored() == before and not caplog.records


def test_an_unknown_ticker_is_named(services, stored, capsys):
    assert run(["risk", "yahoo:APPLE"]) == 2
    assert capsys.readouterr().err.startswith("Error: yahoo:APPLE: Yahoo knows no such ticker.") and not stored()


def test_the_bars_do_without_earnings_dates_and_say_so(services, apple, read):
    services.fault = lambda path, _: (429, "Too Many Requests") if "earnings" in path else None
    bars = read("yahoo:AAPL").bars["AAPL"]
    assert bars.events is None and [notice.code for notice in bars.notices] == [Code.NO_EARNINGS_DATE]


def test_rows_without_a_price_are_left_out(services, apple, read):
    apple.rows.iloc[100], apple.rows.iloc[200, :4] = np.nan, -37.63
    assert len(read("yahoo:AAPL").bars["AAPL"]) == len(apple.rows[: services.now]) - 2


def test_each_kind_is_sized_in_its_own_units_and_money(services, apple, device, capsys):
    services.listings |= {
        "GC=F": Listing.daily(LAST, 4000, digits=1, kind="FUTURE", hours=("00:00", "23:59")),
        "GOLD": Listing.daily(LAST, 30, earnings=EARNINGS),
        "VOD.L": Listing.daily(LAST, 90, currency="GBp", kind="ETF", **LONDON),
        "GBPUSD=X": Listing.pair(LAST, 1.3, "USD"),
    }
    assert run(["risk", "yahoo:AAPL", "yahoo:GC=F", "yahoo:GOLD", "yahoo:VOD.L", "--json"]) == 0
    out, err = capsys.readouterr()
    rows = {row["symbol"]: row for row in json.loads(out) if row["side"] == "long"}
    assert "calendar" not in err  # it ends with tomorrow's earnings, and lacks nothing
    pound = services.listings["GBPUSD=X"].rows[: services.now]["close"].iloc[-2]  # today's is still forming
    worth = {"AAPL": (1, "shares"), "GC=F": (100, "lots of 100 oz"), "GOLD": (1, "shares")}
    for symbol, (dollars, unit) in (worth | {"VOD.L": (pound / 100, "shares")}).items():
        row = rows[symbol]
        lost = row["lots"] * dollars * (row["close"] - row["stop_loss"])
        assert (row["unit"], row["currency"]) == (unit, "USD") and 800 < lost <= 1000
        assert row["at_risk_money"] == pytest.approx(lost, rel=1e-4)
    assert (rows["GC=F"]["tick"], rows["AAPL"]["news"], rows["AAPL"]["news_in_horizon"]) == (0.1, "Earnings", True)


def test_rates_are_fetched_only_where_money_needs_them(services, read):
    services.listings |= {
        "7203.T": Listing.daily(LAST, 3000, digits=0, currency="JPY", zone="Asia/Tokyo", hours=("09:00", "15:30")),
        "JPY=X": Listing.pair(LAST, 150, "JPY"),
        "EURUSD=X": Listing.pair(LAST, 1.1, "USD"),
    }
    assert not read("yahoo:7203.T").pairs and not read(["yahoo:7203.T", "yahoo:EURUSD=X"], "predict").pairs
    assert list(read("yahoo:7203.T", currency="EUR").pairs) == ["JPY=X", "EURUSD=X"]
    assert list(read(["yahoo:7203.T", "yahoo:EURUSD=X"], currency="EUR").pairs) == ["JPY=X"]
    with pytest.raises(AceformerError, match="The rate of CHF, which --rates can give too: yahoo:CHF=X: "):
        read("yahoo:7203.T", currency="CHF")


def test_a_pairs_days_come_from_its_hours_where_yahoo_closes_them_at_their_opens(services, apple, read):
    daily = services.listings["EURUSD=X"] = Listing.pair(LAST, 1.1, "USD")
    daily.rows["close"] = daily.rows["open"]
    times = pd.date_range(pd.Timestamp("2025-09-01 05:00", tz="UTC"), services.now, freq="h")
    trading = (times.tz_convert("America/New_York") + pd.Timedelta(hours=7)).day_of_week < 5  # from Sunday evening
    hours = walk(times[trading], 1.1, 5, 0.001)
    services.listings["EURUSD=X", "1h"] = replace(daily, rows=hours, interval="1h")
    bars = read("yahoo:EURUSD=X").bars["EURUSD=X"]
    table = bars.table
    assert list(table.index) == list(pd.bdate_range("2025-09-02", "2026-03-17"))
    assert bars.unfinished.price == pytest.approx(1.1)
    for day, first, last in (
        ("2026-03-16", "2026-03-15", "2026-03-16"),
        ("2025-09-03", "2025-09-02 23:00", "2025-09-03 22:00"),
    ):
        own = hours[first:last]
        expected = [own["open"].iloc[0], own["high"].max(), own["low"].min(), own["close"].iloc[-1]]
        assert list(table.loc[day, ["open", "high", "low", "close"]]) == pytest.approx(expected)
    assert len(read("yahoo:AAPL", currency="EUR").pairs["EURUSD=X"]) > 600  # a rate keeps the long history


def test_a_file_takes_its_rates_and_context_by_name_from_the_past_alone(services, apple, read):
    services.listings["EURUSD=X"] = Listing.pair(LAST, 1.1, "USD")
    apple.rows[:"2026-03-10"].tz_localize(None).rename_axis("date").to_period("D").to_csv("SAP.DE.csv")
    instruments = read("SAP.DE.csv", currency="USD", rates="yahoo:EURUSD=X", context=["yahoo:AAPL"], clock="UTC")
    table, served = instruments.bars["SAP.DE"].table, services.listings["EURUSD=X"].rows["close"]
    np.testing.assert_allclose(table["context:AAPL"][1:], table["close"][:-1], rtol=1e-6)  # New York's day ends later
    rate = instruments.rate("SAP.DE")(Bar(table.index[-1].value, 1, 1, 1, 1))
    assert rate == pytest.approx(served[pd.Timestamp("2026-03-09", tz="UTC")])


@pytest.mark.filterwarnings("ignore")
def test_the_other_commands_take_a_name(services, apple, device, capsys):
    services.listings["SPY"] = Listing.daily(LAST, 600, kind="ETF")
    assert run(["inspect", "yahoo:AAPL", "--context", "yahoo:SPY", "--json"]) == 0
    survey = json.loads(capsys.readouterr().out)
    assert (survey["bars"], survey["extras"], survey["events_read"]) == (593, ["context:SPY"], 9)
    assert run(["denoise", "yahoo:AAPL", "--device", "numpy"]) == 0
    model = aceformer.train("yahoo:AAPL", epochs=1, window=16, width=8, heads=1, from_scratch=True, device="numpy")
    assert model.profile.news.names == ("Earnings",) and len(aceformer.predict("yahoo:SPY", model, device="numpy")) == 5
    tested = aceformer.test("yahoo:AAPL", model, signal=lambda past: 1, start="2026-02-02", device="numpy")
    assert len(tested.trades) and (tested.trades["lots"] % 1 == 0).all()
    assert "2026-03-18" in repr(aceformer.Stream("yahoo:AAPL", model, device="numpy"))
