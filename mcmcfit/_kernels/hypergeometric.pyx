"""The unseen cell (row 0, column 0) of two-by-two tables, given their margins.

It is Fisher's noncentral hypergeometric in the `gap` between the rows' log odds of column 0.
"""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport floor, log

from mcmcfit._kernels.linalg cimport LANES, fold, padded
from mcmcfit._kernels.variates cimport bitgen_t, exponential, uniform
from mcmcfit._kernels.vecmath cimport at_least, at_most, decay, vexp, vlog

import numpy as np
import scipy

cdef enum:
    MOST_TABULATED = 1 << 15
    MOST_TERMS = 128
    MOST_GAPS = 16
    MOST_TRIES = 1000


cdef class Hypergeometric(Part):
    def __init__(self, state, /, *, r0, r1, c0):
        cdef Py_ssize_t count = len(r0)
        self.count = count
        self.r0, self.r1, self.c0 = self.bind(r0, count), self.bind(r1, count), self.bind(c0, count)
        self.share = self.bind(r0 / np.maximum(r0 + r1, 1), count)
        self.odds = self.bind(np.maximum(c0, 1e-9) / np.maximum(r0 + r1 - c0, 1e-9), count)
        self.tabulated = min(int(max(r0.max(), r1.max())) + 1, MOST_TABULATED)
        logs = scipy.special.gammaln(np.arange(1, self.tabulated + 1))
        self.log_factorials = self.bind(logs, self.tabulated)

    cdef void log_sums(self, Py_ssize_t t, double* gaps, Py_ssize_t count) noexcept nogil:
        """Replace up to 16 gaps by the log of the sum over cells of their ways x exp(gap cell).

        The cell is a sum of independent Bernoulli variables, so its characteristic function is
        under exp(-variance (1 - cos w)). That bounds the error of summing every `stride`-th term,
        which keeps about 12 digits and is as fast for any totals.
        """
        cdef double[MOST_GAPS] cells, strides, reaches, sums, logs
        cdef double variance, r0 = self.r0[t], r1 = self.r1[t], c0 = self.c0[t]
        cdef double share = self.share[t], odds = self.odds[t]
        cdef Py_ssize_t k
        for k in range(count):
            cells[k] = likeliest(r0, r1, c0, share, odds, gaps[k], &variance)
            strides[k] = floor(sqrt(at_least((variance - 8.4) / 1.42, 1.0)))
            reaches[k], logs[k] = 7.2 * sqrt(variance) + 7, cells[k] * gaps[k]
        for k in range(count):
            sums[k] = sum_terms(self, t, cells[k], strides[k], reaches[k], gaps[k], &logs[k])
        for k in range(count):
            gaps[k] = logs[k] + vlog(strides[k] * sums[k])

    def draw_cells(self, const double[:, ::1] gaps, rng):
        """The cell of each (draw, table), by rejection from a flat top with geometric tails.

        The distribution is log-concave, so each tail lies under the chord that leads into it.
        """
        cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(
            rng.bit_generator.capsule, "BitGenerator")
        cdef Py_ssize_t i, t
        if gaps.shape[1] != self.count:
            raise ValueError("the gaps do not fit the tables")
        result = np.empty((gaps.shape[0], self.count))
        cdef double[:, ::1] out = result
        with rng.bit_generator.lock, nogil:
            for i in range(gaps.shape[0]):
                for t in range(self.count):
                    out[i, t] = draw_cell(self, t, gaps[i, t], bits)
        return result


cdef inline double log_factorial(Hypergeometric tables, double n) noexcept nogil:
    if n < tables.tabulated:
        return tables.log_factorials[<Py_ssize_t>n]
    return (n + 0.5) * log(n) - n + 0.9189385332046727 + 1 / (12 * n)


cdef inline double log_ways(Hypergeometric tables, Py_ssize_t t, double cell) noexcept nogil:
    """Minus the log factorials of the four cells."""
    cdef double rest = tables.c0[t] - cell
    return -(log_factorial(tables, cell) + log_factorial(tables, tables.r0[t] - cell)
             + log_factorial(tables, rest) + log_factorial(tables, tables.r1[t] - rest))


cdef inline double likeliest(double r0, double r1, double c0, double share, double table_odds,
                             double gap, double* variance) noexcept nogil:
    """A value of the cell within 1 of its mode, and about its variance."""
    cdef double ratio = vexp(at_most(at_least(gap, -100.0), 100.0))
    cdef double odds = second_odds(share, table_odds, ratio)
    cdef double q0 = 1 / (1 + ratio * odds), q1 = 1 / (1 + odds)
    cdef double mean = r0 * ratio * odds * q0, other = r1 * odds * q1 * q1
    variance[0] = mean * q0 * other / (mean * q0 + other + 1e-300)
    return at_most(at_least(floor(mean + 0.5), c0 - r1), at_most(r0, c0))


cdef inline double sum_terms(Hypergeometric tables, Py_ssize_t t, double cell, double stride,
                             double reach, double gap, double* log_scale) noexcept nogil:
    """The terms within `reach` of the cell's, relative to it; `log_scale` gains its coefficient."""
    cdef double r0 = tables.r0[t], r1 = tables.r1[t], c0 = tables.c0[t]
    cdef Py_ssize_t below = <Py_ssize_t>(min(reach, cell, cell - c0 + r1) / stride)
    cdef Py_ssize_t count = below + 1 + <Py_ssize_t>(min(reach, r0 - cell, c0 - cell) / stride)
    cdef Py_ssize_t i, k, jump = <Py_ssize_t>stride
    cdef double lowest = cell - below * stride
    cdef const double* logs = tables.log_factorials
    cdef const double* corners[4]
    cdef double[LANES] lanes
    cdef double[MOST_TERMS] terms
    if max(r0, r1) < tables.tabulated:
        corners[0], corners[1] = logs + <Py_ssize_t>lowest, logs + <Py_ssize_t>(r1 - c0 + lowest)
        corners[2], corners[3] = logs + <Py_ssize_t>(r0 - lowest), logs + <Py_ssize_t>(c0 - lowest)
        for k in range(count):
            i = k * jump
            terms[k] = -((corners[0][i] + corners[1][i]) + (corners[2][-i] + corners[3][-i]))
    else:
        for k in range(count):
            terms[k] = log_ways(tables, t, lowest + k * stride)
    cdef double top = terms[below], step = stride * gap
    log_scale[0] += top + log_factorial(tables, r0) + log_factorial(tables, r1)
    for i in range(LANES):
        terms[count + i], lanes[i] = -1e300, 0
    for k in range(padded(count, LANES)):
        terms[k] = vexp(at_least(terms[k] - top + (k - below) * step, -100.0))
    for k in range(padded(count, LANES) // LANES):
        for i in range(LANES):
            lanes[i] += terms[k * LANES + i]
    return fold(&lanes[0])


cdef double draw_cell(Hypergeometric tables, Py_ssize_t t, double gap,
                      bitgen_t* rng) noexcept nogil:
    cdef double variance, cell, height, pick, beyond
    cdef double mode = likeliest(tables.r0[t], tables.r1[t], tables.c0[t], tables.share[t],
                                 tables.odds[t], gap, &variance)
    cdef double[2] ends, edge, fall, mass
    cdef double top = log_ways(tables, t, mode)
    cdef int _, side
    ends[0], ends[1] = max(tables.c0[t] - tables.r1[t], 0.0), min(tables.r0[t], tables.c0[t])
    for side in range(2):
        while mode != ends[side]:
            height = log_ways(tables, t, mode + 2 * side - 1)
            if not height + (2 * side - 1) * gap > top:
                break
            mode, top = mode + 2 * side - 1, height
    cdef double reach = floor(1.2 * sqrt(variance)) + 2
    edge[0], edge[1] = max(mode - reach, ends[0]), min(mode + reach, ends[1])
    for side in range(2):
        mass[side] = 0
        if edge[side] != ends[side]:
            fall[side] = (top - log_ways(tables, t, edge[side]) - (edge[side] - mode) * gap) / reach
            mass[side] = decay(fall[side] * (reach + 1)) / (1 - decay(fall[side]))
    cdef double flat = edge[1] - edge[0] + 1
    for _ in range(MOST_TRIES):
        pick = uniform(rng) * (flat + mass[0] + mass[1])
        cell, height = edge[0] + floor(pick), 0
        if pick >= flat:
            side = pick - flat >= mass[0]
            beyond = 1 + floor(exponential(rng) / fall[side])
            cell, height = edge[side] + (2 * side - 1) * beyond, -fall[side] * (reach + beyond)
        if (ends[0] <= cell <= ends[1] and height - exponential(rng)
                < log_ways(tables, t, cell) - top + (cell - mode) * gap):
            return cell
    return mode
