"""A proposal close to the user's posterior, from the peaks that a search found."""

from dataclasses import replace

import numpy as np

from mcmcfit._engine.differences import find_bounds
from mcmcfit._engine.mixture import (
    Mixture,
    Sample,
    adapt_mixture,
    covariance_root,
    fit_to_draws,
    fortify,
)
from mcmcfit._engine.peaks import Survey
from mcmcfit._engine.pilot import pilot
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import warped
from mcmcfit._kernels.target import Target
from mcmcfit._kernels.walk import Slice, Turns
from mcmcfit._types import Array, Generator
from mcmcfit.generic import _moves as moves
from mcmcfit.generic._polynomials import regressed
from mcmcfit.generic._problem import Problem
from mcmcfit.generic._search import around

# In more dimensions, weights and short walks are too noisy to fit a mixture's shapes.
MOST_MIXED = 14
# In more, a wide sample's weights are too noisy to show thin tails.
MOST_FORTIFIED = 6
SLICE_SWEEPS = 80
MOST_CONTESTS = 4


def approximate(problem: Problem, survey: Survey, rng: Generator) -> Sample:
    """A mixture close to the posterior, with a weighted sample. It may add to the survey."""
    target, dim = problem.blueprint(forgiving=True).build(), problem.dim
    with np.errstate(all="ignore"):
        for _ in range(3):
            peaks = survey.weighty
            sample = _refined(target, around(peaks, max(5.0, dim)), rng)
            if not survey.follow_up(sample.points[np.argsort(-sample.log_weights)[:4]]):
                break
        even = sample.inefficiency < 2 + dim / 4 and len(sample.mixture.shares) <= len(peaks) + 1
        # Where the peaks say little of the mass, as on an edge or in a funnel, walks may find it.
        if not (even and peaks[0].regular) and len(draws := _scouted(problem, survey, rng)):
            sample = _contest(problem, survey, sample, draws, rng)
        if dim <= MOST_FORTIFIED and sample.inefficiency < 20:
            return fortify(target, sample, rng)
        return sample


def _refined(target: Target, mixture: Mixture, rng: Generator) -> Sample:
    dim = target.dim
    size = int(np.clip(2 * dim * dim, 512 if dim < 3 else 1024, 8192))
    if len(mixture.shares) == 1 and dim > 3:
        sample = regressed(target, replace(mixture, df=2.0 * dim), rng, size)
        # A t can look even just because it has shrunk to the middle of a curved ridge.
        widths = np.linalg.svdvals(np.linalg.solve(mixture.roots[0], sample.mixture.roots[0]))
        if dim > MOST_MIXED or (sample.inefficiency < 2 + dim / 4 and widths.min() > 0.7):
            return sample
    return adapt_mixture(target, mixture, rng, size)


def _contest(
    problem: Problem, survey: Survey, sample: Sample, draws: Array, rng: Generator
) -> Sample:
    """The better of a sample and one fitted to draws. While both stick, it helps to draw more."""
    target, dim = problem.blueprint(forgiving=True).build(), problem.dim
    components = min(len(draws) // (100 * dim * dim), 2) + len(survey.weighty)
    bounds = find_bounds(survey.density, draws[:: max(len(draws) // 128, 1)], within=2.5)
    for attempt in range(MOST_CONTESTS):
        typical = draws[:: max(len(draws) // 256, 1)]
        heights = survey.density(typical)
        rivals = [sample, _refined(target, _covering(draws, bounds, components), rng)]
        costs = [_cost_at(typical, heights, each) for each in rivals]
        sample = rivals[np.argmin(costs)]
        if min(costs) < 3 + dim / 2 or dim > MOST_MIXED or attempt + 1 == MOST_CONTESTS:
            break
        walker = moves.walk(problem, walk_root(survey, sample), "scale", forgiving=True)
        jumper = moves.jumps(problem, sample.mixture, forgiving=True)
        turns = Blueprint(Turns, first=walker, second=jumper, lengths=(8, 8))
        more = pilot(turns, {"position": draws[-1].copy()}, rng, 300, 2000, thin=2 << attempt)
        draws, components = np.vstack([draws[:: len(draws) // 1000 + 1], more]), components + 2
    return sample


def _covering(draws: Array, bounds: Array | None, components: int) -> Mixture:
    """A first mixture for the draws of the scouts."""
    dim = draws.shape[1]
    if bounds is not None:
        draws = draws[((bounds[:, 0] < draws) & (draws < bounds[:, 1])).all(1)]
    if dim <= MOST_MIXED:
        return fit_to_draws(draws, components, max(5.0, dim), bounds)
    free = warped(draws, bounds, inward=False)[0]
    return Mixture(np.ones(1), free.mean(0)[None], np.diag(free.std(0))[None], dim, bounds)


def _cost_at(points: Array, heights: Array, sample: Sample) -> float:
    """The sample's inefficiency, unless its mixture would stick for longer at typical `points`."""
    if points.shape[1] > MOST_MIXED:  # that is too large to measure, unlike the divergence
        return -float(np.quantile(sample.log_weights, 0.6, method="lower"))
    holding = sample.holding(heights - sample.mixture.log_density(points))
    return max(sample.inefficiency, float(holding.mean()))


def _scouted(problem: Problem, survey: Survey, rng: Generator) -> Array:
    """Draws of a walk from the user's point and one from each peak, if they found any mass."""
    target, starts = problem.blueprint(forgiving=True), survey.weighty
    scales = survey.scales_at(problem.initial)
    if problem.dim > MOST_MIXED:
        if len(starts) > 1:
            return np.empty((0, problem.dim))
        # One coordinate at a time needs no shape, and climbs out of a funnel's neck.
        slices = Blueprint(Slice, target=target, widths=np.diag(scales))
        draws = pilot(slices, {"position": problem.initial.copy()}, rng, SLICE_SWEEPS, SLICE_SWEEPS)
        return draws if np.ptp(draws, axis=0).all() else draws[:0]
    sweeps = moves.walk_burnin(problem.dim) // (1 + (1 + len(starts)) // 4)
    walks, log_masses = [], []
    for point, root in [(problem.initial, scales), *((peak.centre, peak.root) for peak in starts)]:
        walker = moves.walk(problem, root, "shape", forgiving=True)
        draws = pilot(walker, {"position": point.copy()}, rng, sweeps // 2, sweeps)
        if np.ptp(draws, axis=0).all():
            volume = np.log(np.diag(covariance_root(draws, np.full(sweeps, 1 / sweeps)))).sum()
            walks.append(draws)
            log_masses.append(volume + survey.density(draws[:: sweeps // 16]).mean())
    heavy = np.array(log_masses) > max(log_masses, default=0) - 8 - problem.dim / 2
    return np.array(walks)[heavy].reshape(-1, problem.dim)


def walk_root(survey: Survey, sample: Sample) -> Array:
    """The shape of a walk's first steps: the Hessian's, where there is one to trust."""
    peak, dim = survey.peaks[0], len(survey.names)
    if len(survey.weighty) > 1 or (peak.regular and dim <= MOST_MIXED):
        return peak.root
    if dim > MOST_MIXED:
        return sample.mixture.local_root()
    return sample.root if np.isfinite(sample.log_weights).sum() > 5 * dim else peak.root
