"""What a study is given, how bars go through its stream, and the results that it ends with."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from aceformer.arguments import check_arguments
from aceformer.compute.device import Device
from aceformer.market.bars import Bars
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import PRETRAINED, Model
from aceformer.progress import Progress, silent
from aceformer.report.run import Rollback
from aceformer.trading.costs import Costs
from aceformer.trading.orders import quotes
from aceformer.trading.policy import Policy
from aceformer.workflows.assess import Assessment, assess
from aceformer.workflows.online.learning import Learning
from aceformer.workflows.online.signals import Signal, publish, signal_text
from aceformer.workflows.online.stream import OnlineStream
from aceformer.workflows.outputs import MODEL, ONLINE_FILES, SIGNAL, protect_inputs
from aceformer.workflows.periods import Period, period_of
from aceformer.workflows.test import describe_run


@dataclass(frozen=True)
class Study:
    model: Model
    device: Device
    costs: Costs
    policy: Policy
    learning: Learning

    def stream(self, past: Bars, progress: Progress = silent) -> OnlineStream:
        return OnlineStream(self.model, past, self.device, self.costs, self.policy, self.learning, progress)

    def stamp(self) -> dict[str, Any]:
        """What must be the same for a checkpoint to belong to this study."""
        # A run keeps its own copy of the pretrained model, and so outlives a release that ships another.
        model = PRETRAINED if self.model.is_pretrained else self.model.digest()
        options = asdict(self.learning) | asdict(self.costs) | asdict(self.policy)
        return {"model": model, "horizon": self.model.settings.shape.horizon, **options}


@dataclass(frozen=True)
class OnlineAssessment(Assessment):
    """An `Assessment` with the adapted model."""

    model: Model
    _signal: str = field(repr=False)

    def write(self, out_dir: Path | str) -> None:
        """Write the files of `Assessment.write`, model.safetensors and, for a finished run, signal.json."""
        check_arguments(self.write, locals())
        protect_inputs(self._inputs, Path(out_dir), ONLINE_FILES)
        self.model.save(Path(out_dir) / MODEL)
        if self._signal:
            publish(Path(out_dir) / SIGNAL, self._signal)
        super().write(out_dir)


def blocks(stream: OnlineStream, bars: Bars) -> Iterator[tuple[Bars, list[Signal]]]:
    """Put `bars`, which have the columns of the stream's past, through it: as many at once as it takes."""
    for first in range(0, len(bars), stream.block):
        block = bars.part(first, first + stream.block)
        yield block, stream.advance(quotes(block), block.table.to_numpy().take(stream.inputs, axis=1))


def both_forecasts(stream: OnlineStream, signals: Sequence[Signal]) -> np.ndarray:
    """[bars, 2, horizon, ·]: the `Forecasts.prices` of the stream's last `signals`, and then the frozen model's."""
    return np.stack([[signal._prices for signal in signals], stream.frozen_prices()], axis=1)


def replay(study: Study, bars: Bars, period: Period) -> OnlineAssessment:
    """A whole study in memory, with no checkpoint."""
    first, stop = period.origins[0], period.origins[-1] + 1
    study = replace(study, model=study.model.fitted(bars, period.trained_bars))
    stream, prices = study.stream(bars.part(0, first)), []
    for _, signals in blocks(stream, bars.part(first, stop)):
        prices.append(both_forecasts(stream, signals))
    stream.learn()
    signal = signal_text(signals[-1], study.model, bars.utc)
    return conclude(study, stream, bars, first, np.concatenate(prices), stream.rollbacks, signal)


def conclude(
    study: Study,
    stream: OnlineStream,
    bars: Bars,
    first: int,
    prices: np.ndarray,
    rollbacks: Sequence[Rollback],
    signal: str,
) -> OnlineAssessment:
    """Assess the forecasts made from bar number `first` on, which `prices` holds as `both_forecasts` gives them."""
    origins = first + np.arange(len(prices))
    own, frozen = (Forecasts.from_prices(bars, origins, each) for each in prices.swapaxes(0, 1))
    period, adapted = period_of(study.model, bars, origins), stream.adapted_model()
    run = describe_run(Forecaster(study.model, bars, study.device), frozen, period)
    online = {f"online_{name}": value for name, value in asdict(study.learning).items()}
    if learner := stream.learner:
        online |= {"online_updates": learner.state.step, "online_restarts": learner.restarts}
        online |= {"online_point_factor": learner.record.factor, "online_learner_leads": learner.leads}
    run = replace(run, command="study-online", settings={**run.settings, **online}, frozen=frozen, rollbacks=rollbacks)
    result = assess(bars, own, trained_bars=period.trained_bars, costs=study.costs, policy=study.policy, run=run)
    return OnlineAssessment(**vars(result), model=adapted, _signal=signal)
