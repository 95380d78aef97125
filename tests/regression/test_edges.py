"""Constraints inside a prior function are found, and leave the posterior exact."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmcfit as mf
from mcmcfit.models.regression import _edges
from reference import assert_moments, assert_quantiles

CONSTRAINTS = {
    "signs, with the origin on their edge": lambda b: (b[1:] >= 0).all(0),
    "an order": lambda b: (b[2] < b[3]) & (b[3] < b[1]),
    "a disc": lambda b: b[1] ** 2 + b[2] ** 2 < 0.04,
    "a hole, which is not convex": lambda b: (b[1] - 0.25) ** 2 + (b[2] + 0.05) ** 2 > 0.01,
    "a gap": lambda b: abs(b[1] - 0.27) > 0.2,
    "opposite corners": lambda b: (b[1] - 0.27) * (b[2] + 0.05) > 0,
}


@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_tangent_of_a_half_space_is_its_plane(seed, size):
    rng = np.random.default_rng(seed)
    normal, inside = rng.normal(size=size), rng.normal(size=size)
    normal /= np.linalg.norm(normal)
    plane = np.append(normal, 0.3 - normal @ inside)
    outside = inside - normal + 0.1 * rng.normal(size=size)
    wall = _edges._tangent(lambda x: x @ normal + plane[-1] > 0, inside, outside)
    np.testing.assert_allclose(wall, plane, atol=1e-6)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_draws_are_those_of_the_free_posterior_that_obey(name):
    rng, obeys = np.random.default_rng(2), CONSTRAINTS[name]
    d = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("uvw"))
    d["y"] = rng.poisson(np.exp(0.15 * d["u"] - 0.05 * d["v"]))
    free = mf.poisson("y ~ u + v + w", d, mcmc=500_000, seed=1).draws.reshape(-1, 4)
    kept = free[obeys(free.T)]
    assert 20_000 < len(kept) < 0.8 * len(free)
    fit = mf.poisson("y ~ u + v + w", d, prior=lambda b: 0.0 if obeys(b) else -np.inf, seed=2)
    assert obeys(fit.draws.T).all()
    moments = dict(zip(fit.names, np.c_[kept.mean(0), kept.std(0)], strict=True))
    assert_moments(fit, moments, reference_ess=len(kept) / 2)


BALANCED = pd.DataFrame({"x": [0, 1] * 100, "y": [0] * 100 + [1] * 100, "g": [*range(25)] * 8})
SPLITTING = {
    "a gap": lambda b: 0.0 if abs(b[1]) > 0.7 else -np.inf,
    "a moment prior": lambda b: 3 * np.log(b[1] ** 2 + 1e-300),
}


@pytest.mark.parametrize("name", SPLITTING)
def test_mirror_images_get_equal_shares(name):
    fit = mf.logit("y ~ x", BALANCED, prior=SPLITTING[name], seed=1)
    assert_quantiles(fit, {"x": [0]}, [0.5])


@pytest.mark.parametrize("name", SPLITTING)
@pytest.mark.parametrize("model", [mf.hlogit, mf.hpoisson])
def test_a_hierarchical_model_refuses_a_split_posterior(model, name):
    with pytest.raises(mf.InputError, match="separate parts"):
        model("y ~ x", BALANCED, group="g", prior=SPLITTING[name], seed=1)
