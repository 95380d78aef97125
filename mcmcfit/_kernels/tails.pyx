"""Picking out the few draws of each quantity that its quantiles depend on."""

from libc.stdint cimport uint32_t

from mcmcfit._kernels.linalg cimport combine, dot
from mcmcfit._kernels.vecmath cimport float_bits, magnitude, real

import numpy as np

cdef enum:
    STRIP = 512  # draws that stay in the cache while they are worked on
    WORD = 32  # comparisons that are vectorised into one mask
    WORDS = 16  # in a strip


cdef inline Py_ssize_t emit(const real* x, const uint32_t* masks, real* out, Py_ssize_t found,
                            Py_ssize_t room) noexcept nogil:
    """Append the values of a strip whose bits are set. The new count is -1 if room runs short."""
    cdef Py_ssize_t i, _
    cdef uint32_t mask
    for i in range(WORDS):
        if found < 0 or found + WORD > room:
            return -1
        mask = masks[i]
        # The first few are written whether set or not, which costs less than a missed branch.
        for _ in range(3):
            out[found] = x[WORD * i + lowest_bit(mask | <uint32_t>1 << (WORD - 1))]
            found += mask != 0
            mask &= mask - 1
        while mask:
            out[found] = x[WORD * i + lowest_bit(mask)]
            found += 1
            mask &= mask - 1
    return found


cdef inline uint32_t lowest_bit(uint32_t mask) noexcept nogil:
    return (float_bits(<float><int>(mask & -mask)) >> 23 & 255) - 127


def below(const double[:, ::1] rows, double sign, const double[:] limits, Py_ssize_t wanted,
          double[:, ::1] out):
    """Write each row's values of sign * x that are under its limit, and then that limit.

    It returns how many there are; or -1 if they overflow `out`, or if with the values that equal
    the limit they are fewer than `wanted`.
    """
    cdef Py_ssize_t r, i, first, count, found, level, length = rows.shape[1], room = out.shape[1]
    cdef const double* x
    cdef double limit
    cdef double[STRIP] flipped
    cdef uint32_t[WORDS] masks
    cdef uint32_t k, mask
    result = np.empty(rows.shape[0], np.intp)
    cdef Py_ssize_t[::1] counts = result
    with nogil:
        for r in range(rows.shape[0]):
            x, limit, first, found, level = &rows[r, 0], limits[r], 0, 0, 0
            while first < length:
                count = min(<Py_ssize_t>STRIP, length - first)
                for i in range(count):
                    flipped[i] = sign * x[first + i]
                for i in range(count, STRIP):
                    flipped[i] = limit
                for i in range(WORDS):
                    mask = 0
                    for k in range(<uint32_t>WORD):
                        mask |= <uint32_t>(flipped[WORD * i + k] < limit) << k
                    masks[i] = mask
                found = emit(&flipped[0], &masks[0], &out[r, 0], found, room)
                first += STRIP
            if 0 <= found < wanted:
                for i in range(length):
                    level += sign * x[i] == limit
            for i in range(max(found, 0), room):
                out[r, i] = limit
            counts[r] = found if found + level >= wanted else -1
    return result


def project(const float[:, ::1] directions, const float[:, ::1] axes, float inner, float outer,
            float[:, ::1] band):
    """Summarise t = directions @ axes, a (row, draw) matrix that is never stored.

    Each row of `band` gets the t with inner < |t| < outer, and then `outer`. A row of the result
    has their number (-1 if they overflow), the numbers at or beyond -outer and outer, and the sums
    of t^3 to t^8.
    """
    cdef Py_ssize_t r, i, count, first = 0, length = axes.shape[1], room = band.shape[1]
    cdef int under, over
    cdef uint32_t mask, k
    if directions.shape[1] != axes.shape[0] or band.shape[0] != directions.shape[0]:
        raise ValueError("the shapes do not match")
    result = np.zeros((directions.shape[0], 9))
    cdef double[:, ::1] out = result
    cdef float[STRIP] zeros, t, t2, t3, t4
    cdef uint32_t[WORDS] masks
    cdef float* part
    cdef float size
    with nogil:
        for i in range(STRIP):
            zeros[i] = 0
        while first < length:
            count = min(<Py_ssize_t>STRIP, length - first)
            for r in range(directions.shape[0]):
                combine(&t[0], &zeros[0], &axes[0, first], length, &directions[r, 0],
                        axes.shape[0], count)
                for i in range(count, STRIP):
                    t[i] = 0
                under, over = 0, 0
                for i in range(STRIP):
                    t2[i] = t[i] * t[i]
                    t3[i], t4[i] = t2[i] * t[i], t2[i] * t2[i]
                    under += t[i] <= -outer
                    over += t[i] >= outer
                for i in range(WORDS):
                    part, mask = &t[WORD * i], 0
                    for k in range(<uint32_t>WORD):
                        size = magnitude(part[k])
                        mask |= <uint32_t>((size > inner) & (size < outer)) << k
                    masks[i] = mask
                out[r, 0] = emit(&t[0], &masks[0], &band[r, 0], <Py_ssize_t>out[r, 0], room)
                out[r, 1] += under
                out[r, 2] += over
                out[r, 3] += dot(&t[0], &t2[0], STRIP)
                out[r, 4] += dot(&t2[0], &t2[0], STRIP)
                out[r, 5] += dot(&t2[0], &t3[0], STRIP)
                out[r, 6] += dot(&t3[0], &t3[0], STRIP)
                out[r, 7] += dot(&t3[0], &t4[0], STRIP)
                out[r, 8] += dot(&t4[0], &t4[0], STRIP)
            first += STRIP
        for r in range(directions.shape[0]):
            for i in range(max(<Py_ssize_t>out[r, 0], 0), room):
                band[r, i] = outer
    return result
