"""A symbol's specification, as costs and limits. `symbol` is anything with the fields of `symbol_info`."""

import re
from dataclasses import replace
from typing import Any

from aceformer.config.trading import WEEKDAYS, Costs
from aceformer.errors import AceformerError
from aceformer.metatrader import codes
from aceformer.notices import Code, Notice
from aceformer.trading.terms import Terms

FROM_BROKER = (  # the settings that `broker_terms` fills in
    *("cash", "currency", "quote_currency", "lot_size", "lot_step", "point"),
    *("swap_mode", "swap_long", "swap_short", "triple_swap", "rollover"),
)


def currency_rate(symbol: Any) -> float:
    """The account's money for one unit of the prices'. It is 0 until the terminal has the pair that gives it."""
    return symbol.trade_tick_value / (symbol.trade_tick_size * symbol.trade_contract_size)


def currency_code(stated: str) -> str:
    """A broker may leave it empty, or write anything."""
    return stated if re.fullmatch("[A-Za-z]{3,5}", stated) else "XXX"


def broker_costs(symbol: Any, currency: str, given: Costs) -> Costs:
    """`given` with the lot size and the swaps. The terminal does not tell the commission, so that stays."""
    mode, scale = _swap_unit(symbol, currency)
    return replace(
        given,
        lot_size=symbol.trade_contract_size,
        point=symbol.point,
        swap_mode=mode,
        swap_long=symbol.swap_long * scale,
        swap_short=symbol.swap_short * scale,
        triple_swap=dict(enumerate(WEEKDAYS, 1)).get(symbol.swap_rollover3days),
        rollover="00:00",
    )


def broker_terms(symbol: Any, currency: str, equity: float, given: Terms, resume: bool) -> Terms:
    """The user's terms with the broker's in their place. Paper trades and the report keep today's exchange rate."""
    policy = given.policy
    if equity <= policy.min_equity and not resume:  # a run that goes on may have a position to close
        raise AceformerError(
            f"The account's equity, {equity:,.2f}, is not above --min-equity {policy.min_equity:g}, so trading would "
            "never start."
        )
    code, quoted = currency_code(currency), currency_code(symbol.currency_profit)
    costs = replace(
        broker_costs(symbol, currency, given.costs),
        cash=max(min(equity, given.costs.cash or equity), policy.min_equity + 1),
        currency=code,
        quote_currency=quoted,
    )
    step = max(policy.lot_step or 0.0, symbol.volume_step)
    return replace(given, costs=costs, policy=replace(policy, lot_step=step), rate=currency_rate(symbol))


def contradictions(symbol: Any, given: Costs) -> list[Notice]:
    """A notice of a --lot-size that is not the broker's, as an order's lots are the broker's whatever it says."""
    if given.lot_size in (None, 1, symbol.trade_contract_size):
        return []
    return [Notice(Code.LOT_SIZE_UNUSED, units=symbol.trade_contract_size)]


def _swap_unit(symbol: Any, currency: str) -> tuple[str, float]:
    """One of `Costs.swap_mode`, and the factor that brings the stated swaps into it."""
    if symbol.swap_mode in (codes.SYMBOL_SWAP_MODE_INTEREST_CURRENT, codes.SYMBOL_SWAP_MODE_INTEREST_OPEN):
        return "percent", 1.0
    stated_in = {
        codes.SYMBOL_SWAP_MODE_CURRENCY_SYMBOL: symbol.currency_base,
        codes.SYMBOL_SWAP_MODE_CURRENCY_MARGIN: symbol.currency_margin,
        codes.SYMBOL_SWAP_MODE_CURRENCY_DEPOSIT: currency,
        codes.SWAP_IN_PROFIT_CURRENCY: symbol.currency_profit,
    }.get(symbol.swap_mode)
    if stated_in is None:
        return "points", float(symbol.swap_mode != codes.SYMBOL_SWAP_MODE_DISABLED)
    if stated_in == currency:
        return "money", 1.0
    return "money", currency_rate(symbol) * (1.0 if stated_in == symbol.currency_profit else symbol.bid)
