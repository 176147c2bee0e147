import json
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest

import aceformer
from aceformer.evaluation.baselines import garch
from aceformer.evaluation.scores import losses
from aceformer.market.read.bars import bars_from_frame
from aceformer.parallel import Processes
from aceformer.workflows.walk_forward import helpers, jobs, run
from tests.model.series import BAND, OUTER
from tests.workflows.walk_forward.small import SIGNAL, SMALL, STILL_AT_FIRST

FILES = ("forecasts.csv", "ensemble.csv", "trades.csv", "equity.csv", "summary.json")
PRICES = ["forecast", "q05", "q10", "q25", "q50", "q75", "q90", "q95", *OUTER.split(",")[:-2]]
pytestmark = pytest.mark.usefixtures("device")


def walk(data=SIGNAL, **options):
    return aceformer.walk_forward(data, **{"folds": 2, "seeds": 2, **SMALL, **options})


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    return walk(out=out), out


@pytest.fixture
def trainings(monkeypatch):
    """The seed of each model trained. Seed 99 stands for Ctrl-C, and seed 66 for a fault of ours."""
    seeds, fit = [], jobs.fit

    def counted(bars, settings, *more, **named):
        if settings.seed in (66, 99):
            raise KeyboardInterrupt if settings.seed == 99 else ZeroDivisionError("by zero")
        seeds.append(settings.seed)
        return fit(bars, settings, *more, **named)

    monkeypatch.setattr(jobs, "fit", counted)
    return seeds


@pytest.mark.slow
@pytest.mark.parametrize("rolling", [False, True])
def test_a_job_is_train_then_test(whole, rolling):
    forecasts = (walk(rolling=True) if rolling else whole[0]).forecasts.query("fold == 2 and seed == 1")
    bars = SIGNAL.iloc[225 * rolling :]
    model = aceformer.train(bars, until=SIGNAL.index[672], seed=1, **SMALL)
    assert model.training.best_epoch
    expected = aceformer.test(bars, model, start=SIGNAL.index[675]).forecasts
    pd.testing.assert_frame_equal(forecasts[expected.columns].reset_index(drop=True), expected, check_exact=True)


def test_an_edge_too_good_to_be_true_is_warned_of_and_sways_the_advice(whole):
    summary = whole[0].summary
    assert summary["symbols"]["data"]["scores"]["model"]["accuracy"] > 0.6
    assert "suspect_accuracy" in [notice["code"] for notice in summary["notices"]]
    assert any("rare on real prices" in warning for warning in summary["warnings"])
    assert summary["verdict"]["advice"].startswith("Too good to trust yet")


@pytest.mark.slow
def test_later_bars_change_no_forecast(whole):
    changed = SIGNAL.copy()
    changed.iloc[700:, :4] *= np.random.default_rng(0).uniform(0.9, 1.1, (200, 1))
    ours, theirs = whole[0].forecasts, walk(changed).forecasts
    earlier = ours["time"] < SIGNAL.index[700]
    assert ours.loc[earlier, PRICES].equals(theirs.loc[earlier, PRICES])
    assert not ours[PRICES].equals(theirs[PRICES])


def test_the_files_hold_the_seeds_and_their_ensemble(whole):
    result, out = whole
    header = (out / "forecasts.csv").read_text().partition("\n")[0]
    assert header == f"{BAND},symbol,fold,seed,{OUTER},target_time,volatility"
    for name in ("forecasts", "ensemble", "equity"):
        table = pd.read_csv(out / f"{name}.csv", parse_dates=["time"] if name == "equity" else ["time", "target_time"])
        pd.testing.assert_frame_equal(table, getattr(result, name)[table.columns], check_dtype=False)
    assert json.loads((out / "summary.json").read_text()) == result.summary

    seeds = np.log(result.forecasts.set_index(["time", "step"])[PRICES]).groupby(["time", "step"])
    assert (seeds.size() == 2).all() and (seeds.std() > 0).any(axis=None)
    np.testing.assert_allclose(result.ensemble[PRICES], np.exp(seeds.mean()), rtol=1e-12)
    assert result.equity["time"].tolist() == SIGNAL.index[450:].tolist()

    own = result.summary["symbols"]["data"]
    assert result.summary["verdict"]["claims"]["direction"]["significant"]
    assert np.prod([1 + fold["total_return"] for fold in own["folds"]]) == pytest.approx(
        own["trading"]["total_return"] + 1
    )
    assert result.trades["profit"].sum() == pytest.approx(result.equity["equity"].iloc[-1] - 100_000)


def test_the_baselines_are_fitted_anew_for_each_fold(whole):
    bars = bars_from_frame(SIGNAL)
    parts = [losses(garch(bars, start - 2, np.arange(start, start + 225), 2)).pinball for start in (450, 675)]
    assert whole[0].summary["symbols"]["data"]["scores"]["garch"]["pinball"] == pytest.approx(
        np.nanmean(parts), rel=1e-12
    )


@pytest.mark.slow
def test_resume_runs_only_what_is_missing(whole, trainings, tmp_path):
    walk(seeds=1, out=tmp_path)
    damaged = next((tmp_path / "jobs").glob("*.safetensors"))
    damaged.write_bytes(damaged.read_bytes()[:-1])
    trainings.clear()
    walk(out=tmp_path, resume=True)
    assert sorted(trainings) == [0, 1, 1]
    assert all((tmp_path / name).read_bytes() == (whole[1] / name).read_bytes() for name in FILES)

    changed = SIGNAL.copy()
    changed.iloc[800, :4] *= 1.01
    for options, again in [
        ({"resume": True, "costs": aceformer.Costs(fee=0.001)}, 0),
        ({"resume": True, "data": changed}, 2),
        ({"resume": True, "epochs": 1}, 3),
        ({}, 3),
    ]:
        trainings.clear()
        walk(seeds=1, out=tmp_path, **options)
        assert len(trainings) == again


@pytest.mark.slow
def test_an_interrupted_run_keeps_its_finished_jobs(trainings, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        walk(seed=98, out=tmp_path)
    walk(seed=98, seeds=1, out=tmp_path, resume=True)
    assert trainings == [98, 98, 98]  # two folds and the model to deploy


@pytest.mark.slow
def test_a_failure_is_named_and_costs_no_other_job(whole):
    with pytest.warns(UserWarning, match="Failed: "):
        result = walk({"short": SIGNAL[:200], "still": STILL_AT_FIRST, "data": SIGNAL})
    named = [(failure["symbol"], failure["fold"], failure["seed"]) for failure in result.summary["failures"]]
    assert named == [("short", None, None), ("still", 1, 0), ("still", 1, 1)]
    assert "never changes" in result.summary["failures"][1]["reason"]
    assert result.forecasts.query("symbol == 'data'").reset_index(drop=True).equals(whole[0].forecasts)
    assert set(result.forecasts.query("symbol == 'still'")["fold"]) == {2}


@pytest.fixture
def other_processes(monkeypatch):
    monkeypatch.setattr(run, "_sharers", lambda jobs, device: 1)
    monkeypatch.setattr(helpers, "MANY_BARS", 0)
    monkeypatch.setattr(helpers, "spare_cores", lambda: 1)


@pytest.mark.slow
def test_other_processes_change_no_file(whole, other_processes, trainings, tmp_path):
    walk(out=tmp_path)
    assert len(trainings) < 5  # the others trained elsewhere
    assert all((tmp_path / name).read_bytes() == (whole[1] / name).read_bytes() for name in FILES)


@pytest.mark.slow
def test_a_job_that_fails_while_the_device_is_shared_is_tried_again(whole, other_processes, monkeypatch):
    faults, fit = [MemoryError], jobs.fit

    def failing_once(*given, **named):
        if faults:
            raise faults.pop()
        return fit(*given, **named)

    monkeypatch.setattr(jobs, "fit", failing_once)
    assert walk().summary == whole[0].summary and not faults


def test_an_interrupted_run_keeps_what_it_finished_out_of_turn(other_processes, trainings, tmp_path, monkeypatch):
    call = Processes.call
    monkeypatch.setattr(Processes, "call", lambda own, _: call(own, partial(time.sleep, 600)))  # the first fold
    with pytest.raises(KeyboardInterrupt):
        walk(seed=98, folds=4, out=tmp_path)
    assert len(list((tmp_path / "jobs").glob("*.safetensors"))) == len(trainings) == 2


@pytest.mark.slow
def test_what_others_finish_is_kept_while_this_process_is_busy(other_processes, tmp_path, monkeypatch):
    def kept():
        return len(list((tmp_path / "jobs").glob("*.safetensors")))

    def busy_until_interrupted(*given, **named):
        deadline = time.monotonic() + 120
        while kept() < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr(jobs, "fit", busy_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        walk(out=tmp_path)
    assert kept() == 4


def test_a_full_disk_ends_the_other_processes(other_processes, tmp_path, monkeypatch):
    def refuse(*given):
        raise aceformer.AceformerError("No space left")

    monkeypatch.setattr(jobs.JobStore, "put", refuse)
    with pytest.raises(aceformer.AceformerError) as held:  # as a notebook holds the last error, and so its frames
        walk(out=tmp_path)
    assert held.match("No space") and not any("--process-name" in own.cmdline() for own in psutil.Process().children())


def test_a_fold_that_failed_midway_is_neither_scored_nor_traded(monkeypatch):
    fit = jobs.fit
    monkeypatch.setattr(
        jobs, "fit", lambda bars, *more, **named: 1 / 0 if len(bars[0]) == 598 else fit(bars, *more, **named)
    )
    with pytest.warns(UserWarning, match="data, fold 2, seed 0: ZeroDivisionError"):
        result = walk(folds=3, seeds=1)
    assert result.summary["symbols"]["data"]["period"]["bars"] == 300 and len(result.equity) == 450
    entries = SIGNAL.index.get_indexer(result.trades["entry_time"])
    assert entries.min() < 600 and entries.max() > 750 and not ((entries > 600) & (entries <= 750)).any()


def test_with_no_job_finished_there_is_one_error(trainings):
    with pytest.raises(aceformer.AceformerError, match=r"No job finished.* fold 1, seed 66: ZeroDivisionError"):
        walk(seed=66, seeds=1)


def test_a_fault_in_the_page_costs_no_other_file(whole, monkeypatch, tmp_path):
    monkeypatch.setattr("aceformer.report.page.render_report", lambda *given: 1 / 0)
    (tmp_path / "report.html").write_text("an older run's")
    with pytest.raises(ZeroDivisionError):
        whole[0].write(tmp_path)
    assert all((tmp_path / name).exists() for name in (*FILES, "models")) and not (tmp_path / "report.html").exists()


def test_a_folder_that_cannot_be_written_is_refused_before_training(trainings, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(aceformer.AceformerError, match="Cannot write"):
        walk(out=tmp_path / "file")
    assert trainings == []
