# Random variates: NumPy's C routines under short names, and the few that it lacks.

from libc.math cimport M_PI_2, exp, sqrt
from libc.stdint cimport uint64_t

from mcmcfit._kernels.vecmath cimport bits, from_bits, magnitude, vlog

cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void* state
        uint64_t (*next_uint64)(void*) noexcept nogil
        double (*next_double)(void*) noexcept nogil

    double normal "random_standard_normal"(bitgen_t* rng)
    double exponential "random_standard_exponential"(bitgen_t* rng)
    double gamma "random_standard_gamma"(bitgen_t* rng, double shape)


cdef inline double uniform(bitgen_t* rng) noexcept nogil:
    return rng.next_double(rng.state)


cdef inline void fill_normal(bitgen_t* rng, Py_ssize_t count, double* out) noexcept nogil:
    """Standard normals. Box and Muller's method vectorises, which makes it the faster for many."""
    cdef Py_ssize_t i, pairs = count // 16 * 8
    cdef double radius, t, w, sine
    cdef uint64_t turn
    for i in range(2 * pairs):  # 52 random bits of a number in [1, 2), and a random sign
        out[i] = from_bits(rng.next_uint64(rng.state) & 0x800FFFFFFFFFFFFFULL
                           | 0x3FF0000000000000ULL)
    for i in range(pairs):
        turn = bits(out[pairs + i]) & 0x8000000000000000ULL
        radius = from_bits(bits(sqrt(-2 * vlog(2 - magnitude(out[i])))) ^ turn)
        # Half the angle, within pi / 4 of 0, where this Taylor series is exact to rounding.
        t = M_PI_2 * (magnitude(out[pairs + i]) - 1.5)
        w = t * t
        sine = t + t * w * (-1. / 6 + w * (1. / 120 + w * (-1. / 5040 + w * (1. / 362880 + w * (
            -1. / 39916800 + w * (1. / 6227020800. - w * (1. / 1307674368000.)))))))
        out[i] = radius * (1 - 2 * sine * sine)
        out[pairs + i] = radius * 2 * sine * sqrt(1 - sine * sine)
    for i in range(2 * pairs, count):
        out[i] = normal(rng)


cdef inline bint accepts(bitgen_t* rng, double log_ratio) noexcept nogil:
    """The Metropolis test. A NaN ratio is a rejection."""
    return exponential(rng) > -log_ratio


cdef inline double normal_above(bitgen_t* rng, double bound) noexcept nogil:
    """A standard normal given that it exceeds `bound` (Robert 1995).

    Either loop accepts at least half of its tries, and a NaN bound ends both at once.
    """
    cdef double value, rate
    if bound < 0:
        value = normal(rng)
        while value < bound:
            value = normal(rng)
        return value
    rate = 0.5 * (bound + sqrt(bound * bound + 4)) if bound < 1e8 else bound
    value = exponential(rng) / rate
    while uniform(rng) > exp(-0.5 * (value + bound - rate) * (value + bound - rate)):
        value = exponential(rng) / rate
    return bound + value
