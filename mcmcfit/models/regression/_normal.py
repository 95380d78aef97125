"""What the regressions with a continuous response share: their scale, and their priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Design, Rows
from mcmcfit._inputs.marginals import Marginal, variance_prior
from mcmcfit._inputs.priors import Normal, Prior, regression_prior, weak_normal
from mcmcfit._types import Array
from mcmcfit.models.regression._coordinates import least_error, triangle


@dataclass(frozen=True)
class LeastSquares:
    """`y` is the response less the offset, and `data` its `triangle` with the design."""

    rows: Rows
    y: Array
    data: Array
    count: float
    error: float

    @classmethod
    def of(cls, rows: Rows, response: Array) -> "LeastSquares":
        y = response - rows.offset
        data = triangle(rows.x, y, rows.weights)
        return cls(rows, y, data, float(rows.weights.sum()), least_error(data))

    @property
    def level(self) -> float:
        return float(np.average(self.y, weights=self.rows.weights))

    @property
    def spread(self) -> float:
        """The sd of y, or failing that its size."""
        variance = np.average((self.y - self.level) ** 2, weights=self.rows.weights)
        return float(np.sqrt(variance)) if np.ptp(self.y) > 0 else abs(self.level) or 1.0

    @property
    def noise(self) -> float:
        """The residual sd, or failing that the spread."""
        freedom = max(self.count - self.rows.x.shape[1], 1)
        return float(np.sqrt(self.error / freedom)) or self.spread

    def weak(self) -> Normal:
        return weak_normal(self.rows.x, self.rows.weights, unit=self.spread, level=self.level)


def prior_with_variance(
    design: Design,
    squares: LeastSquares,
    b0: Any,
    B0: Any,
    c0: Any,
    d0: Any,
    prior: Any,
    further: Mapping[str, Marginal] | None = None,
) -> Prior:
    """On the coefficients and sigma2, which "weak" gives the weight of one typical residual."""
    variance = variance_prior(c0, d0)
    if c0 or d0:
        if isinstance(prior, Mapping) and "sigma2" in prior:
            raise InputError("c0, d0 and prior would both set the prior of sigma2; drop one.")
    elif isinstance(prior, str):
        variance = variance_prior(1, squares.noise**2)
    others = {"sigma2": variance, **(further or {})}
    return regression_prior(design.names, b0, B0, prior, squares.weak, others)


def require_variance(prior: Prior, count: float, error: float, rows: str = "rows") -> None:
    """Refuse if `count` rows with that least squared `error` leave sigma2's posterior improper."""
    variance = prior.marginals["sigma2"]
    conjugate = variance.family == "inverse gamma"
    flat = 0 if prior.has_user_function else prior.coefficients - len(prior.spring[0])
    advice = 'Give proper priors, with prior="weak" or with B0, c0 and d0.'
    if conjugate and count + 2 * variance.shape <= flat:
        raise InputError(
            f"{count:g} {rows} are too few to estimate sigma2 beside {flat} coefficients with flat "
            f"priors, so the posterior is improper. {advice}"
        )
    unbounded = variance.second_shape == 0 if conjugate else count > prior.coefficients
    if error == 0 and variance.lower == 0 and unbounded:
        raise InputError(
            f"The terms fit the {rows} exactly, so the posterior of sigma2 collapses to 0. If the "
            f"response is among the terms, drop it there. {advice}"
        )


def normal_log_density(residuals: Array, variance: Array) -> Array:
    return residuals**2 * (-0.5 / variance) - 0.5 * np.log(2 * np.pi * variance)
