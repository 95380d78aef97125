from mcmcfit._kernels.class_patterns cimport Patterns
from mcmcfit._kernels.target cimport Target


cdef struct Simplex:
    int first
    int count
    int stride


cdef class LatentClasses(Target):
    cdef Patterns patterns
    cdef Py_ssize_t classes, cell_count, simplex_count
    cdef const double* priors
    cdef const double* reference
    cdef const Simplex* simplexes
    cdef double* logs
    cdef double* tallies
    cdef double* costs
    cdef void unpack(self, const double* point) noexcept nogil
    cdef void pack(self, double* point) noexcept nogil
    cdef void normalise(self) noexcept nogil
    cdef double match(self, const double* counts, int* order) noexcept nogil
    cdef void reorder(self, const int* order, bint back) noexcept nogil
