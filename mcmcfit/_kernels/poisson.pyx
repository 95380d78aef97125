"""The Poisson likelihood."""

cimport cython

from mcmcfit._kernels.rows cimport Ball, RowLikelihood, cube
from mcmcfit._kernels.vecmath cimport real, vexp


@cython.final
cdef class Poisson(RowLikelihood):
    """Each row's response is a count with mean exp(eta)."""

    def __cinit__(self, state, /, **arguments):
        self.swing_count = 1

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            eta[i] = response[i] * eta[i] - vexp(eta[i])

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(eta, response, weight, count)

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(eta, response, weight, count)

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        cdef Py_ssize_t i, count = self.panels.height
        self.predict(out, start, count, ball.centre)
        for i in range(count):
            out[i] = cube(span[i]) * vexp(out[i] + ball.radius * span[i])


cdef inline void weighted_slopes(real* eta, const real* response, const real* weight,
                                 Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        eta[i] = weight[i] * (response[i] - vexp(eta[i]))
