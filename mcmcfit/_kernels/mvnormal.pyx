"""Data augmentation for a multivariate normal with missing cells (Tanner and Wong 1987)."""

cimport cython
from libc.math cimport sqrt

from mcmcfit._kernels.completion cimport Completion
from mcmcfit._kernels.kernel cimport Kernel
from mcmcfit._kernels.linalg cimport add_scaled, cholesky, dot
from mcmcfit._kernels.variates cimport bitgen_t, normal
from mcmcfit._kernels.wishart cimport inverse_wishart_root, square

from mcmcfit._errors import InputError
from mcmcfit._kernels.completion import SINGULAR


@cython.final
cdef class MultivariateNormal(Kernel):
    """A sweep fills in the data, then draws the covariance and the mean from their posterior.

    The prior is `pseudo`, a scatter added to the data's, and `df` is the posterior's. The data are
    standardised by `centre` and `scale`; a known mean is the centre. A draw is the mean unless it
    is known, the upper triangle of the covariance by rows, then that of the correlations.
    """

    cdef Completion data
    cdef Py_ssize_t size
    cdef bint known_mean
    cdef double df
    cdef const double* pseudo
    cdef const double* centre
    cdef const double* scale
    cdef double* mean
    cdef double* root
    cdef double* scatter
    cdef double* matrix
    cdef double* work

    def __init__(self, state, /, *, data, pseudo, double df, bint known_mean, centre, scale):
        self.data = data.build(state)
        self.size, self.df, self.known_mean = self.data.size, df, known_mean
        self.width = self.size * (self.size + (not known_mean))
        self.pseudo = self.bind(pseudo, (self.size + 1) ** 2)
        self.centre, self.scale = self.bind(centre, self.size), self.bind(scale, self.size)
        self.mean, self.root = self.carried("mean", self.size), self.carried("root", self.size ** 2)
        self.scatter = self.scratch((self.size + 1) ** 2)
        self.matrix, self.work = self.scratch(self.size ** 2), self.scratch(self.size ** 2)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t i, j, size = self.size
        cdef double* totals = self.scatter + size * (size + 1)
        self.data.complete(self.mean, self.root, rng, self.scatter, NULL)
        add_scaled(self.scatter, 1.0, self.pseudo, (size + 1) * (size + 1))
        for i in range(size):
            self.mean[i] = 0 if self.known_mean else totals[i] / totals[size]
            for j in range(i + 1):
                self.matrix[i * size + j] = (self.scatter[i * (size + 1) + j]
                                             - self.mean[i] * totals[j])
        if not cholesky(self.matrix, size):
            with gil:
                raise InputError(SINGULAR)
        inverse_wishart_root(rng, self.df, self.matrix, size, self.root, self.work)
        for i in range(0 if self.known_mean else size):
            self.work[i] = normal(rng) / sqrt(totals[size])
            self.mean[i] += dot(self.root + i * size, self.work, i + 1)
        return 0

    cdef void record(self, double* row) noexcept nogil:
        cdef Py_ssize_t i, j, size = self.size
        if not self.known_mean:
            for i in range(size):
                row[i] = self.centre[i] + self.scale[i] * self.mean[i]
            row += size
        square(self.root, size, self.matrix)
        for i in range(size):
            self.work[i] = 1 / sqrt(self.matrix[i * size + i])
            for j in range(i, size):
                row[j - i] = self.matrix[i * size + j] * self.scale[i] * self.scale[j]
            row += size - i
        for i in range(size):
            for j in range(i + 1, size):
                row[j - i - 1] = self.matrix[i * size + j] * self.work[i] * self.work[j]
            row += size - i - 1
