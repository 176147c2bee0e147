"""The review of a trader's deals, in the terminal."""

from rich.console import Console
from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.report import deals
from aceformer.report.figures import Figures, number, percent
from aceformer.report.terminal.plain import (
    print_answer,
    print_columns,
    print_filled,
    print_labelled,
)
from aceformer.report.terminal.text import paragraph, print_table, print_terms
from aceformer.workflows.deals import DealsReview


def print_review(review: DealsReview, run: RunOptions) -> None:
    if run.verbose:
        _print_full(review.summary)
    else:
        _print_short(review.summary)
    echo(f"Review: {run.path / 'deals.html'}")


def _print_short(summary: Figures) -> None:
    mark, money, share = (
        "IN-SAMPLE  " if summary["in_sample"] else "",
        *map(summary["risk"].get, ("at_risk_money", "at_risk")),
    )
    print_filled(f"{mark}{summary['history']}: {deals.scope_line(summary)}")
    print_answer(summary["advice"])
    print_columns(deals.ways_table(summary))
    typical, most = (f"{number(money[key])} ({percent(share[key], 2)})" for key in ("median", "most"))
    risked = f"At our stop a position typically risked {typical}, and at most {most}."
    print_labelled(
        [
            ("Risk", " ".join([risked, *deals.together_lines(summary)])),
            ("Note", "Our size may be larger than yours. Which row nets most is largely luck."),
        ]
    )


def _print_full(summary: Figures) -> None:
    out, mark = Console(highlight=False, record=True), "IN-SAMPLE  " if summary["in_sample"] else ""
    paragraph(out, "\n", (mark, "bold red"), (summary["history"], "bold"), ": ", deals.scope_line(summary), "\n")
    short, colon, rest = summary["advice"].partition(":")
    paragraph(out, (short + colon, "bold"), rest, "\n")
    print_table(out, deals.risk_table(summary), " ".join([deals.stop_line(summary), *deals.risk_lines(summary)]))
    print_table(out, deals.ways_table(summary), " ".join(deals.ways_lines(summary)))
    print_terms(out)
    out.print()
