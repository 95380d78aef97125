"""A frame with missing cells, standardised and grouped by pattern, and its EM estimates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.modes import r_factor
from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.completion import SINGULAR, TILE_SIZE, Completion
from mcmcfit._kernels.kernel import aligned_zeros
from mcmcfit._types import Array
from mcmcfit.distributions import xpnd

MOST_ITERATIONS = 2000


def by_pattern(values: Array, compress: bool) -> tuple[Blueprint[Completion], Array]:
    """The rows, NaN where missing, for the kernel; and the order of those that have a gap.

    With `compress`, a pattern of many rows is replaced by the triangle of their QR factorisation,
    so a sweep's cost depends on the patterns and not on the rows.
    """
    size, missing = values.shape[1], np.isnan(values)
    padded = np.zeros((len(values), (size + 8) // 8 * 8))
    padded[:, :size], padded[:, size] = np.where(missing, 0, values), 1
    order, counts = _grouped(missing)
    firsts = np.cumsum(counts) - counts
    patterns, rows = missing[order[firsts]], padded[order]
    gaps = patterns.sum(1)
    lengths = np.minimum(counts, size + 1 - gaps) if compress else counts
    for g in np.flatnonzero(lengths < counts):
        seen, block = np.flatnonzero([*~patterns[g], True]), rows[firsts[g] :][: counts[g]]
        block[: len(seen), seen] = r_factor(block[:, seen])
    begins = (np.arange(len(gaps)) - np.searchsorted(gaps, gaps)) % TILE_SIZE == 0
    owners = np.repeat(np.arange(len(gaps)), lengths)
    turns = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    used = (firsts[owners] + turns)[np.lexsort([turns, np.cumsum(begins)[owners]])]
    laid = aligned_zeros(len(used) * rows.shape[1]).reshape(len(used), rows.shape[1])
    completion = Blueprint(
        Completion,
        rows=rows.take(used, axis=0, out=laid),
        tiles=np.append(np.flatnonzero(begins), len(gaps)).astype(np.intc),
        lengths=lengths.astype(np.intc),
        spans=np.cumsum([0, *gaps], dtype=np.intc),
        holes=np.nonzero(patterns)[1].astype(np.intc),
        counts=counts.astype(np.intc),
        observed=(padded.T @ padded)[: size + 1, : size + 1].copy(),
    )
    return completion, order[used]


def _grouped(missing: Array) -> tuple[Array, Array]:
    """The rows that have gaps, by pattern, and each pattern's count: fewest gaps and most first."""
    holed = np.flatnonzero(missing.any(1))
    keys = np.ascontiguousarray(np.packbits(missing[holed], axis=1))
    _, examples, which, counts = np.unique(
        keys.view(f"V{keys.shape[1]}").ravel(),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    ranking = np.lexsort([-counts, missing[holed[examples]].sum(1)])
    return holed[np.argsort(np.argsort(ranking)[which], kind="stable")], counts[ranking]


@dataclass(frozen=True)
class Estimate:
    """Where EM stopped: the mean, the covariance's Cholesky factor and the log density there."""

    mean: Array
    root: Array
    height: float
    iterations: int


def expectation_maximisation(
    data: Completion, pseudo: Array, power: float, known_mean: bool, root: Array
) -> Estimate:
    """Maximise |Sigma|^(-power / 2) exp(-trace / 2), starting from the covariance root @ root.T."""
    size = data.size
    mean, done = np.zeros(size), 0
    for done in range(1, MOST_ITERATIONS + 1):  # noqa: B007
        scatter, log_volume = data.expected(mean, root)
        scatter += pseudo
        inverse = scipy.linalg.solve_triangular(root, np.c_[np.eye(size), -mean], lower=True)
        standard = inverse @ scatter @ inverse.T
        height = log_volume - power * np.log(np.diag(root)).sum() - np.trace(standard) / 2
        # The M step, in the units of the last estimate, where its size is also the test.
        shift = np.zeros(size) if known_mean else inverse @ scatter[-1] / scatter[-1, -1]
        change = (standard - scatter[-1, -1] * np.outer(shift, shift)) / power
        try:
            mean, root = mean + root @ shift, root @ np.linalg.cholesky(change)
        except np.linalg.LinAlgError:
            raise InputError(SINGULAR) from None
        if (np.diag(root) < 1e-6 * np.linalg.norm(root, axis=1)).any():
            raise InputError(SINGULAR)
        if max(abs(shift).max(), abs(change - np.eye(size)).max()) < 1e-7:
            break
    return Estimate(mean, root, float(height), done)


def parameter_names(columns: list[str], known_mean: bool) -> tuple[str, ...]:
    def pairs(block: str, offset: int) -> list[str]:
        upper = zip(*np.triu_indices(len(columns), offset), strict=True)
        return [f"{block}[{columns[i]}, {columns[j]}]" for i, j in upper]

    means = [] if known_mean else [f"mu[{column}]" for column in columns]
    return (*means, *pairs("Sigma", 0), *pairs("rho", 1))


@dataclass(frozen=True)
class Units:
    """The data are sampled as (value - centre) / scale. A known mean is the centre."""

    columns: list[str]
    centre: Array
    scale: Array
    known_mean: bool

    def parameters(self, mean: Array, root: Array) -> pd.Series:
        """A standardised mean and covariance root, as the fit's parameters."""
        matrix, size = root @ root.T, len(self.columns)
        sds = np.sqrt(np.diag(matrix))
        parts = [
            (self.centre + self.scale * mean)[: 0 if self.known_mean else size],
            (matrix * np.outer(self.scale, self.scale))[np.triu_indices(size)],
            (matrix / np.outer(sds, sds))[np.triu_indices(size, 1)],
        ]
        return pd.Series(np.concatenate(parts), parameter_names(self.columns, self.known_mean))

    def standardised(self, parameters: Array) -> tuple[Array, Array]:
        """The mean and the covariance matrix in a vector of the fit's parameters."""
        size = len(self.columns)
        mean = np.zeros(size) if self.known_mean else (parameters[:size] - self.centre) / self.scale
        matrix = xpnd(parameters[0 if self.known_mean else size :][: size * (size + 1) // 2])
        return mean, matrix / np.outer(self.scale, self.scale)
