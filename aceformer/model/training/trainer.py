"""Offline training: epochs over the earlier bars, with the later ones choosing which weights to keep."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.engine import EngineConfig, GraphEngine, Samples, State
from aceformer.config.model import Settings
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.market.timeframe import length_name
from aceformer.model import head
from aceformer.model.model import FORMAT, Model, Training
from aceformer.model.profile import Trust
from aceformer.model.training.checkpoint import Checkpoint, fingerprint
from aceformer.model.training.dataset import Dataset, bars_before, cut_time
from aceformer.model.training.validation import FROM_BASE, FROM_SCRATCH, ONE_LOOK, Judgement, Thresholds, Validation
from aceformer.notices import Code, Notice
from aceformer.parallel import spare_cores
from aceformer.progress import Progress, silent

SAMPLE_BYTES = 2**29  # at most, of samples that stay on the device because every epoch has the same
SHARD_BYTES = 2**26  # otherwise they are built so many at a time
VALIDATION_BYTES = 2**28  # of the samples that judge each epoch
CONFIRMING_WINDOWS = 80_000  # of each time frame, judged once at the end: a thin direction shows only in so many
DEFAULT_STEPS = 3000  # without --epochs: as many epochs as make these steps,
DEFAULT_EPOCHS = (2, 60)  # within these bounds
PATIENCE_STEPS = 600  # stop after so many steps, and two epochs, without a larger gain on the validation bars
WARM_UP_STEPS = 50
STRIDE = 10  # steps between updates of the averaged weights
AVERAGE_DECAY = 0.9  # per update; in a long run, the average reaches back over a quarter of an epoch
FREE = ("horizon", "padding", "dropout")  # of the shape: the weights mean the same whatever these are
DIVERGED = 100  # times the starting network's loss


class Shard(NamedTuple):
    """As much of an epoch as the device holds at once."""

    picks: np.ndarray  # of the samples to store there, unless they are resident
    batches: np.ndarray  # [steps, batch] the samples' places


def fit(
    instruments: Sequence[Bars],
    settings: Settings,
    device: Device,
    base: Model | None = None,
    progress: Progress = silent,
    checkpoint: Path | None = None,
    resume: bool = False,
    prepare: Callable[[Sequence[Bars], Settings, Device, Progress], Dataset] = Dataset,
) -> Model:
    """Train on all the bars, from the weights of `base` where that is sound. One instrument gives a model with its
    profile, and several give a general one. A `checkpoint` is written after each epoch, and `resume` goes on from it.
    """
    if len(instruments) > 1 and not any(map(len, instruments)):
        raise AceformerError("No instrument has any bars to train on. Give a later --until, or a smaller --holdout.")
    last_time = _last_time(instruments, settings)
    base, notices = usable_base(base, settings, last_time)
    if base:
        settings, last_time = settings.changed(padding=base.settings.shape.steps), max(last_time, base.last_time)
    stamp = fingerprint(instruments, settings, base)
    saved = Checkpoint.read(checkpoint, stamp) if resume and checkpoint and checkpoint.exists() else None
    dataset = prepare(instruments, settings, device, progress)
    if dataset.left_out:
        notices.append(Notice(Code.LEFT_OUT_OF_TRAINING, names=dataset.left_out, cut=str(dataset.cut)))
    if base and dataset.validation_start <= base.last_time:
        notices.append(Notice(Code.BASE_SAW_VALIDATION, base=base.name))

    trainer = Trainer(dataset, base, progress)
    run = saved or trainer.start
    with trainer.host:
        while not trainer.is_finished(run.record):
            run = trainer.run_epoch(run)
            if checkpoint:
                run.write(checkpoint, stamp)
        record = trainer.confirmed(run)
    profile = None if dataset.pooled else dataset.sampler.profile.trusting(Trust(*record.factors))
    return Model(settings, run.best, record, last_time, instruments[0].extras, profile, notices=tuple(notices))


def usable_base(base: Model | None, settings: Settings, last_time: pd.Timestamp) -> tuple[Model | None, list[Notice]]:
    """The base, if training on bars up to `last_time` may start from it. Otherwise None, and a notice of why."""
    if base is None:
        return None, []
    if base.format < FORMAT:
        raise AceformerError(f"--base {base.name} holds an older network. Give a newer model, or leave the option out.")
    if differences := _differences(base.settings, settings):
        if not base.is_pretrained:
            raise AceformerError(f"--base {base.name} has another shape. Give {', '.join(differences)}, as it has.")
        return None, [Notice(Code.BASE_OF_OTHER_SHAPE, base=base.name, options=differences)]
    if last_time.date() < base.last_time.date():
        return None, [Notice(Code.BASE_SAW_LATER_BARS, base=base.name, until=str(base.last_time.date()))]
    return base, []


def _differences(base: Settings, given: Settings) -> list[str]:
    """The options that `given` must have to share the base's weights."""
    wanted, own = (asdict(each.shape) | {"smooth": each.smooth, "denoise": each.denoise} for each in (base, given))
    for shape in (wanted, own):
        shape["kv_heads"] = shape["kv_heads"] or shape["heads"]
    names = [name for name in wanted if name not in FREE and wanted[name] != own[name]]
    if "heads" in names and given.shape.kv_heads is None and base.shape.kv_heads is None:
        names.remove("kv_heads")
    options = [f"--{name.replace('_', '-')} {wanted[name]}" for name in names]
    if given.shape.steps > base.shape.steps:
        options.append(f"--horizon {base.shape.steps} or less")
    return options


class Trainer:
    """Runs the epochs on a device, and keeps the weights that the validation windows bear out."""

    def __init__(self, dataset: Dataset, base: Model | None, progress: Progress) -> None:
        self.dataset, self.progress = dataset, progress
        self.settings = settings = dataset.settings
        self.host = ThreadPoolExecutor(max(spare_cores(), 1))  # draws and judges while the device works
        self.draws: dict[int, Future[list[Shard]]] = {}  # by epoch
        network = dataset.network
        self.batch = min(settings.batch_size, dataset.epoch_windows)
        self.steps = dataset.epoch_windows // self.batch  # in an epoch
        self.epochs = settings.epochs or int(np.clip(math.ceil(DEFAULT_STEPS / self.steps), *DEFAULT_EPOCHS))
        self.average_decay = max(AVERAGE_DECAY, 1 - 4 * STRIDE / self.steps)

        self.resident = not dataset.varies and 4 * network.sample_size * dataset.windows <= SAMPLE_BYTES
        shard = min(max(SHARD_BYTES // (4 * network.sample_size * self.batch), 1), self.steps) * self.batch
        self.capacity = dataset.windows if self.resident else shard
        self.engine = self._new_engine()
        self._prepare_validation(max(VALIDATION_BYTES // (4 * network.sample_size * len(dataset.timeframes)), 1))
        if self.resident:
            self._store(dataset.every("training", [0]), "preparing training windows")

        # The first candidate is the start itself: the base as it is, or else the seasonal model alone.
        weights = network.initial_weights(settings.seed)
        if base:
            weights = base.weights_for(network, dataset.sampler.profile.scaler.extras, weights)
        history = math.inf if dataset.pooled else dataset.bars
        self.shares = {length: base.trust(length, history).share if base else 0.0 for length in self.validations}
        self.needed = FROM_BASE if base else FROM_SCRATCH
        self.once = self.needed._replace(direction=ONE_LOOK)
        if settings.keep:
            self.needed = self.once = self.needed._replace(direction=None)
        self.first = self._validate(weights, self.once if base else self.once._replace(share=math.inf))
        record = Training(dataset.bars, [None], [], 0, 0.0, [], base.name if base else None, len(dataset.instruments))
        record = replace(_trusting(record, self.first), validation_losses=[_raw_loss(self.first)])
        self.start = Checkpoint(State.fresh(weights), weights, weights, record)

    def is_finished(self, record: Training) -> bool:
        # Pooled windows are too many to overfit soon, and their best epochs come once the learning rate has fallen.
        patience = max(2, math.ceil(PATIENCE_STEPS / self.steps), self.epochs // 2 if self.dataset.pooled else 0)
        return record.epochs >= self.epochs or record.epochs - record.best_epoch >= patience

    def run_epoch(self, run: Checkpoint) -> Checkpoint:
        self.engine.load(run.state)
        record, epoch = run.record, run.record.epochs
        status = f"epoch {epoch + 1}/{self.epochs}  loss {{:.4f}}  validation {record.validation_losses[-1]:.4f}"
        average, total, done = run.average, 0.0, 0
        for picks, batches in self._shards(epoch):
            if not self.resident:
                self._store(picks)
            for group in np.split(batches, range(STRIDE - done % STRIDE, len(batches), STRIDE)):
                losses = self.engine.train(group, self._rates(run.state.step + done + np.arange(len(group))))
                self._check(losses.mean(), record)
                total, done = sum(losses.tolist(), total), done + len(group)
                if done % STRIDE == 0 or done == self.steps:
                    average = self.average_decay * average + (1 - self.average_decay) * self.engine.current_weights()
                self.progress((epoch + done / self.steps) / self.epochs, status.format(total / done))

        state, judged = self.engine.state(), self._validate(average, self.needed)
        self._check(_raw_loss(judged), record)
        curves = [*record.losses, total / done], [*record.validation_losses, _raw_loss(judged)]
        record = replace(record, losses=curves[0], validation_losses=curves[1])
        gain = float(np.concatenate([self.first[at].losses - judged[at].losses for at in judged]).mean())
        if self._is_kept(gain, judged, record):
            return Checkpoint(
                state, average, average, replace(_trusting(record, judged), best_epoch=record.epochs, gain=gain)
            )
        return Checkpoint(state, average, run.best, record)

    def confirmed(self, run: Checkpoint) -> Training:
        """The run's record, with the kept weights judged on more windows where the epochs had only a sample."""
        record, dataset, judged = run.record, self.dataset, {}
        every = {at: dataset.every("validation", dataset.timeframes[at], CONFIRMING_WINDOWS) for at in self.validations}
        if all(len(every[at]) <= len(self.first[at].losses) for at in every) or not (record.best_epoch or record.base):
            return record

        def judge(length: int, output: np.ndarray) -> Judgement:
            return Validation.of(dataset, every[length]).judge(output, self.shares[length], self.once)

        self.validations.clear()
        del self.engine  # with the memory that training took
        self.engine = self._new_engine()
        self.engine.load(State.fresh(run.best))
        for done, (length, picks) in enumerate(every.items()):
            output = np.empty((len(picks), head.ROWS, self.settings.shape.steps), np.float32)
            for chunk, samples in dataset.samples(picks):
                output[chunk] = self.engine.infer(samples)
                self.progress(1, f"validating: {(done + chunk.stop / len(picks)) / len(every):.0%}")
            judged[length] = self.host.submit(judge, length, output)
        return _trusting(record, {length: own.result() for length, own in judged.items()})

    def _new_engine(self) -> GraphEngine:
        dataset, settings = self.dataset, self.settings
        series = (dataset.bars, dataset.sampler.series_width) if settings.shape.history else (0, 0)
        mixed = dataset.device.trains_in_mixed_precision()
        config = EngineConfig(
            settings.seed, self.batch, self.capacity, series, settings.weight_decay, mixed_precision=mixed
        )
        engine = dataset.device.engine(dataset.network, config)
        for instrument in dataset.instruments if settings.shape.history else ():
            engine.store_series(instrument.offset, instrument.features.series(0))
        return engine

    def _shards(self, epoch: int) -> list[Shard]:
        """The next epoch's are drawn while this one runs."""
        for own in (epoch, epoch + 1):
            if own < self.epochs and own not in self.draws:
                self.draws[own] = self.host.submit(self._draw, own)
        return self.draws.pop(epoch).result()

    def _draw(self, epoch: int) -> list[Shard]:
        picks = self.dataset.draw(np.random.default_rng([self.settings.seed, epoch]))
        batches, fitting = picks[: self.steps * self.batch].reshape(self.steps, -1), self.capacity // self.batch
        return list(map(self._shard, np.split(batches, range(fitting, self.steps, fitting))))

    def _shard(self, batches: np.ndarray) -> Shard:
        if self.resident:
            return Shard(batches.ravel(), batches["origin"] - self.dataset.instruments[0].training.start)
        # Windows are made quickest in the order of their bars.
        order = np.argsort(batches["instrument"] * np.int64(self.dataset.bars) + batches["origin"], axis=None)
        return Shard(batches.take(order), order.argsort().reshape(batches.shape))

    def _is_kept(self, gain: float, judged: dict[int, Judgement], record: Training) -> bool:
        """With --keep the start is no candidate, and the best epoch needs no proof."""
        if self.settings.keep:
            return gain > record.gain or not record.best_epoch
        return gain > record.gain and self._is_clear(judged)

    def _is_clear(self, judged: dict[int, Judgement]) -> bool:
        """Whether in some time frame the epoch beats the start beyond chance, or has found a direction."""
        return any(
            validation.significance(self.first[at].losses - judged[at].losses) > self.needed.gain
            or (judged[at].trust.point > 0 and self.first[at].trust.point == 0)
            for at, (validation, *_) in self.validations.items()
        )

    def _prepare_validation(self, most: int) -> None:
        """At most so many windows of each time frame. Their samples are kept only if the host has to make them."""
        self.validations: dict[int, tuple[Validation, np.ndarray, list[Samples]]] = {}
        for length, numbers in sorted(self.dataset.timeframes.items()):
            if len(picks := self.dataset.every("validation", numbers, most)):
                kept = []
                for chunk, samples in () if self.dataset.on_device else self.dataset.samples(picks):
                    kept.append(samples)
                    self.progress(0, f"preparing validation windows: {chunk.stop / len(picks):.0%}")
                self.validations[length] = Validation.of(self.dataset, picks), picks, kept

    def _validate(self, weights: np.ndarray, needed: Thresholds) -> dict[int, Judgement]:
        self.engine.load(State.fresh(weights))
        judged = {}
        for length, (validation, picks, kept) in self.validations.items():
            parts = kept or (samples for _, samples in self.dataset.samples(picks))
            output = np.concatenate([*map(self.engine.infer, parts)])
            judged[length] = self.host.submit(validation.judge, output, self.shares[length], needed)
        return {length: own.result() for length, own in judged.items()}

    def _store(self, picks: np.ndarray, doing: str = "") -> None:
        for chunk, samples in self.dataset.samples(picks):
            self.engine.store_samples(chunk.start, samples)
            if doing:
                self.progress(0, f"{doing}: {chunk.stop / len(picks):.0%}")

    def _rates(self, steps: np.ndarray) -> np.ndarray:
        """A short linear warm-up, then half a cosine down to a tenth."""
        decay = 0.55 + 0.45 * np.cos(np.pi * steps / (self.epochs * self.steps))
        return self.settings.learning_rate * np.minimum((steps + 1) / WARM_UP_STEPS, 1) * decay

    def _check(self, loss: float, record: Training) -> None:
        if not loss < DIVERGED * max(record.validation_losses[0], 1):
            raise AceformerError(
                f"Training diverged in epoch {record.epochs + 1}: the loss became {loss:.3g}. "
                f"Give a --learning-rate well below {self.settings.learning_rate:g}."
            )


def _last_time(instruments: Sequence[Bars], settings: Settings) -> pd.Timestamp:
    """The opening time of the last bar, counted in the finest time frame: a day's bar holds all its hours."""
    if len(instruments) > 1:
        cut = cut_time(instruments, settings.validation)
        instruments = [bars for bars in instruments if bars_before(bars, cut, settings)] or instruments
    finest = min(bars.timeframe for bars in instruments)
    ends = (bars.table.index[-1] + (bars.timeframe - finest) for bars in instruments if len(bars))
    return max(ends, default=pd.Timestamp.min)


def _trusting(record: Training, judged: dict[int, Judgement]) -> Training:
    timeframes = {
        length_name(at): {"length": at, **own.trust._asdict(), "ratio": float(own.losses.mean() / own.seasonal_loss)}
        for at, own in judged.items()
    }
    factors = [max(own.trust[part] for own in judged.values()) for part in range(2)]
    return replace(record, factors=factors, timeframes=timeframes)


def _raw_loss(judged: dict[int, Judgement]) -> float:
    return float(
        np.average([own.raw_loss for own in judged.values()], weights=[len(own.losses) for own in judged.values()])
    )
