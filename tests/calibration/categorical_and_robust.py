import numpy as np
import pandas as pd
from scipy import stats

import mcmcfit as mf

NORMAL = {"b0": 0.2, "B0": 1.5}
CUTPOINTS = {"gamma[2]": stats.expon(0, 1), "gamma[3]": stats.expon(0, 1)}
SCALE = stats.invgamma(4, scale=2)


def coefficients(rng, size=2):
    return rng.normal(NORMAL["b0"], NORMAL["B0"] ** -0.5, size)


def fitted(model, truth, rng, *, arguments, **columns):
    fit = model("y ~ x", pd.DataFrame(columns), **NORMAL, **arguments, seed=rng)
    return dict(zip(fit.names, truth, strict=True)), fit


def oprobit(rng, rows=30):
    # Choosing among data sets by their y alone leaves each posterior as it is.
    while True:
        x, beta, cuts = rng.normal(0, 1, rows), coefficients(rng), np.sort(rng.exponential(1, 2))
        y = np.digitize(rng.normal(beta[0] + beta[1] * x), [0, *cuts])
        if len(set(y)) == 4:
            return fitted(mf.oprobit, [*beta, *cuts], rng, arguments={"prior": CUTPOINTS}, x=x, y=y)


def mnl(rng):
    x, w, beta = rng.normal(0, 1, 30), rng.normal(0, 1, (3, 30)), coefficients(rng, 5)
    eta, offered = beta[0] * w + rng.gumbel(size=w.shape), rng.random(30) < 0.7
    eta[1:] += beta[1:3, None] + beta[3:, None] * x
    eta[0, ~offered] = -np.inf
    if len(set(y := eta.argmax(0))) < 2:
        return mnl(rng)
    arguments = {"choice_vars": {"w": dict(enumerate(w))}, "available": {0: offered}}
    return fitted(mf.mnl, beta, rng, arguments=arguments, x=x, y=pd.Categorical(y, range(3)))


def negbin(rng):
    x, beta, rho = rng.normal(1, 1, 25), coefficients(rng), 3 * rng.gamma(2) / rng.gamma(2)
    y = rng.poisson(rng.gamma(rho, np.exp(beta[0] + beta[1] * x) / rho))
    return fitted(mf.negbin, [*beta, rho], rng, arguments={"g": 3}, x=x, y=y)


def quantreg(rng):
    x, beta, scale = rng.normal(1, 1, 25), coefficients(rng), SCALE.rvs(random_state=rng)
    above, below = rng.exponential(scale, (2, 25))
    y = beta[0] + beta[1] * x + above / 0.8 - below / 0.2
    arguments = {"tau": 0.8, "adjust": False, "prior": {"scale": SCALE}}
    return fitted(mf.quantreg, [*beta, scale], rng, arguments=arguments, x=x, y=y)


def tregress(df, rows):
    def case(rng):
        x, beta, variance = rng.standard_t(2, rows), coefficients(rng), 0.2 / rng.chisquare(6)
        tail = df or 1 + rng.gamma(2, 10)
        y = beta[0] + beta[1] * x + variance**0.5 * rng.standard_t(tail, rows)
        truth = [*beta, variance, tail][: 3 if df else 4]
        return fitted(mf.tregress, truth, rng, arguments={"df": df, "c0": 6, "d0": 0.2}, x=x, y=y)

    return case


CASES = {
    "oprobit": oprobit,
    "oprobit, tall": lambda rng: oprobit(rng, 5000),
    "mnl": mnl,
    "negbin": negbin,
    "quantreg": quantreg,
    "tregress": tregress(None, 25),
    "tregress with modes": tregress(0.7, 5),
}
