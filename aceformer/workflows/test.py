"""Backtest a model with frozen weights."""

from dataclasses import replace

import numpy as np

from aceformer.compute.device import Device
from aceformer.compute.reference.engine import ReferenceEngine
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.health import examine
from aceformer.progress import Progress, part_of, silent, stretch
from aceformer.report.evidence import AttentionLayer, DenoisedWindow, RunInfo, TrainingCurve
from aceformer.workflows.assess import assess
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.learned import consulted
from aceformer.workflows.models import network_acts
from aceformer.workflows.outputs import TEST_FILES, protect_folder
from aceformer.workflows.periods import Chosen, Period, choose_periods, period_notices
from aceformer.workflows.request import Request
from aceformer.workflows.result import Assessment
from aceformer.workflows.scoring import input_ablation, score_symbol

FORECASTING = 0.8  # of a run's time, roughly; the rest is trading
EXAMINED_WINDOWS = 32
EXAMINED_WEIGHTS = 2**24  # attention weights of one layer at most, which long windows reach with fewer


def run(request: Request) -> Assessment:
    """`test`, with its files written if there is an `out`."""
    inputs, period = request.input_files(), request.run
    if request.out:
        protect_folder(inputs, request.out, TEST_FILES)
    models = request.models()
    request = request.with_strategy(models.horizon, models.first)
    ready, device = choose_periods(request.read(models.first), models, period.start, period.end), request.device()
    with request.console.stage("Testing") as progress:
        result = replace(run_test(*ready, device, progress), _inputs=inputs)
        if request.out:
            result.write(request.out)
    return result


def run_test(instruments: Instruments, chosen: Chosen, device: Device, progress: Progress = silent) -> Assessment:
    """Forecast each symbol's period with its model, and trade them all on one account."""
    scored, alone = {}, len(chosen) == 1
    policy, spans = instruments.terms.policy, {symbol: period.span for symbol, (_, period) in chosen.items()}
    asking = 0.4 if policy.learned else 0.25 if callable(policy.signal) else 0.0
    instruments = consulted(instruments, spans, device, stretch(progress, 0, asking))
    for done, (symbol, (model, period)) in enumerate(chosen.items()):
        within = part_of(stretch(progress, asking, FORECASTING), done, len(chosen), "" if alone else symbol)
        bars = instruments.bars[symbol]
        forecaster = Forecaster.fitted(model, bars, period.trained_bars, device)
        forecasts = forecaster.forecast(period.origins, within)
        run = describe_run(forecaster, forecasts, period, examined=alone)
        scored[symbol] = score_symbol(bars, forecasts, period.trained_bars, run)
    return assess(scored, instruments.terms, instruments.pairs, stretch(progress, FORECASTING, 1), instruments.notices)


def describe_run(forecaster: Forecaster, forecasts: Forecasts, period: Period, examined: bool = True) -> RunInfo:
    """What the report shows of the model itself, its attention only if `examined`. `forecasts` are its own."""
    model, bars, origins = forecaster.model, forecaster.bars, period.origins
    profile, training = model.instrument, model.training
    factors = profile.trust or training.factors
    raw, smoothed, denoised = forecaster.sampler.closes(forecaster.features, origins[-1], forecaster.device)
    return RunInfo(
        device=forecaster.device.name,
        settings={
            **model.settings.flat(),
            "inputs": profile.scaler.columns,
            "trained_until": model.last_time.isoformat(),
            "point_factor": factors[0],
            "scale_factor": factors[1],
            "model": model.name,
            "pretrained": model.is_pretrained,
            "started_from": training.base,
        },
        in_sample=period.in_sample,
        notices=period_notices(model, bars, period),
        corrects_range=network_acts(model)[1],
        inputs=input_ablation(forecaster, forecasts, origins),
        training=TrainingCurve(training.losses, training.validation_losses, training.best_epoch, 0, training.base),
        window=DenoisedWindow(raw, smoothed, denoised),
        attention=attention_layers(forecaster, origins) if examined else (),
    )


def attention_layers(forecaster: Forecaster, origins: np.ndarray) -> list[AttentionLayer]:
    """Each layer's weights on some of the origins. The kernels never store them, so the reference computes them."""
    model, shape = forecaster.model, forecaster.model.settings.shape
    per_window = shape.heads * max(shape.length**2, 4 * shape.steps * shape.history)
    count = min(EXAMINED_WINDOWS, len(origins), EXAMINED_WEIGHTS // per_window)
    if count < 2:
        return []
    chosen = origins[np.linspace(0, len(origins) - 1, count).astype(int)]
    engine = forecaster.engine(forecaster.sampler.layout, Device(None))
    assert isinstance(engine, ReferenceEngine)
    samples = forecaster.samples(chosen)
    layers, acts = [], any(network_acts(model))
    for name, maps in engine.attention_maps(samples).items():
        reads_history = name.endswith(".cross")  # its keys run from the newest bar back
        health = examine(name, maps[..., ::-1] if reads_history else maps)
        future_keys = 0 if reads_history else shape.steps
        notices = health.notices if acts else []  # untrained, no head reaches the output
        layers.append(AttentionLayer(name, health.weights, health.entropy, notices, future_keys))
    return layers
