"""The ecological posterior's own moves, between Hamiltonian trajectories."""

cimport cython
from libc.math cimport INFINITY, exp, isfinite, sqrt
from libc.string cimport memcpy

from mcmcfit._kernels.fields cimport Fields
from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.pairs cimport RUN
from mcmcfit._kernels.ridges cimport straightened, within
from mcmcfit._kernels.variates cimport accepts, bitgen_t, exponential, gamma, normal, uniform
from mcmcfit._kernels.vecmath cimport vexp, vlog

cdef enum:
    SETTLING = 40  # the times that the reference follows the chain, early in burn-in


@cython.final
cdef class Ecological(Fields):
    """Gibbs and Metropolis moves on the log odds themselves reach the heavy tails of the sds.

    They are made as often as burn-in found those sds to be in doubt.
    """

    cdef double* doubts  # running variances of the two log sds, then their running means

    def __init__(self, state, /, **arguments):
        super().__init__(state, **arguments)
        state.setdefault("doubts", [0.3, 0.3, -1, -1])
        self.doubts = self.carried("doubts", 4)

    cdef int shuffle(self, double* point, bitgen_t* rng, bint tuning) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.graph.nodes
        cdef double step
        cdef bint settling = tuning and self.reference[2 * n + 2] < SETTLING and uniform(rng) < 0.4
        for k in range(2 * tuning):
            self.place(point)
            step = -0.5 * vlog(self.precisions[k]) - self.doubts[2 + k]
            self.doubts[k] += 0.02 * (step * step - self.doubts[k])
            self.doubts[2 + k] += 0.02 * step
        cdef bint refreshing = uniform(rng) < 0.02 + 4 * max(self.doubts[0], self.doubts[1]) ** 2
        if not (settling or refreshing):
            return 0
        if refreshing and self.balance:
            self.trade(point, rng)
        self.place(point)
        if refreshing:
            self.tables.weigh(self.logits, self.logits + n, self.heights)
            self.sum_levels(self.logits)
            self.redraw_nodes(0, 1, rng)
            for k in range(2):
                self.redraw_nodes(k, k, rng)
                self.precisions[k] = 2 * gamma(rng, self.freedom(k) / 2) / self.squares(k)
                for i in range(3):
                    self.stretch(k, i > 0, rng)
        if settling:
            self.follow()
        self.locate(self.work)
        if isfinite(dot(self.work, self.work, self.dim)):
            memcpy(point, self.work, self.dim * sizeof(double))
        return 1

    cdef int trade(self, double* point, bitgen_t* rng) except -1 nogil:
        """Propose to pass variance between the fields, since either may be the one that has it."""
        cdef double old, height, trial
        cdef int _
        self.log_densities(point, 1, &height)
        for _ in range(4):
            old = point[0]
            point[0] += 2 * normal(rng)
            self.log_densities(point, 1, &trial)
            if accepts(rng, trial - height):
                height = trial
            else:
                point[0] = old
        return 0

    cdef void redraw_nodes(self, int first, int last, bitgen_t* rng) noexcept nogil:
        """Propose each node's log odds in fields `first` to `last` from the prior, given others."""
        cdef double slope, precision, height
        cdef double[2] trial
        cdef double* logits
        cdef Py_ssize_t i, k, e, n = self.graph.nodes
        for i in range(n):
            trial[0], trial[1] = self.logits[i], self.logits[n + i]
            for k in range(first, last + 1):
                logits = self.logits + k * n
                slope = -self.degree[i] * logits[i]
                for e in range(self.graph.first[i], self.graph.first[i + 1]):
                    slope += self.graph.weight[e] * logits[self.graph.neighbour[e]]
                slope = slope * self.precisions[k] + self.level_slope(i, k)
                precision = (self.degree[i] * self.precisions[k]
                             + self.stake[i] * self.stake[i] / self.priors[k].variance)
                trial[k] += slope / precision + normal(rng) / sqrt(precision)
            if i < self.count:
                height = self.tables.log_likelihood(i, trial[0], trial[1])
                if not accepts(rng, height - self.heights[i]):
                    continue
                self.heights[i] = height
            for k in range(2):
                self.levels[2 * self.component[i] + k] += self.stake[i] * (
                    trial[k] - self.logits[k * n + i])
                self.logits[k * n + i] = trial[k]

    cdef void stretch(self, Py_ssize_t k, bint balanced, bitgen_t* rng) noexcept nogil:
        """Propose to stretch field k about its levels, and its sd alike, or to shift it.

        If `balanced`, the larger row of each large table makes up for the smaller row's change.
        """
        cdef Py_ssize_t i, n = self.graph.nodes, other = (1 - k) * n
        cdef double* old = self.work
        cdef double* logits = self.logits
        cdef const double* own = self.tables.r1 if k else self.tables.r0
        cdef const double* rest = self.tables.r0 if k else self.tables.r1
        cdef double level, rate, moved, shift = 0, step = normal(rng) * exp(1 - 2.5 * uniform(rng))
        if uniform(rng) < 0.25:
            shift, step = step, 0
        cdef double factor = exp(step), precision = self.precisions[k]
        cdef double gain = (self.graph.nodes - self.components) * step - self.log_prior()
        memcpy(old, logits, 2 * n * sizeof(double))
        self.precisions[k] /= factor * factor
        for i in range(n):
            level = self.levels[2 * self.component[i] + k]
            logits[k * n + i] = level + shift + factor * (old[k * n + i] - level)
            if balanced and straightened(self.ridges + i // RUN, i % RUN) and 2 * own[i] < rest[i]:
                rate = expit(old[other + i])
                moved = rate + own[i] / rest[i] * (expit(old[k * n + i]) - expit(logits[k * n + i]))
                if not (1e-9 < min(rate, moved) and max(rate, moved) < 1 - 1e-9):
                    gain = -INFINITY
                    break
                logits[other + i] = vlog(moved / (1 - moved))
                gain += vlog(rate * (1 - rate) / (moved * (1 - moved)))
        gain += self.log_prior() + exponential(rng)
        if gain > -INFINITY:
            self.tables.weigh(logits, logits + n, self.heights + n)
            for i in range(self.count):
                gain += self.heights[n + i] - self.heights[i]
        if gain > 0:
            memcpy(self.heights, self.heights + n, self.count * sizeof(double))
        else:
            memcpy(logits, old, 2 * n * sizeof(double))
            self.precisions[k] = precision
            self.sum_levels(logits)

    cdef void follow(self) noexcept nogil:
        """Move the reference towards the chain: a running mean that forgets the start."""
        cdef Py_ssize_t i, n = self.graph.nodes
        self.reference[2 * n + 2] += 1
        cdef double pace = 3 / (self.reference[2 * n + 2] + 8)
        for i in range(2 * n):
            self.reference[i] += pace * (expit(within(self.logits[i], 25)) - self.reference[i])
        for i in range(2):
            self.reference[2 * n + i] *= (self.precisions[i] / self.reference[2 * n + i]) ** pace
        self.linearise()


cdef inline double expit(double x) noexcept nogil:
    return 1 / (1 + vexp(-x))
