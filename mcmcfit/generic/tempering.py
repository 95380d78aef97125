"""Parallel tempering of the user's own log posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.mixture import Mixture, weigh
from mcmcfit._engine.modes import lower_root, r_factor
from mcmcfit._engine.peaks import Survey
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.tempering import MOST_RUNGS, Tempering, respaced
from mcmcfit._kernels.walk import Turns
from mcmcfit._types import Array, Generator, State
from mcmcfit.generic import _moves as moves
from mcmcfit.generic import _proposal as proposal
from mcmcfit.generic import _search as search
from mcmcfit.generic._problem import Problem, pose
from mcmcfit.results.chain import Chain

# The hottest rung is a Student t this many times as wide as the modes that are known.
REACH = 10
MOST_EFFORT = 60_000  # the search then calls the density about as often as a long run does
PILOT_RUNGS, PILOT_SWEEPS = 16, 3000
ADVICE = "Swap rates near 0 in fit.ladder call for more rungs, or for a longer burnin."


class TemperingFit(Chain):
    """The draws of each chain's coldest rung."""

    @property
    def ladder(self) -> pd.DataFrame:
        """Each rung's power of the density, and how often it swaps with the next, over chains."""
        assert self._run is not None
        states = [chain.state for chain in self._run.checkpoints]
        rates = np.mean([1 - _rejection_rates(state) for state in states], axis=0)
        powers = np.mean([state["powers"] for state in states], axis=0)
        return pd.DataFrame({"power": powers, "swap_rate": np.append(rates, np.nan)})


@one_blas_thread()
def tempering(
    fun: Any,
    theta_init: Any,
    *,
    rungs: int | None = None,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
    **options: Unpack[Options],
) -> TemperingFit:
    """Sample from a log density of your own that has separated modes or narrow spikes.

    Each chain is a ladder of walks that swap places, from the posterior down to a wide Student t.
    The ladder's length comes from a pilot run, and its spacing is tuned in burn-in. Modes that the
    pilot finds also get direct jumps.

    Parameters
    ----------
    fun, theta_init, names, args, vectorized
        As for `metrop1r`. A vectorised `fun` weighs all the rungs in one call.
    rungs
        The ladder's length, from 2 to 64; by default enough for half of the swaps to succeed.
    """
    settings = Settings(**options)
    if rungs is not None and (rungs := whole_number("rungs", rungs, 2)) > MOST_RUNGS:
        raise InputError(f"rungs must be at most {MOST_RUNGS}, not {rungs}.")
    problem = pose(fun, theta_init, names, args, vectorized)
    given, rng = problem.given_starts(settings), settings.rng
    survey = search.surveyed(problem, rng, given, effort=_effort(problem.dim))
    if not survey.peaks[0].regular:
        _comb(problem, survey, rng)
    for _ in range(3):
        pilot = _Pilot.run(problem, survey, rng)
        with np.errstate(all="ignore"):
            if not survey.follow_up(pilot.visited):
                break
    sample = proposal.approximate(problem, survey, rng)
    rungs = rungs or int(np.clip(2 * pilot.rejections.sum() + 2, 4, MOST_RUNGS))
    powers = respaced(pilot.powers, pilot.rejections, rungs)
    ladder = _ladder(problem, powers, pilot.reference, proposal.walk_root(survey, sample))
    jumps = moves.jumps(problem, sample.mixture)
    recipe = Recipe(
        Blueprint(Turns, first=ladder, second=jumps, lengths=(1, 1)),
        problem.names,
        f"parallel tempering on {rungs} rungs",
        burnin=moves.walk_burnin(problem.dim),
        cap=40 + 4 * problem.dim,
        serial=problem.in_python,
        advice=ADVICE,
    )
    modes = search.notable_modes(survey)
    states = search.resampled_starts(problem, sample.mixture, modes, given, rng)
    info = search.describe(modes, *_blind_spot(problem.dim))
    return TemperingFit._sample(recipe, states, settings, info)


def _effort(dim: int) -> int:
    """Points on each shell of the search: enough to see a mode 0.3 times as wide, if they fit."""
    return int(np.clip(5 / _cone(dim, 0.3), 20, MOST_EFFORT))


def _cone(dim: int, width: float) -> float:
    """The share of directions in which a normal of this relative width rises above a known one."""
    return max(scipy.special.betainc((dim - 1) / 2 + 1e-9, 0.5, width**2) / 2, 1e-300)


def _blind_spot(dim: int) -> list[str]:
    """Two shells cross a mode's cone, and three points expected inside it will seldom be none."""
    widths = np.arange(5, 101) / 100
    seen = [width for width in widths if 2 * _effort(dim) * _cone(dim, width) > 3]
    note = (
        f"In {dim} dimensions, the search can miss a distant mode under {seen[0]:.0%} as wide as "
        "those that it found; give points near any that you suspect as start=."
    )
    return [note] * (dim > 2)


def _comb(problem: Problem, survey: Survey, rng: Generator) -> None:
    """A plateau gives no hint of a spike on it, so only many independent points can find one."""
    target = problem.blueprint(forgiving=True).build()
    mixture = proposal.approximate(problem, survey, rng).mixture
    with np.errstate(all="ignore"):
        for _ in range(min(2 * problem.dim**2, 200)):
            sample = weigh(target, mixture, rng, 1024)
            best = sample.log_target.argmax()
            if sample.log_target[best] > max(peak.height for peak in survey.peaks) + 0.01:
                survey.climb_from(sample.points[best])


@dataclass(frozen=True)
class _Pilot:
    """A tuned ladder, and points from all its rungs, the highest first."""

    reference: Mixture
    powers: Array
    rejections: Array
    visited: Array

    @classmethod
    def run(cls, problem: Problem, survey: Survey, rng: Generator) -> "_Pilot":
        span, peak = search.around(survey.weighty, df=3).merged(), survey.peaks[0]
        reference = replace(span, roots=REACH * span.roots)
        powers = np.append(np.geomspace(1, 1e-3, PILOT_RUNGS - 1), 0)
        state = {"position": peak.point.copy()}
        kernel = _ladder(problem, powers, reference, peak.root).build(state)
        points, heights, nothing = [], [], np.empty((0, problem.dim))
        with np.errstate(all="ignore"):
            for done in range(0, PILOT_SWEEPS, 10):
                kernel.advance(
                    rng.bit_generator, nothing, done=done, until=done + 10, burnin=PILOT_SWEEPS
                )
                points.append(state["rung_points"].reshape(-1, problem.dim).copy())
                heights.append(state["rung_heights"].copy())
            seen, levels = np.concatenate(points), np.concatenate(heights)
            # Points far higher than the known peaks foretell are the likeliest to be on a new one.
            foretold = np.max([p.height - p.distance(seen) ** 2 / 2 for p in survey.peaks], axis=0)
            surprising = np.argsort(foretold - np.maximum(levels, foretold))[:16]
        chosen = np.concatenate([np.argsort(-levels)[:4], surprising, rng.choice(len(seen), 300)])
        return cls(reference, state["powers"], _rejection_rates(state), seen[chosen])


def _rejection_rates(state: State) -> Array:
    return state["swap_rejections"] / max(state["ladder_progress"][2], 1)


def _ladder(
    problem: Problem, powers: Array, reference: Mixture, root: Array
) -> Blueprint[Tempering]:
    """Each rung's first steps have the shape that it would have if both ends were normal."""
    cold, hot = np.linalg.inv(root), np.linalg.inv(reference.roots[0])
    stiffness = [r_factor(np.vstack([p**0.5 * cold, (1 - p) ** 0.5 * hot])) for p in powers]
    return Blueprint(
        Tempering,
        target=problem.blueprint(),
        forgiving=problem.blueprint(forgiving=True),
        reference=reference.blueprint,
        powers=powers,
        roots=np.array([lower_root(np.linalg.inv(triangle)) for triangle in stiffness]),
    )
