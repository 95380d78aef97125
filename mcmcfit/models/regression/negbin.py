"""Negative binomial regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import lgamma, log
from typing import Any, Unpack

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.marginals import Marginal
from mcmcfit._inputs.priors import ByName, Prior, PriorChoice, regression_prior
from mcmcfit._kernels import special
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.negbin import NegativeBinomial
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._coordinates import ADVICE
from mcmcfit.models.regression._counts import (
    lay_out,
    read_counts,
    require_some_counts,
    weak_for_counts,
)
from mcmcfit.models.regression._fitting import fit, plan
from mcmcfit.models.regression.poisson import PoissonFamily
from mcmcfit.results.family import draw_counts
from mcmcfit.results.regression import RegressionFit


@dataclass(frozen=True)
class NegativeBinomialFamily(PoissonFamily):
    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        return draw_counts(np.exp(eta), rng, parameters[:, -1:])

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        assert rows.y is not None
        rho, (values, which) = parameters[:, -1:], np.unique(rows.y, return_inverse=True)
        ways = -scipy.special.betaln(values + 1, rho) - np.log(values + rho)
        excess = eta - np.log(rho)
        return ways[:, which] + rows.y * excess + (rows.y + rho) * special.log_expit(-excess)


@one_blas_thread()
def negbin(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    e: float = 2,
    f: float = 2,
    g: float = 10,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Negative binomial regression: counts with mean mu = exp(x'beta + offset).

    Their variance is mu + mu^2 / rho, so the model nears the Poisson as `rho` grows. Its prior is
    rho / (rho + g) ~ Beta(e, f), unless `prior` names it. The other arguments are those of
    `regress`.
    """
    settings = Settings(**options)
    dispersion = rho_prior(
        number("e", e, above=0), number("f", f, above=0), number("g", g, above=0)
    )
    if isinstance(prior, Mapping) and "rho" in prior and (e, f, g) != (2, 2, 10):
        raise InputError("e, f, g and prior would both set the prior of rho; drop one.")
    design = build_design(formula, data, offset=offset, weights=weights)
    rows, y = design.rows, read_counts(design)
    belief = regression_prior(
        design.names, b0, B0, prior, lambda: weak_for_counts(rows, y), {"rho": dispersion}
    )
    place, panels = lay_out(rows, y, belief)
    values, which = np.unique(y, return_inverse=True)
    likelihood = Blueprint(
        NegativeBinomial,
        panels=panels,
        shift=place.shift,
        basis=place.basis,
        values=values,
        frequencies=np.bincount(which, rows.weights),
        rho=_first_rho(rows, y, place.shift),
    )
    planned = plan(
        likelihood,
        belief,
        rows.weights,
        settings,
        lambda: require_some_counts(rows, y, place, belief),
    )
    _require_positive_counts(belief, float(rows.weights @ (y > 0)))
    family = NegativeBinomialFamily()
    return fit("Negative binomial regression", design, y, family, belief, planned, settings)


def rho_prior(e: float, f: float, g: float) -> Marginal:
    return Marginal(
        f"beta prime({e:.3g}, {f:.3g}) with scale {g:.3g}",
        "beta prime",
        scale=g,
        shape=e,
        second_shape=f,
        lower=0.0,
        log_constant=lgamma(e + f) - lgamma(e) - lgamma(f) - log(g),
    )


def _first_rho(rows: Rows, y: Array, coefficients: Array) -> float:
    """As if all the scatter about these coefficients' means were overdispersion."""
    means = np.exp((rows.x @ coefficients + rows.offset).clip(-50, 50))
    return max(1 / np.average(((y - means) ** 2 + means) / means**2, weights=rows.weights), 1.0)


def _require_positive_counts(prior: Prior, positive: float) -> None:
    """Near rho = 0, a positive count costs a factor rho, and a flat coefficient gains one."""
    rho = prior.marginals["rho"]
    if rho.lower > 0 or rho.family == "inverse gamma" or prior.has_user_function:
        return
    flat = prior.coefficients - len(prior.spring[0])
    if positive + (rho.shape if rho.family in {"gamma", "beta prime"} else 1) <= flat:
        raise InputError(
            f"{positive:g} counts above 0 are too few to estimate rho beside {flat} coefficients "
            f"with flat priors, so the posterior is improper. Drop terms, or {ADVICE}."
        )
