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
from aceformer.report.notices import say_all

NARROWEST, WIDEST = 40, 100  # columns of running text


def print_json(value: Any) -> None:
    echo(json.dumps(value, indent=2))


def note(message: str) -> None:
    echo(message, file=sys.stderr)  # a progress bar stands in for sys.stderr, and prints the line above itself


def text_width() -> int:
    return max(min(shutil.get_terminal_size().columns, WIDEST), NARROWEST)


def filled(text: str, indent: str = "") -> str:
    """Broken into lines between words, but never within an option or a path. Those after the first are indented."""
    return textwrap.fill(text, text_width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def print_notices(notices: Iterable[Notice], verbose: bool = True) -> None:
    """The warnings, which go before the result that they are about."""
    print_warnings(say_all(notices))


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
