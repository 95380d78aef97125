"""The multinomial logit likelihood."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

from mcmcfit._kernels.linalg cimport LANES, add_scaled, combine, dot, padded, sum_of_logs
from mcmcfit._kernels.rows cimport Ball, RowLikelihood, cube
from mcmcfit._kernels.target cimport BATCH
from mcmcfit._kernels.vecmath cimport at_least, exp_in_range, real, vexp, vlog

import numpy as np

# With more alternatives than this, their pairs are too many for subsampling to pay.
cdef Py_ssize_t MOST_BOUNDED = 16


@cython.final
cdef class Multinomial(RowLikelihood):
    """chosen @ point, less the weighted sum over rows of log sum exp(eta) over alternatives.

    The panels' columns are `terms` common ones, then for each of the `others` its `variables` and
    its offset. Their own offset is the baseline's eta, which is 0. An offset is hugely negative
    where its alternative is not available. mixing @ point has the variables' coefficients, then
    each alternative's for the terms.
    """

    cdef Py_ssize_t common, variables, others
    cdef const double* mixing
    cdef const double* mixing_transposed
    cdef const double* chosen
    cdef double* zeros
    cdef double* inner
    cdef double* by_inner
    cdef double* work
    cdef float* float_inner
    cdef float* float_work

    def __init__(self, state, /, *, panels, shift, basis, mixing, chosen, Py_ssize_t terms,
                 Py_ssize_t others):
        self.panels = panels.build(state)
        self.locate(shift, basis, 0)
        self.common, self.others, self.variables = terms, others, self.dim - terms * others
        if self.variables < 0 or self.panels.columns != terms + others * (self.variables + 1):
            raise ValueError("the panels do not fit the alternatives")
        self.mixing = self.bind(mixing, self.dim * self.dim)
        self.mixing_transposed = self.bind(mixing.T, self.dim * self.dim)
        self.chosen = self.bind(chosen, self.dim)
        self.zeros, self.by_inner = self.scratch(self.dim), self.scratch(self.dim)
        self.inner, self.float_inner = self.scratch(BATCH * self.dim), self.scratch_floats(self.dim)
        self.work = self.scratch((others + 2) * self.panels.height)
        self.float_work = self.scratch_floats((others + 2) * self.panels.height)
        self.swing_count = others * (others + 1) // 2 if others < MOST_BOUNDED else 0

    @property
    def plain_predictor(self):
        return False

    cdef void unfold(self, const double* step, double* out) noexcept nogil:
        combine(out, self.zeros, self.mixing_transposed, self.dim, step, self.dim, self.dim)

    cdef double rest(self, const double* point) noexcept nogil:
        return dot(<double*>self.chosen, <double*>point, self.dim)

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        add_scaled(out, 1.0, self.chosen, self.dim)

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, rows, start = 0
        for b in range(count):
            self.unfold(points + b * self.dim, self.inner + b * self.dim)
            out[b] = self.rest(points + b * self.dim)
        while start < self.panels.rows:
            rows = min(self.panels.height, self.panels.rows - start)
            for b in range(count):
                out[b] -= self.log_sums(start, rows, self.inner + b * self.dim)
            start += self.panels.height
        return 0

    cdef double log_sums(self, Py_ssize_t start, Py_ssize_t rows, double* inner) noexcept nogil:
        cdef Py_ssize_t i, whole = padded(rows, LANES)
        cdef double* top = self.work + self.others * self.panels.height
        cdef double* total = top + self.panels.height
        cdef double* weight = <double*>self.panels.weight + start
        cdef double* panel = <double*>self.panels.design + start * self.panels.columns
        cdef double* baseline = <double*>self.panels.offset + start
        cdef double tops = 0
        if not self.sum_directly(total, panel, baseline, inner, whole):
            exponentiate(self, self.work, panel, baseline, inner, whole)
            tops = dot(top, weight, whole)
        if start + rows <= self.panels.plain:
            return tops + sum_of_logs(total, rows)
        for i in range(whole):
            total[i] = vlog(total[i])
        return tops + dot(total, weight, whole)

    cdef bint sum_directly(self, double* total, double* panel, double* baseline, double* inner,
                           Py_ssize_t count) noexcept nogil:
        """Each row's sum of exp(eta); false if some sum is too large or small to be used so."""
        cdef Py_ssize_t i, j, wild = 0
        cdef double* eta = self.work
        predict_one(self, eta, 0, panel, inner, count)
        for i in range(count):
            total[i] = vexp(eta[i]) + (1.0 if baseline[i] == 0 else 0.0)
        for j in range(1, self.others):
            predict_one(self, eta, j, panel, inner, count)
            for i in range(count):
                total[i] += vexp(eta[i])
        for i in range(count):
            wild |= (total[i] < 1e-9) | (total[i] > 1e9)
        return not wild

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        self.unfold(point, self.inner)
        expect(self, self.work, <double*>self.panels.design, <double*>self.panels.offset,
               <double*>self.panels.weight, self.inner, out)
        return 0

    cdef int force(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t j
        if self.panels.float_design == NULL:
            with gil:
                self.panels.make_floats()
        self.unfold(point, self.inner)
        for j in range(self.dim):
            self.float_inner[j] = <float>self.inner[j]
        expect(self, self.float_work, <float*>self.panels.float_design,
               <float*>self.panels.float_offset, <float*>self.panels.float_weight,
               self.float_inner, out)
        return 0

    cdef double row_term(self, Py_ssize_t row, const double* point) noexcept nogil:
        cdef double* top = self.work + self.others * self.panels.height
        self.unfold(point, self.inner)
        exponentiate(self, self.work, self.panels.at(row), <double*>self.panels.offset + row,
                     self.inner, 1)
        return -top[0] - vlog(top[self.panels.height])

    cdef void swings(self, double* out, Py_ssize_t start, Py_ssize_t count,
                     const double* unfolded) noexcept nogil:
        """Of each alternative's eta against the baseline's, then against each other's."""
        cdef Py_ssize_t i, j, m, height = self.panels.height
        cdef const double* panel = self.panels.at(start)
        cdef double* pair = out + self.others * count
        cdef double* eta
        memset(out, 0, self.others * count * sizeof(double))
        for j in range(self.others):
            eta = out + j * count
            combine(eta, eta, panel, height, unfolded + self.variables + j * self.common,
                    self.common, count)
            combine(eta, eta, panel + (self.common + j * (self.variables + 1)) * height, height,
                    unfolded, self.variables, count)
            for m in range(j):
                for i in range(count):
                    pair[i] = eta[i] - out[m * count + i]
                pair += count

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        # It is the third central moment of the etas' swings: at most their range^3 / (6 sqrt 3).
        cdef Py_ssize_t i
        for i in range(self.panels.height):
            out[i] = 0.0963 * cube(span[i])

    def rows_hessian(self, const double[::1] point):
        """Less the summed covariance of a row's columns, over the alternatives by their chances."""
        cdef Py_ssize_t first, height = self.panels.height, others = self.others
        cdef Py_ssize_t terms = self.common, variables = self.variables
        design, _, weights, _ = self.panels.arrays
        work = np.asarray(<double[:others + 2, :height]>self.work)
        means, own = np.empty((self.dim, height)), np.empty((others, variables + terms, height))
        products, squares = np.zeros((self.dim, self.dim)), 0
        self.unfold(&point[0], self.inner)
        for first, panel in zip(range(0, self.panels.rows, height), design):
            exponentiate(self, self.work, self.panels.at(first),
                         <double*>self.panels.offset + first, self.inner, height)
            roots = np.sqrt(work[:others] / work[others + 1])[:, None]
            own[:, :variables] = panel[terms:].reshape(others, -1, height)[:, :variables]
            own[:, variables:] = panel[:terms]
            own *= roots * np.sqrt(weights[first:first + height])
            squares += own @ own.mT
            own *= roots
            means[:variables] = own[:, :variables].sum(0)
            means[variables:] = own[:, variables:].reshape(-1, height)
            products += means @ means.T
            PyErr_CheckSignals()
        for j, square in enumerate(squares):
            places = np.r_[:variables, variables + j * terms:variables + (j + 1) * terms]
            products[np.ix_(places, places)] -= square
        mixing = np.asarray(<double[:self.dim, :self.dim]><double*>self.mixing)
        return mixing.T @ products @ mixing


cdef inline real share(real eta, real top) noexcept nogil:
    """exp(eta - top), levelling off where it no longer counts beside 1."""
    return exp_in_range(at_least(eta - top, <real>-45))


cdef inline void predict_one(Multinomial model, real* eta, Py_ssize_t j, real* panel, real* inner,
                             Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t terms = model.common, variables = model.variables, height = model.panels.height
    cdef real* own = panel + (terms + j * (variables + 1)) * height
    combine(eta, own + variables * height, panel, height, inner + variables + j * terms, terms,
            count)
    combine(eta, eta, own, height, inner, variables, count)


cdef inline void exponentiate(Multinomial model, real* work, real* panel, real* baseline,
                              real* inner, Py_ssize_t count) noexcept nogil:
    """Fill `work` with each other alternative's exp(eta - top), then top, then the rows' totals."""
    cdef Py_ssize_t i, j, height = model.panels.height
    cdef real* top = work + model.others * height
    cdef real* total = top + height
    cdef real* eta
    cdef real* best = baseline
    for j in range(model.others):
        eta = work + j * height
        predict_one(model, eta, j, panel, inner, count)
        for i in range(count):
            top[i] = at_least(eta[i], best[i])
        best = top
    for i in range(count):
        total[i] = share(baseline[i], top[i])
    for j in range(model.others):
        eta = work + j * height
        for i in range(count):
            eta[i] = share(eta[i], top[i])
            total[i] += eta[i]


cdef inline void expect(Multinomial model, real* work, real* design, real* baseline, real* weight,
                        real* inner, double* out) noexcept nogil:
    """The gradient: `chosen` less its expectation."""
    cdef Py_ssize_t i, j, m, whole, start = 0, height = model.panels.height
    cdef Py_ssize_t terms = model.common, variables = model.variables
    cdef real* total = work + (model.others + 1) * height
    cdef real* panel
    cdef real* own
    cdef real* counts
    cdef double* by_inner = model.by_inner
    memset(by_inner, 0, model.dim * sizeof(double))
    while start < model.panels.rows:
        whole = padded(min(height, model.panels.rows - start), 2 * LANES)
        panel = design + start * model.panels.columns
        exponentiate(model, work, panel, baseline + start, inner, whole)
        for i in range(whole):
            total[i] = weight[start + i] / total[i]
        for j in range(model.others):
            counts = work + j * height
            for i in range(whole):
                counts[i] *= total[i]
            for m in range(terms):
                by_inner[variables + j * terms + m] -= dot(panel + m * height, counts, whole)
            own = panel + (terms + j * (variables + 1)) * height
            for m in range(variables):
                by_inner[m] -= dot(own + m * height, counts, whole)
        start += height
    combine(out, model.chosen, model.mixing, model.dim, by_inner, model.dim, model.dim)
