"""The likelihood of patterns of answers under latent classes, and their counts in each class."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from mcmcfit._kernels.assignment cimport MOST_ASSIGNED
from mcmcfit._kernels.linalg cimport dot, padded
from mcmcfit._kernels.variates cimport uniform
from mcmcfit._kernels.vecmath cimport decay, vexp, vlog

import numpy as np

cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct binomial_t:
        int has_binomial
    int64_t random_binomial(bitgen_t* rng, double p, int64_t n, binomial_t* cache)

cdef enum:
    BLOCK = 128  # patterns worked on together
    FEW = 12  # rows of one pattern that are quicker to assign one by one


@cython.final
cdef class Patterns(Part):
    """Chances form a (cell, class) table: cell 0 is the shares, then each item's levels.

    Items are taken in groups, whose joint answers are nodes of a tree: node t is node parents[t]
    and one more answer, cells[t], or none if that is -1. Node 0 is no answers, and parents come
    first. Pattern b is the nodes[g, b] of each group g, so it costs one look-up a group, not one an
    item. Classes are padded to fours, which the compiler makes one vector.
    """

    def __init__(self, state, /, *, Py_ssize_t classes, Py_ssize_t cell_count, parents, cells,
                 nodes, counts):
        self.classes, self.stride = classes, padded(classes, 4)
        self.cell_count, self.node_count = cell_count, len(parents)
        self.groups, self.count = np.shape(nodes)
        if (not 0 < classes <= MOST_ASSIGNED or cells.max() >= cell_count
                or max(nodes.max(), parents.max()) >= self.node_count):
            raise ValueError("the patterns do not fit the items")
        self.parents = self.bind_ints(parents, self.node_count)
        self.cells = self.bind_ints(cells, self.node_count)
        self.nodes = self.bind_ints(nodes, self.groups * self.count)
        self.counts = self.bind(counts, self.count)
        self.chances = self.scratch(cell_count * classes)
        self.node_chances = self.scratch(self.node_count * self.stride)
        self.node_logs = self.scratch(self.node_count * classes)
        self.node_tallies = self.scratch(self.node_count * self.stride)
        self.work = self.scratch(BLOCK * self.stride)

    cdef void load(self, const double* logs) noexcept nogil:
        cdef Py_ssize_t i, k, t, classes = self.classes, stride = self.stride
        cdef double* chances = self.chances
        cdef double* table = self.node_chances
        self.logs, self.has_logs = logs, False
        for i in range(self.cell_count * classes):
            chances[i] = vexp(logs[i])
        for k in range(classes):
            table[k] = 1
            for t in range(1, self.node_count):
                table[t * stride + k] = table[self.parents[t] * stride + k] * (
                    chances[self.cells[t] * classes + k] if self.cells[t] >= 0 else 1)

    cdef double weigh(self, Py_ssize_t first, Py_ssize_t size, double* totals) noexcept nogil:
        """A block's log likelihood. `work` gets its (pattern, class) chances, times `totals`."""
        cdef Py_ssize_t b, k, four, stride = self.stride
        cdef double[BLOCK] logs
        cdef double[4] shares
        cdef int tiny = 0
        cdef double* work
        cdef const double* table
        cdef const int* nodes
        if self.has_logs:
            return self.weigh_in_logs(first, size, totals)
        memset(totals, 0, size * sizeof(double))
        for four in range(0, stride, 4):
            work, table = self.work + four, self.node_chances + four
            for k in range(4):
                shares[k] = self.chances[four + k] if four + k < self.classes else 0
            nodes = self.nodes + first
            for b in range(size):
                multiply(work + b * stride, shares, table + nodes[b] * stride)
            for _ in range(1, self.groups):
                nodes += self.count
                for b in range(size):
                    multiply(work + b * stride, work + b * stride, table + nodes[b] * stride)
            for b in range(size):
                totals[b] += ((work[b * stride] + work[b * stride + 1])
                              + (work[b * stride + 2] + work[b * stride + 3]))
        for b in range(size):
            logs[b] = vlog(totals[b])
            tiny += totals[b] < 1e-250
        if tiny:
            return self.weigh_in_logs(first, size, totals)
        return dot(<double*>self.counts + first, &logs[0], size)

    cdef double weigh_in_logs(self, Py_ssize_t first, Py_ssize_t size,
                              double* totals) noexcept nogil:
        """The same where products would underflow, as they do over hundreds of items."""
        cdef Py_ssize_t b, g, k, t, classes = self.classes
        cdef double top, log, likelihood = 0
        cdef double* work
        cdef double* table = self.node_logs
        for t in range(1, 0 if self.has_logs else self.node_count):
            for k in range(classes):
                table[t * classes + k] = table[self.parents[t] * classes + k] + (
                    self.logs[self.cells[t] * classes + k] if self.cells[t] >= 0 else 0)
        self.has_logs = True
        for b in range(size):
            work, top, totals[b] = self.work + b * self.stride, -INFINITY, 0
            for k in range(classes):
                log = self.logs[k]
                for g in range(self.groups):
                    log += table[self.nodes[g * self.count + first + b] * classes + k]
                work[k], top = log, max(top, log)
            for k in range(classes):
                work[k] = decay(top - work[k])
                totals[b] += work[k]
            likelihood += self.counts[first + b] * (top + vlog(totals[b]))
        return likelihood

    cdef double sweep(self, const double* logs, double* tallies, bitgen_t* rng) noexcept nogil:
        """The log likelihood. Any `tallies` get each cell's counts: drawn, or else expected."""
        cdef Py_ssize_t b, g, k, t, size, first = 0, classes = self.classes, stride = self.stride
        cdef double[BLOCK] totals
        cdef double likelihood = 0
        cdef double* work = self.work
        cdef double* table = self.node_tallies
        cdef const int* nodes
        self.load(logs)
        if tallies:
            memset(table, 0, self.node_count * stride * sizeof(double))
            memset(tallies, 0, self.cell_count * classes * sizeof(double))
        while first < self.count:
            size = min(BLOCK, self.count - first)
            likelihood += self.weigh(first, size, totals)
            for b in range(size if rng else 0):
                multinomial(rng, self.counts[first + b], work + b * stride, totals[b], classes)
                totals[b] = 1
            for b in range(size if tallies and not rng else 0):
                totals[b] = self.counts[first + b] / totals[b]
            for g in range(self.groups if tallies else 0):
                nodes = self.nodes + g * self.count + first
                for k in range(0, stride, 4):
                    for b in range(size):
                        add(table + nodes[b] * stride + k, totals[b], work + b * stride + k)
            first += size
        for k in range(classes if tallies else 0):
            for t in range(self.node_count - 1, 0, -1):
                table[self.parents[t] * stride + k] += table[t * stride + k]
                if self.cells[t] >= 0:
                    tallies[self.cells[t] * classes + k] += table[t * stride + k]
            tallies[k] = table[k] / self.groups
        return likelihood

    def memberships(self, tables):
        """Each pattern's (pattern, class) chances, averaged over tables of chances."""
        cdef double[BLOCK] totals
        cdef Py_ssize_t first, size, k, b, stride = self.stride
        cdef const double[:, :, ::1] logs = np.log(np.maximum(tables, 1e-300), order="C")
        if logs.shape[1] != self.cell_count or logs.shape[2] != self.classes:
            raise ValueError("the tables do not fit the items")
        result = np.zeros((self.count, stride))
        cdef double[:, ::1] out = result
        for table in range(len(logs)):
            PyErr_CheckSignals()
            self.load(&logs[table, 0, 0])
            for first in range(0, self.count, BLOCK):
                size = min(BLOCK, self.count - first)
                self.weigh(first, size, totals)
                for k in range(0, stride, 4):
                    for b in range(size):
                        add(&out[first + b, k], 1 / totals[b], self.work + b * stride + k)
        return result[:, :self.classes] / len(logs)


cdef inline void multiply(double* out, const double* a, const double* b) noexcept nogil:
    out[0], out[1], out[2], out[3] = a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]


cdef inline void add(double* out, double scale, const double* x) noexcept nogil:
    out[0], out[1], out[2], out[3] = (out[0] + scale * x[0], out[1] + scale * x[1],
                                      out[2] + scale * x[2], out[3] + scale * x[3])


cdef inline void multinomial(bitgen_t* rng, double count, double* chances, double total,
                             Py_ssize_t classes) noexcept nogil:
    """Replace chances that sum to `total` by a draw of `count` rows."""
    cdef double[MOST_ASSIGNED] ends
    cdef double spot
    cdef Py_ssize_t k, chosen
    cdef binomial_t cache
    if count > FEW:
        cache.has_binomial, total = 0, 0
        for k in range(classes - 1, -1, -1):
            total += chances[k]
            ends[k] = chances[k] / total if total > 0 else 0
        for k in range(classes - 1):
            chances[k] = random_binomial(rng, ends[k], <int64_t>count, &cache)
            count -= chances[k]
        chances[classes - 1] = count
        return
    spot = 0
    for k in range(classes):
        spot += chances[k]
        ends[k], chances[k] = spot, 0
    for _ in range(<Py_ssize_t>count):
        spot, chosen = total * uniform(rng), 0
        for k in range(classes - 1):
            chosen += spot >= ends[k]
        chances[chosen] += 1
