"""Counts whose linear predictor has a normal error in each row, which is integrated out."""

from libc.math cimport M_PI, sqrt

from mcmcfit._kernels.blurred cimport blur
from mcmcfit._kernels.canonical cimport to_cumulants, to_means
from mcmcfit._kernels.vecmath cimport magnitude, vexp, vlog, vlog1p

import numpy as np

cdef enum:
    RUN = 256
    MOST_STEPS = 100

# Nodes and weights. The middle one is first, since the others' heights are taken relative to it.
RULE = np.roll(np.polynomial.hermite_e.hermegauss(25), -12, axis=1)


def log_chances(eta, variance):
    """The log of the mean of expit(eta + error), and its slope in eta."""
    result = np.empty((3, *np.shape(eta)))
    result[0], result[1] = eta, variance
    cdef double[:, ::1] out = result.reshape(3, -1)
    with nogil:
        blur(&out[0, 0], &out[1, 0], &out[2, 0], out.shape[1])
    return result[2], result[0]


def log_kernels(eta, variance, totals, sizes, bint logistic):
    """The log of the mean of exp(total eta - size cumulant(eta)) over the error.

    It is by Gauss-Hermite quadrature around each error's mode.
    """
    cells = np.array(np.broadcast_arrays(eta, variance, totals, sizes), float, order="C")
    cdef double[:, ::1] flat = cells.reshape(4, -1)
    cdef const double[:, ::1] rule = RULE
    cdef Py_ssize_t start = 0
    with nogil:
        while start < flat.shape[1]:
            integrate(&flat[0, start], &flat[1, start], &flat[2, start], &flat[3, start],
                      min(flat.shape[1] - start, <Py_ssize_t>RUN), logistic, rule)
            start += RUN
    return cells[0]


cdef void integrate(double* eta, const double* variance, const double* total, const double* size,
                    Py_ssize_t count, bint logistic, const double[:, ::1] rule) noexcept nogil:
    """It replaces eta."""
    cdef double[RUN] mode, width, work, error, top, mass
    cdef double step, curvature, node, weight
    cdef Py_ssize_t _, i, k, unsettled
    for i in range(count):
        mode[i] = mass[i] = 0
    for _ in range(MOST_STEPS):
        for i in range(count):
            work[i] = eta[i] + mode[i]
        to_means(&work[0], count, logistic)
        unsettled = 0
        for i in range(count):
            curvature = size[i] * work[i] * (1 - logistic * work[i]) + 1 / variance[i]
            step = (total[i] - size[i] * work[i] - mode[i] / variance[i]) / curvature
            mode[i] += vlog1p(magnitude(step)) * (1.0 if step > 0 else -1.0)
            width[i] = 1 / sqrt(curvature)
            unsettled += step * step * curvature > 1e-4
        if not unsettled:
            break
    for k in range(rule.shape[1]):
        node, weight = rule[0, k], rule[1, k]
        for i in range(count):
            error[i] = mode[i] + width[i] * node
            work[i] = eta[i] + error[i]
        to_cumulants(work, count, logistic)
        for i in range(count):
            work[i] = (total[i] * (eta[i] + error[i]) - size[i] * work[i]
                       + 0.5 * (node * node - error[i] * error[i] / variance[i]))
        for i in range(count * (k == 0)):
            top[i] = work[i]
        for i in range(count):
            mass[i] += weight * vexp(work[i] - top[i])
    for i in range(count):
        eta[i] = top[i] + vlog(mass[i] * width[i] / sqrt(2 * M_PI * variance[i]))
