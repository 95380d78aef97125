"""Every form of a regression's prior."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import mcmcfit as mf
from mcmcfit._inputs.marginals import from_scipy
from reference import assert_moments, assert_quantiles, grid_moments

rng = np.random.default_rng(1)
X, E = rng.normal(size=(2, 30))
D = pd.DataFrame({"x": X, "y": 1 + 0.5 * X + E, "b": (0.5 * X + E > 0) * 1, "s": (X > 0) * 1})
COMPILED = [
    stats.norm(1, 0.3),
    stats.t(3, loc=-1, scale=0.5),
    stats.cauchy(0, 0.2),
    stats.laplace(0.5, 0.2),
    stats.uniform(1.5, 0.5),
    stats.expon(scale=0.3),
    stats.gamma(3, scale=0.2),
    stats.halfnorm(scale=2),
    stats.halfcauchy(),
    stats.truncnorm(-np.inf, -1, 1, 1),
    stats.truncexpon(2),
    stats.invgamma(3, scale=2),
    stats.betaprime(2, 3),
]
if hasattr(stats, "truncate"):  # SciPy 1.15 and later
    COMPILED += [
        stats.Normal(mu=1, sigma=0.5),
        stats.truncate(2 * stats.make_distribution(stats.cauchy)() + 1, lb=0),
        stats.truncate(stats.make_distribution(stats.t)(df=4) * 0.5, 0, 1),
        stats.truncate(stats.make_distribution(stats.laplace)(), ub=0),
        stats.truncate(stats.make_distribution(stats.gamma)(a=2), lb=1),
    ]


def logit_moments(log_prior, y=D.b, slopes=(-4, 6)):
    signs = 2 * y.to_numpy() - 1
    edges = np.linspace(*slopes, 601)

    def log_posterior(a, b):
        rows = special.log_expit((a[..., None] + b[..., None] * X) * signs)
        return rows.sum(-1) + log_prior(a, b)

    exact = grid_moments(log_posterior, np.linspace(-6, 6, 61), (edges[1:] + edges[:-1]) / 2)
    return dict(zip(["Intercept", "x"], exact, strict=True))


@pytest.mark.parametrize("distribution", [*COMPILED, stats.logistic(2, 0.3), stats.beta(2, 5)])
def test_a_scipy_distribution_by_name(distribution):
    assert from_scipy("x", distribution)[1] == (distribution in COMPILED)
    fit = mf.logit("b ~ x", D, prior={"x": distribution}, seed=1)
    assert_moments(fit, logit_moments(lambda a, b: distribution.logpdf(b)))
    grid = np.linspace(-0.95, 2.05, 31)
    ours = fit._details["prior"].marginal_density("x", grid)
    np.testing.assert_allclose(ours, distribution.pdf(grid), atol=1e-9)


def test_named_distributions_beside_a_normal():
    fit = mf.logit("b ~ x", D, b0=1, B0=9, prior={"x": stats.expon()}, seed=1)
    assert_moments(fit, logit_moments(lambda a, b: stats.expon.logpdf(b) - 4.5 * (a - 1) ** 2))
    assert fit.info["priors"] == ["other coefficients normal(mean 1, sd 0.333)", "x expon()"]


def test_a_function_with_a_constraint_that_the_data_oppose():
    def log_prior(beta):
        return -np.log1p(beta**2).sum() if beta[0] > beta[1] + 0.5 else -np.inf

    fit = mf.logit("b ~ x", D, prior=log_prior, seed=1)
    with np.errstate(divide="ignore"):
        exact = logit_moments(lambda a, b: np.log(a > b + 0.5) - np.log((1 + a * a) * (1 + b * b)))
    assert_moments(fit, exact)


def test_a_function_rescues_separation_only_if_it_falls_away():
    fit = mf.logit("s ~ x", D, prior=lambda beta: -0.1 * beta @ beta, seed=1)
    assert_moments(fit, logit_moments(lambda a, b: -0.1 * (a * a + b * b), D.s, (0, 14)))
    with pytest.raises(mf.InputError, match="Separation"):
        mf.logit("s ~ x", D, prior=lambda beta: 0 if beta[1] > 0 else -np.inf)


def test_a_constraint_ten_standard_deviations_from_the_data():
    data = D.assign(y=D.y + 2.5 * X)
    fit = mf.regress("y ~ x", data, prior=lambda b: 0 if b[0] > b[1] else -np.inf, seed=1)

    def log_posterior(slope, gap):
        residuals = data.y.to_numpy() - (slope + gap)[..., None] - slope[..., None] * X
        return -15 * np.log((residuals**2).sum(-1))

    exact = grid_moments(log_posterior, np.linspace(0, 4, 81), np.arange(0.002, 2, 0.004))
    assert_moments(fit, {"x": exact[0]})


def test_a_cauchy_prior_cannot_hold_a_flat_intercept_under_complete_separation():
    prior = {"x": stats.cauchy(0, 2.5)}
    with pytest.raises(mf.InputError, match="'x' predicts every outcome"):
        mf.logit("s ~ x", D, prior=prior)
    assert mf.logit("s ~ x", D, prior={"x": stats.t(7, 0, 2.5)}, seed=1).info["converged"]


@pytest.mark.parametrize("baseline", [False, True])
def test_a_separated_dummy_keeps_its_cauchy_tail(baseline):
    """Three rows of one group are all successes; the other group has 20 of 40."""
    data = pd.DataFrame({"q": (np.arange(43) < 3) ^ baseline, "b": np.arange(43) < 23}) * 1
    cauchy = stats.cauchy(0, 2.5)
    fit = mf.logit("b ~ q", data, prior={"q": cauchy}, seed=1, mcmc=10000)
    common, gap = np.linspace(-2, 2, 81)[:, None], cauchy.ppf(np.arange(5e-5, 1, 1e-4))
    others = special.expit(common) ** 20 * special.expit(-common) ** 20
    mass = (others * special.expit(common + gap) ** 3).sum(0).cumsum()
    levels = np.array([0.005, 0.025, 0.5, 0.975, 0.995])
    quantiles = np.interp(levels * mass[-1], mass, gap)
    assert_quantiles(fit, {"q": -quantiles[::-1] if baseline else quantiles}, levels)


def test_a_function_rescues_collinearity_only_if_it_falls_away():
    data = D.assign(w=D.x)
    fit = mf.regress("y ~ x + w", data, prior=lambda beta: -0.5 * beta @ beta, seed=1)
    assert (fit["x"] - fit["w"]).std() == pytest.approx(np.sqrt(2), rel=0.07)
    with pytest.raises(mf.InputError, match="collinear"):
        mf.regress("y ~ x + w", data, prior=lambda beta: -(beta[0] ** 2))


@pytest.mark.parametrize("distribution", [stats.uniform(1.5, 1), stats.lognorm(0.3), stats.expon()])
def test_a_prior_on_sigma2(distribution):
    fit = mf.regress("y ~ x", D, prior={"sigma2": distribution}, seed=1)
    error = np.linalg.lstsq(np.column_stack([np.ones(30), X]), D.y)[1][0]
    (exact,) = grid_moments(
        lambda v: distribution.logpdf(v) - 14 * np.log(v) - error / (2 * v),
        np.arange(5e-4, 8, 1e-3),
    )
    assert_moments(fit, {"sigma2": exact})


def test_a_bound_far_from_the_data():
    fit = mf.regress("y ~ x", D, prior={"x": stats.truncnorm(40, np.inf)}, seed=1)
    assert fit["x"].min() > 40 and fit["x"].mean() == pytest.approx(40.025, abs=0.003)


def test_thirty_positive_coefficients():
    x = np.linalg.qr(np.random.default_rng(2).normal(size=(100, 31)))[0]
    data = pd.DataFrame(x[:, :30]).add_prefix("x").assign(y=x[:, 30])
    prior = {name: stats.halfnorm() for name in data.columns[:30]}
    fit = mf.regress("y ~ . - 1", data, prior=prior, c0=1e6, d0=1e6, seed=1)
    half = stats.halfnorm(scale=np.sqrt(0.5))
    assert_moments(fit, dict.fromkeys(prior, (half.mean(), half.std())))


@pytest.mark.parametrize("model", [mf.regress, mf.tobit, mf.logit, mf.probit, mf.poisson])
def test_the_weak_prior_follows_the_units(model):
    factor = 1e4 if model in (mf.regress, mf.tobit) else 1
    plain = model("s ~ x", D, prior="weak", seed=1).summary()
    scaled = model("s ~ x", D.assign(x=1.7e9 + 3600 * X, s=factor * D.s), prior="weak", seed=2)
    assert_moments(scaled, {"x": plain.loc["x"][:2] * factor / 3600}, plain.ess_tail.min())


def test_priors_go_by_name():
    by_position = mf.regress("y ~ x", D, b0=[0, 2], B0=[1, 1e4], seed=1)
    by_name = mf.regress("y ~ x", D, b0={"x": 2}, B0=pd.Series({"x": 1e4, "Intercept": 1}), seed=1)
    assert np.array_equal(by_position.draws, by_name.draws)
    assert by_name["x"].mean() == pytest.approx(2, abs=0.01)


def test_a_proper_prior_integrates_to_one():
    fit = mf.regress("y ~ 1", D, b0=1, B0=4, c0=20, d0=18, seed=1)
    mean, variance = np.linspace(-3, 5, 201), np.linspace(0.01, 9, 901)
    grid = np.stack(np.meshgrid(mean, variance), -1).reshape(-1, 2)
    density = np.exp(fit._details["prior"].log_density(grid)).reshape(901, 201)
    assert integrate.trapezoid(integrate.trapezoid(density, mean), variance) == pytest.approx(1)
    assert np.isnan(mf.regress("y ~ 1", D, B0=4)._details["prior"].log_constant)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"B0": -1}, "must not be negative"),
        ({"B0": [[1, 2], [2, 1]]}, "positive semi-definite"),
        ({"B0": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"B0": np.eye(3)}, "must be 2 by 2"),
        ({"B0": [1, 2, 3]}, "one number for each"),
        ({"B0": np.inf}, "finite"),
        ({"B0": "flat"}, "must be numbers"),
        ({"b0": {"X": 1}, "B0": 1}, "Did you mean 'x'"),
        ({"b0": 2}, "no effect while B0 is 0"),
        ({"c0": -1}, "c0 must be at least 0"),
        ({"prior": "strong"}, 'must be "weak"'),
        ({"prior": stats.norm(0, 1)}, 'must be "weak"'),
        ({"prior": "weak", "B0": 1}, "drop one"),
        ({"prior": {"z": stats.norm()}}, "no parameter 'z'"),
        ({"prior": {"x": stats.norm}}, "with its arguments"),
        ({"prior": {"x": stats.poisson(2)}}, "continuous"),
        ({"prior": {"x": stats.norm(0, -1)}}, "invalid arguments"),
        ({"prior": {"sigma2": stats.norm()}}, "must stay within"),
        ({"prior": {"sigma2": stats.expon()}, "c0": 1}, "drop one"),
        ({"prior": {"x": stats.norm()}, "B0": [[2, 1], [1, 2]]}, "ties 'x'"),
        ({"prior": lambda beta: -(beta**2)}, "one number"),
        ({"prior": lambda beta: np.nan}, "returned nan"),
        ({"prior": lambda beta: -np.inf}, "start="),
    ],
)
def test_malformed_priors(arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.regress("y ~ x", D, **arguments)


@pytest.mark.parametrize(
    ("model", "y"), [(mf.regress, "y"), (mf.logit, "b"), (mf.negbin, "k"), (mf.mnl, "o")]
)
def test_the_weak_prior_holds_columns_that_vary_only_in_rows_of_no_weight(d, model, y):
    unseen = d.index < 20
    data = d.assign(empty=1 * unseen, full=np.where(unseen, 0, 3.3))
    fit = model(f"{y} ~ x + empty + full", data, weights=~unseen, prior="weak", seed=1)
    assert "known only from the prior: 'empty'." in str(fit)
    assert all(1 < fit[name].std() < 9 for name in fit.names if name.startswith("empty"))
