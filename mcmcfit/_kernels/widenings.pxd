from mcmcfit._kernels.item_response cimport ItemResponse
from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.variates cimport bitgen_t


cdef class Widenings(Part):
    cdef Py_ssize_t count
    cdef const int* units
    cdef const double* signs
    cdef double* widths
    cdef double* sizes
    cdef double* gains
    cdef double* trial
    cdef double* before
    cdef double* after
    cdef double move(self, ItemResponse model, bitgen_t* rng, bint tuning) noexcept nogil
    cdef double worth(self, const int* edges) noexcept nogil
