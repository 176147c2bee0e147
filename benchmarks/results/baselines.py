"""The model against every baseline, and against the project's targets."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from aceformer.evaluation.baselines import LABELS
from aceformer.evaluation.joint_verdict import judge_together
from aceformer.evaluation.scores import compare, losses, score
from aceformer.evaluation.verdict import direction_claim, range_claim
from aceformer.market.timeframe import timeframe_name
from aceformer.model.settings import Settings
from aceformer.report.figures import NAMES
from aceformer.workflows.walk_forward.jobs import Job
from aceformer.workflows.walk_forward.symbol import fold_baselines
from benchmarks.results.runs import Done, Series
from benchmarks.results.text import listed, number, paragraph, percent, table

MOST_SQUARED_ERROR = 1.02  # times no-change's
COVERAGE = (0.86, 0.94)  # of the 90% band

Scores = dict[str, dict[str, Any]]  # by "model" and the baselines' names


def jobs(series: Sequence[Series], defaults: Settings) -> list[Job]:
    return [one.job(defaults) for one in series]


def section(series: Sequence[Series], defaults: Settings, done: Done) -> Iterator[str]:
    scores, claims = {}, {}
    for one in series:
        model = done(one.job(defaults)).table(one.bars, one.holdout)
        rivals = fold_baselines(one.bars, one.holdout, model.horizon)
        scores[one] = {name: score(forecasts) for name, forecasts in {"model": model, **rivals}.items()}
        tests = {name: compare(losses(model), losses(rival)) for name, rival in rivals.items()}
        claims[one.name] = [claim(scores[one]["model"], tests) for claim in (direction_claim, range_claim)]
    overall, verdicts = judge_together(claims)

    yield "## Against the baselines"
    yield paragraph(f"""
        The verdicts below allow for all {overall["claims_tested"]} claims together. Accuracy is of the moves that
        the model called, and always-up is the share of those same moves that rose. "Untrained" means that no epoch
        beat the untrained network on the validation bars: that model forecasts no change, within the band of its
        linear volatility forecast.""")
    rows = []
    for one, own in scores.items():
        words = [claim["words"] for claim in verdicts[one.name]["claims"].values()]
        epoch = done(one.job(defaults)).best_epoch
        shares = (percent(own["model"][key]) for key in ("accuracy", "always_up_on_calls"))
        rows.append([one.name, *words, *shares, number(own["model"]["mcc"]), str(epoch or "untrained")])
    yield table(["", "Direction", "Range", "Accuracy", "Always-up", "MCC", "Epoch kept"], rows, labels=3)

    if untrained := sum(done(job).best_epoch == 0 for job in jobs(series, defaults)):
        yield paragraph(f"""
            The untrained network was kept on {untrained} of {len(series)} series. Any lead over the baselines there is
            owed to the linear volatility forecast, and none to the network.""")

    yield "### Targets"
    checks = list(targets(scores))
    yield table(
        ["Target", "Met", "Measured"], [[aim, "yes" if met else "**no**", seen] for aim, met, seen in checks], 3
    )

    def by_forecaster(cell: Any) -> str:
        names = [name for name in ("model", *LABELS) if any(name in own for own in scores.values())]
        body = [[NAMES[name], *(cell(own, name) if name in own else "" for own in scores.values())] for name in names]
        return table(["", *(one.name for one in series)], body)

    yield "### Pinball loss, as a multiple of GARCH's"
    yield by_forecaster(lambda own, name: number(_pinball(own, "garch", name)))
    yield "### Squared error, as a multiple of no-change's"
    yield by_forecaster(lambda own, name: number(own[name]["mse_ratio"], 4))
    yield "### Outcomes within the 90% band"
    yield by_forecaster(lambda own, name: percent(own[name]["coverage_90"]))


def targets(scores: dict[Series, Scores]) -> Iterator[tuple[str, bool, str]]:
    """Each target that these series can test, whether it is met, and the figure."""
    for one, own in scores.items():
        if timeframe_name(one.bars.timeframe) == "H1":
            ratio = _pinball(own, "hourly_garch")
            seen = f"{ratio:.4f} of it, and {_pinball(own, 'garch'):.4f} of plain GARCH's"
            yield f"{one.name}: pinball loss at most hour-of-day GARCH's", ratio <= 1, seen
    if daily := [_pinball(own, "garch") for one, own in scores.items() if timeframe_name(one.bars.timeframe) == "D1"]:
        aim = f"Daily series ({len(daily)}): pinball loss below GARCH's on average"
        yield aim, bool(np.mean(daily) < 1), f"{np.mean(daily):.4f} of it"

    errors = {one.name: own["model"]["mse_ratio"] for one, own in scores.items()}
    worst = max(errors, key=errors.__getitem__)
    aim = f"Every series: squared error at most {MOST_SQUARED_ERROR} times no-change's"
    yield aim, errors[worst] <= MOST_SQUARED_ERROR, f"{errors[worst]:.4f} at worst, on {worst}"

    held = {one.name: own["model"]["coverage_90"] for one, own in scores.items()}
    outside = [f"{name} ({share:.1%})" for name, share in held.items() if not COVERAGE[0] <= share <= COVERAGE[1]]
    seen = f"{min(held.values()):.1%} to {max(held.values()):.1%}" + (
        f"; outside: {listed(outside)}" if outside else ""
    )
    yield f"Every series: the 90% band holds {COVERAGE[0]:.0%} to {COVERAGE[1]:.0%}", not outside, seen


def _pinball(scores: Scores, rival: str, name: str = "model") -> float:
    return scores[name]["pinball"] / scores[rival]["pinball"]
