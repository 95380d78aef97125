"""log Z(beta) of a Potts lattice: by recursion or reduced dependence, and as a table."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.normaliser import Tabulated, Transfer
from mcmcfit._types import Array
from mcmcfit.models.spatial.lattices._field import Field

MOST_STATES = 1 << 24
NEGLIGIBLE = 30  # a fall in log density beyond which no draw will ever be made


@dataclass(frozen=True)
class Strips:
    """The recursions whose log constants, times their powers, sum to a lattice's.

    They run down the lattice once it is cropped and turned to be tall.
    """

    crop: tuple[slice, ...]
    turned: bool
    present: Array
    q: int
    width: int
    uniform: bool  # all strips of one width are alike

    @classmethod
    def of(cls, field: Field, width: int | None = None) -> "Strips":
        """The whole lattice as one strip, or with `width` overlapping ones (Friel et al. 2009)."""
        present = field.layout.present
        used = np.flatnonzero(present.any(1)), np.flatnonzero(present.any(0))
        crop = tuple(slice(places[0], places[-1] + 1) for places in used)
        present = present[crop]
        turned = present.shape[1] > present.shape[0]
        width = min(*present.shape, width or present.size)
        uniform = bool(present.all()) and field.values is None and field.design is None
        return cls(crop, turned, present.T if turned else present, field.q, width, uniform)

    @classmethod
    def reduced(cls, field: Field, width: Any, budget: float) -> "Strips":
        """Strips of the given `width`, or else the widest whose cost is within the budget."""
        if width is not None:
            return cls.of(field, whole_number("width", width, 2))
        options = (cls.of(field, width) for width in range(16, 2, -1))
        return next((one for one in options if one.cost <= budget), cls.of(field, 2))

    @property
    def exact(self) -> bool:
        return bool(self.width == self.present.shape[1])

    @property
    def rows(self) -> Array:
        """(first column, width, power) of each strip. The overlaps are divided out."""
        width, count = self.width, self.present.shape[1] - self.width + 1
        if self.uniform and count > 1:
            return np.array([(0, width, count), (0, width - 1, 1 - count)])
        overlaps = [(first, width - 1, -1) for first in range(1, count)]
        return np.array([(first, width, 1) for first in range(count)] + overlaps)

    @property
    def cost(self) -> float:
        """Multiplications for one value of log Z."""
        if self.width * math.log(self.q) > math.log(MOST_STATES) + 1e-9:
            return math.inf
        widths = self.rows[:, 1]
        return float(len(self.present) * widths @ (float(self.q) ** (widths + 1) + 100))

    def require_affordable(self, most: float, instead: str) -> None:
        if self.cost > most:
            raise InputError(
                f"The recursion is too wide to run: a width of {self.width} sites takes "
                f"{self.q}^{self.width} weights at each of {self.present.size:,} sites. {instead}"
            )

    def arrange(self, grids: Array) -> Array:
        """(..., row, column) values, as the recursion reads them."""
        cropped = grids[..., self.crop[0], self.crop[1]]
        return np.ascontiguousarray(cropped.swapaxes(-1, -2) if self.turned else cropped)

    @property
    def transfer(self) -> Blueprint[Transfer]:
        return Blueprint(Transfer, present=self.present, q=self.q, strips=self.rows)


@dataclass(frozen=True)
class Table:
    """log Z, up to a constant, and its slope: the mean number of equal pairs."""

    knots: Array
    values: Array
    slopes: Array

    @classmethod
    def from_slopes(cls, knots: Array, slopes: Array) -> "Table":
        areas = np.diff(knots) * (slopes[1:] + slopes[:-1]) / 2
        return cls(knots, np.append(0, np.cumsum(areas)), slopes)

    def blueprint(
        self, observed: float = 0, centre: float = 0, unit: float = 1
    ) -> Blueprint[Tabulated]:
        return Blueprint(Tabulated, **vars(self), observed=observed, centre=centre, unit=unit)

    def moments(self, observed: float) -> tuple[float, float]:
        """The mean and sd of beta given that many equal pairs, under a flat prior on the knots."""
        target, low, high = self.blueprint(observed).build(), self.knots[0], self.knots[-1]
        for _ in range(20):
            grid = np.linspace(low, high, 129)
            logs = target.log_density(grid)
            low, high = _support(grid, logs)
            if high - low > (grid[-1] - grid[0]) / 3:
                break
        weights = np.exp(logs - logs.max())
        mean = np.average(grid, weights=weights)
        return float(mean), math.sqrt(np.average((grid - mean) ** 2, weights=weights))


def _support(grid: Array, logs: Array) -> tuple[float, float]:
    """The part of the grid outside which a concave log density is negligible."""
    inside = np.flatnonzero(logs > logs.max() - NEGLIGIBLE)
    return grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)]


def interpolate(
    log_z: Callable[[float], float],
    low: float,
    high: float,
    observed: float | None = None,
    tolerance: float = 1e-6,
) -> Table:
    """A table of a smooth function from few values; if `observed`, just where beta can then be."""
    known = functools.cache(log_z)

    def at_nodes(degree: int) -> tuple[Array, Array]:
        nodes = low + (high - low) * np.sin(np.arange(degree + 1) / degree * np.pi / 2) ** 2
        return nodes, np.array([known(node) for node in nodes])

    for _ in range(20 if observed is not None else 0):
        nodes, values = at_nodes(8)
        span = _support(nodes, observed * nodes - values)
        if span[1] - span[0] > 0.7 * (high - low):
            break
        low, high = span
    for degree in (2**power for power in range(3, 10)):
        nodes, values = at_nodes(degree)
        series = Chebyshev.fit(nodes, values - values[0], degree)
        if np.abs(series.coef[-2:]).max() < tolerance + 1e-13 * abs(values).max():
            break
    knots = np.linspace(low, high, 16 * degree + 1)
    return Table(knots, series(knots), series.deriv()(knots))
