"""What `study-online` and `live` print: a line for each signal, and how the run ended."""

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.report.terminal.plain import note
from aceformer.workflows.live.runner import RunEnd
from aceformer.workflows.live.signals import Signal
from aceformer.workflows.live.status import RunState


def signal_line(signal: Signal) -> str:
    """The bar, the forecast's last step with its 90% band, and the position wanted."""
    order = f"{signal.action} ({signal.reason.replace('_', ' ')})"
    if signal.side != "flat":
        levels = {"stop": signal.stop_loss, "target": signal.take_profit}
        order = f"{signal.action} {signal.side} {signal.size}"
        order += "".join(f", {name} {price:.10g}" for name, price in levels.items() if price)
    low, *_, high = signal.quantiles[-1]
    return (
        f"{signal.time}  close {signal.close:.6g}  in {len(signal.forecast)} bars {signal.forecast[-1]:.6g} "
        f"({low:.6g} to {high:.6g})  equity {signal.equity:,.2f}  {order}"
    )


def print_signal(signal: Signal) -> None:
    echo(signal_line(signal))


def print_outcome(outcome: RunEnd, run: RunOptions) -> None:
    from aceformer.report.terminal.verdict import print_assessment  # rich is not to delay the first signal

    if outcome.state is RunState.STOPPED:
        note("Stopped. The same command with --resume goes on from here.")
    if outcome.result is None:
        note("No bar has been forecast, so there is no report.")
        return
    print_assessment(outcome.result, run)
