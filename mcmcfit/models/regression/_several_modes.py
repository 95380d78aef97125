"""A plan for a regression posterior that may have several modes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import Mode, clearances, climb
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.modal import Modal, Shuffle
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.walk import Turns, Walk
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._fitting import Plan
from mcmcfit.models.regression._starts import first_point, starting_states, walls_of

NEGLIGIBLE = -12  # the log of a mode's mass over the heaviest one's
MOST_FRAMES = 8


@dataclass(frozen=True)
class Tilted:
    """A log density plus tilt @ point."""

    target: Posterior
    tilt: Array

    def log_density(self, points: Array) -> Array:
        return self.target.log_density(points) + points @ self.tilt

    def gradient_at(self, point: Array) -> Array:
        return self.target.gradient_at(point) + self.tilt

    def hessian_at(self, point: Array) -> Array:
        return self.target.hessian_at(point)


def find_modes(
    target: Posterior, prior: Prior, candidates: Sequence[Array], tilt: Array, settings: Settings
) -> tuple[list[Mode], Array]:
    """The distinct modes that matter, heaviest first, and their log masses by Laplace's method.

    `candidates` are values of the parameters to climb from, on the density with that `tilt`.
    """
    walls = walls_of(target, prior)
    first = first_point(target, prior, walls, settings)
    bounds = np.tile([-np.inf, np.inf], (target.dim, 1))
    for name, marginal in prior.marginals.items():
        bounds[prior.names.index(name)] = marginal.lower, marginal.upper
    inside, modes = target.parameters(first)[0], list[Mode]()
    for parameters in candidates:
        held = parameters.clip(*bounds.T)
        point = target.likelihood.point_of(
            np.where(held == parameters, held, 0.99 * held + 0.01 * inside)
        )
        if (clearances(walls, point) <= 0).any() or not target.log_density(point)[0] > -np.inf:
            point = first
        mode = climb(Tilted(target, tilt), point, walls, 1e-4)
        gaps = (np.linalg.solve(known.root, mode.point - known.point) for known in modes)
        if all(gap @ gap > 0.25 for gap in gaps):
            modes.append(mode)
    masses = np.array(
        [target.log_density(m.point)[0] + np.log(np.diag(m.root)).sum() for m in modes]
    )
    order = [i for i in np.argsort(-masses) if masses[i] - masses.max() > NEGLIGIBLE]
    return [modes[i] for i in order], masses[order] - masses.max()


def is_cut(target: Posterior, mode: Mode, rng: Generator) -> bool:
    points = mode.point + rng.standard_normal((128, target.dim)) @ mode.root.T
    return bool(np.isinf(target.log_density(points)).mean() > 0.1)


def plan_jumps(
    posterior: Blueprint[Posterior],
    prior: Prior,
    modes: Sequence[Mode],
    log_masses: Array,
    settings: Settings,
) -> Plan:
    """Chains start in different modes, so that R-hat shows it if the jumps fail."""
    target, frames = posterior.build(), modes[:MOST_FRAMES]
    centres, roots = np.array([m.point for m in modes]), np.array([m.root for m in frames])
    modal = Blueprint(
        Modal,
        target=posterior,
        centres=centres[:MOST_FRAMES],
        roots=roots,
        log_masses=log_masses[:MOST_FRAMES],
        leaps=centres[1:] - centres[0],
    )
    walls, states = walls_of(target, prior), []
    for chain in range(settings.chains):
        m = chain % len(frames)
        start = starting_states(target, prior.names, frames[m], walls, settings)[chain]["position"]
        position = np.linalg.solve(roots[m], start - centres[m])
        states.append({"position": position, "mode": np.array([float(m)])})
    unit, serial = np.eye(target.dim), prior.function is not None
    how = " with jumps between modes" if len(modes) > 1 else ""
    if any(is_cut(target, mode, settings.rng) for mode in frames):  # trajectories would be lost
        walk = Blueprint(Walk, target=modal, root=unit, tunes="scale")
        jumps = Blueprint(Shuffle, target=modal)
        turns = Blueprint(Turns, first=walk, second=jumps, lengths=(target.dim, 1))
        sampler, length = f"a random walk{how}", 2000 * target.dim
        return Recipe(turns, prior.names, sampler, length // 4, length, serial=serial), states
    kernel = Blueprint(Hamiltonian, target=modal, metric=Blueprint(Metric, root=unit))
    sampler = f"Hamiltonian Monte Carlo{how}"
    return Recipe(kernel, prior.names, sampler, burnin=400, length=1500, serial=serial), states
