"""Laplace's method, in Tierney and Kadane's (1986) forms."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.differences import Differenced, LogDensity, Secant
from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.modes import lower_root, r_factor
from mcmcfit._engine.peaks import ascend
from mcmcfit._engine.proposal import normalised
from mcmcfit._errors import InputError
from mcmcfit._types import Array
from mcmcfit.generic import _search as search
from mcmcfit.generic._approximation import Approximation
from mcmcfit.generic._problem import Problem, pose

# The ratio form needs a function that is positive around the mode. One that is not between these
# numbers of standard deviations above 0 is moved to the second, and the result moved back.
LEAST_CLEARANCE, CLEARANCE = 7, 30
TOLERANCE = 1e-13  # of a climb, at about the rounding of a log density
BANDS = 12  # of a tilted Hessian that are measured, in over four times as many dimensions


@dataclass(frozen=True)
class _Hill:
    """A maximum, the root of its normal approximation, and the log of that one's integral."""

    point: Array
    root: Array
    log_mass: float


def _hill(density: LogDensity, origin: Array, frame: Array) -> _Hill | None:
    """Over the span of the frame's columns; None unless the climb ends on a smooth maximum."""
    size = frame.shape[1]
    if not density(origin[None])[0] > -np.inf:
        return None
    if not size:
        return _Hill(origin, frame, float(density(origin[None])[0]))
    point = ascend(Secant(density, origin, frame), TOLERANCE)
    hessian = Differenced(density, point, frame).hessian_at(np.zeros(size))
    if not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian).max() >= 0:
        return None
    root = frame @ np.linalg.inv(np.linalg.cholesky(-hessian)).T
    volume = np.log(np.sqrt(2 * np.pi) * abs(np.diag(r_factor(root)))).sum()
    return _Hill(point, root, float(density(point[None])[0] + volume))


def _log_ratio(tilted: LogDensity, density: LogDensity, hill: _Hill) -> float:
    """The log of a slightly tilted density's Laplace integral over the hill's own.

    In the hill's units, its Hessian is close to the identity, and entries off the diagonal count
    only through their sum of squares. After a rotation they are all alike, so a few bands stand for
    the rest.
    """
    dim = len(hill.point)
    if dim <= 4 * BANDS:
        other = _hill(tilted, hill.point, hill.root)
        return other.log_mass - hill.log_mass if other else np.nan
    frame = hill.root @ np.linalg.qr(search.fixed_rng().standard_normal((dim, dim)))[0]
    point = ascend(Secant(tilted, hill.point, frame), TOLERANCE)
    axes, origin = np.eye(dim), np.zeros(dim)
    pairs = [(axes + np.roll(axes, band, 0)) / 2**0.5 for band in range(1, BANDS + 1)]
    surface = Differenced(tilted, point, frame)
    own, *mixed = -surface.bends(origin, np.vstack([axes, *pairs])).reshape(-1, dim)
    crosses = [bend - (own + np.roll(own, band)) / 2 for band, bend in enumerate(mixed, 1)]
    before = -Differenced(density, hill.point, frame).bends(origin, axes)
    log_determinant = np.log(own / before).sum() - np.mean(np.square(crosses)) * dim * (dim - 1) / 2
    return float(tilted(point[None])[0] - density(hill.point[None])[0] - log_determinant / 2)


class Laplace(Approximation):
    """Laplace's approximation, summed over the modes that were found.

    `mode` is the heaviest of them. `covariance` is that of the normal approximations; `mean`, `sd`
    and `expect` use the ratio form, whose error falls as the square of the sample size.
    """

    def __init__(self, problem: Problem, hills: list[_Hill], spill: float) -> None:
        log_masses = np.array([hill.log_mass for hill in hills])
        self._hills, self._masses, self._spill = hills, normalised(log_masses), spill
        self._totals: dict[int, float] = {}
        self.mode = pd.Series(hills[0].point, list(problem.names))
        points = np.array([hill.point for hill in hills])
        offsets = points - self._masses @ points
        within = np.tensordot(self._masses, [hill.root @ hill.root.T for hill in hills], 1)
        covariance = within + (offsets.T * self._masses) @ offsets
        super().__init__(problem, float(scipy.special.logsumexp(log_masses)), covariance)

    def _heading(self) -> str:
        modes = f"{len(self._hills)} modes" if len(self._hills) > 1 else "the mode"
        text = f"Laplace's approximation at {modes}; check it with quadrature or importance."
        if self._spill < 0.01:
            return text
        return (
            f"{text}\nIt ignores edges: {self._spill:.0%} of the normal lies outside the support."
        )

    @one_blas_thread()
    def expect(self, g: Callable[[Array], Any]) -> float:
        """The posterior mean of a smooth function `g(theta)` that returns one number."""

        def values(points: Array) -> Array:
            result = np.array([g(point.copy()) for point in points], dtype=float)
            if result.size != len(points):
                raise InputError("g must return one number for Laplace's method.")
            return result.ravel()

        with np.errstate(all="ignore"):
            return float(self._masses @ [self._powers(values, hill, 1)[0] for hill in self._hills])

    def _moments(self) -> Array:
        rows = []
        for j in range(len(self.names)):
            getter = functools.partial(np.take, indices=j, axis=1)
            means, variances = np.transpose([self._powers(getter, h, 2) for h in self._hills])
            mean = self._masses @ means
            rows.append((mean, np.sqrt(self._masses @ (variances + (means - mean) ** 2))))
        return np.array(rows)

    def _powers(self, values: Callable[[Array], Array], hill: _Hill, count: int) -> list[float]:
        """The mean of a function of rows around one mode and, if `count` is 2, its variance."""
        density = self._problem.blueprint(forgiving=True).build().log_density
        centre = values(hill.point[None])[0]
        changes = values(hill.point + 0.01 * np.vstack([hill.root.T, -hill.root.T])) - centre
        ahead, behind = changes.reshape(2, -1)
        spread = np.linalg.norm([(ahead - behind) / 0.02, (ahead + behind) / 1e-4 / 2**0.5])
        if not spread > 0:
            raise InputError(
                f"g is constant or not finite around the mode {hill.point.tolist()}, so Laplace's "
                "method cannot see it. For a probability, use marginal() or mf.importance."
            )
        clear = LEAST_CLEARANCE * spread < abs(centre) < CLEARANCE * spread
        level = centre if clear else CLEARANCE * spread
        ratios = []
        for power in range(1, count + 1):

            def tilted(points: Array, power: int = power) -> Array:
                heights = density(points)
                inside = heights > -np.inf
                heights[inside] += power * np.log1p((values(points[inside]) - centre) / level)
                return np.where(np.isnan(heights), -np.inf, heights)

            ratios.append(np.exp(_log_ratio(tilted, density, hill)))
        if not np.isfinite(ratios).all():
            raise _irregular(hill.point)
        variances = [level**2 * (ratio - ratios[0] ** 2) for ratio in ratios[1:]]
        return [centre + level * (ratios[0] - 1), *variances]

    def _grid(self, j: int) -> Array:
        steps = np.sinh(np.linspace(-3, 3, 121))  # out to 10 standard deviations, for skew
        return np.unique([h.point[j] + steps * np.linalg.norm(h.root[j]) for h in self._hills])

    def _marginal(self, j: int, grid: Array) -> Array:
        if j not in self._totals:
            own = self._grid(j)
            heights = self._sliced(j, own)
            self._totals[j] = float(np.trapezoid(heights, own))
            if np.array_equal(own, grid):
                return heights / self._totals[j]
        return self._sliced(j, grid) / self._totals[j]

    def _sliced(self, j: int, grid: Array) -> Array:
        """Laplace's integral over the other parameters, with parameter j at each value."""
        density = self._problem.blueprint(forgiving=True).build().log_density
        found: list[list[_Hill]] = [[] for _ in grid]
        for hill in self._hills:
            order = np.argsort(np.arange(len(self.names)) != j, kind="stable")
            frame = lower_root(hill.root[order])[np.argsort(order)]
            for side in (grid >= hill.point[j], grid < hill.point[j]):
                last = _Hill(hill.point, frame[:, 1:], 0)
                # Working outward from the mode, each maximum is the start for the next.
                for i in sorted(np.flatnonzero(side), key=lambda i: abs(grid[i] - hill.point[j])):
                    guess = last.point + frame[:, 0] / frame[j, 0] * (grid[i] - last.point[j])
                    for start in (guess, last.point.copy()):
                        start[j] = grid[i]
                        if cut := _hill(density, start, last.root):
                            last = cut
                            found[i] += [cut] * all(_apart(cut, other) for other in found[i])
                            break
        return np.array([sum(np.exp(c.log_mass - self.log_evidence) for c in cs) for cs in found])


def _apart(hill: _Hill, other: _Hill) -> bool:
    return bool(np.linalg.norm(np.linalg.pinv(hill.root) @ (other.point - hill.point)) > 0.1)


def _irregular(point: Array) -> InputError:
    return InputError(
        f"The mode near {point.tolist()} is on an edge, a kink or a plateau, where Laplace's "
        "method fails. Use mf.quadrature or mf.importance, or take logs of bounded parameters."
    )


@one_blas_thread()
def laplace(
    fun: Any,
    theta_init: Any,
    *,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
) -> Laplace:
    """Approximate a smooth posterior from its modes and their curvature.

    The arguments are those of `metrop1r`. The result has `mode`, `mean`, `sd`, `covariance`,
    `log_evidence`, `expect(g)` and `marginal(name)`.
    """
    problem = pose(fun, theta_init, names, args, vectorized)
    survey = search.surveyed(problem, search.fixed_rng())
    spill, hills = search.spill(problem, survey), []
    for peak in search.notable_modes(survey):
        with np.errstate(all="ignore"):
            hill = _hill(survey.density, peak.point, peak.root) if peak.regular else None
        if hill is None:
            raise _irregular(peak.point)
        hills.append(hill)
    return Laplace(problem, hills, spill)
