from libc.math cimport sqrt

from mcmcfit._kernels.kernel cimport Part


cdef class Hypergeometric(Part):
    cdef Py_ssize_t count, tabulated
    cdef const double* r0
    cdef const double* r1
    cdef const double* c0
    cdef const double* share
    cdef const double* odds
    cdef const double* log_factorials
    cdef void log_sums(self, Py_ssize_t t, double* gaps, Py_ssize_t count) noexcept nogil


cdef inline double second_odds(double share, double odds, double ratio) noexcept nogil:
    """Row 1's odds, given row 0's share of the table, the whole table's odds and the odds ratio."""
    cdef double b = ratio * (share - (1 - share) * odds) + (1 - share) - share * odds
    cdef double root = sqrt(b * b + 4 * ratio * odds)
    return (2 * odds if b > 0 else root - b) / (root + b if b > 0 else 2 * ratio)
