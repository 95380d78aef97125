"""Options that must change a posterior in a known way, for the models with further parameters."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import mcmcfit as mf
from reference import assert_moments

# The call, its response, and the name of the slope on x.
MODELS = {
    "oprobit": (mf.oprobit, "o", "x"),
    "mnl": (mf.mnl, "o", "x[3]"),
    "negbin": (mf.negbin, "k", "x"),
    "quantreg": (mf.quantreg, "y", "x"),
    "unadjusted": (partial(mf.quantreg, adjust=False), "y", "x"),
    "tregress": (mf.tregress, "y", "x"),
}
pytestmark = pytest.mark.parametrize(("model", "y", "slope"), MODELS.values(), ids=MODELS)


def assert_alike(fit, name, draws):
    ess = mf.Chain(draws[..., None]).summary()[["ess_bulk", "ess_tail"]].min(axis=None)
    assert_moments(fit, {name: (draws.mean(), draws.std())}, ess)


@pytest.mark.parametrize("prior", [None, "weak"])
def test_a_covariates_units_change_nothing_else(d, model, y, slope, prior):
    stamped = model(f"{y} ~ x", d.assign(x=1.7e9 + 3600 * d.x), prior=prior, seed=2)
    assert_alike(model(f"{y} ~ x", d, prior=prior, seed=1), slope, 3600 * stamped[slope])


def test_weights_count_rows(d, model, y, slope):
    counts = np.arange(len(d)) % 4
    repeated = model(f"{y} ~ x", d.loc[d.index.repeat(counts)], seed=2)
    assert_alike(model(f"{y} ~ x", d, weights=counts, seed=1), slope, repeated[slope])


def test_an_offset_is_a_known_coefficient(d, model, y, slope):
    fit = model(f"{y} ~ x + offset(x / 2)", d, seed=1)
    plain = model(f"{y} ~ x", d, seed=2)
    assert_alike(fit, slope, plain[slope] - 0.5)
    np.testing.assert_allclose(
        fit.predict(d[:3]).mean((0, 1)), plain.predict(d[:3]).mean((0, 1)), atol=0.03
    )


def test_collinear_terms_need_a_proper_prior(d, model, y, slope):
    d = d.assign(w=2 * d.x)
    with pytest.raises(mf.InputError, match=r"'w.*collinear with 'x"):
        model(f"{y} ~ x + w", d)
    fit = model(f"{y} ~ x + w", d, B0=1e-4, seed=1)
    total = fit[slope] + 2 * fit[slope.replace("x", "w")]
    assert_alike(model(f"{y} ~ x", d, seed=2), slope, total)


@pytest.mark.parametrize("form", ["distribution", "function"])
def test_a_constraint_truncates_the_flat_posterior(d, model, y, slope, form):
    flat = model(f"{y} ~ x", d, mcmc=10_000, seed=2)
    bound, place = np.median(flat[slope]), flat.names.index(slope)
    priors = {
        "distribution": {slope: stats.uniform(bound, 100)},
        "function": lambda beta: 0.0 if beta[place] > bound else -np.inf,
    }
    fit = model(f"{y} ~ x", d, prior=priors[form], seed=1)
    assert fit[slope].min() > bound
    assert_alike(fit, slope, flat[slope][flat[slope] > bound][None])


def test_a_normal_prior_reweights_the_flat_posterior(d, model, y, slope):
    draws = model(f"{y} ~ x", d, mcmc=10_000, seed=2)[slope].ravel()
    mean, sd = draws.mean() + draws.std(), draws.std()
    kept = draws[
        np.random.default_rng(0).exponential(size=len(draws)) > ((draws - mean) / sd) ** 2 / 2
    ]
    assert_alike(
        model(f"{y} ~ x", d, b0={slope: mean}, B0={slope: sd**-2}, seed=1), slope, kept[None]
    )


def test_a_missing_value_drops_its_row_and_predicts_nan(d, model, y, slope):
    gappy = d.assign(x=d.x.mask(d.index == 0))
    with pytest.warns(mf.DataWarning):
        fit = model(f"{y} ~ x", gappy, seed=1)
    assert np.array_equal(fit.draws, model(f"{y} ~ x", d[1:], seed=1).draws)
    predicted = fit.predict(gappy[:2])
    assert np.isnan(predicted[:, :, 0]).all()
    assert np.isfinite(predicted[:, :, 1]).all()
