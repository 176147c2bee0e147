"""The commands, as Typer parses them, and the one place where failures become a message and an exit code."""

import sys
from collections.abc import Callable, Iterable, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from aceformer.cli.help import CommandHelp, Overview
from aceformer.config.commands import COMMANDS, Command
from aceformer.config.option import Option, Panel
from aceformer.config.run import RunConfig
from aceformer.errors import AceformerError
from aceformer.version import __version__

BAD_INPUT = 2
INTERRUPTED = 130
CONFIG = typer.Option(
    "--config", metavar="FILE", help="A TOML file of options, also by symbol.", rich_help_panel=Panel.EVERYDAY
)
METAVARS = {float: "NUMBER", int: "N"}  # of the kinds that have none of their own
FIRST_STEPS = "Try `aceformer risk FILE`. `aceformer COMMAND --help` lists the options."


def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Forecast market prices with the ACEFormer architecture, and test the forecasts honestly."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"aceformer {__version__}" if version else context.get_help())
        raise typer.Exit


def caller(name: str, command: Command) -> Callable[..., None]:
    """A function with the signature that Typer needs, which calls the API's function of that name."""

    def call(ctx: typer.Context, config: Path | None = None, **values: Any) -> None:
        typed = {own: values[own] for own in command.options if own in values and _was_typed(ctx, own)}
        run_config = RunConfig.typed(name, typed, config)

        from aceformer import api  # `--help` does without NumPy
        from aceformer.cli.terminal import TerminalConsole

        terminal, arguments = TerminalConsole(name, run_config), [values["argument"]] if command.argument else []
        getattr(api, name.replace("-", "_"))(*arguments, settled=run_config, console=terminal)
        raise typer.Exit(terminal.exit_code)

    parameters = [Parameter("ctx", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    if argument := command.argument:
        about = typer.Argument(metavar=argument.metavar, help=argument.help, show_default=False)
        parameters.append(_parameter("argument", argument.type, about, None if argument.optional else Parameter.empty))
    parameters += [_option(own, each, command) for own, each in command.options.items() if not each.python_only]
    if command.takes_config:
        parameters.append(_parameter("config", Path | None, CONFIG, None))
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def _option(name: str, option: Option, command: Command) -> Parameter:
    kind, flag = option.kind, option.flag
    if kind.type is bool and option.default is None:
        flag += f"/--no-{flag[2:]}"
    shown = command.usual.get(name) or option.shown
    help = option.help + (" Repeats." if kind.repeats else "") + (f"  [default: {shown}]" if shown else "")

    def parse(given: Any) -> Any:
        try:
            return (kind.read or float)(given) if isinstance(given, str) else given
        except ValueError:
            raise typer.BadParameter(f"{given!r} is not {kind.spelling}.") from None

    about = typer.Option(
        flag,
        metavar=kind.metavar or METAVARS.get(kind.type),
        help=help,
        parser=parse if kind.type is float else None,
        rich_help_panel=option.panel,
    )
    annotation = list[kind.type] if kind.repeats else kind.type  # type: ignore[name-defined]
    return _parameter(name, annotation | None, about, None if kind.repeats else option.default)


def _parameter(name: str, annotation: Any, about: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, about])


def _was_typed(ctx: typer.Context, name: str) -> bool:
    source = ctx.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def parser(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """For these commands. To build them all takes a tenth of a second."""
    app = typer.Typer(
        cls=Overview, epilog=FIRST_STEPS, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback(invoke_without_command=True)(overview)
    for name in names:
        app.command(name, cls=CommandHelp, help=COMMANDS[name].help)(caller(name, COMMANDS[name]))
    return app


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and give its exit code."""
    first = (sys.argv[1:] if arguments is None else arguments)[:1]
    app = parser(COMMANDS.keys() & first or COMMANDS)
    try:
        code = app(arguments, prog_name="aceformer", standalone_mode=False) or 0
    except AceformerError as error:
        return fail(str(error))
    except MemoryError:
        return fail("Out of memory. Use fewer bars, a coarser --timeframe or a smaller model.")
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        return fail(f"{error.format_message()} (See `{context.command_path if context else 'aceformer'} --help`.)")
    if code == INTERRUPTED:
        typer.echo("Interrupted.", err=True)
    return code


def fail(message: str) -> int:
    typer.echo(f"Error: {message}", err=True)
    return BAD_INPUT
