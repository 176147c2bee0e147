"""Value at risk and expected shortfall, from the forecast closes' tails."""

from typing import Any

from aceformer.model.forecasts import QUANTILES, TAIL_SHAPE, Quantile


def tail_losses(quantiles: Any, close: Any, direction: int) -> dict[str, Any]:
    """Value at risk and expected shortfall, as shares of a position's value.

    `quantiles` has QUANTILES along its first axis. Nothing is forecast beyond the 1% level, so a generalised Pareto
    tail is laid through that and the 5% level.
    """
    levels = (0.05, 0.01) if direction > 0 else (0.95, 0.99)
    near, far = (direction * (1 - quantiles[QUANTILES.index(Quantile("close", level))] / close) for level in levels)
    growth = (0.05 / 0.01) ** TAIL_SHAPE  # of the tail's scale, from one level to the other
    excess = (far - near) * TAIL_SHAPE / (growth - 1) / (1 - TAIL_SHAPE)  # the mean loss beyond the nearer
    return {"var_95": near, "es_95": near + excess, "var_99": far, "es_99": far + growth * excess}
