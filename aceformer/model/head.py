"""The network's head: its outputs, its loss, how it is shrunk, and how it becomes quantiles.

For each step the head gives a point and nine spreads. The quantiles start from a table, whose gaps from one level to
the next are each stretched by a spread, so they cannot cross:

    closes   q01 ←4─ q05 ←3─ q10 ←2─ q25 ←1─ q50 ─1→ q75 ─2→ q90 ─3→ q95 ─4→ q99     about the point
    highs    ─5→ q50 ─6→ q75 ─7→ q90 ─8→ q95 ─9→ q99                                  about half of it
    lows     the same, downwards

Up and down share their spreads. Instruments share their market's days, and a network that could lean its quantiles
to one side would learn those days' returns by heart.
"""

import numpy as np
from numpy.typing import ArrayLike

from aceformer.compute.graph import Graph, Tensor, named_views
from aceformer.compute.reference.layers import forecast_loss
from aceformer.features.windows import OUTCOMES
from aceformer.model.forecasts import QUANTILES, Quantile

POINT, SPREADS, ROWS = 0, slice(1, None), 10
POINT_WEIGHT = 0.25  # of the point's Huber loss, beside the pinball loss
HUBER = 2.0  # in volatilities
LARGEST_RETURN = 20.0  # keeps exp() finite
NARROWEST = 0.1  # of a usual gap: where prices move in coarse steps, an instrument's own can be zero

OUTWARDS = (0.50, 0.75, 0.90, 0.95, 0.99)
CHAINS = {  # each outcome's quantiles on one side, from the median outwards
    (outcome, side): [QUANTILES.index(Quantile(outcome, round(0.5 + side * (level - 0.5), 2))) for level in OUTWARDS]
    for outcome, side in (("close", 1), ("close", -1), ("high", 1), ("low", -1))
}
SPREAD_ROWS = {"close": (1, 1, 2, 3, 4), "high": (5, 6, 7, 8, 9), "low": (5, 6, 7, 8, 9)}  # along a chain
LINKS = np.array([*CHAINS.values()]).T  # [5, chains] each link's quantile,
LINK_ROWS = np.array([SPREAD_ROWS[outcome] for outcome, _ in CHAINS]).T  # and its spread
PLACES = np.unique(LINKS, return_index=True)[1]  # of each quantile among the links
USUAL = {"close": (0.0, 0.73, 1.5, 2.1, 3.7), "high": (0.85, 1.55, 2.45, 3.15, 5.0)}  # in mean absolute outcomes

OPPOSITE = {"close": "close", "high": "low", "low": "high"}
MIRROR = [QUANTILES.index(Quantile(OPPOSITE[outcome], round(1 - level, 2))) for outcome, level in QUANTILES]
LEVEL = np.array([quantile.level for quantile in QUANTILES])
OUTCOME = np.array([OUTCOMES.index(quantile.outcome) for quantile in QUANTILES])
SHARE = np.where(OUTCOME == 0, 1 / 7, 1 / 10)  # in the loss
LEAN = np.where(OUTCOME == 0, 1.0, 0.5)  # a drift carries a path's extremes half as far as its end


def usual_table(steps: int) -> np.ndarray:
    """[QUANTILES, steps]: the table for an instrument of which nothing is known."""
    table = np.empty((len(QUANTILES), steps))
    for (outcome, side), chain in CHAINS.items():
        table[chain] = side * np.array(USUAL["close" if outcome == "close" else "high"])[:, None]
    return table


def blended_table(own: np.ndarray, share: float) -> np.ndarray:
    """An instrument's table [..., QUANTILES, steps], with a `share` of its widths from the usual one.

    Its drift and skew stay its own, since the network cannot learn those.
    """
    table, usual = own.copy(), usual_table(own.shape[-1]).astype(own.dtype)
    sides = np.array([[[side]] for _, side in CHAINS], own.dtype)
    mine, other, common = (sides * x[..., LINKS.T, :] for x in (own, -own[..., MIRROR, :], usual))
    median = mine[..., :1, :] + share * (common - (mine + other) / 2)[..., :1, :]
    # Beyond the median the gaps are blended by ratio, as the spreads stretch them, so that none can go negative.
    gap, width, wanted = (np.diff(x, axis=-2) for x in (mine, (mine + other) / 2, common))
    blended = np.maximum(width, NARROWEST * share * wanted) ** (1 - share) * wanted**share
    beyond = blended * (gap + 1e-9) / (width + 1e-9)
    table[..., LINKS.T, :] = sides * np.concatenate([median, beyond], axis=-2).cumsum(axis=-2)
    return table


def straightened(table: np.ndarray, kept: float) -> np.ndarray:
    """The table with only so much of its drift and skew."""
    return table - (1 - kept) * (table + table[MIRROR]) / 2


def attach(graph: Graph, raw: Tensor, table: np.ndarray) -> tuple[Tensor, Tensor]:
    """The output and the loss, from the last layer's rows. The graph gains three inputs:

    prior   [ROWS, steps]          the log of the starting scale, on every spread: the network learns a correction
    target  [OUTCOMES + 1, steps]  the outcomes, and each step's weight
    gate    [1, steps]             0 where the sample must teach no direction, else 1
    """
    output = graph.add(raw, graph.input("prior", ROWS, raw.length))
    target, gate = graph.input("target", len(OUTCOMES) + 1, raw.length), graph.input("gate", 1, raw.length)
    # The quantiles are linear in the spreads, so those of each spread alone are a basis.
    basis = _stretched(np.eye(ROWS)[SPREADS, :, None], table).swapaxes(0, 1).reshape(-1, raw.length)
    tables = graph.constant(basis), graph.constant(np.stack([LEVEL, OUTCOME, SHARE, LEAN]))
    return output, graph.forecast_loss(output, target, *tables, gate, point_weight=POINT_WEIGHT, huber=HUBER)


def total_loss(network: Graph, output: np.ndarray, samples: np.ndarray) -> float:
    """The network's own loss on these samples, had it given this output."""
    given, (_, *operands) = named_views(network.inputs, samples), network.loss.inputs
    values: list = [
        x and (x.settings["values"][None] if x.operation == "constant" else given[x.settings["name"]]) for x in operands
    ]
    return float(forecast_loss(output, *values, **network.loss.settings)[0].sum())


def step_weights(horizon: int) -> np.ndarray:
    """[horizon], summing to one. A far step shares most of its outcome with its neighbours, and so counts for less."""
    weights = 1 / np.arange(1, horizon + 1)
    return weights / weights.sum()


def quantiles(output: np.ndarray, table: np.ndarray) -> np.ndarray:
    """[origins, QUANTILES, steps] from the `output` [origins, ROWS, steps] and a table [..., QUANTILES, steps]."""
    centres = LEAN[:, None].astype(output.dtype) * output[:, POINT, None]
    return centres + _stretched(np.exp(np.minimum(output, LARGEST_RETURN)), table)


def losses(output: np.ndarray, table: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """[origins, steps]: what training minimises."""
    misses, miss = outcomes[:, OUTCOME] - quantiles(output, table), outcomes[:, 0] - output[:, POINT]
    pull = miss.clip(-HUBER, HUBER)
    share, level = SHARE.astype(misses.dtype), LEVEL.astype(misses.dtype)
    return POINT_WEIGHT * pull * (miss - pull / 2) + np.einsum("q,oqs->os", share, pinball(misses, level[:, None]))


def pinball(misses: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return misses * (levels - (misses < 0))


def returns(output: np.ndarray, table: np.ndarray, units: np.ndarray) -> np.ndarray:
    """[origins, steps, 1 + QUANTILES]: the point and the quantiles as log returns, given `units` [origins, steps]."""
    output = output.astype(np.float64, order="F")  # NumPy is quickest along the long axis
    moves = np.concatenate([output[:, POINT, None], quantiles(output, table)], axis=1)
    return _in_units(moves, units)


def table_returns(table: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`returns` for no point and equal spreads, and far quicker. `sizes` [origins, steps] are spread times unit."""
    moves = np.zeros((len(sizes), 1 + len(table), table.shape[1]), order="F")
    moves[:, 1:] = table
    return _in_units(moves, sizes)


def _in_units(moves: np.ndarray, units: np.ndarray) -> np.ndarray:
    moves *= np.asfortranarray(units)[:, None]
    uncrossed(moves[:, 1:])
    return moves.clip(-LARGEST_RETURN, LARGEST_RETURN, out=moves).mT


def uncrossed(moves: np.ndarray) -> np.ndarray:
    """An extreme's quantile [origins, QUANTILES, steps] reaches as far as the close's, and as the step before's."""
    for outcome, side, farther in (("high", 1, np.maximum), ("low", -1, np.minimum)):
        own = CHAINS[outcome, side]
        extremes = moves[:, own[0] : own[-1] + side : side]  # they stand in a row, so this is a view
        farther(extremes, _rows(moves, CHAINS["close", side]), out=extremes)
        for step in range(1, moves.shape[2]):  # accumulate is slow along a short axis
            farther(extremes[..., step - 1], extremes[..., step], out=extremes[..., step])
    return moves


def shrunk(network: Graph, weights: np.ndarray, point: float, spreads: float = 1.0) -> np.ndarray:
    """The weights with these factors on the point and on the corrections to the spreads."""
    weights = weights.copy()
    named = named_views(network.weights, weights)
    for rows in (named["head.weight"], named["head.bias"].T):
        rows[POINT] *= point
        rows[SPREADS] *= spreads
    return weights


def acts(network: Graph, weights: np.ndarray) -> tuple[bool, bool]:
    """Whether the network reaches the point, and the spreads."""
    named = named_views(network.weights, weights)
    rows = named["head.weight"].any(axis=1) | (named["head.bias"].ravel() != 0)
    return bool(rows[POINT]), bool(rows[SPREADS].any())


def gaps(table: np.ndarray) -> np.ndarray:
    """[..., 5, chains, steps]: from zero to each chain's median, and from each of its quantiles to the next."""
    links = table[..., LINKS, :]
    links[..., 1:, :, :] -= table[..., LINKS[:-1], :]
    return links


def _stretched(spreads: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The table with its gaps multiplied by `spreads` [origins, ROWS, ·], whose first row is not read."""
    offsets = np.multiply(gaps(table).swapaxes(-3, -2), _rows(spreads, LINK_ROWS.T), order="F")
    for link in range(1, len(LINKS)):  # cumsum is slow along a short axis
        offsets[:, :, link] += offsets[:, :, link - 1]
    return _rows(offsets.reshape(len(spreads), LINKS.size, -1, order="F"), PLACES)


def _rows(values: np.ndarray, rows: ArrayLike) -> np.ndarray:
    """`values[:, rows]` in Fortran's order, so that NumPy's inner loop runs over the origins and not the few steps."""
    return values.T.take(np.transpose(rows), axis=1).T
