import math

import numpy as np
import pytest

import mcmcfit as mf
from generic import posteriors
from generic.posteriors import normal, two_hills
from mcmcfit._engine.mixture import Mixture
from mcmcfit._engine.pilot import pilot
from mcmcfit.generic._problem import pose
from mcmcfit.generic.tempering import _ladder
from reference import assert_moments


def share_within_error(indicator, expected):
    mcse = mf.Chain(indicator[:, :, None]).summary()["mcse"].item()
    return abs(indicator.mean() - expected) < 4.5 * mcse < 0.08


@pytest.mark.parametrize(("dim", "at"), [(1, 100), (2, 30), (5, 10), (10, 6)])
def test_recovers_the_weights_of_unequal_modes(dim, at):
    fit = mf.tempering(two_hills, np.zeros(dim), args=(0.25, at), vectorized=True, seed=1)
    assert share_within_error(fit["theta[1]"] > at / 2, 0.25)
    rates = fit.ladder["swap_rate"].dropna()
    assert rates.min() > 0.3 and np.ptp(rates) < 0.15
    assert fit.ladder["power"].is_monotonic_decreasing


def test_the_ladder_alone_weighs_modes_that_it_was_not_told_of():
    problem, rng = pose(two_hills, [0, 0], None, (), True), np.random.default_rng(2)
    reference = Mixture(np.ones(1), np.zeros((1, 2)), 10 * np.eye(2)[None], 3)
    ladder = _ladder(problem, np.linspace(1, 0, 10), reference, np.eye(2))
    draws = pilot(ladder, {"position": np.zeros(2)}, rng, 2000, 50_000)
    assert share_within_error(draws[None, :, 0] > 5, 0.25)


@pytest.mark.parametrize(
    ("dim", "sd", "brim"), [(2, 0.001, 0.05), (5, 0.02, 0.5), (9, 0.03, 1e-11)]
)
def test_finds_the_spike_of_a_witchs_hat(dim, sd, brim):
    def hat(p):
        spike = math.log1p(-brim) + normal((p - 0.4) / sd) - dim * math.log(sd * math.tau**0.5)
        return np.where(((p > 0) & (p < 1)).all(1), np.logaddexp(math.log(brim), spike), -np.inf)

    fit = mf.tempering(hat, np.full(dim, 0.9), vectorized=True, seed=3)
    variance = (1 - brim) * sd**2 + brim / 12 + brim * (1 - brim) * 0.1**2
    assert_moments(fit, dict.fromkeys(fit.names, (0.4 + 0.1 * brim, variance**0.5)))


def test_murrays_correlation():
    fit = mf.tempering(posteriors.murray, 0.8, names=["rho"], rungs=3, seed=4)
    assert_moments(fit, {"rho": (0, posteriors.MURRAY_SQUARE**0.5)})
    assert len(fit.ladder) == 3


@pytest.mark.parametrize("rungs", [1, 65, 2.5])
def test_refuses_a_bad_ladder(rungs):
    with pytest.raises(mf.InputError, match="rungs"):
        mf.tempering(normal, 0, rungs=rungs)
