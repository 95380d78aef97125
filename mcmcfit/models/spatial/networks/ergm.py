"""Exponential random graph models."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError, choice
from mcmcfit._inputs.priors import ByName, PriorChoice, regression_prior, weak_normal
from mcmcfit._types import Array, Generator
from mcmcfit.generic.exchange import exchange_plan, expected_sweeps
from mcmcfit.models.regression._fitting import Plan
from mcmcfit.models.spatial._pilots import RELAXATIONS
from mcmcfit.models.spatial._pseudolikelihood import logistic, plan_density
from mcmcfit.models.spatial._surrogate import learn_likelihood
from mcmcfit.models.spatial.networks._calibration import Calibration, degenerate
from mcmcfit.models.spatial.networks._fit import NetworkFit
from mcmcfit.models.spatial.networks._graphs import Graph
from mcmcfit.models.spatial.networks._model import MOST_STEPS, GraphModel

DEFAULT_PRECISION = 0.01
MOST_EXACT_CELLS = 3e7  # pairs times statistics, in a logistic regression on all pairs
MOST_SAMPLED_PAIRS = 100_000
# Proposals in all of the exchange algorithm's auxiliary chains: a second or two, and half a minute.
QUICK_STEPS, BEARABLE_STEPS = 2e7, 3e8


@one_blas_thread()
def ergm(
    formula: str,
    graph: Any,
    *,
    nodes: Any = None,
    covariates: Any = None,
    directed: bool | None = None,
    b0: ByName = 0,
    B0: ByName = DEFAULT_PRECISION,
    prior: PriorChoice = None,
    method: str = "auto",
    aux_iters: int | None = None,
    **options: Unpack[Options],
) -> NetworkFit:
    """An exponential random graph model: p(graph) = exp(theta @ statistics(graph)) / Z(theta).

    The fit has `simulate()`, `goodness_of_fit()` and `plot("gof")`.

    Parameters
    ----------
    formula
        Terms joined by +: `edges`, `mutual`, `kstar(k)`, `istar(k)`, `ostar(k)`, `triangle`,
        `gwesp(decay)`, `gwdegree(decay)`, `gwidegree(decay)`, `gwodegree(decay)`,
        `nodematch(attr, diff=False)`, `nodefactor(attr)`, `nodecov(attr)`, `absdiff(attr)` and
        `edgecov(x)`.
    graph
        A NetworkX graph, an adjacency matrix, or a frame with a row for each tie.
    nodes
        A frame of attributes indexed by node. A frame of ties needs it, or a list of all the
        nodes, to know of those with no tie.
    covariates
        A dict of the matrices that `edgecov` names.
    directed
        By default a matrix is directed if it is not symmetric, and a frame of ties is not.
    b0, B0, prior
        As in `logit`, but by default each coefficient is N(0, 10^2).
    method
        For ties that depend on each other. "exchange" simulates a graph for every proposal, and
        "surrogate" samples a likelihood fitted to far fewer. "auto" takes the first if it is quick.
    aux_iters
        Proposals behind each of the exchange algorithm's graphs. By default they are chosen from
        the chain's measured mixing; too few make the posterior too wide.
    """
    settings = Settings(**options)
    method = choice("method", method, ("auto", "exchange", "surrogate"))
    if aux_iters is not None:
        aux_iters = whole_number("aux_iters", aux_iters, 1)
        if method == "surrogate" or aux_iters > MOST_STEPS:
            raise InputError(f'aux_iters is for method="exchange", and at most {MOST_STEPS:,}.')
        method = "exchange"
    model = GraphModel.read(formula, graph, nodes, covariates, directed)
    exact = model.independent and model.graph.dyads * len(model.names) <= MOST_EXACT_CELLS
    pairs, tied, weights = _dyads(model.graph, exact, settings.rng)
    changes, tied, weights = _merged(model.changes(pairs), tied, weights)
    if B0 is DEFAULT_PRECISION and (isinstance(prior, str) or callable(prior)):
        B0 = 0
    belief = regression_prior(model.names, b0, B0, prior, lambda: weak_normal(changes, weights))
    pseudo = logistic(changes, tied, weights, np.zeros(len(tied)), belief, settings)
    model = model.suited_to(pseudo.mode.point, pseudo.mode.root)
    if exact:
        planned = plan_density(pseudo.likelihood, belief, changes.size, settings)
        method, steps = "logistic", 2 * RELAXATIONS * model.first_interval
        note = "Exact: the ties are independent, so this is a logistic regression on the pairs."
    else:
        calibration = Calibration(model, belief, pseudo.mode, settings.rng)
        method, planned, steps, note = _simulated(calibration, method, aux_iters, settings)
    info = {
        "model": f"ERGM on {model.graph.text}",
        "formula": formula,
        "method": method,
        "exact": exact,
        "aux_iters": steps if method == "exchange" else None,
        "priors": belief.texts,
        "notes": [note],
    }
    return NetworkFit._sample(*planned, settings, info, model=model, steps=steps)


def _dyads(graph: Graph, every: bool, rng: Generator) -> tuple[Array, Array, Array]:
    """Pairs, whether each is tied, and weights: all pairs, or the ties and a sample of the rest."""
    size, matrix = len(graph.nodes), graph.adjacency()
    if every or graph.dyads <= 2 * MOST_SAMPLED_PAIRS:
        pairs = np.argwhere(
            ~np.eye(size, dtype=bool) if graph.directed else ~np.tri(size, dtype=bool)
        )
        return pairs, 1.0 * matrix[tuple(pairs.T)], np.ones(len(pairs))
    others = rng.integers(size, size=(MOST_SAMPLED_PAIRS, 2))
    others = others[(others[:, 0] != others[:, 1]) & ~matrix[tuple(others.T)]]
    tied = np.repeat([1.0, 0.0], [len(graph.ties), len(others)])
    weight = (graph.dyads - len(graph.ties)) / max(len(others), 1)
    return np.vstack([graph.ties, others]), tied, np.where(tied, 1, weight)


def _merged(changes: Array, tied: Array, weights: Array) -> tuple[Array, Array, Array]:
    """One weighted row for all that are alike, as most are where the attributes are labels."""
    kinds = pd.util.hash_pandas_object(pd.DataFrame(changes).assign(tied=tied), index=False)
    codes = pd.factorize(kinds)[0]
    rows = np.empty(codes.max() + 1, int)
    rows[codes] = np.arange(len(codes))
    return changes[rows], tied[rows], np.bincount(codes, weights)


def _simulated(
    calibration: Calibration, method: str, aux_iters: int | None, settings: Settings
) -> tuple[str, Plan, int, str]:
    """The method that was taken, its plan, the steps between independent graphs, and a note."""
    model, prior, observed = calibration.model, calibration.prior, calibration.model.observed()
    walkers, pilot, near = calibration.locate()
    start, cost = walkers[0].snapshot(), expected_sweeps(len(observed)) * pilot.length
    if method == "surrogate" or (method == "auto" and cost > QUICK_STEPS):
        learnt = learn_likelihood(walkers, pilot, observed, prior, near.root, settings.rng)
        # A cliff in the posterior is no trouble to the exchange algorithm.
        last_resort = method == "surrogate" or cost > BEARABLE_STEPS
        if learnt and (learnt.strays < 0.02 or last_resort):
            return "surrogate", learnt.plan(prior, settings), pilot.length, learnt.note
        if last_resort:
            symptom = 'in much of the posterior its graphs run away, which only method="exchange" '
            raise degenerate(model, symptom + "can follow, and slowly")
    match, steps = calibration.for_exchange(walkers, pilot, near)
    if abs(start["tie_count"][0] / (len(model.graph.ties) + 5) - 1) > 0.5:
        start = model.state()
    simulator = model.simulator(aux_iters or steps)
    how = "as aux_iters asks" if aux_iters else "a length chosen from their measured mixing"
    note = f"Approximate: each auxiliary graph comes from {aux_iters or steps:,} proposals, {how}."
    planned = exchange_plan(simulator, start, observed, prior, match, settings)
    return "exchange", planned, aux_iters or steps, note
