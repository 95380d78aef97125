"""The ordinal variables of a factor model: ordered probits on the scores."""

cimport cython
from libc.string cimport memset

from mcmcfit._kernels.cells cimport Cells
from mcmcfit._kernels.interval cimport interval_exponent, interval_factor, interval_slopes
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot, padded, sum_of_logs
from mcmcfit._kernels.vecmath cimport log_phi_slope, phi_exponent, phi_factor, real

import numpy as np

cdef enum:
    VECTOR = 16  # floats in the widest vector
    RUN = 256  # the most that `sum_of_logs` takes

LANES = VECTOR


@cython.final
cdef class Ratings(Part):
    """Observed cells sorted by variable and level, so that a run of them shares its cutpoints.

    The variables of two levels come first, and are left to `binary`. Of the rest, the j-th has
    `levels[j]` runs, whose `sizes` are laid end to end. `order` gives each cell's row, every run
    being padded with row 0 to a multiple of LANES. A variable's cutpoints leave out its first, 0.
    """

    def __init__(self, state, /, *, Py_ssize_t rows, Py_ssize_t factors, binary, levels, sizes,
                 order):
        self.rows, self.factors, self.variables = rows, factors, len(levels)
        self.step = padded(rows, VECTOR)
        if binary:
            self.binary = <Cells?>binary.build(state)
            self.skip = self.binary.items * (factors + 1)
            self.by_row = self.scratch(2 * rows * factors)
        lengths = np.add.reduceat(sizes + -sizes % VECTOR, np.cumsum(levels) - levels)
        self.levels = self.bind_ints(levels, self.variables)
        self.sizes = self.bind_ints(sizes, levels.sum())
        self.lengths = self.bind_ints(lengths, self.variables)
        self.order = self.bind_ints(order, lengths.sum())
        if not 0 <= order.min(initial=0) <= order.max(initial=0) < rows:
            raise ValueError("a cell lies outside the rows")
        longest = lengths.max(initial=self.step)
        self.dense, self.cells = self.scratch(rows), self.scratch(longest)
        self.factor = self.scratch(2 * RUN)
        self.unit = <double*>self.bind(np.ones(RUN), RUN)
        self.float_loadings = self.scratch_floats(factors)
        self.float_dense = self.scratch_floats(self.step)
        self.float_cells = self.scratch_floats(longest)
        self.float_spare = self.scratch_floats(longest)
        self.float_unit = <float*>self.bind_floats(np.ones(longest), longest)

    cdef bint sparse(self, Py_ssize_t length) noexcept nogil:
        """Whether to visit a variable's cells once for each factor, rather than its every row."""
        return 4 * length < self.rows

    cdef double log_density(self, const double* table, const double* cutpoints,
                            const double* scores) noexcept nogil:
        cdef Py_ssize_t run, i, j, level, last, size, count
        cdef const int* order = self.order
        cdef const int* sizes = self.sizes
        cdef double* factor = self.factor
        cdef double* exponent = self.factor + RUN
        cdef double* cells
        cdef double* x
        cdef double lower, upper, sign, total = 0
        if self.binary is not None:
            interleave(self.by_row, scores, self.factors, self.rows, self.rows)
            total = self.binary.log_likelihood(self.by_row, table)
            table += self.skip
        for j in range(self.variables):
            cells, last = self.cells, self.levels[j] - 1
            predict(cells, order, self.lengths[j], table + 1, self.factors, scores, self.rows,
                    NULL if self.sparse(self.lengths[j]) else self.dense)
            upper = -table[0]
            for level in range(last + 1):
                size, lower = sizes[level], upper
                if 0 < level < last:
                    upper = cutpoints[level - 1] - table[0]
                for run in range(padded(size, RUN) // RUN):
                    x, count = cells + run * RUN, min(RUN, size - run * RUN)
                    if 0 < level < last:
                        for i in range(padded(count, 8)):
                            factor[i] = interval_factor(lower - x[i], upper - x[i])
                            exponent[i] = interval_exponent(lower - x[i], upper - x[i])
                    else:
                        sign = 1 if level else -1
                        for i in range(padded(count, 8)):
                            factor[i] = phi_factor(sign * (x[i] - upper))
                            exponent[i] = phi_exponent(sign * (x[i] - upper))
                    total += sum_of_logs(factor, count) + dot(exponent, self.unit, count)
                cells += padded(size, VECTOR)
            table, cutpoints = table + self.factors + 1, cutpoints + last - 1
            order, sizes = order + self.lengths[j], sizes + last + 1
        return total

    cdef void force(self, const double* table, const double* cutpoints, const float* scores,
                    double* by_table, double* by_cutpoints, float* by_scores) noexcept nogil:
        """Add the gradient by the table and the padded scores, and write that by cutpoints."""
        cdef Py_ssize_t i, j, k, length, rows = self.rows, step = self.step
        cdef const int* order = self.order
        cdef const int* sizes = self.sizes
        cdef float* cells = self.float_cells
        cdef float* dense = self.float_dense
        cdef float* loadings = self.float_loadings
        cdef bint sparse
        cdef double* by_row = self.by_row + rows * self.factors
        if self.binary is not None:
            interleave(self.by_row, scores, self.factors, step, rows)
            memset(by_row, 0, rows * self.factors * sizeof(double))
            self.binary.add_force(self.by_row, table, by_row, by_table)
            for k in range(self.factors):
                for i in range(rows):
                    by_scores[k * step + i] += <float>by_row[i * self.factors + k]
            table, by_table = table + self.skip, by_table + self.skip
        for j in range(self.variables):
            length, sparse = self.lengths[j], self.sparse(self.lengths[j])
            for k in range(self.factors):
                loadings[k] = <float>table[1 + k]
            predict(cells, order, length, loadings, self.factors, scores, step,
                    NULL if sparse else dense)
            by_table[0] += self.slopes(cells, sizes, self.levels[j], table[0], cutpoints,
                                       by_cutpoints)
            if sparse:
                for k in range(self.factors):
                    gather(self.float_spare, scores + k * step, order, length)
                    by_table[1 + k] += dot(cells, self.float_spare, length)
                    scatter(by_scores + k * step, loadings[k], cells, order, length)
            else:
                memset(dense, 0, step * sizeof(float))
                scatter(dense, 1, cells, order, length)
                for k in range(self.factors):
                    by_table[1 + k] += dot(dense, scores + k * step, step)
                    add_scaled(by_scores + k * step, loadings[k], dense, step)
            table, by_table = table + self.factors + 1, by_table + self.factors + 1
            cutpoints += self.levels[j] - 2
            by_cutpoints += self.levels[j] - 2
            order, sizes = order + length, sizes + self.levels[j]

    cdef double slopes(self, float* cells, const int* sizes, Py_ssize_t levels, double intercept,
                       const double* cutpoints, double* by_cutpoints) noexcept nogil:
        """Replace one variable's predictors by the slopes of their log chances; return the sum."""
        cdef Py_ssize_t level, length
        cdef int i, size
        cdef float* spare = self.float_spare
        cdef float lower, upper = <float>-intercept
        cdef float sign, slope, by_lower, by_upper
        cdef double run, above, total = 0
        for level in range(levels):
            size, lower, above = sizes[level], upper, 0
            length = padded(size, VECTOR)
            if 0 < level < levels - 1:
                upper = <float>(cutpoints[level - 1] - intercept)
                for i in range(<int>length):
                    interval_slopes(lower - cells[i], upper - cells[i], &by_lower, &by_upper)
                    cells[i] = -by_lower - by_upper if i < size else 0
                    spare[i] = by_upper if i < size else 0
                above = by_cutpoints[level - 1] = dot(spare, self.float_unit, length)
            else:
                sign = 1 if level else -1
                for i in range(<int>length):
                    slope = sign * log_phi_slope(sign * (cells[i] - upper))
                    cells[i] = slope if i < size else 0
            run = dot(cells, self.float_unit, length)
            if level > 1:
                by_cutpoints[level - 2] -= run + above
            total += run
            cells += length
        return total


cdef inline void predict(real* cells, const int* order, Py_ssize_t length, const real* loadings,
                         Py_ssize_t factors, const real* scores, Py_ssize_t step,
                         real* dense) noexcept nogil:
    """Each cell's loadings times scores, by way of every row's if there is `dense` room for it."""
    cdef Py_ssize_t i, k
    cdef real loading = loadings[0]
    if dense == NULL:
        for i in range(length):
            cells[i] = loading * scores[order[i]]
        for k in range(1, factors):
            loading = loadings[k]
            for i in range(length):
                cells[i] += loading * scores[k * step + order[i]]
    else:
        for i in range(step):
            dense[i] = loading * scores[i]
        combine(dense, dense, scores + step, step, loadings + 1, factors - 1, step)
        gather(cells, dense, order, length)


cdef inline void gather(real* out, const real* x, const int* order,
                        Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        out[i] = x[order[i]]


cdef inline void scatter(float* out, float scale, const float* x, const int* order,
                         Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        out[order[i]] += scale * x[i]


cdef inline void interleave(double* out, const real* scores, Py_ssize_t factors, Py_ssize_t step,
                            Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(factors):
        for i in range(rows):
            out[i * factors + k] = scores[k * step + i]
