import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mcmcfit as mf
from mcmcfit._kernels.blueprint import Blueprint
from reference import assert_moments, assert_quantiles, grid_moments
from regression.comparing import moments

SIMULATION = Path(__file__).parents[2] / "benchmarks" / "quantile_coverage.py"


@pytest.mark.parametrize("scale", [None, 1])
def test_unadjusted_quantreg_matches_quadrature(d, scale):
    def log_density(intercept, slope):
        residuals = d.y.to_numpy() - intercept[..., None] - slope[..., None] * d.x.to_numpy()
        loss = (residuals * (0.9 - (residuals < 0))).sum(-1)
        return -loss if scale else -len(d) * np.log(loss)

    fit = mf.quantreg("y ~ x", d, tau=0.9, scale=scale, adjust=False, seed=1)
    expected = grid_moments(log_density, np.linspace(1.3, 3.5, 150), np.linspace(1, 3.3, 150))
    assert_moments(fit, dict(zip(fit.names, expected, strict=False)))
    assert "not adjusted" in str(fit)


@pytest.mark.parametrize(("tau", "slope", "error"), [(0.5, 0.5602, 0.0283), (0.9, 0.6863, 0.0285)])
def test_adjusted_quantreg_is_near_rq_with_nid_errors(tau, slope, error):
    fit = mf.quantreg("foodexp ~ income", mf.datasets.load("engel"), tau=tau, seed=1)
    assert fit["income"].mean() == pytest.approx(slope, abs=error / 4)
    assert fit["income"].std() == pytest.approx(error, rel=0.3)
    assert "draws were adjusted" in str(fit)
    with pytest.raises(mf.InputError, match="adjust=False"):
        fit.loo()


def test_adjustment_reaches_the_asymptotic_sandwich():
    rng, rows = np.random.default_rng(0), 100_000
    wide = np.arange(rows) % 2
    data = pd.DataFrame({"wide": wide, "y": rng.normal(0, 1 + 4 * wide)})
    fit = mf.quantreg("y ~ wide", data, tau=0.9, seed=1)
    unit = (0.09 / (rows / 2)) ** 0.5 / stats.norm.pdf(stats.norm.ppf(0.9))
    np.testing.assert_allclose(fit.summary().sd[:2], [unit, unit * 26**0.5], rtol=0.12)


@pytest.mark.parametrize(("prior", "steered"), [({}, True), ({"b0": 1, "B0": 300}, False)])
def test_wide_quantreg_is_exact_and_steers_by_near_rows(prior, steered):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(3000, 30))).add_prefix("x")
    data["y"] = data.x0 + rng.lognormal(size=len(data))
    fit = mf.quantreg("y ~ .", data, adjust=False, scale=0.5, seed=1, **prior)
    likelihood = fit._run.recipe.kernel
    for part in ("second", "target", "likelihood"):
        likelihood = likelihood.arguments.get(part, likelihood)
    assert np.isfinite(likelihood.arguments["horizon"]) == steered

    target, points = likelihood.build(), rng.normal(size=(40, 31)) * rng.uniform(0, 3, (40, 1))
    x = np.column_stack([np.ones(len(data)), data.iloc[:, :-1]])
    exact = -abs(data.y.to_numpy() - target.parameters(points) @ x.T).sum(1)
    exact += target.log_density(points[0]) - exact[0]  # known up to a constant
    np.testing.assert_allclose(target.log_density(points), exact)
    np.testing.assert_allclose([target.log_density(point)[0] for point in points], exact)

    whole = Blueprint(likelihood.part, **likelihood.arguments | {"horizon": np.inf}).build()
    typical = rng.normal(size=31)
    forces = [each.gradient_at(typical, cheap=True) for each in (target, whole)]
    np.testing.assert_allclose(*forces, atol=0.3)


@pytest.mark.parametrize("tau", [0.5, 0.9])
def test_intervals_cover_with_unequal_variances(tau):
    coverage, errors = runpy.run_path(SIMULATION)["coverage"], "normal, sd from 0.5 to 2.5"
    assert 0.92 <= coverage(errors, tau, 300, 200).mean() <= 0.98


def test_unadjusted_intervals_do_not_cover():
    assert (
        runpy.run_path(SIMULATION)["coverage"]("normal", 0.9, 300, 80, adjust=False).mean() < 0.85
    )


@pytest.mark.parametrize("model", [mf.quantreg, mf.tregress])
@pytest.mark.parametrize("prior", [None, "weak"])
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_the_units_of_y_change_nothing_else(d, model, prior, factor):
    fit = model("y ~ x", d, prior=prior, seed=1)
    scaled = model("y ~ x", d.assign(y=d.y * factor), prior=prior, seed=2)["x"] / factor
    assert_moments(fit, {"x": (scaled.mean(), scaled.std())}, 5000)
    assert 0.07 < scaled.std() < 0.12


def test_adjusted_coefficients_ignore_a_fixed_scale(d):
    fit = mf.quantreg("y ~ x", d, scale=1000, seed=1)
    assert fit.names == ("Intercept", "x")
    assert_moments(fit, moments(mf.quantreg("y ~ x", d, seed=2), *fit.names), 5000)


@pytest.mark.parametrize("model", [mf.quantreg, mf.tregress])
@pytest.mark.parametrize("prior", [None, "weak"])
def test_wild_outliers_change_little(d, model, prior):
    fit = model("y ~ x", d.assign(y=d.y.mask(d.index < 3, 1e9)), prior=prior, seed=1)
    clean = model("y ~ x", d, seed=2)["x"]
    assert fit["x"].mean() == pytest.approx(clean.mean(), abs=clean.std() / 2)
    assert fit["x"].std() == pytest.approx(clean.std(), rel=0.3)


def test_a_median_among_tied_responses_is_covered(d):
    summary = mf.quantreg("y ~ x", d.assign(y=d.y.mask(d.index < 150, 0)), seed=1).summary()[:2]
    assert (summary["2.5%"] < 0).all()
    assert summary["97.5%"].between(0, 0.05).all()


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ x", {"tau": 90}, "between 0 and 1"),
        ("y ~ x", {"tau": [0.1, 0.9]}, "tau must be a finite number"),
        ("y ~ x", {"tau": 0.999}, "cannot place it"),
        ("y ~ x", {"scale": 0}, "above 0"),
        ("y ~ x", {"adjust": "no"}, "True or False"),
        ("I(2 * x) ~ x", {}, "no residuals"),
        ("I(2 * x) ~ x", {"adjust": False}, "collapses to 0"),
    ],
)
def test_quantreg_refusals(d, formula, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.quantreg(formula, d, **arguments)


def test_estimated_df_matches_quadrature():
    y = np.random.default_rng(0).standard_t(2, 30)

    def log_density(centre, log_variance, log_excess):
        df, scale = 1 + np.exp(log_excess), np.exp(log_variance / 2)
        rows = stats.t.logpdf(y[:, None, None, None], df, centre, scale)
        return rows.sum(0) + stats.gamma.logpdf(df - 1, 2, scale=10) + log_excess

    axes = np.linspace(-2, 2, 40), np.linspace(-3, 3.5, 40), np.linspace(-6, 5.5, 40)
    fit = mf.tregress("y ~ 1", pd.DataFrame({"y": y}), df=None, seed=1).derive(
        v=lambda draws: np.log(draws["sigma2"]), u=lambda draws: np.log(draws["df"] - 1)
    )
    assert_moments(
        fit, dict(zip(["Intercept", "v", "u"], grid_moments(log_density, *axes), strict=True))
    )


@pytest.mark.parametrize(
    ("ceiling", "arguments"),
    [
        (3, {}),
        (3, {"start": {"x": -0.4}}),
        (1.9, {"prior": {"x": stats.uniform(-2, 3.9)}}),
        (1.9, {"prior": lambda beta: 0.0 if beta[0] < 1.9 else -np.inf}),
    ],
)
def test_modes_from_a_cluster_of_outliers_get_their_exact_shares(d, ceiling, arguments):
    x, y = d.x.mask(d.index < 14, 10 + d.z / 5), (d.y - 1).mask(d.index < 14, -5.2 + d.t / 10)
    slopes, log_scales = np.arange(-0.795, ceiling, 0.01), np.linspace(-0.6, 1.2, 40)
    residuals = y.to_numpy() - slopes[:, None, None] * x.to_numpy()
    logs = stats.t.logpdf(residuals, 4, 0, np.exp(log_scales)[:, None]).sum(-1)
    mass = np.exp(logs - logs.max()).sum(1)
    share = mass[slopes < 0.7].sum() / mass.sum()
    assert 0.05 < share < 0.95
    fit = mf.tregress("y ~ x - 1", pd.DataFrame({"x": x, "y": y}), **arguments, seed=1)
    assert_quantiles(fit, {"x": [0.7]}, [share])
    assert "2 modes" in str(fit)


def test_each_pair_with_an_outlier_splits_evenly_and_independently(d):
    d = d.assign(pair=np.minimum(d.index // 2, 6), y=d.y + 40 * (d.index < 12) * (d.index % 2))
    fit = mf.tregress("y ~ 0 + C(pair) + x", d, seed=1)
    high = fit.draws[:, :, :6].reshape(-1, 6) > 21
    assert abs(high.mean(0) - 0.5).max() < 0.06
    assert len(np.unique(high, axis=0)) == 2**6


def test_a_prior_in_conflict_with_the_data_has_its_own_mode():
    y = np.array([-0.2, -0.1, 0, 0.1, 0.2])

    def log_density(centre, log_variance):
        rows = stats.t.logpdf(y[:, None, None], 4, centre, np.exp(log_variance / 2))
        return rows.sum(0) + stats.norm.logpdf(centre, 6, 1)

    expected = grid_moments(log_density, np.linspace(-2, 11, 1300), np.linspace(-8, 10, 90))[0]
    fit = mf.tregress("y ~ 1", pd.DataFrame({"y": y}), b0=6, B0=1, seed=1)
    assert_moments(fit, {"Intercept": expected})


@pytest.mark.parametrize(("df", "ties"), [(4, 170), (None, 110)])
def test_ties_that_collapse_the_variance_are_refused(d, df, ties):
    tied = d.assign(y=d.y.mask(d.index < ties, 0))
    with pytest.raises(mf.InputError, match="collapses to 0"):
        mf.tregress("y ~ x", tied, df=df)
    assert mf.tregress("y ~ x", tied, df=df, prior="weak", seed=1)["sigma2"].min() > 1e-4
    fewer = d.assign(y=d.y.mask(d.index < ties - 20, 0))
    assert mf.tregress("y ~ x", fewer, df=df, seed=1)["sigma2"].min() > 1e-4


def test_a_huge_df_is_the_normal_model(d):
    normal = mf.regress("y ~ x", d, mcmc=25_000, seed=2)
    assert_moments(mf.tregress("y ~ x", d, df=1e15, seed=1), moments(normal, *normal.names), 90_000)


def test_tregress_refusals(d):
    with pytest.raises(mf.InputError, match="df must be above 0"):
        mf.tregress("y ~ x", d, df=0)
    with pytest.raises(mf.InputError, match="df=None"):
        mf.tregress("y ~ x", d, prior={"df": stats.expon(0, 30)})
    with pytest.raises(mf.InputError, match="too few"):
        mf.tregress("y ~ x", d[:2])
