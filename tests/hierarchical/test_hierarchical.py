import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import integrate, special, stats

import mcmcfit as mf
from reference import assert_moments, assert_quantiles

load = mf.datasets.load
MODELS = [mf.hregress, mf.hlogit, mf.hpoisson]


def simulated(model, groups, size, sd=0.8, slope_sd=0.0):
    rng = np.random.default_rng(3)
    g = np.repeat(np.arange(groups), size)
    x, w = rng.normal(size=len(g)), rng.normal(size=groups)[g]
    effects = rng.normal(size=(2, groups))[:, g]
    eta = -0.3 + 0.7 * x + 0.3 * w + sd * effects[0] + slope_sd * effects[1] * x
    if model is mf.hregress:
        y = rng.normal(eta)
    else:
        y = rng.binomial(1, special.expit(eta)) if model is mf.hlogit else rng.poisson(np.exp(eta))
    return pd.DataFrame({"y": y, "x": x, "w": w, "g": g}).sample(frac=1, random_state=0)


def moments(fit, names=None):
    summary = fit.summary()
    expected = {name: summary.loc[name, ["mean", "sd"]] for name in names or fit.names}
    return expected, summary.ess_bulk.min()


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


def test_a_missing_value_leaves_the_groups_aligned():
    data = simulated(mf.hregress, 10, 10)
    gappy = data.assign(x=data.x.mask(data.index == 0), g=data.g.mask(data.index == 55))
    with pytest.warns(mf.DataWarning, match="2 of 100"):
        fit = mf.hregress("y ~ x", gappy, group="g", store_effects=True, seed=1)
    clean = mf.hregress("y ~ x", data.drop([0, 55]), group="g", store_effects=True, seed=1)
    assert fit.names == clean.names
    np.testing.assert_array_equal(fit.draws, clean.draws)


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


@pytest.fixture(scope="module", params=MODELS)
def pair(request):
    """The same fit with its effects stored and not."""
    data = simulated(request.param, 12, 8, slope_sd=0.4).assign(g=lambda d: "g" + d.g.astype(str))
    run = {"group": "g", "random": "1 + x", "r": 12, "R": [0.6, 0.2], "seed": 1}
    return data, *(request.param("y ~ x", data, store_effects=s, **run) for s in (True, False))


def test_known_groups_use_their_effects_stored_or_not(pair):
    data, stored, lean = pair
    assert (
        stored.names[: len(lean.names)] == lean.names and len(stored.names) == len(lean.names) + 24
    )
    np.testing.assert_array_equal(stored.draws[..., : len(lean.names)], lean.draws)
    new = pd.DataFrame({"x": [2.0], "g": ["g7"]})
    direct = (
        stored["Intercept"] + stored["b[Intercept, g7]"] + 2 * (stored["x"] + stored["b[x, g7]"])
    )
    np.testing.assert_allclose(stored.predict(new, "link")[..., 0], direct, atol=1e-12)
    links = [mf.Chain(fit.predict(data[:30], "link")) for fit in (stored, lean)]
    assert_moments(links[1], *moments(links[0]))
    assert stored.group_effects().loc[("x", "g7"), "mean"] == pytest.approx(
        stored["b[x, g7]"].mean()
    )


def test_a_draws_prediction_is_the_same_however_it_is_asked_for(pair, tmp_path):
    data, _, fit = pair
    whole = fit.predict()
    fit.save(tmp_path / "fit.npz")
    for other in (mf.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_allclose(other.predict(data[5:7]), whole[..., 5:7], atol=1e-12)
    np.testing.assert_allclose(
        fit.window(thin=7).predict(data[5:7]), whole[:, ::7, 5:7], atol=1e-12
    )


def test_a_new_group_draws_from_the_population(pair):
    for fit in pair[1:]:
        new = pd.DataFrame({"x": [0, 1, 0, 0], "g": ["new", "new", "other", None]})
        link = fit.predict(new, "link")
        assert np.isnan(link[..., 3]).all()
        intercepts = (link[..., [0, 2]] - fit["Intercept"][..., None]).reshape(-1, 2)
        slopes = (link[..., 1] - link[..., 0] - fit["x"]) / np.sqrt(fit["VCV[x, x]"])
        standard = intercepts / np.sqrt(fit["VCV[Intercept, Intercept]"]).reshape(-1, 1)
        covariance = np.cov([*standard.T, slopes.ravel()])
        np.testing.assert_allclose([*np.diag(covariance), covariance[0, 1]], [1, 1, 1, 0], atol=0.1)


@pytest.mark.parametrize("kind", [int, str, lambda g: pd.Categorical(g, ordered=True)])
def test_labels_match_as_numbers_or_text(kind):
    data = simulated(mf.hregress, 5, 6)
    labels = data.g.astype(kind) if isinstance(kind, type) else kind(data.g)
    fit = mf.hregress("y ~ 1", data.assign(g=labels), group="g", store_effects=True, seed=1)
    for label in (3, 3.0, "3"):
        link = fit.predict({"g": [label]})[..., 0]
        np.testing.assert_allclose(link, fit["Intercept"] + fit["b[Intercept, 3]"], atol=1e-12)
    np.testing.assert_allclose(fit.predict({"g": ["new", 3]})[..., 1], link, atol=1e-12)


def test_stored_effects_do_not_disturb_the_response_distribution(pair):
    _, stored, lean = pair
    spreads = [
        (fit.predict(kind="response", draws=1000, seed=0) - fit.predict(draws=1000)).std()
        for fit in (stored, lean)
    ]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.03)


def test_effects_loo_and_tables(pair):
    data, stored, lean = pair
    above, below = (lean.predict(data.assign(x=data.x + step), draws=400) for step in (1e-4, -1e-4))
    effect = lean.marginal_effects(draws=400).loc["x", "mean"]
    assert effect == pytest.approx((above - below).mean() / 2e-4, rel=1e-3)
    with warnings.catch_warnings(action="ignore"):
        assert stored.loo().elpd == pytest.approx(lean.loo().elpd, abs=1.5)
    assert "VCV[x, x]" in str(mf.table(stored, lean))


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


@pytest.mark.parametrize("model", [mf.hlogit, mf.hpoisson])
def test_overdispersion_is_integrated_out_of_predictions(model):
    data = simulated(mf.hpoisson, 10, 4).assign(n=lambda d: d.y + np.arange(40) % 7)
    trials = {"trials": "n"} if model is mf.hlogit else {}
    fit = model("y ~ x", data, group="g", overdispersion=True, **trials, seed=1)
    eta, sd, row = fit.predict(kind="link")[0, 0, 5], fit["sigma2"][0, 0] ** 0.5, data.iloc[5]
    mean = special.expit if trials else np.exp

    def averaged(function):
        return integrate.quad(lambda e: function(mean(eta + sd * e)) * stats.norm.pdf(e), -9, 9)[0]

    chance = averaged(
        lambda m: stats.binom.pmf(row.y, row.n, m) if trials else stats.poisson.pmf(row.y, m)
    )
    assert fit.predict(draws=4)[0, 0, 5] == pytest.approx(averaged(float), rel=1e-6)
    assert fit.log_likelihood(draws=4)[0, 0, 5] == pytest.approx(np.log(chance), abs=1e-5)


def test_start_is_honoured():
    data = simulated(mf.hlogit, 5, 200)
    start = {"x": 6, "VCV[Intercept, Intercept]": 400, "b[Intercept, 2]": -40}
    with pytest.warns(mf.ConvergenceWarning):
        fit = mf.hlogit(
            "y ~ x", data, group="g", store_effects=True, start=start, burnin=0, mcmc=1, seed=1
        )
    np.testing.assert_allclose([np.median(fit[name]) for name in start], [*start.values()])


def test_default_priors_are_proper_where_flat_ones_are_refused():
    data = simulated(mf.hlogit, 10, 8).assign(twice=lambda d: 2 * d.x)
    assert "collinear" in repr(mf.hlogit("y ~ x + twice", data, group="g", seed=1))
    with pytest.raises(mf.InputError, match="'twice' is collinear"):
        mf.hlogit("y ~ x + twice", data, group="g", B0=0)
    assert mf.hlogit("I(x > 0) ~ x", data, group="g", seed=1)["x"].min() > 0
    with pytest.raises(mf.InputError, match="Separation"):
        mf.hlogit("I(x > 0) ~ x", data, group="g", B0=0)
    with pytest.raises(mf.InputError, match="improper"):
        mf.hlogit("y ~ x", data, group=np.arange(80), B0=0)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (mf.hregress, {"group": "G"}, "Did you mean 'g'"),
        (mf.hregress, {"group": None}, "group must name"),
        (mf.hregress, {"group": np.zeros(100)}, "at least two groups"),
        (mf.hregress, {"random": "0"}, "from 1 to 20"),
        (mf.hregress, {"random": "C(g)"}, "not the groups themselves"),
        (mf.hregress, {"r": 3}, "both r and R"),
        (mf.hregress, {"r": 1, "R": 1, "random": "x"}, "r must be above 1"),
        (mf.hregress, {"r": 3, "R": [[1, 2], [2, 1]], "random": "x"}, "positive definite"),
        (mf.hregress, {"r": 3, "R": 0}, "positive definite"),
        (mf.hregress, {"prior": {"VCV[Intercept, Intercept]": stats.expon()}}, "Give r and R"),
        (mf.hregress, {"start": {"VCV[Intercept, Intercept]": -1}}, "density is 0"),
        (mf.hregress, {"formula": "w ~ x"}, "fit every row exactly"),
        (mf.hregress, {"group": np.arange(100), "c0": 0, "d0": 0}, "collapses"),
        (mf.hlogit, {}, "0 or 1"),
        (mf.hpoisson, {"formula": "x ~ w"}, "counts"),
        (mf.hpoisson, {"c0": 1, "d0": 1}, "overdispersion=True"),
        (mf.hpoisson, {"overdispersion": True, "d0": 0}, "must be proper"),
        (mf.hpoisson, {"overdispersion": True, "weights": 0.5}, "whole numbers"),
    ],
)
def test_refusals(model, arguments, message):
    usual = {"formula": "y ~ x", "data": simulated(mf.hpoisson, 25, 4), "group": "g"}
    with pytest.raises(mf.InputError, match=message):
        model(**usual | arguments)


@pytest.mark.parametrize("model", MODELS)
def test_a_prior_function_may_cut_into_the_mass(model):
    data = simulated(model, 8, 10)
    free = model("y ~ x", data, group="g", B0=0, seed=1, mcmc=10_000)
    edge = np.quantile(free["x"], 0.7)
    fit = model("y ~ x", data, group="g", prior=lambda b: 0 if b[1] > edge else -np.inf, seed=1)
    kept = free["x"][free["x"] > edge]
    assert_moments(fit, {"x": (kept.mean(), kept.std())}, 3000)
