"""A mixture of multivariate Student t distributions, drawn from a batch at a time."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport lgamma, sqrt
from libc.string cimport memcpy, memset

from mcmcfit._kernels.bounds cimport confine, release
from mcmcfit._kernels.linalg cimport combine
from mcmcfit._kernels.target cimport BATCH
from mcmcfit._kernels.variates cimport fill_normal, gamma, uniform
from mcmcfit._kernels.vecmath cimport decay, magnitude, vlog, vlog1p

import numpy as np


cdef class StudentMixture(Part):
    """Component c is centres[c] + roots[c] @ t, with `roots` lower triangular.

    The arithmetic runs across the batch, one coordinate at a time, so its vectors are full
    however few the dimensions. With `bounds`, a (lower, upper) row for each coordinate, the mixture
    is of the logs or logits of the bounded ones.
    """

    def __init__(self, state, /, *, shares, centres, roots, double df, bounds=None):
        self.components, self.dim = np.shape(centres)
        self.df = df
        constant = lgamma((df + self.dim) / 2) - lgamma(df / 2) - self.dim / 2. * np.log(df * np.pi)
        volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(1)
        self.cumulative = self.bind(np.cumsum(shares), self.components)
        self.heights = self.bind(np.log(shares) + constant - volumes, self.components)
        self.centres = self.bind(centres, self.components * self.dim)
        self.roots = self.bind(roots, self.components * self.dim * self.dim)
        self.inverse_roots = self.bind(np.linalg.inv(roots), self.components * self.dim * self.dim)
        self.noise = self.scratch(self.dim * BATCH)
        self.lanes = self.scratch(self.dim * BATCH)
        self.standard = self.scratch(BATCH)
        self.squares = self.scratch(BATCH)
        self.terms = self.scratch(BATCH)
        if bounds is not None:
            self.bounds = self.bind(bounds, 2 * self.dim)
            self.free = self.scratch(self.dim * BATCH)
            self.stretches = self.scratch(BATCH)

    cdef void draw(self, bitgen_t* rng, double* points, double* densities) noexcept nogil:
        """BATCH points end to end, and their log densities."""
        cdef Py_ssize_t b, c, j, dim = self.dim
        cdef Py_ssize_t[BATCH] component
        cdef double[BATCH] spread
        cdef double share, df = self.df
        cdef double* noise = self.noise
        cdef double* squares = self.squares
        fill_normal(rng, dim * BATCH, noise)
        for b in range(BATCH):
            spread[b] = gamma(rng, df / 2)
            component[b] = 0
            if self.components > 1:
                share = uniform(rng)
                for c in range(self.components - 1):
                    component[b] += share >= self.cumulative[c]
        for b in range(BATCH):
            spread[b] = sqrt(0.5 * df / spread[b])
            squares[b] = 0
        for j in range(dim):
            for b in range(BATCH):
                noise[j * BATCH + b] *= spread[b]
                squares[b] += noise[j * BATCH + b] * noise[j * BATCH + b]
        for c in range(self.components):
            for j in range(dim):
                for b in range(BATCH):
                    self.standard[b] = self.centres[c * dim + j]
                combine(self.standard, self.standard, noise, BATCH,
                        self.roots + (c * dim + j) * dim, j + 1, BATCH)
                for b in range(BATCH):
                    if component[b] == c:
                        points[b * dim + j] = self.standard[b]
        if self.components > 1:
            self.free_densities(points, BATCH, densities)
        else:
            log_kernels(squares, df, dim, self.heights[0], densities, BATCH)
        if self.bounds:
            for b in range(BATCH):
                densities[b] -= confine(points + b * dim, self.bounds, dim)

    cdef void log_densities(self, const double* points, Py_ssize_t count,
                            double* out) noexcept nogil:
        cdef Py_ssize_t b
        if not self.bounds:
            self.free_densities(points, count, out)
            return
        memcpy(self.free, points, count * self.dim * sizeof(double))
        for b in range(count):
            self.stretches[b] = release(self.free + b * self.dim, self.bounds, self.dim)
        self.free_densities(self.free, count, out)
        for b in range(count):
            out[b] -= self.stretches[b]

    cdef void free_densities(self, const double* points, Py_ssize_t count,
                             double* out) noexcept nogil:
        cdef Py_ssize_t b, c, j, dim = self.dim
        cdef double* terms = self.terms
        for c in range(self.components):
            memset(self.squares, 0, count * sizeof(double))
            for j in range(dim):
                for b in range(count):
                    self.lanes[j * BATCH + b] = points[b * dim + j] - self.centres[c * dim + j]
                    self.standard[b] = 0
                combine(self.standard, self.standard, self.lanes, BATCH,
                        self.inverse_roots + (c * dim + j) * dim, j + 1, count)
                for b in range(count):
                    self.squares[b] += self.standard[b] * self.standard[b]
            log_kernels(self.squares, self.df, dim, self.heights[c], terms if c else out, count)
            for b in range(count if c else 0):
                out[b] = max(out[b], terms[b]) + vlog(1 + decay(magnitude(out[b] - terms[b])))

    def sample(self, rng, Py_ssize_t count):
        """At least `count` points, in whole batches, and their log densities."""
        cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(
            rng.bit_generator.capsule, "BitGenerator")
        cdef Py_ssize_t batch, batches = (count + BATCH - 1) // BATCH
        points, densities = np.empty((batches * BATCH, self.dim)), np.empty(batches * BATCH)
        cdef double[:, ::1] point_view = points
        cdef double[::1] density_view = densities
        with rng.bit_generator.lock, nogil:
            for batch in range(batches):
                self.draw(bits, &point_view[batch * BATCH, 0], &density_view[batch * BATCH])
        return points, densities

    def log_density(self, points):
        """The normalised log density of each row of `points`."""
        cdef const double[:, ::1] view = np.ascontiguousarray(points, float).reshape(-1, self.dim)
        result = np.empty(view.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t done
        for done in range(0, view.shape[0], BATCH):
            self.log_densities(&view[done, 0], min(BATCH, view.shape[0] - done), &out[done])
        return result


cdef inline void log_kernels(const double* squares, double df, Py_ssize_t dim, double height,
                             double* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(count):
        out[b] = height - 0.5 * (df + dim) * vlog1p(squares[b] / df)


def warped(points, bounds, bint inward):
    """Rows of points confined (`inward`) or released, and the log Jacobian of confining each."""
    result, stretches = np.array(points, float, order="C", ndmin=2), np.zeros(len(points))
    if bounds is None:
        return result, stretches
    cdef double[:, ::1] view = result
    cdef double[::1] out = stretches
    cdef const double[:, ::1] limits = np.ascontiguousarray(bounds, float).reshape(view.shape[1], 2)
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = (confine if inward else release)(&view[i, 0], &limits[0, 0], view.shape[1])
    return result, stretches
