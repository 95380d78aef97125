"""Probit regression."""

from dataclasses import dataclass
from typing import Any, ClassVar, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.priors import ByName, PriorChoice
from mcmcfit._kernels import special
from mcmcfit._kernels.probit import Probit
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._binary import Binomial, fit_binomial
from mcmcfit.results.family import truncated_normal
from mcmcfit.results.regression import RegressionFit


@dataclass(frozen=True)
class ProbitFamily(Binomial):
    unit: ClassVar[float] = 0.625

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.ndtr(eta)

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.normal_density(eta)

    def latent_residuals(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        if "trials" in rows.columns:
            raise InputError("Latent residuals need one trial to a row. Fit the rows ungrouped.")
        won = rows.y == 1
        return truncated_normal(np.where(won, -eta, -np.inf), np.where(won, np.inf, -eta), rng)

    def log_chance(self, eta: Array) -> Array:
        return special.log_ndtr(eta)


@one_blas_thread()
def probit(
    formula: str,
    data: Any,
    *,
    trials: Any = None,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Probit regression: P(y = 1) = Phi(x'beta).

    The response and the arguments are those of `logit`.
    """
    settings = Settings(**options)
    design = build_design(formula, data, offset=offset, weights=weights, columns={"trials": trials})
    return fit_binomial(
        "Probit regression", ProbitFamily(), Probit, design, (b0, B0, prior), settings
    )
