"""The integral of an unnormalised posterior, from its draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.modes import r_factor
from mcmcfit._errors import InputError, choice
from mcmcfit._types import Array, Generator
from mcmcfit.diagnostics.ranks import mean_ess
from mcmcfit.results.analysis.blocks import pick

# Draws are added until the Monte Carlo error is this small, or they run out.
ERROR_SOUGHT = 0.004
FIRST_DRAWS = 1_000
MOST_PROPOSALS = 100_000


class Evidence(float):
    """A log marginal likelihood, with its Monte Carlo `error` (NaN for Laplace's) and `method`."""

    error: float
    method: str

    def __new__(cls, value: float, error: float = np.nan, method: str = "") -> Self:
        self = super().__new__(cls, value)
        self.error, self.method = float(error), method
        return self

    def __repr__(self) -> str:
        if np.isnan(self.error):
            return f"{self:.3f} ({self.method})"
        return f"{self:.3f} ± {self.error:.3f} ({self.method})"


@dataclass(frozen=True)
class Joint:
    """The log of likelihood times prior, with every constant, at (point, parameter) values.

    `draws` are (chain, draw, parameter) from its posterior, each between its `lower` and `upper`.
    """

    log_density: Callable[[Array], Array]
    draws: Array
    lower: Array
    upper: Array


class _Standardised:
    """A joint density on unbounded coordinates, in which its posterior is near standard normal.

    They are fitted to the first half of each chain. `points` are the second half, since an
    estimate from the same draws would be biased.
    """

    def __init__(self, joint: Joint) -> None:
        self.joint, self.size = joint, joint.draws.shape[2]
        free, half = self._free(joint.draws), joint.draws.shape[1] // 2
        early = free[:, :half].reshape(-1, self.size)
        if len(early) < 5 * self.size + 20:
            raise InputError(
                f"A marginal likelihood with {self.size} parameters needs at least "
                f"{10 * self.size + 50:,} draws. Extend the fit."
            )
        self.centre = early.mean(0)
        self.root = r_factor(early - self.centre) / np.sqrt(len(early) - 1)
        if not (np.isfinite(self.root).all() and np.diag(self.root).all()):
            raise InputError("Some parameter's draws do not move, so the fit cannot be integrated.")
        late = (free[:, half:] - self.centre).reshape(-1, self.size)
        points = scipy.linalg.solve_triangular(self.root, late.T, trans="T").T
        self.points = points.reshape(len(free), -1, self.size)

    def _free(self, draws: Array) -> Array:
        free = draws.copy()
        for j, (low, high) in enumerate(zip(self.joint.lower, self.joint.upper, strict=True)):
            if np.isfinite([low, high]).any():
                gaps = np.maximum([draws[..., j] - low, high - draws[..., j]], 1e-300)
                above, below = np.log(np.where(np.isinf(gaps), 1, gaps))
                free[..., j] = above - below
        return free

    def __call__(self, points: Array) -> Array:
        values = points @ self.root + self.centre
        logs = np.full(len(points), np.log(abs(np.diag(self.root))).sum())
        for free, low, high in zip(values.T, self.joint.lower, self.joint.upper, strict=True):
            if np.isfinite([low, high]).all():
                logs += np.log(high - low) - np.logaddexp(0, free) - np.logaddexp(0, -free)
                free[:] = low + (high - low) * scipy.special.expit(free)
            elif np.isfinite(low):
                logs += free
                free[:] = low + np.exp(free)
            elif np.isfinite(high):
                logs -= free
                free[:] = high - np.exp(-free)
        logs += self.joint.log_density(values)
        return np.where(np.isnan(logs), -np.inf, logs)

    def log_ratio(self, points: Array) -> Array:
        """Against the standard normal."""
        return self(points) + (np.vecdot(points, points) + self.size * np.log(2 * np.pi)) / 2


def _error(posterior: Array, proposed: Array) -> float:
    """Of the log of a ratio of means: of (chain, draw) values, and of independent ones."""
    size = np.nan_to_num(mean_ess(posterior), nan=posterior.size)
    terms = (posterior, min(size, posterior.size)), (proposed, len(proposed))
    return float(np.sqrt(sum(values.var() / values.mean() ** 2 / n for values, n in terms)))


def _bridge(posterior: Array, proposed: Array) -> tuple[float, float]:
    """Meng and Wong's (1996) optimal bridge, from the log ratios at both sets of points."""
    size = np.nan_to_num(mean_ess(posterior), nan=posterior.size)
    odds, estimate = np.log(size / len(proposed)), float(np.median(posterior))
    for _ in range(200):
        inward = scipy.special.expit(proposed - estimate + odds)
        outward = scipy.special.expit(estimate - odds - posterior)
        change = np.log(inward.mean() / outward.mean()) - odds
        estimate += change
        if not abs(change) > 1e-9:
            break
    return estimate, _error(outward, inward)


def _chib(posterior: Array, proposed: Array) -> tuple[float, float]:
    """Chib's identity, with Chib and Jeliazkov's (2001) ordinate.

    It holds at any point, and is most precise where moves arrive about as readily as they leave.
    """
    level = np.quantile(posterior, 0.5, method="nearest")
    arriving = np.exp(np.minimum(level - posterior, 0))
    leaving = np.exp(np.minimum(proposed - level, 0))
    return level + np.log(leaving.mean() / arriving.mean()), _error(arriving, leaving)


def _sampled(
    density: _Standardised, estimator: Callable[..., tuple[float, float]], rng: Generator
) -> tuple[float, float]:
    chains, length, size = density.points.shape
    proposed, count = np.zeros(0), FIRST_DRAWS
    posterior: Array = np.zeros(0)
    while True:
        picked = pick((chains, length), count)
        if len(picked) > posterior.size:
            points = density.points.reshape(-1, size)[picked]
            posterior = density.log_ratio(points).reshape(chains, -1)
        fresh = rng.standard_normal((count - len(proposed), size))
        proposed = np.concatenate([proposed, density.log_ratio(fresh)])
        estimate, error = estimator(posterior, proposed)
        most = min(MOST_PROPOSALS, max(8 * chains * length, FIRST_DRAWS))
        if not error > ERROR_SOUGHT or count >= most:
            return estimate, error
        count = int(min(count * max(1.3 * (error / ERROR_SOUGHT) ** 2, 2), most))


def _derivatives(density: _Standardised, point: Array, step: float) -> tuple[float, Array]:
    """The value and the Hessian, by central differences."""
    axes = step * np.eye(density.size)
    level, up, down = density(point[None])[0], density(point + axes), density(point - axes)
    bend = up + down - 2 * level
    hessian = np.diag(bend)
    for j in range(1, density.size):
        both = density(point + axes[j] + axes[:j]) + density(point - axes[j] - axes[:j])
        hessian[j, :j] = hessian[:j, j] = (both - 2 * level - bend[j] - bend[:j]) / 2
    return level, hessian / step**2


def _laplace(density: _Standardised) -> float:
    axes = 1e-3 * np.eye(density.size)

    def descent(point: Array) -> tuple[float, Array]:
        values = density(np.vstack([point, point + axes, point - axes]))
        return -values[0], np.subtract(*values[1:].reshape(2, -1)[::-1]) / 2e-3

    options = {"gtol": 1e-4, "maxiter": 200}
    mode = scipy.optimize.minimize(descent, np.zeros(density.size), jac=True, options=options).x
    estimates = []
    # At a kink, the curvature found depends on the step.
    for step in (0.02, 0.1):
        level, hessian = _derivatives(density, mode, step)
        curvatures = np.linalg.eigvalsh(-hessian) if np.isfinite(hessian).all() else np.zeros(1)
        estimates.append(level - np.log(curvatures / (2 * np.pi)).sum() / 2)
    if not abs(estimates[0] - estimates[1]) < 0.05:
        raise InputError(
            "This posterior is not smooth at its mode, so Laplace's method does not apply. Use "
            'method="bridge".'
        )
    return estimates[0]


METHODS = {"bridge": "bridge sampling", "chib": "Chib's method", "laplace": "Laplace approximation"}


def integrate(joint: Joint, method: Any, rng: Generator) -> Evidence:
    key = choice("method", str(method).lower().removesuffix("95"), METHODS)
    with np.errstate(all="ignore"), one_blas_thread():
        density = _Standardised(joint)
        if key == "laplace":
            return Evidence(_laplace(density), np.nan, METHODS[key])
        estimator = _bridge if key == "bridge" else _chib
        estimate, error = _sampled(density, estimator, rng)
        if error > 1.25 * ERROR_SOUGHT:  # the halves of the chains swap their parts
            mirrored = _Standardised(replace(joint, draws=joint.draws[:, ::-1]))
            other, its_error = _sampled(mirrored, estimator, rng)
            estimate, error = (estimate + other) / 2, np.hypot(error, its_error) / 2
    if not np.isfinite([estimate, error]).all():
        raise InputError(
            "The posterior is too far from normal for these draws to give its integral. Extend "
            "the fit, or use a firmer prior."
        )
    return Evidence(estimate, error, METHODS[key])
