"""The Advisor with the real commands: following its files in another process, and replaying a run in the Tester."""

import json
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run
from tests.model.series import TINY
from tests.mql5.checks import assert_safe, upset
from tests.mql5.terminal import HEDGING, HERE, HOUR, MAGIC, NETTING, Terminal

pytestmark = pytest.mark.slow

ROOT, PAST, POINT = HERE.parents[1], 400, 1e-5
BARS = pd.read_csv(ROOT / "data" / "GBPUSD_H1.csv", index_col="time", parse_dates=True)[: PAST + 2001]
ROWS = list(BARS.set_axis(BARS.index.as_unit("s").asi8).itertuples())
STRATEGY = """
def momentum(bars):
    closes = bars["close"].to_numpy()
    return sum(0.5 if closes[-1] > closes[-back] else -0.5 for back in (3, 12)) or 0.5 * (len(closes) % 3 - 1)
"""
HURRIED = """
from aceformer.cli import main
from aceformer.workflows.live import sources, status

sources.POLL_SECONDS, status.FIRST_REPORT_SECONDS = 0.002, float("inf")
status.StatusWriter.saved = lambda *_: None  # journal.csv is written at the end, and not again for each bar
main()
"""
PAPER = ["--lot-size", 100_000, "--cash", 10_000]


@pytest.fixture(scope="module")
def options(tmp_path_factory, device):
    """A strategy that opens, adds, reduces, reverses and trails."""
    home = tmp_path_factory.mktemp("follow")
    (home / "mine.py").write_text(STRATEGY)
    aceformer.train(BARS[:PAST], holdout=0, **TINY.flat()).save(home / "model.safetensors")
    trading = ["--strategy", f"{home / 'mine.py'}:momentum", "--trail", "--stop-odds", 0.3, "--target-odds", 0.3]
    return ["--model", home / "model.safetensors", *trading, "--leverage", 30, "--risk", 0.005]


@contextmanager
def after_history(program, root, **settings):
    with Terminal(program, root, **{"symbol": "GBPUSD", "AllowTrading": 1} | settings) as terminal:
        for row in ROWS[:PAST]:
            terminal("bar", row.Index, row.open, row.tick_volume, 10)
            terminal("finish", row.high, row.low, row.close)
        yield terminal


class Follower:
    """`study-online --follow --account`, as docs/metatrader.md starts it."""

    def __init__(self, terminal, options):
        self.out = terminal.path("")
        files = [terminal.path(".csv"), "--account", terminal.path(".jsonl"), "--out", self.out]
        self.command = [sys.executable, "-c", HURRIED, "study-online", *files, "--follow", "--resume", *options]
        self.errors = terminal.path(".errors")

    def __enter__(self):
        with self.errors.open("a") as errors:
            self.process = subprocess.Popen(map(str, self.command), cwd=ROOT, stdout=subprocess.DEVNULL, stderr=errors)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait() == 0, self.errors.read_text()

    def answer_to(self, timestamp):
        path = self.out / "signal.json"
        return found if path.exists() and (found := json.loads(path.read_text()))["timestamp"] == timestamp else None

    def signal_for(self, timestamp):
        deadline = time.monotonic() + 300
        while not (found := self.answer_to(timestamp)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.errors.read_text()
            time.sleep(0.002)
        return found


def trade(terminal, options, count, before_bar=lambda number, follower: None, seconds=8):
    """Plays `count` bars, each once its signal has come. Gives the lots wanted in each."""
    wanted = {}
    terminal("bar", ROWS[PAST].Index, ROWS[PAST].open, ROWS[PAST].tick_volume, 10)
    terminal("start")
    terminal("wait", 200)
    with Follower(terminal, options) as follower:
        for number in range(PAST + 1, PAST + count + 1):
            closed, row = ROWS[number - 1 : number + 1]
            terminal("finish", closed.high, closed.low, closed.close)
            before_bar(number - PAST, follower)
            heard = len(terminal.log)
            terminal("bar", row.Index, row.open, row.tick_volume, 10)
            awaited = f"Waiting for the signal of {pd.Timestamp(closed.Index, unit='s'):%Y.%m.%d %H:%M}."
            # A terminal that was killed after writing the bar may find the signal there, and never wait for it.
            while not (written := awaited in terminal.log[heard:] or follower.answer_to(closed.Index)):
                if terminal.now >= row.Index + 1000:
                    break
                terminal("wait", 10)
            wanted[row.Index] = follower.signal_for(closed.Index)["lots"] if written else 0
            terminal("wait", seconds)
            while terminal.orders:  # or the leap to the next bar would make an order that is on its way an hour late
                terminal("wait", 10)
        follower.stop()
    return wanted


def summed(fills):
    """Lots and mean price by bar, side and whether they close: a position may be split otherwise."""
    table = pd.DataFrame(fills, columns=["bar", "side", "out", "lots", "price"])
    sums = table.assign(price=table["price"] * table["lots"]).groupby(["bar", "side", "out"]).sum()
    return sums.assign(price=sums["price"] / sums["lots"])


def assert_same_trades(terminal, run_folder, lots_tolerance):
    fills, trades = [], pd.read_csv(run_folder / "trades.csv", parse_dates=["entry_time", "exit_time"])
    for trade in trades.itertuples():
        side = 1 if trade.side == "long" else -1
        fills.append((trade.entry_time.value // 10**9, side, 0, trade.lots, trade.entry_price))
        fills += [(trade.exit_time.value // 10**9, -side, 1, trade.lots, trade.exit_price)] * (
            trade.exit_reason != "end"
        )
    own = [deal for deal in terminal.deals if deal.magic == MAGIC and deal.time < ROWS[-1].Index]
    real, paper = summed([(d.time // HOUR * HOUR, d.side, d.out, d.lots, d.price) for d in own]), summed(fills)
    assert len(trades) > 500 and {"stop_loss", "take_profit", "reversal", "resize"} <= set(trades["exit_reason"])
    assert list(real.index) == list(paper.index)
    np.testing.assert_allclose(real["price"], paper["price"], rtol=0, atol=1.01 * POINT)
    np.testing.assert_allclose(real["lots"], paper["lots"], **lots_tolerance)


def assert_each_fill_is_in_the_journal_once(terminal):
    journal = pd.read_csv(terminal.path("") / "journal.csv").query("event == 'fill'")
    own = [deal for deal in terminal.deals if deal.magic == MAGIC and deal.time < terminal.now // HOUR * HOUR]
    journal = journal[pd.to_datetime(journal["time"]) < pd.Timestamp(terminal.now, unit="s").floor("h")]
    assert list(journal[["ticket", "lots", "price"]].itertuples(index=False)) == [
        (d.ticket, d.lots, d.price) for d in own
    ]
    return journal


def test_a_symbol_that_is_not_ascii_is_traded_and_its_forecast_drawn(program, options, tmp_path):
    with after_history(program, tmp_path, symbol="Фунт") as terminal:
        trade(terminal, options, 20)
        terminal("objects")
    last = json.loads((terminal.path("") / "signal.json").read_bytes().decode("ascii"))
    ends = {(line.ends, line.last) for line in terminal.objects.values() if line.ends}
    times, band = last["target_timestamps"], last["quantiles"]
    expected = [*zip(times, band["q05"], strict=True), *zip(times, band["q95"], strict=True)]
    expected += [(times[-1], last["long_stop"]), (times[-1], last["short_stop"])]
    np.testing.assert_allclose(sorted(ends), sorted(expected), rtol=1e-13)
    assert len(terminal.deals) > 5 and times == [row.Index for row in ROWS[PAST + 20 :][: len(times)]]
    assert last["long_stop"] < last["close"] < last["short_stop"]


@pytest.mark.parametrize("mode", [NETTING, HEDGING])
def test_2000_bars_make_the_trades_of_a_replay(program, options, tmp_path, mode):
    with after_history(program, tmp_path, margin_mode=mode) as terminal:
        wanted = trade(terminal, options, 2000)
    assert (
        run(["study-online", *map(str, [terminal.path(".csv"), *options, *PAPER, "--out", tmp_path / "replay"])]) == 0
    )
    # The broker's equity is that of the next bar's first tick, and its levels are rounded.
    assert_same_trades(terminal, tmp_path / "replay", {"rtol": 0.01, "atol": 0.0101})
    assert_safe(terminal, wanted)
    assert_each_fill_is_in_the_journal_once(terminal)


@pytest.mark.parametrize("mode", [NETTING, HEDGING])
def test_faults_and_kills_double_nothing_and_leave_no_position_without_its_stop(program, options, tmp_path, mode):
    rng = random.Random(mode)
    with after_history(program, tmp_path, margin_mode=mode, slippage=3) as terminal:
        terminal("manual", "GBPUSD" if mode == HEDGING else "EURUSD", 0.01, 0, 0)
        manual = terminal.positions[0]

        def before_bar(number, follower):
            if number < 1990:
                upset(terminal, rng, kill=number % 40 == 0)
            if number % 97 == 0:  # 20 times
                follower.restart()

        wanted = trade(terminal, options, 2000, before_bar, seconds=250)
    assert_safe(terminal, wanted)
    assert terminal.kills >= 20 and terminal.positions[0] == manual
    assert {10004, 10010, 10012, 10031} <= {request.code for request in terminal.requests}
    journal = assert_each_fill_is_in_the_journal_once(terminal)
    assert len(journal) > 1000 and journal.query("reason == 'open'")["slippage"].median() == pytest.approx(3 * POINT)


@pytest.mark.parametrize("mode", [NETTING, HEDGING])
def test_the_tester_makes_the_trades_of_a_run(program, options, tmp_path, mode):
    BARS[:-1].to_csv(tmp_path / "GBPUSD_H1.csv")
    with after_history(program, tmp_path, margin_mode=mode, tester=1) as terminal:
        given = [tmp_path / "GBPUSD_H1.csv", *options, *PAPER, "--spread", 10 * POINT, "--out", terminal.files / "run"]
        assert run(["test", *map(str, given)]) == 0
        terminal("start")
        for row in ROWS[PAST:-1]:
            terminal("bar", row.Index, row.open, row.tick_volume, 10)
            terminal("wait", 2)
            terminal("finish", row.high, row.low, row.close)
    assert_same_trades(terminal, terminal.files / "run", {"rtol": 1e-9})
