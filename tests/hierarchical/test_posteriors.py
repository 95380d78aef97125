import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import special, stats

import mcmcfit as mf
from hierarchical.simulated import MODELS, moments, simulated
from reference import assert_moments, assert_quantiles

load = mf.datasets.load


def test_hregress_matches_jags():
    fit = mf.hregress(
        "weight ~ Time",
        load("chickweight"),
        random="1 + Time",
        group="Chick",
        r=3,
        R=[50, 5],
        B0=1e-6,
        c0=1e-3,
        d0=1e-3,
        seed=1,
    )
    expected = {
        "Intercept": (29.173, 2.0066),
        "Time": (8.4522, 0.54322),
        "VCV[Intercept, Intercept]": (150.97, 40.571),
        "VCV[Time, Intercept]": (-41.172, 10.3),
        "VCV[Time, Time]": (14.245, 3.0522),
    }
    assert_moments(fit, expected, 25_000)


def test_hlogit_matches_jags():
    data, formula = load("bacteria"), "y ~ C(trt, Treatment('drug')) + week"
    fit = mf.hlogit(formula, data, group="ID", r=2, R=1, B0=0.01, seed=1)
    expected = [
        (1.9450, 0.6092),
        (1.3978, 0.7205),
        (0.5340, 0.7339),
        (-0.15221, 0.0525),
        (1.9789, 1.2112),
    ]
    assert_moments(fit, dict(zip(fit.names, expected, strict=True)), 8000)


def test_hpoisson_matches_the_closed_form_of_a_balanced_contrast():
    """Given each patient's total, the last fortnight's share of the seizures is binomial."""
    data = load("epil").assign(last=lambda d: 1 * (d.period == 4))
    fit = mf.hpoisson(
        "y ~ trt + np.log(base) + last", data, group="subject", B0=0, seed=1, mcmc=5000
    )
    earlier, last = data.groupby("last").y.sum()
    share = stats.beta(last, earlier).ppf([0.025, 0.5, 0.975])
    assert_quantiles(fit, {"last": special.logit(share) + np.log(3)})


def test_overdispersed_hpoisson_matches_jags():
    priors = {"B0": 0.01, "r": 2, "R": 0.3, "c0": 2, "d0": 0.2}
    fit = mf.hpoisson(
        "y ~ trt + I(1 * (period == 4))",
        load("epil"),
        group="subject",
        overdispersion=True,
        **priors,
        seed=1,
    )
    assert_moments(fit, {fit.names[2]: (-0.10132, 0.08653), "sigma2": (0.13197, 0.03106)}, 1200)
    assert_moments(fit, {"VCV[Intercept, Intercept]": (0.88491, 0.19308)}, 5000)


def test_a_large_sample_agrees_with_mixedlm():
    data = simulated(mf.hregress, 300, 20, slope_sd=0.5)
    fit = mf.hregress("y ~ x + w", data, group="g", random="1 + x", seed=1)
    peer = smf.mixedlm("y ~ x + w", data, groups="g", re_formula="~x").fit()
    summary = fit.summary()
    estimates = [*peer.fe_params, *peer.cov_re.to_numpy().ravel(), peer.scale]
    assert (abs(summary["50%"] - estimates) < 0.15 * summary.sd).all()
    np.testing.assert_allclose(summary.sd[:3], peer.bse_fe, rtol=0.05)
    effects = pd.DataFrame(peer.random_effects).to_numpy().ravel()
    np.testing.assert_allclose(fit.group_effects(draws=2000)["mean"], effects, atol=0.04)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("groups", "size", "sd"), [(3, 200, 1), (80, 1, 1), (40, 8, 0), (40, 8, 5)]
)
def test_defaults_converge_promptly(model, groups, size, sd):
    sd = 1e5 if sd == 5 and model is mf.hregress else sd
    fit = model("y ~ x + w", simulated(model, groups, size, sd), group="g", seed=1)
    assert fit.info["converged"] and fit.info["mcmc"] < 12_000


def test_intervals_scale_with_the_response():
    rng = np.random.default_rng(1)
    x, _, error = rng.normal(size=(3, 200))
    data = pd.DataFrame({"x": x, "g": np.arange(200) % 10})
    data["y"] = 1 + 2 * x + error + data.g
    for scale in (0.1, 1, 10):
        fit = mf.hregress("y ~ x", data.assign(y=data.y * scale), group="g", seed=1)
        assert fit["x"].std() / scale == pytest.approx(0.08, abs=0.008)


@pytest.mark.parametrize("model", MODELS)
def test_units_change_nothing_else(model):
    data, factor = simulated(model, 20, 10, slope_sd=0.5), 1e-4 if model is mf.hregress else 1
    plain = model("y ~ x", data, group="g", random="1 + x", seed=1)
    odd = data.assign(x=1.7e9 + 3600 * data.x, y=data.y * factor)
    fit = model("y ~ x", odd, group="g", random="1 + x", seed=2)
    assert_quantiles(
        fit,
        {
            name: np.quantile(plain[name], [0.025, 0.5, 0.975]) * (factor / 3600) ** power
            for name, power in (("x", 1), ("VCV[x, x]", 2))
        },
        reference_ess=1000,
    )
    both = [f.predict_frame(d[:9])["mean"] for f, d in ((plain, data), (fit, odd))]
    np.testing.assert_allclose(both[0], both[1] / factor, atol=0.05, rtol=0.05)


@pytest.mark.parametrize("model", MODELS)
def test_weights_are_frequencies_and_offsets_shift(model):
    data = simulated(model, 12, 4).assign(n=np.arange(48) % 3, o=lambda d: 0.5 * d.x)
    priors = {"B0": 0.3, "r": 12, "R": 0.5}
    fit = model("y ~ x", data, group="g", weights="n", offset="o", b0=[0, -0.5], **priors, seed=1)
    spelt = model("y ~ x", data.loc[data.index.repeat(data.n)], group="g", **priors, seed=2)
    shifted = mf.Chain(fit.draws + 0.5 * (np.array(fit.names) == "x"), fit.names)
    assert_moments(shifted, *moments(spelt))


def test_trials_are_rows_of_zeros_and_ones():
    data = simulated(mf.hlogit, 15, 12).assign(x=lambda d: 1 * (d.x > 0))
    counts = data.groupby(["g", "x"]).y.agg(["sum", "size"]).reset_index()
    fit = mf.hlogit("sum ~ x", counts, group="g", trials="size", seed=1)
    assert_moments(fit, *moments(mf.hlogit("y ~ x", data, group="g", seed=2)))


@pytest.mark.parametrize("model", MODELS)
def test_a_truncated_prior_cuts_the_posterior(model):
    data = simulated(model, 12, 10)
    free = model("y ~ x", data, group="g", B0={"Intercept": 1}, seed=1, mcmc=3000)["x"]
    bound = np.quantile(free, 0.6)
    prior = {"x": stats.uniform(bound, 50)}
    fit = model("y ~ x", data, group="g", B0={"Intercept": 1}, prior=prior, seed=2)
    assert_quantiles(
        fit, {"x": np.quantile(free[free > bound], [0.025, 0.5, 0.975])}, reference_ess=1000
    )


def test_a_prior_function_and_a_bounded_variance():
    data, run = simulated(mf.hregress, 12, 10), {"group": "g", "seed": 1}
    fit = mf.hregress("y ~ x", data, prior=lambda beta: -2 * beta @ beta, **run)
    assert_moments(fit, *moments(mf.hregress("y ~ x", data, B0=4, **run)))
    fit = mf.hregress("y ~ x", data, prior={"sigma2": stats.uniform(2, 1)}, **run)
    assert 2 < fit["sigma2"].min() < 2.01 and fit["sigma2"].max() < 3


@pytest.mark.parametrize(
    ("model", "wishart"), [(mf.hregress, False), (mf.hlogit, True), (mf.hpoisson, False)]
)
def test_the_marginal_likelihood_matches_averaging_over_the_prior(model, wishart):
    data, rng, size = simulated(model, 3, 2), np.random.default_rng(0), 100_000
    priors = {"B0": 2} | ({"c0": 6, "d0": 6} if model is mf.hregress else {})
    z = np.column_stack([np.ones(6), data.x])

    def inverse_wisharts(df):
        rows = rng.standard_normal((size, df, 2))
        return np.linalg.inv(rows.mT @ rows)

    if wishart:
        priors |= {"r": 5, "R": 0.5}
        covariances = 2.5 * inverse_wisharts(5)
    else:
        unit = 2.5 * (data.y.std(ddof=0) if model is mf.hregress else 1)
        sds = unit * np.sqrt(4 * rng.gamma(0.5, size=(size, 2, 1)))
        covariances = inverse_wisharts(3) * sds * sds.mT
        z[:, 1] = stats.zscore(data.x)
    effects = (np.linalg.cholesky(covariances) @ rng.standard_normal((size, 2, 3)))[..., data.g]
    eta = rng.normal(0, 2**-0.5, (size, 1)) + (effects * z.T).sum(1)
    if model is mf.hregress:
        logs = stats.norm.logpdf(data.y, eta, np.sqrt(6 / rng.chisquare(6, (size, 1))))
    elif model is mf.hlogit:
        logs = special.log_expit(eta * (2 * data.y.to_numpy() - 1))
    else:
        logs = stats.poisson.logpmf(data.y, np.exp(eta.clip(-50, 50)))
    weights = np.exp(logs.sum(1))
    fit = model("y ~ 1", data, group="g", random="1 + x", **priors, seed=1)
    found = fit.log_marginal_likelihood()
    error = np.hypot(found.error, weights.std() / weights.mean() / size**0.5)
    assert abs(found - np.log(weights.mean())) < 4.5 * error


@pytest.mark.parametrize("model", MODELS)
def test_a_prior_function_may_cut_into_the_mass(model):
    data = simulated(model, 8, 10)
    free = model("y ~ x", data, group="g", B0=0, seed=1, mcmc=10_000)
    edge = np.quantile(free["x"], 0.7)
    fit = model("y ~ x", data, group="g", prior=lambda b: 0 if b[1] > edge else -np.inf, seed=1)
    kept = free["x"][free["x"] > edge]
    assert_moments(fit, {"x": (kept.mean(), kept.std())}, 3000)


@pytest.mark.parametrize("overdispersed", [False, True])
def test_errors_of_binary_rows_match_importance_sampling_from_the_prior(overdispersed):
    """Without overdispersion, those are the effects of the groups that have one row."""
    data, rng, size = simulated(mf.hlogit, 8, 1), np.random.default_rng(0), 200_000
    data["g"] = data.g.clip(2)
    beta, variances = rng.normal(0, 2, (2, size)), 40 / rng.chisquare(10, (2, size))
    effects = np.sqrt(variances[0]) * rng.standard_normal((8, size))
    errors = overdispersed * np.sqrt(variances[1]) * rng.standard_normal((8, size))
    eta = beta[0] + np.outer(data.x, beta[1]) + effects[data.g] + errors
    weights = special.expit(eta.T * (2 * data.y.to_numpy() - 1)).prod(1)
    values = np.vstack([beta, variances[: 1 + overdispersed], effects[2:]])
    means = np.average(values, 1, weights)
    sds = np.sqrt(np.average((values.T - means) ** 2, 0, weights))
    priors = {"B0": 0.25, "r": 10, "R": 4} | ({"c0": 10, "d0": 40} if overdispersed else {})
    run = {"overdispersion": overdispersed, "store_effects": True, "mcmc": 3000, "seed": 1}
    fit = mf.hlogit("y ~ x", data, group="g", **priors, **run)
    expected = dict(zip(fit.names, zip(means, sds, strict=True), strict=True))
    assert_moments(fit, expected, weights.sum() ** 2 / (weights @ weights))


@pytest.mark.parametrize(("groups", "size"), [(600, 1), (30, 10)])
def test_errors_that_binary_rows_cannot_measure_still_mix(groups, size):
    data = simulated(mf.hlogit, groups, size)
    fit = mf.hlogit("y ~ x", data, group="g", overdispersion=size > 1, seed=1)
    assert fit.info["converged"] and fit.info["mcmc"] < 12_000


def test_many_rows_give_the_posterior_of_their_tallies():
    data = simulated(mf.hregress, 30, 2000).assign(x=lambda d: d.x.round(), y=lambda d: d.y.round())
    tallies = data.groupby(["g", "x", "y"]).size().reset_index(name="n")
    fit = mf.hregress("y ~ x", tallies, group="g", random="x", weights="n", seed=1)
    assert_moments(fit, *moments(mf.hregress("y ~ x", data, group="g", random="x", seed=2)))
