"""A live run, mostly through the command: its account, its files, its resumes, and a real account's contract."""

import json
import math
import shutil
import sys
import time
from dataclasses import replace
from threading import Event

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run
from aceformer.config.model import Learning
from aceformer.errors import AceformerError
from aceformer.notices import Code, Notice
from aceformer.storage import container
from aceformer.trading.account import Account
from aceformer.trading.terms import Terms
from aceformer.trading.types import AccountState, Fill, Position
from aceformer.workflows.live import status
from aceformer.workflows.live.checkpoint import KIND, RunLog, read_checkpoint
from aceformer.workflows.live.results import Snapshot
from aceformer.workflows.live.runner import Runner
from aceformer.workflows.live.session import Study
from aceformer.workflows.live.sources import GrowingFile
from aceformer.workflows.live.status import RunState
from tests.cli.test_study_online import append, terminal
from tests.workflows.live.released import FILES, command

pytestmark = pytest.mark.slow

KEPT = FILES / "format2"  # its model was trained up to bar 349
LINES = (KEPT / "bars.csv").read_bytes().splitlines(keepends=True)  # bar n is line n + 1
BARS = pd.read_csv(KEPT / "bars.csv", index_col="time", parse_dates=True)
LIVE = 370  # the bars that are there at the start
STRATEGY = """
def flip(bars):
    with open({log!r}, "a") as log:
        print(bars.index[-1], file=log)
    return (1, 1, 0, -1)[bars.index[-1].hour // 2 % 4]

def bracket(bars):
    side, close = flip(bars), bars["close"].iloc[-1]
    return side, round(close - side * 0.4, 2), round(close + side * 0.6, 2)
"""


class Trial:
    """A growing file, and the command that follows it."""

    def __init__(self, folder, monkeypatch):
        folder.mkdir(exist_ok=True)
        self.data, self.out, self.monkeypatch = folder / "EURUSD.csv", folder / "out", monkeypatch
        self.lines, self.model = LINES, KEPT / "model.safetensors"
        self.data.write_bytes(b"".join(LINES[: LIVE + 1]))
        self.asked, self.count, self.signals = folder / "asked.txt", LIVE, []
        (folder / "mine.py").write_text(STRATEGY.format(log=str(self.asked)))
        self.strategy = f"--strategy {folder / 'mine.py'}:flip"

    def line(self, options):
        given = [self.data, "--model", self.model, "--out", self.out]
        usual = "--spread 0.01 --buffer 64 --cash 10000 --lot-size 1 --leverage 1 --resume"  # its prices are a share's
        return ["study-online", *map(str, given), *f"{usual} {options}".split()]

    def follow(self, options="", acts=()):
        with terminal(self.monkeypatch, acts):
            return run(self.line(f"--follow {options}"))

    def grow(self, count):
        append(self.data, b"".join(self.lines[self.count + 1 : self.count + count + 1]))
        self.count += count

    def bars(self, count):
        """Acts that add bars one by one, and keep the signal that stood before each."""
        for _ in range(count):
            self.signals.append(self.read("signal"))
            yield self.grow(1)

    def read(self, name):
        return json.loads((self.out / f"{name}.json").read_text())

    def status(self, key):
        return self.read("status")[key] if (self.out / "status.json").exists() else ""

    def journal(self):
        return pd.read_csv(self.out / "journal.csv", parse_dates=["time"])


@pytest.fixture
def trial(tmp_path, monkeypatch, device):
    monkeypatch.setattr(status, "FIRST_REPORT_SECONDS", math.inf)
    return Trial(tmp_path, monkeypatch)


@pytest.fixture
def unreported(monkeypatch):
    """For the tests that read no report, which takes longer than their runs."""
    monkeypatch.setattr(Snapshot, "assessment", lambda *_: None)


def until(condition):
    """Acts that do nothing, for what happens beside the loop."""
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        yield Event().wait(0.02)  # `time.sleep` is the tests' hook


def test_live_trading_starts_flat_from_the_cash_whatever_the_catch_up_lost(trial, capsys):
    options = f"{trial.strategy} --fee 0.02 --risk 0.05 --min-equity 9500"
    assert trial.follow(options) == 0
    said, summary = trial.read("signal"), trial.read("summary")
    assert pd.read_csv(trial.out / "equity.csv")["equity"].iloc[-1] < 9500  # the report's backtest halted
    assert (said["equity"], said["action"], said["symbol"], said["account"]) == (10_000, "open", "EURUSD", 0)
    assert said["stop_loss"] == round(said["stop_loss"], 4) > 0
    assert summary["live"]["from"] == said["time"] and summary["live"]["fills"] == 0
    assert (
        "Live trading began at" in (trial.out / "report.html").read_text() and "State: live." in capsys.readouterr().err
    )

    assert trial.follow(options, trial.bars(12)) == 0
    assert trial.read("status")["halted"] == trial.read("signal")["reason"] == "min_equity"
    assert trial.follow(f"{options} --min-equity 5000 --risk 0.01", trial.bars(6)) == 0
    assert trial.read("status")["halted"] == "" and "open" in [signal["action"] for signal in trial.signals[-5:]]
    change = f"After the bar of {BARS.index[LIVE + 11]}, --risk 0.05 became --risk 0.01; --min-equity 9500.0 became"
    assert sum(change in warning for warning in trial.read("summary")["warnings"]) == 1


@pytest.mark.parametrize("kind", ["rule", "column", "function"])
def test_the_live_account_trades_as_a_replay_that_starts_with_it(kind, trial, unreported):
    """The rounding of levels aside, which moves no stop past a price."""
    options = {"rule": "--threshold 0", "column": "--signal mine", "function": trial.strategy}[kind]
    options += " --learning-rate 0 --currency EUR"
    table = BARS.assign(mine=np.resize([1, 1, 1, 0, -0.5, -1], len(BARS)))
    trial.lines = table.to_csv().encode().splitlines(keepends=True)
    trial.data.write_bytes(b"".join(trial.lines[: LIVE + 1]))
    trial.model = KEPT / "state/fitted.safetensors"  # a general model would be fitted anew for another --from
    assert trial.follow(options, trial.bars(30)) == 0
    if kind == "function":
        assert trial.asked.read_text().splitlines() == list(map(str, BARS.index[350:]))

    journal, trial.out = trial.journal(), trial.out.with_name("test")
    line = trial.line(f"{options} --from {BARS.index[LIVE - 1].isoformat()}")[1:]
    for option, width in {"--buffer": 2, "--learning-rate": 2, "--resume": 1}.items():
        del line[line.index(option) : line.index(option) + width]
    assert run(["test", *line]) == 0
    equity, orders = (pd.read_csv(trial.out / f"{name}.csv") for name in ("equity", "orders"))
    np.testing.assert_allclose([signal["equity"] for signal in trial.signals], equity["equity"][:30], rtol=1e-5)
    ordered = journal[journal["event"] == "order"]
    assert ordered["action"].tolist() == orders["action"].tolist() and len(orders) > 3
    np.testing.assert_allclose(ordered["stop_loss"], orders["stop_loss"], atol=1e-4)


@pytest.mark.parametrize("options", ["--signal side --stop-column sl --target-column tp", "--strategy {}:bracket"])
def test_own_levels_are_traded_live_and_outlast_a_resume(options, trial):
    side = np.array([1, 1, 0, -1])[BARS.index.hour // 2 % 4]
    table = BARS.assign(side=side, sl=(BARS["close"] - side * 0.4).round(2), tp=(BARS["close"] + side * 0.6).round(2))
    trial.lines = table.to_csv().encode().splitlines(keepends=True)
    trial.data.write_bytes(b"".join(trial.lines[: LIVE + 1]))
    for _ in range(2):
        assert trial.follow(options.format(trial.data.with_name("mine.py")), trial.bars(8)) == 0
    for orders in (trial.journal(), pd.read_csv(trial.out / "orders.csv", parse_dates=["time"])):
        opened = orders[orders["action"] == "open"]
        np.testing.assert_array_equal(opened[["stop_loss", "take_profit"]], table.loc[opened["time"], ["sl", "tp"]])
        assert set(opened["side"]) == {"long", "short"}
    assert trial.read("summary")["stops"]["used"] == "own"


def test_a_run_from_before_levels_goes_on_with_sides_and_refuses_levels(trial, unreported, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr("aceformer.workflows.live.run.STRATEGY", ["signal:"])
        assert trial.follow(trial.strategy) == 0
    assert read_checkpoint(trial.out / "state")[0]["layout"]["columns"][-1] == "signal:"
    assert trial.follow(trial.strategy, trial.bars(2)) == 0
    assert trial.read("signal")["time"] == BARS.index[LIVE + 1].isoformat()
    trial.data.with_name("mine.py").write_text("def flip(bars):\n    return 1, 50\n")
    assert trial.follow(trial.strategy, trial.bars(1)) == 2
    assert "Return the side alone, or give another --out" in capsys.readouterr().err


def test_killed_at_any_checkpoint_it_journals_and_signals_as_an_unbroken_run(trial, tmp_path, monkeypatch):
    unbroken = Trial(tmp_path / "unbroken", monkeypatch)
    assert unbroken.follow(unbroken.strategy, unbroken.bars(30)) == 0
    commit = RunLog.commit
    for survived in (0, 2, 1, 3, 5, 2, 7):
        commits = iter(range(survived))

        def dying(log, *state, commits=commits):
            if next(commits, None) is None:
                raise SystemExit
            commit(log, *state)

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(RunLog, "commit", dying)
            trial.follow(trial.strategy, trial.bars(30))
    assert trial.follow(trial.strategy, trial.bars(400 - trial.count)) == 0
    assert trial.signals == unbroken.signals and len(trial.journal()) > 15
    for name in ("journal.csv", "signal.json", "forecasts.csv", "trades.csv", "model.safetensors"):
        assert (trial.out / name).read_bytes() == (unbroken.out / name).read_bytes()


def test_bars_that_came_while_it_was_down_open_nothing_and_are_asked_about_once(trial, unreported):
    assert trial.follow(trial.strategy) == 0 and trial.read("signal")["equity"] == 10_000
    trial.grow(22)
    assert trial.follow(trial.strategy) == 0
    orders = trial.journal().query("event == 'order'")
    assert orders["time"].tolist() == [BARS.index[LIVE - 1], BARS.index[LIVE + 21]]
    assert trial.asked.read_text().splitlines() == list(map(str, BARS.index[350 : LIVE + 22]))


def test_a_replay_that_goes_live_leaves_its_account_behind(trial, unreported):
    assert run(trial.line(trial.strategy)) == 0 and trial.read("signal")["equity"] != 10_000
    assert trial.follow(trial.strategy) == 0
    assert (trial.read("signal")["equity"], trial.read("signal")["action"]) == (10_000, "open")


def test_a_lasting_jump_leaves_the_stop_in_the_signal_and_then_takes_the_position(trial, unreported):
    halved = BARS[LIVE:].assign(**{name: BARS[name][LIVE:] / 2 for name in ("open", "high", "low", "close")})
    trial.lines = [*LINES[: LIVE + 1], *halved.to_csv(header=False).encode().splitlines(keepends=True)]
    assert trial.follow(trial.strategy, trial.bars(1)) == 0 == trial.follow(trial.strategy, trial.bars(4))
    before, *held, after = trial.signals
    assert held == [before] * 3 and before["side"] == "long" and before["stop_loss"] > 0
    assert after["time"] == BARS.index[LIVE + 3].isoformat() and not trial.status("trouble")


def test_a_bar_dated_2042_is_never_used_also_after_a_resume(trial, unreported, capsys):
    def acts():
        yield append(trial.data, b"2042" + LINES[LIVE + 1][4:])
        assert trial.read("signal")["time"] == BARS.index[LIVE - 1].isoformat()

    assert trial.follow(acts=acts()) == 0
    assert "2042" in trial.read("status")["trouble"] and capsys.readouterr().err.count("is held back") == 1
    assert trial.follow(acts=trial.bars(3)) == 0
    assert [signal["time"] for signal in trial.signals] == [time.isoformat() for time in BARS.index[LIVE - 1 :][:3]]
    assert trial.read("status")["trouble"] == "" and trial.read("status")["state"] == "stopped"


def test_the_forming_mode_outlasts_a_resume(trial, unreported):
    def forming(count):
        """The last line is written twice, first with another close."""
        for number in range(trial.count, trial.count + count):
            yield trial.data.write_text(BARS[:number].to_csv() + first_version(number))
            trial.signals.append(trial.read("signal")["time"])
            yield trial.data.write_text(BARS[: number + 1].to_csv())
        trial.count += count

    def first_version(number):
        bar = BARS[number : number + 1]
        return bar.assign(close=bar["open"], volume=1.0).to_csv(header=False)

    assert trial.follow(acts=forming(5)) == 0
    trial.signals.clear()
    assert trial.follow(acts=forming(3)) == 0
    assert trial.signals == [time.isoformat() for time in BARS.index[LIVE + 4 : LIVE + 7]]
    assert "is a forming bar" in trial.status("notice")
    logged = RunLog(trial.out / "state", read_checkpoint(trial.out / "state")[0]).bars("")
    assert logged.table["close"][-3:].tolist() == BARS["close"][LIVE + 4 : LIVE + 7].tolist()


def test_one_correction_of_a_close_and_volume_delays_no_signal(trial, unreported):
    def corrected():
        bars = BARS.copy()
        yield trial.grow(1)
        bars.loc[bars.index[LIVE], ["close", "volume"]] = bars["open"].iloc[LIVE], 1
        yield trial.data.write_text(bars[: LIVE + 1].to_csv())
        yield from trial.bars(4)

    assert trial.follow(acts=corrected()) == 0 and trial.status("notice") == ""
    assert [signal["time"] for signal in trial.signals] == [time.isoformat() for time in BARS.index[LIVE:][:4]]


def test_a_missing_file_shows_in_the_status_until_it_is_back(trial, unreported):
    def missing():
        aside = trial.data.rename(trial.data.with_suffix(".aside"))
        yield from until(lambda: f"Waiting for {trial.data}" in trial.status("trouble"))
        yield aside.rename(trial.data)
        yield from trial.bars(1)

    assert trial.follow(acts=missing()) == 0
    assert trial.status("trouble") == "" and trial.status("last_bar") == BARS.index[LIVE].isoformat()


def test_a_dead_context_opens_no_position(trial, unreported, tmp_path, monkeypatch):
    BARS[: LIVE - 10].to_csv(tmp_path / "gold.csv")
    line = [
        "study-online",
        str(trial.data),
        "--pretrained",
        "--out",
        str(trial.out),
        "--follow",
        *["--learning-rate", "0", "--lot-size", "1"],
    ]
    with terminal(monkeypatch, until(lambda: "gold has no new bars" in trial.status("trouble"))):
        assert run([*line, "--context", str(tmp_path / "gold.csv"), *trial.strategy.split()]) == 0
    assert trial.read("signal")["reason"] == "doubt" and trial.journal()["event"].tolist() == ["start"]


@pytest.mark.parametrize(
    ("options", "words"),
    [("--rates {data}", "reads no --rates"), ("--currency CHF", "no live rate into CHF"), ("--signal mine", "Give 1")],
)
def test_what_cannot_be_followed_is_refused(options, words, trial, capsys):
    BARS.assign(mine=2).to_csv(trial.data)
    assert trial.follow(options.format(data=trial.data)) == 2
    assert words in capsys.readouterr().err and not (trial.out / "signal.json").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("{strategy}", "no --signal or --strategy"),
        ("--currency EUR --quote-currency EUR --stops none", "no --currency, no --quote-currency, --stops forecast"),
        ("--cash 5000", "--cash 100000"),
    ],
)
def test_what_may_not_change_is_refused_against_a_released_checkpoint(options, words, trial, capsys):
    shutil.copytree(FILES / "format1/state", trial.out / "state")
    assert command(FILES / "format1", trial.out, "--resume", *options.format(strategy=trial.strategy).split()) == 2
    assert f"was started with {words}" in capsys.readouterr().err


def released_live_run(out, year=None):
    """The released checkpoint as `--follow` would have left it, perhaps with its last bar in another `year`."""
    state = shutil.copytree(FILES / "format1/state", out / "state")
    header, arrays = read_checkpoint(state)
    if year:
        bars = RunLog(state, header).bars("")
        times = bars.table.index[:-1].append(pd.DatetimeIndex([bars.table.index[-1].replace(year=year)]))
        log = RunLog(state, {"layout": header["layout"]})
        log.add_bars(replace(bars, table=bars.table.set_axis(times)))
        header["journals"]["bars.bin"] = log.journals[0].sync()
    (state / "checkpoint.safetensors").write_bytes(container.pack(KIND, 1, header | {"live": True}, arrays))


def test_a_released_live_run_keeps_its_account(trial, unreported, monkeypatch):
    released_live_run(trial.out)
    with terminal(monkeypatch, ()):
        assert command(FILES / "format1", trial.out, "--resume", "--follow", "--risk", 0.02) == 0
    assert trial.read("signal")["equity"] != 100_000


def test_a_released_run_that_saved_a_bar_of_2042_names_it_and_gives_no_signal(trial, unreported, monkeypatch, capsys):
    released_live_run(trial.out, 2042)
    with terminal(monkeypatch, ()):
        assert command(FILES / "format1", trial.out, "--resume", "--follow") == 0
    assert "before the run's last bar, of 2042" in capsys.readouterr().err and not (trial.out / "signal.json").exists()


class Broker(Account):
    """A real account, which fills a point worse than asked and can be out of reach."""

    name, notices = "--trade", ()

    def __init__(self, out):
        self.out, self.trouble, self.position, self.fills, self.given, self.placed = out, None, None, [], 0, []

    def state_after(self, bar_time, symbol):
        costs = aceformer.Costs(spread=0.01, lot_size=10)
        return None if self.trouble else AccountState(2000.0, self.position, 2.0, "EURUSD.m", 77, 0.25, costs)

    def place(self, order, bar_time, max_spread):
        assert read_checkpoint(self.out / "state")[0]["stream"]["account"]["decided"] == bar_time
        self.placed.append((bar_time, order))
        if order.action == "open" and not self.position:
            self.position = Position(*order[1:5])
            side = "buy" if order.side == "long" else "sell"
            self.fills.append(
                Fill(bar_time, 2**53 + 1, side, order.lots, 80.0, 81.0 if side == "buy" else 79.0, "open")
            )
        new, self.given = self.fills[self.given :], len(self.fills)
        return new

    def state(self):
        return {"given": self.given}

    def load(self, state):
        self.given = state["given"]


def started(trial, device, account):
    model = aceformer.load_model(KEPT / "model.safetensors")
    terms = Terms(policy=aceformer.Policy(signal=lambda _: 1, lot_step=0.1))
    (trial.out / "state").mkdir(parents=True, exist_ok=True)
    source, study = GrowingFile(trial.data, aceformer.ReadOptions(), model), Study(model, device, terms, Learning(0))
    return Runner(study, source, trial.out, account, resume=True)


def test_a_real_account_sizes_the_order_which_is_saved_before_it_is_placed(trial, device, monkeypatch):
    broker = Broker(trial.out)
    broker.trouble, live = Notice(Code.TERMINAL_UNAVAILABLE, error="No connection."), started(trial, device, broker)
    live.step()
    trial.grow(1)
    live.step()
    assert live.state == RunState.WAITING_FOR_ACCOUNT and not broker.placed and not (trial.out / "signal.json").exists()

    broker.trouble, live = None, started(trial, device, broker)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # it dies with the fill in hand
        commit = RunLog.commit
        patch.setattr(RunLog, "commit", lambda *given: sys.exit() if broker.fills else commit(*given))
        live.step()
    said, (bar_time, order) = trial.read("signal"), broker.placed[0]
    assert (said["symbol"], said["account"], said["equity"]) == ("EURUSD.m", 77, 2000)
    assert bar_time == BARS.index[LIVE].value and said["stop_loss"] == order.stop_loss and order.stop_loss % 0.25 == 0
    loss = order.lots * 10 * 2 * (said["close"] - order.stop_loss)  # in the account's money
    assert order.lots == round(order.lots, 1) and 12 < loss < 24

    for _ in range(2):
        live = started(trial, device, broker)
        live.watcher = replace(live.watcher, stopped=lambda: True)
        live.loop()
    assert set(broker.placed) == {(bar_time, order)}
    journal = pd.read_csv(trial.out / "journal.csv", dtype=str)
    assert journal["event"].tolist() == ["start", "order", "fill"]
    assert journal.loc[2, ["slippage", "ticket"]].tolist() == ["1", str(2**53 + 1)]
    with pytest.raises(AceformerError, match="started with --trade"):
        started(trial, device, None)


def test_a_journal_that_cannot_be_written_stops_nothing_and_a_failure_shows_in_the_status(trial, capsys):
    (trial.out / "journal.csv").mkdir(parents=True)

    def acts():
        yield from trial.bars(2)
        yield from until(lambda: "journal.csv" in capsys.readouterr().err)
        (trial.out / "journal.csv").rmdir()
        trial.asked.unlink()
        trial.asked.mkdir()  # which makes the strategy fail
        yield from trial.bars(1)

    assert trial.follow(trial.strategy, acts()) == 2
    assert trial.read("status")["state"] == "failed" and "mine.py, line 3" in trial.read("status")["trouble"]
    assert trial.journal()["event"].tolist()[:3] == ["start", "order", "fill"]


def test_a_running_service_beats_and_refreshes_its_report(trial, monkeypatch, capsys):
    for name in ("FIRST_REPORT_SECONDS", "REPORT_SECONDS", "HEARTBEAT_SECONDS"):
        monkeypatch.setattr(status, name, 0)

    def refreshed():
        assert "not refreshed" not in capsys.readouterr().err
        return (trial.out / "report.html").exists() and trial.read("summary")["period"]["bars"] == 23

    def acts():
        yield from until((trial.out / "status.json").exists)
        beat = trial.read("status")["heartbeat"]
        yield from trial.bars(3)
        yield from until(refreshed)
        yield from until(lambda: trial.read("status")["heartbeat"] > beat)
        assert trial.read("status")["state"] == "live" and trial.read("summary")["settings"]["signal"] == "flip()"
        trial.refreshed = (trial.out / "trades.csv").read_bytes()

    assert trial.follow(trial.strategy, acts()) == 0
    assert (trial.out / "trades.csv").read_bytes() == trial.refreshed
