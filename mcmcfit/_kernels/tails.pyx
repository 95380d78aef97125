"""The extreme draws of many quantities, and Pareto smoothing. `rows` is (quantity, draw)."""

from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from mcmcfit._kernels.linalg cimport dot, sum_of_logs
from mcmcfit._kernels.vecmath cimport bits, decay, vexp, vlog1p

import numpy as np

cdef enum:
    LEAST_TAIL = 5  # draws to which a generalised Pareto distribution can be fitted


def below(const double[:, ::1] rows, double sign, const double[:] limits, Py_ssize_t wanted,
          double[:, ::1] out):
    """Write each row's values of sign * x that are under its limit, and then that limit.

    It returns how many there are; or -1 if they overflow `out`, or if with the values that equal
    the limit they are fewer than `wanted`.
    """
    cdef Py_ssize_t r, i, found, level, length = rows.shape[1], room = out.shape[1]
    cdef const double* x
    cdef double limit
    result = np.empty(rows.shape[0], np.intp)
    cdef Py_ssize_t[::1] counts = result
    with nogil:
        for r in range(rows.shape[0]):
            x, limit, level = &rows[r, 0], limits[r], 0
            found = sift(x, length, sign, limit, &out[r, 0], room)
            if 0 <= found < wanted:
                for i in range(length):
                    level += sign * x[i] == limit
            for i in range(max(found, 0), room):
                out[r, i] = limit
            counts[r] = found if found + level >= wanted else -1
    return result


cdef inline uint64_t mask_of(const double* x, uint64_t count, double sign,
                             double limit) noexcept nogil:
    cdef uint64_t i, mask = 0
    for i in range(count):
        mask |= (<uint64_t>1 if sign * x[i] < limit else <uint64_t>0) << i
    return mask


cdef inline Py_ssize_t sift(const double* x, Py_ssize_t length, double sign, double limit,
                            double* out, Py_ssize_t room) noexcept nogil:
    """The comparisons are vectorised into a mask, of which only the set bits are visited."""
    cdef Py_ssize_t first = 0, found = 0
    cdef uint64_t mask, lowest
    while first < length:
        if length - first >= 64:
            mask = mask_of(x + first, 64, sign, limit)
        else:
            mask = mask_of(x + first, length - first, sign, limit)
        while mask:
            if found == room:
                return -1
            lowest = mask & -mask
            out[found] = sign * x[first + (bits(<double><int64_t>lowest) >> 52 & 2047) - 1023]
            mask ^= lowest
            found += 1
        first += 64
    return found


def leave_one_out(const double[:, ::1] rows, const double[:, ::1] lowest):
    """Each row's log mean density, the same with the row left out, and the Pareto k of that.

    `rows` are log densities, and `lowest` the smallest of each in order: the tail of the importance
    ratios, and then its cutoff (Vehtari, Simpson, Gelman, Yao and Gabry 2024).
    """
    cdef Py_ssize_t r, i, tail, length = rows.shape[1], most = lowest.shape[1] - 1
    result = np.empty((rows.shape[0], 3))
    cdef double[:, ::1] out = result
    cdef double[::1] ones = np.ones(length), work = np.empty(length), excess = np.empty(most + 1)
    cdef double[::1] inverses = np.empty(length), spaced = np.empty(most + 1)
    cdef Py_ssize_t spaced_for = -1
    cdef const double* x
    cdef const double* low
    cdef double least, cutoff, floor, shape, weights, densities, ratio, scale = 0
    with nogil:
        for r in range(rows.shape[0]):
            x, low = &rows[r, 0], &lowest[r, 0]
            least, cutoff, tail = low[0], low[most], most
            while tail and not low[tail - 1] < cutoff:
                tail -= 1
            # The ratios are scaled so that the largest is 1.
            for i in range(length):
                ratio = decay(x[i] - least)
                work[i], inverses[i] = 0 if x[i] < cutoff else ratio, 1 / ratio
            weights, densities = dot(&work[0], &ones[0], length), length - tail
            out[r, 0] = least + log(dot(&inverses[0], &ones[0], length) / length)
            if out[r, 0] > least + 600:  # some ratios may have underflowed
                out[r, 0] = log_mean_exp(x, length)
            floor, shape = exp(least - cutoff), INFINITY
            for i in range(tail):
                excess[i] = decay(low[i] - least) - floor
            if tail >= LEAST_TAIL:
                shape = fit_pareto(&excess[0], tail, &work[0], &scale)
            if tail != spaced_for:
                spaced_for = tail
                for i in range(tail):
                    spaced[i] = -log((i + 0.5) / tail)
            if shape < INFINITY:
                for i in range(tail):
                    excess[i] = scale * (vexp(shape * spaced[i]) - 1) / shape
            else:
                shape = INFINITY
            for i in range(tail):
                ratio = floor + excess[i]
                excess[i] = 1 if ratio > 1 else ratio
                work[i] = vexp(low[i] - least)
            weights += dot(&excess[0], &ones[0], tail)
            densities += dot(&excess[0], &work[0], tail)
            out[r, 1] = least + log(densities / weights)
            # A density that does not vary needs no weights.
            out[r, 2] = 0 if cutoff - least < 1e-9 and out[r, 0] - least < 1e-9 else shape
    return result


cdef double log_mean_exp(const double* x, Py_ssize_t count) noexcept nogil:
    cdef double top = x[0], total = 0
    cdef Py_ssize_t i
    for i in range(count):
        top = max(top, x[i])
    for i in range(count):
        total += exp(x[i] - top)
    return top + log(total / count)


cdef double fit_pareto(const double* excess, Py_ssize_t count, double* work,
                       double* scale) noexcept nogil:
    """Zhang and Stephens's (2009) shape, shrunk a little towards a half, from falling values."""
    cdef Py_ssize_t j, points = 30 + <Py_ssize_t>sqrt(count)
    cdef double quartile = excess[count - <Py_ssize_t>(count / 4.0 + 0.5)]
    cdef double rate, shape, height, rescale, top = -INFINITY, total = 0, mean = 0
    cdef bint moderate = excess[0] < 1e6 * quartile
    for j in range(points):
        rate = (sqrt(points / (j + 0.5)) - 1) / (3 * quartile) - 1 / excess[0]
        shape = mean_log1p(rate, excess, count, work, moderate)
        height = count * (log(rate / shape) - shape - 1)
        if height > top:
            rescale, top = exp(top - height), height
            total, mean = total * rescale, mean * rescale
        if height > -INFINITY:
            total, mean = total + exp(height - top), mean + rate * exp(height - top)
    if not total > 0:
        return INFINITY
    shape = mean_log1p(mean / total, excess, count, work, False)
    scale[0] = shape * total / mean
    return (count * shape + 5) / (count + 10)


cdef inline double mean_log1p(double rate, const double* x, Py_ssize_t count, double* work,
                              bint moderate) noexcept nogil:
    """Of rate * x. If these are `moderate`, many share one log."""
    cdef Py_ssize_t i
    cdef double total = 0
    if moderate:
        for i in range(count):
            work[i] = 1 + rate * x[i]
        for i in range(0, count, 256):
            total += sum_of_logs(work + i, min(count - i, 256))
    else:
        for i in range(count):
            work[i] = vlog1p(rate * x[i])
        for i in range(count):
            total += work[i]
    return total / count
