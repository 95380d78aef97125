"""A proposal close to the user's posterior, from the peaks that a search found."""

import numpy as np

from mcmcfit._engine.differences import find_bounds
from mcmcfit._engine.mixture import (
    Mixture,
    Sample,
    adapt_mixture,
    covariance_root,
    fit_to_draws,
    fortify,
    sharpen,
)
from mcmcfit._engine.modes import Mode
from mcmcfit._engine.peaks import Survey
from mcmcfit._engine.pilot import pilot
from mcmcfit._engine.proposal import fit_proposal
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.walk import Walk
from mcmcfit._types import Array, Generator
from mcmcfit.generic._problem import Problem
from mcmcfit.generic._search import around

# In more dimensions, a short walk cannot fit a proposal worth having.
MOST_SCOUTED = 30
# In more, a wide sample's weights are too noisy to show thin tails.
MOST_FORTIFIED = 6


def approximate(problem: Problem, survey: Survey, rng: Generator) -> Sample:
    """A mixture close to the posterior, with a weighted sample. It may add to the survey."""
    sample = _fitted(problem, survey, rng)
    target = problem.blueprint(forgiving=True).build()
    with np.errstate(all="ignore"):
        if problem.dim <= MOST_FORTIFIED and sample.inefficiency < 20:
            return fortify(target, sample, rng)
        close = 1.8 < sample.inefficiency < 8 and len(survey.weighty) == 1
        return sharpen(target, sample, rng) if close else sample


def _fitted(problem: Problem, survey: Survey, rng: Generator) -> Sample:
    target, dim = problem.blueprint(forgiving=True).build(), problem.dim
    size, df = int(np.clip(2 * dim * dim, 512 if dim < 3 else 1024, 8192)), max(5.0, dim)
    with np.errstate(all="ignore"):
        for _ in range(3):
            peaks = survey.weighty
            mixture = around(peaks, df)
            if len(peaks) == 1 and dim > 3:
                trial = fit_proposal(target, Mode(peaks[0].centre, peaks[0].root, 0), rng, size)
                if trial.inefficiency < 5:
                    mixture = Mixture(np.ones(1), trial.centre[None], trial.root[None], trial.df)
            sample = adapt_mixture(target, mixture, rng, size)
            if not survey.follow_up(sample.points[np.argsort(-sample.log_weights)[:4]]):
                break
        even = sample.inefficiency < 2 + dim / 4 and len(sample.mixture.shares) <= len(peaks) + 1
        if (even and peaks[0].regular) or dim > MOST_SCOUTED:
            return sample
        # Where the peaks say little of the mass, as on an edge or in a funnel, walks may find it.
        draws = _scouted(problem, survey, rng)
        if not len(draws):
            return sample
        typical = draws[:: len(draws) // 128]
        bounds = find_bounds(survey.density, typical, within=2.5)
        if bounds is not None:
            draws = draws[((bounds[:, 0] < draws) & (draws < bounds[:, 1])).all(1)]
        components = min(len(draws) // (100 * dim * dim) + 1, 3) + len(peaks) - 1
        rival = adapt_mixture(target, fit_to_draws(draws, components, df, bounds), rng, size)
        heights = survey.density(typical)
        return min(sample, rival, key=lambda each: _cost_at(typical, heights, each))


def _cost_at(points: Array, heights: Array, sample: Sample) -> float:
    """The sample's inefficiency, unless its mixture would stick for longer at typical `points`."""
    holding = sample.holding(heights - sample.mixture.log_density(points))
    return max(sample.inefficiency, float(holding.mean()))


def _scouted(problem: Problem, survey: Survey, rng: Generator) -> Array:
    """Draws of a walk from the user's point and one from each peak, if they found any mass."""
    starts = [(problem.initial, survey.scales_at(problem.initial))]
    starts += [(peak.centre, peak.root) for peak in survey.weighty]
    sweeps = walk_burnin(problem.dim) // (1 + len(starts) // 4)
    target, walks, log_masses = problem.blueprint(forgiving=True), [], []
    for point, root in starts:
        walk = Blueprint(Walk, target=target, root=root, tunes="shape", batch=min(problem.batch, 8))
        draws = pilot(walk, {"position": point.copy()}, rng, sweeps // 2, sweeps)
        if np.ptp(draws, axis=0).all():
            volume = np.log(np.diag(covariance_root(draws, np.full(sweeps, 1 / sweeps)))).sum()
            walks.append(draws)
            log_masses.append(volume + survey.density(draws[:: sweeps // 16]).mean())
    heavy = np.array(log_masses) > max(log_masses, default=0) - 8 - problem.dim / 2
    return np.array(walks)[heavy].reshape(-1, problem.dim)


def walk_burnin(dim: int) -> int:
    return max(1000, min(30 * dim * dim, 500 * dim))


def walk_root(survey: Survey, sample: Sample) -> Array:
    """The shape of a walk's first steps: the Hessian's, where there is one to trust."""
    peak = survey.peaks[0]
    if peak.regular or len(survey.weighty) > 1 or len(peak.point) > MOST_SCOUTED:
        return peak.root
    return sample.root if np.isfinite(sample.log_weights).sum() > 5 * len(peak.point) else peak.root


def jumps(problem: Problem, mixture: Mixture) -> Blueprint[Independence]:
    target = problem.blueprint()
    return Blueprint(Independence, target=target, proposal=mixture.blueprint, batch=problem.batch)
