"""Choosing a run's model, and what to tell of how it fits the bars."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError
from aceformer.features.scaler import arrays
from aceformer.features.seasons import expected_ends, fit_pauses
from aceformer.market.bars import Age, Bars, column_arrays
from aceformer.market.calendars import EARNINGS
from aceformer.market.read.bars import NeedsTimeframeError
from aceformer.market.read.columns import feature_name
from aceformer.market.timeframe import DAY
from aceformer.model import head
from aceformer.model.model import Model, with_horizon
from aceformer.model.model import pretrained as pretrained_model
from aceformer.model.news import FEWEST_EVENTS
from aceformer.model.profile import EVENTS
from aceformer.notices import Code, Notice
from aceformer.workflows.outputs import model_file

SETTLING_BARS = 500  # by then the slowest running average has nine tenths of its weight
BETWEEN_EARNINGS = 60 * DAY  # at least, so a calendar of them is complete for so long after its last
OTHER_PRICE = 3  # a factor on the last training close that suggests another instrument, even at another time

Read = TypeVar("Read")


@dataclass(frozen=True)
class Models:
    """One model for every symbol, or a folder with a model for each."""

    first: Model
    folder: Path | None = None

    @classmethod
    def chosen(cls, model: Model | Path | str | None, horizon: int | None) -> "Models":
        """Without a `model`, the pretrained one."""
        if isinstance(model, Path | str) and not Path(model).exists():
            raise AceformerError(f"Cannot read the model file {model}: there is none. Give another, or --pretrained.")
        if not (isinstance(model, Path | str) and Path(model).is_dir()):
            return cls(chosen_model(model, horizon))
        if not (files := sorted(Path(model).glob("*.safetensors"))):
            raise AceformerError(f"--model {model} is a folder without models. Give a model file.")
        return cls(chosen_model(files[0], horizon), Path(model))

    @property
    def horizon(self) -> int:
        return self.first.settings.shape.horizon

    @property
    def name(self) -> str:
        """The file's or the folder's, or PRETRAINED."""
        return str(self.folder or self.first.name)

    def of(self, symbol: str) -> Model:
        if self.folder is None:
            return self.first
        return chosen_model(self.folder / model_file(symbol), self.horizon)


@dataclass(frozen=True)
class Basis:
    """What a forecast of the coming bars rests on."""

    model: str  # `Models.name`
    ages: dict[str, Age]  # of the last closed bars, by symbol


def chosen_model(model: Model | Path | str | None, horizon: int | None) -> Model:
    check_arguments(chosen_model, locals())
    if model is None:
        return pretrained_model(horizon)
    return with_horizon(model if isinstance(model, Model) else Model.load(model), horizon)


def chosen_base(base: Model | Path | str | None, from_scratch: bool) -> Model | None:
    """What training should start from."""
    check_arguments(chosen_base, locals())
    return None if from_scratch else chosen_model(base, None)


def read_for(model: Model, read: Callable[[ReadOptions], Read], options: ReadOptions) -> Read:
    """`read` with what the model remembers: its --feature columns and, for ticks, its time frame."""
    options = options_for(model, options)
    try:
        return read(options)
    except NeedsTimeframeError:
        if not model.profile:
            raise
        return read(replace(options, timeframe=model.timeframe))


def options_for(model: Model, options: ReadOptions) -> ReadOptions:
    others = (name for name in options.features if feature_name(name) not in model.features)
    return replace(options, features=(*model.features, *others))


def network_acts(model: Model) -> tuple[bool, bool]:
    """Whether the network reaches the point forecast, and the range. Validation can silence either."""
    return head.acts(model.network(), model.trusted_weights())


def unvalidated(model: Model) -> list[Notice]:
    """A notice if the model has its direction only by `train --keep`."""
    return [Notice(Code.UNVALIDATED)] if model.settings.keep else []


def unused_inputs(model: Model) -> list[Notice]:
    """A notice for each input that changes no forecast."""
    return [
        Notice(Code.EVENTS_UNUSED, fewest=FEWEST_EVENTS) if name == EVENTS else Notice(Code.INPUT_UNUSED, name=name)
        for name, used in model.inputs().items()
        if not used
    ]


class CalendarEnd:
    """Warns, once, of a forecast whose horizon reaches past the bars' calendar."""

    def __init__(self, bars: Bars, horizon: int) -> None:
        self.end = int(bars.events.due.max()) if bars.events and len(bars.events.times) else None
        if self.end and bars.events and (bars.events.names == EARNINGS).all():
            self.end += BETWEEN_EARNINGS
        self.timeframe, self.horizon = bars.timeframe.value, horizon
        self.pauses = fit_pauses(arrays(bars, ())[0], self.timeframe)

    def notices(self, origin_time: int | np.datetime64) -> list[Notice]:
        time = np.array([pd.Timestamp(origin_time).value])
        if self.end is None or expected_ends(time, self.timeframe, self.pauses, self.horizon)[0, -1] <= self.end:
            return []
        end, self.end = self.end, None
        return [Notice(Code.CALENDAR_ENDS, end=str(pd.Timestamp(end)))]


def mismatches(model: Model, bars: Bars, first_origin: int) -> list[Notice]:
    """Notices on bars that the model can use, but perhaps should not."""
    notices, profile = unvalidated(model) + unused_inputs(model), model.instrument
    nearest = min(bars.table.index.searchsorted(profile.last_time), len(bars) - 1)
    columns = column_arrays(bars.table)
    time, close = bars.table.index[nearest], columns["close"][nearest]
    # The model may have seen the real price, or one adjusted as of an earlier day.
    lower, higher = sorted([close, column_arrays(bars.as_traded().table)["close"][nearest]])
    if max(lower / profile.last_close, profile.last_close / higher) > (
        1.01 if time == profile.last_time else OTHER_PRICE
    ):
        now, then = (
            {"time": str(time), "close": float(close)},
            {"time": str(profile.last_time), "close": profile.last_close},
        )
        notices.append(Notice(Code.OTHER_PRICES, name=bars.name, now=now, then=then))
    if (volume := profile.scaler.volume) and (columns[volume][max(first_origin - 20, 0) :] > 0).mean() < 0.5:
        notices.append(Notice(Code.VOLUME_MISSING, column=volume))
    wanted = min(max(SETTLING_BARS, model.settings.shape.history), model.training.bars)
    if first_origin + 1 < wanted:
        notices.append(Notice(Code.SHORT_PAST, bars=int(first_origin) + 1, wanted=wanted))
    return notices
