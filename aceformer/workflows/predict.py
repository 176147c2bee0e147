"""`predict`: the forecast past the last bar, of one symbol or many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.engine import GraphEngine, State
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import Model
from aceformer.model.sampler import Features
from aceformer.model.tails import LOOKBACK
from aceformer.notices import Code, Notice, by_symbol
from aceformer.parallel import Workers, spare_cores
from aceformer.progress import Progress, silent
from aceformer.report.notices import say
from aceformer.report.tables import forecast_table
from aceformer.workflows.instruments import reading_notices
from aceformer.workflows.models import Basis, CalendarEnd, Models, mismatches, network_acts
from aceformer.workflows.request import Request

MANY_SYMBOLS = 150  # so many are worth the start of other processes to fit them
AT_ONCE = 4  # symbols in a call to one, which idles between calls

Fitted = tuple[Model, Features] | AceformerError


@dataclass(frozen=True)
class Prediction:
    """One symbol's."""

    bars: Bars  # the closed ones, of which the last is carried on to the newest price
    model: Model  # fitted to them
    forecasts: Forecasts  # at the last bar's close


@dataclass(frozen=True)
class Predictions:
    symbols: dict[str, Prediction]
    several: bool  # more than one symbol was given, though some may be left out
    notices: list[Notice]
    basis: Basis

    @property
    def network_sets_range(self) -> bool:
        """For any symbol. If not, the ranges are the seasonal model's alone."""
        return any(network_acts(own.model)[1] for own in self.symbols.values())

    def table(self) -> pd.DataFrame:
        """The columns of forecasts.csv."""
        tables = [
            forecast_table(own.bars, own.forecasts, **{"symbol": symbol} if self.several else {})
            for symbol, own in self.symbols.items()
        ]
        return pd.concat(tables, ignore_index=True)


def run(request: Request) -> Predictions:
    """`predict`."""
    request = request.changed(signal=None)
    models = request.models()
    instruments, device = request.read(models.first), request.device()
    with request.console.stage("Forecasting") as progress:
        found = predict(instruments.bars, models, device, progress)
    return replace(found, basis=Basis(models.name, instruments.ages()))


def predict(
    instruments: Mapping[str, Bars], models: Models, device: Device, progress: Progress = silent
) -> Predictions:
    """One of several symbols that its model cannot take is left out."""
    predictions, errors = {}, {}
    engines: dict[
        tuple[str, ...], GraphEngine
    ] = {}  # by the network's extras: to make one takes longer than to forecast
    loaded: dict[tuple[str, ...], Sequence[float]] = {}  # the factors in each one's weights
    with Workers(spare_cores() * (len(instruments) >= MANY_SYMBOLS)) as workers:
        items = list(instruments.items())
        groups = (items[first : first + AT_ONCE] for first in range(0, len(items), AT_ONCE))
        fits = chain.from_iterable(workers.map(partial(_all_fitted, models), groups))
        for done, ((symbol, bars), found) in enumerate(zip(items, fits, strict=True)):
            progress(done / len(instruments))
            if isinstance(found, AceformerError):
                errors[symbol] = found
                continue
            model, features = found
            forecaster = Forecaster(model, bars, device, features)
            if model.extras not in engines or models.folder or model.settings.shape.history:
                engines[model.extras] = forecaster.frozen
            elif loaded[model.extras] != model.instrument.factors:
                engines[model.extras].load(State.fresh(model.trusted_weights()))
            loaded[model.extras] = model.instrument.factors
            forecaster.frozen = engines[model.extras]
            forecasts = forecaster.forecast(np.array([len(bars) - 1]))
            predictions[symbol] = _at_newest_price(Prediction(bars, model, forecasts))
    if not predictions:
        raise next(iter(errors.values()))
    notices = []
    if errors:
        notices.append(Notice(Code.SYMBOLS_LEFT_OUT, symbols=list(errors), error=str(next(iter(errors.values())))))
    notices += reading_notices(instruments)
    notices += by_symbol({symbol: _notices(own.model, instruments[symbol]) for symbol, own in predictions.items()})
    basis = Basis(models.name, {symbol: bars.age() for symbol, bars in instruments.items()})
    return Predictions(predictions, len(instruments) > 1, notices, basis)


def _at_newest_price(closed: Prediction) -> Prediction:
    """An unfinished bar moves the forecast, and leaves its width as it is."""
    if not (unfinished := closed.bars.unfinished):
        return closed
    table, price = closed.bars.table.copy(), unfinished.price
    for name, carried in (("high", max), ("low", min), ("close", lambda _, newest: newest)):
        if name in table:
            table.loc[table.index[-1], name] = carried(table[name].iloc[-1], price)
    bars, prices = replace(closed.bars, table=table), closed.forecasts.prices * price / closed.forecasts.close[0]
    return Prediction(bars, closed.model, Forecasts.from_prices(bars, np.array([len(bars) - 1]), prices))


def _all_fitted(models: Models, instruments: Sequence[tuple[str, Bars]]) -> list[Fitted]:
    """All that needs no device, so that another process can do it."""
    return [_fitted(models, symbol, bars) for symbol, bars in instruments]


def _fitted(models: Models, symbol: str, bars: Bars) -> Fitted:
    if bars.doubt:
        return AceformerError(say(bars.doubt.about(bars.name)))
    try:
        forecaster = Forecaster.fitted(models.of(symbol), bars, len(bars), Device(None))
    except AceformerError as error:
        return error
    model, features, shape = forecaster.model, forecaster.features, forecaster.model.settings.shape
    first = max(len(bars) - shape.window - LOOKBACK, 0)
    return model, features if model.format == 1 or shape.history else features.since(first)


def _notices(model: Model, bars: Bars) -> list[Notice]:
    notices, last = mismatches(model, bars, len(bars) - 1), bars.table.index[-1]
    if bars.events is not None:
        notices += CalendarEnd(bars, model.settings.shape.horizon).notices(last.value)
    if last < model.last_time:
        notices.append(Notice(Code.FORECAST_IN_SAMPLE, last_time=str(model.last_time)))
    return notices
