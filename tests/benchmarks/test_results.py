from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.compute.device import open_device
from aceformer.evaluation.baselines import atr, har, seasonal
from aceformer.market.calendars import Calendar
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.forecasts import LEVELS, Forecasts
from aceformer.model.model import pretrained, shipped
from benchmarks.results import ablations, chronos, direction, lookahead, paper, paths, policy, recent, simulated
from benchmarks.results.cache import Cache, source_hash
from benchmarks.results.data import Panel, Trial
from benchmarks.results.runs import Runs
from benchmarks.results.scores import TAILS, best_of, margin, ratio
from tests.model.series import TINY, random_walk, ticking

START = "2021-01-25"


@pytest.fixture
def panel(tmp_path):
    random, parts = np.random.default_rng(0), []
    for symbol in "AB":
        close = 100 * np.exp(random.normal(0, 0.002, 800).cumsum())
        wicks = np.exp(random.exponential(0.001, (2, 800)))
        times = pd.date_range("2021", periods=800, freq="h")
        prices = {"open": close, "high": close * wicks[0], "low": close / wicks[1], "close": close}
        parts.append(pd.DataFrame({"symbol": symbol, "time": times, **prices}))
    pd.concat(parts).to_csv(tmp_path / "panel.csv", index=False)
    return Panel.read(tmp_path / "panel.csv", "FX", START, "made up")


def rows(**losses):
    times = pd.date_range("2020", periods=len(next(iter(losses.values()))), freq="MS")
    tables = [pd.DataFrame({"time": times, "symbol": symbol, "close": own}) for symbol, own in losses.items()]
    return pd.concat(tables, ignore_index=True)


def test_the_page_scores_what_test_would(device, panel, tmp_path):
    runs, trials = Runs(tmp_path, open_device()), panel.trials()[:1]
    ours, bars = runs.model(trials), trials[0].bars.table
    summary = aceformer.test(bars, pretrained=True, start=START, end=ours["time"].max()).summary
    closes, extremes = summary["comparisons"]["seasonal"]["pinball"], summary["extremes"]
    assert ratio(ours, runs.baseline(trials, seasonal)) == pytest.approx(closes["ratio"])
    assert ratio(ours, runs.baseline(trials, atr), "low") == pytest.approx(extremes["atr"]["low"]["ratio"])
    assert ratio(ours, runs.baseline(trials, har)) == pytest.approx(summary["comparisons"]["har"]["pinball"]["ratio"])
    best = summary["comparisons"][summary["best_baseline"]]["pinball"]["ratio"]
    assert ratio(ours, runs.best_baseline(trials)) == pytest.approx(best)
    steps = summary["scores"]["model"]["steps"]
    assert [ours[f"{end}_held"].mean() for end in ("next", "last")] == [steps[at]["coverage_90"] for at in (0, -1)]
    assert ours["held"].mean() == pytest.approx(summary["scores"]["model"]["coverage_90"])
    assert [ours[tail].mean() for tail in TAILS] == pytest.approx([extremes["model"]["passed"][tail] for tail in TAILS])


def test_a_short_trial_and_a_sample_keep_to_the_test_dates(panel):
    short = panel.trials()[0].shortened(300, 100)
    assert (short.known, len(short.origins), short.bars.table.index[300]) == (300, 100, panel.start)
    sample = panel.sample(51, horizon=24)
    assert sum(len(set(trial.origins)) for trial in sample) == 51
    assert all(trial.known <= trial.origins.min() and trial.origins.max() + 24 < 800 for trial in sample)


def test_work_is_kept_by_its_facts_and_its_source(panel, tmp_path):
    bars, model = panel.symbols["A"], pretrained()
    news = replace(bars, events=Calendar(np.array([1]), np.array(["CPI"])))
    facts = [bars, panel.symbols["B"], news, model, pretrained(1), replace(model, weights=model.weights + 1)]
    for made in (b"first", b"again"):
        found = [Cache(tmp_path, "old").get([fact], lambda n=n, made=made: made * n) for n, fact in enumerate(facts)]
        assert found == [b"first" * n for n in range(len(facts))]
    assert Cache(tmp_path, "new", keep=True).get([news], lambda: b"new") == b"first" * 2
    assert Cache(tmp_path, "new").get([news], lambda: b"new") == b"new"


def test_the_hash_follows_the_source(tmp_path):
    hashes = set()
    for name, content in [("a.py", "1"), ("a.py", "2"), ("b.cl", "3")]:
        (tmp_path / name).write_text(content)
        hashes.add(source_hash([tmp_path]))
    assert len(hashes) == 3


def test_ratios_are_geometric_means_and_each_symbol_meets_its_best_rival():
    ours, one, other = rows(A=[1, 1], B=[4, 4]), rows(A=[2, 2], B=[8, 8]), rows(A=[3, 3], B=[2, 2])
    assert ratio(ours, one) == pytest.approx(0.5) and ratio(ours, best_of(one, other)) == pytest.approx(1)


def test_symbols_that_move_together_do_not_narrow_the_margin():
    losses, ones = np.random.default_rng(0).normal(1, 0.01, 36), np.ones(36)
    expected = pytest.approx(2 * losses.std(ddof=1) / 6)
    assert margin(rows(A=losses), rows(A=ones)) == expected
    assert margin(rows(A=losses, B=losses), rows(A=ones, B=ones)) == expected


def test_copies_of_a_symbol_make_a_direction_no_more_significant():
    point, noise = np.random.default_rng(0).normal(size=(2, 300))
    one = pd.DataFrame({"time": pd.date_range("2020", periods=300), "point": point, "actual": 0.1 * point + noise})
    alone, copied = (pd.concat([one.assign(symbol=s) for s in symbols], ignore_index=True) for symbols in ("A", "ABC"))
    assert direction.correlation_by_date(copied) == pytest.approx(direction.correlation_by_date(alone))
    assert direction.correlation_by_date(alone)[0] == pytest.approx(one["point"].corr(one["actual"]))
    assert "calls none" in direction.cells(alone.assign(point=0.0)).values()


def test_a_moment_is_that_of_the_close_at_which_the_forecast_was_made(panel):
    bars = panel.symbols["A"]
    trial = Trial.after("A", replace(bars, table=bars.table.between_time("09:00", "16:00")), 200)
    made = recent.moments(trial)
    assert set(made.index) == set(trial.origins) and made["any close"].all()
    hours = {name: set(trial.bars.table.index[made.index[chosen]].hour) for name, chosen in made.items()}
    assert (hours["last before a pause"], hours["first after a pause"]) == ({16}, {9})


def test_a_share_is_off_only_beyond_its_slack_and_chance():
    times = pd.Series(pd.date_range("2020", periods=2000))
    every = {count: pd.Series(np.arange(2000) % count == 0) for count in (10, 15)}
    assert recent.is_off(every[10], times, 0.05, 0.015) and not recent.is_off(every[15], times, 0.05, 0.015)
    assert not recent.is_off(every[10][:50], times[:50], 0.05, 0.015)


def test_the_papers_measures_are_of_next_day_calls_with_a_fee_on_each_side():
    bars = bars_from_frame(pd.DataFrame({"close": [100.0, 110, 99, 90, 99]}, pd.date_range("2020", periods=5)))
    calls = np.array([[0.01], [0.01], [-0.01], [0.01]])
    forecasts = Forecasts.from_returns(bars, np.arange(4), calls, calls[..., None].repeat(len(LEVELS), axis=2))
    paid = 1 - paper.FEE
    days = np.array([1.1 * paid, 0.9, paid, 1.1 * paid**2]) - 1
    expected = [0.75, 1 / 3**0.5, 1.1 * 0.9 * 1.1 * paid**4 - 1, days.mean() / days.std(ddof=1) * 252**0.5]
    assert paper.measures(forecasts) == pytest.approx(expected)


@pytest.mark.slow
def test_the_network_calls_a_random_walk_only_with_the_future_in_its_windows(device):
    trial = Trial.after("walk", bars_from_frame(random_walk(1500)), 1000, TINY.shape.horizon)
    settings = TINY.changed(window=12, width=16, denoise="aceemd", epochs=6, keep=True)
    honest, leaky = (paper.measures(paper.forecast(trial, settings, leaks, device))[0] for leaks in (False, True))
    assert abs(honest - 0.5) < 0.06 and leaky > 0.62


def test_a_variant_is_trained_once_as_the_shipped_model_was(tmp_path, monkeypatch):
    calls, path, change = [], tmp_path / "smooth.safetensors", {"smooth": False}
    made = replace(shipped(), settings=shipped().settings.changed(**change))
    monkeypatch.setattr(aceformer, "train", lambda files, **options: calls.append(options) or made)
    with pytest.raises(aceformer.AceformerError, match="--corpus"):
        ablations.variant(path, change, None, None)
    for _ in range(2):
        assert ablations.variant(path, change, tmp_path, None).settings == made.settings
    assert calls == [{"holdout": 0, "from_scratch": True, "device": None, **made.settings.flat()}]
    with pytest.raises(aceformer.AceformerError, match="Delete it"):
        ablations.variant(path, {"seed": 1}, tmp_path, None)


def test_a_stage_counts_only_beyond_the_seeds():
    labels = [label for label, _ in (ablations.PARTS | ablations.SEEDS).values()]
    figures = {label: {"FX": x} for label, x in zip(labels, [1.003, 1.0015, 1, 1, 1.001, 1], strict=True)}
    found = ablations.finding(figures)
    assert '"No smoothing" on FX.' in found and "ACEEMD" not in found and "Better" not in found


def test_both_models_get_the_closes_up_to_the_origin(device, panel, tmp_path, monkeypatch):
    def last_close(contexts, horizon, levels, cross_learning):
        assert not cross_learning and {len(context) for context in contexts} == {chronos.CONTEXT}
        return [np.full((1, horizon, len(LEVELS)), context[-1]) for context in contexts], None

    monkeypatch.setattr(chronos, "pipeline", lambda: SimpleNamespace(predict_quantiles=last_close))
    trial = Trial("A", panel.symbols["A"], 600, np.array([600, 700]), 5)
    theirs, ours = chronos.forecast(trial, Cache(tmp_path, "any")), chronos.from_context(trial, open_device())
    np.testing.assert_allclose(theirs.forecast[:, 0], theirs.close, rtol=1e-6)
    np.testing.assert_array_equal(ours.actual, theirs.actual)
    predicted = aceformer.predict(trial.bars.table[["close"]][701 - chronos.CONTEXT : 701], pretrained=True)
    np.testing.assert_allclose(ours.quantiles[1, :, 0], predicted["q05"], rtol=1e-6)


def test_only_a_window_with_its_future_predicts_a_random_walk(device):
    (raw, honest, leaky), _ = lookahead.accuracies(lookahead.random_walk(5000), None)
    assert abs(raw - 0.5) < 0.05 and abs(honest - 0.5) < 0.05 and leaky > 0.6


def test_bids_dip_by_half_of_the_wider_spread_after_new_yorks_rollover():
    times = pd.to_datetime(["2021-01-05 21:00", "2021-01-05 22:00", "2021-07-05 21:00", "2021-07-05 22:00"])
    bids = policy.bids(pd.DataFrame(dict.fromkeys(("open", "high", "low", "close"), 100.0), times), 1)
    assert bids["close"].tolist() == pytest.approx([99.99, 99.95, 99.95, 99.99])
    assert bids["spread"].tolist() == pytest.approx([0.02] * 4)


@pytest.mark.slow
def test_a_dates_odds_and_risks_come_from_the_bars_before_it(device):
    def measured(changed):
        trials = []
        for seed in range(4):
            frame = ticking(400, seed)
            frame.iloc[341:] *= changed
            trial = Trial.after(str(seed), bars_from_frame(frame), 300)
            trials.append(replace(trial, origins=np.array([340, 360])))
        return simulated.measure(simulated.prepare(trials, 2, device), 5, [0]), trials

    (usual, trials), (crashed, _) = measured(1), measured(0.5)
    for one, other in zip(usual, crashed, strict=True):
        said = one.filter(regex="^(ours|atr|riskmetrics)_").columns
        assert len(said) >= 4 and one[said].equals(other[said])
    assert crashed[0]["real_stop_first"].tolist() == [1, 0] * 4
    assert crashed[1].query("long")["loss"].to_numpy() == pytest.approx(0.5, abs=0.01)
    trades, books = paths.sections({"Made up": trials}, device, dates=2, cores=0)
    assert "| Made up | 16 |" in trades[2] and "| Made up | 1 | 2 |" in books[2]


def test_a_value_at_risk_holds_or_is_off_by_chance_or_clearly():
    def books(weeks, passed):
        times = pd.date_range("2000", periods=weeks, freq="W").repeat(2)
        losses = (np.arange(weeks) < passed * weeks) + 1.0 * (np.arange(weeks) < 0.01 * weeks)
        said = {f"{kind}_{name}": at for kind in ("ours", "riskmetrics") for name, at in (("95", 0.5), ("99", 1.5))}
        return pd.DataFrame({"time": times, "long": [True, False] * weeks, "loss": losses.repeat(2), **said})

    given = {("Good", 1): books(100, 0.05), ("Short", 1): books(100, 0.08), ("Bad", 1): books(1000, 0.08)}
    section = paths._books_section(given)
    assert "| Short | 1 | 100 | **8.0%** ± 5.4 | 1.0% ± 2.0 |" in section[2]  # 2 × √(p(1 − p) / weeks)
    assert " ".join(section[3].split()).endswith(
        "**1 of 3 rows hold**. These are off by more than their margin: Bad at 1 bar. "
        "These do not hold, but may be off by chance: Short at 1 bar."
    )
