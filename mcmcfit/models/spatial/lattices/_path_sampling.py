"""log Z(beta) of a Potts lattice as the integral of simulated means (Gelman and Meng 1998)."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev

from mcmcfit._types import Array, Generator
from mcmcfit.models.spatial._pilots import Walker, side_by_side
from mcmcfit.models.spatial.lattices._field import Field, critical_beta
from mcmcfit.models.spatial.lattices._grids import Layout
from mcmcfit.models.spatial.lattices._normalisers import Table

PATH_NODES = 16
ROUGH_NODES, ROUGH_SIDE = 36, 150


def rough_table(field: Field, low: float, high: float, rng: Generator) -> Table:
    """The whole range, quickly. For a large lattice, a smaller one is scaled up by its pairs."""
    layout, critical = field.layout, critical_beta(field.q)
    if layout.sites > ROUGH_SIDE**2:
        narrow = min(*layout.present.shape, ROUGH_SIDE)
        field = Field(Layout(np.ones((narrow, ROUGH_SIDE**2 // narrow), bool)), field.q)
    # The mean is steepest at the critical point, so the knots crowd there.
    ends = np.arcsinh((np.array([low, high]) - critical) / 0.1)
    knots = critical + 0.1 * np.sinh(np.linspace(ends[0], ends[1], ROUGH_NODES))
    knots[[0, -1]] = low, high
    dwell, means = int(np.clip(3e4 / field.layout.size, 3, 30)), []
    # Each phase has its own chain, since with many labels one would linger in the other's range.
    for side in filter(len, (knots[knots <= critical], knots[knots > critical])):
        walker = field.walker("swendsen_wang", field.first_state(side[-1], rng), rng)
        walker.trace(side[-1:], 1, 10)
        means += list(_trip(walker, side, dwell).mean(1))
    return Table.from_slopes(knots, np.sort(means) * layout.pairs / field.layout.pairs)


def path_sample(
    field: Field, table: Table, locate: Callable[[Table], tuple[float, float]], rng: Generator
) -> tuple[Table, float]:
    """The `table` refined where `locate` puts beta's mean and sd, and the error left in beta."""
    low, high = table.knots[[0, -1]]
    (centre, sd), reach = locate(table), min((high - low) / 10, 0.09)
    walker = field.walker("swendsen_wang", field.first_state(centre + reach, rng), rng)
    for _ in range(8):
        reach = max(5 * sd, reach / 3)
        nodes = np.linspace(max(centre - reach, low), min(centre + reach, high), PATH_NODES)
        walker.trace(nodes[-1:], 1, 30)
        table, before = _spliced(table, nodes, _trip(walker, nodes, 4)[None])[0], centre
        centre, sd = locate(table)
        if abs(centre - before) > reach / 2:
            reach *= 3
        elif reach < 15 * sd:
            break
    nodes = np.linspace(max(centre - 4 * sd, low), min(centre + 4 * sd, high), PATH_NODES)
    walker.trace(nodes[-1:], 1, 30)
    walkers, most = walker.clones(), np.clip(3e5 / field.layout.size, 4, 200)
    trips: list[Array] = []
    while True:
        for _ in range(max(len(trips) // len(walkers) // 2, 1)):
            trips += side_by_side(walkers, lambda each: _trip(each, nodes, 10))
        result, error = _spliced(table, nodes, np.array(trips))
        if error < 0.02 * sd or len(trips) >= most:
            return result, error


def _trip(walker: Walker, nodes: Array, dwell: int) -> Array:
    """(node, sweep) counts from high to low and back, so that the chain's lag cancels."""
    down, up = (
        [[walker.step(node, 1)[0] for _ in range(dwell + 2)][2:] for node in order]
        for order in (nodes[::-1], nodes)
    )
    return np.hstack([down[::-1], up])


def _spliced(table: Table, nodes: Array, trips: Array) -> tuple[Table, float]:
    """The table with a polynomial through (trip, node, sweep) counts in place of what it had."""
    means, sds = trips.mean((0, 2)), np.maximum(trips.std((0, 2)), 0.5)
    noise = 0.7  # of a node's mean, in sds, if there is only one trip to judge by
    if len(trips) > 1:
        noise = math.sqrt((trips.mean(2).var(0, ddof=1) / sds**2).mean() / len(trips))
    fits = [Chebyshev.fit(nodes, means, degree, w=1 / sds) for degree in range(1, 11)]
    misfits = [(((fit(nodes) - means) / sds) ** 2).sum() for fit in fits]
    knots = np.linspace(nodes[0], nodes[-1], 65)
    slopes = fits[np.argmin(misfits + 4 * noise**2 * np.arange(len(fits)))](knots)
    slopes = np.maximum.accumulate(slopes)
    margin = (knots[-1] - knots[0]) / 4
    ends = np.isin(table.knots, table.knots[[0, -1]])
    below = (table.knots < knots[0] - margin * ~ends) & ((table.slopes < slopes[0]) | ends)
    above = (table.knots > knots[-1] + margin * ~ends) & ((table.slopes > slopes[-1]) | ends)
    spliced = Table.from_slopes(
        np.concatenate([table.knots[below], knots, table.knots[above]]),
        np.concatenate(
            [table.slopes[below].clip(max=slopes[0]), slopes, table.slopes[above].clip(slopes[-1])]
        ),
    )
    # The slope of the mean is the variance, which turns an error in counts into one in beta.
    middle = slice(PATH_NODES // 4, -PATH_NODES // 4)
    spread = trips[:, middle].mean((1, 2)).std(ddof=1) if len(trips) > 1 else np.inf
    return spliced, float(spread / math.sqrt(len(trips)) / (sds[middle] ** 2).mean())


def path_note(error: float) -> str:
    return (
        "Approximate: the normalising constant comes from path sampling, whose own Monte Carlo "
        f"error in beta is about {error:.1g}."
    )
