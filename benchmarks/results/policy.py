"""A learned policy beside the rule, walked forward over the FX panel as one portfolio."""

import json
import warnings
from typing import Any

import numpy as np
import pandas as pd

import aceformer
from aceformer.config.trading import USUAL_CASH
from aceformer.model.model import pretrained
from aceformer.report import figures
from aceformer.report.terminal.plain import note
from benchmarks.results.data import Panel
from benchmarks.results.runs import Runs
from benchmarks.results.text import Section, number, paragraph, percent, table

BASIS_POINTS = (0, 0.5, 1)  # a side
ROLLOVER_SPREAD = 5
LEARNT_UNTIL, TESTED_FROM, FOLDS = "2020-06-30", "2020-07-01", 6
HEADER = ("Cost a side", "Traded by", "Return", "Sharpe", "p", "Drawdown", "Trades", "Around the rollover")


def bids(mids: pd.DataFrame, basis_points: float) -> pd.DataFrame:
    """As a broker would export them: lower by half the spread, and so with a dip in the hour after the rollover."""
    times = pd.DatetimeIndex(mids.index).tz_localize("UTC")
    spread = 2e-4 * basis_points * mids["open"]
    dip = spread / 2 * np.where(times.tz_convert("America/New_York").hour == 17, ROLLOVER_SPREAD, 1)
    prices = {name: mids[name] - dip for name in ("open", "high", "low", "close")}
    return mids.assign(**prices, spread=spread).set_index(times)


def walked(panel: Panel, basis_points: float, keep: bool, runs: Runs, device: str | None) -> dict[str, Any]:
    """The summary of a walk-forward."""

    def walk() -> bytes:
        note(f"Walking a policy forward at {basis_points:g} basis points, {'with' if keep else 'without'} --keep")
        data = {symbol: bids(bars.table, basis_points) for symbol, bars in panel.symbols.items()}
        costs = aceformer.Costs(rollover="17:00 America/New_York", rollover_spread=ROLLOVER_SPREAD, currency="USD")
        shared: dict[str, Any] = {"pretrained": True, "device": device, "costs": costs}
        with warnings.catch_warnings(action="ignore"):  # of failed validations, which the table counts
            experience = aceformer.research(data, until=LEARNT_UNTIL, **shared)
            policy = aceformer.Policy(learned=aceformer.train_policy(data, experience, keep=keep, device=device))
            result = aceformer.walk_forward(
                data, policy=policy, start=TESTED_FROM, folds=FOLDS, portfolio=True, **shared
            )
        return json.dumps(result.summary).encode()

    facts = basis_points, keep, ROLLOVER_SPREAD, LEARNT_UNTIL, TESTED_FROM, FOLDS, pretrained(), runs.device.name
    return json.loads(runs.accounts.get([*facts, *panel.symbols.values()], walk))


def section(panel: Panel, runs: Runs, device: str | None) -> Section:
    rows = []
    for basis_points in BASIS_POINTS:
        gated, kept = (walked(panel, basis_points, keep, runs, device) for keep in (False, True))
        passed = sum(fold["passed"] for fold in gated["policy"]["folds"])
        accounts = {
            "the rule": gated["rule_trading"],
            f"the policy, valid in {passed} of {FOLDS} folds": gated["trading"],
            "the policy with `--keep`": kept["trading"],
        }
        rows += [[f"{basis_points:g} bp", name, *_cells(own)] for name, own in accounts.items()]
    text = f"""
        The FX panel's {len(panel.symbols)} pairs on one dollar account, with `--pretrained` and the default risk. A
        [learned policy](deals.md#learn-a-policy) starts from the bars of {panel.start.date()} to {LEARNT_UNTIL},
        and is learnt anew before each of {FOLDS} folds from then to the end.
        A **bp**, or basis point, is 0.01% of the price. The spread
        is twice the cost of a side, and {ROLLOVER_SPREAD} times as wide in the hour after the rollover, 17:00 in New
        York. The mid prices were lowered by half of it, so they dip in that hour as a broker's do. No swap or slippage
        is charged, and the default leverage of {gated["settings"]["leverage"]:g} caps all the positions together."""
    reading = """
        Before a fold in which the policy failed validation, the rule or staying flat took its place; `--keep` lets it
        trade all the same. p is the chance of such a profit by luck, for one row alone. **Around the rollover** is the
        part of the return that was made in the hours next to it."""
    return ["## A learned policy", paragraph(text), table(HEADER, rows, labels=2), paragraph(reading)]


def _cells(own: dict[str, Any]) -> list[str]:
    if not own["trades"]:
        return [percent(0), "–", "–", "–", "0", "–"]
    near = own.get("rollover") and own["rollover"]["profit"] / USUAL_CASH
    results = (
        percent(own["total_return"]),
        number(own["sharpe"], 2),
        number(own["p_profit"]),
        percent(own["max_drawdown"]),
    )
    return [*results, figures.whole(own["trades"]), percent(near)]
