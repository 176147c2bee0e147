"""The review of a trader's deals, in the terminal."""

from pathlib import Path

from rich.console import Console
from typer import echo

from aceformer.report import deals
from aceformer.report.terminal.plain import print_warnings
from aceformer.report.terminal.text import paragraph, print_table, print_terms
from aceformer.workflows.deals import DealsReview


def print_review(review: DealsReview, folder: Path, last: bool = True) -> None:
    """Unless it is the `last` thing that the command prints, an empty line follows."""
    out, summary = Console(highlight=False, record=True), review.summary
    mark = "IN-SAMPLE  " if summary["in_sample"] else ""
    paragraph(out, "\n", (mark, "bold red"), (summary["history"], "bold"), ": ", deals.scope_line(summary), "\n")
    short, colon, rest = summary["advice"].partition(":")
    paragraph(out, (short + colon, "bold"), rest, "\n")
    print_table(out, deals.risk_table(summary), " ".join([deals.stop_line(summary), *deals.risk_lines(summary)]))
    print_table(out, deals.ways_table(summary), " ".join(deals.ways_lines(summary)))
    print_terms(out)
    out.print()
    print_warnings(summary["warnings"])
    echo(f"Review: {folder / 'deals.html'}")
    if not last:
        echo()
