"""regress, logit, probit, poisson and tobit against published and exact posteriors."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mcmcfit as mf
from reference import assert_moments, assert_quantiles, grid_moments
from regression.comparing import assert_same_posterior

SWISS, BIRTHS = mf.datasets.load("swiss"), mf.datasets.load("birthwt")
SWISS_FORMULA = "Fertility ~ Agriculture + Examination + Education + Catholic + Infant.Mortality"
rng = np.random.default_rng(1)
X, Z, E = rng.normal(size=(3, 200))
D = pd.DataFrame({"x": X, "z": Z, "y": 1 + 2 * X + E, "b": (X + E > 0) * 1})


def test_martin_and_quinns_swiss_fertility():
    published = {
        "Intercept": (67.02, 11.08),
        "Agriculture": (-0.1724, 0.0731),
        "Examination": (-0.2586, 0.2606),
        "Education": (-0.8721, 0.1892),
        "Catholic": (0.1040, 0.0360),
        "Infant.Mortality": (1.0737, 0.3958),
        "sigma2": (54.05, 12.69),
    }
    assert_moments(mf.regress(SWISS_FORMULA, SWISS, seed=1), published, reference_ess=7500)


def test_regress_is_student_t_under_the_flat_prior():
    data = SWISS.head(8)
    x = np.column_stack([np.ones(8), data.Education])
    beta, (error,), *_ = np.linalg.lstsq(x, data.Fertility)
    sds = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * error / 6)
    exact = [*map(stats.t, [6, 6], beta, sds), stats.invgamma(3, scale=error / 2)]
    fit = mf.regress("Fertility ~ Education", data, seed=1, mcmc=20000)
    quantiles = [marginal.ppf([0.025, 0.5, 0.975]) for marginal in exact]
    assert_quantiles(fit, dict(zip(fit.names, quantiles, strict=True)))


@pytest.mark.parametrize("precision", [[[0, 0], [0, 3]], [[2, 1], [1, 3]], [[1, 2], [2, 4]]])
@pytest.mark.parametrize("model", ["regress", "tobit"])
def test_normal_models_with_whole_and_partial_priors(model, precision):
    below = 1.0 if model == "tobit" else -np.inf
    x, y = X[:14], D.y[:14].clip(lower=below).to_numpy()
    arguments = {"below": below} if model == "tobit" else {}
    fit = getattr(mf, model)(
        "y ~ x", {"x": x, "y": y}, b0=[0, 1], B0=precision, c0=8, d0=6, seed=1, **arguments
    )

    def log_posterior(a, b, log_variance):
        z = (y - a[..., None] - b[..., None] * x) / np.exp(log_variance / 2)[..., None]
        rows = np.where(y == below, special.log_ndtr(z), -z * z / 2 - log_variance[..., None] / 2)
        (p, q), (_, r) = precision
        normal = p * a * a + 2 * q * a * (b - 1) + r * (b - 1) ** 2
        return rows.sum(-1) - normal / 2 - 4 * log_variance - 3 * np.exp(-log_variance)

    axes = np.linspace(-2, 4, 45), np.linspace(-2, 5, 45), np.linspace(-2.5, 3, 30)
    exact = grid_moments(log_posterior, *axes)
    assert_moments(fit.derive(log=lambda d: np.log(d["sigma2"])), {"log": exact[2]})
    assert_moments(fit, {"Intercept": exact[0], "x": exact[1]})


def test_tobins_twenty_households_with_thirteen_censored():
    """Against two million draws of MCMCtobit."""
    fit = mf.tobit("durable ~ age + quant", mf.datasets.load("tobin"), seed=1)
    quantiles = {
        "Intercept": (-54.366, 16.989, 96.466),
        "age": (-1.56938, -0.21719, 0.60953),
        "quant": (-0.317986, -0.045234, 0.228672),
        "sigma2": (20.086, 85.272, 783.708),
    }
    assert_quantiles(fit, quantiles, reference_ess=50000)
    assert "13 at 0" in repr(fit)


@pytest.mark.parametrize(
    "model, log_likelihood",
    [
        (mf.logit, lambda eta, y: special.log_expit(eta * (2 * y - 1))),
        (mf.probit, lambda eta, y: special.log_ndtr(eta * (2 * y - 1))),
        (mf.poisson, lambda eta, y: y * eta - np.exp(eta)),
    ],
)
def test_two_events_with_offsets_and_weights(model, log_likelihood):
    x, offset, weights = X[:60], 0.3 * Z[:60], np.arange(60) % 3
    y = 1.0 * np.isin(np.arange(60), [1, 4])
    fit = model("y ~ x", {"x": x, "y": y}, offset=offset, weights=weights, seed=1, mcmc=10000)
    exact = grid_moments(
        lambda a, b: log_likelihood(a[..., None] + b[..., None] * x + offset, y) @ weights,
        np.linspace(-45, 1, 300),
        np.linspace(-12, 30, 300),
    )
    assert_moments(fit, dict(zip(fit.names, exact, strict=True)))


def test_separation_under_a_proper_prior():
    fit = mf.logit("s ~ x", D.assign(s=(D.x > 0) * 1), B0=0.16, seed=1)
    assert_moments(fit, {"Intercept": (0.165, 0.315), "x": (9.97, 1.49)})


def test_trials_equal_their_rows():
    cells = BIRTHS.groupby(["smoke", "ui"]).low.agg(["sum", "size"]).reset_index()
    cells.loc[4] = [1, 1, 0, 0]
    by_rows = mf.probit("low ~ smoke + ui", BIRTHS, seed=1)
    fit = mf.probit("sum ~ smoke + ui", cells, trials="size", seed=2)
    assert_same_posterior(fit, by_rows)


def test_fifty_noise_predictors():
    noise = np.random.default_rng(2).normal(size=(1000, 51))
    data = pd.DataFrame(noise[:, :50]).add_prefix("x").assign(y=noise[:, 50] > 0)
    sds = mf.logit("y ~ .", data, seed=1).summary()["sd"]
    assert sds.between(0.06, 0.075).all()


def test_counts_in_the_billions():
    y = np.random.default_rng(3).poisson(np.exp(21 + 0.5 * X))
    summary = mf.poisson("y ~ x", {"x": X, "y": y}, seed=1).summary()
    x = np.column_stack([np.ones(200), X])
    np.testing.assert_allclose(summary["sd"], np.diag(np.linalg.inv(x.T * y @ x)) ** 0.5, rtol=0.05)
    assert (abs(summary["mean"] - [21, 0.5]) < 4 * summary["sd"]).all()


def test_collinear_columns_under_a_proper_prior():
    fit = mf.regress("y ~ x + w", D.assign(w=2 * D.x), B0=0.01, seed=1)
    assert (fit["x"] + 2 * fit["w"]).mean() == pytest.approx(2.1, abs=0.02)
    assert (2 * fit["x"] - fit["w"]).std() == pytest.approx(np.sqrt(500), rel=0.04)


@pytest.mark.parametrize("model", [mf.regress, mf.logit, mf.tobit])
def test_more_coefficients_than_rows_under_the_weak_prior(model):
    data = pd.DataFrame(np.random.default_rng(4).normal(size=(12, 20))).add_prefix("x")
    fit = model("y ~ .", data.assign(y=np.arange(12) % 2), prior="weak", seed=1)
    assert fit.info["converged"] and np.isfinite(fit.draws).all()


SEPARATED = D.assign(s=(D.x > 0) * 1, q=((D.b == 1) & (D.z > 1)) * 1, w=2 * D.x, none=0, k=1 - D.b)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda d: mf.logit("s ~ x + z", d), "Separation: 'x'"),
        (lambda d: mf.logit("b ~ x + q", d), "Separation: 'q' can"),
        (lambda d: mf.probit("b ~ x + q", d, B0={"x": 1}), "Separation: 'q' can"),
        (lambda d: mf.probit("none ~ 1", d), "Separation: 'Intercept'"),
        (lambda d: mf.poisson("k ~ x + q", d), "Separation: 'q' can"),
        (lambda d: mf.poisson("none ~ x", d), "Separation"),
        (lambda d: mf.tobit("I(k * np.exp(y)) ~ x + q", d), "Separation: 'q' can"),
        (lambda d: mf.tobit("none ~ x", d), "0 uncensored rows"),
        (lambda d: mf.regress("y ~ x + z + w", d), "'w' is collinear with 'x',"),
        (lambda d: mf.logit("b ~ x + none", d), "'none' is zero in every row"),
        (lambda d: mf.regress("y ~ x + z", d.head(2)), "3 coefficients but only 2 rows"),
        (lambda d: mf.regress("y ~ x", d.head(2)), "too few to estimate sigma2"),
        (lambda d: mf.regress("w ~ x", d), "fit the rows exactly"),
    ],
)
def test_improper_posteriors_are_refused(call, message):
    with pytest.raises(mf.InputError, match=f'{message}.*prior="weak"'):
        call(SEPARATED)


def test_one_overlapping_row_is_not_separation():
    data = SEPARATED.copy()
    data.loc[data.x.where(data.x > 0).nsmallest(2).index[1], "s"] = 0
    assert mf.logit("s ~ x", data, seed=1).info["converged"]
    assert mf.logit("b ~ x + q", data, B0={"q": 1}, seed=1).info["converged"]


def test_tobit_bounds():
    data = D.assign(y=D.y.clip(upper=2))
    with pytest.raises(mf.InputError, match="below=None"):
        mf.tobit("y ~ x", data, above=2)
    with pytest.raises(mf.InputError, match="above must be above 3"):
        mf.tobit("y ~ x", data, below=3, above=2)
    fit = mf.tobit("y ~ x", data, below=None, above=2, seed=1)
    assert fit["x"].mean() == pytest.approx(2.10, abs=0.05)


@pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
def test_start_is_honoured():
    starts = [{"x": 0, "sigma2": 2}, {"x": 5}]
    fit = mf.tobit("y ~ x", D.clip(0), start=starts, chains=2, burnin=0, mcmc=1, seed=1)
    assert fit.draws.shape == (2, 1, 3)
    first = mf.regress("y ~ x", D, B0=1, start={"x": 1e3}, burnin=0, mcmc=1, seed=1)
    assert (first["sigma2"] > 1e5).all()
    with pytest.raises(mf.InputError, match="density is 0 at start"):
        mf.tobit("y ~ x", D.clip(0), start={"sigma2": -1})


@pytest.mark.parametrize(
    ("labels", "success"),
    [(np.array(["no", "Yes"]), "Yes"), (pd.Categorical(["yes", "No"], ["yes", "No"]), "No")],
)
def test_the_later_label_is_the_success_whatever_its_case(labels, success):
    fit = mf.logit("b ~ x", D.assign(b=labels[D.b.to_numpy()]), seed=1)
    assert f"Success is {success!r}" in str(fit)
    assert fit["x"].min() > 0
