"""Pilot runs, and likelihoods that are learnt from simulations."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import mcmcfit as mf
from mcmcfit.models.spatial import _pilots
from mcmcfit.models.spatial._ridges import fit_surface
from mcmcfit.models.spatial.networks._model import GraphModel
from reference import assert_moments, assert_quantiles

AS_PROMISED = 1000  # independent draws, whose error is the surrogate's own


def moments(fit):
    return fit.summary()[["mean", "sd"]].T.to_dict("list")


class Autoregression(_pilots.Walker):
    def trace(self, theta, steps, count):
        for k, memory in enumerate(np.exp(-steps / np.array([300, 2]))):
            noise = np.sqrt(1 - memory**2) * self.rng.normal(size=count)
            start = memory * self.state[k][-1:]
            self.state[k] = signal.lfilter([1], [1, -memory], noise, zi=start)[0]
        # Each column alone looks quick.
        return np.column_stack([self.state[0], self.state[1]]) @ [[0.01, -0.01], [1, 1]]


def test_the_slowest_direction_sets_the_relaxation_time():
    def survey(most):
        walker = Autoregression(None, {0: np.ones(1), 1: np.ones(1)}, np.random.default_rng(4))
        return _pilots.survey([walker], np.zeros(2), 1, most, 2000)

    assert survey(1e4).time == pytest.approx(300, rel=0.25)
    assert survey(20) is None


@settings(max_examples=15)
@given(st.integers(1, 5), st.integers(0, 999))
def test_a_fitted_surface_is_convex_and_has_the_gradients_it_was_given(dim, seed):
    """Those of a skewed count and some normal sums, in awkward units."""
    rng, units = np.random.default_rng(seed), np.logspace(-3, 3, dim)
    points = rng.normal(size=(300, dim))
    truth = np.column_stack([2 * np.exp(points[:, 0] / 2), points[:, 1:] - 1])
    noisy = truth + rng.normal(0, 0.1, truth.shape)
    surface = fit_surface(50 + points * units, noisy / units)[0]
    target = surface.likelihood.build()
    places = np.array([target.point_of(theta) for theta in 50 + points * units])
    slopes = np.array([target.gradient_at(place) for place in places])
    found = -np.linalg.solve(surface.basis.T, slopes.T).T * units
    assert ((found - truth) ** 2).mean() < 0.05**2
    step = 1e-5 * rng.normal(size=dim)
    rises = target.log_density(places + step) - target.log_density(places - step)
    assert rises == pytest.approx(2 * slopes @ step, abs=1e-9)
    a, b = 10 * rng.normal(size=(2, 200, dim))
    assert (
        2 * target.log_density((a + b) / 2) >= target.log_density([a, b]).reshape(2, -1).sum(0)
    ).all()


def test_a_skewed_posterior_of_many_terms_against_the_exact_one(monkeypatch):
    rng = np.random.default_rng(1)
    group = np.repeat(range(5), [6, 10, 14, 20, 30])
    nodes = pd.DataFrame({"group": group, "age": rng.normal(40, 10, 80)})
    ties = np.triu(rng.random((80, 80)) < np.where(group[:, None] == group, 0.15, 0.02), 1)
    formula = "edges + nodematch(group, diff=TRUE) + nodecov(age) + absdiff(age)"
    exact = mf.ergm(formula, ties | ties.T, nodes=nodes, seed=1, mcmc=10_000)
    monkeypatch.setattr(GraphModel, "independent", False)
    fit = mf.ergm(formula, ties | ties.T, nodes=nodes, seed=1)
    assert fit.info["method"] == "surrogate" and "Approximate" in repr(fit)
    assert_moments(fit, moments(exact), AS_PROMISED)
    quantiles = exact.summary()[["2.5%", "50%", "97.5%"]].T.to_dict("list")
    assert_quantiles(fit, quantiles, reference_ess=AS_PROMISED)


@pytest.mark.parametrize("prior", [None, {"gwesp.fixed.0.25": stats.uniform(0.4, 1)}])
def test_the_surrogate_agrees_with_the_exchange_algorithm(prior):
    slow, quick = (
        mf.ergm(
            "edges + gwesp(0.25)", mf.datasets.load("florentine"), prior=prior, method=m, seed=2
        )
        for m in ("exchange", "surrogate")
    )
    assert_moments(quick, moments(slow), AS_PROMISED / 2)


def test_a_strongly_clustered_graph():
    """The figures are from the exchange algorithm, with 110,000 proposals for each graph."""
    graph = nx.les_miserables_graph()
    fit = mf.ergm("edges + gwesp(0.25)", graph, seed=3)
    assert_moments(fit, {"edges": (-5.689, 0.325), "gwesp.fixed.0.25": (2.563, 0.259)}, 600)
    with pytest.raises(mf.InputError, match=r"degenerate.*Lower the decay"):
        mf.ergm("edges + gwesp(0.75)", graph, seed=3)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    def draws(threads):
        monkeypatch.setattr(_pilots, "cores", lambda: threads)
        return mf.ergm(
            "edges + gwesp(0.5)", nx.karate_club_graph(), method="surrogate", seed=4
        ).draws

    assert (draws(1) == draws(4)).all()
