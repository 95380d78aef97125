"""Fitting a mixture of Student t distributions to a target of any shape, by importance weights."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from mcmcfit._engine.modes import lower_root
from mcmcfit._engine.proposal import inefficiency, normalised
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture, warped
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, Generator

MOST_ROUNDS = 12
MOST_ADDED = 8  # components beyond the first guess
GOOD_ENOUGH = 2  # sweeps for each effective draw


@dataclass(frozen=True)
class Mixture:
    """Component c has chance shares[c], and is centres[c] + roots[c] @ t.

    With `bounds`, that describes the logs or logits of the bounded coordinates.
    """

    shares: Array
    centres: Array
    roots: Array
    df: float
    bounds: Array | None = None

    @property
    def blueprint(self) -> Blueprint[StudentMixture]:
        return Blueprint(
            StudentMixture,
            shares=self.shares,
            centres=self.centres,
            roots=self.roots,
            df=self.df,
            bounds=self.bounds,
        )

    def log_density(self, points: Array) -> Array:
        return self.blueprint.build().log_density(points)

    def joined(self, other: "Mixture", share: float) -> "Mixture":
        """This mixture, with `share` of its mass handed to the other's components."""
        return Mixture(
            np.concatenate([(1 - share) * self.shares, share * other.shares]),
            np.concatenate([self.centres, other.centres]),
            np.concatenate([self.roots, other.roots]),
            self.df,
            self.bounds,
        )

    def first(self) -> "Mixture":
        return Mixture(np.ones(1), self.centres[:1], self.roots[:1], self.df, self.bounds)

    def local_root(self) -> Array:
        """The first component's root in the target's own coordinates, at its centre."""
        step = 1e-3 * np.linalg.norm(self.roots[0], axis=1)
        ends = warped(self.centres[0] + [-step, step], self.bounds, inward=True)[0]
        slopes = (ends[1] - ends[0]) / (2 * step)
        return lower_root(slopes[:, None] * self.roots[0])

    def merged(self) -> "Mixture":
        """One component that spans them all."""
        centre = self.shares @ self.centres
        factors = np.concatenate([self.roots, (self.centres - centre)[:, :, None]], axis=2)
        root = lower_root(np.hstack(list(np.sqrt(self.shares)[:, None, None] * factors)))
        return Mixture(np.ones(1), centre[None], root[None], self.df, self.bounds)

    def guarded(self) -> "Mixture":
        """With a small, wide component that bounds the weights in tails the fit has not seen."""
        whole, dim = self.merged(), self.centres.shape[1]
        wide = replace(whole, roots=whole.roots * (1 + 3 / dim**0.5))
        return self.joined(wide, 0.04 if len(self.shares) == 1 else 0.1)

    def freed(self, points: Array) -> Array:
        return warped(points, self.bounds, inward=False)[0]

    def standardised(self, points: Array) -> Array:
        """(component, point, coordinate)."""
        return (points - self.centres[:, None]) @ np.linalg.inv(self.roots).mT

    def memberships(self, squares: Array) -> Array:
        """(component, point) chances, from the squared lengths of the standardised points."""
        heights = np.log(self.shares) - np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(1)
        logs = heights[:, None] - (self.df + self.centres.shape[1]) / 2 * np.log1p(
            squares / self.df
        )
        chances = np.exp(logs - logs.max(0))
        return chances / chances.sum(0)

    def refitted(self, points: Array, weights: Array, rounds: int = 4) -> "Mixture":
        """Weighted EM (Cappe et al. 2008). Each component's old shape counts for a few points."""
        mixture, dim = self, points.shape[1]
        points, weights = self.freed(points[weights > 1e-9]), weights[weights > 1e-9]
        for _ in range(rounds):
            standard = mixture.standardised(points)
            squares = np.einsum("cpj,cpj->cp", standard, standard)
            parts = mixture.memberships(squares) * weights + 1e-100
            shares = parts.sum(1)
            effective = np.minimum(shares**2 / (parts**2).sum(1), shares / (weights @ weights) * 4)
            trust = (effective / (effective + dim + 2))[:, None]
            pulls = parts / shares[:, None] * (self.df + dim) / (self.df + squares)
            means = trust * (pulls[:, None] @ standard)[:, 0] / pulls.sum(1)[:, None]
            standard -= means[:, None]
            spreads = (standard * pulls[:, :, None]).mT @ standard
            spreads = trust[:, None] * spreads + (1 - trust[:, None]) * np.eye(dim)
            shares += 0.01 / len(shares)  # so that no peak is forgotten
            mixture = Mixture(
                shares / shares.sum(),
                mixture.centres + (mixture.roots @ means[:, :, None])[:, :, 0],
                mixture.roots @ np.linalg.cholesky(spreads),
                self.df,
                self.bounds,
            )
        return mixture

    def grown(self, point: Array) -> "Mixture":
        """With a new component at a point that it covers badly (Hoogerheide et al. 2007)."""
        centre = self.freed(point[None])
        squares = (self.standardised(centre) ** 2).sum(2)
        root = 0.7 * self.roots[self.memberships(squares).argmax()]
        return self.joined(Mixture(np.ones(1), centre, root[None], self.df), 0.15)


@dataclass(frozen=True)
class Sample:
    """Points from a mixture, and the log of the target's density over the mixture's at each."""

    mixture: Mixture
    points: Array
    log_target: Array
    log_weights: Array

    @property
    def weights(self) -> Array:
        return normalised(self.log_weights)

    @property
    def inefficiency(self) -> float:
        return inefficiency(self.weights)

    def holding(self, log_weights: Array) -> Array:
        size = len(self.points)
        return holding(log_weights, self.log_weights, np.full(size, 1 / size))

    @property
    def root(self) -> Array:
        """Of the target's covariance, roughly."""
        return covariance_root(self.points, evened(self.log_weights, 5 * len(self.points.T) + 10))


def holding(log_weights: Array, offered: Array, shares: Array) -> Array:
    """The sweeps that it costs a chain of jumps to visit points with these log weights.

    Its proposals have the log weights `offered`, in these `shares`.
    """
    order = np.argsort(offered)
    offered, shares = offered[order], shares[order]
    lighter = np.searchsorted(offered, log_weights)
    sums = np.append(-np.inf, np.logaddexp.accumulate(offered + np.log(shares)))[lighter]
    chances = np.exp(sums - log_weights) + np.append(np.cumsum(shares[::-1])[::-1], 0)[lighter]
    return 2 / (chances + 1e-6) - 1


def weigh(target: Target, mixture: Mixture, rng: Generator, size: int) -> Sample:
    points, log_proposal = mixture.blueprint.build().sample(rng, size)
    log_target = target.log_density(points)
    return Sample(mixture, points, log_target, log_target - log_proposal)


def adapt_mixture(target: Target, mixture: Mixture, rng: Generator, size: int) -> Sample:
    """A sample from the best of a series of refits, each to all the points so far.

    Those are weighed against the average of their proposals (Cornuet et al. 2012), and each refit
    is judged on a fresh sample.
    """
    samples = [best := weigh(target, mixture.guarded(), rng, size)]
    most, idle, dim = len(mixture.shares) + MOST_ADDED, 0, target.dim
    while best.inefficiency > GOOD_ENOUGH + dim / 10 and idle < 2 and len(samples) < MOST_ROUNDS:
        points, log_target, log_weights = _pooled(samples)
        if np.isfinite(log_weights).sum() < dim + 5:
            break
        weights = evened(log_weights, 3 * dim + 10)
        mixture = mixture.refitted(points, weights, 2)
        room = 1 / (weights @ weights) / (dim * (dim + 3) + 20)
        for _ in range(2):
            if len(samples) > 1 and len(mixture.shares) < min(most, room):
                neglect = weights * normalised(log_target - mixture.log_density(points))
                mixture = mixture.grown(points[neglect.argmax()]).refitted(points, weights)
        samples.append(latest := weigh(target, mixture.guarded(), rng, size))
        idle = 0 if latest.inefficiency < 0.9 * best.inefficiency else idle + 1
        # An early sample can look even only because it missed the places where it is thin.
        if latest.inefficiency < 1.2 * best.inefficiency:
            best = latest
    return best


def fortify(target: Target, sample: Sample, rng: Generator) -> Sample:
    """Mend tails that are too thin, which a mixture's own sample seldom reaches and cannot show.

    A far wider sample finds where a chain would stick. Each round then puts a component there or
    lowers the degrees of freedom, whichever evens out the weights more.
    """
    samples, size = [sample], len(sample.points)
    for _ in range(MOST_ADDED):
        mixture, dim = sample.mixture, target.dim
        wide = replace(mixture, roots=mixture.roots * (1 + 1.5 / dim**0.5), df=1 + dim / 2)
        samples.append(weigh(target, wide, rng, size))
        points, log_target, log_weights = _pooled(samples)
        points, log_target = points[log_weights > -np.inf], log_target[log_weights > -np.inf]
        if len(points) < size / 20:
            break
        weights = normalised(log_weights[log_weights > -np.inf])
        costs = weights * sample.holding(log_target - mixture.log_density(points))
        if costs.sum() < 1.25 * sample.inefficiency:
            break
        leaning = normalised(np.log(costs * weights) / 2)
        grown = mixture.grown(points[costs.argmax()]).refitted(points, leaning)
        options = (grown, replace(mixture, df=max(mixture.df / 2, 1)))
        squares = [
            scipy.special.logsumexp(log_target - option.log_density(points), b=weights)
            for option in options
        ]
        samples.append(sample := weigh(target, options[np.argmin(squares)], rng, size))
    return sample


def _pooled(samples: list[Sample]) -> tuple[Array, Array, Array]:
    """All their points, log target densities, and log weights against the average proposal."""
    points = np.concatenate([sample.points for sample in samples])
    log_target = np.concatenate([sample.log_target for sample in samples])
    proposals = [sample.mixture.log_density(points) for sample in samples]
    log_weights = log_target - np.logaddexp.reduce(proposals, axis=0)
    return points, log_target, np.where(log_weights < np.inf, log_weights, -np.inf)


def evened(log_weights: Array, least: float) -> Array:
    """The weights, raised to a power small enough that they count for `least` points."""
    for power in 0.7 ** np.arange(40):
        weights = normalised(power * log_weights)
        if weights @ weights < 1 / least:
            break
    return weights


def fit_to_draws(draws: Array, components: int, df: float, bounds: Array | None = None) -> Mixture:
    """A mixture for points that all count alike. They must vary in every direction."""
    draws, weights = warped(draws, bounds, inward=False)[0], np.full(len(draws), 1 / len(draws))
    root = covariance_root(draws, weights)
    mixture = Mixture(np.ones(1), draws.mean(0)[None], root[None], df).refitted(draws, weights)
    for _ in range(components - 1):
        # Cut the component of most volume and mass in two, across its longest axis.
        shapes = np.linalg.solve(root, mixture.roots)
        axes, lengths, _ = np.linalg.svd(shapes)
        c = (mixture.shares * lengths[:, 0]).argmax()
        step = 0.8 * root @ axes[c, :, 0] * lengths[c, 0]
        order = np.append(np.arange(len(shapes)), c)
        shares, centres = mixture.shares[order], mixture.centres[order]
        shares[[c, -1]] /= 2
        centres[[c, -1]] += [step, -step]
        mixture = Mixture(shares, centres, mixture.roots[order], df).refitted(draws, weights, 8)
    return replace(mixture, bounds=bounds)


def covariance_root(points: Array, weights: Array) -> Array:
    """The Cholesky factor of a weighted covariance, kept just clear of singular."""
    offsets = (points - weights @ points) * np.sqrt(weights)[:, None]
    return lower_root(np.hstack([offsets.T, 1e-9 * np.diag(np.linalg.norm(offsets, axis=0))]))
