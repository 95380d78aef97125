import numpy as np
import pandas as pd
from scipy import special, stats

import mcmcfit as mf
from spatial.enumeration import all_graphs, pick

GRAPHS = all_graphs(6, False)
DEGREES = GRAPHS.sum(2)
GRAPH_STATISTICS = np.column_stack([DEGREES.sum(1) / 2, special.comb(DEGREES, 2).sum(1)])


def potts(method):
    def simulate_and_fit(rng):
        beta = rng.uniform(0, 1.5)
        grid = mf.lattice.simulate((5, 6), beta, 3, seed=rng)
        return {"beta": beta}, mf.potts(grid, q=3, beta_range=(0, 1.5), method=method, seed=rng)

    return simulate_and_fit


def autologistic(method):
    def simulate_and_fit(rng):
        (row, col), x = np.indices((4, 6)), rng.normal(size=(4, 6))
        slopes, beta = rng.normal(0.2, 0.5, 2), rng.uniform(0, 1)
        y = mf.lattice.simulate((4, 6), beta, field=slopes[0] + slopes[1] * x, seed=rng)
        data = pd.DataFrame({"y": y.flat, "x": x.flat, "r": row.flat, "c": col.flat})
        priors = {"b0": 0.2, "B0": 4, "beta_range": (0, 1)}
        fit = mf.autologistic("y ~ x", data, row="r", col="c", method=method, seed=rng, **priors)
        return dict(zip(fit.names, [*slopes, beta], strict=True)), fit

    return simulate_and_fit


def hidden_potts(rng):
    variances, beta = 3 / rng.chisquare(12, 2), rng.uniform(0, 0.8)
    means = rng.normal(1, np.sqrt(variances / 0.05))
    labels = mf.lattice.simulate((5, 6), beta, seed=rng)
    image = rng.normal(means[labels], np.sqrt(variances[labels]))
    fit = mf.hidden_potts(image, 2, m0=1, k0=0.05, c0=12, d0=3, beta_range=(0, 0.8), seed=rng)
    order = means.argsort()
    return dict(zip(fit.names, [*means[order], *variances[order], beta], strict=True)), fit


def ergm(rng):
    theta = rng.normal([-0.5, 0], [1, 0.3])
    graph = GRAPHS[pick(rng, GRAPH_STATISTICS @ theta)]
    fit = mf.ergm("edges + kstar(2)", graph, b0=[-0.5, 0], B0=[1, 0.3**-2], seed=rng)
    return dict(zip(fit.names, theta, strict=True)), fit


def exchange(rng):
    def simulate(theta, rng):
        return rng.binomial(10, special.expit(theta[0]))

    theta = rng.normal(0.3, 1, 1)
    fit = mf.exchange(float, simulate, simulate(theta, rng), 0, prior=stats.norm(0.3), seed=rng)
    return {"theta[1]": theta[0]}, fit


CASES = {
    "potts": potts("auto"),
    "potts by exchange": potts("exchange"),
    "autologistic": autologistic("auto"),
    "autologistic by exchange": autologistic("exchange"),
    "autologistic by a surrogate": autologistic("surrogate"),
    "hidden_potts": hidden_potts,
    "ergm": ergm,
    "exchange": exchange,
}
