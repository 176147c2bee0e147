"""All that a user says of a run's trading: the costs and the policy, and where a symbol's own differ."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from aceformer.config.trading import USUAL_CASH, Costs, Policy
from aceformer.errors import AceformerError
from aceformer.market.instrument import Instrument, named


@dataclass(frozen=True)
class Defaults:
    """What stands in for options that are not given, ahead of what a symbol's name tells: a policy's, a broker's."""

    instruments: Mapping[str, Instrument] = field(default_factory=dict)  # by symbol
    currency: str | None = None  # of the account
    cash: float = USUAL_CASH


@dataclass(frozen=True)
class Terms:
    costs: Costs = field(default_factory=Costs)
    policy: Policy = field(default_factory=Policy)
    clock: str | None = None  # of bars without offsets
    symbols: Mapping[str, "Terms"] = field(default_factory=dict)
    rate: float | None = None  # a broker's exchange rate into the account's money, where no pair gives one
    defaults: Defaults = field(default_factory=Defaults)
    stated: Mapping[str, Instrument] = field(default_factory=dict)  # by the symbols' sources, ahead of their names

    def __post_init__(self) -> None:
        if self.costs.cash is not None:
            self.check_cash()

    @property
    def cash(self) -> float:
        """The opening balance of a simulated account."""
        return self.costs.cash or self.defaults.cash

    @property
    def currency(self) -> str | None:
        """The account's, unless that is left to its symbols."""
        return self.costs.currency or self.defaults.currency

    def check_cash(self) -> None:
        if self.policy.min_equity >= self.cash:
            raise AceformerError(
                f"--min-equity {self.policy.min_equity:g} is not below --cash {self.cash:g}, so trading would "
                "never start. Lower the first or raise the second."
            )

    def of(self, symbol: str) -> "Terms":
        return self.symbols.get(symbol, self)

    def instrument(self, symbol: str) -> Instrument:
        """What the options say of it, and for the rest what the `defaults`, its source or its name do."""
        own, told = self.of(symbol), self.stated.get(symbol)
        usual = self.defaults.instruments.get(symbol) or told or named(symbol)
        return replace(
            told or usual,
            symbol=symbol,
            currency=own.costs.quote_currency or usual.currency,
            lot_size=float(own.costs.lot_size or usual.lot_size),
            lot_step=float(own.policy.lot_step or usual.lot_step),
            leverage=float(own.policy.leverage or usual.leverage),
        )

    def filled(self, values: Mapping[str, Any]) -> "Terms":
        """With these values for the options that were not given, for every symbol."""

        def fill(part: Any) -> Any:
            unset = {name: value for name, value in values.items() if getattr(part, name, True) is None}
            return replace(part, **unset) if unset else part

        symbols = {symbol: own.filled(values) for symbol, own in self.symbols.items()}
        return replace(self, costs=fill(self.costs), policy=fill(self.policy), symbols=symbols)

    def settled(self, symbols: Collection[str]) -> "Terms":
        """With the values that these symbols are traded at in place of the defaults, to be shown or stored."""
        each = {}
        for symbol in symbols:
            own = self.instrument(symbol)
            sizes = {"lot_size": own.lot_size, "lot_step": own.lot_step, "leverage": own.leverage}
            each[symbol] = sizes | {"quote_currency": own.currency, "cash": self.cash}
        first, *others = each.values()
        top = self.filled({name: value for name, value in first.items() if all(own[name] == value for own in others)})
        top = replace(top, symbols={})
        filled = {symbol: replace(self.of(symbol), symbols={}).filled(values) for symbol, values in each.items()}
        return replace(top, symbols={name: own for name, own in filled.items() if name in self.symbols or own != top})

    def with_policy(self, **changes: Any) -> "Terms":
        """With these changes for every symbol."""
        symbols = {symbol: own.with_policy(**changes) for symbol, own in self.symbols.items()}
        return replace(self, policy=replace(self.policy, **changes), symbols=symbols)

    def with_defaults(self, defaults: Defaults) -> "Terms":
        symbols = {symbol: own.with_defaults(defaults) for symbol, own in self.symbols.items()}
        return replace(self, symbols=symbols, defaults=defaults)

    def own_settings(self) -> dict[str, dict[str, Any]]:
        """Those of each symbol that differ."""
        usual = self.settings()
        each = {symbol: own.settings().items() for symbol, own in self.symbols.items()}
        return {symbol: {name: value for name, value in own if value != usual[name]} for symbol, own in each.items()}

    def settings(self) -> dict[str, Any]:
        """The options by name, as JSON can hold them. A function goes by its name, as does a learned policy."""
        values = {each.name: getattr(part, each.name) for part in (self.costs, self.policy) for each in fields(part)}
        if callable(signal := values["signal"]):
            values["signal"] = f"{getattr(signal, '__name__', type(signal).__name__)}()"
        learned = values.pop("learned")
        return values | {"policy": learned and str(getattr(learned, "name", learned))}
