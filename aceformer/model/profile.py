"""All that a model knows of one instrument. The network's weights know of none."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from aceformer.features.scaler import Scaler, arrays
from aceformer.features.stream import BarFeatures, FeatureStream
from aceformer.features.windows import outcomes
from aceformer.market.bars import Bars
from aceformer.market.events import Calendar
from aceformer.model.architecture import Architecture
from aceformer.model.effects import Effects
from aceformer.model.news import News
from aceformer.model.sampler import Sampler
from aceformer.model.seasonal import FEWEST_ORIGINS, Seasonal, fit_table, fitting_origins
from aceformer.model.settings import Settings

FEWEST_BARS = 120


class Trust(NamedTuple):
    """How far validation supports a network. Both run from 0 to 1."""

    point: float  # the factor on its point forecast
    share: float  # its share in the range; the rest is the seasonal model's


@dataclass(frozen=True)
class Profile:
    scaler: Scaler
    seasonal: Seasonal
    effects: Effects
    news: News | None  # None without a calendar
    table: np.ndarray  # [QUANTILES, horizon] of the outcomes, in the scale that those three give
    last_time: pd.Timestamp  # of the last bar that it was fitted on
    last_close: float
    share: float = 1.0  # as in `Trust`
    factors: tuple[float, float] = (1.0, 1.0)  # on the head's point and spreads, unless the weights hold them

    format: ClassVar[int] = 2

    @classmethod
    def fit(cls, bars: Bars, count: int, shape: Architecture) -> tuple["Profile", BarFeatures]:
        """From the first `count` bars. The features are those of all the bars."""
        scaler = Scaler.fit(bars.head(count), shape.steps)
        features = FeatureStream(scaler).extend(*arrays(bars, scaler.columns))
        origins = fitting_origins(count, shape.horizon)
        came, times = outcomes(features, origins, shape.horizon), features.time[origins]
        seasonal = Seasonal.fit(scaler, features, origins, came[:, 0])
        log_scale, news = seasonal.log_scale(scaler, features, origins), None
        if bars.events is not None:
            news = News.fit(bars.events, scaler, times, np.abs(came[:, 0, 0]) / np.exp(log_scale[:, 0]))
            log_scale += news.schedule(bars.events).log_scale(scaler, times, shape.horizon)
        effects = Effects.fit(features, origins, np.abs(came[:, 0]) / np.exp(log_scale))
        table = fit_table(came, log_scale + effects.log_scale(features, origins))
        last = bars.table.index[count - 1], float(bars.table["close"].iloc[count - 1])
        return cls(scaler, seasonal, effects, news, table, *last), features

    def trusting(self, trust: Trust) -> "Profile":
        return replace(self, share=trust.share, factors=tuple(trust))  # type: ignore[arg-type]

    def sampler(self, settings: Settings, calendar: Calendar | None = None) -> Sampler:
        return Sampler(settings, self, self.news.schedule(calendar) if self.news and calendar is not None else None)

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The header's entries and the arrays, for a model file."""
        header: dict[str, Any] = {"last_time": self.last_time.isoformat(), "last_close": self.last_close}
        header |= {"share": self.share, "factors": self.factors}
        stored = {"profile.table": self.table}
        for name in PARTS:
            if (part := getattr(self, name)) is not None:
                values = asdict(part)
                stored |= {f"{name}.{key}": x for key, x in values.items() if isinstance(x, np.ndarray)}
                header[name] = {key: x for key, x in values.items() if not isinstance(x, np.ndarray)}
        return {"profile": header}, stored

    @classmethod
    def unpack(cls, header: Mapping[str, Any], stored: Mapping[str, np.ndarray]) -> "Profile":
        own = header["profile"]

        def part(name: str) -> Any:
            if name not in own:
                return None
            values = {key: tuple(x) if isinstance(x, list) else x for key, x in own[name].items()}
            values |= {key.removeprefix(f"{name}."): x for key, x in stored.items() if key.startswith(f"{name}.")}
            return PARTS[name](**values)

        return cls(
            **{name: part(name) for name in PARTS},
            table=stored["profile.table"],
            last_time=pd.Timestamp(own["last_time"]),
            last_close=own["last_close"],
            share=own["share"],
            factors=tuple(own["factors"]),
        )


PARTS: dict[str, Any] = {"scaler": Scaler, "seasonal": Seasonal, "effects": Effects, "news": News}


def fewest_profile_bars(shape: Architecture) -> int:
    return max(FEWEST_BARS, shape.window, 2 * (FEWEST_ORIGINS + shape.horizon))
