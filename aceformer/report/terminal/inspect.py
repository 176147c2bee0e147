"""What `inspect` prints."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.market.timeframe import length_name
from aceformer.model.model import PRETRAINED, SHIPPED, Model
from aceformer.report.notices import say
from aceformer.report.notices.reading import UNFINISHED
from aceformer.report.policy import kept_line
from aceformer.report.terminal.models import model_lines
from aceformer.report.terminal.plain import print_json, print_labelled, print_more, print_notices
from aceformer.rl.learned import FORMAT, LearnedPolicy
from aceformer.workflows.inspect import Inspected, Survey

VOLUMES = {"volume": "real volume", "tick_volume": "tick volume", None: "none that is complete enough to use"}


def print_inspected(found: Inspected, run: RunOptions) -> None:
    match found:
        case Model() if run.json:
            print_json(_model_facts(found))
        case Model():
            print_labelled(model_lines(found, run.verbose))
            if not run.verbose:
                print_more("the network's figures" + (", and its data's sources" if found.is_pretrained else ""))
            elif text := _credits(found):
                echo(f"\n{text}", nl=False)
        case LearnedPolicy() if run.json:
            print_json(found.facts())
        case LearnedPolicy():
            print_labelled(_policy_lines(found))
        case Survey():
            print_notices(found.notices)  # all of them: other commands send their readers here
            if run.json:
                print_json(_survey_facts(found))
            else:
                print_labelled(_survey_lines(found))


def _credits(model: Model) -> str | None:
    """The sources of the data that the pretrained model learnt from."""
    return (SHIPPED / "README.txt").read_text(encoding="utf-8") if model.is_pretrained else None


def _model_facts(model: Model) -> dict[str, Any]:
    profile = model.profile
    return {
        "kind": "model",
        "format": model.format,
        "general": profile is None,
        "timeframe": model.timeframe,
        "horizon": model.settings.shape.horizon,
        "weights": len(model.weights),
        "last_time": model.last_time.isoformat(),
        "columns": list(profile.scaler.columns if profile else model.extras),
        "inputs": model.inputs() if profile else {},
        "settings": model.settings.flat(),
        "training": asdict(model.training) | {"notes": [say(notice) for notice in model.notices]},
        "credits": _credits(model),
    }


def _survey_facts(file: Survey) -> dict[str, Any]:
    facts = {"warnings" if name == "notices" else name: value for name, value in asdict(file).items()}
    return facts | {
        "warnings": list(map(say, file.notices)),
        "unfinished": file.unfinished and UNFINISHED[file.unfinished],
    }


def _policy_lines(policy: LearnedPolicy) -> Iterator[tuple[str, str]]:
    source, lean = policy.forecaster, policy.weights.lean
    yield "Policy", f"format {FORMAT}, for {length_name(source.timeframe)} bars and a horizon of {source.horizon}"
    yield "Model", "--pretrained" if source.model == PRETRAINED else f"yours, {source.model[:12]}"
    yield "Learnt on", f"{policy.first_time.isoformat()} to {policy.last_time.isoformat()}"
    yield "Deals", f"leant towards by {lean:g}" if lean else "none"
    yield "Validation", kept_line(policy.kept, policy.validation)


def _survey_lines(file: Survey) -> Iterator[tuple[str, str]]:
    if file.symbol:
        yield "Symbol", file.symbol
    yield "Rows", f"{file.rows:,} {file.kind}"
    yield "Columns", ", ".join(f"{role} = {name!r}" for role, name in file.columns.items())
    if file.unread:
        yield "Passed over", ", ".join(map(repr, file.unread))
    yield "First", f"{file.first_time}  {file.first_close:.12g}"
    yield "Last", f"{file.last_time}  {file.last_close:.12g}"
    if file.unfinished:
        yield "Unfinished", f"the last bar {UNFINISHED[file.unfinished]}; only its price counts"
    if file.adjusted:
        yield "Prices", "adjusted, so that the newest is the real one"
    yield "Clock", "UTC, from the file's offsets" if file.utc else "as written"
    if (gaps := file.gaps) is None:
        yield "Time frame", "none: give one with --timeframe, such as M1"
    else:
        longest = f"{gaps.count:,}, the longest from {gaps.longest_from} to {gaps.longest_to}"
        yield "Time frame", f"{file.timeframe}, {file.bars:,} bars"
        yield "Gaps", longest if gaps.count else "none"
        has_volume = file.volume or file.columns.keys() & VOLUMES.keys()
        yield "Volume", VOLUMES[file.volume] if has_volume else "no column was read as one"
        points = f", from points of {file.point:g}" if file.point not in (None, 1) else ""
        yield "Spread", "none" if file.mean_spread is None else f"{file.mean_spread:.4g} on average{points}"
    if file.extras:
        yield "Extras", ", ".join(file.extras)
    if file.events is not None:
        yield "Events", f"{file.events:,} between the first bar and the last, of {file.events_read:,} events"
    counts = ", ".join(f"{count:,} {kind}" for kind, count in file.cleaning.items())
    yield "Cleaning", f"{counts} (see the warnings)" if counts else "nothing to clean"
