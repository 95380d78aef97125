"""The likelihood of a factor model with ordinal variables, whose scores have to be sampled."""

cimport cython

from mcmcfit._kernels.linalg cimport add_scaled, dot
from mcmcfit._kernels.vecmath cimport real, vlog

import numpy as np


@cython.final
cdef class Scores(Part):
    """The density of the `ratings`, the continuous `values` (NaN if missing) and the scores.

    Its coordinates are the (factor, row) noise from which the `guide` makes the scores.
    """

    def __init__(self, state, /, *, guide, ratings, values):
        self.guide, self.ratings = guide.build(state), ratings.build(state)
        self.rows, self.step, self.factors = self.guide.rows, self.guide.step, self.guide.factors
        self.values = self.bind(values, len(values) * self.rows)
        self.float_values = self.bind_floats(values, len(values) * self.rows)
        self.counts = self.bind(np.isfinite(values).sum(1), len(values))
        self.scores = self.scratch(self.factors * self.rows)
        self.float_scores = self.scratch_floats(self.factors * self.step)
        self.pulls = self.scratch_floats(self.factors * self.step)
        self.residuals = self.scratch(self.rows)
        self.float_residuals = self.scratch_floats(self.step)

    cdef double log_density(self, Loadings loadings, const double* noise) noexcept nogil:
        cdef Py_ssize_t j, rows = self.rows
        cdef const double* table = loadings.table
        self.guide.aim(loadings)
        cdef double total = self.guide.place(noise, self.scores)
        total -= 0.5 * dot(self.scores, self.scores, self.factors * rows)
        for j in range(loadings.continuous):
            misfit(self.residuals, self.values + j * rows, table, self.scores, self.factors, rows,
                   rows)
            total -= 0.5 * (dot(self.residuals, self.residuals, rows) / loadings.variances[j]
                            + self.counts[j] * vlog(loadings.variances[j]))
            table += loadings.terms
        return total + self.ratings.log_density(table, loadings.cutpoints, self.scores)

    cdef void force(self, Loadings loadings, const double* noise, double* by_noise) noexcept nogil:
        """Add the float32 gradient to the slopes of the `loadings`, and write that by the noise."""
        cdef Py_ssize_t i, j, k, step = self.step
        cdef const double* table = loadings.table
        cdef double* by_table = loadings.by_table
        cdef float* scores = self.float_scores
        cdef float* pulls = self.pulls
        cdef float* residuals = self.float_residuals
        cdef double inverse
        self.guide.aim(loadings)
        self.guide.place_roughly(noise, scores)
        for i in range(self.factors * step):
            pulls[i] = -scores[i]
        for j in range(loadings.continuous):
            misfit(residuals, self.float_values + j * self.rows, table, scores, self.factors, step,
                   self.rows)
            inverse = 1 / loadings.variances[j]
            loadings.by_log_variances[j] += 0.5 * (
                inverse * dot(residuals, residuals, step) - self.counts[j])
            by_table[0] += inverse * dot(residuals, self.guide.ones, step)
            for k in range(self.factors):
                by_table[1 + k] += inverse * dot(residuals, scores + k * step, step)
                add_scaled(pulls + k * step, <float>(inverse * table[1 + k]), residuals, step)
            table, by_table = table + loadings.terms, by_table + loadings.terms
        self.ratings.force(table, loadings.cutpoints, scores, by_table, loadings.by_cutpoints,
                           pulls)
        self.guide.pass_back(loadings, pulls, by_noise)


cdef inline void misfit(real* out, const real* values, const double* terms, const real* scores,
                        Py_ssize_t factors, Py_ssize_t step, Py_ssize_t rows) noexcept nogil:
    """One continuous variable's residuals, and 0 where it is missing."""
    cdef real intercept = <real>terms[0], loading = <real>terms[1], residual
    cdef Py_ssize_t i, k
    for i in range(rows):
        residual = values[i] - intercept - loading * scores[i]
        out[i] = residual if values[i] == values[i] else <real>0
    for k in range(1, factors):
        loading = <real>terms[1 + k]
        for i in range(rows):
            residual = out[i] - loading * scores[k * step + i]
            out[i] = residual if values[i] == values[i] else <real>0
