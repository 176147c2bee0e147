"""Forecast past the last bar."""

import numpy as np

from aceformer.compute.device import Device
from aceformer.market.bars import Bars
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import Model
from aceformer.workflows.inputs import CalendarEnd, mismatches


def predict(model: Model, bars: Bars, device: Device) -> tuple[Forecasts, list[str]]:
    """The forecast at the last bar's close, and warnings. The model has been `fitted` to the bars."""
    last = len(bars) - 1
    forecasts = Forecaster(model, bars, device).forecast(np.array([last]))
    warnings = [*bars.warnings, *mismatches(model, bars, last)]
    warnings += CalendarEnd(bars, forecasts.horizon).warnings(forecasts.time[0])
    if bars.table.index[last] < model.last_time:
        warnings.append(f"IN-SAMPLE: the model was trained on bars after this one, up to {model.last_time}.")
    return forecasts, warnings
