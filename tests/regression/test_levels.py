"""Factors with small or separated levels, and separation under priors that are very wide."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mcmcfit as mf
from mcmcfit.models.regression import _fitting, _levels
from reference import assert_moments
from regression.comparing import assert_same_posterior


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    x, level, e = rng.normal(size=150), np.arange(150) % 25, rng.normal(size=150)
    eta = 0.5 * x + rng.normal(size=25)[level]
    counts = rng.poisson(np.exp(eta + e / 2))
    columns = {
        "b": eta + e > 0,
        "k": counts,
        "o": np.digitize(eta + e, [-1, 0, 1]),
    }
    columns["y"] = (eta + e).clip(0, 2)
    return pd.DataFrame(columns).assign(x=x, g=pd.Categorical(level), w=1 + np.arange(150) % 2 / 2)


def test_cells_of_a_poisson_table_have_their_exact_posteriors():
    counts = np.arange(30) % 5 + 1
    fit = mf.poisson("k ~ 0 + C(g)", {"k": counts, "g": np.arange(30)}, seed=1)
    assert "level by level" in fit.info["sampler"]
    exact = zip(special.digamma(counts), special.polygamma(1, counts) ** 0.5, strict=True)
    assert_moments(fit, dict(zip(fit.names, exact, strict=True)))


@pytest.mark.parametrize(
    ("model", "formula", "arguments"),
    [
        (mf.probit, "b ~ g + x", {"prior": "weak", "weights": "w", "start": {"g[T.3]": 9}}),
        (mf.negbin, "k ~ x + g", {"B0": 0.3, "prior": {"x": stats.uniform(0.5, 1)}}),
        (mf.tobit, "y ~ x + g", {"B0": 0.1, "above": 2, "weights": "w"}),
        (mf.oprobit, "o ~ x + g + offset(w)", {"B0": 0.03, "b0": -0.5}),
    ],
)
def test_agrees_with_the_general_samplers(panel, model, formula, arguments, monkeypatch):
    monkeypatch.setattr(_levels, "ROUGH", 1)
    monkeypatch.setattr(_fitting, "MOST_INEFFICIENCY", 0)
    fit = model(formula, panel, seed=1, **arguments)
    assert "level by level" in fit.info["sampler"]
    monkeypatch.setattr(_fitting, "split_off_levels", lambda *arguments: None)
    assert_same_posterior(fit, model(formula, panel, seed=2, **arguments))


@pytest.mark.parametrize("sd", [1e3, 1e6])
def test_a_separated_dummy_is_half_normal_under_a_wide_prior(d, sd):
    fit = mf.logit("b ~ x + q", d.assign(q=1 * (d.b & (d.z > 1))), B0=sd**-2, seed=1)
    assert_moments(fit, {"q": (stats.halfnorm.mean(0, sd), stats.halfnorm.std(0, sd))})


@pytest.mark.parametrize("model", [mf.logit, mf.probit, mf.mnl])
def test_complete_separation_leaves_a_wedge_of_the_prior(model):
    x = np.linspace(-1, 1, 40)
    fit = model("y ~ x", {"x": x, "y": x > 0.3}, B0=1e-10, seed=1)
    assert "bouncy" in fit.info["sampler"]
    edges = np.arctan([x[x < 0.3].max(), x[x > 0.3].min()])
    radius = stats.rayleigh.mean(0, 1e5), stats.rayleigh.std(0, 1e5)
    derived = fit.derive(
        radius=lambda draws: np.hypot(*(draws[name] for name in fit.names)),
        angle=lambda draws: np.arctan(-draws[fit.names[0]] / draws[fit.names[1]]),
    )
    assert_moments(derived, {"radius": radius, "angle": (edges.mean(), np.ptp(edges) / 12**0.5)})


def test_a_level_with_a_slope_of_its_own_still_mixes():
    rng, shares = np.random.default_rng(1), 1 / np.arange(1, 21)
    levels = pd.Categorical(rng.choice(20, 600, p=shares / shares.sum()))
    d = pd.DataFrame({"x": rng.normal(size=600), "f": levels, "y": rng.random(600) < 0.1})
    assert mf.logit("y ~ x * f", d, prior="weak", seed=1, mcmc=2000).info["converged"]
