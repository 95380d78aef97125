"""Compiled densities and derivatives against the plain formulas, on any shape of design."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.logit import Logit
from mcmcfit._kernels.oprobit import OrderedProbit
from mcmcfit._kernels.poisson import Poisson
from mcmcfit._kernels.probit import Probit
from mcmcfit._kernels.target import differences
from mcmcfit.models.regression._panels import pack
from regression import small_models as small

FORMULAS = {
    Logit: lambda eta, y, m: y * special.log_expit(eta) + m * special.log_expit(-eta),
    Probit: lambda eta, y, m: y * special.log_ndtr(eta) + m * special.log_ndtr(-eta),
    Poisson: lambda eta, y, m: m * (y * eta - np.exp(eta)),
}


@pytest.mark.parametrize("part", FORMULAS)
@given(st.integers(1, 700), st.integers(1, 30), st.booleans(), st.booleans(), st.integers(0, 999))
def test_density_and_derivatives(part, rows, columns, repeats, weighted, seed):
    rng = np.random.default_rng(seed)
    x, offset = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    if repeats:
        x, offset = 1.0 * (x > 1), 0 * offset
    y = 1.0 * rng.integers(0, 3 if weighted else 2, rows)
    m = rng.choice([0, 1, 2.5], rows) if weighted else 1 - y
    basis = rng.normal(size=(columns, columns)) / columns
    if part is Poisson:
        panels = pack(x, basis, offset, m, response=y)
    else:
        panels = pack(x, basis, offset, y, opposed=m)
    likelihood = Blueprint(part, panels=panels, shift=np.zeros(columns), basis=basis).build()

    def plain(point):
        return FORMULAS[part](x @ basis @ point + offset, y, m).sum()

    points, axes = rng.normal(size=(70, columns)), np.eye(columns)
    densities = likelihood.log_density(points)
    np.testing.assert_allclose(densities, [*map(plain, points)], rtol=1e-12, atol=1e-11)
    gradient, size = likelihood.gradient_at(points[0]), rows + abs(densities[0])
    np.testing.assert_allclose(gradient, differences(plain, points[0], axes), atol=1e-7 * size)
    np.testing.assert_allclose(likelihood.gradient_at(points[0], True), gradient, atol=2e-4 * size)
    hessian = differences(likelihood.gradient_at, points[0], axes)
    np.testing.assert_allclose(likelihood.hessian_at(points[0]), hessian, atol=1e-7 * size)


QUADRATURE = special.roots_legendre(200)


@given(start=st.floats(-300, 300), log_width=st.floats(-14, 4))
def test_interval_mass_and_slope_far_into_the_tails(start, log_width):
    width, one = np.exp(log_width), np.ones(1)
    panels = pack(one[:, None], np.eye(1), -start * one, one, response=one)
    place = {"shift": 0 * one, "basis": np.eye(1)}
    kernel = Blueprint(OrderedProbit, panels=panels, **place, gaps=width * one).build()
    nodes, weights = QUADRATURE
    nearest = np.clip(0, start, start + width)
    reach = 40 / (abs(nearest) + 4)
    low, high = max(start, nearest - reach), min(start + width, nearest + reach)
    z = low + (high - low) * (nodes + 1) / 2
    logs = stats.norm.logpdf(z) + np.log(weights * (high - low) / 2)
    mean = special.softmax(logs) @ z
    assert kernel.log_density(np.zeros(2))[0] == pytest.approx(special.logsumexp(logs), abs=1e-6)
    assert kernel.gradient_at(np.zeros(2))[0] == pytest.approx(mean, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "columns"),
    [(small.Mnl, 2), (small.Negbin, 2), (small.Oprobit, 2), (small.Tobit, 2), (small.Logit, 70)],
)
def test_hessians_with_further_parameters_or_many_columns(model, columns):
    rng = np.random.default_rng(0)
    model = model(rng.normal(size=(700, columns)))
    likelihood = model.likelihood(model.simulate(rng)[1]).build()
    point = rng.uniform(-0.5, 0.5, likelihood.dim)
    hessian = differences(likelihood.gradient_at, point, np.eye(likelihood.dim))
    np.testing.assert_allclose(likelihood.hessian_at(point), hessian, atol=1e-4)
