"""Choosing a sampler and starting points for a target with one mode. Only counts decide."""

from dataclasses import replace

import numpy as np

from mcmcfit._engine.bending import bend_proposal
from mcmcfit._engine.mixture import Mixture, adapt_mixture
from mcmcfit._engine.modes import Mode, clearances
from mcmcfit._engine.proposal import Trial, fit_proposal, match_gradients
from mcmcfit._engine.run import Recipe
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.bouncing import Bouncing
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.target import Target
from mcmcfit._kernels.walk import Turns, Walk
from mcmcfit._types import Array, Generator

# A trajectory costs about this many proposals, and does not stick where the proposal is thin.
MOST_INEFFICIENCY = 5.0
# Past this, a single t is thin in places that its sample missed, so a guarded mixture is fitted.
NEAR_NORMAL = 1.7
# Where a density reads more cells than this, trials and the first run are kept short.
COSTLY = 100_000
# Dimensions in which weights alone fit a t well, and in which they can still improve on one.
FEW, MOST_MIXED = 16, 40


def first_length(cells: float) -> int:
    """Of a chain of nearly independent draws, before convergence is first checked."""
    return 2500 if cells < COSTLY else 1000


def _first_trial(target: Target, mode: Mode, rng: Generator, cells: int) -> Trial:
    """The best single t. `cells` is the size of the data that one density reads."""
    size = 1024 if cells < COSTLY else 320
    trials = [match_gradients(target, mode, rng, size)] if target.dim > FEW else []
    if not trials or (trials[0].inefficiency > 1.4 and target.dim <= MOST_MIXED):
        trials.append(fit_proposal(target, mode, rng, size if trials else 1024))
    return min(trials, key=lambda trial: trial.inefficiency)


def choose_sampler(
    target: Blueprint[Target],
    names: tuple[str, ...],
    mode: Mode,
    walls: Array,
    rng: Generator,
    *,
    cells: int,
    most_inefficiency: float = MOST_INEFFICIENCY,
) -> Recipe:
    """Independence proposals if their weights are even, else Hamiltonian trajectories."""
    built = target.build()
    trial = _first_trial(built, mode, rng, cells)
    if trial.inefficiency < NEAR_NORMAL:
        return jumps(target, names, trial.proposal, cells)
    dear = cells / built.dim > 60 * (built.dim + 10)  # in rows, about twice the work of the bends
    if most_inefficiency and dear and 1 < built.dim <= MOST_MIXED:
        proposal, inefficiency = bend_proposal(built, trial, rng)
        if inefficiency < min(3, 0.9 * trial.inefficiency):
            return jumps(target, names, proposal, cells, trial.root)
    # In many dimensions a sample hides much of the sticking, which only dear trajectories excuse.
    if trial.inefficiency < 3 * most_inefficiency and (built.dim <= MOST_MIXED or cells > COSTLY):
        single = Mixture(np.ones(1), trial.centre[None], trial.root[None], max(12.0, built.dim))
        sample = adapt_mixture(built, single, rng, 2 * len(trial.points))
        if sample.inefficiency < most_inefficiency:
            return jumps(target, names, sample.mixture.blueprint, cells, trial.root)
    return trajectories(target, names, trial.root, walls, "Hamiltonian Monte Carlo")


def jumps(
    target: Blueprint[Target],
    names: tuple[str, ...],
    proposal: Blueprint[StudentMixture],
    cells: int,
    step_root: Array | None = None,
) -> Recipe:
    """With `step_root`, a step now and then frees a chain from where the proposal is thin."""
    batch = int(np.clip(5e8 / (cells + 1), 1, 64))  # short enough for Ctrl-C to be prompt
    kernel = Blueprint(Independence, target=target, proposal=proposal, batch=batch)
    recipe = Recipe(kernel, names, "independence Metropolis-Hastings", 100, first_length(cells))
    if step_root is None:
        return recipe
    walk = Blueprint(Walk, target=target, root=step_root, tunes="scale")
    turns = Blueprint(Turns, first=walk, second=kernel, lengths=(1, 15))
    return replace(recipe, kernel=turns, burnin=320)


def trajectories(
    target: Blueprint[Target], names: tuple[str, ...], root: Array, walls: Array, sampler: str
) -> Recipe:
    metric = Blueprint(Metric, root=root)
    kernel = Blueprint(Hamiltonian, target=target, metric=metric, walls=walls, acceptance=0.92)
    return Recipe(kernel, names, sampler, burnin=300, length=1000)


def bouncing(target: Blueprint[Target], names: tuple[str, ...], mode: Mode) -> Recipe:
    kernel, burnin = Blueprint(Bouncing, target=target, root=mode.root), 300 + 20 * len(mode.root)
    return Recipe(kernel, names, "a bouncy particle sampler", burnin, length=1000)


def overdispersed(target: Target, mode: Mode, walls: Array, rng: Generator) -> Array:
    """A point half as spread again as the normal approximation, drawn in if it is far too rare."""
    step = 1.5 * mode.root @ rng.standard_normal(target.dim)
    for _ in range(50):
        point = mode.point + step
        if (clearances(walls, point) > 0).all():
            peak, height = target.log_density(np.array([mode.point, point]))
            if height > peak - 10 - 2 * target.dim:
                return point
        step *= 0.7
    return mode.point
