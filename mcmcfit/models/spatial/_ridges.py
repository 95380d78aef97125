"""A convex function fitted to noisy values of its gradient: a quadratic plus exponential ridges.

A ridge is height * exp(rate @ z). It is just what a Poisson count adds to log Z, so it can be a
slight skew or, for a statistic whose count is near 0, a wall.
"""

from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import lower_root
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.surrogate import Surrogate
from mcmcfit._types import Array

STEEPNESS = np.geomspace(0.1, 8, 18)  # of a ridge, in each sd of the points
SIGNIFICANT = 8  # the chi-square that earns a place for a ridge along a parameter's own axis
SLACK = 0.05  # of curvature, which noise lets the ridges take beyond what there is
LEAST_CURVATURE = 1e-3


@dataclass(frozen=True)
class Surface:
    """The arguments of `Surrogate`, whose point z stands for the parameters shift + basis @ z."""

    shift: Array
    basis: Array
    slope: Array
    curvature: Array
    heights: Array
    rates: Array

    @classmethod
    def quadratic(cls, shift: Array, basis: Array, slope: Array, curvature: Array) -> "Surface":
        return cls(shift, basis, slope, curvature, np.zeros(0), np.zeros((0, len(shift))))

    @property
    def likelihood(self) -> Blueprint[Surrogate]:
        return Blueprint(Surrogate, **vars(self))

    def standardise(self, thetas: Array) -> Array:
        return np.linalg.solve(self.basis, (thetas - self.shift).T).T


def fit_surface(thetas: Array, gradients: Array, weights: Array) -> tuple[Surface, Array]:
    """By weighted least squares; also the residuals, in the gradients' units."""
    weights = weights / weights.sum()
    shift, dim = weights @ thetas, thetas.shape[1]
    basis = lower_root((thetas - shift).T * np.sqrt(weights))
    points = np.linalg.solve(basis, (thetas - shift).T).T
    axes = basis / np.linalg.norm(basis, axis=1, keepdims=True)
    pursuit = _Pursuit(points, weights, np.vstack([axes, -axes]), gradients @ basis)
    # A ridge is chosen among those found before it, so each then gets a second look.
    for _ in range(2):
        while len(pursuit.ridges) < 3 * dim and pursuit.add_ridge():
            pass
        for _ in range(len(pursuit.ridges)):
            pursuit.take(*pursuit.ridges.pop(0), sign=-1)
            pursuit.add_ridge()
    slope, curvature, residuals = pursuit.quadratic()
    values, vectors = np.linalg.eigh(curvature)
    curvature = vectors * values.clip(LEAST_CURVATURE) @ vectors.T
    heights = np.array([height for height, _ in pursuit.ridges])
    rates = np.reshape([rate for _, rate in pursuit.ridges], (-1, dim))
    surface = Surface(shift, basis, slope, curvature, heights, rates)
    return surface, np.linalg.solve(basis.T, residuals.T).T


class _Pursuit:
    """Takes ridges, one at a time, out of the gradients at points of mean 0 and covariance I."""

    def __init__(self, points: Array, weights: Array, axes: Array, gradients: Array) -> None:
        self.points, self.weights, self.axes, self.left = points, weights, axes, gradients
        self.ridges: list[tuple[float, Array]] = []

    def quadratic(self) -> tuple[Array, Array, Array]:
        """The slope and curvature that best fit what the ridges leave, and the residuals."""
        slope, products = self.weights @ self.left, self.points.T * self.weights @ self.left
        curvature = (products + products.T) / 2
        return slope, curvature, self.left - slope - self.points @ curvature

    def take(self, height: float, rate: Array, sign: int = 1) -> None:
        self.left = self.left - sign * height * np.outer(np.exp(self.points @ rate), rate)

    def add_ridge(self) -> bool:
        """Take the most telling ridge that leaves the quadratic convex, if any beats the noise."""
        (count, dim), weights = self.points.shape, self.weights
        _, curvature, residuals = self.quadratic()
        directions = np.vstack([self.axes, self._most_skewed(residuals)])
        along, misfits = directions @ self.points.T, directions @ residuals.T
        shapes = np.exp(STEEPNESS[:, None, None] * along)  # (steepness, direction, point)
        moments = shapes * weights @ self.points
        bends = (moments * directions).sum(-1)
        # The squared length of each ridge's gradient, less what a quadratic can do as well.
        lengths = shapes**2 @ weights - (shapes @ weights) ** 2
        lengths = (lengths - ((moments**2).sum(-1) + bends**2) / 2).clip(1e-12)
        overlaps = shapes * misfits @ weights
        values, vectors = np.linalg.eigh(curvature)
        room = 1 / ((directions @ vectors) ** 2 @ (1 / (values + SLACK).clip(1e-9)))
        sizes = (overlaps / lengths).clip(0, room / bends)
        noise = misfits**2 @ weights / max(count - dim, 1) + 1e-12
        # A direction that was searched for must do better, since noise has a best direction too.
        bars = SIGNIFICANT + np.repeat([0, 2.5 * (dim - 1)], len(self.axes))
        scores = sizes * (2 * overlaps - sizes * lengths) / noise - bars
        k, j = np.unravel_index(scores.argmax(), scores.shape)
        if scores[k, j] > 0:
            self.ridges.append((sizes[k, j] / STEEPNESS[k], STEEPNESS[k] * directions[j]))
            self.take(*self.ridges[-1])
        return bool(scores[k, j] > 0)

    def _most_skewed(self, residuals: Array) -> Array:
        """From each axis, the power method's direction of greatest third derivative."""
        directions = self.axes
        for _ in range(12):
            along = directions @ self.points.T
            weighted = along * self.weights
            pulls = weighted * along @ residuals
            pulls += 2 * weighted * (directions @ residuals.T) @ self.points
            directions = 1.01 * directions + _unit(pulls)
            directions = _unit(directions)
        return directions


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
