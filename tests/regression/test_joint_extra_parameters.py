"""Joint-distribution tests of the five likelihoods, and of the jumps between modes."""

import numpy as np
import pandas as pd
import pytest

from joint import keeps_joint_distribution, sweep
from mcmcfit._inputs.design import Rows
from mcmcfit._inputs.marginals import Marginal, variance_prior
from mcmcfit._inputs.priors import regression_prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.dispersed import NegativeBinomial
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.modal import Modal
from mcmcfit._kernels.oprobit import OrderedProbit
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.tregress import Student
from mcmcfit.models.regression._choices import Choices, MultinomialFamily
from mcmcfit.models.regression._contrasts import Contrasts
from mcmcfit.models.regression._coordinates import Coordinates
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._quantile_likelihood import AsymmetricLaplace, kinks
from mcmcfit.models.regression._quantile_normal import Approximation, CheckLoss
from mcmcfit.models.regression.negbin import rho_prior
from mcmcfit.models.regression.tregress import DF_PRIOR

N = 9
X = np.column_stack([np.ones(N), np.linspace(-1.5, 2, N)])
OFFSET, ONES, MEAN, SD = np.linspace(0.3, -0.3, N), np.ones(N), 0.3, 0.6
SHIFT, BASIS = np.array([0.1, -0.2]), np.array([[0.9, 0.2], [0.0, 0.7]])
PLACE, ETA = {"shift": SHIFT, "basis": BASIS}, X @ SHIFT + OFFSET


def prior(size, **further):
    return regression_prior([f"b{j}" for j in range(size)], MEAN, SD**-2, None, None, further)


class Model:
    """`extras` draws the further parameters from their prior."""

    def extras(self, rng):
        return []

    def kernel(self, target, likelihood):
        metric = Blueprint(Metric, scales=np.full(likelihood.dim, 0.35))
        return Blueprint(Hamiltonian, target=target, metric=metric, walls=likelihood.walls())

    def state(self, point, rng):
        return {"position": point}


class Oprobit(Model):
    prior = prior(2, **dict.fromkeys("gh", Marginal("", "gamma", shape=1, lower=0)))
    straight = False

    def extras(self, rng):
        return np.sort(rng.exponential(size=2))

    def respond(self, p, rng):
        return np.digitize(rng.normal(X @ p[:2] + OFFSET), [0, *p[2:]])

    def likelihood(self, y):
        panels, gaps = pack(X, BASIS, ETA, ONES, response=y), np.array([0.5, 0.9])
        return Blueprint(OrderedProbit, panels=panels, **PLACE, gaps=gaps, straight=self.straight)


class StraightOprobit(Oprobit):
    straight = True


class Mnl(Model):
    prior = prior(5)
    offered = np.arange(3 * N).reshape(N, 3) % 7 != 1
    values, offset = np.sin(np.arange(3 * N)).reshape(N, 3) * offered, np.outer(OFFSET, [1, 2, -1])

    def respond(self, p, rng):
        eta = p[0] * self.values + self.offset + rng.gumbel(size=(N, 3))
        eta[:, [0, 2]] += X @ p[1:].reshape(2, 2)
        return np.where(self.offered, eta, -np.inf).argmax(1)

    def likelihood(self, y):
        rows, family = (
            Rows(X, OFFSET, ONES, pd.RangeIndex(N)),
            MultinomialFamily(tuple("abc"), 1, ("w",)),
        )
        contrasts = Contrasts(
            rows, y, family, Choices(self.offered, self.values[..., None], self.offset)
        )
        return contrasts.likelihood(Coordinates(np.full(5, 0.1), np.eye(5) + np.eye(5, k=1) / 4))


class Negbin(Model):
    prior = prior(2, rho=rho_prior(3, 2, 1.5))

    def extras(self, rng):
        return [1.5 * rng.gamma(3) / rng.gamma(2)]

    def respond(self, p, rng):
        return 1.0 * rng.poisson(rng.gamma(p[2], np.exp(X @ p[:2] + OFFSET) / p[2]))

    def likelihood(self, y):
        panels = pack(X, BASIS, ETA, ONES, response=y)
        return Blueprint(
            NegativeBinomial, panels=panels, **PLACE, values=y, frequencies=ONES, rho=2
        )


class Quantreg(Model):
    prior = prior(2, scale=variance_prior(9, 2))

    def extras(self, rng):
        return [2 / rng.chisquare(9)]

    def respond(self, p, rng):
        above, below = rng.exponential(p[2], (2, N))
        return X @ p[:2] + above / 0.7 - below / 0.3

    def likelihood(self, y):
        fitted, family = Approximation(SHIFT, BASIS, 0.3, 1), AsymmetricLaplace(0.7, None, False)
        return kinks(CheckLoss(X, y, ONES, 0.7), fitted, Coordinates(SHIFT, BASIS), 1, family)


class Tregress(Model):
    prior = prior(2, sigma2=variance_prior(9, 6), df=DF_PRIOR)

    def extras(self, rng):
        return [6 / rng.chisquare(9), 1 + rng.gamma(2, 10)]

    def respond(self, p, rng):
        return X @ p[:2] + p[2] ** 0.5 * rng.standard_t(p[3], N)

    def likelihood(self, y):
        panels, units = pack(X, BASIS, X @ SHIFT - y, ONES), np.array([1, 8.0])
        return Blueprint(Student, panels=panels, **PLACE, units=units, floors=np.array([0, 1.0]))


class Funnel(Tregress):
    """So few rows that the sampler adds its moves along the funnel."""

    def likelihood(self, y):
        blueprint = super().likelihood(y)
        panels = pack(X[:4], BASIS, (X @ SHIFT - y)[:4], ONES[:4])
        return Blueprint(Student, **blueprint.arguments | {"panels": panels})

    def respond(self, p, rng):
        return super().respond(p, rng) * (np.arange(N) < 4)


class Jumps(Tregress):
    """Any modes will do: they only guide the moves."""

    centres = np.array([[-0.4, 0.2, -0.5, 0.5], [0.6, 1.0, 0, 1], [0, 1.5, -0.6, 0]])
    roots = np.array([size * np.eye(4) + 0.1 * np.eye(4, k=-1) for size in (0.3, 0.5, 0.4)])
    masses = np.array([0.5, 0.3, 0.2])

    def kernel(self, target, likelihood):
        frames = {"centres": self.centres, "roots": self.roots, "log_masses": np.log(self.masses)}
        modal = Blueprint(Modal, target=target, **frames, leaps=self.centres[1:] / 2)
        return Blueprint(Hamiltonian, target=modal, metric=Blueprint(Metric, scales=np.ones(4)))

    def state(self, point, rng):
        standards = np.linalg.solve(self.roots, (point - self.centres)[..., None])[..., 0]
        shares = self.masses / np.linalg.det(self.roots) * (1 + (standards**2).sum(1) / 8) ** -6
        mode = rng.choice(3, p=shares / shares.sum())
        return {"position": standards[mode], "mode": np.array([1.0 * mode])}


def statistics(parameters, y):
    eta = X @ parameters[:2]
    return [
        *parameters,
        parameters[0] * parameters[-1],
        eta @ y,
        abs(y - eta).sum() / parameters[-1],
    ]


@pytest.mark.parametrize("error", [0, 0.6], ids=["right", "control"])
@pytest.mark.parametrize(
    "model", [Oprobit, StraightOprobit, Mnl, Negbin, Quantreg, Tregress, Funnel, Jumps]
)
def test_sweeps_keep_the_joint_distribution(model, error):
    model = model()

    def simulate(rng):
        parameters = np.r_[
            rng.normal(MEAN + error, SD, model.prior.coefficients), model.extras(rng)
        ]
        return parameters, model.respond(parameters, rng)

    def transition(parameters, y, rng):
        blueprint = model.likelihood(y)
        built = blueprint.build()
        kernel = model.kernel(Blueprint(Posterior, likelihood=blueprint, prior=density), built)
        return sweep(kernel, model.state(built.point_of(parameters), rng), rng, 12)

    density = model.prior.density
    assert keeps_joint_distribution(simulate, transition, statistics, replicates=700) == (
        error == 0
    )
