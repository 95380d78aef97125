import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot as plt
from scipy import special

import mcmcfit as mf
from mcmcfit.models.ecological.fit import EcologicalFit
from reference import assert_moments

MARGINS = "r0", "r1", "c0", "c1"
FIRM = {"a0": 6, "b0": 1.5, "a1": 6, "b1": 1.5}
TABLES = pd.DataFrame(
    [[60, 40, 55, 45], [5, 20, 4, 21], [0, 30, 12, 18], [12, 3, 15, 0], [400, 100, 310, 190]],
    columns=MARGINS,
    index=list("abcde"),
)


def importance_moments(tables, logits, further):
    """From draws of the prior, with `logits` as (draw, row, table)."""
    rates, weights = special.expit(logits), np.ones(len(logits))
    for t, (r0, r1, c0, _) in enumerate(tables.to_numpy()):
        cells = np.arange(c0 + 1)[:, None]
        first = (
            special.comb(r0, cells) * rates[:, 0, t] ** cells * (1 - rates[:, 0, t]) ** (r0 - cells)
        )
        rest = c0 - cells
        second = (
            special.comb(r1, rest) * rates[:, 1, t] ** rest * (1 - rates[:, 1, t]) ** (r1 - rest)
        )
        weights *= (first * second).sum(0)
    values = np.column_stack([rates.reshape(len(rates), -1), further])
    weights /= weights.sum()
    means = weights @ values
    return zip(means, np.sqrt(weights @ (values - means) ** 2), strict=True), 1 / (
        weights @ weights
    )


SMALL = pd.DataFrame([[6, 2, 5, 3], [1, 7, 2, 6], [0, 0, 0, 0], [4, 4, 0, 8]], columns=MARGINS)


@pytest.mark.parametrize("model", [mf.hier_ei, mf.dynamic_ei])
def test_small_tables_match_importance_sampling_from_the_prior(model):
    rng, size = np.random.default_rng(0), 150_000
    levels = rng.normal([[0.5], [0]], [[1], [2.287656**0.5]], (size, 2, 1))
    variances = 1.5 / rng.chisquare(6 + (model is mf.dynamic_ei), (size, 2, 1))
    noise = np.sqrt(variances) * rng.standard_normal((size, 2, 4))
    if model is mf.dynamic_ei:
        noise = noise.cumsum(2) - noise.cumsum(2).mean(2, keepdims=True)
    moments, ess = importance_moments(SMALL, levels + noise, levels[..., 0])
    fit = model(*MARGINS, SMALL, m0=0.5, M0=1, **FIRM, seed=1, mcmc=3000)
    assert_moments(fit, dict(zip(fit.names, moments, strict=False)), ess)


def precincts(count, drift=0.0):
    rng = np.random.RandomState(3)
    people = rng.randint(400, 1200, count)
    r0 = rng.binomial(people, rng.uniform(0.1, 0.9, count))
    noise = (drift * rng.randn(2, count)).cumsum(1) if drift else 0.35 * rng.randn(2, count)
    p0, p1 = special.expit(noise + np.array([[0.7], [-0.5]]))
    c0 = rng.binomial(r0, p0) + rng.binomial(people - r0, p1)
    return pd.DataFrame({"r0": r0, "r1": people - r0, "c0": c0, "c1": people - c0})


def test_large_tables_match_mcmcpack():
    """MCMCpack 1.6-3, whose normal approximation is good at this size."""
    fit = mf.hier_ei(*MARGINS, precincts(30), **FIRM, seed=1)
    expected = {
        "p0[0]": (0.6326, 0.06624),
        "p1[7]": (0.5511, 0.09564),
        "mu0": (0.673, 0.1599),
        "mu1": (-0.3188, 0.1714),
        "sigma2[0]": (0.1802, 0.07279),
        "sigma2[1]": (0.2124, 0.08552),
    }
    assert_moments(fit, expected, 2900)
    fit = mf.dynamic_ei(*MARGINS, precincts(30, 0.15), a0=4, b0=0.1, a1=4, b1=0.1, seed=1)
    expected = {
        "p0[0]": (0.5923, 0.04396),
        "p1[7]": (0.4526, 0.03663),
        "p0[20]": (0.7496, 0.02509),
        "sigma2[0]": (0.03016, 0.01494),
        "sigma2[1]": (0.02719, 0.0126),
    }
    assert_moments(fit, expected, 7900)


def test_an_empty_table_adds_no_information():
    fit = mf.hier_ei([60, 0, 50], [40, 0, 50], [55, 0, 45], [45, 0, 55], seed=1)
    without = mf.hier_ei([60, 50], [40, 50], [55, 45], [45, 55], seed=2).summary()
    expected = {name: without.loc[name, ["mean", "sd"]] for name in ("mu0", "mu1", "p0[0]")}
    assert_moments(fit, expected, without.ess_bulk.min())
    assert fit.rates().loc[1, "p0"][["lower_bound", "upper_bound"]].tolist() == [0, 1]


@pytest.mark.parametrize("model", [mf.hier_ei, mf.dynamic_ei])
def test_margins_that_allow_perfect_segregation_leave_doubt(model):
    fit = model([9, 3, 5], [1, 7, 5], [9, 3, 5], [1, 7, 5], seed=1)
    assert fit.info["converged"]
    assert (fit.draws[..., :6].std((0, 1)) > 0.08).all()


def test_many_segregated_tables_converge_promptly():
    rng = np.random.default_rng(0)
    rows = rng.integers(50, 900, (2, 60))
    c0 = rng.binomial(rows, [[0.9997], [0.0003]]).sum(0)
    fit = mf.hier_ei(*rows, c0, rows.sum(0) - c0, seed=1)
    assert fit.info["converged"] and fit.info["mcmc"] < 3000
    assert fit["mu0"].min() > 5 and fit["mu1"].max() < -5


@pytest.fixture(scope="module")
def fit():
    return mf.hier_ei(*MARGINS, TABLES, **FIRM, seed=1)


def test_names_rates_and_bounds(fit):
    assert fit.names[:2] + fit.names[-5:] == (
        *("p0[a]", "p0[b]", "p1[e]", "mu0", "mu1", "sigma2[0]", "sigma2[1]"),
    )
    rates = fit.rates(realised=False)
    assert rates.loc["b", ("p1", "mean")] == pytest.approx(fit["p1[b]"].mean())
    bounds = rates.loc[:, (slice(None), ["lower_bound", "upper_bound"])].sort_index(axis=1)
    expected = [[0.25, 55 / 60, 0, 1], [0, 0.8, 0, 0.2], [0, 1, 0.4, 0.4], [1, 1, 1, 1]]
    np.testing.assert_allclose(bounds[:4], expected)


def test_realised_rates_keep_within_their_bounds(fit):
    rates = fit.rates()
    for own in (rates["p0"].drop("c"), rates["p1"]):
        assert (own.lower_bound <= own["2.5%"]).all() and (own["97.5%"] <= own.upper_bound).all()
    assert np.isnan(rates.loc["c", ("p0", "mean")])
    pooled = fit.pooled()
    counts = pooled["p0"] * TABLES.r0.sum() + pooled["p1"] * TABLES.r1.sum()
    np.testing.assert_allclose(counts, TABLES.c0.sum())


def test_totals_are_weighted_by_population(fit):
    totals = fit.totals(realised=False)
    assert totals.loc["p0", "mean"] == pytest.approx(
        np.average(fit.rates(realised=False)["p0", "mean"], weights=TABLES.r0)
    )
    assert totals.loc["p0", "lower_bound"] == pytest.approx((15 + 12 + 210) / 477)
    assert f"{fit.totals().loc['p1', 'mean']:.3f}" in repr(fit)
    assert "weighted by population" in fit._repr_html_()


def test_every_form_of_the_walks_matrix_gives_the_walk():
    data, W = precincts(8, 0.2), np.eye(8, k=1) + np.eye(8, k=-1)
    walk = mf.dynamic_ei(*MARGINS, data, **FIRM, seed=1).summary()
    order = [3, 7, 0, 5, 1, 6, 2, 4]
    labelled = pd.DataFrame(W + np.eye(8), list("01234567"), list("01234567"))
    for matrix in (labelled, scipy.sparse.coo_array(W[order][:, order])):
        fit = mf.dynamic_ei(*MARGINS, data.iloc[order], W=matrix, **FIRM, seed=2)
        expected = {name: walk.loc[name, ["mean", "sd"]] for name in walk.index[:-2]}
        assert_moments(fit, expected, walk.ess_bulk.min())


def test_incomplete_tables_are_dropped_or_keep_their_place_in_time():
    gappy = TABLES.assign(c0=TABLES.c0.mask(TABLES.index == "b"))
    with pytest.warns(mf.DataWarning, match="dropped"):
        assert "p0[b]" not in mf.hier_ei(*MARGINS, gappy, **FIRM, seed=1)
    with pytest.warns(mf.DataWarning, match="empty"):
        assert "p0[b]" in mf.dynamic_ei(*MARGINS, gappy, **FIRM, seed=1)


def test_start_is_honoured(monkeypatch):
    def first_draw(recipe, states, *_, **details):
        target = recipe.kernel.arguments["target"].build(states[0])
        return dict(zip(recipe.names, target.parameters(states[0]["position"])[0], strict=True))

    monkeypatch.setattr(EcologicalFit, "_sample", first_draw)
    start = {"p0[e]": 0.999, "p1[a]": 0.01, "mu1": 3, "sigma2[0]": 1e4}
    begun = mf.hier_ei(*MARGINS, TABLES, start=start)
    assert {name: begun[name] for name in start} == pytest.approx(start)


@pytest.mark.parametrize(
    ("margins", "arguments", "message"),
    [
        (([0.6, 0.3], [0.4, 0.7], [0.5, 0.2], [0.5, 0.8]), {}, "shares"),
        (([60.5, 30], [39.5, 70], [50, 20], [50, 80]), {}, "shares"),
        (([6, 3], [4, 7], [5, 2], [5, 9]), {}, "must equal.*rows 1"),
        (([-6, 3], [16, 7], [5, 2], [5, 8]), {}, "counts"),
        (([6, 3], [4], [5, 2], [5, 8]), {}, "r1 has 1 values"),
        (([0], [0], [0], [0]), {}, "largest table"),
        (MARGINS, {}, "data="),
        (MARGINS, {"data": TABLES.set_axis(list("aabcd"))}, "'a' repeats"),
        (MARGINS, {"data": TABLES, "b0": 0}, "b0 must be above 0"),
        (MARGINS, {"data": TABLES, "start": {"p0[a]": 1}}, "out of range"),
        (MARGINS, {"data": TABLES, "W": np.ones((4, 4))}, "5 tables"),
        (MARGINS, {"data": TABLES, "W": np.eye(5, k=1)}, "symmetric"),
        (MARGINS, {"data": TABLES, "W": -np.ones((5, 5))}, "negative"),
        (MARGINS, {"data": TABLES, "W": np.eye(5)}, "no two tables"),
    ],
)
def test_refusals(margins, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.dynamic_ei(*margins, **arguments)


@pytest.mark.parametrize("over_time", [False, True])
def test_tomography_lines_satisfy_the_margins(fit, over_time):
    figure = mf.tomography_plot(*MARGINS, TABLES.set_axis([r"$\x$", *"bcde"]), over_time=over_time)
    figure.canvas.draw()
    ends = np.array(figure.axes[0].collections[0].get_segments())
    counts = (ends * TABLES[["r0", "r1"]].to_numpy()[:, None]).sum(2)
    np.testing.assert_allclose(counts.T, [TABLES.c0] * 2)
    dots = fit.plot("tomography", over_time=over_time).axes[0].collections[1].get_offsets()
    assert dots[0, 0] == pytest.approx(fit["p0[a]"].mean())
    plt.close("all")
