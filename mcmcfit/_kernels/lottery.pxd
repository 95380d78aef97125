cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from mcmcfit._kernels.adjacency cimport Tie, below
from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.variates cimport bitgen_t


cdef struct Noise:  # the random numbers of one proposal
    uint32_t first
    uint32_t second
    uint32_t third
    uint32_t coins
    double level


cdef inline Noise noise_from(bitgen_t* rng) noexcept nogil:
    cdef uint64_t choice = rng.next_uint64(rng.state), rest = rng.next_uint64(rng.state)
    cdef uint64_t more = rng.next_uint64(rng.state)
    return Noise(choice >> 32, <uint32_t>choice, more >> 32, <uint32_t>more,
                 <double><long long>(rest >> 11) * 2.0 ** -53)


@cython.final
cdef class Lottery(Part):
    cdef Py_ssize_t count, total
    cdef const int* kinds
    cdef const int* members  # the nodes, by kind
    cdef const int* first_member
    cdef const uint16_t* drum  # two kinds for each ticket, a byte each, in order
    cdef const int* first_ticket
    cdef const float* chances
    cdef const double* totals

    cdef inline int member(self, int kind, uint32_t random) noexcept nogil:
        cdef const int* first = self.first_member + kind
        return self.members[first[0] + below(random, first[1] - first[0])]

    cdef inline Tie pair(self, Noise noise) noexcept nogil:
        cdef int ticket = self.drum[below(noise.third, self.total)]
        return Tie(self.member(ticket >> 8, noise.first), self.member(ticket & 255, noise.second))

    cdef inline int partner(self, int node, Noise noise) noexcept nogil:
        """The head of a pair, given its tail."""
        cdef const int* first = self.first_ticket + self.kinds[node]
        return self.member(
            self.drum[first[0] + below(noise.third, first[1] - first[0])] & 255, noise.second)

    cdef inline double chance(self, int tail, int head) noexcept nogil:
        return self.chances[self.kinds[tail] * self.count + self.kinds[head]]

    cdef inline double chance_of_partner(self, int node, int partner) noexcept nogil:
        return self.chance(node, partner) / self.totals[self.kinds[node]]
