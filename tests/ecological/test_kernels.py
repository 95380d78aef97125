"""The likelihood, slopes and coordinates of the ecological kernels, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mcmcfit._kernels.tables import Tables
from mcmcfit.models.ecological import _fields
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.models.ecological._neighbours import checked_weights, network, path, star


def table(r0, r1, c0):
    return Tables({}, r0=np.array([r0], float), r1=np.array([r1], float), c0=np.array([c0], float))


@given(
    st.sampled_from([3, 40, 700, 100_000]),
    st.lists(st.floats(0, 1), min_size=3, max_size=3),
    st.floats(-12, 12),
    st.floats(-60, 12),
)
def test_a_tables_likelihood_is_the_exact_convolution(size, shares, first, second):
    r0, r1 = int(size * shares[0]), int(size * shares[1])
    c0 = int((r0 + r1) * shares[2])
    cells = np.arange(max(c0 - r1, 0), min(r0, c0) + 1)
    terms = stats.binom.logpmf(cells, r0, special.expit(first))
    terms += stats.binom.logpmf(c0 - cells, r1, special.expit(second))
    found = table(r0, r1, c0).log_likelihoods([first], [second])[0]
    assert found == pytest.approx(special.logsumexp(terms), rel=1e-9, abs=1e-8)


def test_a_tables_likelihood_at_huge_log_odds():
    assert table(9, 1, 9).log_likelihoods([1e6], [-1e6])[0] == pytest.approx(0)
    assert table(9, 1, 8).log_likelihoods([1e6], [-1e6])[0] == pytest.approx(np.log(9) - 1e6)


@pytest.mark.parametrize(
    ("r0", "r1", "c0", "gap"), [(5, 7, 6, 1), (400, 300, 250, -2), (60, 90, 70, 7), (9, 0, 4, 3)]
)
def test_realised_cells_are_noncentral_hypergeometric(r0, r1, c0, gap):
    cells = table(r0, r1, c0).draw_cells(np.full((40_000, 1), gap * 1.0), np.random.default_rng(0))
    exact = stats.nchypergeom_fisher(r0 + r1, r0, c0, np.exp(gap)).pmf(np.arange(r0 + 1)).cumsum()
    assert (
        abs(np.bincount(cells[:, 0].astype(int), minlength=r0 + 1).cumsum() / 40_000 - exact).max()
        < 0.011
    )


def fields(kind, rng, copies=1):
    rows = np.array([[300, 0, 1, 4000, 150, 0, 80], [200, 5, 1, 900, 160, 0, 70]], float)
    c0, count = np.tile([210, 2, 1, 3000, 150, 0, 0.0], copies), 7 * copies
    margins = Margins(np.tile(rows, copies), c0, pd.RangeIndex(count))
    weights = rng.random((count, count)) / copies
    graphs = {"star": star(count), "path": path(count)}
    graph = graphs.get(kind) or network(checked_weights(weights + weights.T, margins.index))
    target = _fields.posterior(margins, graph, np.array([[-0.5, 0.8, 5, 2], [0.7, 1.3, 6, 1]]))
    state = _fields.start(target, margins, graph, np.full(2 * count + 4, np.nan), rng)
    return target.build(state), state["position"]


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize("kind", ["star", "path", "network"])
def test_the_ecological_force_is_the_gradient(kind, copies):
    rng = np.random.default_rng(0)
    target, point = fields(kind, rng, copies)
    point = point + 0.5 * rng.standard_normal(target.dim)
    steps = 1e-5 * np.eye(target.dim)
    exact = (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5
    np.testing.assert_allclose(target.gradient_at(point, cheap=True), exact, atol=0.001)


@given(st.sampled_from([0.3, 5, 200]), st.integers(0, 1000))
def test_ecological_coordinates_invert(scale, seed):
    rng = np.random.default_rng(seed)
    target, _ = fields("path", rng)
    logits = scale * rng.standard_normal((2, 7))
    row = target.parameters(target.point_of(logits, np.array([0.4, 30])))[0]
    np.testing.assert_allclose(row[:14], special.expit(logits).ravel(), rtol=1e-6, atol=1e-300)
    np.testing.assert_allclose(row[14:], [*logits.mean(1), 0.4, 30], rtol=1e-6, atol=1e-6)
