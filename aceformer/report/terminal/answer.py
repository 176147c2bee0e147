"""The short answer of `test`, `walk-forward` and `study-online`: the verdict, the money, and what they rest on.

A test of the user's signal is about that signal. It speaks of the forecast only where its stops cannot be trusted.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

from aceformer.errors import listed
from aceformer.evaluation.advice import Rating
from aceformer.market.instrument import named
from aceformer.report import accounts, answers, figures, score_tables
from aceformer.report.basis import model_line
from aceformer.report.figures import NAMES, Figures, Table, fine_percent, number, percent, significant, whole
from aceformer.report.terminal.plain import (
    ends_of,
    print_answer,
    print_columns,
    print_filled,
    print_labelled,
    print_warnings,
)
from aceformer.report.verdict import halves

MOST_ROWS = 7  # of symbols that have an account each
COLOURS = {Rating.WORTH_A_TRIAL: "green", Rating.IN_SAMPLE: "red", Rating.HALTED: "red", Rating.LOSS: "red"}

Line = tuple[str, str]  # a label and its text, which is empty if there is nothing to say


def print_short(summary: Figures) -> None:
    verdict, each = summary["verdict"], figures.symbols_of(summary)
    account = summary if "trading" in summary else next(iter(each.values())) if len(each) == 1 else None
    traders = {figures.title(summary): account} if account else each
    print_warnings(filter(None, [accounts.lot_step_line(summary), _ruin_line(summary, traders)]))
    print_filled(*_heading(summary, account, traders))
    print_answer(halves(verdict["advice"])[0], COLOURS.get(verdict["rating"], "yellow"))
    if any(own["trading"]["trades"] for own in traders.values()):
        print_columns(_account_table(account) if account else _symbol_table(each))
    cuts = sum((Counter(own["trading"]["cuts"]) for own in traders.values()), Counter())
    print_labelled(
        [
            *(_account_lines(account, summary) if account else [("Symbols", _separate_line(each))]),
            ("Sizes", accounts.sizing_line({"cuts": cuts})),
            *_forecast_lines(summary),
        ]
    )


def _heading(summary: Figures, account: Figures | None, traders: Mapping[str, Figures]) -> tuple[str, str]:
    """What was tested, by which model, and what was taken for granted."""
    count, mark = len(figures.symbols_of(summary)), "IN-SAMPLE  " if summary["in_sample"] else ""
    scope = f"{count} symbols, each on an account of its own"
    if account:
        name = f"{count} symbols on one account" if count > 1 else figures.title(summary)
        scope = f"{name}: {figures.bars_line(account)}"
    model = model_line(summary["settings"].get("model"))
    if summary["command"] == "walk-forward":
        model = f"{score_tables.scheme_line(summary)}."
    assumed = accounts.assumed_symbols(own["trading"] for own in traders.values())
    return mark + scope, f"{model} {figures.assumed_line(assumed)}".strip()


def _ruin_line(summary: Figures, traders: Mapping[str, Figures]) -> str:
    """Unless the verdict says so. An account that stopped at --min-equity has a notice."""
    names = [name for name, own in traders.items() if own["trading"]["halted"] == "ruin"]
    if not names or summary["verdict"]["rating"] == Rating.HALTED:
        return ""
    return f"{listed(names, 6)} had to stop early: the account was ruined."


def _account_table(own: Figures) -> Table:
    """The run beside its yardsticks, which for a signal are the other kinds of stop."""
    trading, used = own["trading"], own["stops"]["used"]
    if stops := accounts.made_by_stops(own):
        rows = {f"{accounts.KINDS[used]} (this run)": trading}
        rows |= {accounts.KINDS[kind]: made for kind, made in stops.items() if kind != used}
    else:
        rows = {"Learned policy" if "policy" in own else NAMES["trading"]: trading}
        rows |= {NAMES[name]: own[name] for name in ("frozen_trading", "rule_trading") if name in own}
    body = [
        [label, number(made["net_profit"]), *_cells(made), percent(made["win_rate"], 0), _stopped(made)]
        for label, made in rows.items()
    ]
    held, net = own["buy_and_hold"], f"Net, {trading['currency']}" if trading["currency"] else "Net"
    return [
        ["Your signal with" if stops else "", net, "Return", "Drawdown", "Trades", "Won", "Stopped"],
        *body,
        [NAMES["buy_and_hold"], number(held["net_profit"]), *_cells(held)[:2], "", "", ""],
    ]


def _symbol_table(symbols: Mapping[str, Figures]) -> Table:
    """The best and the worst. Their money may be of several currencies, so they are ranked by return."""
    rows = []
    for name, own in sorted(symbols.items(), key=lambda item: -item[1]["trading"]["total_return"]):
        trading, unstopped = own["trading"], accounts.made_by_stops(own).get("none")
        net = f"{whole(trading['net_profit'])} {trading['currency'] or ''}".strip()
        beside = percent((unstopped or own["buy_and_hold"])["total_return"])
        rows.append([name, net, *_cells(trading), answers.trading_answer(own), beside])
    signal = any(map(accounts.made_by_stops, symbols.values()))
    header = ["", "Net", "Return", "Drawdown", "Trades", "Paid?", "No stops" if signal else "Holding"]
    return [header, *ends_of(rows, MOST_ROWS)]


def _cells(made: Figures) -> list[str]:
    return [percent(made["total_return"]), percent(made["max_drawdown"]), whole(made["trades"])]


def _stopped(made: Figures) -> str:
    return whole(made["exits"].get("stop_loss", 0))


def _account_lines(own: Figures, summary: Figures) -> Iterator[Line]:
    trading = own["trading"]
    if not trading["trades"]:
        yield "Why", own["verdict"]["claims"]["trading"]["detail"]
        return
    yield "Costs", _cost_line(trading)
    yield "Luck", "" if summary["in_sample"] else _luck_line(trading)
    yield "Stops", _stops_line(own)
    yield "Limits", accounts.limits_line(own)
    if "portfolio" in own:
        yield "Symbols", _shared_line(own["portfolio"]["symbols"])
    if len(returns := [fold["total_return"] for fold in own.get("folds", ())]) > 1:
        spread = f"Their returns ran from {percent(min(returns))} to {percent(max(returns))}."
        yield "Folds", f"{_gainers(returns)} {spread}"


def _cost_line(trading: Figures) -> str:
    """What the trades paid, and what would have eaten their profit."""
    total, before = trading["costs"]["total"], trading["profit_before_costs"]
    if trading["break_even_cost"] is None:  # several symbols, whose prices do not add up
        each, limit = "", f"{percent(trading['break_even_fraction'], 3)} of a trade's value"
    else:
        pip = named(next(iter(trading["units"]))).pip
        paid, limit = (
            f"{number(cost / pip, 1)} pips" if pip else f"{significant(cost, 3)} in price"
            for cost in (trading["round_trip_cost"], trading["break_even_cost"])
        )
        each = f", or {paid} a trade"
    charged = f"{_money(total, trading)}{each}." if total else "None were charged."
    return f"{charged} {f'It breaks even at {limit}.' if before > 0 else 'It loses even without costs.'}"


def _luck_line(trading: Figures) -> str:
    if not (interval := trading["sharpe_interval"]):
        return ""
    low, high = map(number, interval)
    sharpe = number(trading["sharpe"])
    line = f"Return for risk (Sharpe) was {sharpe}, but the true figure may be anything from {low} to {high}."
    if trading["net_profit"] > 0 and (drift := trading["same_exposure_return"]) > 0:
        line += f" The market's trend alone gave {fine_percent(drift)}."
    return line


def _stops_line(own: Figures) -> str:
    """What the forecast's stops changed for a signal: against the user's own, or else against none."""
    made, stops = accounts.made_by_stops(own), own["stops"]
    if not made:
        return ""
    other, name = ("own", "yours") if "own" in made else ("none", "none")
    gain = made["forecast"]["net_profit"] - made[other]["net_profit"]
    line = f"Forecast stops made {_money(abs(gain), own['trading'])} {'more' if gain >= 0 else 'less'} than {name}."
    if not gain:
        line = f"Forecast stops made the same as {name}."
    if (hits := stops["kinds"]["forecast"]["entries"])["count"]:
        timeframes = {each["data"]["timeframe"] for each in figures.symbols_of(own).values()}
        span = figures.duration(stops["horizon"], *timeframes)
        line += f" {percent(hits['seen'])} were hit within {span}, at odds of {100 * hits['stated']:.3g}%."
    return line


def _shared_line(symbols: Mapping[str, Figures]) -> str:
    profits = {name: own["net_profit"] for name, own in symbols.items()}
    best, worst = (
        f"{name} ({profits[name]:+z,.0f})" for name in (pick(profits, key=profits.__getitem__) for pick in (max, min))
    )
    return f"{_gainers(list(profits.values()))} Best {best}, worst {worst}."


def _separate_line(symbols: Mapping[str, Figures]) -> str:
    returns = [own["trading"]["total_return"] for own in symbols.values()]
    proven = [name for name, own in symbols.items() if own["verdict"]["claims"]["trading"]["significant"]]
    beyond = f" Beyond luck: {listed(proven, 6)}." if proven else ""
    return f"{_gainers(returns)} The mean return was {percent(sum(returns) / len(returns))}.{beyond}"


def _forecast_lines(summary: Figures) -> Iterator[Line]:
    verdict = summary["verdict"]
    if summary["in_sample"]:
        return
    use, signal = verdict["range_use"], answers.is_of_signal(summary)
    if use not in answers.HARMLESS:
        yield "Range", halves(verdict["advice"])[1]
    elif not signal and (held := summary["calibration"]["coverage_90"]["seen"]) is not None:
        yield "Range", f"The 90% band held {percent(held, 0)}: {answers.HARMLESS[use]}."
    if not signal:
        yield "Direction", _claim_line(summary, "direction")
    if "learning" in verdict["claims"]:
        yield "Learning", _claim_line(summary, "learning")


def _claim_line(summary: Figures, topic: str) -> str:
    """Of several symbols the claim's own words, and of one its figures too."""
    claim, [own, *others] = summary["verdict"]["claims"][topic], figures.symbols_of(summary).values()
    words, scores = claim["words"], own["scores"]["model"]
    if topic == "direction" and not (others or claim["inconclusive"]) and scores["accuracy"] is not None:
        right, up = percent(scores["accuracy"]), percent(scores["always_up_on_calls"])
        words = f"{'an' if claim['significant'] else 'no'} edge: right {right} of the time; always saying up gets {up}"
    return f"{words[0].upper()}{words[1:]}."


def _gainers(results: list[float]) -> str:
    return f"{sum(result > 0 for result in results):,} of {len(results):,} made money."


def _money(amount: float, trading: Figures) -> str:
    return f"{number(amount)} {trading['currency'] or ''}".strip()
