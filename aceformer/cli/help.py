"""`--help` in panels under headings. It is plain text, since drawing it with Rich would double the start-up time."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

from aceformer.config.commands import COMMANDS, Purpose
from aceformer.config.option import Panel

NAMES_WIDTH = 24  # a longer name has a line to itself

Row = tuple[str, str]  # a name, and what it is for


class Overview(TyperGroup):
    """The commands, by their purpose."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for purpose in Purpose:
            _panel(formatter, purpose, ((name, own.help) for name, own in COMMANDS.items() if own.purpose is purpose))
        _panel(formatter, "Options", filter(None, (each.get_help_record(ctx) for each in self.get_params(ctx))))


class CommandHelp(TyperCommand):
    """A command's options, by their panels."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        if not (argument := COMMANDS[ctx.info_name].argument):
            return ["[OPTIONS]"]
        return [f"[{argument.metavar}]" if argument.optional else argument.metavar, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if argument := COMMANDS[ctx.info_name].argument:
            _panel(formatter, "Argument", [(argument.metavar, argument.help)])
        options = [each for each in self.get_params(ctx) if each.param_type_name == "option"]
        for panel in Panel:
            own = (each for each in options if (getattr(each, "rich_help_panel", None) or Panel.OTHER) == panel)
            _panel(formatter, panel, filter(None, (each.get_help_record(ctx) for each in own)))


def _panel(formatter: Any, heading: str, rows: Iterable[Row]) -> None:
    if listed := list(rows):
        with formatter.section(heading):
            formatter.write_dl(listed, col_max=NAMES_WIDTH)
