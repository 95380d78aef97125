"""The logit likelihood."""

cimport cython

from mcmcfit._kernels.rows cimport Ball, RowLikelihood, cube
from mcmcfit._kernels.vecmath cimport at_least, at_most, decay, magnitude, real, vexp


@cython.final
cdef class Logit(RowLikelihood):
    """Each row is a success with probability 1 / (1 + exp(-eta)); failures come negated."""

    def __cinit__(self, state, /, **arguments):
        self.factored, self.swing_count = True, 1

    cdef double power(self, const double* point) noexcept nogil:
        return -1

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            factor[i] = 1 + decay(magnitude(eta[i]))
            eta[i] = at_least(-eta[i], 0.0)

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(eta, weight, count)

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(eta, weight, count)

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        # The derivative is p (1 - p) (2 p - 1): at most 1 / (6 sqrt 3), and at most exp(-|eta|).
        cdef Py_ssize_t i, count = self.panels.height
        self.predict(out, start, count, ball.centre)
        for i in range(count):
            out[i] = at_most(vexp(ball.radius * span[i] - magnitude(out[i])), 0.0963)
            out[i] *= cube(span[i])


cdef inline void weighted_slopes(real* eta, const real* weight, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        eta[i] = weight[i] / (<real>1 + vexp(at_most(eta[i], <real>60)))
