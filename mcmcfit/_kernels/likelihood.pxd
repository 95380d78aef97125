from mcmcfit._kernels.target cimport Target


cdef class Likelihood(Target):
    cdef Py_ssize_t coefficients
    cdef bint dilates
    cdef object coordinates
    cdef const double* shift
    cdef const double* basis
    cdef const double* basis_transposed
    cdef int locate(self, shift, basis, Py_ssize_t extras) except -1
    cdef double log_jacobian(self, const double* point) noexcept nogil
    cdef double dilate(self, double* point, double log_factor) noexcept nogil
    cdef void pull_back(self, const double* point, const double* slopes, double* out) noexcept nogil
