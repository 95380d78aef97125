# Logs and logits of bounded coordinates. `bounds` has a (lower, upper) row for each.

from libc.math cimport INFINITY, exp, log


cdef inline double confine(double* point, const double* bounds, Py_ssize_t dim) noexcept nogil:
    """Map a point from the whole space to within its bounds; return the log Jacobian."""
    cdef double lower, upper, free, ratio, stretch = 0
    cdef Py_ssize_t j
    for j in range(dim):
        lower, upper, free = bounds[2 * j], bounds[2 * j + 1], min(max(point[j], -300), 300)
        if lower > -INFINITY and upper < INFINITY:
            ratio = exp(free)
            point[j] = lower + (upper - lower) * ratio / (1 + ratio)
            stretch += free + log((upper - lower) / (1 + ratio) / (1 + ratio))
        elif lower > -INFINITY or upper < INFINITY:
            point[j] = lower + exp(free) if lower > -INFINITY else upper - exp(free)
            stretch += free
    return stretch


cdef inline double release(double* point, const double* bounds, Py_ssize_t dim) noexcept nogil:
    """Undo `confine`, and return its log Jacobian: inf for a point that is not within bounds."""
    cdef double above, below, stretch = 0
    cdef Py_ssize_t j
    for j in range(dim):
        above, below = point[j] - bounds[2 * j], bounds[2 * j + 1] - point[j]
        if not (above > 0 and below > 0):
            point[j], stretch = 0, INFINITY
        elif above < INFINITY and below < INFINITY:
            point[j] = log(above / below)
            stretch += log(above * below / (above + below))
        elif above < INFINITY or below < INFINITY:
            point[j] = log(min(above, below))
            stretch += point[j]
    return stretch
