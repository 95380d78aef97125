"""The posterior density of the probit item response models, and their fitted probabilities."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.vecmath cimport bell, scaled_tail

import numpy as np


@cython.final
cdef class ItemResponse(Target):
    """The values are the table of ideal points, then the items' rows of (-alpha, beta).

    Each is its coordinate times its entry in the state's `mirrors`, so that a reflection changes
    only those signs and leaves the metric right. The `fixed` values ignore their coordinates, which
    are idle standard normals, and a `gauge` holds the rotation of the ideal points.

    If `framed`, the coordinates are for ideal points less their prior's mean and over its sd, so
    that the metric stays right as those wander. A chain starts with the values as its position.
    """

    def __init__(self, state, /, *, cells, subjects, items, fixed, fixed_values, gauge,
                 bint framed):
        self.cells, self.gauge = cells.build(state), gauge and gauge.build(state)
        self.subjects, self.items = subjects.build(state), items.build(state)
        self.split, self.fixed_count, self.framed = self.subjects.size, len(fixed), framed
        self.dim = self.width = self.split + self.items.size
        self.fixed = self.bind_ints(fixed, self.fixed_count)
        self.fixed_values = self.bind(fixed_values, self.fixed_count)
        fresh = "mirrors" not in state
        state.setdefault("mirrors", np.ones(self.dim))
        self.mirrors, self.values = self.carried("mirrors", self.dim), self.scratch(self.dim)
        if framed:
            self.reframe()
            if fresh:
                memcpy(self.values, self.carried("position", self.dim), self.dim * sizeof(double))
                self.pack(self.carried("position", self.dim))

    cdef void reframe(self) noexcept nogil:
        cdef double* mean = self.subjects.mean
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.split):
            total += mean[i]
        self.shift = total / self.split
        self.scale = sqrt(1 / self.subjects.precision[0]
                          + fabs(dot(mean, mean, self.split) / self.split - self.shift ** 2))

    cdef void unpack(self, const double* point) noexcept nogil:
        cdef double* values = self.values
        cdef const double* mirrors = self.mirrors
        cdef Py_ssize_t i
        for i in range(self.dim):
            values[i] = mirrors[i] * point[i]
        if self.framed:
            map_scale(values, self.split, self.dim, self.shift, self.scale)
        if self.gauge is not None:
            self.gauge.hold(values)
        for i in range(self.fixed_count):
            values[self.fixed[i]] = self.fixed_values[i]

    cdef void pack(self, double* point) noexcept nogil:
        """Put `values`, which this spoils, into the point last unpacked. Idle coordinates stay."""
        cdef double* values = self.values
        cdef const double* mirrors = self.mirrors
        cdef Py_ssize_t i
        for i in range(self.fixed_count):
            values[self.fixed[i]] = point[self.fixed[i]]
        if self.gauge is not None:
            self.gauge.release(values)
        if self.framed:
            self.reframe()
            map_scale(values, self.split, self.dim, -self.shift / self.scale, 1 / self.scale)
        for i in range(self.dim):
            point[i] = mirrors[i] * values[i]

    cdef double log_gauge(self, const double* values) noexcept nogil:
        return 0 if self.gauge is None else self.gauge.log_density(values)

    cdef double log_prior(self, const double* values) noexcept nogil:
        return (self.subjects.log_density(values, 0, self.split) + self.log_gauge(values)
                + self.items.log_density(values + self.split, 0, self.items.size))

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t i, p
        for p in range(count):
            self.unpack(points + p * self.dim)
            out[p] = (self.cells.log_likelihood(self.values, self.values + self.split)
                      + self.log_prior(self.values))
            for i in range(self.fixed_count):
                out[p] -= 0.5 * points[p * self.dim + self.fixed[i]] ** 2
        return 0

    cdef int force(self, const double* point, double* out) except -1 nogil:
        cdef const double* values = self.values
        cdef const double* mirrors = self.mirrors
        cdef Py_ssize_t i, split = self.split
        cdef double scale = self.scale
        self.unpack(point)
        self.subjects.force(values, out, 0, split)
        self.items.force(values + split, out + split, 0, self.items.size)
        self.cells.add_force(values, values + split, out, out + split)
        if self.gauge is not None:
            self.gauge.pass_back(out)
        if self.framed:
            for i in range(split):
                out[i] *= scale
            for i in range(split, self.dim, 2):
                out[i + 1] = (out[i + 1] - self.shift * out[i]) / scale
        for i in range(self.dim):
            out[i] *= mirrors[i]
        for i in range(self.fixed_count):
            out[self.fixed[i]] = -point[self.fixed[i]]
        return 0


cdef inline void map_scale(double* values, Py_ssize_t split, Py_ssize_t size, double shift,
                           double scale) noexcept nogil:
    """In one dimension, make each ideal point shift + scale * itself, and let the items undo it."""
    cdef Py_ssize_t i
    for i in range(split):
        values[i] = shift + scale * values[i]
    for i in range(split, size, 2):
        values[i + 1] /= scale
        values[i] -= shift * values[i + 1]


def mean_probabilities(const double[:, :, ::1] theta, const double[:, :, ::1] loadings,
                       const Py_ssize_t[::1] subjects, const Py_ssize_t[::1] items):
    """Phi(beta @ theta - alpha) for pairs of a subject and an item, averaged over the last axis.

    `theta` is (subject, dimension, draw), and `loadings` is (item, alpha then betas, draw).
    """
    cdef Py_ssize_t cell, i, k, draws = theta.shape[2]
    result = np.empty(subjects.shape[0])
    cdef double[::1] out = result, work = np.empty(draws), shares = np.full(draws, 1.0 / draws)
    cdef double* eta = &work[0]
    cdef const double* point
    cdef const double* item
    cdef double tail
    with nogil:
        for cell in range(subjects.shape[0]):
            point, item = &theta[subjects[cell], 0, 0], &loadings[items[cell], 0, 0]
            for i in range(draws):
                eta[i] = item[draws + i] * point[i] - item[i]
            for k in range(1, theta.shape[1]):
                for i in range(draws):
                    eta[i] += item[(k + 1) * draws + i] * point[k * draws + i]
            for i in range(draws):
                tail = bell(eta[i]) * scaled_tail(fabs(eta[i]))
                eta[i] = tail if eta[i] < 0 else 1 - tail
            out[cell] = min(dot(eta, &shares[0], draws), 1.0)
    return result
