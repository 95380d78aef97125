import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import mcmcfit as mf
from hierarchical.simulated import MODELS, moments, simulated
from reference import assert_moments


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


@pytest.mark.parametrize("kind", ["mean", "response"])
def test_a_new_groups_count_has_a_median_where_it_has_no_mean(kind):
    new = {"x": [0, 0], "g": [0, 99]}
    fit = mf.hpoisson("y ~ x", simulated(mf.hpoisson, 3, 30), group="g", seed=1)
    with pytest.warns(UserWarning, match="rows 1 have"):
        table = fit.predict_frame(new, kind, seed=0)
    assert table.isna().to_numpy().tolist() == [[False] * 5, [True, True, False, False, False]]
    np.testing.assert_allclose(table["50%"], np.median(fit.predict(new, kind, seed=0), (0, 1)))
    fit = mf.hpoisson("y ~ x", simulated(mf.hpoisson, 40, 10), group="g", seed=1)
    exact = np.exp(fit["Intercept"] + fit["VCV[Intercept, Intercept]"] / 2).mean()
    assert fit.predict_frame(new, kind, seed=0)["mean"][1] == pytest.approx(exact, rel=0.1)
