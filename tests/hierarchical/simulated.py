"""Grouped data for the tests, and a fit's moments as another's reference."""

import numpy as np
import pandas as pd
from scipy import special

import mcmcfit as mf

MODELS = [mf.hregress, mf.hlogit, mf.hpoisson]


def simulated(model, groups, size, sd=0.8, slope_sd=0.0):
    rng = np.random.default_rng(3)
    g = np.repeat(np.arange(groups), size)
    x, w = rng.normal(size=len(g)), rng.normal(size=groups)[g]
    effects = rng.normal(size=(2, groups))[:, g]
    eta = -0.3 + 0.7 * x + 0.3 * w + sd * effects[0] + slope_sd * effects[1] * x
    if model is mf.hregress:
        y = rng.normal(eta)
    else:
        y = rng.binomial(1, special.expit(eta)) if model is mf.hlogit else rng.poisson(np.exp(eta))
    return pd.DataFrame({"y": y, "x": x, "w": w, "g": g}).sample(frac=1, random_state=0)


def moments(fit, names=None):
    summary = fit.summary()
    expected = {name: summary.loc[name, ["mean", "sd"]] for name in names or fit.names}
    return expected, summary.ess_bulk.min()
