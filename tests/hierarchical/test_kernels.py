"""The densities, slopes and coordinates of the kernels, against plain NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.tables import Tables
from mcmcfit.models.ecological import _fields
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.models.ecological.dynamic_ei import _weights, network, path
from mcmcfit.models.ecological.hier_ei import star
from mcmcfit.models.hierarchical import _counts, hregress
from mcmcfit.models.hierarchical._families import GroupedLogit, GroupedPoisson
from mcmcfit.models.hierarchical._groups import grouped_design
from mcmcfit.models.hierarchical._priors import Choices

DEFAULTS = Choices(0, None, None, None, None, None, None)
WISHART = Choices(0.2, 0.5, 4.5, np.eye(3) + 0.3, None, None, None)


def table(r0, r1, c0):
    return Tables({}, r0=np.array([r0], float), r1=np.array([r1], float), c0=np.array([c0], float))


def slopes_of(target, point, directions):
    steps = 1e-5 * directions
    return (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5


@given(
    st.sampled_from([3, 40, 700, 100_000]),
    st.lists(st.floats(0, 1), min_size=3, max_size=3),
    st.floats(-12, 12),
    st.floats(-12, 12),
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


def fields(kind, rng):
    rows = np.array([[300, 0, 1, 4000, 150, 0, 80], [200, 5, 1, 900, 160, 0, 70]], float)
    margins = Margins(rows, np.array([210, 2, 1, 3000, 150, 0, 0.0]), pd.RangeIndex(7))
    weights = rng.random((7, 7))
    graphs = {"star": star(7), "path": path(7)}
    graph = graphs.get(kind) or network(_weights(weights + weights.T, margins.index))
    target = _fields.posterior(margins, graph, np.array([[-0.5, 0.8, 5, 2], [0.7, 1.3, 6, 1]]))
    state = _fields._start(target, margins, graph, np.full(18, np.nan), rng)
    return target.build(state), state["position"]


@pytest.mark.parametrize("kind", ["star", "path", "network"])
def test_the_ecological_force_is_near_the_gradient(kind):
    rng = np.random.default_rng(0)
    target, point = fields(kind, rng)
    point = point + 0.5 * rng.standard_normal(target.dim)
    exact = slopes_of(target, point, np.eye(target.dim))
    np.testing.assert_allclose(target.gradient_at(point, cheap=True), exact, atol=0.01)


@given(st.sampled_from([0.3, 5, 200]), st.integers(0, 1000))
def test_ecological_coordinates_invert(scale, seed):
    rng = np.random.default_rng(seed)
    target, _ = fields("path", rng)
    logits = scale * rng.standard_normal((2, 7))
    row = target.parameters(target.point_of(logits, np.array([0.4, 30])))[0]
    np.testing.assert_allclose(row[:14], special.expit(logits).ravel(), rtol=1e-6, atol=1e-300)
    np.testing.assert_allclose(row[14:], [*logits.mean(1), 0.4, 30], rtol=1e-6, atol=1e-6)


def grouped(groups, rows, rng):
    data = pd.DataFrame(rng.normal(1, 2, (rows, 3)), columns=["x", "u", "o"])
    data = data.assign(g=rng.integers(groups, size=rows), w=rng.integers(1, 3, rows))
    data = data.assign(o=data.o / 10, y=rng.integers(2, size=rows))
    return grouped_design("y ~ x", data, "g", "1 + x + u", "o", "w"), data


@pytest.mark.parametrize("choices", [DEFAULTS, WISHART], ids=["default", "wishart"])
@pytest.mark.parametrize(
    "family", [None, GroupedLogit(), GroupedPoisson(), GroupedLogit(True)], ids=str
)
def test_grouped_gradients(family, choices):
    rng = np.random.default_rng(0)
    design, data = grouped(150, 400, rng)
    if family is None:
        model, _, likelihood, _ = hregress.set_up(design, (data.u + data.y).to_numpy(), choices)
    else:
        made = _counts.set_up(family, design, data.y.to_numpy(float), choices)
        model, likelihood = made.model, made.likelihood
    target = Blueprint(Posterior, likelihood=likelihood, prior=model.prior.density).build()
    point = 0.4 * rng.standard_normal(target.dim)
    directions = np.vstack([np.eye(8, target.dim), rng.standard_normal((4, target.dim))])
    exact = slopes_of(target, point, directions)
    np.testing.assert_allclose(directions @ target.gradient_at(point), exact, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(
        target.gradient_at(point, True), target.gradient_at(point), atol=0.02
    )
    leading = 8 + ("sigma2" in model.prior.names)
    back = target.likelihood.point_of(target.parameters(point)[0])
    np.testing.assert_allclose(back[:leading], point[:leading], atol=1e-9)


@given(st.integers(2, 12), st.integers(12, 40), st.integers(0, 1000))
def test_the_normal_likelihood_is_the_dense_one(groups, rows, seed):
    rng = np.random.default_rng(seed)
    design, data = grouped(groups, rows, rng)
    y = rng.normal(size=rows)
    likelihood = hregress.set_up(design, y, replace(WISHART, c0=3, d0=2))[2].build()
    point = rng.standard_normal(likelihood.dim)
    row = likelihood.parameters(point)[0]
    copies = np.repeat(np.arange(rows), data.w)
    z, g = design.rows.matrices["random"][copies], data.g.to_numpy()[copies]
    covariance = z @ row[2:11].reshape(3, 3) @ z.T * (g == g[:, None]) + row[11] * np.eye(len(g))
    mean = (design.rows.x @ row[:2] + design.rows.offset)[copies]
    exact = stats.multivariate_normal.logpdf(y[copies], mean, covariance)
    found = likelihood.log_density(point)[0] - likelihood.log_prior(point)[0]
    assert found - len(g) / 2 * np.log(2 * np.pi) == pytest.approx(exact, abs=1e-7)
