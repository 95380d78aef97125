"""Slopes, curvatures and widths of a log density that can only be evaluated."""

import itertools
from collections.abc import Callable

import numpy as np

from mcmcfit._types import Array

# The log density of each row of points.
LogDensity = Callable[[Array], Array]

# Steps, in units of a frame whose axes are about one standard deviation long.
SLOPE_STEP = 1e-4
CURVATURE_STEP = 1e-2
# A density that has not fallen this many first guesses away is taken never to fall.
ENDLESS = 1e30


class Differenced:
    """The density at origin + frame @ point, as a `Surface` with differences for derivatives."""

    def __init__(self, density: LogDensity, origin: Array, frame: Array) -> None:
        self.density, self.origin, self.frame = density, origin, frame
        self.axes = np.eye(frame.shape[1])

    def place(self, points: Array) -> Array:
        return self.origin + points @ self.frame.T

    def log_density(self, points: Array) -> Array:
        return self.density(self.place(np.atleast_2d(points)))

    def gradient_at(self, point: Array) -> Array:
        """Beside an edge of the support, only the part that leads inward."""
        steps = SLOPE_STEP * self.axes
        above, below = self.log_density(point + np.vstack([steps, -steps])).reshape(2, -1)
        if np.isfinite(above - below).all():
            return (above - below) / (2 * SLOPE_STEP)
        level = self.log_density(point)[0]
        inward = np.maximum(above - level, 0) - np.maximum(below - level, 0)
        return np.where(np.isfinite(above - below), (above - below) / 2, inward) / SLOPE_STEP

    def bends(self, point: Array, directions: Array) -> Array:
        """The second derivative along each row. Not finite beside an edge of the support."""
        steps = CURVATURE_STEP * directions
        heights = self.log_density(point + np.vstack([0 * point, steps, -steps]))
        return (heights[1:] - heights[0]).reshape(2, -1).sum(0) / CURVATURE_STEP**2

    def hessian_at(self, point: Array) -> Array:
        own, mixed = self.bends(point, self.axes), np.zeros_like(self.axes)
        i, j = np.tril_indices(len(own), -1)
        for first in range(0, len(i), 512):
            rows, columns = i[first : first + 512], j[first : first + 512]
            both = self.bends(point, self.axes[rows] + self.axes[columns])
            mixed[rows, columns] = (both - own[rows] - own[columns]) / 2
        return mixed + mixed.T + np.diag(own)


class Secant(Differenced):
    """Its Hessian is Powell's damped BFGS estimate from the gradients so far, and costs nothing."""

    def __init__(self, density: LogDensity, origin: Array, frame: Array) -> None:
        super().__init__(density, origin, frame)
        self.stiffness = self.axes.copy()
        self.last: tuple[Array, Array] | None = None

    def gradient_at(self, point: Array) -> Array:
        gradient = np.clip(super().gradient_at(point), -1e100, 1e100)
        if self.last is not None:
            step, change = point - self.last[0], self.last[1] - gradient
            foreseen = self.stiffness @ step
            bend, seen = step @ foreseen, step @ change
            if seen < 0.2 * bend:
                change = foreseen + 0.8 * bend / (bend - seen) * (change - foreseen)
            update = np.outer(change, change / (step @ change)) - np.outer(
                foreseen, foreseen / bend
            )
            self.stiffness += update if np.isfinite(update).all() else 0
        self.last = point, gradient
        return gradient

    def hessian_at(self, point: Array) -> Array:
        return -self.stiffness


def reach(
    density: LogDensity, point: Array, directions: Array, drop: float = 1, halvings: int = 3
) -> Array:
    """The multiple of each row of `directions` at which the log density has fallen by `drop`.

    It is the last multiple found that is above that level: 0 on an edge, inf if it never falls.
    Unlike a Hessian, this means something at an edge, a kink or a plateau.
    """
    floor = density(point[None])[0] - drop
    inside, outside = np.zeros(len(directions)), np.full(len(directions), np.inf)

    def probe(rows: Array, multiples: Array) -> None:
        high = density(point + multiples[:, None] * directions[rows]) > floor
        inside[rows[high]], outside[rows[~high]] = multiples[high], multiples[~high]

    probe(np.arange(len(directions)), np.ones(len(directions)))
    for factor in 4.0 ** np.arange(1, 11):  # their product passes ENDLESS
        rows = np.flatnonzero((inside == 0) | (outside == np.inf))
        if len(rows):
            probe(rows, np.where(inside > 0, inside * factor, outside / factor)[rows])
    for _ in range(5 + halvings):
        wide = outside > inside * 4 ** (0.5**halvings) * (1 + 1e-15)
        rows = np.flatnonzero(wide & (inside > 0) & (outside < np.inf))
        if len(rows):
            probe(rows, np.sqrt(inside[rows] * outside[rows]))
    return np.where(inside > ENDLESS, np.inf, inside)


def find_bounds(density: LogDensity, points: Array, within: float) -> Array | None:
    """Each coordinate's (lower, upper) edge of the support; None if no edge was found.

    An edge counts if it is `within` so many standard deviations of the mean of `points`, which are
    typical ones, and is in the same place for all of them.
    """
    centre, spread = points.mean(0), points.std(0)
    bounds = np.tile([-np.inf, np.inf], (len(centre), 1))

    def allowed(rows: Array, j: int, value: float) -> Array:
        return density(np.where(np.arange(len(centre)) == j, value, rows)) > -np.inf

    for j, side in itertools.product(range(len(centre)), (-1, 1)):
        inside, far = points[0, j], centre[j] + side * within * spread[j]
        if not spread[j] > 0 or allowed(points[:1], j, far)[0]:
            continue
        edge = far
        for _ in range(55):
            middle = (inside + edge) / 2
            inside, edge = (middle, edge) if allowed(points[:1], j, middle)[0] else (inside, middle)
        edge = round(edge, 11 - int(np.log10(spread[j]))) + 0.0  # most are round numbers
        margin = 1e-6 * side * spread[j]
        beyond = any(allowed(points, j, x).any() for x in (edge + margin, (edge + far) / 2, far))
        if not beyond and allowed(points, j, edge - margin).mean() > 0.5:
            bounds[j, (side + 1) // 2] = edge
    return bounds if np.isfinite(bounds).any() else None
