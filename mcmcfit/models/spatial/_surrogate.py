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
MOST_STRAYS = 0.15
MOST_SPREAD = 1e4  # of a posterior beyond its points, past which it is no guide to the next ones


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
    surface = Surface(pilot.theta, root, errors.mean(0), curvature, np.zeros((0, dim + 2)))
    posterior = _Posterior.of(surface, prior, rng)
    thetas, gradients = np.empty((2, 0, dim))
    count = least = 32 + 4 * dim
    for _ in range(MOST_ROUNDS):
        shares = rng.choice(posterior.draws, (len(walkers), math.ceil(count / len(walkers))), False)
        tour = _Tour(observed, posterior, pilot.time)
        found, lost = map(
            np.concatenate, zip(*side_by_side(walkers, tour.visit, shares), strict=True)
        )
        near = posterior.distances(thetas) < posterior.far
        thetas, gradients = np.vstack([thetas[near], *shares]), np.vstack([gradients[near], found])
        surface, residuals = fit_surface(thetas, gradients)
        posterior = _Posterior.of(surface, prior, rng)
        learnt = Learnt(surface, posterior.error(residuals), float(lost.mean()))
        # The points themselves average dim by this measure.
        spread = _Posterior.like(thetas).distances(posterior.draws).mean()
        spread /= (1.3 * dim + 0.3) * len(thetas) / (len(thetas) - dim)
        if not spread < MOST_SPREAD:
            break
        covered = spread < 1 and learnt.strays <= MOST_STRAYS
        if not covered:
            count = least
        elif len(thetas) > least and (learnt.error < WANTED_ERROR or len(thetas) > 10 * least):
            break
        else:
            lacking = (len(thetas) - dim) * ((learnt.error / WANTED_ERROR) ** 2 - 0.9)
            count = int(np.clip(lacking, least / 2, min(2 * len(thetas), 4 * least)))
    return learnt if spread < 1.5 and learnt.strays <= MOST_STRAYS else None


def _plan(surface: Surface, prior: Prior, settings: Settings) -> Plan:
    return plan_density(
        surface.likelihood, prior, surface.basis.size + surface.ridges.size, settings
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
        return cls.like(draws)

    @classmethod
    def like(cls, draws: Array) -> "_Posterior":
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

    def visit(self, walker: Walker, points: Array) -> tuple[Array, Array]:
        """The gradient of minus the log likelihood at each point, and whether the chain was lost.

        A cliff becomes a slope so steep that the posterior barely climbs it.
        """
        gradients, lost = np.empty_like(points), np.zeros(len(points), bool)
        steepest = 3 * self.posterior.far
        for i, theta in enumerate(points):
            before = walker.snapshot()
            mean = self._mean(walker, theta)
            surprise = self.surprise(mean)
            lost[i], gradients[i] = walker.lost, mean - self.observed
            if walker.lost or (surprise > steepest and not walker.tethered):
                gradients[i] *= math.sqrt(steepest / surprise)
            if walker.tethered or walker.lost or surprise > self.posterior.far / 2:
                walker.restore(before)
        return gradients, lost

    def _mean(self, walker: Walker, theta: Array) -> Array:
        steps, rows = math.ceil(self.time / 4), []
        settling = math.ceil(SETTLING * self.time / steps)
        for _ in range(settling + math.ceil(DWELLING * self.time / steps)):
            rows.append(walker.step(theta, steps))
            if walker.lost:
                return rows[-1]
        return np.mean(rows[settling:], axis=0)
