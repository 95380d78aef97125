"""Many rows: exact subsampling, and what takes its place where events are rare."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import mcmcfit as mf
from mcmcfit._engine.modes import Mode
from mcmcfit._engine.proposal import student
from mcmcfit._kernels.bent import Guarded
from mcmcfit.models.regression import _fitting, _tall
from reference import assert_moments, grid_moments
from regression import small_models as small
from regression.comparing import assert_same_posterior

RESPOND = {
    mf.logit: lambda eta, rng: 1.0 * (rng.random(len(eta)) < special.expit(eta)),
    mf.probit: lambda eta, rng: 1.0 * (rng.random(len(eta)) < special.ndtr(eta)),
    mf.poisson: lambda eta, rng: 1.0 * rng.poisson(np.exp(eta)),
    mf.negbin: lambda eta, rng: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))),
    mf.tregress: lambda eta, rng: eta + rng.standard_t(3, len(eta)),
    mf.oprobit: lambda eta, rng: np.digitize(rng.normal(eta), [-1, -0.5, 0.5]),
    mf.mnl: lambda eta, rng: rng.gumbel(np.outer(eta, [0, 1, -1])).argmax(1),
}
BOUNDED = [small.Logit, small.Probit, small.Poisson, small.Tobit, small.StraightOprobit, small.Mnl]
BOUNDED += [small.Negbin, small.FixedTregress, small.Tregress]


@pytest.mark.parametrize("model", BOUNDED)
@given(st.floats(0.01, 3), st.floats(0.1, 4), st.floats(-3, 0), st.integers(0, 999))
def test_remainders_are_bounded_and_complete_the_expansion(model, scale, radius, log_rest, seed):
    rng = np.random.default_rng(seed)
    model = model(rng.uniform(-1, 1, (300, 2)))
    posterior = model.posterior(model.simulate(rng)[1])
    likelihood, size = posterior.build().likelihood, model.prior.coefficients
    dim = likelihood.dim
    centre = np.r_[rng.normal(0, 3, size), rng.uniform(-0.5, 2, dim - size)]
    root = scale * (np.eye(dim) + 0.8 * np.eye(dim, k=-1)) / 2
    root[size:] *= 0.7 * 10**log_rest / (scale * radius)  # the ball stays within any walls
    tall = _tall.Bounded(posterior, likelihood, Mode(centre, root, 1), radius)
    direction, distance = rng.normal(size=dim), radius * rng.uniform(0.5, 1)
    point = centre + root @ direction * distance / np.linalg.norm(direction)
    remainders, cubes = (
        tall.kernel(student(centre, root, 5)).build({"position": point}).remainders()
    )
    assert cubes.max() <= distance**3 * (1 + 1e-9)
    cumulative = tall.bounds[0]
    rounding = 1e-15 * cumulative[-1] * distance**3 + 1e-9
    assert (abs(remainders) <= np.diff(cumulative) * cubes + rounding).all()
    exact = posterior.build().log_density(point)[0]
    assert tall.expansion.build().log_density(point)[0] + remainders.sum() == pytest.approx(exact)


def simulated(model, rows, intercept, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": RESPOND[model](intercept + 0.7 * x, rng)})


@pytest.mark.parametrize(
    "model, intercept, log_likelihood",
    [
        (mf.logit, -4.5, lambda eta, y: special.log_expit(eta * (2 * y - 1))),
        (mf.probit, -2.7, lambda eta, y: special.log_ndtr(eta * (2 * y - 1))),
        (mf.poisson, -4.5, lambda eta, y: y * eta - np.exp(eta)),
    ],
)
def test_exact_where_the_normal_approximation_is_visibly_wrong(
    model, intercept, log_likelihood, monkeypatch
):
    data = simulated(model, 1500, intercept)
    monkeypatch.setattr(_tall, "RANDOM_ROW_COST", 0)
    fit = model("y ~ x", data, seed=1, mcmc=25000)
    assert fit.info["sampler"] == "exact subsampling"
    assert stats.skew(fit["Intercept"], axis=None) < -0.2
    axes = [np.linspace(d.mean() - 8 * d.std(), d.mean() + 8 * d.std(), 41) for d in fit.draws.T]
    x, y = data.x.to_numpy(), data.y.to_numpy()
    exact = grid_moments(
        lambda a, b: log_likelihood(a[..., None] + b[..., None] * x, y).sum(-1), *axes
    )
    assert_moments(fit, dict(zip(fit.names, exact, strict=True)))


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (mf.logit, {}),
        (mf.logit, {"prior": {"x": stats.truncnorm(0.7, np.inf)}}),
        (mf.logit, {"start": {"x": 30, "Intercept": -9}}),
        (mf.negbin, {"weights": np.arange(6000) % 3 * 5}),
        (mf.tregress, {}),
        (mf.oprobit, {}),
        (mf.mnl, {}),
    ],
)
def test_chosen_for_tall_data_and_agrees_with_the_full_sampler(model, arguments, monkeypatch):
    data = simulated(model, 6000, -0.5)
    fit = model("y ~ x", data, seed=1, **arguments)
    assert fit.info["sampler"] == "exact subsampling"
    monkeypatch.setattr(_fitting, "subsampler", lambda *arguments: None)
    assert_same_posterior(fit, model("y ~ x", data, seed=2, **arguments))


def test_falls_back_for_rare_events_and_high_leverage():
    rare = simulated(mf.logit, 3000, -7.5)
    assert rare.y.sum() < 5
    assert mf.logit("y ~ x", rare, B0=0.01, seed=1).info["sampler"] != "exact subsampling"
    data = simulated(mf.logit, 3000, 0).assign(few=np.arange(3000) % 1000 == 0)
    data.loc[data.few, "y"] = 1
    assert mf.logit("y ~ x + few", data, B0=0.01, seed=1).info["sampler"] != "exact subsampling"


def test_two_events_in_many_rows_are_sampled_by_a_bent_proposal():
    x = np.random.default_rng(0).normal(size=1000)
    y = np.isin(np.arange(1000), [3, 7])
    q = 1.0 * (np.arange(1000) >= 700)
    fit = mf.poisson("y ~ x + q", {"x": x, "y": y, "q": q}, B0=0.01, seed=1, mcmc=10_000)
    assert fit._run.recipe.kernel.arguments["second"].arguments["proposal"].part is Guarded

    def log_density(a, b, c):
        slopes = b[0, :, :1, None]
        sums = [np.exp(slopes * x[q == level]).sum(-1) for level in (0, 1)]
        expected = np.exp(a) * (sums[0] + np.exp(c) * sums[1])
        return 2 * a + b * x[y].sum() - expected - (a * a + b * b + c * c) / 200

    axes = np.linspace(-18, -2, 70), np.linspace(-6, 5, 50), np.linspace(-55, 12, 120)
    assert_moments(fit, dict(zip(fit.names, grid_moments(log_density, *axes), strict=True)))
