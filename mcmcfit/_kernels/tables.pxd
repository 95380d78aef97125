from mcmcfit._kernels.hypergeometric cimport Hypergeometric


cdef class Tables(Hypergeometric):
    cdef double* pieces
    cdef unsigned char* ready
    cdef const double* knots
    cdef const double* inverse_spans
    cdef void tabulate(self, Py_ssize_t t, Py_ssize_t piece) noexcept nogil
    cdef double log_likelihood(self, Py_ssize_t t, double first, double second) noexcept nogil
    cdef void weigh(self, const double* first, const double* second, double* out) noexcept nogil
    cdef void slopes(self, const double* first, const double* second, double* first_out,
                     double* second_out) noexcept nogil
