"""An instrument's scheduled news, as forecasts and the trading rules take it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from aceformer.market.currencies import currency_of, leading_currency
from aceformer.notices import Notice

EARNINGS = "Earnings"  # the name of a company's results, where they come with its prices


@dataclass(frozen=True)
class Calendar:
    """One instrument's events. It may have none."""

    times: np.ndarray  # int64 ns, sorted, on the bars' clock: a moment of the first bar that each event can move
    names: np.ndarray  # of str, one for each time: "USD Non-Farm Employment Change"
    notices: tuple[Notice, ...] = ()  # the bars that carry the calendar repeat these
    delays: np.ndarray | int = 0  # how long before that moment each is due, as results are on the evening before
    currencies: np.ndarray | None = None  # of str, empty for everyone's news. Without them, the names tell

    @property
    def due(self) -> np.ndarray:
        return self.times - self.delays

    def when_due(self) -> "Calendar":
        """With each event on the bar in whose period it is due, whether or not the market has closed."""
        order = np.argsort(self.due, kind="stable")
        return Calendar(self.due[order], self.names[order])


NO_NEWS = Calendar(np.empty(0, np.int64), np.empty(0, str))


def news_of(pair: Collection[str] | None, calendar: Calendar) -> Calendar:
    """Without the news of other currencies than a pair's."""
    if not pair:
        return calendar
    currencies = calendar.currencies
    if currencies is None:
        currencies = np.array(list(map(leading_currency, calendar.names)), str)
    kept = np.isin(currencies, ["", *(currency_of(code[:3]) for code in pair)])
    own = {"times": calendar.times, "names": calendar.names, "delays": calendar.times - calendar.due}
    return replace(calendar, currencies=currencies[kept], **{name: values[kept] for name, values in own.items()})
