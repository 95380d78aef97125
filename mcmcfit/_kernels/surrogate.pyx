"""A smooth stand-in for a log likelihood that can only be simulated."""

cimport cython

from mcmcfit._kernels.likelihood cimport Likelihood
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.vecmath cimport decay, fabs, vexp, vlog1p


@cython.final
cdef class Surrogate(Likelihood):
    """Minus the sum of `slope` @ z, z @ `curvature` @ z / 2 and the `ridges`, at the point z.

    The ridge (height, offset, *rate) is height * log(1 + exp(rate @ z + offset)).
    """

    cdef Py_ssize_t count
    cdef const double* slope
    cdef const double* curvature
    cdef const double* ridges
    cdef double* pull

    def __init__(self, state, /, *, shift, basis, slope, curvature, ridges):
        self.locate(shift, basis, 0)
        self.count, self.pull = len(ridges), self.scratch(self.dim)
        self.slope = self.bind(slope, self.dim)
        self.curvature = self.bind(curvature, self.dim * self.dim)
        self.ridges = self.bind(ridges, self.count * (self.dim + 2))

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, r, dim = self.dim
        cdef double level
        cdef double* point
        cdef double* ridge
        for b in range(count):
            point = <double*>points + b * dim
            combine(self.pull, self.slope, self.curvature, dim, point, dim, dim)
            add_scaled(self.pull, 1.0, self.slope, dim)
            out[b] = -0.5 * dot(self.pull, point, dim)
            for r in range(self.count):
                ridge = <double*>self.ridges + r * (dim + 2)
                level = ridge[1] + dot(ridge + 2, point, dim)
                out[b] -= ridge[0] * (max(level, 0) + vlog1p(decay(fabs(level))))
        return 0

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t j, r, dim = self.dim
        cdef double level
        cdef double* ridge
        combine(out, self.slope, self.curvature, dim, point, dim, dim)
        for r in range(self.count):
            ridge = <double*>self.ridges + r * (dim + 2)
            level = ridge[1] + dot(ridge + 2, <double*>point, dim)
            add_scaled(out, ridge[0] / (1 + vexp(-level)), ridge + 2, dim)
        for j in range(dim):
            out[j] = -out[j]
        return 0
