"""Logistic regression."""

from dataclasses import dataclass
from typing import Any, Unpack

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.priors import ByName, PriorChoice
from mcmcfit._kernels import special
from mcmcfit._kernels.logit import Logit
from mcmcfit._types import Array
from mcmcfit.models.regression._binary import Binomial, fit_binomial
from mcmcfit.results.regression import RegressionFit


@dataclass(frozen=True)
class LogitFamily(Binomial):
    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.expit(eta)

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.expit_slope(eta)

    def log_chance(self, eta: Array) -> Array:
        return special.log_expit(eta)


@one_blas_thread()
def logit(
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
    """Logistic regression: P(y = 1) = 1 / (1 + exp(-x'beta)).

    The response is 0 and 1, booleans, or two labels of which the later is success. With `trials`,
    a column name or array, it is a count of successes. The other arguments are those of `regress`.
    """
    settings = Settings(**options)
    design = build_design(formula, data, offset=offset, weights=weights, columns={"trials": trials})
    return fit_binomial(
        "Logistic regression", LogitFamily(), Logit, design, (b0, B0, prior), settings
    )
