"""What every diagnostic promises, and the places where coda is wrong."""

import functools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal, stats

import mcmcfit as mf
from diagnostics.make_coda_values import draws
from mcmcfit import diagnostics as dg
from mcmcfit.diagnostics.stationarity import _cramer_von_mises_tail

DRAWS = draws()
NAMES = list("abcde")
FUNCTIONS = {name: getattr(dg, name) for name in dg.__all__}
FUNCTIONS["summary"] = lambda x: mf.Chain(x.draws, x.names).summary()
UNITLESS = {
    *("ess_bulk", "ess_tail", "r_hat", "effective_size", "point", "z", "df"),
    *("reduction", "reduction_upper", "stationary", "start", "pvalue", "precise", "burnin"),
    *("total", "minimum", "dependence", "rejection_rate", *NAMES),
}
every_function = pytest.mark.parametrize("name", FUNCTIONS)


@functools.cache
def plain(name):
    return FUNCTIONS[name](mf.Chain(DRAWS, NAMES)).astype(float)


@every_function
@pytest.mark.parametrize("unit", [1e-9, 1e9, 1e-140, 1e140])
def test_units_change_nothing_else(name, unit):
    table = FUNCTIONS[name](mf.Chain(DRAWS * unit, NAMES)).astype(float)
    power = {"spectrum0_ar": 2, "initial_sequence": 2, "gelman_diag": 0}.get(name, 1)
    table /= [1 if column in UNITLESS else unit**power for column in table]
    for column, expected in plain(name).items():
        # As in ArviZ, rounding decides whether the two draws beside the median tie in distance.
        rtol = 1 / DRAWS[:, :, 0].size if column == "r_hat" else 1e-7
        np.testing.assert_allclose(table[column], expected, rtol)


@pytest.mark.parametrize(
    "name", ["effective_size", "gelman_diag", "geweke_diag", "autocorr", "crosscorr", "batch_se"]
)
def test_a_distant_origin_changes_nothing(name):
    table = FUNCTIONS[name](mf.Chain(DRAWS + 1e7, NAMES))
    pd.testing.assert_frame_equal(table, plain(name), rtol=1e-5, atol=1e-6)


@every_function
def test_constant_and_broken_columns_spoil_nothing(name):
    odd = np.dstack([np.full((3, 4000), 0.1), DRAWS[:, :, :2]])
    odd[1, 3000, 1:] = np.nan, np.inf
    fit = mf.Chain(np.dstack([odd, DRAWS]), ["constant", "nan", "inf", *NAMES])
    table, expected = FUNCTIONS[name](fit).astype(float), plain(name)
    pd.testing.assert_frame_equal(table.loc[expected.index, expected.columns], expected, rtol=1e-10)
    assert table.attrs == pytest.approx(expected.attrs)
    rows = table.T if name == "autocorr" else table
    verdicts = rows.columns.difference(["stationary", "precise", "minimum"])
    assert rows.loc[["nan", "inf"], verdicts].isna().all(axis=None)
    judged = [c for c in verdicts if c in UNITLESS - {"rejection_rate"} or str(c).endswith("se")]
    assert rows.loc[["constant"], judged].isna().all(axis=None)


def test_every_form_of_draws_is_read_alike():
    fit = mf.Chain(DRAWS[:, :200], NAMES)
    frame, expected = fit.to_frame(), dg.effective_size(fit)
    interleaved = frame.reset_index().sort_values(["draw", "chain"])
    for form in (frame, interleaved, frame.convert_dtypes()):
        pd.testing.assert_frame_equal(dg.effective_size(form), expected)
    for form in (fit.draws, fit.draws.tolist(), np.asfortranarray(fit.draws)):
        np.testing.assert_array_equal(dg.effective_size(form), expected)
    assert dg.effective_size(fit["b"]).iloc[0, 0] == expected.loc["b", "effective_size"]
    one = dg.effective_size(fit["b"][0]).iloc[0, 0]
    assert one == dg.effective_size(frame.loc[0, "b"]).loc["b", "effective_size"]
    counts = (10 * fit.draws).astype(np.int16)
    pd.testing.assert_frame_equal(dg.coda_summary(counts), dg.coda_summary(counts.astype(float)))
    assert dg.ess(np.ma.masked_less(fit["a"], 0)).isna().all(axis=None)


def test_the_draws_are_left_alone():
    x = DRAWS[:, :, :1].copy()
    for name in dg.__all__:
        FUNCTIONS[name](x)
    np.testing.assert_array_equal(x, DRAWS[:, :, :1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dg.rhat(DRAWS[0]), r"read as \(chain, draw\)"),
        (lambda: dg.rhat(DRAWS[None]), "must have axes"),
        (lambda: dg.rhat(DRAWS[:, :3]), "at least 4 draws"),
        (lambda: dg.rhat([[1, 2, 3, 4], [1, 2]]), "one length"),
        (lambda: dg.rhat(["a"] * 9), "real numbers"),
        (lambda: dg.rhat(DRAWS + 1j), "real numbers"),
        (lambda: dg.rhat(pd.DataFrame({"chain": [0] * 5 + [1] * 4, "x": 1.0})), "4 to 5 draws"),
        (lambda: dg.ess(DRAWS, "tails"), "Did you mean 'tail'"),
        (lambda: dg.gelman_diag(DRAWS[:1]), "only one"),
        (lambda: dg.gelman_diag(np.zeros((2, 8, 5001))), "multivariate=False"),
        (lambda: dg.crosscorr(np.zeros((1, 2, 5001))), "limit is 5,000"),
        (lambda: dg.geweke_diag(DRAWS, 0.6, 0.5), "overlap"),
        (lambda: dg.hpd_interval(DRAWS, 95), "between 0 and 1"),
        (lambda: dg.batch_se(DRAWS[:, :50]), "lower it"),
        (lambda: dg.batch_se(DRAWS, 2.5), "whole"),
        (lambda: dg.autocorr(DRAWS, [-1]), "at least 0"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mf.InputError, match=message):
        call()


def multivariate(x):
    return dg.gelman_diag(x, autoburnin=False).attrs["multivariate"]


def test_the_multivariate_factor_is_brooks_and_gelmans():
    x = DRAWS[:, :500]
    within, between = np.mean([np.cov(c.T) for c in x], 0), np.cov(x.mean(1).T)
    expected = np.sqrt(499 / 500 + (1 + 1 / 3) * linalg.eigvalsh(between, within)[-1])
    assert multivariate(x) == pytest.approx(expected, rel=1e-10)
    dependent = np.dstack([x, x[:, :, 0], 1 - x[:, :, :3].sum(2)])
    assert multivariate(dependent * np.logspace(-9, 9, 7)) == pytest.approx(expected, rel=1e-8)
    assert multivariate(np.dstack([x, np.repeat([[1], [2], [3]], 500, axis=1)])) == np.inf
    assert np.isnan(multivariate(x[:, :2]))


def test_gelman_and_rubins_table_follows_the_paper():
    x = DRAWS[:, 200:400, 2]
    (m, n), means, variances = x.shape, x.mean(1), x.var(1, ddof=1)
    b, w = n * means.var(ddof=1), variances.mean()
    v = (n - 1) / n * w + (m + 1) / (m * n) * b
    cross = np.cov(variances, means**2)[0, 1] - 2 * x.mean() * np.cov(variances, means)[0, 1]
    noise = ((n - 1) / n) ** 2 / m * variances.var(ddof=1)
    noise += ((m + 1) / (m * n)) ** 2 * 2 / (m - 1) * b**2
    noise += 2 * (m + 1) * (n - 1) / (m * n**2) * n / m * cross
    t = stats.t(2 * v**2 / noise, x.mean(), np.sqrt(v))
    row = dg.gelman_rubin_table(DRAWS[:, :400, 2]).iloc[0]
    np.testing.assert_allclose(row[["lower", "upper"]], t.interval(0.95), rtol=1e-9)
    np.testing.assert_allclose(row[-2:], dg.gelman_diag(DRAWS[:, :400, 2]).iloc[0])
    assert row["upper"] - row["lower"] > np.ptp(np.quantile(x, [0.025, 0.975]))


def test_a_chain_that_starts_far_out_is_not_called_stationary():
    x = DRAWS[0, :1000, 0] + np.where(np.arange(1000) < 300, 50, 0)
    assert dg.heidel_diag(x).iloc[0][["stationary", "start"]].tolist() == [True, 301]
    late = dg.heidel_diag(DRAWS[0, :1000, 0] + np.where(np.arange(1000) < 480, 50, 0)).iloc[0]
    assert not late["stationary"] and not late["precise"] and late["pvalue"] == 0


def test_the_cramer_von_mises_tail_matches_the_tables_and_falls():
    points = np.array([0.11888, 0.34730, 0.46136, 0.74346, 1.16786])
    expected = [0.5, 0.1, 0.05, 0.01, 0.001]
    np.testing.assert_allclose(_cramer_von_mises_tail(points), expected, rtol=1e-4)
    assert (np.diff(_cramer_von_mises_tail(np.geomspace(1e-6, 1e6, 500))) < 1e-14).all()


def test_heidel_heeds_its_level_with_several_chains():
    strict, lax = dg.heidel_diag(DRAWS, pvalue=0.6), dg.heidel_diag(DRAWS)
    assert strict["stationary"].sum() < lax["stationary"].sum()


def test_a_short_pilot_gets_only_the_minimum():
    with pytest.warns(UserWarning, match="needs 3,746"):
        table = dg.raftery_diag(DRAWS[:, :1000])
    assert (table["minimum"] == 3746).all() and table["total"].isna().all()


def test_batch_se_of_one_variable():
    assert dg.batch_se(DRAWS[:, :, 1]).iloc[0, 0] == plain("batch_se").loc["b", "batch_se"]


def test_lags_in_iterations():
    fit = mf.Chain(DRAWS, NAMES).window(thin=5)
    relative = dg.autocorr(fit, [1, 2, 300, 800])
    assert list(relative.index) == [5, 10, 1500]
    pd.testing.assert_frame_equal(dg.autocorr(fit, [5, 10], relative=False), relative[:2])
    with pytest.raises(mf.InputError, match="multiples"):
        dg.autocorr(fit, [3], relative=False)


def test_variance_estimates_find_an_autoregressions():
    x = signal.lfilter([1], [1, -0.9], np.random.default_rng(3).normal(size=(20, 20_000)))
    sums = dg.initial_sequence(x)
    assert (sums["positive"] >= sums["monotone"]).all()
    assert (sums["monotone"] >= sums["convex"] - 1e-9).all()
    batches = dg.batch_se(x, 1000).iloc[0, 0] ** 2 * x.size
    assert [*sums.mean()[1:], *dg.spectrum0_ar(x).mean()] == pytest.approx([100] * 4, rel=0.06)
    assert batches == pytest.approx(100, rel=0.25)


def test_a_straight_line_has_no_effective_draws():
    assert dg.effective_size(np.linspace(3, 4, 500)).iloc[0, 0] == 0


@given(st.integers(2, 60), st.floats(0.01, 0.99), st.integers(0))
def test_no_interval_is_shorter_than_the_hpd(count, prob, seed):
    x = np.random.default_rng(seed).exponential(size=count)
    table = dg.hpd_interval(x, prob)
    (lower, upper), inside = table.iloc[0], round(table.attrs["probability"] * count) + 1
    assert ((x >= lower) & (x <= upper)).sum() == inside
    shorter = (x >= x[:, None]) & (x - x[:, None] < upper - lower)
    assert shorter.sum(1).max() < inside


@functools.cache
def large():
    return mf.Chain(np.random.default_rng(0).uniform(size=(4, 3800, 320)))


@every_function
def test_extra_memory_is_under_half_of_the_draws(name):
    fit = large()
    FUNCTIONS[name](fit.select("x[1]"))  # which imports what it needs
    tracemalloc.start()
    FUNCTIONS[name](fit, **({"transform": True} if name == "gelman_diag" else {}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < fit.draws.nbytes / 2
