"""A likelihood learnt from simulations, where one for every proposal would take too long.

The gradient of log Z is the mean of the statistics. So they are simulated at draws from the
posterior so far, a surface is fitted to them, and that gives the next draws. Fitted over the
posterior itself, a surface too plain for the truth still gets its mean and spread nearly right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import lower_root
from mcmcfit._engine.settings import Settings
from mcmcfit._inputs.priors import Prior
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._fitting import Plan
from mcmcfit.models.spatial._pilots import Survey, Walker, side_by_side
from mcmcfit.models.spatial._pseudolikelihood import plan_density
from mcmcfit.models.spatial._ridges import Surface, fit_surface

# A visit to a point lasts this many relaxation times, and is averaged once it has settled.
SETTLING, DWELLING = 2.5, 6
WANTED_ERROR = 0.03  # of each posterior mean, in its sds: that of 1,000 independent draws
MOST_ROUNDS = 10
MOST_STRAYS = 0.1


@dataclass(frozen=True)
class Learnt:
    """A surface, its Monte Carlo error, and the share of its posterior where the chain ran away."""

    surface: Surface
    error: float
    strays: float

    def plan(self, prior: Prior, settings: Settings) -> Plan:
        return _plan(self.surface, prior, settings)

    @property
    def note(self) -> str:
        return (
            "Approximate: the likelihood is a surrogate fitted to simulations, whose own Monte "
            f"Carlo error is about {self.error:.1g} posterior sds."
        ) + (
            f" In {self.strays:.0%} of the posterior they ran away to another phase; the fit "
            "describes the phase that the data are in."
        ) * (self.strays >= 0.01)


def learn_likelihood(
    walkers: Sequence[Walker],
    pilot: Survey,
    observed: Array,
    prior: Prior,
    root: Array,
    rng: Generator,
) -> Learnt | None:
    """None if the posterior does not settle, or the chain runs away in too much of it.

    The walkers have made the `pilot`, near the mode, and `root` is about the posterior's scale.
    """
    dim = len(observed)
    errors = (pilot.draws - observed) @ root
    curvature = np.atleast_2d(np.cov(errors.T)) + 0.05 * np.eye(dim)
    surface = Surface.quadratic(pilot.theta, root, errors.mean(0), curvature)
    posterior = _Posterior.of(surface, prior, rng)
    thetas, means = np.empty((2, 0, dim))
    count = least = 32 + 4 * dim
    for _ in range(MOST_ROUNDS):
        tour = _Tour(observed, posterior, pilot.time)
        points = rng.permutation(posterior.draws)[: len(walkers) * math.ceil(count / len(walkers))]
        visits = np.vstack(side_by_side(walkers, tour.visit, np.split(points, len(walkers))))
        strays = float((visits[:, 0] != points).any(1).mean())
        visits = visits[~np.isnan(visits).any((1, 2))]
        near = posterior.distances(thetas) < posterior.far
        thetas, means = (np.vstack([a[near], visits[:, k]]) for k, a in enumerate((thetas, means)))
        if len(thetas) < least / 2:
            return None
        # Up a wall the noise is as large as the gradient.
        weights = 1 / (tour.surprise(means) / posterior.far).clip(1)
        surface, residuals = fit_surface(thetas, means - observed, weights)
        posterior = _Posterior.of(surface, prior, rng)
        error, spare = posterior.error(residuals * weights[:, None]), len(thetas) - dim
        # In the surface's own units, the points that it was fitted to have squared lengths of dim.
        spread = (surface.standardise(posterior.draws) ** 2).sum(1).mean()
        covered = spread < (1.15 * dim + 0.5) * len(thetas) / spare
        if covered and len(thetas) > least and (error < WANTED_ERROR or len(thetas) > 12 * least):
            if strays <= MOST_STRAYS:
                return Learnt(surface, error, strays)
            if len(thetas) > 4 * least:
                break
        lacking = spare * (1.1 * (error / WANTED_ERROR) ** 2 - 1) if covered else 0
        count = int(np.clip(lacking, least / 2, min(2 * len(thetas), 4 * least)))
    return Learnt(surface, error, strays) if covered and strays <= MOST_STRAYS else None


def _plan(surface: Surface, prior: Prior, settings: Settings) -> Plan:
    return plan_density(
        surface.likelihood, prior, surface.basis.size + surface.rates.size, settings
    )


@dataclass(frozen=True)
class _Posterior:
    """Draws under a surface, with their mean and the root of their covariance."""

    draws: Array
    mean: Array
    root: Array

    @classmethod
    def of(cls, surface: Surface, prior: Prior, rng: Generator) -> "_Posterior":
        recipe, [state] = _plan(surface, prior, Settings(chains=1, seed=rng))
        draws, burnin = np.empty((2000, len(prior.names))), recipe.burnin
        kernel = recipe.kernel.build(state)
        kernel.advance(rng.bit_generator, draws, until=burnin + len(draws), burnin=burnin)
        mean = draws.mean(0)
        return cls(draws, mean, lower_root((draws - mean).T) / math.sqrt(len(draws)))

    @property
    def far(self) -> float:
        """A squared distance, in sds, that is hardly ever reached."""
        return 20 + 5 * len(self.mean)

    def distances(self, thetas: Array) -> Array:
        return (np.linalg.solve(self.root, (thetas - self.mean).T) ** 2).sum(0)

    def error(self, residuals: Array) -> float:
        """Of the worst parameter's mean, in sds. Other combinations may be a little worse."""
        scaled = residuals @ self.root / (len(residuals) - len(self.mean) / 2 - 1)
        own = np.linalg.norm(scaled @ self.root.T, axis=0) / np.linalg.norm(self.root, axis=1)
        return float(max(own.max(), np.linalg.norm(scaled, 2) / 2.5))


@dataclass(frozen=True)
class _Tour:
    """Visits to points of a posterior, by chains with that relaxation `time`."""

    observed: Array
    posterior: _Posterior
    time: float

    def surprise(self, statistics: Array) -> Array:
        return (((statistics - self.observed) @ self.posterior.root) ** 2).sum(-1)

    def visit(self, walker: Walker, points: Array) -> Array:
        """(point, 2, dim): each point and its mean statistics.

        Where the chain runs away it tries nearer the centre, and in the end leaves NaN.
        """
        centre, visits = self.posterior.mean, np.full((len(points), 2, points.shape[1]), np.nan)
        for point, row in zip(points, visits, strict=True):
            for shrinkage in (0, 0.3, 0.6):
                theta, before = point + shrinkage * (centre - point), walker.snapshot()
                mean = self._mean(walker, theta)
                if mean is None or self.surprise(mean) > self.posterior.far / 2:
                    walker.restore(before)
                if mean is not None:
                    row[:] = theta, mean
                    break
        return visits

    def _mean(self, walker: Walker, theta: Array) -> Array | None:
        steps, rows = math.ceil(self.time / 4), []
        settling = math.ceil(SETTLING * self.time / steps)
        for _ in range(settling + math.ceil(DWELLING * self.time / steps)):
            row = walker.step(theta, steps)
            if row is None or self.surprise(row) > 25 * self.posterior.far:
                return None
            rows.append(row)
        return np.mean(rows[settling:], axis=0)
