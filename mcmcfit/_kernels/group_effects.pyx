"""The groups' effects given draws of the other parameters: drawn, or integrated out."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from mcmcfit._kernels.group_modes cimport MOST_LANES
from mcmcfit._kernels.hashed cimport mixed, next_bits, next_uniform
from mcmcfit._kernels.lanes cimport backward, set_product
from mcmcfit._kernels.linalg cimport add_scaled, combine
from mcmcfit._kernels.variates cimport bitgen_t, normal
from mcmcfit._kernels.vecmath cimport bits, vexp, vlog

import numpy as np


@cython.final
cdef class EffectSampler(GroupModes):
    """Normal effects are drawn exactly.

    The others end a chain of 8 or more independence proposals around their mode; the density is
    log-concave and the proposal's tails are heavier, so the error falls geometrically.

    The noise is a hash of the parameters and the group's key. A draw therefore has the same effects
    however, and whenever, it is asked about.
    """

    def __init__(self, state, /, *, keys, **data):
        super().__init__(state, **data)
        self.keys = <uint64_t*>self.address(keys, np.uint64, self.groups)
        self.seeds = <uint64_t*>self.scratch(self.most_lanes)
        self.trial, self.kept_trial = self.lane_space(self.q), self.lane_space(self.q)

    cdef void prepare(self, const double* parameters, Py_ssize_t stride,
                      Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t d, j
        GroupModes.prepare(self, parameters, stride, count)
        for d in range(count):
            self.seeds[d] = 0
            for j in range(self.width):
                self.seeds[d] = mixed(self.seeds[d] + bits(parameters[d * stride + j]))

    cdef void draw(self, Py_ssize_t group, uint64_t key, double* out,
                   Py_ssize_t stride) noexcept nogil:
        """One group's effects, each term's `stride` apart. A negative group is a new one."""
        cdef Py_ssize_t d, k, q = self.q, n = self.lanes
        cdef uint64_t[MOST_LANES] counters
        cdef bitgen_t rng = bitgen_t(NULL, next_bits, next_uniform)
        for d in range(n):
            counters[d] = mixed(self.seeds[d] + key)
        self.climb(group)
        if self.normal or group < 0:
            for d in range(n):
                rng.state = &counters[d]
                for k in range(q):
                    self.trial[k * n + d] = normal(&rng)
            self.place_trial()
            self.scale(self.trial)
        else:
            self.wander(counters)
            self.scale(self.kept_trial)
        for k in range(q):
            combine(out + k * stride, self.zeros, self.scaled, n, self.effect_basis + k * q, q, n)

    cdef void place_trial(self) noexcept nogil:
        """Take the `trial` from standard units about the mode."""
        backward(self.factor, self.trial, self.q, self.lanes)
        add_scaled(self.trial, 1.0, self.mode, self.q * self.lanes)

    cdef void wander(self, uint64_t* counters) noexcept nogil:
        """Leave in `kept_trial` the last state of a chain whose proposals are logistic."""
        cdef Py_ssize_t _, d, k, q = self.q, n = self.lanes
        cdef double[MOST_LANES] weights, held, bars
        cdef double* trial = self.trial
        cdef double* kept = self.kept_trial
        cdef double uniform
        for d in range(n):
            held[d] = -INFINITY
        for _ in range(8 * (1 + q // 3)):
            memcpy(weights, self.zeros, n * sizeof(double))
            for k in range(q):
                for d in range(n):
                    uniform = next_uniform(&counters[d])
                    trial[k * n + d] = 0.62 * vlog(uniform / (1 - uniform))
                    weights[d] -= vlog(uniform * (1 - uniform))
            self.place_trial()
            self.add_log_densities(trial, weights)
            for d in range(n):
                bars[d] = weights[d] - vlog(next_uniform(&counters[d])) - held[d]
                held[d] = held[d] if bars[d] < 0 else weights[d]
            for k in range(q):
                for d in range(n):
                    kept[k * n + d] = kept[k * n + d] if bars[d] < 0 else trial[k * n + d]

    cdef void add_integral(self, const double[:, ::1] rule, double* out) noexcept nogil:
        """The log likelihood of the group in hand."""
        cdef Py_ssize_t node, d, k, q = self.q, n = self.lanes
        cdef double[MOST_LANES] top, weights, mass
        for d in range(n):
            top[d] = mass[d] = 0
        self.add_log_densities(self.mode, top)
        for node in range(rule.shape[0]):
            for k in range(q):
                combine(self.trial + k * n, self.zeros, self.ones, 0, &rule[node, k], 1, n)
            self.place_trial()
            for d in range(n):
                weights[d] = rule[node, q] - top[d]
            self.add_log_densities(self.trial, weights)
            for d in range(n):
                mass[d] += vexp(weights[d])
        for k in range(q):
            set_product(&mass[0], &mass[0], self.factor + k * (q + 1) * n, n)
        for d in range(n):
            out[d] += top[d] + vlog(mass[d])

    def log_likelihood(self, const double[:, ::1] parameters, const double[:, ::1] rule):
        """Of counts at each draw, up to their constants, with the effects integrated out.

        `rule` is quadrature in standard units: for each node, its terms and then its log weight.
        """
        cdef Py_ssize_t g, done = 0, draws = parameters.shape[0]
        if parameters.shape[1] < self.width or rule.shape[1] != self.q + 1:
            raise ValueError("the draws or the rule do not fit the sampler")
        result = np.zeros(draws)
        cdef double[::1] out = result
        with nogil:
            while done < draws:
                self.prepare(&parameters[done, 0], parameters.shape[1],
                             min(draws - done, self.most_lanes))
                for g in range(self.groups):
                    self.climb(g)
                    self.add_integral(rule, &out[done])
                done += self.lanes
        return result

    def effects(self, const double[:, ::1] parameters, const Py_ssize_t[::1] groups,
                const uint64_t[::1] keys):
        """As (term, group, draw), for groups by number and key; -1 is a new group."""
        cdef Py_ssize_t g, done = 0, count = groups.shape[0], draws = parameters.shape[0]
        if parameters.shape[1] < self.width or np.max(groups, initial=-1) >= self.groups:
            raise ValueError("the draws or groups do not fit the sampler")
        result = np.empty((self.q, count, draws))
        cdef double[:, :, ::1] out = result
        with nogil:
            while done < draws:
                self.prepare(&parameters[done, 0], parameters.shape[1],
                             min(draws - done, self.most_lanes))
                for g in range(count):
                    self.draw(groups[g], keys[g], &out[0, g, done], count * draws)
                done += self.lanes
        return result


def add_effects(double[:, :] eta, const double[:, :, ::1] effects, const Py_ssize_t[::1] groups,
                const double[:, :] z):
    """To (draw, row) eta add each row of z times its group's (term, group, draw) effects."""
    cdef Py_ssize_t d, i, k, draws = eta.shape[0], rows = eta.shape[1]
    with nogil:
        for k in range(effects.shape[0]):
            if eta.strides[0] == sizeof(double):
                for i in range(rows):
                    add_scaled(&eta[0, i], z[i, k], &effects[k, groups[i], 0], draws)
                continue
            for d in range(draws):
                for i in range(rows):
                    eta[d, i] += z[i, k] * effects[k, groups[i], d]
