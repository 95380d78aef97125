"""Adaptive importance sampling of the user's own log posterior."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.mixture import Sample, weigh
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import ConvergenceWarning, InputError, warn
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.independence import Resampling
from mcmcfit._types import Array, Generator
from mcmcfit.generic import _moves as moves
from mcmcfit.generic import _proposal as proposal
from mcmcfit.generic import _search as search
from mcmcfit.generic._approximation import weighted_mean
from mcmcfit.generic._problem import Problem, pose
from mcmcfit.results.chain import Chain

MOST_PARETO_K = 0.7
MOST_VALUES = 1 << 27  # in the weighted sample
ADVICE = "No Student t mixture fitted this posterior well; use mf.metrop1r or mf.tempering."


class ImportanceFit(Chain):
    """Resampled draws, with the weighted sample that judges their proposal."""

    @property
    def points(self) -> Array:
        """The weighted sample, as (point, parameter)."""
        return self._details["points"]

    @property
    def weights(self) -> Array:
        """Of `points`; they sum to 1."""
        return self._details["weights"]

    @property
    def weight_ess(self) -> float:
        """How many equally weighted points those are worth."""
        return float(1 / (self.weights @ self.weights))

    @property
    def pareto_k(self) -> float:
        """The tail index of the weights. Above 0.7, estimates from them are unreliable."""
        return self._details["pareto_k"]

    @property
    def log_evidence(self) -> float:
        """The log of the density's integral."""
        return self._details["log_evidence"]

    @property
    def log_evidence_se(self) -> float:
        return max(1 / self.weight_ess - 1 / len(self.weights), 0) ** 0.5

    def expect(self, g: Callable[[Array], Any]) -> Any:
        """The posterior mean of `g(theta)`, from the weighted sample."""
        return weighted_mean(g, self.points, self.weights)


@one_blas_thread()
def importance(
    fun: Any,
    theta_init: Any,
    *,
    size: int = 16384,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
    **options: Unpack[Options],
) -> ImportanceFit:
    """Fit a Student t mixture to a log density of your own, and resample from it by weight.

    Each draw is picked from a pool of new points and the draw before it, which makes resampling
    exact however small the pool, and lets the fit be extended like any other.

    Parameters
    ----------
    fun, theta_init, names, args, vectorized
        As for `metrop1r`.
    size
        The points in the weighted sample behind `log_evidence`, `pareto_k` and `expect`.
    """
    settings, size = Settings(**options), whole_number("size", size, 256)
    problem = pose(fun, theta_init, names, args, vectorized)
    if size * problem.dim > MOST_VALUES:
        raise InputError(f"size must be at most {MOST_VALUES // problem.dim:,}, not {size:,}.")
    given, rng = problem.given_starts(settings), settings.rng
    survey = search.surveyed(problem, rng, given)
    sample = _weighed(problem, proposal.approximate(problem, survey, rng), rng, size)
    weights = sample.weights
    if not weights.any():
        raise InputError(f"None of {size:,} proposed points had positive density. {ADVICE}")
    ess, tail = 1 / (weights @ weights), pareto_k(weights)
    log_evidence = float(scipy.special.logsumexp(sample.log_weights) - np.log(len(weights)))
    note = (
        f"Log evidence {log_evidence:.3f}. The weights of {len(weights):,} points are worth "
        f"{ess:,.0f} even ones; Pareto k {tail:.2f}."
    )
    # A few weights can trail off like a heavy tail and still be too small to matter.
    if tail > MOST_PARETO_K and weights.max() > 0.002:
        warn(f"The importance weights are heavy-tailed. {note} {ADVICE}", ConvergenceWarning)
    pool = int(np.clip(np.ceil(2 * len(weights) / ess), 3, 64))
    recipe = Recipe(
        Blueprint(Resampling, source=moves.jumps(problem, sample.mixture), pool=pool),
        problem.names,
        f"importance resampling from pools of {pool}",
        burnin=30,
        length=1500,
        cap=10,
        serial=problem.in_python,
        advice=ADVICE,
    )
    modes = search.notable_modes(survey)
    return ImportanceFit._sample(
        recipe,
        search.resampled_starts(problem, sample.mixture, modes, given, rng),
        settings,
        search.describe(modes, note),
        points=sample.points,
        weights=weights,
        pareto_k=tail,
        log_evidence=log_evidence,
    )


def _weighed(problem: Problem, fitted: Sample, rng: Generator, size: int) -> Sample:
    """A new sample, drawn in parts so that Ctrl-C is heard."""
    target = problem.blueprint().build()
    parts = [
        weigh(target, fitted.mixture, rng, min(1024, size - done)) for done in range(0, size, 1024)
    ]
    return replace(
        fitted,
        points=np.concatenate([part.points for part in parts]),
        log_target=np.concatenate([part.log_target for part in parts]),
        log_weights=np.concatenate([part.log_weights for part in parts]),
    )


def pareto_k(weights: Array) -> float:
    """The shape of a generalised Pareto fit to the largest weights (Zhang and Stephens 2009)."""
    count = int(min(len(weights) / 5, 3 * len(weights) ** 0.5))
    top = np.sort(weights)[-count - 1 :]
    excess = top[1:] - top[0]
    if not excess[count // 4] > 0:  # ties: either next to no weights, or equal ones
        return np.inf if top[0] == 0 else -np.inf
    steps = np.arange(30 + int(count**0.5)) + 0.5
    rates = 1 / excess[-1] + (1 - np.sqrt(len(steps) / steps)) / (3 * excess[count // 4])
    shapes = np.log1p(-rates[:, None] * excess).mean(1)
    rate = scipy.special.softmax(count * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float(np.log1p(-rate * excess).mean())
