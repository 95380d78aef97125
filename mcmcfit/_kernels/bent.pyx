"""A skewed target, on coordinates that follow the curve of its ridge."""

cimport cython
from libc.math cimport INFINITY, log1p

from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.target cimport BATCH, Target

import numpy as np


@cython.final
cdef class Bent(Target):
    """(t, w) stands for centre + `axes` @ (-log(1 - skew t) / skew + w' `bend` w, w).

    With few events, that makes a regression's intercept nearly normal and independent of its
    slopes, as the cube root of the expected count is.
    """

    cdef Target target
    cdef object arrays
    cdef double skew
    cdef const double* centre
    cdef const double* axes
    cdef const double* bend
    cdef double* points
    cdef double* work
    cdef double* zeros

    def __init__(self, state, /, *, target, centre, axes, bend, double skew):
        self.target = target.build(state)
        self.dim, self.width = self.target.dim, self.target.width
        self.arrays, self.skew = (centre, axes, bend), skew or 1e-12
        self.centre = self.bind(centre, self.dim)
        self.axes = self.bind(axes.T, self.dim * self.dim)
        self.bend = self.bind(bend, (self.dim - 1) * (self.dim - 1))
        self.points = self.scratch(BATCH * self.dim)
        self.work, self.zeros = self.scratch(self.dim), self.scratch(self.dim)

    cdef double unbend(self, const double* point, double* out) noexcept nogil:
        """Write the target's point, and return the log Jacobian."""
        cdef Py_ssize_t rest = self.dim - 1
        cdef bint inside = self.skew * point[0] < 1
        cdef double stretch = -log1p(-self.skew * point[0]) if inside else 0
        combine(self.work, self.zeros, self.bend, rest, point + 1, rest, rest)
        combine(out, self.centre, self.axes + self.dim, self.dim, point + 1, rest, self.dim)
        add_scaled(out, stretch / self.skew + dot(self.work, <double*>point + 1, rest), self.axes,
                   self.dim)
        return stretch if inside else -INFINITY

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b
        cdef double[BATCH] stretches
        for b in range(count):
            stretches[b] = self.unbend(points + b * self.dim, self.points + b * self.dim)
        self.target.log_densities(self.points, count, out)
        for b in range(count):
            out[b] += stretches[b]
        return 0

    cdef void record(self, const double* point, double* row) noexcept nogil:
        self.unbend(point, self.points)
        self.target.record(self.points, row)

    def position_of(self, point):
        """The coordinates of one of the target's points."""
        centre, axes, bend = self.arrays
        position = np.linalg.solve(axes, point - centre)
        straight = position[0] - position[1:] @ bend @ position[1:]
        position[0] = -np.expm1(np.clip(-self.skew * straight, -30, 30)) / self.skew
        return position
