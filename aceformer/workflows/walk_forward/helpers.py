"""The baselines and the seeds' backtests of a walk-forward, which spare cores make while this one is busy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from aceformer.evaluation.baselines import all_baselines
from aceformer.market.bars import Bars
from aceformer.model.forecasts import Forecasts
from aceformer.trading.backtest import backtest
from aceformer.trading.market import Market
from aceformer.trading.terms import Terms
from aceformer.workers import Workers, spare_cores
from aceformer.workflows.walk_forward.folds import Fold
from aceformer.workflows.walk_forward.plan import Plan

MANY_BARS = 20_000  # so many are worth the start of other processes

Baselines = dict[str, Forecasts]  # by name


class Helpers(Workers):
    """They begin the first symbol's baselines at once. Those of all symbols would take too much memory."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(spare_cores() * (sum(map(len, plan.bars.values())) >= MANY_BARS))
        self.plan, symbol = plan, plan.jobs[0].symbol
        folds = tuple(dict.fromkeys(job.fold for job in plan.jobs if job.symbol == symbol and not job.deploys))
        self.begun = {(symbol, folds): self._begin(symbol, folds)}

    def baselines(self, symbol: str, folds: Sequence[Fold]) -> dict[Fold, Baselines]:
        made = self.begun.pop((symbol, tuple(folds)), None) or self._begin(symbol, folds)
        return dict(zip(folds, made, strict=True))

    def total_returns(
        self, symbol: str, bars: Bars, tables: Sequence[Forecasts], terms: Terms, pairs: Mapping[str, Bars]
    ) -> Iterator[float]:
        """Of trading each table. A user's function and a learned policy stay in this process."""
        mapping = map if callable(terms.policy.signal) or terms.policy.learned else self.map
        return mapping(partial(_total_return, symbol, bars, terms, pairs), tables)

    def _begin(self, symbol: str, folds: Sequence[Fold]) -> Iterator[Baselines]:
        return self.map(partial(_baselines, self.plan.bars[symbol], self.plan.settings.shape.horizon), folds)


def _baselines(bars: Bars, horizon: int, fold: Fold) -> Baselines:
    """Fitted anew on the very bars that the fold's models were trained on."""
    own = bars.part(fold.first, fold.stop + horizon)
    return all_baselines(own, fold.trained - fold.first, np.arange(fold.start, fold.stop) - fold.first, horizon)


def _total_return(symbol: str, bars: Bars, terms: Terms, pairs: Mapping[str, Bars], table: Forecasts) -> float:
    equity = backtest(Market.of({symbol: (bars, table)}, terms, pairs), terms).equity.to_numpy()
    return equity[-1] / equity[0] - 1
