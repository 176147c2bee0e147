"""What a story can do to a route, and see of it. The real runner runs in a thread, one poll at a time."""

import json
from abc import ABC, abstractmethod
from collections import namedtuple
from queue import SimpleQueue
from threading import Thread

import numpy as np
import pandas as pd

from aceformer import Costs, Policy
from aceformer.compute.device import open_device
from aceformer.config.model import Learning
from aceformer.report.notices import say
from aceformer.workflows import request
from aceformer.workflows.live.command import OnlineJob
from aceformer.workflows.live.status import Watcher
from aceformer.workflows.models import Models

HOUR, DAY = 3600, 86_400
EQUITY, LOT, POINT, RISK = 100_000, 100_000, 1e-5, 0.01
PRICE, SPREAD = 1.2, 10  # where the history ends, and its spread in points
POLLS = 2  # of the runner, after each event

Position = namedtuple("Position", "ticket lots price stop target")  # the lots of a short are negative
Request = namedtuple("Request", "time kind code")  # open, close, levels or cancel


def history(length, count=150):
    """Bars of `length` seconds with no pause, up to Monday 8 January 2024. The last is the one that is forming."""
    moves = np.random.default_rng(0).normal(0, 5e-4 * (length / HOUR) ** 0.5, (count, 4))
    moves[-1] = 0
    path = (PRICE * np.exp(np.append(0, moves.cumsum()) - moves.sum())).round(5)
    prices = np.lib.stride_tricks.sliding_window_view(path, 5)[::4]
    columns = {"open": prices[:, 0], "high": prices.max(1), "low": prices.min(1), "close": prices[:, -1]}
    times = 1_704_672_000 + length * np.arange(1 - count, 1)
    return pd.DataFrame(columns | {"tick_volume": 100, "spread": SPREAD}, pd.Index(times, name="time"))


class Killed(BaseException):
    pass


class Route(ABC):
    """A broker with EURUSD, a terminal, and aceformer. A subclass has the `history(length)` loaded and `start`s."""

    magic: int

    def __init__(self, folder, model, length=HOUR, hedging=True):
        self.folder, self.model, self.length, self.hedging = folder, model, length, hedging
        self.side = 0  # what the strategy answers: a share of a full position, negative for a short
        self.levels = None, None  # and its own stop and target
        self.policy = {"risk": RISK, "leverage": 30, "stop_odds": 0.05}
        self.costs = {}
        self.after_tick = lambda: None
        self.bid, self._thread = PRICE, None
        self.warnings, self.notes, self.signals = [], [], []

    # The broker and the terminal

    out = None  # the run's folder
    now = 0  # on the broker's clock
    positions = ()  # every `Position` in the symbol, oldest first
    requests = ()  # every `Request` that the route has sent
    log = ()  # what the terminal has printed

    @abstractmethod
    def serve(self, job, choices, watcher):
        """Run the route's command until the watcher says stop."""

    @abstractmethod
    def send_tick(self, time, bid, spread):
        """Time passes until then, and a price comes. One in a new period begins a bar. `spread` is in points."""

    @abstractmethod
    def answer(self, code):
        """The broker gives every request this code and does nothing. With 0 it works again."""

    @abstractmethod
    def set_session(self, opens):
        """From now on it trades from this second of each day. Quotes come before that too."""

    @abstractmethod
    def lose_levels_overnight(self):
        """The symbol becomes one of SYMBOL_ORDERS_DAILY."""

    @abstractmethod
    def set_algo_trading(self, on):
        """The terminal's button."""

    @abstractmethod
    def set_levels(self, stop, target):
        """By hand, on the oldest position."""

    @abstractmethod
    def open_by_hand(self, lots, magic=0, symbol="EURUSD"):
        """With no stop. Another symbol has the same prices and terms."""

    @abstractmethod
    def use_real_money(self):
        """Before the start. Orders are allowed on it."""

    @abstractmethod
    def restart_terminal(self):
        """It is killed and comes back at once. aceformer is not running."""

    @abstractmethod
    def change_out(self):
        """The next start is that of a new run, with the same magic number."""

    @abstractmethod
    def catch_up(self):
        """Let the terminal act on a new signal, while as little time passes as can."""

    # The story

    def start(self, seconds=200):
        """With --resume. Then the time passes that either route takes to trust a terminal."""
        job = OnlineJob(Models.chosen(self.model, None), open_device("numpy"), Learning(0.0), self.out, resume=True)
        choices = request.Request.of(
            "live",
            costs=Costs(**self.costs),
            policy=Policy(signal=lambda bars: (self.side, *self.levels), **self.policy),
        )
        self._orders, self._answers = SimpleQueue(), SimpleQueue()
        watcher = Watcher(
            self._between_polls,
            warn=lambda notice: self.warnings.append(say(notice)),
            note=lambda notice: self.notes.append(say(notice)),
            signal=self.signals.append,
        )
        self._thread = Thread(target=self._serve, args=[job, choices, watcher], daemon=True)
        self._thread.start()
        self._await_poll()
        self.wait(seconds, every=20)

    def kill(self):
        if self._thread:
            self._orders.put(Killed)
            self._thread.join()
            self._thread = None

    def restart(self, seconds=200):
        self.kill()
        self.restart_terminal()
        self.start(seconds)

    def tick(self, bid=None, spread=SPREAD, after=1):
        self.bid = round(bid or self.bid, 5)
        self.send_tick(self.now + after, self.bid, spread)
        for _ in range(POLLS if self._thread else 0):
            self._orders.put(None)
            self._await_poll()
        self.catch_up()
        self.after_tick()

    def wait(self, seconds, every=5, spread=SPREAD):
        for _ in range(seconds // every):
            self.tick(spread=spread, after=every)

    def bar(self, side=None, open=None, spread=SPREAD, seconds=15):
        """The bar closes, the strategy answers `side`, and the next bar's first seconds pass."""
        self.side = self.side if side is None else side
        self.tick(open, spread, after=self.length - self.now % self.length)
        self.wait(seconds, spread=spread)

    @property
    def signal(self):
        return json.loads((self.out / "signal.json").read_bytes())

    @property
    def status(self):
        return json.loads((self.out / "status.json").read_bytes())

    @property
    def said(self):
        return [*self.warnings, *self.log]

    @property
    def position(self):
        [only] = self.positions
        return only

    @property
    def risk(self):
        """What the positions lose from their entries to their stops, as a share of the opening equity."""
        return sum(each.lots * (each.price - each.stop) for each in self.positions) * LOT / EQUITY

    def _serve(self, *arguments):
        try:
            self.serve(*arguments)
        except BaseException as error:
            self._answers.put(error)

    def _between_polls(self):
        self._answers.put(None)
        if self._orders.get() is Killed:
            raise Killed
        return False

    def _await_poll(self):
        if error := self._answers.get():
            self._thread = None
            raise error
