"""The ACEFormer paper's experiment: `python -m benchmarks.results.paper NDX100.csv SPY500.csv`.

The paper's network is trained on all but a file's last days, and calls the direction of each of those. That is done
with windows denoised on the past alone, and again with their future in them, as the published code has it. The product
has no such variant.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from aceformer.compute.device import Device, open_device
from aceformer.compute.graph import named_views
from aceformer.config.model import Settings
from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError
from aceformer.evaluation.scores import score
from aceformer.features.channels import PAST
from aceformer.features.denoise import first_modes
from aceformer.features.stream import BarFeatures
from aceformer.features.windows import FARTHEST, PATH_SCALE, smoothed
from aceformer.market.read.bars import read_bars
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.network import PAPER
from aceformer.model.sampler import Sampler
from aceformer.model.training.dataset import Dataset
from aceformer.model.training.trainer import fit
from aceformer.report.terminal.plain import note
from benchmarks.results.cache import FOLDER
from benchmarks.results.data import Trial
from benchmarks.results.runs import Runs
from benchmarks.results.text import Section, number, paragraph, percent, table

FILES = ("NDX100_D1.csv", "SPY500_D1.csv")
FEATURES = ("close_x", "vol_x", "close_y", "vol_y")  # two market indices
DAYS, SEEDS, FEE = 100, 5, 0.0009  # as in the published code; the fee is on each side
SETTINGS = Settings(PAPER, learning_rate=0.001, weight_decay=0, keep=True)  # its plain Adam
DAYS_A_YEAR = 252
COMMAND = "python -m benchmarks.results.paper NDX100.csv SPY500.csv"
DENOISINGS = {False: "the past alone", True: "with the future in it"}  # by whether it leaks
MEASURES = {
    "Accuracy": percent,
    "MCC": number,
    "Return": percent,
    "Sharpe": partial(number, digits=2),
}


def with_future(
    samples: np.ndarray, sampler: Sampler, features: BarFeatures, origins: np.ndarray, device: Device
) -> np.ndarray:
    """The samples with their closes denoised anew, together with those that are to be forecast and then cut off."""
    settings, last = sampler.settings, origins - features.first
    window = settings.shape.window
    closes = features.log_close[last[:, None] + np.arange(1 - window, 1 + settings.shape.horizon)]
    offsets = (closes - closes[:, window - 1, None]) / features.volatility[last, None]
    raw = (offsets.clip(-FARTHEST, FARTHEST) * PATH_SCALE).astype(np.float32)
    clean = smoothed(raw)
    clean -= first_modes(clean[:, None], settings.denoise, device, settings.seed)[:, 0]
    past = named_views(sampler.layout.inputs, samples)["past"]
    past[:, PAST["path"]], past[:, PAST["removed_path"]] = clean[:, :window], (raw - clean)[:, :window] / PATH_SCALE
    return samples


class LeakyDataset(Dataset):
    """One instrument's windows, `with_future`."""

    def samples(self, picks: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        features = self.instruments[0].features
        for chunk, samples in self.reference_samples(picks, self.device):
            yield chunk, with_future(samples, self.sampler, features, picks["origin"][chunk], self.device)


class LeakyForecaster(Forecaster):
    """Forecasts from windows `with_future`."""

    def samples(self, origins: np.ndarray) -> np.ndarray:
        return with_future(super().samples(origins), self.sampler, self.features, origins, self.device)


def read(path: Path, days: int = DAYS) -> Trial:
    """The last `days` bars whose whole horizon is in the file, since a window with its future needs that."""
    bars = read_bars(path, ReadOptions(features=FEATURES))
    if not 0 < days < len(bars) / 2:
        raise AceformerError(f"--days {days} must be above 0, and below half of the {len(bars):,} bars of {bars.name}.")
    return Trial.after(path.stem, bars, len(bars) - PAPER.horizon - days, PAPER.horizon)


def forecast(trial: Trial, settings: Settings, leaks: bool, device: Device) -> Forecasts:
    """After a training from scratch on the known bars."""
    dataset, forecaster = (LeakyDataset, LeakyForecaster) if leaks else (Dataset, Forecaster)
    model = fit([trial.bars.head(trial.known)], settings, device, prepare=dataset)
    return forecaster(model, trial.bars, device).forecast(trial.origins)


def measures(forecasts: Forecasts) -> list[float]:
    """MEASURES of the calls for the next day."""
    first = score(forecasts)["steps"][0]
    return [first["accuracy"], first["mcc"], *traded(forecasts.forecast[:, 0] > forecasts.close, forecasts)]


def traded(held: np.ndarray, forecasts: Forecasts) -> tuple[float, float]:
    """The return and the yearly Sharpe ratio of owning it from each close that is `held` to the next."""
    sides = np.abs(np.diff(held.astype(float), prepend=0))
    sides[-1] += held[-1]  # it is sold at the end
    growth = np.where(held, forecasts.actual[:, 0] / forecasts.close, 1) * (1 - FEE) ** sides
    deviation = growth.std(ddof=1)
    return growth.prod() - 1, (growth.mean() - 1) / deviation * DAYS_A_YEAR**0.5 if deviation else np.nan


def measured(trial: Trial, leaks: bool, seed: int, runs: Runs) -> list[float]:
    settings = SETTINGS.changed(seed=seed)

    def measure() -> bytes:
        note(f"Training on {trial.symbol} with seed {seed}, denoising {DENOISINGS[leaks]}")
        return json.dumps(measures(forecast(trial, settings, leaks, runs.device))).encode()

    facts = settings, leaks, trial.bars, trial.known, runs.device.name, Path(__file__).read_bytes()
    return json.loads(runs.scores.get(facts, measure))


def results(trials: Sequence[Trial], runs: Runs, seeds: int = SEEDS) -> str:
    """A table of each measure's mean over the seeds, with its least and its greatest."""
    rows = []
    for trial in trials:
        for leaks, denoising in DENOISINGS.items():
            found = pd.DataFrame([measured(trial, leaks, seed, runs) for seed in range(seeds)], columns=list(MEASURES))
            cells = [
                f"{form(found[name].mean())} ({form(found[name].min())} to {form(found[name].max())})"
                for name, form in MEASURES.items()
            ]
            rows.append([trial.symbol, denoising, *cells])
        rising = np.full((len(trial.origins), 1), 0.01)
        up = measures(Forecasts.from_returns(trial.bars, trial.origins, rising, rising[..., None].repeat(7, axis=2)))
        rows.append(
            [trial.symbol, "none: buy and hold", *(form(x) for form, x in zip(MEASURES.values(), up, strict=True))]
        )
    return table(["", "Denoising", *MEASURES], rows, labels=2)


def section(series: Path, runs: Runs) -> Section:
    trials = [read(series / name) for name in FILES]
    first, last = (time.date() for time in trials[0].bars.table.index[trials[0].origins[[0, -1]]])
    return [
        "## The paper's experiment",
        paragraph("""
            This runs the experiment of the ACEFormer paper (arXiv 2404.07969) on its two series, which are in
            [DurandalLee/ACEFormer](https://github.com/DurandalLee/ACEFormer) and not in this repository. `--days` and
            `--seeds` change its size."""),
        f"```sh\n{COMMAND}\n```",
        paragraph(f"""
            The network has the paper's shape: a window of {PAPER.window} days, width {PAPER.width}, {PAPER.heads}
            heads, {PAPER.stages} stages and {PAPER.blocks} blocks. It reads the close, the volume and those of two
            market indices. It is trained from scratch at the published learning rate, with
            [`--keep`](reference.md#train), so its direction is unvalidated. It then
            calls the next day at each of {DAYS} closes, {first} to {last}. The
            account owns the index after a call of up and is flat otherwise, at a fee of {FEE:.2%} a side. Each figure
            is the mean of {SEEDS} seeds, with the least and the greatest."""),
        results(trials, runs),
        paragraph(f"""
            On {DAYS} days, chance gives an accuracy of 50% ± {98 / DAYS**0.5:.0f} points. A network that calls up
            every day has an MCC of 0, and the figures of buy and hold. The published code
            [denoises](method.md#denoising) all {PAPER.length} days of a sample, and only then cuts off the
            {PAPER.horizon} to be forecast. That carries the future back into the rest, so nobody could have traded the
            rows "with the future in it". Only this benchmark can make them, and it lets the future into the closes
            alone."""),
        paragraph("""
            The inputs' scaling, the loss and the choice of the epoch are aceformer's, the calls are judged on raw
            closes, and the Sharpe ratio takes the risk-free rate as zero. So the digits are not the paper's."""),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.results.paper", description="Run the paper's experiment.")
    parser.add_argument("files", type=Path, nargs="+", help="the paper's files, from DurandalLee/ACEFormer")
    parser.add_argument("--days", type=int, default=DAYS, help=f"to test on; default: {DAYS}")
    parser.add_argument(
        "--seeds", type=int, choices=range(1, 101), metavar="N", default=SEEDS, help=f"default: {SEEDS}"
    )
    parser.add_argument("--cache", type=Path, default=FOLDER, help="default: build/results")
    parser.add_argument("--device", help="as for aceformer")
    given = parser.parse_args()
    try:
        trials = [read(path, given.days) for path in given.files]
        print(results(trials, Runs(given.cache, open_device(given.device)), given.seeds))
    except (AceformerError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
