"""Rank-normalised R-hat, effective sizes and Monte Carlo errors, against ArviZ."""

import arviz as az
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import mcmcfit as mf
from mcmcfit import diagnostics as dg
from mcmcfit.diagnostics.ranks import rank_mixing, rank_mixings

rng = np.random.default_rng(0)


def autoregressive(phi, *shape):
    return signal.lfilter([1], [1, -phi], rng.normal(size=shape))


def sticky(*shape):
    moves = np.where(rng.uniform(size=shape) < 0.3, np.arange(shape[1]), 0)
    return np.take_along_axis(rng.normal(size=shape), np.maximum.accumulate(moves, axis=1), 1)


u = rng.normal(size=(2, 1000))
SERIES = {
    "independent": rng.normal(size=(4, 1000)),
    "odd length": autoregressive(0.5, 3, 777),
    "one chain": autoregressive(0.5, 1, 1001),
    "slow": autoregressive(0.97, 4, 2000),
    "very slow": autoregressive(0.998, 4, 3000),
    "antithetic": autoregressive(-0.8, 4, 500),
    "rejections": sticky(4, 1001),
    "counts": rng.poisson(3, (4, 500)).astype(float),
    "signed zeros": np.round(rng.normal(size=(4, 500))),
    "heavy tails": rng.standard_cauchy((4, 500)),
    "unequal spreads": rng.normal(size=(2, 1000)) * [[1], [3]],
    "apart": u + np.array([[0], [10]]),
    "drifting": u + np.linspace(0, 10, 1000),
    "short": rng.normal(size=(4, 11)),
    "a few close pairs": np.repeat(u[:, :500], 2, axis=1) * (1 + 1e-14 * u),
    "two tight clusters": np.where(u[::-1] > 0, 1e6, 0) + 1e-8 * u,
}


@pytest.mark.parametrize("name", SERIES)
def test_summary_equals_arviz(name):
    x = SERIES[name]
    expected = {
        "mean": x.mean(),
        "sd": x.std(ddof=1),
        "mcse": az.mcse(x, method="mean"),
        **dict(zip(["2.5%", "50%", "97.5%"], np.quantile(x, [0.025, 0.5, 0.975]), strict=True)),
        "ess_bulk": az.ess(x, method="bulk"),
        "ess_tail": az.ess(x, method="tail", prob=(0.05, 0.95)),
    }
    if len(x) > 1:
        expected["r_hat"] = az.rhat(x)
    row = mf.Chain(x[:, :, None]).summary().iloc[0]
    np.testing.assert_allclose(row[list(expected)], np.ravel(list(expected.values())), rtol=1e-8)
    assert rank_mixing(x) == tuple(row[-3:])
    public = [dg.ess(x), dg.ess(x, "tail"), dg.rhat(x), dg.mcse(x)]
    np.testing.assert_allclose(np.ravel(public), row[["ess_bulk", "ess_tail", "r_hat", "mcse"]])


@pytest.mark.parametrize("name", ["odd length", "slow", "heavy tails", "counts"])
@pytest.mark.parametrize("method", ["mean", "sd", "quantile"])
def test_other_methods_equal_arviz(name, method):
    x, options = SERIES[name], {"prob": 0.2} if method == "quantile" else {}
    for ours, theirs in [(dg.ess, az.ess), (dg.mcse, az.mcse)]:
        expected = theirs(x, method=method, **options)
        np.testing.assert_allclose(ours(x, method, **options).iloc[0, 0], expected, rtol=1e-8)


def test_chains_that_disagree_or_drift_are_exposed():
    for name in ("apart", "drifting"):
        assert dg.ess(SERIES[name]).iloc[0, 0] < 4 and dg.rhat(SERIES[name]).iloc[0, 0] > 1.6
    assert dg.rhat(SERIES["drifting"][0]).iloc[0, 0] > 1.6
    assert dg.rhat(SERIES["unequal spreads"]).iloc[0, 0] > 1.1
    assert dg.rhat(np.repeat([[0.1], [0.7]], 100, axis=1)).iloc[0, 0] == np.inf


def plain_r_hat(x):
    scores = stats.norm.ppf((stats.rankdata(x).reshape(x.shape) - 0.375) / (x.size + 0.25))
    within = np.where(np.ptp(scores, axis=1) > 0, scores.var(1, ddof=1), 0).mean()
    with np.errstate(all="ignore"):
        return np.sqrt(1 - 1 / x.shape[1] + scores.mean(1).var(ddof=1) / within)


@given(st.integers(1, 5), st.integers(8, 70), st.sampled_from([3, 10, 200, 2**40]), st.integers(0))
def test_r_hat_follows_its_definition_with_any_ties(chains, length, levels, seed):
    x = np.random.default_rng(seed).integers(levels, size=(chains, length)).astype(float)
    halves = np.concatenate([x[:, : length // 2], x[:, -(length // 2) :]])
    expected = np.fmax(plain_r_hat(halves), plain_r_hat(abs(halves - np.median(halves))))
    np.testing.assert_allclose(rank_mixing(x).r_hat, expected, rtol=1e-10)


def test_many_parameters_on_threads_equal_each_alone():
    draws = autoregressive(0.6, 4, 301, 900).swapaxes(1, 2)[:, ::2]
    alone = [rank_mixing(draws[:, :, j]) for j in range(draws.shape[2])]
    np.testing.assert_array_equal(rank_mixings(draws), alone)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_gives_nan(bad):
    x = u.copy()
    x[1, 7] = bad
    assert np.isnan(rank_mixing(x)).all()
    assert mf.Chain(x[:, :, None]).summary().isna().all(axis=None)


def test_the_largest_numbers_are_ranked():
    x = u / abs(u).max() * 1.7e308
    np.testing.assert_allclose(rank_mixing(x), rank_mixing(u), rtol=1e-5)


@pytest.mark.parametrize("length", [0, 1, 2, 3])
def test_too_few_draws_give_no_diagnostics(length):
    fit = mf.Chain(u[:, :length, None])
    assert fit.summary()[["mcse", "ess_bulk", "ess_tail", "r_hat"]].isna().all(axis=None)
    assert f"2 chains of {length}" in repr(fit)
    if length:
        assert fit.summary()["50%"].iloc[0] == pytest.approx(np.median(u[:, :length]))
