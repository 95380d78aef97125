"""A plan for a factor whose levels have too few rows to be near normal, or are separated."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from mcmcfit._engine.modes import Mode, lower_root, r_factor
from mcmcfit._engine.planning import trajectories
from mcmcfit._engine.run import Recipe
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.levels import Levels
from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._kernels.panels import Panels
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.rows import RowLikelihood
from mcmcfit._types import Array, State
from mcmcfit.models.regression._panels import empty_design
from mcmcfit.models.regression._separation import is_loose

# A level's skewness is at most about the deviation of its eta. While their squares sum to less
# than this, one proposal serves all the coefficients at once.
ROUGH = 6.0
MANY = 16


@dataclass(frozen=True)
class Factor:
    """Coefficients of which no two share a row. Row i has values[i] in the `levels[i]`-th's column.

    `spreads` has their standard deviations, each given all the other parameters.
    """

    coefficients: Array
    spreads: Array
    levels: Array
    values: Array


@dataclass(frozen=True)
class Split:
    """A point of the whole posterior is `origin` + `frame` @ (position, effects)."""

    target: Blueprint[Levels]
    origin: Array
    frame: Array
    mode: Mode  # of the position

    def recipe(self, names: tuple[str, ...], walls: Array) -> Recipe:
        normals, size = walls[:, :-1], len(self.mode.point)
        walls = np.c_[normals @ self.frame[:, :size], walls[:, -1] + normals @ self.origin]
        sampler = "Hamiltonian Monte Carlo, with a factor drawn level by level"
        return trajectories(self.target, names, self.mode.root, walls, sampler)

    def state(self, point: Array) -> State:
        parts = np.split(np.linalg.solve(self.frame, point - self.origin), [len(self.mode.point)])
        return dict(zip(["position", "effects"], parts, strict=True))


def split_off_levels(likelihood: Blueprint[Likelihood], prior: Prior, mode: Mode) -> Split | None:
    """None where the general samplers do as well. The prior must have no function."""
    built = likelihood.build()
    if not (isinstance(built, RowLikelihood) and built.plain_predictor):
        return None
    factor = _rough_factor(likelihood, prior, mode)
    if factor is None:
        return None
    split = given_factor(likelihood, prior, mode, factor)
    # Where the rest are loose too, they and the levels share edges and must move together.
    rest = split.frame[:, : len(split.mode.root)] @ split.mode.root
    return None if len(factor.coefficients) < MANY and is_loose(rest) else split


def _rough_factor(likelihood: Blueprint[Likelihood], prior: Prior, mode: Mode) -> Factor | None:
    """The loosest columns come first. Those with a prior other than the normal stay out."""
    size, design = prior.coefficients, likelihood.arguments["panels"].arguments["design"]
    directions = np.linalg.inv(likelihood.arguments["basis"])
    rounding = 1e-10 * np.linalg.norm(directions, axis=0)
    few = directions.T @ design[0, :, : likelihood.arguments["panels"].arguments["rows"]]
    sparse = (abs(few) < rounding[:, None]).mean(1) > 0.25
    own = np.array([j for j in np.flatnonzero(sparse) if prior.names[j] not in prior.marginals])
    if len(own) == 0:
        return None
    columns = directions[:, own].T @ design  # as (panel, column, row)
    heights = np.maximum(columns.max((0, 2)), -columns.min((0, 2)))
    spreads = 1 / np.linalg.norm(np.linalg.inv(mode.root)[:, :size] @ directions[:, own], axis=0)
    levels, values = np.zeros(design[:, 0].size, np.intc), np.zeros(design[:, 0].size)
    chosen: list[int] = []
    for j in np.argsort(-heights * spreads):
        column = columns[:, j].ravel()
        rows = np.flatnonzero(abs(column) > rounding[own[j]])
        if len(rows) and not values[rows].any() and len(chosen) < size - 1:
            levels[rows], values[rows] = len(chosen), column[rows]
            chosen.append(j)
        elif len(rows) and values[rows].all() and np.ptp(levels[rows]) == 0:
            # A second coefficient of a loose level, as in x * factor, must move with the first.
            first = chosen[levels[rows[0]]]
            if heights[first] * spreads[first] > 1:
                return None
    if ((heights * spreads)[chosen] ** 2).sum() < ROUGH:
        return None
    return Factor(own[chosen], spreads[chosen], levels, values)


def given_factor(
    likelihood: Blueprint[Likelihood], prior: Prior, mode: Mode, factor: Factor
) -> Split:
    """The position is the other coefficients, standardised, then the further coordinates."""
    size, dim, own = prior.coefficients, len(mode.point), factor.coefficients
    shift, basis = likelihood.arguments["shift"], likelihood.arguments["basis"]
    others = np.setdiff1d(np.arange(dim), own)
    kept, further = others[others < size], dim - size
    directions, inverse_root = np.linalg.inv(basis), np.linalg.inv(mode.root)
    # As a kept coefficient moves, the levels follow their conditional mode.
    order, moves = np.r_[own, kept], np.empty((size, len(kept)))
    triangle = r_factor(inverse_root[:, :size] @ directions[:, order])
    moves[order] = np.linalg.inv(triangle)[:, len(own) :]
    origin, axes = mode.point[:size], directions @ moves
    centre = shift + basis @ origin

    panels = _recast(likelihood.arguments["panels"], origin, axes)
    place = {"panels": panels, "shift": centre[kept], "basis": moves[kept]}
    names = tuple(prior.names[j] for j in others)
    marginals = replace(prior, names=names, root=np.zeros((0, len(kept))), centre=np.zeros(0))
    affine = np.vstack([centre, moves.T, np.zeros((further, size))])
    strain, pulls = affine @ prior.root.T, scipy.sparse.csc_array(prior.root[:, own])
    strain[0] -= prior.centre
    target = Blueprint(
        Levels,
        posterior=Blueprint(
            Posterior,
            likelihood=Blueprint(likelihood.part, **likelihood.arguments | place),
            prior=marginals.density,
        ),
        levels=factor.levels,
        values=factor.values,
        scales=np.c_[factor.spreads, factor.spreads],
        shear=affine[:, own],
        strain=strain,
        prior_starts=pulls.indptr,
        prior_rows=pulls.indices,
        prior_values=pulls.data,
        places=np.r_[others, own],
    )
    frame = scipy.linalg.block_diag(axes, np.eye(further))
    root = lower_root(np.linalg.inv(r_factor(inverse_root @ frame)))
    inner = replace(mode, point=np.r_[np.zeros(len(kept)), mode.point[size:]], root=root)
    frame = np.c_[frame, np.pad(directions[:, own], ((0, further), (0, 0)))]
    return Split(_scaled(target, inner.point), np.pad(origin, (0, further)), frame, inner)


def _recast(panels: Blueprint[Panels], origin: Array, axes: Array) -> Blueprint[Panels]:
    """The same rows, for the points origin + axes @ position."""
    whole = panels.arguments["design"]
    design = empty_design(len(whole), axes.shape[1], whole.shape[2])
    np.matmul(axes.T, whole, out=design)
    offset = panels.arguments["offset"] + (origin @ whole).ravel()
    changes: dict[str, Any] = {"design": design, "offset": offset}
    return Blueprint(Panels, **panels.arguments | changes)


def _scaled(target: Blueprint[Levels], position: Array) -> Blueprint[Levels]:
    """On each side, a scale is half the distance at which the log density has fallen by 2."""
    built, reaches = target.build(), 2 * target.arguments["scales"]
    for reach, side in zip(reaches.T, (-1, 1), strict=True):
        for factor in 1e4**0.5 ** np.arange(9):
            reach *= np.where(built.gains_of(position, side * reach) > -2, factor, 1 / factor)
    return Blueprint(Levels, **target.arguments | {"scales": reaches / 2})
