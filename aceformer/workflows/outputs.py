"""The files that each run writes, and the guards that keep them off its inputs and off other runs' files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError
from aceformer.storage.container import is_ours
from aceformer.storage.folders import CHECKPOINT, JOBS, JOBS_NOTE, LOCK, STATE, SUMMARY, protect_runs

if TYPE_CHECKING:
    from aceformer.model.model import Model

MODEL, POLICY, SIGNAL = "model.safetensors", "policy.safetensors", "signal.json"
STATUS, JOURNAL = "status.json", "journal.csv"
JOURNALS = ("bars.bin", "forecasts.bin", "events.jsonl", "ledger.jsonl")
FITTED = "fitted.safetensors"  # a general model, as it was fitted to the run's earlier bars
MODELS = "models"  # a folder with a model for each symbol

PAGE_SUFFIXES = (".html", ".htm")  # of an --out that is a page

# Within --out.
TEST_FILES = ("forecasts.csv", "trades.csv", "equity.csv", "orders.csv", SUMMARY, "report.html")
ONLINE_FILES = (
    *TEST_FILES,
    MODEL,
    POLICY,
    SIGNAL,
    *(f"{STATE}/{name}" for name in (LOCK, CHECKPOINT, FITTED, *JOURNALS)),
)
LIVE_FILES = (*ONLINE_FILES, STATUS, JOURNAL)
DEALS_FILES = ("deals.csv", "deals.html")
WALK_FORWARD_FILES = (*TEST_FILES, "ensemble.csv", f"{JOBS}/{JOBS_NOTE}")

Inputs = Mapping[Path, str]  # each file that a run reads, and what it holds


def is_page(out: Path) -> bool:
    return out.suffix.lower() in PAGE_SUFFIXES


def model_file(symbol: str) -> str:
    """Its name within MODELS."""
    return f"{quote(symbol, safe=' ')}.safetensors"


def model_files(symbols: Iterable[str]) -> list[str]:
    return [f"{MODELS}/{model_file(symbol)}" for symbol in symbols]


def save_models(folder: Path, models: Mapping[str, "Model"]) -> None:
    for name, model in zip(model_files(models), models.values(), strict=True):
        model.save(folder / name)


def input_files(data: Iterable[object], reading: ReadOptions, model: object = None, policy: object = None) -> Inputs:
    """Those of a run's inputs that are files, by paths that outlast a change of the working folder."""
    models = [model, *(Path(model).glob("*.safetensors") if isinstance(model, os.PathLike | str) else ())]
    given = {"data": data, "context": reading.context, "events": [reading.events], "model": models, "policy": [policy]}
    return {
        Path(source).absolute(): role
        for role, sources in given.items()
        for source in sources
        if isinstance(source, os.PathLike | str)
    }


def protect_inputs(inputs: Inputs, folder: Path, names: Iterable[str], option: str = "--out") -> None:
    """Refuse to write the files `names` in `folder` if one of them is an input, by whatever path or link."""
    for name in names:
        for source, role in inputs.items():
            if _same_file(folder / name, source):
                raise AceformerError(
                    f"{folder / name} would be written over the input {role}, {source}. Give another {option}, or "
                    "move that file."
                )


def protect_folder(inputs: Inputs, folder: Path, names: Iterable[str], own: str | None = None) -> None:
    """Refuse an --out in which the files `names` would harm an input or another run. `own` is as for `protect_runs`."""
    _check_writable("--out", folder, folder)
    protect_inputs(inputs, folder, names)
    protect_runs(folder, own)


def protect_file(inputs: Inputs, path: Path, kind: str, beside: Iterable[str] = ()) -> None:
    """The same for the file of a "model" or a "policy", and those `beside` it. It replaces only one of its `kind`."""
    option = f"--{kind}"
    _check_writable(option, path, path.absolute().parent)
    if path.is_dir():
        raise AceformerError(f"{option} {path} is a folder. Name a file, such as {path / f'{kind}.safetensors'}.")
    if path.is_file() and path.stat().st_size and not is_ours(path, kind):
        raise AceformerError(f"{option} {path} is not a {kind} file, and training would overwrite it. Name another.")
    protect_inputs(inputs, path.parent, [path.name, *beside], option)
    if path.name in (*LIVE_FILES, *WALK_FORWARD_FILES) or path.parent.name in (STATE, JOBS):
        protect_runs(path.parent, option=option)
    elif path.parent.name == MODELS:
        protect_runs(path.parent.parent, own=STATE, option=option)


def protect_output(inputs: Inputs, path: Path, suffixes: Sequence[str]) -> None:
    """The same for an --out that is one file, whose name ends in one of the `suffixes`."""
    _check_writable("--out", path, path.absolute().parent)
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise AceformerError(f"--out cannot be {path}. Name a file that ends in {' or '.join(suffixes)}.")
    protect_inputs(inputs, path.parent, [path.name])
    if path.name in (*LIVE_FILES, *WALK_FORWARD_FILES):
        protect_runs(path.parent)


def _check_writable(option: str, path: Path, folder: Path) -> None:
    try:
        path.exists()  # raises for a name that is too long, or behind a closed folder
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
            return
        problem = f"the folder {nearest} is read-only" if nearest.is_dir() else f"{nearest} is a file, not a folder"
    except OSError as error:
        problem = str(error.strerror)
    raise AceformerError(f"Cannot write {option} {path}: {problem}. Choose another path.")


def _same_file(first: Path, second: Path) -> bool:
    """Neither need exist yet: the folder is made later, and a followed file may come later."""
    one, other = (Path(os.path.realpath(path)) for path in (first, second))  # `resolve` raises on a loop of links
    with suppress(OSError):
        return one.samefile(other)
    return one == other
