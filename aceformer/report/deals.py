"""deals.html, and the review's sentences and tables for the terminal too."""

import numpy as np
import pandas as pd

from aceformer.errors import listed
from aceformer.evaluation.positions import profit_curve
from aceformer.report.figures import MISSING, Figures, Table, aligned, counted, number, percent, significant, whole
from aceformer.report.page import render_page
from aceformer.report.plotting import BLUE, GREY, ORANGE, Chart, chart, rule, time_line, values

MOST_ROWS = 1000  # in the page's table; of more positions, those that risked most
WAYS = {
    "traded": "As you traded",
    "replayed": "Replayed unchanged",
    "stopped": "With our stops",
    "ours": "With our stops and size",
}
COLOURS = {"traded": GREY, "stopped": ORANGE, "ours": BLUE}
EXITS = {"yours": "when you did", "stop_loss": "at our stop", "take_profit": "at our target"}
LIMITS = {
    "leverage": "--leverage cut {count}, as all open positions share the margin",
    "max_risk": "--max-risk cut {count}, as others were open",
    "lot_step": "{count} came to less than one --lot-step or the minimum order",
    "min_equity": "{count} came after the balance had fallen to --min-equity",
    "no_room": "for {count} the forecast left no room for a stop",
}


def advice(summary: Figures) -> str:
    """One sentence, whose short answer ends at its colon."""
    count, over, ways = summary["positions"], summary["over_risk"], summary["ways"]
    limit = _share(summary["settings"]["risk"])
    larger = f", which is larger than yours in {summary['sized_larger']:,} of them" if summary["sized_larger"] else ""
    short = f"{over:,} of {count:,} positions" if over else "No position"
    return (
        f"{short} risked more than {limit} of the account: your entries netted {number(ways['traded']['net'])} as "
        f"you traded them, and would have netted {number(ways['ours']['net'])} with our stops and size{larger}."
    )


def scope_line(summary: Figures) -> str:
    count, every = summary["positions"], summary["history_positions"]
    noun = "positions" if every > 1 else "position"
    part = f" of {every:,}" if count < every else ""
    rest = f" All {every:,} netted {number(summary['history_net'])}." if count < every else ""
    source, moved = "by the history" if summary["balance_from"] == "history" else "--cash", summary["transfers"]
    if abs(moved) >= 0.01 * abs(summary["opening_balance"]):
        rest = f" Later {'deposits added' if moved > 0 else 'withdrawals took out'} {whole(abs(moved))} net.{rest}"
    return (
        f"{count:,}{part} {noun} in {listed(summary['symbols'])}, {summary['from']} to "
        f"{summary['to']}, on an opening balance of {whole(summary['opening_balance'])} ({source}).{rest}"
    )


def stop_line(summary: Figures) -> str:
    bars = counted(summary["horizon"], f"{'/'.join(summary['timeframes'])} bar")
    return (
        f"Our stop lies where the forecast before each entry gave odds of {_share(summary['settings']['stop_odds'])} "
        f"that the price gets there within {bars}. The value at risk is over the same time."
    )


def risk_table(summary: Figures) -> Table:
    def both(name: str) -> list[float | None]:
        return [summary["risk"][name]["median"], summary["risk"][name]["most"]]

    return [
        ["A position's risk", "Typical", "Largest"],
        ["Loss at our stop", *map(number, both("at_risk_money"))],
        ["The same, of the account", *(percent(share, 2) for share in both("at_risk"))],
        ["Value at risk, 95%", *map(number, both("var_95_money"))],
        ["Expected shortfall, 99%", *map(number, both("es_99_money"))],
    ]


def together_lines(summary: Figures) -> list[str]:
    """What the positions risked at once, and whether the account could bear them."""
    at_once, count = summary["most_at_once"], summary["positions"]
    lines = [
        f"All the open positions together risked up to {number(at_once['money'])}, and up to "
        f"{percent(at_once['share'], 2)} of the account. {summary['lost_more']:,} of {count:,} positions lost more "
        "than they would have at our stop."
    ]
    if summary["insolvent"]:
        lines.append(f"The account seems empty at {summary['insolvent']:,} entries. Give its real balance with --cash.")
    return lines


def risk_lines(summary: Figures) -> list[str]:
    lines, stops = together_lines(summary), summary["shown_stops"]
    if not stops["count"]:
        return [*lines, "The history shows no stop of your own."]
    return [
        *lines,
        f"The history shows a stop of your own for {stops['count']:,}: {stops['likelier']:,} likelier to be hit than "
        f"ours, and {stops['count'] - stops['on_losing_side']:,} at break-even or in profit. Each is the last that you "
        "set, so it is hindsight, and may not be what you risked at the entry.",
    ]


def ways_table(summary: Figures) -> Table:
    rows = [
        [label, *(number(own[key]) for key in ("net", "worst", "drawdown")), percent(own["win_rate"], 0)]
        for way, label in WAYS.items()
        for own in [summary["ways"][way]]
    ]
    return [["The same entries", "Net", "Worst", "Drawdown", "Win rate"], *rows]


def ways_lines(summary: Figures) -> list[str]:
    settings, exits, hours = summary["settings"], summary["our_exits"], summary["held_hours"]
    held = f"{hours / 24:.1f} days" if hours >= 48 else f"{hours:.1f} hours" if hours >= 2 else f"{60 * hours:.0f} min"
    target = f" and our target {exits['take_profit']:,}" if "take_profit" in exits else ""
    limits = [
        text.format(count=f"{summary['sized_by'][name]:,}")
        for name, text in LIMITS.items()
        if name in summary["sized_by"]
    ]
    return [
        f"Our stop closed {exits.get('stop_loss', 0):,} of {summary['positions']:,}{target}, and the rest closed when "
        f"you did. You typically held for {held}; past the forecast's horizon, a stop is hit more often than its odds.",
        "; ".join([f"Our size risks {_share(settings['risk'])} of the account at the stop (--risk)", *limits]) + ".",
        f"Our size is larger than yours in {summary['sized_larger']:,} of {summary['positions']:,}. Stops and size "
        "decide how much one position can lose. Which row netted most is largely luck, and a larger or smaller size "
        "scales gains and losses alike.",
    ]


def positions_table(positions: pd.DataFrame) -> Table:
    shown = positions.loc[positions["at_risk_money"].fillna(0).nlargest(MOST_ROWS).index.sort_values()]
    least, most = shown["stop_odds_least"], shown["stop_odds_most"]
    columns = {
        "Opened": shown["entry_time"].dt.strftime("%Y-%m-%d %H:%M"),
        "Symbol": shown["symbol"],
        "Side": np.where(shown["side"] > 0, "long", "short"),
        "Your size": aligned(shown["lots"].tolist(), 6),
        "At risk": [number(_known(value)) for value in shown["at_risk_money"]],
        "Of account": [percent(_known(value), 2) for value in shown["at_risk"]],
        "Value at risk": map(number, shown["var_95_money"]),
        **({"Your last stop's odds": map(_odds, least, most)} if least.notna().any() else {}),
        "Your net": map(number, shown["net"]),
        "Our size": aligned(shown["our_lots"].tolist(), 6),
        "We closed": shown["our_exit_reason"].map(EXITS),
        "Our net": map(number, shown["our_net"]),
    }
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def units_line(summary: Figures) -> str:
    units = summary["units"]
    if len(set(units.values())) == 1:
        return f"Sizes are in {next(iter(units.values()))}."
    return f"Sizes are in {'; '.join(f'{unit} for {symbol}' for symbol, unit in units.items())}."


def render_deals(summary: Figures, positions: pd.DataFrame) -> str:
    lines = []
    for way, colour in COLOURS.items():
        curve = profit_curve(positions, way)
        lines.append(time_line(WAYS[way], curve.index.to_numpy(), curve.to_numpy(), colour))
        lines[-1]["line"]["shape"] = "hv"
    drawn = {
        "profit": chart(lines, height=340, yaxis={"hoverformat": ",.2f", "zeroline": True}),
        "risk": _risk_chart(positions, summary["settings"]["risk"]),
    }
    texts = (scope_line, stop_line, risk_table, risk_lines, ways_table, ways_lines, units_line)
    context = {text.__name__: text(summary) for text in texts}
    return render_page("deals.html", drawn, summary=summary, rows=positions_table(positions), **context)


def _risk_chart(positions: pd.DataFrame, limit: float) -> Chart:
    shown = positions.loc[positions["at_risk"].fillna(0).nlargest(3 * MOST_ROWS).index.sort_values()]
    times = np.datetime_as_string(shown["entry_time"].to_numpy(), unit="s").tolist()
    traces = [
        {"name": name, "x": times, "y": values(shown[column]), "mode": "markers", "marker": {"color": colour}}
        for name, column, colour in (("Your size", "at_risk", GREY), ("Our size", "our_at_risk", BLUE))
    ]
    top = 1.08 * max(shown["at_risk"].fillna(0).max(), limit)
    return chart(traces, yaxis={"tickformat": ".2~%", "range": [0, top]}, shapes=[rule("y", limit)])


def _odds(least: float, most: float) -> str:
    if np.isnan(least):
        return MISSING
    return percent(most, 0) if least == most else f"over {least:.0%}" if least else f"under {most:.0%}"


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value


def _share(fraction: float) -> str:
    return f"{significant(100 * fraction)}%"
