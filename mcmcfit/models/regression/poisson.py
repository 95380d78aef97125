"""Poisson regression."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.priors import ByName, PriorChoice, regression_prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.poisson import Poisson
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._counts import (
    lay_out,
    read_counts,
    require_some_counts,
    weak_for_counts,
)
from mcmcfit.models.regression._fitting import fit, plan
from mcmcfit.results.family import Family, draw_counts
from mcmcfit.results.regression import RegressionFit


@dataclass(frozen=True)
class PoissonFamily(Family):
    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return np.exp(eta)

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return np.exp(eta)

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        return draw_counts(np.exp(eta), rng)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        assert rows.y is not None
        return rows.y * eta - np.exp(eta) - scipy.special.gammaln(rows.y + 1)


@one_blas_thread()
def poisson(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Poisson regression: counts with mean exp(x'beta + offset).

    For rates, give the log of the exposure as the offset. The arguments are those of `regress`.
    """
    settings = Settings(**options)
    design = build_design(formula, data, offset=offset, weights=weights)
    rows, y = design.rows, read_counts(design)
    belief = regression_prior(design.names, b0, B0, prior, lambda: weak_for_counts(rows, y))
    place, panels = lay_out(rows, y, belief)
    likelihood = Blueprint(Poisson, panels=panels, shift=place.shift, basis=place.basis)
    planned = plan(
        likelihood,
        belief,
        rows.weights,
        settings,
        lambda: require_some_counts(rows, y, place, belief),
    )
    return fit("Poisson regression", design, y, PoissonFamily(), belief, planned, settings)
