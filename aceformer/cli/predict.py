"""`aceformer predict`."""

import math

import typer

from aceformer.cli.console import announce_device, note, warn
from aceformer.cli.files import read_model_and_data
from aceformer.cli.options import Data, DeviceChoice, Json, ReadingOptions, WhichModel

STOPS = ["low_q01", "low_q05", "low_q25", "low_q50", "high_q50", "high_q75", "high_q95", "high_q99"]


def predict(
    data: Data,
    choice: WhichModel,
    reading: ReadingOptions,
    as_json: Json = False,
    device: DeviceChoice = None,
) -> None:
    """Forecast the bars after a file's last."""
    import json

    from aceformer.model.forecasts import QUANTILE_COLUMNS
    from aceformer.report.tables import iso_times, plain
    from aceformer.workflows import predict as workflow
    from aceformer.workflows.inputs import network_acts

    model, bars = read_model_and_data(choice, data, reading)
    model = model.fitted(bars, len(bars))
    forecasts, warnings = workflow.predict(model, bars, announce_device(device))
    warn(warnings)
    if not network_acts(model)[1]:
        note("Note: The range comes from the fitted seasonal volatility model, not from the transformer.")
    time, close = str(iso_times(forecasts.time, bars.utc)[0]), forecasts.close[0]
    table = forecasts.to_frame().assign(time=time)
    if as_json:
        typer.echo(json.dumps(plain(table.to_dict("records")), indent=2))
        return
    decimals = max(2, 5 - math.floor(math.log10(close)))  # six digits
    typer.echo(f"{bars.name}, {model.timeframe}: the bar of {time} closed at {close:.{decimals}f}")
    tables = {"": ["forecast", *QUANTILE_COLUMNS]}
    if forecasts.outer is not None:
        tables["\nThe lowest low and the highest high up to each step:\n"] = STOPS
    for title, columns in tables.items():
        typer.echo(title + table[["step", *columns]].to_string(index=False, float_format=f"{{:.{decimals}f}}".format))
