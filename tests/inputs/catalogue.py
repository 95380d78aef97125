"""Every model that takes a formula. A new one is tested on every kind of input by adding a row."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import mcmcfit as mf


def frame(n=120, seed=1):
    """Predictors, and a response of each kind."""
    rng = np.random.default_rng(seed)
    x, z, e = rng.normal(size=(3, n))
    t, row = rng.uniform(1, 20, n), np.arange(n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "t": t,
            "f": np.array(["a", "b", "c"])[row % 3],
            "g": row // 3 % 8,
            "y": 1 + x + e,
            "b": (x + 1.5 * e > 0) * 1,
            "k": rng.poisson(t * np.exp(-1 + 0.5 * x + 0.3 * e)),
            "o": np.digitize(x + 1.5 * e, [-0.7, 0.7]),
            "c": np.maximum(1 + x + e, 0),
            "down": row // 3,
            "across": row % 3,
        }
    )


@dataclass(frozen=True)
class Model:
    name: str
    response: str
    arguments: dict = field(default_factory=dict)

    def __call__(self, terms, data, response=None, **options):
        """A short seeded run, which need not converge."""
        formula = f"{self.response if response is None else response} ~ {terms}"
        options = {"seed": 1, "chains": 1, "mcmc": 20} | self.arguments | options
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", mf.ConvergenceWarning)
            return self.fit(formula, data, **options)

    def fit(self, formula, data, **options):
        return getattr(mf, self.name)(formula, data, **options)


class IdealPoints(Model):
    def fit(self, formula, data, **options):
        rng = np.random.default_rng(5)
        votes = pd.DataFrame(frame().y.to_numpy()[:, None] + rng.normal(size=(120, 6)) > 1)
        return mf.irt_hier1d(votes.iloc[-len(data) :], formula, data, **options)


FLAT = [
    Model("regress", "y"),
    Model("tregress", "y"),
    Model("quantreg", "y"),
    Model("tobit", "c"),
    Model("logit", "b"),
    Model("probit", "b"),
    Model("poisson", "k"),
    Model("negbin", "k"),
    Model("oprobit", "o"),
    Model("mnl", "o"),
]
REGRESSIONS = [
    *FLAT,
    Model("hregress", "y", {"group": "g"}),
    Model("hlogit", "b", {"group": "g"}),
    Model("hpoisson", "k", {"group": "g"}),
]
EVERY = [
    *REGRESSIONS,
    Model("autologistic", "b", {"row": "down", "col": "across"}),
    IdealPoints("irt_hier1d", "", {"burnin": 20}),
]


def named(models):
    return {"argvalues": models, "ids": [model.name for model in models]}
