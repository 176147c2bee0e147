"""`denoise`: a file's closes less their noise, without a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from aceformer.compute.device import Device
from aceformer.config.commands import (
    DenoiseOptions,
)
from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import ticker_of
from aceformer.errors import AceformerError
from aceformer.features.denoise import BLOCK, SHORTEST, whole_first_modes
from aceformer.market.bars import Bars
from aceformer.market.read.bars import read_bars
from aceformer.notices import Code, Notice
from aceformer.progress import Progress, silent
from aceformer.report.denoised import render_denoised
from aceformer.report.tables import to_csv
from aceformer.storage.files import write_atomically
from aceformer.storage.folders import written_together
from aceformer.workflows.outputs import (
    protect_folder,
)
from aceformer.workflows.request import Request

TABLE_FILE, PAGE_FILE = FILES = ("denoised.csv", "denoised.html")
SAMPLES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Denoised:
    bars: Bars
    table: pd.DataFrame  # `time`, `close`, `denoised`, `removed` and, if asked for, `causal`, in price units
    options: DenoiseOptions
    device: str
    notices: list[Notice]

    @property
    def hindsight(self) -> Notice:
        """What a user must know before trading on the table."""
        return Notice(Code.HINDSIGHT, causal=self.options.causal, window=self.options.window, lag=self.options.lag)

    def write(self, out: Path) -> None:
        """The table and the page replace older ones together."""
        notices = [*self.notices, *self.bars.notices]
        page = render_denoised(self.bars, self.table, self.options.method, self.device, self.hindsight, notices)
        with written_together(out) as folder:
            write_atomically(folder / TABLE_FILE, to_csv(self.table, self.bars.utc))
            write_atomically(folder / PAGE_FILE, page)


def run(request: Request, data: Path) -> Denoised:
    """`denoise`, with its files written if there is an `out`."""
    own, reading, console = request.config[DenoiseOptions], request.config[ReadOptions], request.console
    _check_window(own)
    if request.out:
        protect_folder(request.input_files(), request.out, FILES)
    if ticker := ticker_of(data):
        fetcher = request.fetcher()
        bars = fetcher.bars(fetcher.fetch(ticker, reading), reading)
    else:
        with console.stage("Reading") as progress:
            bars = read_bars(data, reading, progress)
    console.warn(bars.notices)
    device = request.device("numpy" if own.method == "ceemdan" else None)  # EMD-signal runs on NumPy
    with console.stage("Denoising") as progress:
        result = denoise(bars, own, device, progress)
    if request.out:
        result.write(request.out)
    return result


def _check_window(options: DenoiseOptions) -> None:
    """Refuse, before the bars are read, a window that cannot be sifted."""
    if not SHORTEST <= options.window <= BLOCK:
        raise AceformerError(f"--window must be from {SHORTEST} to {BLOCK} bars, not {options.window}.")
    if not 0 <= options.lag < options.window:
        raise AceformerError(
            f"--lag must be from 0 to {options.window - 1}, one less than --window, not {options.lag}."
        )


def denoise(bars: Bars, options: DenoiseOptions, device: Device, progress: Progress = silent) -> Denoised:
    _check_window(options)
    needed = options.window if options.causal else SHORTEST
    if len(bars) < needed:
        mend = "Lower --window or export more." if options.causal else "Export more."
        raise AceformerError(f"{bars.name} has {len(bars)} bars, and denoising needs at least {needed}. {mend}")
    close = bars.table["close"].to_numpy()
    modes = whole_first_modes(
        np.log(close), options.method, device, options.seed, progress=silent if options.causal else progress
    )
    denoised = close * np.exp(-modes)
    table = pd.DataFrame({"time": bars.table.index, "close": close, "denoised": denoised, "removed": close - denoised})
    notices = [] if modes.any() else [Notice(Code.NOTHING_DENOISED)]
    if options.causal:
        table["causal"] = _causal(close, options, device, progress)
        if options.method == "aceemd" and options.lag == 0:
            notices.append(Notice(Code.CAUSAL_IS_CLOSE))
    return Denoised(bars, table, options, device.name, notices)


def _causal(close: np.ndarray, options: DenoiseOptions, device: Device, progress: Progress) -> np.ndarray:
    """At each bar, the denoised close of `lag` bars before, from the window that ends at that bar."""
    windows = sliding_window_view(close, options.window)
    place = options.window - 1 - options.lag
    step = SAMPLES_AT_ONCE // options.window
    values = [np.full(options.window - 1, np.nan)]
    for start in range(0, len(windows), step):
        batch = windows[start : start + step]

        def within(share: float, status: str = "", start: int = start, count: int = len(batch)) -> None:
            progress((start + share * count) / len(windows))

        modes = whole_first_modes(np.log(batch), options.method, device, options.seed, progress=within)
        values.append(batch[:, place] * np.exp(-modes[:, place]))
        within(1)
    return np.concatenate(values)
