"""`aceformer train`."""

from typing import Annotated

import typer

from aceformer.cli.console import announce_device, note, progress_bar, warn
from aceformer.cli.files import check_writable, read_data
from aceformer.cli.options import DEFAULT_MODEL, Data, DeviceChoice, ModelFile, ModelOptions, ReadingOptions, text


def train(
    data: Data,
    settings: ModelOptions,
    reading: ReadingOptions,
    model_file: ModelFile = DEFAULT_MODEL,
    until: Annotated[str | None, text("TIME", "The last bar to train on, in place of --holdout.")] = None,
    holdout: Annotated[float | None, typer.Option(help="The share of bars left for testing.  [default: 0.2]")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run.")] = False,
    device: DeviceChoice = None,
) -> None:
    """Train a model on the earlier bars of a file."""
    from aceformer.workflows.outputs import input_files, protect_inputs
    from aceformer.workflows.periods import training_bars
    from aceformer.workflows.train import check_destination, checkpoint_path, train_to_file

    check_writable("--model", model_file, folder=False)
    check_destination(model_file)
    written = [model_file.name, checkpoint_path(model_file).name]
    protect_inputs(input_files([data], reading), model_file.parent, written, "--model")
    bars = read_data(data, reading)
    warn(bars.warnings)
    seen = training_bars(bars, until, holdout)
    opened = announce_device(device)
    if resume and not checkpoint_path(model_file).exists():
        note(f"There is no {checkpoint_path(model_file)}, so training starts afresh.")
    try:
        with progress_bar("Training") as show:
            model = train_to_file(seen, settings, opened, model_file, resume, show)
    except KeyboardInterrupt:
        if checkpoint_path(model_file).exists():
            note("The same command with --resume goes on from the last whole epoch.")
        raise

    record = model.training
    typer.echo(
        f"Trained on {len(seen):,} {model.timeframe} bars of {bars.name}, up to {model.last_time}; "
        f"{len(bars) - len(seen):,} later bars are untouched."
    )
    if record.best_epoch:
        point, scale = record.factors
        typer.echo(
            f"Kept epoch {record.best_epoch} of {record.epochs}. The validation bars support {point:.0%} of the "
            f"network's point forecast and {scale:.0%} of its correction to the range."
        )
    else:
        typer.echo(
            f"No epoch of {record.epochs} clearly beat the untrained network on the validation bars, so the model "
            "forecasts no change. Its range comes from the fitted seasonal volatility model, not from the transformer."
        )
    typer.echo(f"Saved {model_file}")
