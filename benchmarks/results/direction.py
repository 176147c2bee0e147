"""Whether the pretrained model knows which way the next bar goes, on the panels."""

from collections.abc import Sequence

import pandas as pd

from aceformer.evaluation.significance import mean_above_zero
from benchmarks.results.data import Panel
from benchmarks.results.runs import Runs
from benchmarks.results.scores import ratio
from benchmarks.results.text import Section, columns, number, paragraph, percent

SMALLEST_P = 0.001


def section(panels: Sequence[Panel], runs: Runs) -> Section:
    text = """
        `--pretrained`, for the next bar alone. The model calls a direction only in a time frame where its validation
        dates supported one. A correlation of 0 is no skill, and p is the chance of one so high by luck. It
        counts each date once, since symbols move together. No cost is charged here, and a spread can exceed a small
        edge: [backtest](strategy.md) with your broker's costs before you trade on it."""
    found = {panel.name: cells(runs.model(panel.trials())) for panel in panels}
    return ["## Direction", paragraph(text), columns(found)]


def cells(rows: pd.DataFrame) -> dict[str, str]:
    errors = (rows.assign(error=miss**2) for miss in (rows["actual"] - rows["point"], rows["actual"]))
    found = {"Squared error over that of no change": number(ratio(*errors, "error"), 4)}
    called = rows[(rows["point"] != 0) & (rows["actual"] != 0)]
    if called.empty:
        return {"Correlation with the outcome": "calls none"} | found
    in_bands = rows.assign(**{name: rows[name] / rows["next_width"] for name in ("point", "actual")})
    return {
        "Correlation with the outcome": _with_p(*correlation_by_date(rows)),
        "The same in widths of the band, so that wild days count less": _with_p(*correlation_by_date(in_bands)),
        **found,
        "Moves called rightly": percent(((called["point"] > 0) == (called["actual"] > 0)).mean()),
    }


def _with_p(correlation: float, p: float) -> str:
    return f"{number(correlation)} (p {f'< {SMALLEST_P}' if p < SMALLEST_P else f'= {number(p)}'})"


def correlation_by_date(rows: pd.DataFrame) -> tuple[float, float]:
    """The mean of the symbols' correlations, and its one-sided p-value from the sums of each date."""
    pair = rows[["point", "actual"]]
    own = pair.groupby(rows["symbol"])
    products = ((pair - own.transform("mean")) / own.transform("std", ddof=0)).fillna(0).prod(axis=1)
    by_date = products.groupby(rows["time"].dt.normalize()).sum()
    return float(products.groupby(rows["symbol"]).mean().mean()), mean_above_zero(by_date.to_numpy(), 1)
