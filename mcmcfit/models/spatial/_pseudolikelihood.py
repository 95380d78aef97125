"""The logistic regression of each site or tie on the rest: Besag's (1975) pseudolikelihood."""

from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import Mode, climb, lower_root
from mcmcfit._engine.settings import Settings
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._kernels.logit import Logit
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._types import Array
from mcmcfit.models.regression._coordinates import standardise, triangle
from mcmcfit.models.regression._fitting import Plan, plan
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._separation import require_overlap
from mcmcfit.models.regression._starts import first_point, walls_of


def plan_density(
    likelihood: Blueprint[Likelihood], prior: Prior, cost: float, settings: Settings
) -> Plan:
    """For a likelihood that can be computed, in about `cost` multiplications."""
    rows = np.broadcast_to(1.0, int(cost) // len(prior.names) + 1)
    return plan(likelihood, prior, rows, settings)


@dataclass(frozen=True)
class Pseudolikelihood:
    """The likelihood, and the normal approximation to its posterior in the parameters' units."""

    likelihood: Blueprint[Likelihood]
    mode: Mode


def logistic(
    x: Array, y: Array, weights: Array, offset: Array, prior: Prior, settings: Settings
) -> Pseudolikelihood:
    """Refuses separation, without which the true likelihood's posterior is proper too."""
    place = standardise(triangle(x, 4 * (y - 0.5) - offset, weights), weights.sum(), prior)
    won = weights * y
    panels = pack(x, place.basis, x @ place.shift + offset, won, opposed=weights - won)
    likelihood = Blueprint(Logit, panels=panels, shift=place.shift, basis=place.basis)
    target = Blueprint(Posterior, likelihood=likelihood, prior=prior.density).build()
    walls = walls_of(target, prior)
    with np.errstate(all="ignore"):
        mode = climb(target, first_point(target, prior, walls, settings), walls)
    if not mode.least_curvature > 1e-4 * weights.sum():
        require_overlap(x, 2.0 * y - 1, place.basis, prior, "predict some outcomes perfectly")
    root = lower_root(place.basis @ mode.root)
    return Pseudolikelihood(
        likelihood, Mode(target.parameters(mode.point)[0], root, mode.least_curvature)
    )
