import numpy as np
import pytest
from scipy import stats

import mcmcfit as mf
from hierarchical.simulated import simulated


def test_a_missing_value_leaves_the_groups_aligned():
    data = simulated(mf.hregress, 10, 10)
    gappy = data.assign(x=data.x.mask(data.index == 0), g=data.g.mask(data.index == 55))
    with pytest.warns(mf.DataWarning, match="2 of 100"):
        fit = mf.hregress("y ~ x", gappy, group="g", store_effects=True, seed=1)
    clean = mf.hregress("y ~ x", data.drop([0, 55]), group="g", store_effects=True, seed=1)
    assert fit.names == clean.names
    np.testing.assert_array_equal(fit.draws, clean.draws)


def test_start_is_honoured():
    data = simulated(mf.hlogit, 5, 200)
    start = {"x": 6, "VCV[Intercept, Intercept]": 400, "b[Intercept, 2]": -40}
    with pytest.warns(mf.ConvergenceWarning):
        fit = mf.hlogit(
            "y ~ x", data, group="g", store_effects=True, start=start, burnin=0, mcmc=1, seed=1
        )
    np.testing.assert_allclose([np.median(fit[name]) for name in start], [*start.values()])


def test_default_priors_are_proper_where_flat_ones_are_refused():
    data = simulated(mf.hlogit, 10, 8).assign(twice=lambda d: 2 * d.x)
    assert "collinear" in repr(mf.hlogit("y ~ x + twice", data, group="g", seed=1))
    with pytest.raises(mf.InputError, match="'twice' is collinear"):
        mf.hlogit("y ~ x + twice", data, group="g", B0=0)
    assert mf.hlogit("I(x > 0) ~ x", data, group="g", seed=1)["x"].min() > 0
    with pytest.raises(mf.InputError, match="Separation"):
        mf.hlogit("I(x > 0) ~ x", data, group="g", B0=0)
    with pytest.raises(mf.InputError, match="improper"):
        mf.hlogit("y ~ x", data, group=np.arange(80), B0=0)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (mf.hregress, {"group": "G"}, "Did you mean 'g'"),
        (mf.hregress, {"group": None}, "group must name"),
        (mf.hregress, {"group": np.zeros(100)}, "at least two groups"),
        (mf.hregress, {"random": "0"}, "from 1 to 20"),
        (mf.hregress, {"random": "C(g)"}, "not the groups themselves"),
        (mf.hregress, {"r": 3}, "both r and R"),
        (mf.hregress, {"r": 1, "R": 1, "random": "x"}, "r must be above 1"),
        (mf.hregress, {"r": 3, "R": [[1, 2], [2, 1]], "random": "x"}, "positive definite"),
        (mf.hregress, {"r": 3, "R": 0}, "positive definite"),
        (mf.hregress, {"prior": {"VCV[Intercept, Intercept]": stats.expon()}}, "Give r and R"),
        (mf.hregress, {"start": {"VCV[Intercept, Intercept]": -1}}, "density is 0"),
        (mf.hregress, {"formula": "w ~ x"}, "fit every row exactly"),
        (mf.hregress, {"group": np.arange(100), "c0": 0, "d0": 0}, "collapses"),
        (mf.hlogit, {}, "0 or 1"),
        (mf.hpoisson, {"formula": "x ~ w"}, "counts"),
        (mf.hpoisson, {"c0": 1, "d0": 1}, "overdispersion=True"),
        (mf.hpoisson, {"overdispersion": True, "d0": 0}, "must be proper"),
        (mf.hpoisson, {"overdispersion": True, "weights": 0.5}, "whole numbers"),
    ],
)
def test_refusals(model, arguments, message):
    usual = {"formula": "y ~ x", "data": simulated(mf.hpoisson, 25, 4), "group": "g"}
    with pytest.raises(mf.InputError, match=message):
        model(**usual | arguments)
