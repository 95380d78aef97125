"""Censored normal regression."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.modes import r_factor
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs import responses
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.priors import ByName, Prior, PriorChoice
from mcmcfit._kernels import special
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.tobit import Censored, Tobit
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._coordinates import decoupled, least_error, standardise, triangle
from mcmcfit.models.regression._fitting import Plan, fit, plan
from mcmcfit.models.regression._normal import (
    LeastSquares,
    normal_log_density,
    prior_with_variance,
    require_variance,
)
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._separation import require_overlap
from mcmcfit.results.family import Family, truncated_normal
from mcmcfit.results.regression import RegressionFit


@dataclass(frozen=True)
class CensoredNormal(Family):
    """A normal response clipped to [below, above]; with neither bound, the plain normal."""

    below: float = -np.inf
    above: float = np.inf

    def continuous(self, rows: Rows) -> Array:
        assert rows.y is not None
        return (self.below < rows.y) & (rows.y < self.above)

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        mean, sd = eta, np.sqrt(parameters[:, -1:])
        for bound, side in ((self.below, 1), (self.above, -1)):
            if np.isfinite(bound):
                mean = mean + side * sd * special.normal_excess((bound - eta) * (side / sd))
        return mean

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        slope, sd = np.ones_like(eta), np.sqrt(parameters[:, -1:])
        for bound, side in ((self.below, 1), (self.above, -1)):
            if np.isfinite(bound):
                slope -= special.ndtr((bound - eta) * (side / sd))
        return slope

    def latent_residuals(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        assert rows.y is not None
        residuals, sd = rows.y - eta, np.sqrt(parameters[:, -1:])
        for censored, side in ((rows.y <= self.below, -1), (rows.y >= self.above, 1)):
            edge = side * residuals[:, censored] / sd
            residuals[:, censored] = side * sd * truncated_normal(edge, edge + np.inf, rng)
        return residuals

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        latent = eta + np.sqrt(parameters[:, -1:]) * rng.standard_normal(eta.shape)
        return latent.clip(self.below, self.above)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        assert rows.y is not None
        residuals, variance = rows.y - eta, parameters[:, -1:]
        result = normal_log_density(residuals, variance)
        for censored, side in ((rows.y <= self.below, 1), (rows.y >= self.above, -1)):
            z = residuals[:, censored] * (side / np.sqrt(variance))
            result[:, censored] = special.log_ndtr(z)
        return result


@one_blas_thread()
def tobit(
    formula: str,
    data: Any,
    *,
    below: float | None = 0,
    above: float | None = None,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    c0: float = 0,
    d0: float = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Tobit regression: y is N(x'beta, sigma2) clipped to [below, above].

    A value equal to a bound is censored there, and one beyond it is refused. None means no bound.
    The other arguments are those of `regress`.
    """
    settings = Settings(**options)
    low = -np.inf if below is None or below == -np.inf else number("below", below)
    high = np.inf if above is None or above == np.inf else number("above", above, above=low)
    design = build_design(formula, data, offset=offset, weights=weights)
    y = responses.numbers(design.response)
    for name, bound, beyond in (("below", low, y < low), ("above", high, y > high)):
        if beyond.any():
            raise InputError(
                f"{beyond.sum():,} values of {design.response.name!r}, such as {y[beyond][0]:g}, "
                f"lie beyond {name}={bound:g}. Pass {name}=None if there is no censoring on that "
                "side, or clip them to the bound."
            )
    squares = LeastSquares.of(design.rows, y)
    belief = prior_with_variance(design, squares, b0, B0, c0, d0, prior)
    sides = 1.0 * (y == high) - (y == low)
    counts = [(design.rows.weights @ (sides == side), side) for side in (-1, 1)]
    places = [f"{n:,.10g} at {high if side > 0 else low:g}" for n, side in counts if n]
    notes = [f"Censored rows: {' and '.join(places) or 'none'}."]
    planned = plan_censored(squares, sides, belief, settings)
    family = CensoredNormal(low, high)
    return fit("Tobit regression", design, y, family, belief, planned, settings, notes)


def plan_censored(squares: LeastSquares, sides: Array, prior: Prior, settings: Settings) -> Plan:
    """`sides` is -1 for a row censored from below, 1 for one censored from above, else 0."""
    x, weights, noise = squares.rows.x, squares.rows.weights, squares.noise
    seen = weights * (sides == 0)
    data = triangle(x, squares.y, seen) if sides.any() else squares.data
    # A censored row bounds the coefficients on one side only, so it says little of their scale.
    firm = np.vstack([data, 1e-3 * squares.data])
    place, prior_shares = decoupled(
        standardise(firm, squares.count, prior, noise), firm, prior, noise
    )
    require_variance(
        prior, seen.sum(), least_error(data), "uncensored rows" if sides.any() else "rows"
    )
    if (
        np.linalg.svd(data[:, :-1] @ place.basis / noise, compute_uv=False)[-1] ** 2
        < 1e-4 * seen.sum()
    ):
        signs = np.where(weights > 0, sides, np.nan)
        require_overlap(x, signs, place.basis / noise, prior, "pick out rows that are all censored")
    residual = data[:, -1] - data[:, :-1] @ place.shift
    rows = x, place.basis / noise, (x @ place.shift - squares.y) / noise
    above, below = weights * (sides > 0), weights * (sides < 0)
    likelihood = Blueprint(
        Tobit,
        panels=pack(*rows, above, opposed=below, offset_column=True),
        shift=place.shift,
        basis=place.basis,
        triangle=r_factor(np.column_stack([-data[:, :-1] @ place.basis, residual]) / noise),
        prior_shares=prior_shares,
        observed=seen.sum(),
        scale=noise,
    )

    def row_by_row() -> Blueprint[Censored]:
        panels = pack(*rows, above + seen, opposed=below, response=1.0 * (sides == 0))
        units = np.array([noise**2])
        return Blueprint(Censored, panels=panels, shift=place.shift, basis=place.basis, units=units)

    # With few rows to spare, sigma2 makes a funnel on those coordinates.
    spare = seen.sum() > 2 * prior.coefficients
    return plan(likelihood, prior, weights, settings, plainly=row_by_row if spare else None)
