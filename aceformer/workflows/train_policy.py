"""`train-policy`: a policy from experience, kept only if it beats the simpler ways on later bars."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.compute.device import Device
from aceformer.config.commands import (
    ModelChoice,
    TrainPolicyOptions,
)
from aceformer.config.option import flag_of
from aceformer.errors import AceformerError
from aceformer.evaluation.performance import performance
from aceformer.evaluation.significance import LEVEL
from aceformer.model.model import Model, with_horizon
from aceformer.notices import Code, Notice
from aceformer.progress import Progress, silent, stretch
from aceformer.report.tables import plain
from aceformer.rl.experience import DEALS, Experience
from aceformer.rl.judged import judged_on
from aceformer.rl.learned import FLAT, POLICY, RULE, LearnedPolicy, PolicyForecaster
from aceformer.rl.networks import ActorCritic, latent_of
from aceformer.rl.rewards import net_rewards, outcomes
from aceformer.rl.trainer import FEWEST_ROWS, FOLLOWED, improved, untrained
from aceformer.trading.terms import Terms
from aceformer.workflows.caveats import missing_costs
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.learned import Tables, planned_backtest
from aceformer.workflows.models import chosen_model, unvalidated
from aceformer.workflows.outputs import protect_file
from aceformer.workflows.policy_caveats import costless_validation
from aceformer.workflows.request import Request

VALIDATION = 0.25  # the newest share of the bars
WIDEST_MISS = 0.05
JUDGED = ("net_profit", "total_return", "sharpe", "trades", "p_profit")


def run(request: Request) -> LearnedPolicy:
    """`train-policy`, with the policy saved if there is an `out`."""
    own, choice, file = request.config[TrainPolicyOptions], request.config[ModelChoice], request.out
    if file:
        protect_file(request.input_files(), file, "policy")
    collected = experience_for(own.experience, choice.model, choice.pretrained)
    instruments, device = request.read(collected.forecaster.frozen), request.device()
    with request.console.stage("Learning") as progress:
        learned = train_policy(instruments, collected, own, device, progress)
    if file:
        learned.save(file)
    return learned


def experience_for(
    experience: Experience | Path | str, model: Model | Path | str | None, pretrained: bool
) -> Experience:
    """It names its model, so none need be given. One that is must be the same."""
    check_arguments(experience_for, locals())
    experience = experience if isinstance(experience, Experience) else Experience.load(experience)
    if pretrained or model is not None:
        horizon = experience.forecaster.horizon
        chosen = chosen_model(model, None)
        chosen = chosen if chosen.profile or chosen.settings.shape.horizon < horizon else with_horizon(chosen, horizon)
        experience.forecaster.check_model(chosen, experience.name)
    return experience


def training_notices(policy: LearnedPolicy) -> list[Notice]:
    """What weakens its validation, whether it passed or not."""
    notices = costless_validation(policy) + unvalidated(policy.forecaster.frozen)
    if (miss := policy.validation.get("reward_miss") or 0.0) > WIDEST_MISS:
        notices.append(Notice(Code.REWARDS_DIFFER, share=miss))
    return notices


def train_policy(
    instruments: Instruments,
    experience: Experience,
    options: TrainPolicyOptions,
    device: Device,
    progress: Progress = silent,
) -> LearnedPolicy:
    """`instruments` are those that the experience was collected on. Their own terms may only repeat its."""
    tables = experience.tables()
    instruments = _matched(instruments, tables, experience)
    miss = reward_miss(experience, tables)
    taught = _with_deals(experience, tables) if options.lean else tables
    policy = learn(instruments, taught, experience.forecaster, options, device, progress)
    return replace(policy, validation={**policy.validation, "reward_miss": miss})


def learn(
    instruments: Instruments,
    tables: Tables,
    forecaster: PolicyForecaster,
    options: TrainPolicyOptions,
    device: Device,
    progress: Progress = silent,
) -> LearnedPolicy:
    """The weights never see the validation bars, which are traded through the broker on one account."""
    times, horizon = np.sort(np.concatenate([table.index for table in tables.values()])), forecaster.horizon
    cut = times[int((1 - VALIDATION) * len(times))]
    earlier = [table[table.index < cut] for table in tables.values()]
    later = {symbol: own for symbol, table in tables.items() if len(own := table[table.index >= cut]) > 1}
    if max(map(len, earlier)) < max(FEWEST_ROWS, 8 * (horizon + 2)):
        raise AceformerError(f"{len(times):,} bars are too few to learn a policy from. Give more.")
    actor_critic = ActorCritic(len(latent_of(earlier[0])), device)
    start = untrained(actor_critic, earlier, options.lean, options.seed)
    weights = improved(actor_critic, start, earlier, horizon, options.seed, stretch(progress, 0, 0.7))

    plans = {symbol: actor_critic.plans(weights, table) for symbol, table in later.items()}
    runs = [
        planned_backtest(instruments, later, horizon, each, stretch(progress, at, at + 0.15, "validating"))
        for each, at in ((plans, 0.7), (None, 0.85))
    ]
    (own, rule), listings = map(performance, runs), runs[0].market.listings
    passed = _beats_flat(own) and own["net_profit"] > rule["net_profit"]
    validation: dict[str, Any] = {
        "from": str(pd.Timestamp(cut)),
        "to": str(pd.Timestamp(times[-1])),
        "bars": sum(map(len, later.values())),
        "symbols": list(tables),
        "costless": any(missing_costs(listing, instruments.terms.of(symbol)) for symbol, listing in listings.items()),
        "passed": passed,
        "keep": options.keep,
        **{name: {key: made[key] for key in JUDGED} for name, made in ((POLICY, own), (RULE, rule))},
    }
    if options.lean:
        same = [
            (actor_critic.sides(weights, table) == table[FOLLOWED])[table[FOLLOWED].notna()] for table in later.values()
        ]
        validation["same_side"] = pd.concat(same).mean()
    kept = POLICY if passed or options.keep else RULE if _beats_flat(rule) else FLAT
    ends = pd.Timestamp(times[0]), pd.Timestamp(times[-1])
    judged = judged_on(instruments.terms, tables)
    return LearnedPolicy(forecaster, weights, kept, plain(validation), *ends, options.seed, judged_on=judged)


def reward_miss(experience: Experience, tables: Tables) -> float | None:
    """How far the rewards that are computed for the stored actions lie from the broker's, as a share of those.

    The two book a position's result at different times, so they are compared from flat to flat. A stretch in which a
    stop or a target was reached is left out.
    """
    missed = whole = 0.0
    for (_, symbol), steps in experience.passes.query("`pass` != @DEALS").groupby(["pass", "symbol"]):
        table, (move, charges, _) = tables[symbol], outcomes(tables[symbol], 1)
        held, after = steps["position"].to_numpy()[: len(move)], steps["position"].to_numpy()[1 : len(move) + 1]
        steps, stretches = steps[: len(move)], np.cumsum(held == 0)
        worth = table["unit"].to_numpy()[: len(move)] * steps["rate"] * experience.terms.instrument(symbol).lot_size
        computed = worth * net_rewards(held, steps["lots"].to_numpy(), move, charges)
        plain_ones = np.bincount(stretches, after != steps["lots"]) == 0
        plain_ones[-1] = False  # it has not ended
        missed += abs(np.bincount(stretches, computed - steps["reward"])[plain_ones]).sum()
        whole += abs(np.bincount(stretches, steps["reward"])[plain_ones]).sum()
    return float(missed / whole) if whole else None


def _beats_flat(made: Mapping[str, Any]) -> bool:
    return bool(made["net_profit"] > 0 and made["p_profit"] < LEVEL)


def _with_deals(experience: Experience, tables: Tables) -> Tables:
    """With the sides that the deals took, over the time that they cover."""
    deals = experience.passes[experience.passes["pass"] == DEALS].set_index("time")
    if not len(deals):
        raise AceformerError(f"--lean needs deals, and {experience.name} has none. Run `research` with --deals.")
    if deals.index.nunique() < 2 * FEWEST_ROWS:
        raise AceformerError(
            f"The deals cover {deals.index.nunique():,} of the bars in {experience.name}, and --lean needs "
            f"{2 * FEWEST_ROWS:,}. Give `research` a longer history, or mend what it warned of."
        )
    return {
        symbol: own.assign(**{FOLLOWED: deals.loc[deals["symbol"] == symbol, "side"]})
        for symbol, table in tables.items()
        if len(own := table.loc[deals.index.min() : deals.index.max()])
    }


def _matched(instruments: Instruments, tables: Tables, experience: Experience) -> Instruments:
    """The instruments under the experience's names and terms."""
    given, names = instruments.bars, dict(zip(tables, tables, strict=True))
    if len(given) == len(tables) == 1:
        names = dict(zip(tables, given, strict=True))
    own = {}
    for symbol, table in tables.items():
        if names[symbol] not in given:
            raise AceformerError(f"{experience.name} has {symbol}, and the data lack it. Give the same as then.")
        bars = given[names[symbol]]
        if table.index[-1] > bars.table.index[-1]:  # it was collected with the last bar as a whole one
            bars = bars.reopened()
        own[symbol] = bars = bars.priced_like(table[["close"]])
        if not bars.table["close"].reindex(table.index).equals(table["close"]):
            raise AceformerError(
                f"{bars.name} does not hold the bars that {experience.name} was collected on. Give the same data and "
                "reading options as then, or run `research` again."
            )
        usual, then = Terms().settings(), experience.terms.of(symbol).settings()
        for name, value in instruments.terms.of(names[symbol]).settings().items():
            if value not in (usual[name], then[name]) and name not in ("signal", "policy"):
                raise AceformerError(
                    f"{experience.name} was collected with another {flag_of(name)}, and its costs and limits "
                    "hold here. Leave the option out, or run `research` with it."
                )
    return Instruments(own, experience.terms, given | instruments.pairs)
