"""Output that needs no rich: results to standard output, the rest to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from typer import echo, style

from aceformer.notices import Notice
from aceformer.report.figures import Table, counted
from aceformer.report.notices import gravest_first, is_aside, say_all, say_briefly

NARROWEST, WIDEST = 40, 100  # columns of running text
WARNING_LINES = 4  # beyond these, a short answer leaves out the asides
MOST_WARNING_LINES = 6  # and beyond these, a screen gets one paragraph of the others' first sentences


def print_json(value: Any) -> None:
    echo(json.dumps(value, indent=2))


def note(message: str) -> None:
    echo(message, file=sys.stderr)  # a progress bar stands in for sys.stderr, and prints the line above itself


def text_width() -> int:
    return max(min(shutil.get_terminal_size().columns, WIDEST), NARROWEST)


def filled(text: str, indent: str = "") -> str:
    """Broken into lines between words, but never within an option or a path. Those after the first are indented."""
    return textwrap.fill(text, text_width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def columns(table: Table, gap: int = 2) -> list[str]:
    """The lines of a table, with its labels on the left. The gaps shrink where it would be too wide."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    gap = max(min(gap, (text_width() - first - sum(widths)) // len(widths)), 1)
    return [
        (
            label.ljust(first) + "".join(cell.rjust(width + gap) for cell, width in zip(row, widths, strict=True))
        ).rstrip()
        for label, *row in table
    ]


def ends_of(rows: Table, most: int) -> Table:
    """Of more than `most` ranked rows the first and the last, with a count of those between."""
    if len(rows) <= most:
        return rows
    kept = (most - 1) // 2
    return [*rows[:kept], [f"{len(rows) - 2 * kept:,} more", *[""] * (len(rows[0]) - 1)], *rows[-kept:]]


def print_columns(table: Table, headers: int = 1) -> None:
    """Between empty lines."""
    lines = columns(table, gap=3)
    echo("\n".join(["", *(style(line, bold=True) for line in lines[:headers]), *lines[headers:], ""]))


def print_filled(*paragraphs: str) -> None:
    for text in filter(None, paragraphs):
        echo(filled(text))


def print_labelled(lines: Iterable[tuple[str, str]]) -> None:
    """Each text beside its label. An empty text is left out."""
    shown = [(label, text) for label, text in lines if text]
    width = max((len(label) for label, _ in shown), default=0) + 2
    for label, text in shown:
        echo(style(label, bold=True) + filled(label.ljust(width) + text, " " * width)[len(label) :])


def print_answer(sentence: str, colour: str | None = None) -> None:
    """A verdict, whose short form ends at its colon."""
    short, colon, rest = filled(sentence).partition(":")
    echo(style(short + colon, colour, bold=True) + rest)


def print_notices(notices: Iterable[Notice], verbose: bool = True) -> None:
    """The warnings, which go before the result that they are about. What undoes it stands first."""
    ordered = gravest_first(notices)
    said = say_all(ordered) if verbose else say_briefly(ordered)
    more = []
    if not verbose and _lines(said) > WARNING_LINES and (asides := say_all(filter(is_aside, ordered))):
        ordered = [notice for notice in ordered if not is_aside(notice)]
        said, more = say_briefly(ordered), [counted(len(asides), "routine remark")]
    if not verbose and _lines(said) > MOST_WARNING_LINES and sys.stderr.isatty():
        gists = " ".join(say_briefly(ordered, gist=True))
        print_warnings([f"{gists} --verbose adds {' and '.join(['what to do', *more])}."])
        return
    print_warnings(said)
    if more:
        note(f"Note: --verbose adds {more[0]}.")


def _lines(warnings: Iterable[str]) -> int:
    return sum(len(filled(f"Warning: {text}", "  ").splitlines()) for text in warnings)


def print_warnings(warnings: Iterable[str]) -> None:
    """A log gets one line for each, so that it can be searched."""
    for warning in warnings:
        text = filled(f"Warning: {warning}", "  ") if sys.stderr.isatty() else f"Warning: {warning}"
        note(style("Warning:", "yellow", bold=True) + text.removeprefix("Warning:"))


def print_more(what: str, page: Path | None = None) -> None:
    """The last line of a short answer: `what` it leaves out, and where that is."""
    echo(filled(f"--verbose adds {what}."))
    if page:
        echo(f"Report: {page}")
