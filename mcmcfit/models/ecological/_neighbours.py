"""The graphs that tie tables together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.arguments import finite_array
from mcmcfit._types import Array


@dataclass(frozen=True)
class Graph:
    """What `Ecological` takes. Node i is table `places[i]`; a node beyond those is the hub."""

    neighbours: tuple[Array, Array, Array]
    component: Array
    stake: Array
    places: Array


def star(tables: int) -> Graph:
    """Every table is tied to a hub, which is mu."""
    places = np.arange(tables)
    first = np.append(np.arange(tables + 1), 2 * tables)
    neighbours = first, np.append(np.full(tables, tables), places), np.ones(2 * tables)
    return Graph(neighbours, np.zeros(tables + 1, int), np.append(np.zeros(tables), 1), places)


def path(tables: int) -> Graph:
    places = np.arange(tables)
    neighbour = np.column_stack([places - 1, places + 1]).ravel()[1:-1]
    first = (2 * np.arange(tables + 1) - 1).clip(0, len(neighbour))
    neighbours = first, neighbour, np.ones(len(neighbour))
    return Graph(neighbours, np.zeros(tables, int), np.full(tables, 1 / tables), places)


def network(weights: Any) -> Graph:
    """In an order that leaves each node few later neighbours: in a tree, one at most.

    It is breadth first, so each connected set of tables is consecutive.
    """
    places = scipy.sparse.csgraph.reverse_cuthill_mckee(weights, symmetric_mode=True)
    weights = weights[places][:, places].sorted_indices()
    component = scipy.sparse.csgraph.connected_components(weights, directed=False)[1]
    neighbours = weights.indptr, weights.indices, weights.data
    return Graph(neighbours, component, 1 / np.bincount(component)[component], places.copy())


def checked_weights(W: Any, index: pd.Index) -> Any:
    """A checked sparse matrix, without the diagonal, which the model never reads."""
    if isinstance(W, pd.DataFrame) and not isinstance(W.columns, pd.RangeIndex):
        labels = index.astype(str)
        W = W.set_axis(W.index.astype(str)).set_axis(W.columns.astype(str), axis=1)
        if len(absent := labels.difference(W.index.intersection(W.columns))):
            raise InputError(
                f"W must have the rows' labels on both axes, but lacks {listed(absent)}. To match "
                "by position, pass W.to_numpy()."
            )
        W = W.loc[labels, labels]
    if not scipy.sparse.issparse(W):
        W = finite_array("W", W)
    if W.shape != (len(index),) * 2:
        raise InputError(f"W has shape {W.shape}, but there are {len(index):,} tables.")
    weights = scipy.sparse.csr_array(W, dtype=float)
    if not (np.isfinite(weights.data) & (weights.data >= 0)).all():
        raise InputError("W's weights must be finite and not negative.")
    if abs(weights - weights.T).max() > 1e-9 * weights.max():
        raise InputError("W must be symmetric, so not standardised by row; try (W + W.T) / 2.")
    upper = scipy.sparse.triu(weights, 1, format="csr")
    upper.eliminate_zeros()
    if not upper.nnz and len(index) > 1:
        raise InputError("W makes no two tables neighbours. For unrelated tables, use hier_ei.")
    return (upper + upper.T).tocsr()
