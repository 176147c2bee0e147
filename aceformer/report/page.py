"""report.html: one page that holds its own script, style and data, and so opens offline."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from aceformer.notices import Notice
from aceformer.report import accounts, answers, charts, figures, policy, score_tables
from aceformer.report.charts import MOST_SYMBOLS
from aceformer.report.evidence import Evidence, RunInfo, SymbolEvidence
from aceformer.report.figures import LABELS, Figures
from aceformer.report.notices import gravest_first, say_all
from aceformer.report.plotting import Chart, rule, slim
from aceformer.report.prices import price_section
from aceformer.report.terms import TERMS
from aceformer.trading.backtest import Backtest

SYMBOL_POINTS = 25_000  # in all the lines of the symbols' own sections


def render_page(template: str, drawn: Mapping[str, Chart], **context: Any) -> str:
    """Fill a template that extends layout.html. Its `chart(name)` calls place the charts of `drawn`."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return render_template(template, charts=drawn, plotly=plotly, **context)


def render_template(template: str, **context: Any) -> str:
    page = _templates().get_template(template).render(**context)
    return page.encode(errors="replace").decode()  # a file's name need not be valid UTF-8


def render_report(summary: Figures, evidence: Evidence) -> str:
    """The page of `test`, `study-online` or `walk-forward`. Of several symbols, each one's charts are numbered."""
    owns, run = list(figures.symbols_of(summary).values()), next(iter(evidence.symbols.values())).run
    if summary["command"] == "walk-forward":
        template, charts_of = "walk_forward.html", _fold_charts
        drawn = {"symbols": charts.symbols_chart(summary["symbols"])} if len(owns) > 1 else {}
    else:
        template, charts_of, drawn = "report.html", _symbol_charts, _model_charts(run)
    own_charts: dict[str, Chart] = {}
    for place, (own, shown) in enumerate(zip(owns[:MOST_SYMBOLS], evidence.symbols.values(), strict=False)):
        suffix = f"-{place}" if len(owns) > 1 else ""
        own_charts |= {name + suffix: each for name, each in charts_of(own, shown).items()}
    drawn |= slim(own_charts, SYMBOL_POINTS) | _account_charts(summary, evidence.accounts)
    if "portfolio" in summary and accounts.correlation_line(summary["portfolio"]):
        drawn["correlation"] = charts.correlation_chart(summary["portfolio"])
    return render_page(template, drawn, summary=summary, prices=price_section(evidence), run=run)


def _account_charts(own: Figures, runs: Mapping[str, Backtest]) -> dict[str, Chart]:
    if not runs:
        return {}
    equity = {"equity": charts.equity_chart(runs)} if own["trading"]["trades"] else {}
    return equity | policy.policy_charts(own) | charts.strategy_charts(own, runs["trading"].market.utc)


def _symbol_charts(own: Figures, evidence: SymbolEvidence) -> dict[str, Chart]:
    forecasts, baselines, best = evidence.forecasts, evidence.baselines, own["best_baseline"]
    drawn = {
        **_account_charts(own, evidence.accounts),
        "calibration": charts.calibration_chart(own["scores"], best),
        "lead": charts.lead_chart(forecasts, baselines[best]),
    }
    if "atr" in baselines:
        drawn["extremes"] = charts.extremes_chart(own["extremes"])
        drawn["extremes-lead"] = charts.extremes_lead_chart(forecasts, baselines["atr"])
    if "frozen" in baselines and own["comparisons"]["frozen"]["pinball"]["ratio"] != 1:
        drawn["learning"] = charts.lead_chart(forecasts, baselines["frozen"], ("pinball", "squared"))
    return drawn


def _fold_charts(own: Figures, evidence: SymbolEvidence) -> dict[str, Chart]:
    lead = charts.lead_chart(evidence.forecasts, evidence.baselines[own["best_baseline"]])
    drawn = {**_account_charts(own, evidence.accounts), "folds": charts.folds_chart(own), "lead": lead}
    for name in drawn.keys() & {"lead", "equity"}:  # a line wherever new models take over
        drawn[name]["layout"]["shapes"] = [rule("x", fold["from"][:19]) for fold in own["folds"][1:]]
    return drawn


def _model_charts(run: RunInfo) -> dict[str, Chart]:
    drawn = {f"attention-{number}": charts.attention_chart(layer) for number, layer in enumerate(run.attention)}
    if run.window:
        drawn["window"] = charts.window_chart(run.window)
    if run.training:
        drawn["training"] = charts.training_chart(run.training)
    return drawn


def _warnings_of(summary: Figures) -> list[str]:
    return say_all(gravest_first(Notice(**form) for form in summary["notices"]))


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("aceformer.report")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals |= {"figures": figures, "answers": answers, "accounts": accounts, "MOST_SYMBOLS": MOST_SYMBOLS}
    templates.globals |= {"policy": policy, "score_tables": score_tables, "labels": LABELS, "terms": TERMS}
    templates.globals |= {"say_all": say_all, "warnings_of": _warnings_of}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
