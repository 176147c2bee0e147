"""The bars' features on an OpenCL device, and training samples made there by kernels/windows.cl."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from aceformer.compute.graph import Graph, starts
from aceformer.compute.opencl import windows as opencl
from aceformer.compute.opencl.runtime import Runtime
from aceformer.config.model import Settings
from aceformer.features import channels, denoise, echoes, seasons, windows
from aceformer.features.channels import BAR, ECHOES, EXTRA, EXTRA_WINDOW, FUTURE, OPTIONAL, OUTLOOK, PAST, STATE
from aceformer.features.stream import BASE_EXCESS, BarFeatures
from aceformer.market.bars import Bars
from aceformer.market.timeframe import DAY, MONTH, WEEK
from aceformer.model import head
from aceformer.model.sampler import Sampler

# What a window reads of each of its bars. Each extra's distance follows, and each one's change. The state and the
# echoes have tables of their own, so that a window's rows lie close together in memory.
ROW = channels.Channels(close=None, close_rest=None, volatility=None, high=None, low=None) | BAR.prefixed("bar_")
HIDING = {column: 1 << bit for bit, column in enumerate(OPTIONAL)}  # a pick's flags
UNDIRECTED = 1 << len(OPTIONAL)
BLOCK = 8192  # bars sent at once

TableParts = dict[str, np.ndarray]  # by the name of the table that each goes on


class DeviceBars:
    """All instruments' features on the device, from which it builds the samples itself.

    Memory grows with the bars alone: 228 bytes for each, without extras, news or sessions.
    """

    def __init__(self, runtime: Runtime, instruments: Sequence[Bars], settings: Settings) -> None:
        self.extras, self.stirred = len(instruments[0].extras), _stirred(instruments)
        self.widths = _widths(instruments, settings)
        self.tables = opencl.Tables(runtime, _sizes(instruments, settings))
        self.firsts, self.timeframes = [0], list[int]()  # of each instrument

    @staticmethod
    def can_serve(runtime: Runtime, instruments: Sequence[Bars], settings: Settings) -> bool:
        """CEEMDAN runs on the host, and the kernels know no calendar months."""
        usual = settings.denoise != "ceemdan" and all(bars.timeframe.value != MONTH for bars in instruments)
        return usual and opencl.Tables.fit_on(runtime, _sizes(instruments, settings))

    def add(self, parts: Iterable[TableParts], bars: int, timeframe: int) -> None:
        """The next instrument, from its `table_parts`."""
        for part in parts:
            self.tables.append(**part)
        self.firsts.append(self.firsts[-1] + bars)
        self.timeframes.append(timeframe)

    def builder(self, network: Graph, settings: Settings) -> opencl.WindowBuilder:
        shape, at = settings.shape, dict(zip(network.inputs, starts(network.inputs.values()), strict=True))
        sizes = shape.window, shape.steps, shape.horizon, shape.history, self.extras, *self.widths
        size = network.sample_size
        layout = opencl.SampleLayout(*sizes, size, **{f"{name}_at": start for name, start in at.items()})

        first, removed = (shape.window * PAST.span(part).start for part in (channels.SERIES, channels.REMOVED))
        place = at["past"] + first, shape.window, removed - first
        groups = [opencl.Series(len(channels.SERIES), shape.window, size, *place, channels.SERIES["path"])]
        if self.extras:
            first, removed = (shape.length * EXTRA_WINDOW[name] for name in ("distance", "removed_distance"))
            place = at["extras"] + first, shape.length * len(EXTRA_WINDOW), removed - first
            groups.append(opencl.Series(self.extras, shape.window, size, *place, -1))
        sifting = opencl.Sifting(settings.seed, denoise.MEMBERS, denoise.NOISE) if settings.denoise != "none" else None
        weights = head.step_weights(shape.horizon)
        return opencl.WindowBuilder(
            self.tables, _defines(), layout, weights, groups, settings.smooth, sifting, self.firsts[-1]
        )

    def samples(self, builder: opencl.WindowBuilder, picks: np.ndarray) -> Iterator[tuple[slice, opencl.DeviceSamples]]:
        """As `Dataset.samples`."""
        own, numbers = np.empty(len(picks), opencl.PICK), picks["instrument"]
        own["instrument"], own["shift"], own["timeframe"] = numbers, picks["shift"], np.take(self.timeframes, numbers)
        own["first"] = np.take(self.firsts, numbers)
        own["bar"] = own["first"] + picks["origin"]
        own["flags"] = picks["hidden"] @ [*HIDING.values()] + UNDIRECTED * ~picks["directed"]
        for first in range(0, len(picks), builder.most):
            chunk = slice(first, min(first + builder.most, len(picks)))
            yield chunk, builder.build(own[chunk])


def table_parts(sampler: Sampler, features: BarFeatures, stirred: bool) -> Iterator[TableParts]:
    """What one instrument adds to the tables of `DeviceBars`, a block at a time. It needs no device."""
    scaler = replace(sampler.profile.scaler)  # so that the host does not keep its `ahead`
    assert sampler.profile.share == 1, "the kernels' prior has no part of the seasonal model"
    yield {"times": features.time, "seasons": scaler.ahead, "pauses": scaler.pauses.astype(np.int32)}
    for first in range(0, len(features), BLOCK):
        bars = slice(first, min(first + BLOCK, len(features)))
        close, numbers = features.log_close[bars], np.arange(bars.start, bars.stop)
        row = [close, close - close.astype(np.float32), features.volatility[bars], features.wicks[bars]]
        row += [features.bar[bars], *(features.extras[bars, :, EXTRA[name]] for name in ("distance", "change"))]
        state = [features.state[bars], *([sampler.stir(features, numbers)] if stirred else [])]
        rows, states = (np.column_stack(parts).astype(np.float32) for parts in (row, state))
        yield {"rows": rows, "states": states, "echoes": features.echoes.of(numbers)}


def _stirred(instruments: Sequence[Bars]) -> bool:
    """Whether `Sampler.stir` may be other than zero. Only an instrument that is trained on alone has sessions."""
    hours = len(instruments) == 1 and instruments[0].timeframe.value < DAY
    return hours or any(bars.extras or bars.events is not None for bars in instruments)


def _widths(instruments: Sequence[Bars], settings: Settings) -> tuple[int, int]:
    """Of a bar's row, and of its state, which may end with `Sampler.stir` for each step."""
    stirs = settings.shape.horizon if _stirred(instruments) else 0
    return len(ROW) + 2 * len(instruments[0].extras), len(STATE) + stirs


def _sizes(instruments: Sequence[Bars], settings: Settings) -> dict[str, int]:
    """Of the tables, in bytes."""
    bars, slots = sum(map(len, instruments)), len(instruments) * seasons.SLOTS
    row, state = _widths(instruments, settings)
    by_bar = {"times": 8, "rows": 4 * row, "states": 4 * state, "echoes": 4 * len(ECHOES)}
    by_slot = {"seasons": 4 * len(OUTLOOK) * settings.shape.steps, "pauses": 4}
    return {name: bars * size for name, size in by_bar.items()} | {name: slots * size for name, size in by_slot.items()}


def _needing(table: channels.Channels) -> str:
    assert len(table) <= 64, "the kernels keep a bit for each channel"
    return ", ".join(f"{sum(1 << row for row in table.needing(column))}UL" for column in OPTIONAL)


def _defines() -> dict[str, object]:
    named = {name: getattr(channels, name) for name in ("LEVELS", "MOVES", "STATE", "OUTLOOK", "ECHOES", "RECENT")}
    named["CLOCK"] = channels.CLOCK
    columns = {"CLOSE": "close", "VOLATILITY": "volatility", "WICKS": "high"}
    scales = ("PATH_SCALE", "CLOCK_SCALE", "ECHO_SCALE", "RECENT_SCALE", "SMOOTHING", "FARTHEST")
    return {
        **{f"PAST_{name}": PAST.span(named[name]).start for name in ("LEVELS", "MOVES", "CLOCK")},
        **{f"FUTURE_{name}": FUTURE.span(named[name]).start for name in named if name not in ("LEVELS", "MOVES")},
        **{f"ROW_{name}": ROW.span(named[name].prefixed("bar_")).start for name in ("LEVELS", "MOVES")},
        **{f"ROW_{name}": ROW[column] for name, column in columns.items()},
        **{f"EXTRA_{name.upper()}": EXTRA_WINDOW[name] for name in EXTRA_WINDOW.needs},
        **{f"{name}_COUNT": len(table) for name, table in (named | {"EXTRA": EXTRA_WINDOW}).items()},
        **{name.upper(): OUTLOOK[name] for name in ("season_at", "season_until")},
        **{name: getattr(windows, name) for name in scales},
        **{name: f"{length}L" for name, length in {"DAY": DAY, "WEEK": WEEK, "SLOT": seasons.SLOT}.items()},
        "PAST_NEEDING": _needing(PAST),
        "FUTURE_NEEDING": _needing(FUTURE),
        "OPTIONAL": len(OPTIONAL),
        "PERIODS": ", ".join(f"{period}L" for period in echoes.PERIODS),
        "PAST_PATH": PAST["path"],
        "ROW_EXTRAS": len(ROW),
        "STATE_BASE": STATE["base"],
        "STATE_TRENDS": STATE["trend0"],
        "NO_RANGE": HIDING["range"],
        "UNDIRECTED": UNDIRECTED,
        "SLOTS": seasons.SLOTS,
        "CYCLES": len(echoes.PERIODS),
        "SKIPPED": echoes.SKIPPED,
        "MEMORY": echoes.MEMORY,
        "BASE_EXCESS": BASE_EXCESS,
        "HEAD_ROWS": head.ROWS,
    }
