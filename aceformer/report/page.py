"""report.html: one page that holds its own script, style and data, and so opens offline."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from aceformer.evaluation.baselines import LABELS
from aceformer.report import charts, figures
from aceformer.report.plotting import Chart
from aceformer.report.run import Evidence
from aceformer.report.tables import iso_times

LISTED_ROWS = 500  # of trades or rollbacks, the newest; the files have them all


def render_page(template: str, drawn: Mapping[str, Chart], **context: Any) -> str:
    """Fill a template that extends layout.html. Its `chart(name)` calls place the charts of `drawn`."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    page = _templates().get_template(template).render(charts=drawn, plotly=plotly, figures=figures, **context)
    return page.encode(errors="replace").decode()  # a file's name need not be valid UTF-8


def render_report(summary: dict[str, Any], evidence: Evidence) -> str:
    run, timeframe, scores = evidence.run, summary["data"]["timeframe"], summary["scores"]
    rival = min((name for name in scores if name in LABELS), key=lambda name: scores[name]["pinball"] or 0.0)
    drawn = {
        "equity": charts.equity_chart(evidence),
        "price": charts.price_chart(evidence, timeframe),
        "calibration": charts.calibration_chart(scores, rival),
        "lead": charts.lead_chart(evidence.forecasts, evidence.rivals[rival]),
    }
    if summary["extremes"] and "atr" in evidence.rivals:
        drawn["extremes"] = charts.extremes_chart(summary["extremes"])
        drawn["extremes-lead"] = charts.extremes_lead_chart(evidence.forecasts, evidence.rivals["atr"])
    if run.frozen is not None:
        drawn["learning"] = charts.lead_chart(evidence.forecasts, run.frozen, ("pinball", "squared"))
    if run.window:
        drawn["window"] = charts.window_chart(run.window)
    if run.training:
        drawn["training"] = charts.training_chart(run.training)
    drawn |= {f"attention-{number}": charts.attention_chart(layer) for number, layer in enumerate(run.attention)}
    return render_page(
        "report.html",
        drawn,
        summary=summary,
        run=run,
        rival=LABELS[rival],
        years=_by_year(summary["trading"]["monthly_returns"]),
        trades=_trade_list(evidence.accounts["trading"].trades, timeframe),
        listed_rows=LISTED_ROWS,
        price_bars=charts.PRICE_BARS,
    )


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("aceformer.report")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def _by_year(monthly: Mapping[str, float]) -> dict[str, list[float | None]]:
    """Each year's twelve returns, then the year's own."""
    years: dict[str, list[float | None]] = {}
    for month, value in monthly.items():
        row = years.setdefault(month[:4], [None] * 13)
        row[int(month[5:]) - 1] = value
        row[12] = (1 + (row[12] or 0.0)) * (1 + value) - 1
    return years


def _trade_list(trades: pd.DataFrame, timeframe: str) -> figures.Table:
    costs = ["spread", "slippage", "commission", "fee", "swap"]
    charged = [name for name in costs if trades[name].any()]
    newest = trades.tail(LISTED_ROWS)[::-1]
    prices = figures.aligned([*newest["entry_price"], *newest["exit_price"]], 6)
    columns = {
        "Opened": [figures.when(time, timeframe) for time in iso_times(newest["entry_time"], utc=False)],
        "Closed": [figures.when(time, timeframe) for time in iso_times(newest["exit_time"], utc=False)],
        "Side": newest["side"],
        "Lots": figures.aligned(newest["lots"], 12),
        "Entry": prices[: len(newest)],
        "Exit": prices[len(newest) :],
        "Why": [reason.replace("_", " ") for reason in newest["exit_reason"]],
        **{name.capitalize(): map(figures.number, newest[name]) for name in [*charged, "profit"]},
    }
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]
