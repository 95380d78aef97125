from mcmcfit._kernels.cells cimport Cells
from mcmcfit._kernels.kernel cimport Part


cdef class Ratings(Part):
    cdef Cells binary
    cdef Py_ssize_t rows, variables, factors, step, skip
    cdef double* by_row
    cdef const int* levels
    cdef const int* sizes
    cdef const int* order
    cdef const int* lengths
    cdef double* dense
    cdef double* cells
    cdef double* factor
    cdef double* unit
    cdef float* float_loadings
    cdef float* float_dense
    cdef float* float_cells
    cdef float* float_spare
    cdef float* float_unit
    cdef double log_density(self, const double* table, const double* cutpoints,
                            const double* scores) noexcept nogil
    cdef void force(self, const double* table, const double* cutpoints, const float* scores,
                    double* by_table, double* by_cutpoints, float* by_scores) noexcept nogil
    cdef double slopes(self, float* cells, const int* sizes, Py_ssize_t levels, double intercept,
                       const double* cutpoints, double* by_cutpoints) noexcept nogil
    cdef bint sparse(self, Py_ssize_t length) noexcept nogil
