"""Moves of a variance together with the ideal points that it spreads."""

cimport cython
from libc.math cimport INFINITY, exp
from libc.string cimport memcpy, memset

from mcmcfit._kernels.variates cimport accepts, exponential, normal, uniform

import numpy as np


@cython.final
cdef class Widenings(Part):
    """A small variance and its values hold each other fast, and this frees them (Yu and Meng 2011).

    Given the items, the population's `units` are independent, so two passes over the cells decide
    them all. Ideal points keep their `signs`.
    """

    def __init__(self, state, /, *, units, signs):
        self.count = len(units)
        self.units, self.signs = self.bind_ints(units, self.count), self.bind(signs, len(signs))
        state.setdefault("widening_sizes", np.full(self.count, 0.5))
        self.widths = self.carried("widening_sizes", self.count)
        self.sizes, self.gains = self.scratch(self.count), self.scratch(self.count)
        self.trial = self.scratch(len(signs))
        self.before, self.after = self.scratch(len(signs)), self.scratch(len(signs))

    cdef double move(self, ItemResponse model, bitgen_t* rng, bint tuning) noexcept nogil:
        """Move the model's `values`, and return the change in their log likelihood."""
        cdef const int* edges = model.subjects.edges
        cdef double* values = model.values
        cdef Py_ssize_t i, u, first, stop, size = model.split * sizeof(double)
        cdef double change, total = 0
        cdef bint accepted
        if uniform(rng) > self.worth(edges):
            return 0
        memcpy(self.trial, values, size)
        for u in range(self.count):
            # The neck of a funnel wants long moves, and its mouth short ones.
            self.sizes[u] = self.widths[u] * normal(rng) * (0.5 + 0.5 * exponential(rng))
            self.gains[u] = model.subjects.stretch(self.units[u], values, self.trial, self.sizes[u])
        memset(self.before, 0, size)
        memset(self.after, 0, size)
        if self.count == 1:  # the total is far cheaper than each subject's share
            first = edges[self.units[0]]
            self.before[first] = model.cells.log_likelihood(values, values + model.split)
            self.after[first] = model.cells.log_likelihood(self.trial, values + model.split)
        else:
            model.cells.tally(values, values + model.split, self.before)
            model.cells.tally(self.trial, values + model.split, self.after)
        for u in range(self.count):
            first, stop, change = edges[self.units[u]], edges[self.units[u] + 1], 0
            for i in range(first, stop):
                change += self.after[i] - self.before[i]
                if self.signs[i] * self.trial[i] < 0:
                    change = -INFINITY
            accepted = accepts(rng, change + self.gains[u])
            if accepted:
                memcpy(values + first, self.trial + first, (stop - first) * sizeof(double))
                model.subjects.widen(self.units[u], self.sizes[u])
                total += change
            if tuning:
                self.widths[u] = min(self.widths[u] * exp(0.2 * (accepted - 0.45)), 2.0)
        return total

    cdef double worth(self, const int* edges) noexcept nogil:
        """How often to move: seldom if the steps are shorter than the conjugate draw's."""
        cdef double most = 0
        cdef Py_ssize_t u, size
        for u in range(self.count):
            size = edges[self.units[u] + 1] - edges[self.units[u]]
            most = max(most, self.widths[u] ** 2 * size)
        return 0.05 + 0.5 * most
