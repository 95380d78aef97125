"""A normal regression with correlated effects for each group, which are integrated out."""

from libc.string cimport memcpy

from mcmcfit._kernels.covariance cimport covariance_prior
from mcmcfit._kernels.lanes cimport backward, cut_product, factor_gram, forward, inner
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot, sum_of_logs
from mcmcfit._kernels.vecmath cimport vlog

import numpy as np


cdef class Grouped(GroupScales):
    """The likelihood times the covariance's prior; the time it takes is linear in the groups.

    A QR factorisation leaves each group q rows, t ~ N(R effects + T x, sd^2): `groups` holds
    [R, T, t] as (block, row, column, lane). The `within` triangle [X, y] has what is left of all
    `count` rows. If their sd is `known`, `count` is the precision of any further log sd.
    """

    def __init__(self, state, /, *, groups, within, double count, **scales):
        super().__init__(state, **scales)
        cdef Py_ssize_t p = self.coefficients, q = self.q
        self.blocks, _, _, self.lanes = np.shape(groups)
        self.groups = self.bind(groups, self.blocks * q * (q + p + 1) * self.lanes)
        self.within, self.count = self.bind(within, (p + 1) * (p + 1)), count
        self.zeros, self.m_slopes = self.scratch(self.lanes + p), self.scratch(q * q * self.lanes)
        self.space = self.scratch((2 * q + 3) * q * self.lanes)

    cdef Block block(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t q = self.q, row = q * self.lanes
        cdef double* space = self.space + index * self.block_stride
        return Block(self.groups + index * row * (q + self.coefficients + 1), space,
                     space + q * row, space + 2 * q * row, space + (2 * q + 1) * row,
                     space + (2 * q + 2) * row)

    cdef Block condition(self, Py_ssize_t index) noexcept nogil:
        """The normal distribution of one block's effects, given the rest."""
        cdef Py_ssize_t i, j, k, q = self.q, p = self.coefficients, n = self.lanes
        cdef Block block = self.block(index)
        cdef const double* row
        for i in range(q):
            row = block.data + i * (q + p + 1) * n
            for j in range(q):
                k = max(i, j)
                combine(block.m + (i * q + j) * n, self.zeros, row + k * n, n,
                        self.columns + j * q + k, q - k, n)
            combine(block.seen + i * n, self.zeros, row + q * n, n, self.x + p + 1, p + 1, n)
        self.loosen(index, &block)
        factor_gram(block.factor, block.m, q, n)
        for j in range(q):
            inner(block.mean + j * n, block.m + j * n, q, block.seen, 1, q, n)
        forward(block.factor, block.mean, q, n)
        backward(block.factor, block.mean, q, n)
        memcpy(block.error, block.seen, q * n * sizeof(double))
        for i in range(q):
            for j in range(q):
                cut_product(block.error + i * n, block.m + (i * q + j) * n, block.mean + j * n, n)
        return block

    cdef void loosen(self, Py_ssize_t index, const Block* block) noexcept nogil:
        """A subclass's chance to change M and `seen`."""

    cdef double log_volume(self, const Block* block) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.q):
            total += sum_of_logs(block.factor + i * (self.q + 1) * self.lanes, self.lanes)
        return total

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, i, size = self.coefficients + 1
        cdef double squares
        cdef Block block
        for b in range(count):
            self.place(points + b * self.dim)
            out[b], squares = covariance_prior(&self.covariance, NULL), 0
            for i in range(size):
                squares += dot(<double*>self.within + i * size, self.x + size, size) ** 2
            for i in range(self.blocks):
                block = self.condition(i)
                out[b] += self.log_volume(&block)
                squares += dot(block.mean, block.mean, 2 * self.q * self.lanes)  # and the errors
            out[b] -= 0.5 * squares + self.count * (
                0.5 * self.last[self.leading - 1] ** 2 if self.known else vlog(self.sd))
        return 0

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t index, i, j, q = self.q, n = self.lanes, size = self.coefficients + 1
        cdef double residual, by_sd = -self.count
        cdef Block block
        self.place(point)
        self.begin_slopes(out)
        for index in range(self.blocks):
            block = self.condition(index)
            self.whiten(&block)
            for i in range(q):
                backward(block.factor, self.m_slopes + i * q * n, q, n)
                for j in range(q):
                    cut_product(self.m_slopes + (i * q + j) * n, block.error + i * n,
                                block.mean + j * n, n)
            self.gather_slopes(&block, block.error)
            by_sd += dot(block.error, block.seen, q * n)
        by_sd -= dot(self.root_slopes, self.covariance.root, q * q)
        for i in range(size):
            residual = dot(<double*>self.within + i * size, self.x + size, size)
            add_scaled(self.x_slopes, residual * self.x[2 * size - 1], self.within + i * size, size)
            by_sd += residual * residual
        self.extra_slopes[self.leading - size] += (
            -self.count * point[self.leading - 1] if self.known else by_sd)
        self.end_slopes(out)
        return 0

    cdef void whiten(self, const Block* block) noexcept nogil:
        """Set `m_slopes` to M inverse(factor')."""
        cdef Py_ssize_t i, row = self.q * self.lanes
        memcpy(self.m_slopes, block.m, self.q * row * sizeof(double))
        for i in range(self.q):
            forward(block.factor, self.m_slopes + i * row, self.q, self.lanes)

    cdef void gather_slopes(self, const Block* block, const double* seen_slopes) noexcept nogil:
        """Sum over a block; `m_slopes` and `seen_slopes` are minus the slopes in M and `seen`."""
        cdef Py_ssize_t i, j, k, q = self.q, p = self.coefficients, n = self.lanes
        cdef double inverse = self.x[2 * p + 1]
        cdef double* row
        for i in range(q):
            row = <double*>block.data + i * (q + p + 1) * n
            for k in range(i, q):
                for j in range(k + 1):
                    self.root_slopes[k * q + j] -= inverse * dot(
                        row + k * n, self.m_slopes + (i * q + j) * n, n)
            for j in range(p):
                self.x_slopes[j] += inverse * dot(
                    row + (q + j) * n, <double*>seen_slopes + i * n, n)
