"""The `inspect` command."""

import json
from collections.abc import Iterator
from typing import Any

import typer

from aceformer.cli.console import progress_bar, warn
from aceformer.cli.options import Data, Json, ReadingOptions

VOLUMES = {"volume": "real volume", "tick_volume": "tick volume", None: "none that is complete enough to use"}


def inspect(data: Data, reading: ReadingOptions, as_json: Json = False) -> None:
    """Show what was read from a file: columns, time frame, span, gaps and cleaning."""
    from aceformer.market.survey import survey

    with progress_bar("Reading") as show:
        facts = survey(data, reading, show)
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
    else:
        for label, value in _lines(facts):
            typer.echo(f"{label:<12}{value}")
    warn(facts["warnings"])


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if facts["symbol"]:
        yield "Symbol", facts["symbol"]
    yield "Rows", f"{facts['rows']:,} {facts['kind']}"
    yield "Columns", ", ".join(f"{role} = {name!r}" for role, name in facts["columns"].items())
    yield "First", f"{facts['first_time']}  {facts['first_close']:.12g}"
    yield "Last", f"{facts['last_time']}  {facts['last_close']:.12g}"
    yield "Clock", "UTC, from the file's offsets" if facts["utc"] else "as written"
    if facts["bars"] is None:
        yield "Time frame", "none: give one with --timeframe, such as M1"
    else:
        gaps = facts["gaps"]
        longest = f"{gaps['count']:,}, the longest from {gaps['longest_from']} to {gaps['longest_to']}"
        yield "Time frame", f"{facts['timeframe']}, {facts['bars']:,} bars"
        yield "Gaps", longest if gaps["count"] else "none"
        yield "Volume", VOLUMES[facts["volume"]]
        points = f", from points of {facts['point']:g}" if facts["point"] not in (None, 1) else ""
        yield "Spread", "none" if facts["mean_spread"] is None else f"{facts['mean_spread']:.4g} on average{points}"
    if facts["extras"]:
        yield "Extras", ", ".join(facts["extras"])
    if facts["events"] is not None:
        yield "Events", f"{facts['events']:,} between the first bar and the last"
    counts = ", ".join(f"{count:,} {kind}" for kind, count in facts["cleaning"].items())
    yield "Cleaning", f"{counts} (see the warnings)" if counts else "nothing to clean"
