"""The constraints inside a prior function, which no gradient shows, found by probing.

Each becomes a wall, so that Newton's method does not stall on it and trajectories bounce off it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mcmcfit._engine.modes import Mode, clearances, climb
from mcmcfit._engine.run import Recipe
from mcmcfit._inputs.prior_function import PriorFunction
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._types import Array, Generator

PROBES = 128
Test = Callable[[Array], NDArray[np.bool_]]  # whether each row is a point of the prior's support


def has_edges(prior: Prior) -> bool:
    """Whether the user's function rules out any of a fixed scatter of coefficients of all sizes."""
    if prior.function is None or not prior.has_user_function:
        return False
    scatter = np.random.default_rng(0).standard_normal((PROBES, prior.coefficients))
    scatter *= np.geomspace(1e2, 1e7, PROBES)[:, None] * prior.function.steps
    return bool(np.isinf(replace(prior.function, distributions=()).log_densities(scatter)).any())


def climb_within_edges(
    target: Posterior, prior: Prior, point: Array, walls: Array, rng: Generator, tolerance: float
) -> tuple[Mode, Array]:
    """The mode, and `walls` followed by a tangent to each edge that cuts into the mass."""
    function = prior.function
    if function is None or not has_edges(prior):
        return climb(target, point, walls, tolerance), walls
    deeper = target.likelihood.point_of(_off_the_edges(function, target.parameters(point)[0]))
    if (clearances(walls, deeper) > 0).all() and target.log_density(deeper)[0] > -np.inf:
        point = deeper
    mode = climb(target, point, walls, tolerance)

    def allowed(points: Array) -> NDArray[np.bool_]:
        return function.log_densities(target.parameters(points)) > -np.inf

    for _ in range(2 * prior.coefficients + 4):
        probes = mode.point + 1.5 * rng.standard_normal((PROBES, target.dim)) @ mode.root.T
        probes = _drawn_in(point, probes, walls)
        refused = probes[~allowed(probes)]
        if len(refused) < 0.03 * PROBES:
            break
        wall = _tangent(allowed, point, refused[0])
        if wall is None or allowed(_just_beyond(wall, walls, mode, rng)).any():  # not convex
            break
        walls, point = np.vstack([walls, wall]), (point + mode.point) / 2
        if not allowed(point[None])[0]:
            return mode, walls[:-1]
        mode = climb(target, point, walls, tolerance)
    return mode, walls


def _off_the_edges(function: PriorFunction, parameters: Array) -> Array:
    """Each coefficient stepped away from an edge that it lies on, as 0 does on `b >= 0`."""
    size = len(function.steps)
    shifts = np.eye(size, len(parameters)) * function.steps[:, None]
    for turn in range(2 * size):
        shift = shifts[turn % size] * 100 / (turn + 1)
        either = parameters + np.array([shift, -shift])
        inside = function.log_densities(either) > -np.inf
        if inside.sum() == 1:
            parameters = (parameters + either[inside][0]) / 2
    return parameters


def _drawn_in(anchor: Array, points: Array, walls: Array) -> Array:
    """The points, each moved towards `anchor` until it is inside the walls."""
    closing = (anchor - points) @ walls[:, :-1].T / clearances(walls, anchor)
    return anchor + (points - anchor) / (1.001 * closing).max(1, initial=1, keepdims=True)


def _tangent(allowed: Test, inside: Array, outside: Array) -> Array | None:
    """The wall where the line between two points leaves the support, from parallel lines."""
    line = outside - inside
    reach = _crossings(allowed, inside[None], line)[0]
    nudge = 1e-5 * reach * np.linalg.norm(line)
    starts = inside + nudge * np.eye(len(inside))
    if not (nudge > 1e-13 and allowed(starts).all()):
        return None
    normal = (_crossings(allowed, starts, line) - reach) / nudge
    if not abs(normal @ line + 1) < 0.01:  # a corner, or a ragged edge
        return None
    return np.append(normal, reach - normal @ inside) / np.linalg.norm(normal)


def _crossings(allowed: Test, starts: Array, line: Array) -> Array:
    """By bisection, the multiple of `line`, up to 2, that takes each start to the edge."""
    reach = np.zeros(len(starts))
    for step in 0.5 ** np.arange(60):
        reach += step * allowed(starts + np.outer(reach + step, line))
    return reach


def _just_beyond(wall: Array, walls: Array, mode: Mode, rng: Generator) -> Array:
    """Points a little past `wall` but inside `walls`, from beside the mode to far along it."""
    scales = np.geomspace(1, 100, 2 * PROBES)[:, None]
    steps = scales * rng.standard_normal((len(scales), len(mode.point))) @ mode.root.T
    points, margins = mode.point + steps, 0.01 * np.linalg.norm(steps, axis=1)
    points -= np.outer(points @ wall[:-1] + wall[-1] + margins, wall[:-1])
    return points[(points @ walls[:, :-1].T + walls[:, -1] > 0).all(1)]


def doubting_walls(recipe: Recipe, prior: Prior) -> Recipe:
    """The recipe, made exact even if a wall that probing found cuts off some of the support."""
    if recipe.kernel.part is not Hamiltonian or not has_edges(prior):
        return recipe
    return replace(recipe, kernel=Blueprint(Hamiltonian, **recipe.kernel.arguments, doubt=0.05))
