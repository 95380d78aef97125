from mcmcfit._kernels.kernel cimport Part

cdef enum:
    PANEL = 256  # rows to a panel, which then stays in the fastest cache for a whole batch


cdef class Panels(Part):
    cdef Py_ssize_t rows, plain, height, columns
    cdef object arrays
    cdef const double* design
    cdef const double* offset
    cdef const double* weight
    cdef const double* response
    cdef const float* float_design
    cdef const float* float_offset
    cdef const float* float_weight
    cdef const float* float_response
    cdef int make_floats(self) except -1
    cdef double* at(self, Py_ssize_t row) noexcept nogil
