"""The mode of an exponential family's posterior, by matching simulated statistics to the data's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import lower_root
from mcmcfit._inputs.priors import Prior
from mcmcfit._types import Array

LEAST_CURVATURE = 0.04  # so that one round widens the normal at most five times


@dataclass(frozen=True)
class Match:
    """A normal approximation to the posterior near `theta`, with covariance root @ root.T."""

    theta: Array
    root: Array
    gradient: Array
    sized: bool  # the simulations and the prior set every direction's scale

    @property
    def pull(self) -> Array:
        """Newton's step, in posterior sds."""
        return self.root.T @ self.gradient

    @property
    def found(self) -> bool:
        return self.sized and bool(np.linalg.norm(self.pull) < 0.6)


def pilot_size(dim: int) -> int:
    return max(250, 40 * dim)


def limits(prior: Prior) -> Array:
    """Each parameter's lower bound, and then its upper one."""
    bounds = np.full((2, len(prior.names)), [[-np.inf], [np.inf]])
    for name, marginal in prior.marginals.items():
        bounds[:, prior.names.index(name)] = marginal.lower, marginal.upper
    return bounds


def normal_near(theta: Array, errors: Array, prior: Prior, scale: Array) -> Match:
    """From rows of the observed statistics less simulated ones, and a guess at the root."""
    errors = errors @ scale
    slope, curvature = _derivatives(prior.density.build().log_density, theta, scale)
    # As in `climb`, the distance to each bound multiplies the density.
    for gaps in theta - limits(prior):
        repulsion = scale / gaps[:, None]
        slope, curvature = slope + repulsion.sum(0), curvature + repulsion.T @ repulsion
    values, vectors = np.linalg.eigh(curvature + np.atleast_2d(np.cov(errors.T)))
    root = lower_root(scale @ vectors / np.sqrt(np.maximum(values, LEAST_CURVATURE)))
    gradient = np.linalg.solve(scale.T, errors.mean(0) + slope)
    return Match(theta, root, gradient, bool(values[0] > LEAST_CURVATURE))


def match_moments(
    sample: Callable[[Array], Array | None],
    observed: Array,
    prior: Prior,
    theta: Array,
    root: Array,
    rounds: int = 50,
) -> Match | None:
    """Newton's method for the mode within a trust region, or as far as it got in `rounds`.

    The log likelihood's gradient is the observed statistics less their mean, and its curvature is
    their covariance. `sample(theta)` gives rows of them, or None if the simulation ran away; the
    result is None if it does so at the start. `root` is a first guess at the posterior's scale.
    """
    density = prior.density.build()

    def approximate(at: Array, scale: Array) -> Match | None:
        draws = sample(at)
        return None if draws is None else normal_near(at, observed - draws, prior, scale)

    here, radius = approximate(theta, root), 2.0
    for _ in range(rounds):
        if here is None or here.found or radius < 0.01:
            break
        distance = float(np.linalg.norm(here.pull)) + 1e-300
        length = min(radius, distance)
        move = here.root @ here.pull * (length / distance)
        there = None
        if density.log_density(here.theta + 1.1 * move)[0] > -np.inf:
            there = approximate(here.theta + move, here.root)
        # The log posterior is concave, so a steeper slope backwards means an overshoot.
        if there is None or there.gradient @ move < -here.gradient @ move - 0.3 * length:
            radius = length / 2
        else:
            here, radius = there, max(radius, 1.7 * length)
    return here


def _derivatives(
    log_density: Callable[[Array], Array], at: Array, scale: Array
) -> tuple[Array, Array]:
    """Slope and curvature along the columns of `scale`, each 0 where an edge is too near."""
    step = 0.01
    steps = step * scale.T

    def slopes(point: Array) -> Array:
        return (log_density(point + steps) - log_density(point - steps)) / (2 * step)

    with np.errstate(invalid="ignore"):
        slope = slopes(at)
        curvature = np.array([slopes(at - move) - slopes(at + move) for move in steps]) / (2 * step)
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
    return np.nan_to_num(slope, posinf=0, neginf=0), vectors * values.clip(0) @ vectors.T
