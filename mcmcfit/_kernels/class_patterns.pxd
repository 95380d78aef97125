from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.variates cimport bitgen_t


cdef class Patterns(Part):
    cdef Py_ssize_t classes, stride, cell_count, node_count, groups, count
    cdef bint has_logs
    cdef const int* parents
    cdef const int* cells
    cdef const int* nodes
    cdef const double* counts
    cdef const double* logs
    cdef double* chances
    cdef double* node_chances
    cdef double* node_logs
    cdef double* node_tallies
    cdef double* work
    cdef void load(self, const double* logs) noexcept nogil
    cdef double weigh(self, Py_ssize_t first, Py_ssize_t size, double* totals) noexcept nogil
    cdef double weigh_in_logs(self, Py_ssize_t first, Py_ssize_t size,
                              double* totals) noexcept nogil
    cdef double sweep(self, const double* logs, double* tallies, bitgen_t* rng) noexcept nogil
