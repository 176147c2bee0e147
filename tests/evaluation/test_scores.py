import math

import numpy as np
import pytest

from aceformer.evaluation.scores import compare, losses, score
from aceformer.model.forecasts import LEVELS, Forecasts
from tests.trading.markets import bars_of

BAND = np.array([-0.025, -0.015, -0.005, 0, 0.005, 0.015, 0.025])


def table(point):
    """Six one-step forecasts, whose outcomes are +2%, -1%, +3%, -0.2%, +0.1% and unknown."""
    bars = bars_of(np.array([0, 0.02, -0.01, 0.03, -0.002, 0.001]))
    return Forecasts.from_returns(bars, np.arange(6), np.array(point)[:, None], np.tile(BAND, (6, 1, 1)))


def test_scores_by_hand():
    scores = score(table([0.01, -0.01, 0.01, 0.01, -0.01, 0.5]))
    outcomes = (0.02, -0.01, 0.03, -0.002, 0.001)
    pinball = [max(p * (y - q), (p - 1) * (y - q)) for y in outcomes for p, q in zip(LEVELS, BAND, strict=True)]
    expected = {
        "count": 5,
        "mse": (1 + 0 + 4 + 1.44 + 1.21) / 5e4,
        "mse_ratio": 7.65 / 14.05,
        "mae_ratio": (1 + 0 + 2 + 1.2 + 1.1) / 6.3,
        "accuracy": 3 / 5,
        "always_up": 3 / 5,
        "mcc": (2 * 1 - 1 * 1) / math.sqrt(3 * 3 * 2 * 2),
        "pinball": np.mean(pinball),
        "coverage_50": 2 / 5,
        "coverage_80": 3 / 5,
        "coverage_90": 4 / 5,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["calibration"] == pytest.approx([0, 0, 0.2, 0.4, 0.6, 0.6, 0.8])
    assert scores["steps"][0]["mse"] == scores["mse"]


def test_no_change_calls_no_direction_and_always_up_has_no_correlation():
    assert math.isnan(score(table([0.0] * 6))["accuracy"])
    always_up = score(table([0.01] * 6))
    assert (always_up["accuracy"], always_up["mcc"]) == (always_up["always_up"], 0)


def test_always_up_is_also_scored_on_the_called_forecasts_alone():
    scores = score(table([0.01, 0, -0.01, 0, 0, 0]))
    assert (scores["accuracy"], scores["always_up_on_calls"], scores["always_up"]) == (0.5, 1, 0.6)
    assert math.isnan(score(table([0.0] * 6))["always_up_on_calls"])


def test_compare_gives_the_models_loss_over_the_rivals():
    result = compare(losses(table([0.01, -0.01, 0.01, 0.01, -0.01, 0.5])), losses(table([0.0] * 6)))
    assert (result["squared"]["ratio"], result["pinball"]["ratio"]) == pytest.approx((7.65 / 14.05, 1))
