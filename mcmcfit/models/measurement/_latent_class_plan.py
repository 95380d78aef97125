"""Choosing the moves of a latent class sampler, by short runs of them."""

import numpy as np
import scipy

from mcmcfit._engine.modes import lower_root
from mcmcfit._engine.pilot import pilot
from mcmcfit._engine.run import Recipe
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.class_moves import Augmentation, Leaps
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.latent_class import LatentClasses
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._kernels.walk import Turns
from mcmcfit._types import Array, Generator
from mcmcfit.models.measurement._latent_class_modes import Climb

MOST_DENSE = 400  # coordinates, for the moves that need a Hessian
PILOT_SWEEPS, LEAST_PACE = 150, 0.2
# Of leaps, for small data and for large. Below it, local moves give more for their cost.
LEAST_ACCEPTANCE = (0.65, 0.4)
LEAST_INFORMATION = 0.005  # in any direction, as a share of what known classes would give


class Hill:
    """A mode, beside the Dirichlet posterior that its expected counts would give."""

    def __init__(self, target: Blueprint[LatentClasses], climb: Climb) -> None:
        model, levels = target.build(), target.arguments["levels"]
        self.shapes = shapes = climb.tallies + target.arguments["priors"][:, None]
        totals = np.append(shapes[0].sum(), np.add.reduceat(shapes[1:], np.cumsum(levels) - levels))
        self.constant = scipy.special.gammaln(totals).sum() - scipy.special.gammaln(shapes).sum()
        self.centre = centre = model.point_of(shapes)
        self.warp: Array | None = None
        if 0 < model.dim <= MOST_DENSE:
            ratios = np.array([model.point_of(np.exp(cell)) for cell in np.eye(shapes.size)])
            # Orthonormal directions among the gamma variates' roots, and their effect on the point.
            axes, effects = np.linalg.qr(ratios / np.sqrt(shapes).reshape(-1, 1))
            kept, turn = np.linalg.eigh(effects @ -model.hessian_at(centre) @ effects.T)
            axes, widths = axes @ turn, np.maximum(abs(kept), LEAST_INFORMATION) ** -0.5
            self.root = lower_root(effects.T @ turn * widths)
            widths *= 1 + 0.25 * (1 - kept.clip(0, 1)) ** 6  # the vaguest have the longest tails
            self.warp = np.eye(shapes.size) + axes * (widths - 1) @ axes.T
            self.constant -= np.log(widths).sum()
        peak = (shapes * np.log(shapes)).sum() - totals @ np.log(totals)
        self.log_mass = model.log_density(centre)[0] - peak - self.constant


def plan(
    target: Blueprint[LatentClasses], names: tuple[str, ...], climbs: list[Climb], rng: Generator
) -> Recipe:
    """Leaps if most are taken; else local moves, with a few leaps if there are rival modes."""
    large = len(target.arguments["patterns"].arguments["counts"]) * len(climbs[0].table.T) > 10_000
    hills = [Hill(target, climb) for climb in climbs]
    gibbs, leaps = Blueprint(Augmentation, target=target, shared=True), leaping(target, hills, 1)
    state = {"position": hills[0].centre.copy()}
    pilot(gibbs, state, rng, 3, 0)
    pilot(leaps, state, rng, 0, PILOT_SWEEPS)
    rate = state["tally"][1] / PILOT_SWEEPS
    if rate > LEAST_ACCEPTANCE[large]:
        turns = Blueprint(Turns, first=gibbs, second=leaps, lengths=(1, 15 if large else 3))
        length = 100 * round(6 / rate**1.5) if large else 2500
        return Recipe(turns, names, "data augmentation and independence jumps", 50, length, 40)
    kernel, sampler, lengths = _local(target, hills[0], large, len(hills) > 1, rng)
    if len(hills) > 1:
        kernel = Blueprint(Turns, first=kernel, second=leaping(target, hills, 8), lengths=(7, 1))
        sampler += ", with jumps between modes"
    return Recipe(kernel, names, sampler, *lengths)


def leaping(target: Blueprint[LatentClasses], hills: list[Hill], repeats: int) -> Blueprint[Leaps]:
    masses = scipy.special.softmax([hill.log_mass for hill in hills])
    return Blueprint(
        Leaps,
        target=target,
        shares=0.85 * masses + 0.15 / len(hills),
        constants=np.array([hill.constant for hill in hills]),
        shapes=np.array([hill.shapes for hill in hills]),
        warps=None if hills[0].warp is None else np.array([hill.warp for hill in hills]),
        repeats=repeats,
    )


def _local(
    target: Blueprint[LatentClasses], hill: Hill, large: bool, shared: bool, rng: Generator
) -> tuple[Blueprint[TargetKernel], str, tuple[int, int, int]]:
    """Data augmentation, helped by trajectories with the classes summed out if it is slow alone.

    It comes with its name, and its burn-in, base length and cap.
    """
    gibbs = Blueprint(Augmentation, target=target, shared=shared)
    draws = pilot(gibbs, {"position": hill.centre.copy()}, rng, 20, PILOT_SWEEPS)
    moving = draws[:, np.ptp(draws, axis=0) > 0]
    # Half the mean squared step over the variance: 1 for independent draws, near 0 for slow ones.
    pace = np.min((np.diff(moving, axis=0) ** 2).mean(0) / 2 / moving.var(0), initial=1)
    # One step hides a slow direction that many parameters share, which is costly with many rows.
    if pace > (0.75 if large else 0.5) or hill.warp is None:
        return gibbs, "data augmentation", (200, 600 if large else 2500, 100)
    if pace > LEAST_PACE and not large:
        repeats = min(round(1 / pace), 4)
        gibbs = Blueprint(Augmentation, target=target, shared=shared, repeats=repeats)
        return gibbs, "data augmentation", (60, 1000, 100)
    # Trajectories suit classes that overlap, and augmentation a class that is nearly empty.
    gibbs = Blueprint(Augmentation, target=target, shared=True, repeats=16 if large else 6)
    metric, acceptance = Blueprint(Metric, root=hill.root), 0.8 if large else 0.92
    summed = Blueprint(Hamiltonian, target=target, metric=metric, acceptance=acceptance)
    turns = Blueprint(Turns, first=summed, second=gibbs, lengths=(1 if large else 2, 1))
    sampler = "data augmentation and Hamiltonian Monte Carlo"
    return turns, sampler, (120, 500, 40) if large else (300, 1000, 100)
