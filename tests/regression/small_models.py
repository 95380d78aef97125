"""Each likelihood on nine rows, with a prior to draw from and responses to simulate."""

from types import MappingProxyType

import numpy as np
import pandas as pd
from scipy import special

from mcmcfit._inputs.design import Rows
from mcmcfit._inputs.marginals import Marginal, variance_prior
from mcmcfit._inputs.priors import regression_prior
from mcmcfit._kernels import logit, negbin, oprobit, poisson, probit, tobit, tregress
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit.models.regression._choices import Choices, MultinomialFamily
from mcmcfit.models.regression._contrasts import Contrasts
from mcmcfit.models.regression._coordinates import Coordinates
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._quantile_likelihood import AsymmetricLaplace, kinks
from mcmcfit.models.regression._quantile_normal import Approximation, CheckLoss
from mcmcfit.models.regression.negbin import rho_prior
from mcmcfit.models.regression.tregress import DF_PRIOR

X = np.column_stack([np.ones(9), np.linspace(-1.5, 2, 9)])
MEAN = 0.3


class Model:
    """`further` has the other parameters' priors, and `extras` draws from them."""

    further = None

    def __init__(self, x=X, size=None):
        size = size or x.shape[1]
        self.x, self.ones, self.offset = x, np.ones(len(x)), np.linspace(0.3, -0.3, len(x))
        self.shift = np.linspace(0.1, -0.2, size)
        self.basis = np.diag(np.linspace(0.9, 0.7, size)) + np.eye(size, k=1) / 5
        precision = 2.5 * np.eye(size) + 0.6 * (np.eye(size, k=1) + np.eye(size, k=-1))
        names = [f"b{j}" for j in range(size)]
        self.prior = regression_prior(names, MEAN, precision, None, None, self.further)
        self.root = np.linalg.cholesky(np.linalg.inv(precision))

    def extras(self, rng):
        return []

    def eta(self, parameters):
        return self.x @ parameters[: self.x.shape[1]] + self.offset

    def simulate(self, rng, error=0):
        """Parameters from the prior, its mean moved by `error`, and responses given them."""
        beta = MEAN + error + self.root @ rng.standard_normal(len(self.root))
        parameters = np.r_[beta, self.extras(rng)]
        return parameters, self.respond(parameters, rng)

    def built_on(self, part, weights, less=0, packing=None, **own):
        panels = pack(self.x, self.basis, self.eta(self.shift) - less, weights, **packing or {})
        return Blueprint(part, panels=panels, shift=self.shift, basis=self.basis, **own)

    def posterior(self, y):
        return Blueprint(Posterior, likelihood=self.likelihood(y), prior=self.prior.density)


class Logit(Model):
    part, chance = logit.Logit, special.expit

    @property
    def trials(self):
        return np.resize([1, 1, 1, 2, 1, 3, 1, 1, 2], len(self.x))

    def respond(self, p, rng):
        return 1.0 * rng.binomial(self.trials, self.chance(self.eta(p)))

    def likelihood(self, y):
        return self.built_on(self.part, y, packing={"opposed": self.trials - y})


class Probit(Logit):
    part, chance = probit.Probit, special.ndtr


class Poisson(Model):
    def respond(self, p, rng):
        return 1.0 * rng.poisson(np.exp(self.eta(p)))

    def likelihood(self, y):
        return self.built_on(poisson.Poisson, self.ones, packing={"response": y})


class Normal(Model):
    further = MappingProxyType({"sigma2": variance_prior(9, 6)})

    def extras(self, rng):
        return [6 / rng.chisquare(9)]

    def respond(self, p, rng):
        return rng.normal(self.eta(p), p[-1] ** 0.5)


class Tobit(Normal):
    below, above = -0.3, 1.5

    def respond(self, p, rng):
        return super().respond(p, rng).clip(self.below, self.above)

    def likelihood(self, y):
        above, below = 1.0 * (y == self.above), 1.0 * (y == self.below)
        seen = np.c_[-self.x @ self.basis, y - self.eta(self.shift)][above + below == 0]
        triangle = np.linalg.qr(np.vstack([seen, np.zeros((3, 3))]), mode="r")
        own = {"prior_shares": np.array([0.9, 0.4]), "observed": len(seen), "scale": 1}
        packing = {"opposed": below, "offset_column": True}
        return self.built_on(tobit.Tobit, above, y, packing, triangle=triangle, **own)


class Censored(Tobit):
    def likelihood(self, y):
        below = 1.0 * (y == self.below)
        packing = {"opposed": below, "response": 1.0 * (y > self.below) * (y < self.above)}
        return self.built_on(tobit.Censored, 1 - below, y, packing, units=np.ones(1))


class Oprobit(Model):
    further = dict.fromkeys("gh", Marginal("", "gamma", shape=1, lower=0))
    straight = False

    def extras(self, rng):
        return np.sort(rng.exponential(size=2))

    def respond(self, p, rng):
        return np.digitize(rng.normal(self.eta(p)), [0, *p[-2:]])

    def likelihood(self, y):
        own = {"gaps": np.array([0.5, 0.9]), "straight": self.straight}
        return self.built_on(oprobit.OrderedProbit, self.ones, packing={"response": y}, **own)


class StraightOprobit(Oprobit):
    straight = True


class Mnl(Model):
    def __init__(self, x=X):
        super().__init__(x, size=5)
        cells = np.arange(3 * len(x)).reshape(-1, 3)
        offered = cells % 7 != 1
        values = (np.sin(cells) * offered)[..., None]
        self.choices = Choices(offered, values, np.outer(self.offset, [1, 2, -1]))

    def respond(self, p, rng):
        eta = p[0] * self.choices.values[..., 0] + self.choices.offset
        eta[:, [0, 2]] += self.x @ p[1:].reshape(2, 2)
        return np.where(self.choices.open, rng.gumbel(eta), -np.inf).argmax(1)

    def likelihood(self, y):
        rows = Rows(self.x, self.offset, self.ones, pd.RangeIndex(len(y)))
        contrasts = Contrasts(rows, y, MultinomialFamily(tuple("abc"), 1, ("w",)), self.choices)
        return contrasts.likelihood(Coordinates(self.shift, self.basis))


class Negbin(Model):
    further = MappingProxyType({"rho": rho_prior(3, 2, 1.5)})

    def extras(self, rng):
        return [1.5 * rng.gamma(3) / rng.gamma(2)]

    def respond(self, p, rng):
        return 1.0 * rng.poisson(rng.gamma(p[-1], np.exp(self.eta(p)) / p[-1]))

    def likelihood(self, y):
        own = {"values": y, "frequencies": self.ones, "rho": 2}
        return self.built_on(negbin.NegativeBinomial, self.ones, packing={"response": y}, **own)


class Quantreg(Model):
    further = MappingProxyType({"scale": variance_prior(9, 2)})

    def extras(self, rng):
        return [2 / rng.chisquare(9)]

    def respond(self, p, rng):
        above, below = rng.exponential(p[2], (2, len(self.x)))
        return self.x @ p[:2] + above / 0.7 - below / 0.3

    def likelihood(self, y):
        loss, place = CheckLoss(self.x, y, self.ones, 0.7), (self.shift, self.basis)
        family = AsymmetricLaplace(0.7, None, False)
        return kinks(loss, Approximation(*place, 0.3, 1), Coordinates(*place), 1, family)


class FixedTregress(Normal):
    def respond(self, p, rng):
        return self.eta(p) + p[-1] ** 0.5 * rng.standard_t(3, len(self.x))

    def likelihood(self, y):
        own = {"units": np.ones(1), "floors": np.zeros(1), "df": 3}
        return self.built_on(tregress.Student, self.ones, y, **own)


class Tregress(Normal):
    further = Normal.further | {"df": DF_PRIOR}

    def extras(self, rng):
        return [*super().extras(rng), 1 + rng.gamma(2, 10)]

    def respond(self, p, rng):
        return self.eta(p) + p[-2] ** 0.5 * rng.standard_t(p[-1], len(self.x))

    def likelihood(self, y):
        own = {"units": np.array([1, 8.0]), "floors": np.array([0, 1.0])}
        return self.built_on(tregress.Student, self.ones, y, **own)
