"""Joint-distribution tests of each likelihood, and of each sampler that the regressions use."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from joint import keeps_joint_distribution, sweep
from mcmcfit._engine.modes import Mode
from mcmcfit._engine.proposal import student
from mcmcfit._engine.settings import Settings
from mcmcfit._inputs.design import Rows
from mcmcfit._kernels.bent import Bent, Guarded
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.bouncing import Bouncing
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.modal import Modal
from mcmcfit._kernels.stretch import Stretch
from mcmcfit.models.regression import _levels
from mcmcfit.models.regression._normal import LeastSquares
from mcmcfit.models.regression._tall import Bounded
from mcmcfit.models.regression.regress import plan_conjugate
from regression import small_models as small

# Each sampler takes a posterior and a point, and gives a kernel, its state and a number of sweeps.


def proposal(dim):
    return student(np.array([0.3, 0.7, 0][:dim]), np.diag([0.7, 0.7, 0.3][:dim]), 5)


def independence(target, point, rng):
    kernel = Blueprint(Independence, target=target, proposal=proposal(len(point)), batch=7)
    return kernel, {"position": point}, 20


def hamiltonian(target, point, rng):
    root, scales = np.array([[0.4, 0], [0.1, 0.3]]), np.full(len(point) - 2, 0.3)
    metric, walls = Blueprint(Metric, root=root, scales=scales), target.build().likelihood.walls()
    return (
        Blueprint(Hamiltonian, target=target, metric=metric, walls=walls),
        {"position": point},
        12,
    )


def stretch(target, point, rng):
    directions = np.array([[1, 0.5, 0], [-0.3, 1, 0]])[:, : len(point)]
    readings = np.linalg.pinv(directions).T
    moves = {"readings": readings[[0, 1, 1]], "directions": directions[[0, 1, 1]]}
    main, state, _ = independence(target, point, rng)
    centre, sizes = np.full(len(point), 0.1), np.array([2, 1])
    return Blueprint(Stretch, main=main, centre=centre, sizes=sizes, **moves), state, 10


def bouncing(target, point, rng):
    """With steps so long that most are refused."""
    root = 0.6 * np.eye(len(point)) + 0.2 * np.eye(len(point), k=-1)
    state = {"position": point, "bounce_tuning": np.array([0.7, 0, 0, 0])}
    return Blueprint(Bouncing, target=target, root=root), state, 10


def subsampling(target, point, rng):
    """With a poor centre and a small ball, so that rows object and the edge is often crossed."""
    likelihood, dim = target.build().likelihood, len(point)
    further = np.arange(dim) >= len(target.arguments["likelihood"].arguments["shift"])
    centre, root = np.where(further, 0, 0.3), np.diag(np.where(further, 0.3, 0.5))
    tall = Bounded(target, likelihood, Mode(centre, root, 1), dim**0.5 + 0.5)
    return tall.kernel(student(centre, root, 5)), {"position": point}, 40 * dim


def bent(target, point, rng):
    """Two bends, one within the other."""
    main, axes = student(np.zeros(2), np.eye(2), 5), np.array([[0, 0.9], [1.2, 0]])
    for skew, centre in ((0.4, [0, 0.1]), (-0.5, [0.3, 0.7])):
        shape = {"centre": np.array(centre), "bend": np.array([[-skew]]), "skew": skew}
        main, axes = (
            Blueprint(Bent, inner=main, axes=axes, **shape),
            np.array([[5, 2], [-1, 6]]) / 9,
        )
    guarded = Blueprint(Guarded, main=main, guard=proposal(2), share=0.3)
    return Blueprint(Independence, target=target, proposal=guarded), {"position": point}, 20


def jumps(target, point, rng):
    """Any modes will do: they only guide the moves."""
    centres = np.array([[-0.4, 0.2, -0.5, 0.5], [0.6, 1.0, 0, 1], [0, 1.5, -0.6, 0]])
    roots = np.array([size * np.eye(4) + 0.1 * np.eye(4, k=-1) for size in (0.3, 0.5, 0.4)])
    masses = np.array([0.5, 0.3, 0.2])
    frames = {"centres": centres, "roots": roots, "log_masses": np.log(masses)}
    modal = Blueprint(Modal, target=target, **frames, leaps=centres[1:] / 2)
    standards = np.linalg.solve(roots, (point - centres)[..., None])[..., 0]
    shares = masses / np.linalg.det(roots) * (1 + (standards**2).sum(1) / 8) ** -6
    mode = rng.choice(3, p=shares / shares.sum())
    kernel = Blueprint(Hamiltonian, target=modal, metric=Blueprint(Metric, scales=np.ones(4)))
    return kernel, {"position": standards[mode], "mode": np.array([1.0 * mode])}, 12


def check(model, transition, error):
    def statistics(parameters, y):
        eta, last = model.eta(parameters), parameters[-1]
        return [*parameters, parameters[0] * last, eta @ y, abs(y - eta).sum() / last]

    simulate = partial(model.simulate, error=error)
    assert keeps_joint_distribution(simulate, transition, statistics, replicates=1000) == (
        not error
    )


right_and_control = pytest.mark.parametrize("error", [0, 0.35], ids=["right", "control"])
FOUR_ROWS = partial(small.Tregress, small.X[:4])  # so few that moves along the funnel are added
BASIC = [small.Logit, small.Probit, small.Poisson, small.Tobit]
BOUNDED = [*BASIC[:3], small.StraightOprobit, small.Mnl, small.Negbin, small.Tregress]
CASES = {
    independence: BASIC,
    stretch: BASIC,
    hamiltonian: [*BOUNDED, small.Tobit, small.Oprobit, small.Quantreg, FOUR_ROWS],
    subsampling: BOUNDED,
    bouncing: [small.Logit, small.Tobit],
    bent: [small.Logit],
    jumps: [small.Tregress],
}


@right_and_control
@pytest.mark.parametrize(("sampler", "model"), [(s, m) for s in CASES for m in CASES[s]])
def test_samplers_of_the_whole_posterior(sampler, model, error):
    model = model()

    def transition(parameters, y, rng):
        target = model.posterior(y)
        point = target.arguments["likelihood"].build().point_of(parameters)
        kernel, state, sweeps = sampler(target, point, rng)
        return sweep(kernel, state, rng, sweeps)

    check(model, transition, error)


@right_and_control
@pytest.mark.parametrize("model", [small.Logit, small.StraightOprobit, small.Censored])
def test_levels(model, error, monkeypatch):
    monkeypatch.setattr(_levels, "ROUGH", 0)
    model = model(np.c_[np.ones(9), np.eye(3)[np.arange(9) % 3, 1:] * [1, -2], small.X[:, 1]])
    dim = len(model.prior.names)
    mode = Mode(np.full(dim, 0.1), 0.4 * np.eye(dim) + 0.15 * np.eye(dim, k=-1), 1)

    def transition(parameters, y, rng):
        likelihood = model.likelihood(y)
        split, built = _levels.split_off_levels(likelihood, model.prior, mode), likelihood.build()
        state = split.state(built.point_of(parameters))
        assert len(state["effects"]) == 2
        return sweep(split.recipe((), built.walls()).kernel, state, rng, 12)

    check(model, transition, error)


@right_and_control
def test_conjugate_gibbs(error):
    model = small.Normal(small.X[::2])

    def transition(parameters, y, rng):
        squares = LeastSquares.of(Rows(model.x, model.offset, model.ones, pd.RangeIndex(5)), y)
        settings = Settings(chains=1, seed=0, start={"b0": parameters[0], "b1": parameters[1]})
        recipe, states = plan_conjugate(squares, model.prior, settings)
        return sweep(recipe.kernel, states[0], rng, 3)

    check(model, transition, error)
