"""One symbol's finished jobs as one result: the ensemble, each fold, each seed and each job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aceformer.evaluation.performance import bar_returns
from aceformer.evaluation.pooling import digest, ensemble, joined, spread
from aceformer.market.bars import Bars
from aceformer.report.run import RunInfo
from aceformer.report.tables import iso_times
from aceformer.trading.terms import Terms
from aceformer.workflows.inputs import CalendarEnd
from aceformer.workflows.scoring import Scored, Tested, score_symbol
from aceformer.workflows.tables import forecast_table
from aceformer.workflows.trades import Traded
from aceformer.workflows.walk_forward.folds import Fold
from aceformer.workflows.walk_forward.helpers import Helpers
from aceformer.workflows.walk_forward.jobs import Finished, Job
from aceformer.workflows.worth import pooled_worth


@dataclass(frozen=True)
class SymbolResult:
    scored: Scored  # of the ensemble
    traded: Traded  # on an account of its own
    summary: dict[str, Any]  # shaped like that of `test`, and without its verdict, which depends on the other symbols
    forecasts: pd.DataFrame
    ensemble: pd.DataFrame


def symbol_result(
    bars: Bars, finished: Sequence[tuple[Job, Finished]], terms: Terms, pairs: Mapping[str, Bars], helpers: Helpers
) -> SymbolResult:
    """`finished` is in the order of the folds. A fold of which no job finished is neither scored nor traded."""
    symbol, horizon = finished[0][0].symbol, finished[0][0].settings.shape.horizon
    tables = {(job.fold, job.settings.seed): done.table(bars, job.fold) for job, done in finished}
    folds, seeds = list(dict.fromkeys(fold for fold, _ in tables)), sorted({seed for _, seed in tables})
    ensembles = {fold: ensemble([tables[fold, seed] for seed in seeds if (fold, seed) in tables]) for fold in folds}
    forecasts = joined(list(ensembles.values()))
    by_seed = {seed: joined([tables[fold, seed] for fold in folds if (fold, seed) in tables]) for seed in seeds}
    apart = {seed: own for seed, own in by_seed.items() if not np.array_equal(own.last_prices, forecasts.last_prices)}
    baselines = helpers.baselines(symbol, folds)
    rivals = {name: joined([baselines[fold][name] for fold in folds]) for name in baselines[folds[0]]}

    warnings = [note for _, done in finished for note in done.notes] + CalendarEnd(bars, horizon).warnings(
        forecasts.time[-1]
    )
    in_sample, worth = any(done.in_sample for _, done in finished), pooled_worth([done.inputs for _, done in finished])
    run = RunInfo("walk-forward", in_sample=in_sample, warnings=warnings, inputs=worth)
    tested = Tested(bars, forecasts, {name: rivals[name] for name in rivals.keys() & {"atr"}}, run)
    trading = helpers.trade(symbol, tested, list(apart.values()), terms, pairs)
    scored = score_symbol(bars, forecasts, folds[0].trained - folds[0].first, run, rivals)
    best = scored.summary["best_baseline"]

    def fold_row(fold: Fold) -> dict[str, Any]:
        times = iso_times(bars.table.index[[fold.first, fold.trained - 1, fold.start, fold.stop - 1]], bars.utc)
        return {
            "fold": fold.number,
            **dict(zip(("trained_from", "trained_until", "from", "to"), times, strict=True)),
            "trained_bars": fold.trained - fold.first,
            "bars": fold.stop - fold.start,
            **digest(ensembles[fold], baselines[fold][best]),
        }

    def seed_row(seed: int) -> dict[str, Any]:
        own = [fold for fold in folds if (fold, seed) in tables]
        scores = digest(by_seed[seed], joined([baselines[fold][best] for fold in own]))
        return {"seed": seed, "folds": len(own), **scores}

    def job_row(job: Job, done: Finished) -> dict[str, Any]:
        scores = digest(tables[job.fold, job.settings.seed], baselines[job.fold][best])
        origin = {"best_epoch": done.best_epoch, "device": done.device, "started_from": done.base}
        return {"fold": job.fold.number, "seed": job.settings.seed, **scores, **origin}

    rows = {"folds": list(map(fold_row, folds)), "seeds": list(map(seed_row, seeds))}
    whole, jobs = digest(forecasts, rivals[best]), [job_row(job, done) for job, done in finished]
    each = pd.concat(
        forecast_table(bars, table, symbol=symbol, fold=fold.number, seed=seed)
        for (fold, seed), table in tables.items()
    )
    pooled = pd.concat(
        forecast_table(bars, table, symbol=symbol, fold=fold.number) for fold, table in ensembles.items()
    )

    traded, returns = trading()
    equity, total_return = traded.accounts["trading"].equity.to_numpy(), traded.summary["trading"]["total_return"]
    for fold, row in zip(folds, rows["folds"], strict=True):
        ends = [max(fold.start - 1 - folds[0].start, 0), fold.stop - 1 - folds[0].start]
        row["total_return"] = bar_returns(equity[ends])[0]
    own_returns = dict(zip(apart, returns, strict=True))
    for row in rows["seeds"]:
        row["total_return"] = own_returns.get(row["seed"], total_return)
    summary = {
        **scored.summary,
        "ensemble": {**whole, "total_return": total_return},
        **rows,
        "jobs": jobs,
        "spread": {name: spread(entries) for name, entries in rows.items()},
        **traded.summary,
    }
    return SymbolResult(scored, traded, summary, each, pooled)
