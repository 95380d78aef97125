"""Joint-distribution tests. Each has a control, whose simulator has a slightly different prior."""

import math

import numpy as np
import pytest
from scipy import stats

import mcmcfit as mf
from joint import keeps_joint_distribution, sweep
from mcmcfit._engine.mixture import Mixture
from mcmcfit._kernels.blocks import VALUE, Gibbs
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.density import Density
from mcmcfit._kernels.independence import Independence, Resampling
from mcmcfit._kernels.screening import Screened
from mcmcfit._kernels.tempering import Tempering
from mcmcfit._kernels.walk import Reverting, Slice, Turns, Walk

both = pytest.mark.parametrize("right", [True, False], ids=["sampler", "control"])
ROOT = np.array([[0.8, 0], [0.1, 0.2]])
BOUNDS = np.array([[0, np.inf], [0, 1]])
PROPOSAL = Mixture(
    np.array([0.7, 0.3]), np.array([[0.5, 0], [1, -1]]), np.array([np.eye(2), 3 * ROOT]), 5, BOUNDS
).blueprint
UNBOUNDED = Mixture(np.ones(1), np.array([[2, 0.4]]), np.diag([2, 0.7])[None], 5).blueprint


def thinned_poisson(theta, count, kept):
    """rate ~ Gamma(3), chance ~ Beta(2, 3), count ~ Poisson(rate), kept ~ Poisson(rate chance)."""
    rate, chance = theta
    if rate <= 0 or not 0 < chance < 1:
        return -np.inf
    logs = (2 + count + kept) * math.log(rate) + (1 + kept) * math.log(chance)
    return logs + 2 * math.log(1 - chance) - rate * (2 + chance)


def walk(target, batch=1):
    return Blueprint(Walk, target=target, root=ROOT, tunes="nothing", batch=batch)


def jumps(target):
    return Blueprint(Independence, target=target, proposal=PROPOSAL, batch=2)


def screened(target, proposal):
    terms = {"cubic": np.linspace(-0.3, 0.2, 10), "power": 0.2, "floor": -1.5}
    return Blueprint(Screened, target=target, proposal=proposal, batch=2, **terms)


GENERAL = {
    "walk": walk,
    "walk that looks ahead": lambda target: walk(target, 3),
    "reverting": lambda t: Blueprint(
        Reverting,
        target=t,
        centre=np.array([1, -0.3]),
        root=ROOT + np.eye(2) / 3,
        df=5,
        bounds=BOUNDS,
        batch=2,
    ),
    "screened": lambda target: screened(target, PROPOSAL),
    "screened, often outside": lambda target: screened(target, UNBOUNDED),
    "slice": lambda target: Blueprint(Slice, target=target, widths=np.array([0.7, 0.1])),
    "turns": lambda t: Blueprint(Turns, first=walk(t, 3), second=jumps(t), lengths=(1, 1)),
    "turns within turns": lambda t: Blueprint(
        Turns, first=GENERAL["turns"](t), second=GENERAL["slice"](t), lengths=(1, 1)
    ),
    "resampling": lambda target: Blueprint(Resampling, source=jumps(target), pool=2),
}


def thinned_poisson_holds(transition, right):
    def simulate(rng):
        theta = np.array([rng.gamma(3 if right else 4), rng.beta(2, 3)])
        return theta, (rng.poisson(theta[0]), rng.poisson(theta.prod()))

    def statistics(theta, data):
        return [*theta, theta.prod(), theta[0] - data[0], thinned_poisson(theta, *data)]

    return keeps_joint_distribution(simulate, transition, statistics)


@both
@pytest.mark.parametrize("name", GENERAL)
def test_general_samplers(name, right):
    def transition(theta, data, rng):
        target = Blueprint(Density, function=thinned_poisson, dim=2, args=data)
        return sweep(GENERAL[name](target), {"position": theta.copy()}, rng, 6)

    assert thinned_poisson_holds(transition, right) == right


@both
def test_gibbs_with_ready_steps(right):
    def transition(theta, data, rng):
        steps = [
            (("rate",), lambda x, s: thinned_poisson((x, s["chance"]), *data), "metropolis", 0.5),
            (("chance",), lambda x, s: thinned_poisson((s["rate"], x), *data), "slice", 0.3),
            (("rate",), lambda s, r: r.gamma(3 + sum(data)) / (2 + s["chance"]), "draw", 1),
        ]
        shapes = {"rate": (), "chance": ()}
        state = {VALUE + name: np.array(value) for name, value in zip(shapes, theta, strict=True)}
        order = steps[::-1] if data[0] % 2 else steps
        return sweep(Blueprint(Gibbs, steps=order, records=[], shapes=shapes, width=2), state, rng)

    assert thinned_poisson_holds(transition, right) == right


@both
def test_tempering(right):
    """A normal mean, so that every rung can be started from its own distribution."""
    powers = np.array([1, 0.5, 0.15, 0])
    reference = Mixture(np.ones(1), np.full((1, 1), 2.0), np.full((1, 1, 1), 2.0), 1e7).blueprint
    precisions = 2 * powers + (1 - powers) / 4

    def simulate(rng):
        mean = rng.normal(0.5 if right else 1.0, size=1)
        return mean, rng.normal(mean[0])

    def transition(mean, y, rng):
        target = Blueprint(
            Density, function=lambda x: -((x[0] - 0.5) ** 2 + (x[0] - y) ** 2) / 2, dim=1
        )
        centres = (powers * (0.5 + y) + (1 - powers) / 2) / precisions
        points = np.append(mean, rng.normal(centres, precisions**-0.5)[1:])
        ladder = {"reference": reference, "powers": powers, "roots": np.full((4, 1, 1), 0.3)}
        kernel = Blueprint(Tempering, target=target, forgiving=target, **ladder)
        return sweep(kernel, {"position": mean.copy(), "rung_points": points}, rng, 12)

    def statistics(mean, y):
        return [mean[0], mean[0] - y, abs(mean[0] - (0.5 + y) / 2)]

    assert keeps_joint_distribution(simulate, transition, statistics) == right


@pytest.mark.parametrize(
    ("fit", "name", "exact"),
    [
        (lambda: mf.binomial_beta(3, 12, 2, 5, seed=1), "pi", stats.beta(5, 14)),
        (lambda: mf.binomial_beta([0, 1], [2, 5], 0.1, seed=1), "pi", stats.beta(1.1, 7)),
        (lambda: mf.poisson_gamma([2, 0, 4], 1.5, 2, seed=1), "lambda", stats.gamma(7.5, 0, 0.2)),
        (lambda: mf.poisson_gamma([0], 0.2, 3, seed=1), "lambda", stats.gamma(0.2, 0, 0.25)),
        (lambda: mf.normal_normal([1, 3], 4, 6, 2, seed=1), "mu", stats.norm(4, 1)),
        (lambda: mf.multinomial_dirichlet([3, 0, 5], 0.5, seed=1), "pi[2]", stats.beta(0.5, 9)),
        (
            lambda: mf.multinomial_dirichlet({"a": 3, "b": 1}, {"b": 4}, seed=1),
            "pi[b]",
            stats.beta(5, 4),
        ),
    ],
)
def test_conjugate_draws_have_their_exact_distribution(fit, name, exact):
    draws = fit()[name].ravel()
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-5
    assert stats.kstest(draws + 0.2 * exact.std(), exact.cdf).pvalue < 1e-5
