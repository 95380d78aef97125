"""Linear regression with correlated group effects."""

from typing import Any, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.planning import choose_sampler
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import Design
from mcmcfit._inputs.marginals import Marginal, variance_prior
from mcmcfit._inputs.priors import ByName, PriorChoice
from mcmcfit._types import Array
from mcmcfit.models.hierarchical._families import GroupedNormal
from mcmcfit.models.hierarchical._fitting import SetUp, Summit
from mcmcfit.models.hierarchical._groups import Groups, Reduced, grouped_design
from mcmcfit.models.hierarchical._normal_model import MOST_ROUNDS, Conditional, NormalModel, settled
from mcmcfit.models.hierarchical._priors import (
    Choices,
    covariance_prior,
    half_t_variance,
    parameter_prior,
)
from mcmcfit.models.hierarchical.fit import HierarchicalFit
from mcmcfit.models.regression._coordinates import least_error, standardise
from mcmcfit.models.regression._edges import doubting_walls
from mcmcfit.models.regression._normal import LeastSquares

# With fewer degrees of freedom within groups, their residual variance is no guide to a prior.
LEAST_FREEDOM = 10
# A variance near 0 has a long tail, in which any worse proposal sticks.
MOST_INEFFICIENCY = 1.8


@one_blas_thread()
def hregress(
    formula: str,
    data: Any,
    *,
    group: Any,
    random: str = "1",
    store_effects: bool = False,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: "ByName | None" = None,
    r: float | None = None,
    R: "ByName | None" = None,
    c0: float | None = None,
    d0: float | None = None,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> HierarchicalFit:
    """Linear mixed model: y is N(x'beta + z'b, sigma2), and each group's b is N(0, VCV).

    Parameters
    ----------
    formula, data, offset, weights
        As in `regress`.
    group
        A column's name, or an array, that says which group each row is in.
    random
        The terms z whose effects vary by group, such as `"1 + x"`; `"0 + x"` has no intercept.
    store_effects
        Whether the draws include each `b[TERM, GROUP]`. Prediction and `group_effects` work
        either way.
    b0, B0, prior
        As in `regress`, but the default is a wide normal scaled to the data. `B0=0` is flat.
    r, R
        VCV is inverse Wishart(r, r R). By default its sds are half-t, scaled to the data, and its
        correlations uniform.
    c0, d0
        sigma2 is inverse gamma(c0 / 2, d0 / 2). The default is weak, and scaled to the data.
    **options
        `chains`, `mcmc`, `burnin`, `thin`, `seed`, `start`, `executor` and `progress`.
    """
    settings = Settings(**options)
    design = grouped_design(formula, data, group, random, offset, weights)
    y = responses.numbers(design.response)
    made = set_up(design, y, Choices(b0, B0, r, R, c0, d0, prior))
    summit = Summit.of(made.normal, made.model.prior, settings)
    recipe = choose_sampler(
        summit.posterior,
        made.model.prior.names,
        summit.mode,
        summit.walls,
        settings.rng,
        cells=8 * made.normal.arguments["groups"].size * len(made.groups.z),
        most_inefficiency=MOST_INEFFICIENCY,
    )
    recipe = doubting_walls(recipe, made.model.prior)
    if store_effects:
        recipe = made.storing(recipe, np.zeros(len(made.groups.labels), bool))
    points = summit.starts(settings.starts(recipe.names), settings)
    return made.fit("Hierarchical linear regression", recipe, points, settings)


def set_up(design: Design, y: Array, choices: Choices) -> SetUp:
    """The only passes over the rows."""
    rows, squares = design.rows, LeastSquares.of(design.rows, y)
    level, unit = squares.level, squares.spread
    covariance = covariance_prior(design, choices, unit)
    groups = Groups.of(rows, covariance.effect_basis)
    prior, notes = parameter_prior(
        design, choices, rows.weights, level, unit, default := half_t_variance(unit)
    )
    place = standardise(squares.data, squares.count, prior, squares.noise)
    reduced = groups.reduce_unsorted(rows.x, squares.y, rows.weights, place)
    error = least_error(reduced.within)
    error *= error > 1e-24 * squares.count * (level**2 + unit**2)
    freedom = reduced.spare - reduced.within[:, :-1].any(0).sum()
    noise = error / freedom if error and freedom >= 1 else squares.noise**2 / 2
    if prior.marginals["sigma2"] is default and error and freedom >= LEAST_FREEDOM:
        prior.marginals["sigma2"] = variance_prior(1, noise)
    _require_variance(prior.marginals["sigma2"], error, freedom)
    model = NormalModel(prior, covariance, place)
    rough = _rough_fit(model, reduced, squares.count, (squares.noise / unit) ** 2, noise)
    return SetUp(design, y, GroupedNormal(), model, groups, rough.likelihood(squares.count), notes)


def _require_variance(prior: Marginal, error: float, freedom: float) -> None:
    """Refuse if, with no `error` within groups, nothing keeps sigma2 from 0."""
    conjugate = prior.family == "inverse gamma"
    if error or prior.lower > 0 or (prior.second_shape > 0 if conjugate else freedom < 1):
        return
    raise InputError(
        "The terms and the groups' effects fit every row exactly, so the posterior of sigma2 "
        "collapses to 0. If the response is constant within groups, fit one row for each group; "
        "otherwise give sigma2 a prior with d0 above 0."
    )


def _rough_fit(
    model: NormalModel, reduced: Reduced, count: float, unexplained: float, noise: float
) -> Conditional:
    variances = np.full(reduced.between.shape[1], unexplained / 10)
    for _ in range(MOST_ROUNDS):
        rough = Conditional(model, reduced, variances, noise)
        variances, noise = rough.better_variances(), rough.better_noise(count)
        if settled(np.append(rough.variances, rough.noise), np.append(variances, noise)):
            break
    return rough
