"""The densities, slopes and coordinates of the kernels, against plain NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.row_errors import log_chances
from mcmcfit.models.hierarchical import _counts, hregress
from mcmcfit.models.hierarchical._families import GroupedLogit, GroupedPoisson
from mcmcfit.models.hierarchical._groups import grouped_design
from mcmcfit.models.hierarchical._priors import Choices

DEFAULTS = Choices(0, None, None, None, None, None, None)
WISHART = Choices(0.2, 0.5, 4.5, np.eye(3) + 0.3, None, None, None)


@given(st.floats(-40, 25), st.floats(0, 10))
def test_a_blurred_chance_is_the_mean_over_the_error(eta, sd):
    errors = np.linspace(-20, 20, 2001)
    logs = special.log_expit(eta + sd * errors) + stats.norm.logpdf(errors) + np.log(0.02)
    found, slope = log_chances(np.array([eta]), np.array([sd**2]))
    assert found[0] == pytest.approx(special.logsumexp(logs), abs=1e-8 if sd < 3 else 1e-5)
    exact = special.softmax(logs) @ special.expit(-eta - sd * errors)
    assert slope[0] == pytest.approx(exact, abs=1e-5)


def grouped(groups, rows, rng):
    data = pd.DataFrame(rng.normal(1, 2, (rows, 3)), columns=["x", "u", "o"])
    data = data.assign(g=rng.integers(groups, size=rows), w=rng.integers(1, 3, rows))
    data = data.assign(o=data.o / 10, y=rng.integers(2, size=rows))
    return grouped_design("y ~ x", data, "g", "1 + x + u", "o", "w"), data


@pytest.mark.parametrize("choices", [DEFAULTS, WISHART], ids=["default", "wishart"])
@pytest.mark.parametrize(
    "family",
    [None, GroupedLogit(), GroupedPoisson(), GroupedLogit(True), GroupedPoisson(True)],
    ids=str,
)
def test_grouped_gradients(family, choices):
    """Some of these groups are lone rows."""
    rng = np.random.default_rng(0)
    design, data = grouped(150, 400, rng)
    if family is None:
        made = hregress.set_up(design, (data.u + data.y).to_numpy(), choices)
        likelihood = made.normal
    else:
        made, working = _counts.set_up(family, design, data.y.to_numpy(float), choices)
        likelihood = working.likelihood
    target = Blueprint(Posterior, likelihood=likelihood, prior=made.model.prior.density).build()
    point = 0.4 * rng.standard_normal(target.dim)
    directions = np.vstack([np.eye(8, target.dim), rng.standard_normal((4, target.dim))])
    steps = 1e-5 * directions
    exact = (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5
    np.testing.assert_allclose(directions @ target.gradient_at(point), exact, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(
        target.gradient_at(point, True), target.gradient_at(point), atol=0.02
    )
    leading = 8 + ("sigma2" in made.model.prior.names)
    back = target.likelihood.point_of(target.parameters(point)[0])
    np.testing.assert_allclose(back[:leading], point[:leading], atol=1e-9)


@given(st.integers(2, 12), st.integers(12, 40), st.integers(0, 1000))
def test_the_normal_likelihood_is_the_dense_one(groups, rows, seed):
    rng = np.random.default_rng(seed)
    design, data = grouped(groups, rows, rng)
    y = rng.normal(size=rows)
    likelihood = hregress.set_up(design, y, replace(WISHART, c0=3, d0=2)).normal.build()
    point = rng.standard_normal(likelihood.dim)
    row = likelihood.parameters(point)[0]
    copies = np.repeat(np.arange(rows), data.w)
    z, g = design.rows.matrices["random"][copies], data.g.to_numpy()[copies]
    covariance = z @ row[2:11].reshape(3, 3) @ z.T * (g == g[:, None]) + row[11] * np.eye(len(g))
    mean = (design.rows.x @ row[:2] + design.rows.offset)[copies]
    exact = stats.multivariate_normal.logpdf(y[copies], mean, covariance)
    found = likelihood.log_density(point)[0] - likelihood.log_prior(point)[0]
    assert found - len(g) / 2 * np.log(2 * np.pi) == pytest.approx(exact, abs=1e-7)
