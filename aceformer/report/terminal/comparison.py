"""What `compare` prints."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import echo, style

from aceformer.config.commands import RunOptions
from aceformer.errors import listed
from aceformer.report.comparison import FIGURES, LEGEND, TOPICS, tables
from aceformer.report.terminal.plain import (
    WIDEST,
    ends_of,
    filled,
    print_columns,
    print_json,
    print_labelled,
    print_more,
    print_warnings,
)
from aceformer.workflows.result import Comparison

LABEL_WIDTH, RUN_WIDTH = 24, 18  # characters
MOST_RUNS = 7  # rows of the short answer
SHORT = {
    "net_profit": "Net",
    "total_return": "Return",
    "sharpe": "Sharpe",
    "max_drawdown": "Drawdown",
    "trades": "Trades",
}


def print_comparison(result: Comparison, run: RunOptions) -> None:
    summary = result.summary
    print_warnings(summary["warnings"])
    if run.json:
        print_json(summary)
    elif run.verbose:
        _print_side_by_side(summary)
    else:
        _print_short(summary)


def _print_short(summary: Mapping[str, Any]) -> None:
    """A row for each run, the best return for its risk first."""
    runs, topics = summary["runs"], summary["topics"]
    ranked = sorted(runs, key=lambda name: math.inf if runs[name]["sharpe"] is None else -runs[name]["sharpe"])
    rows = [
        [
            f"{name} (IN-SAMPLE)" if runs[name]["in_sample"] else name,
            *(FIGURES[key][1](runs[name][key]) for key in SHORT),
        ]
        for name in ranked
    ]
    echo(style(filled(summary["headline"]), bold=True))
    print_columns([["On its own bars", *SHORT.values()], *ends_of(rows, MOST_RUNS)])
    print_labelled(
        [
            ("Trading", f"{topics['trading']['words']}. {topics['trading']['detail']}".strip()),
            ("Range", f"{topics['range']['words']}."),
            ("Differing", listed(list(summary["differences"]), 5) or "not the prices, the period or the settings"),
        ]
    )
    print_more("each run's settings and the tests on the bars that they share")


def _print_side_by_side(summary: Mapping[str, Any]) -> None:
    """Runs that do not fit beside each other go on in a further table."""
    out, parts = Console(highlight=False), tables(summary)
    width, at_once = min(out.width, WIDEST), max((out.width - LABEL_WIDTH) // RUN_WIDTH, 1)
    out.print(Text(summary["headline"], "bold"), "", sep="\n", width=width)
    for name, topic in summary["topics"].items():
        words = (f"{topic['words']}.", "green" if topic["outcome"] == "better" else "yellow")
        out.print(Text.assemble((f"{TOPICS[name][0]}: ", "bold"), words), width=width)
        if topic["detail"]:
            out.print(Text(textwrap.fill(topic["detail"], width, initial_indent="  ", subsequent_indent="  ")))
    for first in range(1, len(summary["runs"]) + 1, at_once):
        shown = [[[row[0], *row[first : first + at_once]] for row in part] for part in parts]
        runs = (Column(justify="right", overflow="fold") for _ in shown[0][0][1:])
        table = Table(Column(no_wrap=True), *runs, box=box.HORIZONTALS, show_header=False, padding=(0, 0, 0, 1))
        for number, (header, *body) in enumerate(shown):
            table.add_row(*map(Text, header[:1] if number else header), style="bold")
            for row in body:
                table.add_row(*map(Text, row))
            table.add_section()
        out.print(table)
    if not summary["differences"]:
        out.print("The runs have the same prices, period and settings, though maybe not the same signal or weights.")
    if any(topic["leaders"] for topic in summary["topics"].values()):
        out.print(Text(LEGEND, "dim"), width=width)
