"""The exchange algorithm on the user's own model."""

import numpy as np
import pytest
from scipy import special, stats

import mcmcfit as mf
from reference import assert_moments, grid_moments

COUNTS = np.array([2, 0, 3, 1, 4, 2])


def poisson(theta, rng):
    return rng.poisson(np.exp(theta[0]), len(COUNTS))


@pytest.mark.parametrize("first", [0.5, -6, 7])
def test_a_conjugate_posterior_from_near_and_far(first):
    def prior(theta):
        return 2 * theta[0] - 1.5 * np.exp(theta[0])

    fit = mf.exchange(np.sum, poisson, COUNTS, first, prior=prior, names="log_rate", seed=1)
    expected = special.digamma(14) - np.log(7.5), special.polygamma(1, 14) ** 0.5
    assert_moments(fit, {"log_rate": expected})


@pytest.mark.parametrize("as_function", [False, True])
def test_a_prior_far_narrower_than_the_likelihood(as_function):
    def box(theta):
        return 0.0 if 0 < theta[0] < 0.001 else -np.inf

    prior = box if as_function else stats.uniform(0, 0.001)
    fit = mf.exchange(np.sum, poisson, COUNTS, 0.0002, prior=prior, seed=2)
    grid = (np.arange(500) + 0.5) * 2e-6
    assert_moments(fit, {"theta[1]": grid_moments(lambda t: 12 * t - 6 * np.exp(t), grid)[0]})


def test_two_badly_scaled_parameters_never_leave_the_support():
    y = np.random.default_rng(3).normal(300, 100, 20)

    def simulate(theta, rng):
        assert theta[1] < 0
        return rng.normal(-theta[0] / theta[1] / 2, (-2 * theta[1]) ** -0.5, len(y))

    def log_density(a, b):
        return a * y.sum() + b * (y @ y) + len(y) * (a * a / (4 * b) + np.log(-b) / 2)

    fit = mf.exchange(
        lambda data: [data.sum(), data @ data],
        simulate,
        y,
        [0, -1e-3],
        prior={"b": stats.uniform(-1, 1)},
        names=["a", "b"],
        seed=3,
    )
    expected = grid_moments(log_density, np.linspace(0, 0.15, 600), np.linspace(-3e-4, -1e-7, 600))
    assert_moments(fit, dict(zip("ab", expected, strict=True)))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"statistics": lambda data: data}, "must return 1 finite"),
        ({"simulate": lambda theta, rng: [np.nan]}, r"simulated at theta=\[0.5\]"),
        ({"simulate": 3}, "must be functions"),
        ({"prior": None}, "prior must be"),
        ({"prior": stats.uniform(1, 1)}, "0 at theta_init"),
        ({"names": ["a", "b"]}, "2 names"),
    ],
)
def test_refusals(changes, words):
    arguments = {"statistics": np.sum, "simulate": poisson, "prior": stats.norm(0, 2)} | changes
    with pytest.raises(mf.InputError, match=words):
        mf.exchange(observed=COUNTS, theta_init=0.5, **arguments)
