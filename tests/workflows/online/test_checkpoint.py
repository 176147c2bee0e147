"""The state on disk. What is in files/ was written by a release, and must resume in every later one."""

import runpy
import shutil

import numpy as np
import pandas as pd
import pytest

from aceformer.model import container
from aceformer.workflows.online.checkpoint import FORMAT, KIND
from tests.workflows.online.released import FILES, command

KEPT = FILES / "format1"


@pytest.fixture
def out(tmp_path, device):
    shutil.copytree(KEPT / "state", tmp_path / "state")
    return tmp_path


def test_released_state_resumes_to_the_results_it_gave_then(out, capsys):
    assert command(KEPT, out, "--resume") == 0
    assert "Resuming after" in capsys.readouterr().err
    now, then = (pd.read_csv(folder / "forecasts.csv", index_col="time") for folder in (out, KEPT))
    assert now[:90].equals(then[:90])  # from the journal
    np.testing.assert_allclose(now, then, rtol=2e-5)
    assert abs(then["forecast"] / then["close"] - 1)[90:].max() > 1e-3  # the network's part is not too small to see
    now, then = (pd.read_csv(folder / "equity.csv")["equity"] for folder in (out, KEPT))
    np.testing.assert_allclose(now, then, rtol=1e-4)
    assert then[:30].nunique() > 5


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "bars.bin", "forecasts.bin"])
@pytest.mark.parametrize("harm", [lambda content: content[:-9], lambda content: content[:-9] + b"123456789"])
def test_damage_is_named(name, harm, out, capsys):
    path = out / "state" / name
    path.write_bytes(harm(path.read_bytes()))
    assert command(KEPT, out, "--resume") == 2
    assert f"{name} is damaged" in capsys.readouterr().err


def test_the_script_that_wrote_the_released_state_never_replaces_it(tmp_path):
    script, kept = shutil.copy(FILES.parent / "released.py", tmp_path), tmp_path / f"files/format{FORMAT}/bars.csv"
    kept.parent.mkdir(parents=True)
    kept.write_text("released")
    with pytest.raises(SystemExit, match="never be replaced"):
        runpy.run_path(script, run_name="__main__")
    assert kept.read_text() == "released"


def test_a_newer_format_is_refused(out, capsys):
    (out / "state/checkpoint.safetensors").write_bytes(container.pack(KIND, FORMAT + 1, {}, {}))
    assert command(KEPT, out, "--resume") == 2
    assert "Upgrade aceformer" in capsys.readouterr().err
