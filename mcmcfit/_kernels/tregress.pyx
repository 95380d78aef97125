"""The Student t likelihood, and the EM steps that find its modes."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, lgamma, log, log1p, sqrt
from libc.string cimport memcpy, memset

from mcmcfit._kernels.dispersed cimport LIFT, Dispersed, digamma_less_log
from mcmcfit._kernels.linalg cimport cholesky, dot, solve_lower, solve_upper
from mcmcfit._kernels.panels cimport PANEL
from mcmcfit._kernels.rows cimport Ball
from mcmcfit._kernels.vecmath cimport at_least, at_most, magnitude, real, vexp, vlog, vlog1p

import numpy as np

# Beyond this the t is as good as normal, and its arithmetic would lose its digits.
cdef double MOST_DF = 1e7


@cython.final
cdef class Student(Dispersed):
    """eta is a residual in units of sqrt(units[0]), and the first further parameter is sigma2.

    The second is the degrees of freedom, unless `df` fixes them.
    """

    cdef double count, fixed_df

    def __init__(self, state, /, *, panels, shift, basis, units, floors, double df=0):
        super().__init__(state, panels=panels, shift=shift, basis=basis, units=units, floors=floors)
        if len(units) != 1 + (df == 0) or self.panels.columns != self.coefficients:
            raise ValueError("the parameters do not fit the likelihood")
        self.count, self.fixed_df, self.factored = self.panels.arrays[2].sum(), df, True
        self.dilates, self.swing_count = self.count < 4 * self.coefficients, 1

    cdef double dilate(self, double* point, double log_factor) noexcept nogil:
        """With few rows to spare, sigma2 ranges widely and the coefficients' spread follows it."""
        cdef Py_ssize_t j
        cdef double factor = exp(log_factor)
        for j in range(self.coefficients):
            point[j] *= factor
        point[self.coefficients] += 2 * log_factor
        return self.coefficients * log_factor

    cdef double df(self, const double* point) noexcept nogil:
        return at_most(self.fixed_df if self.fixed_df else self.extra(point, 1), MOST_DF)

    cdef double narrowness(self, const double* point) noexcept nogil:
        return vexp(-point[self.coefficients]) / self.df(point)

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        """log(1 + eta^2 / df / sigma2)."""
        cdef Py_ssize_t i, large = 0
        cdef double narrowness = self.narrowness(point)
        for i in range(count):
            factor[i] = 1 + narrowness * eta[i] * eta[i]
            large += factor[i] > 1e9
            eta[i] = 0
        for i in range(count if large else 0):  # a product of 32 might overflow
            eta[i], factor[i] = vlog(factor[i]), 1

    cdef double power(self, const double* point) noexcept nogil:
        return -0.5 * (self.df(point) + 1)

    cdef double rest(self, const double* point) noexcept nogil:
        cdef double height = 0, df = self.df(point)
        if not self.fixed_df:
            height = lgamma((df + 1) / 2) - lgamma(df / 2) - 0.5 * log(df)
        return self.count * (height - 0.5 * point[self.coefficients])

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        # A term is `power` times G = log(1 + q^2), where q = eta sqrt(narrowness). G's nth
        # derivative is at most 2 (n - 1)! / Q^n, with Q^2 = 1 + q^2. Relative to themselves, the
        # nth derivatives of sqrt(narrowness) and of `power` are at most b^n and c^n. q1, q2 and q3
        # bound q's derivatives over Q, and p bounds q over Q.
        cdef Py_ssize_t i, count = self.panels.height
        cdef double c = 0 if self.fixed_df else ball.spreads[self.dim - 1]
        cdef double b = (ball.spreads[self.coefficients] + c) / 2, growth = exp(ball.radius * b)
        cdef double power = -self.power(ball.centre) * exp(ball.radius * c)
        cdef double a, p, q1, q2, q3, least, most, unit = sqrt(self.narrowness(ball.centre))
        self.predict(out, start, count, ball.centre)
        for i in range(count):
            least = at_least(magnitude(out[i]) - ball.radius * span[i], 0.0) * unit / growth
            most = (magnitude(out[i]) + ball.radius * span[i]) * unit * growth
            a, p = span[i] * unit * growth / sqrt(1 + least * least), most / sqrt(1 + most * most)
            q1, q2, q3 = a + p * b, (2 * a + p * b) * b, (3 * a + p * b) * b * b
            out[i] = power * (4 * q1 * q1 * q1 + 6 * q1 * q2 + 2 * p * q3 + c * (
                6 * (q1 * q1 + p * q2) + c * (6 * p * q1 + c * vlog1p(most * most))))

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(self, eta, <double*>weight, count, point, gradient)

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(self, eta, <float*>weight, count, point, gradient)

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        cdef Py_ssize_t j
        cdef double slope, df = self.df(point), half = df / 2 + <double>LIFT
        out[self.coefficients] -= 0.5 * self.count
        if not self.fixed_df:
            slope = log1p(0.5 / half) + digamma_less_log(half + 0.5) - digamma_less_log(half)
            for j in range(LIFT):
                slope += 2 / ((df + 2 * j) * (df + 2 * j + 1))
            out[self.dim - 1] += 0.5 * self.count * (slope - 1 / df) * (df - self.floors[1])

    cdef void reweigh(self, double* point, double df, double* sums) noexcept nogil:
        """With EM's weights W: the lower triangle of X'WX, then X'W eta and eta'W eta."""
        cdef Py_ssize_t i, j, m, start = 0, size = self.coefficients, height = self.panels.height
        cdef double precision = vexp(-point[size])
        cdef double[PANEL] shares
        cdef double* eta = self.eta
        cdef double* scaled = self.spare
        cdef double* weight
        cdef double* panel
        memset(sums, 0, (size * size + size + 1) * sizeof(double))
        while start < self.panels.rows:
            panel, weight = self.panels.at(start), <double*>self.panels.weight + start
            self.predict(eta, start, height, point)
            for i in range(height):
                shares[i] = weight[i] * (df + 1) / (df + precision * eta[i] * eta[i])
            for j in range(size + 1):
                for i in range(height):
                    scaled[i] = shares[i] * (panel[j * height + i] if j < size else eta[i])
                for m in range(min(j + 1, size)):
                    sums[j * size + m] += dot(scaled, panel + m * height, height)
            sums[size * size + size] += dot(scaled, eta, height)
            start += height

    def settle(self, start, double df, const double[:, ::1] stiffness, const double[::1] pull,
               double shape, double rate):
        """Run EM from (coordinates, log sigma2) under a normal and an inverse gamma prior.

        Returns the point, and the Cholesky factor of the last weighted regression's precision.
        As in REML, `shape` should be lowered by half the coefficients that the rows determine.
        """
        cdef Py_ssize_t _, i, j, size = self.coefficients
        cdef double precision, distance, change
        result, totals = np.array(start, float), np.empty(size * size + size + 1)
        cdef double[::1] point = result, sums = totals, slope = np.empty(size)
        cdef double* step = &sums[size * size]
        for _ in range(200):
            PyErr_CheckSignals()
            self.reweigh(&point[0], df, &sums[0])
            precision = vexp(-point[size])
            for i in range(size):
                step[i] = pull[i] - precision * step[i] - dot(
                    <double*>&stiffness[i, 0], &point[0], size)
                for j in range(i + 1):
                    sums[i * size + j] = precision * sums[i * size + j] + stiffness[i, j]
            if not cholesky(&sums[0], size):
                return result, None
            memcpy(&slope[0], step, size * sizeof(double))
            solve_lower(&sums[0], step, size)
            solve_upper(&sums[0], step, size)
            change = log((step[size] + 2 * rate) / (self.count + 2 * shape) + 1e-60) - point[size]
            distance = dot(step, &slope[0], size) + 0.5 * self.count * change * change
            for i in range(size):
                point[i] += step[i]
            point[size] += change
            if not distance > 1e-3:
                break
        return result, np.tril(totals[:size * size].reshape(size, size))

    def hessian_at(self, point):
        """With a little of EM's curvature, which unlike the true one is never 0."""
        cdef Py_ssize_t size = self.coefficients
        totals = np.empty(size * size + size + 1)
        cdef double[::1] at = np.array(point, float), sums = totals
        self.reweigh(&at[0], self.df(&at[0]), &sums[0])
        lower = 0.02 * vexp(-at[size]) * totals[:size * size].reshape(size, size)
        hessian = super().hessian_at(point)
        hessian[:size, :size] -= lower + np.tril(lower, -1).T
        return hessian


cdef inline void weighted_slopes(Student model, real* eta, real* weight, Py_ssize_t count,
                                 const double* point, double* gradient) noexcept nogil:
    cdef Py_ssize_t i
    cdef double by_scale, df = model.df(point)
    cdef real[PANEL] squares
    cdef real[PANEL] shares
    cdef real narrowness = <real>model.narrowness(point), pull = <real>-(df + 1) * narrowness
    cdef real inverse
    for i in range(count):
        squares[i] = at_most(narrowness * eta[i] * eta[i], <real>1e30)
        inverse = <real>1 / (<real>1 + squares[i])
        shares[i] = squares[i] * inverse
        eta[i] *= weight[i] * pull * inverse
    by_scale = 0.5 * (df + 1) * dot(&shares[0], weight, count)
    gradient[model.coefficients] += by_scale
    if not model.fixed_df:
        for i in range(count):
            squares[i] = vlog1p(squares[i])
        gradient[model.dim - 1] += (df - model.floors[1]) * (
            by_scale / df - 0.5 * dot(&squares[0], weight, count))
