"""Made-up runs on one random walk, and how often `compare` calls one of them better.

`python -m tests.workflows.compare.simulation COMPARISONS` prints the error rates that docs/method.md sums up.
"""

import sys

import numpy as np
import pandas as pd

import aceformer
from tests.evaluation.simulation import VOLATILITY, table, wander
from tests.trading.markets import random_walk

HORIZON = 5


def made_up(bars, seed, *, scale_error=0.2, edge=0.0, persistence=0.8, size=1.0, in_sample=False, **settings):
    """A result whose bands and opinions err at random. `edge` is the opinions' correlation with the next return."""
    random, close, times = np.random.default_rng(seed), bars.table["close"].to_numpy(), bars.table.index
    ahead = np.append(np.diff(close) / close[:-1], 0)
    opinion = wander(random, len(bars), persistence) * np.sqrt(1 - edge**2) + edge * ahead / VOLATILITY
    point = 0.1 * VOLATILITY * opinion[:, None] * np.ones(HORIZON)
    forecasts = table(bars, 0, point, scale_error * wander(random, len(bars), persistence)).to_frame()
    equity = 1000 * np.cumprod(np.append(1, 1 + size * np.sign(opinion[:-1]) * ahead[:-1]))
    exits = times[1:][np.diff(np.sign(opinion)) != 0] if size else times[:0]
    claim = {"words": "made money (p = 0.02)", "outcome": "better", "p_value": 0.02}
    summary = {
        "version": "0",
        "command": "test",
        "in_sample": in_sample,
        "verdict": {"claims": {"trading": claim}, "rating": "", "advice": ""},
        "warnings": ["A warning of its own."],
        "data": {"name": bars.name, "sha256": "0", "timeframe": "D1", "utc": False},
        "period": {"from": str(times[0]), "to": str(times[-1]), "bars_per_year": 365, "horizon": HORIZON},
        "settings": settings,
    }
    trades, curve = (
        pd.DataFrame({"exit_time": exits, "exit_reason": "signal"}),
        pd.DataFrame({"time": times, "equity": equity}),
    )
    return aceformer.Assessment(summary, forecasts, trades, curve, pd.DataFrame(), None)


def compared(seed, runs, bars, planted=None, keep=None, **everyone):
    """The first run is the `planted` one. With `keep`, only the richest and the poorest are shown, among `runs`."""
    market = random_walk(bars, seed)
    made = [made_up(market, [seed, n + 1], **everyone | (planted if planted and n == 0 else {})) for n in range(runs)]
    if keep:
        made = sorted(made, key=lambda run: run.equity["equity"].iloc[-1])[:: runs - 1]
    return aceformer.compare(made, tried=keep).summary["topics"]


def false_claims(seeds, **scenario):
    """The shares of comparisons that name a best run, and that say of any run that it beats any other."""
    topics = [compared(seed, **scenario).values() for seed in seeds]
    winners = [any(topic["outcome"] == "better" for topic in each) for each in topics]
    return np.mean(winners), np.mean([any(topic["beaten"] for topic in each) for each in topics])


def found(seeds, topic, **scenario):
    topics = [compared(seed, **scenario)[topic] for seed in seeds]
    return np.mean([own["outcome"] == "better" and own["leaders"] == ["run 1"] for own in topics])


WITHOUT_SKILL = [
    {"runs": 2, "bars": 500},
    {"runs": 2, "bars": 3000},
    {"runs": 2, "bars": 3000, "persistence": 0.995},
    {"runs": 10, "bars": 1000},
    {"runs": 10, "bars": 1000, "persistence": 0.995},
    {"runs": 10, "bars": 1000, "keep": 10},
    {"runs": 10, "bars": 1000, "keep": 2},  # as if --tried had been left out
]
WITH_SKILL = [
    {"topic": "trading", "planted": {"edge": 0.2}},
    {"topic": "range", "planted": {"scale_error": 0.0}, "scale_error": 0.3},  # a lead of 3.8% in pinball loss
    {"topic": "range", "planted": {"scale_error": 0.0}},  # of 1.7%
]

if __name__ == "__main__":
    seeds = range(1000, 1000 + int(sys.argv[1]))
    for scenario in WITHOUT_SKILL:
        print("a winner {:5.1%}, any claim {:5.1%}".format(*false_claims(seeds, **scenario)), scenario, flush=True)
    for scenario in WITH_SKILL:
        for runs in (2, 10):
            share = found(seeds[: len(seeds) // 4], runs=runs, bars=3000, **scenario)
            print(f"found {share:5.1%} among {runs}", scenario, flush=True)
