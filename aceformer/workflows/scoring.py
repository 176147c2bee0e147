"""Scoring one symbol's forecasts against the baselines, and against the same model without each of its inputs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from aceformer.errors import AceformerError
from aceformer.evaluation.baselines import FEWEST_BARS, all_baselines, can_fit
from aceformer.evaluation.calibration import calibrate
from aceformer.evaluation.moments import before_news, calibrate_moments
from aceformer.evaluation.scores import compare, losses, mean, ratio, score, score_extremes
from aceformer.evaluation.significance import diebold_mariano
from aceformer.evaluation.verdict import Claim, direction_claim, learning_claim, range_claim
from aceformer.market.bars import STRATEGY, Bars
from aceformer.market.timeframe import bars_per_year, timeframe_name
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.profile import EVENTS
from aceformer.notices import Code, Notice
from aceformer.report.evidence import RunInfo
from aceformer.report.notices import say_all
from aceformer.report.tables import iso_times
from aceformer.trading.market import origins_of

MOST_FORECASTS = 100_000  # for all the inputs together; beyond that, every so many bars are taken


@dataclass(frozen=True)
class Tested:
    """One symbol's forecasts over a test period."""

    bars: Bars
    forecasts: Forecasts
    baselines: Mapping[str, Forecasts]  # those that are still needed: the best baseline, "atr" and "frozen"
    run: RunInfo


@dataclass(frozen=True)
class Scored(Tested):
    """Such forecasts with their scores, and the claims that rest on those."""

    summary: dict[str, Any]
    claims: list[Claim]  # of direction and range, and then of learning
    notices: list[Notice]  # beside those of the bars


def score_symbol(
    bars: Bars, forecasts: Forecasts, trained_bars: int, run: RunInfo, baselines: Mapping[str, Forecasts] | None = None
) -> Scored:
    """Score the forecasts against the `baselines`, which are fitted on bars[:trained_bars] unless given."""
    origins, horizon, trained_bars = origins_of(bars, forecasts), forecasts.horizon, min(trained_bars, len(bars))
    _check_prices(bars, forecasts)
    baselines = baselines or all_baselines(bars, trained_bars, origins, horizon)
    others = {**baselines, **({} if run.frozen is None else {"frozen": run.frozen})}
    model_losses = losses(forecasts)
    scores, comparisons = {"model": score(forecasts, model_losses)}, {}
    for name, table in others.items():
        theirs = losses(table)
        scores[name], comparisons[name] = score(table, theirs), compare(model_losses, theirs)
    best = min(baselines, key=lambda name: np.nan_to_num(scores[name]["pinball"]))

    against_baselines = {name: comparisons[name] for name in baselines}
    claims = [
        direction_claim(scores["model"], against_baselines),
        range_claim(scores["model"], against_baselines, run.corrects_range),
    ]
    if run.frozen is not None:
        claims.append(learning_claim(scores["model"], comparisons["frozen"]))

    notices = [*run.notices, *(notice for layer in run.attention for notice in layer.notices)]
    if not can_fit(trained_bars, horizon):
        notices.insert(0, Notice(Code.FEW_BASELINES, bars=int(trained_bars), needed=FEWEST_BARS + horizon))
    if run.rollbacks:
        notices.append(Notice(Code.UPDATES_UNDONE, count=len(run.rollbacks)))

    first, last = iso_times(forecasts.time[[0, -1]], bars.utc)
    per_year = bars_per_year(bars.table.index, origins[0], origins[-1])
    summary = {
        "in_sample": run.in_sample or bool(origins[0] < trained_bars - 1),
        "data": {**describe_data(bars), "trained_bars": trained_bars},
        "period": {"from": first, "to": last, "bars": len(origins), "bars_per_year": per_year, "horizon": horizon},
        "best_baseline": best,
        "scores": scores,
        "comparisons": comparisons,
        "calibration": calibrate([forecasts]),
        "moments": calibrate_moments([(bars, forecasts)]),
        "extremes": score_extremes(forecasts, others),
        "inputs": run.inputs,
        "training": asdict(run.training) if run.training else None,
        "attention": [
            {"name": layer.name, "entropy": layer.entropy, "warnings": say_all(layer.notices)}
            for layer in run.attention
        ],
        "rollbacks": [asdict(rollback) for rollback in run.rollbacks],
    }
    kept = {name: table for name, table in others.items() if name in (best, "atr", "frozen")}
    return Scored(bars, forecasts, kept, run, summary, claims, notices)


def describe_data(bars: Bars) -> dict[str, Any]:
    """The hash is of the bars as read, so it is the same however the file spells them."""
    digest = hashlib.sha256(bars.table.index.to_numpy().astype("<M8[ns]").tobytes())
    for name, column in bars.table.drop(columns=list(STRATEGY), errors="ignore").items():
        digest.update(str(name).encode() + column.to_numpy().astype("<f8").tobytes())
    first, last = iso_times(bars.table.index[[0, -1]], bars.utc)
    return {
        "name": bars.name,
        "sha256": digest.hexdigest(),
        "timeframe": timeframe_name(bars.timeframe),
        "bars": len(bars),
        "first_time": first,
        "last_time": last,
        "utc": bars.utc,
    }


def _check_prices(bars: Bars, forecasts: Forecasts) -> None:
    """A forecast that is no price cannot be scored, and to leave it out would flatter the model."""
    prices = forecasts.prices
    broken = ~(np.isfinite(prices) & (prices > 0)).all(axis=(1, 2))
    if broken.any():
        raise AceformerError(
            f"The forecast at {iso_times(forecasts.time[broken], bars.utc)[0]} in {bars.name} is not a finite price. "
            "Look for a bad price near that time with `aceformer inspect`, or train the model again."
        )


def input_ablation(forecaster: Forecaster, forecasts: Forecasts, origins: np.ndarray) -> list[dict[str, Any]]:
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
            news = before_news(bars)[origins]
            held = {"news_coverage_90": _held(forecasts, news), "news_coverage_90_without": _held(without, news[kept])}
            rows[-1] |= {"news_bars": int(news.sum()), **held}
    return rows


def pooled_ablation(runs: Sequence[list[dict[str, Any]]]) -> list[dict[str, Any]]:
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
