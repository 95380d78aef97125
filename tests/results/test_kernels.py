"""The compiled arithmetic behind predictions, against NumPy, SciPy and ArviZ."""

import arviz
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special as exact
from scipy import stats

from mcmcfit._kernels import special
from mcmcfit._kernels.inversion import small_counts
from mcmcfit._kernels.pareto import leave_one_out
from mcmcfit.results.analysis.intervals import describe
from mcmcfit.results.family import draw_counts

X = np.r_[np.linspace(-36, 36, 712), -np.inf, -1e9, -800, 0, 1e-20, 800, np.inf, np.nan]
FUNCTIONS = {
    special.expit: exact.expit,
    special.expit_slope: stats.logistic.pdf,
    special.log_expit: exact.log_expit,
    special.ndtr: exact.ndtr,
    special.normal_density: stats.norm.pdf,
}
SERIES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "counts": lambda rng, shape: rng.poisson(rng.exponential(3, shape[1:]), shape),
    "drifting": lambda rng, shape: rng.normal(size=shape).cumsum(0),
    "periodic": lambda rng, shape: (rng.random(shape).T + 9 * (np.arange(shape[0]) % 16 == 0)).T,
    "constant": lambda rng, shape: np.full(shape, 0.1),
}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_links_in_any_layout(function):
    cube = X.reshape(8, 9, 10)
    for x in (X, cube.T, cube.transpose(1, 2, 0), cube[::-1, ::2], cube[:1].T, X[:0]):
        np.testing.assert_allclose(function(x), FUNCTIONS[function](x), rtol=1e-11)


def test_logs_and_normal_integrals():
    np.testing.assert_allclose(special.log_ndtr(X), exact.log_ndtr(X), rtol=1e-12, atol=1e-14)
    np.testing.assert_allclose(special.log1p(abs(X)), np.log1p(abs(X)), rtol=1e-13)
    x = np.linspace(-8, 8, 60).reshape(6, 10).T
    np.testing.assert_allclose(special.normal_excess(x), x * exact.ndtr(x) + stats.norm.pdf(x))
    mass = stats.norm.logpdf(x) - stats.truncnorm.logpdf(x, x - 0.3, x + 1)
    np.testing.assert_allclose(special.log_normal_mass(x - 0.3, (x + 1).copy("C")), mass)


def test_ordered_categories_with_more_draws_or_more_rows():
    rng = np.random.default_rng(1)
    for draws, rows in ((3, 700), (700, 3)):
        eta, cuts = rng.normal(size=(draws, rows)), np.sort(rng.normal(size=(draws, 4)))
        gaps, ends = cuts[:, None] - eta[..., None], {"prepend": 0, "append": 1}
        chances = np.diff(exact.ndtr(gaps), **ends)
        np.testing.assert_allclose(special.ordered_chances(eta, cuts), chances, atol=1e-13)
        slopes = np.diff(-stats.norm.pdf(gaps), prepend=0, append=0)
        np.testing.assert_allclose(special.ordered_slopes(eta, cuts), slopes, atol=1e-13)


def test_softmax_in_any_layout():
    cube = 30 * np.random.default_rng(1).normal(size=(3, 40, 7))
    cube[0, 0, 0] = -np.inf
    for x in (cube, cube.T, cube.transpose(1, 2, 0)):
        np.testing.assert_allclose(special.softmax(x), exact.softmax(x, -1), rtol=1e-12)
        np.testing.assert_allclose(special.log_sum_exp(x), exact.logsumexp(x, -1), rtol=1e-12)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.sampled_from(list(SERIES)), st.integers(2, 9000), st.floats(0.01, 0.9999))
def test_intervals_are_numpys_quantiles(kind, count, level):
    draws = SERIES[kind](np.random.default_rng(count), (count, 4, 3))
    ends = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    expected = np.stack([draws.mean(0), draws.std(0, ddof=1), *ends], -1)
    np.testing.assert_allclose(describe(draws, level), expected, rtol=1e-8, atol=1e-12)


def test_a_few_infinite_draws_spare_the_interval():
    draws = np.r_[np.inf, np.arange(4000.0)]
    np.testing.assert_allclose(describe(draws, 0.9), [np.inf, np.nan, 200, 3800])
    assert np.isnan(describe(np.r_[np.nan, draws], 0.9)).all()


@pytest.mark.parametrize("repeats", [1, 4], ids=["distinct", "tied"])
def test_pareto_smoothing_against_arviz(repeats):
    z = np.random.default_rng(1).normal(size=(6, 4000 // repeats)).repeat(repeats, 1)
    logs = -3 - np.array([1e-4, 0.05, 0.2, 0.5, 1, 9])[:, None] * (z + 1) ** 2
    fitted, elpd, shapes = leave_one_out(logs, np.sort(logs)[:, :191].copy()).T
    np.testing.assert_allclose(fitted, exact.logsumexp(logs, 1) - np.log(4000))
    if not arviz.__version__.startswith("0."):
        pytest.skip("ArviZ 1 has no psislw of arrays; test_comparison.py covers it")
    weights, theirs = arviz.psislw(-logs)
    np.testing.assert_allclose(shapes, theirs, rtol=1e-6)
    np.testing.assert_allclose(elpd, exact.logsumexp(weights + logs, 1))


def test_rows_that_cannot_be_smoothed():
    logs = np.zeros((3, 1000))
    logs[1, :2], logs[2, :100] = -5, -900 * np.arange(100)
    fitted, elpd, shapes = leave_one_out(logs, np.sort(logs)[:, :96].copy()).T
    np.testing.assert_allclose(fitted, exact.logsumexp(logs, 1) - np.log(1000))
    np.testing.assert_allclose(elpd[:2], np.log(1000) - exact.logsumexp(-logs[:2], 1))
    assert shapes[0] == 0
    assert (shapes[1:] > 1).all()


@pytest.mark.parametrize("size", [np.inf, 1e9, 3, 0.05])
def test_small_counts_are_scipys_quantiles(size):
    rng = np.random.default_rng(1)
    means, uniforms = np.exp(rng.uniform(-8, 5, 3001)), rng.random(3001)
    counts = small_counts(means, np.full(3001, 1 / size), uniforms)
    law = stats.poisson(means) if size > 1e6 else stats.nbinom(size, size / (size + means))
    small = (means < 60) & (means / size < 60)
    np.testing.assert_array_equal(counts, np.where(small, law.ppf(uniforms), -1))


@pytest.mark.parametrize("size", [None, np.array([[2.0]])])
def test_small_and_large_counts_side_by_side(size):
    means = np.array([0.5, 40, 3000])
    counts = draw_counts(np.tile(means, (20_000, 1)), np.random.default_rng(1), size)
    np.testing.assert_allclose(counts.mean(0), means, rtol=0.04)
    np.testing.assert_allclose(counts.var(0), means + (size is not None) * means**2 / 2, rtol=0.08)
