"""What `research` and `train-policy` print."""

from collections.abc import Collection
from pathlib import Path

from rich.console import Console
from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.notices import Notice
from aceformer.report import figures, policy
from aceformer.report.figures import counted, number
from aceformer.report.terminal.deals import print_review
from aceformer.report.terminal.plain import print_notices
from aceformer.report.terminal.text import COLOURS, paragraph, print_table
from aceformer.rl.experience import DEALS, Experience
from aceformer.rl.learned import LearnedPolicy
from aceformer.workflows.research import Researched
from aceformer.workflows.train_policy import training_notices


def print_researched(result: Researched, run: RunOptions) -> None:
    if result.review:
        print_review(result.review, run.path, last=not result.experience)
    if result.experience:
        _print_experience(result.experience, run.path, result.review.notices if result.review else ())


def _print_experience(experience: Experience, folder: Path, told: Collection[Notice] = ()) -> None:
    """`told` are the notices that a review of deals has printed already."""
    times, symbols = experience.states["time"], experience.states["symbol"].nunique()
    echo(f"Explored {len(times):,} bars of {counted(symbols, 'symbol')}, from {times.min()} to {times.max()}.")
    if experience.forecaster.is_twin:
        echo(
            "The model was trained on these very bars. So the forecasts are those of its twin, which was trained on "
            "the bars before them."
        )
    for name, rewards in experience.passes.groupby("pass", sort=False)["reward"]:
        made, who = rewards.sum(), f"Pass {name}"
        if name == DEALS:
            who = f"A pass that took your deals' sides, known on {len(rewards):,} of these bars,"
        echo(f"{who} {'made' if made >= 0 else 'lost'} {number(abs(made))}.")
    echo("The numbered passes act at random, to show what each action brings. Their results are no test.")
    print_notices(notice for notice in experience.notices if notice not in told)
    echo(f"Experience, for train-policy: {folder}")


def print_policy(learned: LearnedPolicy, run: RunOptions) -> None:
    out, validation = Console(highlight=False), learned.validation
    paragraph(out, f"Learnt from the bars of {learned.first_time} on.")
    paragraph(
        out, f"Validated on {validation['bars']:,} later bars, from {validation['from']} to {validation['to']}:\n"
    )
    print_table(out, policy.validation_table(validation), "")
    if "same_side" in validation:
        paragraph(out, f"It took the side of your deals on {figures.percent(validation['same_side'], 0)} of them.")
    colour = COLOURS["better" if validation["passed"] else "unproven"]
    paragraph(out, (policy.kept_line(learned.kept, validation), f"bold {colour}"))
    print_notices(training_notices(learned))
    echo(f"Saved {run.path}")
