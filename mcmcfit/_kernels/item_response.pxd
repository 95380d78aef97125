from mcmcfit._kernels.cells cimport Cells
from mcmcfit._kernels.gauge cimport Gauge
from mcmcfit._kernels.ideal_priors cimport Population
from mcmcfit._kernels.target cimport Target


cdef class ItemResponse(Target):
    cdef Cells cells
    cdef Population subjects, items
    cdef Gauge gauge
    cdef Py_ssize_t split, fixed_count
    cdef bint framed
    cdef double shift, scale
    cdef const int* fixed
    cdef const double* fixed_values
    cdef double* mirrors
    cdef double* values
    cdef void unpack(self, const double* point) noexcept nogil
    cdef void pack(self, double* point) noexcept nogil
    cdef void reframe(self) noexcept nogil
    cdef double log_gauge(self, const double* values) noexcept nogil
    cdef double log_prior(self, const double* values) noexcept nogil
