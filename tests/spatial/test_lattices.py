"""The posteriors of observed lattices."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, special

import mcmcfit as mf
from mcmcfit.models.spatial.lattices import _simulated
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import Layout
from reference import assert_moments, assert_quantiles, grid_moments
from spatial.enumeration import ISING, all_lattices, count_pairs

# By quadrature on the transfer matrix, under a uniform prior on (0, 1.2).
MOMENTS = {"beta": (0.42734290, 0.13300963)}
QUANTILES = {"beta": (0.15978081, 0.42970716, 0.68123251)}


@pytest.mark.parametrize("method", ["auto", "recursion", "exchange", "auxiliary"])
def test_each_exact_method_gives_the_exact_posterior(method):
    fit = mf.potts(ISING, beta_range=(0, 1.2), method=method, seed=1)
    assert fit.info["exact"] and "Exact" in repr(fit)
    assert fit.info["method"] == method.replace("auto", "recursion")
    for run in (fit, fit.extend(10_000)):
        assert_moments(run, MOMENTS)
        assert_quantiles(run, QUANTILES)


@pytest.mark.parametrize("arguments", [{"method": "reduced", "width": 6}, {"method": "path"}])
def test_good_approximations_are_close_and_say_what_they_are(arguments):
    fit = mf.potts(ISING, beta_range=(0, 1.2), seed=2, **arguments)
    assert not fit.info["exact"] and "Approximate" in repr(fit)
    assert_moments(fit, MOMENTS, reference_ess=2500)


@pytest.mark.parametrize("q", [2, 5])
def test_pseudolikelihood(q):
    grid = np.array(ISING) if q == 2 else mf.lattice.simulate((9, 8), 0.8, q, seed=3)
    has = np.pad(grid == np.arange(q)[:, None, None], ((0, 0), (1, 1), (1, 1))).astype(int)
    near = has[:, 2:, 1:-1] + has[:, :-2, 1:-1] + has[:, 1:-1, 2:] + has[:, 1:-1, :-2]

    @np.vectorize
    def log_density(beta):
        return np.take_along_axis(special.log_softmax(beta * near, 0), grid[None], 0).sum()

    fit = mf.potts(grid, method="pseudolikelihood", q=q, seed=3)
    assert_moments(fit, {"beta": grid_moments(log_density, np.linspace(0.002, 1.998, 500))[0]})
    assert "Approximate" in repr(fit)


@pytest.mark.parametrize(("q", "beta"), [(2, 0.9), (3, 1.1)])
def test_the_methods_agree_near_the_critical_point(q, beta, monkeypatch):
    grid = mf.lattice.simulate((7, 30), beta, q, seed=4)
    row = mf.potts(grid, method="recursion", seed=4, mcmc=25_000).summary().loc["beta"]
    expected = {"beta": (row["mean"], row["sd"])}
    assert_moments(mf.potts(grid, method="exchange", seed=4), expected, row["ess_bulk"])
    assert_moments(mf.potts(grid, method="path", seed=4), expected, 2500)
    monkeypatch.setattr(_simulated, "AFFORDABLE_WORK", 1.0)
    fit = mf.potts(grid, method="exchange", seed=4)
    assert not fit.info["exact"] and "measured mixing" in repr(fit).replace("\n       ", "")
    assert_moments(fit, expected, row["ess_bulk"])


@pytest.mark.parametrize(("side", "method"), [(22, "exchange"), (150, "path")])
def test_auto_is_exact_until_that_is_unaffordable(side, method):
    beta = 0.4 if method == "exchange" else 1.1
    fit = mf.potts(mf.lattice.simulate((side, side), beta, seed=5), seed=5)
    assert (fit.info["method"], fit.info["exact"]) == (method, method == "exchange")
    assert abs(fit["beta"].mean() - beta) < 4 * fit["beta"].std()


@pytest.mark.parametrize("method", ["recursion", "exchange", "path"])
@pytest.mark.parametrize("kind", ["chequered", "plain"])
def test_a_posterior_against_the_end_of_its_range(method, kind):
    grid = np.indices((6, 6)).sum(0) % 2 * (kind == "chequered")
    betas, pairs = np.linspace(0.0005, 1.9995, 2000), count_pairs(grid)
    logs = betas * pairs - mf.lattice.log_normalizer((6, 6), betas)
    fit = mf.potts(grid, q=2, method=method, seed=6)
    size = 2500 if method == "path" else np.inf
    assert_moments(fit, {"beta": grid_moments(lambda _: logs, betas)[0]}, size)


def test_labels_and_gaps_in_any_form():
    grid, mask = np.array(ISING), np.ones((10, 10), bool)
    mask[2:4, 3] = False
    expected = mf.potts(grid, mask=mask, seed=7).draws
    words = np.where(mask, np.array(["oak", "ash"], object)[grid], np.nan)
    for form in (
        np.where(mask, 2 * grid - 1, np.nan),
        np.ma.array(grid == 1, mask=~mask),
        words.tolist(),
        pd.DataFrame(words).convert_dtypes(),
    ):
        assert (mf.potts(form, seed=7).draws == expected).all()


def sites():
    row, col = np.indices((3, 4)).reshape(2, -1)
    y = [1, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0, 0]
    return pd.DataFrame({"r": row, "c": col, "x": np.cos(row + col) + 0.3, "y": y}).drop(index=3)


@pytest.mark.parametrize("method", ["recursion", "exchange", "auxiliary"])
def test_autologistic_against_enumeration(method):
    data, mask, x = sites(), np.zeros((3, 4), bool), np.zeros((3, 4))
    mask[data.r, data.c], x[data.r, data.c] = True, data.x
    grids, pairs = all_lattices(mask, 2)
    table = np.column_stack([((grids == 1) * x).sum((1, 2)), pairs])
    shift = ((grids == 1) * (0.2 * np.arange(4) - 0.3)).sum((1, 2))
    observed = table[(grids[:, mask] == data.y.to_numpy()).all(1)][0]

    def log_density(slope, beta):
        theta = np.stack([slope, beta], -1)
        log_z = special.logsumexp(theta @ table.T + shift, -1)
        return theta @ observed - log_z - (slope - 0.2) ** 2 / 2

    expected = grid_moments(log_density, np.linspace(-4, 5, 45), np.linspace(0.015, 1.485, 50))
    fit = mf.autologistic(
        "y ~ 0 + x + offset(0.2 * c - 0.3)",
        data.sample(frac=1, random_state=0),
        row="r",
        col="c",
        beta_range=(0, 1.5),
        b0=0.2,
        B0=1,
        method=method,
        seed=8,
    )
    assert fit.info["exact"]
    assert_moments(fit, dict(zip(["x", "beta"], expected, strict=True)))


def test_autologistic_on_real_data_in_any_units():
    data = mf.datasets.load("hopkins").query("row <= 20 and col <= 20")
    fit = mf.autologistic("present ~ row", data, row="row", col="col", seed=9)
    assert fit.info["exact"] and fit.info["method"] == "exchange"
    moved = data.assign(north=6.5e6 + 0.1 * data.row, east=30 * data.col, t=1.7e9 + 3600 * data.row)
    again = mf.autologistic("present ~ t", moved, row="north", col="east", seed=10)
    table = fit.summary()
    expected = {"t": table.loc["row"][:2] / 3600, "beta": table.loc["beta"][:2]}
    assert_moments(again, expected, table["ess_bulk"].min())


def test_autologistic_pseudolikelihood_is_a_logit_on_the_neighbours():
    data = mf.datasets.load("hopkins")
    spins = np.pad(2 * data.present.to_numpy().reshape(40, 40) - 1, 1)
    lead = spins[2:, 1:-1] + spins[:-2, 1:-1] + spins[1:-1, 2:] + spins[1:-1, :-2]
    table = mf.logit("present ~ beta", data.assign(beta=lead.ravel()), seed=1).summary()
    place = {"row": "row", "col": "col"}
    fit = mf.autologistic("present ~ 1", data, **place, method="pseudolikelihood", seed=11)
    assert_moments(fit, table[["mean", "sd"]].T.to_dict("list"), table["ess_bulk"].min())


@pytest.mark.parametrize(("method", "forgets"), [("gibbs", False), ("swendsen_wang", True)])
def test_a_chain_that_keeps_to_one_phase_is_found_out(method, forgets):
    ones, rng = np.ones((20, 20)), np.random.default_rng(1)
    field = Field(Layout(ones > 0), 2, design=ones[None], offset=0 * ones)
    state = field.first_state(1.3, rng)
    assert field.forgets_phase(method, 30, state, np.array([0.01, 1.3]), rng) == forgets


def test_a_smooth_map_that_misleads_pseudolikelihood():
    noise = np.random.default_rng(0).normal(size=(16, 16))
    y, (row, col) = ndimage.gaussian_filter(noise, 1.5) > 0, np.indices((16, 16))
    data = {"y": y.ravel(), "r": row.ravel(), "c": col.ravel()}
    fit = mf.autologistic("y ~ 1", data, row="r", col="c", B0=1e10, seed=1)
    exact = mf.potts(y, seed=1).summary().loc["beta"]
    assert mf.potts(y, method="pseudolikelihood", seed=1)["beta"].mean() > exact["mean"] + 0.3
    assert_moments(fit, {"beta": exact[["mean", "sd"]]}, exact["ess_bulk"])


def test_a_surrogate_agrees_with_the_recursion():
    data = mf.datasets.load("hopkins").query("row <= 8")
    exact, fit = (
        mf.autologistic("present ~ col", data, row="row", col="col", method=method, seed=1)
        for method in ("recursion", "surrogate")
    )
    assert not fit.info["exact"] and "Approximate" in repr(fit)
    assert_moments(fit, exact.summary()[["mean", "sd"]].T.to_dict("list"), 1000)


def test_where_nothing_mixes_auto_says_so_and_exchange_is_refused():
    """Strong coupling under a field of either sign sets into domains that no sweep moves."""
    row, col = np.indices((80, 80))
    x = np.sin(row / 5) * np.sin(col / 6)
    y = mf.lattice.simulate(x.shape, 1.3, field=0.5 * x, method="gibbs", sweeps=3000, seed=1)
    data = {"y": y.ravel(), "x": x.ravel(), "r": row.ravel(), "c": col.ravel()}
    fit = mf.autologistic("y ~ x", data, row="r", col="c", seed=1)
    assert fit.info["method"] == "local" and "never forget" in repr(fit)
    table = fit.summary()
    assert (abs(table["mean"] - [0, 0.5, 1.3]) < 3 * table["sd"]).all()
    rough = mf.autologistic("y ~ x", data, row="r", col="c", method="pseudolikelihood", seed=1)
    assert fit["x"].std() < rough["x"].std()
    with pytest.raises(mf.InputError, match="mix too slowly"):
        mf.autologistic("y ~ x", data, row="r", col="c", method="exchange", seed=1)


def test_an_incomplete_row_is_a_hole_and_keeps_the_spacing():
    data = sites()
    with pytest.warns(mf.DataWarning):
        holed = data.assign(x=data.x.mask(data.r == 1))
        fit = mf.autologistic("y ~ x", holed, row="r", col="c", B0=1, seed=12)
    assert "7 sites of a 3 x 4 grid" in fit.info["model"]


def test_draws_that_did_not_coalesce_are_owned_up_to():
    fit = mf.potts(ISING, method="exchange", seed=13)
    fit._run.checkpoints[0].state["inexact"][0] = 3
    longer = fit.extend(10).extend(10)
    assert not longer.info["exact"] and fit.info["exact"]
    assert len(longer.info["notes"]) == 1 and "but for 3" in longer.info["notes"][0]


def auto(formula="y ~ x", row="r", **changes):
    return mf.autologistic(formula, sites().assign(**changes), row=row, col="c")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mf.potts([[0, 1], [1]]), "ragged: row 1"),
        (lambda: mf.potts(np.ones((4, 4))), "single label"),
        (lambda: mf.potts([0, 1, 1]), "rows and columns"),
        (lambda: mf.potts([[0, np.nan], [np.nan, 1]]), "No two sites"),
        (lambda: mf.potts(np.arange(100).reshape(10, 10) / 7), "hidden_potts"),
        (lambda: mf.potts([[0, 1, 2]], q=2), "q is 2"),
        (lambda: mf.potts(np.eye(60), method="recursion"), "too wide"),
        (lambda: mf.potts(ISING, method="exchnge"), "Did you mean 'exchange'"),
        (lambda: mf.potts(ISING, beta_range=(1, 0)), "beta_range"),
        (lambda: mf.potts(ISING, beta_range=(0, np.inf)), "beta_range"),
        (lambda: mf.potts(ISING, start={"beta": 5}), "start"),
        (lambda: mf.potts(ISING, method="exchange", start={"beta": 5}), "start"),
        (lambda: auto(y=1), "single label"),
        (lambda: auto(y=2), "0 or 1"),
        (lambda: auto(r=0), "repeat the row and col"),
        (lambda: auto(r=sites().r ** 0.5), "evenly spaced"),
        (lambda: auto(row="rows"), "rows"),
        (lambda: auto(x=sites().y), "Separation: 'x'"),
        (lambda: auto("y ~ x + w", w=2 * sites().x), "collinear"),
        (lambda: auto("y ~ beta", beta=sites().x), "Rename"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(mf.InputError, match=words):
        call()
