"""The windows of one instrument or of many, parted by date into those to train on and those to validate on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.engine import Samples
from aceformer.compute.graph import named_views
from aceformer.config.model import Settings
from aceformer.errors import AceformerError
from aceformer.features.channels import FUTURE, OPTIONAL, PAST
from aceformer.features.scaler import arrays
from aceformer.features.stream import BarFeatures
from aceformer.market.bars import Bars
from aceformer.market.timeframe import DAY, period_end
from aceformer.model.network import Network
from aceformer.model.profile import Profile, fewest_profile_bars
from aceformer.model.sampler import Sampler, chunks
from aceformer.parallel import Workers, spare_cores
from aceformer.progress import Progress

if TYPE_CHECKING:
    from aceformer.compute.opencl.windows import WindowBuilder
    from aceformer.model.training.batches import DeviceBars, TableParts

FEWEST_WINDOWS = 100  # to train and validate on, together
MOST_BARS = 10_000_000  # of all the instruments together
EPOCH_WINDOWS = 2**18  # at most, with many instruments
CROWD = 20  # instruments of one time frame share their days' returns: only so many teach a direction at a time
MANY_INSTRUMENTS = 100  # take longer to prepare than other processes take to start
MOST_WORKERS = 12
HOUR = DAY // 24

# A window as training will see it: with its clock shifted, some of OPTIONAL hidden, and perhaps no direction.
PICK = np.dtype([("instrument", "i4"), ("origin", "i8"), ("shift", "i8"), ("hidden", "?", 3), ("directed", "?")])


@dataclass(frozen=True)
class InstrumentWindows:
    """One instrument's part of a `Dataset`."""

    sampler: Sampler
    features: BarFeatures  # perhaps only from the validation on, where the device holds them all
    training: range  # of origins
    validation: range
    offset: int = 0  # of its first bar, in the series that the long history reads


def fewest_training_bars(settings: Settings) -> int:
    return settings.shape.window - 1 + 2 * settings.shape.horizon + FEWEST_WINDOWS


def split(bars: Bars, settings: Settings) -> tuple[range, range]:
    """One instrument's origins to train and to validate on. A horizon lies between, so no outcome belongs to both."""
    shape = settings.shape
    if len(bars) < fewest_training_bars(settings):
        raise AceformerError(
            f"{bars.name} leaves {len(bars)} bars to train on, and --window {shape.window} with --horizon "
            f"{shape.horizon} needs {fewest_training_bars(settings)}. Give more bars, or a smaller window or holdout."
        )
    origins = range(shape.window - 1, len(bars) - shape.horizon)
    held = math.ceil(settings.validation * (len(origins) - shape.horizon))
    return origins[: -held - shape.horizon], origins[-held:]


def cut_time(instruments: Sequence[Bars], share: float) -> pd.Timestamp:
    """The time from which the newest `share` of all the bars lie."""
    times = np.concatenate([arrays(bars, ())[0] for bars in instruments])
    times.partition(place := min(len(times) - round(share * len(times)), len(times) - 1))
    return pd.Timestamp(times[place])


def bars_before(bars: Bars, cut: pd.Timestamp, settings: Settings) -> int:
    """How many close by the cut. Zero if they are too few to train on, or never move."""
    times, closes = arrays(bars, ("close",))
    count = int(np.searchsorted(period_end(times, bars.timeframe.value), cut.value, "right"))
    enough = count >= max(fewest_training_bars(settings), fewest_profile_bars(settings.shape))
    return count if enough and np.ptp(closes[:count]) > 0 else 0


class Dataset:
    """The windows to train and to validate on, and their samples.

    Memory grows with the bars, not with the windows: those are built a chunk at a time, on the device.
    """

    def __init__(self, instruments: Sequence[Bars], settings: Settings, device: Device, progress: Progress) -> None:
        if (count := sum(map(len, instruments))) > MOST_BARS:
            raise AceformerError(f"There are {count:,} bars in all, and training takes {MOST_BARS:,}. Give fewer.")
        self.settings, self.device, self.pooled = settings, device, len(instruments) > 1
        self.on_device = _device_bars(instruments, settings, device)
        self.instruments: list[InstrumentWindows] = []
        self.bars = 0
        self.left_out: list[str] = []  # with too few bars before the cut, or none that move
        self.cut = cut_time(instruments, settings.validation) if self.pooled else None
        self._prepare(instruments, progress)
        self.timeframes: dict[int, list[int]] = defaultdict(list)  # the instruments' numbers
        for number, instrument in enumerate(self.instruments):
            self.timeframes[instrument.sampler.profile.scaler.timeframe].append(number)
        self.windows = sum(len(instrument.training) for instrument in self.instruments)
        if not (self.windows and any(instrument.validation for instrument in self.instruments)):
            raise AceformerError(
                f"Validation begins at {self.cut}, and no instrument has {fewest_training_bars(settings)} bars "
                "before that and a horizon after it. Give longer files that cover the same dates."
            )
        self.sampler = self.instruments[0].sampler  # their networks differ only in the loss's table
        self.network = Network(settings.shape, len(instruments[0].extras)) if self.pooled else self.sampler.network

    def reseeded(self, seed: int) -> "Dataset":
        """The same windows, under another seed's noise. The profiles and the features are shared."""
        other = copy(self)
        other.settings = self.settings.changed(seed=seed)
        other.sampler = replace(self.sampler, settings=other.settings)
        vars(other).pop("_builder", None)
        return other

    @property
    def varies(self) -> bool:
        """Whether an epoch is a fresh draw, and not just the same windows in another order."""
        return self.pooled or self.settings.augment > 0

    @property
    def validation_start(self) -> pd.Timestamp:
        first = self.instruments[0]
        return self.cut or pd.Timestamp(first.features.time[first.validation.start])

    @property
    def epoch_windows(self) -> int:
        return min(self.windows, EPOCH_WINDOWS) if self.pooled else self.windows

    def every(self, part: str, numbers: Sequence[int], most: int | None = None) -> np.ndarray:
        """The picks of these instruments' `training` or `validation` windows, thinned evenly to `most`."""
        picks = self._picks(part, numbers, None)
        return picks[:: math.ceil(len(picks) / most)] if most and len(picks) else picks

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """An epoch's picks. Each time frame comes by the square root of its windows, so that none drowns the rest."""
        if self.pooled:
            groups = list(self.timeframes.values())
            sizes = np.array([sum(len(self.instruments[n].training) for n in group) for group in groups])
            counts = random.multinomial(self.epoch_windows, np.sqrt(sizes) / np.sqrt(sizes).sum())
            parts = []
            for group, size, count in zip(groups, sizes, counts, strict=True):
                parts.append(self._picks("training", group, random.integers(size, size=count)))
                parts[-1]["directed"] = random.random(count) < CROWD / len(group)
        picks = np.concatenate(parts) if self.pooled else self.every("training", [0])
        picks = picks.take(random.permutation(len(picks)))
        if share := self.settings.augment:
            picks["shift"] = HOUR * random.integers(-12, 12, len(picks))
            picks["hidden"] = (random.random((len(picks), 1)) < share) & (random.random((len(picks), 3)) < 0.6)
        return picks

    def samples(self, picks: np.ndarray) -> Iterator[tuple[slice, Samples]]:
        """Chunks of samples with their targets. One on the device lasts until the next is made."""
        if self.on_device:
            return self.on_device.samples(self._builder, picks)
        return self.reference_samples(picks, self.device)

    def reference_samples(self, picks: np.ndarray, device: Device) -> Iterator[tuple[slice, np.ndarray]]:
        """The same, gathered on the host. It is quickest with the picks in the order of their instruments."""
        network = self.network
        for chunk in chunks(self.sampler, len(picks)):
            part, samples = picks[chunk], np.zeros((chunk.stop - chunk.start, network.sample_size), np.float32)
            inputs = named_views(network.inputs, samples)
            for instrument, rows in self.runs(part):
                own, origins = {name: x[rows] for name, x in inputs.items()}, part["origin"][rows]
                wicks = ~part["hidden"][rows, OPTIONAL.index("range")]
                instrument.sampler.gather(own, instrument.features, origins, part["shift"][rows, None])
                instrument.sampler.fill_targets(own, instrument.features, origins, wicks)
                if "origin" in own:
                    own["origin"] += instrument.offset
            for column, hidden in zip(OPTIONAL, part["hidden"].T, strict=True):
                for name, channels in (("past", PAST), ("future", FUTURE)):
                    inputs[name][np.flatnonzero(hidden)[:, None], channels.needing(column)] = 0
            inputs["gate"] *= part["directed"][:, None, None]
            self.sampler.denoise(inputs, device)
            yield chunk, samples

    def runs(self, picks: np.ndarray) -> Iterator[tuple[InstrumentWindows, slice]]:
        """Each stretch of the picks that is of one instrument."""
        starts = np.flatnonzero(np.diff(picks["instrument"], prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(picks)], strict=True):
            yield self.instruments[picks["instrument"][start]], slice(start, stop)

    @cached_property
    def _builder(self) -> "WindowBuilder":
        assert self.on_device
        return self.on_device.builder(self.network, self.settings)

    def _picks(self, part: str, numbers: Sequence[int], places: np.ndarray | None) -> np.ndarray:
        """Those at `places` among all the windows of these instruments, or all."""
        spans = [getattr(self.instruments[number], part) for number in numbers]
        firsts = np.cumsum([0, *map(len, spans)])
        places = np.arange(firsts[-1]) if places is None else places
        which = np.searchsorted(firsts, places, "right") - 1
        picks = np.zeros(len(places), PICK)
        picks["instrument"], picks["directed"] = np.array(numbers)[which], True
        picks["origin"] = np.array([span.start for span in spans])[which] + places - firsts[which]
        return picks

    def _prepare(self, instruments: Sequence[Bars], progress: Progress) -> None:
        """Other processes share the work on many instruments. The bits are the same."""
        count = spare_cores(MOST_WORKERS) * (len(instruments) >= MANY_INSTRUMENTS)
        stirred = self.on_device.stirred if self.on_device else None
        with Workers(count) as workers:
            prepared = workers.map(partial(_prepared, self.settings, self.cut, stirred, count > 0), instruments)
            for done, bars in enumerate(instruments):
                progress(0, f"preparing instruments: {done:,} of {len(instruments):,}" if self.pooled else "preparing")
                own, parts = next(prepared)
                if own is None:
                    self.left_out.append(bars.name)
                    continue
                if self.on_device:
                    self.on_device.add(parts, len(bars), own.sampler.profile.scaler.timeframe)
                self.instruments.append(replace(own, offset=self.bars))
                self.bars += len(bars)


def _prepared(
    settings: Settings, cut: pd.Timestamp | None, stirred: bool | None, to_send: bool, bars: Bars
) -> tuple[InstrumentWindows | None, Iterable["TableParts"]]:
    """An instrument, or None if it is left out, and its parts of the device's tables.

    `stirred` is that of the `DeviceBars`, if there are any. Unless they are `to_send`, the parts are made on demand.
    """
    shape, pooled = settings.shape, cut is not None
    if cut is None:
        (training, validation), known = split(bars, settings), len(bars)
    else:
        if not (known := bars_before(bars, cut, settings)):
            return None, ()
        training = range(shape.window - 1, known - shape.horizon)
        validation = range(int(bars.table.index.searchsorted(cut)), len(bars) - shape.horizon)
    # A general network learns from bars as they are. Sessions are a part of the profile that it is given later.
    profile, features = Profile.fit(bars, known, shape, plain=pooled)
    sampler = profile.sampler(settings, bars.events)
    if stirred is None:
        return InstrumentWindows(sampler, features, training, validation), ()
    from aceformer.model.training.batches import table_parts

    parts = table_parts(sampler, features, stirred)
    if pooled and not shape.history:
        features = features.since(validation.start, echoes=False)
    return InstrumentWindows(sampler, features, training, validation), list(parts) if to_send else parts


def _device_bars(instruments: Sequence[Bars], settings: Settings, device: Device) -> "DeviceBars | None":
    """None where the windows must be gathered on the host."""
    if not device.runtime:
        return None
    from aceformer.model.training.batches import DeviceBars

    given = device.runtime, instruments, settings
    return DeviceBars(*given) if DeviceBars.can_serve(*given) else None
