"""The Hamiltonian sampler's tuning and walls, on normal targets whose answers are known."""

import contextlib

import numpy as np
import pytest
from scipy import stats

import mcmcfit as mf
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.logit import Logit
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.prior import PriorDensity
from mcmcfit.models.regression._panels import pack
from reference import assert_moments


def sample_normal(covariance, metric, marginals=(), burnin=600, **arguments):
    size = len(covariance)
    no_rows = pack(np.zeros((1, size)), np.eye(size), np.zeros(1), np.zeros(1))
    target = Blueprint(
        Posterior,
        likelihood=Blueprint(Logit, panels=no_rows, shift=np.zeros(size), basis=np.eye(size)),
        prior=Blueprint(
            PriorDensity,
            width=size,
            root=np.linalg.inv(np.linalg.cholesky(covariance)),
            centre=np.zeros(size),
            marginals=np.reshape(marginals, (-1, 8)),
        ),
    )
    kernel = Blueprint(Hamiltonian, target=target, metric=metric, **arguments)
    recipe = Recipe(kernel, tuple(map(str, range(size))), "", burnin)
    states = [{"position": np.full(size, 1.5)} for _ in range(4)]
    return mf.Chain._sample(recipe, states, Settings(seed=0, mcmc=2500), {})


def test_learns_dense_and_small_blocks():
    sizes, sds = [3, 2, 1, 3, 2], np.geomspace(0.05, 20, 11)
    blocks = np.repeat(np.arange(5), sizes)
    correlation = np.where(blocks[:, None] == blocks, 0.98, 0) + 0.02 * np.eye(11)
    metric = Blueprint(Metric, root=np.eye(3), scales=np.ones(8), sizes=np.array(sizes[1:]))
    fit = sample_normal(correlation * np.outer(sds, sds), metric)
    assert_moments(fit, {name: (0, sd) for name, sd in zip(fit.names, sds, strict=True)})
    assert fit.summary()["ess_bulk"].min() > 6000
    assert min(chain.state["tuning"][0] for chain in fit._run.checkpoints) > 1


def test_lengthens_trajectories_for_a_direction_that_the_metric_cannot_fit():
    fit = sample_normal(0.99 + 0.01 * np.eye(6), Blueprint(Metric, scales=np.ones(6)))
    assert_moments(fit, dict.fromkeys(fit.names, (0, 1)))
    assert fit.summary()["ess_bulk"].min() > 3000


def test_bounces_off_walls():
    bounds = [[0, 0, 0, 1, 0, 0, 1, np.inf], [1, 0, 0, 1, 0, 0, -0.5, 2]]
    walls = np.array([[1, 0, -1], [0, 1, 0.5], [0, -1, 2]])
    metric = Blueprint(Metric, root=np.array([[1, 0], [0.5, 1]]))
    fit = sample_normal(np.eye(2), metric, bounds, walls=walls)
    first, second = stats.truncnorm(1, np.inf), stats.truncnorm(-0.5, 2)
    assert_moments(fit, {"0": (first.mean(), first.std()), "1": (second.mean(), second.std())})


def test_counts_divergences():
    with pytest.warns(mf.ConvergenceWarning):
        fit = sample_normal(1e-6 * np.eye(2), Blueprint(Metric, root=np.eye(2)), burnin=0)
    assert fit.info["divergences"] == 10000 and "10,000 divergent" in repr(fit)


HALF_NORMAL = [[0, 0, 0, 1, 0, 0, 0, np.inf]]


def test_an_edge_with_no_wall_shortens_trajectories_and_not_their_steps():
    fit = sample_normal(np.eye(3), Blueprint(Metric, root=np.eye(3)), HALF_NORMAL)
    assert_moments(fit, {"0": (stats.halfnorm.mean(), stats.halfnorm.std()), "1": (0, 1)})
    assert min(chain.state["tuning"][0] for chain in fit._run.checkpoints) > 0.3
    assert fit.summary()["ess_bulk"].min() > 1000


@pytest.mark.parametrize("doubt", [0.3, 0])
def test_a_wall_through_the_support_biases_draws_unless_it_is_doubted(doubt):
    metric, walls = Blueprint(Metric, root=np.eye(2)), np.array([[1, 0, 0.5]])
    fit = sample_normal(np.eye(2), metric, walls=walls, doubt=doubt)
    with contextlib.nullcontext() if doubt else pytest.raises(AssertionError):
        assert_moments(fit, dict.fromkeys(fit.names, (0, 1)))
