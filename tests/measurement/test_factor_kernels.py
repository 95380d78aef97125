"""The compiled density and its gradient against plain NumPy, on tables of any shape."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, special, stats

from mcmcfit._inputs.variables import read_variables
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.factors import Factors
from mcmcfit._kernels.orientation import Orientation
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._model import FactorModel
from mcmcfit.models.measurement.factors._prior import Choices, factor_prior
from mcmcfit.models.measurement.factors._target import target

NAMES = tuple("abcdefg")
SHAPES = {
    "seed": st.integers(0, 999),
    "rows": st.sampled_from([12, 70, 1100]),
    "factors": st.integers(1, 3),
    "ordinal": st.sampled_from([0, 3, 7]),
    "missing": st.sampled_from([0, 0.1, 0.9]),
}


def build(rng, rows, factors, ordinal, missing, mean=0.1):
    """A model whose prior is all but flat. Unless its `mean` is 0, draws are recorded unturned."""
    frame = pd.DataFrame(rng.normal(size=(rows, 7)) + rng.normal(size=(rows, 1)), columns=NAMES)
    holes = rng.random(frame.shape) < missing * np.array([1, 0, 1, 1, 0, 1, 1])
    frame.iloc[:2], holes[:2] = [[-9], [9]], False
    frame = frame.mask(holes)
    for name, count in zip(NAMES[:ordinal], [4, 2, 3, 6, 2, 3, 2], strict=False):
        frame[name] = pd.cut(frame[name], [-99, *np.linspace(-1, 1, count - 1), 99])
    data = FactorData.of(read_variables(frame, None, "mixed"))
    choices = Choices(None, mean, 1e-12, a0=0, b0=0.1, gap_rate=0.3, std_mean=False)
    model = FactorModel(data, factor_prior(data, NAMES, factors, choices), NAMES, factors)
    size = len(model.free) + rows * factors * bool(ordinal)
    return model, rng.normal(0, 0.7, (2, size))


def plain_density(model, point, scores):
    """Of the point, which the kernel has turned into those scores if it samples them."""
    data, count = model.data, model.data.continuous
    coding = target(model, False).arguments["loadings"].arguments
    values = np.zeros(len(model.owners))
    values[model.free] = point[: len(model.free)]
    scaled, coded = values[: model.cells].reshape(7, -1), values[model.cells :]
    logs = model.logs(coded)
    total = -np.log1p(coded**2).sum() / 2
    total -= coding["stiffness"] @ np.log(model.extents(scaled, logs)) ** 2 / 2
    table, raw = model.rescaled(scaled, logs, np.exp(-logs[:7] / 2))
    variances, gaps = np.exp(raw[:count]), np.exp(raw[7:])
    total += (np.log(gaps) - 0.3 * gaps).sum() - (0.05 / variances).sum()
    total -= table.shape[1] * logs[count:7].sum() / 2
    if count == 7:
        for seen in np.unique(data.seen.T, axis=0):
            rows, loadings = (seen == data.seen.T).all(1), table[seen, 1:]
            covariance = loadings @ loadings.T + np.diag(variances[seen])
            cells = data.values[seen][:, rows].T
            total += np.sum(stats.multivariate_normal.logpdf(cells, table[seen, 0], covariance))
        return total
    fitted = table[:, :1] + table[:, 1:] @ scores
    normal = stats.norm.logpdf(data.values[:count], fitted[:count], np.sqrt(variances)[:, None])
    total += normal[data.seen[:count]].sum() - (scores**2).sum() / 2
    for j in range(count, 7):
        edges = np.r_[-np.inf, 0, gaps[data.gap_owners == j].cumsum(), np.inf]
        levels = data.values[j].astype(int)
        lower, upper = edges[[levels, levels + 1]] - fitted[j]
        lower, upper = special.log_ndtr(np.where(lower > 0, [-upper, -lower], [lower, upper]))
        total += (upper + np.log(-np.expm1(lower - upper)))[data.seen[j]].sum()
    blurs = model.standins.guide(data, model.factors).arguments["blurs"]
    information = scaled[:, 1:].T / (np.exp(logs[:7]) + blurs) @ scaled[:, 1:]
    return total - scores.shape[1] / 2 * np.linalg.slogdet(np.eye(len(scores)) + information)[1]


@given(**SHAPES)
def test_the_density_is_the_plain_one(seed, **shape):
    model, points = build(np.random.default_rng(seed), **shape)
    built = target(model, True).build()
    scores = built.parameters(points)[:, len(model.names) :].reshape(2, -1, model.factors).mT
    plain = [plain_density(model, *each) for each in zip(points, scores, strict=True)]
    assert np.diff(built.log_density(points)) == pytest.approx(np.diff(plain), rel=1e-8, abs=1e-6)


@given(**SHAPES)
def test_the_gradient_is_the_density_s(seed, **shape):
    rng = np.random.default_rng(seed)
    model, (point, direction) = build(rng, **shape, mean=0.1 * (seed % 2))
    size = len(model.free)
    extras = {"stretch": rng.normal(0, 0.05, (2, 3, size)), "centre": np.full(size, 0.1)}
    built = Blueprint(Factors, **target(model, False).arguments | extras).build()
    # Sampled scores are rounded, and binary cells have a rougher force than the rest.
    length = 1e-3 if shape["ordinal"] else 1e-5
    steps = length * np.vstack([np.eye(size, len(point)), direction])
    differences = (built.log_density(point + steps) - built.log_density(point - steps)) / 2 / length
    error = 0.02 * shape["rows"] if shape["ordinal"] else 1e-6 * abs(differences).max()
    assert steps @ built.gradient_at(point) / length == pytest.approx(differences, abs=error)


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
