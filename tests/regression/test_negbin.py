import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mcmcfit as mf
from reference import assert_moments, assert_quantiles, grid_moments


def test_matches_a_long_run_of_mcmcpack():
    fit = mf.negbin("Days ~ Eth + Sex + Age + Lrn", mf.datasets.load("quine"), B0=0.01, seed=1)
    expected = {
        "Intercept": (2.916, 0.2358),
        "Eth[T.N]": (-0.5613, 0.1596),
        "Age[T.F1]": (-0.4535, 0.2424),
    }
    assert_moments(fit, expected, 800)
    assert_moments(fit, {"rho": (1.24872, 0.15884)}, 28_000)


@pytest.mark.parametrize(("mean", "rho"), [(0.7, 0.4), (4000, 3), (1e9, 0.5)])
def test_counts_of_any_size_match_quadrature(mean, rho):
    rng = np.random.default_rng(0)
    y = rng.poisson(rng.gamma(rho, mean / rho, 80))

    def log_density(eta, log_rho):
        size = np.exp(log_rho)
        rows = stats.nbinom.logpmf(y[:, None, None], size, special.expit(log_rho - eta))
        return rows.sum(0) + stats.betaprime.logpdf(size, 3, 1.5, scale=2) + log_rho

    steps = np.linspace(-1, 1, 90)
    expected = grid_moments(log_density, np.log(mean) + 1.5 * steps, np.log(rho) + 1 + 4 * steps)
    fit = mf.negbin("y ~ 1", pd.DataFrame({"y": y}), e=3, f=1.5, g=2, seed=1)
    logged = fit.derive(log_rho=lambda draws: np.log(draws["rho"]))
    assert_moments(logged, dict(zip(["Intercept", "log_rho"], expected, strict=True)))


@pytest.mark.parametrize("mean", [5000, 1e7, 1e9])
def test_large_poisson_counts(d, mean):
    d = d.assign(k=np.random.default_rng(0).poisson(mean * np.exp(d.x)))
    fit = mf.negbin("k ~ x", d, seed=1)
    assert abs(fit["x"].mean() - 1) < 4 * fit["x"].std() < 1 / mean**0.5
    assert np.median(fit["rho"]) > mean


def test_rho_keeps_its_prior_where_the_data_say_nothing():
    prior = stats.gamma(3, scale=2)
    fit = mf.negbin("y ~ 1", pd.DataFrame({"y": [0]}), b0=-20, B0=1, prior={"rho": prior}, seed=1)
    assert_quantiles(fit, {"rho": prior.ppf([0.025, 0.5, 0.975])})


def test_refusals(d):
    with pytest.raises(mf.InputError, match="Separation: 'q'"):
        mf.negbin("k ~ x + q", d.assign(q=1 * ((d.k == 0) & (d.z > 0))))
    with pytest.raises(mf.InputError, match="counts"):
        mf.negbin("I(k + 0.5) ~ x", d)
    with pytest.raises(mf.InputError, match="g must be above 0"):
        mf.negbin("k ~ x", d, g=0)
    with pytest.raises(mf.InputError, match="drop one"):
        mf.negbin("k ~ x", d, g=5, prior={"rho": stats.expon()})
    with pytest.raises(mf.InputError, match="too few to estimate rho"):
        mf.negbin("k ~ x + z + t", d.assign(k=5 * (d.index == 3)))
