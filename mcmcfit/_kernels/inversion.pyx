"""Many small counts at once, by summing their probabilities in step."""

from libc.stdint cimport uint64_t

from mcmcfit._kernels.vecmath cimport at_least, at_most, bits, vexp, vlog1p

import numpy as np

cdef enum:
    LANES = 32
    MOST_STEPS = 5000


def small_counts(const double[::1] means, const double[::1] dispersions,
                 const double[::1] uniforms):
    """The quantiles of counts of variance mean + dispersion * mean^2; -1 for a large count.

    They are negative binomial, or Poisson at dispersion 0. The `uniforms` have no say in which
    are large, so those can be drawn in any other way.
    """
    cdef Py_ssize_t i, k, count, first = 0, length = means.shape[0]
    if not length == dispersions.shape[0] == uniforms.shape[0]:
        raise ValueError("the lengths differ")
    result = np.empty(length)
    cdef double[::1] out = result
    cdef double[LANES] chance, left, a, b, found
    cdef double mean, extra, inverse, step, on
    cdef uint64_t going
    with nogil:
        while first < length:
            count = min(<Py_ssize_t>LANES, length - first)
            for i in range(count):
                a[i], b[i], left[i] = means[first + i], dispersions[first + i], uniforms[first + i]
            for i in range(count, LANES):
                a[i], b[i], left[i] = 0, 0, 0
            for i in range(LANES):
                mean, extra = a[i], at_least(a[i] * b[i], 1e-100)
                found[i] = 0 if at_least(mean, extra) < 60 else -1
                a[i], b[i] = mean / (1 + extra), extra / (1 + extra)
                chance[i] = vexp(-mean * vlog1p(extra) / extra)
                left[i] += found[i]
            # The chance of k + 1 is that of k times (a + b k) / (k + 1).
            for k in range(MOST_STEPS):
                going, step, inverse = 0, k, 1 / (k + 1.0)
                for i in range(LANES):
                    left[i] -= chance[i]
                    # Rounding may leave a sliver that no later count would take up.
                    on = 1 if at_most(left[i], chance[i] - 1e-30) >= 0 else 0
                    found[i] += on
                    chance[i] *= on * inverse * (a[i] + b[i] * step)
                    going |= bits(on)
                if not going:
                    break
            for i in range(count):
                out[first + i] = found[i]
            first += LANES
    return result
