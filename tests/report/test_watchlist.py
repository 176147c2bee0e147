"""The page of `risk` and `predict`."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run
from aceformer.report import candles
from aceformer.report.watchlist import render_risks
from aceformer.workflows.request import Request
from aceformer.workflows.risk import command
from tests.report.browsing import DESKTOP, PHONE, browser, column, opened, point_at, press, tip, tip_covers  # noqa: F401
from tests.workflows.test_risk import EURO, YEN

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore::UserWarning")]

NAME = "</script><b id=injected>{{ 7 * 7 }} & \"ATR'"
DATA = {"EURUSD": EURO.round(5), "USDJPY": YEN.round(3)}
EVENTS = pd.DataFrame({"time": [pd.Timestamp("2023-03-07 12:30")], "currency": "USD", "event": NAME})
SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


def words(path):
    page = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", path.read_text(encoding="utf-8"))
    return " ".join(unescape(page).split())


def test_the_command_writes_one_small_page_with_what_undoes_the_result_first(tmp_path, capsys):
    data, page = tmp_path / "EURUSD.csv", tmp_path / "a.html"
    DATA["EURUSD"].to_csv(data)
    assert run(["risk", str(data), "--stop", "25pips", "--side", "long", "--out", str(page)]) == 0
    printed, text = capsys.readouterr().out, words(page)
    assert str(page) in printed and page.stat().st_size < 50_000
    [lots] = re.findall(r"Buy ([\d.]+ lots)", text)
    assert lots in printed and "-25.0 pips, yours" in text
    assert text.index("Trading costs are zero") < text.index("no edge") < text.index(lots)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("risk --out page.csv", "ends in .html"),
        ("risk --out bars.html", "written over the input"),
        ("predict --out bars.html", "written over the input"),
        ("predict --out page.html --paths 10", "A page does not go with"),
    ],
)
def test_a_page_that_cannot_be_is_refused_before_the_work(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bars.html").write_text("mine")
    assert run([*options.split(), "bars.html"]) == 2 and message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("seed", range(5))
def test_labels_keep_their_order_and_neither_overlap_nor_leave_the_chart(seed):
    rng = np.random.default_rng(seed)
    wanted = rng.normal(rng.uniform(0, candles.HEIGHT), 40, 2 + 2 * seed).clip(0, candles.HEIGHT)
    places = np.array(candles._apart(wanted))[np.argsort(wanted, kind="stable")]
    assert np.diff([-candles.TAG / 2, *places, candles.HEIGHT + candles.TAG / 2]).min() >= candles.TAG


@pytest.fixture(scope="module")
def watchlist(device):
    levels = {"EURUSD": [round(EURO["close"].iloc[-1] + 0.001, 4), 2.0]}
    return command.run(Request.of("risk", DATA, currency="USD", events=EVENTS, levels=levels))


def write(risks, folder):
    (path := folder / "page.html").write_text(render_risks(risks), encoding="utf-8")
    return path


def tags(card):
    """The levels' prices, by their labels."""
    return dict(text.rsplit(" ", 1) for text in card.locator(".scale b").all_text_contents())


@pytest.mark.slow
@SCREENS
def test_each_card_has_its_candles_cone_levels_sizes_and_news(browser, watchlist, screen, tmp_path):  # noqa: F811
    table, own = watchlist.table(), watchlist.symbols[0]
    with opened(browser, write(watchlist, tmp_path), **screen) as page:
        assert "Trading costs are zero" in page.locator("header + #warnings li").first.inner_text()
        assert column(page, "Long size", "#overview") == [f"{lots:.2f} lots" for lots in table["lots"][::2]]
        card = page.locator("#symbol-0")
        shown = tags(card)
        for side in own.sides:
            name = side.side.capitalize()
            assert (float(shown[f"{name} stop"]), float(shown[f"{name} target"])) == (side.stop_loss, side.take_profit)
        assert [price for name, price in shown.items() if name.endswith("↑")] == ["2.00000"]
        assert card.locator(".news.caution").inner_text().endswith(f"2023-03-07 12:30, USD {NAME}")
        assert page.locator("#injected").count() == 0 and card.locator("span.event").is_visible()

        card.locator(".plot").evaluate("plot => plot.scrollIntoView({block: 'center'})")
        box, bar = card.locator(".plot").bounding_box(), DATA["EURUSD"].iloc[-1]
        point_at(page, x := box["x"] + 0.735 * box["width"], y := box["y"] + 150)
        assert tip(page) == "2023-03-07 09:00 Open {:.5f} High {:.5f} Low {:.5f} Close {:.5f}".format(*bar)
        assert not tip_covers(page, x, y)
        point_at(page, box["x"] + 0.99 * box["width"], y)
        low, *_, high = own.forecasts.quantiles[0, -1]
        assert tip(page).startswith("Forecast for 2023-03-07 14:00") and f"90% band {low:.5f} to {high:.5f}" in tip(
            page
        )

        def ends(selector):
            return card.locator(selector).first.evaluate("path => (({y, height}) => [y, y + height])(path.getBBox())")

        long, short = (path.evaluate("path => path.getBBox().y") for path in card.locator(".mark.stop").all())
        scale = np.polyfit([long, short], [side.stop_loss for side in own.sides], 1)
        recent, marks = DATA["EURUSD"].tail(candles.CANDLES), [*ends(".rose"), *ends(".fell")]
        drawn = np.polyval(scale, [*ends(".cone"), min(marks), max(marks)])
        assert drawn == pytest.approx([high, low, recent["high"].max(), recent["low"].min()], abs=1e-4)


@pytest.mark.slow
@SCREENS
def test_400_symbols_are_found_and_reached(browser, watchlist, screen, tmp_path):  # noqa: F811
    names = [NAME, *(f"S{number}" for number in range(1, 400 if screen is PHONE else 60))]
    path = write(replace(watchlist, symbols=[replace(watchlist.symbols[1], symbol=name) for name in names]), tmp_path)
    assert path.stat().st_size < 40_000 + 12_000 * len(names)
    with opened(browser, path, **screen) as page:
        assert page.locator("#injected").count() == 0 and page.locator(".card h2").first.inner_text() == NAME
        press(page.locator("#overview a").last)
        assert 0 <= page.locator(".card h2").last.bounding_box()["y"] < screen["viewport"]["height"]
        page.get_by_label("Find a symbol").fill(names[-1].lower())
        assert page.locator(".card:visible h2").all_text_contents() == column(page, "Symbol", "#overview") == names[-1:]


@pytest.mark.slow
@SCREENS
def test_the_page_of_predict_also_for_closes_alone(browser, screen, tmp_path):  # noqa: F811
    table = aceformer.predict({NAME: EURO[["close"]], "USDJPY": YEN}, horizon=12, out=tmp_path / "page.html")
    last = table.iloc[-1]
    with opened(browser, tmp_path / "page.html", **screen) as page:
        assert "no edge" in page.inner_text("#advice") and page.locator("#injected").count() == 0
        assert page.locator("#symbol-0 .closes").count() == page.locator("#symbol-1 .rose").count() == 1
        card = page.locator("#symbol-1")
        assert float(tags(card)["Buyer's stop"]) == pytest.approx(last["low_q05"], abs=0.001)
        row = " ".join(card.locator(".noted tr").last.inner_text().split())
        assert row.startswith(f"{last['target_time']:%F %R} {last['q05']:.3f} to {last['q95']:.3f}")


@pytest.mark.slow
@SCREENS
def test_the_account_stands_above_its_positions_and_the_new_trade(browser, screen, tmp_path):  # noqa: F811
    yen, path = DATA["USDJPY"]["close"].iloc[-1], tmp_path / "page.html"
    held = pd.DataFrame({"symbol": "USDJPY", "lots": [2, -0.5], "entry": yen - 0.1, "stop": [yen - 0.4, None]})
    trade = {"side": "EURUSD=short", "stop": "20pips", "target": "30pips"}
    table = aceformer.risk(DATA, currency="USD", positions=held, daily_loss=0.005, out=path, **trade)
    new, account = table[table["new"]].iloc[0], table.iloc[-1]
    with opened(browser, path, **screen) as page:
        text = " ".join(page.inner_text("#advice + #account").split())
        assert f"Value at risk, 99% {account['var_99_money']:,.2f} USD" in text
        assert f"the new trade adds {new['added_es_95_money']:+,.2f}" in text
        assert f"Chance of losing 0.5% in 5 hours {account['daily_loss_odds']:.0%}" in text
        assert column(page, "Share of risk", "#account") == [f"{share:.0%}" for share in table["risk_share"][:-1]]
        assert column(page, "At risk", "#account")[1] == "no stop"

        card = page.locator("#symbol-0")
        assert [float(tags(card)[name]) for name in ("Entry", "Stop")] == [new["entry"], new["stop_loss"]]
        assert card.locator(".shares .stop").inner_text() == f"Stop first {new['stop_first']:.0%}"
        widths = [part.bounding_box()["width"] for part in card.locator(".outcomes i").all()]
        odds = new[["target_first", "neither", "stop_first"]].tolist()
        assert np.divide(widths, sum(widths)) == pytest.approx(odds, abs=0.005)
        assert float(tags(page.locator("#symbol-1"))["Stop"]) == pytest.approx(yen - 0.4)
