import numpy as np
from scipy import stats

import mcmcfit as mf

GRID = mf.lattice.simulate((6, 7), 0.6, seed=1)
IMAGE = GRID + np.random.default_rng(1).normal(0, 0.3, GRID.shape)
QUADRATS = mf.datasets.load("hopkins").query("row <= 6 and col <= 8")
FLORENTINE = mf.datasets.load("florentine")


def autologistic(method):
    place = {"row": "row", "col": "col"}
    return lambda **run: mf.autologistic("present ~ col", QUADRATS, **place, method=method, **run)


EXAMPLES = {
    "potts": lambda **run: mf.potts(GRID, **run),
    "potts by exchange": lambda **run: mf.potts(GRID, method="exchange", **run),
    "autologistic": autologistic("auto"),
    "autologistic by an auxiliary variable": autologistic("auxiliary"),
    "hidden_potts": lambda **run: mf.hidden_potts(IMAGE, 2, **run),
    "hidden_potts by vb": lambda **run: mf.hidden_potts(IMAGE, 2, method="vb", **run),
    "ergm": lambda **run: mf.ergm("edges + gwesp(0.25)", FLORENTINE, **run),
    "ergm by a surrogate": lambda **run: mf.ergm(
        "edges + gwesp(0.25)", FLORENTINE, method="surrogate", **run
    ),
    "ergm of independent ties": lambda **run: mf.ergm("edges", FLORENTINE, **run),
    "exchange": lambda **run: mf.exchange(
        np.sum, lambda theta, rng: rng.normal(theta), 0.4, 0, prior=stats.norm(0, 2), **run
    ),
}
LOCAL_ONLY = {"exchange"}
