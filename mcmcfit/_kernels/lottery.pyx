"""The random choices behind a proposal to change a graph."""

cimport cython

import numpy as np


@cython.final
cdef class Lottery(Part):
    """Random pairs of nodes: two `kinds` by their `tickets`, then any node of each."""

    def __init__(self, state, /, *, kinds, tickets):
        sizes, rows = np.bincount(kinds), tickets.sum(1)
        self.count, self.total = len(sizes), rows.sum()
        if self.count > 256 or sizes.min() < 1 or tickets.min() < 1:
            raise ValueError("up to 256 kinds each need a node, and each pair of them a ticket")
        self.kinds = self.bind_ints(kinds, len(kinds))
        self.members = self.bind_ints(np.argsort(kinds, kind="stable"), len(kinds))
        self.first_member = self.bind_ints(np.append(0, sizes.cumsum()), self.count + 1)
        self.first_ticket = self.bind_ints(np.append(0, rows.cumsum()), self.count + 1)
        labels = np.add.outer(256 * np.arange(self.count), np.arange(self.count))
        self.drum = <uint16_t*>self.address(labels.repeat(tickets.ravel()), np.uint16, self.total)
        self.chances = self.bind_floats(
            tickets / self.total / np.outer(sizes, sizes), self.count * self.count)
        self.totals = self.bind(rows / self.total / sizes, self.count)
