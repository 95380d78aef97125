"""Metropolis sampling of the user's own log posterior."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.mixture import Mixture, Sample
from mcmcfit._engine.peaks import Peak, Survey
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import ConvergenceWarning, InputError, warn
from mcmcfit._inputs.arguments import per_name, precision_matrix
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.kernel import Kernel
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._kernels.walk import Turns
from mcmcfit._types import Array, Generator
from mcmcfit.generic import _moves as moves
from mcmcfit.generic import _proposal as proposal
from mcmcfit.generic import _search as search
from mcmcfit.generic._piloting import piloted
from mcmcfit.generic._polynomials import Screen, fit_screen
from mcmcfit.generic._problem import Problem, pose
from mcmcfit.results.chain import Chain

SIMPLE = 4  # sweeps of jumps for an effective draw, below which they seldom stick
ADVICE = (
    "If the chains sit in different modes, use mf.tempering; if they creep along a ridge or "
    "funnel, reparameterise."
)


@one_blas_thread()
def metrop1r(
    fun: Any,
    theta_init: Any,
    *,
    V: Any = None,
    tune: Any = None,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
    **options: Unpack[Options],
) -> Chain:
    """Sample from a log density of your own, with no tuning.

    It searches for modes, fits a Student t mixture around them, and starts the chains from that by
    importance resampling. Each chain then mixes a self-tuning random walk with jumps proposed from
    the mixture, in the proportion that they pay. With many parameters and a poor fit, it takes
    Crank-Nicolson steps around a single t.

    Parameters
    ----------
    fun
        `fun(theta, *args)` returns the log density up to a constant, and -inf outside its support.
        Chains take turns to call a Python function. They call a `scipy.LowLevelCallable`, of
        signature `double (int, double *)` or `double (int, double *, void *)`, from several
        threads at once.
    theta_init
        A point of positive density, where the search begins. A dict or Series also gives `names`.
    V, tune
        Given either, the sampler is the plain random walk of MCMCpack: normal steps of covariance
        T V T with T = diag(tune). `V` defaults to the inverse of the negative Hessian at the mode,
        and `tune` to 1.
    names
        By default `theta[1]`, `theta[2]` and so on.
    args
        A tuple of further arguments for `fun`.
    vectorized
        True if `fun` takes a (point, parameter) array and returns a log density for each row.
    """
    settings = Settings(**options)
    problem = pose(fun, theta_init, names, args, vectorized)
    given = problem.given_starts(settings)
    scales = _scales(problem, 1 if tune is None else tune)
    root = None if V is None else _root(problem, V)
    if root is not None and all(point is not None for point in given):
        states = [{"position": np.array(point)} for point in given]
        return Chain._sample(
            _plain(problem, scales * root), states, settings, {"model": search.MODEL}
        )

    survey = search.surveyed(problem, settings.rng, given)
    if V is None and tune is None:
        sample = proposal.approximate(problem, survey, settings.rng)
        lone, many = len(survey.weighty) == 1, problem.dim > proposal.MOST_MIXED
        if lone and many and sample.inefficiency > SIMPLE:
            mixture, recipe = _reverting(problem, survey, sample, settings.rng)
        else:
            mixture, recipe = sample.mixture, _helped_walk(problem, survey, sample)
    else:
        mixture = search.around(survey.weighty, df=4)
        recipe = _plain(problem, scales * (survey.peaks[0].root if root is None else root))
    modes = search.notable_modes(survey)
    states = search.resampled_starts(problem, mixture, modes, given, settings.rng)
    fit = Chain._sample(recipe, states, settings, search.describe(modes))
    if len(modes) > 1 and fit.info["converged"]:
        _require_visits(fit, modes)
    return fit


def _require_visits(fit: Chain, modes: list[Peak]) -> None:
    """One chain, or several started together, can agree while missing a mode that is known."""
    draws = fit.draws.reshape(-1, len(fit.names))
    visits = np.bincount(search.nearest(modes, draws), minlength=len(modes))
    missed = search.masses(modes) * (visits == 0)
    if missed.sum() > 0.02:
        fit.info["converged"] = False
        point = modes[missed.argmax()].point.tolist()
        warn(f"No chain reached the mode near {point}. Use mf.tempering.", ConvergenceWarning)


def _scales(problem: Problem, tune: Any) -> Array:
    scales = per_name("tune", tune, problem.names, 1)
    if not (scales > 0).all():
        raise InputError(f"tune scales the steps, so it must be positive, not {tune!r}.")
    return scales[:, None]


def _root(problem: Problem, V: Any) -> Array:
    try:
        return np.linalg.cholesky(precision_matrix("V", V, problem.names))
    except (InputError, np.linalg.LinAlgError):
        raise InputError(
            f"V is the covariance of a step, so it must be a symmetric, positive definite "
            f"{problem.dim} by {problem.dim} matrix, or the diagonal of one."
        ) from None


def _recipe(
    problem: Problem, kernel: Blueprint[Kernel], sampler: str, burnin: int, length: int
) -> Recipe:
    serial = problem.in_python
    return Recipe(kernel, problem.names, sampler, burnin, length, 60, serial=serial, advice=ADVICE)


def _plain(problem: Problem, root: Array, tunes: str = "nothing") -> Recipe:
    dim, walk = problem.dim, moves.walk(problem, root, tunes)
    burnin = moves.walk_burnin(dim) if tunes == "shape" else max(500, 50 * dim)
    return _recipe(problem, walk, "random-walk Metropolis", burnin, max(2500, 500 * dim))


def _reverting(
    problem: Problem, survey: Survey, sample: Sample, rng: Generator
) -> tuple[Mixture, Recipe]:
    point = sample.points[sample.log_weights.argmax()]
    if not sample.log_weights.max() > -np.inf:
        point = survey.peaks[0].centre
    t, burnin = piloted(problem, sample.mixture.first(), point, rng)
    steps = moves.reverting(problem, t)
    recipe = _recipe(problem, steps, "Crank-Nicolson Metropolis", burnin, 2500)
    return t, replace(recipe, cap=12 * problem.dim)


def _helped_walk(problem: Problem, survey: Survey, sample: Sample) -> Recipe:
    """Jumps get more turns the better they compare with a walk's 3 sweeps a parameter a draw."""
    dim, cost, lone = problem.dim, sample.inefficiency, len(survey.weighty) == 1
    root = proposal.walk_root(survey, sample)
    jumps: Blueprint[TargetKernel] = moves.jumps(problem, sample.mixture)
    if cost < 3 + dim / 2:
        # A shape that needed extra components has corners where jumps alone would stick.
        simple = cost < SIMPLE and len(sample.mixture.shares) <= len(survey.weighty) + 1
        walk, lengths = moves.walk(problem, root, "scale", 1), (1, 15 if simple else 3)
        burnin, length = 320, 2500
        if lone and (screen := _screen(problem, sample)):
            jumps = screen.jumps(problem.blueprint(), problem.batch)
            if simple and screen.inefficiency < 1.3:
                lengths, burnin = (1, 63), 128
    elif cost < len(sample.points) / 5 or not lone:
        walk, lengths = moves.walk(problem, root, "shape" if lone else "scale"), (16, 16)
        burnin, length = moves.walk_burnin(dim), max(2500, 250 * dim)
    else:
        return _plain(problem, root, "shape")
    turns = Blueprint(Turns, first=walk, second=jumps, lengths=lengths)
    return _recipe(problem, turns, "random-walk Metropolis with fitted jumps", burnin, length)


def _screen(problem: Problem, sample: Sample) -> Screen | None:
    """A screen for the jumps, if one saves calls."""
    if problem.dim > proposal.MOST_MIXED or sample.inefficiency < 1.7:
        return None
    with np.errstate(all="ignore"):
        screen = fit_screen(problem.blueprint(forgiving=True).build(), sample, search.fixed_rng())
    return screen if screen.inefficiency < 0.75 * sample.inefficiency else None
