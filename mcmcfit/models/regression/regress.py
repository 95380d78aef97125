"""Normal linear regression."""

from typing import Any, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import build_design
from mcmcfit._inputs.priors import ByName, Prior, PriorChoice
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.regress import Regress
from mcmcfit.models.regression._coordinates import decoupled, standardise
from mcmcfit.models.regression._fitting import Plan, fit
from mcmcfit.models.regression._normal import LeastSquares, prior_with_variance, require_variance
from mcmcfit.models.regression.tobit import CensoredNormal, plan_censored
from mcmcfit.results.regression import RegressionFit


@one_blas_thread()
def regress(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    c0: float = 0,
    d0: float = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Linear regression: y is N(x'beta, sigma2).

    Parameters
    ----------
    formula, data
        Such as `"y ~ x + group"`, and a DataFrame. Incomplete rows are dropped and counted.
    offset, weights
        Each a column name or an array. A row of weight w counts as w rows.
    b0, B0
        The prior mean and precision of the coefficients: a scalar, vector, matrix, or dict by
        name. The default is flat.
    c0, d0
        sigma2 is inverse gamma(c0 / 2, d0 / 2). The default does not depend on the units of y.
    prior
        `"weak"`; a dict from parameter name to a `scipy.stats` distribution; or a function that
        returns the log prior density of the coefficient vector.
    **options
        `chains`, `mcmc`, `burnin`, `thin`, `seed`, `start`, `executor` and `progress`.
    """
    settings = Settings(**options)
    design = build_design(formula, data, offset=offset, weights=weights)
    y = responses.numbers(design.response)
    squares = LeastSquares.of(design.rows, y)
    belief = prior_with_variance(design, squares, b0, B0, c0, d0, prior)
    if prior is None or isinstance(prior, str):
        planned = plan_conjugate(squares, belief, settings)
    else:
        planned = plan_censored(squares, np.zeros(len(y)), belief, settings)
    return fit("Linear regression", design, y, CensoredNormal(), belief, planned, settings)


def plan_conjugate(squares: LeastSquares, prior: Prior, settings: Settings) -> Plan:
    """Gibbs sampling on coordinates where a sweep is linear in the number of coefficients."""
    size, rank, variance = prior.coefficients, len(prior.root), prior.marginals["sigma2"]
    place = standardise(squares.data, squares.count, prior, squares.noise)
    require_variance(prior, squares.count, squares.error)
    basis = decoupled(place, squares.data, prior, squares.noise)[0].basis / np.sqrt(squares.count)
    design, root = squares.data[:, :-1] @ basis, prior.root @ basis[:, :rank]
    residuals = squares.data[:, -1] - squares.data[:, :-1] @ place.shift
    information, precision = (design**2).sum(0), (root**2).sum(0)
    seen = information > 1e-22 * squares.noise**2
    estimate = residuals @ design / np.where(seen, information, np.inf)
    pull = (prior.centre - prior.root @ place.shift) @ root
    kernel = Blueprint(
        Regress,
        shift=place.shift,
        basis=basis,
        information=information * seen,
        estimate=estimate,
        prior_precision=precision,
        prior_mean=pull / np.where(precision > 0, precision, np.inf),
        shape=variance.shape + (squares.count - (size - rank)) / 2,
        least_error=squares.error + 2 * variance.second_shape,
    )
    states = []
    for given in settings.starts(prior.names)[:, :size]:
        point = 2 * settings.rng.standard_normal(size)
        if not np.isnan(given).all():
            point = np.linalg.solve(basis, np.nan_to_num(given - place.shift))
        states.append({"position": np.append(point, squares.noise**2)})
    sampler, burnin = ("Gibbs sampling", 200) if rank else ("direct sampling", 0)
    return Recipe(kernel, prior.names, sampler, burnin), states
