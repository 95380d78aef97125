"""Gibbs sampling for the normal linear model, on sufficient statistics."""

cimport cython
from libc.math cimport sqrt

from mcmcfit._kernels.kernel cimport Kernel
from mcmcfit._kernels.linalg cimport combine
from mcmcfit._kernels.variates cimport bitgen_t, fill_normal, gamma

cdef enum:
    AHEAD = 32  # the sweeps whose variates are drawn together


@cython.final
cdef class Regress(Kernel):
    """The coefficients are shift + basis @ w, where X'X and the prior precision are both diagonal.

    The sum of squared errors is least_error + sum(information * (w - estimate)^2), and the first
    of w have independent normal priors with mean `prior_mean` and precision `prior_precision`. A
    sweep draws sigma2, with the others integrated out, and then w; under a flat prior the draws are
    therefore independent. `shape` is that of sigma2's conditional, and `least_error` includes d0.
    """

    cdef Py_ssize_t size, held
    cdef double shape, least_error
    cdef const double* shift
    cdef const double* basis_transposed
    cdef const double* information
    cdef const double* estimate
    cdef const double* prior_precision
    cdef const double* prior_mean
    cdef double* position
    cdef const double* flat_spread
    cdef double* normals
    cdef double* gammas
    cdef double* unused

    def __init__(self, state, /, *, shift, basis, information, estimate, prior_precision,
                 prior_mean, double shape, double least_error):
        self.size = size = len(shift)
        self.width = size + 1
        self.shape, self.least_error = shape, least_error
        self.shift, self.basis_transposed = self.bind(shift, size), self.bind(basis.T, size * size)
        self.information, self.estimate = self.bind(information, size), self.bind(estimate, size)
        self.held = held = len(prior_mean)
        self.prior_precision = self.bind(prior_precision, held)
        self.prior_mean = self.bind(prior_mean, held)
        self.flat_spread = self.bind(information[held:] ** -0.5, size - held)
        self.position = self.carried("position", size + 1)
        self.normals = self.carried("normals", AHEAD * size)
        self.gammas, self.unused = self.carried("gammas", AHEAD), self.carried("unused", 1)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t j, size = self.size, held = self.held
        cdef double* w = self.position
        cdef double weight, variance, error = self.least_error
        if not 1 <= self.unused[0] <= AHEAD:
            fill_normal(rng, AHEAD * size, self.normals)
            for j in range(AHEAD):
                self.gammas[j] = gamma(rng, self.shape)
            self.unused[0] = AHEAD
        self.unused[0] -= 1
        cdef const double* noise = self.normals + <Py_ssize_t>self.unused[0] * size
        for j in range(held):
            error += self.information[j] * (w[j] - self.estimate[j]) ** 2
        w[size] = 0.5 * error / self.gammas[<Py_ssize_t>self.unused[0]]
        cdef double sigma = sqrt(w[size]), precision = 1 / w[size]
        for j in range(held):
            weight = self.information[j] * precision
            variance = 1 / (weight + self.prior_precision[j])
            w[j] = sqrt(variance) * noise[j] + variance * (
                weight * self.estimate[j] + self.prior_precision[j] * self.prior_mean[j])
        for j in range(held, size):
            w[j] = self.estimate[j] + sigma * self.flat_spread[j - held] * noise[j]
        return 0

    cdef void record(self, double* row) noexcept nogil:
        combine(row, self.shift, self.basis_transposed, self.size, self.position, self.size,
                self.size)
        row[self.size] = self.position[self.size]
