import pytest

from tests.deals.test_review import TABLE, reviewed
from tests.report.browsing import DESKTOP, PHONE, browser, column, opened, unfold  # noqa: F401


@pytest.mark.slow
@pytest.mark.parametrize("screen", [DESKTOP, PHONE])
def test_the_review_draws_and_keeps_a_symbol_as_text(browser, device, screen, tmp_path):  # noqa: F811
    review = reviewed(TABLE.assign(symbol="GBPUSD<img src=x>"))
    review.write(tmp_path)
    with opened(browser, tmp_path / "deals.html", **screen) as page:
        assert unfold(page) == {"risk": True, "profit": True}
        assert page.locator(".sortable tbody tr").count() == 60
        assert page.locator(".sortable td").first.inner_text() == "GBPUSD<img src=x>"
        assert page.locator("dfn", has_text="alue at risk").count() and "hindsight" in page.inner_text("main")

        larger = (review.positions["our_lots"] > review.positions["lots"]).sum()
        assert larger and f"size, which is larger than yours in {larger} of them" in page.inner_text("#advice")
        assert set(column(page, "We closed", ".sortable")) == {"when you did", "at our stop"}
        assert "The last three columns are ours, and did not happen" in page.inner_text("main")
