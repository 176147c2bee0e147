"""What trading costs, and the account that pays it."""

import math
from dataclasses import dataclass

from aceformer.arguments import check_fields
from aceformer.errors import AceformerError

LARGEST = 1e15  # no option comes near it, and products of a few such numbers stay finite


def check_option(name: str, value: float, mend: str, *, valid: bool = True) -> None:
    """Refuse a number that is out of range or not finite, naming its command-line option."""
    if not (valid and math.isfinite(value) and abs(value) <= LARGEST):
        raise AceformerError(f"--{name.replace('_', '-')} cannot be {value:g}. Give {mend}.")


@dataclass(frozen=True, kw_only=True)
class Costs:
    """Money is in the currency that prices are quoted in. A positive cost is a charge."""

    spread: float | None = None  # price units; None takes each bar's spread from the file
    commission: float = 0.0  # money per lot and side
    fee: float = 0.0  # fraction of the traded value, per side
    slippage: float = 0.0  # price units, against the trader on every fill
    swap_long: float = 0.0  # money per lot and night; negative is a credit
    swap_short: float = 0.0
    lot_size: float = 1.0  # units of the instrument in a lot
    cash: float = 100_000.0  # the opening balance

    def __post_init__(self) -> None:
        check_fields(self)
        for name in ("spread", "slippage"):
            value = getattr(self, name) or 0.0
            check_option(name, value, "zero or more, in price units", valid=value >= 0)
        check_option("commission", self.commission, "zero or more, in money per lot", valid=self.commission >= 0)
        check_option("fee", self.fee, "a fraction from 0 to below 1, such as 0.001 for 0.1%", valid=0 <= self.fee < 1)
        for name in ("swap_long", "swap_short"):
            check_option(name, getattr(self, name), "the money charged per lot and night")
        check_option("lot_size", self.lot_size, "the units in a lot, above zero", valid=self.lot_size >= 1 / LARGEST)
        check_option("cash", self.cash, "an opening balance above zero", valid=self.cash > 0)

    def spread_at(self, quoted: float) -> float:
        """The spread to pay on a bar whose file quotes `quoted`."""
        return quoted if self.spread is None else self.spread

    def swap(self, direction: int) -> float:
        return self.swap_long if direction > 0 else self.swap_short

    def round_trip(self, direction: int, price: float, spread: float, nights: float) -> float:
        """The cost of opening, holding and closing a position, in price units. A swap credit is not counted on."""
        per_lot = 2 * self.commission + max(self.swap(direction), 0.0) * nights
        return spread + 2 * self.slippage + 2 * self.fee * price + per_lot / self.lot_size
