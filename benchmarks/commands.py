"""Whole commands, from the files to the answer, with warm caches. Each runs in a process of its own.

    python -m benchmarks.commands walk-forward XAUUSD_H1.csv --folds 5 --seeds 2    # its time, and the kernels' share
    python -m benchmarks.commands pretrain corpus/*.parquet                         # its time, and its rate
    python -m benchmarks.commands risk us_stocks_D1.parquet                         # all its symbols, against one
    python -m benchmarks.commands trade GBPUSD_H1.csv                               # what a trade's odds add to `risk`
    python -m benchmarks.commands book us_stocks_D1.parquet                         # 50 positions, against their table
    python -m benchmarks.commands against OLD GBPUSD_H1.csv us_stocks_D1.parquet    # against the source tree in OLD

ACEFORMER_DEVICE chooses the device. Further options go to the command, and
`pretrain` starts from those of the pretrained model. `trade` and `book` run in this process, so that no start-up hides
the differences. They and `against` take no options.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import harmonic_mean, median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time, time
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.timing import ROUNDS

PRETRAINING = (
    "--from-scratch --holdout 0 --horizon 24 --validation 0.2 --epochs 12 --batch-size 1024 --learning-rate 0.005 "
    "--weight-decay 0.1 --dropout 0 --augment 0.25"
)
ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data" / "GBPUSD_H1.csv"
BARE_SECONDS = 1
LONG_ROUNDS = 3
BOOK = 50  # symbols
PENDING = 2000  # launches whose times are not yet read: they will long have ended


def walk_forward(arguments: list[str], folder: Path) -> None:
    out = ["--out", str(folder / "out")]
    _seconds("walk-forward", str(SAMPLE), "--folds", "1", "--seeds", "1", "--epochs", "1", *out)  # fills the caches
    if _is_on_gpu():  # where other processes launch most of the kernels
        print(f"{median(_seconds('walk-forward', *arguments, *out) for _ in range(LONG_ROUNDS)):.1f} s")
        return
    found = _watched(folder, "walk-forward", *arguments, *out)
    busy = sum(found["kernels"].values())
    print(f"{found['seconds']:.1f} s, of which kernels take {busy:.1f} s, or {busy / found['seconds']:.0%}")
    _print_details(found)


def pretrain(arguments: list[str], folder: Path) -> None:
    options = [*PRETRAINING.split(), "--model", str(folder / "model.safetensors")]
    _seconds("train", str(SAMPLE), *options, "--epochs", "1")  # fills the caches
    if _is_on_gpu():  # where to watch it takes a good part of its time
        seconds = sorted(_seconds("train", *options, *arguments) for _ in range(LONG_ROUNDS))
        print(f"{median(seconds):.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f}) from the files to the model. Watched:")
    found = _watched(folder, "train", *options, *arguments)
    rate = found["windows"] / found["from_first_epoch"]
    print(
        f"{found['seconds']:.1f} s, of which {found['from_first_epoch']:.1f} s from the first epoch on: {rate:,.0f} "
        f"windows a second, or {rate / found['bare_rate']:.0%} of the bare step's {found['bare_rate']:,.0f}"
    )
    _print_details(found)


def risk(arguments: list[str], folder: Path) -> None:
    """The one symbol has a file of its own, so it is spared the reading of the others."""
    import pandas as pd

    table, alone = pd.read_parquet(arguments[0]), folder / "one.parquet"
    lengths = table["symbol"].value_counts()
    symbol = lengths.index[len(lengths) // 2]
    table[table["symbol"] == symbol].to_parquet(alone, index=False)
    files = str(alone), arguments[0]
    rounds = [[_seconds("risk", file, "--pretrained", *arguments[1:]) for file in files] for _ in range(1 + ROUNDS)]
    one, every = map(median, zip(*rounds[1:], strict=True))
    print(f"{len(lengths):,} symbols take {every:.2f} s, and {symbol} alone {one:.2f} s: {every / one:.1f} times")


def against(arguments: list[str], folder: Path) -> None:
    """`test` and `risk` on one file and `risk` on a long table, by turns with another version's source tree."""
    if len(arguments) != 3 or not Path(arguments[0], "aceformer").is_dir():
        raise SystemExit("Give the other version's source tree, a file of one symbol and a file of many.")
    other, one, many = (Path(each).resolve() for each in arguments)

    def seconds(tree: Path, *command: str) -> float:
        path = os.pathsep.join([str(tree), *sys.path])
        return _seconds(*command, "--pretrained", cwd=folder, env=os.environ | {"PYTHONPATH": path})

    cases = ("test", one, ROUNDS), ("risk", one, ROUNDS), ("risk", many, LONG_ROUNDS), ("risk --json", many, 1)
    for command, file, count in cases:
        trees = other, ROOT.resolve()
        rounds = [[seconds(tree, *command.split(), str(file)) for tree in trees] for _ in range(1 + count)]
        theirs, ours = map(median, zip(*rounds[1:], strict=True))
        ratios = [own / its for its, own in rounds[1:]]
        print(
            f"{command} {file.name}: {ours:.2f} s against {theirs:.2f} s, {ours - theirs:+.2f} s or "
            f"{ours / theirs:.2f} times ({min(ratios):.2f} to {max(ratios):.2f} by round)",
            flush=True,
        )


def trade(arguments: list[str], folder: Path) -> None:
    """Against `predict`, which reads and forecasts as `risk` does, and simulates nothing."""
    import aceformer

    risk = partial(aceformer.risk, arguments[0])
    own = {"side": "long", "entry": 0.999 * risk()["close"][0], "stop": "0.5%", "target": "1%"}
    _print_calls({"predict": partial(aceformer.predict, arguments[0]), "risk": risk, "a trade": partial(risk, **own)})


def book(arguments: list[str], folder: Path) -> None:
    """Long and short positions with stops, in the symbols of a long table that have its latest bars."""
    import pandas as pd

    import aceformer

    table = pd.read_parquet(arguments[0])
    last = table.groupby("symbol", observed=True).last().nlargest(BOOK, "time")
    bars = {symbol: table[table["symbol"] == symbol].drop(columns="symbol") for symbol in last.index}
    ways = [(-1) ** number for number in range(len(last))]
    held = pd.DataFrame(
        {"symbol": last.index, "lots": ways, "stop": last["close"].to_numpy() * [1 - way / 20 for way in ways]}
    )
    calls = {f"table of {len(bars)}": partial(aceformer.risk, bars)}
    for positions in (held[: max(len(held) // 10, 1)], held, pd.concat([held] * 10)):
        calls[f"book of {len(positions):,}"] = partial(aceformer.risk, bars, positions=positions, daily_loss=0.01)
    _print_calls(calls)


def _print_calls(calls: Mapping[str, Callable[[], object]]) -> None:
    """Each one's median seconds, over rounds in which they take turns after a warm-up."""

    def seconds(call: Callable[[], object]) -> tuple[float, float]:
        start, used = perf_counter(), process_time()
        call()
        return perf_counter() - start, process_time() - used

    rounds = [[seconds(call) for call in calls.values()] for _ in range(1 + LONG_ROUNDS)]
    for name, own in zip(calls, zip(*rounds[1:], strict=True), strict=True):
        wall, used = map(median, zip(*own, strict=True))
        print(f"{name}: {wall:.2f} s, with {used:.2f} s of CPU")


def watch(arguments: list[str], folder: Path) -> None:
    """Run a command in this process, and write what was seen of it to the file that comes first."""
    from aceformer.cli.app import run

    sys.argv = ["aceformer", *arguments[1:]]
    with _epochs() as epochs, _kernel_seconds() as kernels:
        if status := run():
            raise SystemExit(status)
    found: dict[str, Any] = {"end": time(), "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
    found["kernels"] = kernels
    if arguments[1] == "train":
        paused = sum(epoch.pause for epoch in epochs)
        found["end"] -= paused
        found["from_first_epoch"] = found["end"] - epochs[0].start
        found["windows"] = sum(epoch.windows for epoch in epochs)
        found["bare_rate"] = harmonic_mean(epoch.bare_rate for epoch in epochs)
    Path(arguments[0]).write_text(json.dumps(found))


@contextmanager
def _kernel_seconds() -> Iterator[dict[str, float]]:
    """By each kernel's name, as the device times its launches."""
    import pyopencl as cl

    import aceformer.compute.opencl.engine  # noqa: F401  # its annotations need the real class of a queue

    seconds, launches, enqueue = defaultdict[str, float](float), deque[Any](), cl.enqueue_nd_range_kernel

    def count(left: int) -> None:
        while len(launches) > left:
            name, event = launches.popleft()
            event.wait()
            seconds[name] += (event.profile.end - event.profile.start) / 1e9

    def noted(queue: cl.CommandQueue, kernel: cl.Kernel, *sizes: Any) -> cl.Event:
        count(PENDING)
        launches.append((kernel.function_name, enqueue(queue, kernel, *sizes)))
        return launches[-1][1]

    queue = partial(cl.CommandQueue, properties=cl.command_queue_properties.PROFILING_ENABLE)
    with patch.object(cl, "CommandQueue", queue), patch.object(cl, "enqueue_nd_range_kernel", noted):
        yield seconds
    count(0)


class Epoch(NamedTuple):
    start: float
    windows: int
    bare_rate: float  # just after it, since a shared host's speed drifts
    pause: float  # the seconds that it took to measure that


@contextmanager
def _epochs() -> Iterator[list[Epoch]]:
    """Those of `train`. Each loads its state anew, so steps between them change nothing."""
    import pyopencl as cl

    from aceformer.model.training.trainer import Trainer

    seen, run_epoch, unwatched = [], Trainer.run_epoch, cl.enqueue_nd_range_kernel

    def noted(trainer: Trainer, run: Any) -> Any:
        start, run, end = time(), run_epoch(trainer, run), time()
        if sys.argv[1] == "train":
            with patch.object(cl, "enqueue_nd_range_kernel", unwatched):
                seen.append(Epoch(start, trainer.steps * trainer.batch, _bare_rate(trainer), time() - end))
        return run

    with patch.object(Trainer, "run_epoch", noted):
        yield seen


def _bare_rate(trainer: Any) -> float:
    """Windows a second, in steps on the samples that the last epoch left on the device."""
    import numpy as np

    def rate(steps: int) -> float:
        batches, start = (
            np.random.default_rng(0).integers(trainer.capacity, size=(steps, trainer.batch)),
            perf_counter(),
        )
        trainer.engine.train(batches, np.zeros(steps))
        return batches.size / (perf_counter() - start)

    return rate(max(1, round(BARE_SECONDS * rate(4) / trainer.batch)))


def _is_on_gpu() -> bool:
    from aceformer.compute.device import open_device

    return bool((runtime := open_device().runtime) and runtime.is_gpu)


def _watched(folder: Path, *arguments: str) -> dict[str, Any]:
    start, file = time(), folder / "seen.json"
    _run("benchmarks.commands", "watch", str(file), *arguments)
    found = json.loads(file.read_text())
    return found | {"seconds": found["end"] - start}


def _seconds(*arguments: str, **where: Any) -> float:
    start = perf_counter()
    _run("aceformer", *arguments, **where)
    return perf_counter() - start


def _run(module: str, *arguments: str, **where: Any) -> None:
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **where)
    if done.returncode:
        raise SystemExit(done.stderr)


def _print_details(found: dict[str, Any]) -> None:
    kernels = Counter(found["kernels"]).most_common(6)
    print("Kernels:", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in kernels))
    print(f"Peak host memory: {found['peak'] * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB")


if __name__ == "__main__":
    cases = {"walk-forward": walk_forward, "pretrain": pretrain, "risk": risk, "watch": watch}
    cases |= {"trade": trade, "book": book, "against": against}
    warnings.simplefilter("ignore", UserWarning)
    parser = argparse.ArgumentParser("python -m benchmarks.commands", formatter_class=argparse.RawTextHelpFormatter)
    parser.description = __doc__
    parser.add_argument("case", choices=cases)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the command's files and options")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Python's compiled modules are among the caches
    with TemporaryDirectory() as temporary:
        cases[given.case](given.arguments, Path(temporary))
