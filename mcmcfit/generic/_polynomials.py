"""Regressions of a log density on polynomials. Its values tell far more than their weights do."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcmcfit._engine.mixture import Mixture, Sample, evened, holding, weigh
from mcmcfit._engine.modes import lower_root
from mcmcfit._engine.proposal import normalised
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.screening import Screened
from mcmcfit._kernels.student import warped
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, Generator

MOST_ROUNDS = 16
# A screen passes about this share of draws, and no kind of draw under a third as often.
PASSED, FLOOR = 0.3, math.log(0.1)


def regressed(target: Target, single: Mixture, rng: Generator, size: int) -> Sample:
    """A sample from one t, moved until the log density is as close to its normal's as can be."""
    best = latest = weigh(target, single.guarded(), rng, size)
    idle = 0
    for _ in range(MOST_ROUNDS):
        if np.isfinite(latest.log_weights).sum() < 6 * target.dim + 30:
            break
        latest = weigh(target, _moved(latest).guarded(), rng, size)
        idle = 0 if _spread(latest) < 0.93 * _spread(best) else idle + 1
        best = min(best, latest, key=_spread)
        if idle == 1 + (_spread(best) > 2):
            break
    return best


def _spread(sample: Sample) -> float:
    """Of the log weights. Unlike their inefficiency, it can be measured when it is large."""
    logs = sample.log_weights[np.isfinite(sample.log_weights)]
    share = len(logs) / len(sample.points)
    return float(np.ptp(np.quantile(logs, [0.2, 0.9])) / 2.12 / share) if share > 0.05 else np.inf


def _moved(sample: Sample) -> Mixture:
    """A Newton step, with the slope and curvature of a quadratic through the whole sample."""
    single, inside = sample.mixture.first(), np.isfinite(sample.log_weights)
    free, stretches = warped(sample.points[inside], single.bounds, inward=False)
    z, dim = single.standardised(free)[0], free.shape[1]
    weights = evened(sample.log_weights[inside], 0.6 * len(z))
    squares = z * z
    misfit = sample.log_target[inside] + stretches + squares.sum(1) / 2
    design = np.column_stack([np.ones(len(z)), z, squares / 2])
    weighted = design.T * weights
    fitted = np.linalg.lstsq(weighted @ design, weighted @ (misfit - weights @ misfit))[0]
    misfit -= weights @ misfit + design @ fitted
    # The cross terms may outnumber the points, so they are shrunk by how well they predict each
    # point from the others.
    cross = (z.T * (weights * misfit)) @ z * (1 - np.eye(dim))
    own = weights * misfit * (squares.sum(1) ** 2 - (squares * squares).sum(1))
    foretold = (np.einsum("ij,ij->i", z @ cross, z) - own) / 2
    cross *= max(weights @ (foretold * misfit), 0) / (weights @ foretold**2 + 1e-300)
    curvatures, axes = np.linalg.eigh(np.diag(1 - fitted[dim + 1 :]) - cross)
    curvatures = curvatures.clip(0.3)
    step = axes @ (fitted[1 : dim + 1] @ axes / curvatures).clip(-2, 2)
    root = lower_root(single.roots[0] @ axes / np.sqrt(curvatures))
    return replace(single, centres=single.centres + single.roots[0] @ step, roots=root[None])


@dataclass(frozen=True)
class Screen:
    """A guess at a mixture's log weights, and the sweeps for an effective draw once it is used."""

    mixture: Mixture
    coefficients: Array
    inefficiency: float

    def jumps(self, target: Blueprint[Target], batch: int) -> Blueprint[Screened]:
        terms = {"cubic": self.coefficients[:-1], "power": self.coefficients[-1], "floor": FLOOR}
        return Blueprint(
            Screened, target=target, proposal=self.mixture.blueprint, batch=batch, **terms
        )


def fit_screen(target: Target, test: Sample, rng: Generator) -> Screen:
    """Fitted to a new sample from the same mixture as `test`, and judged on that."""
    size = (4 * math.comb(target.dim + 3, 3) + 400) / np.isfinite(test.log_weights).mean()
    design, logs = _design(weigh(target, test.mixture, rng, int(size)))
    weights = evened(logs, 0.7 * len(logs))
    weighted = design * np.sqrt(weights)[:, None]
    gram = weighted.T @ weighted
    gram[np.diag_indices(len(gram))] *= 1 + 1e-6
    fitted = np.linalg.solve(gram, (weights * (logs - weights @ logs)) @ design)
    design, logs = _design(test)
    guesses = design @ fitted
    tops = np.quantile(guesses, np.linspace(0.5, 0.99, 20))
    passed = np.exp((guesses - tops[:, None]).clip(FLOOR, 0)).mean(1)
    top = tops[abs(passed - PASSED).argmin()]
    fitted[0] -= top
    chances = (guesses - top).clip(FLOOR, 0)
    costs = holding(logs - chances, logs - chances, normalised(chances))
    return Screen(test.mixture, fitted, float(normalised(logs) @ costs))


def _design(sample: Sample) -> tuple[Array, Array]:
    """The cubic's terms and the mixture's log density at the points inside; their log weights."""
    mixture, inside = sample.mixture, np.isfinite(sample.log_weights)
    z = mixture.standardised(mixture.freed(sample.points[inside]))[0].T
    z = np.vstack([np.ones(z.shape[1]), z])
    j, k = np.tril_indices(len(z))
    pairs = z[j] * z[k]
    terms = [row * pairs[j <= i] for i, row in enumerate(z)]
    logs = sample.log_weights[inside]
    return np.vstack([*terms, sample.log_target[inside] - logs]).T, logs
