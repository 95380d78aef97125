"""From a likelihood and a prior to a fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mcmcfit._engine.planning import MOST_INEFFICIENCY, choose_sampler
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._inputs.design import Design
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.stretch import Stretch
from mcmcfit._types import Array, State
from mcmcfit.models.regression._edges import climb_within_edges, doubting_walls
from mcmcfit.models.regression._heavy_tails import stretches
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
) -> Plan:
    """Find the mode, choose a sampler and start its chains.

    `require_proper` may be slow: it runs only if some direction has next to no curvature.
    """
    posterior = Blueprint(Posterior, likelihood=likelihood, prior=prior.density)
    target = posterior.build()
    walls = walls_of(target, prior)
    with np.errstate(all="ignore"):
        point = first_point(target, prior, walls, settings)
        mode, walls = climb_within_edges(target, prior, point, walls, settings.rng, 1e-7)
    if not mode.least_curvature > 1e-4 * weights.sum():
        require_proper()
    names, rng, cells = prior.names, settings.rng, len(weights) * target.dim
    moves = stretches(target, prior, mode)
    recipe = None if moves else subsampler(posterior, names, mode, rng)
    # No mixture fits a power-law tail; a Python function's gradient makes trajectories dear.
    most = 0 if moves else MOST_INEFFICIENCY * (4 if prior.has_user_function else 1)
    recipe = recipe or choose_sampler(
        posterior, names, mode, walls, rng, cells=cells, most_inefficiency=most
    )
    recipe = doubting_walls(recipe, prior)
    if moves:
        recipe = replace(recipe, kernel=Blueprint(Stretch, main=recipe.kernel, **moves))
    states = starting_states(target, names, mode, walls, settings)
    return replace(recipe, serial=prior.function is not None), states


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
    info = {"model": model, **design.info, "priors": prior.texts, "notes": list(notes)}
    return RegressionFit._sample(
        *planned, settings, info, family=family, prior=prior, formula=design.formula, y=y
    )
