"""What `compare` prints."""

import textwrap
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from aceformer.config.commands import RunOptions
from aceformer.report.comparison import LEGEND, TOPICS, tables
from aceformer.report.terminal.plain import WIDEST, print_json, print_warnings
from aceformer.workflows.result import Comparison

LABEL_WIDTH, RUN_WIDTH = 24, 18  # characters


def print_comparison(result: Comparison, run: RunOptions) -> None:
    if run.json:
        print_json(result.summary)
    else:
        _print_side_by_side(result.summary)
    print_warnings(result.summary["warnings"])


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
