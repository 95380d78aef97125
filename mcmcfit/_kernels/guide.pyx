"""A factor model's scores as standardised noise, so that they move when the loadings do.

If normal stand-ins x were the data, a row's scores would have the precision P = I + L'WL = CC' and
the mean G (x - intercepts), where G = inverse(P) L'W, L is the loadings and W the inverse
variances. The scores are made as that mean plus inverse(C') noise. Any such map is exact, however
it is rounded; the better the stand-ins, the less the noise depends on the parameters.
"""

cimport cython
from libc.math cimport NAN

from mcmcfit._kernels.linalg cimport add_scaled, cholesky, combine, dot, solve_lower
from mcmcfit._kernels.vecmath cimport vlog

import numpy as np


@cython.final
cdef class Guide(Part):
    """`standins` is (variable, row), padded with zeros. `blurs` add to the error variances.

    Tables of floats are padded alike, to `step` rows, and those of doubles are not.
    """

    def __init__(self, state, /, *, standins, blurs, Py_ssize_t rows, Py_ssize_t factors):
        (self.variables, self.step), self.rows, self.factors = standins.shape, rows, factors
        self.standins = self.bind_floats(standins, standins.size)
        self.blurs = self.bind(blurs, self.variables)
        self.ones = self.bind_floats(np.arange(self.step) < rows, self.step)
        self.weights, self.totals = self.scratch(self.variables), self.scratch(factors)
        self.root = self.scratch(factors * factors)  # inverse(C')
        self.covariance = self.scratch(factors * factors)
        self.by_precision = self.scratch(factors * factors)
        self.products = self.scratch(factors * factors)
        self.gains = self.scratch(self.variables * factors)  # G'
        self.by_gains = self.scratch((self.variables + 1) * factors)
        self.multiples = self.scratch_floats(self.variables)
        self.means = self.scratch_floats(factors * self.step)
        self.noise = self.scratch_floats(factors * self.step)

    cdef void aim(self, Loadings loadings) noexcept nogil:
        """Find the map for these parameters."""
        cdef Py_ssize_t i, j, k, m, size = self.factors, step = self.step
        cdef double* precision = self.products
        cdef double* root = self.root
        cdef const double* row
        cdef float* means
        cdef float shift
        for k in range(size * size):
            precision[k] = root[k] = k % (size + 1) == 0
        for j in range(self.variables):
            row = loadings.scaled + j * (size + 1) + 1
            self.weights[j] = 1 / (loadings.variances[j] + self.blurs[j])
            for k in range(size):
                for m in range(k + 1):
                    precision[k * size + m] += self.weights[j] * row[k] * row[m]
        if not cholesky(precision, size):
            precision[0] = NAN
        for k in range(size):
            solve_lower(precision, root + k * size, size)
        for k in range(size * size):
            self.covariance[k] = dot(root + k // size * size, root + k % size * size, size)
        for k in range(size):
            shift = 0
            for j in range(self.variables):
                row = loadings.scaled + j * (size + 1) + 1
                self.gains[j * size + k] = self.weights[j] * dot(self.covariance + k * size, row,
                                                                 size)
                self.multiples[j] = <float>self.gains[j * size + k]
                shift -= self.multiples[j] * <float>loadings.scaled[j * (size + 1)]
            means = self.means + k * step
            for i in range(self.rows):
                means[i] = shift
            combine(means, means, self.standins, step, self.multiples, self.variables, step)

    cdef double place(self, const double* noise, double* scores) noexcept nogil:
        """Write the scores, and return the log of the Jacobian."""
        cdef Py_ssize_t i, k, size = self.factors, rows = self.rows
        cdef const float* means
        cdef double total = 0
        for k in range(size):
            means = self.means + k * self.step
            for i in range(rows):
                scores[i] = means[i]
            combine(scores, scores, noise + k * rows, rows, self.root + k * (size + 1), size - k,
                    rows)
            total += rows * vlog(self.root[k * (size + 1)])
            scores += rows
        return total

    cdef void standardise(self, const double* scores, double* noise) noexcept nogil:
        """The inverse of `place`."""
        cdef Py_ssize_t i, k, m, size = self.factors, rows = self.rows
        cdef const float* means
        cdef double scale
        for k in range(size - 1, -1, -1):
            means, scale = self.means + k * self.step, 1 / self.root[k * (size + 1)]
            for i in range(rows):
                noise[k * rows + i] = scale * (scores[k * rows + i] - means[i])
            for m in range(k + 1, size):
                add_scaled(noise + k * rows, -scale * self.root[k * size + m], noise + m * rows,
                           rows)

    cdef void place_roughly(self, const double* noise, float* scores) noexcept nogil:
        cdef Py_ssize_t i, k, m, size = self.factors, rows = self.rows, step = self.step
        cdef float* rounded = self.noise
        for k in range(size - 1, -1, -1):
            for i in range(rows):
                rounded[k * step + i] = <float>noise[k * rows + i]
            for m in range(k, size):
                self.multiples[m] = <float>self.root[k * size + m]
            combine(scores + k * step, self.means + k * step, rounded + k * step, step,
                    self.multiples + k, size - k, rows)

    cdef void pass_back(self, Loadings loadings, float* by_scores, double* by_noise) noexcept nogil:
        """Turn slopes by the rough scores into those by the noise and, added, the `loadings`."""
        cdef Py_ssize_t i, j, k, m, size = self.factors, rows = self.rows, step = self.step
        cdef double* by_precision = self.by_precision  # times -2
        cdef double* pulled
        cdef double* by_row
        cdef const double* row
        cdef double against, by_weight
        self.sum_over_rows(loadings, by_scores)
        for k in range(size):
            for i in range(rows):
                by_noise[k * rows + i] = by_scores[k * step + i]
        # The path through C (Murray 2016): inverse(C') products inverse(C).
        for k in range(size):
            for m in range(size):
                self.by_gains[self.variables * size + m] = dot(
                    self.products + m * size, self.root + k * size, size)
            for m in range(size):
                by_precision[k * size + m] = dot(
                    self.by_gains + self.variables * size, self.root + m * size, size)
        for j in range(self.variables):
            pulled = self.by_gains + j * size
            for k in range(size):
                for m in range(size):
                    by_precision[k * size + m] += (pulled[k] * self.gains[j * size + m]
                                                   + pulled[m] * self.gains[j * size + k])
        for j in range(self.variables):
            row, by_row = loadings.scaled + j * (size + 1) + 1, loadings.by_scaled + j * (size + 1)
            pulled, by_weight = self.by_gains + j * size, 0
            by_row[0] -= dot(self.gains + j * size, self.totals, size)
            for k in range(size):
                against = dot(by_precision + k * size, row, size)
                by_row[1 + k] += self.weights[j] * (pulled[k] - against)
                by_weight += row[k] * (pulled[k] - 0.5 * against)
            loadings.by_log_variances[j] -= by_weight * self.weights[j] ** 2 * loadings.variances[j]

    cdef void sum_over_rows(self, Loadings loadings, float* by_scores) noexcept nogil:
        """Set `by_gains` to the slopes by L'W, `by_scores` to those by the noise, and `products`.

        That is symmetric, with noise_k @ by_noise_m below the diagonal, and on it the rows too.
        """
        cdef Py_ssize_t j, k, m, size = self.factors, step = self.step
        cdef double* sums = self.by_gains + self.variables * size
        cdef float* own
        cdef float scale
        for k in range(size):
            self.totals[k] = dot(by_scores + k * step, self.ones, step)
        for j in range(self.variables):
            for k in range(size):
                sums[k] = (dot(by_scores + k * step, self.standins + j * step, step)
                           - self.totals[k] * loadings.scaled[j * (size + 1)])
            for k in range(size):
                self.by_gains[j * size + k] = dot(self.covariance + k * size, sums, size)
        for m in range(size - 1, -1, -1):
            own, scale = by_scores + m * step, <float>self.root[m * (size + 1)]
            for j in range(step):
                own[j] *= scale
            for k in range(m):
                add_scaled(own, <float>self.root[k * size + m], by_scores + k * step, step)
            for k in range(m, size):
                self.products[k * size + m] = self.products[m * size + k] = (
                    dot(self.noise + k * step, own, step) + (k == m) * self.rows)
