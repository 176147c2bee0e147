"""Paragraphs and tables in the terminal. Names are printed as `Text`, never as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aceformer.report.terminal.plain import WIDEST
from aceformer.report.terms import terms_in

COLOURS = {"better": "green", "worse": "red", "unproven": "yellow"}


def paragraph(out: Console, *parts: str | tuple[str, str]) -> None:
    out.print(Text.assemble(*parts), width=min(out.width, WIDEST))


def print_table(out: Console, rows: Sequence[Sequence[str]], note: str) -> None:
    """The first row is the header, and `note` goes below. It fits 80 columns, and cuts no name short."""
    header, *body = rows
    table = Table(header[0], box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.columns[0].overflow = "fold"
    for name in header[1:]:
        table.add_column(name, justify="right")
    for row in body:
        table.add_row(*map(Text, row))
    out.print(table)
    paragraph(out, f"{note}\n" if note else "")


def print_terms(out: Console) -> None:
    """The meaning of each term that this recording console has printed."""
    printed = out.export_text()
    out.print(end="" if printed.endswith("\n\n") else "\n")
    for term in terms_in(printed):
        paragraph(out, (f"{term.name}: {term.meaning}.", "dim"))
