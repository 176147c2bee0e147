"""Training one model on many instruments."""

import json
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError
from aceformer.cli.app import run
from aceformer.compute.engine import State
from aceformer.config.commands import Holdout
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.forecaster import Forecaster
from aceformer.model.training import trainer
from aceformer.model.training.dataset import Dataset
from aceformer.model.training.trainer import Trainer, fit
from aceformer.parallel import Workers
from aceformer.progress import silent
from aceformer.workflows.periods import training_sets
from tests.model.series import TINY, assert_uncrossed, autoregressive, market, prices, random_walk, scrambled_after

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore:Only")]

END = pd.Timestamp("2022-01-01")
LAST_HOUR = END + pd.Timedelta(hours=23)  # that the last daily bar holds


def until_the_end(frame, freq):
    return frame.set_axis(pd.date_range(end=END, periods=len(frame), freq=freq, name="time"))


FRAMES = {  # of mixed time frames and columns
    "FULL": until_the_end(market(900, 1).drop(columns="mood"), "h"),
    "CLOSES": 0.01 * until_the_end(autoregressive(800, 2), "h"),
    "SLOW": until_the_end(market(400, 3)[["high", "low", "close"]], "4h"),
    "DAILY": until_the_end(market(300, 4)[["close", "volume"]], "D"),
}
BARS = [replace(bars_from_frame(frame), name=name) for name, frame in FRAMES.items()]
SETTINGS = TINY.changed(augment=0.25)
OPTIONS = {"holdout": 0, "from_scratch": True, **SETTINGS.flat()}


@pytest.fixture(scope="module")
def general(device):
    model = fit(BARS, SETTINGS, device)
    assert model.training.best_epoch > 0  # or every comparison would be of the starting weights
    return model


def test_the_model_is_general_and_validated_in_each_time_frame(general):
    assert (general.profile, general.timeframe, general.last_time) == (None, "H1, H4, D1", LAST_HOUR)
    assert (general.training.instruments, general.training.bars) == (4, 2400)
    assert aceformer.Model.from_bytes(general.to_bytes()).to_bytes() == general.to_bytes()


@pytest.mark.slow
def test_files_a_long_table_and_a_mapping_give_the_same_model(general, tmp_path, capsys):
    frames = {name: frame.round(6) for name, frame in FRAMES.items()}
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv")
    table = pd.concat(frames, names=["symbol"]).reset_index()
    files = [tmp_path / f"{name}.csv" for name in frames]
    expected = aceformer.train(frames, **OPTIONS).to_bytes()
    assert aceformer.train(files, **OPTIONS).to_bytes() == expected
    assert aceformer.train(table, **OPTIONS).to_bytes() == expected

    table.sort_values("time").to_csv(tmp_path / "long.csv", index=False)
    small = ["--window", "8", "--width", "8", "--heads", "2", "--epochs", "1", "--holdout", "0", "--model"]
    for given in (files, [tmp_path / "long.csv"]):
        assert run(["train", *map(str, given), *small, str(tmp_path / "model")]) == 0
        assert "2,400 H1, H4, D1 bars of 4 instruments" in capsys.readouterr().out
    assert run(["inspect", str(tmp_path / "model"), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["format"], facts["general"], facts["training"]["instruments"]) == (2, True, 4)


def test_one_date_parts_training_from_validation_in_every_instrument(device):
    dataset = Dataset(BARS, SETTINGS, device, silent)
    assert len(dataset.instruments) == 4
    for bars, instrument in zip(BARS, dataset.instruments, strict=True):
        opens, closes = bars.table.index, bars.table.index + bars.timeframe
        last_outcome = instrument.training[-1] + SETTINGS.shape.horizon
        assert closes[last_outcome] <= dataset.cut < closes[last_outcome + 1]
        assert opens[instrument.validation[0] - 1] < dataset.cut <= opens[instrument.validation[0]]
        assert instrument.sampler.profile.last_time == opens[last_outcome]
    drawn = dataset.draw(np.random.default_rng(0))
    assert set(drawn["instrument"]) == {0, 1, 2, 3}
    assert all(pick["origin"] in dataset.instruments[pick["instrument"]].training for pick in drawn)


def test_what_is_learnt_does_not_depend_on_the_validation_bars(general, device):
    cut = Dataset(BARS, SETTINGS, device, silent).cut
    changed = [replace(bars, table=bars.table.mul(1 + 0.05 * (bars.table.index >= cut), axis=0)) for bars in BARS]
    record = fit(changed, SETTINGS, device).training
    assert record.losses == general.training.losses and record.validation_losses != general.training.validation_losses


def test_every_bar_that_is_held_out_closes_after_all_that_are_not():
    """A day's close would tell of the hours of that day that another instrument is to be tested on."""
    seen = training_sets(BARS, Holdout(holdout=0.25))
    held = min(bars.table.index[len(part)] + bars.timeframe for bars, part in zip(BARS, seen, strict=True))
    assert max(part.table.index[-1] + part.timeframe for part in seen) < held
    assert sum(map(len, seen)) == pytest.approx(1800, abs=4)


@pytest.mark.slow
def test_the_hours_of_a_day_whose_bar_was_trained_on_are_in_sample():
    day = END - pd.Timedelta(days=5)
    model = aceformer.train(FRAMES, until=day + pd.Timedelta(hours=3), **OPTIONS | {"epochs": 1, "holdout": None})
    assert aceformer.test(FRAMES["FULL"], model).forecasts["time"][0] == day + pd.Timedelta(days=1)
    assert aceformer.test(FRAMES["FULL"], model, start=day + pd.Timedelta(hours=10)).summary["in_sample"]


def test_a_resumed_run_gives_the_very_model(general, device, tmp_path):
    def interrupt(share, status):
        if share > 0.5:
            raise KeyboardInterrupt

    shares = []
    with pytest.raises(KeyboardInterrupt):
        fit(BARS, SETTINGS, device, None, interrupt, tmp_path / "c")
    with pytest.raises(AceformerError, match="other training bars"):
        fit(BARS[:3], SETTINGS, device, checkpoint=tmp_path / "c", resume=True)
    resumed = fit(BARS, SETTINGS, device, None, lambda share, _: shares.append(share), tmp_path / "c", resume=True)
    assert resumed.to_bytes() == general.to_bytes() and min(filter(None, shares)) > 1 / 3


def test_shards_and_chunks_change_nothing(general, device, monkeypatch):
    sample = 4 * general.network().sample_size
    monkeypatch.setattr(trainer, "SHARD_BYTES", sample * 16 * 23)
    monkeypatch.setattr("aceformer.compute.opencl.windows.CPU_BYTES", sample * 150)
    monkeypatch.setattr("aceformer.compute.opencl.windows.GPU_BYTES", sample * 150)
    assert fit(BARS, SETTINGS, device).to_bytes() == general.to_bytes()


@pytest.mark.parametrize("threads", [1, 3])
def test_weights_chosen_on_a_sample_are_confirmed_on_all_the_windows(general, device, monkeypatch, threads):
    monkeypatch.setattr(trainer, "spare_cores", lambda: threads)
    monkeypatch.setattr(trainer, "VALIDATION_BYTES", 4 * general.network().sample_size * 3 * 20)
    sampled = Trainer(Dataset(BARS, SETTINGS, device, silent), None, silent)
    assert max(len(own.losses) for own in sampled.first.values()) <= 20
    kept = replace(sampled.start, best=general.weights, record=replace(general.training, factors=[], timeframes={}))
    confirmed = sampled.confirmed(kept)

    monkeypatch.undo()
    whole = Trainer(Dataset(BARS, SETTINGS, device, silent), None, silent)
    assert confirmed == trainer._trusting(general.training, whole._validate(general.weights, whole.once))


def test_confirming_frees_the_memory_of_training_first(general, device, monkeypatch):
    monkeypatch.setattr(trainer, "VALIDATION_BYTES", 4 * general.network().sample_size * 3 * 20)
    sampled = Trainer(Dataset(BARS, SETTINGS, device, silent), None, silent)
    kept = replace(sampled.run_epoch(sampled.start), record=general.training)
    trained, make, alive = weakref.ref(sampled.engine), sampled._new_engine, []
    monkeypatch.setattr(sampled, "_new_engine", lambda: alive.append(trained() is not None) or make())
    sampled.confirmed(kept)
    assert alive == [False]


def test_a_shared_direction_is_learnt_and_serves_an_unseen_instrument(general):
    unseen = 30 * until_the_end(autoregressive(700, 9), "h").shift(500, freq="h")
    result = aceformer.test(unseen, general)
    assert result.forecasts["time"][0] == LAST_HOUR + pd.Timedelta(hours=1) and not result.summary["in_sample"]
    assert result.summary["comparisons"]["no_change"]["squared"]["ratio"] < 0.8
    assert_uncrossed(result.forecasts)

    altered = aceformer.test(scrambled_after(unseen, 300), general).forecasts
    np.testing.assert_array_equal(prices(altered[:200]), prices(result.forecasts[:200]))
    assert aceformer.predict(unseen, general, horizon=2)["step"].tolist() == [1, 2]


def test_random_walks_teach_no_direction():
    model = aceformer.train({str(seed): random_walk(500, seed) for seed in range(4)}, **OPTIONS)
    assert model.training.timeframes["H1"]["point"] == 0


def test_an_instrument_that_begins_too_late_is_left_out_by_name():
    with pytest.warns(UserWarning, match="Left out.*: LATE"):
        model = aceformer.train({**FRAMES, "LATE": FRAMES["FULL"][-150:]}, **OPTIONS | {"epochs": 1})
    assert model.training.instruments == 4
    with pytest.raises(AceformerError, match="Give longer files"):
        aceformer.train({name: FRAMES[name][-100:] for name in ("FULL", "CLOSES")}, **OPTIONS)


def test_the_long_history_never_reads_another_instruments_bars(device):
    settings, rng = TINY.changed(history=64), np.random.default_rng(0)
    own = BARS[1]

    def outputs(first):
        dataset = Dataset([first, own], settings, device, silent)
        engine = Trainer(dataset, None, silent).engine
        engine.load(State.fresh(weights))
        [(_, samples)] = dataset.samples(dataset.every("training", [1])[:100])
        return engine.infer(samples), dataset.instruments[1]

    network = Dataset([own, own], settings, device, silent).network
    weights = rng.normal(0, 0.3, len(network.initial_weights(0))).astype(np.float32)
    (usual, instrument), (other, _) = outputs(BARS[0]), outputs(bars_from_frame(until_the_end(market(900, 7), "h")))
    np.testing.assert_array_equal(usual, other)

    # And it reads its own, as it will when it is alone.
    model = aceformer.Model(settings, weights, None, END, (), instrument.sampler.profile)
    alone = Forecaster(model, own, device)
    samples = alone.samples(np.array(instrument.training[:100]))
    np.testing.assert_allclose(alone.frozen.infer(samples), usual, atol=1e-4)


def test_a_cut_before_every_bar_is_refused():
    with pytest.raises(aceformer.AceformerError, match="later --until"):
        aceformer.train(FRAMES, until="2001-01-01")


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The other processes failed")
def test_other_processes_prepare_the_same_bits(device, general, monkeypatch):
    started, module = [], "aceformer.model.training.dataset"
    monkeypatch.setattr(f"{module}.MANY_INSTRUMENTS", len(BARS))
    monkeypatch.setattr(f"{module}.spare_cores", lambda most: 1)
    monkeypatch.setattr(f"{module}.Workers", lambda count: started.append(count) or Workers(count))
    shared = fit(BARS, SETTINGS, device)
    assert started == [1]
    assert shared.training == general.training
    np.testing.assert_array_equal(shared.weights, general.weights)
