"""What an account made, by trade, stop, hour and symbol, as text for the page and the terminal alike."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from aceformer.config.option import flag_of
from aceformer.errors import listed
from aceformer.evaluation.advice import could_not_trade
from aceformer.report.answers import BAND_WORDS, Odds, answers, odds
from aceformer.report.figures import (
    MISSING,
    NAMES,
    WAITS,
    Figures,
    Table,
    assumed_line,
    counted,
    moment,
    number,
    percent,
    significant,
    symbols_of,
    whole,
    why,
)

KINDS = {"own": "Your stops", "forecast": "Forecast stops", "atr": "ATR stops", "none": "No stops"}
COMPARED = ("net_profit", "total_return", "max_drawdown", "sharpe")
HEADINGS = {"trading": "Trading paid", "direction": "Direction", "range": "Better range", "learning": "Learning helped"}


def _interval(bounds: list[float] | None) -> str:
    return f"{number(bounds[0])} to {number(bounds[1])}" if bounds else MISSING


ACCOUNT_ROWS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "net_profit": ("Net profit", number),
    "total_return": ("Return", percent),
    "cagr": ("CAGR", percent),
    "sharpe": ("Sharpe ratio", number),
    "sharpe_interval": ("Sharpe, 95% interval", _interval),
    "volatility": ("Volatility", percent),
    "sortino": ("Sortino ratio", number),
    "max_drawdown": ("Deepest drawdown", percent),
    "max_drawdown_money": ("Deepest, in money", number),
    "longest_drawdown_bars": ("Longest drawdown, bars", whole),
    "longest_drawdown_days": ("Longest drawdown, days", whole),
    "recovery_factor": ("Recovery factor", number),
    "exposure": ("Exposure", percent),
}
TRADE_ROWS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "trades": ("Trades", whole),
    "net_profit": ("Net profit", number),
    "gross_profit": ("Gross profit", number),
    "gross_loss": ("Gross loss", number),
    "profit_factor": ("Profit factor", number),
    "win_rate": ("Win rate", percent),
    "expectancy": ("Expectancy", number),
    "average_win": ("Average win", number),
    "average_loss": ("Average loss", number),
    "largest_win": ("Largest win", number),
    "largest_loss": ("Largest loss", number),
    "longest_winning_streak": ("Most wins in a row", whole),
    "longest_losing_streak": ("Most losses in a row", whole),
}


def account_table(summary: Figures, keys: tuple[str, ...] = tuple(ACCOUNT_ROWS)) -> Table:
    accounts = [name for name in ("trading", "frozen_trading", "rule_trading", "buy_and_hold") if name in summary]
    rows = ACCOUNT_ROWS | TRADE_ROWS
    body = [[rows[key][0], *(rows[key][1](summary[name][key]) for name in accounts)] for key in keys]
    return [["", *(NAMES[name] for name in accounts)], *body]


def trade_table(trading: Figures) -> Table:
    sides = (trading, trading["long"], trading["short"])
    body = [[label, *(form(side[key]) for side in sides)] for key, (label, form) in TRADE_ROWS.items()]
    return [["", "All", "Long", "Short"], *body]


def cost_table(trading: Figures) -> Table:
    charges = [[name.capitalize(), number(-paid)] for name, paid in trading["costs"].items() if name != "total"]
    before, net = number(trading["profit_before_costs"]), number(trading["net_profit"])
    return [["", "Money"], ["Profit before costs", before], *charges, ["Net profit", net]]


def reason_table(trading: Figures) -> Table:
    exits = [[f"Exit: {why(reason)}", whole(count)] for reason, count in trading["exits"].items()]
    waits = [[f"No entry: {WAITS[reason]}", whole(count)] for reason, count in trading["waits"].items()]
    return [["", "Count"], *exits, *waits]


def by_year(monthly: Mapping[str, float]) -> dict[str, list[float | None]]:
    """Each year's own return, then its twelve months'."""
    years: dict[str, list[float | None]] = {}
    for month, value in monthly.items():
        row = years.setdefault(month[:4], [None] * 13)
        row[int(month[5:])] = value
        row[0] = (1 + (row[0] or 0.0)) * (1 + value) - 1
    return years


def break_even_line(trading: Figures) -> str:
    """The cost at which the profit would be gone."""
    if not trading["trades"]:
        return ""
    if trading["profit_before_costs"] <= 0:
        return "These trades lose money even before costs, so no cost is low enough."
    if trading["break_even_cost"] is None:  # several symbols, whose prices do not add up
        return (
            f"Profit is zero at a round-trip cost of {percent(trading['break_even_fraction'], 3)} of the traded value."
        )
    return (
        f"Profit is zero at a round-trip cost of {significant(trading['break_even_cost'], 3)} in price units "
        f"({percent(trading['break_even_fraction'], 3)} of the traded value). "
        f"This run paid {significant(trading['round_trip_cost'], 3)}."
    )


def units_line(summary: Figures) -> str:
    """What a run's money and sizes count, and what was taken for granted of that."""
    accounts = [summary["trading"]] if "trading" in summary else [own["trading"] for own in summary["symbols"].values()]
    units = {symbol: unit for own in accounts for symbol, unit in own["units"].items()}
    by_unit = {unit: [symbol for symbol in units if units[symbol] == unit] for unit in units.values()}
    sizes = [f"{unit} ({listed(symbols, 2)})" for unit, symbols in by_unit.items()] if len(by_unit) > 1 else [*by_unit]
    currencies = list(dict.fromkeys(own["currency"] or "the prices' currency" for own in accounts))
    line = f"Money is in {listed(currencies)}, and sizes are in {listed(sizes, 4)}."
    return f"{line} {assumed_line(assumed_symbols(accounts))}".strip()


def assumed_symbols(accounts: Iterable[Figures]) -> list[str]:
    """Those whose prices were taken to be in the currency of their account."""
    return [symbol for own in accounts if own["currency"] for symbol in own["currency_assumed"]]


def lot_step_line(summary: Figures) -> str:
    """Names the symbols whose every order was too small to place, and the mend."""
    shared = summary["portfolio"]["symbols"] if "portfolio" in summary else {}
    each = symbols_of(summary)
    names = [name for name, own in each.items() if could_not_trade(shared.get(name) or own["trading"])]
    if not names:
        return ""
    line = f"{listed(names, 12)} could not trade: every order came to less than one lot step, or the minimum order. "
    line += "Raise --cash, --risk or --leverage, or lower --lot-step."
    currency = (summary.get("trading") or each[names[0]]["trading"])["currency"]
    if currency and not summary["settings"].get("currency"):
        line += f" The cash was taken to be in {currency}; if it is not, give --currency."
    return line


def sizing_line(trading: Figures) -> str:
    """How often the leverage set the size."""
    capped, entries = trading["cuts"].get("leverage", 0), sum(trading["cuts"].values())
    if not capped:
        return ""
    return f"--leverage capped the size of {capped:,} of {entries:,} orders, so they risked less than was asked for."


def limits_line(own: Figures) -> str:
    """How near the account came to each limit that held. One that was passed has its figures in a notice."""
    limits = own.get("limits", {})
    held = {name: row for name, row in limits.items() if not row["passed"]}
    lines = [f"{flag_of(name)} was passed (see the warning)." for name in limits if name not in held]
    if row := held.get("daily_loss"):
        worst = f"the worst day, {row['worst_day']}, was {percent(row['worst_loss'], 2)} down at its lowest"
        lines.append(f"--daily-loss {100 * row['limit']:g}% held: {worst if row['worst_loss'] else 'no day was down'}.")
    if row := held.get("min_equity"):
        lowest = f"the lowest equity was {number(row['lowest'])}, on {moment(row['lowest_time'])}"
        lines.append(f"--min-equity {row['limit']:,.10g} held: {lowest}.")
    return " ".join(lines)


def made_by_stops(own: Figures) -> dict[str, Figures]:
    """The trading figures of the user's signal, by the kind of stop. Empty for the built-in rule."""
    return {kind: row["trading"] for kind, row in _kinds(own).items() if "trading" in row}


def stops_table(own: Figures) -> Table:
    """What the user's signal made with each kind of stop. Empty for the built-in rule, or if nothing traded."""
    made = made_by_stops(own)
    if not any(trading["trades"] for trading in made.values()):
        return []
    reached = [row["exits"].get("take_profit", 0) for row in made.values()]
    return [
        ["", *(f"{KINDS[kind]} (this run)" if kind == own["stops"]["used"] else KINDS[kind] for kind in made)],
        *([ACCOUNT_ROWS[key][0], *(ACCOUNT_ROWS[key][1](row[key]) for row in made.values())] for key in COMPARED),
        ["Trades", *(whole(row["trades"]) for row in made.values())],
        ["Usual way to the stop", *(percent(row["stop_distance"], 2) for row in made.values())],
        *([["Target reached", *map(whole, reached)]] if any(reached) else []),
        ["Stopped out", *(whole(row["exits"].get("stop_loss", 0)) for row in made.values())],
    ]


def stop_odds(own: Figures) -> list[Odds]:
    """How often each kind of stop was hit, at the run's own entries and at every bar."""
    return [
        odds(f"{KINDS[kind]} at {place} were hit", row[key])
        for key, place in (("entries", "the entries"), ("all_bars", "every bar"))
        for kind, row in _kinds(own).items()
        if key in row and row[key]["count"]
    ]


def stops_line(own: Figures) -> str:
    stated = own["stops"]["kinds"]["forecast"]["all_bars"]["stated"]
    odds = f"{100 * stated:.3g}% of the time within {own['stops']['horizon']} bars"
    which = "forecast or ATR stop" if own["stops"]["used"] == "own" else "stop"
    return f"Each {which} is set to be hit {odds}; a trade that is held longer is stopped out more often."


def stop_hours_line(own: Figures) -> str:
    spans = [
        f"{KINDS[kind].replace('Forecast', 'forecast')} {percent(np.nanmin(seen))} to {percent(np.nanmax(seen))}"
        for kind, seen in hourly_stops(own, "seen").items()
    ]
    return f"Hit by hour of the day, from the safest hour to the worst: {', and '.join(spans)}." if spans else ""


def profit_hours_line(trading: Figures) -> str:
    profit, rollover = trading.get("by_hour"), trading.get("rollover")
    if not (profit and trading["trades"]):
        return ""
    best, worst = (f"{hour:02d}:00 ({number(profit[hour])})" for hour in (np.argmax(profit), np.argmin(profit)))
    line = f"The best hour was {best} and the worst {worst}."
    if rollover and rollover["hours"]:
        result = f"{'made' if rollover['profit'] >= 0 else 'lost'} {number(abs(rollover['profit']))}"
        line += f" The bars around the rollover {result}, of a net profit of {number(trading['net_profit'])}."
    return line


def _kinds(own: Figures) -> Figures:
    return own["stops"]["kinds"] if own.get("stops") else {}


def hourly_stops(own: Figures, key: str) -> dict[str, np.ndarray]:
    """For each kind of stop that has them, a figure of each hour's hit rate."""
    rates = {kind: row["by_hour"] for kind, row in _kinds(own).items() if row.get("by_hour")}
    found = {kind: np.array([rate and rate[key] for rate in hours], dtype=float) for kind, hours in rates.items()}
    return {kind: hours for kind, hours in found.items() if np.isfinite(hours).any()}


def share_table(summary: Figures) -> Table:
    """Each symbol's part in the one account, the most profitable first."""
    rows = [["Symbol", "Net profit", "Part of return", "Share of risk", "Trades", "Win rate"]]
    for name, own in sorted(summary["portfolio"]["symbols"].items(), key=lambda item: -item[1]["net_profit"]):
        shares = percent(own["net_profit"] / summary["settings"]["cash"]), percent(own["risk_share"], 0)
        rows.append([name, number(own["net_profit"]), *shares, whole(own["trades"]), percent(own["win_rate"], 0)])
    return rows


def overview_table(summary: Figures) -> Table:
    """A row for each symbol: its trading, the answers about it, and its 90% band."""
    symbols = summary["symbols"]
    header, *rows = share_table(summary) if "portfolio" in summary else _account_rows(symbols)
    for row in rows:
        told, band = answers(symbols[row[0]]), odds("", symbols[row[0]]["calibration"]["coverage_90"], BAND_WORDS)
        row += [*(answer.short for answer in told), f"{band.fact}: {band.words}".strip()]
    return [[*header, *(HEADINGS[answer.topic] for answer in told), "90% band held"], *rows]


def correlation_line(portfolio: Figures) -> str:
    """How many separate bets a portfolio's symbols amount to."""
    mean = portfolio["mean_correlation"]
    if mean is None:
        return ""
    names, matrix = list(portfolio["symbols"]), np.array(portfolio["correlation"], dtype=float)
    count = int(np.isfinite(np.diag(matrix)).sum())  # of the symbols that traded
    bets = counted(round(count / (1 + (count - 1) * max(mean, 0.0))), "separate bet")  # of equal size and this variance
    line = f"The symbols' profits have a correlation of {number(mean)} on average, so these {count} act like {bets}."
    if len(names) > 2:
        np.fill_diagonal(matrix, np.nan)
        first, second = np.unravel_index(np.nanargmax(matrix), matrix.shape)
        line += f" {names[first]} and {names[second]} move together most, at {number(matrix[first, second])}."
    return line


def _account_rows(symbols: Figures) -> Table:
    rows = [["Symbol", "Return", "Trades"]]
    for name, own in symbols.items():
        trades = own["trading"]["trades"]
        rows.append([name, percent(own["trading"]["total_return"] if trades else None), whole(trades)])
    return rows
