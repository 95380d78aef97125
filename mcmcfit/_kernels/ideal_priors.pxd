from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.variates cimport bitgen_t


cdef class Population(Part):
    cdef readonly Py_ssize_t size, width
    cdef bint linked
    cdef const int* edges
    cdef double* mean
    cdef double* precision
    cdef double* link
    cdef void force(self, const double* values, double* out, Py_ssize_t start,
                    Py_ssize_t stop) noexcept nogil
    cdef double log_density(self, const double* values, Py_ssize_t start,
                            Py_ssize_t stop) noexcept nogil
    cdef double log_density_following(self, const double* values, double scale,
                                      double shift) noexcept nogil
    cdef void follow(self, double scale, double shift) noexcept nogil
    cdef double stretch(self, Py_ssize_t unit, const double* values, double* trial,
                        double size) noexcept nogil
    cdef void widen(self, Py_ssize_t unit, double size) noexcept nogil
    cdef void draw(self, const double* values, bitgen_t* rng) noexcept nogil
    cdef void record(self, double* row, double sign) noexcept nogil
