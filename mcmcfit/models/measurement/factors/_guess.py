"""A rough factor solution from the correlations, at which the chains start."""

from dataclasses import dataclass

import numpy as np

from mcmcfit._types import Array
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._standins import StandIns

# Up to this many variables, the search for solutions has further starts.
MOST_SEARCHED, MOST_STARTS = 64, 12
# A solution whose log likelihood is this much below the best is no rival.
HOPELESS = 12


@dataclass(frozen=True)
class Guess:
    """Parameters as they are reported, so that an ordinal variable's error variance is 1."""

    table: Array  # (variable, intercept and loadings)
    logs: Array  # of the variances, then of the gaps between cutpoints
    noise: Array  # the variance of each stand-in about the factors, in those units
    rivals: list[tuple[Array, Array]]  # tables and logs of other solutions that are nearly as good

    @property
    def least_information(self) -> float:
        """About a row's scores, in their worst direction and without any one variable."""
        loadings = self.table[:, 1:] / np.sqrt(self.noise)[:, None]
        own = loadings[:, :, None] * loadings[:, None]
        return float(np.linalg.eigvalsh(own.sum(0) - own).min())


def guess(data: FactorData, standins: StandIns, factors: int) -> Guess:
    scores = standins.values
    pairs: Array | int = scores.shape[1]
    if not data.seen.all():
        seen = data.seen.astype(np.float32)
        pairs = seen @ seen.T
    correlations = np.clip(scores @ scores.T / (pairs + 1), -0.9999, 0.9999)
    np.fill_diagonal(correlations, 1)
    floor = np.where(data.levels, 0.1, 0.01)
    solutions = []
    for loadings, unique in _solutions(correlations, factors, floor, scores.shape[1]):
        units = np.where(data.levels, np.sqrt(unique), 1)
        table = np.column_stack([-standins.firsts, loadings]) / units[:, None]
        logs = np.log(np.r_[unique / units**2, standins.gaps / units[data.gap_owners]])
        solutions.append((table, logs, (unique + standins.blurs) / units**2))
    return Guess(*solutions[0], [solution[:2] for solution in solutions[1:]])


def _solutions(
    correlations: Array, factors: int, floor: Array, rows: int
) -> list[tuple[Array, Array]]:
    """The loadings and unique variances of distinct peaks of the normal likelihood, best first.

    Peaks mostly differ in which variable a weak factor attaches itself to, so each further start
    gives one variable a small unique variance.
    """
    count = len(correlations)
    unique = np.full((1 + min(count, MOST_STARTS) * (count <= MOST_SEARCHED), count), 0.7)
    chosen = np.linspace(0, count - 1, len(unique) - 1).astype(int)
    unique[np.arange(1, len(unique)), chosen] = 0.1
    loadings, unique = _ascend(correlations, factors, floor, unique)
    common = loadings @ loadings.mT
    implied = common + unique[:, None] * np.eye(count)
    misfit = np.linalg.slogdet(implied)[1] + (np.linalg.inv(implied) * correlations).sum((1, 2))
    kept: list[int] = []
    for j in np.argsort(misfit):
        near = rows / 2 * (misfit[j] - misfit.min()) < HOPELESS
        if near and all(abs(common[j] - common[k]).max() > 0.1 for k in kept):
            kept.append(j)
    return [(loadings[j], unique[j]) for j in kept]


def _ascend(correlations: Array, factors: int, floor: Array, unique: Array) -> tuple[Array, Array]:
    """Steps towards maximum likelihood (Lawley and Maxwell 1971) from each row of `unique`."""
    loadings = np.zeros((*unique.shape, factors))
    moving = np.arange(len(unique))
    for _ in range(30):
        root = np.sqrt(unique[moving])[:, :, None]
        spectrum, axes = np.linalg.eigh(correlations / root / root.mT)
        strengths = np.maximum(spectrum[:, None, : -factors - 1 : -1] - 1, 0.02)
        loadings[moving] = root * axes[:, :, : -factors - 1 : -1] * np.sqrt(strengths)
        unique[moving] = np.maximum(1 - (loadings[moving] ** 2).sum(2), floor)
        moving = moving[abs(np.sqrt(unique[moving]) / root[:, :, 0] - 1).max(1) > 0.005]
        if not len(moving):
            break
    shrink = np.sqrt((1 - unique).clip(1e-6) / (loadings**2).sum(2).clip(1e-12))
    return loadings * shrink[:, :, None], unique
