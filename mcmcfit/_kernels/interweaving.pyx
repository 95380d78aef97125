"""Moving a factor model's loadings with the normal variables behind its ordinal ones held fixed.

Given those, the scores integrate out and the rows condense to a root of their cross-products. Many
trajectories then cost less than one with the scores, and no score holds a weak factor back. Taking
turns with both is interweaving (Yu and Meng 2011).
"""

cimport cython
from libc.math cimport INFINITY, isnan, sqrt
from libc.string cimport memcpy

from mcmcfit._kernels.factors cimport Factors
from mcmcfit._kernels.indicators cimport Indicators
from mcmcfit._kernels.linalg cimport cholesky, combine, dot
from mcmcfit._kernels.loadings cimport Loadings
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport (
    bitgen_t, exponential, fill_normal, normal, normal_above, uniform,
)

import numpy as np

INNER = "inner:"  # begins the names of the inner sampler's arrays in a chain's state


@cython.final
cdef class Interweaving(TargetKernel):
    """A sweep is one of `outer`, then a few `repeats` of `inner` on the coordinates at `places`.

    `cells` are (variable, row) numbers or levels, NaN if missing. The inner target has no gaps
    among its coordinates, and `Indicators` whose first row counts for all the rows.
    """

    cdef TargetKernel outer, inner
    cdef Factors whole, part
    cdef Indicators scorer
    cdef Py_ssize_t rows, variables, repeats
    cdef const int* places
    cdef const double* cells
    cdef double* normals  # a row of ones, then one for each variable
    cdef double* products
    cdef double* root
    cdef double* scores

    def __init__(self, state, /, *, outer, inner, places, cells, Py_ssize_t repeats):
        self.outer = outer.build(state)
        self.target, self.dim, self.width = self.outer.target, self.outer.dim, self.outer.width
        self.position, self.density = self.outer.position, self.outer.density
        own = {"position": state["position"][places]} | {
            key.removeprefix(INNER): array for key, array in state.items() if key.startswith(INNER)}
        self.inner = inner.build(own)
        state.update({INNER + key: array for key, array in own.items()})
        self.whole, self.part = self.outer.target, self.inner.target
        (self.variables, self.rows), self.repeats = cells.shape, repeats
        self.places = self.bind_ints(places, self.inner.dim)
        self.cells = self.bind(cells, cells.size)
        normals = np.ones((self.variables + 1, self.rows))
        self.normals = <double*>self.bind(normals, normals.size)
        self.scorer = Indicators(state, values=normals[1:], seen=normals[:0], ones=normals[0],
                                 counts=normals[0], factors=self.whole.factors)
        self.products = self.scratch((self.variables + 1) ** 2)
        self.root = self.scratch(self.variables * self.part.indicators.rows)
        self.part.indicators.values = self.root
        self.scores = self.scratch(self.whole.factors * self.rows)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef double* noise = self.position + self.whole.parameters
        self.outer.tuning = self.inner.tuning = self.tuning
        self.whole.unpack(self.position)
        self.whole.sampled.guide.aim(self.whole.loadings)
        self.whole.sampled.guide.place(noise, self.scores)
        self.draw_normals(self.whole.loadings, rng)
        if self.condense():
            self.move_loadings(rng)
            fill_normal(rng, self.whole.factors * self.rows, noise)
            self.scorer.scores(self.part.loadings.scaled, self.part.loadings.variances, noise,
                               self.scores)
            self.whole.unpack(self.position)
            self.whole.sampled.guide.aim(self.whole.loadings)
            self.whole.sampled.guide.standardise(self.scores, noise)
            self.target.log_densities(self.position, 1, self.density)
            self.outer.moved()
        return self.outer.step(rng)

    cdef int moved(self) except -1 nogil:
        return self.outer.moved()

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        self.inner.adapt(sweep, burnin)
        return self.outer.adapt(sweep, burnin)

    cdef void draw_normals(self, Loadings loadings, bitgen_t* rng) noexcept nogil:
        """In the units of the scaled table. Missing cells are drawn too."""
        cdef Py_ssize_t i, j, level, top, rows = self.rows
        cdef const double* cells
        cdef const double* table
        cdef const double* cutpoints
        cdef double* out
        cdef double sd, lower, upper
        for j in range(self.variables):
            out, cells = self.normals + (j + 1) * rows, self.cells + j * rows
            table, sd = loadings.table + j * loadings.terms, sqrt(loadings.variances[j])
            for i in range(rows):
                out[i] = table[0]
            combine(out, out, self.scores, rows, table + 1, loadings.terms - 1, rows)
            if j < loadings.continuous:
                for i in range(rows):
                    out[i] = out[i] + sd * normal(rng) if isnan(cells[i]) else cells[i]
                continue
            cutpoints = loadings.cutpoints + loadings.edges[j]
            top = loadings.edges[j + 1] - loadings.edges[j] + 1
            for i in range(rows):
                lower, upper = -INFINITY, INFINITY
                if not isnan(cells[i]):
                    level = <Py_ssize_t>cells[i]
                    if level > 0:
                        lower = cutpoints[level - 2] if level > 1 else 0
                    if level < top:
                        upper = cutpoints[level - 1] if level > 0 else 0
                out[i] = sd * (out[i] + normal_between(rng, lower - out[i], upper - out[i]))

    cdef bint condense(self) noexcept nogil:
        """Hand the inner target a root of the normals' cross-products, unless they are singular."""
        cdef Py_ssize_t j, k, size = self.variables + 1, rows = self.rows
        for j in range(size):
            for k in range(j + 1):
                self.products[j * size + k] = dot(self.normals + j * rows, self.normals + k * rows,
                                                  rows)
        if not cholesky(self.products, size):
            return False
        for j in range(1, size):
            memcpy(self.root + (j - 1) * self.part.indicators.rows, self.products + j * size,
                   (j + 1) * sizeof(double))
        self.part.indicators.add_up()
        return True

    cdef int move_loadings(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t _, i
        memcpy(self.part.loadings.coded, self.whole.loadings.coded,
               self.whole.loadings.size * sizeof(double))  # for the gaps
        for i in range(self.inner.dim):
            self.inner.position[i] = self.position[self.places[i]]
        self.part.log_densities(self.inner.position, 1, self.inner.density)
        self.inner.moved()
        for _ in range(self.repeats):
            self.inner.step(rng)
        for i in range(self.inner.dim):
            self.position[self.places[i]] = self.inner.position[i]
        self.part.unpack(self.inner.position)
        return 0


cdef inline double normal_between(bitgen_t* rng, double lower, double upper) noexcept nogil:
    """A standard normal given that it lies there (Robert 1995).

    Either loop accepts at least a third of its tries, and a NaN bound ends both at once.
    """
    cdef double value, nearest, sign = 1
    if upper < -lower:
        lower, upper, sign = -upper, -lower, -1
    nearest = max(lower, 0.0)
    if (upper - nearest) * (upper + nearest) < 3:
        value = lower + (upper - lower) * uniform(rng)
        while 2 * exponential(rng) < (value - nearest) * (value + nearest):
            value = lower + (upper - lower) * uniform(rng)
    else:
        value = normal_above(rng, lower)
        while value > upper:
            value = normal_above(rng, lower)
    return sign * value
