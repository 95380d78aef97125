import math

import numpy as np
import pandas as pd

import mcmcfit as mf


def counts_of_two_kinds(method):
    """A rate with a gamma prior, and a location with a normal one that only its square reveals."""

    def simulate_and_fit(rng):
        rate, place = rng.gamma(2), rng.normal(0.3)
        count, y = rng.poisson(rate), rng.normal(place**2, 0.5)

        def log_posterior(theta):
            r, x = theta.T
            logs = (1 + count) * np.log(abs(r)) - 2 * r - (x - 0.3) ** 2 / 2 - 2 * (y - x**2) ** 2
            return np.where(r > 0, logs, -np.inf)

        fit = method(log_posterior, {"rate": 1, "place": 1}, vectorized=True, seed=rng)
        return {"rate": rate, "place": place}, fit

    return simulate_and_fit


def gibbs(rng):
    mean, precision = rng.normal(), rng.gamma(3)
    y = rng.normal(mean, precision**-0.5, 2).tolist()

    def draw_mean(state, rng):
        total = 1 + 2 * state["precision"]
        return rng.normal(state["precision"] * sum(y) / total, total**-0.5)

    def log_precision(value, state):
        rate = 1 + sum((each - state["mean"]) ** 2 for each in y) / 2
        return 3 * math.log(value) - rate * value if value > 0 else -np.inf

    steps = {"mean": draw_mean, "precision": mf.metropolis_step(log_precision)}
    return {"mean": mean, "precision": precision}, mf.gibbs(steps, {"precision": 1}, seed=rng)


def binomial_beta(rng):
    chance = rng.beta(2, 3)
    return {"pi": chance}, mf.binomial_beta(rng.binomial([4, 7], chance), [4, 7], 2, 3, seed=rng)


def poisson_gamma(rng):
    rate = rng.gamma(2) / 3
    return {"lambda": rate}, mf.poisson_gamma(rng.poisson(rate, 4), 2, 3, seed=rng)


def normal_normal(rng):
    mean = rng.normal(1, 2)
    return {"mu": mean}, mf.normal_normal(rng.normal(mean, 3, 4), 9, 1, 4, seed=rng)


def multinomial_dirichlet(rng):
    chances = rng.dirichlet([0.5, 1, 2])
    fit = mf.multinomial_dirichlet(rng.multinomial(6, chances), [0.5, 1, 2], seed=rng)
    return dict(zip(fit.names, chances, strict=True)), fit


def mvnormal(rng):
    scale = np.array([[4, 1, 0], [1, 3, -1], [0, -1, 5.0]])
    matrix = mf.distributions.riwish(7, scale, rng)
    mean = rng.multivariate_normal([1, 1, 1], matrix / 2)
    values = rng.multivariate_normal(mean, matrix, 15)
    values[3:, 1:][rng.random((12, 2)) < 0.4] = np.nan
    fit = mf.mvnormal(values, mu0=1, kappa0=2, v0=7, S0=scale, seed=rng)
    return dict(zip(fit.names, [*mean, *mf.vech(matrix)], strict=False)), fit


def latent_class(rng):
    """Labels are arbitrary, so only quantities that do not depend on them are calibrated."""
    shares, chances = rng.dirichlet([2, 2]), rng.random((4, 2))
    answers = rng.random((4, 150)) < chances[:, rng.choice(2, 150, p=shares)]
    data = pd.DataFrame(answers.T * 1.0).mask(rng.random((150, 4)) < 0.1)
    data.loc[150], data.loc[151] = 0, 1  # rows of no weight, so that every level is known
    fit = mf.latent_class(data, 2, alpha0=2, weights=data.index < 150, seed=rng)

    def invariants(share, first, second):
        return [share.max(-1), first.max(-1), (share * first * second).sum(-1)]

    tables = fit.draws.reshape(*fit.draws.shape[:2], -1, 2)
    draws = np.stack(invariants(*(tables[:, :, cell] for cell in (0, 2, 4))), axis=2)
    summary = mf.Chain(draws, ["largest share", "largest chance", "both items"])
    summary.info = fit.info
    return dict(zip(summary.names, invariants(shares, *chances[:2]), strict=True)), summary


CASES = {
    **{m.__name__: counts_of_two_kinds(m) for m in (mf.metrop1r, mf.tempering, mf.importance)},
    **{case.__name__: case for case in (gibbs, mvnormal, latent_class)},
    **{case.__name__: case for case in (binomial_beta, poisson_gamma, normal_normal)},
    "multinomial_dirichlet": multinomial_dirichlet,
}
