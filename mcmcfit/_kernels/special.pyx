"""Link functions of whole arrays, on vecmath. A result keeps its argument's order in memory."""

from libc.math cimport INFINITY, fabs

from mcmcfit._kernels.interval cimport log_interval
from mcmcfit._kernels.vecmath cimport (
    at_least,
    at_most,
    decay,
    log_phi,
    scaled_tail,
    vlog,
    vlog1p,
)

import numpy as np

cdef enum Function:
    EXPIT
    EXPIT_SLOPE
    LOG_EXPIT
    LOG1P
    NDTR
    LOG_NDTR
    NORMAL_DENSITY
    NORMAL_EXCESS

cdef enum:
    STRIP = 256  # cells whose alternatives are taken together, so that they stay in the cache


def expit(x):
    return mapped(EXPIT, x)


def expit_slope(x):
    return mapped(EXPIT_SLOPE, x)


def log_expit(x):
    return mapped(LOG_EXPIT, x)


def log1p(x):
    """For x > -1."""
    return mapped(LOG1P, x)


def ndtr(x):
    return mapped(NDTR, x)


def log_ndtr(x):
    return mapped(LOG_NDTR, x)


def normal_density(x):
    return mapped(NORMAL_DENSITY, x)


def normal_excess(x):
    """The mean of max(x + e, 0) for a standard normal e."""
    return mapped(NORMAL_EXCESS, x)


cdef inline double fall(double x) noexcept nogil:
    """exp(-x) for x >= 0, and 0 where that is all but subnormal."""
    cdef double value = decay(at_most(x, 690.0))
    return 0 if x > 690 else value


cdef object mapped(Function function, values):
    values = np.asarray(values, float)
    result = np.empty_like(values)
    cdef const double[::1] source = values.transpose(slowest_first(result)).ravel()
    cdef double[::1] target = result.ravel("K")
    if target.shape[0]:
        with nogil:
            apply(function, &source[0], &target[0], target.shape[0])
    return result


cdef list slowest_first(array):
    return [axis for _, axis in sorted([(-step, j) for j, step in enumerate(array.strides)])]


cdef void apply(Function function, const double* x, double* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double small
    if function == EXPIT:
        for i in range(count):
            small = fall(fabs(x[i]))
            out[i] = (small if x[i] < 0 else 1) / (1 + small)
    elif function == EXPIT_SLOPE:
        for i in range(count):
            small = fall(fabs(x[i]))
            out[i] = small / ((1 + small) * (1 + small))
    elif function == LOG_EXPIT:
        for i in range(count):
            out[i] = fall(fabs(x[i]))
        for i in range(count):
            out[i] = at_most(x[i], 0.0) - vlog1p(out[i])
    elif function == LOG1P:
        for i in range(count):
            small = vlog1p(x[i])
            out[i] = small if x[i] < INFINITY else x[i]
    elif function == LOG_NDTR:
        for i in range(count):
            out[i] = log_phi(x[i])
    else:
        for i in range(count):
            out[i] = fall(0.5 * x[i] * x[i])
        if function == NORMAL_DENSITY:
            for i in range(count):
                out[i] *= 0.3989422804014327
        elif function == NDTR:
            for i in range(count):
                small = out[i] * scaled_tail(fabs(x[i]))
                out[i] = small if x[i] < 0 else 1 - small
        else:
            for i in range(count):
                small = at_most(fabs(x[i]), 40.0)
                small = out[i] * (0.3989422804014327 - small * scaled_tail(small))
                out[i] = at_least(x[i], 0.0) + small


def log_normal_mass(lower, upper):
    """log(ndtr(upper) - ndtr(lower)), for two arrays of one shape."""
    result = np.empty_like(lower)
    axes = slowest_first(result)
    cdef const double[::1] low = lower.transpose(axes).ravel()
    cdef const double[::1] high = np.broadcast_to(upper, lower.shape).transpose(axes).ravel()
    cdef double[::1] out = result.ravel("K")
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = log_interval(low[i], high[i])
    return result


def ordered_chances(eta, cuts):
    """The chance that N(eta, 1) falls in each category, by (draw, row, category).

    `eta` is (draw, row), and `cuts` are the (draw, cutpoint) bounds between the categories.
    """
    return between(NDTR, eta, cuts, 1, 1)


def ordered_slopes(eta, cuts):
    """The derivatives of `ordered_chances` in eta."""
    return between(NORMAL_DENSITY, eta, cuts, -1, 0)


cdef object between(Function function, eta, cuts, double sign, double total):
    """Steps of sign * function(cut - eta), from 0 and up to `total`."""
    cdef bint by_row = len(eta) > eta.shape[1]
    cdef const double[:, ::1] source = np.ascontiguousarray(eta.T if by_row else eta, float)
    cdef const double[:, ::1] bounds = np.ascontiguousarray(cuts.T, float)
    cdef Py_ssize_t i, j, line, first, count, last = bounds.shape[0], length = source.shape[1]
    if len(cuts) != len(eta):
        raise ValueError("each draw needs its cutpoints")
    result = np.empty((last + 1, source.shape[0], length))
    cdef double[:, :, ::1] target = result
    cdef double[STRIP] gaps, lower, upper
    cdef const double* x
    cdef const double* cut
    cdef double* out
    with nogil:
        for line in range(source.shape[0]):
            first = 0
            while first < length:
                x, count = &source[line, first], min(<Py_ssize_t>STRIP, length - first)
                for i in range(count):
                    lower[i] = 0
                for j in range(last):
                    cut, out = &bounds[j, first if by_row else line], &target[j, line, first]
                    if by_row:
                        for i in range(count):
                            gaps[i] = cut[i] - x[i]
                    else:
                        for i in range(count):
                            gaps[i] = cut[0] - x[i]
                    apply(function, &gaps[0], &upper[0], count)
                    for i in range(count):
                        out[i], lower[i] = sign * (upper[i] - lower[i]), upper[i]
                out = &target[last, line, first]
                for i in range(count):
                    out[i] = total - sign * lower[i]
                first += STRIP
    return result.T if by_row else result.transpose(1, 2, 0)


def softmax(x):
    """Along the last axis, which is best the slowest in memory."""
    return normalised(x, True)


def log_sum_exp(x):
    """Along the last axis, which is best the slowest in memory."""
    return normalised(x, False)[..., 0]


cdef object normalised(values, bint shares):
    last = values.ndim - 1
    axes = [last, *[axis for axis in slowest_first(values) if axis != last]]
    layered = np.ascontiguousarray(values.transpose(axes), float)
    cdef Py_ssize_t i, j, strip, first, count, layers = len(layered), cells = layered[0].size
    result = np.empty((layers if shares else 1, *layered.shape[1:]))
    cdef const double[:, ::1] source = layered.reshape(layers, cells)
    cdef double[:, ::1] target = result.reshape(len(result), cells)
    cdef double[STRIP] top, total, spare
    cdef const double* x
    cdef double* out
    with nogil:
        for strip in range((cells + STRIP - 1) // STRIP):
            first = strip * STRIP
            count = min(<Py_ssize_t>STRIP, cells - first)
            for i in range(count):
                top[i], total[i] = -INFINITY, 0
            for j in range(layers):
                x = &source[j, first]
                for i in range(count):
                    top[i] = at_least(x[i], top[i])
            for j in range(layers):
                x, out = &source[j, first], &target[j, first] if shares else &spare[0]
                for i in range(count):
                    out[i] = fall(top[i] - x[i])
                    total[i] += out[i]
            if shares:
                for i in range(count):
                    total[i] = 1 / total[i]
                for j in range(layers):
                    out = &target[j, first]
                    for i in range(count):
                        out[i] *= total[i]
            else:
                out = &target[0, first]
                for i in range(count):
                    out[i] = top[i] + vlog(total[i])
    return result.transpose(np.argsort(axes))
