"""The routes to an observed lattice's posterior that simulate other lattices."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mcmcfit._engine.modes import Mode
from mcmcfit._engine.settings import Settings
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.lattice_draws import LatticeSimulator
from mcmcfit._types import Array, Generator, State
from mcmcfit.generic._matching import Match, match_moments, normal_near, pilot_size
from mcmcfit.generic.exchange import exchange_plan, expected_sweeps
from mcmcfit.models.spatial._pilots import Survey, covering_length, steer, survey
from mcmcfit.models.spatial._surrogate import learn_likelihood
from mcmcfit.models.spatial.lattices._field import MOST_COUPLED_SWEEPS, Field, critical_beta
from mcmcfit.models.spatial.lattices._routes import AFFORDABLE_WORK, Route, too_slow

MOST_WORK_A_DRAW = 1e9  # so that Ctrl-C is prompt
LOCAL_SWEEPS = 4  # stand for a relaxation time, where the real one is out of reach
LOCAL_NOTE = (
    "Approximate: simulated lattices never forget their start here, so the likelihood is a "
    "surrogate fitted to short runs from the data. It leaves out what whole regions say, and its "
    "intervals are too wide."
)


def surrogate_route(
    field: Field, labels: Array, prior: Prior, guess: Mode, settings: Settings
) -> Route | None:
    """By the cheapest chain that mixes, and failing that by short runs from the data."""
    slots, rng = field.layout.pack_labels(labels), settings.rng
    held = field.walker("gibbs", {"labels": slots.copy()}, rng)
    observed, limit = field.statistics(labels), float(np.clip(5e5 / field.layout.size, 4, 30))
    theta = steer(held, 1, observed, prior, guess)
    theta = guess.point if theta is None else theta

    def tries() -> Iterator[tuple[str, Array, float]]:
        yield "gibbs", theta, 10
        yield "swendsen_wang", theta, limit
        # A smooth map with both labels may have its mode where two phases balance: at no field.
        balanced = np.append(np.zeros(field.dim - 1), theta[-1])
        if limit > 10 and prior.density.build().log_density(balanced)[0] > -np.inf:
            match = _match(field, labels, prior, balanced, guess.root, 12, rng)
            yield "swendsen_wang", match.theta, limit

    for method, at, most in tries():
        walkers = field.walker(method, held.state, rng).clones()
        for label in (0, 1):  # so that a chain that keeps to one phase is found out
            walkers[label].state["start"] = field.layout.pack_labels(np.full(labels.shape, label))
        if (pilot := survey(walkers, at, 1, most)) is None:
            continue
        near = normal_near(at, observed - pilot.draws, prior, guess.root)
        if np.linalg.norm(near.pull) < 5 and (
            learnt := learn_likelihood(walkers, pilot, observed, prior, near.root, rng)
        ):
            return Route("surrogate", False, learnt.note, learnt.plan(prior, settings))

    local = field.simulator("gibbs", 6 * LOCAL_SWEEPS)
    ends = [
        local.build({"labels": slots.copy()}).sample(rng, theta, 1) for _ in range(8 * field.dim)
    ]
    pilot = Survey(theta, np.vstack(ends), LOCAL_SWEEPS)
    state = {"labels": slots, "start": slots}
    walkers = replace(field.walker("gibbs", state, rng), tethered=True).clones()
    root = normal_near(theta, observed - pilot.draws, prior, guess.root).root
    learnt = learn_likelihood(walkers, pilot, observed, prior, root, rng)
    return Route("local", False, LOCAL_NOTE, learnt.plan(prior, settings)) if learnt else None


def _match(
    field: Field,
    labels: Array,
    prior: Prior,
    theta: Array,
    root: Array,
    rounds: int,
    rng: Generator,
) -> Match:
    """Newton's method on cluster sweeps from the observed lattice."""
    slots, pilot = field.layout.pack_labels(labels), field.simulator("swendsen_wang", 2)
    count = int(np.clip(1e6 / field.layout.size, 15 * field.dim, pilot_size(field.dim)))

    def sample(at: Array) -> Array:
        return pilot.build({"labels": slots.copy()}).sample(rng, at, count + 30)[30:]

    match = match_moments(sample, field.statistics(labels), prior, theta, root, rounds)
    assert match is not None
    return match


def exchange_route(
    field: Field,
    labels: Array,
    prior: Prior,
    guess: Mode,
    method: str,
    settings: Settings,
) -> Route | None:
    """Perfect samples where they are affordable, else a Markov chain of measured length.

    "auto" gets the first or None. A method asked for by name is refused if neither will do.
    """
    rng, size, observed = settings.rng, field.layout.size, field.statistics(labels)
    exact_only = method == "auto"
    budget = AFFORDABLE_WORK * (1 if exact_only else 10) / expected_sweeps(field.dim)
    hopeless = 30 * size > budget
    if exact_only and hopeless:
        return None
    # Pseudolikelihood overrates beta on smooth maps. Above the critical point the likelihood has
    # kinks that stall Newton's method, so it sets out from below.
    first, bounds = guess.point.copy(), prior.marginals["beta"]
    first[-1] = min(first[-1], max(0.8 * critical_beta(field.q), bounds.lower + bounds.scale / 20))
    slots, match = (
        field.layout.pack_labels(labels),
        _match(field, labels, prior, first, guess.root, 40, rng),
    )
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
    elif exact_only:
        return None
    else:
        raise too_slow(method)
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
