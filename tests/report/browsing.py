"""Pages in a real browser: the Chromium on PATH."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

PHONE = {"viewport": {"width": 375, "height": 800}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.fail("The browser test needs Chromium or Chrome on PATH. `make test` installs one.", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path, **screen):
    """The drawn page, which must make no request, raise no error, and never be wider than the screen."""
    page, problems, requests = browser.new_page(offline=True, **screen), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
    assert problems == []
    assert [request for request in requests if not request.startswith(("data:", "blob:"))] == [path.as_uri()]
    page.close()


def unfold(page):
    """Open every fold, and give for each chart whether it then shows a mark."""
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    page.locator("[data-chart]:not(:has(.cartesianlayer))").first.wait_for(state="detached")
    return page.locator(".chart").evaluate_all(
        """charts => Object.fromEntries(charts.map(chart => [chart.id.slice("chart-".length),
            [...chart.querySelectorAll('.cartesianlayer :is(.js-line, .point, .hm image)')]
                .some(mark => mark.getBoundingClientRect().width > 2)]))"""
    )


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tip(page):
    return " ".join(page.locator("#tip:visible").inner_text().split())


def tip_covers(page, x, y):
    box = page.locator("#tip:visible").bounding_box()
    return box["x"] <= x <= box["x"] + box["width"] and box["y"] <= y <= box["y"] + box["height"]


def slide(page, *fingers):
    """A swipe or a pinch. Each finger is a point to put it down, and one to lift it."""
    session = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 4]):
        points = [
            {"id": number, "x": x + (to_x - x) * step / 4, "y": y + (to_y - y) * step / 4}
            for number, ((x, y), (to_x, to_y)) in enumerate(fingers)
        ]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_timeout(200)  # a finger that has come to rest flings nothing
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def column(page, name, table="#trades"):
    """The cells of the rows that show."""
    place = page.locator(f"{table} thead th").all_text_contents().index(name)
    return page.locator(f"{table} tbody tr:visible > :nth-child({place + 1})").all_text_contents()


def press(locator):
    """With a finger on a phone, and else with the mouse."""
    (locator.tap if locator.page.viewport_size == PHONE["viewport"] else locator.click)()


def point_at(page, x, y):
    (page.touchscreen.tap if page.viewport_size == PHONE["viewport"] else page.mouse.move)(x, y)
