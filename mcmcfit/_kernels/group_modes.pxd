from mcmcfit._kernels.kernel cimport Part

cdef enum:
    MOST_LANES = 64


cdef class GroupModes(Part):
    cdef Py_ssize_t p, q, width, groups, most_lanes
    cdef Py_ssize_t lanes, count  # the draws in hand, and the rows of the group in hand
    cdef bint normal, logistic
    cdef const double* rows
    cdef const double* own_rows
    cdef const int* firsts
    cdef const double* effect_basis
    cdef const double* inverse_basis
    cdef const double* ones
    cdef const double* zeros
    # These are (..., lane).
    cdef double* coefficients
    cdef double* root
    cdef double* precision  # of a normal row
    cdef double* fixed  # each row's eta without the effects
    cdef double* mode
    cdef double* factor  # of the precision there
    cdef double* move
    cdef double* scaled
    cdef double* work
    cdef double* lane_space(self, Py_ssize_t count) except NULL
    cdef void prepare(self, const double* parameters, Py_ssize_t stride,
                      Py_ssize_t count) noexcept nogil
    cdef void scale(self, const double* effects) noexcept nogil
    cdef void climb(self, Py_ssize_t group) noexcept nogil
    cdef void expand(self) noexcept nogil
    cdef void add_log_densities(self, const double* effects, double* out) noexcept nogil
