"""A trader's positions against their forecasts: the rows of deals.csv, and their figures in sum."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from aceformer.deals.money import moments
from aceformer.deals.read import COLUMNS, whole
from aceformer.deals.replay import Candidate, Deal, Replay, open_together, sized
from aceformer.deals.vocabulary import MONEY
from aceformer.evaluation.shortfall import tail_losses
from aceformer.progress import Progress
from aceformer.trading.market import Listing
from aceformer.trading.stops import touch_odds
from aceformer.trading.terms import Terms
from aceformer.trading.trader import Trader

RISKS = ("bar_time", "in_sample", "balance", "our_stop", "at_risk", "at_risk_money")
TAILS = ("var_95_money", "es_95_money", "var_99_money", "es_99_money", "stop_odds_least", "stop_odds_most")
OURS = ("our_lots", "sized_by", "our_exit_time", "our_exit_price", "our_exit_reason", "our_at_risk")
NETS = ("replayed_net", "stopped_net", "our_net")
LATER = ("lot_size", "unit", "transfers", "open_at_risk_money")
# The column of each way to trade the entries, and that of its exits' times.
WAYS = {
    "traded": ("net", "exit_time"),
    "replayed": ("replayed_net", "exit_time"),
    "stopped": ("stopped_net", "our_exit_time"),
    "ours": ("our_net", "our_exit_time"),
}


def replayed(
    positions: pd.DataFrame, listing: Listing, trader: Trader, opens: bool, progress: Progress
) -> Iterator[dict[str, Any]]:
    """Each part of a position, traded again with our stop.

    The listing starts at the first entry's bar. `loss`, `margin` and `stopped` are money for one lot.
    """
    first = positions["entry_bar"].min()
    for done, own in enumerate(positions.itertuples()):
        entry = Deal(own.entry_time.value, own.entry_price, own.entry_bar - first)
        exit = Deal(own.exit_time.value, own.exit_price, own.exit_bar - first)
        replay = Replay(listing, trader, opens, own.side, entry, exit)
        outlook, levels, close = replay.outlook, replay.levels, replay.outlook.bar.close
        stopped, money = replay.trade(levels), trader.instrument.lot_size * outlook.rate
        tails = tail_losses(outlook.quantiles, close, own.side)
        shown = own.stop - outlook.spread * (own.side < 0) - replay.bid  # from the entry, in bid prices
        odds = touch_odds(outlook.quantiles, close, close + shown) if own.side * shown < 0 else (math.nan, math.nan)
        yield {
            "our_stop": levels.stop_loss if levels else math.nan,
            "loss": (levels.distance + outlook.cost(own.side)) * money if levels else math.nan,
            "margin": own.entry_price * money / trader.instrument.leverage,
            "min_lots": trader.instrument.min_lots(min(own.entry_price, (levels and levels.stop_loss) or math.inf)),
            **{f"{name}_money": share * close * money * own.lots for name, share in tails.items()},
            **dict(zip(("stop_odds_least", "stop_odds_most"), odds, strict=True)),
            "our_exit_time": pd.Timestamp(stopped.exit_time),
            "our_exit_price": stopped.exit_price,
            "our_exit_reason": stopped.exit_reason,
            "stopped": stopped.profit,
            "replayed_net": replay.trade(None).profit * own.lots,
        }
        progress((done + 1) / len(positions))


def on_accounts(parts: pd.DataFrame, written: pd.DataFrame, cash: float) -> pd.DataFrame:
    """A row for each position, with our lots on an account of our own that opens with `cash`.

    `written` has the same parts on the history's one clock. Our account gets the trader's deposits, and a withdrawal
    takes the same share of it as of theirs.
    """
    risked = written.assign(at_risk_money=(parts["lots"] * parts["loss"]).to_numpy())
    parts = parts.assign(open_at_risk_money=open_together(risked, "at_risk_money"), moment=moments(written)[0])
    sums = ("lots", *MONEY, "net", *TAILS[:4], "replayed_net")
    table = whole(parts, sums, ("exit_price", "our_exit_price", "stopped"))
    balance, entries, paid = table["balance"], table["moment"], np.diff(table["transfers"], prepend=0)
    exits = entries + (table["our_exit_time"] - table["entry_time"]).to_numpy("m8[ns]").view(np.int64)
    kept = (balance / (balance - paid)).where((paid < 0) & (balance > 0), 1.0)
    ours = (table[name] for name in ("stopped", "loss", "margin", "lot_step", "policy"))
    candidates = map(Candidate, entries, exits, *ours, np.maximum(paid, 0), kept, table["min_lots"])
    lots, reasons, shares = zip(*sized(list(candidates), cash), strict=True)
    at_risk = table["lots"] * table["loss"]
    table = table.assign(
        at_risk=at_risk / np.where(balance > 0, balance, np.nan),
        at_risk_money=at_risk,
        our_lots=lots,
        sized_by=reasons,
        our_at_risk=shares,
        stopped_net=table["lots"] * table["stopped"],
        our_net=np.array(lots) * table["stopped"] + 0.0,  # never a negative zero
    )
    return table[[*COLUMNS, *RISKS, *TAILS, *OURS, *NETS, *LATER]]


def deals_summary(table: pd.DataFrame, terms: Terms) -> dict[str, Any]:
    """A review's figures in sum. `table` has the columns of deals.csv."""
    together = table["open_at_risk_money"]
    solvent, shown = table["balance"].where(table["balance"] > 0).to_numpy(), table["stop_odds_least"].dropna()
    risks = ("at_risk", "at_risk_money", "var_95_money", "es_99_money", "our_at_risk")
    return {
        "positions": len(table),
        "from": table["entry_time"].min().date().isoformat(),
        "to": table["exit_time"].max().date().isoformat(),
        "in_sample": int(table["in_sample"].sum()),
        "risk": {name: {"median": table[name].median(), "most": table[name].max()} for name in risks},
        "most_at_once": {"money": together.max(), "share": (together / solvent).max()},
        "over_risk": int((table["at_risk_money"] > terms.policy.risk * table["balance"]).sum()),
        "insolvent": int((table["balance"] <= 0).sum()),
        "lost_more": int((table["net"] < -table["at_risk_money"]).sum()),
        "shown_stops": {
            "count": int(table["stop"].notna().sum()),
            "on_losing_side": len(shown),
            "likelier": int((shown > terms.policy.stop_odds).sum()),
        },
        "held_hours": ((table["exit_time"] - table["entry_time"]) / pd.Timedelta(hours=1)).median(),
        "our_exits": table["our_exit_reason"].value_counts().to_dict(),
        "sized_by": table["sized_by"].value_counts().to_dict(),
        "sized_larger": int((table["our_lots"] > table["lots"] * (1 + 1e-9)).sum()),
        "skipped": int((table["our_lots"] == 0).sum()),
        "ways": {way: _results(table, way) for way in WAYS},
    }


def profit_curve(table: pd.DataFrame, way: str) -> pd.Series:
    """What had been netted after the exits at each time, from zero at the first entry."""
    nets, exits = WAYS[way]
    start = pd.Series(0.0, [table["entry_time"].min()])
    return pd.concat([start, table[nets].groupby(table[exits]).sum().cumsum()])


def _results(table: pd.DataFrame, way: str) -> dict[str, float]:
    nets, curve = table[WAYS[way][0]], profit_curve(table, way).to_numpy()
    taken = nets[table["our_lots"] > 0] if way == "ours" else nets
    return {
        "net": nets.sum().round(8),
        "worst": taken.min(),
        "drawdown": (np.maximum.accumulate(curve) - curve).max(),
        "win_rate": (taken > 0).mean(),
    }
