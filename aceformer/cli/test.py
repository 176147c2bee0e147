"""`aceformer test`."""

from pathlib import Path

import typer

from aceformer.cli.console import announce_device, progress_bar
from aceformer.cli.files import check_writable, read_model_and_data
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


def test(
    data: Data,
    choice: WhichModel,
    costs: CostOptions,
    policy: PolicyOptions,
    reading: ReadingOptions,
    out: Out = Path("runs/test"),
    start: From = None,
    end: To = None,
    device: DeviceChoice = None,
) -> None:
    """Backtest a model with frozen weights, against baselines."""
    from aceformer.cli.verdict import print_verdict
    from aceformer.trading.trader import check_account
    from aceformer.workflows.outputs import TEST_FILES, input_files, protect_inputs
    from aceformer.workflows.periods import forecast_period
    from aceformer.workflows.test import run_test

    check_account(costs, policy)
    check_writable("--out", out)
    protect_inputs(input_files([data], reading, choice.file), out, TEST_FILES)
    model, bars = read_model_and_data(choice, data, reading)
    period = forecast_period(model, bars, start, end)
    opened = announce_device(device)
    with progress_bar("Testing") as show:
        result = run_test(model, bars, period, opened, costs, policy, show)
        result.write(out)
    print_verdict(result.summary)
    typer.echo(f"Report: {out / 'report.html'}")
