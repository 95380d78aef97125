"""A convex function fitted to noisy values of its gradient: a quadratic plus ridges.

A ridge is height * log(1 + exp(rate @ z + offset)). That is just what a binomial count or a second
phase adds to log Z, so it can be a slight skew, or a wall.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from mcmcfit._engine.modes import lower_root
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.surrogate import Surrogate
from mcmcfit._types import Array

# Shapes of ridge, as (steepness, foot) in sds of the points: a few to choose a direction, and more.
FEW_SHAPES = np.array([(0.5, 3), (2, 2), (6, 1.5)])
SHAPES = np.array([(s, f) for s in np.geomspace(0.15, 12, 20) for f in np.linspace(0, 4, 17)])
SIGNIFICANT = 8  # the chi-square that earns a place for a ridge along a parameter's own axis
SLACK = 0.05  # of curvature, which noise lets the ridges take beyond what there is
LEAST_CURVATURE = 1e-3
REWEIGHTINGS = 3


@dataclass(frozen=True)
class Surface:
    """The arguments of `Surrogate`, whose point z stands for the parameters shift + basis @ z."""

    shift: Array
    basis: Array
    slope: Array
    curvature: Array
    ridges: Array  # rows of (height, offset, *rate)

    @property
    def likelihood(self) -> Blueprint[Surrogate]:
        return Blueprint(Surrogate, **vars(self))

    def variances(self, thetas: Array) -> Array:
        """Roughly, of the gradient's noise: it follows the curvature, which grows up a ridge."""
        heights, offsets, rates = self.ridges[:, 0], self.ridges[:, 1], self.ridges[:, 2:]
        levels = np.linalg.solve(self.basis, (thetas - self.shift).T).T @ rates.T + offsets
        curvatures = heights * (rates**2).sum(1) * scipy.special.expit(levels)
        return 0.5 + curvatures.max(1, initial=0).clip(max=30)


def fit_surface(thetas: Array, gradients: Array) -> tuple[Surface, Array]:
    """By reweighted least squares; also each point's weighted residual, in the gradients' units."""
    variances = np.ones(len(thetas))
    for _ in range(REWEIGHTINGS):
        weights = 1 / variances / (1 / variances).sum()
        surface, residuals = _weighted_fit(thetas, gradients, weights)
        if not len(surface.ridges):
            break
        variances = np.sqrt(variances * surface.variances(thetas))
    return surface, residuals * np.sqrt(len(weights) * weights)[:, None]


def _weighted_fit(thetas: Array, gradients: Array, weights: Array) -> tuple[Surface, Array]:
    shift, dim = weights @ thetas, thetas.shape[1]
    basis = lower_root((thetas - shift).T * np.sqrt(weights))
    points = np.linalg.solve(basis, (thetas - shift).T).T
    pursuit = _Pursuit(points, weights, _unit(np.vstack([basis, -basis])), gradients @ basis)
    # A ridge is chosen among those found before it, so each then gets a second look.
    for _ in range(2):
        while len(pursuit.ridges) < 3 * dim and pursuit.add_ridge():
            pass
        for _ in range(len(pursuit.ridges)):
            pursuit.left += pursuit.gradients_of(pursuit.ridges.pop(0))
            pursuit.add_ridge()
    slope, curvature, residuals = pursuit.quadratic()
    values, vectors = np.linalg.eigh(curvature)
    curvature = vectors * values.clip(LEAST_CURVATURE) @ vectors.T
    surface = Surface(shift, basis, slope, curvature, np.reshape(pursuit.ridges, (-1, dim + 2)))
    return surface, np.linalg.solve(basis.T, residuals.T).T


class _Candidate(NamedTuple):
    score: float
    direction: Array
    ridge: Array


class _Pursuit:
    """Takes ridges, one at a time, out of the gradients at points of mean 0 and covariance I."""

    def __init__(self, points: Array, weights: Array, axes: Array, gradients: Array) -> None:
        self.points, self.weights, self.axes, self.left = points, weights, axes, gradients
        self.ridges: list[Array] = []

    def quadratic(self) -> tuple[Array, Array, Array]:
        """The slope and curvature that best fit what the ridges leave, and the residuals."""
        slope, products = self.weights @ self.left, self.points.T * self.weights @ self.left
        curvature = (products + products.T) / 2
        return slope, curvature, self.left - slope - self.points @ curvature

    def gradients_of(self, ridge: Array) -> Array:
        return ridge[0] * np.outer(
            scipy.special.expit(self.points @ ridge[2:] + ridge[1]), ridge[2:]
        )

    def add_ridge(self) -> bool:
        """Take the most telling ridge, if any beats the noise."""
        _, curvature, residuals = self.quadratic()
        own, searched = (
            self._best(
                self._best(directions, FEW_SHAPES, curvature, residuals).direction[None],
                SHAPES,
                curvature,
                residuals,
            )
            for directions in (self.axes, self._most_skewed(residuals))
        )
        # A direction that was searched for must do better, since noise has a best direction too.
        searched = searched._replace(score=searched.score - 2.5 * len(curvature))
        best = own if own.score > searched.score else searched
        if best.score > SIGNIFICANT:
            self.ridges.append(best.ridge)
            self.left -= self.gradients_of(best.ridge)
        return best.score > SIGNIFICANT

    def _best(
        self, directions: Array, shapes: Array, curvature: Array, residuals: Array
    ) -> _Candidate:
        """Of all shapes in all directions, at heights that leave the quadratic convex."""
        (count, dim), weights = self.points.shape, self.weights
        steepness, offsets = shapes[:, 0], -shapes.prod(1) - 2
        along, misfits = directions @ self.points.T, directions @ residuals.T
        rises = scipy.special.expit(steepness[:, None, None] * along + offsets[:, None, None])
        moments = rises * weights @ self.points  # (shape, direction, coordinate)
        bends = (moments * directions).sum(-1).clip(1e-100)
        # The squared length of each ridge's gradient, less what a quadratic can do as well.
        squares = rises**2 @ weights
        lengths = squares - (rises @ weights) ** 2 - ((moments**2).sum(-1) + bends**2) / 2
        lengths, overlaps = lengths.clip(1e-6 * squares + 1e-9), rises * misfits @ weights
        values, vectors = np.linalg.eigh(curvature)
        room = 1 / ((directions @ vectors) ** 2 @ (1 / (values + SLACK).clip(1e-9)))
        sizes = (overlaps / lengths).clip(0, room / bends)
        noise = misfits**2 @ weights / max(count - dim, 1) + 1e-12
        scores = sizes * (2 * overlaps - sizes * lengths) / noise
        k, j = np.unravel_index(scores.argmax(), scores.shape)
        ridge = np.array([sizes[k, j] / steepness[k], offsets[k], *steepness[k] * directions[j]])
        return _Candidate(float(scores[k, j]), directions[j], ridge)

    def _most_skewed(self, residuals: Array) -> Array:
        """From each axis, the power method's direction of greatest third derivative."""
        directions = self.axes
        for _ in range(12):
            along = directions @ self.points.T
            weighted = along * self.weights
            pulls = weighted * along @ residuals
            pulls += 2 * weighted * (directions @ residuals.T) @ self.points
            directions = _unit(1.01 * directions + _unit(pulls))
        return directions


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
