"""Where a factor model's posterior lies and how it is spread, found before the chains start."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from mcmcfit._engine.modes import lower_root
from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.factors import Factors
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.metric import Metric
from mcmcfit._types import Array, Generator
from mcmcfit.models.measurement.factors._model import FactorModel
from mcmcfit.models.measurement.factors._starts import admissible, start_at
from mcmcfit.models.measurement.factors._target import target

# Beyond this many parameters, a dense metric costs more than it saves.
MOST_DENSE = 300
# A mirror image whose log density is this much lower is never worth a visit.
HOPELESS = 40


@dataclass(frozen=True)
class Layout:
    """A target, a typical point of it, and the rough spread about that point."""

    model: FactorModel
    target: Blueprint[Factors]
    centre: Array  # the parameters
    root: Array  # of their covariance, or just their sds
    noise: Array  # (factor, row); no rows if the scores are integrated out

    @classmethod
    def guessed(cls, model: FactorModel, store_scores: bool, rng: Generator) -> "Layout":
        """About the guess, drawn towards the prior by their rough precisions."""
        data, rough, prior = model.data, model.rough, model.prior
        counts, part = data.seen.sum(1), slice(data.continuous)
        precision = (counts / rough.noise)[:, None] + prior.precision
        table = rough.table + prior.precision / precision * (prior.mean - rough.table)
        weights, logs = counts[part] / 3, rough.logs.copy()
        shapes = weights + prior.variance_shapes
        logs[part] = np.log((weights * np.exp(logs[part]) + prior.variance_scales) / shapes)
        centre = admissible(model, table, logs)
        spread = (np.r_[shapes, counts[data.continuous :] / 6, data.between()] + 1) ** -0.5
        sds, logs = model.rescaled(precision**-0.5, logs, 1 / model.extents(table, logs))
        root = model.coordinates(sds, (model.coded(logs + spread) - model.coded(logs - spread)) / 2)
        noise = rng.standard_normal((model.factors, data.seen.shape[1] * data.levels.any()))
        layout = cls(model, target(model, store_scores), centre, as_root(root), noise)
        return layout.checked(layout.point)

    @property
    def point(self) -> Array:
        return np.concatenate([self.centre, self.noise.ravel()])

    @property
    def dense(self) -> bool:
        return self.root.ndim == 2

    def checked(self, points: Array) -> "Layout":
        if not np.isfinite(self.target.build().log_density(points)).all():
            raise InputError(
                "The posterior density is zero at the starting point. Look for an extreme value "
                "in start, lambda_constraints or the prior, and start no factor at all zeros."
            )
        return self

    def trajectories(self, walls: Array, **tuning: Any) -> Blueprint[Hamiltonian]:
        model, scales, sizes = self.model, np.ones(self.noise.size), np.ones(self.noise.size, int)
        if not self.dense:
            free = self.target.arguments["loadings"].arguments["free"]
            blocks = np.unique(model.owners[free], return_counts=True)[1]
            scales, sizes = np.r_[self.root, scales], np.r_[blocks, sizes]
        if (stretch := self.target.arguments.get("stretch")) is not None:
            extra = walls[:, :-1] @ stretch[1].T @ stretch[0]
            walls = walls + np.column_stack([extra, -extra @ self.centre])
        root = self.root if self.dense else None
        return Blueprint(
            Hamiltonian,
            target=self.target,
            metric=Blueprint(Metric, root=root, scales=scales, sizes=sizes),
            walls=np.insert(walls, np.full(self.noise.size, -1), 0, axis=1),
            step=0.3,
            acceptance=0.9,  # small variances and weak factors make the curvature vary
            **tuning,
        )

    def pilot(
        self, walls: Array, rng: Generator, sweeps: int, burnin: int
    ) -> tuple["Layout", Array]:
        """The layout about where a short chain ends, and the parameters at each of its sweeps."""
        state, size = {"position": self.point}, len(self.centre)
        kernel, path = self.trajectories(walls).build(state), np.empty((sweeps, size))
        row = np.empty((1, kernel.width))
        for done in range(sweeps):
            kernel.advance(rng.bit_generator, row, done=done, until=done + 1, burnin=burnin)
            path[done] = state["position"][:size]
        noise = state["position"][size:].reshape(self.noise.shape)
        return replace(self, centre=path[-1], noise=noise), path

    def hopeful_mirrors(self) -> Array:
        """The signs that take the point to each near mirror image that is worth a visit."""
        signs = self.model.mirrors(self.noise.shape[1])
        if not len(signs):
            return signs
        density = self.target.build().log_density
        return signs[density(signs * self.point) > density(self.point) - HOPELESS]

    def _spread_along(self, steps: Array) -> tuple[Array, Array]:
        """The posterior's principal axes among steps of the parameters, and its sds along them."""
        force, size, point = self.target.build().gradient_at, len(self.centre), self.point
        moves = np.zeros(len(point))

        def stiffness(step: Array) -> Array:
            moves[:size] = 0.02 * step  # long enough for a float32 force
            return (force(point - moves) - force(point + moves))[:size] / 0.04

        curvature = np.array([steps @ stiffness(step) for step in steps])
        spectrum, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        return axes, np.maximum(abs(spectrum), 1e-4) ** -0.5

    def shaped(self) -> "Layout":
        """With a dense root from the curvature at its point."""
        axes, sds = self._spread_along(self.root.T)
        return replace(self, root=lower_root(self.root @ axes * np.minimum(sds, 6)))

    def stretched(self) -> "Layout":
        """With the factors' shifts, stretches and turns made short, as small blocks cannot be."""
        model, values = self.model, np.zeros(len(self.model.owners))
        values[model.free] = self.centre
        table, terms = values[: model.cells].reshape(model.held.shape), np.eye(model.factors + 1)
        moves = [
            model.coordinates(np.outer(column, term)) for column in table.T[1:] for term in terms
        ]
        basis = scipy.linalg.orth((moves / self.root).T, rcond=1e-6).T
        axes, sds = self._spread_along(basis * self.root)
        basis, gains = axes.T @ basis, np.maximum(0.7 * sds, 1)[:, None] - 1
        stretch = np.array([basis / self.root, gains * basis * self.root])
        arguments: dict[str, Any] = self.target.arguments | {
            "stretch": stretch,
            "centre": self.centre,
        }
        return replace(self, target=Blueprint(Factors, **arguments))

    def start(self, given: Array, rng: Generator) -> Array:
        """An overdispersed point, with the user's values where they are not NaN."""
        step = 1.5 * rng.standard_normal(len(self.centre))
        step = self.root @ step if self.dense else self.root * step
        # Where the curvature is nearly zero, the normal approximation is far too wide.
        step /= max(1, abs(step / np.hypot(1, self.centre)).max() / 0.7)
        point = start_at(self.model, self.centre + step, given)
        if (stretch := self.target.arguments.get("stretch")) is not None:
            gains = np.eye(len(stretch[0])) + stretch[0] @ stretch[1].T
            point -= np.linalg.solve(gains, stretch[0] @ (point - self.centre)) @ stretch[1]
        noise = 0.9 * self.noise + 0.5 * rng.standard_normal(self.noise.shape)
        return np.concatenate([point, noise.ravel()])


def as_root(sds: Array) -> Array:
    return np.diag(sds) if len(sds) <= MOST_DENSE else sds
