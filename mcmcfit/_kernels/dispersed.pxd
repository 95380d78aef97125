from mcmcfit._kernels.rows cimport RowLikelihood

cdef enum:
    LIFT = 8  # gamma functions are raised by this many steps, to where Stirling's series is exact


cdef class Dispersed(RowLikelihood):
    cdef const double* floors
    cdef const double* units
    cdef double extra(self, const double* point, Py_ssize_t j) noexcept nogil


cdef inline double digamma_less_log(double x) noexcept nogil:
    """digamma(x) - log x, for x >= LIFT."""
    cdef double u = 1 / x, v = u * u
    return -0.5 * u - v * (
        1 / 12. - v * (1 / 120. - v * (1 / 252. - v * (1 / 240. - v * (1 / 132.)))))
