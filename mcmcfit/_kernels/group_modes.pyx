"""The posterior of one group's effects given the other parameters, for a draw in each lane."""

from libc.string cimport memcpy, memset

from mcmcfit._kernels.canonical cimport OFFSET, RANDOM, SIZE, TOTAL, to_cumulants, to_means
from mcmcfit._kernels.lanes cimport backward, factor_with_identity, forward, inner
from mcmcfit._kernels.linalg cimport add_scaled, cholesky, combine, dot
from mcmcfit._kernels.vecmath cimport at_least, decay, magnitude, vlog

import numpy as np

cdef enum:
    MOST_STEPS = 200
    MOST_CELLS = 1 << 21  # of the longest group's rows by the lanes


cdef class GroupModes(Part):
    """`rows` is (row, column) in `canonical`'s order, and `firsts` begin the groups.

    The `family` is "normal", whose sizes are 1, "logit" or "poisson". Effects are on the scale
    where their prior is standard normal. No lane's result depends on the other lanes.
    """

    def __init__(self, state, /, *, rows, firsts, effect_basis, str family):
        cdef Py_ssize_t q = len(effect_basis), longest = np.diff(firsts).max()
        self.q, self.p, self.groups = q, rows.shape[1] - RANDOM - q, len(firsts) - 1
        self.normal, self.logistic = family == "normal", family == "logit"
        self.width = self.p + q * q + self.normal
        self.most_lanes = np.clip(MOST_CELLS // longest // 8 * 8, 8, <int>MOST_LANES)
        self.rows = self.bind(rows, firsts.max() * rows.shape[1])
        self.firsts = self.bind_ints(firsts, self.groups + 1)
        self.effect_basis = self.bind(effect_basis, q * q)
        self.inverse_basis = self.bind(np.linalg.inv(effect_basis), q * q)
        self.ones, self.zeros = self.bind(np.ones(MOST_LANES), MOST_LANES), self.scratch(MOST_LANES)
        self.coefficients, self.precision = self.lane_space(self.p), self.lane_space(1)
        self.root, self.factor = self.lane_space(q * q), self.lane_space(q * q)
        self.mode, self.move = self.lane_space(q), self.lane_space(q)
        self.fixed, self.scaled = self.lane_space(longest), self.lane_space(q)
        self.work = self.lane_space(q * q)

    cdef double* lane_space(self, Py_ssize_t count) except NULL:
        return self.scratch(count * self.most_lanes)

    cdef void prepare(self, const double* parameters, Py_ssize_t stride,
                      Py_ssize_t count) noexcept nogil:
        """Take up `count` draws, and factor their covariances on the scale of the random terms."""
        cdef Py_ssize_t d, i, j, q = self.q
        self.lanes = count
        for d in range(count):
            for j in range(self.p):
                self.coefficients[j * count + d] = parameters[j]
            self.precision[d] = 1 / parameters[self.width - 1] if self.normal else 1
            factor_covariance(self.work, <double*>parameters + self.p, <double*>self.inverse_basis,
                              self.factor, q)
            for i in range(q):
                for j in range(i + 1):
                    self.root[(i * q + j) * count + d] = self.work[i * q + j]
            parameters += stride

    cdef void scale(self, const double* effects) noexcept nogil:
        """Set `scaled` to the effects on the scale of the random terms."""
        cdef Py_ssize_t k, n = self.lanes
        for k in range(self.q):
            inner(self.scaled + k * n, self.root + k * self.q * n, 1, effects, 1, k + 1, n)

    cdef void climb(self, Py_ssize_t group) noexcept nogil:
        """Newton's method, damped so that it cannot overshoot. A negative group has no rows."""
        cdef Py_ssize_t _, i, d, k, unsettled, q = self.q, n = self.lanes
        cdef Py_ssize_t columns = RANDOM + q + self.p
        cdef double[MOST_LANES] decrement, change, longest
        cdef const double* row
        self.own_rows = self.rows + self.firsts[max(group, 0)] * columns
        self.count = self.firsts[group + 1] - self.firsts[group] if group >= 0 else 0
        for i in range(self.count):
            row = self.own_rows + i * columns
            for d in range(n):
                change[d] = row[OFFSET]
            combine(self.fixed + i * n, &change[0], self.coefficients, n, row + RANDOM + q, self.p,
                    n)
        memset(self.mode, 0, q * n * sizeof(double))
        for _ in range(MOST_STEPS):
            self.expand()
            forward(self.factor, self.move, q, n)
            inner(decrement, self.move, 1, self.move, 1, q, n)
            backward(self.factor, self.move, q, n)
            unsettled = 0
            for d in range(n):
                unsettled += decrement[d] > 0.05
                longest[d] = 1e-9
            if self.normal or not unsettled:
                break
            self.scale(self.move)
            for i in range(self.count):
                combine(&change[0], self.zeros, self.scaled, n,
                        self.own_rows + i * columns + RANDOM, q, n)
                for d in range(n):
                    longest[d] = at_least(longest[d], magnitude(change[d]))
            for d in range(n):
                change[d] = vlog(1 + longest[d]) / longest[d] if longest[d] > 0.5 else 1.0
                change[d] = change[d] if decrement[d] > 0.05 else 0.0
            for k in range(q):
                for d in range(n):
                    self.mode[k * n + d] += change[d] * self.move[k * n + d]
        add_scaled(self.mode, 1.0, self.move, q * n)

    cdef void expand(self) noexcept nogil:
        """At `mode`, set `move` to the gradient and `factor` from the curvature."""
        cdef Py_ssize_t i, j, k, d, q = self.q, n = self.lanes
        cdef double[MOST_LANES] slopes, weights
        cdef double total, size, mean, logistic = self.logistic
        cdef double* curvature = self.factor
        cdef const double* row
        self.scale(self.mode)
        memset(self.move, 0, q * n * sizeof(double))
        memset(curvature, 0, q * q * n * sizeof(double))
        for i in range(self.count):
            row = self.own_rows + i * (RANDOM + q + self.p)
            total, size = row[TOTAL], row[SIZE]
            combine(&slopes[0], self.fixed + i * n, self.scaled, n, row + RANDOM, q, n)
            if self.normal:
                for d in range(n):
                    weights[d] = self.precision[d]
                    slopes[d] = (total - slopes[d]) * weights[d]
            else:
                to_means(&slopes[0], n, self.logistic)
                for d in range(n):
                    mean = slopes[d]
                    slopes[d], weights[d] = total - size * mean, size * mean * (1 - logistic * mean)
            for j in range(q):
                add_scaled(self.move + j * n, row[RANDOM + j], &slopes[0], n)
                for k in range(j + 1):
                    add_scaled(curvature + (j * q + k) * n, row[RANDOM + j] * row[RANDOM + k],
                               &weights[0], n)
        # Both then go from the scale of the random terms to the standard one.
        for j in range(q):
            inner(slopes, self.root + j * (q + 1) * n, q, self.move + j * n, 1, q - j, n)
            for d in range(n):
                self.move[j * n + d] = slopes[d] - self.mode[j * n + d]
            for k in range(j):
                memcpy(curvature + (k * q + j) * n, curvature + (j * q + k) * n, n * sizeof(double))
        for j in range(q):
            for k in range(q):
                inner(self.work + (k * q + j) * n, curvature + (k * q + j) * n, 1,
                      self.root + j * (q + 1) * n, q, q - j, n)
        for j in range(q):
            for k in range(j + 1):
                inner(self.factor + (j * q + k) * n, self.root + j * (q + 1) * n, q,
                      self.work + (j * q + k) * n, q, q - j, n)
        factor_with_identity(self.factor, q, n)

    cdef void add_log_densities(self, const double* effects, double* out) noexcept nogil:
        """Of counts and the effects together, up to a constant."""
        cdef Py_ssize_t i, d, q = self.q, n = self.lanes
        cdef double[MOST_LANES] eta, sums, products
        cdef double total, size
        cdef const double* row
        self.scale(effects)
        inner(sums, effects, 1, effects, 1, q, n)
        for d in range(n):
            sums[d], products[d] = -0.5 * sums[d], 1
        for i in range(self.count):
            row = self.own_rows + i * (RANDOM + q + self.p)
            total, size = row[TOTAL], row[SIZE]
            combine(&eta[0], self.fixed + i * n, self.scaled, n, row + RANDOM, q, n)
            if self.logistic and size == 1:  # one log then serves many rows
                for d in range(n):
                    sums[d] += total * eta[d] - at_least(eta[d], 0.0)
                    products[d] *= 1 + decay(magnitude(eta[d]))
            else:
                add_scaled(&sums[0], total, &eta[0], n)
                to_cumulants(eta, n, self.logistic)
                add_scaled(&sums[0], -size, &eta[0], n)
            if self.logistic and (i % 512 == 511 or i == self.count - 1):
                for d in range(n):
                    sums[d], products[d] = sums[d] - vlog(products[d]), 1
        add_scaled(out, 1.0, &sums[0], n)


cdef void factor_covariance(double* root, double* covariance, double* basis, double* work,
                            Py_ssize_t q) noexcept nogil:
    """The Cholesky factor of basis @ covariance @ basis'."""
    cdef Py_ssize_t _, i, j
    cdef double jitter = 0
    for i in range(q):
        for j in range(q):
            work[i * q + j] = dot(basis + i * q, covariance + j * q, q)
    for _ in range(30):  # rounding can make a correlation exceed 1
        for i in range(q):
            for j in range(i + 1):
                root[i * q + j] = dot(work + i * q, basis + j * q, q)
            root[i * q + i] += jitter * (magnitude(root[i * q + i]) + 1e-30)
        if cholesky(root, q):
            return
        jitter = 10 * jitter + 1e-14
