"""`aceformer study-online`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from aceformer.cli.console import announce_device, note, progress_bar, warn
from aceformer.cli.files import open_model, read_model_and_data
from aceformer.cli.options import (
    CostOptions,
    Data,
    DeviceChoice,
    From,
    Out,
    PolicyOptions,
    ReadingOptions,
    To,
    WhichModel,
)
from aceformer.errors import AceformerError
from aceformer.workflows.online.learning import Learning

if TYPE_CHECKING:
    from aceformer.workflows.online.signals import Signal

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
UNFINISHED = 130


def study_online(
    data: Data,
    choice: WhichModel,
    costs: CostOptions,
    policy: PolicyOptions,
    reading: ReadingOptions,
    out: Out = Path("runs/online"),
    start: From = None,
    end: To = None,
    follow: Annotated[bool, Option("--follow", help="Wait for new bars as the file grows, until Ctrl-C.")] = False,
    forming: Annotated[bool, Option("--forming", help="With --follow: the last line is a bar still open.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint in --out, if there is one.")] = False,
    learning_rate: Annotated[float, Option(help="Of the updates; 0 turns learning off.")] = Learning.learning_rate,
    update_every: Annotated[int, Option(help="Bars between updates.")] = Learning.update_every,
    buffer: Annotated[int, Option(help="Past windows kept to learn from.")] = Learning.buffer,
    device: DeviceChoice = None,
) -> None:
    """Forecast, trade and learn bar by bar, on history or a live file."""
    learning = Learning(learning_rate, update_every, buffer)
    if forming and not follow:
        raise AceformerError("--forming goes with --follow. Add that, or end a replay early with --to.")
    with ExitStack() as run:
        stopped = run.enter_context(stop_requests())

        from aceformer.cli.verdict import print_verdict
        from aceformer.trading.trader import check_account
        from aceformer.workflows.online.folder import locked
        from aceformer.workflows.online.service import Service, Watcher
        from aceformer.workflows.online.study import Study
        from aceformer.workflows.outputs import ONLINE_FILES, input_files, protect_inputs

        check_account(costs, policy)
        protect_inputs(input_files([data], reading, choice.file), out, ONLINE_FILES)
        model, bars = (open_model(choice), None) if follow else read_model_and_data(choice, data, reading)
        run.enter_context(locked(out))
        study = Study(model, announce_device(device), costs, policy, learning)

        with ExitStack() as catching_up:
            show = catching_up.enter_context(progress_bar("Studying"))
            live = False

            def announce(latest: "Signal") -> None:
                nonlocal live
                if follow and not live:
                    live = True
                    catching_up.close()
                if follow:
                    typer.echo(signal_line(latest))

            def progress(share: float, status: str = "") -> None:
                if not live:
                    show(share, status)

            service = Service(study, out, start, end, resume, Watcher(stopped, progress, _warn, note, announce))
            if bars is None:
                note(f"Following {data}. Ctrl-C stops and writes the report.")
                service.follow(data, reading, forming)
            else:
                service.replay(bars)

        if stopped():
            note("Stopped. The same command with --resume goes on from here.")
        if (result := service.results()) is None:
            note("No bar has been forecast, so there is no report.")
            return
        result.write(out)
    print_verdict(result.summary)
    typer.echo(f"Report: {out / 'report.html'}")
    if service.behind and not follow:
        raise typer.Exit(UNFINISHED)


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether Ctrl-C or SIGTERM has come. A second Ctrl-C interrupts at once."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        if received.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    earlier = {number: signal.signal(number, handle) for number in STOP_SIGNALS}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def signal_line(latest: "Signal") -> str:
    order = f"{latest.action} ({latest.reason.replace('_', ' ')})"
    if latest.side != "flat":
        levels = f"stop {latest.stop_loss:.6g}, target {latest.take_profit:.6g}"
        order = f"{latest.action} {latest.side} {latest.lots:.10g}, {levels}"
    low, *_, high = latest.quantiles[-1]
    return (
        f"{latest.time}  close {latest.close:.6g}  in {len(latest.forecast)} bars {latest.forecast[-1]:.6g} "
        f"({low:.6g} to {high:.6g})  equity {latest.equity:,.2f}  {order}"
    )


def _warn(message: str) -> None:
    warn([message])
