"""Pareto-smoothed importance sampling. `rows` is a (row of the data, draw) array."""

from libc.math cimport INFINITY, exp, log, sqrt

from mcmcfit._kernels.linalg cimport dot, sum_of_logs
from mcmcfit._kernels.vecmath cimport decay, vexp, vlog1p

import numpy as np

cdef enum:
    LEAST_TAIL = 5  # draws to which a generalised Pareto distribution can be fitted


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
