from mcmcfit._kernels.gauge cimport Gauge
from mcmcfit._kernels.kernel cimport Part


cdef class Loadings(Part):
    cdef Gauge gauge
    cdef Py_ssize_t variables, continuous, terms, cells, gaps, size, count
    cdef double gap_rate, growth
    cdef const int* free
    cdef const int* edges
    cdef const double* fixed
    cdef const double* mean
    cdef const double* precision
    cdef const double* shapes
    cdef const double* scales
    cdef const double* knees
    cdef const double* bends
    cdef const double* middles
    cdef const double* spans
    cdef const double* shares
    cdef const double* stiffness
    cdef double* coded
    cdef double* gap_sizes
    cdef double* units
    cdef double* table
    cdef double* cutpoints
    cdef double* scaled
    cdef double* variances
    cdef double* by_table
    cdef double* by_cutpoints
    cdef double* by_scaled
    cdef double* by_log_variances
    cdef double* by_coded
    cdef void unpack(self, const double* point) noexcept nogil
    cdef double spread(self, Py_ssize_t j) noexcept nogil
    cdef double extent(self, Py_ssize_t j) noexcept nogil
    cdef double log_prior(self) noexcept nogil
    cdef void begin_slopes(self) noexcept nogil
    cdef void finish_slopes(self, double* out) noexcept nogil
    cdef void ordinal_slopes(self, Py_ssize_t j) noexcept nogil
    cdef void write(self, double* out) noexcept nogil
