"""A job trains one model and forecasts one fold. It carries its own bars, so it runs anywhere, with no shared disk."""

import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from aceformer.compute.device import open_device
from aceformer.errors import AceformerError
from aceformer.files import write_atomically
from aceformer.market.bars import Bars
from aceformer.model import container
from aceformer.model.checkpoint import fingerprint
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.settings import Settings
from aceformer.model.trainer import Progress, fit
from aceformer.version import __version__
from aceformer.workflows.outputs import JOBS_NOTE
from aceformer.workflows.walk_forward.folds import Fold

KIND = "walk-forward job"
FORMAT = 1

_device_lock = threading.Lock()  # a worker with several threads still has one device


@dataclass(frozen=True)
class Job:
    symbol: str
    fold: Fold
    settings: Settings
    bars: Bars = field(repr=False)  # from the fold's first training bar to its last origin, and none later
    version: str = __version__

    @classmethod
    def of(cls, symbol: str, bars: Bars, fold: Fold, settings: Settings) -> "Job":
        return cls(symbol, fold, settings, replace(bars, table=bars.table.iloc[fold.first : fold.stop]))

    @property
    def trained_bars(self) -> int:
        return self.fold.trained - self.fold.first

    @property
    def origins(self) -> np.ndarray:
        return np.arange(self.fold.start, self.fold.stop) - self.fold.first

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the result, apart from the device."""
        facts = [fingerprint(self.bars, self.settings), self.bars.timeframe, self.trained_bars, self.origins[0]]
        return hashlib.sha256(json.dumps([*facts, self.version], default=str).encode()).hexdigest()[:32]

    def failed(self, reason: str) -> "Failure":
        return Failure(self.symbol, self.fold.number, int(self.settings.seed), reason)


@dataclass(frozen=True)
class Finished:
    forecast: np.ndarray  # [origins, horizon] prices
    quantiles: np.ndarray  # [origins, horizon, levels]
    best_epoch: int  # 0 if the untrained network was kept
    device: str
    notice: str | None  # the device's

    def table(self, bars: Bars, fold: Fold) -> Forecasts:
        """With the outcomes, which the job never saw. `bars` are all of the symbol's."""
        origins = np.arange(fold.start, fold.stop)
        blank = Forecasts.from_returns(bars, origins, np.zeros_like(self.forecast), np.zeros_like(self.quantiles))
        return replace(blank, forecast=self.forecast, quantiles=self.quantiles)


@dataclass(frozen=True)
class Failure:
    """Of a job or, without a fold and a seed, of a whole symbol."""

    symbol: str
    fold: int | None
    seed: int | None
    reason: str

    def __str__(self) -> str:
        job = "" if self.fold is None else f", fold {self.fold}, seed {self.seed}"
        return f"{self.symbol}{job}: {self.reason}"


def run_job(job: Job, device: str | int | None = None, progress: Progress | None = None) -> Finished | Failure:
    """Whatever goes wrong comes back as a `Failure`, so that the other jobs go on."""
    try:
        with _device_lock:
            return _train_and_forecast(job, device, progress)
    except Exception as error:
        return job.failed(str(error) if isinstance(error, AceformerError) else f"{type(error).__name__}: {error}")


def _train_and_forecast(job: Job, choice: str | int | None, progress: Progress | None) -> Finished:
    if job.version != __version__:
        raise AceformerError(f"The worker has aceformer {__version__}. Install {job.version} there too.")
    device = open_device(choice)
    model = fit(replace(job.bars, table=job.bars.table.iloc[: job.trained_bars]), job.settings, device, progress)
    made = Forecaster(model, job.bars, device).forecast(job.origins)
    return Finished(made.forecast, made.quantiles, model.training.best_epoch, device.name, device.notice)


@dataclass(frozen=True)
class Shelf:
    """A folder of finished jobs, each under its key."""

    folder: Path

    def put(self, job: Job, done: Finished) -> None:
        header = {"best_epoch": done.best_epoch, "device": done.device, "notice": done.notice}
        arrays = {"forecast": done.forecast, "quantiles": done.quantiles}
        write_atomically(self._path(job), container.pack(KIND, FORMAT, header, arrays))

    def get(self, job: Job) -> Finished | None:
        """None if the file is absent or damaged: either way the job must run again."""
        try:
            header, arrays = container.read(self._path(job), KIND, FORMAT)
        except AceformerError:
            return None
        return Finished(arrays["forecast"], arrays["quantiles"], **header)

    def check(self) -> None:
        """Find out before the work, not after, that the folder cannot be written."""
        write_atomically(self.folder / JOBS_NOTE, "Finished jobs, for --resume. They are safe to delete.\n")

    def _path(self, job: Job) -> Path:
        return self.folder / f"{job.key}.safetensors"


Notify = Callable[[str], None]  # a line for the user, while the work goes on
