"""Naylor and Smith's (1982) adaptive Gauss-Hermite quadrature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from mcmcfit._engine.differences import find_bounds
from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.mixture import Mixture, covariance_root, evened, weigh
from mcmcfit._engine.modes import lower_root
from mcmcfit._engine.peaks import Survey
from mcmcfit._engine.proposal import normalised
from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import ConvergenceWarning, InputError, warn
from mcmcfit._inputs.arguments import number
from mcmcfit._kernels.student import warped
from mcmcfit._types import Array
from mcmcfit.generic import _search as search
from mcmcfit.generic._approximation import Approximation, weighted_mean
from mcmcfit.generic._problem import Problem, pose

MOST_PARAMETERS = 8
SIZES = (4, 5, 6, 7, 9, 11, 14, 18, 24, 32, 48, 72, 108, 160)  # nodes on each axis
NORMAL = 1e8  # degrees of freedom
# A last change above this, in standard deviations, is worth a warning.
MOST_ERROR = 0.01


def _rule(size: int, dim: int) -> tuple[Array, Array]:
    """Nodes for a standard normal, and the log weights that integrate any function on them."""
    axis, masses = scipy.special.roots_hermitenorm(size)
    picks = np.indices((size,) * dim).reshape(dim, size**dim).T
    return axis[picks], (np.log(masses) + axis**2 / 2)[picks].sum(1)


def _log_parts(problem: Problem, normals: Mixture, c: int, free: Array) -> tuple[Array, Array]:
    """The points that these stand for, and component c's part of the density on the free scale.

    Each component takes the share of the density that it has of the mixture, so each mode is
    integrated by a rule of its own.
    """
    points, stretches = warped(free, normals.bounds, inward=True)
    logs = problem.blueprint(forgiving=True).build().log_density(points) + stretches
    if len(normals.shares) > 1:
        logs += np.log(normals.memberships((normals.standardised(free) ** 2).sum(2))[c])
    return points, logs


@dataclass(frozen=True)
class _Pass:
    """One application of a rule, and the normals that its moments suggest for the next."""

    points: Array
    weights: Array
    log_evidence: float
    normals: Mixture

    @classmethod
    def over(cls, problem: Problem, normals: Mixture, size: int) -> "_Pass":
        nodes, log_weights = _rule(size, problem.dim)
        free = normals.centres[:, None] + nodes @ normals.roots.mT
        parts = [_log_parts(problem, normals, c, each) for c, each in enumerate(free)]
        volumes = np.log(np.diagonal(normals.roots, axis1=1, axis2=2)).sum(1)
        logs = np.array([part for _, part in parts]) + log_weights + volumes[:, None]
        points = np.concatenate([points for points, _ in parts])
        total = float(scipy.special.logsumexp(logs))
        return cls(points, normalised(logs.ravel()), total, _recentred(normals, free, logs))

    @property
    def moments(self) -> Array:
        mean = self.weights @ self.points
        return np.column_stack([mean, np.sqrt(self.weights @ (self.points - mean) ** 2)])

    def change_from(self, other: "_Pass") -> float:
        moments = self.moments
        moved = (abs(moments - other.moments) / moments[:, 1:]).max()
        return float(np.nan_to_num(max(moved, abs(self.log_evidence - other.log_evidence)), nan=1))


def _recentred(normals: Mixture, free: Array, logs: Array) -> Mixture:
    """Each component moved to the moments of its own (component, point) log weights."""
    centres, roots = normals.centres.copy(), normals.roots.copy()
    for c, (points, weights) in enumerate(zip(free, map(normalised, logs), strict=True)):
        if weights.any():
            centres[c] = weights @ points
            # A trace of the old shape keeps a rule that has caught one node from collapsing.
            roots[c] = lower_root(np.hstack([covariance_root(points, weights), 0.05 * roots[c]]))
    shares = normalised(scipy.special.logsumexp(logs, axis=1)) + 1e-9
    return replace(normals, shares=shares / shares.sum(), centres=centres, roots=roots)


def _first_normals(problem: Problem, survey: Survey) -> Mixture:
    """A normal for each peak, on the log or logit scale of any parameter with a bound."""
    rng, guess = search.fixed_rng(), search.around(survey.weighty, df=4)
    sample = weigh(problem.blueprint(forgiving=True).build(), guess, rng, 1024)
    weights = evened(sample.log_weights, 50)
    if not weights.any():
        return replace(guess, df=NORMAL)
    bounds = find_bounds(survey.density, sample.points[rng.choice(1024, 64, p=weights)], within=8)
    if bounds is None:
        return replace(guess, df=NORMAL)
    free = np.tile(warped(sample.points, bounds, inward=False)[0], (len(guess.shares), 1, 1))
    logs = np.log(weights * guess.memberships((guess.standardised(sample.points) ** 2).sum(2)))
    small = np.tile(np.diag(0.01 * free[0, weights > 0].std(0)), (len(free), 1, 1))
    return _recentred(Mixture(guess.shares, guess.centres, small, NORMAL, bounds), free, logs)


class Quadrature(Approximation):
    """A posterior integrated on `points` with `weights`, `size` nodes to an axis.

    `error` is the last refinement's largest change: in the log evidence, or in a mean or standard
    deviation as a share of the latter.
    """

    def __init__(self, problem: Problem, last: _Pass, size: int, error: float) -> None:
        self.points, self.weights, self.size, self.error = last.points, last.weights, size, error
        self._last = last
        root = covariance_root(last.points, last.weights)
        super().__init__(problem, last.log_evidence, root @ root.T)

    def _heading(self) -> str:
        return (
            f"Gauss-Hermite quadrature on {len(self.points):,} points; "
            f"the last refinement changed it by {self.error:.1g}."
        )

    def expect(self, g: Callable[[Array], Any]) -> Any:
        """The posterior mean of a smooth function `g(theta)`, which may return an array."""
        return weighted_mean(g, self.points, self.weights)

    def _moments(self) -> Array:
        return self._last.moments

    def _grid(self, j: int) -> Array:
        normals, steps = self._last.normals, np.linspace(-6, 6, 97)[:, None, None]
        free = normals.centres + steps * np.linalg.norm(normals.roots, axis=2)
        return np.unique(warped(np.vstack(list(free)), normals.bounds, inward=True)[0][:, j])

    def _marginal(self, j: int, grid: Array) -> Array:
        """With parameter j first in the Cholesky order, the other axes leave it unchanged."""
        normals, others = self._last.normals, len(self.names) - 1
        own_bounds = None if normals.bounds is None else normals.bounds[j]
        values, stretches = warped(grid[:, None], own_bounds, inward=False)
        size = min(self.size, max(int(4000 ** (1 / max(others, 1))), 3))
        nodes, log_weights = _rule(size, others)
        order = np.argsort(np.arange(others + 1) != j, kind="stable")
        heights = np.zeros(len(grid))
        for c, (centre, root) in enumerate(zip(normals.centres, normals.roots, strict=True)):
            triangle = lower_root(root[order])
            frame = triangle[np.argsort(order)]
            constant = log_weights + np.log(np.diag(triangle)[1:]).sum() - self.log_evidence
            for i in np.flatnonzero(np.isfinite(stretches)):
                middle = centre + frame[:, 0] / frame[j, 0] * (values[i] - centre[j])
                logs = _log_parts(self._problem, normals, c, middle + nodes @ frame[:, 1:].T)[1]
                heights[i] += np.exp(logs + constant - stretches[i]).sum()
        return heights


@one_blas_thread()
def quadrature(
    fun: Any,
    theta_init: Any,
    *,
    tolerance: float = 1e-5,
    max_points: int = 200_000,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
) -> Quadrature:
    """Integrate a smooth posterior of a few parameters: about six, and at most eight.

    Product rules of growing size are centred and scaled on the last one's moments. Each mode gets
    its own rule, and a parameter with a bound is integrated on its log or logit scale.

    Parameters
    ----------
    fun, theta_init, names, args, vectorized
        As for `metrop1r`.
    tolerance
        Refinement stops when it changes the log evidence, and each mean and standard deviation as
        a share of the latter, by less than this.
    max_points
        Or when a rule would have more points. A last change above 0.01 is a `ConvergenceWarning`.
    """
    tolerance = number("tolerance", tolerance, above=0)
    most = min(whole_number("max_points", max_points, 1), 20_000_000)
    problem = pose(fun, theta_init, names, args, vectorized)
    if problem.dim > MOST_PARAMETERS:
        raise InputError(
            f"Quadrature takes at most {MOST_PARAMETERS} parameters, not {problem.dim}: its points "
            "multiply with each. Use mf.importance or mf.metrop1r."
        )
    survey = search.surveyed(problem, search.fixed_rng())
    search.spill(problem, survey)  # for its errors: the rules below forgive them
    with np.errstate(all="ignore"):
        normals = _first_normals(problem, survey)
        sizes = [size for size in SIZES if len(normals.shares) * size**problem.dim <= most]
        sizes = sizes if len(sizes) > 1 else [3, 4]
        last = _Pass.over(problem, normals, sizes[0])
        last, error = _Pass.over(problem, last.normals, sizes[0]), np.inf
        for size in sizes[1:]:
            previous, last = last, _Pass.over(problem, last.normals, size)
            # Rules of neighbouring sizes can agree by chance, so the change before counts too.
            before, error = error, last.change_from(previous)
            if error < tolerance and before < 30 * tolerance:
                break
    if error > max(MOST_ERROR, tolerance):
        warn(
            f"The last refinement of the quadrature changed it by {error:.2g}. The density may "
            "have heavy tails, a kink or a slanted edge; use mf.importance or mf.metrop1r.",
            ConvergenceWarning,
        )
    return Quadrature(problem, last, size, error)
