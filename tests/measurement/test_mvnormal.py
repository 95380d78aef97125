import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mcmcfit as mf
from generic import posteriors
from joint import keeps_joint_distribution, sweep
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.mvnormal import MultivariateNormal
from mcmcfit.models.measurement._mvnormal_data import by_pattern
from reference import assert_moments

ignore_short = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
NA = np.nan
MURRAY = pd.DataFrame(
    {"x": [1, 1, -1, -1, 2, 2, -2, -2, *[NA] * 4], "y": [1, -1, 1, -1, *[NA] * 4, 2, 2, -2, -2]}
)
AIR = mf.datasets.load("airquality").iloc[:, :4]


def simulated(rows, columns, lost, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))
    return pd.DataFrame(np.where(rng.random(values.shape) < lost, NA, values)).add_prefix("v")


@pytest.mark.parametrize("right", [True, False], ids=["sampler", "control"])
@pytest.mark.parametrize("known_mean", [False, True])
def test_joint_distribution(known_mean, right):
    df, kappa = 7, 0 if known_mean else 2
    centre, scale = np.array([0.5, -1, 0]), np.array([[4, 1, 0], [1, 3, -1], [0, -1, 5.0]])
    pseudo = kappa * np.outer([*centre, 1], [*centre, 1]) + np.pad(scale, (0, 1))
    # The first two patterns are compressed, the second by fewer rows than it has gaps.
    missing = np.array([[1, 0, 1]] * 5 + [[1, 1, 0]] * 3 + [[0, 1, 0]] * 2 + [[0, 0, 0]], bool)
    inverse_root = np.linalg.cholesky(np.linalg.inv(scale))

    def simulate(rng):
        rows = rng.normal(size=(df if right else df + 2, 3)) @ inverse_root.T
        matrix = np.linalg.inv(rows.T @ rows)
        root = np.linalg.cholesky(matrix)
        mean = np.zeros(3) if known_mean else centre + root @ rng.normal(size=3) / kappa**0.5
        return (mean, matrix), np.where(missing, np.nan, mean + rng.normal(size=(11, 3)) @ root.T)

    def transition(parameters, values, rng):
        kernel = Blueprint(
            MultivariateNormal,
            data=by_pattern(values, compress=True)[0],
            pseudo=pseudo,
            df=df + 11,
            known_mean=known_mean,
            centre=np.zeros(3),
            scale=np.ones(3),
        )
        state = {"mean": parameters[0].copy(), "root": np.linalg.cholesky(parameters[1])}
        draw = sweep(kernel, state, rng, 8)
        return np.zeros(3) if known_mean else draw[:3], mf.xpnd(draw[-9:-3])

    def statistics(parameters, values):
        mean, matrix = parameters
        errors = np.nan_to_num(values - mean)
        fit = np.sum(errors @ np.linalg.inv(matrix) * errors)
        return [*(errors.sum(0) / np.diag(matrix)), *mf.vech(matrix), np.linalg.det(matrix), fit]

    assert keeps_joint_distribution(simulate, transition, statistics) == right


@settings(max_examples=15)
@given(st.integers(1, 11), st.sampled_from([0, 0.1, 0.5]), st.booleans())
def test_the_e_step_matches_plain_numpy(columns, lost, compress):
    values, mean = simulated(300, columns, lost).to_numpy(), np.linspace(-1, 1, columns)
    matrix = np.eye(columns) + np.outer(mean, mean) + 0.5
    expected = np.zeros((columns + 1, columns + 1))
    for row in values:
        gone = np.isnan(row)
        slopes = np.linalg.solve(matrix[~gone][:, ~gone], matrix[~gone][:, gone])
        filled = np.append(row, 1)
        filled[:-1][gone] = mean[gone] + (row - mean)[~gone] @ slopes
        expected += np.outer(filled, filled)
        expected[np.ix_(gone, gone)] += matrix[gone][:, gone] - matrix[gone][:, ~gone] @ slopes
    data = by_pattern(values, compress)[0].build()
    assert data.expected(mean, np.linalg.cholesky(matrix))[0] == pytest.approx(expected, abs=1e-8)


def test_murrays_data_have_both_modes_in_the_right_proportions():
    fit = mf.mvnormal(MURRAY, mean=0, seed=1)
    rho = fit["rho[y, x]"]
    assert_moments(fit, {"rho[x, y]": (0, posteriors.MURRAY_SQUARE**0.5)})
    parts = mf.Chain(np.stack([rho > 0, abs(rho) < 0.5], axis=2)).summary()
    assert (abs(parts["mean"] - [0.5, posteriors.MURRAY_MIDDLE]) < 4.5 * parts["mcse"]).all()
    # EM must not stop on the saddle at 0.
    assert abs(fit.mle).tolist() == pytest.approx([8 / 3, 4 / 3, 8 / 3, 0.5], abs=1e-4)
    assert abs(fit.mode["rho[x, y]"]) > 0.5


def test_modes_too_far_apart_to_cross_are_not_called_converged():
    with pytest.warns(mf.ConvergenceWarning, match="rho"):
        mf.mvnormal(pd.concat([MURRAY] * 1000), mean=0, mcmc=2500, seed=2)


def test_em_matches_the_likelihood_maximised_by_optim_in_r():
    mle = mf.mvnormal(AIR, seed=1).mle
    expected = [41.871173, 184.846806, 9.957516, 77.882353, 1044.01865, 942.52984, -64.635928]
    assert mle.iloc[:7].tolist() == pytest.approx(expected, rel=1e-6)


def test_complete_data_match_the_conjugate_posterior():
    data, n = simulated(15, 3, 0), 15
    fit = mf.mvnormal(data, mu0={"v0": 2}, kappa0=4, v0=6, S0=[1, 2, 3], seed=3)
    mean = data["v0"].mean()
    scale = 1 + n * data["v0"].var(ddof=0) + 4 * n / (4 + n) * (mean - 2) ** 2
    variance = stats.invgamma((6 + n - 2) / 2, scale=scale / 2)
    centre = (8 + n * mean) / (4 + n)
    expected = {"mu[v0]": (centre, (variance.mean() / (4 + n)) ** 0.5)}
    assert_moments(fit, expected | {"Sigma[v0, v0]": (variance.mean(), variance.std())})
    assert fit.mode["Sigma[v0, v0]"] == pytest.approx(scale / (6 + n + 3 + 2))


def test_a_column_observed_throughout_has_jeffreys_exact_margin():
    data = simulated(20, 3, 0).assign(v2=lambda d: d["v2"].mask(d["v0"] > 0))
    variance = stats.invgamma((20 - 3) / 2, scale=19 * data["v0"].var() / 2)
    expected = {"mu[v0]": (data["v0"].mean(), (variance.mean() / 20) ** 0.5)}
    expected["Sigma[v0, v0]"] = variance.mean(), variance.std()
    assert_moments(mf.mvnormal(data, seed=4), expected)


def test_imputations_keep_the_data_and_follow_the_conditional():
    data = simulated(4000, 2, 0).set_axis(np.arange(4000)[::-1])
    holed = data.assign(v1=data["v1"].mask(data["v0"] > 0.5))
    holed.iloc[7] = NA
    fit = mf.mvnormal(holed, seed=5)
    first, second = fit.impute(2, seed=1)
    pd.testing.assert_frame_equal(first.where(holed.notna()), holed, check_exact=True)
    assert first.notna().all(axis=None) and fit.info["rows_dropped"] == 1
    assert ((first != second) == holed.isna()).all(axis=None)
    assert first.equals(fit.impute(2, seed=1)[0])
    filled = holed["v1"].isna()
    errors = (first["v1"] - 0.5 * first["v0"])[filled]
    assert (errors.mean(), errors.var()) == pytest.approx((0, 1.5), abs=0.3)
    assert abs(holed["v1"].mean() - data["v1"].mean()) > 0.3 > 2 * abs(first["v1"].mean())


@ignore_short
@settings(max_examples=15)
@given(st.integers(1, 10), st.integers(-8, 8), st.sampled_from([0, 0.05, 0.2]))
def test_units_change_nothing_else(columns, power, lost):
    data, unit = simulated(80, columns, lost), 10.0**power
    plain = mf.mvnormal(data, mcmc=20, burnin=5, seed=1)
    moved = mf.mvnormal((data + 1000) * unit, mcmc=20, burnin=5, seed=1)
    assert moved["mu[v0]"] / unit - 1000 == pytest.approx(plain["mu[v0]"], abs=1e-5)
    assert moved["Sigma[v0, v0]"] / unit**2 == pytest.approx(plain["Sigma[v0, v0]"], rel=1e-5)


def test_too_few_complete_rows_get_a_proper_prior_and_say_so():
    data = simulated(300, 12, 0.35)
    fit = mf.mvnormal(data, seed=6)
    assert "inverse Wishart" in fit.info["priors"][0] and "weak prior" in repr(fit)
    assert fit.select("rho").draws.mean() == pytest.approx(0.5, abs=0.08)
    with pytest.raises(mf.InputError, match="more complete rows"):
        mf.mvnormal(data, prior="jeffreys")


@ignore_short
def test_start_is_honoured():
    data = simulated(400, 2, 0).assign(v1=lambda d: d["v1"].mask(d.index >= 20))
    fit = mf.mvnormal(data, start={"mu[v1]": 50, "rho[v0, v1]": 0}, burnin=0, mcmc=1, seed=1)
    assert (fit["mu[v1]"] > 40).all()


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (AIR.assign(a="text"), {}, "'a' holds labels"),
        (AIR.assign(a=1), {}, "'a' have fewer than two"),
        (AIR.assign(a=NA), {}, "'a' have fewer than two"),
        (AIR.assign(a=np.inf), {}, "'a' is infinite"),
        (AIR.assign(a=2 * AIR["Wind"] + AIR["Temp"]), {}, "'Wind', 'Temp', 'a' are linear"),
        (MURRAY[4:], {}, "Only 0 rows have values for 'x', 'y'"),
        (AIR[:0], {}, "fewer than two"),
        (AIR, {"mean": {"Wind": 0}}, "every column"),
        (AIR, {"mean": 0, "kappa0": 1}, "Known means"),
        (AIR, {"mu0": 1}, "kappa0"),
        (AIR, {"v0": 5}, "both v0 and S0"),
        (AIR, {"v0": 2, "S0": 1}, "above 3"),
        (AIR, {"v0": 5, "S0": 0}, "positive definite"),
        (AIR, {"prior": "flat"}, "jeffreys"),
        (AIR, {"start": {"rho[Wind, Temp]": 2}}, "not positive definite"),
        (np.zeros((3, 201)), {}, "1 to 200"),
    ],
)
def test_refusals(data, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.mvnormal(data, **arguments)
