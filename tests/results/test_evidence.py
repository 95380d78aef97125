"""Marginal likelihoods against quadrature of densities written with scipy.stats."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import mcmcfit as mf
from inputs.catalogue import frame

D = frame(30, seed=3).assign(w=lambda d: d.index % 3, n=lambda d: d.k + 2)
X, Y = D.x.to_numpy(), D.y.to_numpy()
NORMAL = {"b0": 0.3, "B0": 0.5}
COEFFICIENT = stats.norm(0.3, 2**0.5)
VARIANCE = {"c0": 4, "d0": 3}
INVERSE_GAMMA = stats.invgamma(2, scale=1.5)
GAPS = stats.halfnorm(0, 2)


def tobit(a, b, variance):
    latent = stats.norm(a + b * X, np.sqrt(variance))
    return np.where(D.c > 0, latent.logpdf(D.c), latent.logcdf(0))


def ordered(a, b, cut):
    below = [special.ndtr(edge - a - b * X) for edge in (0, cut)]
    return np.log(np.choose(D.o.to_numpy(), [below[0], below[1] - below[0], 1 - below[1]]))


def four_categories(a, first, second):
    cuts = np.hstack([np.full_like(a, -np.inf), 0 * a, first, second, np.full_like(a, np.inf)])
    chances = np.diff(special.ndtr(cuts - a))[:, D.g.to_numpy() % 4]
    # Two independent cutpoints are in order half of the time.
    return np.log(np.maximum(chances, 1e-300)) + np.log(2) / len(D)


def multinomial(first, second):
    utilities = np.stack([0 * first * X, first * X, second * X])
    return np.choose(D.o.to_numpy(), special.log_softmax(utilities, axis=0))


def asymmetric_laplace(a, b, scale):
    residuals = (Y - a - b * X) / scale
    return np.log(0.3 * 0.7 / scale) - residuals * (0.3 - (residuals < 0))


CUT = {"Intercept": stats.truncnorm(-np.inf, 0.9), "x": stats.uniform(0, 1)}
# The model, its formula and arguments, each row's log density, and each parameter's prior.
CASES = {
    "regress": (
        "y ~ x",
        NORMAL | VARIANCE,
        lambda a, b, v: stats.norm.logpdf(Y, a + b * X, np.sqrt(v)),
        [COEFFICIENT, COEFFICIENT, INVERSE_GAMMA],
    ),
    "regress truncated": (
        "y ~ x",
        {"prior": CUT | {"sigma2": stats.lognorm(1)}},
        lambda a, b, v: stats.norm.logpdf(Y, a + b * X, np.sqrt(v)),
        [*CUT.values(), stats.lognorm(1)],
    ),
    "tobit": ("c ~ x", NORMAL | VARIANCE, tobit, [COEFFICIENT, COEFFICIENT, INVERSE_GAMMA]),
    "tregress": (
        "y ~ 0 + x",
        NORMAL | VARIANCE | {"df": None},
        lambda b, v, df: stats.t.logpdf(Y, df, b * X, np.sqrt(v)),
        [COEFFICIENT, INVERSE_GAMMA, stats.gamma(2, 1, 10)],
    ),
    "quantreg": (
        "y ~ x",
        NORMAL | {"tau": 0.3, "adjust": False, "prior": {"scale": INVERSE_GAMMA}},
        asymmetric_laplace,
        [COEFFICIENT, COEFFICIENT, INVERSE_GAMMA],
    ),
    "logit with trials and weights": (
        "k ~ x",
        NORMAL | {"trials": "n", "weights": "w"},
        lambda a, b: D.w.to_numpy() * stats.binom.logpmf(D.k, D.n, special.expit(a + b * X)),
        [COEFFICIENT] * 2,
    ),
    "logit against a bound": (
        "b ~ x",
        {"prior": {"Intercept": stats.cauchy(0, 2), "x": stats.truncnorm(-np.inf, 0)}},
        lambda a, b: stats.bernoulli.logpmf(D.b, special.expit(a + b * X)),
        [stats.cauchy(0, 2), stats.truncnorm(-np.inf, 0)],
    ),
    "probit": (
        "b ~ x",
        NORMAL,
        lambda a, b: stats.bernoulli.logpmf(D.b, special.ndtr(a + b * X)),
        [COEFFICIENT] * 2,
    ),
    "poisson": (
        "k ~ x + offset(log(t))",
        NORMAL,
        lambda a, b: stats.poisson.logpmf(D.k, D.t.to_numpy() * np.exp(a + b * X)),
        [COEFFICIENT] * 2,
    ),
    "negbin": (
        "k ~ x",
        NORMAL,
        lambda a, b, rho: stats.nbinom.logpmf(D.k, rho, rho / (rho + np.exp(a + b * X))),
        [COEFFICIENT, COEFFICIENT, stats.betaprime(2, 2, scale=10)],
    ),
    "oprobit": (
        "o ~ x",
        NORMAL | {"prior": {"gamma[2]": GAPS}},
        ordered,
        [COEFFICIENT, COEFFICIENT, GAPS],
    ),
    "oprobit with two cutpoints": (
        "I(g % 4) ~ 1",
        NORMAL | {"prior": {"gamma[2]": GAPS, "gamma[3]": GAPS}},
        four_categories,
        [COEFFICIENT, GAPS, GAPS],
    ),
    "mnl": ("o ~ 0 + x", NORMAL, multinomial, [COEFFICIENT] * 2),
}
SMOOTH = {"regress", "tobit", "probit", "poisson", "mnl", "logit with trials and weights"}


def quadrature(fit, log_densities, priors):
    """Simpson's rule over a box a little wider than the draws."""
    axes = []
    for draws, prior in zip(fit.draws.T, priors, strict=True):
        (lower, upper), margin = prior.support(), 0.15 * np.ptp(draws)
        size = 37 if len(priors) == 3 else 101
        if lower >= 0 and upper == np.inf and draws.min() > lower + 0.01:
            axes.append(lower + np.geomspace((draws.min() - lower) / 1.5, 1.5 * draws.max(), size))
        else:
            ends = max(draws.min() - margin, lower), min(draws.max() + margin, upper)
            axes.append(np.linspace(*ends, size))
    grid = [axis.reshape(-1, 1) for axis in np.meshgrid(*axes, indexing="ij")]
    with np.errstate(divide="ignore"):
        logs = log_densities(*grid).sum(1)
    logs += sum(prior.logpdf(values[:, 0]) for prior, values in zip(priors, grid, strict=True))
    heights = np.exp(logs - logs.max()).reshape([len(axis) for axis in axes])
    for axis in reversed(axes):
        heights = integrate.simpson(heights, x=axis)
    return logs.max() + np.log(heights)


@pytest.mark.parametrize("case", CASES)
def test_against_quadrature(case):
    formula, arguments, log_densities, priors = CASES[case]
    fit = getattr(mf, case.split()[0])(formula, D, seed=1, **arguments)
    exact = quadrature(fit, log_densities, priors)
    for method in ("bridge", "chib"):
        estimate = fit.log_marginal_likelihood(method)
        assert estimate == pytest.approx(exact, abs=0.02)
        assert 0 < estimate.error < 0.01
    if case in SMOOTH:
        assert fit.log_marginal_likelihood("laplace") == pytest.approx(exact, abs=0.15)


def test_laplace_is_mcmcpacks():
    # MCMCregress and MCMClogit with these priors and marginal.likelihood = "Laplace".
    swiss, births = mf.datasets.load("swiss"), mf.datasets.load("birthwt")
    linear = mf.regress("Fertility ~ Education", swiss, B0=1e-3, c0=2, d0=50, seed=1)
    assert linear.log_marginal_likelihood("Laplace") == pytest.approx(-185.1520, abs=2e-3)
    logistic = mf.logit("low ~ smoke + ht", births, B0=0.25, seed=1)
    assert logistic.log_marginal_likelihood("Laplace") == pytest.approx(-118.8936, abs=2e-3)


def test_the_error_is_the_spread_between_runs():
    fits = [mf.logit("b ~ x + z", D, B0=0.1, seed=seed) for seed in range(30)]
    for method in ("bridge", "chib"):
        runs = [fit.log_marginal_likelihood(method) for fit in fits]
        assert 0.6 < np.std(runs) / np.mean([run.error for run in runs]) < 1.5


def test_units_do_not_matter_under_the_weak_prior():
    fits = [mf.regress("y ~ x", d, prior="weak", seed=1) for d in (D, D.assign(x=1.7e9 + 60 * X))]
    first, second = (fit.log_marginal_likelihood() for fit in fits)
    assert first == pytest.approx(second, abs=0.02)
    assert first == fits[0].log_marginal_likelihood()
    assert pickle.loads(pickle.dumps(first)).error == first.error


@pytest.mark.parametrize(
    ("model", "formula", "arguments", "message"),
    [
        ("logit", "b ~ x", {}, "improper in 'Intercept', 'x'"),
        ("logit", "b ~ x", {"B0": {"x": 1}}, "improper in 'Intercept'\\."),
        ("logit", "b ~ x", {"B0": [[1, 1], [1, 1]]}, "a combination"),
        ("logit", "b ~ x", {"prior": lambda beta: -beta @ beta}, "normalising constant"),
        ("regress", "y ~ x", {"B0": 1}, "'sigma2'.*c0 and d0"),
        ("oprobit", "o ~ x", {"B0": 1}, r"gamma\[2\]"),
        ("quantreg", "y ~ x", {"prior": "weak"}, "adjust=False"),
    ],
)
def test_refusals(model, formula, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        getattr(mf, model)(formula, D, seed=1, **arguments).log_marginal_likelihood()


def test_laplace_is_refused_at_a_kink():
    fit = mf.quantreg("y ~ x", D, prior="weak", adjust=False, seed=1)
    with pytest.raises(mf.InputError, match="not smooth"):
        fit.log_marginal_likelihood("laplace")


def test_bayes_factors_and_model_probabilities():
    full, empty = (mf.probit(formula, D, B0=1, seed=1) for formula in ("b ~ x", "b ~ 1"))
    factor = np.exp(full.log_marginal_likelihood() - empty.log_marginal_likelihood())
    result = mf.bayes_factor(full=full, empty=empty, prior_probs={"empty": 3, "full": 1})
    assert result.factors.loc["full", "empty"] == pytest.approx(factor)
    assert result.probabilities["full"] == pytest.approx(factor / (factor + 3))
    assert "b ~ 1" in repr(result)
    for wrong in ([1, 1, 1], [1, 0], {"full": 1}):
        with pytest.raises(mf.InputError, match="prior_probs"):
            mf.bayes_factor(full=full, empty=empty, prior_probs=wrong)
    with pytest.raises(mf.InputError, match=r"Model \(2\).*proper prior"):
        mf.bayes_factor(full, mf.probit("b ~ x", D, seed=1))


@pytest.mark.parametrize("comparison", [mf.bayes_factor, mf.compare])
def test_fits_to_other_data_are_refused(comparison):
    def fit(formula="b ~ x", data=D, **arguments):
        return mf.logit(formula, data, B0=1, seed=1, **arguments)

    # Equally many rows with the same responses, and yet not the same rows.
    by_response = D.sort_values("b")
    pairs = {
        "different rows": (
            fit(data=by_response[1:]),
            fit(data=by_response.drop(by_response.index[1])),
        ),
        "different responses": (fit(), fit("I(1 - b) ~ x")),
        "weights": (fit(), fit(weights="w")),
        "pass the original": (fit(), fit().select("x")),
        "two or more": (fit(),),
    }
    for message, fits in pairs.items():
        with pytest.raises(mf.InputError, match=message):
            comparison(*fits)
