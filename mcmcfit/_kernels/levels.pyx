"""A posterior whose many-levelled factor is drawn level by level, in one pass over the rows."""

cimport cython
from libc.math cimport log1p, sqrt
from libc.string cimport memcpy, memset

from mcmcfit._kernels.linalg cimport combine, dot
from mcmcfit._kernels.panels cimport PANEL, Panels
from mcmcfit._kernels.posterior cimport Posterior
from mcmcfit._kernels.rows cimport RowLikelihood
from mcmcfit._kernels.target cimport Target
from mcmcfit._kernels.variates cimport accepts, bitgen_t, gamma, normal, uniform
from mcmcfit._kernels.vecmath cimport magnitude

import numpy as np

cdef double DF = 8


@cython.final
cdef class Levels(Target):
    """The other parameters' `posterior`, given the levels' "effects", which `shuffle` draws.

    Row i adds values[i] * effects[levels[i]] to its offset. A level's coefficient is its effect
    plus (1, point) @ `shear`, which leaves the effects all but independent of the point. Each is
    proposed from a t with the two `scales`, below and above 0.

    The normal prior is -|residual|^2 / 2 with residual = (1, point) @ `strain` + F @ effects, and
    `prior_starts`, `prior_rows` and `prior_values` hold F by compressed columns. `places` says
    where in a draw the other parameters go, and then the levels' coefficients.
    """

    cdef Posterior posterior
    cdef RowLikelihood likelihood
    cdef Panels panels
    cdef Py_ssize_t count, rank, cells
    cdef const int* levels
    cdef const int* places
    cdef const int* prior_starts
    cdef const int* prior_rows
    cdef const double* prior_values
    cdef const double* values
    cdef const double* scales
    cdef const double* shear
    cdef const double* strain
    cdef const double* fixed_offset
    cdef double* effects
    cdef double* offset
    cdef float* float_offset
    cdef double* resting
    cdef double* residual
    cdef double* steps
    cdef double* gains
    cdef double* draw

    def __init__(self, state, /, *, posterior, levels, values, scales, shear, strain, prior_starts,
                 prior_rows, prior_values, places):
        self.posterior = posterior.build(state)
        self.likelihood = self.posterior.likelihood
        self.panels = self.likelihood.panels
        self.dim, self.count, self.rank = self.posterior.dim, len(scales), strain.shape[1]
        self.width, self.cells = self.dim + self.count, len(self.panels.arrays[1])
        if not (within(levels, self.count) and within(places, self.width)
                and within(prior_rows, self.rank) and within(prior_starts, len(prior_rows) + 1)):
            raise ValueError("the levels do not fit the posterior")
        self.levels, self.values = self.bind_ints(levels, self.cells), self.bind(values, self.cells)
        self.places = self.bind_ints(places, self.width)
        self.prior_starts = self.bind_ints(prior_starts, self.count + 1)
        self.prior_rows = self.bind_ints(prior_rows, len(prior_rows))
        self.prior_values = self.bind(prior_values, len(prior_rows))
        self.scales = self.bind(scales, 2 * self.count)
        self.shear = self.bind(shear, (1 + self.dim) * self.count)
        self.strain = self.bind(strain, (1 + self.dim) * self.rank)
        self.effects = self.carried("effects", self.count)
        self.resting, self.residual = self.scratch(self.rank), self.scratch(self.rank)
        self.steps, self.gains = self.scratch(self.count), self.scratch(self.count)
        self.draw = self.scratch(self.width)
        # The likelihood reads this chain's own offsets from now on.
        self.panels.make_floats()
        self.fixed_offset = self.panels.offset
        self.panels.offset = self.offset = self.scratch(self.cells)
        self.panels.float_offset = self.float_offset = self.scratch_floats(self.cells)
        self.apply_effects()

    cdef void apply_effects(self) noexcept nogil:
        """Renew the rows' offsets, and the prior's residual at the origin."""
        cdef Py_ssize_t i
        for i in range(self.cells):
            self.offset[i] = self.fixed_offset[i] + self.values[i] * self.effects[self.levels[i]]
        for i in range(self.cells):
            self.float_offset[i] = <float>self.offset[i]
        memcpy(self.resting, self.strain, self.rank * sizeof(double))
        for i in range(self.count):
            self.pull(self.resting, i, self.effects[i])

    cdef void pull(self, double* residual, Py_ssize_t level, double step) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(self.prior_starts[level], self.prior_starts[level + 1]):
            residual[self.prior_rows[m]] += step * self.prior_values[m]

    cdef double log_prior(self, const double* point) noexcept nogil:
        """Leaves the `residual` there."""
        combine(self.residual, self.resting, self.strain + self.rank, self.rank, point, self.dim,
                self.rank)
        return -0.5 * dot(self.residual, self.residual, self.rank)

    cdef double prior_gain(self, Py_ssize_t level, double step) noexcept nogil:
        cdef Py_ssize_t m
        cdef double change, gain = 0
        for m in range(self.prior_starts[level], self.prior_starts[level + 1]):
            change = step * self.prior_values[m]
            gain -= change * (self.residual[self.prior_rows[m]] + 0.5 * change)
        return gain

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b
        self.posterior.log_densities(points, count, out)
        for b in range(count):
            out[b] += self.log_prior(points + b * self.dim)
        return 0

    cdef int force(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t j
        self.posterior.force(point, out)
        self.log_prior(point)
        for j in range(self.dim):
            out[j] -= dot(<double*>self.strain + (1 + j) * self.rank, self.residual, self.rank)
        return 0

    cdef void weigh_steps(self, const double* point) noexcept nogil:
        """The `gains` in each level's log likelihood from its step."""
        cdef Py_ssize_t i, start = 0, height = self.panels.height
        cdef double[PANEL] now, then
        cdef double power = self.likelihood.power(point)
        cdef const int* levels
        memset(self.gains, 0, self.count * sizeof(double))
        while start < self.panels.rows:
            levels = self.levels + start
            self.likelihood.predict(now, start, height, point)
            for i in range(height):
                then[i] = now[i] + self.values[start + i] * self.steps[levels[i]]
            self.likelihood.whole_terms(now, start, height, point)
            self.likelihood.whole_terms(then, start, height, point)
            for i in range(height):
                then[i] = power * self.panels.weight[start + i] * (then[i] - now[i])
            for i in range(min(height, self.panels.rows - start)):
                self.gains[levels[i]] += then[i]
            start += height

    cdef double log_proposal(self, Py_ssize_t level, double effect) noexcept nogil:
        return -0.5 * (DF + 1) * log1p((effect / self.scales[2 * level + (effect > 0)]) ** 2 / DF)

    cdef int shuffle(self, double* point, bitgen_t* rng, bint tuning) except -1 nogil:
        cdef Py_ssize_t level
        cdef double below, above, effect, step
        for level in range(self.count):
            below, above = self.scales[2 * level], self.scales[2 * level + 1]
            effect = magnitude(normal(rng)) * sqrt(0.5 * DF / gamma(rng, 0.5 * DF))
            effect *= above if uniform(rng) * (below + above) < above else -below
            self.steps[level] = effect - self.effects[level]
        self.weigh_steps(point)
        self.log_prior(point)
        for level in range(self.count):
            effect, step = self.effects[level], self.steps[level]
            if accepts(rng, self.gains[level] + self.prior_gain(level, step)
                       + self.log_proposal(level, effect)
                       - self.log_proposal(level, effect + step)):
                self.effects[level] += step
                self.pull(self.residual, level, step)
        self.apply_effects()
        return 1

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t j
        cdef double* own = self.draw + self.dim
        self.posterior.record(point, self.draw)
        combine(own, self.shear, self.shear + self.count, self.count, point, self.dim, self.count)
        for j in range(self.count):
            own[j] += self.effects[j]
        for j in range(self.width):
            row[self.places[j]] = self.draw[j]

    def gains_of(self, const double[::1] point, steps):
        """What each level's step, taken alone, adds to the log density."""
        np.asarray(<double[:self.count]>self.steps)[:] = steps
        self.weigh_steps(&point[0])
        self.log_prior(&point[0])
        return np.array(
            [self.gains[j] + self.prior_gain(j, self.steps[j]) for j in range(self.count)])


def within(indices, size):
    return ((0 <= indices) & (indices < size)).all()
