"""Fitting a bent proposal to a skewed target by importance weights."""

from typing import NamedTuple

import numpy as np

from mcmcfit._engine.mixture import covariance_root, evened
from mcmcfit._engine.proposal import Trial, inefficiency, normalised, student
from mcmcfit._kernels.bent import Bent, Guarded
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, Generator

BENDS = 3
ROUNDS = 3
# In more dimensions than this, a sample is too small to tell how a ridge curves in each.
MOST_SHAPED = 8


class Bend(NamedTuple):
    """The arguments of a `Bent`."""

    centre: Array
    axes: Array
    bend: Array
    skew: float

    def straightened(self, points: Array) -> Array:
        positions = (points - self.centre) @ np.linalg.inv(self.axes).T
        straight = positions[:, 0] - (positions[:, 1:] @ self.bend * positions[:, 1:]).sum(1)
        positions[:, 0] = -np.expm1(np.minimum(-self.skew * straight, 20)) / self.skew
        return positions


def bend_proposal(
    target: Target, trial: Trial, rng: Generator
) -> tuple[Blueprint[StudentMixture], float]:
    """The best of the trial's and a few fits, each to the last one's sample; its inefficiency."""
    points, weights, dim = trial.points, trial.weights, target.dim
    best, least = trial.proposal, trial.inefficiency
    for _ in range(ROUNDS):
        if np.count_nonzero(weights) < 20 * dim or not 1.5 < least < 50:
            break
        points, weights = points[weights > 0], evened(np.log(weights[weights > 0]), 15 * dim)
        # The bends are least sure in the tails, which a wide, plain t covers.
        guard = student(weights @ points, 1.15 * covariance_root(points, weights), 4.0 + dim)
        proposal = Blueprint(Guarded, main=_bent(points, weights, BENDS), guard=guard, share=0.2)
        points, log_proposal = proposal.build().sample(rng, 1280)
        weights = normalised(target.log_density(points) - log_proposal)
        if (latest := inefficiency(weights)) < least:
            best, least = proposal, latest
    return best, least


def _bent(points: Array, weights: Array, bends: int) -> Blueprint[StudentMixture]:
    if bends == 0:
        return student(weights @ points, covariance_root(points, weights), 40.0)
    bend = _fitted(points, weights)
    inner = _bent(bend.straightened(points), weights, bends - 1)
    return Blueprint(Bent, inner=inner, **bend._asdict())


def _fitted(points: Array, weights: Array) -> Bend:
    """Regress the sample's most skewed direction on the squares and products of the others."""
    dim, centre, root = points.shape[1], weights @ points, covariance_root(points, weights)
    standard = (points - centre) @ np.linalg.inv(root).T
    turn = np.linalg.qr(np.c_[weights * (standard**2).sum(1) @ standard, np.eye(dim)])[0]
    along, across = standard @ turn[:, 0], standard @ turn[:, 1:]
    i, j = np.triu_indices(dim - 1) if dim <= MOST_SHAPED else np.diag_indices(dim - 1)
    products = across[:, i] * across[:, j]
    terms = np.c_[np.ones(len(along)), across, products if dim <= MOST_SHAPED else products.sum(1)]
    fitted = np.linalg.lstsq(terms.T * weights @ terms, weights * along @ terms)[0]
    residuals = along - terms @ fitted
    spread, axes = np.sqrt(weights @ residuals**2), root @ turn
    bend = np.zeros((dim - 1, dim - 1))
    bend[i, j] = fitted[dim:] / spread
    return Bend(
        centre=centre + fitted[0] * axes[:, 0],
        axes=np.c_[spread * axes[:, 0], axes[:, 1:] + np.outer(axes[:, 0], fitted[1:dim])],
        bend=bend,
        skew=float(weights @ residuals**3 / spread**3 / 3),
    )
