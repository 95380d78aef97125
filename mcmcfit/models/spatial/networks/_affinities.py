"""Which pairs of nodes a graph's chain should propose, given their attributes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcmcfit._types import Array

MOST_KINDS = 256
TICKETS = 1 << 15


@dataclass(frozen=True)
class Affinities:
    """Each node's kind, and symmetric odds on proposing a tie between two kinds, in whole tickets.

    They set only how quickly the chain mixes.
    """

    kinds: Array
    tickets: Array

    @classmethod
    def even(cls, nodes: int) -> "Affinities":
        return cls(np.zeros(nodes, int), np.ones((1, 1), int))

    @classmethod
    def fitted(
        cls, traits: Array, changes: Callable[[Array], Array], theta: Array, root: Array
    ) -> "Affinities":
        """From (trait, node) values, the `changes` that lone ties make, and a normal posterior.

        Pairs are favoured for being likely, or for bearing on a coefficient that few others do.
        """
        traits = traits[np.argsort([len(np.unique(values)) for values in traits])]
        kinds = np.unique(traits.T, axis=0, return_inverse=True)[1].ravel()
        order = np.argsort(kinds, kind="stable")
        if kinds.max() >= MOST_KINDS:
            kinds[order] = np.arange(len(kinds)) * MOST_KINDS // len(kinds)
        sizes = np.bincount(kinds)
        tails, heads = order[sizes.cumsum() - sizes], order[sizes.cumsum() - 1]
        pairs = np.stack(np.meshgrid(tails, heads, indexing="ij"), -1).reshape(-1, 2)
        counts = (np.outer(sizes, sizes) - np.diag(sizes)).ravel()
        x = changes(pairs)
        logs = x @ theta
        likely = counts * np.exp(logs - logs.max()).clip(1e-30)
        telling = likely * (((x @ root) ** 2).sum(1) + 1e-30)
        shares = 0.2 * counts / counts.sum() + 0.5 * likely / likely.sum()
        shares = (shares + 0.3 * telling / telling.sum()).reshape(len(sizes), -1)
        total = min(TICKETS, 64 * shares.size) + shares.size
        return cls(kinds, np.ceil(total * (shares + shares.T) / 2).clip(1).astype(int))
