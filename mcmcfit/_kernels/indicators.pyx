"""The continuous variables of a factor model, with the scores integrated out.

Given a row's observed cells, its scores are normal with precision P = I + L'WL = CC' and mean
inverse(P) L'W (x - intercepts), for loadings L and inverse variances W. Each entry of these small
matrices is held as a plane of one number a row, so that rows with different cells missing are still
worked on as vectors.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.string cimport memset

from mcmcfit._kernels.linalg cimport add_scaled, combine, dot, padded
from mcmcfit._kernels.vecmath cimport vlog

import numpy as np

cdef enum:
    BLOCK = 512  # rows at a time, so that their planes stay in cache


@cython.final
cdef class Indicators(Part):
    """`values` is (variable, row) with 0 where missing; `seen` marks the cells of the first few.

    A row stands for `counts` rows of data, and its intercept is multiplied by `ones`. Both are 1
    for a real row; others let a root of their cross-products replace any number of rows.
    """

    def __init__(self, state, /, *, values, seen, ones, counts, Py_ssize_t factors):
        self.variables, self.rows = values.shape
        self.holed, self.factors = len(seen), factors
        self.entries = factors * (factors + 1) // 2
        self.planes = self.entries + factors  # P's lower triangle, then L'W intercepts
        self.blocks = padded(self.rows, BLOCK) // BLOCK
        self.step = padded(min(self.rows, BLOCK), 8) + 8
        self.values = self.bind(values, values.size)
        self.seen = self.bind(seen, self.holed * self.rows)
        self.ones, self.counts = self.bind(ones, self.rows), self.bind(counts, self.rows)
        self.sums = self.scratch(3 * self.variables)
        self.add_up()
        self.weights = self.scratch(factors * self.variables)
        self.value_sums = self.scratch(factors * self.variables)
        self.plane_weights = self.scratch(self.planes * self.holed)
        self.plane_sums = self.scratch(self.planes * (self.holed + 1))
        self.shared = self.scratch(self.planes)
        self.root = self.scratch(self.planes * self.step)
        self.centre = self.scratch(factors * self.step)
        self.square = self.scratch(self.entries * self.step)
        self.unit = self.scratch(self.step)
        fill(self.unit, 1, self.step)

    cdef void add_up(self) noexcept nogil:
        """Set each variable's count, sum and sum of squares."""
        cdef Py_ssize_t j, rows = self.rows
        cdef const double* values
        for j in range(self.variables):
            values = self.values + j * rows
            self.sums[3 * j] = (dot(self.seen + j * rows, self.counts, rows) if j < self.holed
                                else dot(self.ones, self.ones, rows))
            self.sums[3 * j + 1] = dot(values, self.ones, rows)
            self.sums[3 * j + 2] = dot(values, values, rows)

    cdef void prepare(self, const double* table, const double* variances) noexcept nogil:
        """Take the (variable, intercept and loadings) table that the other methods then use."""
        cdef Py_ssize_t j, k, m, factors = self.factors, holed = self.holed
        cdef const double* loadings
        cdef double* out
        cdef double inverse, weight
        self.table = table
        memset(self.shared, 0, self.planes * sizeof(double))
        for j in range(self.variables):
            loadings, inverse = table + j * (factors + 1) + 1, 1 / variances[j]
            for k in range(factors):
                weight = loadings[k] * inverse
                self.weights[k * self.variables + j] = weight
                if j < holed:
                    for m in range(k + 1):
                        self.plane_weights[entry(k, m) * holed + j] = weight * loadings[m]
                    self.plane_weights[(self.entries + k) * holed + j] = (
                        weight * table[j * (factors + 1)])
                else:
                    out = self.shared + entry(k, 0)
                    for m in range(k + 1):
                        out[m] += weight * loadings[m]
                    self.shared[self.entries + k] += weight * table[j * (factors + 1)]
        for k in range(factors):
            self.shared[entry(k, k)] += 1

    cdef void condition(self, Py_ssize_t first) noexcept nogil:
        """For one block, find C (its diagonal inverted) and `centre`, C' times the scores' mean."""
        cdef Py_ssize_t i, j, k, m, step = self.step, count = min(BLOCK, self.rows - first)
        cdef const double* ones = self.ones + first
        cdef double* root = self.root
        cdef double* plane
        self.count = count
        for k in range(self.planes):
            plane = root + k * step
            fill(plane, self.shared[k], count)
            combine(plane, plane, self.seen + first, self.rows,
                    self.plane_weights + k * self.holed, self.holed, count)
        for k in range(self.factors):
            plane = root + (self.entries + k) * step
            for i in range(count):
                plane[i] *= -ones[i]
            combine(self.centre + k * step, plane, self.values + first, self.rows,
                    self.weights + k * self.variables, self.variables, count)
            for m in range(k + 1):
                plane = root + entry(k, m) * step
                for j in range(m):
                    subtract_product(plane, root + entry(k, j) * step, root + entry(m, j) * step,
                                     count)
                if m < k:
                    multiply(plane, root + entry(m, m) * step, count)
            for i in range(count):
                plane[i] = 1 / sqrt(plane[i])
        self.solve_lower(self.centre, step)

    cdef void solve_lower(self, double* x, Py_ssize_t step) noexcept nogil:
        """x = inverse(C) x in each row of the block; x's planes lie `step` apart."""
        cdef Py_ssize_t k, m
        for k in range(self.factors):
            for m in range(k):
                subtract_product(x + k * step, self.root + entry(k, m) * self.step, x + m * step,
                                 self.count)
            multiply(x + k * step, self.root + entry(k, k) * self.step, self.count)

    cdef void solve_upper(self, double* x, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t k, m
        for k in range(self.factors - 1, -1, -1):
            for m in range(k + 1, self.factors):
                subtract_product(x + k * step, self.root + entry(m, k) * self.step, x + m * step,
                                 self.count)
            multiply(x + k * step, self.root + entry(k, k) * self.step, self.count)

    cdef void scores(self, const double* table, const double* variances, const double* noise,
                     double* out) noexcept nogil:
        """The scores, from the standard normal (factor, row) `noise`."""
        cdef Py_ssize_t block, k, at
        self.prepare(table, variances)
        for block in range(self.blocks):
            self.condition(block * BLOCK)
            for k in range(self.factors):
                at = k * self.rows + block * BLOCK
                combine(out + at, noise + at, self.centre + k * self.step, 0, self.unit, 1,
                        self.count)
            self.solve_upper(out + block * BLOCK, self.rows)

    cdef double squares(self, Py_ssize_t j) noexcept nogil:
        """A variable's sum of squares about its intercept."""
        cdef double intercept = self.table[j * (self.factors + 1)]
        cdef const double* sums = self.sums + 3 * j
        return sums[2] - intercept * (2 * sums[1] - intercept * sums[0])

    cdef double log_density(self, const double* table, const double* variances) noexcept nogil:
        cdef Py_ssize_t block, i, j, k
        cdef double* volume = self.square
        cdef double* centre
        cdef double total = 0
        self.prepare(table, variances)
        for j in range(self.variables):
            total -= 0.5 * (self.squares(j) / variances[j] + self.sums[3 * j] * vlog(variances[j]))
        for block in range(self.blocks):
            self.condition(block * BLOCK)
            fill(volume, 1, self.count)
            for k in range(self.factors):
                centre = self.centre + k * self.step
                total += 0.5 * dot(centre, centre, self.count)
                multiply(volume, self.root + entry(k, k) * self.step, self.count)
            for i in range(self.count):
                volume[i] = vlog(volume[i])
            total += dot(volume, self.counts + block * BLOCK, self.count)
        return total

    cdef void find_moments(self) noexcept nogil:
        """Turn `centre` into the scores' means, and put inverse(C) in the triangle of `square`."""
        cdef Py_ssize_t j, k, m, step = self.step, count = self.count
        cdef double* plane
        self.solve_upper(self.centre, step)
        for k in range(self.factors):
            for m in range(k + 1):
                plane = self.square + entry(k, m) * step
                fill(plane, k == m, count)
                for j in range(m, k):
                    subtract_product(plane, self.root + entry(k, j) * step,
                                     self.square + entry(j, m) * step, count)
                multiply(plane, self.root + entry(k, k) * step, count)

    cdef void second_moment(self, double* out, Py_ssize_t k, Py_ssize_t m,
                            const double* counts) noexcept nogil:
        """For m <= k, the product of two scores' means, plus `counts` times their covariance."""
        cdef Py_ssize_t i, j, step = self.step, count = self.count
        cdef const double* a = self.centre + k * step
        cdef const double* b = self.centre + m * step
        for i in range(count):
            out[i] = a[i] * b[i]
        for j in range(k, self.factors):
            a, b = self.square + entry(j, k) * step, self.square + entry(j, m) * step
            for i in range(count):
                out[i] += counts[i] * a[i] * b[i]

    cdef void gradient(self, const double* table, const double* variances, double* by_table,
                       double* by_log_variances) noexcept nogil:
        """Add the gradient: the mean, over the scores, of that with the scores known."""
        cdef Py_ssize_t block, first, j, k, m, count, factors = self.factors, step = self.step
        cdef double* sums
        cdef double* plane
        cdef const double* loadings
        cdef double intercept, inverse, along, against, by_intercept, by_inverse
        self.prepare(table, variances)
        memset(self.value_sums, 0, factors * self.variables * sizeof(double))
        memset(self.plane_sums, 0, self.planes * (self.holed + 1) * sizeof(double))
        for block in range(self.blocks):
            first = block * BLOCK
            self.condition(first)
            self.find_moments()
            count = self.count
            for k in range(factors):  # C is no longer needed
                for m in range(k + 1):
                    self.second_moment(self.root + entry(k, m) * step, k, m, self.counts + first)
            for k in range(factors):
                plane = self.centre + k * step
                for j in range(self.variables):
                    self.value_sums[j * factors + k] += dot(self.values + j * self.rows + first,
                                                            plane, count)
                multiply(plane, self.ones + first, count)
            # The sums after the last holed variable's are over all rows, and serve the rest.
            for j in range(self.holed + 1):
                plane = <double*>self.seen + j * self.rows + first if j < self.holed else self.unit
                sums = self.plane_sums + j * self.planes
                for k in range(factors):
                    sums[self.entries + k] += dot(plane, self.centre + k * step, count)
                    for m in range(k + 1):
                        sums[entry(k, m)] += dot(plane, self.root + entry(k, m) * step, count)
        for j in range(self.variables):
            sums = self.plane_sums + min(j, self.holed) * self.planes
            intercept, inverse = table[j * (factors + 1)], 1 / variances[j]
            loadings = table + j * (factors + 1) + 1
            by_intercept = self.sums[3 * j + 1] - intercept * self.sums[3 * j]
            by_inverse = -0.5 * self.squares(j)
            for k in range(factors):
                along = self.value_sums[j * factors + k] - intercept * sums[self.entries + k]
                against = 0
                for m in range(factors):
                    against += sums[entry(max(k, m), min(k, m))] * loadings[m]
                by_table[j * (factors + 1) + 1 + k] += inverse * (along - against)
                by_intercept -= loadings[k] * sums[self.entries + k]
                by_inverse += loadings[k] * (along - 0.5 * against)
            by_table[j * (factors + 1)] += inverse * by_intercept
            by_log_variances[j] -= inverse * by_inverse + 0.5 * self.sums[3 * j]

    def score_moments(self, const double[:, :, ::1] tables, const double[:, ::1] variances):
        """The (factor, row) sums over draws of the scores' conditional means and mean squares."""
        result = np.zeros((2, self.factors, self.rows))
        cdef double[:, :, ::1] out = result
        cdef Py_ssize_t draw, block, first, k
        for block in range(self.blocks):
            first = block * BLOCK
            for draw in range(tables.shape[0]):
                self.prepare(&tables[draw, 0, 0], &variances[draw, 0])
                self.condition(first)
                self.find_moments()
                for k in range(self.factors):
                    add_scaled(&out[0, k, first], 1.0, self.centre + k * self.step, self.count)
                    self.second_moment(self.root, k, k, self.unit)
                    add_scaled(&out[1, k, first], 1.0, self.root, self.count)
            PyErr_CheckSignals()
        return result


cdef inline Py_ssize_t entry(Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """The place of an entry in a packed lower triangle."""
    return (row * (row + 1) >> 1) + column


cdef inline void fill(double* out, double value, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = value


cdef inline void multiply(double* out, const double* x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] *= x[i]


cdef inline void subtract_product(double* out, const double* x, const double* y,
                                  Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] -= x[i] * y[i]
