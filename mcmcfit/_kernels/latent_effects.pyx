"""The groups' effects as coordinates, standardised under a normal model (Tan 2021)."""

from libc.string cimport memcpy, memset

from mcmcfit._kernels.covariance cimport covariance_prior
from mcmcfit._kernels.lanes cimport add_product, backward, cut_product, forward, inner, set_product
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot, padded

import numpy as np


cdef class LatentEffects(Grouped):
    """The base of a likelihood that the `working` normal model only resembles.

    A point has `Grouped`'s coordinates, then for each (term, group) the distance of its effect from
    the working model's conditional mean, in conditional sds. These stay near standard normal
    whether the data or the prior dominate.

    A group whose outcomes are all at one extreme only bounds its effects, which then grow with the
    sds, so its working model is scaled up alike. `extremes` is (block, row, lane): the working
    response, rotated like t but with nothing taken off, and a last row that marks those groups.
    """

    def __init__(self, state, /, *, working, extremes, Py_ssize_t group_count):
        super().__init__(state, **working.arguments)
        cdef Py_ssize_t q = self.q, size = q * self.blocks * self.lanes
        if padded(group_count, self.lanes) != self.blocks * self.lanes:
            raise ValueError("the working model does not fit the groups")
        self.group_count, self.dim = group_count, self.dim + q * group_count
        self.extremes = self.bind(extremes, (q + 1) * self.blocks * self.lanes)
        self.block_stride = (2 * q + 3) * q * self.lanes
        self.space = self.scratch(self.blocks * self.block_stride)
        self.standard, self.whitened = self.scratch(size), self.scratch(size)
        self.effects, self.effect_slopes = self.scratch(size), self.scratch(size)
        self.vectors, self.spare = self.scratch(4 * q * self.lanes), self.scratch(self.lanes)

    cdef void unfold(self, const double* point) noexcept nogil:
        """Set `effects` as (term, group); `standard` and `whitened` are (block, term, lane)."""
        cdef Py_ssize_t index, k, q = self.q, n = self.lanes
        cdef double* standard
        cdef double* whitened
        cdef Block block
        self.place(point)
        self.looseness = 1 / self.swell - 1
        for index in range(self.blocks):
            block = self.condition(index)
            standard, whitened = self.standard + index * q * n, self.whitened + index * q * n
            for k in range(q):
                memcpy(standard + k * n, point + self.leading + k * self.group_count + index * n,
                       min(n, self.group_count - index * n) * sizeof(double))
            memcpy(whitened, standard, q * n * sizeof(double))
            backward(block.factor, whitened, q, n)
            add_scaled(whitened, 1.0, block.mean, q * n)
            for k in range(q):
                combine(self.effects + (k * self.blocks + index) * n, self.zeros, whitened, n,
                        self.covariance.root + k * q, k + 1, n)

    cdef void loosen(self, Py_ssize_t index, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, g, q = self.q, n = self.lanes
        cdef const double* response = self.extremes + index * (q + 1) * n
        cdef double* change = self.spare
        combine(change, self.zeros, response + q * n, 0, &self.looseness, 1, n)
        for i in range(q * q):
            add_product(block.m + i * n, block.m + i * n, change, n)
        for i in range(q):
            for g in range(n):
                block.seen[i * n + g] += change[g] * (block.seen[i * n + g] - response[i * n + g])

    cdef void loosen_slopes(self, Py_ssize_t index, const Block* block,
                            double* by_seen) noexcept nogil:
        """The reverse of `loosen`, on the arguments of `gather_slopes`."""
        cdef Py_ssize_t i, q = self.q, n = self.lanes
        cdef double* response = <double*>self.extremes + index * (q + 1) * n
        cdef double* work = self.spare
        inner(work, self.m_slopes, 1, block.m, 1, q * q, n)
        for i in range(q):
            add_product(work, by_seen + i * n, block.seen + i * n, n)
            cut_product(work, by_seen + i * n, response + i * n, n)
        self.add_swell_slope(dot(work, response + q * n, n))
        combine(work, self.zeros, response + q * n, 0, &self.looseness, 1, n)
        for i in range(q):
            add_product(by_seen + i * n, by_seen + i * n, work, n)
        for i in range(q * q):
            add_product(self.m_slopes + i * n, self.m_slopes + i * n, work, n)

    cdef double log_effects_prior(self) noexcept nogil:
        """After `unfold`, with the covariance's prior and the log Jacobian."""
        cdef Py_ssize_t index
        cdef Block block
        cdef double total = covariance_prior(&self.covariance, NULL) - 0.5 * dot(
            self.whitened, self.whitened, self.blocks * self.q * self.lanes)
        for index in range(self.blocks):
            block = self.block(index)
            total += self.log_volume(&block)
        return total

    cdef void fold_slopes(self, Py_ssize_t index, double* out) noexcept nogil:
        """The reverse of `unfold` for one block, with the effects' prior and the log volume."""
        cdef Py_ssize_t i, j, k, g, q = self.q, n = self.lanes, stride = self.blocks * n
        cdef Block block = self.block(index)
        cdef double* standard = self.standard + index * q * n
        cdef double* whitened = self.whitened + index * q * n
        cdef double* incoming = self.effect_slopes + index * n
        cdef double* by_standard = self.vectors
        cdef double* solved = self.vectors + q * n
        cdef double* by_seen = self.vectors + 2 * q * n
        cdef double* old = self.vectors + 3 * q * n
        cdef double* row
        for j in range(q):
            combine(by_standard + j * n, self.zeros, incoming + j * stride, stride,
                    self.columns + j * q + j, q - j, n)
            for k in range(j, q):
                self.root_slopes[k * q + j] += dot(incoming + k * stride, whitened + j * n, n)
        add_scaled(by_standard, -1.0, whitened, q * n)
        forward(block.factor, by_standard, q, n)
        for k in range(q):
            memcpy(out + self.leading + k * self.group_count + index * n, by_standard + k * n,
                   min(n, self.group_count - index * n) * sizeof(double))
        memcpy(solved, by_standard, q * n * sizeof(double))
        backward(block.factor, solved, q, n)
        self.whiten(&block)
        for i in range(q):
            row = self.m_slopes + i * q * n
            memcpy(old, row, q * n * sizeof(double))
            for j in range(q):
                for k in range(q):
                    set_product(self.spare, standard + max(j, k) * n,
                                by_standard + min(j, k) * n, n)
                    add_product(row + j * n, self.spare, old + k * n, n)
            backward(block.factor, row, q, n)
            inner(by_seen + i * n, block.m + i * q * n, 1, solved, 1, q, n)
            for j in range(q):
                add_product(row + j * n, by_seen + i * n, block.mean + j * n, n)
                cut_product(row + j * n, block.error + i * n, solved + j * n, n)
        for g in range(q * n):
            by_seen[g] = -by_seen[g]
        self.loosen_slopes(index, &block, by_seen)
        self.gather_slopes(&block, by_seen)

    cdef void write_effects(self, const double* point, double* out) noexcept nogil:
        cdef Py_ssize_t k, count = self.group_count
        self.unfold(point)
        memset(out, 0, self.q * count * sizeof(double))
        for k in range(self.q):
            combine(out + k * count, out + k * count, self.effects, self.blocks * self.lanes,
                    self.effect_basis + k * self.q, self.q, count)

    def effects_at(self, point):
        """As (term, group), in the user's units."""
        cdef const double[:, ::1] view = self._rows(point)
        result = np.empty((self.q, self.group_count))
        cdef double[:, ::1] out = result
        self.write_effects(&view[0, 0], &out[0, 0])
        return result
