"""Choosing a sampler and starting points for a target with one mode. Only counts decide."""

import numpy as np

from mcmcfit._engine.mixture import Mixture, adapt_mixture
from mcmcfit._engine.modes import Mode, clearances
from mcmcfit._engine.proposal import fit_proposal, match_gradients
from mcmcfit._engine.run import Recipe
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.bouncing import Bouncing
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.metric import Metric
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
    """Independence proposals if their weights are even, else Hamiltonian trajectories.

    `cells` is the size of the data that one density reads.
    """
    built, sampler = target.build(), "independence Metropolis-Hastings"
    size, length = 1024 if cells < COSTLY else 320, first_length(cells)
    trials = [match_gradients(built, mode, rng, size)] if built.dim > FEW else []
    if not trials or (trials[0].inefficiency > 1.4 and built.dim <= MOST_MIXED):
        trials.append(fit_proposal(built, mode, rng, size))
    trial = min(trials, key=lambda each: each.inefficiency)
    batch = int(np.clip(5e8 / (cells + 1), 1, 64))  # short enough for Ctrl-C to be prompt
    if trial.inefficiency < NEAR_NORMAL:
        jumps = Blueprint(Independence, target=target, proposal=trial.proposal, batch=batch)
        return Recipe(jumps, names, sampler, burnin=100, length=length)
    # In many dimensions a sample hides much of the sticking, which only dear trajectories excuse.
    if trial.inefficiency < 3 * most_inefficiency and (built.dim <= MOST_MIXED or cells > COSTLY):
        single = Mixture(np.ones(1), trial.centre[None], trial.root[None], max(12.0, built.dim))
        sample = adapt_mixture(built, single, rng, 2 * size)
        if sample.inefficiency < most_inefficiency:
            proposal = sample.mixture.blueprint
            jumps = Blueprint(Independence, target=target, proposal=proposal, batch=batch)
            # A step now and then frees a chain from a corner where the mixture is thin.
            walk = Blueprint(Walk, target=target, root=trial.root, tunes="scale")
            turns = Blueprint(Turns, first=walk, second=jumps, lengths=(1, 15))
            return Recipe(turns, names, sampler, burnin=320, length=length)
    return trajectories(target, names, trial.root, walls, "Hamiltonian Monte Carlo")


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
