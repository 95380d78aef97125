"""The passes over the rows that every regression's likelihood makes."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm

from mcmcfit._kernels.linalg cimport LANES, add_scaled, combine, dot, padded, sum_of_logs
from mcmcfit._kernels.panels cimport PANEL
from mcmcfit._kernels.target cimport BATCH
from mcmcfit._kernels.vecmath cimport vlog

import numpy as np

from mcmcfit._kernels.kernel import aligned_zeros
from mcmcfit._kernels.target import differences

# A design with more rows than this is not worth a second copy in floats.
cdef Py_ssize_t MOST_FLOAT_ROWS = 1 << 18
# Half the span of the difference of slopes that stands for a row's curvature.
cdef double CURVATURE_STEP = 1e-4


cdef class RowLikelihood(Likelihood):
    """A weighted sum over rows of a function of eta = offset + design @ point[:columns].

    A model defines `terms`, `slopes` and `float_slopes`, each a plain loop for the compiler to
    vectorise, and `rest` with its gradient for whatever is not a sum over rows. One that sets
    `swing_count` and defines `bound_third` has its tall data subsampled.
    """

    def __init__(self, state, /, *, panels, shift, basis, Py_ssize_t extras=0):
        self.panels = panels.build(state)
        self.locate(shift, basis, extras)
        if self.panels.columns > self.dim:
            raise ValueError("the design has more columns than there are coordinates")
        self.eta = self.scratch(PANEL * BATCH if self.panels.columns > WIDE else PANEL)
        self.spare = self.scratch(PANEL)
        self.float_eta, self.float_point = self.scratch_floats(PANEL), self.scratch_floats(self.dim)

    @property
    def rows(self):
        return self.panels.rows

    @property
    def plain_predictor(self):
        """Whether the coefficients act only through eta, and every row is read for them."""
        return self.panels.columns == self.coefficients

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        """Overwrite eta with each row's log likelihood; if `factored`, less log(factor[i])."""

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        """Overwrite eta with weight times the derivative; add to `gradient` for extras."""

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        """As `slopes`, roughly."""

    cdef double power(self, const double* point) noexcept nogil:
        """What multiplies every row's term."""
        return 1

    cdef double rest(self, const double* point) noexcept nogil:
        """-inf here marks a point outside the support, whose rows are then never read."""
        return 0

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        pass

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, rows, whole, start = 0
        cdef Py_ssize_t height = self.panels.height, columns = self.panels.columns
        cdef double[BATCH] sums
        cdef double* eta = self.eta
        cdef const double* panel
        cdef const double* point
        # A wide panel overflows the fastest cache, and a matrix product then reads it fewer times.
        cdef bint wide = columns > WIDE and count >= LANES
        for b in range(count):
            out[b], sums[b] = self.rest(points + b * self.dim), 0
        while start < self.panels.rows:
            rows = min(height, self.panels.rows - start)
            whole = padded(rows, LANES)
            panel = self.panels.at(start)
            if wide:
                self.multiply(points, count, start, whole)
            for b in range(count):
                if out[b] == -INFINITY:
                    continue
                point = points + b * self.dim
                if wide:
                    eta = self.eta + b * PANEL
                    add_scaled(eta, 1.0, self.panels.offset + start, whole)
                else:
                    combine(eta, self.panels.offset + start, panel, height, point, columns, whole)
                if self.factored and start + rows <= self.panels.plain:
                    self.terms(eta, self.spare, self.panels.response + start, whole, point)
                    sums[b] += sum_of_logs(self.spare, rows)
                else:
                    self.whole_terms(eta, start, whole, point)
                sums[b] += dot(eta, <double*>self.panels.weight + start, whole)
            start += height
        for b in range(count):
            out[b] += self.power(points + b * self.dim) * sums[b]
        return 0

    cdef void predict(self, double* eta, Py_ssize_t start, Py_ssize_t count,
                      const double* point) noexcept nogil:
        """eta for some rows of one panel."""
        combine(eta, self.panels.offset + start, self.panels.at(start), self.panels.height, point,
                self.panels.columns, count)

    cdef void whole_terms(self, double* eta, Py_ssize_t start, Py_ssize_t count,
                          const double* point) noexcept nogil:
        """As `terms`, with the factors' logs added in."""
        cdef Py_ssize_t i
        cdef double* factor = self.spare
        self.terms(eta, factor, self.panels.response + start, count, point)
        for i in range(count if self.factored else 0):
            eta[i] += vlog(factor[i])

    cdef void multiply(self, const double* points, int count, Py_ssize_t start,
                       int rows) noexcept nogil:
        """One panel times each point, into successive PANELs of `eta`."""
        cdef int columns = self.panels.columns, height = self.panels.height
        cdef int dim = self.dim, stride = PANEL
        cdef double one = 1, zero = 0
        dgemm("N", "N", &rows, &count, &columns, &one,
              <double*>self.panels.design + start * columns, &height, <double*>points, &dim,
              &zero, self.eta, &stride)

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t j, whole, start = 0
        cdef Py_ssize_t height = self.panels.height, columns = self.panels.columns
        cdef double* panel
        memset(out, 0, self.dim * sizeof(double))
        while start < self.panels.rows:
            whole = padded(min(height, self.panels.rows - start), LANES)
            panel = self.panels.at(start)
            self.predict(self.eta, start, whole, point)
            self.slopes(self.eta, self.panels.response + start, self.panels.weight + start, whole,
                        point, out)
            for j in range(columns):
                out[j] += dot(panel + j * height, self.eta, whole)
            start += height
        self.add_rest_gradient(point, out)
        return 0

    cdef int force(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t j, whole, start = 0
        cdef Py_ssize_t height = self.panels.height, columns = self.panels.columns
        cdef float* panel
        if self.panels.rows > MOST_FLOAT_ROWS:
            return self.gradient(point, out)
        if self.panels.float_design == NULL:
            with gil:
                self.panels.make_floats()
        memset(out, 0, self.dim * sizeof(double))
        for j in range(columns):
            self.float_point[j] = <float>point[j]
        while start < self.panels.rows:
            whole = padded(min(height, self.panels.rows - start), 2 * LANES)
            panel = <float*>self.panels.float_design + start * columns
            combine(self.float_eta, self.panels.float_offset + start, panel, height,
                    self.float_point, columns, whole)
            self.float_slopes(self.float_eta, self.panels.float_response + start,
                              self.panels.float_weight + start, whole, point, out)
            for j in range(columns):
                out[j] += dot(panel + j * height, self.float_eta, whole)
            start += height
        self.add_rest_gradient(point, out)
        return 0

    cdef double row_term(self, Py_ssize_t row, const double* point) noexcept nogil:
        """One row's log likelihood, before its weight."""
        self.eta[0] = self.panels.offset[row] + row_times(self.panels, row, point)
        self.whole_terms(self.eta, row, 1, point)
        return self.power(point) * self.eta[0]

    cdef void unfold(self, const double* step, double* out) noexcept nogil:
        """Do the part of `swings` that is the same for every row."""
        memcpy(out, step, self.dim * sizeof(double))

    cdef void swings(self, double* out, Py_ssize_t start, Py_ssize_t count,
                     const double* unfolded) noexcept nogil:
        """`swing_count` linear functions of a step for each row, as (function, row).

        With the further coordinates' steps, they must be all that moves the row's term.
        """
        if count == 1:
            out[0] = row_times(self.panels, start, unfolded)
            return
        memset(out, 0, count * sizeof(double))
        combine(out, out, self.panels.at(start), self.panels.height, unfolded, self.panels.columns,
                count)

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        """For each row of a panel, a bound on its term's third derivative anywhere in the ball.

        It holds along any step whose swings are within the row's `span`, and whose further
        coordinates are within their spreads.
        """

    def hessian_at(self, point):
        return self.rows_hessian(point) + differences(self.rest_gradient, point, np.eye(self.dim))

    def rows_gradient(self, point):
        return self.gradient_at(point) - self.rest_gradient(point)

    def rows_hessian(self, point):
        result, columns = np.zeros((self.dim, self.dim)), self.panels.columns
        result[:columns, :columns] = self._weighted_products(point)
        if columns < self.dim:
            result[columns:] = differences(self.rows_gradient, point, np.eye(self.dim)[columns:])
            result[:, columns:] = result[columns:].T.copy()
        return result

    def _weighted_products(self, point):
        """X' W X in one pass, each row's curvature W being a difference of its slopes."""
        cdef const double[::1] at = np.ascontiguousarray(point, float)
        cdef Py_ssize_t i, j, start = 0
        cdef int height = self.panels.height, columns = self.panels.columns
        cdef int first, band, reach
        cdef double one = 1
        cdef double* eta = self.eta
        cdef double* lower = self.spare
        cdef double* panel
        cdef double[::1] unused = np.zeros(self.dim), scaled = aligned_zeros(BATCH * height)
        result = np.zeros((columns, columns))
        cdef double[:, ::1] out = result
        with nogil:
            while start < self.panels.rows:
                panel = self.panels.at(start)
                self.predict(eta, start, height, &at[0])
                for i in range(height):
                    lower[i] = eta[i] - CURVATURE_STEP
                    eta[i] += CURVATURE_STEP
                self.slopes(eta, self.panels.response + start, self.panels.weight + start, height,
                            &at[0], &unused[0])
                self.slopes(lower, self.panels.response + start, self.panels.weight + start, height,
                            &at[0], &unused[0])
                for i in range(height):
                    eta[i] = (eta[i] - lower[i]) * (0.5 / CURVATURE_STEP)
                reach = 0
                while reach < columns:  # a band of the lower triangle at a time
                    first, band = reach, min(<int>BATCH, columns - reach)
                    reach += band
                    for j in range(band):
                        for i in range(height):
                            scaled[j * height + i] = eta[i] * panel[(first + j) * height + i]
                    dgemm("T", "N", &reach, &band, &height, &one, panel, &height, &scaled[0],
                          &height, &one, &out[first, 0], &columns)
                start += height
                if start // height % 16 == 0:
                    with gil:
                        PyErr_CheckSignals()
        return np.tril(result) + np.tril(result, -1).T

    def rest_gradient(self, const double[::1] point):
        result = np.zeros(self.dim)
        cdef double[::1] out = result
        self.add_rest_gradient(&point[0], &out[0])
        return result


cdef inline double row_times(Panels panels, Py_ssize_t row, const double* vector) noexcept nogil:
    cdef Py_ssize_t j
    cdef const double* x = panels.at(row)
    cdef double total = 0
    for j in range(panels.columns):
        total += x[j * panels.height] * vector[j]
    return total
