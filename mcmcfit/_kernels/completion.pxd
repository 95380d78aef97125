from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.variates cimport bitgen_t


cdef class Completion(Part):
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t stride, tile_count, row_count, done
    cdef const double* rows
    cdef const double* observed
    cdef const int* tiles
    cdef const int* lengths
    cdef const int* spans
    cdef const int* holes
    cdef const int* counts
    cdef double* inverse
    cdef double* pulls
    cdef double* sums
    cdef double* block
    cdef double* products
    cdef double* noise
    cdef double* cells
    cdef double log_volume
    cdef int complete(self, const double* mean, const double* root, bitgen_t* rng, double* scatter,
                      double* filled) except -1 nogil
    cdef void set_pulls(self, const double* mean, const double* root) noexcept nogil
    cdef Py_ssize_t gaps(self, Py_ssize_t g) noexcept nogil
    cdef int factorise(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil
    cdef void complete_rows(self, Py_ssize_t first, Py_ssize_t count, bitgen_t* rng,
                            double* filled) noexcept nogil
    cdef void add_unseen(self, Py_ssize_t first, Py_ssize_t count, bitgen_t* rng) noexcept nogil
    cdef void settle(self, Py_ssize_t gaps) noexcept nogil
