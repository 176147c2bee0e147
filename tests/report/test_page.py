"""report.html in a real browser: the Chromium on PATH."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from aceformer.report.run import AttentionLayer, DenoisedWindow, Rollback, TrainingCurve
from tests.trading.markets import assessed, guesses, random_walk

NAME = "</script><b id=injected>{{ 7 * 7 }} & \"EUR'.csv"
WINDOW = np.sin(np.arange(60))
EVERY_SECTION = {
    "training": TrainingCurve([None, 0.9, 0.8], [1.0, 0.95, 0.97], best_epoch=1, first_epoch=0),
    "window": DenoisedWindow(WINDOW, 0.8 * WINDOW, 0.5 * WINDOW),
    "attention": [
        AttentionLayer("Stage 1", np.eye(65)[:4], np.zeros(4), ["Head 1 has collapsed."], future_keys=5),
        AttentionLayer("History", np.full((8, 16_384), 1 / 16_384), np.ones(8)),
    ],
    "rollbacks": [Rollback("2001-01-20T10:00:00", NAME)],
    "settings": {NAME: [NAME]},
    "warnings": [NAME],
    "device": NAME,
}


def write_report(folder, count):
    bars = random_walk(300 + count, freq="1h", spread=0.01, name=NAME)
    assessed(bars, guesses(bars, 300), 300, frozen=guesses(bars, 300, seed=1), **EVERY_SECTION).write(folder)
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.fail("The browser test needs Chromium or Chrome on PATH. `make test` installs one.", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_draws_offline(browser, tmp_path, width):
    url = write_report(tmp_path, 300).as_uri()
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    problems, requests = [], []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    page.wait_for_selector("body[data-drawn]")

    marks = page.locator("[data-chart]").evaluate_all(
        """charts => Object.fromEntries(charts.map(chart => [chart.dataset.chart,
            [...chart.querySelectorAll('.cartesianlayer :is(.js-line, .bars path, .hm image)')]
                .some(mark => mark.getBoundingClientRect().width > 2)]))"""
    )
    names = ["equity", "learning", "price", "calibration", "lead", "window", "training", "attention-0", "attention-1"]
    assert marks == dict.fromkeys(names, True)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#verdict").text_content().strip().startswith("Direction: no edge.")
    assert page.locator("h1").text_content() == NAME and page.locator("#injected").count() == 0
    assert "Head 1 has collapsed." in page.locator("#warnings").text_content()

    page.locator("input[type=range]").fill("0")
    assert page.locator("#chart-price").evaluate("chart => chart.layout.xaxis.range[0]") == -0.5
    assert problems == []
    assert [request for request in requests if not request.startswith(("data:", "blob:"))] == [url]
    page.close()


@pytest.mark.slow
def test_100_000_bars_stay_under_10_mb(tmp_path):
    assert write_report(tmp_path, 100_000).stat().st_size < 10e6
