"""find_modes, laplace, quadrature and importance."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import mcmcfit as mf
from generic import posteriors
from generic.posteriors import LINKAGE, linkage, murray, normal, two_hills
from mcmcfit.generic.importance import pareto_k
from reference import assert_moments

both_counts = pytest.mark.parametrize("counts", LINKAGE)
Y = np.array([2.1, 0.4, 3.3, 1.9, 2.8, 1.2, 2.2, 4.0, 0.9, 2.5, 1.7, 3.1])


def linkage_log_evidence(counts):
    peak = linkage([LINKAGE[counts][2]], counts)
    return peak + math.log(integrate.quad(lambda t: math.exp(linkage([t], counts) - peak), 0, 1)[0])


def normal_sample(theta):
    """Flat on the mean and on the log variance."""
    mean, variance = theta
    if variance <= 0:
        return -np.inf
    return -(len(Y) / 2 + 1) * math.log(variance) - ((Y - mean) ** 2).sum() / (2 * variance)


@both_counts
def test_linkage_by_quadrature(counts):
    fit = mf.quadrature(linkage, 0.5, args=(counts,), names=["t"])
    mean, sd, _ = LINKAGE[counts]
    assert (fit.mean["t"], fit.sd["t"]) == pytest.approx((mean, sd), abs=1e-6)
    assert fit.log_evidence == pytest.approx(linkage_log_evidence(counts), abs=1e-5)
    assert fit.expect(lambda t: [t[0], t[0] ** 2]) == pytest.approx([mean, mean**2 + sd**2], 1e-5)


@both_counts
def test_linkage_by_laplace(counts):
    fit = mf.laplace(linkage, 0.5, args=(counts,), names=["t"])
    mean, sd, mode = LINKAGE[counts]
    assert fit.mode["t"] == pytest.approx(mode, abs=1e-6)
    # The ratio form's error is of second order, and the mode's of first.
    assert abs(fit.mean["t"] - mean) < 0.06 * abs(mode - mean)
    assert fit.sd["t"] == pytest.approx(sd, rel=0.015)
    assert fit.expect(lambda t: t[0]) == fit.mean["t"]
    assert fit.log_evidence == pytest.approx(linkage_log_evidence(counts), abs=0.02)


@both_counts
def test_linkage_by_importance(counts):
    fit = mf.importance(linkage, 0.5, args=(counts,), names=["t"], seed=1)
    mean, sd, _ = LINKAGE[counts]
    assert_moments(fit, {"t": (mean, sd)})
    assert abs(fit.expect(lambda t: t[0]) - mean) < 4.5 * sd / fit.weight_ess**0.5
    assert abs(fit.log_evidence - linkage_log_evidence(counts)) < 4.5 * fit.log_evidence_se
    assert fit.pareto_k < 0.5 and fit.weight_ess > len(fit.points) / 2


@pytest.mark.parametrize(("method", "error"), [(mf.laplace, 2e-3), (mf.quadrature, 1e-4)])
def test_marginals_of_a_normal_sample_are_t_and_inverse_gamma(method, error):
    fit, n = method(normal_sample, {"mean": 0, "variance": 1}), len(Y)
    exact = {
        "mean": stats.t(n - 1, Y.mean(), Y.std(ddof=1) / n**0.5),
        "variance": stats.invgamma((n - 1) / 2, scale=n * Y.var() / 2),
    }
    for name, distribution in exact.items():
        for density in (fit.marginal(name), fit.marginal(name, [-1, 0.8, 2, 3])):
            expected = distribution.pdf(density.index)
            assert density.to_numpy() == pytest.approx(expected, abs=10 * error)


@settings(max_examples=8)
@given(st.integers(1, 4), st.integers(0, 1000))
def test_a_normal_is_exact_in_any_units(dim, seed):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-6, 7, dim)
    root = units[:, None] * (np.tril(rng.normal(size=(dim, dim)), -1) + np.eye(dim))
    centre, inverse, sds = (
        units * rng.normal(0, 20, dim),
        np.linalg.inv(root),
        (root**2).sum(1) ** 0.5,
    )
    for method in (mf.laplace, mf.quadrature):
        fit = method(lambda x: normal((x - centre) @ inverse.T), 0 * centre, vectorized=True)
        assert (fit.mean - centre).to_numpy() / sds == pytest.approx(0, abs=0.005)
        assert fit.sd.to_numpy() / sds == pytest.approx(1, abs=0.01)
        assert fit.covariance.to_numpy() / np.outer(sds, sds) == pytest.approx(
            root @ root.T / np.outer(sds, sds), abs=1e-4
        )
        assert fit.log_evidence == pytest.approx(np.log(units * (2 * np.pi) ** 0.5).sum(), abs=1e-4)


def test_quadrature_in_six_dimensions():
    fit = mf.quadrature(lambda x: (20 * x - np.exp(x)).sum(1), np.zeros(6), vectorized=True)
    exact = stats.loggamma(20)
    assert fit.summary().to_numpy() == pytest.approx(
        np.tile([exact.mean(), exact.std()], (6, 1)), 1e-3
    )


def test_murrays_modes():
    modes = mf.find_modes(murray, [[0.0], [2.0]], names=["rho"])
    assert sorted(modes.points["rho"]) == pytest.approx(posteriors.MURRAY_MODE * np.array([-1, 1]))
    assert modes.masses == pytest.approx([0.5, 0.5], abs=1e-4)
    fit = mf.quadrature(murray, 0.3, names=["rho"])
    assert fit.expect(lambda rho: rho[0] ** 2) == pytest.approx(posteriors.MURRAY_SQUARE, abs=1e-5)
    expected = [0.94007959, 0.29627839]
    assert fit.marginal("rho", [-posteriors.MURRAY_MODE, 0]).tolist() == pytest.approx(
        expected, 1e-4
    )


def test_modes_come_with_their_mass_and_curvature():
    starts = pd.DataFrame([[1, 1], [7, 9], [-2, 0]], columns=["a", "b"])
    near, far = mf.find_modes(two_hills, starts, search=False)
    assert (near.mass, far.mass) == pytest.approx((0.75, 0.25), abs=1e-4)
    assert far.point.to_dict() == pytest.approx({"a": 8, "b": 8})
    assert far.covariance.to_numpy() == pytest.approx(0.16 * np.eye(2), abs=1e-4)
    assert len(mf.find_modes(two_hills, [[1, 1]], search=False)) == 1
    assert "2 modes" in repr(mf.find_modes(two_hills, [[1, 1]]))


@pytest.mark.parametrize("method", [mf.laplace, mf.quadrature])
def test_every_mode_counts(method):
    fit = method(two_hills, [0, 0])
    assert fit.log_evidence == pytest.approx(0, abs=1e-4)
    assert fit.mean.tolist() == pytest.approx([2, 2], abs=1e-3)
    expected = [0.75 * stats.norm.pdf(0), 0.25 * stats.norm.pdf(0) / 0.4]
    assert fit.marginal("theta[2]", [0, 8]).tolist() == pytest.approx(expected, rel=0.01)


def ordered(p):
    return normal(p - [1, -1]) if p[0] <= p[1] else -np.inf


def test_a_mode_on_a_slanted_edge():
    (mode,) = mf.find_modes(ordered, [[2, 5], [-6, -3]])
    assert mode.point.tolist() == pytest.approx([0, 0], abs=1e-3) and not mode.regular
    with pytest.raises(mf.InputError, match="on an edge"):
        mf.laplace(ordered, [2, 5])
    with pytest.warns(mf.ConvergenceWarning, match="slanted edge"):
        mf.quadrature(ordered, [2, 5], max_points=100)


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_recovers_a_tail_index(shape):
    weights = stats.genpareto(shape).rvs(100_000, random_state=1)
    assert pareto_k(weights) == pytest.approx(shape, abs=4.5 * (1 + shape) / 948**0.5)


def test_importance_warns_of_weights_that_it_cannot_even_out():
    with pytest.warns(mf.ConvergenceWarning) as caught:
        mf.importance(
            lambda x: -np.log1p(x**2).sum(1), np.ones(12), vectorized=True, mcmc=20, seed=1
        )
    assert "heavy-tailed" in str(caught[0].message)


@pytest.mark.parametrize("method", [mf.laplace, mf.quadrature, mf.importance, mf.tempering])
def test_faults_in_the_function_come_out(method):
    with pytest.raises(ValueError, match="math domain") as caught:
        method(lambda p: normal(p) + 0 * math.log(1.5 - p[0]), 0)
    assert "at the point" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mf.quadrature(normal, np.zeros(9)), "at most 8"),
        (lambda: mf.find_modes(normal, [1, 2]), r"\[\[a\], \[b\]\]"),
        (lambda: mf.find_modes(linkage, [[2], [3]]), "-inf at every start"),
        (lambda: mf.laplace(normal, 0).marginal("x"), "no parameter 'x'"),
        (lambda: mf.laplace(normal, 0).expect(lambda t: t[0] > 1), "constant"),
        (lambda: mf.importance(normal, 0, size=1e12), "at most"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mf.InputError, match=message):
        call()


def test_laplace_moments_of_many_skewed_parameters():
    """Mixed log-gamma variates, so many that only bands of each tilted Hessian are measured."""
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(50, 50)))[0] + 1.5 * np.eye(50)
    shapes, back = np.linspace(6, 12, 50), np.linalg.inv(turn)

    def density(p):
        return p @ back.T @ shapes - np.exp(p @ back.T).sum(1)

    fit = mf.laplace(density, np.zeros(50), vectorized=True)
    sds = np.sqrt(turn**2 @ scipy.special.polygamma(1, shapes))
    # With whole Hessians, the ratio form is itself off by 0.020 sds in a mean and 1.3% in an sd.
    assert abs((fit.mean - turn @ scipy.special.digamma(shapes)) / sds).max() < 0.025
    assert abs(fit.sd / sds - 1).max() < 0.015
    assert abs(np.sqrt(np.diag(fit.covariance)) / sds - 1).max() > 0.03
