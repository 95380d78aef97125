"""The five ways to the posterior of an observed lattice, which potts and autologistic share."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mcmcfit._engine.modes import Mode
from mcmcfit._engine.run import Run
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.lattice import LatticeSimulator
from mcmcfit._types import Array, Generator, State
from mcmcfit.generic._matching import Match, match_moments, pilot_size
from mcmcfit.generic.exchange import exchange_plan, expected_sweeps
from mcmcfit.models.regression._fitting import Plan
from mcmcfit.models.spatial._pilots import covering_length
from mcmcfit.models.spatial.lattices._field import MOST_COUPLED_SWEEPS, Field, critical_beta
from mcmcfit.models.spatial.lattices._normalisers import Strips
from mcmcfit.results.chain import Chain

METHODS = ("auto", "exchange", "auxiliary", "recursion", "reduced", "pseudolikelihood")
# Work is counted in single-site updates, and this much makes a fit of several seconds.
AFFORDABLE_WORK = 8e9
MOST_WORK_A_DRAW = 1e9  # so that Ctrl-C is prompt
PSEUDO_NOTE = (
    "Approximate: this is the posterior of the pseudolikelihood, whose intervals are usually too "
    "narrow."
)
GAVE_UP = "Not quite exact: "


class LatticeFit(Chain):
    """The posterior of an observed lattice. `info` has the "method", and whether it is "exact"."""

    def _holding(self, run: Run, converged: bool) -> Self:
        fit = super()._holding(run, converged)
        inexact = int(sum(np.sum(chain.state.get("inexact", 0)) for chain in run.checkpoints))
        if inexact:
            fit.info["exact"] = False
            fit.info["notes"] = [
                *(note for note in fit.info["notes"] if not note.startswith((GAVE_UP, "Exact"))),
                f"{GAVE_UP}the auxiliary lattices are perfect samples, but for {inexact:,} that "
                "did not coalesce and came from a long Markov chain.",
            ]
        return fit


@dataclass(frozen=True)
class Route:
    """A method, planned."""

    method: str
    exact: bool
    note: str
    plan: Plan

    def fit(self, settings: Settings, info: dict[str, Any]) -> LatticeFit:
        notes = [*info.get("notes", ()), self.note]
        info = info | {"method": self.method, "exact": self.exact, "notes": notes}
        return LatticeFit._sample(*self.plan, settings, info)


def recursion_route(strips: Strips, planned: Plan) -> Route:
    if strips.exact:
        note = "Exact: the normalising constant comes from the forward recursion."
        return Route("recursion", True, note, planned)
    note = (
        "Approximate: the normalising constant comes from reduced dependence, on strips of "
        f"{strips.width} sites."
    )
    return Route("reduced", False, note, planned)


def choose_strips(
    field: Field, method: str, width: Any, evaluations: int, instead: str
) -> Strips | None:
    """The recursions that `method` calls for, if any, given how often they will be run."""
    if width is not None and method != "reduced":
        raise InputError('width is for method="reduced".')
    affordable = AFFORDABLE_WORK / evaluations
    if method == "reduced":
        strips, instead = Strips.reduced(field, width, 4 * affordable), "Give a smaller width."
    else:
        strips = Strips.of(field)
        if method != "recursion" and (method != "auto" or strips.cost > affordable):
            return None
    strips.require_affordable(min(200 * affordable, 5e9), instead)
    return strips


def fallback_strips(field: Field, evaluations: int) -> Strips | None:
    """Reduced dependence, if even its narrowest strips are not too slow."""
    strips = Strips.reduced(field, None, 4 * AFFORDABLE_WORK / evaluations)
    return strips if strips.cost < 20 * AFFORDABLE_WORK / evaluations else None


def exchange_route(
    field: Field,
    labels: Array,
    prior: Prior,
    guess: Mode,
    method: str,
    settings: Settings,
    *,
    exact_only: bool = False,
) -> Route | None:
    """Perfect samples where they are affordable, else a Markov chain of measured length.

    If neither will do, "auto" gets None, and a method that was asked for by name is refused.
    """
    rng, size, observed = settings.rng, field.layout.size, field.statistics(labels)
    budget = (
        AFFORDABLE_WORK
        * (1 if exact_only else 4 if method == "auto" else 10)
        / expected_sweeps(field.dim)
    )
    hopeless = 30 * size > budget
    if exact_only and hopeless:
        return None
    slots, pilot = field.layout.pack_labels(labels), field.simulator("swendsen_wang", 2)

    def sample(theta: Array) -> Array:
        chain = pilot.build({"labels": slots.copy()})
        return chain.sample(rng, theta, pilot_size(field.dim) + 30)[30:]

    # Pseudolikelihood overrates beta on smooth maps. Above the critical point the likelihood has
    # kinks that stall Newton's method, so it sets out from below.
    first, bounds = guess.point.copy(), prior.marginals["beta"]
    first[-1] = min(first[-1], max(0.8 * critical_beta(field.q), bounds.lower + bounds.scale / 20))
    match = match_moments(sample, observed, prior, first, guess.root, 40)
    assert match is not None
    near = bool(np.linalg.norm(match.pull) < 3)  # or whatever is measured there says nothing
    # Mixing changes most along beta, so it is measured to either side.
    covariance = match.root @ match.root[-1]
    ends = match.theta[-1] + 2 * math.sqrt(covariance[-1]) * np.array([-1, 1])
    ends = ends.clip(bounds.lower, bounds.upper) - match.theta[-1]
    probes = match.theta + np.outer(ends, covariance / covariance[-1])
    state, auxiliary = {"labels": slots}, method == "auxiliary"
    if near and not hopeless and (simulator := _perfect(field, slots, match, prior, budget, rng)):
        exact = True
        note = "Exact: the auxiliary lattices are perfect samples, by coupling from the past."
    elif near and not exact_only and (chain := _markov(field, slots, match.theta, probes, rng)):
        exact, (simulator, state, note) = False, chain
    elif method == "auto":
        return None
    else:
        raise InputError(
            f"Simulated lattices mix too slowly near beta={match.theta[-1]:.3g} for "
            f'method={method!r}. Use method="auto", which will take an approximation.'
        )
    planned = exchange_plan(simulator, state, observed, prior, match, settings, auxiliary=auxiliary)
    return Route("auxiliary" if auxiliary else "exchange", exact, note, planned)


def _perfect(
    field: Field, slots: Array, match: Match, prior: Prior, budget: float, rng: Generator
) -> Blueprint[LatticeSimulator] | None:
    """Tried on points as widely spread as proposals, since the far ones cost the most."""
    most = int(min(MOST_COUPLED_SWEEPS, MOST_WORK_A_DRAW / 30 / field.layout.size))
    blueprint = field.simulator("perfect", min(most // 4 + 1, 200), most)
    state = {"labels": slots.copy()}
    simulator, bounds = blueprint.build(state), prior.marginals["beta"]
    points = match.theta + 1.5 * rng.standard_normal((40 * field.dim, field.dim)) @ match.root.T
    points[:, -1] = points[:, -1].clip(bounds.lower, bounds.upper)
    for done, theta in enumerate(points):
        simulator.sample(rng, theta, 1)
        if state["inexact"].any() or simulator.lattice.work > (done + 10) * budget:
            return None
    return blueprint


def _markov(
    field: Field, slots: Array, theta: Array, probes: Array, rng: Generator
) -> tuple[Blueprint[LatticeSimulator], State, str] | None:
    """Gibbs sweeps if they mix quickly, since they are far cheaper than cluster sweeps."""
    most = MOST_WORK_A_DRAW / field.layout.size
    for method, name, limit in (
        ("gibbs", "Gibbs", min(15, most)),
        ("swendsen_wang", "Swendsen-Wang", min(300, most / 10)),
    ):
        state = {"labels": slots.copy()}
        pilot = field.mixing(method, state, theta, rng, limit)
        if pilot is None:
            continue
        in_tails = [
            field.mixing(method, {"labels": slots.copy()}, at, rng, 3 * pilot.length)
            for at in probes
        ]
        length = covering_length(pilot, in_tails)
        while length < 2 * limit and not all(
            field.forgets_phase(method, 2 * length, state, at, rng) for at in (theta, *probes)
        ):
            length *= 2
        if length >= 2 * limit:
            continue
        note = (
            f"Approximate: each auxiliary lattice comes from {length} {name} sweeps, a length "
            "chosen from their measured mixing."
        )
        return field.simulator(method, length), state, note
    return None
