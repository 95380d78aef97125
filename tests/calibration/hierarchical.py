import numpy as np
import pandas as pd
from scipy import special

import mcmcfit as mf

PRIORS = {"b0": 0.2, "B0": 2, "r": 8, "R": [0.5, 0.2]}
GROUP = np.repeat(np.arange(6), [1, 2, 3, 5, 6, 7])


def mixed(model, respond, **arguments):
    def simulate_and_fit(rng):
        x, beta = rng.normal(0.5, 1, len(GROUP)), rng.normal(0.2, 2**-0.5, 2)
        rows = rng.normal(0, (8 * np.array(PRIORS["R"])) ** -0.5, (8, 2))
        covariance, variance = np.linalg.inv(rows.T @ rows), 2 / rng.chisquare(6)
        effects = np.linalg.cholesky(covariance) @ rng.standard_normal((2, 6))
        eta = beta[0] + effects[0, GROUP] + (beta[1] + effects[1, GROUP]) * x
        if "c0" in arguments:
            eta = rng.normal(eta, variance**0.5)
        data = pd.DataFrame({"x": x, "y": respond(eta, rng), "g": GROUP})
        fit = model(
            "y ~ x",
            data,
            group="g",
            random="x",
            store_effects=True,
            **PRIORS,
            **arguments,
            seed=rng,
        )
        truth = [*beta, *covariance.ravel(), *[variance] * ("c0" in arguments), *effects.ravel()]
        return dict(zip(fit.names, truth, strict=True)), fit

    return simulate_and_fit


def hnormal(rng):
    mu, tau, errors = rng.normal(), abs(rng.standard_cauchy()), rng.uniform(0.3, 2, 6)
    theta = rng.normal(mu, tau, 6)
    fit = mf.hnormal(rng.normal(theta, errors), errors, B0=1, tau_scale=1, seed=rng)
    return dict(zip(fit.names, [mu, tau, *theta], strict=True)), fit


def ecological(model):
    def simulate_and_fit(rng):
        walk, rows = (
            model is mf.dynamic_ei,
            rng.integers(0, [3, 10, 10, 100, 100, 900], (2, 6)) + np.array([[1], [0]]),
        )
        levels, variances = rng.normal(0, 1, 2), 1.5 / rng.chisquare(6 + walk, 2)
        noise = np.sqrt(variances[:, None]) * rng.standard_normal((2, 6))
        if walk:
            noise = noise.cumsum(1) - noise.cumsum(1).mean(1, keepdims=True)
        rates = special.expit(levels[:, None] + noise)
        c0 = rng.binomial(rows, rates).sum(0)
        fit = model(*rows, c0, rows.sum(0) - c0, M0=1, M1=1, a0=6, b0=1.5, a1=6, b1=1.5, seed=rng)
        return dict(zip(fit.names, [*rates.ravel(), *levels, *variances], strict=True)), fit

    return simulate_and_fit


def binary(eta, rng):
    return rng.binomial(1, special.expit(eta))


CASES = {
    "hregress": mixed(mf.hregress, lambda eta, rng: eta, c0=6, d0=2),
    "hlogit": mixed(mf.hlogit, binary),
    "hlogit, overdispersed": mixed(mf.hlogit, binary, overdispersion=True, c0=6, d0=2),
    "hpoisson": mixed(mf.hpoisson, lambda eta, rng: rng.poisson(np.exp(eta))),
    "hpoisson, overdispersed": mixed(
        mf.hpoisson, lambda eta, rng: rng.poisson(np.exp(eta)), overdispersion=True, c0=6, d0=2
    ),
    "hnormal": hnormal,
    "hier_ei": ecological(mf.hier_ei),
    "dynamic_ei": ecological(mf.dynamic_ei),
}
