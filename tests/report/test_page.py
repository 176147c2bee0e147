"""report.html and denoised.html, as a reader uses them."""

import re

import numpy as np
import pandas as pd
import pytest

from aceformer.cli.app import run
from aceformer.config.trading import Costs, Policy
from aceformer.notices import Code, Notice
from aceformer.report.evidence import AttentionLayer, DenoisedWindow, Rollback, TrainingCurve
from tests.report.browsing import (  # noqa: F401
    DESKTOP,
    PHONE,
    browser,
    column,
    middle,
    opened,
    point_at,
    press,
    slide,
    tip,
    tip_covers,
    unfold,
)
from tests.trading.markets import assessed, guesses, random_walk

pytestmark = pytest.mark.slow

NAME = "</script><b id=injected>{{ 7 * 7 }} & \"EUR'.csv"
WINDOW = np.sin(np.arange(60))
EVERY_SECTION = {
    "training": TrainingCurve([None, 0.9, 0.8], [1.0, 0.95, 0.97], best_epoch=1, first_epoch=0),
    "window": DenoisedWindow(WINDOW, 0.8 * WINDOW, 0.5 * WINDOW),
    "attention": [
        AttentionLayer(
            "Stage 1", np.eye(65)[:4], np.zeros(4), [Notice(Code.SAVED, text="Head 1 has collapsed.")], future_keys=5
        ),
        AttentionLayer("History", np.full((8, 16_384), 1 / 16_384), np.ones(8)),
    ],
    "rollbacks": [Rollback("2001-01-20T10:00:00", NAME)],
    "settings": {NAME: [NAME]},
    "notices": [Notice(Code.SAVED, text=NAME)],
    "device": NAME,
}
PLOT = "#chart-price .nsewdrag"


def write_report(folder, count, **more):
    bars = random_walk(300 + count, freq="1h", spread=0.01, name=NAME)
    result = assessed(bars, guesses(bars, 300), 300, frozen=guesses(bars, 300, seed=1), **EVERY_SECTION, **more)
    result.write(folder)
    return result, folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("report"), 300)


@pytest.fixture(scope="module")
def desktop(browser, report):  # noqa: F811
    with opened(browser, report[1], **DESKTOP) as page:
        yield page


@pytest.fixture(scope="module")
def phone(browser, report):  # noqa: F811
    with opened(browser, report[1], color_scheme="dark", **PHONE) as page:
        yield page


@pytest.fixture(params=["desktop", "phone"])
def page(request):
    return request.getfixturevalue(request.param)


def view(page, chart="price"):
    return page.locator(f"#chart-{chart}").evaluate("chart => [chart.layout.xaxis.range, chart.layout.yaxis.range]")


def show_newest(page):
    """The opening view, whatever an earlier test left."""
    press(page.get_by_role("button", name="Reset"))
    page.locator("#chart-price").evaluate("chart => chart.scrollIntoView({block: 'center'})")


def told(trade):
    return f"profit {trade.profit:z,.2f} Opened {trade.entry_time:%Y-%m-%d %H:%M}"


def status(page):
    return page.locator(".controls + p output").inner_text()


def drawn_line(page, chart, name):
    """Its prices, by the numbers of their bars."""
    traces = page.locator(f"#chart-{chart}").evaluate("chart => chart.data")
    [line] = (trace for trace in traces if trace["name"] == name)
    return {x: y for x, y in zip(line["x"], line["y"], strict=True) if x is not None}


def across(page, *shares, plot=PLOT):
    """Points along the top of a chart."""
    box = page.locator(plot).first.bounding_box()
    return [(box["x"] + share * box["width"], box["y"] + 3) for share in shares]


def test_the_answer_comes_first_and_the_statistics_are_folded(desktop, report):
    text, summary = desktop.locator("main").inner_text(), report[0].summary
    assert desktop.locator("header + *").text_content() == summary["verdict"]["advice"]
    line = "The 90% band held {seen:.0%}: about right chance allows {low:.0%} to {high:.0%}"
    assert line.format(**summary["calibration"]["coverage_90"]) in " ".join(text.split())
    assert "Diebold" not in text and "Diebold" in desktop.locator("main").text_content()
    assert desktop.locator("h1").text_content() == NAME and desktop.locator("#injected").count() == 0
    assert "Head 1 has collapsed." in desktop.locator("#warnings").text_content()
    desktop.locator("dt dfn", has_text="drawdown").hover()
    assert "fall from its highest value" in tip(desktop)


def test_a_band_shows_its_prices_on_hover(desktop, report):
    show_newest(desktop)
    box, forecasts = desktop.locator(PLOT).bounding_box(), report[0].forecasts
    desktop.mouse.move(box["x"] + box["width"] * 0.975, box["y"] + 2)  # the third from the end, of 100 bars
    times = forecasts["time"].unique()
    [row] = forecasts[(forecasts["time"] == times[-6]) & (forecasts["step"] == 3)].itertuples()
    shown = re.fullmatch(
        rf"{times[-3]:%Y-%m-%d %H:%M} Close (\S+) .* before (\S+) 50% band (\S+) to (\S+) 90% band (\S+) to (\S+)"
        r" Buyer's 5% stop (\S+) Seller's 5% stop (\S+)",
        tip(desktop),
    )
    expected = [row.actual, row.forecast, row.q25, row.q75, row.q05, row.q95, row.low_q05, row.high_q95]
    assert list(map(float, shown.groups())) == pytest.approx(expected, abs=1e-3)


def test_each_entry_marker_shows_its_own_trade_and_is_joined_to_its_exit(desktop, report):
    show_newest(desktop)
    trades = report[0].trades
    first = report[0].equity["time"].iloc[-100]
    seen = trades[trades["entry_time"] >= first]
    assert seen["entry_time"].isin(trades["exit_time"]).sum() > 3  # these lie on the exit of the trade before
    for side, own in seen.groupby("side"):
        markers = desktop.locator(f"#chart-price .trace{side.capitalize()} .point").all()[-len(own) :]
        for marker, trade in zip(markers, own.itertuples(), strict=True):
            desktop.mouse.move(*middle(marker))
            assert told(trade) in tip(desktop)
    joins = desktop.locator("#chart-price").evaluate(
        "chart => chart.data.filter(trace => ['Won', 'Lost'].includes(trace.name)).flatMap(trace => trace.y)"
    )
    ends = trades.loc[trades["exit_time"] >= first, ["entry_price", "exit_price"]].to_numpy()
    assert np.array(sorted(zip(joins[::3], joins[1::3], strict=True))) == pytest.approx(np.array(sorted(ends.tolist())))


def test_a_reversal_shows_the_trade_that_ended_and_the_one_that_began(page, report):
    show_newest(page)
    trades = report[0].trades
    [*_, last] = trades.index[trades["exit_time"] == trades["entry_time"].shift(-1)]
    ended, began = trades.loc[last], trades.loc[last + 1]
    assert ended.side != began.side
    press(page.locator("#trades a", has_text=f"{ended.entry_time:%Y-%m-%d %H:%M}"))
    place = middle(page.locator("#chart-price .traceChosen .point").last)
    point_at(page, *place)
    exit_, entry = tip(page).split("Entry: ")
    assert exit_.startswith("Exit: ") and told(ended) in exit_ and told(began) in entry and not tip_covers(page, *place)


def test_a_tip_keeps_clear_of_its_bar(desktop):
    show_newest(desktop)
    for x, y in across(desktop, 0.005, 0.2, 0.5, 0.8, 0.995):
        desktop.mouse.move(x, y)
        shown = desktop.locator("#tip").bounding_box()
        assert "Close" in tip(desktop) and not shown["x"] - 15 < x < shown["x"] + shown["width"] + 15


def test_every_drag_moves_the_prices_and_the_wheel_and_the_buttons_zoom(desktop):
    show_newest(desktop)
    start, end = across(desktop, 0.2, 0.7)
    for expected in ([149.5, 249.5], [99.5, 199.5]):
        desktop.mouse.move(*start)
        desktop.mouse.down()
        desktop.mouse.move(*end, steps=3)
        desktop.mouse.up()
        assert view(desktop)[0] == expected
    desktop.get_by_label("Show fewer bars").click()
    assert view(desktop)[0] == [124.5, 174.5]
    desktop.get_by_label("Show more bars").click()
    assert view(desktop)[0] == [99.5, 199.5]
    desktop.mouse.move(*start)
    desktop.keyboard.down("Control")
    desktop.mouse.wheel(0, -30)
    desktop.keyboard.up("Control")
    desktop.locator("output", has_text="80 of 300 bars").wait_for()
    assert view(desktop)[0] == [103.5, 183.5]  # about the bar at the pointer


def test_a_swipe_moves_the_prices_and_a_pinch_zooms_them_but_a_swipe_up_scrolls(phone):
    show_newest(phone)
    for expected in ([239.5, 279.5], [219.5, 259.5]):
        slide(phone, across(phone, 0.2, 0.7))
        assert view(phone)[0] == expected
    slide(phone, across(phone, 0.3, 0.1), across(phone, 0.7, 0.9))
    assert view(phone)[0] == [229.5, 249.5] and phone.evaluate("visualViewport.scale") == 1
    (x, y), top = middle(phone.locator(PLOT)), phone.evaluate("scrollY")
    slide(phone, [(x, y), (x, y - 100)])
    assert phone.evaluate("scrollY") > top + 50 and view(phone)[0] == [229.5, 249.5]


def test_the_chart_shows_all_its_bars_goes_to_a_date_and_resets(page, report):
    show_newest(page)
    opening, times = view(page), report[0].equity["time"]
    press(page.get_by_label("Show all bars"))
    assert status(page) == f"All 300 bars, {times.iloc[0]:%F %R} to {times.iloc[-1]:%F %R}."
    assert list(drawn_line(page, "price", "Close")) == list(range(300))
    page.get_by_label("Go to a date").fill("2001-01-18")
    assert np.mean(view(page)[0]) == pytest.approx(times.searchsorted("2001-01-18"), abs=0.5)
    assert status(page).startswith("100 of 300 bars")
    press(page.get_by_role("button", name="Reset"))
    assert view(page) == opening


def test_the_trades_sort_by_value(desktop, report):
    profits = [f"{profit:z,.2f}" for profit in sorted(report[0].trades["profit"])]
    assert profits != sorted(profits)
    for expected in (profits, profits[::-1]):
        desktop.locator("#trades th button", has_text="Profit").click()
        assert column(desktop, "Profit") == expected
    desktop.locator("#trades th button", has_text="Opened").click()
    assert column(desktop, "Opened") == [f"{time:%Y-%m-%d %H:%M}" for time in report[0].trades["entry_time"]]


def goes_to(page, trade):
    press(page.locator("#trades a", has_text=f"{trade.entry_time:%Y-%m-%d %H:%M}"))
    assert told(trade) in tip(page)
    ends = [middle(marker) for marker in page.locator("#chart-price .traceChosen .point").all()]
    x, y = ends[0]
    assert 0 < y < page.viewport_size["height"] and not any(tip_covers(page, *end) for end in ends)
    point_at(page, x, page.locator(PLOT).bounding_box()["y"] + 2)
    assert tip(page).startswith(f"{trade.entry_time:%Y-%m-%d %H:%M} Close")


def test_a_click_goes_to_the_trade(page, report):
    show_newest(page)
    trades = report[0].trades
    goes_to(page, trades.loc[(trades["exit_time"] - trades["entry_time"]).idxmax()])


def test_a_tap_reads_a_value_and_keeps_the_view(phone):
    show_newest(phone)
    phone.get_by_label("Move through the bars").fill("50")
    before, box, read = view(phone), phone.locator(PLOT).bounding_box(), []
    assert before[0] == [49.5, 89.5]
    for share in (0.3, 0.3, 0.9):  # the second is a double tap
        phone.touchscreen.tap(box["x"] + share * box["width"], box["y"] + 2)
        read.append(tip(phone))
        shown = phone.locator("#tip").bounding_box()
        assert "90% band" in read[-1] and 0 <= shown["x"] <= 375 - shown["width"] and view(phone) == before
        assert not shown["y"] - box["height"] < box["y"] < shown["y"] + shown["height"]
    assert read[0] == read[1] != read[2]
    phone.locator("dt dfn", has_text="Sharpe").tap()
    assert "above 1 is good" in tip(phone)


def test_a_tap_on_any_other_chart_is_legible_in_the_dark(phone):
    phone.locator("#chart-equity").scroll_into_view_if_needed()
    phone.evaluate("Plotly.relayout('chart-equity', {'xaxis.range': ['2001-01-15', '2001-01-20']})")
    before = view(phone, "equity")
    for _ in range(2):
        phone.touchscreen.tap(*middle(phone.locator("#chart-equity .nsewdrag").first))
        label = phone.locator("#chart-equity .hoverlayer .legend")
        assert re.search(r"Jan 17.*Strategy : [\d,]+\.\d\d", label.text_content()) and view(phone, "equity") == before

    def brightness(locator, part):
        colour = locator.first.evaluate(f"element => getComputedStyle(element).{part}")
        return np.mean(list(map(int, re.findall(r"\d+", colour)[:3])))

    assert brightness(label.locator("text"), "fill") > 200 and brightness(label.locator(".bg"), "fill") < 70
    assert (
        brightness(phone.locator("#tip"), "color") > 200 and brightness(phone.locator("#tip"), "backgroundColor") < 70
    )


def test_a_wide_table_shows_that_it_scrolls(phone, desktop):
    hint = "wide => getComputedStyle(wide, '::before').content"
    assert "Scroll sideways" in phone.locator("#trades .wide.more").evaluate(hint)
    assert desktop.locator("#trades .wide").evaluate(hint) == "none"
    phone.locator("#trades .scroll").evaluate("box => box.scrollLeft = box.scrollWidth")
    phone.wait_for_selector("#trades .wide:not(.more)")


def test_every_chart_draws_once_it_is_unfolded(phone):
    assert phone.locator("#chart-lead svg").count() == 0
    names = {"equity", "learning", "price", "calibration", "lead", "window", "training", "attention-0", "attention-1"}
    drawn = unfold(phone)
    assert names <= drawn.keys() and all(drawn.values())


def test_the_sign_of_a_swap_is_explained_where_there_is_one(report, tmp_path):
    with_swaps = write_report(tmp_path, 150, costs=Costs(swap_long=0.01, swap_short=0.01))[1]
    assert ["Swap is what you paid" in path.read_text("utf-8") for path in (with_swaps, report[1])] == [True, False]


def test_without_trades_the_page_says_why_and_has_no_equity_line(tmp_path):
    page = write_report(tmp_path, 150, costs=Costs(cash=10), policy=Policy(lot_step=5))[1].read_text(encoding="utf-8")
    assert "<strong>It could not trade:</strong>" in page and ".csv could not trade: every order" in page
    assert 'id="chart-equity"' not in page and 'id="chart-price"' in page


def test_100_000_bars_stay_under_10_mb_and_reach_the_worst_trade_however_old(browser, tmp_path):  # noqa: F811
    result, path = write_report(tmp_path, 100_000)
    worst = result.trades.loc[result.trades["profit"].idxmin()]
    assert path.stat().st_size < 10e6 and worst.entry_time < result.equity["time"].iloc[-10_000]
    with opened(browser, path, **DESKTOP) as page:
        goes_to(page, worst)

        press(page.get_by_label("Show all bars"))
        times, closes = result.equity["time"], result._evidence.symbols["data"].bars.table["close"].iloc[300:]
        assert status(page).startswith(
            f"All 100,000 bars, {times.iloc[0]:%F %R} to {times.iloc[-1]:%F %R}. The page holds only"
        )
        line = drawn_line(page, "price", "Close")
        assert (min(line), max(line)) == (0, 99_999) and view(page)[0] == [-0.5, 99_999.5]
        assert (min(line.values()), max(line.values())) == pytest.approx((closes.min(), closes.max()), rel=1e-5)
        page.get_by_label("Go to a date").fill("2002-06-01")
        assert "The page holds only" in status(page) and drawn_line(page, "price", "Close, outline")


def test_the_denoise_page_shows_the_whole_period_and_every_day_of_a_month_on_a_phone(browser, tmp_path):  # noqa: F811
    table = random_walk(5000).table
    table.to_csv(tmp_path / "bars.csv")
    assert run(["denoise", str(tmp_path / "bars.csv"), "--out", str(tmp_path)]) == 0
    denoised = pd.read_csv(tmp_path / "denoised.csv")
    with opened(browser, tmp_path / "denoised.html", **PHONE) as page:
        assert page.locator("header + *").text_content().startswith("Good for seeing past trends, not for trading")
        raw = drawn_line(page, "whole", "Raw close")
        assert status(page) == f"All 5,000 bars, {table.index[0]:%F} to {table.index[-1]:%F}."
        assert (min(raw), max(raw)) == (0, 4999)
        assert list(raw.values()) == pytest.approx(table["close"].iloc[list(raw)].tolist(), rel=1e-5)

        page.get_by_label("Go to a date").fill("2005-03-15")
        page.locator("#chart-whole").evaluate("chart => chart.scrollIntoView({block: 'center'})")
        slide(page, *(across(page, *way, plot="#whole .surface") for way in ((0.4, 1 / 6), (0.6, 5 / 6))))
        first, last = (round(end + 0.5) for end in view(page, "whole")[0])
        assert last - first == 30 and table.index[first + 15] == pd.Timestamp("2005-03-15")
        for name, prices in (("Raw close", denoised["close"]), ("Denoised, with later bars", denoised["denoised"])):
            line = drawn_line(page, "whole", name)
            assert [line[bar] for bar in range(first, last)] == pytest.approx(prices[first:last].tolist(), rel=1e-5)
        page.touchscreen.tap(*across(page, 15.5 / 30, plot="#whole .surface")[0])
        assert tip(page).startswith(f"2005-03-15 Raw close {table.close.iloc[first + 15]:.4f}")
