"""Joint-distribution tests of the exchange step on each simulator, and of hidden Potts."""

from dataclasses import replace

import numpy as np
import pytest

from joint import keeps_joint_distribution, sweep
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.exchange import Exchange
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import Layout, beta_prior
from mcmcfit.models.spatial.lattices._normalisers import Strips, interpolate
from mcmcfit.models.spatial.lattices._variational import Picture
from mcmcfit.models.spatial.lattices.hidden_potts import sampler
from mcmcfit.models.spatial.networks._affinities import Affinities
from mcmcfit.models.spatial.networks._model import GraphModel
from spatial.enumeration import all_graphs, all_lattices, count_pairs, pick

MASK = np.array([[1, 1, 1], [1, 1, 1], [0, 1, 1]], bool)


def exchange_keeps_joint(simulator, state, prior, draw_theta, table, auxiliary=False):
    """`table` has the statistics of every possible data set."""

    def simulate(rng):
        theta = draw_theta(rng)
        return theta, table[pick(rng, table @ theta)]

    def transition(theta, observed, rng):
        kernel = Blueprint(
            Exchange,
            simulator=simulator,
            prior=prior.density,
            observed=observed,
            centre=np.array([0.1, 0.5]),
            root=np.array([[0.7, 0], [0.1, 0.5]]),
            trust=1.0,
            auxiliary=auxiliary,
        )
        own = {name: array.copy() for name, array in state.items()}
        # A stride below 1 exercises the whole of the proposal.
        kernel.build(own := own | {"position": theta.copy()})
        own["proposal_tuning"][0] = 0.8
        return sweep(kernel, own, rng, 12)

    def statistics(theta, observed):
        return [*theta, theta[0] * theta[1], *(theta * observed)]

    return keeps_joint_distribution(simulate, transition, statistics, replicates=600)


@pytest.mark.parametrize(
    ("method", "auxiliary", "shift"),
    [
        ("perfect", False, 0),
        ("perfect", True, 0),
        ("swendsen_wang", False, 0),
        ("perfect", False, 0.5),
        ("perfect", True, 0.5),
    ],
)
def test_exchange_on_a_lattice(method, auxiliary, shift):
    x = np.linspace(-0.5, 1, 9).reshape(3, 3) if auxiliary else np.ones((3, 3))
    grids, pairs = all_lattices(MASK, 2)
    table = np.column_stack([((grids == 1) * x).sum((1, 2)), pairs])
    field = Field(Layout(MASK), 2, design=x[None], offset=np.zeros((3, 3)))
    marginals = {"beta": beta_prior((-0.3, 1.4))}
    prior = Prior(("x", "beta"), np.array([[2.0, 0]]), np.array([0.4]), "", marginals)
    assert exchange_keeps_joint(
        field.simulator(method, 12),
        {"labels": field.layout.pack_labels(np.zeros((3, 3)))},
        prior,
        lambda rng: np.array([rng.normal(0.2 + shift, 0.5), rng.uniform(-0.3, 1.4)]),
        table,
        auxiliary,
    ) == (shift == 0)


@pytest.mark.parametrize(
    ("directed", "term", "shift"),
    [(False, "triangle", 0), (True, "triangle", 0), (True, "mutual", 0), (False, "triangle", 0.5)],
)
def test_exchange_on_a_graph(directed, term, shift):
    graphs = all_graphs(4 if directed else 5, directed)
    cubes = np.einsum("gij,gjk,gki->g", graphs, graphs, graphs)
    transitive = np.einsum("gij,gjk,gik->g", graphs, graphs, graphs)
    table = np.column_stack([graphs.sum((1, 2)), transitive + cubes / 3])
    table = table if directed else table / [2, 8]
    if term == "mutual":
        table[:, 1] = np.einsum("gij,gji->g", graphs, graphs) / 2
    size = graphs.shape[1]
    model = GraphModel.read(f"edges + {term}", graphs[5], None, None, directed)
    # Lopsided proposals, so that their Hastings ratios matter.
    model = replace(model, affinities=Affinities(np.arange(size) // 3, np.array([[9, 2], [2, 1]])))
    prior = Prior(model.names, np.diag([1.25, 2.5]), np.array([-0.5, 0.25]), "")
    assert exchange_keeps_joint(
        model.simulator(400),
        model.state(),
        prior,
        lambda rng: rng.normal([-0.4 + shift, 0.1], [0.8, 0.4]),
        table,
    ) == (shift == 0)


@pytest.mark.parametrize(("rate", "passes"), [(1.5, True), (2.5, False)])
def test_hidden_potts(rate, passes):
    q, field = 3, Field(Layout(MASK), 3)
    grids, pairs = all_lattices(MASK, q)
    table = interpolate(Strips.of(field).transfer.build().log_normalizer, 0.1, 1.6)
    seen = MASK & ~np.eye(3, k=1, dtype=bool)

    def simulate(rng):
        variances = rate / rng.gamma(4, size=q)
        means, beta = rng.normal(0.3, np.sqrt(variances / 0.5)), rng.uniform(0.1, 1.6)
        labels = grids[pick(rng, beta * pairs)]
        pixels = rng.normal(means[labels], np.sqrt(variances[labels])) * seen
        return (np.column_stack([means, variances]), beta, labels), pixels

    def transition(parameters, pixels, rng):
        classes, beta, labels = parameters
        picture = Picture(field, pixels, seen, 0.0, np.array([0.3, 0.5, 4, 1.5, 0.1, 1.6]))
        state = {
            "classes": classes.copy(),
            "beta": np.array([beta]),
            "labels": field.layout.pack_labels(labels),
        }
        row = sweep(sampler(picture, table), state, rng)
        assert (row[:-1] == state["classes"][state["classes"][:, 0].argsort()].T.ravel()).all()
        return state["classes"], row[-1], field.layout.unpack_labels(state["labels"])

    def statistics(parameters, pixels):
        classes, beta, labels = parameters
        means, variances = classes[labels[seen]].T
        misfit = ((pixels[seen] - means) ** 2 / variances).sum()
        return [*classes[0], *np.sort(classes[:, 0]), beta, beta * count_pairs(labels), misfit]

    assert keeps_joint_distribution(simulate, transition, statistics, replicates=600) == passes
