"""What `research` and `train-policy` print."""

from collections.abc import Iterator

from typer import echo, style

from aceformer.config.commands import RunOptions
from aceformer.market.timeframe import length_name
from aceformer.notices import distinct
from aceformer.report import policy
from aceformer.report.figures import counted, number, percent, when
from aceformer.report.terminal.deals import print_review
from aceformer.report.terminal.plain import filled, print_columns, print_filled, print_more, print_notices
from aceformer.rl.experience import DEALS, Experience
from aceformer.rl.learned import LearnedPolicy
from aceformer.workflows.research import Researched
from aceformer.workflows.train_policy import training_notices


def print_researched(result: Researched, run: RunOptions) -> None:
    review, experience = result.review, result.experience
    notices = [*(review.notices if review else ()), *(experience.notices if experience else ())]
    print_notices(distinct(notices), run.verbose)
    if review:
        print_review(review, run)
    if experience:
        if run.verbose or not review:
            _print_experience(experience, run.verbose)
        echo(f"Experience, for train-policy: {run.path}")
    if not run.verbose:
        more = ["your stops and value at risk"] if review else []
        print_more(", and ".join([*more, "what each pass made"] if experience else more))


def _print_experience(experience: Experience, verbose: bool) -> None:
    times, symbols = experience.states["time"], experience.states["symbol"].nunique()
    first, last = (
        when(time.isoformat(), length_name(experience.forecaster.timeframe)) for time in (times.min(), times.max())
    )
    print_filled(f"Explored {len(times):,} bars of {counted(symbols, 'symbol')}, from {first} to {last}.")
    if verbose:
        print_filled(*_pass_lines(experience))


def _pass_lines(experience: Experience) -> Iterator[str]:
    if experience.forecaster.is_twin:
        yield (
            "The model was trained on these very bars. So the forecasts are those of its twin, which was trained on "
            "the bars before them."
        )
    for name, rewards in experience.passes.groupby("pass", sort=False)["reward"]:
        made, who = rewards.sum(), f"Pass {name}"
        if name == DEALS:
            who = f"A pass that took your deals' sides, known on {len(rewards):,} of these bars,"
        yield f"{who} {'made' if made >= 0 else 'lost'} {number(abs(made))}."
    yield "The numbered passes act at random, to show what each action brings. Their results are no test."


def print_policy(learned: LearnedPolicy, run: RunOptions) -> None:
    validation, timeframe = learned.validation, length_name(learned.forecaster.timeframe)
    print_notices(training_notices(learned), run.verbose)
    first, start, end = (
        when(str(time), timeframe) for time in (learned.first_time, validation["from"], validation["to"])
    )
    print_filled(
        f"Learnt from the bars of {first} on, and validated on {validation['bars']:,} later ones, {start} to {end}."
    )
    echo(
        style(
            filled(policy.kept_line(learned.kept, validation)), "green" if validation["passed"] else "yellow", bold=True
        )
    )
    print_columns(policy.validation_table(validation))
    if "same_side" in validation:
        print_filled(f"It took the side of your deals on {percent(validation['same_side'], 0)} of those bars.")
    echo(f"Saved {run.path}")
