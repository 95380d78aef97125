"""From a likelihood and a prior to a fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mcmcfit._engine.modes import Mode, climb
from mcmcfit._engine.planning import MOST_INEFFICIENCY, bouncing, choose_sampler
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import listed
from mcmcfit._inputs.design import Design
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.bouncing import Bouncing
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.stretch import Stretch
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.regression._edges import climb_within_edges, doubting_walls
from mcmcfit.models.regression._heavy_tails import stretches
from mcmcfit.models.regression._levels import split_off_levels
from mcmcfit.models.regression._parts import find_parts
from mcmcfit.models.regression._separation import is_loose
from mcmcfit.models.regression._starts import first_point, starting_states, walls_of
from mcmcfit.models.regression._tall import subsampler
from mcmcfit.results.family import Family
from mcmcfit.results.regression import RegressionFit

Plan = tuple[Recipe, list[State]]


def plan(
    likelihood: Blueprint[Likelihood],
    prior: Prior,
    weights: Array,
    settings: Settings,
    require_proper: Callable[[], None] = lambda: None,
    plainly: Callable[[], Blueprint[Likelihood]] | None = None,
) -> Plan:
    """Find the mode, choose a sampler and start its chains.

    `require_proper` may be slow: it runs only if some direction has next to no curvature. `plainly`
    gives the same likelihood in a form whose factors can be drawn level by level.
    """
    posterior = Blueprint(Posterior, likelihood=likelihood, prior=prior.density)
    target = posterior.build()
    walls = walls_of(target, prior)
    with np.errstate(all="ignore"):
        point = first_point(target, prior, walls, settings)
        mode, walls = climb_within_edges(target, prior, point, walls, settings.rng, 1e-7)
    if not mode.least_curvature > 1e-4 * weights.sum():
        require_proper()
    states = starting_states(target, prior.names, mode, walls, settings)
    cells, rng = len(weights) * target.dim, settings.rng
    if parts := find_parts(posterior, prior, mode, rng):
        recipe, spread = parts.plan(posterior, prior.names, cells, settings.chains, rng)
        return recipe, spread if settings.start is None else states
    recipe = _sampler(posterior, prior, mode, walls, cells, rng)
    local = recipe.kernel.part in {Bouncing, Hamiltonian}
    if local and not prior.function:
        starts = np.array([state["position"] for state in states])
        if plainly:
            likelihood = plainly()
            mode, walls, starts = _carried_over(target, likelihood, prior, mode, starts)
        if split := split_off_levels(likelihood, prior, mode):
            return split.recipe(prior.names, walls), [split.state(start) for start in starts]
    return replace(recipe, serial=prior.function is not None), states


def _carried_over(
    source: Posterior, likelihood: Blueprint[Likelihood], prior: Prior, mode: Mode, starts: Array
) -> tuple[Mode, Array, Array]:
    """The mode, the walls and the starts, on another likelihood's coordinates."""
    target = Blueprint(Posterior, likelihood=likelihood, prior=prior.density).build()
    parameters, walls = source.parameters(np.vstack([mode.point, starts])), walls_of(target, prior)
    points = np.array([target.likelihood.point_of(each) for each in parameters])
    with np.errstate(all="ignore"):
        return climb(target, points[0], walls, 1e-4), walls, points[1:]


def _sampler(
    posterior: Blueprint[Posterior],
    prior: Prior,
    mode: Mode,
    walls: Array,
    cells: int,
    rng: Generator,
) -> Recipe:
    """The fastest sampler of the whole posterior that suits it."""
    names, moves = prior.names, stretches(posterior.build(), prior, mode)
    if not moves and (tall := subsampler(posterior, names, mode, rng)):
        return tall
    if not moves and is_loose(mode.root):
        return bouncing(posterior, names, mode)
    # No mixture fits a power-law tail; a Python function's gradient makes trajectories dear.
    most = 0 if moves else MOST_INEFFICIENCY * (4 if prior.has_user_function else 1)
    recipe = choose_sampler(posterior, names, mode, walls, rng, cells=cells, most_inefficiency=most)
    recipe = doubting_walls(recipe, prior)
    return (
        replace(recipe, kernel=Blueprint(Stretch, main=recipe.kernel, **moves)) if moves else recipe
    )


def fit(
    model: str,
    design: Design,
    y: Array,
    family: Family,
    prior: Prior,
    planned: Plan,
    settings: Settings,
    notes: Sequence[str] = (),
) -> RegressionFit:
    """Run the plan. `y` is the response as `family` codes it."""
    info = {
        "model": model,
        **design.info,
        "priors": prior.texts,
        "notes": [*notes, *_unseen(design)],
    }
    return RegressionFit._sample(
        *planned, settings, info, family=family, prior=prior, formula=design.formula, y=y
    )


def _unseen(design: Design) -> list[str]:
    """A note on the columns that no row informs, such as the empty cells of an interaction."""
    x, weights = design.rows.x, design.rows.weights
    suspects = np.flatnonzero(weights[:256] @ abs(x[:256]) == 0)
    names = [design.names[j] for j in suspects if not weights @ abs(x[:, j])]
    return [f"Zero in every row, so known only from the prior: {listed(names)}."] * bool(names)
