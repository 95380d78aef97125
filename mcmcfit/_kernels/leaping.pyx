"""A local sampler with Metropolis leaps between modes."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.student cimport StudentMixture
from mcmcfit._kernels.target cimport BATCH, TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t, uniform


@cython.final
cdef class Leaping(TargetKernel):
    """A sweep is a few leaps, then one of `walker`, which alone tunes and counts.

    Now and then the position is multiplied by one of the `mirrors`, which are signs. Then `leaps`
    draws of the `proposal` are offered for its leading coordinates, which must stay within `walls`.
    """

    cdef TargetKernel walker
    cdef StudentMixture proposal
    cdef Py_ssize_t leaps, mirror_count, wall_count
    cdef const double* mirrors
    cdef const double* walls
    cdef double* waiting
    cdef double* offers
    cdef double* offer_densities
    cdef double* trial

    def __init__(self, state, /, *, walker, mirrors, proposal=None, walls=(), Py_ssize_t leaps=0):
        self.walker = walker.build(state)
        self.target, self.dim, self.width = self.walker.target, self.walker.dim, self.walker.width
        self.position, self.density = self.walker.position, self.walker.density
        self.mirror_count, self.wall_count, self.leaps = len(mirrors), len(walls), leaps
        self.mirrors = self.bind(mirrors, self.mirror_count * self.dim)
        self.trial = self.scratch(self.dim)
        if leaps:
            self.proposal = <StudentMixture?>proposal.build(state)
            if self.proposal.dim > self.dim:
                raise ValueError("the proposal does not fit the target")
            self.walls = self.bind(walls, self.wall_count * (self.proposal.dim + 1))
            self.waiting = self.carried("leaps_waiting", 1)
            self.offers = self.carried("leaps", BATCH * self.proposal.dim)
            self.offer_densities = self.carried("leap_densities", BATCH)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef bint moved = self.mirror_count and uniform(rng) < 0.25 and self.reflect(rng)
        if self.leaps and self.leap(rng) or moved:
            self.walker.moved()
        self.walker.tuning = self.tuning
        return self.walker.step(rng)

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        return self.walker.adapt(sweep, burnin)

    cdef int reflect(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t i, chosen = <Py_ssize_t>(uniform(rng) * self.mirror_count)
        for i in range(self.dim):
            self.trial[i] = self.position[i] * self.mirrors[chosen * self.dim + i]
        return self.tried(rng, 0)

    cdef int leap(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t _, b, size = self.proposal.dim
        cdef double here = 0
        cdef bint moved = False
        self.proposal.log_densities(self.position, 1, &here)
        memcpy(self.trial, self.position, self.dim * sizeof(double))
        for _ in range(self.leaps):
            if self.waiting[0] == 0:
                self.proposal.draw(rng, self.offers, self.offer_densities)
                self.waiting[0] = BATCH
            self.waiting[0] -= 1
            b = <Py_ssize_t>self.waiting[0]
            memcpy(self.trial, self.offers + b * size, size * sizeof(double))
            if self.inside(size) and self.tried(rng, here - self.offer_densities[b]):
                here, moved = self.offer_densities[b], True
        return moved

    cdef bint inside(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t w
        cdef const double* wall
        for w in range(self.wall_count):
            wall = self.walls + w * (size + 1)
            if dot(wall, self.trial, size) + wall[size] <= 0:
                return False
        return True

    cdef int tried(self, bitgen_t* rng, double correction) except -1 nogil:
        """Move to `trial` if it passes the Metropolis test."""
        cdef double density = -INFINITY
        self.target.log_densities(self.trial, 1, &density)
        if not accepts(rng, density - self.density[0] + correction):
            return False
        memcpy(self.position, self.trial, self.dim * sizeof(double))
        self.density[0] = density
        return True
