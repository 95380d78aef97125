from mcmcfit._kernels.adjacency cimport Adjacency, Side, Tie
from mcmcfit._kernels.kernel cimport Part


cdef struct Pairing:  # a statistic that sums a function of each tie's two ends
    int kind
    int index
    const double* values


cdef class Network(Part):
    cdef Adjacency graph
    cdef Py_ssize_t dim, nodes, capacity, pairing_count
    cdef bint directed, reciprocal, triadic, curved
    cdef double mutual_value, cyclic_value, paths
    cdef Tie* start
    cdef double* start_count
    cdef Pairing* pairings
    cdef const double* tables
    cdef const double* mutual
    cdef const double* cyclic
    cdef const double* theta
    cdef const double* inverses
    cdef double* zeros
    cdef double* values
    cdef double* tallies
    cdef int* shared
    cdef Side empty_side(self) except *
    cdef void restart(self) noexcept nogil
    cdef void keep(self) noexcept nogil
    cdef void weigh(self, const double* theta) noexcept nogil
    cdef double change(self, Tie tie, int present) noexcept nogil
    cdef double recount(self, double* statistics) noexcept nogil
