"""Exponential random graphs: statistics, simulation, posteriors and inputs."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

import mcmcfit as mf
from mcmcfit.models.spatial.networks._model import GraphModel
from reference import assert_moments, assert_quantiles
from spatial.enumeration import all_graphs, formula_of, graph_statistics

FLORENTINE = mf.datasets.load("florentine")
SEVEN = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6)]


def random_case(rng, size, directed, density):
    a, matrix = 1 * (rng.random((size, size)) < density), rng.normal(size=(size, size))
    np.fill_diagonal(a, 0)
    if not directed:
        a, matrix = np.triu(a) + np.triu(a).T, matrix + matrix.T
    extras = rng.permutation(size) % 3, rng.normal(size=size), matrix
    nodes = pd.DataFrame({"g": extras[0], "x": extras[1]})
    return a, extras, {"nodes": nodes, "covariates": {"m": matrix}, "directed": directed}


@given(
    st.sampled_from([4, 5, 9, 63, 64, 65, 130, 270]),
    st.booleans(),
    st.sampled_from([0, 0.03, 0.3, 0.8, 1]),
    st.integers(0, 999),
)
def test_change_statistics_equal_recounted_ones(size, directed, density, seed):
    rng = np.random.default_rng(seed)
    a, extras, arguments = random_case(rng, size, directed, density)
    model = GraphModel.read(formula_of(directed), a, **arguments)
    whole = graph_statistics(a, directed, *extras)
    assert model.observed() == pytest.approx(whole, rel=1e-9, abs=1e-7)
    pairs = np.array([rng.choice(size, 2, replace=False) for _ in range(2 if size > 99 else 8)])
    for (i, j), change in zip(pairs, model.changes(pairs), strict=True):
        other = a.copy()
        other[i, j] ^= 1
        other[j, i] ^= not directed
        recounted = (graph_statistics(other, directed, *extras) - whole) * (1 - 2 * a[i, j])
        assert change == pytest.approx(recounted, abs=1e-6)
    far = (1 - np.eye(size, dtype=int)) * (a.sum() <= size * (size - 1) / 2)
    assert model.far_side() == pytest.approx(
        graph_statistics(far, directed, *extras) - whole, rel=1e-9, abs=1e-7
    )


def test_statistics_match_r():
    """Figures from summary() in ergm 4.12.0."""
    formula = "edges + kstar(c(2, 3)) + triangles + gwesp(0.25, fixed=TRUE) + gwdegree(0.5)"
    assert mf.network.statistics("flo ~ " + formula, FLORENTINE).to_dict() == pytest.approx(
        {"edges": 20, "kstar2": 47, "kstar3": 34, "triangle": 3}
        | {"gwesp.fixed.0.25": 8.22119921693, "gwdeg.fixed.0.5": 20.93767397161}
    )
    i, j = np.indices((9, 9))
    formula = "mutual + istar(2) + ostar(2) + triangle + gwesp(.25) + gwidegree(.5) + gwodegree(.5)"
    found = mf.network.statistics(formula, ((i * i + 2 * j + i * j) % 5 < 2) & (i != j))
    assert list(found) == pytest.approx([1, 43, 25, 18, 14.88479687, 7.89708309, 10.80502648])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_simulated_graphs_have_the_enumerated_means(directed, seed):
    rng = np.random.default_rng(seed)
    a, extras, arguments = random_case(rng, 4 if directed else 5, directed, 0.4)
    graphs = all_graphs(len(a), directed)
    table = np.array([graph_statistics(graph, directed, *extras) for graph in graphs])
    theta = rng.normal(0, 0.25, table.shape[1])
    chances = special.softmax(table @ theta)
    mean = chances @ table
    error = np.sqrt(chances @ (table - mean) ** 2 / 10_000)
    draws = mf.network.simulate(
        formula_of(directed), a, theta, draws=10_000, output="statistics", seed=seed, **arguments
    )
    assert (abs(draws.mean() - mean) <= 4.5 * error).all()


def test_the_chain_on_many_words_keeps_independent_ties_independent():
    """A tiny triadic coefficient switches on the two-path proposals and their Hastings ratio."""
    size, chance = 150, 0.06
    for directed in (False, True):
        draws = mf.network.simulate(
            "edges + triangle",
            np.zeros((size, size)),
            [special.logit(chance), 1e-9],
            draws=300,
            steps=40_000,
            output="statistics",
            directed=directed,
            seed=4,
        )
        expected = special.comb(size, [2, 3]) * chance ** np.array([1, 3])
        expected *= [2, 8] if directed else 1
        assert (abs(draws.mean() - expected) < 4.5 * draws.sem()).all()


def test_seven_nodes_against_enumeration():
    fit = mf.ergm("edges + triangle", SEVEN, B0=1 / 9, seed=5)
    for run in (fit, fit.extend(10_000)):
        assert_moments(run, {"edges": (-0.083689, 0.756560), "triangle": (-0.331219, 0.673749)})
        quantiles = {"edges": (-1.4371, -0.1283, 1.5177), "triangle": (-1.8105, -0.2672, 0.7852)}
        assert_quantiles(run, quantiles)


def test_the_florentine_posterior_is_unbiased_up_to_its_phase_transition():
    """The exact figures come from a recursion over degree sequences."""
    fit = mf.ergm("edges + kstar(2)", FLORENTINE, seed=6)
    quantiles = {"edges": (-2.4679, -1.1984, 0.7964), "kstar2": (-0.5258, -0.096, 0.1481)}
    for run in (fit, fit.extend(10_000)):
        assert_moments(run, {"edges": (-1.1055, 0.8475), "kstar2": (-0.1197, 0.1766)})
        assert_quantiles(run, quantiles)
    assert not fit.info["exact"] and f"{fit.info['aux_iters']:,} proposals" in repr(fit)
    hasty = mf.ergm("edges + kstar(2)", FLORENTINE, aux_iters=5, seed=6)
    assert hasty["edges"].std() > 1.1 * 0.8475


def test_independent_ties_are_exact():
    fit = mf.ergm("edges", FLORENTINE, B0=0, seed=7)
    sd = np.sqrt(special.polygamma(1, [20, 100]).sum())
    assert fit.info["exact"]
    assert_moments(fit, {"edges": (special.digamma(20) - special.digamma(100), sd)})


def test_reciprocity_against_its_dirichlet_posterior():
    a = random_case(np.random.default_rng(8), 12, True, 0.4)[0]
    null, single, mutual = np.bincount((a + a.T)[np.triu_indices(12, 1)])
    shares = np.log(stats.dirichlet([null, single, mutual]).rvs(200_000, random_state=8))
    edges = shares[:, 1] - np.log(2) - shares[:, 0]
    both = shares[:, 2] - shares[:, 0] - 2 * edges
    expected = {"edges": (edges.mean(), edges.std()), "mutual": (both.mean(), both.std())}
    assert_moments(mf.ergm("edges + mutual", a, B0=0, seed=8), expected, 200_000)


@pytest.mark.parametrize("term", ["triangle", "kstar(2)"])
@pytest.mark.parametrize(
    "graph", [nx.karate_club_graph(), nx.powerlaw_cluster_graph(150, 2, 0.9, seed=1)]
)
def test_a_degenerate_model_is_refused(term, graph):
    with pytest.raises(mf.InputError, match=rf"degenerate.*{term[:5]}.*gwesp"):
        mf.ergm(f"edges + {term}", graph, seed=9)


def test_every_form_of_a_graph_reads_alike():
    graph = nx.karate_club_graph()
    graph.add_node(34, club="Officer")
    graph = nx.relabel_nodes(graph, lambda node: f"m{node}")
    nodes = pd.DataFrame.from_dict(dict(graph.nodes), orient="index")
    matrix = nx.to_pandas_adjacency(graph, weight=None)
    ties, formula = nx.to_pandas_edgelist(graph), "edges + triangle + nodematch(club) + kstar(2)"
    expected = mf.network.statistics(formula, graph)
    assert list(expected) == [78, 45, 67, 528]
    mirrored = pd.concat([ties, ties.rename(columns={"source": "target", "target": "source"})])
    for form, arguments in [
        (matrix.iloc[::-1], {"nodes": nodes.sample(frac=1, random_state=0)}),
        (matrix.reset_index(), {"nodes": nodes}),
        (matrix.to_numpy() > 0, {"nodes": nodes}),
        (sparse.csr_array(matrix.to_numpy()), {"nodes": nodes.club}),
        (matrix.mask(np.eye(35, dtype=bool)).convert_dtypes(), {"nodes": nodes}),
        (ties[["weight", "target", "source"]], {"nodes": nodes}),
        (list(graph.edges), {"nodes": nodes}),
        (mirrored, {"nodes": nodes, "directed": False}),
    ]:
        assert mf.network.statistics(formula, form, **arguments).equals(expected)


@pytest.mark.parametrize("directed", [False, True])
def test_simulation_and_goodness_of_fit(directed):
    fit = mf.ergm("edges", FLORENTINE, directed=directed, seed=10)
    graphs = fit.simulate(300, seed=1)
    assert np.mean([len(ties) for ties in graphs]) == pytest.approx(20 * (1 + directed), abs=2)
    assert set(graphs[0].source) <= set(FLORENTINE.index)
    table = fit.goodness_of_fit(50, seed=1)["observed"]
    degrees = table["out-degree" if directed else "degree"]
    assert degrees[degrees > 0].to_dict() == {0: 1, 1: 4, 2: 2, 3: 6, 4: 2, 6: 1}
    assert list(table["shared partners"].iloc[:3] / (1 + directed)) == [12, 7, 1]
    assert list(table["distance"][[1, 2, np.inf]] / (1 + directed)) == [20, 35, 15]
    figure = fit.plot("gof", draws=20, seed=1)
    assert len(figure.axes) == 3 + directed
    plt.close(figure)


NODES = pd.DataFrame({"age": [1, 2, 3, 4, 5, 6, np.nan], "town": list("aabbccd")})


@pytest.mark.parametrize(
    ("formula", "graph", "arguments", "words"),
    [
        ("edges", [(0, 1), (2, 2), (1, 2)], {}, "self-loops, at 2"),
        ("edges", np.ones((3, 3)), {}, "self-loops"),
        ("edges", nx.Graph([("a", "a"), ("a", "b")]), {}, "self-loops, at 'a'"),
        ("edges", nx.MultiGraph([(0, 1), (1, 0)]), {}, "repeated"),
        ("edges", 2 * FLORENTINE, {}, "only 0 and 1"),
        ("edges", FLORENTINE.replace(1, np.nan), {}, "missing ties"),
        ("edges", np.triu(FLORENTINE), {}, "triangular"),
        ("edges", np.zeros((4, 3)), {}, "square"),
        ("edges", [[0, 1, 0], [1, 0]], {}, "ragged"),
        ("edges", [(0, 1), (1, 0), (1, 2)], {}, "both directions"),
        ("edges", {"a": [0, 0, 1, 1], "b": [1, 2, 2, 3], "tie": [1, 0, 1, 1]}, {}, "'tie' is 0"),
        ("edges", SEVEN, {"nodes": NODES[:5]}, "nodes lacks 5, 6"),
        ("edges", nx.empty_graph(6000), {}, "5,000"),
        ("edges + trangle", SEVEN, {}, "no term 'trangle'. Did you mean 'triangle'"),
        ("edges + nodematch('twon')", SEVEN, {"nodes": NODES}, "attribute 'twon'.*'town'"),
        ("edges + nodecov('age')", SEVEN, {}, "nodes="),
        ("edges + nodecov('age')", SEVEN, {"nodes": NODES}, "missing for 6"),
        ("edges + nodecov('town')", SEVEN, {"nodes": NODES}, "numbers"),
        ("edges + edgecov('d')", SEVEN, {}, "covariates="),
        ("edgecov('d')", SEVEN, {"covariates": {"d": np.tri(7)}}, "symmetric"),
        ("edges + mutual", SEVEN, {}, "directed=True"),
        ("kstar(2)", SEVEN, {"directed": True}, "istar or ostar"),
        ("edges + gwesp", SEVEN, {}, r"gwesp\(decay"),
        ("gwesp(0.5, fixed=FALSE)", SEVEN, {}, "not estimated"),
        ("edges + edges", SEVEN, {}, "repeats 'edges'"),
        ("edges * triangle", SEVEN, {}, "joined by"),
        ("", SEVEN, {}, "joined by"),
        ("edges + triangle", nx.path_graph(9), {"B0": 0}, "Separation: 'triangle'"),
    ],
)
def test_refusals(formula, graph, arguments, words):
    with pytest.raises(mf.InputError, match=words):
        mf.ergm(formula, graph, **arguments)


def test_the_ends_of_ties_are_not_guessed_among_more_than_two_columns():
    ties = pd.DataFrame(SEVEN, columns=["a", "b"]).add(1).rename_axis("row").reset_index()
    ties["row"] += 20
    with pytest.raises(mf.InputError, match="which of the columns 'row', 'a', 'b'"):
        mf.network.statistics("triangle", ties)
    named = ties.rename(columns={"a": "sender", "b": "receiver"})
    assert mf.network.statistics("triangle", named)["triangle"] == 3


@pytest.mark.parametrize("graph", [SEVEN, nx.Graph(SEVEN)])
def test_numbered_labels_in_a_column_are_not_mistaken_for_row_numbers(graph):
    nodes = pd.DataFrame({"id": [6, 5, 4, 3, 2, 1, 0], "club": list("aaabbbb")})
    with pytest.raises(mf.InputError, match=r"set_index\('id'\)"):
        mf.network.statistics("nodematch('club')", graph, nodes=nodes)
    for meant in (nodes.set_index("id"), nodes.rename_axis("node")):
        club = meant["club"]
        matches = mf.network.statistics("nodematch('club')", graph, nodes=meant).iloc[0]
        assert matches == sum(club[i] == club[j] for i, j in SEVEN)


def test_an_edge_covariate_is_matched_to_the_nodes_or_refused():
    km = np.arange(9.0).reshape(3, 3) ** 2
    numbered, named = [(2, 0), (1, 2)], [("c", "a"), ("b", "c")]

    def total(graph, matrix, **more):
        more |= {"covariates": {"km": matrix}, "directed": True}
        return mf.network.statistics("edgecov('km')", graph, **more).iloc[0]

    expected = km[2, 0] + km[1, 2]
    assert total(numbered, pd.DataFrame(km)) == expected
    assert total(named, pd.DataFrame(km, columns=list("abc"))) == expected
    assert total(named, km, nodes=list("abc")) == expected
    for graph in (numbered, named, nx.DiGraph(numbered)):
        with pytest.raises(mf.InputError, match="which row is which node"):
            total(graph, km)
