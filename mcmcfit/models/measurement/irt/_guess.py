"""Rough ideal points and items from a decomposition of the votes. No random numbers decide it."""

from typing import TYPE_CHECKING

import numpy as np
import scipy

from mcmcfit._types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_DENSE = 40
_ROUNDS, _STEPS = 4, 6


class Decomposition:
    """Sums over the observed cells of a table of signs, in single precision to spare memory."""

    def __init__(self, signs: "csr_array") -> None:
        self.signs = signs
        self.seen = self._with(np.ones(signs.nnz, np.float32))
        self.counts = self.by_item(self.seen, np.ones(signs.shape[0]))
        self.margins = self.by_item(signs, np.ones(signs.shape[0])) / self.counts

    def _with(self, data: Array) -> "csr_array":
        signs = self.signs
        return scipy.sparse.csr_array((data, signs.indices, signs.indptr), signs.shape)

    @staticmethod
    def by_item(table: "csr_array", values: Array) -> Array:
        return (table.T @ values.astype(np.float32)).astype(float)

    @staticmethod
    def by_subject(table: "csr_array", values: Array) -> Array:
        return (table @ values.astype(np.float32)).astype(float)

    def ideal_points(self, dimensions: int) -> Array:
        """Principal components, with mean 0 and variance 1."""
        centred = self._with(self.signs.data - self.margins.astype(np.float32)[self.signs.indices])
        answered = np.diff(self.signs.indptr)[:, None]
        theta = self._leading(centred, dimensions, answered**-0.5)
        # Where groups barely overlap, as in successive courts, a singular vector fades away from
        # the strongest group but keeps the right signs. Cosines restore the size.
        for _ in range(_ROUNDS):
            sizes = self.by_item(self.seen, (theta**2).sum(1, keepdims=True)) * self.counts[:, None]
            slopes = self.by_item(centred, theta) / np.sqrt(sizes + 1e-30)
            sizes = self.by_subject(self.seen, (slopes**2).sum(1, keepdims=True)) * answered
            theta = self.by_subject(centred, slopes) / np.sqrt(sizes + 1e-30)
            left, _, right = np.linalg.svd(theta - theta.mean(0), full_matrices=False)
            theta = left @ right * np.sqrt(len(theta))
        return theta

    def _leading(self, centred: "csr_array", count: int, row_weights: Array) -> Array:
        rows = centred.shape[0]
        weights = 1 / self.counts[:, None]

        def gram(vectors: Array) -> Array:
            slopes = self.by_item(centred, row_weights * vectors.reshape(rows, -1))
            return row_weights * self.by_subject(centred, weights * slopes)

        arbitrary = np.random.default_rng(0).normal(size=(rows, count))
        if rows <= max(_MOST_DENSE, count + 1):
            vectors = np.linalg.eigh(gram(np.eye(rows)))[1][:, : -count - 1 : -1]
        elif not centred.data.any():
            vectors = arbitrary
        else:
            operator = scipy.sparse.linalg.LinearOperator((rows, rows), gram, dtype=float)
            vectors = scipy.sparse.linalg.eigsh(operator, count, v0=arbitrary[:, 0], tol=1e-4)[1]
        return vectors + 1e-7 * arbitrary  # which reaches groups that share no item with the rest

    def items(self, theta: Array) -> Array:
        """Rows (alpha, betas), from each item's biserial correlations with the ideal points."""
        counts, margins = self.counts[:, None], self.margins[:, None]
        centres = self.by_item(self.seen, theta) / counts
        spreads = np.sqrt(abs(self.by_item(self.seen, theta**2) / counts - centres**2) + 1e-3)
        covariances = (self.by_item(self.signs, theta) / counts - margins * centres) / 2
        z = scipy.special.ndtri(0.5 + 0.5 * margins * counts / (counts + 1))
        correlations = covariances / spreads * np.exp(z**2 / 2) * np.sqrt(2 * np.pi)
        correlations /= np.maximum(np.linalg.norm(correlations, axis=1, keepdims=True) / 0.9, 1)
        noise = np.sqrt(1 - (correlations**2).sum(1, keepdims=True))
        beta = correlations / noise / np.maximum(spreads, 0.3 * theta.std(0))
        return np.column_stack([(beta * centres).sum(1, keepdims=True) - z / noise, beta])

    def information(self, theta: Array, items: Array) -> tuple[Array, Array]:
        """About how much precision the votes give each entry of the two tables."""
        weights = 0.6 / np.sqrt(1 + (items[:, 1:] ** 2 @ theta.var(0)))[:, None]
        terms = np.column_stack([np.ones(len(theta)), theta])
        return (
            self.by_subject(self.seen, weights * items[:, 1:] ** 2),
            weights * self.by_item(self.seen, terms**2),
        )

    def well_linked(self) -> bool:
        """Whether a walk among the subjects, by way of their items, soon forgets its start."""
        answered = np.diff(self.signs.indptr).clip(1)
        pattern, kept = np.random.default_rng(0).normal(size=len(answered)), 1.0
        for _ in range(_STEPS):
            pattern /= pattern.std() + 1e-30
            pattern = self.by_subject(self.seen, self.by_item(self.seen, pattern) / self.counts)
            pattern = pattern / answered - pattern.sum() / answered.sum()
            kept = pattern.std()
        return bool(kept < 0.5)


def separate_groups(signs: "csr_array") -> int:
    """Into how many groups the subjects fall, if no item joins one group to another."""
    (rows, columns), answered = signs.shape, np.diff(signs.indptr)
    if answered.max() + answered.min() > columns:
        return 1
    ends = np.concatenate([signs.indptr, np.full(columns, signs.nnz, signs.indptr.dtype)])
    graph = scipy.sparse.csr_array(
        (np.broadcast_to(1.0, signs.nnz), signs.indices + rows, ends), (rows + columns,) * 2
    )
    return int(scipy.sparse.csgraph.connected_components(graph, directed=False)[0])
