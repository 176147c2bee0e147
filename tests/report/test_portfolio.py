"""The sections on a user's signal and on several symbols, in the page and in the terminal."""

import re
from dataclasses import replace

import numpy as np
import pytest

from aceformer.config.trading import Costs, Policy
from aceformer.market.bars import SIGNAL
from aceformer.notices import Code
from aceformer.report import accounts, charts
from aceformer.report.evidence import RunInfo
from aceformer.report.page import render_report
from aceformer.report.terminal.verdict import print_verdict
from aceformer.workflows.assess import assess
from aceformer.workflows.caveats import account_caveats
from aceformer.workflows.scoring import score_symbol
from tests.report.browsing import DESKTOP, PHONE, browser, column, opened, tip, unfold  # noqa: F401
from tests.trading.markets import guesses, random_walk, terms_of

NAME = "<b id=x>[b]ATR"


def signalled(count, seed, **more):
    bars = random_walk(300 + count, seed, freq="1h", spread=0.01, **more)
    trend = np.sign(bars.table["close"].diff(12).fillna(0))
    bars = replace(bars, table=bars.table.assign(**{SIGNAL: trend}))
    return score_symbol(bars, guesses(bars, 300, seed=seed), 300, RunInfo())


def on_one_account(scored):
    return assess(scored, terms_of(Costs(), Policy(signal="trend", lot_step=1)))


@pytest.fixture(scope="module")
def result():
    return on_one_account({"A": signalled(600, 0), NAME: signalled(600, 1), "Dear": signalled(600, 2, start_price=1e8)})


def test_the_stops_table_has_this_run_beside_the_others(result):
    header, profit, *_, stopped = accounts.stops_table(result.summary)
    assert header == ["", "Forecast stops (this run)", "ATR stops", "No stops"]
    assert profit[1] == f"{result.trades['profit'].sum():,.2f}" and len(set(profit[1:])) == 3
    assert (stopped[1], stopped[3]) == (str((result.trades["exit_reason"] == "stop_loss").sum()), "0")


def test_the_hour_charts_hold_the_hit_rates_and_the_whole_profit_with_the_rollover_marked(result):
    drawn, kinds = charts.strategy_charts(result.summary, utc=False), result.summary["stops"]["kinds"]
    for trace, kind in zip(drawn["stop-hours"]["data"], ("forecast", "atr"), strict=False):
        assert trace["y"] == pytest.approx([rate["seen"] for rate in kinds[kind]["by_hour"]])
    assert sum(drawn["profit-hours"]["data"][0]["y"]) == pytest.approx(result.trades["profit"].sum(), abs=0.01)
    assert [shape["x0"] + 0.5 for shape in drawn["profit-hours"]["layout"]["shapes"]] == [0, 1, 23]


@pytest.mark.parametrize(
    ("correlation", "bets"), [(1.0, "1 separate bet."), (0.25, "2 separate bets"), (-0.3, "3 sep")]
)
def test_symbols_that_move_together_count_as_fewer_bets(correlation, bets):
    matrix = np.where(np.eye(3), 1.0, correlation).tolist()
    portfolio = {"symbols": dict.fromkeys("abc"), "correlation": matrix, "mean_correlation": correlation}
    assert f"these 3 act like {bets}" in accounts.correlation_line(portfolio)


def test_the_advice_heeds_the_stops_at_the_entries(monkeypatch):
    right, scored = {"stated": 0.05, "seen": 0.05, "low": 0.9, "outcome": "right"}, signalled(200, 0)
    scored.summary["calibration"] = dict.fromkeys(scored.summary["calibration"], right)
    for rate, words in ((right, "good for placing stops"), (right | {"seen": 0.09, "outcome": "above"}, "hit 9.0%")):
        monkeypatch.setattr("aceformer.workflows.assess.stop_rates", lambda *_, rate=rate: {"entries": rate})
        said = on_one_account({"A": scored}).summary["verdict"]["advice"]
        assert words in said and "your signal" in said


def test_a_signal_that_knows_the_future_is_too_good_to_trust():
    scored = signalled(600, 0)
    table = scored.bars.table.assign(**{SIGNAL: np.sign(-scored.bars.table["close"].diff(-1)).fillna(0)})
    result = on_one_account({"A": replace(scored, bars=replace(scored.bars, table=table))})
    summary, run = result.summary, result._evidence.symbols["A"].accounts["trading"]
    assert summary["verdict"]["advice"].startswith("Too good to trust yet: your signal made")
    trading = summary["trading"] | {"rollover": {"hours": [0], "profit": summary["trading"]["net_profit"]}}
    assert [notice.code for notice in account_caveats(run, trading, terms_of())] == [Code.ROLLOVER_PROFIT]


def test_the_terminal_has_each_symbol_and_each_kind_of_stop(result, capsys):
    print_verdict(result.summary)
    out = " ".join(capsys.readouterr().out.split())
    for name, profit in result.trades.groupby("symbol")["profit"].sum().items():
        assert f"{name} {profit:,.2f}" in out
    assert "Dear could not trade" in out and "these 2 act like" in out and "around the rollover" in out
    assert re.search(r"ATR stops at the entries were hit [\d.]+%: .* \(chance allows", out)


@pytest.mark.parametrize(("use", "told"), [("good", False), ("too_narrow", True)])
def test_a_signals_page_leads_with_its_result_and_names_the_range_only_as_a_danger(use, told):
    result = on_one_account({"A": signalled(200, 0)})
    summary = result.summary | {"verdict": result.summary["verdict"] | {"range_use": use}}
    page = render_report(summary, result._evidence).partition('id="advice"')[2]
    lead, _, rest = page.partition("</p>")
    assert "your signal" in lead and ("range" in lead) == told
    headings = "Did trading pay", "What the account did", "each kind of stop", "Does the range beat", "range hold?"
    places = [rest.index(heading) for heading in headings]
    assert places == sorted(places)


def test_the_page_has_each_symbol_and_how_they_move_together(result):
    page = render_report(result.summary, result._evidence)
    assert "Dear could not trade" in page and "these 2 act like" in page and 'id="chart-lead-2"' in page


@pytest.mark.slow
def test_the_page_of_a_portfolio(browser, result, tmp_path):  # noqa: F811
    result.write(tmp_path)
    with opened(browser, tmp_path / "report.html", **PHONE) as page:
        assert "Dear could not trade" in page.locator("#warnings").inner_text()
        assert sorted(page.locator("#symbols tbody th").all_text_contents()) == sorted(["A", NAME, "Dear"])
        assert page.locator("#x, #symbols tbody dfn").count() == 0

        counts = result.trades["symbol"].value_counts()
        for symbol, rows in (("Dear", 0), (NAME, counts[NAME]), ("A", counts["A"])):
            page.locator("#prices select").select_option(symbol)
            assert column(page, "Symbol") == [symbol] * rows
        page.get_by_label("List the trades of all symbols").tap()
        assert len(column(page, "Symbol")) == len(result.trades)

        trade = result.trades[result.trades["symbol"] == NAME].iloc[3]
        row = page.locator("#trades tr", has_text=NAME)
        row.locator("a", has_text=f"{trade.entry_time:%Y-%m-%d %H:%M}").tap()
        assert page.locator("#prices select").input_value() == NAME and f"profit {trade.profit:,.2f}" in tip(page)
        orders = result.orders[(result.orders["symbol"] == NAME) & (result.orders["time"] < trade.entry_time)]
        assert float(tip(page).rpartition("First stop ")[2]) == pytest.approx(orders["stop_loss"].iloc[-1], abs=1e-3)

        drawn = unfold(page)
        assert {"equity", "correlation", "stop-hours", "profit-hours", "lead-2"} <= drawn.keys() and all(drawn.values())


@pytest.mark.slow
def test_70_symbols_stay_under_10_mb_and_open(browser, tmp_path):  # noqa: F811
    scored = [signalled(800, seed) for seed in range(2)]
    many = on_one_account({f"S{number}": scored[number % 2] for number in range(70)})
    page = render_report(many.summary, many._evidence)
    assert len(page.encode()) < 10e6 and "These are the first 60" in page and "<option>S69</option>" in page
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    for screen in (DESKTOP, PHONE):
        with opened(browser, tmp_path / "report.html", **screen) as shown:
            shown.locator("#prices select").select_option("S69")
            assert set(column(shown, "Symbol")) == {"S69"} and len(column(shown, "Symbol", "#symbols")) == 70
            shown.locator(".symbol > summary").last.click()
            shown.locator(".symbol[open] summary", has_text="For the statistician").click()
            shown.locator("#chart-lead-59 .js-line").first.wait_for()
