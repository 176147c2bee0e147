"""`predict`: the forecast past the last bar or at every bar of a period, or simulated paths, of one symbol or many."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.engine import GraphEngine, State
from aceformer.config.commands import Simulating, Time
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.model.alignment import aligned
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import Model
from aceformer.model.paths import MEMORY, PATHS, PastBars, PathInputs, Paths, simulate
from aceformer.model.sampler import Features
from aceformer.model.tails import LOOKBACK
from aceformer.notices import Code, Notice, by_symbol
from aceformer.parallel import Workers, spare_cores
from aceformer.progress import Progress, part_of, silent
from aceformer.report.notices import say
from aceformer.report.tables import forecast_table, marked, write_parquet, write_table
from aceformer.trading.terms import Terms
from aceformer.workflows.instruments import reading_notices
from aceformer.workflows.models import Basis, CalendarEnd, Models, mismatches, network_acts
from aceformer.workflows.outputs import PAGE_SUFFIXES, is_page, protect_output
from aceformer.workflows.periods import period_notices, periods_of
from aceformer.workflows.request import Request

MANY_SYMBOLS = 150  # so many are worth the start of other processes to fit them
AT_ONCE = 4  # symbols in a call to one, which idles between calls
SUFFIXES = (".csv", ".parquet", *PAGE_SUFFIXES)  # of --out

Fitted = tuple[Model, Features, PastBars | None] | AceformerError


@dataclass(frozen=True)
class Prediction:
    """One symbol's."""

    bars: Bars  # the closed ones, of which the last is carried on to the newest price
    model: Model  # fitted to them
    forecasts: Forecasts  # at the last bar's close, or at each of a period
    path_inputs: PathInputs | None = None  # if `simulating` was asked for


@dataclass(frozen=True)
class Predictions:
    symbols: dict[str, Prediction]
    several: bool  # more than one symbol was given, though some may be left out
    notices: list[Notice]
    basis: Basis
    over_period: bool = False  # there is a forecast at every bar of one
    in_sample: bool = False  # that period begins among the dates that the model learnt from
    simulated: Mapping[str, Paths] | None = None  # what --paths asked for

    @property
    def network_sets_range(self) -> bool:
        """For any symbol. If not, the ranges are the seasonal model's alone."""
        return any(network_acts(own.model)[1] for own in self.symbols.values())

    @property
    def clocks(self) -> dict[str, bool] | bool:
        """Whether the table's times are UTC: by symbol, where that differs."""
        clocks = {symbol: own.bars.utc for symbol, own in self.symbols.items()}
        return clocks if len(set(clocks.values())) > 1 else all(clocks.values())

    def paths(self, symbol: str) -> Paths:
        """One symbol's on its own, which are the same whatever others there are."""
        return self.joint_paths([symbol])[symbol]

    def joint_paths(
        self, symbols: Iterable[str], count: int = PATHS, seed: int = 0, terms: Terms | None = None
    ) -> dict[str, Paths]:
        """Those of these symbols, moving together. The `terms` give the clocks of bars without offsets.

        Their `moments` are on the account's clock: UTC if any has offsets. Their `times` stay on their own.
        """
        inputs = {symbol: own for symbol in symbols if (own := self.symbols[symbol].path_inputs)}
        assert inputs, "`predict` was not `simulating`"
        terms, utc = terms or Terms(), [symbol for symbol in inputs if self.symbols[symbol].bars.utc]
        clocks = {symbol: terms.of(symbol).clock for symbol in inputs} | dict.fromkeys(utc, "UTC")
        shared = "UTC" if utc else next(filter(None, clocks.values()), "UTC")
        paths = simulate(aligned(inputs, clocks, shared), count, seed)
        return {symbol: replace(own, times=inputs[symbol].times[1:].view("M8[ns]")) for symbol, own in paths.items()}

    def table(self) -> pd.DataFrame:
        """The columns of forecasts.csv, or the simulated bars."""
        if self.simulated:
            tables = {symbol: paths.to_frame() for symbol, paths in self.simulated.items()}
            return pd.concat(tables, names=["symbol"]).reset_index(level=0).reset_index(drop=True)
        made = [
            forecast_table(own.bars, own.forecasts, **{"symbol": symbol} if self.several else {})
            for symbol, own in self.symbols.items()
        ]
        return marked(pd.concat(made, ignore_index=True), self.in_sample)

    def write(self, path: Path) -> None:
        """In the form that its suffix names."""
        if path.suffix.lower() == ".parquet":
            write_parquet(path, self.table(), self.clocks is True)
        else:
            write_table(path, self.table(), self.clocks)


def run(request: Request) -> Predictions:
    """`predict`, with its table written if there is an `out`."""
    request = request.changed(signal=None)
    start, end, wanted = request.run.start, request.run.end, request.config[Simulating]
    over_period = start is not None or end is not None
    if wanted.paths and over_period:
        raise AceformerError("--paths start at the last bar, so they do not go with --from or --to. Leave those out.")
    if request.out:
        protect_output(request.input_files(), request.out, SUFFIXES)
        if is_page(request.out) and (over_period or wanted.paths):
            raise AceformerError("A page does not go with --from, --to or --paths. Give --out a .csv or .parquet.")
    models = request.models()
    instruments, device = request.read(models.first), request.device()
    with request.console.stage("Forecasting") as progress:
        if over_period:
            found = predict_period(instruments.bars, models, start, end, device, progress)
        else:
            found = predict(instruments.bars, models, device, progress, set(instruments.bars) if wanted.paths else ())
        found = replace(found, basis=Basis(models.name, instruments.ages()))
        if wanted.paths:
            found = _with_paths(found, wanted.paths, wanted.seed, instruments.terms)
        if request.out and not is_page(request.out):
            found.write(request.out)
    return found


def predict_period(
    instruments: Mapping[str, Bars],
    models: Models,
    start: Time | None,
    end: Time | None,
    device: Device,
    progress: Progress = silent,
) -> Predictions:
    """The forecasts that `test` makes, from `start` to `end`."""
    chosen, notices = periods_of(instruments, models, start, end, traded=False)
    predictions, own_notices, several = {}, {}, len(instruments) > 1
    for done, (symbol, (model, period)) in enumerate(chosen.items()):
        bars = instruments[symbol]
        forecaster = Forecaster.fitted(model, bars, period.trained_bars, device)
        forecasts = forecaster.forecast(period.origins, part_of(progress, done, len(chosen), symbol if several else ""))
        predictions[symbol] = Prediction(bars, forecaster.model, forecasts)
        own_notices[symbol] = period_notices(forecaster.model, bars, period)
    if in_sample := any(period.in_sample for _, period in chosen.values()):
        notices.insert(0, Notice(Code.IN_SAMPLE))
    notices += [*reading_notices(instruments), *by_symbol(own_notices)]
    basis = Basis(models.name, {symbol: bars.age() for symbol, bars in instruments.items()})
    return Predictions(predictions, several, notices, basis, over_period=True, in_sample=in_sample)


def predict(
    instruments: Mapping[str, Bars],
    models: Models,
    device: Device,
    progress: Progress = silent,
    simulating: Container[str] = (),
    shared: Workers | None = None,
) -> Predictions:
    """At the last bar. Of several symbols, one that its model refuses is left out.

    Those in `simulating` are made ready for paths. A caller with more work for other processes gives its own, `shared`.
    """
    predictions, errors = {}, {}
    engines: dict[
        tuple[str, ...], GraphEngine
    ] = {}  # by the network's extras: to make one takes longer than to forecast
    loaded: dict[tuple[str, ...], Sequence[float]] = {}  # the factors in each one's weights
    with nullcontext(shared) if shared else workers_for(len(instruments)) as workers:
        items = list(instruments.items())
        groups = (items[first : first + AT_ONCE] for first in range(0, len(items), AT_ONCE))
        fits = chain.from_iterable(workers.map(partial(_all_fitted, models, simulating), groups))
        for done, ((symbol, bars), found) in enumerate(zip(items, fits, strict=True)):
            progress(done / len(instruments))
            if isinstance(found, AceformerError):
                errors[symbol] = found
                continue
            model, features, past = found
            forecaster = Forecaster(model, bars, device, features)
            if model.extras not in engines or models.folder or model.settings.shape.history:
                engines[model.extras] = forecaster.frozen
            elif loaded[model.extras] != model.instrument.factors:
                engines[model.extras].load(State.fresh(model.trusted_weights()))
            loaded[model.extras] = model.instrument.factors
            forecaster.frozen = engines[model.extras]
            forecasts = forecaster.forecast(np.array([len(bars) - 1]))
            path_inputs = PathInputs.of(forecaster, forecasts, past) if past else None
            predictions[symbol] = _at_newest_price(Prediction(bars, model, forecasts, path_inputs))
    if not predictions:
        raise next(iter(errors.values()))
    notices = []
    if errors:
        notices.append(Notice(Code.SYMBOLS_LEFT_OUT, symbols=list(errors), error=str(next(iter(errors.values())))))
    notices += reading_notices(instruments)
    notices += by_symbol({symbol: _notices(own.model, instruments[symbol]) for symbol, own in predictions.items()})
    basis = Basis(models.name, {symbol: bars.age() for symbol, bars in instruments.items()})
    return Predictions(predictions, len(instruments) > 1, notices, basis)


def workers_for(symbols: int) -> Workers:
    return Workers(spare_cores() * (symbols >= MANY_SYMBOLS))


def _with_paths(found: Predictions, count: int, seed: int, terms: Terms) -> Predictions:
    wicks = {
        symbol: [] if {"high", "low"} <= set(own.bars.table) else [Notice(Code.WICKS_ESTIMATED)]
        for symbol, own in found.symbols.items()
    }
    simulated = found.joint_paths(found.symbols, count, seed, terms)
    return replace(found, simulated=simulated, notices=[*found.notices, *by_symbol(wicks)])


def _at_newest_price(closed: Prediction) -> Prediction:
    """An unfinished bar moves the forecast, and leaves its width as it is."""
    if not (unfinished := closed.bars.unfinished):
        return closed
    table, price = closed.bars.table.copy(), unfinished.price
    for name, carried in (("high", max), ("low", min), ("close", lambda _, newest: newest)):
        if name in table:
            table.loc[table.index[-1], name] = carried(table[name].iloc[-1], price)
    bars, prices = replace(closed.bars, table=table), closed.forecasts.prices * price / closed.forecasts.close[0]
    forecasts = Forecasts.from_prices(bars, np.array([len(bars) - 1]), prices)
    return Prediction(bars, closed.model, forecasts, closed.path_inputs and replace(closed.path_inputs, start=price))


def _all_fitted(models: Models, simulating: Container[str], instruments: Sequence[tuple[str, Bars]]) -> list[Fitted]:
    """All that needs no device, so that another process can do it."""
    return [_fitted(models, symbol in simulating, symbol, bars) for symbol, bars in instruments]


def _fitted(models: Models, simulating: bool, symbol: str, bars: Bars) -> Fitted:
    if bars.doubt:
        return AceformerError(say(bars.doubt.about(bars.name)))
    try:
        forecaster = Forecaster.fitted(models.of(symbol), bars, len(bars), Device(None))
    except AceformerError as error:
        return error
    model, features, shape = forecaster.model, forecaster.features, forecaster.model.settings.shape
    first = max(len(bars) - shape.window - LOOKBACK, 0)
    past = PastBars.of(forecaster, len(bars) - MEMORY) if simulating else None
    return model, features if model.format == 1 or shape.history else features.since(first), past


def _notices(model: Model, bars: Bars) -> list[Notice]:
    notices, last = mismatches(model, bars, len(bars) - 1), bars.table.index[-1]
    if bars.events is not None:
        notices += CalendarEnd(bars, model.settings.shape.horizon).notices(last.value)
    if last < model.last_time:
        notices.append(Notice(Code.FORECAST_IN_SAMPLE, last_time=str(model.last_time)))
    return notices
