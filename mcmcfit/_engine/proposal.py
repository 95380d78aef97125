"""Fitting a Student t proposal to a target by importance weights."""

from dataclasses import dataclass

import numpy as np
import scipy

from mcmcfit._engine.modes import Mode
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, Generator

GRADIENT_PAIRS = 8


@dataclass(frozen=True)
class Trial:
    """A proposal, and a sample from it with importance weights that sum to 1."""

    centre: Array
    root: Array
    df: float
    points: Array
    log_proposal: Array
    weights: Array
    inefficiency: float

    @property
    def proposal(self) -> Blueprint[StudentMixture]:
        return student(self.centre, self.root, self.df)


def student(centre: Array, root: Array, df: float) -> Blueprint[StudentMixture]:
    return Blueprint(
        StudentMixture, shares=np.ones(1), centres=centre[None], roots=root[None], df=df
    )


def normalised(log_weights: Array) -> Array:
    """Weights that sum to 1, or all 0 if no point had any."""
    if not log_weights.max() > -np.inf:
        return np.zeros_like(log_weights)
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def inefficiency(weights: Array) -> float:
    """Independence Metropolis-Hastings sweeps for each effective draw, from a sample's weights.

    A state whose proposals are accepted with chance a is held for a geometric time, which costs
    2 / a - 1.
    """
    ordered = np.sort(weights[weights > 1e-200])
    if len(ordered) < 2:
        return np.inf
    chance = (np.cumsum(ordered) / ordered + np.arange(len(ordered))[::-1]) / len(weights)
    return float(ordered @ (2 / chance - 1))


def try_out(
    target: Target, centre: Array, root: Array, df: float, rng: Generator, size: int
) -> Trial:
    points, log_proposal = student(centre, root, df).build().sample(rng, size)
    weights = normalised(target.log_density(points) - log_proposal)
    return Trial(centre, root, df, points, log_proposal, weights, inefficiency(weights))


def fit_proposal(target: Target, mode: Mode, rng: Generator, size: int = 1024) -> Trial:
    """The best of the t at the mode and a few refits, each judged on a fresh sample."""
    best = try_out(target, mode.point, mode.root, max(12.0, target.dim), rng, size)
    for _ in range(3):
        if best.weights @ best.weights > 1 / (target.dim + 5) or not best.weights.any():
            break
        refit = try_out(target, *_refitted(best), rng, size)
        gain = best.inefficiency / refit.inefficiency
        if gain > 1:
            best = refit
        if gain < 1.1 or best.inefficiency < 1.7:
            break
    return best


def match_gradients(target: Target, mode: Mode, rng: Generator, size: int) -> Trial:
    """A nearly normal t, moved and scaled until the target's gradients are those of a normal.

    That takes a few dozen gradients in any dimension, where matching moments by weights needs
    more points than the dimension's square.
    """
    centre, root = mode.point, mode.root
    for _ in range(2):
        normals = rng.standard_normal((GRADIENT_PAIRS, target.dim))
        normals = np.vstack([normals, -normals])
        slopes = np.array([target.gradient_at(at) for at in centre + normals @ root.T]) @ root
        stiffness = -np.vdot(normals, slopes) / np.vdot(normals, normals)
        if not 0.25 < stiffness < 4:
            break
        centre, root = centre + root @ slopes.mean(0) / stiffness, root / np.sqrt(stiffness)
    return try_out(target, centre, root, _lightest_tails(target, centre, root, rng), rng, size)


def _lightest_tails(target: Target, centre: Array, root: Array, rng: Generator) -> float:
    """The most degrees of freedom at which a chain would not stick half as far out again."""
    normals = rng.standard_normal((128, target.dim))
    normals[32:] *= 1.5
    logs, squares = target.log_density(centre + normals @ root.T), (normals**2).sum(1)
    for df in np.geomspace(max(4, target.dim / 16), 1, 4) * target.dim:
        log_weights = logs + (df + target.dim) / 2 * np.log1p(squares / df)
        if log_weights[32:].max() < np.median(log_weights[:32]) + 1.5:
            break
    return float(df)


def _refitted(trial: Trial) -> tuple[Array, Array, float]:
    """Match the target's mean and covariance, then take the tails that even out the weights."""
    dim = len(trial.centre)
    standard = scipy.linalg.solve_triangular(
        trial.root, (trial.points - trial.centre).T, lower=True
    )
    # The standard normal's moments are known, so its weights cancel much of the noise.
    control = normalised(-0.5 * (standard**2).sum(0) - trial.log_proposal)
    excess = trial.weights - (control if trial.inefficiency < 4 else 0)
    mean = standard @ excess
    covariance = (standard * excess) @ standard.T - np.outer(mean, mean)
    covariance += np.eye(dim) * (1 - excess.sum())
    values, vectors = np.linalg.eigh(covariance)
    root = np.linalg.cholesky(vectors * np.maximum(values, 0.05) @ vectors.T)
    squares = (scipy.linalg.solve_triangular(root, standard - mean[:, None], lower=True) ** 2).sum(
        0
    )

    dfs = np.array([0.25, 0.5, 1, 2, 4])[:, None] * max(12.0, dim) + 1
    scales = (dfs - 1.5) / dfs  # a little wider than the matched variance, for safety
    log_t = (
        scipy.special.gammaln((dfs + dim) / 2)
        - scipy.special.gammaln(dfs / 2)
        - dim / 2 * np.log(dfs * scales)
        - (dfs + dim) / 2 * np.log1p(squares / (dfs * scales))
    )
    log_ratio = trial.log_proposal - log_t
    best = (np.exp(log_ratio - log_ratio.max()) @ trial.weights**2).argmin()
    return (
        trial.centre + trial.root @ mean,
        trial.root @ root * np.sqrt(scales[best, 0]),
        float(dfs[best, 0]),
    )
