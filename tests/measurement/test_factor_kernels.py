"""The compiled density and its gradient against plain NumPy, on tables of any shape."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from mcmcfit._inputs.variables import read_variables
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.factors import Factors
from mcmcfit._kernels.orientation import Orientation
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._model import FactorModel
from mcmcfit.models.measurement.factors._prior import Choices, factor_prior

NAMES = tuple("abcdefg")
SHAPES = {
    "seed": st.integers(0, 999),
    "rows": st.sampled_from([12, 70, 1100]),
    "factors": st.integers(1, 3),
    "ordinal": st.sampled_from([0, 3, 7]),
    "missing": st.sampled_from([0, 0.1, 0.9]),
}


def build(rng, rows, factors, ordinal, missing):
    """A model whose prior is all but flat, and whose draws are recorded unturned."""
    frame = pd.DataFrame(rng.normal(size=(rows, 7)) + rng.normal(size=(rows, 1)), columns=NAMES)
    holes = rng.random(frame.shape) < missing * np.array([1, 0, 1, 1, 0, 1, 1])
    frame.iloc[:2], holes[:2] = [[-9], [9]], False
    frame = frame.mask(holes)
    for name, count in zip(NAMES[:ordinal], [4, 2, 3, 6, 2, 3, 2], strict=False):
        frame[name] = pd.cut(frame[name], [-99, *np.linspace(-1, 1, count - 1), 99])
    data = FactorData.of(read_variables(frame, None, "mixed"))
    choices = Choices(None, 0.1, 1e-12, a0=0, b0=0.1, std_mean=False)
    model = FactorModel(data, factor_prior(data, NAMES, factors, choices), NAMES, factors)
    size = len(model.free) + rows * factors * bool(ordinal)
    return model, rng.normal(0, 0.7, (2, size))


def plain_density(model, point):
    data, factors, count = model.data, model.factors, model.data.continuous
    values = np.zeros(len(model.owners))
    values[model.free], noise = np.split(point, [len(model.free)])
    table, coded = values[: model.cells].reshape(7, -1), values[model.cells :]
    variances, gaps = np.split(np.exp(model.logs(coded)), [count])
    total = np.log(gaps).sum() - (0.05 / variances).sum() - np.log1p(coded**2).sum() / 2
    scores = noise.reshape(factors, -1).copy()
    patterns, members = np.unique(data.seen[:count].T, axis=0, return_inverse=True)
    for p, seen in enumerate(patterns):
        if not seen.any():
            continue
        rows, loadings = members.ravel() == p, table[:count][seen, 1:]
        residuals = data.values[:count][seen][:, rows] - table[:count][seen, :1]
        covariance = loadings @ loadings.T + np.diag(variances[seen])
        total += np.sum(stats.multivariate_normal.logpdf(residuals.T, cov=covariance))
        if len(noise):
            gain = np.linalg.solve(covariance, loadings).T
            root = np.linalg.cholesky(np.linalg.inv(np.eye(factors) - gain @ loadings))
            scores[:, rows] = gain @ residuals + np.linalg.solve(root.T, scores[:, rows])
    for j, own in zip(range(count, 7), np.split(gaps, data.gap_counts.cumsum()), strict=False):
        edges = np.r_[-np.inf, 0, own.cumsum(), np.inf] - table[j, 0]
        levels = data.values[j].astype(int)
        lower, upper = edges[[levels, levels + 1]] - table[j, 1:] @ scores
        lower, upper = np.where(lower > 0, [-upper, -lower], [lower, upper])
        total += np.log(stats.norm.cdf(upper) - stats.norm.cdf(lower))[data.seen[j]].sum()
    return total - noise @ noise / 2


@given(**SHAPES)
def test_the_density_is_the_plain_one(seed, **shape):
    model, points = build(np.random.default_rng(seed), **shape)
    ours = model.target(False).build().log_density(points)
    plain = [plain_density(model, point) for point in points]
    assert np.diff(ours) == pytest.approx(np.diff(plain), rel=1e-8, abs=1e-6)


@given(**SHAPES)
def test_the_gradient_is_the_density_s(seed, **shape):
    rng = np.random.default_rng(seed)
    model, (point, direction) = build(rng, **shape)
    size = len(model.free)
    extras = {"stretch": rng.normal(0, 0.05, (2, 3, size)), "centre": np.full(size, 0.1)}
    if shape["ordinal"]:
        follows = rng.normal(0, 0.02, (model.factors * (model.factors + 1), size))
        extras["follows"] = follows
    target = Blueprint(Factors, **model.target(False).arguments | extras).build()
    steps = 1e-5 * np.vstack([np.eye(size, len(point)), direction])
    differences = (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5
    # Binary cells have a rougher force than the rest.
    error = 0.02 * shape["rows"] if shape["ordinal"] else 1e-6 * abs(differences).max()
    assert steps @ target.gradient_at(point) / 1e-5 == pytest.approx(differences, abs=error)


@given(st.integers(0, 999), st.lists(st.integers(-1, 1), min_size=1, max_size=6))
def test_orientation_is_procrustes_within_groups(seed, groups):
    table, reference = np.random.default_rng(seed).normal(size=(2, 8, len(groups)))
    expected = table.copy()
    for label in set(groups) - {-1}:
        columns = np.array(groups) == label
        turn = linalg.orthogonal_procrustes(table[:, columns], reference[:, columns])[0]
        expected[:, columns] = table[:, columns] @ turn
    orientation = Orientation({}, reference=reference, groups=np.array(groups))
    assert orientation.oriented(table) == pytest.approx(expected)
