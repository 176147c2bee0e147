"""What `study-online` and `live` print: a line for each signal, and how the run ended."""

import sys

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.report.terminal.plain import filled, note
from aceformer.workflows.live.runner import RunEnd
from aceformer.workflows.live.signals import Signal
from aceformer.workflows.live.status import RunState


def signal_line(signal: Signal, verbose: bool = False) -> str:
    """The bar and the position wanted, and if `verbose` the forecast's last step with its 90% band."""
    order = f"{signal.action} ({signal.reason.replace('_', ' ')})"
    if signal.side != "flat":
        levels = {"stop": signal.stop_loss, "target": signal.take_profit}
        order = f"{signal.action} {signal.side} {signal.size}"
        order += "".join(f", {name} {_level(signal, price)}" for name, price in levels.items() if price)
    low, *_, high = signal.quantiles[-1]
    band = f"  in {len(signal.forecast)} bars {signal.forecast[-1]:.6g} ({low:.6g} to {high:.6g})" if verbose else ""
    return f"{signal.time}  close {signal.close:.6g}{band}  equity {signal.equity:,.2f}  {order}"


def _level(signal: Signal, price: float) -> str:
    """With its distance from the close, where there are pips."""
    pip = signal.pip
    return f"{price:.10g} ({(price - signal.close) / pip:+,.1f} pips)" if pip else f"{price:.10g}"


def print_signal(signal: Signal, verbose: bool = False) -> None:
    """A log gets one line for each."""
    line = signal_line(signal, verbose)
    echo(filled(line, "  ") if sys.stdout.isatty() else line)


def print_outcome(outcome: RunEnd, run: RunOptions) -> None:
    from aceformer.report.terminal.verdict import print_assessment  # rich is not to delay the first signal

    if outcome.state is RunState.STOPPED:
        note("Stopped. The same command with --resume goes on from here.")
    if outcome.result is None:
        note("No bar has been forecast, so there is no report.")
        return
    print_assessment(outcome.result, run)
