import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import special, stats

import mcmcfit as mf
from inputs.catalogue import REGRESSIONS, frame, named
from mcmcfit.results.analysis import blocks
from mcmcfit.results.family import truncated_normal

D = frame().rename(index="r{}".format)
TERMS = "center(x) * f + poly(z, 2) + offset(log(t) / 9)"
RUN = {"chains": 2, "mcmc": 200}


@pytest.fixture(scope="module", params=REGRESSIONS, ids=lambda model: model.name)
def fit(request):
    return request.param(TERMS, D, **RUN)


@pytest.fixture(scope="module")
def logit():
    return mf.logit("b ~ x + f", D, seed=1)


@pytest.mark.parametrize("kind", ["link", "mean"])
def test_new_rows_are_treated_as_the_fitted_ones_were(fit, kind, tmp_path):
    fit.save(tmp_path / "fit.npz")
    new, expected = D.iloc[[7, 4]][["x", "z", "t", "f", "g"]], fit.predict(kind=kind)[:, :, [7, 4]]
    assert expected.shape[:3] == (2, 200, 2)
    for each in (fit, pickle.loads(pickle.dumps(fit)), mf.load(tmp_path / "fit.npz")):
        np.testing.assert_allclose(each.predict(new, kind), expected, atol=1e-12)


def test_the_frame_summarises_the_draws_and_keeps_the_index(fit):
    new = D[:4].assign(x=[0, np.nan, 1, 2], f=["c", "a", None, "c"]).set_axis(list("pqqs"))
    draws, table = fit.predict(new), fit.predict_frame(new, level=0.8)
    assert list(table.index) == list("pqqs")
    assert list(table.isna().all(axis=1)) == [False, True, True, False]
    flat = draws.reshape(400, *draws.shape[2:])
    np.testing.assert_allclose(table["mean"], flat.mean(0))
    np.testing.assert_allclose(table["sd"], flat.std(0, ddof=1))
    np.testing.assert_allclose([table["10%"], table["90%"]], np.quantile(flat, [0.1, 0.9], axis=0))


def test_simulations_have_the_predicted_mean_and_the_stated_density(fit):
    simulated, mean = fit.predict(kind="response", seed=1), fit.predict()
    np.testing.assert_array_equal(simulated, fit.predict(kind="response", seed=1))
    if fit.categories:
        np.testing.assert_allclose(mean.sum(-1), 1)
        chosen = np.take_along_axis(mean, D.o.to_numpy()[None, None, :, None], -1)[..., 0]
        np.testing.assert_allclose(fit.log_likelihood(), np.log(chosen), atol=1e-8)
        simulated = simulated[..., None] == np.arange(3)
    errors = (simulated - mean).reshape(-1, *mean.shape[3:])
    assert (abs(errors.mean(0)) < 4.5 * errors.std(0) / np.sqrt(len(errors))).all()
    assert abs(fit.residuals().mean()) < 0.3


def test_a_window_predicts_from_its_own_draws(fit):
    fit.predict()
    window = fit.window(101)
    if "groups" not in fit.info:  # whose effects are drawn anew
        np.testing.assert_allclose(window.predict(), fit.predict()[:, 100:])
    assert window.predict().shape[:2] == (2, 100)
    assert not hasattr(fit.select(fit.names[1]), "predict")
    assert not hasattr(fit.derive(twice=lambda d: 2 * d[fit.names[0]]), "predict")


@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_an_offset_moves_new_predictions(model):
    fit = model("x", D, offset=0.1 * D.z.to_numpy())
    with pytest.raises(mf.InputError, match="column named 'offset'"):
        fit.predict(D)
    change = fit.predict(D.assign(offset=2), "link") - fit.predict(D.assign(offset=0), "link")
    np.testing.assert_allclose(change[..., -1], 2)


def test_by_hand(logit):
    eta = logit["Intercept"] + 0.5 * logit["x"] + logit["f[T.c]"]
    row = {"x": 0.5, "f": "c"}
    for new in (row, pd.Series(row), polars.DataFrame({"x": [0.5], "f": ["c"]})):
        np.testing.assert_allclose(logit.predict(new)[..., 0], special.expit(eta))
    expected = stats.bernoulli.logpmf(D.b, logit.predict())
    np.testing.assert_allclose(logit.log_likelihood(), expected)
    np.testing.assert_allclose(logit.predict(draws=40), logit.predict()[:, ::250])


def test_the_tobit_mean_is_censored():
    fit = mf.tobit("c ~ x", D.assign(c=D.c.clip(upper=2)), above=2, seed=1)
    intercept, slope, variance = fit.draws[0, 0]
    exact = stats.norm(intercept - slope, variance**0.5).expect(lambda v: np.clip(v, 0, 2))
    assert fit.predict({"x": -1})[0, 0, 0] == pytest.approx(exact, abs=1e-6)


def test_prediction_intervals_are_the_classical_ones():
    fit = mf.regress("y ~ 1", D, seed=1, mcmc=20_000)
    exact = stats.t.interval(0.95, 119, D.y.mean(), D.y.std() * np.sqrt(1 + 1 / 120))
    row = fit.predict_frame(D[:1], "response", seed=1).iloc[0]
    np.testing.assert_allclose(row[["2.5%", "97.5%"]], exact, atol=0.05)


def test_trials_are_needed_only_to_simulate():
    fit = mf.logit("k ~ x", D.assign(n=D.k + 5), trials="n", seed=1)
    chance = fit.predict({"x": 0}).mean()
    counts = fit.predict({"x": 0, "n": 1000}, "response", seed=1)
    assert counts.mean() == pytest.approx(1000 * chance, abs=1)
    assert abs(fit.residuals().mean()) < 0.02
    with pytest.raises(mf.InputError, match="lacks 'n'"):
        fit.predict({"x": 0}, "response")


def test_numeric_levels_match_in_any_dtype():
    fit = mf.regress("y ~ C(g) + I(x > 0) + v", D.assign(v=D.z > 0), seed=1)
    expected = fit.predict({"g": 3, "x": 1, "v": True})
    for g, v in ((3.0, 1), (pd.Categorical([3]), pd.array([True])), (np.uint8([3]), [True])):
        np.testing.assert_array_equal(fit.predict({"g": g, "x": 1, "v": v}), expected)


@pytest.mark.parametrize(
    ("new", "arguments", "message"),
    [
        ({"x": 0, "f": "d"}, {}, "f has the level 'd'"),
        ({"X": 0, "f": "a"}, {}, "lacks 'x'.*Did you mean 'X'"),
        ({"x": "1,5", "f": "a"}, {}, "numbers as text"),
        ({"x": "high", "f": "a"}, {}, "x held numbers"),
        ({"x": np.inf, "f": "a"}, {}, "infinite"),
        (None, {"kind": "means"}, "Did you mean 'mean'"),
        ("link", {}, "kind='link'"),
        (None, {"draws": 0}, "draws must be at least 1"),
    ],
)
def test_refusals(logit, new, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        logit.predict(new, **arguments)


def test_counts_too_large_to_simulate():
    with pytest.raises(mf.InputError, match="linear predictor reaches"):
        mf.poisson("k ~ x", D, seed=1).predict({"x": 500}, "response")


def test_new_data_with_no_complete_row(logit):
    assert np.isnan(logit.predict({"x": np.nan, "f": "a"})).all()
    assert logit.predict_frame({"x": [1, 2], "f": [None, None]}).isna().all(axis=None)
    assert logit.predict(D[:0]).shape == (4, 2500, 0)


def test_a_result_too_large_is_refused_with_a_number_of_draws_that_fits(logit, monkeypatch):
    monkeypatch.setattr(blocks, "memory_limit", lambda: 4_000_000)
    for call in (logit.predict, logit.log_likelihood, logit.residuals):
        with pytest.raises(mf.InputError, match="draws=1000"):
            call()
        assert call(draws=1000).shape == (4, 250, 120)


def test_summaries_hold_only_blocks():
    fit = mf.logit("b ~ x + f", frame(3000), seed=1)
    tracemalloc.start()
    fit.predict_frame(), fit.marginal_effects()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000 * 10_000 / 4


def test_threads_do_not_change_simulations(logit, monkeypatch):
    threaded = logit.predict(kind="response", seed=1)
    monkeypatch.setattr(blocks, "cores", lambda: 1)
    np.testing.assert_array_equal(logit.predict(kind="response", seed=1), threaded)


@pytest.mark.parametrize("bounds", [(-1, 2), (40, np.inf), (-np.inf, -10), (-np.inf, np.inf)])
def test_truncated_normals(bounds):
    lower, upper = (np.full(5000, float(bound)) for bound in bounds)
    draws = truncated_normal(lower, upper, np.random.default_rng(1))
    assert stats.kstest(draws, stats.truncnorm(*bounds).cdf).pvalue > 1e-4


def test_latent_residuals():
    fit = mf.probit("b ~ x", D, seed=1)
    residuals, eta = fit.residuals("latent", seed=1), fit.predict(kind="link")
    assert ((residuals + eta > 0) == (D.b == 1).to_numpy()).all()
    side = 2 * D.b.to_numpy() - 1
    expected = side * stats.norm.pdf(eta) / special.ndtr(side * eta)
    np.testing.assert_allclose(residuals.mean((0, 1)), expected.mean((0, 1)), atol=0.045)

    censored = mf.tobit("c ~ x", D, seed=1)
    latent = censored.residuals("latent", seed=1) + censored.predict(kind="link")
    np.testing.assert_allclose(np.maximum(latent, 0), np.broadcast_to(D.c, latent.shape), atol=1e-9)
    with pytest.raises(mf.InputError, match="no latent"):
        mf.poisson("k ~ x", D, seed=1).residuals("latent")


def test_repeated_rows_get_their_own_summaries():
    data = D.assign(x=D.x.round(), shift=D.g % 2)
    fit = mf.poisson("k ~ x + f", data, offset="shift", seed=1)
    np.testing.assert_allclose(fit.predict_frame()["mean"], fit.predict().mean((0, 1)))
    fitted = special.logsumexp(fit.log_likelihood(), (0, 1)) - np.log(fit["x"].size)
    np.testing.assert_allclose(fit.loo().pointwise.eval("elpd + p_loo"), fitted)


@pytest.mark.parametrize(
    ("model", "response"), [("probit", "b"), ("poisson", "k"), ("regress", "y")]
)
def test_summaries_of_many_rows_are_those_of_the_draws(model, response):
    # A timestamp is nearly collinear with the intercept, and a rare level has a skewed posterior.
    data = frame(700).assign(when=lambda d: 1.7e9 + 60 * d.z, rare=lambda d: d.index < 4)
    fit = getattr(mf, model)(f"{response} ~ x + when + rare", data, prior="weak", seed=1)
    new = data.assign(x=data.x.mask(data.index % 50 == 9, 12))
    flat = fit.predict(new).reshape(-1, 700)
    exact = [flat.mean(0), flat.std(0, ddof=1), *np.quantile(flat, [0.05, 0.95], axis=0)]
    gaps = abs(fit.predict_frame(new, level=0.9).to_numpy().T - exact)
    assert (gaps <= 1e-5 * exact[1] + 1e-14).all()
