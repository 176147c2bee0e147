"""`research`: trading experience, from passes through the broker, over bars whose forecasts are honest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.config.commands import (
    Holdout,
    ResearchOptions,
    Reviewing,
)
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.model.model import Model, shipped
from aceformer.model.profile import fewest_profile_bars
from aceformer.model.training.trainer import fit
from aceformer.notices import Code, Notice, by_symbol
from aceformer.progress import Progress, part_of, silent, stretch
from aceformer.rl.experience import DEALS, FILES, Experience
from aceformer.rl.learned import PolicyForecaster, identity
from aceformer.rl.trainer import FEWEST_ROWS
from aceformer.trading.backtest import Backtest
from aceformer.trading.currencies import settled
from aceformer.trading.strategy import EXITS, FLAT, SHARES, fixed_plans
from aceformer.workflows.caveats import missing_costs, unit_caveats
from aceformer.workflows.deals import Deals, DealsReview, read_with_deals, review
from aceformer.workflows.instruments import Instruments, reading_notices
from aceformer.workflows.learned import Tables, observed, planned_backtest
from aceformer.workflows.models import SETTLING_BARS, Models, unvalidated
from aceformer.workflows.outputs import (
    DEALS_FILES,
    protect_folder,
)
from aceformer.workflows.periods import training_sets
from aceformer.workflows.request import Request

FEWEST_BARS = 2 * FEWEST_ROWS  # of a symbol
FEWEST_UNSEEN = 1 / 3  # of the training bars: a model that has seen more than the rest gets an earlier twin
PROFILE_SHARE = 0.2  # of a symbol's training bars, on which a general model's profile is fitted
EXPLORERS = ((0.8, 1), (0.0, 1), (0.8, 4), (0.0, 4))  # how often each takes the forecast's side; horizons per choice

Actions = dict[str, tuple[np.ndarray, np.ndarray]]  # by symbol: each bar's places in SHARES and EXITS


class Researched(NamedTuple):
    """What `research` gives: a review if it was asked for one, and experience unless for that alone."""

    review: DealsReview | None
    experience: Experience | None


def run(request: Request) -> Researched:
    """`research`, with its files written if there is an `out`."""
    own, options, console, out = (
        request.config[Reviewing],
        request.config[ResearchOptions],
        request.console,
        request.out,
    )
    reviews = own.deals is not None and (own.review or own.review_only)
    if out:
        protect_folder(request.input_files(own.deals), out, [*FILES, *(DEALS_FILES if reviews else ())])
    models = request.announced_models()
    instruments, deals = read_with_deals(request.changed(learned=None).with_strategy(models.horizon), models.first)
    device, reviewed = request.device(), None
    if deals and reviews:
        with console.stage("Reviewing") as progress:
            reviewed = review(instruments, models, deals, device, progress)
            if out:
                reviewed.write(out)
    if own.review_only:
        return Researched(reviewed, None)
    try:
        with console.stage("Researching") as progress:
            experience = research(instruments, models, options, device, deals, progress)
    except AceformerError as error:
        if not reviewed:
            raise
        console.show(Researched(reviewed, None))
        raise AceformerError(f"{error} For the review alone, add --review-only.") from error
    if out:
        experience.write(out)
    return Researched(reviewed, experience)


def research(
    instruments: Instruments,
    models: Models,
    options: ResearchOptions,
    device: Device,
    deals: Deals | None = None,
    progress: Progress = silent,
) -> Experience:
    """With `deals`, one more pass takes their sides."""
    unused = [Notice(Code.SIGNAL_UNUSED)] if instruments.terms.policy.signal else []
    instruments = replace(instruments, terms=instruments.terms.with_policy(signal=None, learned=None))
    model, every = _checked_model(models, instruments), instruments.bars
    sides = {symbol: joined.sides for symbol, joined in deals.joins.items()} if deals else {}
    notices = [*(deals.notices if deals else ()), *instruments.notices]
    notices += [*reading_notices(every), *unused, *unvalidated(model)]
    training = dict(zip(every, training_sets(list(every.values()), options), strict=True))
    frozen = _frozen(model, training, device, stretch(progress, 0, 0.3, "training an earlier forecaster"))
    spans = {symbol: (_first_unseen(frozen, bars, sides.get(symbol)), len(bars)) for symbol, bars in training.items()}
    if short := [symbol for symbol, (first, stop) in spans.items() if stop - first < FEWEST_BARS]:
        first, stop = spans[short[0]]
        problem = (
            f"{every[short[0]].name} has {max(stop - first, 0):,} training bars that the forecaster has not learnt "
            f"from, and a policy needs {FEWEST_BARS:,}. Give more bars, a smaller --holdout or a later --until."
        )
        if frozen.is_pretrained and every[short[0]].table.index[0] < frozen.last_time:
            problem += f" The pretrained model has seen dates up to {frozen.last_time.date()}: for those, use `train`."
        if len(short) == len(spans):
            raise AceformerError(problem)
        notices.append(Notice(Code.SYMBOLS_LEFT_OUT, symbols=short, error=problem))
    spans = {symbol: span for symbol, span in spans.items() if symbol not in short}
    tables = observed(frozen, instruments, spans, device, stretch(progress, 0.3, 0.6))

    horizon = frozen.settings.shape.horizon
    actions = {str(done + 1): _random(tables, horizon, done, options.seed) for done in range(options.passes)}
    followed = {symbol: sides[symbol][slice(*span)] for symbol, span in spans.items()} if sides else {}
    if any(np.isfinite(own).any() for own in followed.values()):
        places = {symbol: (FLAT + 2 * np.nan_to_num(own)).astype(int) for symbol, own in followed.items()}
        actions[DEALS] = {symbol: (own, 0 * own) for symbol, own in places.items()}
    notices += by_symbol({symbol: _unexplored(sides[symbol], *spans[symbol], frozen) for symbol in followed})
    rows = []
    for done, (name, own) in enumerate(actions.items()):
        plans = {symbol: fixed_plans(tables[symbol].index, *chosen) for symbol, chosen in own.items()}
        within = part_of(stretch(progress, 0.6, 1), done, len(actions), f"pass {name}")
        run = planned_backtest(instruments, tables, horizon, plans, within)
        if not done:
            each = {symbol: (own, instruments.terms.of(symbol)) for symbol, own in run.market.listings.items()}
            notices += by_symbol({symbol: missing_costs(*own) + unit_caveats(*own) for symbol, own in each.items()})
        for symbol, table in tables.items():
            steps = _steps(run, symbol, *own[symbol], table.index)
            rows.append(steps[np.isfinite(followed[symbol])] if name == DEALS else steps)
            rows[-1].insert(0, "pass", name)
    states = pd.concat(tables, names=["symbol"]).reset_index()
    forecaster = PolicyForecaster(frozen, identity(model), next(iter(every.values())).timeframe.value)
    return Experience(
        states, pd.concat(rows, ignore_index=True), forecaster, settled(instruments.terms, every), notices
    )


def _checked_model(models: Models, instruments: Instruments) -> Model:
    if models.folder:
        raise AceformerError("A policy reads one forecaster. Give --model a file, trained on all the symbols.")
    if len({bars.timeframe for bars in instruments.bars.values()}) > 1:
        raise AceformerError("A policy learns on one time frame, and these bars have several. Add --timeframe.")
    for symbol, bars in instruments.bars.items():
        models.first.check(bars)
        if instruments.terms.of(symbol).policy.stops == "none":
            raise AceformerError("A policy learns where to put its stops, and --stops none sets none. Leave it out.")
    return models.first


def _frozen(model: Model, training: Mapping[str, Bars], device: Device, progress: Progress) -> Model:
    """Forecasts of bars that a model was fitted on are too good, and a policy would learn to trust them."""
    unseen = sum((bars.table.index > model.seen_until(bars)).sum() for bars in training.values())
    if model.is_pretrained or unseen >= FEWEST_UNSEEN * sum(map(len, training.values())):
        return model
    earlier = training_sets(list(training.values()), Holdout(holdout=0.5))
    return fit(earlier, model.settings, device, shipped() if model.training.base else None, progress)


def _first_unseen(model: Model, bars: Bars, sides: np.ndarray | None) -> int:
    """Deals are scarce, so a general model's profile leaves them all the bars that it can spare."""
    shape, profiled = model.settings.shape, round(PROFILE_SHARE * len(bars))
    if sides is not None and np.isfinite(sides).any():
        profiled = min(profiled, max(int(np.isfinite(sides).argmax()), SETTLING_BARS))
    needed = shape.window - 1 if model.profile else max(fewest_profile_bars(shape), profiled)
    return max(int(bars.table.index.searchsorted(model.seen_until(bars), "right")), needed)


def _unexplored(sides: np.ndarray, first: int, stop: int, model: Model) -> Iterator[Notice]:
    """The parts of a history that a policy cannot lean towards."""
    known = np.isfinite(sides)
    covered = int(known.sum())
    if earlier := int(known[:first].sum()):
        yield Notice(Code.DEALS_BEFORE_EXPERIENCE, bars=earlier, covered=covered, pretrained=model.is_pretrained)
    if later := int(known[stop:].sum()):
        yield Notice(Code.DEALS_AFTER_EXPERIENCE, bars=later, covered=covered)


def _random(tables: Tables, horizon: int, kind: int, seed: int) -> Actions:
    """Random actions, each kept for a random while."""
    heeds, horizons = EXPLORERS[kind % len(EXPLORERS)]
    actions = {}
    for place, (symbol, table) in enumerate(tables.items()):
        changes, share, exits, heed = np.random.default_rng([seed, kind, place]).random((len(table), 4)).T
        offset, side = (share * len(SHARES)).astype(int) - FLAT, np.sign(table["horizon_move"].to_numpy()).astype(int)
        shares = FLAT + np.where((heed < heeds) & (side != 0), abs(offset) * side, offset)
        chosen = np.maximum.accumulate(np.arange(len(table)) * (changes < 1 / (horizons * horizon)))
        actions[symbol] = shares[chosen], (exits * len(EXITS)).astype(int)[chosen]
    return actions


def _steps(run: Backtest, symbol: str, shares: np.ndarray, exits: np.ndarray, times: pd.Index) -> pd.DataFrame:
    listing, book, share = run.market.listings[symbol], run.books[symbol], np.array(SHARES)[shares]
    (position, lots), (stop, target) = np.array(book.positions).T, np.array(EXITS, float)[exits].T
    account = {"equity": run.equity.to_numpy()[listing.ticks], "position": position}
    action = {"side": np.sign(share).astype(int), "size": abs(share), "stop": stop, "target": target, "lots": lots}
    profits = book.profits[listing.ticks]
    result = {"rate": [listing.rate(tick) for tick in listing.ticks], "reward": np.diff(profits, append=profits[-1])}
    return pd.DataFrame({"symbol": symbol, "time": times, **account, **action, **result})
