"""Every open position of a terminal's account, with the broker's terms for them. Nothing is sent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from aceformer.deals.positions import Holdings, OpenPosition
from aceformer.errors import AceformerError
from aceformer.feeds.terminal import attached
from aceformer.metatrader.book import direction
from aceformer.metatrader.specification import broker_terms, currency_code
from aceformer.trading.terms import Terms

NAME = "MetaTrader 5"


class OpenAccount(NamedTuple):
    holdings: Holdings
    currency: str
    equity: float
    specifications: Mapping[str, Any]  # of the symbols that are held, by the broker's names

    def terms(self, given: Terms, symbols: Mapping[str, str]) -> Terms:
        """With the broker's in place of the user's, as on a live run. `symbols` are those of the broker's names."""
        each = {
            symbols[name]: broker_terms(own, self.currency, self.equity, given.of(symbols[name]), resume=False)
            for name, own in self.specifications.items()
        }
        cash = min(self.equity, given.costs.cash or self.equity)
        costs = replace(given.costs, cash=cash, currency=currency_code(self.currency))
        return replace(given, costs=costs, symbols={**given.symbols, **each})


def read_account() -> OpenAccount:
    with attached() as terminal:
        held = sorted(terminal.call("positions_get"), key=lambda each: (each.time, each.ticket))
        specifications = {name: terminal.specification(name) for name in dict.fromkeys(each.symbol for each in held)}
        equity = terminal.account().equity
    if equity <= 0:
        raise AceformerError(
            f"{NAME} shows no equity on account {terminal.name}. Log in to the account that you trade."
        )
    positions = [
        OpenPosition(
            symbol=each.symbol,
            direction=direction(each),
            lots=each.volume,
            lot_size=specifications[each.symbol].trade_contract_size,
            entry=each.price_open,
            stop=each.sl or None,
            target=each.tp or None,
            place=f"position {each.ticket}",
        )
        for each in held
    ]
    return OpenAccount(Holdings(positions, NAME), terminal.currency, equity, specifications)
