"""The inline vector maths, linear algebra and variates, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mcmcfit._kernels import probes
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture

SIZES = np.geomspace(1e-12, 1e6, 4001)
LINE = np.concatenate([-SIZES, [0], SIZES, np.linspace(-40, 40, 8001)])
PRECISIONS = pytest.mark.parametrize("dtype, error", [(np.float64, 5e-14), (np.float32, 1e-4)])


@PRECISIONS
def test_exp(dtype, error):
    limit = 700 if dtype is np.float64 else 80
    x = np.linspace(-limit, limit, 20001).astype(dtype)
    np.testing.assert_allclose(probes.elementary(x)[0], np.exp(x.astype(float)), rtol=error)
    low, high, unknown = probes.elementary(np.array([-np.inf, np.inf, np.nan], dtype))[0]
    assert 0 < low < 1e-34 and 1e34 < high < np.inf and np.isnan(unknown)


@PRECISIONS
def test_log_and_log1p(dtype, error):
    x = np.concatenate([np.geomspace(1e-37, 1e37, 9001), np.linspace(0.5, 2, 999)]).astype(dtype)
    values = probes.elementary(x)
    np.testing.assert_allclose(values[1], np.log(x.astype(float)), rtol=error)
    np.testing.assert_allclose(values[2], np.log1p(x.astype(float)), rtol=error)


def test_log_phi_far_into_both_tails():
    ours = probes.elementary(LINE)[4]
    np.testing.assert_allclose(ours, special.log_ndtr(LINE), rtol=5e-14, atol=2e-14)


@PRECISIONS
def test_slope_of_log_phi(dtype, error):
    x = LINE.astype(dtype)
    exact = np.sqrt(2 / np.pi) / special.erfcx(-x.astype(float) / np.sqrt(2))
    np.testing.assert_allclose(probes.elementary(x)[3], exact, rtol=2 * error, atol=error / 10)


@given(st.integers(1, 70), st.integers(0, 2**32 - 1))
def test_cholesky_solve(size, seed):
    rng = np.random.default_rng(seed)
    root, vector = rng.normal(size=(size, 2 * size + 3)), rng.normal(size=size)
    expected = np.linalg.solve(root @ root.T, vector)
    np.testing.assert_allclose(probes.solved(root @ root.T, vector), expected, atol=1e-11)
    assert probes.solved(-root @ root.T, vector) is None


def test_normals_in_bulk_are_box_and_mullers_to_rounding():
    words = np.random.SFC64(1).random_raw(2**17).reshape(2, -1)
    size, turn = (words & np.uint64(2**52 - 1)) / 2**52
    angle = np.pi * (turn - 0.5 + (words[1] >> np.uint64(63)))
    exact = np.sqrt(-2 * np.log1p(-size)) * np.array([np.cos(angle), np.sin(angle)])
    draws = probes.normals(np.random.SFC64(1), 1, 2**17)
    np.testing.assert_allclose(draws[0], exact.ravel(), rtol=0, atol=1e-13)


@pytest.mark.parametrize("count", [3, 16, 37])
def test_normals_in_bulk_are_normal_and_independent(count):
    draws = probes.normals(np.random.SFC64(0), 50_000, count)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-4
    assert stats.kstest((draws**2).sum(1), stats.chi2(count).cdf).pvalue > 1e-4
    correlations = np.corrcoef(np.hstack([np.sign(draws), abs(draws)]).T) - np.eye(2 * count)
    assert abs(correlations).max() < 5.5 / np.sqrt(len(draws))


@pytest.mark.parametrize("bound", [-3, -0.1, 0, 1.5, 10, 40])
def test_truncated_normal(bound):
    draws = probes.normals_above(np.random.SFC64(0), bound, 20000)
    assert stats.kstest(draws, stats.truncnorm(bound, np.inf).cdf).pvalue > 1e-4


def test_truncated_normal_ends_on_any_bound():
    for bound in (1e200, np.inf, np.nan):
        assert not (probes.normals_above(np.random.SFC64(0), bound, 3) < bound).any()


@pytest.mark.parametrize("components", [1, 3])
def test_student_mixture(components):
    rng = np.random.default_rng(components)
    shares, centres = rng.dirichlet(np.full(components, 5)), rng.normal(0, 3, (components, 5))
    roots = np.tril(rng.normal(0, 0.3, (components, 5, 5)), -1) + np.eye(5) * rng.uniform(1, 2, 5)
    mixture = Blueprint(StudentMixture, shares=shares, centres=centres, roots=roots, df=6).build()
    points, densities = mixture.sample(rng, 20000)
    parts = [stats.multivariate_t(c, r @ r.T, 6) for c, r in zip(centres, roots, strict=True)]
    exact = np.log(shares @ [part.pdf(points) for part in parts])
    np.testing.assert_allclose(densities, exact, atol=1e-10)
    np.testing.assert_allclose(mixture.log_density(points[:99]), exact[:99], atol=1e-10)
    sds = np.linalg.norm(roots[:, -1], axis=1)
    shares_under = stats.t.cdf(points[:, -1:], 6, centres[:, -1], sds) @ shares
    assert stats.kstest(shares_under, "uniform").pvalue > 1e-4
