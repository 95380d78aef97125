from mcmcfit._kernels.kernel cimport Part


cdef class LoneRows(Part):
    cdef Py_ssize_t p, q, count
    cdef const double* columns
    cdef double* work
    cdef Py_ssize_t weigh(self, Py_ssize_t start, const double* x,
                          const double* root) noexcept nogil
    cdef double log_likelihood(self, const double* x, const double* root) noexcept nogil
    cdef void add_slopes(self, const double* x, const double* root, double* x_slopes,
                         double* root_slopes) noexcept nogil
