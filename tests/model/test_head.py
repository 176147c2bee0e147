import numpy as np
import pytest

from aceformer.compute.engine import EngineConfig, State
from aceformer.compute.graph import named_views
from aceformer.market.read.bars import bars_from_frame
from aceformer.model import head
from aceformer.model.forecasts import QUANTILES, Forecasts
from aceformer.model.network import Network
from aceformer.model.seasonal import fit_table
from tests.model.series import TINY, assert_uncrossed, market

BARS = bars_from_frame(market(40))


def outcomes_of(rng, count, steps):
    """Skewed, drifting and heavy-tailed paths, some of them without wicks."""
    moves = rng.standard_t(3, (count, steps)) + rng.normal() * rng.exponential(size=(count, steps))
    closes, wicks = moves.cumsum(axis=1), rng.integers(2) * rng.exponential(size=(2, count, steps))
    highs, lows = np.maximum.accumulate(closes + wicks[0], axis=1), np.minimum.accumulate(closes - wicks[1], axis=1)
    return np.stack([closes, highs, lows], axis=1) / np.sqrt(np.arange(1, steps + 1))


def forecasts_of(output, table):
    units = 1e-3 * np.sqrt(np.arange(1, table.shape[1] + 1)) * np.ones((len(output), 1))
    returns = head.returns(output, table, units)
    return Forecasts.from_returns(BARS, np.arange(len(output)), returns[..., 0], returns[..., 1:])


def test_no_quantile_crosses_another_whatever_the_output_and_the_instrument():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        steps, count = rng.integers(1, 25), rng.choice([30, 500])
        own = fit_table(outcomes_of(rng, count, steps), np.zeros((count, steps)))
        table = head.blended_table(head.straightened(own, rng.random()), rng.choice([0, 1, rng.random()]))
        output = rng.choice([0.3, 3, 50]) * rng.standard_normal((40, head.ROWS, steps), np.float32)
        assert_uncrossed(forecasts_of(output, table).to_frame())


def test_a_silent_head_gives_the_table_and_each_spread_stretches_only_what_lies_beyond_it():
    table, names = head.usual_table(1), np.array([quantile.column for quantile in QUANTILES])
    np.testing.assert_allclose(head.quantiles(np.zeros((1, head.ROWS, 1)), table)[0], table)
    moved = [set(names[~np.isclose(row, table)[:, 0]]) for row in head.quantiles(np.eye(head.ROWS)[..., None], table)]
    assert moved[head.POINT] == set(names)
    assert moved[3] == {"q01", "q05", "q95", "q99"}
    assert moved[8] == {"high_q95", "high_q99", "low_q01", "low_q05"}


def test_the_loss_in_numpy_is_the_graphs(device):
    rng, shape = np.random.default_rng(0), TINY.changed(dropout=0).shape
    outcomes, weights = outcomes_of(rng, 16, shape.horizon), head.step_weights(shape.horizon)
    table = fit_table(outcomes_of(rng, 200, shape.horizon), np.zeros((200, shape.horizon)))
    network = Network(shape, 0, table)
    samples = rng.standard_normal((16, network.sample_size), np.float32)
    inputs = named_views(network.inputs, samples)
    inputs["target"][:, :-1], inputs["target"][:, -1], inputs["gate"][:] = outcomes, weights, 1
    engine = device.engine(network, EngineConfig(0, batch=16, capacity=16))
    engine.load(State.fresh(network.initial_weights(0)))  # so the output is the prior, in training too
    engine.store_samples(0, samples)
    output = engine.infer(samples)
    expected = head.losses(output, table, outcomes) @ weights
    assert (np.abs(outcomes[:, 0] - output[:, head.POINT]) > head.HUBER).any()
    assert engine.gradient(np.arange(16))[0] == pytest.approx(expected.mean(), rel=1e-5)
    assert head.total_loss(network, output, samples) == pytest.approx(expected.sum(), rel=1e-5)


@pytest.mark.parametrize(("point", "spreads"), [(0, 0), (0, 0.5), (0.5, 0)])
def test_shrinking_scales_the_point_and_the_spreads_apart(point, spreads, device):
    rng, network = np.random.default_rng(0), Network(TINY.shape)
    weights = rng.normal(0, 0.3, len(network.initial_weights(0))).astype(np.float32)
    samples, outputs = rng.standard_normal((4, network.sample_size), np.float32), []
    engine, shrunk = device.engine(network, EngineConfig(0, batch=4)), head.shrunk(network, weights, point, spreads)
    for each in (weights, shrunk):
        engine.load(State.fresh(each))
        outputs.append(engine.infer(samples) - named_views(network.inputs, samples)["prior"])
    np.testing.assert_allclose(outputs[1], outputs[0] * np.array([point, *[spreads] * 9])[:, None], atol=1e-6)
    assert head.acts(network, shrunk) == (point > 0, spreads > 0)


@pytest.mark.parametrize("columns", [["high", "low", "close"], ["close"]])
def test_the_actual_extremes_are_those_from_the_first_step_on(columns):
    frame = market(40)[columns]
    table = Forecasts.from_prices(
        bars_from_frame(frame), np.arange(40), np.ones((40, 4, 1 + len(QUANTILES)))
    ).to_frame()
    for row in table.itertuples():
        later = frame[frame.index > row.time][: row.step]
        expected = [later.max(axis=None), later.min(axis=None)] if len(later) == row.step else [np.nan] * 2
        np.testing.assert_array_equal([row.actual_high, row.actual_low], expected)


def test_a_table_alone_gives_the_returns_of_equal_spreads():
    random, table = np.random.default_rng(0), head.usual_table(4) + 0.3
    logs, units = random.normal(size=(7, 4)), random.uniform(0.01, 0.02, (7, 4))
    output = np.zeros((7, head.ROWS, 4))
    output[:, head.SPREADS] = logs[:, None]
    np.testing.assert_allclose(head.table_returns(table, np.exp(logs) * units), head.returns(output, table, units))
