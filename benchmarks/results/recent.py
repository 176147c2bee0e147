"""The pretrained model on recent years and fine bars: its odds at each kind of moment, and its loss."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from aceformer.config.reading import ReadOptions
from aceformer.evaluation.baselines import FEWEST_BARS, atr, har, seasonal
from aceformer.evaluation.moments import before_pause
from aceformer.market.read.bars import read_symbols
from benchmarks.results.data import HORIZON, Trial
from benchmarks.results.runs import Runs
from benchmarks.results.scores import ratio
from benchmarks.results.text import Section, number, paragraph, percent, ratio_with_margin, table

RESULTS_FILE, FEWEST_RESULTS = "earnings.csv", 20  # a stock with fewer dates is left out of that case
ODDS = {"held": (0.9, 0.02), "low_q05": (0.05, 0.015), "high_q95": (0.05, 0.015)}  # as stated, and the slack allowed
LARGEST_ERROR = 0.015  # or one bad month would excuse any miss
SOURCES = {
    "stocks_D1": "adjusted, in CarlosGBerreteaga/trading-ai",
    "crypto_D1": "in yagokhan/Varanus-Neo-Flow-Hybrid-Extended",
    "etfs_M5": "a leveraged fund, in piekstra/market-data",
    "stocks_M15": "in TheSnowGuru/Stocks-Futures-Financial-Time-series-Tick-Bar-Data",
    "fx_M15": "HistData, in vpnineh/backtest",
}


@dataclass(frozen=True)
class Case:
    """One file's symbols over some dates."""

    name: str
    file: str
    start: str
    end: str | None = None
    timeframe: str | None = None
    results: bool = False  # whether the dates of the companies' results are given as --events

    def trials(self, folder: Path) -> list[Trial]:
        options = ReadOptions(timeframe=self.timeframe, events=folder / RESULTS_FILE if self.results else None)
        trials = []
        for symbol, bars in sorted(read_symbols(folder / f"{self.file}.parquet", options).items()):
            times = bars.table.index
            trial = Trial.after(symbol, bars, max(int(times.searchsorted(self.start)), FEWEST_BARS + HORIZON))
            if self.end:
                trial = replace(trial, origins=trial.origins[times[trial.origins] <= self.end])
            if len(trial.origins) and (bars.events is None or len(bars.events.times) >= FEWEST_RESULTS):
                trials.append(trial)
        return trials


CASES = (
    Case("Stocks, D1", "stocks_D1", "2023-01-01"),
    Case("Stocks, D1, 2020–22", "stocks_D1", "2020-01-01", "2022-12-31"),
    Case("Stocks, D1, with results", "stocks_D1", "2023-01-01", "2025-06-30", results=True),
    Case("Stocks, W1", "stocks_D1", "2020-01-01", timeframe="W1"),
    Case("Coins, D1", "crypto_D1", "2024-01-01"),
    Case("A fund, M5", "etfs_M5", "2024-07-01"),
    Case("Stocks, M15", "stocks_M15", "2021-01-01"),
    Case("FX, M15", "fx_M15", "2025-01-01"),
)

Cases = dict[Case, list[Trial]]


def read_cases(folder: Path) -> Cases:
    return {case: case.trials(folder) for case in CASES}


def moments(trial: Trial) -> pd.DataFrame:
    """[origins, moments]: at which of them each forecast was made."""
    bars = trial.bars
    found = {"any close": np.ones(len(bars), bool)}
    if bars.events is not None:  # a filing has no time of day, so the move comes on its date or the next
        due = bars.table.index.isin(pd.to_datetime(bars.events.due).normalize())
        found["results due"] = due | np.append(due[1:], False)
    if bars.timeframe < pd.Timedelta(days=1):
        last = before_pause(bars)
        found |= {"last before a pause": last, "first after a pause": np.append(False, last[:-1])}
    return pd.DataFrame(found).iloc[trial.origins]


def is_off(happened: pd.Series, times: pd.Series, stated: float, slack: float) -> bool:
    """Whether a share misses its odds by more than the slack and two standard errors, with each month as one draw."""
    by_month = (happened - happened.mean()).groupby(times.dt.to_period("M")).sum()
    error = max(min(np.linalg.norm(by_month) / len(times), LARGEST_ERROR), (stated * (1 - stated) / len(times)) ** 0.5)
    return bool(abs(happened.mean() - stated) > slack + 2 * error)


def _shares(rows: pd.DataFrame) -> Iterator[str]:
    for step in ("next", "last"):
        for name, odds in ODDS.items():
            share = percent((happened := rows[f"{step}_{name}"]).mean())
            yield f"**{share}**" if is_off(happened, rows["time"], *odds) else share


def odds(cases: Cases, runs: Runs) -> Section:
    body = []
    for case, trials in cases.items():
        rows, made = runs.model(trials), pd.concat(map(moments, trials), ignore_index=True)
        for place, (moment, chosen) in enumerate(made.items()):
            body.append(["" if place else case.name, str(moment), f"{chosen.sum():,}", *_shares(rows[chosen])])
    steps = [f"{name}, {step}" for step in (1, HORIZON) for name in ("Band", "Long", "Short")]
    return [
        "## Do the odds hold?",
        paragraph(f"""
            `--pretrained`, on recent years, 1 and {HORIZON} bars ahead. **Band** is how often the close stayed within
            the 90% band, from `q05` to `q95`. **Long** and **Short** are how often a 5% stop was hit: `low_q05` by a
            low, and `high_q95` by a high. A **pause** is a night, a weekend or a holiday. "With results" gives the
            companies' dates of results as `--events`."""),
        table(["Market", "Forecast made at", "Forecasts", *steps], body, labels=2),
        paragraph(f"""
            A figure in bold is off: by more than chance allows, and {100 * ODDS["held"][1]:g} points more for a band or
            {100 * ODDS["low_q05"][1]:g} for a stop. The [report](strategy.md#read-the-answer) of `aceformer test`
            shows such figures for your own bars."""),
    ]


def losses(cases: Cases, runs: Runs) -> Section:
    body = []
    for case, trials in cases.items():
        ours, ranges = runs.model(trials), runs.baseline(trials, atr)
        baselines = runs.baseline(trials, seasonal), runs.baseline(trials, har), runs.best_garch(trials)
        ratios = [
            *(ratio(ours, baseline) for baseline in baselines),
            *(ratio(ours, ranges, side) for side in ("high", "low")),
        ]
        body.append([case.name, ratio_with_margin(ours, runs.best_baseline(trials)), *map(number, ratios)])
    header = ["Loss over", "The best baseline", "Seasonal", "HAR", "GARCH", "ATR, highs", "ATR, lows"]
    text = f"""
        The same forecasts, over all {HORIZON} steps. The **seasonal model** is aceformer without its network: a
        regression on recent volatility and the time of the week. **HAR** is a regression on the bars' true ranges, and
        **GARCH** the textbook model of volatility. The **best baseline** is, for each symbol, whichever of
        [them all](method.md#baselines) turned out to have the least loss on it, which nobody could have known
        beforehand. The last two columns set the highs and lows against multiples of the average true range."""
    return ["## Against the baselines", paragraph(text), table(header, body)]


def sources(cases: Cases) -> list[tuple[str, str, list[Trial]]]:
    """Each case's name and source, with its trials."""
    return [(case.name, SOURCES[case.file], trials) for case, trials in cases.items()]
