"""The search for a user's modes, and chains' starts around them (Gelman and Rubin 1992)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mcmcfit._engine.mixture import (
    Mixture,
    weigh,
)
from mcmcfit._engine.peaks import Peak, Survey
from mcmcfit._engine.proposal import normalised
from mcmcfit._types import Array, Generator, State
from mcmcfit.generic._problem import Problem

MODEL = "Your own log posterior"
# A mode with this share of the mass gets a chain of its own, while there are chains to give.
NOTABLE = 1e-3


def fixed_rng() -> Generator:
    """For the searches of methods that take no seed, whose results should not vary."""
    return np.random.default_rng(0)


def surveyed(
    problem: Problem, rng: "Generator | None", starts: Iterable[Array | None] = (), effort: int = 16
) -> Survey:
    """The peaks above the initial point and the `starts`, and with `rng` those of a wide search."""
    survey = Survey(problem.blueprint(forgiving=True).build().log_density, problem.names)
    points = [problem.initial, *(start for start in starts if start is not None)]
    with np.errstate(all="ignore"):
        for point in dict.fromkeys(map(tuple, points)):
            survey.climb_from(np.array(point))
        if rng is not None:
            survey.search(rng, effort)
    return survey


def spill(problem: Problem, survey: Survey) -> float:
    """The share of the peaks' normals outside the support. Unlike a search, it forgives nothing."""
    with np.errstate(all="ignore"):
        sample = weigh(problem.blueprint().build(), around(survey.weighty, 100), fixed_rng(), 512)
    return float(np.isinf(sample.log_target).mean())


def masses(peaks: list[Peak]) -> Array:
    return normalised(np.array([peak.log_mass for peak in peaks]))


def nearest(modes: list[Peak], points: Array) -> Array:
    """For each point, the mode whose normal is highest there."""
    return np.argmax([mode.height - mode.distance(points) ** 2 / 2 for mode in modes], axis=0)


def notable_modes(survey: Survey) -> list[Peak]:
    with np.errstate(all="ignore"):
        modes = survey.modes(survey.weighty)
    return [mode for mode, mass in zip(modes, masses(modes), strict=True) if mass > NOTABLE]


def around(peaks: list[Peak], df: float) -> Mixture:
    """A component for each peak. Their masses are rough, so the shares lean towards equal."""
    shares = 0.8 * masses(peaks) + 0.2 / len(peaks)
    centres, roots = np.array([p.centre for p in peaks]), np.array([p.root for p in peaks])
    return Mixture(shares, centres, roots, df)


def resampled_starts(
    problem: Problem,
    mixture: Mixture,
    modes: list[Peak],
    given: list[Array | None],
    rng: Generator,
) -> list[State]:
    """Draws without replacement by importance weight, which leaves them a little overdispersed.

    With several modes, the chains are dealt out among them: only so can they disagree.
    """
    target = problem.blueprint(forgiving=True).build()
    wide = replace(mixture, roots=mixture.roots * (1 + 1 / problem.dim**0.5))
    with np.errstate(all="ignore"):
        sample = weigh(target, wide, rng, 64 + 16 * len(given))
    keys = 0.5 * sample.log_weights + rng.gumbel(size=len(sample.points))
    homes = nearest(modes, sample.points)
    states = []
    for chain, point in enumerate(given):
        if point is None:
            home = chain % len(modes)
            open_keys = np.where(homes == home, keys, -np.inf)
            best = open_keys.argmax()
            point = sample.points[best] if open_keys[best] > -np.inf else modes[home].point
            keys[best] = -np.inf
        states.append({"position": point.copy()})
    return states


def describe(modes: list[Peak], *notes: str) -> dict[str, Any]:
    """The `info` of a fit to the user's density."""
    found = [f"The search found {len(modes)} modes; mf.find_modes lists them."] * (len(modes) > 1)
    return {"model": MODEL, "modes": len(modes), "notes": [*found, *notes]}
