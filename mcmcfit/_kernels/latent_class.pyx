"""Latent classes of categorical items: the posterior with the classes summed out, and EM."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, log
from libc.string cimport memcpy, memset

from mcmcfit._kernels.assignment cimport MOST_ASSIGNED, assign
from mcmcfit._kernels.dirichlet cimport normalise_logs
from mcmcfit._kernels.linalg cimport dot

import numpy as np

MOST_CLASSES = MOST_ASSIGNED


@cython.final
cdef class LatentClasses(Target):
    """The posterior of the table of chances behind `patterns`, whose items have `levels`.

    The coordinates are each chance's log ratio to the last of its simplex. `priors` has the
    Dirichlet parameter of each cell. Draws are relabelled to fit the table of counts `reference`.
    """

    def __init__(self, state, /, *, patterns, levels, priors, reference=None):
        self.patterns = patterns.build(state)
        self.classes = classes = self.patterns.classes
        self.cell_count = 1 + sum(levels)
        if self.cell_count != self.patterns.cell_count:
            raise ValueError("the patterns do not fit the items")
        self.width = self.cell_count * classes
        firsts = 1 + np.cumsum(levels) - levels
        simplexes = [(0, classes, 1)] + [(first * classes + k, count, classes)
                                         for first, count in zip(firsts, levels)
                                         for k in range(classes)]
        self.simplex_count = len(simplexes)
        self.simplexes = <Simplex*>self.bind_ints(simplexes, 3 * self.simplex_count)
        self.dim = self.width - self.simplex_count
        self.priors = self.bind(np.repeat(priors, classes), self.width)
        if reference is not None:
            self.reference = self.bind(reference, self.width)
        self.logs, self.tallies = self.scratch(self.width), self.scratch(self.width)
        self.costs = self.scratch(classes * classes)

    cdef void unpack(self, const double* point) noexcept nogil:
        """Set `logs`, the table of log chances."""
        cdef Py_ssize_t s, i
        cdef Simplex simplex
        for s in range(self.simplex_count):
            simplex = self.simplexes[s]
            for i in range(simplex.count):
                self.logs[simplex.first + i * simplex.stride] = (
                    point[i] if i < simplex.count - 1 else 0)
            normalise_logs(self.logs + simplex.first, simplex.count, simplex.stride)
            point += simplex.count - 1

    cdef void pack(self, double* point) noexcept nogil:
        """The coordinates of `logs`, which need not be normalised."""
        cdef Py_ssize_t s, i
        cdef Simplex simplex
        cdef double* logs
        for s in range(self.simplex_count):
            simplex = self.simplexes[s]
            logs = self.logs + simplex.first
            for i in range(simplex.count - 1):
                point[i] = logs[i * simplex.stride] - logs[(simplex.count - 1) * simplex.stride]
            point += simplex.count - 1

    cdef void normalise(self) noexcept nogil:
        cdef Py_ssize_t s
        for s in range(self.simplex_count):
            normalise_logs(self.logs + self.simplexes[s].first, self.simplexes[s].count,
                           self.simplexes[s].stride)

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b
        for b in range(count):
            self.unpack(points + b * self.dim)
            out[b] = (self.patterns.sweep(self.logs, NULL, NULL)
                      + dot(<double*>self.priors, self.logs, self.width))
        return 0

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t s, i, at
        cdef Simplex simplex
        cdef double total
        self.unpack(point)
        self.patterns.sweep(self.logs, self.tallies, NULL)
        for s in range(self.simplex_count):
            simplex, total = self.simplexes[s], 0
            for i in range(simplex.count):
                at = simplex.first + i * simplex.stride
                total += self.tallies[at] + self.priors[at]
            for i in range(simplex.count - 1):
                at = simplex.first + i * simplex.stride
                out[i] = self.tallies[at] + self.priors[at] - total * exp(self.logs[at])
            out += simplex.count - 1
        return 0

    cdef double match(self, const double* counts, int* order) noexcept nogil:
        """Find the order of the classes in `logs` that makes `counts` likeliest; return its log."""
        cdef Py_ssize_t cell, r, k, classes = self.classes
        cdef double fit = 0
        memset(self.costs, 0, classes * classes * sizeof(double))
        for cell in range(self.cell_count if counts else 0):
            for r in range(classes):
                for k in range(classes):
                    self.costs[r * classes + k] -= (counts[cell * classes + r]
                                                    * self.logs[cell * classes + k])
        assign(self.costs, classes, order)
        for r in range(classes):
            fit -= self.costs[r * classes + order[r]]
        return fit

    cdef void reorder(self, const int* order, bint back) noexcept nogil:
        """Put the classes of `logs` in that order, or `back` from it."""
        cdef double[MOST_ASSIGNED] old
        cdef Py_ssize_t cell, r, classes = self.classes
        for cell in range(self.cell_count):
            memcpy(old, self.logs + cell * classes, classes * sizeof(double))
            for r in range(classes):
                self.logs[cell * classes + (order[r] if back else r)] = old[r if back else order[r]]

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t i
        cdef int[MOST_ASSIGNED] order
        self.unpack(point)
        self.match(self.reference, order)
        self.reorder(order, False)
        for i in range(self.width):
            row[i] = exp(self.logs[i])

    def _load(self, table):
        cdef const double[::1] chances = np.maximum(np.ravel(table), 1e-300)
        if chances.shape[0] != self.width:
            raise ValueError("the table does not fit the items")
        for i in range(self.width):
            self.logs[i] = log(chances[i])
        self.normalise()

    def point_of(self, table):
        """The coordinates of a table of chances, or of anything proportional to them."""
        point = np.zeros(self.dim + 1)
        cdef double[::1] view = point
        self._load(table)
        self.pack(&view[0])
        return point[:self.dim]

    def matched(self, table, const double[:, ::1] counts):
        """A table with its classes in the order that best fits another's counts."""
        cdef int[MOST_ASSIGNED] order
        if np.shape(counts) != (self.cell_count, self.classes):
            raise ValueError("the counts do not fit the items")
        self._load(table)
        self.match(&counts[0, 0], order)
        return table[:, [order[k] for k in range(self.classes)]]

    def maximise(self, table, double less, Py_ssize_t iterations, double tolerance):
        """EM with each Dirichlet parameter, `less` some, as pseudo-counts.

        Returns the chances, their expected counts, the log likelihood, and that with the prior.
        """
        cdef double likelihood = 0, height = -INFINITY, before
        cdef Py_ssize_t i, done
        self._load(table)
        for done in range(iterations + 1):
            PyErr_CheckSignals()
            before, likelihood = height, self.patterns.sweep(self.logs, self.tallies, NULL)
            height = likelihood
            for i in range(self.width):
                height += max(self.priors[i] - less, 0) * self.logs[i]
            if done == iterations or height - before < tolerance:
                break
            for i in range(self.width):
                self.logs[i] = log(self.tallies[i] + max(self.priors[i] - less, 1e-100))
            self.normalise()
        logs, tallies = np.empty((2, self.cell_count, self.classes))
        cdef double[:, ::1] log_view = logs, tally_view = tallies
        memcpy(&log_view[0, 0], self.logs, self.width * sizeof(double))
        memcpy(&tally_view[0, 0], self.tallies, self.width * sizeof(double))
        return np.exp(logs), tallies, likelihood, height
