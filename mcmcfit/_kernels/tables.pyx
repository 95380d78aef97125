"""The exact likelihood of two-by-two tables of which only the margins are seen (Wakefield 2004).

`first` and `second` are the log odds of column 0 in rows 0 and 1, and `gap` is their difference.
The sum over the unseen cell depends on the gap alone. Its log is analytic within pi of the real
line, so polynomials in short pieces follow it to rounding error. Each is fitted when first needed.
"""

cimport cython

from mcmcfit._kernels.vecmath cimport at_least, decay, magnitude, vexp, vlog1p

import numpy as np

cdef enum:
    TERMS = 16
    PIECES = 64  # each 2 wide. Past a gap of that size, one cell has all the mass


@cython.final
cdef class Tables(Hypergeometric):
    def __init__(self, state, /, **margins):
        super().__init__(state, **margins)
        # As (piece, table), so that the pages of most pieces are never touched.
        self.pieces = self.scratch(PIECES * self.count * TERMS)
        self.ready = <unsigned char*>self.scratch(PIECES * self.count // sizeof(double))
        knots = np.polynomial.chebyshev.chebpts1(TERMS)
        self.knots = self.bind(knots, TERMS)
        self.inverse_spans = self.bind(1 / (knots - knots[:, None] + np.eye(TERMS)), TERMS * TERMS)

    cdef void tabulate(self, Py_ssize_t t, Py_ssize_t piece) noexcept nogil:
        """Divided differences, then coefficients of powers (Bjorck and Pereyra 1970)."""
        cdef double* terms = self.pieces + (piece * self.count + t) * TERMS
        cdef Py_ssize_t i, k
        for k in range(TERMS):
            terms[k] = 2 * piece + 1 - <double>PIECES + self.knots[k]
        self.log_sums(t, terms, TERMS)
        for k in range(1, TERMS):
            for i in range(TERMS - 1, k - 1, -1):
                terms[i] = (terms[i] - terms[i - 1]) * self.inverse_spans[(i - k) * TERMS + i]
        for k in range(TERMS - 2, -1, -1):
            for i in range(k, TERMS - 1):
                terms[i] -= self.knots[k] * terms[i + 1]
        self.ready[piece * self.count + t] = True

    cdef double log_likelihood(self, Py_ssize_t t, double first, double second) noexcept nogil:
        return (log_sum(self, t, first - second) + self.c0[t] * second
                - self.r0[t] * softplus(first) - self.r1[t] * softplus(second))

    cdef void weigh(self, const double* first, const double* second, double* out) noexcept nogil:
        """Each table's log likelihood."""
        cdef Py_ssize_t t, count = self.count
        cdef const double* r0 = self.r0
        cdef const double* r1 = self.r1
        cdef const double* c0 = self.c0
        for t in range(count):
            out[t] = log_sum(self, t, first[t] - second[t])
        for t in range(count):
            out[t] += c0[t] * second[t] - r0[t] * softplus(first[t]) - r1[t] * softplus(second[t])

    cdef void slopes(self, const double* first, const double* second, double* first_out,
                     double* second_out) noexcept nogil:
        cdef Py_ssize_t t, count = self.count
        cdef const double* r0 = self.r0
        cdef const double* r1 = self.r1
        cdef const double* c0 = self.c0
        for t in range(count):
            first_out[t] = mean_cell(self, t, first[t] - second[t])
        for t in range(count):
            second_out[t] = c0[t] - first_out[t] - r1[t] / (1 + vexp(-second[t]))
        for t in range(count):
            first_out[t] -= r0[t] / (1 + vexp(-first[t]))

    def log_likelihoods(self, first, second):
        """Of each table."""
        return np.array([self.log_likelihood(t, first[t], second[t]) for t in range(self.count)])


cdef inline double softplus(double x) noexcept nogil:
    return at_least(x, 0.0) + vlog1p(decay(magnitude(x)))


cdef inline const double* polynomial(Tables tables, Py_ssize_t t, double gap,
                                     double* x) noexcept nogil:
    """The coefficients for a gap within range, and its place `x` from -1 to 1 in their piece."""
    cdef Py_ssize_t piece = <Py_ssize_t>(0.5 * (gap + <double>PIECES))
    if not tables.ready[piece * tables.count + t]:
        tables.tabulate(t, piece)
    x[0] = gap - (2 * piece + 1 - PIECES)
    return tables.pieces + (piece * tables.count + t) * TERMS


cdef inline double log_sum(Tables tables, Py_ssize_t t, double gap) noexcept nogil:
    cdef double x, edge
    cdef double[4] sums
    cdef Py_ssize_t k
    if not magnitude(gap) < PIECES - 1:
        edge = PIECES - 1 if gap > 0 else 1 - PIECES
        x = edge
        tables.log_sums(t, &x, 1)
        return x + (gap - edge) * extreme_cell(tables, t, gap)
    cdef const double* terms = polynomial(tables, t, gap, &x)
    cdef double x2 = x * x, x4 = x2 * x2
    for k in range(4):
        sums[k] = terms[k] + x4 * (terms[4 + k] + x4 * (terms[8 + k] + x4 * terms[12 + k]))
    return (sums[0] + x * sums[1]) + x2 * (sums[2] + x * sums[3])


cdef inline double mean_cell(Tables tables, Py_ssize_t t, double gap) noexcept nogil:
    """The slope of `log_sum`."""
    cdef double x, odd = 0
    cdef Py_ssize_t k
    if not magnitude(gap) < PIECES - 1:
        return extreme_cell(tables, t, gap)
    cdef const double* terms = polynomial(tables, t, gap, &x)
    cdef double even = (TERMS - 1) * terms[TERMS - 1]
    for k in range(TERMS // 2 - 1, 0, -1):
        even = even * (x * x) + (2 * k - 1) * terms[2 * k - 1]
        odd = odd * (x * x) + 2 * k * terms[2 * k]
    return even + x * odd


cdef inline double extreme_cell(Tables tables, Py_ssize_t t, double gap) noexcept nogil:
    return min(tables.r0[t], tables.c0[t]) if gap > 0 else max(tables.c0[t] - tables.r1[t], 0.0)
