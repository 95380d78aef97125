"""The samplers of latent classes: data augmentation, and leaps around and between the modes."""

cimport cython
from libc.math cimport INFINITY, exp, log, sqrt

from mcmcfit._kernels.assignment cimport MOST_ASSIGNED
from mcmcfit._kernels.dirichlet cimport log_gamma_variate
from mcmcfit._kernels.latent_class cimport LatentClasses, Simplex
from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t, gamma, uniform
from mcmcfit._kernels.vecmath cimport vlog

import numpy as np


@cython.final
cdef class Augmentation(TargetKernel):
    """Each sweep draws the rows' classes and then the chances, `repeats` times over.

    It has no use for the density, and works that out only if it is `shared` with another kernel.
    """

    cdef LatentClasses model
    cdef Py_ssize_t repeats
    cdef bint shared

    def __init__(self, state, /, *, target, Py_ssize_t repeats=1, bint shared=False):
        self.attach(target)
        self.model, self.repeats, self.shared = self.target, repeats, shared

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t i
        self.model.unpack(self.position)
        for _ in range(self.repeats):
            self.model.patterns.sweep(self.model.logs, self.model.tallies, rng)
            for i in range(self.width):
                self.model.logs[i] = log_gamma_variate(
                    rng, self.model.tallies[i] + self.model.priors[i])
            self.model.normalise()
        self.model.pack(self.position)
        return self.model.log_densities(self.position, self.shared, self.density)


@cython.final
cdef class Leaps(TargetKernel):
    """Independence proposals around one or more modes, `repeats` to a sweep.

    Were the classes known, mode m would be Dirichlet: normalised gamma variates of shapes[m]. Their
    square roots are nearly normal even for a chance near 0, and any warps[m] widens them to make up
    for the unknown classes. `constants` normalise the log densities. Each point belongs to the mode
    and order of classes that it fits best, and a proposal that does not belong to its own is
    refused: that spares a sum over all the orders.
    """

    cdef LatentClasses model
    cdef Py_ssize_t modes, repeats
    cdef const double* cumulative
    cdef const double* constants
    cdef const double* shapes
    cdef const double* centres
    cdef const double* warps
    cdef const double* inverses
    cdef double* peaks
    cdef double* narrow
    cdef double* wide
    cdef double* offset
    cdef double* trial

    def __init__(self, state, /, *, target, shares, constants, shapes, warps, repeats):
        cdef Py_ssize_t m
        self.attach(target)
        self.model, self.modes, self.repeats = self.target, len(shares), repeats
        self.cumulative = self.bind(np.cumsum(shares), self.modes)
        self.constants = self.bind(constants + np.log(shares), self.modes)
        self.shapes = self.bind(shapes, self.modes * self.width)
        self.centres = self.bind(np.sqrt(shapes), self.modes * self.width)
        if warps is not None:
            self.warps = self.bind(warps, self.modes * self.width ** 2)
            self.inverses = self.bind(np.linalg.inv(warps), self.modes * self.width ** 2)
        self.narrow, self.wide = self.scratch(self.width), self.scratch(self.width)
        self.offset, self.trial = self.scratch(self.width), self.scratch(self.dim)
        self.peaks = self.scratch(self.modes)
        for m in range(self.modes):
            self.model._load(shapes[m])
            self.peaks[m] = dot(<double*>self.shapes + m * self.width, self.model.logs, self.width)

    cdef Py_ssize_t home(self, int* order) noexcept nogil:
        """The mode and order of classes of the model's `logs`."""
        cdef Py_ssize_t m, best = 0
        cdef double fit, top = -INFINITY
        for m in range(self.modes if self.modes > 1 else 0):
            fit = self.model.match(self.shapes + m * self.width, order) - self.peaks[m]
            if fit > top:
                best, top = m, fit
        self.model.match(self.shapes + best * self.width, order)
        return best

    cdef bint warp(self, const double* matrices, Py_ssize_t m, const double* roots,
                   double* out) noexcept nogil:
        """Transform `roots` about a mode's centre; false unless both are all above 0."""
        cdef Py_ssize_t i, width = self.width
        cdef const double* centre = self.centres + m * width
        cdef bint positive = True
        for i in range(width):
            self.offset[i], out[i] = roots[i] - centre[i], roots[i]
        for i in range(width):
            if matrices:
                out[i] = centre[i] + dot(<double*>matrices + (m * width + i) * width, self.offset,
                                         width)
            positive &= min(out[i], roots[i]) > 1e-100
        return positive

    cdef double offer(self, Py_ssize_t m) noexcept nogil:
        """The proposal's log density at `wide`, less that of the simplexes' gamma totals."""
        cdef Py_ssize_t s, i, at
        cdef Simplex simplex
        cdef const double* shapes = self.shapes + m * self.width
        cdef double shape, total, density = self.constants[m]
        for i in range(self.width):
            self.offset[i] = ((2 * shapes[i] - 1) * vlog(self.narrow[i]) + vlog(self.wide[i])
                              + self.wide[i] ** 2 - self.narrow[i] ** 2)
        for s in range(self.model.simplex_count):
            simplex, shape, total = self.model.simplexes[s], 0, 0
            for i in range(simplex.count):
                at = simplex.first + i * simplex.stride
                shape, total = shape + shapes[at], total + self.wide[at] ** 2
                density += self.offset[at]
            density -= shape * log(total)
        return density

    cdef double hold(self, bitgen_t* rng, int* order) noexcept nogil:
        """`offer` at the position, with new totals; -inf if it could never be proposed."""
        cdef Py_ssize_t s, i, m, at
        cdef Simplex simplex
        cdef double total
        self.model.unpack(self.position)
        m = self.home(order)
        self.model.reorder(order, False)
        for s in range(self.model.simplex_count):
            simplex, total = self.model.simplexes[s], 0
            for i in range(simplex.count):
                total += self.shapes[m * self.width + simplex.first + i * simplex.stride]
            total = gamma(rng, total)
            for i in range(simplex.count):
                at = simplex.first + i * simplex.stride
                self.wide[at] = sqrt(total * exp(self.model.logs[at]))
        return self.offer(m) if self.warp(self.inverses, m, self.wide, self.narrow) else -INFINITY

    cdef double propose(self, bitgen_t* rng) noexcept nogil:
        """Set `trial` and return its `offer`; inf if it is refused unseen."""
        cdef int[MOST_ASSIGNED] order
        cdef Py_ssize_t i, m = 0
        cdef double share = uniform(rng)
        for i in range(self.modes - 1):
            m += share >= self.cumulative[i]
        for i in range(self.width):
            self.narrow[i] = sqrt(gamma(rng, self.shapes[m * self.width + i]))
        if not self.warp(self.warps, m, self.narrow, self.wide):
            return INFINITY
        for i in range(self.width):
            self.model.logs[i] = 2 * vlog(self.wide[i])
        self.model.normalise()
        self.model.pack(self.trial)
        if self.home(order) != m:
            return INFINITY
        for i in range(self.model.classes):
            if order[i] != i:
                return INFINITY
        return self.offer(m)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef int[MOST_ASSIGNED] order
        cdef double offered, density = -INFINITY, held = self.hold(rng, order)
        cdef bint accepted
        for _ in range(self.repeats):
            offered = self.propose(rng)
            if offered < INFINITY:
                self.model.log_densities(self.trial, 1, &density)
            accepted = accepts(rng, (density - offered) - (self.density[0] - held))
            if accepted:
                self.model.reorder(order, True)
                self.model.pack(self.position)
                self.density[0], held = density, offered
            self.count(accepted)
        return 0
