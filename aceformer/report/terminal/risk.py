"""What `risk` prints, for 80 columns: one symbol's trades, a watchlist's, or the account's positions."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.errors import listed
from aceformer.report.figures import MISSING, Table, counted, number, percent
from aceformer.report.risk import (
    ACCOUNT_TERMS,
    MARKS,
    NO_EDGE,
    ODDS,
    TAILS,
    away,
    brief_size,
    chance,
    ending_odds,
    heading_lines,
    last_bar_of,
    limit_label,
    news_line,
    position_name,
    price_text,
    size_remarks,
    time_text,
    touch_lines,
)
from aceformer.report.tables import records
from aceformer.report.terminal.plain import columns, filled, print_json, print_more, print_notices
from aceformer.workflows.risk.result import BRIEF_TRADES, AccountRisk, PositionRisk, Risks, SideRisk, SymbolRisk

MOST_POSITIONS = 6  # rows of a short answer
TERMS = (
    "Percentages are of the account, but for the odds.",
    "Odds: the chance that the price is touched within {bars}. Target first, stop first and neither say how a trade "
    "ends by then, with the spread. A pending one's are those after its fill.",
    "At risk: the loss at the stop, with costs. A gap can make it more, and the average loss counts that.",
    "Value at risk{var}: held for {bars} with no stop, the position loses more than this 1 time in "
    "20 (95%), or 1 time in 100 (99%).",
    "Expected shortfall{es}: the average loss at those times.",
)
POSITION_TERMS = (
    "At risk: the loss from the price now to the stop. Hit: the chance that the stop ends the position. Share: its "
    "part of the expected shortfall at 95%; a hedge's is negative. VaR95, ES95: its value at risk and expected "
    "shortfall if it were alone. Open positions are taken before costs, and percentages are of the account.",
)

Blocks = list[str]  # with an empty line between them


def print_risks(risks: Risks, run: RunOptions) -> None:
    print_notices(risks.notices, run.verbose)
    if run.json:
        table, utc = risks.table(), {own.symbol: own.utc for own in risks.symbols}
        print_json(records(table, [utc.get(symbol, any(utc.values())) for symbol in table["symbol"]]))
        return
    if risks.account:
        blocks, more = _account(risks, risks.account, run.verbose), "each position's own figures, and the terms"
    elif len(risks.symbols) > 1:
        blocks, more = _many(risks, run.verbose), "every symbol's price, lot, news and value at risk"
    else:
        blocks, more = _one(risks, run.verbose), "the position's value, its worst losses, and the terms"
    echo("\n\n".join(filter(None, blocks)))
    if not run.verbose:
        print_more(more)
    if run.out:
        echo(f"Wrote {run.out}.")


def _one(risks: Risks, verbose: bool) -> Blocks:
    [own] = risks.symbols
    return [
        _filled([last_bar_of(own), *heading_lines(risks)]),
        _aligned(_trade_table(own, risks.cash, verbose), gap=4),
        _filled([*_remarks(own), *size_remarks(own.sides), NO_EDGE]),
        _terms(risks) if verbose else "",
    ]


def _trade_table(own: SymbolRisk, cash: float, verbose: bool) -> Table:
    """A column for each side."""
    first = own.sides[0]

    def row(label: str, cell: Callable[[SideRisk], str]) -> list[str]:
        return [label, *map(cell, own.sides)]

    def money(label: str, amount: Callable[[SideRisk], float | None]) -> list[str]:
        return row(label, lambda side: _money(amount(side), cash))

    def level(name: str, odds: float | None, price: Callable[[SideRisk], float | None]) -> list[str]:
        label = f"Your {name}" if name in first.given else f"{name.capitalize()}, at odds of {_odds([odds])}"
        return row(label, lambda side: _level(own, price(side), side.origin))

    def tail(key: str) -> list[str]:
        return money(TAILS[key], lambda side: side.tails[key] * side.value)

    rows = [row("", lambda side: side.side.capitalize())]
    if first.pending:
        rows.append(row("Your entry", lambda side: _level(own, side.entry, own.close)))
        rows.append(row("Chance that it fills", lambda side: chance(side.entry_odds)))
    elif first.given or verbose:
        rows.append(row("Entry, at the market", lambda side: price_text(own, side.entry)))
    rows += [
        level("stop", first.stop_odds, lambda side: side.stop_loss),
        level("target", first.target_odds, lambda side: side.take_profit),
        row("Size", lambda side: own.instrument.size(side.lots)),
    ]
    if verbose:
        rows.append(row("Size set by", lambda side: side.sized_by.replace("_", " ")))
        rows.append(row("Position's value", lambda side: number(side.value)))
    rows += [
        money(f"Margin, at 1:{own.instrument.leverage:g}", own.margin),
        money("At risk", lambda side: side.at_risk_money),
        money("Average loss, with gaps", lambda side: side.stopped_money),
        row("Reward to risk", lambda side: number(side.reward_risk)),
    ]
    endings = zip(*(ending_odds(side.odds, side.take_profit) for side in own.sides), strict=True)
    rows += [[label, *cells] for label, cells in zip(ODDS, endings, strict=True)]
    if not verbose:
        return rows if first.given else [*rows, tail("var_95")]
    if "stop" in first.given:
        rows.append(row("Stop touched at all", lambda side: chance(side.stop_odds)))
    if "target" in first.given:
        rows.append(row("Target touched at all", lambda side: chance(side.target_odds)))
    return [*rows, money("Gain at the target", lambda side: side.reward_money), *map(tail, TAILS)]


def _many(risks: Risks, verbose: bool) -> Blocks:
    every = [(own, side) for own in risks.symbols for side in own.sides]
    heading = _filled([*heading_lines(risks), "Each position is sized as if it were the only one."])
    if verbose:
        marks = size_remarks([side for _, side in every], marked=True)
        return [heading, _watchlist(risks), _filled([*marks, NO_EDGE]), _terms(risks, " (VaR)", " (ES)")]
    shown = every if len(every) <= BRIEF_TRADES else every[: BRIEF_TRADES - 2]
    table = [["", "Stop", "Away", "Target", "Size", "", "At risk", "Odds"]]
    for own, side in shown:
        table.append(
            [
                f"{own.symbol} {side.side}",
                price_text(own, side.stop_loss),
                away(own, side.stop_loss, side.origin),
                price_text(own, side.take_profit),
                brief_size(own, side.lots),
                MARKS.get(side.sized_by, ""),
                number(side.at_risk_money, 0),
                "/".join(f"{100 * odds:.0f}" for odds in side.odds) if side.odds else MISSING,
            ]
        )
    rest = len({own.symbol for own, _ in every[len(shown) :]})
    lines = [_aligned(table, gap=2), *([f"And {counted(rest, 'more symbol')}."] if rest else [])]
    remarks = [*_brief_remarks(risks.symbols), *size_remarks([side for _, side in shown], marked=True)]
    key = "Odds: target first, stop first and neither, in percent. They are no edge."
    return [heading, "\n".join(lines), _filled([*remarks, key])]


def _watchlist(risks: Risks) -> str:
    def cells(own: SymbolRisk, side: SideRisk) -> list[str]:
        levels = price_text(own, side.stop_loss), price_text(own, side.take_profit)
        lots, mark = own.instrument.size(side.lots).partition(" ")[0], MARKS.get(side.sized_by, "")
        tails = (number(100 * (side.tails[key] * side.value) / risks.cash) for key in TAILS)
        return [f" {side.side}", *levels, lots, mark, number(side.at_risk_money, 0), *tails]

    every = [(own, side) for own in risks.symbols for side in own.sides]
    header = ["", "Stop", "Target", "Size", "", "At risk", "VaR95", "ES95", "VaR99", "ES99"]
    odds = (
        "" if name in every[0][1].given else _odds(getattr(side, f"{name}_odds") for _, side in every)
        for name in ("stop", "target")
    )
    units = ["", *odds, "", "", risks.currency or "", *"%%%%"]
    lines = iter(_aligned([header, units, *(cells(*each) for each in every)], gap=2).splitlines())
    shown = [next(lines), next(lines)]
    for own in risks.symbols:
        endings = (f"{side.side.capitalize()}: {_endings_line(side)}" for side in own.sides)
        remarks = f"Sizes are in {own.instrument.unit()}.", *endings, *_remarks(own)
        shown += [_filled([last_bar_of(own)]), *(next(lines) for _ in own.sides), _filled(remarks, " ")]
    return "\n".join(shown)


def _account(risks: Risks, account: AccountRisk, verbose: bool) -> Blocks:
    symbols, every = {own.symbol: own for own in risks.symbols}, account.positions
    shown = every
    if not verbose and len(every) > MOST_POSITIONS + 1:
        shown = sorted(every, key=lambda each: (not each.new, -abs(each.share)))[:MOST_POSITIONS]
    lines = [_aligned(_shares_table(symbols, shown), gap=3) if shown else "No position is open."]
    if rest := len(every) - len(shown):
        share = sum(each.share for each in every) - sum(each.share for each in shown)
        lines.append(f"And {rest:,} more, with a share of {percent(share, 0)}.")
    blocks = [_filled(heading_lines(risks)), "\n".join(lines), _aligned(_account_table(account, risks), gap=4)]
    traded = [own for own in risks.symbols if own.sides]
    remarks = [*_brief_remarks(risks.symbols), *(line for own in traded for line in size_remarks(own.sides))]
    if not verbose:
        terms = f"{ACCOUNT_TERMS} Share: a position's part of that, negative for a hedge." if shown else ACCOUNT_TERMS
        return [*blocks, _filled([*map(_trade_line, traded), *remarks, terms])]
    blocks.append(_aligned(_position_table(symbols, every), gap=3) if every else "")
    blocks += [_aligned(_trade_table(own, risks.cash, verbose), gap=4) for own in traded]
    for own in risks.symbols:
        blocks.append(
            f"{_filled([last_bar_of(own)])}\n"
            + _filled([f"Sizes are in {own.instrument.unit()}.", *_remarks(own)], " ")
        )
    remarks = [line for own in traded for line in (*size_remarks(own.sides), NO_EDGE)]
    return [*blocks, _filled([*remarks, ACCOUNT_TERMS, *POSITION_TERMS])]


def _shares_table(symbols: dict[str, SymbolRisk], positions: Sequence[PositionRisk]) -> Table:
    """With their stops or, where none has one, their values."""
    stopped = any(position.stop_loss for position in positions)
    rows = [["", "Size", *(["Stop", "Away", "At risk", "Hit"] if stopped else ["Value", "Stop"]), "Share"]]
    for position in positions:
        own, stop = symbols[position.symbol], position.stop_loss
        if stop:
            origin = own.sides[0].origin if position.new else own.close
            hit = ending_odds(position.odds)[1].replace("under ", "<")
            cells = [price_text(own, stop), away(own, stop, origin), number(position.at_risk_money), hit]
        else:
            cells = ["none", *[MISSING] * 3] if stopped else [number(position.value), "none"]
        rows.append([position_name(position), brief_size(own, position.lots), *cells, percent(position.share, 0)])
    return rows


def _account_table(account: AccountRisk, risks: Risks) -> Table:
    """With a new trade: before it, with it, and the difference."""
    before, cash = account.before, risks.cash
    rows = [["", "Now", "With the trade", "It adds"] if before else ["", "The account"]]
    for key, label in TAILS.items():
        loss = account.tails[key]
        cells = [_money(loss, cash)]
        rows.append(
            [label, *([_money(before[key], cash), *cells, f"{loss - before[key]:+z,.2f}"] if before else cells)]
        )
    for option, loss, odds, earlier in account.limits:
        cells = [chance(earlier), chance(odds), ""] if before else [chance(odds)]
        rows.append([f"Chance of {limit_label(option, loss, risks)}", *cells])
    return rows


def _position_table(symbols: dict[str, SymbolRisk], positions: Sequence[PositionRisk]) -> Table:
    rows = [["", "Entry", "Target", "Profit", "Margin", "VaR95", "ES95"]]
    for each in positions:
        own = symbols[each.symbol]
        money = each.profit, own.margin(each), each.tails["var_95"], each.tails["es_95"]
        rows.append(
            [position_name(each), price_text(own, each.entry), price_text(own, each.take_profit), *map(number, money)]
        )
    return rows


def _trade_line(own: SymbolRisk) -> str:
    """What the table of positions leaves out of the new one."""
    [side] = own.sides
    fills = f", which fills with a chance of {chance(side.entry_odds)}" if side.pending else ""
    prices = f"entry {price_text(own, side.entry)}{fills}, target {price_text(own, side.take_profit)}"
    return f"New trade: {prices}, margin {number(own.margin(side))}, {_endings_line(side)} These odds are no edge."


def _endings_line(side: SideRisk) -> str:
    endings = zip(ODDS, ending_odds(side.odds, side.take_profit), strict=True)
    odds = ", ".join(f"{label.lower()} {odds}" for label, odds in endings)
    return f"reward to risk {number(side.reward_risk)}; {odds}."


def _remarks(own: SymbolRisk) -> Iterator[str]:
    yield from touch_lines(own)
    if own.news:
        yield news_line(own.news, own.utc)


def _brief_remarks(symbols: Sequence[SymbolRisk]) -> Iterator[str]:
    yield from (f"{own.symbol}: {line}" for own in symbols for line in touch_lines(own))
    due = [(own.news.time, own) for own in symbols if own.news and own.news.time and own.news.in_horizon]
    if due:
        time, first = min(due, key=lambda each: each[0])
        names = listed([own.symbol for _, own in due])
        yield f"News is due WITHIN the horizon for {names}, first at {time_text(time, 'M1', first.utc)}."


def _terms(risks: Risks, var: str = "", es: str = "") -> str:
    return _filled(term.format(bars=counted(risks.horizon, "bar"), var=var, es=es) for term in TERMS)


def _money(amount: float | None, cash: float) -> str:
    return MISSING if amount is None else f"{number(amount)} {percent(amount / cash, 2):>7}"


def _odds(every: Iterable[float | None]) -> str:
    return "/".join(f"{100 * odds:g}" for odds in sorted(set(filter(None, every)))) + "%"


def _level(own: SymbolRisk, price: float | None, origin: float) -> str:
    return f"{price_text(own, price)}  {away(own, price, origin)}" if price else MISSING


def _aligned(table: Table, gap: int) -> str:
    return "\n".join(columns(table, gap))


def _filled(paragraphs: Iterable[str], indent: str = "") -> str:
    return "\n".join(filled(indent + paragraph, indent) for paragraph in paragraphs)
