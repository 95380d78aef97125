"""`to_arviz` on the real library; these tests hold on ArviZ 0.23 and 1."""

import sys

import arviz as az
import numpy as np
import pytest

import mcmcfit as mf


def chain(*names):
    return mf.Chain(np.random.default_rng(0).normal(size=(2, 50, len(names))), names)


def test_arviz_summarises_a_fit_as_the_fit_does():
    fit = mf.logit("low ~ age + race + I(lwt / 100)", mf.datasets.load("birthwt"), seed=1)
    data = fit.to_arviz()
    assert type(data).__name__ == ("InferenceData" if az.__version__ < "1" else "DataTree")
    theirs = az.summary(data, round_to="none").rename({"parameter[I(lwt / 100)]": "I(lwt / 100)"})
    columns = ["mean", "sd", "ess_bulk", "r_hat"]
    np.testing.assert_allclose(theirs.loc[list(fit.names), columns], fit.summary()[columns], 1e-6)
    assert data.posterior.attrs["formula"] == fit.info["formula"]


def test_arviz_finds_a_regressions_leave_one_out_score():
    fit = mf.regress("Fertility ~ Education", mf.datasets.load("swiss"), mcmc=1000, seed=1)
    data = fit.to_arviz(log_likelihood=True, posterior_predictive=True)
    assert data.posterior_predictive["Fertility"].dims == ("chain", "draw", "row")
    assert data.observed_data["Fertility"].sel(row="Courtelary") == 80.2
    theirs = az.loo(data)
    elpd = theirs.elpd_loo if az.__version__ < "1" else theirs.elpd
    assert elpd == pytest.approx(fit.loo().elpd, abs=0.02)


def test_a_full_grid_gets_an_axis_for_each_index():
    fit = chain("L[a, 1]", "L[b, 1]", "mu", "L[a, 2]", "L[b, 2]", "L[c, 2]", "L[c, 1]")
    posterior = fit.to_arviz().posterior
    assert posterior["L"].dims == ("chain", "draw", "L_dim_0", "L_dim_1")
    assert posterior["mu"].dims == ("chain", "draw")
    for row in "abc":
        for k in (1, 2):
            assert (posterior["L"].sel(L_dim_0=row, L_dim_1=k) == fit[f"L[{row}, {k}]"]).all()


def test_a_ragged_block_keeps_its_labels_whole():
    labels = ["Smith, John", "Lee", "007", "7"]
    fit = chain(*(f"theta[{label}]" for label in labels))
    theta = fit.to_arviz().posterior["theta"]
    assert theta["theta_dim_0"].values.tolist() == labels and (theta == fit.draws).all()


def test_no_name_is_lost_or_clashes():
    names = ["chain", "draw", "parameter", "a/b[1]", "b", "b[1]", "c[1]", "c_dim_0", "c[1]:d[2]"]
    fit = chain(*names, "parameter_dim_0", "draw[1]", ".", "")
    means = az.summary(fit.to_arviz(), kind="stats", round_to="none")["mean"]
    np.testing.assert_allclose(np.sort(means), np.sort(fit.summary()["mean"]))


def test_the_fit_is_not_changed_through_its_export():
    fit = chain("a", "b[1]")
    before, posterior = fit.draws.copy(), fit.to_arviz().posterior
    posterior["a"].values[:] = posterior["b"].values[:] = 0
    assert (fit.draws == before).all()


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[arviz\]"'):
        chain("a").to_arviz()
