from mcmcfit._kernels.kernel cimport Part


cdef class Indicators(Part):
    cdef Py_ssize_t rows, variables, holed, factors, entries, planes, step, blocks, count
    cdef const double* values
    cdef const double* seen
    cdef const double* ones
    cdef const double* counts
    cdef double* sums
    cdef const double* table
    cdef double* weights
    cdef double* plane_weights
    cdef double* shared
    cdef double* root
    cdef double* centre
    cdef double* square
    cdef double* unit
    cdef double* value_sums
    cdef double* plane_sums
    cdef void add_up(self) noexcept nogil
    cdef void prepare(self, const double* table, const double* variances) noexcept nogil
    cdef double log_density(self, const double* table, const double* variances) noexcept nogil
    cdef void gradient(self, const double* table, const double* variances, double* by_table,
                       double* by_log_variances) noexcept nogil
    cdef void scores(self, const double* table, const double* variances, const double* noise,
                     double* out) noexcept nogil
    cdef void condition(self, Py_ssize_t first) noexcept nogil
    cdef void find_moments(self) noexcept nogil
    cdef void second_moment(self, double* out, Py_ssize_t k, Py_ssize_t m,
                            const double* counts) noexcept nogil
    cdef void solve_lower(self, double* x, Py_ssize_t step) noexcept nogil
    cdef void solve_upper(self, double* x, Py_ssize_t step) noexcept nogil
    cdef double squares(self, Py_ssize_t j) noexcept nogil
