"""The probit likelihood."""

from mcmcfit._kernels.rows cimport Ball, cube
from mcmcfit._kernels.vecmath cimport log_phi_slope, phi_exponent, phi_factor, real


cdef class Probit(RowLikelihood):
    """Each row is a success with probability Phi(eta); failures come negated."""

    def __cinit__(self, state, /, **arguments):
        self.factored, self.swing_count = True, 1

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            factor[i] = phi_factor(eta[i])
            eta[i] = phi_exponent(eta[i])

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(eta, weight, count)

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(eta, weight, count)

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        cdef Py_ssize_t i, count = self.panels.height
        self.predict(out, start, count, ball.centre)
        for i in range(count):
            out[i] = cube(span[i]) * log_phi_third(out[i] - ball.radius * span[i])


cdef inline void weighted_slopes(real* eta, const real* weight, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        eta[i] = weight[i] * log_phi_slope(eta[i])
