"""Exact subsampling, for the likelihoods with a bound and the data on which it pays."""

import functools
from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import Mode
from mcmcfit._engine.planning import MOST_INEFFICIENCY, first_length
from mcmcfit._engine.proposal import fit_proposal, try_out
from mcmcfit._engine.run import Recipe
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.rows import RowLikelihood
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.subsampling import Expansion, Subsampling, bound_rows, taylor_terms
from mcmcfit._types import Array, Generator

# Reading one row at random costs about as much as this many in a vector loop.
RANDOM_ROW_COST = 100
PILOT_SWEEPS = 256
LEAST_ACCEPTANCE = 0.5


@dataclass(frozen=True)
class Bounded:
    """A posterior, with the running sum of its rows' bounds in a ball about the `mode`."""

    posterior: Blueprint[Posterior]
    likelihood: RowLikelihood
    mode: Mode
    radius: float

    @functools.cached_property
    def bounds(self) -> tuple[Array, Array]:
        return bound_rows(self.likelihood, self.mode.point, self.mode.root, self.radius)

    @property
    def cost(self) -> float:
        """Of a draw, in rows of a vector loop."""
        dim = self.likelihood.dim
        # The mean cube of a standard normal's length is very near this.
        visits = 2 * self.bounds[0][-1] * (dim + 1) * np.sqrt(dim - 0.4)
        return float(RANDOM_ROW_COST * (4 + visits))

    @functools.cached_property
    def expansion(self) -> Blueprint[Expansion]:
        return Blueprint(
            Expansion,
            posterior=self.posterior,
            centre=self.mode.point,
            root=self.mode.root,
            radius=self.radius,
            **taylor_terms(self.likelihood, self.mode.point),
        )

    def kernel(self, proposal: Blueprint[StudentMixture]) -> Blueprint[Subsampling]:
        cumulative, spans = self.bounds
        steps = np.linspace(0, cumulative[-1], len(cumulative) // 8 + 1, endpoint=False)
        return Blueprint(
            Subsampling,
            screen=Blueprint(Independence, target=self.expansion, proposal=proposal),
            cumulative=cumulative,
            guide=np.searchsorted(cumulative[1:-1], steps).astype(np.intc),
            spans=spans,
        )


def subsampler(
    posterior: Blueprint[Posterior], names: tuple[str, ...], mode: Mode, rng: Generator
) -> Recipe | None:
    """None where reading every row is cheaper, as with few rows, rare events or high leverage."""
    likelihood = posterior.build().likelihood
    if not (isinstance(likelihood, RowLikelihood) and likelihood.swing_count):
        return None
    rows, dim = likelihood.rows, likelihood.dim
    if rows < RANDOM_ROW_COST * max(8, dim**2 / 40):
        return None
    tall = Bounded(posterior, likelihood, mode, np.sqrt(dim) + 4.5)
    if not (cost := tall.cost) < rows:
        return None
    surrogate = tall.expansion.build()
    trial = try_out(surrogate, mode.point, mode.root, 50.0 + 30 * dim, rng, 512)
    if trial.inefficiency > 1.5:  # the prior is far from normal
        trial = fit_proposal(surrogate, mode, rng)
        if trial.inefficiency > MOST_INEFFICIENCY:
            return None
        distances = np.linalg.norm(
            np.linalg.solve(mode.root, (trial.points - mode.point).T), axis=0
        )
        cost += rows * (distances > tall.radius).mean()
    kernel, state = tall.kernel(trial.proposal), {"position": mode.point.copy()}
    kernel.build(state).advance(
        rng.bit_generator, np.empty((1, len(names))), until=PILOT_SWEEPS, thin=PILOT_SWEEPS
    )
    acceptance = state["tally"][1] / PILOT_SWEEPS
    if acceptance < LEAST_ACCEPTANCE / max(trial.inefficiency - 0.5, 1):
        return None
    if cost * (2 / acceptance - 1) > 1.2 * rows * trial.inefficiency:
        return None
    return Recipe(kernel, names, "exact subsampling", burnin=100, length=first_length(cost * dim))
