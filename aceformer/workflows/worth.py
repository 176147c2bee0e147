"""What each of the user's inputs was worth: the same forecasts are made again without it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aceformer.evaluation.scores import losses, mean, ratio
from aceformer.evaluation.significance import diebold_mariano
from aceformer.market.timeframe import period_end
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.profile import EVENTS

MOST_FORECASTS = 100_000  # for all the inputs together; beyond that, every so many bars are taken


def input_worth(forecaster: Forecaster, forecasts: Forecasts, origins: np.ndarray) -> list[dict[str, Any]]:
    """For each --feature, --context and --events: the pinball loss with it, over that without it."""
    model, bars, rows = forecaster.model, forecaster.bars, []
    inputs = model.inputs()
    kept = slice(None, None, -(-len(origins) * max(sum(inputs.values()), 1) // MOST_FORECASTS))
    ours = losses(forecasts).pinball[kept] if inputs else np.empty(0)
    for name, used in inputs.items():
        rows.append({"name": name, "used": used})
        if not used:
            continue
        blank = bars if name == EVENTS else replace(bars, table=bars.table.assign(**{name: np.nan}))
        without = Forecaster(model.without(name), blank, forecaster.device).forecast(origins[kept])
        theirs = losses(without).pinball
        rows[-1] |= {"ratio": ratio(np.nansum(ours), np.nansum(theirs))}
        rows[-1] |= {"p_better": diebold_mariano(ours, theirs, forecasts.horizon)}
        if blank is bars and bars.events is not None:
            ends = period_end(bars.table.index.to_numpy("M8[ns]").view(np.int64), bars.timeframe.value)
            news = np.append(np.diff(np.searchsorted(bars.events.times, ends)) > 0, False)[origins]  # in the next bar
            held = {"news_coverage_90": _held(forecasts, news), "news_coverage_90_without": _held(without, news[kept])}
            rows[-1] |= {"news_bars": int(news.sum()), **held}
    return rows


def pooled_worth(runs: Sequence[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """The mean over runs of equal length on the same inputs. Where an input went unused, its ratio was one."""
    return [
        {"name": rows[0]["name"], "used": any(row["used"] for row in rows)}
        | {"ratio": float(np.mean([row.get("ratio", 1.0) for row in rows]))}
        for rows in zip(*runs, strict=True)
    ]


def _held(forecasts: Forecasts, rows: np.ndarray) -> float:
    """The share of these forecasts' next closes that their 90% band held."""
    actual, band = forecasts.actual[rows, 0], forecasts.quantiles[rows, 0]
    return mean((band[:, 0] <= actual) & (actual <= band[:, -1]))
