from mcmcfit._kernels.kernel cimport Part


cdef class Gauge(Part):
    cdef Py_ssize_t rows, terms
    cdef double stiffness
    cdef const double* axes
    cdef const double* zeros
    cdef const double* powers
    cdef double* moments
    cdef double* change
    cdef void hold(self, double* table) noexcept nogil
    cdef void release(self, double* table) noexcept nogil
    cdef double log_density(self, const double* table) noexcept nogil
    cdef void pass_back(self, double* slopes) noexcept nogil
    cdef void measure(self, const double* table, double* out) noexcept nogil
    cdef void alter(self, double* table) noexcept nogil
