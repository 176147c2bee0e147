"""What `predict` prints."""

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.model.forecasts import QUANTILE_COLUMNS
from aceformer.report.figures import last_bar_line, price_decimals
from aceformer.report.tables import TARGET, iso_times, records
from aceformer.report.terminal.basis import basis_line
from aceformer.report.terminal.plain import note, print_json, print_notices
from aceformer.workflows.predict import Prediction, Predictions

EXTREMES = ["low_q01", "low_q05", "low_q25", "low_q50", "high_q50", "high_q75", "high_q95", "high_q99"]


def print_predictions(result: Predictions, run: RunOptions) -> None:
    print_notices(result.notices)
    if not result.network_sets_range:
        note("Note: The range comes from the fitted seasonal volatility model, not from the transformer.")
    if run.json:
        utc = [own.bars.utc for own in result.symbols.values() for _ in range(own.forecasts.horizon)]
        print_json(records(result.table().drop(columns=TARGET), utc))
    else:
        echo(basis_line(result.basis))
        each = result.symbols.items()
        echo("\n\n".join(_text(symbol if result.several else own.bars.name, own) for symbol, own in each))


def _text(name: str, prediction: Prediction) -> str:
    bars, forecasts = prediction.bars, prediction.forecasts
    table, price = forecasts.to_frame(), f"{{:.{price_decimals(forecasts.close[0])}f}}".format
    last = last_bar_line(iso_times(forecasts.time, bars.utc)[0], price(forecasts.close[0]), bool(bars.unfinished))
    closes, extremes = (
        table[["step", *columns]].to_string(index=False, float_format=price)
        for columns in (["forecast", *QUANTILE_COLUMNS], EXTREMES)
    )
    return (
        f"{name}, {prediction.model.timeframe}: {last}\n{closes}\n\n"
        f"The lowest low and the highest high up to each step:\n{extremes}"
    )
