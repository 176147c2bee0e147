"""The options that belong to a command rather than to the market or the model, and which command takes which."""

import re
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from aceformer.config.kinds import FILE, FLAG, FOLDER, FUNCTION, WHOLE, choice, count, number, pattern, several, text
from aceformer.config.model import SEED, Learning, Settings
from aceformer.config.option import Declared, Option, Options, Panel, option
from aceformer.config.reading import ReadOptions
from aceformer.config.trading import SIGNAL, Costs, Policy
from aceformer.errors import AceformerError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Time: TypeAlias = Union[str, int, date, "np.datetime64", "pd.Period"]  # a whole number as in 20240328

HOLDOUT, FOLDS_HOLDOUT = 0.2, 0.5
TIME = text("TIME")
LEVEL = re.compile(r"(?P<sign>[-+−])? *(?P<amount>(\d+\.?\d*|\.\d+)(e[-+]?\d+)?) *(?P<unit>pips?|ticks?|%)?", re.I)
PRICE = pattern(
    "PRICE|25pips|1.5%",
    lambda given: LEVEL.fullmatch(given.rpartition("=")[2].strip()),
    "Give a price such as 1.085, or a distance from the entry: 25pips, 40ticks, 1.5%, or in price with a sign, -15.",
)
START, END = "choose the model", "say where training ends"


@dataclass(frozen=True, kw_only=True, repr=False)
class RunOptions(Options):
    """Where a command computes and writes, and on which bars."""

    out: Path | str | None = option(None, "The folder for the results.", FOLDER)
    resume: bool = option(False, "Go on with an interrupted run, if there is one.", FLAG, panel=Panel.OTHER)
    start: Time | None = option(
        None, "The first bar.", TIME, flag="--from", shown="after the model's last; pretrained: after 80%"
    )
    end: Time | None = option(None, "The last bar.", TIME, flag="--to", shown="the file's last")
    rates: Any = option(
        (), "A pair that gives an exchange rate, untraded.", several(FILE), panel=Panel.COSTS
    )  # in Python, as `data`
    strategy: str | None = option(
        None, "Trade the signal of a Python function of the past bars.", FUNCTION, conflict=SIGNAL
    )
    json: bool = option(False, "Print JSON.", FLAG)
    verbose: bool = option(False, "Print the full text, not the short answer.", FLAG)
    device: str | int | None = option(
        None,
        "Where to compute.",
        text("auto|gpu|cpu|numpy|INDEX"),
        shown="ACEFORMER_DEVICE, or auto",
        panel=Panel.OTHER,
    )

    @property
    def path(self) -> Path:
        """`out`, where the command has one. On the command line, those that always write have a usual one."""
        assert self.out is not None
        return Path(self.out)


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelChoice(Options):
    """Which model forecasts, or which one training starts from. In Python, a `Model` may stand for its file."""

    PANEL = Panel.MODEL

    model: Any = option(
        None, "The model file, or a folder of them. If there is none, the pretrained.", FILE, conflict=START
    )
    pretrained: bool = option(False, "Use the shipped model, even beside one of your own.", FLAG, conflict=START)
    horizon: int | None = option(
        None, "With the pretrained model: bars ahead, up to 24.", WHOLE, shown="5", panel=Panel.EVERYDAY
    )
    from_scratch: bool = option(False, "Start from random weights, not the pretrained ones.", FLAG, conflict=START)
    base: Any = option(None, "Start from this model's weights.", FILE, conflict=START)


@dataclass(frozen=True, repr=False)
class Holdout(Options):
    """Where the bars to learn from end."""

    until: Time | None = option(None, "The last bar to learn from, in place of --holdout.", TIME, conflict=END)
    holdout: float | None = option(
        None, "The share of bars left for testing.", number(0, 0.99), shown=f"{HOLDOUT}", conflict=END
    )

    @property
    def share(self) -> float:
        return HOLDOUT if self.holdout is None else self.holdout


@dataclass(frozen=True, repr=False)
class Scheme(Options):
    """How a walk-forward cuts the bars into folds."""

    folds: int = option(5, "Test periods, each with its own training.", count(1, 1000))
    seeds: int = option(3, "Models per fold, with seeds counted up from --seed.", count(1, 100))
    rolling: bool = option(False, "Train every fold on as many bars as the first.", FLAG, panel=Panel.TRAINING)
    holdout: float | None = option(None, "The share of bars to test on.", number(0.001, 0.99), shown=f"{FOLDS_HOLDOUT}")


@dataclass(frozen=True, kw_only=True, repr=False)
class Sharing(Options):
    """What the symbols of a walk-forward share."""

    portfolio: bool = option(False, "Trade all the symbols on one account.", FLAG)
    scheduler: str | None = option(
        None, "Run the jobs on this dask.distributed cluster.", text("ADDRESS"), panel=Panel.OTHER
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Following(Options):
    """How `study-online` follows a file that grows."""

    follow: bool = option(False, "Wait for new bars as the file grows, until Ctrl-C.", FLAG)
    forming: bool = option(False, "With --follow: the last line is a bar still open.", FLAG)
    account: Path | None = option(None, "With --follow: trade on the Expert Advisor's account, its .jsonl.", FILE)

    def check(self) -> None:
        if self.forming and not self.follow:
            raise AceformerError("--forming goes with --follow. Add that, or end a replay early with --to.")
        if self.account and (self.forming or not self.follow):
            raise AceformerError("--account goes with --follow, and without --forming: the Advisor writes closed bars.")


@dataclass(frozen=True, repr=False)
class LiveOptions(Options):
    """The MetaTrader terminal, and what may be done on its account."""

    symbol: str
    trade: bool = option(False, "Send orders. Without it, the trades are on paper.", FLAG)
    real_money: bool = option(False, "Allow --trade on a real-money account.", FLAG)
    magic: int = option(
        20240407, "The number that marks this run's positions.", count(1, 2**31 - 1), panel=Panel.OTHER
    )  # by hand: 0
    bars: int = option(10_000, "Bars of history to take from the terminal.", count(1, 1_000_000), panel=Panel.OTHER)
    terminal: Path | str | None = option(
        None, "The terminal64.exe to use, if there are several.", FILE, panel=Panel.OTHER
    )

    def check(self) -> None:
        if self.real_money and not self.trade:
            raise AceformerError("--real-money goes with --trade. Give both to trade, or neither to watch.")
        if self.terminal is not None and not Path(self.terminal).is_file():
            raise AceformerError(f"--terminal {self.terminal}: there is no such file. Give the path of terminal64.exe.")


@dataclass(frozen=True, kw_only=True, repr=False)
class Question(Options):
    """What `risk` is asked, beside the usual figures. Among several symbols, SYMBOL= may stand before a value."""

    side: str | int | None = option(None, "Of your trade. A stop's price tells it too.", text("long|short"))
    entry: str | float | None = option(None, "Its price.", replace(PRICE, metavar="PRICE"), shown="the market's")
    stop: str | float | None = option(None, "Its stop, which sets the size.", PRICE, shown="at --stop-odds")
    target: str | float | None = option(None, "Its target.", PRICE, shown="at --target-odds")
    positions: "Path | str | pd.DataFrame | None" = option(
        None, "Your open positions, for their risk together. mt5 asks the terminal.", replace(FILE, metavar="FILE|mt5")
    )
    levels: Any = option(  # in Python, prices or a mapping from symbols to them
        (), "Give the chance of touching it.", several(text("[SYMBOL=]PRICE")), flag="--level"
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Simulating(Options):
    """The simulated bars that `predict` gives in place of its forecast."""

    paths: int | None = option(
        None, "Give so many simulated paths of bars.", replace(count(1, 100_000), metavar="N"), in_file=False
    )
    seed: int = option(0, "With --paths: another seed gives other paths.", SEED, panel=Panel.OTHER, in_file=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class Reviewing(Options):
    """The trader's own deals."""

    deals: "Path | str | pd.DataFrame | None" = option(None, "An account history, to review and to learn from.", FILE)
    deals_clock: str | None = option(None, "Its clock, or how far ahead of the bars' it is.", text("ZONE|HOURS"))
    review: bool = option(False, "Write a review of the deals into `out` too.", FLAG, python_only=True)
    review_only: bool = option(False, "Review the deals, and collect nothing.", FLAG)

    def check(self) -> None:
        if self.deals is None and (self.review_only or self.deals_clock is not None):
            mend = "Add that, or leave them out."
            raise AceformerError(f"--deals-clock goes with --deals, and so does --review-only. {mend}")


@dataclass(frozen=True, repr=False)
class ResearchOptions(Holdout):
    """How `research` collects experience."""

    passes: int = option(4, "Exploring passes over the bars.", count(1, 100))
    seed: int = option(0, "Of their random actions.", SEED, panel=Panel.OTHER)


@dataclass(frozen=True, repr=False)
class TrainPolicyOptions(Options):
    """How `train-policy` learns from it. In Python, an `Experience` may stand for its folder."""

    lean: float = option(0.0, "The weight of your deals' sides against profit, from 0 to 1.", number(0, 1))
    keep: bool = option(False, "Let the policy trade even if it fails validation.", FLAG)
    seed: int = option(0, "The same seed on the same device gives the same policy.", SEED, panel=Panel.OTHER)
    experience: Any = option(None, "The --out folder of research.", FOLDER)


@dataclass(frozen=True, repr=False)
class DenoiseOptions(Options):
    """How `denoise` finds the noise."""

    method: str = option("aceemd", "How to find the noise.", choice(("aceemd", "ceemdan")))
    seed: int = option(0, "Picks the noise that is added to help the sifting.", WHOLE, panel=Panel.OTHER)
    causal: bool = option(False, "Add a column that uses no later bars.", FLAG)
    window: int = option(60, "With --causal: the bars that each value is made from.", WHOLE)
    lag: int = option(1, "With --causal: how many bars before a window's end it is read.", WHOLE)


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparing(Options):
    """What `compare` allows for."""

    tried: int | None = option(
        None, "How many runs you tried in all.", replace(WHOLE, metavar="N"), shown="those given"
    )


@dataclass(frozen=True)
class Argument:
    """What a command is given before its options."""

    metavar: str
    help: str
    type: Any
    optional: bool = False


class Purpose(StrEnum):
    """The headings under which `aceformer --help` lists the commands, in order."""

    EVERYDAY = "Everyday commands"
    FURTHER = "Testing further"
    POLICY = "Your deals, and learned policies"
    BROKER = "At a broker"
    TOOLS = "Tools"


@dataclass(frozen=True)
class Command:
    """What a command takes. The function of its name in `api.py` does the work."""

    help: str
    argument: Argument | None
    options: Declared  # in the order of --help
    usual: dict[str, Any] = field(default_factory=dict)  # the command line's defaults, where Python's differ
    takes_config: bool = True
    purpose: Purpose = Purpose.EVERYDAY


def _out_file(flag: str, help: str) -> Declared:
    return {"out": Option(None, help, FILE, flag, panel=Panel.EVERYDAY)}


FILES = Argument("DATA...", "Files of bars or ticks, or names: yahoo:AAPL, binance:BTC/USDT, mt5:EURUSD.", list[Path])
PRINTING = ("json", "verbose")  # a program needs neither: it gets the whole result as a value
MODEL_FILE, EXPERIENCE = Path("model.safetensors"), Path("runs/research")
SHARED = Costs.declared() | Policy.declared() | ReadOptions.declared()  # which Python takes as those three objects
MODEL = ModelChoice.declared("model", "pretrained", "horizon")
MARKET = RunOptions.declared("rates", "strategy") | {name: each for name, each in SHARED.items() if name != "learned"}
TRADING = RunOptions.declared("rates", "strategy") | SHARED
LIMITS = {  # of the account, which `risk` only reports on
    name: replace(SHARED[name], help=f"With --positions: give the chance of {what}.")
    for name, what in (("daily_loss", "losing this fraction in a day"), ("min_equity", "falling to this equity"))
}

COMMANDS = {
    "train": Command(
        "Train a model on the earlier bars of one symbol or many.",
        FILES,
        {
            **_out_file("--model", "The model file to write."),
            **Holdout.declared(),
            **ModelChoice.declared("from_scratch", "base"),
            **RunOptions.declared("resume", "verbose", "device"),
            **Settings.declared(),
            **ReadOptions.declared(),
        },
        {"out": MODEL_FILE},
    ),
    "test": Command(
        "Backtest your own signal or a model, on one symbol or many.",
        FILES,
        RunOptions.declared("out", "start", "end", "verbose", "device") | MODEL | TRADING,
        {"out": Path("runs/test"), "model": MODEL_FILE},
    ),
    "study-online": Command(
        "Forecast, trade and learn bar by bar, on history or live bars.",
        FILES,
        {
            **RunOptions.declared("out", "start", "end", "resume", "verbose", "device"),
            **Following.declared(),
            **Learning.declared(),
            **MODEL,
            **TRADING,
        },
        {"out": Path("runs/online"), "model": MODEL_FILE},
    ),
    "live": Command(
        "Forecast, trade and learn on a running MetaTrader 5 terminal.",
        Argument("SYMBOL", "As Market Watch writes it.", str),
        {
            **RunOptions.declared("out", "resume", "verbose", "device"),
            **LiveOptions.declared(),
            **Learning.declared(),
            **MODEL,
            **Costs.declared("cash", "commission", "fee", "slippage", "spread_points"),  # the broker tells the rest
            **ReadOptions.declared("timeframe", "events", "events_clock", "clock"),
            **RunOptions.declared("strategy"),
            **Policy.declared(),
        },
        {"out": Path("runs/live"), "model": MODEL_FILE},
        purpose=Purpose.BROKER,
    ),
    "predict": Command(
        "Forecast the bars after the last, of one symbol or many.",
        FILES,
        {
            "out": Option(
                None, "Write a .html page, or a .csv or .parquet.", FILE, "--out", panel=Panel.EVERYDAY, in_file=False
            ),
            "start": Option(
                None, "Forecast at every bar from this one on.", TIME, "--from", panel=Panel.EVERYDAY, in_file=False
            ),
            "end": Option(
                None, "Forecast at every bar up to this one.", TIME, "--to", panel=Panel.EVERYDAY, in_file=False
            ),
            **Simulating.declared(),
            **RunOptions.declared("json", "verbose", "device"),
            **MODEL,
            **ReadOptions.declared(),
        },
        {"model": MODEL_FILE},
    ),
    "risk": Command(
        "Size a trade, give its odds, or the risk of open positions.",
        FILES,
        {
            **Question.declared(),
            "out": Option(
                None, "Write a .html page with each symbol's chart.", FILE, "--out", in_file=False, panel=Panel.EVERYDAY
            ),
            **RunOptions.declared("json", "verbose", "device", "rates"),
            **MODEL,
            **Policy.declared("stop_odds", "target_odds", "risk", "leverage", "lot_step"),
            **LIMITS,
            **Costs.declared(),
            **ReadOptions.declared(),
        },
        {"model": MODEL_FILE},
    ),
    "walk-forward": Command(
        "Retrain and test over folds, seeds and symbols.",
        FILES,
        {
            **RunOptions.declared("out", "start", "end", "resume", "verbose", "device"),
            "start": replace(RunOptions.declared()["start"], shown="where --holdout begins"),
            **Scheme.declared(),
            **ModelChoice.declared("pretrained", "from_scratch", "base"),
            **Sharing.declared(),
            **Settings.declared(but=("keep",)),  # it would pass for that of a --policy
            **TRADING,
        },
        {"out": Path("runs/walk-forward")},
        purpose=Purpose.FURTHER,
    ),
    "research": Command(
        "Review your own deals, and collect experience for a policy.",
        FILES,
        RunOptions.declared("out", "verbose", "device")
        | Reviewing.declared()
        | ResearchOptions.declared()
        | MODEL
        | MARKET,
        {"out": EXPERIENCE, "model": MODEL_FILE, "review": True},
        purpose=Purpose.POLICY,
    ),
    "train-policy": Command(
        "Learn a trading policy from what research collected.",
        FILES,
        {
            **_out_file("--policy", "The policy file to write."),
            **TrainPolicyOptions.declared(),
            **ModelChoice.declared("model", "pretrained"),
            **RunOptions.declared("verbose", "device"),
            **MARKET,
        },
        {"out": Path("policy.safetensors"), "experience": EXPERIENCE},
        purpose=Purpose.POLICY,
    ),
    "compare": Command(
        "Set finished runs side by side, and say whether one is better.",
        Argument("DIR...", "The --out folders of finished runs.", list[Path]),
        Comparing.declared() | RunOptions.declared("json", "verbose"),
        takes_config=False,
        purpose=Purpose.FURTHER,
    ),
    "denoise": Command(
        "Denoise a file's closes, with a picture.",
        Argument("DATA", "A file of bars or ticks, or a name such as yahoo:AAPL.", Path),
        {
            **RunOptions.declared("out", "device"),
            **DenoiseOptions.declared(),
            **ReadOptions.declared(but=("features", "context", "events", "events_clock", "clock")),
        },
        {"out": Path("runs/denoise")},
        takes_config=False,
        purpose=Purpose.TOOLS,
    ),
    "inspect": Command(
        "Show what was read from a file, or describe a model or policy.",
        Argument(
            "DATA", "A file of bars or ticks, a name such as yahoo:AAPL, a model or a policy.", Path, optional=True
        ),
        ModelChoice.declared("pretrained") | RunOptions.declared("json", "verbose") | ReadOptions.declared(),
        takes_config=False,
        purpose=Purpose.TOOLS,
    ),
    "devices": Command(
        "Show which OpenCL devices work, and how to get one.",
        None,
        RunOptions.declared("json"),
        takes_config=False,
        purpose=Purpose.TOOLS,
    ),
}
