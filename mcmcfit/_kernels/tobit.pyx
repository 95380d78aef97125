"""The censored normal likelihood: as it stands, and where it is log-concave (Olsen 1978)."""

cimport cython
from libc.math cimport INFINITY, exp, log

from mcmcfit._kernels.dispersed cimport Dispersed
from mcmcfit._kernels.linalg cimport add_scaled, dot
from mcmcfit._kernels.panels cimport PANEL
from mcmcfit._kernels.probit cimport Probit
from mcmcfit._kernels.vecmath cimport log_phi_slope, phi_exponent, phi_factor, real

import numpy as np


@cython.final
cdef class Tobit(Probit):
    """With h = 1 + point[-1]: sigma = scale / h, coefficients = shift + basis @ point[:-1] / h.

    A censored row is then a probit row. The `observed` others enter only through `triangle`, whose
    product with (point[:-1], h) has their sum of squared standardised residuals.

    A coordinate that the prior determines, not the data, spreads in proportion to h, which makes a
    funnel. `prior_shares` has the prior's share of each one's precision.
    """

    cdef double observed, scale
    cdef const double* triangle
    cdef const double* prior_shares

    def __init__(self, state, /, *, panels, shift, basis, triangle, prior_shares,
                 double observed, double scale):
        super().__init__(state, panels=panels, shift=shift, basis=basis, extras=1)
        self.triangle = self.bind(triangle, self.dim * self.dim)
        self.observed, self.scale = observed, scale
        self.prior_shares = self.bind(prior_shares, self.coefficients)
        self.dilates = np.sum(prior_shares) > 1

    cdef double residual(self, const double* point, Py_ssize_t i) noexcept nogil:
        cdef const double* row = self.triangle + i * self.dim
        return dot(<double*>row + i, <double*>point + i, self.dim - i) + row[self.dim - 1]

    cdef double rest(self, const double* point) noexcept nogil:
        cdef double residual, squares = 0, h = 1 + point[self.dim - 1]
        cdef Py_ssize_t i
        for i in range(self.dim):
            residual = self.residual(point, i)
            squares += residual * residual
        return self.observed * log(h) - 0.5 * squares if h > 0 else -INFINITY

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.dim):
            add_scaled(out, -self.residual(point, i), self.triangle + i * self.dim, self.dim)
        out[self.dim - 1] += self.observed / (1 + point[self.dim - 1])

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t j, size = self.coefficients
        cdef double spread = 1 / (1 + point[size])
        for j in range(size):
            row[j] = self.shift[j] + spread * dot(
                <double*>self.basis + j * size, <double*>point, size)
        row[size] = (self.scale * spread) ** 2

    cdef double log_jacobian(self, const double* point) noexcept nogil:
        return -(self.coefficients + 3) * log(1 + point[self.coefficients])

    cdef double dilate(self, double* point, double log_factor) noexcept nogil:
        cdef Py_ssize_t j, size = self.coefficients
        cdef double log_jacobian = log_factor
        for j in range(size):
            point[j] *= exp(self.prior_shares[j] * log_factor)
            log_jacobian += self.prior_shares[j] * log_factor
        point[size] = (1 + point[size]) * exp(log_factor) - 1
        return log_jacobian

    cdef void pull_back(self, const double* point, const double* slopes,
                        double* out) noexcept nogil:
        cdef Py_ssize_t j, size = self.coefficients
        cdef double spread = 1 / (1 + point[size])
        cdef double shrinkage = size + 3 + 2 * slopes[size] * (self.scale * spread) ** 2
        for j in range(size):
            add_scaled(out, slopes[j] * spread, self.basis + j * size, size)
            shrinkage += slopes[j] * spread * dot(
                <double*>self.basis + j * size, <double*>point, size)
        out[size] -= shrinkage * spread

    def point_of(self, parameters):
        h = self.scale / np.sqrt(parameters[self.coefficients])
        point = h * super().point_of(parameters)
        point[self.coefficients] = h - 1
        return point

    def walls(self):
        # Each copy repels the search for the mode, which keeps it out of the funnel's neck.
        copies = 1 + round(sum([self.prior_shares[j] for j in range(self.coefficients)]))
        return np.tile(np.r_[np.zeros(self.coefficients), 1, 1], (copies, 1))

    def wall_at(self, Py_ssize_t index, double value):
        if index == self.coefficients:
            return np.r_[np.zeros(index), -1, self.scale / np.sqrt(value) - 1]
        wall = super().wall_at(index, value)
        wall[self.coefficients] = wall[self.dim]
        return wall


@cython.final
cdef class Censored(Dispersed):
    """With every row in the panels, so that a factor can be drawn level by level.

    eta is a residual in units of sqrt(units[0]), and the further parameter is sigma2. A row's
    response is 1 if it is observed; otherwise it is a probit row.
    """

    cdef double observed

    def __init__(self, state, /, *, panels, shift, basis, units):
        super().__init__(state, panels=panels, shift=shift, basis=basis, units=units)
        self.observed, self.factored = self.panels.arrays[2] @ self.panels.arrays[3], True

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        cdef Py_ssize_t i
        cdef double z, tail, sharpness = exp(-0.5 * point[self.coefficients])
        for i in range(count):
            z = eta[i] * sharpness
            tail = phi_factor(z)
            factor[i] = 1 if response[i] else tail
            eta[i] = -0.5 * z * z if response[i] else phi_exponent(z)

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        gradient[self.coefficients] += weighted_slopes(
            eta, <double*>response, <double*>weight, count, exp(-0.5 * point[self.coefficients]))

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        gradient[self.coefficients] += weighted_slopes(
            eta, <float*>response, <float*>weight, count, exp(-0.5 * point[self.coefficients]))

    cdef double rest(self, const double* point) noexcept nogil:
        return -0.5 * self.observed * point[self.coefficients]

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        out[self.coefficients] -= 0.5 * self.observed


cdef inline double weighted_slopes(real* eta, real* response, real* weight, Py_ssize_t count,
                                   double sharpness) noexcept nogil:
    """Overwrite eta with its slopes, and return the slope for log sigma2."""
    cdef Py_ssize_t i
    cdef real[PANEL] residuals
    cdef real z, mills, scale = <real>sharpness
    for i in range(count):
        residuals[i] = eta[i]
        z = eta[i] * scale
        mills = log_phi_slope(z)
        eta[i] = weight[i] * scale * (-z if response[i] else mills)
    return -0.5 * dot(&residuals[0], eta, count)
