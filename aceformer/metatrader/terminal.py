"""The link to a terminal that is logged in already. No password passes through here."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import sleep
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from aceformer.errors import AceformerError
from aceformer.metatrader import codes
from aceformer.notices import Code, Notice

SYNC_SECONDS = 2  # of fresh prices, before a terminal that has just connected is believed
LOAD_SECONDS = 60  # that it is given to fill in bars which it lacks
STALE_SECONDS = 3600  # by which the price that it shows at connecting may be behind the next, and still count
TICK_VALUE_DOUBT = 0.05  # by which the stated tick value may differ from the terminal's own sum, and still be used

Value = TypeVar("Value")


class Exposure(NamedTuple):
    """What one of the account's positions counts towards --leverage."""

    symbol: str
    identifier: int  # the position's
    value: float  # in the account's money


class UnavailableError(AceformerError):
    """The terminal cannot answer now. That ends a run only at its start."""

    @property
    def notice(self) -> Notice:
        return Notice(Code.TERMINAL_UNAVAILABLE, error=str(self))


class Terminal:
    """One symbol on one account, or with an empty `symbol` the account alone.

    `path` is the terminal64.exe to use, where several are installed. `waits` hears what holds up the start, and says
    whether to go on waiting.
    """

    def __init__(
        self, symbol: str, path: Path | str | None = None, waits: Callable[[Notice], bool] = lambda notice: False
    ) -> None:
        try:
            self._package = import_module("MetaTrader5")
        except ImportError as error:
            raise AceformerError(
                'The MetaTrader5 package cannot be loaded. On Windows, install it with `pip install ".[mt5]"`. It '
                "exists for no other system: there, use the Expert Advisor (docs/metatrader.md)."
            ) from error
        self.symbol, self._path, self._waits = symbol, path, waits
        self.name = ""  # of the account
        self._attached = False
        self._found: int | None = None  # the time of the price that it showed at connecting, which may be hours old
        self._awake_since: int | None = None  # that of the first fresh one
        try:
            self.patiently(self.connect)
            account = self.account()
        except AceformerError:
            self.close()
            raise
        self.name, self.login, self.currency = _name(account), account.login, account.currency
        self.real = account.trade_mode not in codes.PLAY_MONEY
        self.hedging = account.margin_mode == codes.ACCOUNT_MARGIN_MODE_RETAIL_HEDGING

    def close(self) -> None:
        self._package.shutdown()
        self._attached = False

    def patiently(self, ask: Callable[[], Value]) -> Value:
        """For the start: a terminal that runs may need time to reach the broker, and to load a symbol."""
        while True:
            try:
                return ask()
            except UnavailableError as error:
                if not (self._attached and self._waits(Notice(Code.TERMINAL_AWAITED, error=str(error)))):
                    mend = "Start MetaTrader 5 and log in there. If several are installed, name one with --terminal."
                    raise AceformerError(f"{error} {mend}") from error
            sleep(1)

    def call(self, function: str, *arguments: Any, **named: Any) -> Any:
        """The package's answer. Its `None` is a failure, never "nothing"."""
        method = getattr(self._package, function)
        answer = method(*arguments, **named) if named else method(*arguments)  # users report that an empty ** fails
        if answer is None or answer is False:
            code, text = self._package.last_error()
            if code <= codes.RES_E_INTERNAL_FAIL:
                self._attached, self._found = False, None
                raise UnavailableError(f"MetaTrader 5 does not answer: {text} ({code}).")
            raise UnavailableError(f"MetaTrader 5 failed at {function}: {text} ({code}).")
        return answer

    def connect(self) -> None:
        """Make sure of the link to the terminal, and of the terminal's to the broker."""
        if not self._attached:
            self._package.shutdown()
            self.call("initialize", *([str(self._path)] if self._path else []))
            self._attached = True
        status = self.call("terminal_info")
        self.max_bars: int = status.maxbars
        self.locked = _lock(status)  # why it sends no request, if it does not
        if not status.connected:
            self._found = None
            raise UnavailableError("MetaTrader 5 has no connection to the broker.")
        self.account()
        if self.symbol and not self._package.symbol_select(self.symbol, True):
            known = [each.name for each in self.call("symbols_get")]
            if self.name:
                raise UnavailableError(f"The broker no longer lists {self.symbol}.")
            alike = [name for name in known if self.symbol[:6].casefold() in name.casefold()][:5]
            mend = f"It has {', '.join(alike)}." if alike else "Write it as Market Watch does."
            raise AceformerError(f"The broker has no symbol {self.symbol!r}. {mend}")

    def account(self) -> Any:
        """Ask for it after other readings too, to be sure that they were of this account."""
        account = self.call("account_info")
        if self.name and _name(account) != self.name:
            raise AceformerError(
                f"The terminal has changed from account {self.name} to {_name(account)}, so the run has stopped. "
                "Log in to the first again, and go on with --resume."
            )
        return account

    def tick(self) -> Any:
        """The newest price. Its time is the only clock used: the broker's own, which stands while no prices come."""
        tick = self.call("symbol_info_tick", self.symbol)
        if self._found is None or tick.time < self._found:
            self._found, self._awake_since = tick.time, None
        if self._awake_since is None and tick.time > self._found:
            self._awake_since = tick.time
            self._found = tick.time if tick.time > self._found + STALE_SECONDS else self._found
        if tick.time < self._found + SYNC_SECONDS or not 0 < tick.bid <= tick.ask:
            raise UnavailableError(f"Waiting for fresh prices of {self.symbol}: a moment, or until the market opens.")
        return tick

    def settled(self, tick: Any) -> bool:
        """Whether it has been connected for so long that a hole in its newest bars is the market's own."""
        return self._awake_since is not None and tick.time >= self._awake_since + LOAD_SECONDS

    def specification(self, name: str | None = None) -> Any:
        """Of the terminal's own symbol, or of one in which the account has a position."""
        symbol = self.call("symbol_info", name or self.symbol)
        if not (symbol.trade_tick_value > 0 and symbol.trade_tick_size > 0 and symbol.volume_step > 0):
            raise UnavailableError(f"The terminal does not know what a price step of {symbol.name} is worth.")
        return SimpleNamespace(**symbol._asdict() | {"trade_tick_value": self._tick_value(symbol)})

    def exposures(self) -> list[Exposure]:
        """Every position on the account, whoever opened it."""
        exposures = []
        for position in self.call("positions_get"):
            symbol = self.call("symbol_info", position.symbol)
            rate = self._tick_value(symbol) / symbol.trade_tick_size if symbol.trade_tick_size else 0.0
            value = position.volume * position.price_current * rate
            exposures.append(Exposure(position.symbol, position.identifier, value))
        return exposures

    def rates(self, timeframe: str, first: int, count: int) -> Any:
        """Bars, oldest first, counted back from position 0, which is still forming."""
        return self.call("copy_rates_from_pos", self.symbol, codes.TIMEFRAMES[timeframe], first, count)

    def _tick_value(self, symbol: Any) -> float:
        """A CFD's profit does not use the stated one, so a broker may have it wrong tenfold, and with it our lots."""
        ticks = int(0.01 * symbol.bid / symbol.trade_tick_size) + 1  # a large trade, as its profit comes in cents
        prices = symbol.bid, symbol.bid + ticks * symbol.trade_tick_size
        profit = self._package.order_calc_profit(codes.ORDER_TYPE_BUY, symbol.name, symbol.volume_max, *prices)
        paid = profit / (ticks * symbol.volume_max) if profit else 0.0
        wrong = paid > 0 and abs(symbol.trade_tick_value / paid - 1) > TICK_VALUE_DOUBT
        return paid if wrong else symbol.trade_tick_value


def _lock(status: Any) -> Notice | None:
    if status.tradeapi_disabled:
        return Notice(Code.PYTHON_TRADING_OFF)
    return None if status.trade_allowed else Notice(Code.ALGO_TRADING_OFF)


def _name(account: Any) -> str:
    return f"{account.login} at {account.server}"
