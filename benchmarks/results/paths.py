"""The odds of a trade and the risk of a book, from simulated paths. It runs alone too:

python -m benchmarks.results.paths recent panels --dates 100
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aceformer.compute.device import Device, open_device
from aceformer.errors import AceformerError
from aceformer.evaluation.book import TAILS
from aceformer.market.timeframe import timeframe_name
from aceformer.model.head import pinball
from aceformer.parallel import AHEAD, Workers, spare_cores
from aceformer.report.terminal.plain import note
from benchmarks.results import recent
from benchmarks.results.data import HORIZON, Panel, Trial, read_panels
from benchmarks.results.simulated import GROUP, OUTCOMES, POSITIONS, REWARD, STOP, Symbol, measure, prepare
from benchmarks.results.text import Section, number, paragraph, percent, table

DATES = 1500  # of a market, for the whole horizon
MORE_AT_ONE_BAR = 6  # times as many, since a 99% level is seldom passed
SLACK = 0.03  # of a trade's odds
CHANCE = 2  # standard errors
PASSED = {"95": (0.04, 0.06), "99": (0.006, 0.015)}  # how often a value at risk should be

Markets = Mapping[str, Sequence[Trial]]
Books = dict[tuple[str, int], pd.DataFrame]  # by the market and the bars ahead


class Passed(NamedTuple):
    """How often the value at risk of this name was passed."""

    name: str
    share: float
    margin: float

    @classmethod
    def of(cls, rows: pd.DataFrame, name: str) -> "Passed":
        passed = rows["loss"] > rows[f"ours_{name}"]
        return cls(name, passed.mean(), CHANCE * error_of(passed, rows["time"]))

    @property
    def holds(self) -> bool:
        least, most = PASSED[self.name]
        return least <= round(self.share, 3) <= most

    @property
    def is_chance(self) -> bool:
        return abs(self.share - TAILS[self.name]) <= self.margin

    def __str__(self) -> str:
        share = percent(self.share)
        return f"{share if self.holds else f'**{share}**'} ± {100 * self.margin:.1f}"


def markets(panels: Sequence[Panel], cases: recent.Cases) -> Markets:
    trials = {panel.name: panel.trials() for panel in panels}
    named = {f"{name} panel, {timeframe_name(own[0].bars.timeframe)}": own for name, own in trials.items()}
    return named | {case.name: own for case, own in cases.items()}


def sections(markets: Markets, device: Device, dates: int = DATES, cores: int | None = None) -> list[Section]:
    """`cores` are those of other processes: by default, all that are spare."""
    trades = []
    books: Books = {}
    with Workers(spare_cores(AHEAD) if cores is None else cores) as workers:
        for name, trials in markets.items():
            is_book = len(trials) >= POSITIONS[0]
            symbols = prepare(trials, dates * MORE_AT_ONE_BAR if is_book else dates, device)
            own_trades, far = _measured(symbols, HORIZON, dates, workers)
            trades.append([name, *trade_cells(own_trades)])
            if len(far):
                books[name, 1] = _measured(symbols, 1, dates * MORE_AT_ONE_BAR, workers)[1]
                books[name, HORIZON] = far
            note(f"Paths of {name}: done.")
    return [_trades_section(trades), _books_section(books)]


def _measured(symbols: Sequence[Symbol], steps: int, count: int, workers: Workers) -> list[pd.DataFrame]:
    """A date comes up again where there are other symbols to draw on it."""
    known = len(symbols[0].origins) * -(-len(symbols) // (2 * GROUP))
    draws = np.random.default_rng(steps).permutation(known)[:count]
    parts = workers.map(partial(measure, symbols, steps), (own.tolist() for own in np.array_split(draws, AHEAD)))
    return [pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)]


def error_of(values: pd.Series, times: pd.Series) -> float:
    """The standard error of their mean, with each week as one draw."""
    return float(np.linalg.norm((values - values.mean()).groupby(times.dt.to_period("W")).sum()) / len(values))


def _ratio(ours: pd.Series, theirs: pd.Series, times: pd.Series) -> str:
    ratio = ours.sum() / theirs.sum()
    return f"{number(ratio)} ± {number(CHANCE * error_of(ours - ratio * theirs, times) / theirs.mean())}"


def trade_cells(rows: pd.DataFrame) -> Iterator[str]:
    yield f"{len(rows):,}"
    for outcome in ("stop_first", "target_first"):
        said, came = rows[f"ours_{outcome}"], rows[f"real_{outcome}"]
        fifths = (came - said).groupby(pd.qcut(said.rank(method="first"), 5), observed=True)
        misses = [(abs(own.mean()), error_of(own, rows["time"][own.index])) for _, own in fifths]
        largest = f"{100 * max(misses)[0]:.1f}"
        yield f"{percent(said.mean())}, {percent(came.mean())}"
        yield f"**{largest}**" if any(miss > max(SLACK, CHANCE * error) for miss, error in misses) else largest
    ours, atr = (
        pd.concat([(rows[f"{kind}_{each}"] - rows[f"real_{each}"]) ** 2 for each in OUTCOMES], axis=1).sum(axis=1)
        for kind in ("ours", "atr")
    )
    yield _ratio(ours, atr, rows["time"])


def book_cells(rows: pd.DataFrame) -> Iterator[str]:
    yield f"{rows['time'].nunique():,}"
    yield from (str(Passed.of(rows, name)) for name in PASSED)
    yield percent((rows["loss"] > rows["riskmetrics_99"]).mean())
    ours, theirs = (
        pd.Series(
            sum(
                pinball((rows[f"{kind}_{name}"] - rows["loss"]).to_numpy(), np.array(odds))
                for name, odds in TAILS.items()
            )
        )
        for kind in ("ours", "riskmetrics")
    )
    yield _ratio(ours, theirs, rows["time"])


def _trades_section(rows: list[list[str]]) -> Section:
    header = [
        "Market",
        "Trades",
        "Stop first: said, came",
        "Miss",
        "Target first: said, came",
        "Miss",
        "Score over ATR",
    ]
    return [
        "## The odds of your own trade",
        paragraph(f"""
            What `risk --stop --target` says, for random longs and shorts held up to {HORIZON} bars. Each has a stop
            {STOP[0]:g} to {STOP[1]:g} average true ranges (ATR) away, and a target {REWARD[0]:g} to {REWARD[1]:g} times
            as far. The trades are sorted into fifths by their odds, and **miss** is the most by which a fifth's odds
            missed what came, in points. The **score** is Brier's, the squared error of the odds. It is given over that
            of past bars stretched by the ATR, so below 1 is better."""),
        table(header, rows),
        paragraph(f"""
            The odds do not hold where a miss is in bold: over {100 * SLACK:g} points, and over {CHANCE} standard
            errors. Good odds are no edge: they say how far the price may go, and not which way."""),
    ]


def _books_section(books: Books) -> Section:
    labels = {(name, steps): [name if steps == 1 else "", str(steps)] for name, steps in books}
    kinds = {
        kind: {key: rows[rows["long"] == (kind == "long")] for key, rows in books.items()} for kind in ("long", "mixed")
    }
    header = ["Market", "Bars ahead"]
    ranges = " and ".join(f"{100 * least:g}% to {100 * most:g}%" for least, most in PASSED.values())
    return [
        "## The risk of several positions",
        paragraph(f"""
            How often a loss passed the 95% and the 99% value at risk of `risk --positions`, which should be 5% and 1%.
            A row **holds** if they lie within {ranges}, and a figure in bold does not. The accounts are random, with
            {POSITIONS[0]} to {POSITIONS[1]} positions and no stops. Half are all **long**, and half are **mixed** with
            shorts. **RiskMetrics** is the textbook method, a normal distribution with a fading average of the
            covariances. The loss is the pinball loss at both levels."""),
        table(
            [*header, "Dates", *(f"{name}%" for name in PASSED), "RiskMetrics' 99%", "Loss over RiskMetrics'"],
            ([*labels[key], *book_cells(rows)] for key, rows in books.items()),
        ),
        _verdict("With all the accounts together", books),
        "### Long and mixed accounts apart",
        table(
            [*header, *(f"{name}%, {kind}" for kind in kinds for name in PASSED)],
            (
                [*labels[key], *(str(Passed.of(own[key], name)) for own in kinds.values() for name in PASSED)]
                for key in books
            ),
        ),
        *(_verdict(f"For {kind} accounts", own) for kind, own in kinds.items()),
        paragraph(f"""
            Long accounts on the same dates are nearly one bet, so their figures follow how the market did in those
            years. A margin is {CHANCE} standard errors, with each week as one draw. The settings of the paths were
            chosen on the panels' bars before their test dates."""),
    ]


def _verdict(opening: str, books: Books) -> str:
    """How many rows hold, and which of the others are off by more than chance."""
    strays = {
        f"{name} at {steps} bar{'s' * (steps > 1)}": own
        for (name, steps), rows in books.items()
        if (own := [passed for level in PASSED if not (passed := Passed.of(rows, level)).holds])
    }
    text = f"{opening}, **{len(books) - len(strays)} of {len(books)} rows hold**."
    if clear := [label for label, own in strays.items() if not all(passed.is_chance for passed in own)]:
        text += f" These are off by more than their margin: {'; '.join(clear)}."
    if others := [label for label in strays if label not in clear]:
        text += f" These do not hold, but may be off by chance: {'; '.join(others)}."
    return paragraph(text)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.results.paths", description="Measure the simulated paths.")
    parser.add_argument("recent", type=Path, help="the folder of the recent years' files, and earnings.csv")
    parser.add_argument("panels", type=Path, help="the folder of the three panels")
    parser.add_argument("--dates", type=int, default=DATES, help=f"of each market; default: {DATES}")
    parser.add_argument("--only", default="", help="the markets whose name holds this")
    parser.add_argument("--device", help="as for aceformer")
    given = parser.parse_args()
    try:
        every = markets(read_panels(given.panels), recent.read_cases(given.recent))
        chosen = {name: trials for name, trials in every.items() if given.only in name}
        print("\n\n".join(block for own in sections(chosen, open_device(given.device), given.dates) for block in own))
    except (AceformerError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
