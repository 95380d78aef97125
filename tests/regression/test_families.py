"""Each kernel against its family, and each family against SciPy."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import mcmcfit as mf
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior


def frame(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, z, e = rng.normal(size=(3, rows))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "y": 1 + x + e,
            "k": rng.poisson(np.exp(1 + x + e)),
            "o": np.digitize(x + e, [-1, 0, 1]),
            "many": (x + e).argsort().argsort() * 9 // rows,
            "shift": rng.normal(0, 0.2, rows),
            "w": rng.choice([0, 1, 1, 1, 2.5], rows),
        }
    )


def choices(d, **run):
    available = {0: (d.o == 0) | (d.z > -0.5), 2: (d.o == 2) | (d.z < 0.5)}
    variables = {"v": {0: "z", 1: 0, 2: d.z**2, 3: "shift"}}
    return mf.mnl("o ~ x", d, choice_vars=variables, available=available, **run)


CALLS = {
    "oprobit": lambda d, **run: mf.oprobit("o ~ x + z", d, **run),
    "oprobit with many": lambda d, **run: mf.oprobit("many ~ x", d, **run),
    "mnl": choices,
    "negbin": lambda d, **run: mf.negbin("k ~ x + z", d, **run),
    "quantreg": lambda d, **run: mf.quantreg("y ~ x + z", d, tau=0.8, adjust=False, **run),
    "tregress": lambda d, **run: mf.tregress("y ~ x + z", d, df=None, **run),
}


def quick(model, data, **arguments):
    with warnings.catch_warnings(action="ignore", category=mf.ConvergenceWarning):
        return CALLS[model](data, chains=1, mcmc=20, seed=0, **arguments)


def posterior_of(fit):
    blueprint = fit._run.recipe.kernel
    while blueprint.part is not Posterior:
        blueprint = next(a for a in blueprint.arguments.values() if isinstance(a, Blueprint))
    return blueprint.build()


@pytest.mark.parametrize("model", CALLS)
@settings(max_examples=12)
@given(rows=st.integers(100, 700), reach=st.sampled_from([0.05, 1, 8]), weighted=st.booleans())
def test_kernel_and_family_give_the_same_likelihood(model, rows, reach, weighted):
    fit = quick(model, frame(rows, rows), offset="shift", weights="w" if weighted else None)
    likelihood, family = posterior_of(fit).likelihood, fit._details["family"]
    points = reach * np.random.default_rng(rows).normal(size=(5, likelihood.dim))
    points[:, 2:] = points[:, 2:].clip(-0.9 if len(likelihood.walls()) else -2, 2)
    parameters = likelihood.parameters(points)
    logs = family.log_density(family.link(parameters, fit._rows), parameters, fit._rows)
    expected = logs @ fit._rows.weights
    assert np.ptp(likelihood.log_density(points) - expected) < 1e-8 * abs(expected).max()
    np.testing.assert_allclose(likelihood.point_of(parameters[0]), points[0], atol=1e-7)


@pytest.mark.parametrize("model", [model for model in CALLS if model != "quantreg"])
def test_gradient_and_force_follow_the_density(model):
    target = posterior_of(quick(model, frame(600), offset="shift", weights="w", prior="weak"))
    point, steps = np.linspace(-0.3, 0.4, target.dim), 1e-5 * np.eye(target.dim)
    slopes = (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5
    np.testing.assert_allclose(target.gradient_at(point), slopes, rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(target.gradient_at(point, True), slopes, rtol=1e-3, atol=0.03)


def test_families_match_scipy():
    d = frame(50)

    def check(model, log_density):
        fit = quick(model, d)
        p = fit.draws[0, 0]
        expected = log_density(p[0] + p[1] * d.x + p[2] * d.z, *p[3:])
        np.testing.assert_allclose(fit.log_likelihood()[0, 0], expected, rtol=1e-9)

    def ordered(eta, *free):
        cuts = np.array([-np.inf, 0, *free, np.inf])
        return np.log(special.ndtr(cuts[d.o + 1] - eta) - special.ndtr(cuts[d.o] - eta))

    check("oprobit", ordered)
    check("negbin", lambda eta, rho: stats.nbinom.logpmf(d.k, rho, rho / (rho + np.exp(eta))))
    check("tregress", lambda eta, variance, df: stats.t.logpdf(d.y, df, eta, variance**0.5))
    check("quantreg", lambda eta, s: stats.laplace_asymmetric.logpdf(d.y, 2, eta, s / 0.4))


@pytest.mark.parametrize("model", CALLS)
def test_simulated_responses_follow_the_family(model):
    fit = quick(model, frame(60))
    family, rows, rng = fit._details["family"], fit._rows, np.random.default_rng(0)
    parameters = np.repeat(fit.draws[0, :1], 4000, axis=0)
    eta = family.link(parameters, rows)
    draws, mean = family.simulate(eta, parameters, rows, rng), family.mean(eta, parameters, rows)[0]
    if family.categories:
        np.testing.assert_allclose(
            mean[np.arange(60), rows.y.astype(int)], np.exp(fit.log_likelihood()[0, 0])
        )
        shares = (draws[..., None] == np.arange(len(family.categories))).mean(0)
        assert abs(shares - mean).max() < 0.04
        assert (shares[mean == 0] == 0).all()
    elif model == "negbin":
        variance = mean + mean**2 / parameters[0, -1]
        assert ((draws - mean) ** 2 / variance).mean() == pytest.approx(1, abs=0.03)
    else:
        assert (draws < mean).mean() == pytest.approx(
            0.8 if model == "quantreg" else 0.5, abs=0.005
        )
