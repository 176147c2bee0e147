"""The commands as functions. `aceformer` itself exports them."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from aceformer.arguments import check_arguments, check_fields
from aceformer.compute.device import Device, open_device
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.market.options import ReadOptions
from aceformer.market.read import bars_from_frame, read_bars, read_symbols, symbols_from_frame
from aceformer.model.model import Model
from aceformer.model.settings import Settings
from aceformer.model.trainer import fit
from aceformer.trading.costs import Costs
from aceformer.trading.policy import Policy
from aceformer.trading.trader import check_account
from aceformer.workflows import predict as predicting
from aceformer.workflows.assess import Assessment
from aceformer.workflows.inputs import chosen_base, chosen_model, input_warnings, mismatches, read_for
from aceformer.workflows.instruments import gathered_warnings, name_data, read_instruments
from aceformer.workflows.online.learning import Learning
from aceformer.workflows.online.signals import Signal
from aceformer.workflows.online.single import Bar, BarReader, points_per_unit
from aceformer.workflows.online.study import OnlineAssessment, Study, replay
from aceformer.workflows.outputs import WALK_FORWARD_FILES, input_files, protect_inputs
from aceformer.workflows.periods import Time, forecast_period, training_sets
from aceformer.workflows.test import run_test
from aceformer.workflows.walk_forward.folds import Scheme
from aceformer.workflows.walk_forward.plan import make_plan, starting_model
from aceformer.workflows.walk_forward.result import WalkForward, assess_run
from aceformer.workflows.walk_forward.run import run_plan

Data: TypeAlias = pd.DataFrame | Path | str  # bars or ticks, with the time as the index or a column; or a file of them
ManyData: TypeAlias = Data | Sequence[Path | str] | Mapping[str, Data]
AnyModel: TypeAlias = Model | Path | str | None  # or its file; None with `pretrained=True`
Context = Mapping[str, pd.DataFrame]  # other instruments by name


def train(
    data: ManyData,
    *,
    until: Time | None = None,
    holdout: float | None = None,
    from_scratch: bool = False,
    base: AnyModel = None,
    reading: ReadOptions | None = None,
    context: Context | None = None,
    device: str | int | None = None,
    **settings: Any,
) -> Model:
    """Train on the bars up to `until`, or on all but the last share `holdout` (0.2).

    Several instruments, as a long table, a list of files or a mapping, give one general model. Training starts from
    the pretrained model, or from `base`, where the shape and the dates allow.
    `settings` are the model options of `aceformer train`, such as `window=30`, `epochs=10` or `denoise="none"`.
    """
    sources = name_data(data)
    check_arguments(train, locals())
    chosen, start = _settings(settings), chosen_base(base, from_scratch)
    instruments = _instruments(sources, reading or ReadOptions(), context)
    _warn(*gathered_warnings(instruments))
    model = fit(training_sets(list(instruments.values()), until, holdout), chosen, opened(device), start)
    _warn(*model.training.notes, *(input_warnings(model) if model.profile else ()))
    return model


def test(
    data: Data,
    model: AnyModel = None,
    *,
    pretrained: bool = False,
    horizon: int | None = None,
    start: Time | None = None,
    end: Time | None = None,
    costs: Costs | None = None,
    policy: Policy | None = None,
    reading: ReadOptions | None = None,
    context: Context | None = None,
    device: str | int | None = None,
) -> Assessment:
    """Backtest with frozen weights, from the bar after the model's last. Warnings are in the result's `summary`."""
    check_arguments(test, locals())
    (costs, policy), reading = _account(costs, policy), reading or ReadOptions()
    inputs, model = input_files([data], reading, model), chosen_model(model, pretrained, horizon)
    bars = read_for(model, reader(data, context), reading)
    period = forecast_period(model, bars, start, end)
    return replace(run_test(model, bars, period, opened(device), costs, policy), _inputs=inputs)


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from the test files that import it


def study_online(
    data: Data,
    model: AnyModel = None,
    *,
    pretrained: bool = False,
    horizon: int | None = None,
    start: Time | None = None,
    end: Time | None = None,
    learning_rate: float = Learning.learning_rate,
    update_every: int = Learning.update_every,
    buffer: int = Learning.buffer,
    costs: Costs | None = None,
    policy: Policy | None = None,
    reading: ReadOptions | None = None,
    context: Context | None = None,
    device: str | int | None = None,
) -> OnlineAssessment:
    """As `test`, but the model learns from each bar once its outcome is known. The result's `model` is the new one."""
    check_arguments(study_online, locals())
    learning, reading = Learning(learning_rate, update_every, buffer), reading or ReadOptions()
    inputs, model = input_files([data], reading, model), chosen_model(model, pretrained, horizon)
    bars = read_for(model, reader(data, context), reading)
    study = Study(model, opened(device), *_account(costs, policy), learning)
    return replace(replay(study, bars, forecast_period(model, bars, start, end)), _inputs=inputs)


class Stream:
    """`study_online` a bar at a time. `data` holds the bars so far, and `step` takes each one that closes later."""

    def __init__(
        self,
        data: Data,
        model: AnyModel = None,
        *,
        pretrained: bool = False,
        horizon: int | None = None,
        learning_rate: float = Learning.learning_rate,
        update_every: int = Learning.update_every,
        buffer: int = Learning.buffer,
        costs: Costs | None = None,
        policy: Policy | None = None,
        reading: ReadOptions | None = None,
        context: Context | None = None,
        device: str | int | None = None,
    ) -> None:
        check_arguments(Stream.__init__, locals())
        learning, model, reading = (
            Learning(learning_rate, update_every, buffer),
            chosen_model(model, pretrained, horizon),
            reading or ReadOptions(),
        )
        past = read_for(model, reader(data, context), reading)
        model = model.fitted(past, len(past))
        _warn(*past.warnings, *mismatches(model, past, len(past)))
        if past.table.index[-1] < model.last_time:
            _warn(f"IN-SAMPLE: the model was trained on later bars than these, up to {model.last_time}.")
        self._reader = BarReader(
            past, model.instrument.scaler.columns, points_per_unit(past, reader(data, None), reading)
        )
        self._stream = Study(model, opened(device), *_account(costs, policy), learning).stream(past)

    def step(self, bar: Bar) -> Signal:
        """Take a closed bar, and give the forecast at its close with the order for the next open."""
        quote, values = self._reader.read(bar)
        self.learn()
        _warn(*self._stream.calendar_end.warnings(quote.time))
        return self._stream.advance([quote], values)[0]

    def learn(self) -> None:
        """Learn from the last bar now, while there is time. Otherwise the next `step` does it, to the same effect."""
        self._stream.learn()
        while self._stream.rollbacks:
            undone = self._stream.rollbacks.pop()
            _warn(f"The update at {undone.time} was rolled back. {undone.reason}")

    @property
    def model(self) -> Model:
        """The model as adapted so far."""
        return self._stream.adapted_model()


def predict(
    data: Data,
    model: AnyModel = None,
    *,
    pretrained: bool = False,
    horizon: int | None = None,
    reading: ReadOptions | None = None,
    context: Context | None = None,
    device: str | int | None = None,
) -> pd.DataFrame:
    """The forecast at the last bar's close: a row for each step, with the columns of forecasts.csv."""
    check_arguments(predict, locals())
    model = chosen_model(model, pretrained, horizon)
    bars = read_for(model, reader(data, context), reading or ReadOptions())
    forecasts, remarks = predicting.predict(model.fitted(bars, len(bars)), bars, opened(device))
    _warn(*remarks)
    return forecasts.to_frame()


def walk_forward(
    data: ManyData,
    *,
    folds: int = Scheme.folds,
    seeds: int = Scheme.seeds,
    rolling: bool = False,
    holdout: float | None = None,
    start: Time | None = None,
    end: Time | None = None,
    pretrained: bool = False,
    from_scratch: bool = False,
    base: AnyModel = None,
    out: Path | str | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    costs: Costs | None = None,
    policy: Policy | None = None,
    reading: ReadOptions | None = None,
    context: Context | None = None,
    device: str | int | None = None,
    **settings: Any,
) -> WalkForward:
    """Retrain and test over folds and seeds, on one symbol, a list of files, or a mapping from symbols to their data.

    With `out`, finished jobs are kept there for `resume`, and the results are written there. A job that fails draws a
    warning and is listed in the result's `summary["failures"]`. `settings` are as for `train`.
    """
    sources = name_data(data)
    check_arguments(walk_forward, locals())
    scheme, chosen = Scheme(folds, seeds, rolling, holdout), _settings(settings)
    (costs, policy), reading = _account(costs, policy), reading or ReadOptions()
    inputs = input_files(sources.values(), reading, base)
    if out is not None:
        protect_inputs(inputs, Path(out), WALK_FORWARD_FILES)
    model = starting_model(chosen, pretrained, from_scratch, base)
    plan = make_plan(_instruments(sources, reading, context), scheme, chosen, start, end, model, trains=not pretrained)
    if scheduler is None:
        opened(device)
    outcomes = run_plan(plan, device=device, scheduler=scheduler, out=None if out is None else Path(out), resume=resume)
    _warn(*(f"Failed: {failure}" for failure in outcomes.failures))
    result = replace(assess_run(plan, outcomes, costs, policy), _inputs=inputs)
    if out is not None:
        result.write(out)
    return result


def load_model(path: Path | str) -> Model:
    """Read a file that `aceformer train` or `Model.save` wrote."""
    check_arguments(load_model, locals())
    return Model.load(path)


def reader(data: Data, context: Context | None, many: bool = False) -> Callable[[ReadOptions], Any]:
    """Gives `Bars` or, if `many`, a dictionary of them by symbol."""
    if isinstance(data, pd.DataFrame):
        return lambda options: (symbols_from_frame if many else bars_from_frame)(data, options, context)
    if not isinstance(data, Path | str):
        raise AceformerError(f"The data must be a DataFrame or a file's path, not a {type(data).__name__}.")
    if context:
        raise AceformerError("`context` goes with a DataFrame. With a file, give `reading=ReadOptions(context=...)`.")
    return lambda options: (read_symbols if many else read_bars)(data, options)


def _instruments(sources: Mapping[str, Data], reading: ReadOptions, context: Context | None) -> dict[str, Bars]:
    return read_instruments(sources, lambda source: reader(source, context, many=True)(reading))


def opened(choice: str | int | None) -> Device:
    device = open_device(choice)
    if device.notice:
        warnings.warn(device.notice, stacklevel=3)
    return device


def _settings(given: Mapping[str, Any]) -> Settings:
    settings = Settings.of(**given)
    check_fields(settings)
    settings.check_size()
    return settings


def _account(costs: Costs | None, policy: Policy | None) -> tuple[Costs, Policy]:
    account = costs or Costs(), policy or Policy()
    check_account(*account)
    return account


def _warn(*messages: str) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
