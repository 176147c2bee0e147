"""The pages of whole runs, in a browser. tests/cli has that of a failed fold, and tests/rl those of a policy."""

import numpy as np
import pytest

import aceformer
from aceformer import Policy
from tests.report.browsing import DESKTOP, PHONE, browser, column, middle, opened, point_at, press, tip, unfold  # noqa: F401
from tests.trading.markets import random_walk

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


def trending(seed, price):
    table = random_walk(600, seed, 0.002, freq="1h", start_price=price).table.shift(8036, "D")  # after pretraining
    return table.assign(trend=np.sign(table["close"].diff(40).fillna(0)))


EURO = trending(0, 1.1)


@pytest.fixture(scope="module")
def online(device, tmp_path_factory):
    out = tmp_path_factory.mktemp("online")
    return aceformer.study_online({"EURUSD": EURO}, start=EURO.index[540], signal="trend", out=out), out


@pytest.fixture(scope="module")
def in_sample(online, tmp_path_factory):
    out = tmp_path_factory.mktemp("in-sample")
    aceformer.test({"EURUSD": EURO}, online[0].model, start=EURO.index[500], signal="trend", out=out)
    return out


@pytest.fixture(scope="module")
def walked(device, tmp_path_factory):
    """In dollars and in yen, with positions that are resized."""
    data, out = {"EURUSD": EURO, "EURJPY": trending(1, 130.0)}, tmp_path_factory.mktemp("walk")
    policy = Policy(signal="trend", target_volatility=0.2, stops="none")
    return aceformer.walk_forward(data, pretrained=True, folds=2, cash=1e7, policy=policy, out=out), out / "report.html"


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def walk_page(browser, walked, request):  # noqa: F811
    with opened(browser, walked[1], **request.param) as page:
        yield page


@SCREENS
def test_the_page_of_an_online_run(browser, online, screen):  # noqa: F811
    with opened(browser, online[1] / "report.html", **screen) as page:
        assert page.get_by_role("heading", name="Learning against the frozen model").is_visible()
        assert page.locator(".banner").count() == 0
        drawn = unfold(page)
        assert {"equity", "price", "calibration"} <= drawn.keys() and all(drawn.values())


@SCREENS
def test_the_page_of_an_in_sample_run_says_so_wherever_one_scrolls(browser, in_sample, screen):  # noqa: F811
    with opened(browser, in_sample / "report.html", **screen) as page:
        assert page.locator("#advice").inner_text().startswith("Do not trade on this result")
        page.locator("footer").scroll_into_view_if_needed()
        assert page.locator(".banner", has_text="IN-SAMPLE").bounding_box()["y"] == 0


def positions(result, symbol):
    """The profit and the number of parts of each, oldest first."""
    trades = result._evidence.symbols[symbol].accounts["trading"].trades
    return trades.groupby("position")["profit"].agg(["sum", "size"])


def test_yen_and_dollars_never_share_a_column(walk_page, walked):
    assert walk_page.get_by_label("List the trades of all symbols").count() == 0
    for symbol, currency in (("EURJPY", "JPY"), ("EURUSD", "USD")):
        walk_page.locator("#prices select").select_option(symbol)
        press(walk_page.locator("#trades th button", has_text="Profit"))
        profits = [float(cell.replace(",", "")) for cell in column(walk_page, "Profit")]
        assert set(column(walk_page, "Symbol")) == {symbol} and profits in (sorted(profits), sorted(profits)[::-1])
        assert sorted(profits) == pytest.approx(sorted(positions(walked[0], symbol)["sum"]), abs=0.006)
        assert walk_page.locator("#listed").inner_text().endswith(f"in {symbol}, with money in {currency}.")


def test_the_parts_of_a_position_are_totalled(walk_page, walked):
    walk_page.locator("#prices select").select_option("EURUSD")
    own = positions(walked[0], "EURUSD")
    assert len(column(walk_page, "Parts")) == walked[0].summary["symbols"]["EURUSD"]["trading"]["trades"]
    profit, parts = own.loc[own["size"].idxmax()]
    assert parts > 1
    press(walk_page.locator("#trades tr:visible", has_text=f"{profit:,.2f}").locator("a"))
    total = f"in {parts:.0f} parts, profit {profit:,.2f} USD"
    assert total in tip(walk_page)
    start, end = (middle(marker)[0] for marker in walk_page.locator("#chart-price .traceChosen .point").all())
    changes = map(middle, walk_page.locator("#chart-price .traceResized .point").all())
    point_at(walk_page, *next((x, y) for x, y in changes if start < x < end))
    assert f"{total} Here " in tip(walk_page)


def test_the_folds_show_without_a_click(walk_page, walked):
    folds = [fold for own in walked[0].summary["symbols"].values() for fold in own["folds"]]
    assert column(walk_page, "Return", "#folds") == [f"{fold['total_return']:z.1%}" for fold in folds]
    assert column(walk_page, "Fold", "#folds") == ["1", "2", "1", "2"]
