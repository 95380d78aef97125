"""Joint-distribution tests. Each has a control, whose simulator has a wrong prior."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

from joint import keeps_joint_distribution, sweep
from mcmcfit._engine.run import Recipe
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.grouped_counts import GroupedCounts
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.normal_means import NormalMeans
from mcmcfit._kernels.posterior import Posterior
from mcmcfit.models.hierarchical import _counts, hregress
from mcmcfit.models.hierarchical._effects import effect_sampler
from mcmcfit.models.hierarchical._families import GroupedLogit, GroupedPoisson
from mcmcfit.models.hierarchical._groups import grouped_design
from mcmcfit.models.hierarchical._normal_model import Conditional
from mcmcfit.models.hierarchical._priors import Choices
from mcmcfit.models.hierarchical._working import pack

CONTROL = pytest.mark.parametrize("wrong", [False, True])
GROUP = np.array([0, 1, 2, 3, 0, 1, 0, 4, 0, 1])
X = np.column_stack([np.ones(10), np.random.default_rng(0).normal(0.5, 1, 10)])
DATA = pd.DataFrame({"x": X[:, 1], "g": GROUP, "y": np.arange(10) % 3, "o": np.linspace(0, 1, 10)})
R = np.array([[0.6, 0.1], [0.1, 0.3]])


def design(**columns):
    return grouped_design("y ~ x", DATA, "g", "1 + x", "o", None, **columns)


def inverse_wishart(rng, df, scale):
    rows = rng.standard_normal((df, 2)) @ np.linalg.inv(np.linalg.cholesky(scale))
    return np.linalg.inv(rows.T @ rows)


def huang_wand(rng):
    """On centred and scaled terms, with scales of 2.5."""
    mixing = 2.5**-2 / rng.gamma(0.5, size=2)
    basis = np.linalg.inv([[1, X[:, 1].mean()], [0, X[:, 1].std()]])
    return basis @ inverse_wishart(rng, 3, np.diag(4 / mixing)) @ basis.T


def draw_parameters(rng, covariance, noisy, wrong=False):
    """The row that a fit would store, with the effects; and the linear predictor."""
    beta, variance = rng.normal(0.3 - 0.8 * wrong, 2**-0.5, 2), 3 / rng.chisquare(6)
    effects = np.linalg.cholesky(covariance) @ rng.standard_normal((2, 5))
    row = np.concatenate([beta, covariance.ravel(), [variance] * noisy, effects.ravel()])
    return row, X @ beta + (X * effects.T[GROUP]).sum(1) + DATA.o.to_numpy()


def statistics(row, y):
    effects = row[-10:].reshape(2, 5)
    eta = X @ row[:2] + (X * effects.T[GROUP]).sum(1)
    ratios = [row[3] / np.sqrt(row[2] * row[5]), effects[0] @ effects[0] / row[2]]
    return np.concatenate([row[:-10], effects[:, 3], ratios, [eta @ (y - y.mean()), eta.sum()]])


def stored(trajectories, made, y, held):
    return replace(made, y=y).storing(Recipe(trajectories, (), "", 0), held).kernel


@CONTROL
def test_hregress(wrong):
    made = hregress.set_up(design(), DATA.y.to_numpy(float), Choices(0.3, 2, 5, R, 6, 3, None))
    model, groups = made.model, made.groups

    def simulate(rng):
        row, eta = draw_parameters(rng, inverse_wishart(rng, 5, (12 if wrong else 5) * R), True)
        return row, rng.normal(eta, row[6] ** 0.5)

    def transition(row, y, rng):
        reduced = groups.reduce_unsorted(X, y - DATA.o.to_numpy(), np.ones(10), model.place)
        likelihood = Conditional(model, reduced, np.array([0.02, 0.01]), 0.5).likelihood(10)
        assert likelihood.arguments["tie"]
        target = Blueprint(Posterior, likelihood=likelihood, prior=model.prior.density)
        metric = Blueprint(Metric, root=0.5 * np.eye(6))
        trajectories = Blueprint(Hamiltonian, target=target, metric=metric)
        kernel = stored(trajectories, made, y, np.zeros(5, bool))
        return sweep(kernel, {"position": likelihood.build().point_of(row[:7])}, rng)

    assert keeps_joint_distribution(simulate, transition, statistics, replicates=400) != wrong


def count_model(family, choices, trials=4):
    made = design(trials=trials) if family.logistic else design()
    y = DATA.y.to_numpy(float).clip(max=trials)
    return _counts.set_up(family, made, y, choices)


def respond(family, eta, rng, trials=4):
    if family.logistic:
        return rng.binomial(trials, special.expit(eta)).astype(float)
    return rng.poisson(np.exp(eta)).astype(float)


@CONTROL
@pytest.mark.parametrize(
    ("family", "trials"),
    [(GroupedPoisson(), 4), *((GroupedLogit(noisy), n) for noisy in (False, True) for n in (4, 1))],
    ids=str,
)
def test_counts(family, trials, wrong):
    """The working model comes from other data, which may cost speed but never accuracy."""
    noisy, default = family.overdispersed, family == GroupedLogit()
    wishart, variance = (None, None) if default else (8, R), (6, 3) if noisy else (None, None)
    made, working = count_model(family, Choices(0.3, 2, *wishart, *variance, None), trials)
    arguments, groups, held = working.likelihood.arguments, made.groups, working.held
    erring, packed, order = noisy and trials > 1, groups.spread(held), groups.order
    assert held.all() == (noisy or trials > 1)

    def simulate(rng):
        covariance = huang_wand(rng) if default else inverse_wishart(rng, 8, 8 * R)
        row, eta = draw_parameters(rng, covariance, noisy, wrong)
        errors = rng.normal(0, row[6] ** 0.5, 10) if noisy else np.zeros(10)
        return row, (respond(family, eta + errors, rng, trials), eta, errors)

    def transition(row, data, rng):
        y, eta, errors = data
        panels, lone = arguments["panels"].copy(), arguments["lone"].copy()
        panels[1] = pack(groups.sizes[held], [y[order]], packed, erring)[0][0]
        lone[1] = y[order][~packed]
        likelihood = Blueprint(GroupedCounts, **arguments | {"panels": panels, "lone": lone})
        built, size = likelihood.build(), 6 + noisy
        effects = row[size:].reshape(2, 5)[:, held]
        point = _counts.position(built, built.point_of(row[:size])[: size - 1], effects, rng)
        if erring:
            weight, response = panels[-2:, 0, 0, :10]
            sd = (row[6] / (1 + weight * row[6])) ** 0.5
            point[-16:-6] = errors[order] / sd - sd * weight * (response - eta[order])
        root, walls = 0.5 * np.eye(size - 1), np.zeros((0, size))
        kernel = _counts.trajectories(likelihood, made.model.prior, root, walls, built.dim)
        kernel.arguments["step"] = 0.15
        return sweep(stored(kernel, made, y, held), {"position": point}, rng)

    def measures(row, data):
        return statistics(row, data[0])

    assert keeps_joint_distribution(simulate, transition, measures, replicates=400) != wrong


@CONTROL
@pytest.mark.parametrize("family", [GroupedLogit(), GroupedPoisson()], ids=str)
def test_effects_drawn_afterwards(family, wrong):
    made, _ = count_model(family, Choices(0.3, 2, 8, R, None, None, None))

    def simulate(rng):
        covariance = R * (np.exp(rng.uniform(-4, 5)) if family.logistic else rng.uniform(0, 9))
        row, eta = draw_parameters(rng, covariance, False)
        row[2:6] *= 2 if wrong else 1
        return row, respond(family, eta, rng)

    def transition(row, y, rng):
        sampler = effect_sampler(family, made.groups, made.design.rows, y)
        effects = sampler.build().effects(row[None], np.arange(5), sampler.arguments["keys"])
        return np.append(row[:6], effects)

    assert keeps_joint_distribution(simulate, transition, statistics, replicates=500) != wrong


@CONTROL
def test_hnormal(wrong):
    errors = np.array([0.3, 1, 2, 0.7])

    def simulate(rng):
        mu, tau = rng.normal(1, 0.5), abs(rng.standard_cauchy()) * (3 if wrong else 1.5)
        theta = rng.normal(mu, tau, 4)
        return np.r_[mu, tau, theta], rng.normal(theta, errors)

    def transition(row, y, rng):
        priors = {"prior_mean": 0.25, "prior_precision": 16, "tightness": 2 / 1.5}
        kernel = Blueprint(
            NormalMeans, y=(y - 0.5) / 2, variances=errors**2 / 4, centre=0.5, unit=2, **priors
        )
        return sweep(kernel, {"position": np.log(row[1:2] / 2)}, rng)

    def measures(row, y):
        return np.r_[row, (row[2:] - row[0]).std() / row[1], (y - row[2:]).std()]

    assert keeps_joint_distribution(simulate, transition, measures) != wrong
