"""A smooth stand-in for a log likelihood that can only be simulated."""

cimport cython

from mcmcfit._kernels.likelihood cimport Likelihood
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.vecmath cimport vexp


@cython.final
cdef class Surrogate(Likelihood):
    """-(`slope` @ z + z @ `curvature` @ z / 2 + `heights` @ exp(`rates` @ z)) at the point z."""

    cdef Py_ssize_t ridges
    cdef const double* slope
    cdef const double* curvature
    cdef const double* heights
    cdef const double* rates
    cdef double* pull

    def __init__(self, state, /, *, shift, basis, slope, curvature, heights, rates):
        self.locate(shift, basis, 0)
        self.ridges, self.pull = len(heights), self.scratch(self.dim)
        self.slope = self.bind(slope, self.dim)
        self.curvature = self.bind(curvature, self.dim * self.dim)
        self.heights = self.bind(heights, self.ridges)
        self.rates = self.bind(rates, self.ridges * self.dim)

    cdef inline double ridge(self, Py_ssize_t r, const double* point) noexcept nogil:
        return self.heights[r] * vexp(
            min(dot(<double*>self.rates + r * self.dim, <double*>point, self.dim), 200))

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, r, dim = self.dim
        cdef const double* point
        for b in range(count):
            point = points + b * dim
            combine(self.pull, self.slope, self.curvature, dim, point, dim, dim)
            add_scaled(self.pull, 1.0, self.slope, dim)
            out[b] = -0.5 * dot(self.pull, <double*>point, dim)
            for r in range(self.ridges):
                out[b] -= self.ridge(r, point)
        return 0

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t j, r, dim = self.dim
        combine(out, self.slope, self.curvature, dim, point, dim, dim)
        for r in range(self.ridges):
            add_scaled(out, self.ridge(r, point), self.rates + r * dim, dim)
        for j in range(dim):
            out[j] = -out[j]
        return 0
