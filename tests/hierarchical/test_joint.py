"""Joint-distribution tests. Each has a control, whose simulator has a wrong prior."""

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
from mcmcfit.models.ecological import _fields
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.models.ecological.dynamic_ei import _weights, network
from mcmcfit.models.ecological.hier_ei import star
from mcmcfit.models.hierarchical import _counts, hregress
from mcmcfit.models.hierarchical._effects import count_sampler, normal_sampler
from mcmcfit.models.hierarchical._families import GroupedLogit, GroupedPoisson
from mcmcfit.models.hierarchical._fitting import storing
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


def stored(trajectories, sampler=None):
    return storing(Recipe(trajectories, (), "", 0), ("b",) * 10, sampler).kernel


@CONTROL
def test_hregress(wrong):
    made = design()
    model, groups, *_ = hregress.set_up(
        made, DATA.y.to_numpy(float), Choices(0.3, 2, 5, R, 6, 3, None)
    )
    order, place = groups.order, model.place

    def simulate(rng):
        row, eta = draw_parameters(rng, inverse_wishart(rng, 5, (12 if wrong else 5) * R), True)
        return row, rng.normal(eta, row[6] ** 0.5)

    def transition(row, y, rng):
        residuals = y - DATA.o.to_numpy() - X @ place.shift
        reduced = groups.reduce((X @ place.basis)[order].T, residuals[order], np.ones(10))
        likelihood = Conditional(model, reduced, np.array([0.02, 0.01]), 0.5).likelihood(10)
        assert likelihood.arguments["tie"]
        target = Blueprint(Posterior, likelihood=likelihood, prior=model.prior.density)
        metric = Blueprint(Metric, root=0.5 * np.eye(6))
        kernel = stored(
            Blueprint(Hamiltonian, target=target, metric=metric),
            normal_sampler(groups, made.rows, y),
        )
        return sweep(kernel, {"position": likelihood.build().point_of(row[:7])}, rng)

    assert keeps_joint_distribution(simulate, transition, statistics, replicates=400) != wrong


def count_model(family, choices):
    made = design(trials=4) if family.logistic else design()
    return made, _counts.set_up(family, made, DATA.y.to_numpy(float), choices)


def respond(family, eta, rng):
    if family.logistic:
        return rng.binomial(4, special.expit(eta)).astype(float)
    return rng.poisson(np.exp(eta)).astype(float)


@CONTROL
@pytest.mark.parametrize("family", [GroupedLogit(), GroupedPoisson(), GroupedLogit(True)], ids=str)
def test_counts(family, wrong):
    """The working model comes from other data, which may cost speed but never accuracy."""
    noisy, default = family.overdispersed, family == GroupedLogit()
    wishart, variance = (None, None) if default else (8, R), (6, 3) if noisy else (None, None)
    _, made = count_model(family, Choices(0.3, 2, *wishart, *variance, None))
    arguments, order = made.likelihood.arguments, made.groups.order

    def simulate(rng):
        covariance = huang_wand(rng) if default else inverse_wishart(rng, 8, 8 * R)
        row, eta = draw_parameters(rng, covariance, noisy, wrong)
        errors = rng.normal(0, row[6] ** 0.5, 10) if noisy else np.zeros(10)
        return row, (respond(family, eta + errors, rng), eta, errors)

    def transition(row, data, rng):
        y, eta, errors = data
        panels = arguments["panels"].copy()
        panels[:, 1] = pack(made.groups, [y[order]], noisy)[0][:, 0]
        likelihood = Blueprint(GroupedCounts, **arguments | {"panels": panels})
        built, size = likelihood.build(), 6 + noisy
        point = _counts.position(built, built.point_of(row[:size])[: size - 1], row[size:], rng)
        if noisy:
            weight, response = panels[0, -2:, 0, :10]
            sd = (row[6] / (1 + weight * row[6])) ** 0.5
            point[-16:-6] = errors[order] / sd - sd * weight * (response - eta[order])
        root, walls = 0.5 * np.eye(size - 1), np.zeros((0, size))
        kernel = _counts.trajectories(likelihood, made.model.prior, root, walls, built.dim)
        kernel.arguments["step"] = 0.15
        return sweep(stored(kernel), {"position": point}, rng)

    def measures(row, data):
        return statistics(row, data[0])

    assert keeps_joint_distribution(simulate, transition, measures, replicates=400) != wrong


@CONTROL
@pytest.mark.parametrize("family", [GroupedLogit(), GroupedPoisson()], ids=str)
def test_effects_drawn_afterwards(family, wrong):
    choices = Choices(0.3, 2, 8, R, None, None, None)
    rows, groups = (made := count_model(family, choices))[0].rows, made[1].groups

    def simulate(rng):
        covariance = R * (np.exp(rng.uniform(-4, 5)) if family.logistic else rng.uniform(0, 9))
        row, eta = draw_parameters(rng, covariance, False)
        row[2:6] *= 2 if wrong else 1
        return row, respond(family, eta, rng)

    def transition(row, y, rng):
        name = "logit" if family.logistic else "poisson"
        sampler = count_sampler(groups, rows, y, family.trials(rows), name)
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


# A triangle with a tail, and a separate pair.
W = np.zeros((6, 6))
W[[0, 0, 1, 2, 4], [1, 2, 2, 3, 5]] = [1, 0.5, 2, 1, 1.5]
ROWS = np.array([[30, 0, 2, 400, 150, 0], [200, 5, 3, 90, 160, 0]], float)


@CONTROL
@pytest.mark.parametrize("hub", [True, False], ids=["hier_ei", "dynamic_ei"])
def test_ecological(hub, wrong):
    priors = np.array([[-0.5, 0.8, 5, 2], [0.7, 1.3, 6, 1]])
    graph = star(6) if hub else network(_weights(W + W.T, pd.RangeIndex(6)))
    values, vectors = np.linalg.eigh(np.diag((W + W.T).sum(1)) - W - W.T)
    steps = vectors[:, 2:] / np.sqrt(values[2:])

    def simulate(rng):
        variances = priors[:, 3] / rng.chisquare(priors[:, 2]) * (2 if wrong else 1)
        levels = rng.normal(priors[:, :1], np.sqrt(priors[:, 1:2]), (2, 2))
        if hub:
            logits = rng.normal(levels[:, :1], np.sqrt(variances[:, None]), (2, 6))
        else:
            noise = np.sqrt(variances[:, None]) * rng.standard_normal((2, 4))
            logits = levels[:, [0, 0, 0, 0, 1, 1]] + noise @ steps.T
        rates = special.expit(logits)
        row = np.r_[rates.ravel(), levels[:, 0] if hub else logits.mean(1), variances]
        return row, rng.binomial(ROWS.astype(int), rates).sum(0).astype(float)

    def transition(row, c0, rng):
        margins = Margins(ROWS, c0, pd.RangeIndex(6))
        target = _fields.posterior(margins, graph, priors)
        state = _fields._start(target, margins, graph, np.full(16, np.nan), rng)
        logits = np.column_stack([special.logit(row[:12]).reshape(2, 6), row[12:14]])
        nodes = np.append(graph.places, np.array(6))[: 6 + hub]
        state["position"] = target.build(state).point_of(logits[:, nodes], row[14:])
        return sweep(_fields.trajectories(target, graph), state, rng, 8)

    def measures(row, c0):
        expected = (ROWS * row[:12].reshape(2, 6)).sum(0)
        roughness = np.diff(special.logit(row[:12]).reshape(2, 6)[:, :4]).var(1) / row[14:]
        return np.r_[row, (c0 - expected)[[0, 3]], roughness]

    assert keeps_joint_distribution(simulate, transition, measures, replicates=400) != wrong
