import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mcmcfit as mf
from mcmcfit import distributions as d

S, W = np.array([[2, 0.5], [0.5, 1]]), np.array([[3, -0.4], [-0.4, 1.5]])


@pytest.mark.parametrize(
    ("density", "arguments", "expected", "outside"),
    [
        (d.ddirichlet, ([0.2, 0.3, 0.5], [1.5, 2, 4]), 5.901778244911, [0.5, 0.6, -0.1]),
        (d.dinvgamma, (0.7, 3, 2), 0.956811649606, -1),
        (d.dwish, (W, 4, S), 0.00434800892127, -W),
        (d.diwish, (W, 4, S), 0.000342298546404, [[1, 2], [2, 1]]),
        (d.dnoncenhypergeom, (3, 6, 8, 5, 2.5), 0.429354343073, 6),
    ],
)
def test_densities_match_mcmcpack(density, arguments, expected, outside):
    assert density(*arguments) == pytest.approx(expected, rel=1e-9)
    assert density(*arguments, log=True) == pytest.approx(np.log(expected), rel=1e-9)
    assert density(outside, *arguments[1:]) == 0


def test_where_mcmcpack_gives_nan():
    assert d.ddirichlet([[0, 0.5, 0.5]], [1, 1, 1]) == pytest.approx([2])
    assert d.rdirichlet(1000, [0.001] * 3, seed=1).sum(1) == pytest.approx(1)
    assert np.isfinite(d.dwish(200 * np.eye(3), 200, np.eye(3), log=True))
    fit = mf.multinomial_dirichlet([0, 0, 0], 0.001, seed=1)
    assert fit.draws.sum(2) == pytest.approx(1)


def test_draws_have_the_stated_means():
    rng, table = np.random.default_rng(1), d.dnoncenhypergeom(None, 6, 3, 5, 2.5)
    assert list(table.index) == [2, 3, 4, 5] and table.sum() == pytest.approx(1)
    for draws, mean in [
        (d.rdirichlet(2000, [1, 3], rng), [0.25, 0.75]),
        (d.rinvgamma(2000, 5, 2, rng), 0.5),
        (np.array([d.rwish(4, S, rng) for _ in range(500)]), 4 * S),
        (np.array([d.riwish(9, S, rng) for _ in range(500)]), S / 6),
        (d.rnoncenhypergeom(2000, 6, 3, 5, 2.5, rng), table @ table.index),
    ]:
        assert (abs(draws.mean(0) - mean) < 4.5 * draws.std(0) / len(draws) ** 0.5).all()


@given(st.integers(1, 30))
def test_xpnd_undoes_vech(size):
    packed = np.arange(size * (size + 1)).reshape(2, -1)
    assert np.array_equal(mf.vech(mf.xpnd(packed)), packed)


def test_vech_goes_down_the_columns():
    assert mf.vech(np.arange(1, 10).reshape(3, 3).T).tolist() == [1, 2, 3, 5, 6, 9]
    assert mf.xpnd(range(1, 7)).tolist() == [[1, 2, 3], [2, 4, 5], [3, 5, 6]]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (d.ddirichlet, ([0.5, 0.5], [1, 1, 1]), "one column for each"),
        (d.rinvgamma, (5, -1), "shape must be above 0"),
        (d.rwish, (1, S), "v must be above 1"),
        (d.riwish, (4, -S), "positive definite"),
        (d.dwish, (np.eye(3), 4, S), "W has shape"),
        (d.rnoncenhypergeom, (1, 2, 2, 5, 1), "cannot exceed"),
        (mf.xpnd, ([1, 2],), "lower triangle"),
        (mf.vech, ([1, 2],), "square"),
        (mf.binomial_beta, (5, 3), "exceed"),
        (mf.binomial_beta, ([1, 2, 3], [4, 5]), "one for each"),
        (mf.poisson_gamma, ([1.5], 1, 1), "counts"),
        (mf.poisson_gamma, ([], 1, 1), "vector"),
        (mf.normal_normal, ([1, np.nan], 1, 0, 1), "finite"),
        (mf.normal_normal, ([1], 0, 0, 1), "sigma2"),
        (mf.multinomial_dirichlet, ([1, 2], [1, 1, 1]), "alpha0"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        function(*arguments)


@pytest.mark.parametrize("psi", [1e-3, 1, 7])
def test_fishers_log_chances_hold_in_tails_that_underflow(psi):
    k = np.arange(500, 3001)
    exact = stats.hypergeom.logpmf(k, 7000, 3000, 4500) + k * np.log(psi)
    logs = d.dnoncenhypergeom(None, 3000, 4000, 4500, psi, log=True)
    assert logs.to_numpy() == pytest.approx(exact - np.logaddexp.reduce(exact), abs=1e-7)
