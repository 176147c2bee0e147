"""What `risk` prints, for 80 columns."""

import textwrap
from collections.abc import Iterable, Iterator

import pandas as pd
from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.market.instrument import decimals
from aceformer.report.figures import (
    MISSING,
    Table,
    assumed_line,
    counted,
    last_bar_line,
    number,
    percent,
    price_decimals,
    when,
)
from aceformer.report.tables import records
from aceformer.report.terminal.basis import basis_line
from aceformer.report.terminal.plain import print_json, print_notices
from aceformer.workflows.risk import Risks, SideRisk, SymbolRisk

WIDTH = 80
TAILS = {
    "var_95": "Value at risk, 95%",
    "es_95": "Expected shortfall, 95%",
    "var_99": "Value at risk, 99%",
    "es_99": "Expected shortfall, 99%",
}
LIMITS = {  # what can decide a size: its mark in a table of many symbols, and its meaning
    "leverage": ("L", "--leverage caps the size, so less is at risk than was asked for."),
    "max_risk": ("M", "--max-risk is below --risk, and sets the size."),
    "lot_step": (
        "S",
        "The lots were rounded down to a --lot-step, so less is at risk than was asked for. "
        "If none are left, check the account's --currency, or raise --cash, --risk or --leverage.",
    ),
    "no_room": ("N", "The forecast leaves no room for a stop and a target at these odds."),
}
TERMS = (
    "Percentages are of the account, but for the odds.",
    "Odds: the chance that the price is touched within {bars}.",
    "At risk: the loss at the stop, with costs. A gap can make it more.",
    "Value at risk{var}: held for {bars} with no stop, the position loses more than this 1 time in "
    "20 (95%), or 1 time in 100 (99%).",
    "Expected shortfall{es}: the average loss at those times.",
)


def print_risks(risks: Risks, run: RunOptions) -> None:
    if run.json:
        print_json(records(risks.table(), [own.utc for own in risks.symbols for _ in own.sides]))
    else:
        echo(_text(risks))
    print_notices(risks.notices)


def _text(risks: Risks) -> str:
    first, many = risks.symbols[0], len(risks.symbols) > 1
    bars = counted(risks.horizon, "bar")
    currency = risks.currency or "in the prices' currency"
    assumed = [own.symbol for own in risks.symbols if risks.currency and not own.instrument.currency]
    account = f"Looking {bars} ahead, on an account of {number(risks.cash)} {currency}. {assumed_line(assumed)}".strip()
    binding = {side.sized_by for own in risks.symbols for side in own.sides}
    limits = [limit for name, limit in LIMITS.items() if name in binding]
    if many:
        blocks = [
            _filled([f"{account} Each position is sized as if it were the only one.", basis_line(risks.basis)]),
            _many(risks),
            _filled(f"{mark}: {meaning}" for mark, meaning in limits),
            _filled(term.format(bars=bars, var=" (VaR)", es=" (ES)") for term in TERMS),
        ]
    else:
        blocks = [
            _filled([_last_bar(first), account, basis_line(risks.basis)]),
            "\n".join(_aligned(_one(first, risks.cash), gap=4)),
            _filled(_remarks(first)),
            _filled(meaning for _, meaning in limits),
            _filled(term.format(bars=bars, var="", es="") for term in TERMS),
        ]
    return "\n\n".join(filter(None, blocks))


def _one(own: SymbolRisk, cash: float) -> Table:
    def money(amount: float) -> str:
        return f"{number(amount)} {percent(amount / cash, 2):>7}"

    def level(price: float | None) -> str:
        """With its distance from the close."""
        if not price:
            return MISSING
        move, pip = price - own.close, own.instrument.pip
        distance = f"{move / pip:+,.1f} pips" if pip else f"{move:+.{_decimals(own)}f}"
        return f"{_price(own, price)}  {distance}"

    sides = own.sides
    return [
        ["", "Long", "Short"],
        [f"Stop, at odds of {_odds([own.stop_odds])}", *(level(side.stop_loss) for side in sides)],
        [f"Target, at odds of {_odds([own.target_odds])}", *(level(side.take_profit) for side in sides)],
        ["Size", *(own.instrument.size(side.lots) for side in sides)],
        ["Size set by", *(side.sized_by.replace("_", " ") for side in sides)],
        ["Position's value", *(number(side.value) for side in sides)],
        [f"Margin, at 1:{own.instrument.leverage:g}", *(money(own.margin(side)) for side in sides)],
        ["At risk", *(money(side.at_risk_money) for side in sides)],
        *([label, *(money(side.tails[key] * side.value) for side in sides)] for key, label in TAILS.items()),
    ]


def _many(risks: Risks) -> str:
    def cells(own: SymbolRisk, side: SideRisk) -> list[str]:
        levels = _price(own, side.stop_loss), _price(own, side.take_profit)
        lots, mark = own.instrument.size(side.lots).partition(" ")[0], LIMITS.get(side.sized_by, " ")[0]
        tails = (number(100 * (side.tails[key] * side.value) / risks.cash) for key in TAILS)
        return [f" {side.side}", *levels, lots, mark, number(side.at_risk_money, 0), *tails]

    every = risks.symbols
    header = ["", "Stop", "Target", "Size", "", "At risk", "VaR95", "ES95", "VaR99", "ES99"]
    odds = _odds(own.stop_odds for own in every), _odds(own.target_odds for own in every)
    units = ["", *odds, "", "", risks.currency or "", *"%%%%"]
    lines = _aligned([header, units, *(cells(own, side) for own in every for side in own.sides)], gap=2)
    shown = lines[:2]
    for own, long, short in zip(every, lines[2::2], lines[3::2], strict=True):
        remarks = f"Sizes are in {own.instrument.unit()}.", *_remarks(own)
        shown += [_filled([_last_bar(own)]), long, short, _filled(remarks, " ")]
    return "\n".join(shown)


def _last_bar(own: SymbolRisk) -> str:
    last = last_bar_line(_time(own, own.time, own.timeframe), _price(own, own.close), own.unfinished)
    return f"{own.symbol}, {own.timeframe}: {last}"


def _remarks(own: SymbolRisk) -> Iterator[str]:
    for price, least, most in own.touches:
        odds = f"about {most:.0%}" if least == most else f"over {least:.0%}" if least else f"under {most:.0%}"
        yield f"The chance of touching {price:.10g} is {odds}."
    if (news := own.news) and news.names and news.time:
        place = "WITHIN" if news.in_horizon else "after"
        yield f"Next news, {place} the horizon: {_time(own, news.time, 'M1')}, {news.names}"
    elif news:
        yield "The calendar holds no later news for it."


def _odds(every: Iterable[float | None]) -> str:
    return "/".join(f"{100 * odds:g}" for odds in sorted(set(filter(None, every)))) + "%"


def _price(own: SymbolRisk, price: float | None) -> str:
    return MISSING if price is None else f"{price:.{_decimals(own)}f}"


def _decimals(own: SymbolRisk) -> int:
    """Those of the tick, so that a level can be typed as it stands."""
    return decimals(own.instrument.tick) if own.instrument.tick else price_decimals(own.close)


def _time(own: SymbolRisk, time: pd.Timestamp, timeframe: str) -> str:
    text = when(time.isoformat(), timeframe)
    return f"{text} UTC" if own.utc else text


def _aligned(table: Table, gap: int) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    gap = max(min(gap, (WIDTH - first - sum(widths)) // len(widths)), 1)
    return [
        (
            label.ljust(first) + "".join(cell.rjust(width + gap) for cell, width in zip(row, widths, strict=True))
        ).rstrip()
        for label, *row in table
    ]


def _filled(paragraphs: Iterable[str], indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, paragraphs))
