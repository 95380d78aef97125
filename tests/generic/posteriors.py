"""Log densities with known answers. Worker processes can import them."""

import math

import numpy as np

import mcmcfit as mf

# Counts, and the exact (mean, sd, mode) from sums of beta distributions.
LINKAGE = {
    (125, 18, 20, 34): (0.6228061319, 0.0509403635, 0.6268214979),
    (14, 0, 1, 5): (0.8311240146, 0.1079404297, 0.9034401142),
}
MURRAY_MODE, MURRAY_SQUARE, MURRAY_MIDDLE = math.sqrt(19 / 28), 0.3963414634, 0.3521255623


def linkage(theta, counts=(125, 18, 20, 34)):
    t, (a, b, c, d) = theta[0], counts
    if not 0 < t < 1:
        return -np.inf
    return a * math.log(2 + t) + (b + c) * math.log(1 - t) + d * math.log(t)


def murray(rho):
    square = rho[0] ** 2
    return 4.5 * math.log(1 - square) - 8 * math.log(1.25 - square) if square < 1 else -np.inf


def normal(theta):
    return -0.5 * (theta**2).sum(-1)


def two_hills(theta, share=0.25, at=8.0, sd=0.4):
    """A normalised mixture: `share` of N(at, sd^2) and the rest N(0, 1), in each coordinate."""
    dim = theta.shape[-1]
    far = math.log(share) - dim * math.log(sd) + normal((theta - at) / sd)
    return np.logaddexp(math.log1p(-share) + normal(theta), far) - dim / 2 * math.log(2 * math.pi)


def draw_x(state, rng):
    return rng.normal(0.6 * state["y"], 0.8)


def y_given_x(y, state):
    return -0.5 * ((y - 0.6 * state["x"]) / 0.8) ** 2


def birthwt():
    """Martin and Quinn's (2006) design matrix, as a frame, and response."""
    d = mf.datasets.load("birthwt")
    x = d[["age", "lwt"]].assign(
        black=d.race == "black", other=d.race == "other", smoke=d.smoke, ptd=d.ptl > 0, ht=d.ht
    )
    x = x.assign(ui=d.ui, one_visit=d.ftv == 1, more_visits=d.ftv > 1).astype(float)
    x.insert(0, "Intercept", 1.0)
    return x, d.low.to_numpy(float)


def constrained_logit(beta, x, y):
    """For one vector of coefficients, or for rows of them."""
    eta = beta @ x.T
    total = eta @ y - np.logaddexp(0, eta).sum(-1) - np.log1p(beta**2 / 4).sum(-1)
    return np.where((beta[..., 5] > 0) & (beta[..., 7] > beta[..., 6]), total, -np.inf)
