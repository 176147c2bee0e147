"""No command writes into another run's folder, and no folder ever holds files of two runs."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

import aceformer
from aceformer import AceformerError, Costs, Policy
from aceformer.cli.app import run
from aceformer.rl.experience import FILES, Experience
from tests.rl.released import FILES as POLICY_FILES
from tests.workflows.live.released import FILES as ONLINE_FILES
from tests.workflows.test_outputs import TINY, assert_refused, contents

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KEPT, EXPERIENCE = ONLINE_FILES / "format1", POLICY_FILES / "format1/experience"
BARS, MODEL = KEPT / "bars.csv", KEPT / "model.safetensors"
KINDS = ("test", "study_online", "several", "walk_forward", "deals", "experience")


def result_of(kind, spread):
    options = {"costs": Costs(spread=spread), "policy": Policy(threshold=0)}
    if kind == "experience":
        whole = Experience.load(EXPERIENCE)
        return replace(whole, passes=whole.passes.assign(reward=spread))
    if kind == "deals":
        times = pd.read_csv(BARS, parse_dates=["time"])["time"][355:385].to_numpy()
        deals = {"symbol": "bars", "side": 1, "lots": spread, "entry_time": times[:-1], "exit_time": times[1:]}
        close = pd.read_csv(BARS)["open"][355:385].to_numpy()
        prices = {"entry_price": close[:-1], "exit_price": close[1:], "profit": spread * np.diff(close)}
        return aceformer.review_deals(BARS, pd.DataFrame(deals | prices), MODEL, deals_clock="0", costs=Costs(cash=1e4))
    if kind == "walk_forward":
        return aceformer.walk_forward(BARS, folds=1, seeds=1, pretrained=True, holdout=10 * spread, **options)
    options["start"] = "2020-01-22" if spread < 0.015 else "2020-01-23"
    if kind == "several":
        return aceformer.study_online({"a": BARS, "b": BARS}, MODEL, **options)
    return getattr(aceformer, kind)(BARS, MODEL, **options)


@pytest.fixture(scope="module", params=KINDS)
def pair(request, device):
    return result_of(request.param, 0.01), result_of(request.param, 0.02)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    shutil.copy(BARS, tmp_path)
    shutil.copy(MODEL, tmp_path / "m")
    monkeypatch.chdir(tmp_path)


def shown(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def online_run(folder):
    shutil.copytree(KEPT / "state", Path(folder, "state"))
    Path(folder, "report.html").write_text("its report")


def walk_forward_run(folder):
    Path(folder, "jobs").mkdir(parents=True)
    for name in ("jobs/README.txt", "jobs/a.safetensors", "report.html"):
        Path(folder, name).write_text("its own")


WRITERS = [
    "test bars.csv --model m --out run",
    "test bars.csv --model m --out run/{state}",
    "research bars.csv --model m --out run",
    "denoise bars.csv --out run",
    "train bars.csv --epochs 1 --model run/model.safetensors",
    "train-policy bars.csv --model m --experience e --policy run/policy.safetensors",
]


@pytest.mark.parametrize("line", [*WRITERS, f"walk-forward bars.csv {TINY} --out run"])
def test_an_online_runs_folder_is_refused(line, capsys):
    online_run("run")
    assert_refused(line.format(state="state"), "holds a run of `study-online` or `live`", capsys)


@pytest.mark.parametrize(
    "line",
    [
        *WRITERS,
        "study-online bars.csv --model m --out run",
        "live EURUSD --pretrained --out run",
        "train bars.csv --epochs 1 --model run/models/bars.safetensors",
    ],
)
def test_a_walk_forwards_folder_is_refused(line, capsys):
    walk_forward_run("run")
    assert_refused(line.format(state="jobs"), "holds a run of `walk-forward`", capsys)


def test_a_run_that_has_saved_nothing_yet_keeps_its_folder_while_it_runs(capsys, device):
    with FileLock("run/state/lock"):
        assert_refused("test bars.csv --model m --out run", "is running in run", capsys)
    assert run(["test", "bars.csv", "--model", "m", "--out", "run"]) == 0


@pytest.mark.slow
def test_a_result_keeps_out_of_an_online_run_but_may_lie_below_it(pair):
    online_run("run")
    Path("link").symlink_to("run")
    before = contents("run")
    for folder in ("run", "link", "run/state/more"):
        with pytest.raises(AceformerError, match="holds a run of"):
            pair[0].write(folder)
    assert contents("run") == before
    pair[0].write("run/mine")
    assert len(contents("run/mine")) > 1


@pytest.mark.slow
def test_a_replay_of_several_symbols_leaves_nothing_of_an_earlier_one_to_resume(device):
    online_run("run")
    Path("run/signal.json").write_text("{}")
    shutil.copy("bars.csv", "other.csv")
    assert run(["study-online", "bars.csv", "other.csv", "--model", "m", "--out", "run"]) == 0
    assert not {"state/checkpoint.safetensors", "signal.json"} & contents("run").keys()


@pytest.mark.slow
def test_killed_at_any_step_it_leaves_the_files_of_one_run(pair, monkeypatch):
    pair[0].write("run")
    old, moments, rename = contents("run"), [], os.replace

    def watched(source, target):
        rename(source, target)
        if not any(part.startswith(".") for part in Path(target).parts) or "old" in Path(target).parts:
            moments.append(shown("run"))

    monkeypatch.setattr(os, "replace", watched)
    pair[1].write("run")
    new = contents("run")
    assert new.keys() == old.keys() and sum(old[name] != new[name] for name in new) > 1 and moments[-1] == new
    for files in moments:
        assert files.items() <= old.items() or files.items() <= new.items()
        assert "summary.json" not in files or files in (old, new)


@pytest.mark.slow
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), PermissionError(13, "Permission denied")])
@pytest.mark.parametrize("name", ["trades.csv", "summary.json"])
def test_a_write_that_fails_keeps_the_old_run_whole(name, failure, device, monkeypatch):
    result_of("test", 0.01).write("run")
    before, rename, failures = contents("run"), os.replace, [failure]

    def failing(source, target):
        if Path(target) == Path("run", name) and failures:
            raise failures.pop()
        rename(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises((KeyboardInterrupt, AceformerError)):
        result_of("test", 0.02).write("run")
    assert contents("run") == before


def test_a_killed_writers_draft_is_cleared_away_and_a_living_ones_is_not():
    for name in ("dead", "alive"):
        Path(f"run/.draft.{name}.tmp/new").mkdir(parents=True)
    with FileLock("run/.draft.alive.tmp/lock"):
        Experience.load(EXPERIENCE).write("run")
    assert [path.name for path in Path("run").glob(".*")] == [".draft.alive.tmp"]


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["test", "several", "walk_forward"], indirect=True)
def test_compare_refuses_a_table_from_another_run(pair):
    for folder, result in zip("ab", pair, strict=True):
        result.write(folder)
    assert len(aceformer.compare("a", "b").figures) == 2
    walked = json.loads(Path("a/summary.json").read_text())["command"] == "walk-forward"
    for name in ["ensemble"] if walked else ["forecasts", "trades", "equity"]:
        shutil.copy(f"b/{name}.csv", shutil.copytree("a", name))
        with pytest.raises(AceformerError, match=f"{name}.csv is not of the same run"):
            aceformer.compare(name, "b")


@pytest.mark.parametrize("name", FILES)
def test_a_flipped_bit_in_an_experience_is_found(name):
    Experience.load(EXPERIENCE).write("e")
    content, random = Path("e", name).read_bytes(), np.random.default_rng(0)
    seal = max(content.find(b"file_sha256"), 0)
    for place in [*random.integers(len(content), size=40), *range(seal, seal + 90, 9)]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << random.integers(8)
        Path("e", name).write_bytes(flipped)
        with pytest.raises(AceformerError):
            Experience.load("e")


def test_a_changed_reward_in_a_released_experience_is_found():
    table = pq.read_table(shutil.copytree(EXPERIENCE, Path("e")) / "passes.parquet")
    column = table.column_names.index("reward")
    pq.write_table(table.set_column(column, "reward", pa.array(table["reward"].to_numpy() + 1)), "e/passes.parquet")
    with pytest.raises(AceformerError, match=r"passes\.parquet is damaged"):
        Experience.load("e")
