"""Proposals that follow the curved ridge of a skewed target."""

cimport cython
from libc.math cimport INFINITY, exp, expm1, log, log1p
from libc.string cimport memcpy

from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.student cimport StudentMixture
from mcmcfit._kernels.target cimport BATCH
from mcmcfit._kernels.variates cimport bitgen_t, uniform

import numpy as np


@cython.final
cdef class Bent(StudentMixture):
    """centre + `axes` @ (-log(1 - skew t) / skew + w' `bend` w, w), for (t, w) drawn from `inner`.

    With few events, such a map makes a regression's intercept nearly normal and independent of its
    slopes. A t beyond 1 / skew stands for no point, and an infinite density has it refused.
    """

    cdef StudentMixture inner
    cdef double skew
    cdef const double* centre
    cdef const double* axes
    cdef const double* inverse
    cdef const double* bend
    cdef double* positions
    cdef double* work
    cdef double* zeros

    def __init__(self, state, /, *, inner, centre, axes, bend, double skew):
        self.inner = inner.build(state)
        self.dim, self.skew = self.inner.dim, skew
        self.centre = self.bind(centre, self.dim)
        self.axes = self.bind(axes.T, self.dim * self.dim)
        self.inverse = self.bind(np.linalg.inv(axes).T, self.dim * self.dim)
        self.heights = self.bind(-np.linalg.slogdet(axes)[1], 1)
        self.bend = self.bind(bend, (self.dim - 1) * (self.dim - 1))
        self.positions = self.scratch(BATCH * self.dim)
        self.work, self.zeros = self.scratch(self.dim), self.scratch(self.dim)

    cdef double curve(self, double* w) noexcept nogil:
        combine(self.work, self.zeros, self.bend, self.dim - 1, w, self.dim - 1, self.dim - 1)
        return dot(self.work, w, self.dim - 1)

    cdef void draw(self, bitgen_t* rng, double* points, double* densities) noexcept nogil:
        cdef Py_ssize_t b, dim = self.dim
        cdef double squeeze
        cdef double* position
        self.inner.draw(rng, self.positions, densities)
        for b in range(BATCH):
            position = self.positions + b * dim
            if self.skew * position[0] < 1:
                squeeze = log1p(-self.skew * position[0])
                densities[b] += squeeze + self.heights[0]
                position[0] = self.curve(position + 1) - squeeze / self.skew
            else:
                densities[b] = INFINITY
            combine(points + b * dim, self.centre, self.axes, dim, position, dim, dim)

    cdef void log_densities(self, const double* points, Py_ssize_t count,
                            double* out) noexcept nogil:
        cdef Py_ssize_t b, dim = self.dim
        cdef double[BATCH] squeezes
        cdef double* position
        for b in range(count):
            position = self.positions + b * dim
            memcpy(self.work, points + b * dim, dim * sizeof(double))
            add_scaled(self.work, -1.0, self.centre, dim)
            combine(position, self.zeros, self.inverse, dim, self.work, dim, dim)
            squeezes[b] = self.skew * (self.curve(position + 1) - position[0])
            position[0] = -expm1(squeezes[b]) / self.skew
        self.inner.log_densities(self.positions, count, out)
        for b in range(count):
            # Far out the arithmetic overflows, where there is no density to speak of.
            out[b] = out[b] + squeezes[b] + self.heights[0] if squeezes[b] < 20 else -INFINITY


@cython.final
cdef class Guarded(StudentMixture):
    """`main`, or with chance `share` the `guard`, which bounds the weights where that is thin."""

    cdef StudentMixture main, guard
    cdef double share
    cdef double* spare

    def __init__(self, state, /, *, main, guard, double share):
        self.main, self.guard, self.share = main.build(state), guard.build(state), share
        self.dim = self.main.dim
        if self.guard.dim != self.dim:
            raise ValueError("the guard does not fit the proposal")
        self.spare = self.scratch(BATCH * self.dim)

    cdef void draw(self, bitgen_t* rng, double* points, double* densities) noexcept nogil:
        cdef Py_ssize_t b, dim = self.dim
        cdef double[BATCH] own
        self.guard.draw(rng, self.spare, own)
        self.main.draw(rng, points, own)
        for b in range(BATCH):
            if uniform(rng) < self.share:
                memcpy(points + b * dim, self.spare + b * dim, dim * sizeof(double))
                own[b] = 0
        self.log_densities(points, BATCH, densities)
        for b in range(BATCH):
            densities[b] = INFINITY if own[b] == INFINITY else densities[b]

    cdef void log_densities(self, const double* points, Py_ssize_t count,
                            double* out) noexcept nogil:
        cdef Py_ssize_t b
        cdef double[BATCH] own
        self.main.log_densities(points, count, own)
        self.guard.log_densities(points, count, out)
        for b in range(count):
            out[b] += log(self.share + (1 - self.share) * exp(min(own[b] - out[b], 700)))
