"""From margins and a graph that ties the tables together to a fit."""

from typing import Any

import numpy as np
import scipy

from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.vectors import row_labels
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.ecological import Ecological
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.tables import Tables
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.models.ecological._neighbours import Graph
from mcmcfit.models.ecological.fit import EcologicalFit

# MCMCpack's defaults.
LEVEL_VARIANCE, DF, SQUARES = 2.287656, 0.825, 0.0105


def field_priors(**given: Any) -> Array:
    """A row (m, M, a, b) for each of the tables' rows."""
    least = {"m": -np.inf, "M": 0, "a": 0, "b": 0}
    return np.array(
        [[number(key + k, given[key + k], above=least[key]) for key in least] for k in "01"]
    )


def prior_texts(priors: Array) -> list[str]:
    texts = []
    for k, (mean, variance, df, squares) in enumerate(priors):
        texts.append(f"mu{k} normal(mean {mean:.3g}, sd {variance**0.5:.3g})")
        texts.append(f"sigma2[{k}] inverse gamma({df / 2:.3g}, {squares / 2:.3g})")
    return texts


def posterior(margins: Margins, graph: Graph, priors: Array) -> Blueprint[Ecological]:
    (r0, r1), c0 = margins.rows[:, graph.places], margins.c0[graph.places]
    return Blueprint(
        Ecological,
        tables=Blueprint(Tables, r0=r0, r1=r1, c0=c0),
        graph=graph.neighbours,
        component=graph.component,
        stake=graph.stake,
        places=graph.places,
        priors=priors,
    )


def trajectories(target: Blueprint[Ecological], graph: Graph) -> Blueprint[Hamiltonian]:
    spread = min(2 / np.sqrt(len(graph.places)), 0.7)
    metric = Blueprint(Metric, root=spread * np.eye(2), scales=np.ones(2 * len(graph.stake)))
    return Blueprint(Hamiltonian, target=target, metric=metric, acceptance=0.9)


def fit_fields(
    margins: Margins, graph: Graph, priors: Array, settings: Settings, info: dict[str, Any]
) -> EcologicalFit:
    labels = row_labels(margins.index)
    names = (
        *(f"p{k}[{label}]" for k in "01" for label in labels),
        *("mu0", "mu1", "sigma2[0]", "sigma2[1]"),
    )
    target = posterior(margins, graph, priors)
    states = [
        start(target, margins, graph, _checked(given, names), settings.rng)
        for given in settings.starts(names)
    ]
    recipe = Recipe(
        trajectories(target, graph),
        names,
        "Hamiltonian Monte Carlo",
        burnin=300,
        length=1000,
        advice="If the margins say little about the variances, firmer a0, b0, a1 and b1 will help.",
    )
    return EcologicalFit._sample(recipe, states, settings, info, margins=margins)


def _checked(given: Array, names: tuple[str, ...]) -> Array:
    outside = np.concatenate([abs(given[:-4] - 0.5) >= 0.5, [False, False], given[-2:] <= 0])
    if outside.any():
        raise InputError(
            f"start for {listed(np.array(names)[outside])} is out of range: a rate lies strictly "
            "between 0 and 1, and a variance above 0."
        )
    return given


def start(
    target: Blueprint[Ecological], margins: Margins, graph: Graph, given: Array, rng: Generator
) -> State:
    """Chains differ in the gap between the rows' rates, and in the variances."""
    tables, rates = len(margins.c0), _rough_rates(margins, rng.uniform(-2, 2))
    wanted = np.column_stack([given[:-4].reshape(2, -1), scipy.special.expit(given[-4:-2])])
    nodes = np.append(graph.places, np.array(tables))[: len(graph.stake)]
    rates = np.where(np.isnan(wanted), rates, wanted)[:, nodes].clip(1e-12, 1 - 1e-12)
    logits = scipy.special.logit(rates)
    first, neighbour, weight = graph.neighbours
    steps = logits[:, neighbour] - np.repeat(logits, np.diff(first), axis=1)
    variances = (steps**2 @ weight / 2 + 0.1) / (tables + 1) * rng.lognormal(0, 0.5, 2)
    variances = np.where(np.isnan(given[-2:]), variances, given[-2:])
    state = {"reference": np.concatenate([rates.ravel(), 1 / variances, [0]])}
    return state | {"position": target.build(state).point_of(logits, variances)}


def _rough_rates(margins: Margins, shift: float) -> Array:
    """As (row, table and then all together): Goodman's regression, moved towards each table's line.

    `shift` moves the gap between the rows by that many standard errors, of at most 0.5 in log odds.
    """
    rows, people = margins.rows, margins.rows.sum(0)
    overall = (margins.c0.sum() + 0.5) / (people.sum() + 1)
    weighted, pooling = rows / np.maximum(people, 1), 0.1 * np.array([[1, -1], [-1, 1]])
    inverse = np.linalg.inv(weighted @ rows.T + pooling + 1e-3 * np.eye(2))
    least, most = (margins.cell_bounds.sum(2) + 0.5) / (rows.sum(1) + 1)
    common = (overall + inverse @ weighted @ (margins.c0 - overall * people)).clip(least, most)
    scatter = np.mean((margins.c0 - common @ rows) ** 2 / np.maximum(people, 1)) + 1e-3
    errors = np.minimum(np.sqrt(scatter * np.diag(inverse)) / (common * (1 - common)), 0.5)
    logits = scipy.special.logit(common) + shift * errors * [1, -1]
    common, offsets = scipy.special.expit(logits), np.zeros(len(people))
    for _ in range(10):  # damped Newton steps in a shift of both log odds, which is N(0, 0.25)
        rates = scipy.special.expit(logits[:, None] + offsets)
        slopes = margins.c0 - (rows * rates).sum(0) - 4 * offsets
        offsets += (slopes / ((rows * rates * (1 - rates)).sum(0) + 4)).clip(-1, 1)
    return np.column_stack([rates, common])
