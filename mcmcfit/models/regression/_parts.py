"""A prior function that splits the posterior into parts, such as `abs(b) > 1` or a moment prior.

No search from one part is sure to find another. But the function is cheap beside the likelihood,
so it can be tried on a cloud of points drawn from the likelihood alone.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcmcfit._engine.mixture import Mixture, adapt_mixture, evened, fit_to_draws
from mcmcfit._engine.modes import Mode, climb
from mcmcfit._engine.planning import jumps
from mcmcfit._engine.run import Recipe
from mcmcfit._inputs.prior_function import PriorFunction
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.regression._edges import has_edges
from mcmcfit.models.regression._starts import walls_of

VALLEY = 2  # a dip in the log density that a sampler of one mode may fail to cross
NEGLIGIBLE = 10  # a part this far below the highest holds next to no mass
CLOUD, KEPT = 8192, 1024


@dataclass(frozen=True)
class Parts:
    """Points in the support, whose weights roughly give the posterior; `cover` drew them."""

    points: Array
    weights: Array
    cover: Mixture

    def plan(
        self,
        posterior: Blueprint[Posterior],
        names: tuple[str, ...],
        cells: int,
        chains: int,
        rng: Generator,
    ) -> tuple[Recipe, list[State]]:
        """Jumps among all the parts, from starts in proportion to their masses."""
        first = fit_to_draws(rng.choice(self.points, KEPT, p=self.weights), 6, self.cover.df)
        sample = adapt_mixture(posterior.build(), first, rng, 4096)
        proposal = sample.mixture.joined(self.cover, 0.1).blueprint
        recipe = jumps(posterior, names, proposal, cells, 0.5 * sample.mixture.local_root())
        starts = rng.choice(sample.points, chains, p=evened(sample.log_weights, 50))
        return replace(recipe, serial=True), [{"position": start} for start in starts]


def find_parts(
    posterior: Blueprint[Posterior], prior: Prior, mode: Mode, rng: Generator
) -> Parts | None:
    """None if the posterior is of one piece, as far as probing shows."""
    if prior.function is None:
        return None
    target, function = posterior.build(), prior.function
    with np.errstate(all="ignore"):
        valley = _has_valley(target, function, mode, rng)
        if not (valley or has_edges(prior)):
            return None
        parts = _cloud(posterior, prior, mode, rng)
        if parts is None or valley:
            return parts
        ends = rng.choice(parts.points, (2, 2 * KEPT))
        between = ends[0] + rng.random((2 * KEPT, 1)) * (ends[1] - ends[0])
        outside = np.isinf(function.log_densities(target.parameters(between)))
    return parts if outside.any() else None


def _has_valley(target: Posterior, function: PriorFunction, mode: Mode, rng: Generator) -> bool:
    """On lines through the mode: that along which each coefficient moves most, and a few others."""
    rates = target.parameters(mode.point + 1e-4 * mode.root.T) - target.parameters(mode.point)
    directions = np.vstack([rates.T[: len(function.steps)], rng.standard_normal((8, target.dim))])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    distances = np.geomspace(0.3, 300, 32)
    steps = np.r_[-distances[::-1], 0, distances][:, None]
    points = mode.point + steps * (directions @ mode.root.T)[:, None]
    own = function.log_densities(target.parameters(points)).reshape(points.shape[:2])
    points = points[_dips(np.nan_to_num(own, nan=-1e300, neginf=-1e300))]
    if not len(points):
        return False
    heights = target.log_density(points).reshape(points.shape[:2])
    return bool(_dips(np.maximum(heights - heights.max(), -NEGLIGIBLE - VALLEY)).any())


def _dips(heights: Array) -> Any:
    """For each row, whether it falls by more than VALLEY and then rises as far."""
    before = np.maximum.accumulate(heights, 1)
    after = np.maximum.accumulate(heights[:, ::-1], 1)[:, ::-1]
    return (np.minimum(before, after) - heights > VALLEY).any(1)


def _cloud(
    posterior: Blueprint[Posterior], prior: Prior, mode: Mode, rng: Generator
) -> Parts | None:
    """Points weighed by the function times a normal approximation to everything else."""
    assert prior.function is not None
    target, function = posterior.build(), prior.function
    faint = np.diag(1e-4 / function.steps)  # which holds what the data leave open
    centre = faint @ target.parameters(mode.point)[0, : prior.coefficients]
    rest = replace(
        prior,
        function=None,
        root=np.vstack([prior.root, faint]),
        centre=np.r_[prior.centre, centre],
    )
    free = Posterior({}, likelihood=posterior.arguments["likelihood"], prior=rest.density)
    walls = walls_of(free, rest)
    peak = climb(free, mode.point, walls, 1e-3)
    for width in 2.0 ** np.arange(6):
        roots = np.array([peak.root, 1.6 * width * peak.root])
        cover = Mixture(np.full(2, 0.5), np.array([peak.point] * 2), roots, max(12.0, target.dim))
        points, log_cover = cover.blueprint.build().sample(rng, CLOUD)
        squares = (np.linalg.solve(peak.root, (points - peak.point).T) ** 2).sum(0)
        log_weights = function.log_densities(target.parameters(points)) - squares / 2 - log_cover
        inside = np.isfinite(log_weights) & (points @ walls[:, :-1].T + walls[:, -1] > 0).all(1)
        if inside.sum() > 10 * target.dim + 100:
            return Parts(points[inside], evened(log_weights[inside], 100), cover)
    return None
