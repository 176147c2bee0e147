"""The pretrained model's range for the closes, on the panels."""

from collections.abc import Sequence

from aceformer.evaluation.baselines import atr, seasonal
from benchmarks.results.data import HORIZON, SAMPLE, Panel, Trial
from benchmarks.results.runs import Runs
from benchmarks.results.scores import by_symbol, ratio
from benchmarks.results.targets import Section, Target, each
from benchmarks.results.text import columns, number, paragraph, percent, ratio_with_margin, share_with_range, table

MOST = {"FX": 0.996, "Crypto": 0.998, "Stocks": 0.996}  # of the seasonal model's loss
MOST_WHEN_SHORT = {"FX": 0.98, "Crypto": 0.98, "Stocks": 0.99}
AIM = 0.99
BAND = (0.87, 0.93)
EARLIER, TESTED = 300, 1000
HORIZONS = (1, 5, 24)


def section(panels: Sequence[Panel], runs: Runs) -> Section:
    whole = {panel.name: panel.trials() for panel in panels}
    short = {name: [trial.shortened(EARLIER, TESTED) for trial in trials] for name, trials in whole.items()}

    def cells(trials: list[Trial]) -> dict[str, str]:
        ours, theirs = runs.model(trials), runs.baseline(trials, seasonal)
        wins = by_symbol(ours, "close") < by_symbol(theirs, "close")
        return {
            "Loss over the seasonal model's": ratio_with_margin(ours, theirs),
            "Symbols on which it is lower": f"{wins.sum()} of {len(wins)}",
            "Loss over the best GARCH's": ratio_with_margin(ours, runs.best_garch(trials)),
            "Closes within the 90% band": share_with_range(ours, "held"),
        }

    def ratios(sets: dict[str, list[Trial]]) -> dict[str, float]:
        return {name: ratio(runs.model(trials), runs.baseline(trials, seasonal)) for name, trials in sets.items()}

    blocks = [
        "## The range of the closes",
        paragraph(f"""
            `--pretrained`, over the next {HORIZON} bars. The **seasonal model** is aceformer without its network: a
            regression on recent volatility and the time of the week. **GARCH** is the textbook model of volatility.
            The **90% band** runs from `q05` to `q95`, and should hold nine closes in ten."""),
        columns({name: cells(trials) for name, trials in whole.items()}),
        "### With a short file",
        paragraph(f"The same with only {EARLIER} bars before the test, over the next {TESTED:,} at most."),
        columns({name: cells(trials) for name, trials in short.items()}),
    ]
    held = {name: by_symbol(runs.model(trials), "held").mean() for name, trials in whole.items()}
    over = ratios(whole)
    targets = [
        Target.of(f"Closes: loss at most {each(MOST)} of the seasonal model's", over, most=MOST),
        Target.of(f"The further aim: {AIM} of it everywhere", over, most=AIM),
        Target.of(f"With {EARLIER} earlier bars: at most {each(MOST_WHEN_SHORT)}", ratios(short), most=MOST_WHEN_SHORT),
        Target.of(f"The 90% band holds {BAND[0]:.0%} to {BAND[1]:.0%}", held, *BAND),
    ]
    return Section(blocks, targets)


def horizons(panels: Sequence[Panel], runs: Runs) -> Section:
    rows = []
    for panel in panels:
        for horizon in HORIZONS:
            trials = panel.sample(SAMPLE, horizon)
            ours, ranges = runs.model(trials), runs.baseline(trials, atr)
            extremes = (number(ratio(ours, ranges, side)) for side in ("high", "low"))
            closes = ratio_with_margin(ours, runs.baseline(trials, seasonal))
            rows.append([panel.name, str(horizon), closes, *extremes, percent(by_symbol(ours, "held").mean())])
    header = ["", "`--horizon`", "Closes over seasonal", "Highs over ATR", "Lows over ATR", "Within the 90% band"]
    text = f"`--pretrained` on {SAMPLE:,} random bars of each panel. A score covers every step up to the horizon."
    return Section(["## Other horizons", paragraph(text), table(header, rows)])
