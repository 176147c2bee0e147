"""A run's verdict, main figures and warnings, in the terminal."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aceformer.report.figures import Table as Rows
from aceformer.report.figures import account_table, break_even_line, extremes_line, input_lines, period_line

COLOURS = {"better": "green", "worse": "red", "unproven": "yellow"}
MAIN_FIGURES = ("net_profit", "total_return", "cagr", "sharpe", "max_drawdown", "trades", "win_rate", "profit_factor")


def print_verdict(summary: Mapping[str, Any]) -> None:
    """Results go to standard output and warnings to standard error. Names are printed as `Text`, never as markup."""
    out = Console(highlight=False)
    mark = ("IN-SAMPLE  " if summary["in_sample"] else "", "bold red")
    out.print(Text.assemble("\n", mark, (summary["data"]["name"], "bold"), f": {period_line(summary)}\n"))
    print_claims(out, summary["verdict"])
    for topic, lines in {"Highs and lows": [extremes_line(summary)], "Input": input_lines(summary)}.items():
        for line in filter(None, lines):
            out.print(Text.assemble((f"{topic}: ", "bold"), line), width=min(out.width, 100))
    if summary["trading"]["trades"]:
        out.print(text_table(account_table(summary, MAIN_FIGURES)), Text(break_even_line(summary["trading"])))
    out.print()
    print_warnings(summary["warnings"])


def print_claims(out: Console, verdict: Mapping[str, Any]) -> None:
    for topic, claim in verdict["claims"].items():
        words = (f"{claim['words']}.", f"bold {COLOURS[claim['outcome']]}")
        out.print(Text.assemble((f"{topic.capitalize()}: ", "bold"), words), soft_wrap=True)
        detail = textwrap.fill(claim["detail"], max(min(out.width, 100) - 2, 20), break_on_hyphens=False)
        out.print(Text(textwrap.indent(detail, "  ")))


def text_table(rows: Rows) -> Table:
    header, *body = rows
    table = Table(header[0], box=box.SIMPLE_HEAD)
    for name in header[1:]:
        table.add_column(name, justify="right")
    for row in body:
        table.add_row(*map(Text, row))
    return table


def print_warnings(warnings: Iterable[str]) -> None:
    err = Console(stderr=True, highlight=False)
    for warning in warnings:
        err.print(Text.assemble(("Warning: ", "bold yellow"), warning), soft_wrap=True)
