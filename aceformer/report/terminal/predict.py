"""What `predict` prints."""

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.errors import listed
from aceformer.model.forecasts import QUANTILE_COLUMNS
from aceformer.report.basis import basis_line
from aceformer.report.figures import last_bar_line, price_decimals
from aceformer.report.tables import csv_parts, iso_times, records
from aceformer.report.terminal.outlook import print_outlook
from aceformer.report.terminal.plain import note, print_json, print_notices
from aceformer.workflows.predict import Prediction, Predictions

EXTREMES = ["low_q01", "low_q05", "low_q25", "low_q50", "high_q50", "high_q75", "high_q95", "high_q99"]


def print_predictions(result: Predictions, run: RunOptions) -> None:
    print_notices(result.notices, run.verbose or run.json)
    if not result.network_sets_range:
        note("Note: The range comes from the fitted seasonal volatility model, not from the transformer.")
    if run.json:
        table, clocks = result.table(), result.clocks
        print_json(records(table, clocks if isinstance(clocks, bool) else table["symbol"].map(clocks)))
    elif result.simulated or result.over_period:
        _print_long(result, run)
    else:
        (_print_full if run.verbose else print_outlook)(result)
        if run.out:
            echo(f"Wrote {run.out}.")


def _print_full(result: Predictions) -> None:
    echo(basis_line(result.basis))
    each = result.symbols.items()
    echo("\n\n".join(_text(symbol if result.several else own.bars.name, own) for symbol, own in each))


def _print_long(result: Predictions, run: RunOptions) -> None:
    """What was written to --out. Without that, the table itself as CSV, for a pipe."""
    if not run.out:
        for part in csv_parts(result.table(), result.clocks):
            echo(bytes(part).decode(), nl=False)
        return
    echo(basis_line(result.basis))
    each = [own.forecasts for own in result.symbols.values()]
    symbols = listed(list(result.symbols))
    if result.simulated:
        count = len(next(iter(result.simulated.values())))
        echo(f"Wrote {run.out}: {count:,} simulated paths of {symbols}, up to step {each[0].horizon}.")
    else:
        first, last = iso_times([min(own.time[0] for own in each), max(own.time[-1] for own in each)], False)
        echo(f"Wrote {run.out}: {sum(map(len, each)):,} forecasts of {symbols}, made from {first} to {last}.")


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
