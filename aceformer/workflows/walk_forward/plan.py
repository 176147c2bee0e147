"""From bars and options to the folds, and to the list of jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import pandas as pd

from aceformer.config.commands import FOLDS_HOLDOUT, Scheme
from aceformer.config.model import Settings
from aceformer.errors import AceformerError
from aceformer.evaluation.baselines import FEWEST_BARS
from aceformer.market.bars import Bars
from aceformer.model.model import Model
from aceformer.model.profile import fewest_profile_bars
from aceformer.model.training.dataset import fewest_training_bars
from aceformer.model.training.trainer import usable_base
from aceformer.workflows.models import chosen_base, chosen_model
from aceformer.workflows.periods import Time, parse_time
from aceformer.workflows.walk_forward.jobs import Failure, Fold, Job

FEWEST_TEST_BARS = 2


@dataclass(frozen=True)
class Plan:
    """All the work of a walk-forward, settled before any of it begins."""

    scheme: Scheme
    settings: Settings  # with the first seed
    bars: dict[str, Bars]  # by symbol
    jobs: list[Job]
    refused: list[Failure]  # the symbols that are too short for the scheme
    trains: bool = True  # False with --pretrained


def starting_model(
    settings: Settings, pretrained: bool, from_scratch: bool, base: Model | Path | str | None
) -> Model | None:
    """What every fold starts from."""
    if not pretrained:
        return chosen_base(base, from_scratch)
    usual = Settings().flat() | {"horizon": settings.shape.horizon}
    if given := [name for name, value in settings.flat().items() if value != usual[name]]:
        option = given[0].replace("_", "-")
        raise AceformerError(f"--pretrained trains nothing, so --{option} has no effect. Leave out one of them.")
    return chosen_model(None, settings.shape.horizon)


def make_plan(
    symbols: Mapping[str, Bars],
    scheme: Scheme,
    settings: Settings,
    start: Time | None = None,
    end: Time | None = None,
    base: Model | None = None,
    trains: bool = True,
    learnt: pd.Timestamp | None = None,
) -> Plan:
    """Test from `start`, or else on the scheme's holdout, after what a policy has `learnt` from.

    The bars after `end` are dropped unseen. Each fold trains from `base` where that is sound or, unless it `trains`,
    only fits the base to its earlier bars.
    """
    if not symbols:
        raise AceformerError("There is no data. Give one symbol or more.")
    if start is not None and scheme.holdout is not None:
        raise AceformerError("--from and --holdout both say where testing starts. Give one of them.")
    usable_base(base, settings, pd.Timestamp.max)  # refuses a --base of another shape now, and not in every job
    gap = settings.shape.horizon
    fewest = max(fewest_training_bars(settings), FEWEST_BARS + gap)  # so that every fold has every baseline
    if base and not trains:  # nothing is random, and the fit needs no gap
        scheme, settings, gap, fewest = (
            replace(scheme, seeds=1),
            base.settings,
            0,
            fewest_profile_bars(base.settings.shape),
        )
    seeded = [settings.changed(seed=settings.seed + offset) for offset in range(scheme.seeds)]
    kept, folds, refused = {}, {}, []
    for symbol, bars in symbols.items():
        if end is not None:
            bars = replace(bars, table=bars.table.loc[: parse_time(end, "--to", bars.utc, day_end=True)])
        first = None if start is None else int(bars.table.index.searchsorted(parse_time(start, "--from", bars.utc)))
        if not trains and start is None and scheme.holdout is None and FOLDS_HOLDOUT * len(bars) < fewest <= len(bars):
            first = fewest
        if learnt and start is None and scheme.holdout is None:
            first = max(
                int(bars.table.index.searchsorted(learnt, "right")), first or round((1 - FOLDS_HOLDOUT) * len(bars))
            )
        try:
            folds[symbol], kept[symbol] = cut(scheme, len(bars), gap, fewest, first), bars
        except AceformerError as error:
            refused.append(Failure(symbol, None, None, str(error)))
    if not kept:
        raise AceformerError(f"{refused[0].symbol}: {refused[0].reason}")
    jobs = [
        Job.of(symbol, kept[symbol], fold, each, base, trains)
        for symbol in kept
        for fold in folds[symbol]
        for each in seeded
    ]
    jobs += [Job.of(symbol, kept[symbol], following(scheme, folds[symbol]), settings, base, trains) for symbol in kept]
    return Plan(scheme, settings, kept, jobs, refused, trains)


def cut(scheme: Scheme, count: int, gap: int, fewest: int, start: int | None = None) -> list[Fold]:
    """Share the bars from number `start` on, or else the holdout of `count` bars, evenly among the folds.

    Each trains on `fewest` bars or more, which end `gap` bars before its first forecast.
    """
    start = count - round((scheme.holdout or FOLDS_HOLDOUT) * count) if start is None else start
    if start - gap < fewest:
        raise AceformerError(
            f"The first fold would train on {max(start - gap, 0):,} of the {count:,} bars, and needs {fewest:,}. "
            "Give more bars, a smaller --holdout or --window, or a later --from."
        )
    if count - start < FEWEST_TEST_BARS * scheme.folds:
        raise AceformerError(
            f"{count - start:,} bars are left to test on, and --folds {scheme.folds} needs "
            f"{FEWEST_TEST_BARS * scheme.folds:,}. Give fewer folds, a larger --holdout or an earlier --from."
        )
    edges = [start + (count - start) * number // scheme.folds for number in range(scheme.folds + 1)]
    return [
        Fold(number, begin - start if scheme.rolling else 0, begin - gap, begin, end)
        for number, (begin, end) in enumerate(pairwise(edges), 1)
    ]


def following(scheme: Scheme, folds: list[Fold]) -> Fold:
    """The fold that would come next. It trains up to the last bar, and has only that one to forecast from."""
    stop, first = folds[-1].stop, folds[0]
    return Fold(len(folds) + 1, stop - (first.trained - first.first) if scheme.rolling else 0, stop, stop - 1, stop)
