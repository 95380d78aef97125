import numpy as np
import pandas as pd
from scipy import special

import mcmcfit as mf

NORMAL = {"b0": 0.2, "B0": 1.5}
VARIANCE = {"c0": 6, "d0": 4}


def case(model, respond, **arguments):
    def simulate_and_fit(rng):
        x = rng.normal(1, 1, 25)
        beta = rng.normal(NORMAL["b0"], NORMAL["B0"] ** -0.5, 2)
        variance = VARIANCE["d0"] / rng.chisquare(VARIANCE["c0"])
        data = pd.DataFrame({"x": x, "y": respond(beta[0] + beta[1] * x, variance**0.5, rng)})
        fit = model("y ~ x", data, **NORMAL, **arguments, seed=rng)
        return dict(zip(fit.names, [*beta, variance], strict=False)), fit

    return simulate_and_fit


def by_level(rng):
    x, level, beta = rng.normal(size=60), np.arange(60) % 20, rng.normal(0, 2, 21)
    y = rng.binomial(1, special.expit(beta[0] + beta[1] * x + np.r_[0, beta[2:]][level]))
    fit = mf.logit("y ~ x + C(level)", {"x": x, "y": y, "level": level}, B0=0.25, seed=rng)
    return dict(zip(fit.names, beta, strict=True)), fit


def logit(rows, mean, sd):
    def simulate_and_fit(rng):
        x, beta = rng.normal(size=(rows, 2)), rng.normal(mean, sd, 3)
        y = rng.binomial(1, special.expit(beta[0] + x @ beta[1:]))
        data = {"x": x[:, 0], "z": x[:, 1], "y": y}
        fit = mf.logit("y ~ x + z", data, b0=mean, B0=sd**-2, seed=rng)
        return dict(zip(fit.names, beta, strict=True)), fit

    return simulate_and_fit


CASES = {
    "logit by level": by_level,
    "logit with rare events": logit(800, [-8, 0, 0], 1.5),
    "logit with separation": logit(30, 0, 300),
    "regress": case(mf.regress, lambda eta, sd, rng: rng.normal(eta, sd), **VARIANCE),
    "logit": case(mf.logit, lambda eta, sd, rng: rng.binomial(1, special.expit(eta))),
    "probit": case(mf.probit, lambda eta, sd, rng: rng.binomial(1, special.ndtr(eta))),
    "poisson": case(mf.poisson, lambda eta, sd, rng: rng.poisson(np.exp(eta))),
    "tobit": case(mf.tobit, lambda eta, sd, rng: rng.normal(eta, sd).clip(0), **VARIANCE),
}
