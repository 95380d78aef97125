"""Draws of a lattice's statistics, for the exchange algorithm and for pilot runs."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from mcmcfit._kernels.exchange cimport Simulator
from mcmcfit._kernels.lattice cimport Lattice
from mcmcfit._kernels.linalg cimport combine, dot
from mcmcfit._kernels.variates cimport bitgen_t, uniform

import numpy as np

cdef Py_ssize_t BRIDGES = 6


@cython.final
cdef class LatticeSimulator(Simulator):
    """Lattices at theta = (coefficients, beta), by `sweeps` sweeps from the state's "start".

    The rows of `design`, over slots, are the covariates of label 1's field, which `offset` adds to.
    A "perfect" draw that does not coalesce is made by cluster sweeps instead, and is counted in the
    state's "inexact". At a negative beta there are no clusters, and Gibbs sweeps stand in.
    """

    cdef readonly Lattice lattice
    cdef bint exact, clusters
    cdef Py_ssize_t sweeps
    cdef const double* design
    cdef const double* offset
    cdef double* values
    cdef double* inexact
    cdef uint8_t* start

    def __init__(self, state, /, *, lattice, str method, Py_ssize_t sweeps, design=None,
                 offset=None):
        self.lattice = lattice.build(state)
        cdef Py_ssize_t size = self.lattice.size
        self.exact, self.clusters, self.sweeps = method == "perfect", method != "gibbs", sweeps
        self.bridges = BRIDGES
        self.dim = 1 if design is None else len(design) + 1
        if self.dim > 1:
            if self.lattice.field == NULL:
                raise ValueError("covariates need a lattice with a field")
            self.design = self.bind(design, (self.dim - 1) * size)
            self.offset, self.values = self.bind(offset, size), self.scratch(size)
        if self.clusters:
            self.lattice.prepare_clusters()
        if "start" not in state:
            state["start"] = state["labels"].copy()
        state["start"] = np.require(state["start"], np.uint8, ["C", "W"])
        self.start = <uint8_t*>self.address(state["start"], np.uint8, size)
        self.inexact = self.carried("inexact", 1)

    cdef void set_field(self, const double* theta) noexcept nogil:
        cdef Py_ssize_t i, size = self.lattice.size
        cdef double* values = self.values
        cdef float* field = self.lattice.field
        if self.dim > 1:
            combine(values, self.offset, self.design, size, theta, self.dim - 1, size)
            for i in range(size):
                field[size + i] = <float>values[i]

    cdef void count(self, double* statistics) noexcept nogil:
        cdef Py_ssize_t i, terms = self.dim - 1, size = self.lattice.size
        cdef double* values = self.values
        cdef const uint8_t* labels = self.lattice.labels
        for i in range(size if terms else 0):
            values[i] = labels[i] == 1
        for i in range(terms):
            statistics[i] = dot(<double*>self.design + i * size, values, size)
        statistics[terms] = self.lattice.equal_pairs()

    cdef int draw(self, const double* theta, double* statistics, bitgen_t* rng) except -1 nogil:
        cdef double beta = theta[self.dim - 1]
        cdef bint clusters = self.clusters and beta >= 0
        self.set_field(theta)
        memcpy(self.lattice.labels, self.start, self.lattice.size)
        if not (self.exact and self.lattice.perfect(beta, rng)):
            self.inexact[0] += self.exact
            for _ in range(self.sweeps):
                if clusters:
                    self.lattice.swendsen_wang(beta, rng)
                # A field freezes large clusters, which single sites can still wear away.
                if self.lattice.field or not clusters:
                    self.lattice.gibbs(beta, rng)
        self.count(statistics)
        return 0

    cdef void bridge(self, const double* theta, double* statistics, bitgen_t* rng) noexcept nogil:
        self.set_field(theta)
        # Either colour may go first, which makes the sweep reversible.
        self.lattice.gibbs(theta[self.dim - 1], rng, uniform(rng) < 0.5)
        self.count(statistics)

    cdef void keep(self) noexcept nogil:
        memcpy(self.start, self.lattice.labels, self.lattice.size)
