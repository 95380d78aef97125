"""The negative binomial likelihood."""

cimport cython
from libc.math cimport exp, log, log1p, sqrt

from mcmcfit._kernels.dispersed cimport LIFT, Dispersed, digamma_less_log
from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.panels cimport PANEL
from mcmcfit._kernels.rows cimport Ball
from mcmcfit._kernels.vecmath cimport at_least, at_most, decay, magnitude, real, vexp, vlog, vlog1p

import numpy as np


@cython.final
cdef class NegativeBinomial(Dispersed):
    """Each row's response is a count with mean mu = exp(eta) and variance mu + mu^2 / rho.

    The gamma functions are summed over the distinct counts, `values`, with their `frequencies`.
    Both they and the rows' terms are written to keep their digits as rho grows without bound.
    """

    cdef Py_ssize_t distinct
    cdef const double* values
    cdef const double* frequencies
    cdef double* by_value
    cdef double total, most_rough_rho

    def __init__(self, state, /, *, panels, shift, basis, values, frequencies, double rho):
        super().__init__(state, panels=panels, shift=shift, basis=basis, units=np.array([rho]))
        self.distinct, self.total, self.swing_count = len(values), values @ frequencies, 1
        self.values = self.bind(values, self.distinct)
        self.frequencies = self.bind(frequencies, self.distinct)
        self.by_value = self.scratch(self.distinct)
        # The slope for rho is a small difference of sums of size min(rho, count) a row.
        limit = 3000 / sqrt(frequencies.sum())
        self.most_rough_rho = limit if values.max() > limit else 1e12

    cdef double rho(self, const double* point) noexcept nogil:
        """Levelling off where the counts are as good as Poisson."""
        return at_most(self.extra(point, 0), 1e25)

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        cdef Py_ssize_t i
        cdef double excess, rho = self.rho(point), log_rho = log(rho)
        for i in range(count):
            excess = eta[i] - log_rho
            eta[i] = response[i] * excess - (response[i] + rho) * (
                at_least(excess, 0.0) + vlog1p(decay(magnitude(excess))))

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        gradient[self.coefficients] += weighted_slopes(
            eta, <double*>response, <double*>weight, count, self.rho(point))

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        gradient[self.coefficients] += weighted_slopes(
            eta, <float*>response, <float*>weight, count, self.rho(point))

    cdef int force(self, const double* point, double* out) except -1 nogil:
        if self.rho(point) > self.most_rough_rho:
            return self.gradient(point, out)
        return Dispersed.force(self, point, out)

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        # A term is y e - (y + rho) softplus(e), with e = eta - log rho; this is Leibniz's rule.
        cdef Py_ssize_t i, count = self.panels.height
        cdef const double* y = self.panels.response + start
        cdef double a, excess, tail, highest, b = ball.spreads[self.coefficients]
        cdef double level = log(self.rho(ball.centre)), rho = exp(level + ball.radius * b)
        self.predict(out, start, count, ball.centre)
        for i in range(count):
            a, excess = span[i] + b, out[i] - level
            tail, highest = vexp(ball.radius * a - magnitude(excess)), excess + ball.radius * a
            out[i] = (y[i] + rho) * at_most(tail, 0.0963) * a * a * a + rho * b * (
                3 * a * a * at_most(tail, 0.25)
                + (3 * a + b) * b * decay(at_least(-highest, 0.0)) + b * b * at_least(highest, 0.0))

    cdef double rest(self, const double* point) noexcept nogil:
        """The sum of log(gamma(count + rho) / gamma(rho))."""
        cdef Py_ssize_t i, j
        cdef double value, steps, rho = self.rho(point), lifted = rho + <double>LIFT
        cdef double each = log1p(<double>LIFT / rho) - 1, base = stirling(lifted)
        cdef double[LIFT] inverses
        cdef const double* values = self.values
        cdef double* by_value = self.by_value
        for j in range(LIFT):
            inverses[j] = 1 / (rho + j)
        for i in range(self.distinct):
            value, steps = values[i], 1
            for j in range(LIFT):
                steps *= 1 + value * inverses[j]
            by_value[i] = ((value + lifted - 0.5) * vlog1p(value / lifted) + value * each
                           + (stirling(value + lifted) - base) - vlog(steps))
        return dot(by_value, <double*>self.frequencies, self.distinct) + self.total * log(rho)

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        """rho (digamma(count + rho) - digamma(rho)), summed."""
        cdef Py_ssize_t i, j
        cdef double value, steps, by_steps, rho = self.rho(point), lifted = rho + <double>LIFT
        cdef double base = digamma_less_log(lifted)
        cdef const double* values = self.values
        cdef double* by_value = self.by_value
        for j in range(LIFT):
            base -= 1 / (rho + j)
        for i in range(self.distinct):
            value, steps, by_steps = values[i] + rho, 1, 0
            for j in range(LIFT):
                by_steps = by_steps * (value + j) + steps
                steps *= value + j
            by_value[i] = vlog1p(values[i] / lifted) + (
                digamma_less_log(values[i] + lifted) - by_steps / steps - base)
        out[self.coefficients] += rho * dot(by_value, <double*>self.frequencies, self.distinct)


cdef inline double stirling(double x) noexcept nogil:
    """log gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2, for x >= LIFT."""
    cdef double u = 1 / x, v = u * u
    return u * (1 / 12. - v * (1 / 360. - v * (1 / 1260. - v * (1 / 1680. - v * (1 / 1188.)))))


cdef inline double weighted_slopes(real* eta, real* response, real* weight, Py_ssize_t count,
                                   double dispersion) noexcept nogil:
    """Overwrite eta with its slopes, and return the slope for log rho."""
    cdef Py_ssize_t i
    cdef real[PANEL] by_rho
    cdef real excess, small, slope, rho = <real>dispersion, level = <real>log(dispersion)
    for i in range(count):
        excess = eta[i] - level
        small = decay(magnitude(excess))
        slope = response[i] - rho * small if excess < 0 else response[i] * small - rho
        slope /= <real>1 + small
        by_rho[i] = -slope - rho * (at_least(excess, <real>0) + vlog1p(small))
        eta[i] = weight[i] * slope
    return dot(&by_rho[0], weight, count)
