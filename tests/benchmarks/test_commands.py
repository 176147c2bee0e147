import re

import pandas as pd
import pytest

from benchmarks import commands
from tests.model.series import market

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("device")]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """One instrument, and a long table of two."""
    one, table = tmp_path / "one.csv", tmp_path / "table.parquet"
    frames = [market(900, seed).drop(columns="mood") for seed in (0, 1)]
    frames[0].to_csv(one)
    pd.concat(frames, keys=["A", "B"], names=["symbol", "time"]).reset_index().to_parquet(table)
    for name, value in {"SAMPLE": one, "ROUNDS": 1, "LONG_ROUNDS": 1}.items():
        monkeypatch.setattr(commands, name, value)
    return str(one), str(table)


def test_a_walk_forward_is_timed_and_on_a_cpu_its_kernels_too(files, tmp_path, capsys):
    commands.walk_forward([files[0], "--folds", "1", "--seeds", "1", "--epochs", "1"], tmp_path)
    whole, *kernels = map(float, re.findall(r"([\d.]+) s", capsys.readouterr().out))
    assert bool(kernels) != commands._is_on_gpu() and max(kernels, default=0) < whole


def test_pretraining_is_set_beside_its_step(files, tmp_path, capsys):
    commands.pretrain([files[1], "--epochs", "2"], tmp_path)
    assert re.search(r"[1-9][\d,]* windows a second, or \d+% of the bare step's [1-9]", capsys.readouterr().out)


def test_risk_is_timed_on_all_the_symbols_and_on_one(files, tmp_path, capsys):
    commands.risk([files[1]], tmp_path)
    assert capsys.readouterr().out.startswith("2 symbols take")
    assert len(pd.read_parquet(tmp_path / "one.parquet")) == 900


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_trade_and_books_of_growing_size_are_timed(files, tmp_path, capsys):
    commands.trade([files[0]], tmp_path)
    commands.book([files[1]], tmp_path)
    timed = re.findall(r"(.+): [\d.]+ s, with [\d.]+ s of CPU", capsys.readouterr().out)
    assert timed == ["predict", "risk", "a trade", "table of 2", "book of 1", "book of 2", "book of 20"]


def test_another_versions_own_code_is_what_this_one_is_timed_against(files, tmp_path, capsys):
    (other := tmp_path / "other" / "aceformer").mkdir(parents=True)
    (other / "__init__.py").touch()
    (other / "__main__.py").write_text("import sys; print(sys.argv[1], file=open('calls', 'a'))")
    commands.against([str(other.parent), *files], tmp_path)
    timed = re.findall(r"(.+): [\d.]+ s against [\d.]+ s", capsys.readouterr().out)
    assert timed == ["test one.csv", "risk one.csv", "risk table.parquet", "risk --json table.parquet"]
    assert (tmp_path / "calls").read_text().split() == 2 * ["test"] + 6 * ["risk"]
