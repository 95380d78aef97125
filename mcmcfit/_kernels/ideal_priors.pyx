"""Normal priors of ideal points and items, and the parameters that some of them have."""

cimport cython
from libc.math cimport exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from mcmcfit._kernels.linalg cimport LANES, combine, dot, fold
from mcmcfit._kernels.variates cimport gamma, normal

import numpy as np


cdef class Population(Part):
    """A normal with a tridiagonal precision: `link[i]` is its entry for values i and i + 1.

    A subclass has `width` parameters of its own, from which it sets these arrays. Among them is
    a variance for each unit of values, from `edges[unit]` up to `edges[unit + 1]`.
    """

    def __init__(self, state, /, *, mean, precision, link=None):
        self.size = len(mean)
        self.linked = link is not None and np.any(link)
        self.mean = <double*>self.bind(mean, self.size)
        self.precision = <double*>self.bind(precision, self.size)
        if self.linked:
            self.link = <double*>self.bind(link, self.size)

    cdef void force(self, const double* values, double* out, Py_ssize_t start,
                    Py_ssize_t stop) noexcept nogil:
        """The gradient for a stretch of values that no link ties to the rest."""
        cdef const double* mean = self.mean
        cdef const double* precision = self.precision
        cdef const double* link = self.link
        cdef Py_ssize_t i
        for i in range(start, stop):
            out[i] = precision[i] * (mean[i] - values[i])
        if self.linked:
            for i in range(start + 1, stop):
                out[i] += link[i - 1] * (mean[i - 1] - values[i - 1])
            for i in range(start + 1, stop):
                out[i - 1] += link[i - 1] * (mean[i] - values[i])

    cdef double log_density(self, const double* values, Py_ssize_t start,
                            Py_ssize_t stop) noexcept nogil:
        """Of such a stretch, given the population's own parameters."""
        cdef const double* mean = self.mean + start
        cdef Py_ssize_t count = stop - start
        values += start
        cdef double total = -0.5 * cross_sum(values, mean, self.precision + start, 0, count)
        if self.linked and count:
            total -= cross_sum(values, mean, self.link + start, 1, count - 1)
        return total

    cdef double log_density_following(self, const double* values, double scale,
                                      double shift) noexcept nogil:
        """The joint log density if the parameters were to `follow`, with that map's Jacobian."""
        return self.log_density(values, 0, self.size)

    cdef void follow(self, double scale, double shift) noexcept nogil:
        """Carry the parameters along, as every value is multiplied by `scale` and shifted."""

    cdef double stretch(self, Py_ssize_t unit, const double* values, double* trial,
                        double size) noexcept nogil:
        """Put in `trial` a unit's values, spread exp(size) times as far about their centre.

        Return the gain in the joint log density if it were to `widen` alike, with the Jacobian.
        """
        return 0

    cdef void widen(self, Py_ssize_t unit, double size) noexcept nogil:
        """Multiply a unit's standard deviation by exp(size)."""

    cdef void draw(self, const double* values, bitgen_t* rng) noexcept nogil:
        """Draw the parameters given the values."""

    cdef void record(self, double* row, double sign) noexcept nogil:
        """Write the parameters, for values that are reported multiplied by `sign`."""


@cython.final
cdef class RegressionPopulation(Population):
    """Values ~ N(z @ columns, sigma2), with sigma2 ~ IG(c0 / 2, d0 / 2).

    The `columns` are orthogonal, and z has the log prior `slopes @ z - stiffness @ z^2 / 2`.
    Coefficients are z @ `basis`. `level @ columns` is 1 throughout, or `level` is zero.
    """

    cdef Py_ssize_t terms
    cdef double c0, d0
    cdef bint has_level
    cdef const double* columns
    cdef const double* squares
    cdef const double* stiffness
    cdef const double* slopes
    cdef const double* basis
    cdef const double* level
    cdef double* z
    cdef double* sigma2
    cdef double* residual

    def __init__(self, state, /, *, columns, stiffness, slopes, basis, level, double c0, double d0):
        self.terms = len(columns)
        self.size = columns.shape[1]
        self.width, self.c0, self.d0, self.has_level = self.terms + 1, c0, d0, np.any(level)
        self.columns = self.bind(columns, self.terms * self.size)
        self.squares = self.bind(np.einsum("ij,ij->i", columns, columns), self.terms)
        self.stiffness = self.bind(stiffness, self.terms)
        self.slopes = self.bind(slopes, self.terms)
        self.basis = self.bind(basis, self.terms * self.terms)
        self.level, self.edges = self.bind(level, self.terms), self.bind_ints([0, self.size], 2)
        self.z, self.sigma2 = self.carried("coefficients", self.terms), self.carried("sigma2", 1)
        self.mean, self.precision = self.scratch(self.size), self.scratch(self.size)
        self.residual = self.scratch(self.size)
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double precision = 1 / self.sigma2[0]
        memset(self.mean, 0, self.size * sizeof(double))
        combine(self.mean, self.mean, self.columns, self.size, self.z, self.terms, self.size)
        for i in range(self.size):
            self.precision[i] = precision

    cdef double misfit(self, const double* values, double scale, double shift) noexcept nogil:
        cdef double* residual = self.residual
        cdef const double* mean = self.mean
        cdef Py_ssize_t i
        for i in range(self.size):
            residual[i] = values[i] - (scale * mean[i] + shift)
        return dot(residual, residual, self.size)

    cdef double log_density_following(self, const double* values, double scale,
                                      double shift) noexcept nogil:
        cdef double z, total = (self.terms - self.size - self.c0) * log(fabs(scale))
        cdef Py_ssize_t k
        for k in range(self.terms):
            z = scale * self.z[k] + shift * self.level[k]
            total += z * (self.slopes[k] - 0.5 * self.stiffness[k] * z)
        return total - 0.5 * (self.d0 + self.misfit(values, scale, shift * self.has_level)) / (
            scale * scale * self.sigma2[0])

    cdef void follow(self, double scale, double shift) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.terms):
            self.z[k] = scale * self.z[k] + shift * self.level[k]
        self.sigma2[0] *= scale * scale
        self.refresh()

    cdef double stretch(self, Py_ssize_t unit, const double* values, double* trial,
                        double size) noexcept nogil:
        cdef double factor = exp(size)
        cdef Py_ssize_t i
        for i in range(self.size):
            trial[i] = self.mean[i] + factor * (values[i] - self.mean[i])
        return variance_gain(self.sigma2[0], size, self.c0, self.d0)

    cdef void widen(self, Py_ssize_t unit, double size) noexcept nogil:
        self.sigma2[0] *= exp(2 * size)
        self.refresh()

    cdef void draw(self, const double* values, bitgen_t* rng) noexcept nogil:
        cdef double precision, pull
        cdef Py_ssize_t k
        for k in range(self.terms):
            precision = self.squares[k] / self.sigma2[0] + self.stiffness[k]
            pull = dot(self.columns + k * self.size, values, self.size) / self.sigma2[0]
            self.z[k] = (pull + self.slopes[k]) / precision + normal(rng) / sqrt(precision)
        self.refresh()
        self.sigma2[0] = 0.5 * (self.d0 + self.misfit(values, 1, 0)) / gamma(
            rng, 0.5 * (self.c0 + self.size))
        self.refresh()

    cdef void record(self, double* row, double sign) noexcept nogil:
        cdef Py_ssize_t k
        memset(row, 0, self.terms * sizeof(double))
        combine(row, row, self.basis, self.terms, self.z, self.terms, self.terms)
        for k in range(self.terms):
            row[k] *= sign
        row[self.terms] = self.sigma2[0]


@cython.final
cdef class WalkPopulation(Population):
    """Random walks laid end to end, walk j from value `edges[j]` up to `edges[j + 1]`.

    A walk begins one unit of time early at N(mean, origin_variance[j]), and the step to value i has
    variance tau2[j] * gaps[i]. If c0[j] > 0, tau2[j] ~ IG(c0[j] / 2, d0[j] / 2); else it is fixed.
    """

    cdef const double* gaps
    cdef const double* origin_variance
    cdef const double* c0
    cdef const double* d0
    cdef double* tau2

    def __init__(self, state, /, *, edges, gaps, mean, origin_variance, c0, d0):
        self.size = len(mean)
        self.width, self.linked = len(c0), True
        self.edges = self.bind_ints(edges, self.width + 1)
        self.gaps, self.mean = self.bind(gaps, self.size), <double*>self.bind(mean, self.size)
        self.origin_variance = self.bind(origin_variance, self.width)
        self.c0, self.d0 = self.bind(c0, self.width), self.bind(d0, self.width)
        self.tau2 = self.carried("tau2", self.width)
        self.precision, self.link = self.scratch(self.size), self.scratch(self.size)
        for j in range(self.width):
            self.refresh(j)

    cdef void refresh(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i, first = self.edges[j]
        self.precision[first] = 1 / (self.origin_variance[j] + self.tau2[j])
        for i in range(first + 1, self.edges[j + 1]):
            self.precision[i] = 1 / (self.tau2[j] * self.gaps[i])
            self.precision[i - 1] += self.precision[i]
            self.link[i - 1] = -self.precision[i]

    cdef double stretch(self, Py_ssize_t unit, const double* values, double* trial,
                        double size) noexcept nogil:
        cdef Py_ssize_t i, first = self.edges[unit], stop = self.edges[unit + 1]
        cdef double centre = 0, factor = exp(size), tau2 = self.tau2[unit]
        cdef double before = self.origin_variance[unit] + tau2
        cdef double after = self.origin_variance[unit] + factor * factor * tau2
        for i in range(first, stop):
            centre += values[i] / (stop - first)
        for i in range(first, stop):
            trial[i] = centre + factor * (values[i] - centre)
        return variance_gain(tau2, size, self.c0[unit], self.d0[unit]) + 0.5 * (
            (values[first] - self.mean[first]) ** 2 / before
            - (trial[first] - self.mean[first]) ** 2 / after + log(before / after))

    cdef void widen(self, Py_ssize_t unit, double size) noexcept nogil:
        self.tau2[unit] *= exp(2 * size)
        self.refresh(unit)

    cdef void draw(self, const double* values, bitgen_t* rng) noexcept nogil:
        cdef Py_ssize_t i, j, first, stop
        cdef double share, step, squares
        for j in range(self.width):
            if self.c0[j] > 0:
                first, stop = self.edges[j], self.edges[j + 1]
                # Drawing the step from the origin makes tau2 conjugate.
                share = self.tau2[j] / (self.origin_variance[j] + self.tau2[j])
                step = (share * (values[first] - self.mean[first])
                        + sqrt(share * self.origin_variance[j]) * normal(rng))
                squares = self.d0[j] + step * step
                for i in range(first + 1, stop):
                    squares += (values[i] - values[i - 1]) ** 2 / self.gaps[i]
                self.tau2[j] = 0.5 * squares / gamma(rng, 0.5 * (self.c0[j] + stop - first))
                self.refresh(j)

    cdef void record(self, double* row, double sign) noexcept nogil:
        memcpy(row, self.tau2, self.width * sizeof(double))


cdef inline double variance_gain(double variance, double size, double c0, double d0) noexcept nogil:
    """The change in the IG(c0 / 2, d0 / 2) density of a log variance that rises by 2 * size."""
    return -c0 * size - 0.5 * d0 / variance * (exp(-2 * size) - 1)


cdef inline double cross_sum(const double* values, const double* mean, const double* weights,
                             Py_ssize_t lag, Py_ssize_t count) noexcept nogil:
    """The weighted sum of each residual times the one `lag` places on."""
    cdef double[2 * LANES] lanes
    cdef double total = 0
    cdef Py_ssize_t i, done = 0
    for i in range(2 * LANES):
        lanes[i] = 0
    while done + 2 * LANES <= count:
        for i in range(2 * LANES):
            lanes[i] += weights[done + i] * (values[done + i] - mean[done + i]) * (
                values[done + i + lag] - mean[done + i + lag])
        done += 2 * LANES
    for i in range(done, count):
        total += weights[i] * (values[i] - mean[i]) * (values[i + lag] - mean[i + lag])
    return total + fold(&lanes[0]) + fold(&lanes[LANES])
