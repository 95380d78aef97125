"""What logit and probit share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from mcmcfit._engine.settings import Settings
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import Design, Rows
from mcmcfit._inputs.priors import regression_prior, weak_normal
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.rows import RowLikelihood
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._coordinates import standardise, triangle
from mcmcfit.models.regression._fitting import fit, plan
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._separation import require_light_tails, require_overlap
from mcmcfit.results.family import Family
from mcmcfit.results.regression import RegressionFit


def trials_of(rows: Rows) -> Any:
    return responses.counts(rows.columns["trials"]) if "trials" in rows.columns else 1.0


@dataclass(frozen=True)
class Binomial(Family):
    """Successes in a row's trials, under a symmetric link. The mean is a success's probability."""

    # The change in eta that matters about as much as a unit of log odds.
    unit: ClassVar[float] = 1.0

    def log_chance(self, eta: Array) -> Array:
        raise NotImplementedError

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        chance = self.mean(eta, parameters, rows)
        if "trials" not in rows.columns:
            return (rng.random(eta.shape) < chance).astype(float)
        return rng.binomial(trials_of(rows).astype(int), chance).astype(float)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        assert rows.y is not None
        if "trials" not in rows.columns:
            return self.log_chance(eta * (2 * rows.y - 1))
        failures = trials_of(rows) - rows.y
        ways = -scipy.special.betaln(rows.y + 1, failures + 1) - np.log1p(rows.y + failures)
        return ways + rows.y * self.log_chance(eta) + failures * self.log_chance(-eta)


def fit_binomial(
    model: str,
    family: Binomial,
    likelihood: type[RowLikelihood],
    design: Design,
    priors: tuple[Any, Any, Any],
    settings: Settings,
) -> RegressionFit:
    """`priors` is the call's b0, B0 and prior."""
    rows = design.rows
    y, notes = responses.successes(design.response, rows.columns.get("trials"))
    weights = rows.weights * trials_of(rows) if "trials" in rows.columns else rows.weights
    won = y if (rows.weights == 1).all() else rows.weights * y
    level = -np.average(rows.offset, weights=rows.weights)
    prior = regression_prior(
        design.names, *priors, lambda: weak_normal(rows.x, weights, unit=family.unit, level=level)
    )
    # One step of Newton's method from eta = 0 is a regression on this.
    working = 4 * family.unit * (y / np.maximum(trials_of(rows), 1) - 0.5) - rows.offset
    place = standardise(triangle(rows.x, working, weights), weights.sum(), prior)
    del working
    panels = pack(
        rows.x, place.basis, rows.x @ place.shift + rows.offset, won, opposed=weights - won
    )

    def signs() -> Array:
        return np.where(weights > 0, 1.0 * (won > 0) - (won < weights), np.nan)

    def require_proper() -> None:
        require_overlap(rows.x, signs(), place.basis, prior, "predict some outcomes perfectly")

    require_light_tails(rows.x, signs, place.basis, prior)
    blueprint = Blueprint(likelihood, panels=panels, shift=place.shift, basis=place.basis)
    planned = plan(blueprint, prior, weights, settings, require_proper)
    return fit(model, design, y, family, prior, planned, settings, notes)
