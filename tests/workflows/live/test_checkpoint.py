"""The state on disk. What is in files/ was written by a release, and must resume in every later one."""

import runpy
import shutil

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.storage import container
from aceformer.workflows.live.checkpoint import FORMAT, KIND, read_checkpoint
from tests.model.series import TINY, assert_uncrossed, random_walk
from tests.workflows.live.released import FILES, command

KEPT = FILES / "format1"


@pytest.fixture
def out(tmp_path, device):
    shutil.copytree(KEPT / "state", tmp_path / "state")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("kept", [KEPT, FILES / "format2"], ids=["format1", "format2"])
@pytest.mark.usefixtures("uncorrected")
def test_released_state_resumes_to_the_results_it_gave_then(kept, tmp_path, device, capsys, without_sessions):
    out = shutil.copytree(kept / "state", tmp_path / "state").parent
    assert command(kept, out, "--resume") == 0
    assert "Resuming after" in capsys.readouterr().err
    now, then = (pd.read_csv(folder / "forecasts.csv", index_col="time") for folder in (out, kept))
    assert_uncrossed(now)
    now = now[then.columns]
    assert now[:90].equals(then[:90])  # from the journal
    np.testing.assert_allclose(now, then, rtol=2e-5)
    assert abs(then["forecast"] / then["close"] - 1)[90:].max() > 1e-3  # the network's part is not too small to see
    now, then = (pd.read_csv(folder / "equity.csv")["equity"] for folder in (out, kept))
    assert now[:30].nunique() > 5
    if kept != KEPT:  # a format-1 model had other stops then
        np.testing.assert_allclose(now, then, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kept", [KEPT, FILES / "format2"], ids=["format1", "format2"])
def test_a_released_run_keeps_its_forecasts_and_goes_on_with_corrected_tails(kept, tmp_path, device, without_sessions):
    out = shutil.copytree(kept / "state", tmp_path / "state").parent
    assert command(kept, out, "--resume") == 0
    now, then = (pd.read_csv(folder / "forecasts.csv", index_col="time") for folder in (out, kept))
    assert now[then.columns][:90].equals(then[:90])
    np.testing.assert_allclose(now[["forecast", "q50"]], then[["forecast", "q50"]], rtol=2e-5)
    factors = (np.log(now["q95"] / now["q05"]) / np.log(then["q95"] / then["q05"]))[90:]
    assert factors.between(0.75, 2).all() and (factors - 1).abs().max() > 0.001


@pytest.mark.slow
@pytest.mark.usefixtures("uncorrected")
def test_a_journal_of_the_band_alone_gets_the_highs_and_lows_of_a_run_made_now(out, tmp_path_factory):
    fresh = tmp_path_factory.mktemp("fresh")
    assert command(KEPT, out, "--resume", "--to", "2020-01-23 05:00") == 0
    assert command(KEPT, out, "--resume") == 0 and command(KEPT, fresh) == 0
    resumed, whole = (pd.read_csv(folder / "forecasts.csv", index_col="time") for folder in (out, fresh))
    assert "low_q05" in resumed
    pd.testing.assert_frame_equal(resumed, whole, rtol=2e-5)


def test_an_order_that_waits_in_a_format_1_run_keeps_its_size_and_its_stop(out):
    assert command(KEPT, out, "--resume", "--to", "2020-01-22 20:00") == 0
    [broker] = read_checkpoint(out / "state")[0]["stream"]["account"]["account"]["brokers"]
    assert broker["holding"][:3] == ["long", 858.86, pytest.approx(78.91874)]


def test_a_general_model_resumes_from_its_fitted_copy(tmp_path, device, capsys):
    shutil.copytree(FILES / "format2/state", tmp_path / "state")
    (tmp_path / "state/fitted.safetensors").write_bytes((FILES / "format2/state/fitted.safetensors").read_bytes()[:-1])
    assert command(FILES / "format2", tmp_path, "--resume") == 2
    assert "fitted.safetensors is damaged" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_another_instruments_model_is_refused_though_both_kept_the_untrained_network(version, tmp_path, device, capsys):
    """files/untrained1 holds a run of version 0.1.0, its model, and that of another random walk on the same dates."""
    kept, out = shutil.copytree(FILES / "untrained1", tmp_path / "kept"), tmp_path / "out"
    if version == 1:
        shutil.copytree(kept / "state", out / "state")
    else:
        for seed, name in enumerate(("model", "other")):
            model = aceformer.train(random_walk(200, seed).round(4), holdout=0, **TINY.changed(epochs=1).flat())
            model.save(kept / f"{name}.safetensors")
        assert command(kept, out, "--to", random_walk(210).index[-1]) == 0
    own, other = (aceformer.load_model(kept / f"{name}.safetensors") for name in ("model", "other"))
    assert (own.weights == other.weights).all() and own.last_time == other.last_time
    assert read_checkpoint(out / "state")[0]["format"] == version

    before = {path: path.read_bytes() for path in (out / "state").glob("*.*")}
    assert command(kept, out, "--resume", "--model", kept / "other.safetensors") == 2
    assert "another --model" in capsys.readouterr().err and before == {path: path.read_bytes() for path in before}
    assert command(kept, out, "--resume") == 0 and "Resuming after" in capsys.readouterr().err
    # The checkpoint is now of the newest format, whichever it began in.
    assert command(kept, out, "--resume", "--model", kept / "other.safetensors") == 2
    assert command(kept, out, "--resume") == 0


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
