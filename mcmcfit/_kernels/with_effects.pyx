"""A kernel that stores the groups' effects."""

cimport cython

from mcmcfit._kernels.group_effects cimport EffectSampler
from mcmcfit._kernels.kernel cimport Kernel
from mcmcfit._kernels.latent_effects cimport LatentEffects
from mcmcfit._kernels.posterior cimport Posterior
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport bitgen_t

import numpy as np


@cython.final
cdef class WithEffects(Kernel):
    """A `kernel` on a `Grouped` posterior, with the effects as (term, group) after each draw.

    Those of the groups that are `held` are in the chain's position. The `sampler` draws the others.
    """

    cdef TargetKernel kernel
    cdef EffectSampler sampler
    cdef LatentEffects latent
    cdef Py_ssize_t groups, terms
    cdef const int* places  # of each group in the position, or -1
    cdef double* own

    def __init__(self, state, /, *, kernel, Py_ssize_t terms, held, sampler):
        self.kernel, self.groups, self.terms = kernel.build(state), len(held), terms
        self.sampler = None if held.all() else sampler.build(state)
        self.latent = (<Posterior?>self.kernel.target).likelihood if held.any() else None
        self.places = self.bind_ints(np.where(held, held.cumsum() - 1, -1), self.groups)
        self.own = self.scratch(terms * self.groups)
        self.width = self.kernel.width + terms * self.groups

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        self.kernel.tuning = self.tuning
        return self.kernel.step(rng)

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        return self.kernel.adapt(sweep, burnin)

    cdef void record(self, double* row) noexcept nogil:
        cdef Py_ssize_t g, k, groups = self.groups
        cdef double* effects = row + self.kernel.width
        self.kernel.record(row)
        if self.latent is not None:
            self.latent.write_effects(self.kernel.position, self.own)
        if self.sampler is not None:
            self.sampler.prepare(row, 0, 1)
        for g in range(groups):
            if self.places[g] < 0:
                self.sampler.draw(g, self.sampler.keys[g], effects + g, groups)
                continue
            for k in range(self.terms):
                effects[k * groups + g] = self.own[k * self.latent.group_count + self.places[g]]
