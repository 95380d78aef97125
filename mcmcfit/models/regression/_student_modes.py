"""Finding the modes that outliers give a Student t regression."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from mcmcfit._inputs.priors import Normal
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.tregress import Student
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._panels import thinned

OUTLYING = 2.5  # scales
MOST_PULLS = 64
SUBSETS = 24
ROUGH_ROWS = 3000  # of tall data, on which the starts first settle


def determined(coefficients: int, count: float) -> float:
    """The power of the scale by which the coefficients' volume grows.

    Modes are sought with that volume counted. The density alone can be unbounded as the scale
    shrinks onto a few rows, in spikes that have no mass.
    """
    return max(min(coefficients, count - 1), 0)


@dataclass(frozen=True)
class Basin:
    """Where EM ends: (coordinates, log variance), and the Cholesky factor of its precision."""

    point: Array
    factor: Array
    log_mass: float

    def holds(self, other: "Basin") -> bool:
        step = (other.point - self.point)[:-1] @ self.factor
        return bool(step @ step < 0.25 and abs(other.point[-1] - self.point[-1]) < 0.5)


@dataclass(frozen=True)
class Search:
    """Residuals are y - x @ coordinates, with x orthogonal and `likelihood` on the same axes.

    The prior is taken to be the normal `spring`, times an inverse gamma with `shape` and `rate`.
    """

    likelihood: Blueprint[Student]
    x: Array
    y: Array
    weights: Array
    df: float
    spring: Normal
    shape: float
    rate: float

    @functools.cached_property
    def determined(self) -> float:
        return determined(self.x.shape[1], self.weights.sum())

    @functools.cached_property
    def kernel(self) -> Student:
        return self.likelihood.build()

    def basins(self, rng: Generator) -> list[Basin]:
        """The distinct ends of EM from many starts, the heaviest first."""
        starts, stride = (
            self._starts(rng),
            self.kernel.rows // max(ROUGH_ROWS, 50 * self.x.shape[1]),
        )
        if stride > 2:
            starts = [basin.point for basin in self._thinned(stride)._ends(starts)] or starts
        found = self._ends(starts)
        for _ in range(4 * bool(found)):
            best = found[0]
            # EM can rest on a saddle, as between two rows that alone determine a coefficient.
            nudge = np.linalg.solve(best.factor.T, rng.standard_normal(len(best.factor)))
            if (moved := self._settle(best.point + np.append(nudge, 0))) and not best.holds(moved):
                self._add(found, moved)
            combined = best.point.copy()
            for start in self._pulls(best):
                basin = self._settle(start)
                if self._add(found, basin) and basin and basin.log_mass > best.log_mass:
                    combined += basin.point - best.point
            if found[0] is best:
                break
            self._add(found, self._settle(combined))
        return found

    def _ends(self, starts: list[Array]) -> list[Basin]:
        found: list[Basin] = []
        for start in starts:
            self._add(found, self._settle(start))
        return found

    def _thinned(self, stride: int) -> "Search":
        """On a share of the rows. A direction that those miss is held at least squares."""
        arguments, (root, centre) = self.likelihood.arguments, self.spring
        fewer: dict[str, Any] = arguments | {"panels": thinned(arguments["panels"], stride)}
        size = root.shape[1]
        spring = np.vstack([root, np.eye(size)]), np.pad(centre, (0, size))
        return replace(self, likelihood=Blueprint(Student, **fewer), spring=spring)

    @staticmethod
    def _add(found: list[Basin], basin: Basin | None) -> bool:
        if basin is None or any(known.holds(basin) for known in found):
            return False
        found.append(basin)
        found.sort(key=lambda each: -each.log_mass)
        return True

    def _settle(self, start: Array) -> Basin | None:
        root, centre = self.spring
        shape = self.shape - self.determined / 2
        point, factor = self.kernel.settle(
            start, self.df, root.T @ root, centre @ root, shape, self.rate
        )
        if factor is None or not np.isfinite(point).all():
            return None
        log_prior = -0.5 * ((root @ point[:-1] - centre) ** 2).sum()
        log_prior -= self.shape * point[-1] + self.rate * np.exp(-point[-1])
        log_mass = self.kernel.log_density(point)[0] + log_prior - np.log(np.diag(factor)).sum()
        return Basin(point, factor, log_mass)

    def _starts(self, rng: Generator) -> list[Array]:
        """Least squares on all rows, on those of low leverage, and on small random subsets.

        Also the prior's centre, which wins if it can afford to call every row an outlier.
        """
        (count, size), shares = self.x.shape, self.weights / self.weights.sum()
        few = rng.choice(count, max(2000, 10 * size), p=shares) if count > 2000 else slice(None)
        x, y, shares = self.x[few], self.y[few], shares[few] if count <= 2000 else None
        distances = ((x - np.median(x, 0)) ** 2).sum(1)
        subsets = [np.argsort(distances)[: int(part * len(x)) + 1] for part in (0.5, 0.8)]
        # With many coefficients, a subset is seldom free of outliers.
        subsets += list(rng.choice(len(x), (min(SUBSETS, 600 // size), size), p=shares))
        fits = [np.zeros(size)]
        fits += [np.linalg.solve(x[s].T @ x[s] + 1e-8 * np.eye(size), y[s] @ x[s]) for s in subsets]
        if len(self.spring[0]):
            fits.append(np.linalg.lstsq(*self.spring)[0])
        squares = np.sort((y - np.array(fits) @ x.T) ** 2)
        # A start that trusts only its nearest rows can find a mode that fits a minority well.
        typical = squares[:, min((len(x) + 2 * size) // 3, len(x) - 1)]
        typical[0] = squares[0].mean()
        return list(np.column_stack([fits, np.log(typical + 1e-24)]))

    def _pulls(self, basin: Basin) -> Array:
        """The fit pulled through each of the outliers that meet the least resistance."""
        residuals, variance = self.y - self.x @ basin.point[:-1], np.exp(basin.point[-1])
        outliers = np.flatnonzero((residuals**2 > OUTLYING**2 * variance) & (self.weights > 0))
        standard = scipy.linalg.solve_triangular(basin.factor, self.x[outliers].T, lower=True)
        give = (standard**2).sum(0)
        most = min(MOST_PULLS, 4 + 300_000 // len(standard) ** 2)
        chosen = np.argsort(-give)[: np.clip((give > variance / 12).sum(), 4, most)]
        chosen = chosen[give[chosen] > 0]
        moves = np.linalg.solve(basin.factor.T, standard[:, chosen])
        moves *= residuals[outliers[chosen]] / give[chosen]
        return basin.point + np.pad(moves.T, ((0, 0), (0, 1)))
