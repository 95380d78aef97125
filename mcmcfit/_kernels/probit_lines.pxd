# The arithmetic of one line of `Cells` against a panel's partners, whose terms lie SPAN apart.

from libc.stdint cimport uint32_t

from mcmcfit._kernels.linalg cimport LANES, dot, fold, sum_of_logs
from mcmcfit._kernels.vecmath cimport at_least, float_from_bits, phi_exponent, phi_factor, real

cdef enum:
    SPAN = 256  # the most partners in a panel, whose values then stay in the fastest cache
    VECTOR = 16  # floats in the widest vector, and two-bit votes in a word


cdef inline float doubled_vote(uint32_t word, int place) noexcept nogil:
    """2 for yes, -2 for no and 0 for missing: the floats that have only the top two bits set."""
    return float_from_bits((word << (2 * place)) & <uint32_t>0xC0000000)


cdef inline float quick_slope(float x) noexcept nogil:
    """The derivative of log Phi by a minimax ratio: within 2e-4 above -1, and 3% far below."""
    cdef float t = at_least(<float>4.2 - x, <float>0)
    cdef float above = <float>2.19898811 + t * (<float>-1.80669828 + t * <float>0.978909239)
    cdef float below = <float>628.613191 + t * (<float>-107.799529 + t * (
        <float>29.7819652 + t * (<float>1.22551975 + t)))
    return t * t * t * above / below


cdef inline void predict(real* out, const real* values, const real* halves, Py_ssize_t terms,
                         Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(width):
        out[i] = halves[0] * values[i] + halves[1] * values[SPAN + i]
    for k in range(2, terms):
        for i in range(width):
            out[i] += halves[k] * values[k * SPAN + i]


cdef inline void apply_votes(double* eta, Py_ssize_t width, const uint32_t* votes,
                             int place) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        eta[i] *= doubled_vote(votes[i], place)


cdef inline double sum_log_phi(const double* eta, Py_ssize_t width) noexcept nogil:
    cdef double[SPAN] factor
    cdef double[LANES] lanes
    cdef Py_ssize_t i, block
    for i in range(width):
        factor[i] = phi_factor(eta[i])
    for i in range(LANES):
        lanes[i] = 0
    for block in range(width // LANES):
        for i in range(LANES):
            lanes[i] += phi_exponent(eta[block * LANES + i])
    return fold(&lanes[0]) + sum_of_logs(&factor[0], width)


cdef inline void few_term_slopes(const float* values, float* sums, float* halves, Py_ssize_t terms,
                                 Py_ssize_t ones, Py_ssize_t width, const uint32_t* votes,
                                 int place) noexcept nogil:
    """`many_term_slopes` for 2 or 3 terms known when it is inlined, skipping leading `ones`."""
    cdef float[SPAN] slopes
    cdef float[VECTOR] lanes
    cdef float first = halves[0], second = halves[1], third = halves[terms - 1], vote, eta
    cdef Py_ssize_t i, k, block
    for i in range(width):
        vote = doubled_vote(votes[i], place)
        eta = first * values[i] + second * values[SPAN + i]
        if terms == 3:
            eta += third * values[2 * SPAN + i]
        slopes[i] = vote * quick_slope(vote * eta)
        sums[i] += first * slopes[i]
        sums[SPAN + i] += second * slopes[i]
        if terms == 3:
            sums[2 * SPAN + i] += third * slopes[i]
    for k in range(ones, terms):
        for i in range(VECTOR):
            lanes[i] = 0
        for block in range(width // VECTOR):
            for i in range(VECTOR):
                lanes[i] += slopes[block * VECTOR + i] * values[k * SPAN + block * VECTOR + i]
        halves[k] = fold(&lanes[0]) + fold(&lanes[LANES])


cdef inline void many_term_slopes(const float* values, float* sums, float* halves, Py_ssize_t terms,
                                  Py_ssize_t width, const uint32_t* votes,
                                  int place) noexcept nogil:
    """Add one line's share to its partners' `sums`, and put twice its own gradient in `halves`."""
    cdef float[SPAN] slopes
    cdef float vote, half
    cdef Py_ssize_t i, k
    predict(&slopes[0], values, halves, terms, width)
    for i in range(width):
        vote = doubled_vote(votes[i], place)
        slopes[i] = vote * quick_slope(vote * slopes[i])
    for k in range(terms):
        half = halves[k]
        for i in range(width):
            sums[k * SPAN + i] += half * slopes[i]
        halves[k] = dot(&slopes[0], values + k * SPAN, width)
